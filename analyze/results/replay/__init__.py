"""The answer of `replay`."""
