"""Replay coding-agent transcripts under other settings, and price the difference."""
