import os
from collections.abc import Mapping
from typing import Any

from ctxsim.analyze.results.statusline import StatusLine
from ctxsim.analyze.status.line import status_of


def statusline(status: str | bytes | Mapping[str, Any]) -> StatusLine:
    """Where does a live session stand? `status` is what Claude Code gives a status line.

    >>> ctxsim.statusline({"model": {"id": "claude-haiku-5-5"}}).answer
    'compaction at 967K | price cliff at 100K | cost unknown'
    """
    return StatusLine(status_of(status, os.environ))
