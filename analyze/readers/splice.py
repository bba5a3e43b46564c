"""Joins traces in one fixed order, so that the result does not depend on how it was divided."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ctxsim.simulate.columns import Flags, Ints, Labels, Table
from ctxsim.simulate.trace import Trace

T = TypeVar("T", bound=Table)


class _Run(NamedTuple):
    """Rows that follow one another in one of the parts."""

    part: int
    start: int
    stop: int


def spliced(parts: Sequence[Trace], is_kept: Sequence[Flags] = ()) -> Trace:
    """The kept conversations by their first response, with every text column sorted.

    By default all are kept. Large columns are copied at most once, a run of rows at a time.
    """
    bounds = [
        np.searchsorted(part.requests.conversation, np.arange(len(part.conversations) + 1))
        for part in parts
    ]
    runs = _conversation_runs(parts, bounds, is_kept or [np.True_] * len(parts))
    row_runs = [_Run(part, *bounds[part][[start, stop]]) for part, start, stop in runs]
    result_bounds = [
        np.searchsorted(part.tool_results.request, rows)
        for part, rows in zip(parts, bounds, strict=True)
    ]
    result_runs = [_Run(part, *result_bounds[part][[start, stop]]) for part, start, stop in runs]
    requests = _joined([part.requests for part in parts], row_runs)
    results = _joined([part.tool_results for part in parts], result_runs)
    return Trace(
        replace(requests, conversation=_renumbered(requests.conversation, row_runs, runs)),
        _joined([part.conversations for part in parts], runs),
        replace(results, request=_renumbered(results.request, result_runs, row_runs)),
        _sorted_by("session", [part.client_totals for part in parts]),
        _sorted_by("source", [part.problems for part in parts]),
    )


def _conversation_runs(
    parts: Sequence[Trace], bounds: Sequence[Ints], is_kept: Sequence[Any]
) -> list[_Run]:
    kept = [
        np.flatnonzero(k & (np.diff(rows) > 0)) for k, rows in zip(is_kept, bounds, strict=True)
    ]
    firsts = [
        trace.requests.take(rows[own]) for trace, rows, own in zip(parts, bounds, kept, strict=True)
    ]
    first = _joined(firsts, _all_of(firsts))
    order = np.lexsort((first.key, first.line, first.source.codes, first.response_ms))
    part = np.repeat(np.arange(len(parts)), list(map(len, kept)))[order]
    row = np.concatenate(kept)[order]
    starts = np.flatnonzero((np.diff(part, prepend=-1) != 0) | (np.diff(row, prepend=-2) != 1))
    sizes = np.diff(starts, append=len(row))
    return list(map(_Run, part[starts], row[starts], row[starts] + sizes)) or [_Run(0, 0, 0)]


def _renumbered(pointers: Ints, runs: Sequence[_Run], target_runs: Sequence[_Run]) -> Ints:
    """Row numbers of another table, after that one was joined from `target_runs`."""
    _, starts, stops = np.array(target_runs).T
    shifts = np.cumsum(stops - starts) - stops
    return np.asarray(pointers + np.repeat(shifts, [run.stop - run.start for run in runs]))


def _sorted_by(name: str, tables: Sequence[T]) -> T:
    table = _joined(tables, _all_of(tables))
    return table.take(np.argsort(getattr(table, name).codes, kind="stable"))


def _all_of(tables: Sequence[Table]) -> list[_Run]:
    return [_Run(part, 0, len(table)) for part, table in enumerate(tables)]


def _joined(tables: Sequence[T], runs: Sequence[_Run]) -> T:
    columns: dict[str, Any] = {}
    for field in fields(tables[0]):
        parts = [getattr(table, field.name) for table in tables]
        if field.type is Labels:
            columns[field.name] = _joined_labels(parts, runs)
        elif any(part.any() for part in parts):  # else it is left to `build`, and takes no memory
            pieces = [parts[part][start:stop] for part, start, stop in runs]
            dtype = np.int64 if field.type == Ints else None
            whole = np.concatenate(pieces, dtype=dtype) if pieces[1:] else pieces[0]
            columns[field.name] = np.require(whole, dtype, ["ALIGNED", "WRITEABLE"])
    return type(tables[0]).build(sum(run.stop - run.start for run in runs), **columns)


def _joined_labels(parts: Sequence[Labels], runs: Sequence[_Run]) -> Labels:
    values = [value for part in parts for value in part.values]
    offsets = np.cumsum([0, *(len(part.values) for part in parts)])
    codes = np.concatenate([parts[part].codes[a:b] + offsets[part] for part, a, b in runs])
    is_used = np.zeros(len(values), np.bool_)
    is_used[codes] = True
    used = sorted(np.flatnonzero(is_used).tolist(), key=values.__getitem__)
    ordered = Labels.of(map(values.__getitem__, used))
    new_code = np.zeros(len(values), np.int32)
    new_code[used] = ordered.codes
    return Labels(new_code[codes], ordered.values)
