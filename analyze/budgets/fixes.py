"""One setting under which a failed budget would hold, found by replay."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ctxsim.analyze.budgets.limits import COMPACTIONS, COST, MAX_PROMPT, READ_SHARE
from ctxsim.analyze.budgets.suspects import file_of
from ctxsim.analyze.budgets.verdicts import Judged, Verdict
from ctxsim.analyze.output import words
from ctxsim.analyze.settings.advisers import ClientAdviser
from ctxsim.analyze.study import Study
from ctxsim.simulate.advice.knobs import applied
from ctxsim.simulate.clients.claude import controls
from ctxsim.simulate.clients.claude.trigger import COMPACT_BUFFER_TOKENS, OUTPUT_RESERVE_TOKENS
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.scenario import EVERY, Scenario
from ctxsim.simulate.terms import MAIN

_WINDOWS = (1_000_000, 400_000, 300_000, 200_000, 150_000, 120_000, 100_000)


@dataclass(frozen=True)
class Fix:
    setting: str
    value: str | int
    where: str
    cost_usd: float = 0.0

    def __str__(self) -> str:
        return (
            f"Set {self.setting} to {self.value} in {self.where}. Replayed so, the budget holds, "
            f"at about {words.usd(self.cost_usd)}."
        )


_Candidate = tuple[Fix, Scenario]


def find_fix(judged: Judged, scenario: Scenario, agent_types: Sequence[str]) -> Fix | None:
    """Of the settings that are enough: one that compacts as recorded, else the cheapest."""
    study = judged.measured.run.study
    fixes: dict[tuple[bool, float], Fix] = {}
    is_claude = not study.replayer.client.controls
    candidates = (
        _Candidates(judged, scenario, agent_types) if is_claude else _triggers(study, scenario)
    )
    for fix, changed in candidates:
        run = study.replay(changed)
        measured = replace(judged.measured, run=run)
        if replace(judged, measured=measured).verdict is Verdict.WITHIN:
            cost_usd = measured.figures[COST]
            rank = run.replayed.moves_compactions(study.trace, study.is_shown), round(cost_usd, 9)
            fixes.setdefault(rank, replace(fix, cost_usd=cost_usd))
    return fixes[min(fixes)] if fixes else None


def _triggers(study: Study, scenario: Scenario) -> Iterator[_Candidate]:
    """For a client other than Claude Code: the one setting that moves its trigger."""
    adviser = ClientAdviser(study, Scenario())
    where = adviser.client.settings_file or "the environment"
    for knob in adviser.knobs():
        for value in knob.values:
            ((key, written),) = adviser.paste({knob: value}).settings.items()
            yield Fix(key, written, where), applied(scenario, {knob: value})


@dataclass(frozen=True)
class _Candidates:
    """Each costs a replay, so those that cannot mend what failed are left out."""

    judged: Judged
    scenario: Scenario
    agent_types: Sequence[str]

    def __iter__(self) -> Iterator[_Candidate]:
        yield from self._models()
        for size in self._sizes():
            yield from self._windows(size)
        if all(f.limit.is_money or f.limit.measure == READ_SHARE for f in self.judged.failures):
            yield from self._ttls()
        yield from self._switches()

    def _file(self, agent_type: str = MAIN) -> str:
        config = self.scenario.config
        if agent_type == MAIN:
            return file_of(config, MAIN) or ".claude/settings.json"
        is_given = agent_type in config.agents
        return file_of(config, agent_type) if is_given else f"the frontmatter of {agent_type}"

    def _with(self, **settings: Any) -> Scenario:
        return replace(self.scenario, **settings)

    def _models(self) -> Iterator[_Candidate]:
        for agent_type, model in _swapped_models(self.judged, self.agent_types).items():
            models = {**self.scenario.models, agent_type: model}
            yield Fix("model", model, self._file(agent_type)), self._with(models=models)

    def _sizes(self) -> list[int]:
        """A window must compact before the prompt's limit, and within reach of the prompts."""
        own, failures = self.judged.measured.by_conversation, self.judged.failures
        most_tokens = np.inf if own[COMPACTIONS].any() else own[MAX_PROMPT].max()
        allowed = [f.allowed for f in failures if f.limit.measure == MAX_PROMPT]
        reserve = OUTPUT_RESERVE_TOKENS + COMPACT_BUFFER_TOKENS
        return [size for size in _WINDOWS if size - reserve <= min([most_tokens, *allowed])]

    def _windows(self, size: int) -> Iterator[_Candidate]:
        if own := [name for name in self.agent_types if name not in controls.BUILT_IN_TYPES]:
            windows = {**self.scenario.agent_windows, **dict.fromkeys(own, size)}
            fix = Fix(controls.AGENT_WINDOW.name, size, " and ".join(map(self._file, own)))
            yield fix, self._with(agent_windows=windows)
        fix = Fix(controls.WINDOW_SETTING.name, size, self._file())
        for variable in self.scenario.config.entries(controls.WINDOW_VARIABLE)[:1]:
            fix = Fix(variable.name, size, variable.source)  # it outranks the setting
        yield fix, self._with(windows={EVERY: size})

    def _ttls(self) -> Iterator[_Candidate]:
        for name, seconds in controls.TTL_SECONDS.items():
            if MAIN in self.agent_types:
                fix = Fix(controls.MAIN_TTL_SETTING.name, name, self._file())
                yield fix, self._with(ttl_s=seconds)
            if set(self.agent_types) - {MAIN}:
                fix = Fix(controls.OTHER_TTL_SETTING.name, name, self._file())
                yield fix, self._with(subagent_ttls_s={EVERY: seconds})

    def _switches(self) -> Iterator[_Candidate]:
        config = self.scenario.config
        switches = {"auto_compact": config.auto_compact(), "caching": config.caching("")}
        for field, switch in switches.items():
            if switch and not switch.value:
                value = "true" if switch.name == controls.AUTO_COMPACT.name else "0"
                yield Fix(switch.name, value, switch.source), self._with(**{field: True})


def _swapped_models(judged: Judged, agent_types: Sequence[str]) -> dict[str, str]:
    """The recorded model of each type that now runs on another."""
    run = judged.measured.run
    recorded = run.study.trace.requests.model[run.source_row].rename(canonical_id)
    now = run.trace.requests.model.rename(canonical_id)
    types = run.trace.conversations.agent_type[run.trace.requests.conversation]
    swapped = {}
    for agent_type in agent_types:
        rows = types.equals(agent_type)
        if gone := sorted({*recorded[rows].present()} - {*now[rows].present()}):
            swapped[agent_type] = gone[0]
    return swapped
