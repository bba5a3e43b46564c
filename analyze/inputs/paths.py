"""Paths as users give them, and files that are read whole."""

import errno
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from ctxsim.simulate.errors import InputError

MAX_WHOLE_BYTES = 1_000_000_000
_CHUNK_BYTES = 1 << 20


def as_path(given: str | os.PathLike[str]) -> Path:
    """As in a shell, a `~` that stands for no home folder stays as it is."""
    text = os.fspath(given)
    try:
        is_name = b"\0" not in os.fsencode(text) and all(len(p) < 256 for p in Path(text).parts)
    except UnicodeError:
        is_name = False
    if not is_name:
        raise InputError(f"{text!r:.300} is not a file name on this system.")
    return Path(os.path.expanduser(text))  # noqa: PTH111


def home_of(environ: Mapping[str, str]) -> Path:
    return as_path(environ.get("HOME") or environ.get("USERPROFILE") or "~")


def content_of(file: Path, max_bytes: int = MAX_WHOLE_BYTES) -> bytes:
    with file.open("rb") as stream:
        return rest_of(stream, max_bytes)


def rest_of(stream: IO[bytes], max_bytes: int = MAX_WHOLE_BYTES) -> bytes:
    """A packed file or a device holds more than its size says."""
    content, size_bytes = io.BytesIO(), os.fstat(stream.fileno()).st_size
    while content.write(stream.read(_CHUNK_BYTES)):
        if max(size_bytes, content.tell()) > max_bytes:
            raise OSError(errno.EFBIG, f"it is over {max_bytes // 10**6:,} MB")
    return content.getvalue()
