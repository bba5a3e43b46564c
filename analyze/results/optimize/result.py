"""Which settings to use."""

from functools import cached_property
from math import isclose
from typing import TYPE_CHECKING, Any

import numpy as np

from ctxsim.analyze.output.page import Page
from ctxsim.analyze.output.records import Columns
from ctxsim.analyze.results.common import coverage
from ctxsim.analyze.results.common.result import Result
from ctxsim.analyze.results.replay import caveats
from ctxsim.analyze.results.replay.result import Replay
from ctxsim.analyze.settings.advisers import adviser_for, as_option, options_of
from ctxsim.analyze.settings.client_settings import lines_to_paste
from ctxsim.analyze.study import Run, Study
from ctxsim.simulate.advice.knobs import applied
from ctxsim.simulate.advice.search import Change, Option, Search
from ctxsim.simulate.groups import group_sum
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.terms import HOUR_S, NO_CHANGE_USD

if TYPE_CHECKING:
    from ctxsim.analyze.plots.style import Plot

REPLAY_ERROR_SHARE = 0.02
"""Of a saving: how far off replay has been on recordings where it had nothing to estimate."""

_CHANGE_KEYS = (
    "setting",
    "now",
    "advised",
    "saving_usd",
    "low_saving_usd",
    "high_saving_usd",
    "held_out_saving_usd",
    "compactions_added",
    "why",
)


