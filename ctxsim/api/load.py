import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.inputs.options import FilePath, as_list
from ctxsim.analyze.inputs.paths import as_path
from ctxsim.analyze.inputs.values import chosen_client
from ctxsim.analyze.readers import read_transcripts
from ctxsim.analyze.workloads.presets import workload_file
from ctxsim.simulate.clients import CLIENTS, client_of

if TYPE_CHECKING:
    import polars as pl

    from ctxsim.analyze.results.synth import Synth

Frame: TypeAlias = "pl.DataFrame | pl.LazyFrame"
Source: TypeAlias = "Dataset | Synth | Frame | FilePath | Sequence[FilePath] | None"
"""A loaded trace, a synthetic run, or what `load` takes."""


def load(
    *paths: "FilePath | Frame | Sequence[FilePath]",
    client: str | None = None,
    no_store: bool = False,
) -> Dataset:
    """Read transcripts, exports, workloads, presets, or tables of requests: files or polars frames.

    With no path, your own transcripts, and those in the history store unless `no_store` is set.
    `client` says whose: by default Claude Code's, or else those of the first other client found.

    >>> trace = ctxsim.load()
    >>> ctxsim.load("fan-out").conversations.height
    45
    """
    chosen = chosen_client(client)
    given = [path for each in paths for path in as_list(each) or [each]]
    return _given(given).of_client(chosen) if paths else _own(chosen, no_store)


def _own(client: str | None, no_store: bool) -> Dataset:
    from ctxsim.analyze.store.own import clients_with_logs, read_own

    trace = read_own(os.environ, with_store=not no_store, client=client)
    later = CLIENTS[CLIENTS.index(client_of(trace).name) + 1 :]
    others = () if client else clients_with_logs(os.environ, later)
    return replace(Dataset.of(trace), client=client, other_clients=others)


def _given(paths: Sequence["FilePath | Frame"]) -> Dataset:
    given = tuple(as_path(p) for p in paths if isinstance(p, str | os.PathLike))
    if len(given) < len(paths):
        from ctxsim.analyze.readers.tables.plain import read_frames

        return Dataset.of(read_frames(paths))
    logs = [path for path in given if not workload_file(path)]
    if len(logs) < len(given):
        from ctxsim.analyze.workloads.synthesis import with_workloads

        return with_workloads([load(*logs).trace] if logs else [], given)
    return Dataset.of(read_transcripts(given), given)


def loaded(source: Source, options: Mapping[str, Any] | None = None) -> Dataset:
    """`options` are the command's, of which `SourceOptions` count here."""
    client, no_store = ((options or {}).get(name) for name in ("client", "no_store"))
    for trace in (source, getattr(source, "trace", None)):
        if isinstance(trace, Dataset):
            return trace.of_client(chosen_client(client))
    return load(*as_list(source), client=client, no_store=bool(no_store))
