"""The clients' own settings: read, audited, and written out as advice.

`claude` is for Claude Code, and `client_*` for any client whose settings are a few `Control`s.
"""
