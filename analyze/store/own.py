"""The user's own transcripts, with or without their history."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ctxsim.analyze.output.words import printable
from ctxsim.analyze.readers import joined, nothing_in, readers
from ctxsim.analyze.readers.files import Unread
from ctxsim.analyze.readers.scanning import Scanner
from ctxsim.analyze.readers.splice import spliced
from ctxsim.analyze.store.disk import Disk, location
from ctxsim.analyze.store.history import History, find_logs
from ctxsim.simulate.trace import Trace


def read_own(environ: Mapping[str, str], *, with_store: bool) -> Trace:
    disk = open_store(environ) if with_store else None
    traces: list[Trace | None] = []
    unread: list[Unread] = []
    places: list[Path] = []
    for client, reader in readers().items():
        if not (folders := _distinct(reader.default_folders(environ))):
            continue
        places += folders
        if disk and isinstance(reader, Scanner):
            history = History(disk, client, folders)
            traces.append(history.read())
            unread += history.unread
        else:
            files, missed = find_logs(reader, folders)
            if files:
                traces.append(spliced([reader.read(list(map(Path, files))) or Trace.empty()]))
            unread += missed
    if disk:
        print_warnings(disk)
    if not (any(traces) or unread):
        raise nothing_in(places, "Give a PATH, or set CLAUDE_CONFIG_DIR.")
    return joined(traces, sorted(unread), places)


def open_store(environ: Mapping[str, str]) -> Disk:
    disk = Disk(location(environ))
    disk.refuse_newer()
    return disk


def print_warnings(disk: Disk) -> None:
    for warning in disk.warnings():
        print(f"ctxsim: {printable(warning)}", file=sys.stderr)


def _distinct(folders: Sequence[Path]) -> list[Path]:
    """Each folder under one name, however the user spelled it."""
    return list(dict.fromkeys(Path(os.path.realpath(folder)) for folder in folders))
