"""One reader per kind of log. Each gives a `Trace`."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

from ctxsim.simulate.clients import CLIENTS
from ctxsim.simulate.errors import InputError

if TYPE_CHECKING:
    from ctxsim.analyze.readers.files import Unread
    from ctxsim.simulate.trace import Trace

_READERS = ("exports", *CLIENTS[1:], "claude_output", "tables", CLIENTS[0])
"""Modules of this package. The first to claim a file reads it; the last gets any other PATH."""


class NoTranscripts(InputError):
    pass


class Reader(Protocol):
    """One that has default folders should also be a `scanning.Scanner`."""

    def default_folders(self, environ: Mapping[str, str]) -> list[Path]:
        """Where the client would keep its logs, whether or not they exist."""

    def companions(self, paths: Sequence[Path]) -> list[Path]:
        """The files and folders that come with these PATHs."""

    def claims(self, file: Path) -> bool: ...

    def read(self, files: Sequence[Path]) -> "Trace | None":
        """None if the files hold neither a record of this client nor a problem."""


def read_transcripts(paths: Sequence[Path]) -> "Trace":
    """Every request logged in these files and folders, each once."""
    files_of, unread = files_by_reader(paths)
    return joined([reader.read(files) for reader, files in files_of if files], unread, paths)


def joined(
    found: "Sequence[Trace | None]", unread: "Sequence[Unread]", paths: Sequence[Path]
) -> "Trace":
    """What the readers found in these paths, if it is anything."""
    from ctxsim.analyze.readers.overlap import merged
    from ctxsim.simulate.trace import Trace

    traces = [trace for trace in found if trace is not None]
    if unread:
        traces.append(Trace.empty([(source, 0, cause) for source, cause in unread]))
    if not traces:
        raise nothing_in(paths, "Transcripts are *.jsonl files, usually in ~/.claude/projects.")
    trace = merged(traces)
    if len(trace.problems) and not len(trace.requests):
        raise nothing_in(paths, _first_problem(trace))
    return trace


def files_by_reader(
    paths: Sequence[Path],
) -> "tuple[list[tuple[Reader, list[Path]]], list[Unread]]":
    """Each reader with the files that it should read, and what could not be looked at."""
    from ctxsim.analyze.readers.files import find_files, require_paths

    require_paths(paths)
    candidates, named = list(readers().values()), set(map(os.fspath, paths))
    in_folders = [reader for reader in candidates if not getattr(reader, "IS_NAMED_ONLY", False)]

    @cache
    def claimed(name: str) -> tuple[Reader | None, Path]:
        file = Path(name)
        is_named = os.fspath(file) in named
        asked, fallback = (candidates, candidates[-1]) if is_named else (in_folders, None)
        return next((reader for reader in asked if reader.claims(file)), fallback), file

    companions = [path for reader in candidates for path in reader.companions(paths)]
    files, unread = find_files([*paths, *companions], lambda file: claimed(file)[0] is not None)
    found = list(map(claimed, files))
    return [(r, [file for reader, file in found if reader is r]) for r in candidates], unread


def readers() -> dict[str, Reader]:
    return {client: cast(Reader, import_module(f"{__name__}.{client}")) for client in _READERS}


def _first_problem(trace: "Trace") -> str:
    problems = trace.problems
    line = f":{problems.line[0]}" if problems.line[0] else ""
    more = f" (and {len(problems) - 1:,} more)" if len(problems) > 1 else ""
    return f"{problems.source.at(0)}{line}: {problems.cause.at(0)}{more}."


def nothing_in(places: Sequence[Path], advice: str) -> InputError:
    return NoTranscripts(f"No transcripts found in {', '.join(map(str, places))}. {advice}")
