"""What `claude -p` prints as JSON or stream-json, and the GitHub Action's execution file."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctxsim.simulate.trace import Trace

_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".log", ".out", ".txt", ""})
_HEAD_BYTES = 16_384
_FIRST_ID = re.compile(r'"(sessionId|session_id|duration_api_ms)"\s*:')
_OPENING_TYPE = re.compile(r'"type"\s*:\s*"(system|result|assistant)"|"duration_api_ms"')
_CLIENTS_OWN = re.compile(r"[\\/]projects[\\/](-|[A-Z]--)|[\\/]subagents[\\/]")


def default_folders(environ: Mapping[str, str]) -> list[Path]:
    return []


def companions(paths: Sequence[Path]) -> list[Path]:
    return []


def claims(file: Path) -> bool:
    """Such a file has any name, so its start decides. The client's own folders hold none."""
    if file.suffix.lower() not in _SUFFIXES or _CLIENTS_OWN.search(os.fspath(file)):
        return False
    try:
        return file.is_file() and _starts_like_output(file, file.stat().st_ctime_ns)
    except OSError:
        return file.suffix.lower() != ".jsonl"  # it may be one, so some reader must list it


@lru_cache(maxsize=4096)
def _starts_like_output(file: Path, changed_ns: int) -> bool:
    """A transcript spells the session's key `sessionId`."""
    with file.open("rb") as stream:
        data = stream.read(_HEAD_BYTES)
    head = data.decode(json.detect_encoding(data), errors="replace")
    key = _FIRST_ID.search(head)
    return bool(key and key[1] != "sessionId" and _OPENING_TYPE.search(head))


def read(files: Sequence[Path]) -> "Trace | None":
    if not files:
        return None
    from ctxsim.analyze.readers.claude_output.assembly import assemble
    from ctxsim.analyze.readers.claude_output.sessions import read_sessions

    return assemble(*read_sessions(files))