class Advice(Result):
    """`settings` and `agents` are what to paste; `options` are the same as keywords of `replay`.

    For a client other than Claude Code, `lines` are the settings as that client takes them.
    """

    def __init__(
        self, study: Study, base: Scenario, most_compactions: int | None, min_window: int | None
    ) -> None:
        self.study, self.base, self.most_compactions = study, base, most_compactions
        self.adviser = adviser_for(study, base)
        search = Search(study.replayer, study.is_shown, study.price_day, base, most_compactions)
        self.found = search.find(self.adviser.knobs(min_window))
        self.choices = dict(sorted(self.found.advised.choices.items(), key=lambda c: c[0].label))
        self.options = options_of(self.choices)
        paste = self.adviser.paste(self.choices)
        self.settings, self.agents = paste.settings, paste.agents
        self.lines = list(lines_to_paste(study.replayer.client, self.settings))
        self.replay = Replay(study, applied(base, self.choices))
        self.recorded, self.simulated = self.replay.recorded, self.replay.simulated

    @property
    def verdict(self) -> str:
        """One of change, keep and unpriced."""
        if coverage.is_cost_unknown(self.recorded):
            return "unpriced"
        return "change" if self.choices else "keep"

    @property
    def saving_range_usd(self) -> tuple[float, float, float]:
        return _saving_range_usd(self.found.advised, self.found.now)

    @property
    def cost_range_usd(self) -> tuple[float, float]:
        now, advised = self.found.now, self.found.advised
        margin_usd = REPLAY_ERROR_SHARE * abs(now.likely.cost_usd - advised.likely.cost_usd)
        costs_usd = [outcome.cost_usd for outcome in advised.outcomes]
        return min(costs_usd) - margin_usd, max(costs_usd) + margin_usd

    @cached_property
    def changes(self) -> list[dict[str, Any]]:
        """Largest saving first. Each is measured with the other changes in place."""
        return sorted(map(self._record, self.found.changes), key=lambda row: -row["saving_usd"])

    def _record(self, change: Change) -> dict[str, Any]:
        knob, advised = change.knob, self.found.advised
        facts = (
            knob.label,
            [as_option(knob, value) for value in knob.now],
            as_option(knob, change.value),
            *_saving_range_usd(advised, change.without),
            change.validation.saving_usd,
            advised.likely.compactions - change.without.likely.compactions,
            _why(change, advised),
        )
        return dict(zip(_CHANGE_KEYS, facts, strict=True))

    @cached_property
    def trade_off(self) -> list[dict[str, Any]]:
        """The cheapest settings found for each number of compactions."""
        return [
            {
                "compactions": option.likely.compactions,
                "total_cost_usd": option.likely.cost_usd,
                "is_advised": option is self.found.advised,
                "options": options_of(option.choices),
            }
            for option in self.found.trade_off
        ]

    @cached_property
    def sessions(self) -> tuple[int, int]:
        """How many are shown, and how many of them cost something else under the advice."""
        study, labels = self.study, self.study.trace.conversations.session
        session = labels.codes[study.trace.requests.conversation].astype(np.int64)
        before, after = (
            group_sum(session[r.source_row], r.costs.total_usd * r.is_shown, len(labels.values))
            for r in (self._now, self.replay.run)
        )
        return len(np.unique(session[study.is_shown])), int(
            (abs(after - before) > NO_CHANGE_USD).sum()
        )

    @cached_property
    def _now(self) -> Run:
        return self.study.replay(self.base) if self.has_base else self.study.recorded

    @property
    def has_base(self) -> bool:
        """Whether settings were given that change the recording."""
        return not isclose(self.found.now.likely.cost_usd, self.recorded["total_cost_usd"])

    def columns(self) -> Columns:
        rows = [row | {"now": "/".join(map(str, row["now"]))} for row in self.changes]
        rows = [row | {"advised": str(row["advised"])} for row in rows]
        return {name: [row[name] for row in rows] for name in _CHANGE_KEYS}

    def figures(self) -> dict[str, Any]:
        saving_usd, low_usd, high_usd = self.saving_range_usd
        return {
            "verdict": self.verdict,
            "saving_usd": None if self.verdict == "unpriced" else saving_usd,
            "saving_range": {"low_usd": low_usd, "high_usd": high_usd},
            "recorded": self.recorded,
            "simulated": self.simulated,
            "delta": self.replay.delta,
            "range": dict(zip(("low_usd", "high_usd"), self.cost_range_usd, strict=True)),
            "settings": self.settings,
            "lines": self.lines,
            "agents": self.agents,
            "options": self.options,
            "rows": self.changes,
            "trade_off": self.trade_off,
            "sessions": self.sessions[0],
            "sessions_changed": self.sessions[1],
            "is_within_bounds": self.found.is_within_bound,
            "estimates": caveats.estimate_figures(self.replay.run),
            "problems": coverage.problem_records(self.study),
        }

    def plots(self) -> dict[str, "Plot"]:
        from ctxsim.analyze.plots import grid
        from ctxsim.analyze.results.sweep.nearby import Nearby

        if not self.study.is_shown.any():
            return self.replay.plots()
        nearby = Nearby(*self.what_if())
        return grid.plots(nearby, (nearby.own, self.answer)) | self.replay.plots()

    def what_if(self) -> tuple[Study, Scenario]:
        return self.replay.what_if()

    def page(self) -> Page:
        from ctxsim.analyze.results.optimize.page import page_of

        return page_of(self)


def _saving_range_usd(option: Option, before: Option) -> tuple[float, float, float]:
    """Likely, least and most."""
    likely_usd, each_usd = (
        before.likely.cost_usd - option.likely.cost_usd,
        option.savings_usd(before),
    )
    margin_usd = REPLAY_ERROR_SHARE * abs(likely_usd)
    return likely_usd, min(each_usd) - margin_usd, max(each_usd) + margin_usd


def _why(change: Change, advised: Option) -> str:
    before, after = change.without.likely, advised.likely
    if advised.ended_early < change.without.ended_early:
        return "gives the agent room to finish"
    if change.knob.field in ("ttl_s", "subagent_ttls_s"):
        if change.value == HOUR_S:
            return "the cache outlasts pauses of over 5 minutes"
        return "too few long pauses to pay for 1h writes"
    if after.compactions < before.compactions:
        return "fewer summaries to write and read again"
    if change.knob.field == "idle_tokens":
        return "less to write again after a long pause"
    if 2 * (before.premium_usd - after.premium_usd) > before.cost_usd - after.cost_usd:
        return "keeps prompts below the long-context price step"
    return "every later request carries less history"
