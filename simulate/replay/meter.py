"""The totals of many scenarios at once, without a trace for each.

The loops add the calls up in bins: calls that agree in all that prices and totals look at, other
than their tokens. A bin is then priced and totalled as one row, by the rules for any row.
"""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ctxsim.simulate.clients.policy import Policy
from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.groups import number_groups, numbered
from ctxsim.simulate.lift.estimates import Level
from ctxsim.simulate.prices import RateCards, price, rate_cards
from ctxsim.simulate.replay.engine import CACHE_FIELDS
from ctxsim.simulate.replay.policies import Points, Policies
from ctxsim.simulate.replay.replayer import Replayer, as_replayed
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.steps.arrays import BANDS, LARGEST_PROMPT, NONE, Bins
from ctxsim.simulate.steps.runner import RUNNER
from ctxsim.simulate.totals import (
    LARGE_PROMPT_TOKENS,
    TotalColumns,
    call_totals,
    conversation_totals,
    last_shown_rows,
)
from ctxsim.simulate.trace import Cause, Ending, Requests

CUT_SHORT = "cut_short"
"""Beside the totals: conversations that end early, and did not end that way in the recording."""

_BATCH_POINTS = 256
_LEAST_POINTS = 16  # a batch starts with a whole run, so a small one is not worth splitting
_MOST_THREADS = 4


@dataclass(frozen=True, eq=False)
class _Binned(Requests):
    calls: Ints
    largest_prompt: Ints

    @property
    def call_count(self) -> Ints:
        return self.calls

    @cached_property
    def prompt_tokens(self) -> Ints:
        """No bin straddles a threshold, so its largest prompt stands for all of them."""
        return self.largest_prompt


class _Batch(NamedTuple):
    """Points that differ only in where they compact."""

    places: list[int]
    points: Points
    manual_row: int | None


class _Kinds(NamedTuple):
    """Calls of a kind are priced and totalled alike."""

    of_row: Ints
    examples: Requests
    cards: RateCards
    group: Ints
    logs_summaries: Flags


