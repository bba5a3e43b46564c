"""The rows of all scans side by side, with threads and texts numbered across files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ctxsim.analyze.readers.claude.scan import CALLS, PROBLEMS, RESULTS, Layout, Scan, Thread
from ctxsim.simulate.columns import Ints, Labels
from ctxsim.simulate.groups import starts_of, without_gaps

_SCANS_PER_BLOCK = 64  # so that a block stays in the processor's cache while it is taken apart


class Columns(dict[str, NDArray[Any]]):
    """The rows of a `Layout`, as an array for each field."""

    @classmethod
    def unpacked(cls, layout: Layout, pieces: Sequence[bytearray]) -> Self:
        dtype = np.dtype([(name, "<" + code) for name, code in layout.codes.items()])
        count, start = sum(map(len, pieces)) // layout.row_bytes, 0
        columns = cls({name: np.zeros(count, dtype[name]) for name in layout.codes})
        for first in range(0, len(pieces), _SCANS_PER_BLOCK):
            block = np.frombuffer(b"".join(pieces[first : first + _SCANS_PER_BLOCK]), dtype)
            for name, column in columns.items():
                column[start : start + len(block)] = block[name]
            start += len(block)
        return columns

    @property
    def count(self) -> int:
        """Of rows."""
        return len(next(iter(self.values())))

    def take(self, rows: Ints) -> Self:
        return type(self)({name: column.take(rows) for name, column in self.items()})

    def give_up(self, rows: Ints) -> Self:
        """Like `take`, but this table is emptied as the other is filled."""
        return type(self)({name: self.pop(name).take(rows) for name in list(self)})


@dataclass(frozen=True, eq=False)
class Sightings:
    scans: list[Scan]  # by source, so that nothing depends on the order they came in
    threads: list[Thread]
    scan_of_thread: Ints
    agent_of_thread: Labels
    texts: tuple[str, ...]
    calls: Columns
    results: Columns
    problems: Columns
    scan_of_problem: Ints

    @classmethod
    def of(cls, unordered: Iterable[Scan]) -> Self:
        scans = sorted(unordered, key=lambda scan: scan.source)
        threads = [thread for scan in scans for thread in scan.threads]
        thread_counts = [len(scan.threads) for scan in scans]
        texts = Labels.of(["", *(text for scan in scans for text in scan.texts)])
        first_thread = starts_of(thread_counts)
        first_text = starts_of([len(scan.texts) for scan in scans]) + 1

        def stack(layout: Layout, pieces: list[bytearray]) -> tuple[Columns, Ints]:
            rows = Columns.unpacked(layout, pieces)
            scan = _owner_of_each([len(piece) // layout.row_bytes for piece in pieces])
            for name in layout.texts:
                rows[name] = texts.codes[rows[name] + first_text[scan]]
            if "thread" in layout.codes:
                rows["thread"] += first_thread[scan]
            return rows, scan

        no_rows = dict.fromkeys(("calls", "results", "problems"), bytearray())
        return cls(
            [replace(scan, **no_rows) for scan in scans],  # so that the caller's can be freed
            threads,
            _owner_of_each(thread_counts),
            Labels.of(thread.agent for thread in threads),
            texts.values,
            stack(CALLS, [scan.calls for scan in scans])[0],
            stack(RESULTS, [scan.results for scan in scans])[0],
            *stack(PROBLEMS, [scan.problems for scan in scans]),
        )

    def scan_of(self, thread: int) -> Scan:
        return self.scans[int(self.scan_of_thread[thread])]

    def labels(self, codes: NDArray[Any]) -> Labels:
        return compact_labels(codes, self.texts)

    def sources(self, scan: Ints) -> Labels:
        return compact_labels(scan, [scan.source for scan in self.scans])


def compact_labels(codes: NDArray[Any], texts: Sequence[str]) -> Labels:
    """Labels that hold only the texts in use."""
    codes, used = without_gaps(codes)
    return Labels.of(texts[code] for code in used.tolist())[codes]


def pair(high: NDArray[Any], low: NDArray[Any]) -> Ints:
    """One sortable number from two of 32 bits."""
    paired: Ints = high.astype(np.int64) << 32 | low
    return paired


def _owner_of_each(counts: list[int]) -> Ints:
    return np.repeat(np.arange(len(counts)), np.array(counts, np.int64))
