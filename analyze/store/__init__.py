"""The history store: what was read from the user's own logs, kept after they are deleted."""
