import os
from datetime import date

import numpy as np

from ctxsim.analyze.inputs.options import FilterOptions, Many, checked
from ctxsim.analyze.results.store import Forgotten, Stored, by_project
from ctxsim.analyze.store import contents
from ctxsim.analyze.store.own import open_store, print_warnings
from ctxsim.simulate.errors import InputError


def store() -> Stored:
    """Where the history store is, and what it holds. No transcript is read.

    >>> trace = ctxsim.load()
    >>> ctxsim.store().rows["project"].to_list()
    ['project']
    """
    disk = open_store(os.environ)
    trace = contents.assembled(contents.all_entries(disk))
    print_warnings(disk)
    everything = np.ones(len(trace.requests), np.bool_)
    return Stored(disk.home, by_project(trace, everything), contents.size_bytes(disk))


def forget(
    *,
    project: Many[str] | None = None,
    session: Many[str] | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
    timezone: str | None = None,
    dry_run: bool = False,
) -> Forgotten:
    """Remove from the history store the sessions that pass all these filters. There is no undo.

    >>> trace = ctxsim.load()
    >>> ctxsim.forget(project="project", dry_run=True).rows.height
    1
    """
    filters = {"project": project, "session": session, "since": since, "until": until}
    if any(value is not None and not value for value in filters.values()):
        raise InputError("An empty filter is refused, since it would let more be forgotten.")
    if not any(filters.values()):
        raise InputError("Say what to forget: --project, --session, --since or --until.")
    disk = open_store(os.environ)
    entries = contents.all_entries(disk)
    trace = contents.assembled(entries)
    print_warnings(disk)
    given = checked(filters | {"timezone": timezone}, FilterOptions)
    is_chosen, is_cut = contents.chosen_sessions(trace, given)
    names = contents.entries_of(entries, trace, is_chosen)
    left = contents.assembled({name: entries[name] for name in entries.keys() - names})
    if not dry_run:
        contents.remove(disk, names)
    return Forgotten(
        disk.home,
        by_project(trace, is_chosen),
        dry_run,
        sum(by_project(trace, is_cut)["sessions"]),
        int(np.isin(trace.requests.key[is_chosen], left.requests.key).sum()),
    )
