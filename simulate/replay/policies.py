"""The policies of many scenarios, which mostly agree in what any one subject depends on."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from ctxsim.simulate.clients.policy import Policy, Subject
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.replay.replayer import Replayer
from ctxsim.simulate.scenario import Scenario, most_specific
from ctxsim.simulate.terms import MAIN

_SIZES = ("windows", "agent_windows", "percent")


@dataclass
class _Resizing:
    """One subject, under scenarios that differ in their `_SIZES` alone."""

    resized: Callable[[Scenario], Policy]
    model: str
    subagent_types: tuple[str, ...]
    """Its own, unless it is a main conversation, and those whose windows it inherits."""
    known: dict[Hashable, Policy] = field(default_factory=dict)

    def policy(self, scenario: Scenario) -> Policy:
        sizes = (
            most_specific(scenario.windows, self.model),
            *[most_specific(scenario.agent_windows, name) for name in self.subagent_types],
            scenario.percent,
        )
        return self.known.get(sizes) or self.known.setdefault(sizes, self.resized(scenario))


class Policies:
    def __init__(self, replayer: Replayer) -> None:
        replayer.require_one_client()
        self.client, self.recorded = replayer.client, replayer.recorded
        self._known: dict[Hashable, list[_Resizing]] = {}
        self._configs: dict[int, object] = {}  # kept alive, so that no id is used again

    def of(self, scenario: Scenario) -> list[Policy]:
        """The same as `Replayer.policies`."""
        self._configs[id(scenario.config)] = scenario.config
        rest = {**vars(scenario), "config": id(scenario.config)}
        key = tuple(_frozen(value) for name, value in rest.items() if name not in _SIZES)
        if key not in self._known:
            self._known[key] = [
                self._resizing(s, scenario) for s in self.recorded.subjects.distinct
            ]
        return [resizing.policy(scenario) for resizing in self._known[key]]

    def _resizing(self, subject: Subject, scenario: Scenario) -> _Resizing:
        client, recorded = self.client, self.recorded
        resized: Callable[[Scenario], Policy] = (
            client.resizer(subject, scenario, recorded)
            if client.resizer
            else lambda other: client.policy_for(subject, other, recorded)
        )
        types = () if subject.agent_type == MAIN else (subject.agent_type, *subject.spawner_types)
        return _Resizing(resized, canonical_id(resized(scenario).model), types)


def _frozen(value: object) -> Hashable:
    return frozenset(value.items()) if isinstance(value, dict) else value
