"""Tells a log that was moved from one that was deleted."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePath

from ctxsim.analyze.store.entries import Entry, Held, fingerprints
from ctxsim.analyze.store.shelves import Log


def find_moves(held: Mapping[str, Held], logs: Mapping[str, Log]) -> dict[str, str]:
    """From each entry whose file lives on under another name, to that name's entry."""
    live = {name: held[name].entry for name in held.keys() & logs.keys()}
    by_inode = {entry.inode: name for name, entry in live.items() if held[name].is_new}
    by_stem = {entry.source.rpartition(".")[0]: name for name, entry in live.items()}
    by_head = defaultdict(list)
    for name, entry in live.items():
        by_head[entry.head].append(name)

    def heir_of(gone: Entry) -> str | None:
        if gone.inode and (name := by_inode.get(gone.inode)) and _is_same_file(gone, live[name]):
            return name
        if (name := by_stem.get(gone.source)) and _is_packed_copy(gone, held[name]):
            return name
        return next((name for name in by_head[gone.head] if _begins_with(logs[name], gone)), None)

    return {name: heir for name in held.keys() - logs.keys() if (heir := heir_of(held[name].entry))}


def _is_packed_copy(gone: Entry, new: Held) -> bool:
    """Codex compresses an old log in place, adding a suffix to its name."""
    return bool(new.seal) and gone.link_set() - new.entry.link_set() <= {gone.head}


def _is_same_file(gone: Entry, new: Entry) -> bool:
    """The inode alone is not enough, since a deleted file's is soon used again."""
    is_alike = gone.head == new.head or PurePath(gone.source).name == PurePath(new.source).name
    return is_alike and bool(gone.link_set() & new.link_set() - {gone.head})


def _begins_with(log: Log, gone: Entry) -> bool:
    if log.size_bytes < gone.size_bytes:
        return False
    try:
        return fingerprints(log.file, gone.size_bytes)[0].digest == gone.digest
    except OSError:
        return False
