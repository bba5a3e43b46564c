"""Within, over, or could not tell."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from ctxsim.analyze.budgets import limits
from ctxsim.analyze.budgets.baseline import Baseline, Growth, growth_since
from ctxsim.analyze.budgets.limits import Budget, Limit
from ctxsim.analyze.budgets.measure import Measured
from ctxsim.analyze.output import words
from ctxsim.simulate.errors import InputError

_FLOAT_ERROR = 1e-9


class Verdict(StrEnum):
    WITHIN = "within"
    OVER = "over"
    UNKNOWN = "unknown"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Nothing judged is no pass."""
    found = set(verdicts)
    if Verdict.OVER in found:
        return Verdict.OVER
    return Verdict.WITHIN if found == {Verdict.WITHIN} else Verdict.UNKNOWN


@dataclass(frozen=True)
class Reading:
    """One limit of one budget."""

    limit: Limit
    allowed: float
    value: float | None
    """As far as it is known: with doubts, the truth may be worse."""
    doubts: Sequence[str]

    @property
    def excess(self) -> float:
        return 0 if self.value is None else self.limit.sign * (self.value - self.allowed)

    @property
    def verdict(self) -> Verdict:
        if self.excess > _FLOAT_ERROR:
            return Verdict.OVER
        return Verdict.UNKNOWN if self.doubts else Verdict.WITHIN


@dataclass(frozen=True, eq=False)
class Judged:
    budget: Budget
    measured: Measured
    baseline: Baseline | None
    doubts: Sequence[str] = ()
    """Those that come from outside the figures."""

    @cached_property
    def readings(self) -> list[Reading]:
        try:
            return [self._reading(*item) for item in self.budget.limits.items()]
        except InputError as no_rows:
            return [Reading(*item, None, [str(no_rows)]) for item in self.budget.limits.items()]

    @property
    def verdict(self) -> Verdict:
        return worst(reading.verdict for reading in self.readings)

    @property
    def failures(self) -> list[Reading]:
        return [reading for reading in self.readings if reading.verdict is Verdict.OVER]

    @cached_property
    def growth(self) -> Growth | None:
        try:
            return growth_since(self.baseline, self.measured) if self.baseline else None
        except InputError:
            return None

    def _reading(self, limit: Limit, allowed: float) -> Reading:
        measured = self.measured
        doubts = [*self.doubts, *measured.doubts_about(limit.measure)]
        value = self._value(limit.measure, 0.0)
        if value is None:
            scope = self.budget.scope.key
            doubts.append(f"No baseline has figures for {scope}. Write one with --update-baseline.")
        margins = (
            (measured.unplaced_usd, "Usage that names no agent", "Give the transcripts too."),
            (measured.skipped_usd, "The skipped lines", "Mend or remove them."),
        )
        for usd, cause, advice in margins:
            most = self._value(limit.measure, usd)
            if most != value and Reading(limit, allowed, most, ()).verdict is Verdict.OVER:
                doubts.append(f"{cause} could add {words.usd(usd)}, which is too much. {advice}")
        return Reading(limit, allowed, value, doubts)

    def _value(self, measure: str, more_usd: float) -> float | None:
        if measure not in limits.GROWTH:
            return self.measured.figures[measure] + (more_usd if measure == limits.COST else 0)
        if self.growth is None:
            return None
        growth = replace(self.growth, usage_usd=self.growth.usage_usd + more_usd)
        return growth.usage_usd if measure == limits.GROWTH_USD else growth.percent
