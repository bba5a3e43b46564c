"""Finds log files under folders, whatever links, pipes and locked folders lie among them."""
# ruff: noqa: PTH112, PTH116, PTH119

import os
import stat
from collections.abc import Callable, Container, Iterable
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from ctxsim.simulate.errors import InputError

_NEVER_ENTERED = frozenset({"tool-results", "node_modules", ".git"})
_CONFIG_FOLDERS = (
    (".claude", "history.jsonl", ("projects",)),
    (".codex", "session_index.jsonl", ("sessions", "archived_sessions")),
    (".copilot", "session-store.db", ("session-store.db", "session-state")),
)
"""Each client's folder: its usual name, a file that gives it away, and where its logs are."""


class Unread(NamedTuple):
    source: str
    cause: str


def source_name(path: Path | str) -> str:
    """The path as text that can be printed and stored, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def why_unread(error: OSError) -> str:
    return f"could not be read: {error.strerror or type(error).__name__}"


def opened_at(file: Path, offset: int = 0) -> FileIO:
    """With no buffer, since logs are read in large chunks."""
    content = file.open("rb", buffering=0)
    if offset:
        content.seek(offset)
    return content


def require_paths(paths: Iterable[Path]) -> None:
    for path in paths:
        try:
            path.stat()
        except OSError as error:
            raise InputError(f"No transcripts at {source_name(path)}: {error.strerror}.") from None


def find_files(
    paths: Iterable[Path], is_wanted: Callable[[str], bool]
) -> tuple[dict[str, os.stat_result], list[Unread]]:
    """The wanted files at or under these paths, each once however many names it has.

    Paths are text here, because pathlib would take longer than the system calls.
    """
    files: dict[str, os.stat_result] = {}
    unread: set[Unread] = set()
    seen: set[object] = set()
    waiting = [os.fspath(path) for path in sorted(set(paths), reverse=True)]
    while waiting:
        path = waiting.pop()
        try:
            status = os.stat(path)
            identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
            if identity in seen:
                continue
            seen.add(identity)
            if stat.S_ISREG(status.st_mode):
                files[path] = status
            elif stat.S_ISDIR(status.st_mode):
                waiting += _children(path, is_wanted)
            else:
                unread.add(Unread(source_name(path), "is not a regular file"))
        except OSError as error:
            unread.add(Unread(source_name(path), why_unread(error)))
    return files, sorted(unread)


def _children(folder: str, is_wanted: Callable[[str], bool]) -> list[str]:
    """Last first."""
    with os.scandir(folder) as listing:
        entries = {entry.name: entry for entry in listing}
    if logs := _logs_of_config_folder(folder, entries):
        return [entries[name].path for name in logs]
    paths = [
        entry.path
        for name, entry in entries.items()
        if _leads_down(entry) or (not _is_sidecar(name) and is_wanted(entry.path))
    ]
    return sorted(paths, reverse=True)


def _is_sidecar(name: str) -> bool:
    """Claude Code writes one for each subagent. They are no logs, so no reader need be asked."""
    return name.endswith(".meta.json") and name.startswith("agent-")


def _logs_of_config_folder(folder: str, names: Container[str]) -> list[str]:
    """The rest of a client's folder is plugins, prompt history and copies of users' files."""
    name_of_folder = os.path.basename(folder)
    for usual_name, marker, logs in _CONFIG_FOLDERS:
        is_theirs = marker in names or name_of_folder == usual_name
        if is_theirs and (found := [name for name in logs if name in names]):
            return found
    return []


def _leads_down(entry: os.DirEntry[str]) -> bool:
    """A link back up would bring in the neighbours of the folder that was asked for."""
    if entry.name in _NEVER_ENTERED:
        return False
    if not entry.is_symlink():
        return entry.is_dir()
    path = Path(entry.path)
    return os.path.isdir(path) and not path.parent.resolve().is_relative_to(path.resolve())
