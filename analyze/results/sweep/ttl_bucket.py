"""Which of the two TTL settings a plot or a page varies."""

from dataclasses import dataclass, replace
from typing import Self

from ctxsim.analyze.study import Study
from ctxsim.simulate.scenario import EVERY, Scenario


@dataclass(frozen=True)
class TtlBucket:
    """The main conversations' TTL, or the subagents' if nothing else is shown."""

    is_main: bool

    @classmethod
    def of(cls, study: Study) -> Self:
        conversation = study.trace.requests.conversation[study.is_shown]
        return cls(bool(study.trace.conversations.is_main[conversation].any()))

    @property
    def option(self) -> str:
        return "ttl" if self.is_main else "subagent_ttl"

    def get(self, scenario: Scenario) -> int | None:
        return scenario.ttl_s if self.is_main else scenario.subagent_ttls_s.get(EVERY)

    def set(self, scenario: Scenario, ttl_s: int) -> Scenario:
        if self.is_main:
            return replace(scenario, ttl_s=ttl_s)
        return replace(scenario, subagent_ttls_s={EVERY: ttl_s})
