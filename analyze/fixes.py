"""Which client's settings to search, and a choice of them as options of `replay`."""

from typing import Any

from ctxsim.analyze.client_advice import ClientAdviser
from ctxsim.analyze.scenarios import FIELDS, spelled
from ctxsim.analyze.study import Study
from ctxsim.simulate.claude.advice import Adviser
from ctxsim.simulate.claude.recorded import Recorded
from ctxsim.simulate.knobs import Choices, Knob
from ctxsim.simulate.scenario import Scenario

_OPTIONS = {field: option for option, field in FIELDS.items()}


def adviser_for(study: Study, base: Scenario) -> Adviser | ClientAdviser:
    replayer = study.replayer
    if not isinstance(replayer.recorded, Recorded):
        return ClientAdviser(study, base)
    return Adviser(replayer.recorded, study.is_shown, base, replayer.policies(base))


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
