"""All that the store holds, whichever folder it came from, and taking sessions out of it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ctxsim.analyze.inputs.options import as_list
from ctxsim.analyze.output.words import plural
from ctxsim.analyze.readers import readers
from ctxsim.analyze.readers.scanning import Scanner, key_of
from ctxsim.analyze.readers.splice import spliced
from ctxsim.analyze.selection import select
from ctxsim.analyze.store import shelves
from ctxsim.analyze.store.disk import Disk, status_disk
from ctxsim.analyze.store.entries import Entry
from ctxsim.analyze.store.history import with_archived
from ctxsim.simulate.columns import Flags
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.groups import number_groups
from ctxsim.simulate.trace import Trace

Entries = dict[str, Entry]


def all_entries(disk: Disk) -> Entries:
    names = [name for c in _scanners() for shelf in disk.folders(c) for name in disk.seals(shelf)]
    return {name: entry for name in names if (entry := disk.read(name, Entry)[0])}


def assembled(entries: Entries) -> Trace:
    traces = [Trace.empty()]
    for client, scanner in _scanners().items():
        if own := [entry for name, entry in entries.items() if name.startswith(f"{client}/")]:
            traces.append(scanner.assemble(entry.scan(scanner) for entry in own))
    gone = {entry.source for entry in entries.values() if not os.path.isfile(entry.source)}  # noqa: PTH113
    return with_archived(spliced(traces), gone)


def chosen_sessions(trace: Trace, filters: Mapping[str, Any]) -> tuple[Flags, Flags]:
    """The rows of the sessions that pass the filters whole, and of those only partly in the period.

    A session belongs to the project of its first conversation.
    """
    sessions = trace.conversations.session[trace.requests.conversation]
    session, first = number_groups(sessions.codes)

    def passes(*names: str) -> Flags:
        options = {name: filters[name] for name in names if name in filters}
        return select(trace, options, np.ones(len(session), np.bool_))

    is_named = passes("project")[first][session]
    if "session" in filters:
        known = sessions.present()
        ids = {_session_id(str(start), known) for start in as_list(filters["session"])}
        is_named &= sessions.map(ids.__contains__, np.bool_)
    is_in_period = passes("since", "until", "timezone")
    is_touched = is_named & np.isin(session, session[is_in_period])
    is_cut = np.isin(session, session[~is_in_period])
    return is_touched & ~is_cut, is_touched & is_cut


def _session_id(start: str, known: list[str]) -> str:
    """Stricter than the filter, since what is forgotten does not come back."""
    start = start.strip().lower()
    found = [name for name in known if name.lower().startswith(start)]
    found = [name for name in found if name.lower() == start] or found
    if len(found) != 1 or not start:
        count = plural(len(found), "stored session")
        raise InputError(f"--session: {start!r} starts the ids of {count}, and must name one.")
    return found[0]


def entries_of(entries: Entries, trace: Trace, is_chosen: Flags) -> list[str]:
    """Those that name a chosen session, unless a session that stays has calls in them."""
    sessions = trace.conversations.session[trace.requests.conversation]
    chosen, others = ({*map(key_of, sessions[rows].present())} for rows in (is_chosen, ~is_chosen))
    holds_chosen, needed = (
        {*trace.requests.source[rows].present()} for rows in (is_chosen, ~is_chosen)
    )

    def may_go(entry: Entry) -> bool:
        links = entry.link_set()
        is_copy = bool(links & chosen) and not links & others
        return entry.source not in needed and (entry.source in holds_chosen or is_copy)

    return [name for name, entry in entries.items() if may_go(entry)]


def remove(disk: Disk, names: list[str]) -> None:
    """The snapshots and the status line's files go first, since they hold the same data."""
    status = status_disk(Path(disk.home))
    for name in status.seals("."):
        status.remove(name)
    caches = [folder for client in _scanners() for folder in disk.folders(shelves.cache_of(client))]
    for name in [*(name for folder in caches for name in disk.seals(folder)), *names]:
        disk.remove(name)
    if failures := [t.text for t in (*disk.troubles, *status.troubles) if not t.is_damage]:
        raise InputError(f"Not all was forgotten. {failures[0]}")


def size_bytes(disk: Disk) -> int:
    folders = (disk.folder, status_disk(Path(disk.home)).folder)
    files = (file for folder in folders for file in Path(folder).rglob("*"))
    return sum(file.stat().st_size for file in files if file.is_file())


def _scanners() -> dict[str, Scanner]:
    return {client: reader for client, reader in readers().items() if isinstance(reader, Scanner)}
