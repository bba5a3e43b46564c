"""A priced trace as polars frames. docs/python.md lists their columns."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ctxsim.analyze.study import Run
from ctxsim.simulate.columns import Floats, Ints, Labels
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.trace import TOKEN_COLUMNS, Cause, Ending, Kind

_WHO = ("session", "agent_type", "project", "branch", "label", "client")
_AS_THEY_ARE = (
    *("in_transcript", "is_estimated", "after_prompt", "output_is_stub", "is_fast", "is_us_only"),
    *("is_batch", "web_searches", "miss_cause", "version", "source", "line"),
)


class Frames:
    def __init__(self, run: Run) -> None:
        self.run = run

    @cached_property
    def requests(self) -> pl.DataFrame:
        rows, costs = self.run.trace.requests, self.run.costs
        return frame(
            **self._who(rows.conversation),
            kind=_names(Kind, rows.kind),
            cause=_names(Cause, rows.cause),
            started=times(rows.start_ms),
            model=rows.model.rename(canonical_id),
            prompt_tokens=np.ma.masked_array(rows.prompt_tokens, rows.is_total),
            **{name: getattr(rows, name) for name in TOKEN_COLUMNS},
            cost_usd=self._usd(costs.total_usd),
            long_context_premium_usd=self._usd(costs.long_context_premium_usd),
            request_count=np.where(rows.is_total, rows.request_count, rows.kind != Kind.PART),
            **{name: getattr(rows, name) for name in _AS_THEY_ARE},
        ).filter(self.run.is_shown)

    @cached_property
    def compactions(self) -> pl.DataFrame:
        rows = self.run.trace.requests
        return frame(
            **self._who(rows.conversation),
            started=times(rows.start_ms),
            cause=_names(Cause, rows.cause),
            prompt_tokens=rows.prompt_tokens,
            output_tokens=rows.output_tokens,
            cost_usd=self._usd(self.run.costs.total_usd),
            is_estimated=rows.is_estimated,
            kept_last_step=rows.kept_last_step,
        ).filter(self.run.is_shown & (rows.cause != Cause.NONE))

    @cached_property
    def conversations(self) -> pl.DataFrame:
        study, table = self.run.study, self.run.trace.conversations
        groups, rows = study.groups("agent"), study.trace.requests
        shown, first = np.unique(rows.conversation[study.is_shown], return_index=True)
        return frame(
            **self._who(shown),
            parent=table.parent[shown],
            started=times(rows.start_ms[study.is_shown][first]),
            ending=_names(Ending, table.ending[shown]),
            **self.run.columns(groups.of_row, groups.count),
        )

    @cached_property
    def problems(self) -> pl.DataFrame:
        return frame(**self.run.trace.problems.columns())

    def _who(self, conversation: Ints) -> dict[str, Labels]:
        table = self.run.trace.conversations
        return {"agent": table.id[conversation]} | {
            n: getattr(table, n)[conversation] for n in _WHO
        }

    def _usd(self, usd: Floats) -> pl.Series:
        return pl.Series(np.where(self.run.costs.is_priced, usd, np.nan), nan_to_null=True)


def frame(**columns: Any) -> pl.DataFrame:
    """From numpy columns and `Labels`."""
    return pl.DataFrame({name: _series(column) for name, column in columns.items()})


def _series(column: Any) -> Any:
    if isinstance(column, Labels):
        return pl.Series(column.values, dtype=pl.String).gather(column.codes)
    if isinstance(column, np.ma.MaskedArray):
        return pl.Series(column.data).scatter(np.flatnonzero(column.mask), None)
    return column


def _names(kind: type[Kind | Cause | Ending], values: Ints) -> Labels:
    return Labels(values.astype(np.int32), tuple(member.name.lower() for member in kind))


def times(times_ms: Ints) -> pl.Series:
    return pl.Series(times_ms).replace(0, None).cast(pl.Datetime("ms", "UTC"))
