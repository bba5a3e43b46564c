"""A run's figures within one scope, and the reasons why they may be too low."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ctxsim.analyze.budgets import limits
from ctxsim.analyze.budgets.limits import Scope
from ctxsim.analyze.output import words
from ctxsim.analyze.selection import select
from ctxsim.analyze.study import ReplayedRun, Run
from ctxsim.simulate.columns import Flags, Floats, Ints
from ctxsim.simulate.errors import InputError, unknown_name
from ctxsim.simulate.groups import group_max, group_sum
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.terms import UNKNOWN_TYPE
from ctxsim.simulate.totals import LARGE_PROMPT_TOKENS
from ctxsim.simulate.trace import Cause, Ending, Kind

_NEEDS_EACH_REQUEST = (limits.OVER_100K, limits.MAX_PROMPT, limits.COMPACTIONS)
_ENDINGS = {
    Ending.THRASHED: "would be stopped, because the context refills straight after each compaction",
    Ending.TOO_LONG: "would not fit the model's context",
    Ending.UNREACHED: "would never start, because an earlier one ends first",
}


@dataclass(frozen=True, eq=False)
class Measured:
    run: Run
    scope: Scope
    unlogged_usd: Mapping[str, float]
    """By session: what the client's own total adds to ours."""

    # Which rows

    @cached_property
    def rows(self) -> Flags:
        """Raises `InputError` if there are none."""
        scope = self.scope
        try:
            rows = select(self.run.trace, self._filters, self._of_model)
        except InputError as error:
            cause = str(error).partition(": ")[2]
            raise InputError(f"Its filter matches nothing. {cause}{self._totals_hint}") from None
        rows &= self.run.is_shown & ~(self._is_blurred & self._tells_agents_apart)
        if not rows.any():
            raise InputError(f"Its filter ({scope.key}) matches no request.{self._totals_hint}")
        return rows

    @property
    def _filters(self) -> dict[str, Any]:
        filters = {"agent_type": self.scope.agent_type, "project": self.scope.project}
        return {name: wanted for name, wanted in filters.items() if wanted}

    @cached_property
    def _of_model(self) -> Flags:
        """An id in any spelling, or a family such as `haiku`."""
        models = self.run.trace.requests.model.rename(canonical_id)
        found = np.full(len(models), not self.scope.model)
        for name in self.scope.model:
            wanted = {canonical_id(name), self.run.study.book.resolve_alias(name)}
            wanted |= {m for m in models.values if name.lower() in m.split("-") and name.isalpha()}
            if wanted.isdisjoint(models.present()):
                raise InputError(f"model: {unknown_name('model', name, models.present())}")
            found |= models.map(wanted.__contains__, np.bool_)
        return found

    @cached_property
    def _is_blurred(self) -> Flags:
        """Usage from `claude -p` output that may belong to any agent of its session."""
        rows, table = self.run.trace.requests, self.run.trace.conversations
        has_no_agent = rows.is_total | table.agent_type.equals(UNKNOWN_TYPE)[rows.conversation]
        return has_no_agent & table.is_printed[rows.conversation]

    @property
    def _tells_agents_apart(self) -> bool:
        return bool(self.scope.agent_type) or self.scope.per == "agent"

    @property
    def _totals_hint(self) -> str:
        hint = " Totals name no agent or project: give the transcripts too."
        return hint if self._is_blurred.any() else ""

    @cached_property
    def _may_belong(self) -> Flags:
        """Rows that the filters can neither take nor rule out."""
        table, conversation = self.run.trace.conversations, self.run.trace.requests.conversation
        is_open = table.project.equals("")[conversation] | self._tells_agents_apart
        return self._is_blurred & is_open & self._of_model & self.run.is_shown & ~self.rows

    @cached_property
    def conversations(self) -> Ints:
        return self.run.trace.conversations_of(self.rows)

    # The figures

    @cached_property
    def unit_of(self) -> Ints:
        """Per conversation of `conversations`: its session or run, or 0 for the whole."""
        if self.scope.per == "agent":
            return np.arange(len(self.conversations))
        sessions = self.run.trace.conversations.session.codes[self.conversations]
        return np.unique(sessions * bool(self.scope.per), return_inverse=True)[1]

    @cached_property
    def by_conversation(self) -> dict[str, Floats]:
        return self._figures_by(np.arange(len(self.conversations)))

    @cached_property
    def by_unit(self) -> dict[str, Floats]:
        figures = self._figures_by(self.unit_of)
        figures[limits.COST] += group_sum(self.unit_of, self._unlogged_usd, self.unit_of.max() + 1)
        return figures

    @cached_property
    def figures(self) -> dict[str, float]:
        """The worst unit's, or those at the percentile by nearest rank."""
        figures = {}
        for name, values in self.by_unit.items():
            sign = -1 if name == limits.READ_SHARE else 1
            worst = np.percentile(sign * values, self.scope.percentile, method="inverted_cdf")
            figures[name] = int(worst) if name in _NEEDS_EACH_REQUEST else float(sign * worst)
        return figures

    def _figures_by(self, group_of: Ints) -> dict[str, Floats]:
        rows, count = self.run.trace.requests, int(group_of.max()) + 1
        group = group_of[np.searchsorted(self.conversations, rows.conversation[self.rows])]

        def total(values: Ints | Floats | Flags) -> Floats:
            return group_sum(group, values[self.rows], count)

        unread = total(rows.input_tokens + rows.cache_write_5m_tokens + rows.cache_write_1h_tokens)
        is_large = (rows.prompt_tokens > LARGE_PROMPT_TOKENS) & (rows.kind != Kind.PART)
        logged_prompt = (rows.prompt_tokens * rows.in_transcript)[self.rows]
        return {
            limits.COST: total(self.run.costs.total_usd),
            limits.OVER_100K: total(is_large),
            limits.MAX_PROMPT: group_max(group, logged_prompt, count).astype(np.float64),
            limits.COMPACTIONS: total(rows.cause != Cause.NONE),
            limits.READ_SHARE: 1 - unread / (unread + total(rows.cache_read_tokens)).clip(min=1),
        }

    @cached_property
    def _unlogged_usd(self) -> Floats:
        """Per conversation. It counts, once, where the scope holds its session in one piece."""
        sessions = self.run.trace.conversations.session
        if not self.unlogged_usd or self.scope.per == "agent":
            return np.zeros(len(self.conversations))
        is_cut = np.zeros(len(sessions.values), np.bool_)
        is_cut[sessions.codes[self.run.trace.requests.conversation[~self.rows]]] = True
        own = sessions[self.conversations]
        usd: Floats = own.map(lambda session: self.unlogged_usd.get(session, 0.0), np.float64)
        return usd * ~is_cut[own.codes] / np.bincount(own.codes)[own.codes]

    @property
    def is_estimated(self) -> bool:
        return bool(self.run.trace.requests.is_estimated[self.rows].any())

    # What is not known

    @cached_property
    def doubts(self) -> list[str]:
        """Why no limit can be said to hold."""
        return [*self._unpriced(), *self._cut_short(), *self._not_replayed()]

    def doubts_about(self, measure: str) -> list[str]:
        is_sum = self.run.trace.requests.is_total & (self.rows | self._may_belong)
        if not (measure in _NEEDS_EACH_REQUEST and is_sum.any()):
            return self.doubts
        sources = words.listed(self.run.trace.requests.source[is_sum].present())
        cause = f"{sources} holds only totals, which do not show single requests."
        return [*self.doubts, f"{cause} Give the transcripts too."]

    @cached_property
    def unplaced_usd(self) -> float:
        """What the cost could be higher by, through usage that names no agent."""
        return float(self.run.costs.total_usd[self._may_belong].sum())

    @cached_property
    def skipped_usd(self) -> float:
        """The same, were each skipped line a request as dear as the dearest."""
        skipped = self.run.trace.problems.skipped_lines
        is_one = self.rows & ~self.run.trace.requests.is_total
        return float(skipped * self.run.costs.total_usd[is_one].max(initial=0))

    def _unpriced(self) -> list[str]:
        is_unpriced = (self.rows | self._may_belong) & ~self.run.costs.is_priced
        models = [
            name or "no model" for name in self.run.trace.requests.model[is_unpriced].present()
        ]
        if not models:
            return []
        return [f"Requests on {words.listed(models)} have no known price. Add one with --prices."]

    def _cut_short(self) -> list[str]:
        rows = self.run.trace.requests
        sources = rows.source[(self.rows | self._may_belong) & rows.is_partial].present()
        cause = "crashed, was cut short or reports no usage, so its cost is unknown"
        return [f"The run in {words.listed(sources)} {cause}."] if sources else []

    @property
    def _vanished(self) -> Ints:
        """Conversations in scope, whatever their model, of which the replay shows no request."""
        study = self.run.study
        recorded = study.trace.conversations_of(select(study.trace, self._filters, study.is_shown))
        return np.setdiff1d(recorded, self.run.trace.conversations_of(self.run.is_shown))

    def _not_replayed(self) -> list[str]:
        if not isinstance(self.run, ReplayedRun):
            return []
        trace, ours = self.run.trace, np.union1d(self.conversations, self._vanished)
        causes = {cause: trace.conversations.ending == ending for ending, cause in _ENDINGS.items()}
        was_stopped = self.run.study.trace.conversations.ending != Ending.FINISHED
        causes["stopped early in the recording"] = was_stopped & (
            trace.conversations.ending == Ending.FINISHED
        )
        causes["logged only totals, too little to replay"] = trace.is_totals_only
        return [
            f"{words.plural(int(flags[ours].sum()), 'conversation')} "
            f"({words.listed(trace.conversations.agent_type[ours[flags[ours]]].present())}) "
            f"{cause}, so the cost of the whole job is unknown."
            for cause, flags in causes.items()
            if flags[ours].any()
        ]
