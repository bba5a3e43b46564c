"""The public Python functions, one module per command."""
