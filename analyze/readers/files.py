"""Finds log files under folders, whatever links, pipes and locked folders lie among them."""
# ruff: noqa: PTH112, PTH116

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
    # Each with whether it is known to be a folder and no link, which needs no look of its own.
    waiting = [(os.fspath(path), False) for path in sorted(set(paths), reverse=True)]
    while waiting:
        path, is_folder = waiting.pop()
        try:
            if not is_folder:
                status = os.stat(path)
                identity = (
                    (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
                )
                if identity in seen:
                    continue
                seen.add(identity)
            if is_folder or stat.S_ISDIR(status.st_mode):
                waiting += _children(path, is_wanted)
            elif stat.S_ISREG(status.st_mode):
                files[path] = status
            else:
                unread.add(Unread(source_name(path), "is not a regular file"))
        except OSError as error:
            unread.add(Unread(source_name(path), why_unread(error)))
    return files, sorted(unread)


def _children(folder: str, is_wanted: Callable[[str], bool]) -> list[tuple[str, bool]]:
    """Last first."""
    with os.scandir(folder) as listing:
        entries = {entry.name: entry for entry in listing}
    if logs := _logs_of_config_folder(folder, entries):
        return [(entries[name].path, False) for name in logs]
    children = []
    for name, entry in entries.items():
        if name in _NEVER_ENTERED or _is_sidecar(name):
            continue
        if entry.is_dir(follow_symlinks=False):
            children.append((entry.path, True))
        elif (entry.is_symlink() and _leads_down(Path(entry.path))) or is_wanted(entry.path):
            children.append((entry.path, False))
    return sorted(children, reverse=True)


def _is_sidecar(name: str) -> bool:
    """Each subagent has one, and no reader need be asked about them."""
    return name.endswith(".meta.json") and name.startswith("agent-")


def _logs_of_config_folder(folder: str, names: Container[str]) -> list[str]:
    """The rest of a client's folder is plugins, prompt history and copies of users' files."""
    for usual_name, marker, logs in _CONFIG_FOLDERS:
        is_theirs = marker in names or (
            folder.endswith(usual_name) and Path(folder).name == usual_name
        )
        if is_theirs and (found := [name for name in logs if name in names]):
            return found
    return []


def _leads_down(link: Path) -> bool:
    """A link back up would bring in the neighbours of the folder that was asked for."""
    return os.path.isdir(link) and not link.parent.resolve().is_relative_to(link.resolve())
