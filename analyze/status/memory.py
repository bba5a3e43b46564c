"""Keeps each session's tally between runs, in files that only the user can read."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from ctxsim.analyze.inputs.price_files import BUILT_IN
from ctxsim.analyze.status.tally import Tally, updated
from ctxsim.analyze.store.disk import location, status_disk
from ctxsim.simulate.price_book import PriceBook

_KEPT_FOR_S = 7 * 86_400


def tally_of(transcript: Path, book: PriceBook, environ: Mapping[str, str]) -> Tally:
    """A folder that cannot be written costs time only."""
    disk = status_disk(location(environ))
    name = xxh3_64_hexdigest(os.fsencode(transcript))
    tally, seal = disk.read(name, Tally)
    revision = BUILT_IN.stat().st_mtime_ns  # an upgrade may change prices or counting
    if tally is None or tally.revision != revision:
        _drop_old(Path(disk.folder))
        tally = Tally(revision)
    newer = updated(tally, transcript, book)
    if newer:
        disk.write(name, newer, over=seal)
    return newer or tally


def _drop_old(folder: Path) -> None:
    with suppress(OSError):
        for file in folder.iterdir():
            if time.time() - file.stat().st_mtime > _KEPT_FOR_S:
                file.unlink()
