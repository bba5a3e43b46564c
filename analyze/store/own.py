"""The user's own transcripts, with or without their history."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ctxsim.analyze.output.words import printable
from ctxsim.analyze.readers import Reader, joined, nothing_in, readers
from ctxsim.analyze.readers.files import Unread
from ctxsim.analyze.readers.scanning import Scanner
from ctxsim.analyze.readers.splice import spliced
from ctxsim.analyze.store.disk import Disk, NoHome, location
from ctxsim.analyze.store.history import History, find_logs
from ctxsim.simulate.clients import ALL, CLIENTS
from ctxsim.simulate.trace import Trace


def read_own(environ: Mapping[str, str], *, with_store: bool, client: str | None = None) -> Trace:
    """`client` may be `ALL`. With none, the first client that has made a request is read."""
    try:
        disk = open_store(environ) if with_store else None
    except NoHome as error:
        print(f"ctxsim: {error}", file=sys.stderr)
        disk = None
    traces: list[Trace | None] = []
    unread: list[Unread] = []
    places: list[Path] = []
    for name in CLIENTS if client in (None, ALL) else [client]:
        if client is None and any(trace and len(trace.requests) for trace in traces):
            break
        reader = readers()[name]
        folders = _distinct(reader.default_folders(environ))
        places += folders
        if disk and isinstance(reader, Scanner):
            history = History(disk, name, folders)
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
        advice = "Give a PATH, or set CLAUDE_CONFIG_DIR, CODEX_HOME or COPILOT_HOME."
        raise nothing_in(places or [Path("the usual folders")], advice)
    return joined(traces, sorted(unread), places)


def clients_with_logs(environ: Mapping[str, str], names: Iterable[str]) -> tuple[str, ...]:
    """Those of them that have a log in their usual folders. This stops at each one's first."""

    def has_logs(reader: Reader) -> bool:
        walks = (os.walk(folder) for folder in reader.default_folders(environ))
        files = (Path(at, name) for walk in walks for at, _, names in walk for name in names)
        return any(map(reader.claims, files))

    return tuple(name for name in names if has_logs(readers()[name]))


def open_store(environ: Mapping[str, str]) -> Disk:
    disk = Disk(os.fspath(location(environ)))
    disk.refuse_newer()
    return disk


def print_warnings(disk: Disk) -> None:
    for warning in disk.warnings():
        print(f"ctxsim: {printable(warning)}", file=sys.stderr)


def _distinct(folders: Sequence[Path]) -> list[Path]:
    """Each folder under one name, however the user spelled it."""
    return list(dict.fromkeys(Path(os.path.realpath(folder)) for folder in folders))
