"""One setting under which a failed budget would hold, found by replay."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ctxsim.analyze.budgets.limits import COST
from ctxsim.analyze.budgets.suspects import file_of
from ctxsim.analyze.budgets.verdicts import Judged, Verdict
from ctxsim.analyze.output import words
from ctxsim.simulate.claude import controls
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.scenario import EVERY, Scenario
from ctxsim.simulate.trace import MAIN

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


def find_fix(judged: Judged, scenario: Scenario, agent_types: Sequence[str]) -> Fix | None:
    """Of the settings that are enough: one that compacts as recorded, else the cheapest."""
    study = judged.measured.run.study
    fixes: dict[tuple[bool, float], Fix] = {}
    for fix, changed in _candidates(judged, scenario, agent_types):
        run = study.replay(changed)
        measured = replace(judged.measured, run=run)
        if replace(judged, measured=measured).verdict is Verdict.WITHIN:
            cost_usd = measured.figures[COST]
            rank = run.replayed.moves_compactions(study.trace, study.is_shown), round(cost_usd, 9)
            fixes.setdefault(rank, replace(fix, cost_usd=cost_usd))
    return fixes[min(fixes)] if fixes else None


def _candidates(
    judged: Judged, scenario: Scenario, agent_types: Sequence[str]
) -> Iterator[tuple[Fix, Scenario]]:
    config = scenario.config
    settings = file_of(config, MAIN) or ".claude/settings.json"
    subagents = [agent_type for agent_type in agent_types if agent_type != MAIN]

    def definition(agent_type: str) -> str:
        is_given = agent_type in config.agents
        return file_of(config, agent_type) if is_given else f"the frontmatter of {agent_type}"

    for agent_type, model in _swapped_models(judged, agent_types).items():
        where = settings if agent_type == MAIN else definition(agent_type)
        yield (
            Fix("model", model, where),
            replace(scenario, models={**scenario.models, agent_type: model}),
        )
    for size in _WINDOWS:
        if own := [
            agent_type for agent_type in subagents if agent_type not in controls.BUILT_IN_TYPES
        ]:
            windows = {**scenario.agent_windows, **dict.fromkeys(own, size)}
            fix = Fix(controls.AGENT_WINDOW.name, size, " and ".join(map(definition, own)))
            yield fix, replace(scenario, agent_windows=windows)
        if not config.entries(controls.WINDOW_VARIABLE):
            fix = Fix(controls.WINDOW_SETTING.name, size, settings)
        else:
            source = config.entries(controls.WINDOW_VARIABLE)[0].source
            fix = Fix(controls.WINDOW_VARIABLE.name, size, source)
        yield fix, replace(scenario, windows={EVERY: size})
    for name, seconds in controls.TTL_SECONDS.items():
        if MAIN in agent_types:
            fix = Fix(controls.MAIN_TTL_SETTING.name, name, settings)
            yield fix, replace(scenario, ttl_s=seconds)
        if subagents:
            fix = Fix(controls.OTHER_TTL_SETTING.name, name, settings)
            yield fix, replace(scenario, subagent_ttls_s={EVERY: seconds})
    for switch, field in ((config.auto_compact(), "auto_compact"), (config.caching(""), "caching")):
        if switch and not switch.value:
            value = "true" if switch.name == controls.AUTO_COMPACT.name else "0"
            yield Fix(switch.name, value, switch.source), replace(scenario, **{field: True})  # type: ignore[arg-type]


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
