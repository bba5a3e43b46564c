"""Finds log files under folders, whatever links, pipes and locked folders lie among them."""

import os
import stat
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from ctxsim.simulate.errors import InputError

_NEVER_ENTERED = frozenset({"tool-results", "node_modules", ".git"})


class Unread(NamedTuple):
    source: str
    cause: str


def source_name(path: Path) -> str:
    """The path as text that can be printed and stored, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def why_unread(error: OSError) -> str:
    return f"could not be read: {error.strerror or type(error).__name__}"


def require_paths(paths: Iterable[Path]) -> None:
    for path in paths:
        try:
            path.stat()
        except OSError as error:
            raise InputError(f"No transcripts at {source_name(path)}: {error.strerror}.") from None


def find_files(
    paths: Iterable[Path], is_wanted: Callable[[Path], bool]
) -> tuple[list[Path], list[Unread]]:
    """The wanted files at or under these paths, each once however many names it has."""
    files: list[Path] = []
    unread: set[Unread] = set()
    seen: set[object] = set()
    waiting = sorted(set(paths), reverse=True)
    while waiting:
        path = waiting.pop()
        try:
            status = path.stat()
            identity = (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
            if identity in seen:
                continue
            seen.add(identity)
            if stat.S_ISDIR(status.st_mode):
                waiting += _children(path, is_wanted)
            elif stat.S_ISREG(status.st_mode):
                files.append(path)
            else:
                unread.add(Unread(source_name(path), "is not a regular file"))
        except OSError as error:
            unread.add(Unread(source_name(path), why_unread(error)))
    return files, sorted(unread)


def _children(folder: Path, is_wanted: Callable[[Path], bool]) -> list[Path]:
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name, reverse=True)
    if _is_config_folder(folder, {entry.name for entry in entries}):
        return [folder / "projects"]
    children = ((folder / entry.name, entry) for entry in entries)
    return [path for path, entry in children if _leads_down(path, entry) or is_wanted(path)]


def _is_config_folder(folder: Path, names: set[str]) -> bool:
    """The rest of Claude Code's folder is plugins, prompt history and copies of users' files."""
    return "projects" in names and (folder.name == ".claude" or "history.jsonl" in names)


def _leads_down(path: Path, entry: os.DirEntry[str]) -> bool:
    """A link back up would bring in the neighbours of the folder that was asked for."""
    if entry.name in _NEVER_ENTERED:
        return False
    if not entry.is_symlink():
        return entry.is_dir()
    return os.path.isdir(path) and not path.parent.resolve().is_relative_to(path.resolve())  # noqa: PTH112
