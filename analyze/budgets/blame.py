"""Why a budget is over: which conversations, which settings, and what would mend it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ctxsim.analyze.budgets import limits
from ctxsim.analyze.budgets.evidence import Evidence
from ctxsim.analyze.budgets.fixes import Fix, find_fix
from ctxsim.analyze.budgets.suspects import Suspect, suspects
from ctxsim.analyze.budgets.verdicts import Judged, Reading
from ctxsim.analyze.study import ReplayedRun
from ctxsim.simulate.clients import CLIENTS
from ctxsim.simulate.columns import Flags, Floats, Ints

MOST_CONVERSATIONS = 10
MOST_AGENT_TYPES = 3


@dataclass(frozen=True, eq=False)
class Blame:
    evidence: Evidence
    judged: Judged

    def culprits(self, failure: Reading) -> list[dict[str, Any]]:
        """The worst conversations, each with its own figure as `value`."""
        measured = self.judged.measured
        table, values = measured.run.trace.conversations, measured.by_conversation
        named = {"agent": table.id, "session": table.session, "agent_type": table.agent_type}
        named |= {"project": table.project, "branch": table.branch}
        return [
            {name: column.at(measured.conversations[n]) for name, column in named.items()}
            | {"value": float(values[blamed_measure(failure)][n])}
            for n in self._ranked(failure)[:MOST_CONVERSATIONS].tolist()
        ]

    @cached_property
    def suspects(self) -> list[Suspect]:
        run, baseline = self.evidence.run, self.judged.baseline
        if not isinstance(run, ReplayedRun):
            return []
        before = baseline.settings if baseline else None
        return suspects(run, self.evidence.scenario.config, self._agent_types, before)

    @cached_property
    def fix(self) -> Fix | None:
        """In one client's settings, so only where the logs are all from one that we know."""
        clients = self.judged.measured.run.trace.conversations.client.present()
        if (
            len(clients) > 1
            or not set(clients) <= set(CLIENTS)
            or any(r.doubts for r in self.judged.readings)
        ):
            return None
        return find_fix(self.judged, self.evidence.scenario, self._agent_types[:MOST_AGENT_TYPES])

    @cached_property
    def _conversations(self) -> Ints:
        """Those to blame for any failure, worst first."""
        ranked: Ints = np.concatenate([self._ranked(failure) for failure in self.judged.failures])
        return self.judged.measured.conversations[ranked]

    @cached_property
    def _agent_types(self) -> list[str]:
        types = self.judged.measured.run.trace.conversations.agent_type[self._conversations]
        return list(dict.fromkeys(types.tolist()))

    def _ranked(self, failure: Reading) -> Ints:
        measured, measure, sign = self.judged.measured, blamed_measure(failure), failure.limit.sign
        own = measured.by_conversation[measure]

        def is_over(values: Floats) -> Flags:
            return np.asarray(sign * values > sign * failure.allowed)

        is_blamed = is_over(own) if measure in (limits.MAX_PROMPT, limits.READ_SHARE) else own > 0
        if measure == failure.limit.measure:
            is_blamed &= is_over(measured.by_unit[measure])[measured.unit_of]
        # A low share matters as far as the conversation is dear.
        weight = measured.by_conversation[limits.COST] * (1 - own) if sign < 0 else own
        order = np.argsort(-weight, kind="stable")
        return order[is_blamed[order]]


def blamed_measure(failure: Reading) -> str:
    """A baseline holds no single conversations, so growth is laid on the dearest."""
    return limits.COST if failure.limit.measure in limits.GROWTH else failure.limit.measure
