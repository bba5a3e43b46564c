"""The policies of many scenarios.

A year of transcripts has a thousand subjects, and a sweep a thousand scenarios. Most of those
pairs agree in all that their policy depends on, so each distinct policy is worked out once.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ctxsim.simulate.clients.policy import (
    AgentWindows,
    Client,
    Policy,
    Recording,
    Resizer,
    Sizes,
    agent_windows,
)
from ctxsim.simulate.columns import Ints
from ctxsim.simulate.groups import Numbering, without_gaps
from ctxsim.simulate.scenario import EVERY, Scenario, most_specific

_VARY_BY_SUBJECT = ("windows", "agent_windows", "percent", "subagent_ttls_s")


class Points(NamedTuple):
    """The policies of several scenarios."""

    policies: Sequence[Policy]
    number: Ints
    """By scenario and subject: the place of its policy."""

    @classmethod
    def of_one(cls, policies: Sequence[Policy]) -> "Points":
        return cls(policies, np.arange(len(policies))[np.newaxis])

    def at(self, point: int) -> list[Policy]:
        return [self.policies[number] for number in self.number[point].tolist()]

    def take(self, points: Sequence[int]) -> "Points":
        """With only the policies that these use."""
        number, used = without_gaps(self.number[points])
        return Points([self.policies[place] for place in used.tolist()], number)


class Policies:
    def __init__(self, client: Client, recorded: Recording) -> None:
        self._client, self._recorded, self._subjects = client, recorded, recorded.subjects.distinct
        self._policies, self._resizers = Numbering[Policy](), Numbering[Resizer]()
        self._lineages = Numbering[tuple[str, ...]]()
        self._lineage = self._lineages.numbers(subject.subagent_types for subject in self._subjects)
        self._policy_by_sizes: dict[tuple[int, Sizes], int] = {}
        self._resizers_by_ttls: dict[Hashable, Ints] = {}
        self._resizer_by_own_ttls: dict[Hashable, int] = {}
        self._rests = Numbering[Hashable]()
        self._configs: dict[int, object] = {}  # kept alive, so that no id is used again

    def of(self, scenarios: Sequence[Scenario]) -> Points:
        number = np.empty((len(scenarios), len(self._subjects)), np.int64)
        for point, scenario in enumerate(scenarios):
            number[point] = (
                self._resized(scenario) if self._client.resizer else self._each(scenario)
            )
        return Points(self._policies.values, number).take(list(range(len(scenarios))))

    def _each(self, scenario: Scenario) -> Ints:
        policy_for, recorded = self._client.policy_for, self._recorded
        return self._policies.numbers(policy_for(s, scenario, recorded) for s in self._subjects)

    def _resized(self, scenario: Scenario) -> Ints:
        """Subjects that have the same resizer and agent windows need one policy between them."""
        windows = Numbering[AgentWindows]()
        of_lineage = windows.numbers(
            agent_windows(scenario, each) for each in self._lineages.values
        )
        count = len(windows.values)
        # Each subject's two numbers as one, so that `unique` finds the distinct pairs.
        kinds = self._resizer_numbers(scenario) * count + of_lineage[self._lineage]
        kinds, kind = np.unique(kinds, return_inverse=True)
        found = [
            self._policy_number(each // count, windows.values[each % count], scenario)
            for each in kinds.tolist()
        ]
        return np.array(found, np.int64)[kind]

    def _policy_number(self, resizer_number: int, windows: AgentWindows, scenario: Scenario) -> int:
        resizer = self._resizers.values[resizer_number]
        key = resizer_number, Sizes.of(scenario, resizer.model_id, windows)
        if key not in self._policy_by_sizes:
            self._policy_by_sizes[key] = self._policies.number(resizer.policy(key[1]))
        return self._policy_by_sizes[key]

    def _resizer_numbers(self, scenario: Scenario) -> Ints:
        self._configs[id(scenario.config)] = scenario.config
        fields = {**vars(scenario), "config": id(scenario.config)}
        rest = self._rests.number(
            tuple(_frozen(value) for name, value in fields.items() if name not in _VARY_BY_SUBJECT)
        )
        key = rest, _frozen(scenario.subagent_ttls_s)
        if key not in self._resizers_by_ttls:
            numbers = [self._resizer_number(s, rest, scenario) for s in range(len(self._subjects))]
            self._resizers_by_ttls[key] = np.array(numbers, np.int64)
        return self._resizers_by_ttls[key]

    def _resizer_number(self, place: int, rest: int, scenario: Scenario) -> int:
        subject, ttls_s = self._subjects[place], scenario.subagent_ttls_s
        key = place, rest, most_specific(ttls_s, subject.agent_type), ttls_s.get(EVERY)
        if key not in self._resizer_by_own_ttls:
            assert self._client.resizer
            resizer = self._client.resizer(subject, scenario, self._recorded)
            self._resizer_by_own_ttls[key] = self._resizers.number(resizer)
        return self._resizer_by_own_ttls[key]


def _frozen(value: object) -> Hashable:
    return frozenset(value.items()) if isinstance(value, dict) else value
