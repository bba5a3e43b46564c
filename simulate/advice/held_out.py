"""Does a change also save on sessions that had no say in choosing it?"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ctxsim.simulate.advice.knobs import Choices, Knob, applied, turned
from ctxsim.simulate.columns import Floats, Ints
from ctxsim.simulate.groups import group_max, group_sum
from ctxsim.simulate.replay.meter import CUT_SHORT, Meter
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.terms import NO_CHANGE_USD

FOLDS = 5
ENOUGH_FOLDS = 3


class Validation(NamedTuple):
    saving_usd: float | None
    """Each fold's, at the value that is best for the others. None if it bears on too few."""

    @property
    def holds(self) -> bool:
        return self.saving_usd is None or self.saving_usd > NO_CHANGE_USD


class HeldOut:
    def __init__(self, whole: Meter, base: Scenario) -> None:
        self.whole, self.base = whole, base

    def validations(
        self, advised: Choices, values: Mapping[Knob, Sequence[Any]]
    ) -> list[Validation]:
        """Each knob is chosen anew for each fold, with the others as advised."""
        if not values:
            return []
        points = [
            turned(advised, knob, value) for knob in values for value in (None, *values[knob])
        ]
        totals = self._meter.measure([applied(self.base, point) for point in points])
        ends = np.cumsum([1 + len(each) for each in values.values()])[:-1]
        costs, cut_short = (np.split(totals[name], ends) for name in ("total_cost_usd", CUT_SHORT))
        return list(map(_validation, costs, cut_short))

    @cached_property
    def _meter(self) -> Meter:
        return self.whole.regrouped(self._folds(), FOLDS)

    def _folds(self) -> Ints:
        """Per row. Sessions are dealt out by model and size, so that the folds are alike."""
        trace, is_shown = self.whole.replayer.trace, self.whole.group >= 0
        rows, sessions = trace.requests, trace.conversations.session
        session, count = sessions.codes[rows.conversation].astype(np.int64), len(sessions.values)
        is_main = is_shown & trace.conversations.is_main[rows.conversation]
        model = group_max(session, (rows.model.codes.astype(np.int64) + 1) * is_main, count)
        size = group_sum(session, rows.prompt_tokens * is_shown, count)
        place = np.argsort(np.lexsort((size, model, size == 0)))
        return np.where(is_shown, place[session] % FOLDS, -1)


def _validation(cost_usd: Floats, cut_short: Ints) -> Validation:
    """Both are by value and fold. The first value leaves the knob as it is."""
    saving_usd = (cost_usd[0] - cost_usd)[(cut_short <= cut_short[0]).all(axis=1)]
    best_usd = saving_usd[saving_usd.sum(axis=1).argmax()]
    if (np.abs(best_usd) > NO_CHANGE_USD).sum() < ENOUGH_FOLDS:
        return Validation(None)
    on_the_others = (saving_usd.sum(axis=1, keepdims=True) - saving_usd).round(9)
    return Validation(float(saving_usd[on_the_others.argmax(axis=0), np.arange(FOLDS)].sum()))
