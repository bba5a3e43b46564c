"""Which entries there are, and which files they stand for.

A client's folder has a shelf, `<client>/<hash of the folder>`, with one entry for each log in it.
"""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64, xxh3_64_hexdigest, xxh3_128_hexdigest

from ctxsim.analyze import readers, store
from ctxsim.analyze.readers.scanning import Scanner
from ctxsim.analyze.store.disk import Disk
from ctxsim.analyze.store.entries import Entry, stamp_of
from ctxsim.simulate import trace


class Log(NamedTuple):
    """A file that exists."""

    file: str
    folder: str
    size_bytes: int
    stamp: int


def shelf_of(client: str, folder: Path) -> str:
    return f"{client}/{xxh3_64_hexdigest(os.fsencode(folder))}"


def cache_of(shelf: str) -> str:
    """The folder for its snapshot."""
    return f"cache/{shelf}"


def logs_by_entry(
    client: str, scanner: Scanner, folders: Sequence[Path], files: dict[str, os.stat_result]
) -> dict[str, Log]:
    logs, sidecar = {}, scanner.sidecar
    for folder in folders:
        shelf, above = shelf_of(client, folder), f"{folder}{os.sep}"
        for file in [file for file in files if file.startswith(above)]:
            status = files.pop(file)
            name = f"{shelf}/{xxh3_128_hexdigest(os.fsencode(file))}"
            logs[name] = Log(file, above, status.st_size, stamp_of(status, sidecar(file)))
    return logs


def seals_for(disk: Disk, client: str, folders: Sequence[Path]) -> dict[str, int]:
    """The entries of these folders and of any that are gone, but not of another profile's."""
    own = {shelf_of(client, folder) for folder in folders}
    seals: dict[str, int] = {}
    for shelf in disk.folders(client):
        found = disk.seals(shelf)
        if shelf in own or _is_abandoned(disk, found):
            seals |= found
    return seals


def _is_abandoned(disk: Disk, seals: dict[str, int]) -> bool:
    entries = (disk.read(name, Entry)[0] for name in seals)
    return not os.path.isdir(next((entry.folder for entry in entries if entry), b""))  # noqa: PTH112


@cache
def revision() -> int:
    """A digest of the code that reads logs, so that any fix to it reaches the files still there."""
    folders = [Path(package.__path__[0]) for package in (readers, store)]
    digest = xxh3_64()
    for file in [Path(trace.__file__), *sorted(f for d in folders for f in d.rglob("*.py"))]:
        digest.update(file.read_bytes())
    return digest.intdigest()
