"""`policy_for` over many scenarios, which mostly agree in what any one subject depends on."""

from collections.abc import Hashable, Mapping

from ctxsim.simulate.policy import Policy
from ctxsim.simulate.replay import Replayer
from ctxsim.simulate.scenario import EVERY, Scenario, most_specific
from ctxsim.simulate.trace import MAIN

_SORTED_OUT = ("config", "windows", "agent_windows", "percent", "ttl_s", "subagent_ttls_s")


class Policies:
    """An agent's TTLs do not depend on a window, and only the main TTL bears on compaction."""

    def __init__(self, replayer: Replayer) -> None:
        replayer.require_one_client()
        self.policy_for, self.recorded = replayer.client.policy_for, replayer.recorded
        self.subjects = self.recorded.subjects[1]
        self._of_type: dict[str, list[int]] = {}
        for index, subject in enumerate(self.subjects):
            self._of_type.setdefault(subject.agent_type, []).append(index)
        self._known: dict[Hashable, list[Policy]] = {}
        self._configs: dict[int, object] = {}  # kept alive, so that no id is used again

    def of(self, scenario: Scenario) -> list[Policy]:
        self._configs[id(scenario.config)] = scenario.config
        rest = (_frozen(v) for name, v in vars(scenario).items() if name not in _SORTED_OUT)
        common = (id(scenario.config), *rest)
        session = (_frozen(scenario.windows), scenario.percent)
        found: dict[int, Policy] = {}
        for name, indices in self._of_type.items():
            is_main = name == MAIN
            own = scenario.ttl_s if is_main else most_specific(scenario.agent_windows, name)
            ttl_s = most_specific(scenario.subagent_ttls_s, EVERY if is_main else name)
            context_key = (name, common, session, own)
            cache_key = (name, common, ttl_s, is_main and own, "cache")
            policies = self._policies(scenario, indices, context_key, cache_key)
            found.update(zip(indices, policies, strict=True))
        return [found[index] for index in range(len(found))]

    def _policies(
        self, scenario: Scenario, indices: list[int], context_key: Hashable, cache_key: Hashable
    ) -> list[Policy]:
        known, key = self._known, (context_key, cache_key)
        if key in known:
            return known[key]
        if context_key in known and cache_key in known:
            known[key] = [
                context._replace(ttl_s=cache.ttl_s, summary_ttl_s=cache.summary_ttl_s)
                for context, cache in zip(known[context_key], known[cache_key], strict=True)
            ]
        else:
            policies = [self.policy_for(self.subjects[i], scenario, self.recorded) for i in indices]
            known[key] = known[context_key] = known[cache_key] = policies
        return known[key]


def _frozen(value: object) -> Hashable:
    return tuple(value.items()) if isinstance(value, Mapping) else value
