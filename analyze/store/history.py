"""One client's logs and its stored history, read together.

Only the entries that changed since the snapshot, and those linked to them, are assembled again.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from ctxsim.analyze.memory import give_back_freed_memory
from ctxsim.analyze.readers import Reader, readers
from ctxsim.analyze.readers.files import Unread, find_files, source_name
from ctxsim.analyze.readers.pool import run_all
from ctxsim.analyze.readers.scanning import Scanner, key_of
from ctxsim.analyze.readers.splice import spliced
from ctxsim.analyze.store import shelves
from ctxsim.analyze.store.disk import Disk
from ctxsim.analyze.store.entries import UNSETTLED, Entry, Held, Job, refresh
from ctxsim.analyze.store.moves import find_moves
from ctxsim.analyze.store.snapshot import Column, Snapshot
from ctxsim.simulate.columns import Ints
from ctxsim.simulate.trace import Trace

_GONE = 1  # in place of a file's stamp
_STALE_SHARE = 0.02  # of the entries; past it, a new snapshot costs less than it saves


class History:
    def __init__(self, disk: Disk, client: str, folders: Sequence[Path]) -> None:
        self.disk, self.reader = disk, readers()[client]
        self.scanner = cast(Scanner, self.reader)
        self.cache = shelves.cache_of(shelves.shelf_of(client, next(iter(folders), Path())))
        self.snapshot_name = f"{self.cache}/{shelves.revision():x}"
        snapshot, self.snapshot_seal = disk.read(self.snapshot_name, Snapshot)
        self.snapshot = snapshot or _empty_snapshot()
        files, self.unread = find_logs(self.reader, folders, set(self.snapshot.sources))
        self.logs = shelves.logs_by_entry(client, self.scanner, folders, files)
        self.seals = shelves.seals_for(disk, client, folders)
        self.held: dict[str, Held] = {}
        self.stale: set[str] = set()  # the entries for which the snapshot does not speak

    def read(self) -> Trace | None:
        if not (self.logs or self.seals):
            return None
        touched = self._bring_all(self._changed())
        self._drop_moved()
        trace = self._with_snapshot(self._assembled(), touched)
        if len(self.stale) > _STALE_SHARE * len(self.snapshot.states):
            self._save_snapshot(trace)
            give_back_freed_memory()
        return trace

    def _changed(self) -> set[str]:
        known, seals = self.snapshot.states, self.seals
        states = {name: _state(_GONE, seal) for name, seal in seals.items()}
        states |= {name: _state(log.stamp, seals.get(name, 0)) for name, log in self.logs.items()}
        changed = {name for name, state in states.items() if not state or state != known.get(name)}
        return changed | known.keys() - states.keys()

    def _bring_all(self, names: set[str]) -> Ints:
        """These entries and all that are linked to them. Gives the links that they have or had."""
        touched = [np.zeros(0, np.int64)]
        while names:
            self.stale |= names
            self._bring(names)
            if self.stale.issuperset(self.snapshot.states):
                return self.snapshot.links.array
            now = b"".join(self.held[name].entry.links for name in names & self.held.keys())
            touched.append(np.append(np.frombuffer(now, "<i8"), self.snapshot.links_of(names)))
            names = self.snapshot.linked(touched[-1]) - self.stale
        return np.concatenate(touched)

    def _bring(self, names: Collection[str]) -> None:
        jobs, sizes, revision = [], [], shelves.revision()
        reader, home = cast(Any, self.reader).__name__, self.disk.home
        for name in sorted(names):
            entry, seal = self.disk.read(name, Entry) if name in self.seals else (None, 0)
            log = self.logs.get(name)
            usable = entry if entry and entry.revision == revision else None
            if log and not (usable and usable.stamp == log.stamp != UNSETTLED):
                jobs.append(Job(reader, revision, home, name, log.file, log.folder))
                sizes.append(abs(log.size_bytes - (usable.size_bytes if usable else 0)))
            elif entry:
                self.held[name] = Held(entry, seal)
        for job, done in zip(jobs, run_all(refresh, jobs, sizes), strict=True):
            self.disk.troubles += done.troubles
            if done.held:
                self.held[job.name] = done.held
            if done.why_unread:
                self.unread.append(Unread(source_name(job.file), done.why_unread))

    def _drop_moved(self) -> None:
        for name, heir in find_moves(self.held, self.logs).items():
            del self.held[name]
            if self.held[heir].seal:
                self.disk.remove(name)

    def _assembled(self) -> Trace:
        if not self.held:
            return Trace.empty()
        gone = {held.entry.source for name, held in self.held.items() if name not in self.logs}
        return with_archived(self.scanner.assemble(self._scans()), gone)

    def _scans(self) -> Iterator[Any]:
        """Each entry gives up its scan as it goes, so that it is not in memory twice."""
        for held in self.held.values():
            yield held.entry.scan(self.scanner)
            held.entry.whole, held.entry.settled = b"", None
        give_back_freed_memory()

    def _with_snapshot(self, fresh: Trace, touched: Ints) -> Trace:
        snapshot = self.snapshot
        old, rows = snapshot.trace(), zip(snapshot.states, snapshot.sources, strict=True)
        is_stale = {source for name, source in rows if name in self.stale}.__contains__
        first_rows = np.searchsorted(old.requests.conversation, np.arange(len(old.conversations)))
        is_kept = ~old.requests.source[first_rows].map(is_stale, np.bool_)
        sessions = old.client_totals.session.map(key_of, np.int64)
        old = replace(
            old,
            client_totals=old.client_totals.take(~np.isin(sessions, touched)),
            problems=old.problems.take(~old.problems.source.map(is_stale, np.bool_)),
        )
        return spliced([old, fresh], [is_kept, np.ones(len(fresh.conversations), np.bool_)])

    def _save_snapshot(self, trace: Trace) -> None:
        old, is_kept = self.snapshot, ~self.snapshot.has(self.stale)
        states = {name: state for name, state in old.states.items() if name not in self.stale}
        sources = [source for source, kept in zip(old.sources, is_kept, strict=True) if kept]
        for name, (entry, seal, _) in self.held.items():
            states[name] = _state(entry.stamp if name in self.logs else _GONE, seal)
            sources.append(entry.source)
        links = old.links_with(is_kept, [held.entry.links for held in self.held.values()])
        self.held.clear()
        give_back_freed_memory()
        snapshot = Snapshot.of(trace, states, sources, *links)
        if self.disk.write(self.snapshot_name, snapshot, over=self.snapshot_seal):
            for name in self.disk.seals(self.cache).keys() - {self.snapshot_name}:
                self.disk.remove(name)


def with_archived(trace: Trace, gone: Collection[str]) -> Trace:
    """Marks the conversations that have no row from a file that still exists."""
    rows = trace.requests
    is_archived = np.ones(len(trace.conversations), np.bool_)
    is_archived[rows.conversation[~rows.source.map(gone.__contains__, np.bool_)]] = False
    return replace(trace, conversations=replace(trace.conversations, is_archived=is_archived))


def find_logs(
    reader: Reader, folders: Sequence[Path], known: Collection[str] = ()
) -> tuple[dict[str, os.stat_result], list[Unread]]:
    present = [folder for folder in folders if os.path.isdir(folder)]  # noqa: PTH112
    return find_files(present, lambda file: file in known or reader.claims(Path(file)))


def _state(stamp: int, seal: int) -> int:
    """0, which matches nothing, unless both the file and its entry are known to be at rest."""
    return stamp and seal and hash((stamp, seal))


def _empty_snapshot() -> Snapshot:
    nothing = Column.of(np.zeros(0, np.int64))
    return Snapshot.of(Trace.empty(), {}, [], nothing, nothing)
