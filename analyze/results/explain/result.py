"""Why it cost that much."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ctxsim.analyze.output.page import Page
from ctxsim.analyze.output.records import Columns, records
from ctxsim.analyze.results.common import coverage
from ctxsim.analyze.results.common.result import Result
from ctxsim.analyze.results.explain.diagnosis import Arrays, Diagnosis, as_lists
from ctxsim.analyze.results.explain.remedies import Remedy, remedies
from ctxsim.analyze.results.replay.result import Replay
from ctxsim.analyze.results.report import Report
from ctxsim.analyze.study import Study
from ctxsim.simulate.columns import Flags, Labels
from ctxsim.simulate.groups import group_sum
from ctxsim.simulate.scenario import Scenario

if TYPE_CHECKING:
    import polars as pl

    from ctxsim.analyze.plots.style import Plot

MOST_RESULTS_LISTED = 100
_PLACE = ("session", "agent", "agent_type", "request")


class Explanation(Result):
    """`timeline`, `misses` and `tool_results` are polars frames; `totals` is a dict."""

    def __init__(self, study: Study, scenario: Scenario | None = None, full: bool = False) -> None:
        self.study, self._shows_every_row = study, full
        self.recorded = Diagnosis(study.recorded)
        self.replay = Replay(study, scenario) if scenario else None
        self.replayed = Diagnosis(self.replay.run) if self.replay else None
        self.totals = study.recorded.totals
        self.conversations = study.trace.conversations_of(study.is_shown)
        self.sessions = study.trace.conversations.session[self.conversations].present()

    @property
    def is_full(self) -> bool:
        return self._shows_every_row

    @property
    def timeline(self) -> "pl.DataFrame":
        """One row per call. `side` is "recorded", or "replayed" for those under the settings."""
        from ctxsim.analyze.frames import times

        frame = _frame(self._timeline)
        started = times(self._timeline["start_ms"])
        return frame.with_columns(start_ms=started).rename({"start_ms": "started"})

    @property
    def misses(self) -> "pl.DataFrame":
        """Every recorded miss and rebuild, the dearest first."""
        return _frame(self.miss_columns)

    @property
    def tool_results(self) -> "pl.DataFrame":
        """Every recorded tool result with its carrying cost, the dearest first."""
        return _frame(self.recorded.tool_results())

    @cached_property
    def remedies(self) -> list[Remedy]:
        return remedies(self.recorded)

    @cached_property
    def dearest(self) -> int:
        """The row in `Conversations` whose timeline is drawn. Without prices, the largest."""
        rows, count = self.recorded.rows, len(self.study.trace.conversations)
        tokens, usd = (
            group_sum(rows.conversation, values * self.study.is_shown, count)[self.conversations]
            for values in (rows.prompt_tokens, self.study.recorded.costs.total_usd)
        )
        return int(self.conversations[np.lexsort((tokens, usd))[-1]])

    @cached_property
    def miss_columns(self) -> Arrays:
        misses = self.recorded.misses
        rows = np.flatnonzero(self.recorded.is_shown_miss)
        rows = rows[np.lexsort((-misses.tokens[rows], -misses.usd[rows]))]
        remedy_of = np.zeros(len(misses), np.int32)
        for number, remedy in enumerate(self.remedies, 1):
            remedy_of[remedy.rows] = number
        calls = self.recorded.timeline(rows)
        return {
            **{name: calls[name] for name in (*_PLACE, "kind", "gap_s")},
            "cause": calls["miss"],
            "tokens": calls["miss_tokens"],
            "miss_usd": calls["miss_usd"],
            "avoided_by": Labels(remedy_of[rows], ("", *(r.setting for r in self.remedies))),
        }

    @cached_property
    def crossings(self) -> list[dict[str, Any]]:
        """Each request that went over 100K, with the largest tool result that it added."""
        rows = np.flatnonzero(self.recorded.passes_100k & self.study.is_shown)
        calls = self.recorded.timeline(rows)
        names = (*_PLACE, "prompt_tokens", "tool", "tool_tokens")
        growth = {"growth_tokens": self.recorded.work.growth[rows]}
        return records(as_lists({name: calls[name] for name in names} | growth))

    @cached_property
    def _timeline(self) -> Arrays:
        sides = [_side("recorded", self.recorded, self.study.is_shown)]
        if self.replayed:
            sides.append(_side("replayed", self.replayed, self.replayed.run.is_shown))
        return {
            name: (Labels.concat if isinstance(column, Labels) else np.concatenate)(
                [side[name] for side in sides]
            )
            for name, column in sides[0].items()
        }

    def columns(self) -> Columns:
        return as_lists(self._timeline)

    def figures(self) -> dict[str, Any]:
        figures = {
            "sessions": len(self.sessions),
            **_sums(self.recorded),
            "misses": records(as_lists(self.miss_columns)),
            "remedies": [
                {
                    "setting": remedy.setting,
                    "flags": remedy.flags,
                    "avoided": len(remedy.rows),
                    "change_usd": remedy.change_usd,
                    "is_estimate": remedy.is_estimate,
                }
                for remedy in self.remedies
            ],
            "crossings": self.crossings,
            "tool_results": records(as_lists(self.recorded.tool_results(MOST_RESULTS_LISTED))),
            "timeline": records(self.columns()) if len(self.sessions) == 1 else None,
            "problems": coverage.problem_records(self.study),
        }
        if self.replay and self.replayed:
            figures["replayed"] = {"verdict": self.replay.verdict, **_sums(self.replayed)}
        return figures

    def plots(self) -> dict[str, "Plot"]:
        plots = (self.replay or Report(self.study, None)).plots()
        return {"prompt": plots["prompt"]} | plots

    def page(self) -> Page:
        from ctxsim.analyze.results.explain.page import page_of

        return page_of(self)


def _sums(side: Diagnosis) -> dict[str, Any]:
    return {
        "totals": side.run.totals,
        "summary": side.summary,
        "by_cause": side.by_cause,
        "by_tool": side.by_tool,
    }


def _side(name: str, side: Diagnosis, is_shown: Flags) -> Arrays:
    rows = np.flatnonzero(is_shown)
    return {"side": Labels.repeat(name, len(rows)), **side.timeline(rows)}


def _frame(arrays: Arrays) -> "pl.DataFrame":
    from ctxsim.analyze.frames import frame

    return frame(**arrays).fill_nan(None)
