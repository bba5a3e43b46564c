"""Reads JSON lines a batch at a time, which suits the processor's caches."""

import errno
import io
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Generic, Protocol, TypeVar

R = TypeVar("R")

BATCH_BYTES = 1 << 18
MAX_LINE_BYTES = 250_000_000


class LineSource(Protocol):
    def read(self, size: int, /) -> bytes: ...
    def readline(self, size: int, /) -> bytes: ...
    def tell(self) -> int: ...


def batches_of(lines: LineSource) -> Iterator[list[bytes]]:
    while batch := io.BytesIO(lines.read(BATCH_BYTES)).readlines():
        if not batch[-1].endswith(b"\n"):
            rest = lines.readline(MAX_LINE_BYTES + 1 - len(batch[-1]))
            if len(batch[-1]) + len(rest) > MAX_LINE_BYTES:
                yield from filter(None, [batch[:-1]])
                raise OSError(errno.EFBIG, f"it has a line of over {MAX_LINE_BYTES // 10**6} MB")
            batch[-1] += rest
        yield batch


class WholeLines(Generic[R]):
    """Each line, decoded if it can be. A last one that has no end is left in `tail`."""

    def __init__(self, batches: Iterable[list[bytes]], decode: Callable[[bytes], R]) -> None:
        self._batches, self._decode, self.tail = batches, decode, b""

    def __iter__(self) -> Iterator[R | bytes]:
        return chain.from_iterable(self._by_batch())

    def _by_batch(self) -> Iterator[list[R | bytes]]:
        for lines in self._batches:
            if not lines[-1].endswith(b"\n"):
                self.tail = lines.pop()
            yield _decoded(lines, self._decode)
            if self.tail:
                return


def _decoded(lines: list[bytes], decode: Callable[[bytes], R]) -> list[R | bytes]:
    """A line that `decode` refuses stays as it is."""
    records: list[R | bytes] = []
    rest = iter(lines)
    while len(records) < len(lines):
        try:
            records.extend(map(decode, rest))
        except (ValueError, RecursionError):
            records.append(lines[len(records)])
    return records
