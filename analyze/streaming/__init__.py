"""Report and replay over exports too large to load, a batch of whole sessions at a time."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctxsim.analyze.export.manifest import MANIFEST
from ctxsim.analyze.inputs.options import as_list
from ctxsim.analyze.inputs.paths import as_path
from ctxsim.analyze.readers import exports, files_by_reader
from ctxsim.simulate.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ctxsim.analyze.streaming.stream import Stream

STREAMED_FROM_CALLS = 1_000_000


def stream_of(
    source: object, options: Mapping[str, Any], executor: "Executor | None"
) -> "Stream | None":
    """If `source` is nothing but exports, and they are large or there is an executor for them."""
    given = as_list(source)
    paths = [as_path(path) for path in given if isinstance(path, str | os.PathLike)]
    folders = _only_exports(paths) if paths and len(paths) == len(given) else []
    if executor and not folders:
        raise InputError("An executor works on exports. Give their paths, and nothing else.")
    if not executor and exports.calls_in(folders) < STREAMED_FROM_CALLS:
        return None
    from ctxsim.analyze.streaming.stream import Stream

    return Stream(paths, folders, options, executor)


def _only_exports(paths: Sequence[Path]) -> list[Path]:
    if not all(map(_opens_with_an_export, paths)):
        return []
    files_of, unread = files_by_reader(paths)
    found = {reader: files for reader, files in files_of if files}
    return exports.folders_of(*found.values()) if [*found] == [exports] and not unread else []


def _opens_with_an_export(path: Path) -> bool:
    """Spares a folder of transcripts a second walk."""
    for _, _, names in os.walk(path):
        if MANIFEST in names or any(name.endswith(".jsonl") for name in names):
            return MANIFEST in names
    return os.path.isdir(path) or exports.claims(path)  # noqa: PTH112
