"""Reads JSON lines a batch at a time, which suits the processor's caches."""

import errno
import io
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Generic, NamedTuple, Protocol, TypeVar

from xxhash import xxh3_64, xxh3_64_intdigest

R = TypeVar("R")

BATCH_BYTES = 1 << 18
MAX_LINE_BYTES = 250_000_000
_HEAD_BYTES = 4096


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Fingerprint(NamedTuple):
    """Of a file's first bytes. The history store keeps these, so they must never change."""

    size_bytes: int
    digest: int
    head: int  # a digest of the first line


class Chunks:
    """The rest of a file, fingerprinted on the way, which saves the store reading it again."""

    def __init__(self, file: Readable) -> None:
        self._file, self._digest, self._start, self.size_bytes = file, xxh3_64(), b"", 0

    def __iter__(self) -> Iterator[bytes]:
        return iter(partial(self.read, BATCH_BYTES), b"")

    def read(self, size_bytes: int) -> bytes:
        chunk = self._file.read(size_bytes)
        self._digest.update(chunk)
        if self.size_bytes < _HEAD_BYTES:
            self._start += chunk[: _HEAD_BYTES - self.size_bytes]
        self.size_bytes += len(chunk)
        return chunk

    def fingerprint(self) -> Fingerprint:
        head = xxh3_64_intdigest(io.BytesIO(self._start).readline()) >> 1
        return Fingerprint(self.size_bytes, self._digest.intdigest(), head)


def batches_of(chunks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """A last line with no end comes as a batch of its own."""
    begun: list[bytes] = []
    begun_bytes = 0
    for chunk in chunks:
        lines = io.BytesIO(chunk).readlines()
        if begun_bytes + len(lines[0]) - lines[0].endswith(b"\n") > MAX_LINE_BYTES:
            raise OSError(errno.EFBIG, f"it has a line of over {MAX_LINE_BYTES // 10**6} MB")
        rest = b"" if chunk.endswith(b"\n") else lines.pop()
        if lines:
            lines[0] = b"".join([*begun, lines[0]])
            begun, begun_bytes = [], 0
            yield lines
        if rest:
            begun.append(rest)
            begun_bytes += len(rest)
    if begun:
        yield [b"".join(begun)]


class WholeLines(Generic[R]):
    """Each line, decoded if it can be. A last one that has no end is left in `tail`."""

    def __init__(self, chunks: Iterable[bytes], decode: Callable[[bytes], R]) -> None:
        self._chunks, self._decode, self.tail = chunks, decode, b""

    def __iter__(self) -> Iterator[R | bytes]:
        return chain.from_iterable(self._by_batch())

    def _by_batch(self) -> Iterator[list[R | bytes]]:
        for lines in batches_of(self._chunks):
            if not lines[-1].endswith(b"\n"):
                self.tail = lines.pop()
            yield _decoded(lines, self._decode)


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
