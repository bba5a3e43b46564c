import os
from collections.abc import Sequence
from pathlib import Path

from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.options import FilePath, as_list
from ctxsim.analyze.readers import default_folders, read_transcripts

Source = Dataset | FilePath | Sequence[FilePath] | None
"""A loaded trace, or what `load` takes."""


def load(*paths: FilePath) -> Dataset:
    """Read transcripts: files, sessions, projects or whole config folders. With none, your own."""
    given = tuple(Path(path).expanduser() for path in paths)
    return Dataset.of(read_transcripts(given or default_folders(os.environ)), given)


def loaded(source: Source) -> Dataset:
    return source if isinstance(source, Dataset) else load(*as_list(source))
