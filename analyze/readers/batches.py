"""Reads JSON lines a batch at a time, which suits the processor's caches."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

R = TypeVar("R")

BATCH_BYTES = 1 << 18


class LineSource(Protocol):
    def readlines(self, hint: int, /) -> list[bytes]: ...
    def tell(self) -> int: ...


def batches_of(lines: LineSource) -> Iterator[list[bytes]]:
    return iter(lambda: lines.readlines(BATCH_BYTES), [])


def decoded(lines: list[bytes], decode: Callable[[bytes], R]) -> list[R | bytes]:
    """A line that `decode` refuses stays as it is."""
    records: list[R | bytes] = []
    rest = iter(lines)
    while len(records) < len(lines):
        try:
            records.extend(map(decode, rest))
        except (ValueError, RecursionError):
            records.append(lines[len(records)])
    return records
