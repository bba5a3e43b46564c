"""One question put to a trace: what is shown, at which prices, under which assumptions."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.grouping import Groups, group_rows
from ctxsim.analyze.inputs import values
from ctxsim.analyze.inputs.options import SettingOptions, only
from ctxsim.analyze.inputs.scenarios import assumptions_from, scenario_from
from ctxsim.analyze.output.records import records
from ctxsim.analyze.selection import zone_of
from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.lift.estimates import Level
from ctxsim.simulate.prices import Costs, RateCards, price, rate_cards
from ctxsim.simulate.replay.replayer import Replayed
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.totals import TotalColumns, Totals, call_totals, combined, conversation_totals
from ctxsim.simulate.trace import Trace

if TYPE_CHECKING:
    from ctxsim.simulate.replay.meter import Meter

RECORDED, LATEST = "recorded", "latest"


class Study:
    """`options` are checked `ReportOptions`; `price_date` applies unless they give one."""

    def __init__(
        self, dataset: Dataset, options: Mapping[str, Any], price_date: str = RECORDED
    ) -> None:
        self.given, options = options, {**dataset.stated, **options}
        self.dataset = dataset.filtered(options)
        self.is_shown = self.dataset.is_shown
        self.left_out = 0
        self.zone = zone_of(options)
        self.book = dataset.book(options)
        self.replayer = dataset.replayer(self.book, assumptions_from(options))
        self.trace = self.replayer.trace
        self.price_day = values.option(
            {"price_date": price_date, **options}, "price_date", price_day
        )

    def replayable(self) -> "Study":
        """The same, without the conversations that log only totals. `left_out` counts them."""
        conversation = self.trace.requests.conversation
        is_left_out = self.is_shown & self.trace.is_totals_only[conversation]
        if not is_left_out.any():
            return self
        study = copy(self)
        vars(study).pop("recorded", None)
        study.is_shown = self.is_shown & ~is_left_out
        study.left_out = len(self.trace.conversations_of(is_left_out))
        return study

    def scenario(self, options: Mapping[str, Any]) -> Scenario:
        if only(options, SettingOptions):
            self.replayer.require_one_client()
        return scenario_from(options, self.trace, self.book, self.is_shown)

    def groups(self, by: str) -> Groups:
        return group_rows(self.trace, self.is_shown, by, self.zone)

    @cached_property
    def recorded(self) -> "Run":
        return Run(self, self.trace, np.arange(len(self.trace.requests)))

    def replay(self, scenario: Scenario, level: Level = "likely") -> "ReplayedRun":
        replayed = self.replayer.replay(scenario, level)
        return ReplayedRun(self, replayed.trace, replayed.source_row, replayed)

    def totals(self, scenarios: Sequence[Scenario], level: Level = "likely") -> list[Totals]:
        """What `replay` would total for each scenario, far sooner, and `CUT_SHORT` besides."""
        columns = combined(self._meter.measure(scenarios, level))
        skipped = {"skipped_lines": self.trace.problems.skipped_lines}
        return [totals | skipped for totals in records(columns)]

    @cached_property
    def _meter(self) -> "Meter":
        from ctxsim.simulate.replay.meter import Meter

        return Meter(self.replayer, np.where(self.replayable().is_shown, 0, -1), 1, self.price_day)


@dataclass(frozen=True, eq=False)
class Run:
    """The recording, or a replay of it, with its prices."""

    study: Study
    trace: Trace
    source_row: Ints

    @cached_property
    def is_shown(self) -> Flags:
        return self.study.is_shown[self.source_row]

    @cached_property
    def cards(self) -> RateCards:
        rows = self.trace.requests
        clients = self.trace.conversations.client[rows.conversation]
        return rate_cards(rows, clients, self.study.book, self.study.price_day)

    @cached_property
    def costs(self) -> Costs:
        return price(self.trace.requests, self.cards)

    @cached_property
    def totals(self) -> dict[str, Any]:
        return self.totals_of(self.columns(np.where(self.study.is_shown, 0, -1), 1))

    def totals_of(self, columns: TotalColumns) -> dict[str, Any]:
        return combined(columns) | {"skipped_lines": self.trace.problems.skipped_lines}

    def columns(self, group: Ints, count: int) -> TotalColumns:
        """Totals per group. `group` is per recorded row, so that both sides group alike."""
        conversation = self.study.trace.requests.conversation
        return {
            **call_totals(self.trace.requests, self.costs, group[self.source_row], count),
            **conversation_totals(conversation, self.trace.conversations.ending, group, count),
        }


@dataclass(frozen=True, eq=False)
class ReplayedRun(Run):
    replayed: Replayed


def default_price_date(options: Mapping[str, Any]) -> str:
    """Another model may not have existed when the transcripts were made."""
    return LATEST if "model" in options else RECORDED


def price_day(given: object) -> date | None:
    """None stands for each request's own day."""
    name = str(given).strip().lower()
    if name in (RECORDED, LATEST):
        return date.max if name == LATEST else None
    return date.fromordinal(values.day_or_time(given).toordinal())
