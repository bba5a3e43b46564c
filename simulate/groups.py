"""Group-by on numpy columns. A group is a small integer; -1 stands for "no such row"."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ctxsim.simulate.columns import Flags, Floats, Ints

H = TypeVar("H", bound=Hashable)


def number_groups(*columns: ArrayLike) -> tuple[Ints, Ints]:
    """Each row's group among the distinct combinations of `columns`, and each group's first row."""
    # Neighbouring rows mostly agree, so only the start of each run is sorted.
    starts = starts_of_runs(*columns)
    group, first = np.zeros(len(starts), np.int64), starts
    for column in map(np.asarray, columns):
        values, codes = np.unique(column[starts], return_inverse=True)
        _, first, group = np.unique(
            group * len(values) + codes, return_index=True, return_inverse=True
        )
    return np.repeat(group, np.diff(starts, append=np.size(columns[0]))), starts[first]


class Numbering(Generic[H]):
    """Gives equal values the same number, from 0."""

    def __init__(self) -> None:
        self.values: list[H] = []
        self._numbers: dict[H, int] = {}

    def number(self, value: H) -> int:
        number = self._numbers.setdefault(value, len(self.values))
        if number == len(self.values):
            self.values.append(value)
        return number

    def numbers(self, values: Iterable[H]) -> Ints:
        return np.fromiter(map(self.number, values), np.int64)


def numbered(values: Iterable[Hashable]) -> Ints:
    return Numbering[Hashable]().numbers(values)


def without_gaps(group: Ints) -> tuple[Ints, Ints]:
    """The groups that have a row, numbered anew in their order, and the number that each had."""
    is_used = np.bincount(group.ravel()) > 0
    return (np.cumsum(is_used) - 1)[group], np.flatnonzero(is_used)


def opens_run(*columns: ArrayLike) -> Flags:
    """True of the first row, and of each that differs from the one before it."""
    starts_run = np.zeros(np.shape(columns[0]), np.bool_)
    starts_run[:1] = True
    for column in map(np.asarray, columns):
        starts_run[1:] |= column[1:] != column[:-1]
    return starts_run


def starts_of_runs(*columns: ArrayLike) -> Ints:
    return np.flatnonzero(opens_run(*columns))


def distinct(group: Ints) -> Ints:
    """The groups that have a row, in order."""
    return np.unique(group[starts_of_runs(group)])


def group_sum(group: Ints, values: ArrayLike, count: int) -> Floats:
    return np.bincount(group, np.asarray(values, np.float64), count).astype(np.float64, copy=False)


def group_max(group: Ints, values: Ints, count: int, empty: int = 0) -> Ints:
    largest = np.full(count, empty, np.int64)
    np.maximum.at(largest, group, values)
    return largest


def group_min(group: Ints, values: Ints, count: int, empty: int) -> Ints:
    return -group_max(group, -values, count, -empty)


def group_median(group: Ints, values: Ints, count: int, at_least: int = 1) -> Floats:
    """NaN for a group with fewer than `at_least` rows."""
    ordered = values[np.lexsort((values, group))]
    sizes = np.bincount(group, minlength=count)
    enough = sizes >= at_least
    start, size = (np.cumsum(sizes) - sizes)[enough], sizes[enough]
    medians = np.full(count, np.nan)
    medians[enough] = (ordered[start + (size - 1) // 2] + ordered[start + size // 2]) / 2
    return medians


def first_known(*choices: Floats | float) -> Ints:
    """For each row, the first of `choices` that is not NaN."""
    chosen = np.asarray(choices[0])
    for choice in choices[1:]:
        chosen = np.where(np.isnan(chosen), choice, chosen)
    return chosen.astype(np.int64)


def latest_marked(is_marked: Flags) -> Ints:
    """For each row, the last marked row up to and including it."""
    count, starts = len(is_marked), starts_of_runs(is_marked)
    at_most = np.where(is_marked[starts], count, starts - 1).repeat(np.diff(starts, append=count))
    return np.minimum(np.arange(count), at_most, out=at_most)


def earliest_marked(is_marked: Flags) -> Ints:
    """For each row, the first marked row from it onward, or the number of rows."""
    return len(is_marked) - 1 - latest_marked(is_marked[::-1])[::-1]


def at(values: Ints, rows: Ints, missing: int = 0) -> Ints:
    found = values[rows]
    found[rows < 0] = missing
    return found


def running_sum(group: Ints, values: Ints) -> Ints:
    """Up to and including each row, within its group. A group's rows stand together."""
    total = np.cumsum(values)
    starts = np.flatnonzero(np.diff(group, prepend=-1))
    return total - np.repeat((total - values)[starts], np.diff(starts, append=len(group)))


def starts_of(counts: Sequence[int] | Ints) -> Ints:
    """The first row of each group, if groups of these sizes follow one another."""
    sizes = np.asarray(counts, np.int64)
    return np.cumsum(sizes) - sizes
