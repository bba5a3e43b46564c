"""Folders that `ctxsim export` wrote."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ctxsim.analyze.export.manifest import FORMATS, MANIFEST, read_manifest
from ctxsim.simulate.errors import InputError

if TYPE_CHECKING:
    from ctxsim.simulate.trace import Trace

MOST_CALLS_LOADED = 20_000_000


def default_folders(environ: Mapping[str, str]) -> list[Path]:
    return []


def companions(paths: Sequence[Path]) -> list[Path]:
    return []


def claims(file: Path) -> bool:
    """Any file of an export stands for all of it."""
    if file.suffix[1:] in FORMATS and os.path.isfile(file.with_name(MANIFEST)):  # noqa: PTH113
        return file.stem in read_manifest(file.parent).rows
    return file.name == MANIFEST


def folders_of(files: Sequence[Path]) -> list[Path]:
    return sorted({file.parent for file in files})


def calls_in(folders: Sequence[Path]) -> int:
    return sum(read_manifest(folder).rows.get("requests", 0) for folder in folders)


def read(files: Sequence[Path]) -> "Trace":
    folders = folders_of(files)
    if (calls := calls_in(folders)) > MOST_CALLS_LOADED:
        raise InputError(
            f"These exports hold {calls:,} calls, and at most {MOST_CALLS_LOADED:,} are loaded at "
            "once. Give fewer, or give report or replay only exports, which they stream."
        )
    from ctxsim.analyze.export.reading import Export
    from ctxsim.analyze.readers.overlap import merged

    return merged([Export.open(folder).read() for folder in folders])
