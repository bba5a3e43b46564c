"""Find the settings to advise. docs/guide.md states the method.

A round tries every value of every knob, one at a time, around the best point so far. Knobs mostly
bear on different conversations, so adding up their effects shows which combinations are promising.
Those are then replayed: no figure that is reported is a sum of effects.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import compress
from operator import itemgetter
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from ctxsim.simulate.advice.held_out import HeldOut, Validation
from ctxsim.simulate.advice.knobs import Choices, Knob, Reach, applied, turned
from ctxsim.simulate.columns import Flags
from ctxsim.simulate.lift.estimates import LEVELS, Level
from ctxsim.simulate.replay.meter import CUT_SHORT, Meter
from ctxsim.simulate.replay.replayer import Replayer
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.terms import NO_CHANGE_USD
from ctxsim.simulate.totals import ended_early

NEAR_SHARE = 0.02
"""Within this much of the cheapest, fewer compactions are worth more than the money."""
LEAST_SHARE = 0.002
"""A change that saves less of the total is not worth making."""

_EFFORT = {Reach.NARROW: 1, Reach.BROAD: 5}  # times `LEAST_SHARE`, to settle near ties
_MOST_ROUNDS = 5
_REPLAYED_PER_ROUND = 8

Move = tuple[Knob, Any]


class Outcome(NamedTuple):
    """At one level of the estimates."""

    cost_usd: float
    compactions: int
    ended_early: int
    cut_short: int
    premium_usd: float


@dataclass(frozen=True)
class Option:
    choices: Choices
    outcomes: Sequence[Outcome]
    """One for each of `LEVELS`."""

    @property
    def likely(self) -> Outcome:
        return self.outcomes[LEVELS.index("likely")]

    @property
    def ended_early(self) -> int:
        return max(outcome.ended_early for outcome in self.outcomes)

    def savings_usd(self, before: "Option") -> list[float]:
        pairs = zip(before.outcomes, self.outcomes, strict=True)
        return [old.cost_usd - new.cost_usd for old, new in pairs]


@dataclass(frozen=True)
class Change:
    knob: Knob
    value: Any
    without: Option
    """The advice, less this change."""
    validation: Validation


@dataclass(frozen=True)
class Found:
    now: Option
    advised: Option
    changes: Sequence[Change]
    trade_off: Sequence[Option]
    """By rising compactions, each cheaper than the one before; bound or no bound."""
    unconfirmed: Sequence[Knob]
    """They save on the sessions searched, but not on those left out."""
    mentions: Sequence[Option]
    """The advice with one `UNSURE` change more, where that saves."""
    is_within_bound: bool


class Search:
    def __init__(
        self,
        replayer: Replayer,
        is_shown: Flags,
        price_day: date | None,
        base: Scenario,
        most_compactions: int | None = None,
    ) -> None:
        self.base, self.most_compactions = base, most_compactions
        self.meter = Meter(replayer, np.where(is_shown, 0, -1), 1, price_day)
        self.held_out = HeldOut(self.meter, base)
        self._known: dict[Level, dict[frozenset[Any], Outcome]] = {level: {} for level in LEVELS}
        (self.now,) = self.options([{}])
        self._least_usd = max(LEAST_SHARE * self.now.likely.cost_usd, NO_CHANGE_USD)
        self._pool = [self.now]
        self._passed: set[Move] = set()
        self._values: dict[Knob, Sequence[Any]] = {}

    def find(self, knobs: Sequence[Knob]) -> Found:
        self._values = self._values_that_matter(knobs)
        usable = [knob for knob in knobs if knob.reach != Reach.UNSURE and self._values[knob]]
        unconfirmed: list[Knob] = []
        self._explore(usable)
        while True:
            advised, changes = self._pick_without_waste()
            doubted = [c.knob for c in changes if self._is_doubted(c, advised)]
            if not doubted:
                break
            unconfirmed += doubted
            usable = [knob for knob in usable if knob not in doubted]
            self._pool = [o for o in self._pool if o.choices.keys().isdisjoint(doubted)]
            self._round({k: v for k, v in advised.choices.items() if k in usable}, usable)
        unsure = [knob for knob in knobs if knob.reach == Reach.UNSURE]
        mentions = self._mentions(advised, unsure)
        trade_off = self._trade_off(advised)
        is_within_bound = not self._excess(advised)
        return Found(self.now, advised, changes, trade_off, unconfirmed, mentions, is_within_bound)

    # Replaying

    def outcomes(self, points: Sequence[Choices], level: Level) -> list[Outcome]:
        known, keys = self._known[level], [frozenset(point.items()) for point in points]
        new = {key: point for key, point in zip(keys, points, strict=True) if key not in known}
        if new:
            totals = self.meter.measure([applied(self.base, p) for p in new.values()], level)
            columns = (
                totals["total_cost_usd"],
                totals["compactions"],
                ended_early(totals),
                totals[CUT_SHORT],
                totals["long_context_premium_usd"],
            )
            known.update(zip(new, map(Outcome, *(c[:, 0].tolist() for c in columns)), strict=True))
        return [known[key] for key in keys]

    def options(self, points: Sequence[Choices]) -> list[Option]:
        levels = zip(*(self.outcomes(points, level) for level in LEVELS), strict=True)
        return [Option(point, outcomes) for point, outcomes in zip(points, levels, strict=True)]

    # Judging

    def _excess(self, option: Option) -> int:
        most = self.most_compactions
        return 0 if most is None else max(option.likely.compactions - most, 0)

    def _is_safe(self, option: Option, before: Option) -> bool:
        pairs = zip(before.outcomes, option.outcomes, strict=True)
        return all(new.cut_short <= old.cut_short for old, new in pairs)

    def _is_better(self, option: Option, before: Option) -> bool:
        """It lets an agent finish, helps to meet the bound, or saves at every estimate."""
        has_fewer = option.likely.compactions < before.likely.compactions
        return self._is_safe(option, before) and (
            option.ended_early < before.ended_early
            or (has_fewer and self._excess(self.now) > 0)
            or (min(option.savings_usd(before)) > 0 and self._saves(option.likely, before.likely))
        )

    def _saves(self, outcome: Outcome, before: Outcome) -> bool:
        return before.cost_usd - outcome.cost_usd >= self._least_usd

    def _rank(self, option: Option) -> tuple[int, int, float]:
        return option.ended_early, self._excess(option), option.likely.cost_usd

    def _pick(self) -> Option:
        *faults, cheapest_usd = min(map(self._rank, self._pool))
        near = [
            option
            for option in self._pool
            if self._rank(option) <= (*faults, (1 + NEAR_SHARE) * cheapest_usd)
        ]
        return min(near, key=lambda o: (o.likely.compactions, self._cost_with_effort_usd(o)))

    def _cost_with_effort_usd(self, option: Option) -> float:
        effort_usd = self._least_usd * sum(_EFFORT[knob.reach] for knob in option.choices)
        return round(fmean(outcome.cost_usd for outcome in option.outcomes) + effort_usd, 9)

    def _pick_without_waste(self) -> tuple[Option, list[Change]]:
        """One with a change that the others have made pointless gives way to one without it."""
        advised = self._pick()
        knobs = sorted(advised.choices, key=lambda knob: -knob.reach)
        withouts = self.options([turned(advised.choices, knob, None) for knob in knobs])
        for without in withouts:
            if not self._is_better(advised, without) and self._is_admitted(without):
                self._pool = [without, *(o for o in self._pool if o.choices != advised.choices)]
                return self._pick_without_waste()
        validations = self.held_out.validations(
            advised.choices, {k: self._values[k] for k in knobs}
        )
        values = map(advised.choices.get, knobs)
        return advised, list(map(Change, knobs, values, withouts, validations))

    def _is_doubted(self, change: Change, advised: Option) -> bool:
        is_for_money = self._rank(advised)[:2] >= self._rank(change.without)[:2]
        return is_for_money and not change.validation.holds

    def _is_admitted(self, option: Option) -> bool:
        return not option.choices or self._is_better(option, self.now)

    # Searching

    def _values_that_matter(self, knobs: Sequence[Knob]) -> dict[Knob, Sequence[Any]]:
        """Without those that do nothing alone, or whose model or agent type hardly counts."""
        moves, now = [(k, value) for k in knobs if k.key for value in k.values], self.now.likely
        outcomes = self.outcomes([{knob: value} for knob, value in moves], "likely")
        effects = {m: outcome for m, outcome in zip(moves, outcomes, strict=True) if outcome != now}
        counting = {
            knob
            for (knob, _), outcome in effects.items()
            if self._may_be_better(outcome, now) or self._saves(now, outcome)
        }
        return {
            k: [v for v in k.values if not k.key or (k in counting and (k, v) in effects)]
            for k in knobs
        }

    def _explore(self, knobs: Sequence[Knob]) -> None:
        narrow = [knob for knob in knobs if knob.reach == Reach.NARROW]
        self._descend({}, narrow)
        best = self._best
        # The main TTL moves the best window, so its other values get a round of their own.
        for knob in (knob for knob in narrow if knob.key is None and len(narrow) > 1):
            for value in knob.values:
                if [value] != ([best.choices[knob]] if knob in best.choices else list(knob.now)):
                    others = [other for other in narrow if other is not knob]
                    self._round(turned(best.choices, knob, value), others)
        best = self._best
        self._round(best.choices, [knob for knob in knobs if knob not in narrow])
        if self._best is not best:
            self._descend(self._best.choices, knobs)

    @property
    def _best(self) -> Option:
        return min(self._pool, key=self._rank)

    def _descend(self, point: Choices, knobs: Sequence[Knob]) -> None:
        for _ in range(_MOST_ROUNDS):
            if self._round(point, knobs) or self._best.choices == point:
                return
            point = self._best.choices

    def _round(self, point: Choices, knobs: Sequence[Knob]) -> bool:
        """Returns whether the effects did add up, so that another round would find no more."""
        menus = self._menus(point, knobs)
        front = _front(point, self.outcomes([point], "likely")[0], menus)
        most = self.most_compactions
        allowed = [c for c in front if most is None or c.compactions <= most] or front[:1]
        summed_usd = allowed[-1].cost_usd  # below 0, where two knobs claim the same saving
        near = [c for c in allowed if c.cost_usd <= summed_usd + NEAR_SHARE * abs(summed_usd)]
        points = [allowed[-1].choices, *(c.choices for c in (*_spread(near), *_spread(front)))]
        self._pool += filter(self._is_admitted, options := self.options(points))
        is_as_summed = abs(options[0].likely.cost_usd - summed_usd) < self._least_usd
        moves_ttl = any(k.key is None and points[0].get(k) != point.get(k) for k in knobs)
        return is_as_summed and self._is_admitted(options[0]) and not moves_ttl

    def _menus(self, point: Choices, knobs: Sequence[Knob]) -> dict[Knob, dict[Any, Outcome]]:
        """Per knob: leaving it as it is now, under None, and the values that are better."""
        moves = [(knob, value) for knob in knobs for value in (None, *self._values[knob])]
        likely = self.outcomes([turned(point, *move) for move in moves], "likely")
        menus: dict[Knob, dict[Any, Outcome]] = {knob: {} for knob in knobs}
        for (knob, value), outcome in zip(moves, likely, strict=True):
            if value is None or self._may_be_better(outcome, menus[knob][None]):
                menus[knob][value] = outcome
        for knob, value in self._failing(point, menus):
            del menus[knob][value]
        return {knob: _rescuing(menu) for knob, menu in menus.items()}

    def _failing(self, point: Choices, menus: dict[Knob, dict[Any, Outcome]]) -> list[Move]:
        """At the other estimates. Of those that passed before, only the cheapest is tried."""
        moves = [
            (knob, value)
            for knob, menu in menus.items()
            for value, outcome in menu.items()
            if value is not None
            and ((knob, value) not in self._passed or outcome == min(menu.values()))
        ]
        points = [turned(point, knob, v) for knob, value in moves for v in (value, None)]
        options = self.options(points)
        verdicts = list(map(self._is_better, options[::2], options[1::2]))
        passed = compress(options[::2], verdicts)
        self._pool += (o for o in passed if self._is_admitted(o) and not self._may_rescue(o))
        self._passed.update(compress(moves, verdicts))
        return [move for move, has_passed in zip(moves, verdicts, strict=True) if not has_passed]

    def _may_rescue(self, option: Option) -> bool:
        """Such a value enters the pool only by way of `_rescuing`."""
        return option.ended_early < self.now.ended_early

    def _may_be_better(self, outcome: Outcome, before: Outcome) -> bool:
        has_fewer = outcome.compactions < before.compactions and self._excess(self.now) > 0
        return has_fewer or outcome.ended_early < before.ended_early or self._saves(outcome, before)

    # What else to show

    def _trade_off(self, advised: Option) -> list[Option]:
        fewest = min(option.ended_early for option in self._pool)
        others = (o for o in self._pool if o.ended_early == fewest and o.choices != advised.choices)
        options = [advised, *others]
        options.sort(key=lambda o: (o.likely.compactions, o is not advised, o.likely.cost_usd))
        kept: list[Option] = []
        for option in options:
            if option is advised or not kept or self._saves(option.likely, kept[-1].likely):
                kept.append(option)
        return kept

    def _mentions(self, advised: Option, knobs: Sequence[Knob]) -> list[Option]:
        moves = [(knob, value) for knob in knobs for value in knob.values]
        likely = self.outcomes([turned(advised.choices, *move) for move in moves], "likely")
        hopeful: dict[Knob, Choices] = {}
        for (knob, value), outcome in sorted(zip(moves, likely, strict=True), key=itemgetter(1)):
            if outcome.cost_usd < (1 - NEAR_SHARE) * advised.likely.cost_usd:
                hopeful.setdefault(knob, turned(advised.choices, knob, value))
        return [o for o in self.options(list(hopeful.values())) if self._is_better(o, advised)]


class _Sum(NamedTuple):
    compactions: int
    cost_usd: float
    choices: Choices


def _front(point: Choices, at: Outcome, menus: dict[Knob, dict[Any, Outcome]]) -> list[_Sum]:
    """The combinations that no other beats in both compactions and cost, if effects add up."""
    front = [_Sum(at.compactions, at.cost_usd, point)]
    for knob, menu in menus.items():
        sums = [
            (
                total.compactions + outcome.compactions - at.compactions,
                round(total.cost_usd + outcome.cost_usd - at.cost_usd, 9),
                total.choices,
                value,
            )
            for value, outcome in menu.items()
            for total in front
        ]
        front = []
        for compactions, cost_usd, choices, value in sorted(sums, key=itemgetter(0, 1)):
            if not front or cost_usd < front[-1].cost_usd:
                front.append(_Sum(compactions, cost_usd, turned(choices, knob, value)))
    return front


def _rescuing(menu: dict[Any, Outcome]) -> dict[Any, Outcome]:
    """Where a knob lets a stopped agent finish, only its roomiest value.

    The log ends where the agent was stopped, so it cannot show that less room would do.
    """
    safest = min(menu, key=lambda value: (menu[value].ended_early, menu[value].compactions))
    return {safest: menu[safest]} if menu[safest].ended_early < menu[None].ended_early else menu


def _spread(front: Sequence[_Sum]) -> Iterable[_Sum]:
    places = np.linspace(0, len(front) - 1, _REPLAYED_PER_ROUND).round().astype(int)
    return (front[place] for place in np.unique(places))
