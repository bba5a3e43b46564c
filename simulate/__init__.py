"""The model. Values in, values out: no files, clock or environment."""
