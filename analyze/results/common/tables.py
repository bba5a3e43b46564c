"""The rows that `--by` gives, as far as reports and replays lay them out alike."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ctxsim.analyze.grouping import Groups, name_of
from ctxsim.analyze.inputs.options import ReportOptions, as_list, only
from ctxsim.analyze.output.page import Grid
from ctxsim.analyze.output.words import flag_name
from ctxsim.analyze.study import Study
from ctxsim.simulate.columns import Floats, Ints

TOKEN_LABELS = {
    "input": "Uncached input",
    "cache_read": "Cache read",
    "cache_write_5m": "Cache write, 5m",
    "cache_write_1h": "Cache write, 1h",
    "output": "Output",
}

SIZE_HEADINGS = ("Compactions", "Max prompt", "Over 100K")

Cells = dict[str, Callable[[dict[str, Any]], str]]


def noun_of(groups: Groups) -> str:
    return "conversation" if groups.by == "agent" else groups.by.replace("-", " ")


def in_order(groups: Groups, weight: Floats) -> Ints:
    """Days and months in their own order, anything else heaviest first."""
    if groups.is_period:
        return np.argsort(groups.keys[groups.by], kind="stable")
    return np.argsort(-weight, kind="stable")


def listed(columns: Mapping[str, Any], rows: Ints) -> dict[str, list[Any]]:
    """These rows of columns that are lists or arrays."""
    return {
        name: [column[row] for row in rows.tolist()]
        if isinstance(column, list)
        else column[rows].tolist()
        for name, column in columns.items()
    }


def group_grid(
    title: str, groups: Groups, rows: Sequence[dict[str, Any]], cells: Cells, spare_column: str
) -> Grid:
    names: Cells = {noun_of(groups).capitalize(): lambda row: name_of(row, groups.by)}
    if groups.has_ids:
        names["Id"] = lambda row: str(row[groups.by][:8])
        names["Started"] = lambda row: str(row["started"][:10])
    columns = names | cells
    texts = [[cell(row) for cell in columns.values()] for row in rows]
    return Grid(list(columns), texts, title, len(names), spare_column)


def command(study: Study, name: str, **added: str) -> str:
    """A command line for the same transcripts, with the same filters, prices and estimates."""
    kept = only(study.given, ReportOptions)
    line = ["ctxsim", name, *map(str, study.dataset.paths)]
    for key, given in ({"client": study.dataset.client} | kept | added).items():
        for value in as_list(given):
            line += [flag_name(key)] if value is True else [flag_name(key), str(value)]
    return shlex.join(line)
