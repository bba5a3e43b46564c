"""Folders that `ctxsim export` wrote."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ctxsim.analyze.export.manifest import FORMATS, MANIFEST, read_manifest

if TYPE_CHECKING:
    from ctxsim.simulate.trace import Trace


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


def read(files: Sequence[Path]) -> "Trace | None":
    if not files:
        return None
    from ctxsim.analyze.export.reading import Export
    from ctxsim.analyze.readers.overlap import merged

    return merged([Export.open(folder).read() for folder in folders_of(files)])