class Meter:
    """`group` is per recorded row, as for `call_totals`. No total may be in a group."""

    def __init__(self, replayer: Replayer, group: Ints, count: int, price_day: date | None) -> None:
        self.replayer, self.group, self.count, self.price_day = replayer, group, count, price_day
        replayer.require_one_client()
        self.policies = Policies(replayer.client, replayer.recorded)
        self._last_rows = last_shown_rows(replayer.trace.requests.conversation, group)
        self._kinds: dict[Hashable, _Kinds] = {}

    def regrouped(self, group: Ints, count: int) -> "Meter":
        meter = Meter(self.replayer, group, count, self.price_day)
        meter.policies = self.policies
        return meter

    def measure(self, scenarios: Sequence[Scenario], level: Level = "likely") -> TotalColumns:
        """Each measure has a row per scenario and a column per group."""
        threads = min(os.cpu_count() or 1, _MOST_THREADS)
        batches = self._batches(
            scenarios, min(_BATCH_POINTS, max(-(-len(scenarios) // threads), _LEAST_POINTS))
        )
        # Most families run alike at most points.
        RUNNER.expect(len(self.group) * (len(batches) + len(scenarios) // 3))
        for batch in batches:
            policies = batch.points.at(0)
            self.replayer.engine(policies)[0].prepare()
            self._kinds_under(policies)
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(threads) as pool:
            parts = list(pool.map(partial(self._measure, level=level), batches))
        order = np.argsort([place for batch in batches for place in batch.places])
        return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}

    def _kinds_under(self, policies: Sequence[Policy]) -> _Kinds:
        key = tuple((policy.model, policy.logs_summaries) for policy in policies)
        if key not in self._kinds:
            subject, shown = self.replayer.recorded.subjects.of_row, np.flatnonzero(self.group >= 0)
            numbers, first = number_groups(
                self._recorded_kind[shown], numbered(key)[subject[shown]]
            )
            of_row, rows = np.full(len(subject), NONE), shown[first]
            of_row[shown] = numbers
            examples = self.replayer.with_models(policies, rows)
            is_logged = self.replayer.logs_summaries(policies)[rows]
            self._kinds[key] = _Kinds(
                of_row, examples, self._cards(examples), self.group[rows], is_logged
            )
        return self._kinds[key]

    @cached_property
    def _recorded_kind(self) -> Ints:
        rows = self.replayer.trace.requests
        facts = (
            self.group,
            self._cards(rows).column,
            rows.web_searches,
            rows.kind,
            rows.cause != Cause.NONE,
            rows.in_transcript,
            rows.is_estimated,
            rows.output_is_stub,
        )
        return number_groups(*facts)[0]

    def _cards(self, rows: Requests) -> RateCards:
        clients = self.replayer.trace.conversations.client[rows.conversation]
        return rate_cards(rows, clients, self.replayer.book, self.price_day)

    def _batches(self, scenarios: Sequence[Scenario], size: int) -> list[_Batch]:
        points = self.policies.of(scenarios)
        shared = numbered((CACHE_FIELDS(p), p.pace, p.max_tool_bytes) for p in points.policies)
        alike: dict[Hashable, list[int]] = {}
        for place, (scenario, number) in enumerate(zip(scenarios, points.number, strict=True)):
            alike.setdefault((shared[number].tobytes(), scenario.manual_row), []).append(place)
        return [
            _Batch(part, points.take(part), scenarios[part[0]].manual_row)
            for places in alike.values()
            for part in (places[start : start + size] for start in range(0, len(places), size))
        ]

    def _measure(self, batch: _Batch, level: Level) -> TotalColumns:
        policies = batch.points.at(0)
        (engine, estimates), kinds = self.replayer.engine(policies), self._kinds_under(policies)
        bins = Bins(kinds.of_row, LARGE_PROMPT_TOKENS, kinds.cards.long_context_above_tokens)
        sums, endings = engine.sweep(batch.points, batch.manual_row, estimates.guesses(level), bins)
        columns = self._call_totals(kinds, sums) | self._endings(batch, endings)
        return {name: np.reshape(column, (len(endings), -1)) for name, column in columns.items()}

    def _call_totals(self, kinds: _Kinds, sums: Ints) -> TotalColumns:
        """`sums` is by bin, measure and point."""
        filled, point = np.nonzero(sums[:, 0])
        calls, *tokens, largest_prompt = sums[filled, : LARGEST_PROMPT + 1, point].T.copy()
        kind, is_new = np.divmod(filled // BANDS, 2)
        rows = as_replayed(
            kinds.examples.take(kind),
            is_new > 0,
            tokens,
            Cause.AUTO,
            False,
            kinds.logs_summaries[kind],
        )
        rows = _Binned(**rows.columns(), calls=calls, largest_prompt=largest_prompt)
        cards = kinds.cards.take(kind)
        cards = replace(cards, web_search_usd=cards.web_search_usd * calls * (is_new == 0))
        group = point * self.count + kinds.group[kind]
        costs = price(rows, cards, largest_prompt)
        return call_totals(rows, costs, group, sums.shape[2] * self.count)

    def _endings(self, batch: _Batch, endings: Ints) -> dict[str, Any]:
        """`endings` is by point and conversation."""
        trace, count = self.replayer.trace, len(endings) * self.count
        conversation = trace.requests.conversation[self._last_rows]
        ending = self.replayer.endings(batch.points, endings)[:, conversation]
        point, shown = np.nonzero(ending != Ending.FINISHED)
        ending = ending[point, shown]
        group = point * self.count + self.group[self._last_rows][shown]
        is_new = ending != trace.conversations.ending[conversation[shown]]
        return {
            **conversation_totals(np.arange(len(group)), ending, group, count),
            CUT_SHORT: np.bincount(group[is_new], minlength=count),
        }
