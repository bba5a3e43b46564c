"""The run that budgets are put to: as recorded, or replayed under the settings given."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ctxsim.analyze.budgets.baseline import Baseline
from ctxsim.analyze.budgets.limits import Budget, Scope
from ctxsim.analyze.budgets.measure import Measured
from ctxsim.analyze.budgets.verdicts import Judged
from ctxsim.analyze.client_totals import AGREES_WITHIN_USD, SessionGap, session_gaps
from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.export.pseudonyms import hidden_as, is_hidden_type
from ctxsim.analyze.inputs.options import PriceOptions, SettingOptions, only, without
from ctxsim.analyze.output import words
from ctxsim.analyze.study import Run, Study, default_price_date
from ctxsim.simulate.clients.claude.controls import BUILT_IN_TYPES
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Evidence:
    dataset: Dataset
    options: Mapping[str, Any]

    @property
    def is_replayed(self) -> bool:
        return bool(only(self.options, SettingOptions))

    @cached_property
    def study(self) -> Study:
        study = Study(self.dataset, self.options, default_price_date(self.options))
        if not study.is_shown.any():
            raise InputError("No requests were found to check, or the filters match none.")
        return study

    @cached_property
    def scenario(self) -> Scenario:
        return self.study.scenario(self.options)

    @cached_property
    def run(self) -> Run:
        return self.study.replay(self.scenario) if self.is_replayed else self.study.recorded

    def measured(self, scope: Scope) -> Measured:
        return Measured(self.run, scope, self.unlogged_usd)

    def judged(self, budget: Budget, baseline: Baseline | None) -> Judged:
        doubts = [*self.unread, *self._lost_agents(budget, baseline)]
        return Judged(budget, self.measured(budget.scope), baseline, doubts)

    # The client's own totals

    @cached_property
    def _at_list_prices(self) -> Run:
        """As the client counts."""
        plain = without(self.options, PriceOptions)
        return self.run if len(plain) == len(self.options) else Study(self.dataset, plain).recorded

    @cached_property
    def gaps(self) -> list[SessionGap]:
        """None for a replay, which is another run than the one that the client added up."""
        return [] if self.is_replayed else session_gaps(self._at_list_prices)

    @cached_property
    def unlogged_usd(self) -> dict[str, float]:
        """The client's total takes the place of our estimates, but of nothing that is logged."""
        if not self.gaps:
            return {}
        run = self._at_list_prices
        sessions = run.trace.conversations.session[run.trace.requests.conversation]

        estimated_usd = sessions.sums(run.costs.total_usd * run.trace.requests.is_estimated)
        # For a model that we cannot price, only a result says whether the client could.
        is_printed = run.trace.conversations.is_printed[run.trace.requests.conversation]
        unpriced = sessions.sums(~run.costs.is_priced & ~(is_printed & (run is self.run)))
        return {
            gap.session: gap.gap_usd
            for gap in self.gaps
            if abs(gap.gap_usd) > AGREES_WITHIN_USD
            and gap.gap_usd >= -estimated_usd[gap.session]
            and not unpriced[gap.session]
        }

    # What is missing

    @cached_property
    def unread(self) -> list[str]:
        """Files of which nothing, or not all, is known. Any of them could hold the excess."""
        problems, read = self.study.trace.problems, set(self.study.trace.requests.source.present())
        is_lost = (problems.line == 0) | ~problems.source.map(read.__contains__, bool)
        lost = problems.take(is_lost)
        causes = dict(zip(lost.source.tolist(), lost.cause.tolist(), strict=True))
        for path in self.dataset.paths:
            if path.is_file() and not path.stat().st_size:
                causes[str(path)] = "the file is empty"
        named = [f"{source} ({cause})" for source, cause in causes.items()]
        return [f"Usage may be missing: {words.listed(named)}."] if named else []

    @cached_property
    def undefined_types(self) -> list[str]:
        """The users' own agents that `--agents` does not define. They stay as recorded."""
        if "agents" not in self.options:
            return []
        trace = self.study.trace
        shown = trace.conversations.agent_type[trace.requests.conversation[self.study.is_shown]]
        return sorted({*shown.present()} - BUILT_IN_TYPES - self.scenario.config.agents.keys())

    def _lost_agents(self, budget: Budget, baseline: Baseline | None) -> Iterator[str]:
        expected = budget.scope.agent_type or (baseline and baseline.settings) or ()
        for agent_type in self.undefined_types:
            if agent_type.lower() in map(str.lower, expected):
                yield (
                    f"{self.options['agents']} does not define {agent_type}, so its settings are "
                    "unknown. Was its file removed, or its name changed?"
                )


def with_names(dataset: Dataset, budgets: Collection[Budget], agents: Any) -> Dataset:
    """An anonymized trace, with those agent types spelled out that the repository names."""
    table = dataset.trace.conversations
    if not any(map(is_hidden_type, table.agent_type.values)):
        return dataset
    from ctxsim.analyze.settings.claude.agent_files import read_agents

    names = [name for budget in budgets for name in budget.scope.agent_type]
    names += read_agents(agents) if agents else ()
    name_of = {
        hidden: name for name in names for hidden in hidden_as(name, table.agent_type.values)
    }
    table = replace(table, agent_type=table.agent_type.rename(lambda t: name_of.get(t, t)))
    return replace(dataset, trace=replace(dataset.trace, conversations=table), _memo={})
