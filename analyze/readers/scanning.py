"""Reading in two stages, which gives a reader the worker processes and the history store.

Stage 1 turns each file into a scan, with no other file and without numpy. Stage 2 joins scans.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar, runtime_checkable

from xxhash import xxh3_64_intdigest

from ctxsim.analyze.readers.batches import Fingerprint
from ctxsim.analyze.readers.pool import run_all

if TYPE_CHECKING:
    from ctxsim.simulate.trace import Trace

S = TypeVar("S")

EARLIEST_MS, LATEST_MS = 1_577_836_800_000, 4_102_444_800_000
"""A time is believed from the year 2020 to 2100."""


class Scanned(NamedTuple, Generic[S]):
    whole: S
    """All that the file holds now."""
    settled: S | None = None
    """What to go on from once the file has grown. None if it must be read from its start."""
    failure: str = ""
    """Why the file could not be read to its end. Such a scan never replaces a stored one."""
    fingerprint: Fingerprint | None = None
    """If the file was read from its first byte to its last."""


@runtime_checkable
class Scanner(Protocol):
    """What a `Reader` has besides, if its client's logs are to be kept in the store."""

    def scan_type(self) -> type:
        """A msgspec struct with no prompt or tool text. It is stored: a new field has a default."""

    def scan_file(self, file: Path, earlier: Any = None) -> Scanned[Any]:
        """`earlier` is given only if the file still begins with the bytes that it was made from."""

    def sidecar(self, source: str) -> str | None:
        """Another file that `scan_file` reads with this one, whether or not it exists."""

    def links(self, scan: Any) -> set[int]:
        """`key_of` each session that it names, and the key of all else that files may share.

        Scans with no link in common must assemble apart just as they do together.
        """

    def assemble(self, scans: Iterable[Any]) -> "Trace":
        """`Requests.source` and `Problems.source` are the `source_name` of the file scanned."""


def scan_all(scan_file: Callable[[Path], Scanned[S]], files: Sequence[Path]) -> list[S]:
    """In worker processes, if there is enough to read."""
    return [scanned.whole for scanned in run_all(scan_file, files, list(map(_size_bytes, files)))]


def _size_bytes(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return 0  # reading it will say why


def key_of(text: str) -> int:
    """A positive hash that is the same on every machine."""
    return xxh3_64_intdigest(text.encode()) >> 1 or 1
