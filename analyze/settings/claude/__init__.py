"""Claude Code's settings on disk."""
