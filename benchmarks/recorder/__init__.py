"""Records the real Claude Code client against a scripted API. docs/accuracy.md describes it."""


class RecorderError(Exception):
    """Recording cannot go on, and the message says why."""
