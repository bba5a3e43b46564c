"""Logs that their client has packed with zstd."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ctxsim.analyze.readers.batches import Readable

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class _Unpacking:
    def __init__(self, packed: zstd.ZstdFile) -> None:
        self._packed = packed

    def read(self, size: int, /) -> bytes:
        """`read1`, or an error would take with it all that was unpacked for this call."""
        try:
            return self._packed.read1(size)
        except (zstd.ZstdError, EOFError):
            raise OSError(0, "it is not zstd data, or is cut short") from None


@contextmanager
def unpacked(file: Path) -> Iterator[Readable]:
    with zstd.ZstdFile(file) as packed:
        yield _Unpacking(packed)
