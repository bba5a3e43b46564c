"""Copilot CLI's event logs and its database. This module is both a `Reader` and a `Scanner`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ctxsim.analyze.readers import places
from ctxsim.analyze.readers.scanning import Scanned, scan_all

if TYPE_CHECKING:
    from ctxsim.analyze.readers.copilot.events import Log as Scan
    from ctxsim.simulate.trace import Trace

DATABASE = "session-store.db"
_SESSIONS = "session-state"

# Unlike pathlib's, these answer False for a path that may not be looked at.
_is_file, _is_folder = os.path.isfile, os.path.isdir


def scan_type() -> type:
    """What decodes the logs is imported only once there is one to read."""
    from ctxsim.analyze.readers.copilot.events import Log

    return Log


def config_folder(environ: Mapping[str, str]) -> Path:
    return places.client_folder(environ, "COPILOT_HOME", ".copilot")


def default_folders(environ: Mapping[str, str]) -> list[Path]:
    return [config_folder(environ)]


def claims(file: Path) -> bool:
    name = file.name.lower()
    if name == DATABASE:
        return True
    if file.parent.name == _SESSIONS:
        return name.endswith(".jsonl") and not name.startswith("._")
    if name == "events.jsonl" and file.parent.parent.name == _SESSIONS:
        return True
    return places.begins_with(file, b'"session.start"')


def companions(paths: Sequence[Path]) -> list[Path]:
    beside = (path.with_name(_SESSIONS) for path in paths if path.name.lower() == DATABASE)
    return list(filter(_is_folder, beside))


def sidecar(source: str) -> str | None:
    return f"{source}-wal" if source.lower().endswith(DATABASE) else None


def scan_file(file: Path, earlier: "Scan | None" = None) -> Scanned["Scan"]:
    from ctxsim.analyze.readers.copilot import events

    if file.name.lower() != DATABASE:
        return events.scan_file(file, earlier)
    from ctxsim.analyze.readers.copilot.database import scan_database

    log = scan_database(file)
    return Scanned(log, failure=next((cause for line, cause in log.problems if not line), ""))


def links(scan: "Scan") -> set[int]:
    return scan.links()


def read(files: Sequence[Path]) -> "Trace | None":
    """A session's log borrows that session's rows from a database that was not asked for."""
    places = [Path(os.path.abspath(file)) for file in files]  # noqa: PTH100
    above = {p.with_name(DATABASE) for file in places for p in file.parents if p.name == _SESSIONS}
    scans = scan_all(scan_file, files)
    sessions = {thread.session for scan in scans for thread in scan.threads}
    for database in filter(_is_file, above - set(places)):
        scans.append(borrowed := scan_file(database).whole)
        borrowed.threads = [thread for thread in borrowed.threads if thread.session in sessions]
    return assemble(scans) if any(scan.threads or scan.problems for scan in scans) else None


def assemble(scans: Iterable["Scan"]) -> "Trace":
    from ctxsim.analyze.readers.copilot.sources import from_best_sources
    from ctxsim.analyze.readers.joining import joined

    return joined("copilot", *from_best_sources(list(scans)))
