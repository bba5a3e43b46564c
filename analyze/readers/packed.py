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


@contextmanager
def unpacked_lines(file: Path) -> Iterator[Readable]:
    try:
        with zstd.open(file) as lines:
            yield lines
    except (zstd.ZstdError, EOFError):
        raise OSError(0, "it is not zstd data, or is cut short") from None
