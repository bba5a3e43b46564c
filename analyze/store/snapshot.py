"""A client's history, already assembled. Only a cache: the entries can always make it again."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ctxsim.simulate.columns import Flags, Ints, Labels
from ctxsim.simulate.trace import Trace


class Column(Struct):
    dtype: str
    data: memoryview
    values: tuple[str, ...] | None = None

    @classmethod
    def of(cls, column: Labels | NDArray[Any]) -> Self:
        """Whole numbers take the fewest bytes that hold them."""
        array = column.codes if isinstance(column, Labels) else column
        if array.dtype.kind == "i":
            bound = max(int(array.max(initial=0)), -int(array.min(initial=0)))
            array = array.astype(np.min_scalar_type(max(-bound - 1, -(2**63))), copy=False)
        data = np.ascontiguousarray(array).data
        return cls(array.dtype.str, data, column.values if isinstance(column, Labels) else None)

    @property
    def array(self) -> NDArray[Any]:
        return np.frombuffer(self.data, self.dtype)

    def column(self) -> Labels | NDArray[Any]:
        return self.array if self.values is None else Labels(self.array, self.values)


class Snapshot(Struct):
    states: dict[str, int]
    """By the entry's name: a number that changes with the entry or its file."""
    sources: list[str]
    links: Column  # sorted
    owners: Column  # for each link, the place of its entry in `states`
    tables: dict[str, dict[str, Column]]

    @classmethod
    def of(
        cls, trace: Trace, states: dict[str, int], sources: list[str], links: Column, owners: Column
    ) -> Self:
        tables = {
            table.name: {k: Column.of(v) for k, v in getattr(trace, table.name).columns().items()}
            for table in fields(Trace)
        }
        return cls(states, sources, links, owners, tables)

    def trace(self) -> Trace:
        """With narrow columns, which `spliced` widens."""
        tables: dict[str, Any] = {
            table.name: table.type(**_columns(self.tables[table.name]))  # type: ignore[operator]
            for table in fields(Trace)
        }
        return Trace(**tables)

    def links_with(self, is_kept: Flags, added: Sequence[bytes]) -> tuple[Column, Column]:
        """`links` and `owners`, for the entries that are kept and then for those with these."""
        is_kept_link, kept = is_kept[self.owners.array], int(is_kept.sum())
        owners = (np.cumsum(is_kept, dtype=np.int32) - 1)[self.owners.array[is_kept_link]]
        new = np.arange(kept, kept + len(added), dtype=np.int32)
        owners = np.append(owners, new.repeat([len(links) // 8 for links in added]))
        links = np.append(self.links.array[is_kept_link], np.frombuffer(b"".join(added), "<i8"))
        order = np.argsort(links)
        return Column.of(links[order]), Column.of(owners[order])

    def has(self, names: Collection[str]) -> Flags:
        return np.array([name in names for name in self.states], np.bool_)

    def links_of(self, names: Collection[str]) -> Ints:
        links: Ints = self.links.array[self.has(names)[self.owners.array]]
        return links

    def linked(self, links: Ints) -> set[str]:
        """The entries that have any of these links."""
        known, links = np.require(self.links.array, np.int64, "A"), np.sort(links)
        links = links[np.diff(links, prepend=-1) != 0]
        starts = np.searchsorted(known, links)
        counts = np.searchsorted(known, links, side="right") - starts
        places = np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        names = list(self.states)
        return {names[owner] for owner in set(self.owners.array[places].tolist())}


def _columns(stored: Mapping[str, Column]) -> dict[str, Any]:
    return {name: column.column() for name, column in stored.items()}
