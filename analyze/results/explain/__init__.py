"""The answer of `explain`."""
