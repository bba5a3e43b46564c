import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.options import FilePath, as_list
from ctxsim.analyze.presets import workload_file
from ctxsim.analyze.readers import read_transcripts

if TYPE_CHECKING:
    import polars as pl

Frame: TypeAlias = "pl.DataFrame | pl.LazyFrame"
Source: TypeAlias = "Dataset | Frame | FilePath | Sequence[FilePath] | None"
"""A loaded trace, or what `load` takes."""


def load(*paths: "FilePath | Frame", no_store: bool = False) -> Dataset:
    """Read transcripts, exports, workloads, presets, or tables of requests: files or polars frames.

    With no path, your own transcripts, and those in the history store unless `no_store` is set.

    >>> trace = ctxsim.load()
    >>> ctxsim.load("fan-out").conversations.height
    45
    """
    if not paths:
        from ctxsim.analyze.store.own import read_own

        return Dataset.of(read_own(os.environ, with_store=not no_store))
    given = tuple(Path(p).expanduser() for p in paths if isinstance(p, str | os.PathLike))
    if len(given) < len(paths):
        from ctxsim.analyze.readers.tables.plain import read_frames

        return Dataset.of(read_frames(paths))
    logs = [path for path in given if not workload_file(path)]
    if len(logs) < len(given):
        from ctxsim.analyze.synthesis import with_workloads

        return with_workloads([load(*logs).trace] if logs else [], given)
    return Dataset.of(read_transcripts(given), given)


def loaded(source: Source, options: Mapping[str, Any] | None = None) -> Dataset:
    """`options` are the command's, of which `SourceOptions` count here."""
    if isinstance(source, Dataset):
        return source
    return load(*as_list(source), no_store=bool(options and options.get("no_store")))
