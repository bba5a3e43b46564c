"""Tells a log that was moved from one that was deleted."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PurePath

from ctxsim.analyze.store.entries import Entry, Held, digests
from ctxsim.analyze.store.shelves import Log


def find_moves(held: Mapping[str, Held], logs: Mapping[str, Log]) -> dict[str, str]:
    """From each entry whose file lives on under another name, to that name's entry."""
    by_head, by_inode = defaultdict(list), {}
    for name in held.keys() & logs.keys():
        by_head[held[name].entry.head].append(name)
        if held[name].is_new and held[name].entry.inode:
            by_inode[held[name].entry.inode] = name
    moves = {}
    for name in held.keys() - logs.keys():
        gone = held[name].entry
        heir = by_inode.get(gone.inode)
        if not (heir and _is_same_file(gone, held[heir].entry)):
            heir = next((n for n in by_head[gone.head] if _begins_with(logs[n], gone)), None)
        if heir:
            moves[name] = heir
    return moves


def _is_same_file(gone: Entry, new: Entry) -> bool:
    """The inode alone is not enough, since a deleted file's is soon used again."""
    is_alike = gone.head == new.head or PurePath(gone.source).name == PurePath(new.source).name
    return is_alike and bool(gone.link_set() & new.link_set() - {gone.head})


def _begins_with(log: Log, gone: Entry) -> bool:
    if log.size_bytes < gone.size_bytes:
        return False
    try:
        return digests(Path(log.file), gone.size_bytes) == [gone.digest]
    except OSError:
        return False
