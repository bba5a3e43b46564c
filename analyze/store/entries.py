"""What the store keeps of one log file, and how that is brought up to date. No numpy here."""
# Paths are text, because pathlib would cost more than the system calls.
# ruff: noqa: PTH116

import os
import struct
import time
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec

from ctxsim.analyze.readers.batches import BATCH_BYTES, Chunks, Fingerprint
from ctxsim.analyze.readers.files import opened_at, source_name, why_unread
from ctxsim.analyze.readers.scanning import Scanner
from ctxsim.analyze.store.disk import Disk, Trouble

UNSETTLED = 0
"""The stamp of a file that may change again without its stamp changing."""

_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000  # of file systems' clocks


class Entry(msgspec.Struct, gc=False, kw_only=True):
    """Stored, so a new field has a default."""

    source: str
    folder: bytes  # the client's folder that it was found under
    revision: int  # of the code that read it
    stamp: int
    inode: int
    size_bytes: int
    digest: int  # of those bytes
    head: int  # a digest of the first line, which is also one of the links
    links: bytes  # little-endian 64-bit keys
    whole: bytes  # the reader's scan, as MessagePack
    settled: bytes | None  # the scan to go on from, if any; empty if that is `whole`

    def scan(self, scanner: Scanner) -> Any:
        return msgspec.msgpack.decode(self.whole, type=scanner.scan_type())

    def link_set(self) -> set[int]:
        return {link for (link,) in struct.iter_unpack("<q", self.links)}


class Job(NamedTuple):
    reader: str  # its module
    revision: int
    home: str
    name: str  # of the entry
    file: str
    folder: str


class Held(NamedTuple):
    """An entry in memory."""

    entry: Entry
    seal: int  # 0 if it is not on disk like this
    is_new: bool = False


class Refreshed(NamedTuple):
    held: Held | None
    troubles: list[Trouble]
    why_unread: str = ""


def refresh(job: Job) -> Refreshed:
    """A file that cannot be read keeps what was stored."""
    disk, scanner = Disk(job.home), cast(Scanner, import_module(job.reader))
    old, seal = disk.read(job.name, Entry)
    try:
        entry, failure = _read(scanner, job, old)
    except OSError as error:
        entry, failure = None, why_unread(error)
    if entry and not (failure and old):
        seal = 0 if failure else disk.write(job.name, entry, over=seal)
        return Refreshed(Held(entry, seal, is_new=not old), disk.troubles)
    return Refreshed(Held(old, 0) if old else None, disk.troubles, failure)


def stamp_of(status: os.stat_result, sidecar: str | None) -> int:
    """Changes whenever the file does: no program can set a file's ctime."""
    tick_ns = _TICK_NS if status.st_mtime_ns % 10**9 else _COARSE_TICK_NS
    now_ns = time.time_ns()
    if abs(now_ns - status.st_ctime_ns) < tick_ns or abs(now_ns - status.st_mtime_ns) < tick_ns:
        return UNSETTLED
    try:
        beside = 1 if sidecar is None else stamp_of(os.stat(sidecar), None)
    except OSError:
        beside = 1
    return beside and hash((*_version(status), beside))


def fingerprints(file: str, *ends: int) -> list[Fingerprint]:
    """Of the file's bytes up to each of these ascending offsets."""
    with opened_at(Path(file)) as content:
        chunks, found = Chunks(content), []
        for end in ends:
            while chunks.read(min(BATCH_BYTES, end - chunks.size_bytes)):
                pass
            found.append(chunks.fingerprint())
    return found


def _read(scanner: Scanner, job: Job, old: Entry | None) -> tuple[Entry, str]:
    status = os.stat(job.file)
    stamp = stamp_of(status, scanner.sidecar(job.file))
    earlier: Any = None
    before_scan = None
    if old and old.settled is not None and old.revision == job.revision:
        ends = min(old.size_bytes, status.st_size), status.st_size
        of_old_part, before_scan = fingerprints(job.file, *ends)
        if of_old_part.digest == old.digest:
            earlier = msgspec.msgpack.decode(old.settled or old.whole, type=scanner.scan_type())
    whole, settled, failure, in_scan = scanner.scan_file(Path(job.file), earlier)
    size_bytes, digest, head = in_scan or before_scan or fingerprints(job.file, status.st_size)[0]
    if _version(os.stat(job.file)) != _version(status):
        settled, stamp = None, UNSETTLED  # the digest may not be of the bytes that were scanned
    links = [head, *scanner.links(whole)]
    entry = Entry(
        source=source_name(job.file),
        folder=os.fsencode(job.folder),
        revision=job.revision,
        stamp=stamp,
        inode=status.st_ino % 2**63,
        size_bytes=size_bytes,
        digest=digest,
        head=head,
        links=struct.pack(f"<{len(links)}q", *links),
        whole=msgspec.msgpack.encode(whole),
        settled=b"" if settled is whole else settled and msgspec.msgpack.encode(settled),
    )
    return entry, failure


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
