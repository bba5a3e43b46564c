"""The lines of the client's files that a failed budget may be owed to."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ctxsim.analyze.budgets.baseline import Settings
from ctxsim.analyze.study import ReplayedRun
from ctxsim.simulate.clients.claude import controls
from ctxsim.simulate.clients.claude.config import ClientConfig, Entry
from ctxsim.simulate.clients.claude.findings import findings
from ctxsim.simulate.clients.claude.resolve import in_force
from ctxsim.simulate.clients.policy import Policy, Subject
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.terms import MAIN

_WINDOW = controls.AGENT_WINDOW.name
_SHOWN_APART = ("session_window", "agent_window", "default_window")


@dataclass(frozen=True)
class Suspect:
    source: str
    """A file, with `:line` if the setting is there; a variable; or nothing."""
    message: str

    def __str__(self) -> str:
        return f"{self.source}: {self.message}" if self.source else self.message


def settings_of(config: ClientConfig) -> Settings | None:
    """Only those that we model, since others hold secrets."""
    if not (config.files or config.agents or config.env):
        return None
    return {
        owner: {name: str(entry.raw) for name, entry in entries.items()}
        for owner, entries in _entries(config).items()
    }


def suspects(
    run: ReplayedRun, config: ClientConfig, agent_types: Collection[str], before: Settings | None
) -> list[Suspect]:
    """What changed or is miswritten; failing that, the settings that these agents ran under."""
    if settings_of(config) is None:
        return []
    others = {agent.name for name, agent in config.agents.items() if name not in agent_types}
    mistakes = [
        Suspect(finding.source, finding.message)
        for finding in findings(config)
        if place_of(finding.source)[0] not in others
    ]
    changes = [] if before is None else list(_changes(config, {MAIN, *agent_types}, before))
    ruled = zip(run.study.replayer.recorded.subjects.distinct, run.replayed.policies, strict=True)
    pairs = [(subject, policy) for subject, policy in ruled if subject.agent_type in agent_types]
    swaps = [suspect for pair in pairs for suspect in _model_swap(config, *pair)]
    rules = [suspect for pair in pairs for suspect in _rules(run, config, *pair)]
    named = {suspect.source for suspect in (*changes, *mistakes)}
    named |= {place_of(mistake.source)[0] for mistake in mistakes}
    rest = [suspect for suspect in swaps or rules if suspect.source not in named]
    return list(dict.fromkeys([*changes, *mistakes, *(() if changes else rest)]))


def place_of(source: str) -> tuple[str, int | None]:
    found = re.fullmatch(r"(.+):(\d+)", source)
    return (found[1], int(found[2])) if found else (source, None)


def file_of(config: ClientConfig, agent_type: str) -> str:
    """Where a setting for this agent would be written, if the check was given that file."""
    if agent_type != MAIN and agent_type in config.agents:
        return config.agents[agent_type].name
    return config.files[0].name if config.files else ""


def _entries(config: ClientConfig) -> dict[str, dict[str, Entry]]:
    ours = [control for control in controls.CONTROLS if control is not controls.ENV_BLOCK]
    fields = [control for control in ours if control.place is controls.Place.AGENT]
    session = [e for control in ours if control not in fields for e in config.entries(control)]
    return {
        **{
            agent_type: {e.name: e for control in fields for e in agent.find(control.name)}
            for agent_type, agent in config.agents.items()
        },
        MAIN: {entry.name: entry for entry in reversed(session)},
    }


def _changes(config: ClientConfig, owners: Collection[str], before: Settings) -> Iterator[Suspect]:
    entries = _entries(config)
    for owner in sorted(owners):
        now, then = entries.get(owner, {}), before.get(owner, {})
        for name in sorted({*now, *then}):
            was = f"it was {then[name]}" if name in then else "it was not set"
            if name not in now:
                message = f"The {name} line is missing; in the baseline {was}."
                yield Suspect(file_of(config, owner), message)
            elif str(now[name].raw) != then.get(name):
                message = f"{name} changed to {now[name].raw}; in the baseline {was}."
                yield Suspect(now[name].source, message)


def _model_swap(config: ClientConfig, subject: Subject, policy: Policy) -> Iterator[Suspect]:
    old, new, agent_type = (
        canonical_id(subject.model),
        canonical_id(policy.model),
        subject.agent_type,
    )
    effect = f"so {agent_type} runs on {new}; it was recorded on {old}."
    if old != new and (chosen := config.model(agent_type)):
        yield Suspect(chosen.source, f"{chosen.name} is {chosen.value}, {effect}")
    elif old != new and agent_type in config.agents:
        yield Suspect(file_of(config, agent_type), f"The model line is missing, {effect}")


def _rules(
    run: ReplayedRun, config: ClientConfig, subject: Subject, policy: Policy
) -> Iterator[Suspect]:
    agent_type, trigger = subject.agent_type, policy.window.trigger_tokens
    choices = in_force(config, run.study.book.model(policy.model), agent_type).choices
    for keyword, choice in choices.items():
        if keyword not in _SHOWN_APART:
            yield Suspect(choice.source, f"{choice.name} applies to {agent_type}.")
    effect = f"{agent_type} compacts " + (
        f"at {trigger:,} tokens." if trigger else "late or never."
    )
    windows = [choices[key] for key in ("agent_window", "session_window") if key in choices]
    for window in windows:
        yield Suspect(window.source, f"{window.name} is {window.value}, and {effect}")
    if not windows and (file := file_of(config, agent_type)):
        agent = config.agents.get(agent_type)
        if not (agent and agent.find(_WINDOW)):
            yield Suspect(file, f"The {_WINDOW} line is missing, so {effect}")
