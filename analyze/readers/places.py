"""Where clients keep their logs, and how to tell one. Every run imports this, so it is light."""

import os
from collections.abc import Mapping
from pathlib import Path

from ctxsim.analyze.inputs.paths import home_of

_HEAD_BYTES = 1 << 16


def client_folder(environ: Mapping[str, str], variable: str, usual: str) -> Path:
    setting = environ.get(variable) or f"~/{usual}"
    return home_of(environ) / setting[2:] if setting[:2] == "~/" else Path(setting)


def begins_with(file: Path, *marks: bytes) -> bool:
    """Whether a log that was renamed has all these marks in its first line.

    Claude Code's names are not opened, which saves a read for each of thousands of files.
    """
    name = file.name.lower()
    is_claudes = name.startswith(("agent-", "._")) or (len(name) == 42 and name.count("-") == 4)
    if is_claudes or not name.endswith(".jsonl") or not os.path.isfile(file):  # noqa: PTH113
        return False
    try:
        with file.open("rb") as lines:
            head = lines.readline(_HEAD_BYTES)
    except OSError:
        return False
    return all(mark in head for mark in marks)
