"""Codex: its CLI, IDE extension and desktop app follow the same rules."""
