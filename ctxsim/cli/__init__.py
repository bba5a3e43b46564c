"""The command line, one module per command. Each parses, calls `ctxsim.api` and prints."""
