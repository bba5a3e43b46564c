"""Cut exports into batches. Copies of a session, and forks of it, stay in one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.export.reading import ALWAYS_WRITTEN, Export
from ctxsim.analyze.export.tables import as_table
from ctxsim.analyze.readers.overlap import distinct_rows, merged
from ctxsim.analyze.selection import OF_CONVERSATIONS, wanted_conversations
from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.trace import Conversations, Kind, Problems, Requests, Trace

T = TypeVar("T")
R = TypeVar("R")

BATCH_CALLS = 250_000
_THREADS = 3
_SIEVE_SIZE = 2**26
_SIFTED_AT_ONCE = 2**21

Name = tuple[str, str]
"""A conversation's session and id."""


@dataclass(frozen=True)
class Batch:
    parts: Sequence[tuple[Export, Ints]]
    """With the numbers of the conversations to read."""
    calls: int
    shown: frozenset[Name] | None
    """None for all."""
    problems: Problems | None = None

    def load(self, unread: Sequence[str]) -> Dataset:
        """Columns that are `unread` take their defaults."""
        trace = merged([export.read(numbers, unread) for export, numbers in self.parts])
        dataset = Dataset.of(replace(trace, problems=self.problems or trace.problems))
        if self.shown is None:
            return dataset
        is_shown = np.array([name in self.shown for name in names_of(trace)], np.bool_)
        return replace(dataset, is_shown=is_shown[trace.requests.conversation])


def names_of(trace: Trace) -> list[Name]:
    table = trace.conversations
    return list(zip(table.session.tolist(), table.id.tolist(), strict=True))


class Survey:
    """What can be known of exports while holding only a row per conversation."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._exports = _in_threads(Export.open, [folder.absolute() for folder in folders])
        self._table = self._stacked(_outline).with_columns(
            session_code=pl.col("session").rank("dense").cast(pl.Int64)
        )

    @cached_property
    def problems(self) -> Problems:
        tables = [as_table(Problems, export.frame("problems")) for export in self._exports]
        return distinct_rows(Problems.concat(tables))

    def outline(self) -> Dataset:
        """A hidden call for each client and agent type, which names can be checked against."""
        kinds = as_table(Conversations, self._table.select("client", "agent_type").unique())
        calls = Requests.build(len(kinds), conversation=np.arange(len(kinds)))
        return Dataset(Trace(calls, kinds, problems=self.problems), np.zeros(len(kinds), np.bool_))

    def models(self) -> Requests:
        """A call for each."""
        models = pl.concat(e.scan("requests").select("model").unique() for e in self._exports)
        return as_table(Requests, models.unique().collect())

    def keep_clients(self, clients: Sequence[str]) -> None:
        self._table = self._table.filter(pl.col("client").is_in(clients))

    def batches(self, options: Mapping[str, Any]) -> list[Batch]:
        """Those in which the filters show a conversation."""
        table = self._table.with_columns(batch=self._batch_numbers())
        if is_filtered := bool(options.keys() & OF_CONVERSATIONS):
            is_shown = wanted_conversations(as_table(Conversations, table), options)
            table = table.with_columns(is_shown=is_shown).filter(
                pl.col("is_shown").any().over("batch")
            )
        return [self._batch(rows, is_filtered) for rows in table.partition_by("batch")]

    def _stacked(self, rows_of: Callable[[Export], pl.DataFrame]) -> pl.DataFrame:
        parts = enumerate(_in_threads(rows_of, self._exports))
        return pl.concat(rows.with_columns(export=pl.lit(number)) for number, rows in parts)

    def _batch(self, rows: pl.DataFrame, is_filtered: bool) -> Batch:
        parts = [
            (self._exports[part["export"][0]], part["conversation"].to_numpy(writable=True))
            for part in rows.partition_by("export")
        ]
        shown = rows.filter("is_shown").select("session", "id").rows() if is_filtered else None
        return Batch(parts, int(rows["calls"].sum()), None if shown is None else frozenset(shown))

    def _batch_numbers(self) -> pl.Series:
        """A person's sessions share cached prefixes, so they stay together if they fit."""
        root_of = _roots(self._links())
        table = self._table.with_columns(family=pl.col("session_code").replace(root_of))
        person = pl.when(pl.col("label") != "").then("label").otherwise(pl.format(" {}", "export"))
        families = table.group_by("family", maintain_order=True).agg(
            pl.col("calls").sum(), person=person.first()
        )
        people = families.group_by("person", maintain_order=True).all()
        numbers = list(_packed(people["calls"].to_list()))
        return table["family"].replace_strict(people["family"].explode(), numbers)

    def _links(self) -> list[list[int]]:
        """Sets of sessions in which one goes on from, or starts with, a call that another has."""
        forks = self._table.select("session_code", key="continues_key")
        # Within one export no call is in two sessions.
        starts = self._table.select("session_code", key="first_key").head(
            len(self._table) if len(self._exports) > 1 else 0
        )
        named = pl.concat([forks, starts]).filter(pl.col("key") != 0)
        if named.is_empty():
            return []
        sieve = np.zeros(_SIEVE_SIZE, np.bool_)
        sieve[named["key"].to_numpy() & (_SIEVE_SIZE - 1)] = True
        holders = self._stacked(lambda export: pl.concat(_sifted(export, sieve)))
        found = holders.join(self._table, ["export", "conversation"]).select(named.columns)
        shared = pl.concat([named, found]).unique().filter(pl.col("key").is_duplicated())
        return shared.group_by("key").all()["session_code"].to_list()


def _in_threads(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """One person's export is too small for polars to spread over the cores."""
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(function, items))


def _outline(export: Export) -> pl.DataFrame:
    with export.blamed("requests"):
        calls = export.scan("requests").filter(pl.col("kind") != Kind.PART).group_by("conversation")
        sizes = calls.agg(calls=pl.len().cast(pl.Int64), first_key=pl.col("key").first()).collect(
            engine="streaming"
        )
    table = export.frame("conversations").select("conversation", *ALWAYS_WRITTEN["conversations"])
    return table.join(sizes, "conversation", maintain_order="left")


def _sifted(export: Export, sieve: Flags) -> Iterator[pl.DataFrame]:
    """The calls whose keys are marked, and the few others that share a mark with one."""
    keys = export.scan("requests").select("key", "conversation")
    for start in range(0, export.manifest.rows["requests"] + 1, _SIFTED_AT_ONCE):
        calls = keys.slice(start, _SIFTED_AT_ONCE).collect()
        yield calls.filter(sieve[calls["key"].to_numpy() & (_SIEVE_SIZE - 1)])


def _roots(links: Sequence[Sequence[int]]) -> dict[int, int]:
    """For each linked session, one session of all that it is linked to, however indirectly."""
    above: dict[int, int] = {}

    def root(session: int) -> int:
        while above.setdefault(session, session) != session:
            above[session] = above[above[session]]
            session = above[session]
        return session

    for first, *others in links:
        for other in others:
            above[root(other)] = root(first)
    return {session: root(session) for session in above}


def _packed(people: Sequence[Sequence[int]]) -> Iterator[int]:
    """A batch number for each size in turn."""
    batch = used = 0
    for sizes in people:
        for needed, size in zip((sum(sizes), *sizes[1:]), sizes, strict=True):
            if used and used + needed > BATCH_CALLS:
                batch, used = batch + 1, 0
            used += size
            yield batch
