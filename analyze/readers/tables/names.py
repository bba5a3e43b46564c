"""The columns of a plain table, and the other ways in which they are spelled."""

import re

REQUIRED = ("session", "started", "model", "input_tokens", "output_tokens")
TIMES = ("started", "ended")
COUNTS = (
    *("input_tokens", "cache_read_tokens", "cache_write_5m_tokens", "cache_write_1h_tokens"),
    *("output_tokens", "web_searches", "reasoning_tokens", "prompt_tokens", "logged_window"),
)
FLAGS = (
    *("after_prompt", "is_fast", "is_us_only", "is_batch"),
    *("in_transcript", "is_estimated", "output_is_stub", "first_after_compaction"),
)
TEXTS = (
    *("session", "agent", "parent", "agent_type", "project", "branch", "label", "client"),
    *("model", "version", "request_id", "kind", "cause", "miss_cause"),
)
COLUMNS = (*TEXTS, *TIMES, *COUNTS, *FLAGS)

_OTHER_NAMES = {
    "session_id": "session",
    "thread": "session",
    "first_of_turn": "after_prompt",
    "agent_id": "agent",
    "timestamp": "started",
    "time": "started",
    "cache_read_input_tokens": "cache_read_tokens",
    "cache_write_tokens": "cache_write_5m_tokens",
    "cache_creation_input_tokens": "cache_write_5m_tokens",
}


def _folded(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


_BY_FOLDED = {_folded(k): v for k, v in ({c: c for c in COLUMNS} | _OTHER_NAMES).items()}


def column_named(heading: str) -> str | None:
    """Whatever its case, spaces and underscores."""
    return _BY_FOLDED.get(_folded(heading))
