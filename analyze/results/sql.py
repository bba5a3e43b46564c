"""The rows that a query gave."""

from datetime import datetime
from typing import Any

import polars as pl

from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Grid, Page
from ctxsim.analyze.output.records import Columns
from ctxsim.analyze.results.common import coverage
from ctxsim.analyze.results.common.result import Result
from ctxsim.analyze.study import Study

MOST_ROWS_SHOWN = 200


class Query(Result):
    """`rows` is the answer, as a polars frame."""

    def __init__(self, study: Study, rows: pl.DataFrame) -> None:
        self.study, self._rows = study, rows

    @property
    def rows(self) -> pl.DataFrame:
        return self._rows

    def columns(self) -> Columns:
        return self._rows.to_dict(as_series=False)

    def figures(self) -> dict[str, Any]:
        return {"columns": self._rows.columns, "rows": self._rows.to_dicts()}

    def page(self) -> Page:
        shown, count = self._rows.head(MOST_ROWS_SHOWN), len(self._rows)
        is_number = [kind.is_numeric() for kind in shown.dtypes]
        cells = [list(map(_cell, row)) for row in shown.rows()]
        grid = Grid(shown.columns, cells, text_columns=[*is_number, True].index(True))
        notes = [*coverage.unpriced_note(self.study.recorded), *coverage.input_notes(self.study)]
        if count > len(shown):
            notes.insert(0, f"Shows the first {len(shown)}. JSON and CSV have them all.")
        return Page(f"{words.plural(count, 'row')}.", [grid], notes)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6f}"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    return "NULL" if value is None else str(value)
