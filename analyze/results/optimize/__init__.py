"""The answer of `optimize`."""
