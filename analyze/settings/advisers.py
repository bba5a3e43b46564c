"""Which of a client's settings to search, and a choice of them as options of `replay`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ctxsim.analyze.inputs.scenarios import FIELDS, spelled
from ctxsim.analyze.settings import client_settings
from ctxsim.analyze.study import Study
from ctxsim.simulate.advice.knobs import Choices, Knob, Paste, applied
from ctxsim.simulate.clients.claude.advice import Adviser
from ctxsim.simulate.clients.claude.recorded import Recorded
from ctxsim.simulate.scenario import EVERY, Scenario
from ctxsim.simulate.sizes import AUTO

SIZES = (*range(60_000, 300_000, 10_000), *range(300_000, 800_000, 50_000))
PERCENTS = tuple(range(20, 95, 5))
LEAST_TRIGGER_TOKENS = 60_000

_OPTIONS = {field: option for option, field in FIELDS.items()}


class ClientAdviser:
    """Claude Code's `Adviser` for any other client: it tries the control that moves the trigger."""

    def __init__(self, study: Study, base: Scenario) -> None:
        self.client, self.base = study.replayer.client, base
        self.control = self.client.controls[0]
        policies, subject = study.replayer.policies(base), study.replayer.recorded.subjects.of_row
        self.policies = [policies[index] for index in np.unique(subject[study.is_shown])]

    def knobs(self, min_window: int | None = None) -> list[Knob]:
        option, least = self.control.option, min_window or LEAST_TRIGGER_TOKENS
        given = getattr(self.base, FIELDS[option])
        if given or given == 0 or not self.policies:
            return []
        windows = [policy.window.window_tokens for policy in self.policies]
        triggers = [policy.trigger_tokens for policy in self.policies]
        if option == "percent":
            values = [percent for percent in PERCENTS if percent * min(windows) >= 100 * least]
            now = [round(100 * t / w) for t, w in zip(triggers, windows, strict=True)]
        else:
            values = [size for size in sorted({*SIZES, least}) if least <= size < max(windows)]
            now = windows if option == "window" else triggers
        values.sort(key=lambda value: abs(value - max(now)))
        key = EVERY if option == "window" else None
        knob = Knob(option.replace("_", " "), FIELDS[option], key, values, sorted(set(now)))
        return [knob] if values else []

    def paste(self, choices: Choices) -> Paste:
        return Paste(self.settings_of(applied(Scenario(), choices)))

    def settings_of(self, scenario: Scenario) -> dict[str, Any]:
        options = {
            "window": scenario.windows.get(EVERY),
            "percent": scenario.percent,
            "compact_limit": scenario.compact_limit,
            "max_tool_output": scenario.max_tool_bytes,
        }
        given = {name: value for name, value in options.items() if value and value != AUTO}
        return client_settings.as_settings(self.client, given)

    def notes(self, choices: Choices) -> Iterator[str]:
        if self.control.caveat:
            yield f"{self.control.key} {self.control.caveat}."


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
