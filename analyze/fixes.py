"""Advice in the user's terms: as options of `replay`, and as the one change that meets a goal."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ctxsim.analyze.client_advice import ClientAdviser
from ctxsim.analyze.grids import FIELDS, spelled
from ctxsim.analyze.output import words
from ctxsim.analyze.study import Study
from ctxsim.simulate.claude.advice import Adviser
from ctxsim.simulate.claude.recorded import Recorded
from ctxsim.simulate.knobs import Choices, Knob, Reach, applied
from ctxsim.simulate.meter import CUT_SHORT
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.totals import Totals

_OPTIONS = {field: option for option, field in FIELDS.items()}


class Fix(NamedTuple):
    flags: str
    """For `ctxsim replay`."""
    scenario: Scenario
    totals: Totals


def adviser_for(study: Study, base: Scenario) -> Adviser | ClientAdviser:
    replayer = study.replayer
    if not isinstance(replayer.recorded, Recorded):
        return ClientAdviser(study, base)
    return Adviser(replayer.recorded, study.is_shown, base, replayer.policies(base))


def fix_for(study: Study, base: Scenario, is_met: Callable[[Totals], bool]) -> Fix | None:
    """The cheapest single change to `base` whose totals meet the goal, with no work left undone."""
    knobs = [knob for knob in adviser_for(study, base).knobs() if knob.reach != Reach.UNSURE]
    moves = [{knob: value} for knob in knobs for value in knob.values]
    scenarios = [applied(base, move) for move in moves]
    fixes = map(Fix, map(flags_of, moves), scenarios, study.totals(scenarios) if moves else ())
    good = [fix for fix in fixes if not fix.totals[CUT_SHORT] and is_met(fix.totals)]
    return min(good, key=lambda fix: round(fix.totals["total_cost_usd"], 9), default=None)


def as_option(knob: Knob, value: Any) -> Any:
    return spelled(_OPTIONS[knob.field], value)


def options_of(choices: Choices) -> dict[str, Any]:
    """As keywords of `replay`."""
    options: dict[str, Any] = {}
    for knob, value in choices.items():
        if knob.key:
            options.setdefault(_OPTIONS[knob.field], {})[knob.key] = as_option(knob, value)
        else:
            options[_OPTIONS[knob.field]] = as_option(knob, value)
    return options


def flags_of(choices: Choices) -> str:
    return " ".join(
        words.flag(_OPTIONS[knob.field], knob.key or "", as_option(knob, value))
        for knob, value in choices.items()
    )
