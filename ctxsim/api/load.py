import os
from collections.abc import Sequence
from pathlib import Path

from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.options import FilePath, as_list
from ctxsim.analyze.presets import workload_file
from ctxsim.analyze.readers import default_folders, read_transcripts

Source = Dataset | FilePath | Sequence[FilePath] | None
"""A loaded trace, or what `load` takes."""


def load(*paths: FilePath) -> Dataset:
    """Read transcripts, workloads or presets. With no path, your own transcripts."""
    given = tuple(Path(path).expanduser() for path in paths)
    logs = [path for path in given if not workload_file(path)]
    if len(logs) < len(given):
        from ctxsim.analyze.synthesis import with_workloads

        return with_workloads([load(*logs).trace] if logs else [], given)
    return Dataset.of(read_transcripts(given or default_folders(os.environ)), given)


def loaded(source: Source) -> Dataset:
    return source if isinstance(source, Dataset) else load(*as_list(source))
