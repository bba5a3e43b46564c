"""The settings that a recording must have run under. Transcripts do not log them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctxsim.simulate.clients import policy
from ctxsim.simulate.clients.claude import versions
from ctxsim.simulate.clients.claude.resolve import Billing
from ctxsim.simulate.clients.claude.trigger import (
    ROLLOUT_WINDOW_TOKENS,
    reserve_tokens,
    window_in_force,
)
from ctxsim.simulate.columns import Flags, Ints, Labels
from ctxsim.simulate.groups import Numbering, at, group_max, group_min, group_sum, number_groups
from ctxsim.simulate.models import LONG_CONTEXT_TOKENS, Model
from ctxsim.simulate.steps.arrays import NEVER
from ctxsim.simulate.trace import Kind

# The client compares its own estimate of the unsent messages. As a share of their true size:
_LEAST_ESTIMATE, _LOW_ESTIMATE, _EXACT_ESTIMATE, _MOST_ESTIMATE = 0.5, 0.95, 1.0, 1.25
_SURE_SHARE = 0.99  # real clients send prompts a little past their trigger
_ROUND_WINDOWS = (100_000, 50_000, 10_000, 1_000)


@dataclass(frozen=True)
class Subject(policy.Subject):
    """A window of 0 is one that nothing shows was set."""

    parent_model: str
    ran_past_default: bool  # so it had the `[1m]` suffix, or auto-compact off
    ran_past_rollout: bool
    session_window: int
    own_window: int  # a subagent's, where it compacted earlier than its session explains
    own_window_is_proven: bool  # its main conversation ran past that point without compacting
    was_cached: bool
    other_bucket_is_1h: bool


class Recorded(policy.Recording):
    @cached_property
    def eras(self) -> Labels:
        return self.work.rows.version.rename(versions.era)

    @cached_property
    def _passed_check(self) -> Flags:
        """Turns before which the client compared its count with the trigger, and went on."""
        work = self.work
        was_checked = work.is_turn & ~work.follows_compaction & ~work.switches_model
        is_past_second = at(work.previous_turn, work.previous_turn, -1) >= 0
        return np.asarray(was_checked & is_past_second & (work.growth >= 0))

    @cached_property
    def _surely_passed(self) -> Ints:
        """Per row: a count that the client surely reached there without compacting."""
        return (_SURE_SHARE * self._count(_LEAST_ESTIMATE) * self._passed_check).astype(np.int64)

    def _count(self, share_of_new: float) -> Ints:
        work = self.work
        new_tokens = (share_of_new * work.new_tokens).astype(np.int64)
        return work.previous_prompt + np.minimum(work.previous_output, work.growth) + new_tokens

    @cached_property
    def trigger_above(self) -> Ints:
        """Per conversation: its trigger was probably above this."""
        passed = self._count(_LOW_ESTIMATE) * self._passed_check
        return group_max(self.work.conversation, passed, self.work.count)

    @cached_property
    def trigger_surely_above(self) -> Ints:
        return group_max(self.work.conversation, self._surely_passed, self.work.count)

    @cached_property
    def trigger_at_most(self) -> Ints:
        """Per conversation; 0 if it never compacted of its own accord."""
        return self._least_count_compacted(_EXACT_ESTIMATE)

    @cached_property
    def trigger_surely_at_most(self) -> Ints:
        return self._least_count_compacted(_MOST_ESTIMATE)

    def _least_count_compacted(self, share_of_new: float) -> Ints:
        work, auto = self.work, self.work.is_triggered
        least = group_min(
            work.conversation[auto], self._count(share_of_new)[auto], work.count, NEVER
        )
        return np.where(least == NEVER, 0, least)

    @cached_property
    def _compacted(self) -> dict[int, tuple[Model, str]]:
        """The model and version at each conversation's last automatic compaction."""
        work = self.work
        return {
            work.conversation[row]: (work.book.model(work.rows.model.at(row)), self.eras.at(row))
            for row in np.flatnonzero(self.work.is_triggered)
        }

    def _fits(self, conversation: int, trigger: int | None) -> bool:
        above = self.trigger_surely_above[conversation]
        return bool(trigger and above < trigger <= self.trigger_surely_at_most[conversation])

    @cached_property
    def defaults(self) -> policy.Defaults:
        window = self.assumptions.default_window or self._default_window()
        return policy.Defaults(window, self.billing)

    @cached_property
    def billing(self) -> Billing:
        return self.assumptions.billing or self._billing()

    def _default_window(self) -> int:
        """400K if a conversation compacted there, and none has run past that point since."""
        started_ms = self.work.started_ms
        shown_ms = [
            started_ms[conversation]
            for conversation, (model, version) in self._compacted.items()
            if versions.has(versions.WINDOW_ROLLOUT, version)
            and self._fits(conversation, ROLLOUT_WINDOW_TOKENS - reserve_tokens(model))
        ]
        denied_ms = started_ms[self.trigger_surely_above >= ROLLOUT_WINDOW_TOKENS]
        is_in_rollout = max(shown_ms, default=-1) > denied_ms.max(initial=-1)
        return ROLLOUT_WINDOW_TOKENS if is_in_rollout else LONG_CONTEXT_TOKENS

    def _billing(self) -> Billing:
        """A subscription if most of what main conversations wrote was for an hour."""
        work = self.work
        counts = work.is_main & ~work.trace.conversations.uses_api_key[work.conversation]
        hour, short = work.rows.cache_write_1h_tokens, work.rows.cache_write_5m_tokens
        return "subscription" if hour[counts].sum() > short[work.is_main].sum() else "api"

    @cached_property
    def window(self) -> Ints:
        """Per conversation: the roundest window that explains where it compacted.

        0 if it never did, or if its default explains it.
        """
        windows = np.zeros(self.work.count, np.int64)
        for conversation, (model, version) in self._compacted.items():
            default = self.default_window_of(version)
            if not any(
                self._fits(conversation, window.trigger_tokens or window.limit_tokens)
                for window in (
                    window_in_force(model, version=version, default_window=d, extended=extended)
                    for d in (default, None)
                    for extended in (False, True)
                )
            ):
                windows[conversation] = self._roundest(conversation, reserve_tokens(model, version))
        return np.where(self.trigger_at_most > 0, windows, self.work.inherited(windows))

    def default_window_of(self, version: str) -> int | None:
        return self.defaults.window if versions.has(versions.WINDOW_ROLLOUT, version) else None

    def _roundest(self, conversation: int, reserve: int) -> int:
        bounds = (
            (self.trigger_above, self.trigger_at_most),
            (self.trigger_surely_above, self.trigger_surely_at_most),
        )
        fitting = (
            window
            for above, at_most in bounds
            for unit in _ROUND_WINDOWS
            if (window := (at_most[conversation] + reserve) // unit * unit) - reserve
            > above[conversation]
        )
        return int(next(fitting, self.trigger_at_most[conversation] + reserve))

    @cached_property
    def _main_of(self) -> Ints:
        """Per conversation: its session's main conversation."""
        table = self.work.trace.conversations
        main_of_session = np.full(len(table.session.values), -1)
        main_of_session[table.session.codes[table.is_main]] = np.flatnonzero(table.is_main)
        return main_of_session[table.session.codes]

    @cached_property
    def other_bucket_is_1h(self) -> Flags:
        """Per conversation: its session set 1h for every subagent, not for one type alone."""
        work, table = self.work, self.work.trace.conversations
        session, sessions = table.session.codes.astype(np.int64), len(table.session.values)
        wrote_1h = work.rows.cache_write_1h_tokens > 0
        by_summary = work.conversation[wrote_1h & work.is_main & (work.rows.kind == Kind.SUMMARY)]
        agents = np.unique(work.conversation[wrote_1h & ~work.is_main])
        one_per_type = agents[number_groups(session[agents], table.agent_type.codes[agents])[1]]
        is_1h = np.bincount(session[one_per_type], minlength=sessions) > 1
        is_1h[session[by_summary]] = True
        return is_1h[session]

    def _ran_past(self, default_window: int | None) -> Flags:
        """Per row: its conversation, on its model, went past the trigger that this default gives.

        A summary call proves nothing: it is sent because the trigger was reached.
        """
        work = self.work
        group, examples = number_groups(work.rows.model.codes, self.eras.codes)
        windows = [
            window_in_force(
                work.book.model(work.rows.model.at(row)),
                version=self.eras.at(row),
                default_window=default_window,
            )
            for row in examples
        ]
        triggers = np.array([w.trigger_tokens or w.limit_tokens for w in windows], np.int64)
        limits = np.array([w.limit_tokens for w in windows], np.int64)
        is_past = (self._surely_passed >= triggers[group]) | (work.prompt >= limits[group])
        stay, stays = number_groups(work.conversation, work.rows.model.codes)
        return (group_sum(stay, is_past & work.is_turn, len(stays)) > 0)[stay]

    def _spawner_types(self) -> tuple[Ints, list[tuple[str, ...]]]:
        """Per conversation: the number of its line of subagents above it. Then those lines."""
        work, table = self.work, self.work.trace.conversations
        is_nested = (work.parent >= 0) & ~table.is_main[work.parent]
        line_of: dict[int, tuple[str, ...]] = {}
        lines = Numbering[tuple[str, ...]]()
        numbers = np.full(work.count, lines.number(()), np.int64)
        for nested in work.order[is_nested[work.order]]:  # parents come first
            parent = work.parent[nested]
            line_of[nested] = (*line_of.get(parent, ()), table.agent_type.at(parent))
            numbers[nested] = lines.number(line_of[nested])
        return numbers, lines.values

    @cached_property
    def subjects(self) -> policy.Subjects[Subject]:
        work, table, own = self.work, self.work.trace.conversations, self.work.conversation
        session_window = at(self.window, self._main_of)
        is_explained = (self.window == session_window) | (self.window == 0)
        is_explained |= (session_window > 0) & (
            at(self.trigger_surely_above, self._main_of) < self.trigger_at_most
        )
        own_window = np.where(is_explained, 0, self.window)
        is_proven = at(self.trigger_surely_above, self._main_of) >= self.trigger_at_most
        models = work.rows.model
        spawner_model = at(models.codes.astype(np.int64), work.spawned_by, -1)
        facts = (
            self._ran_past(None),
            self._ran_past(ROLLOUT_WINDOW_TOKENS),
            session_window[own],
            own_window[own],
            (is_proven & (own_window > 0))[own],
            work.ttl_s > 0,
            self.other_bucket_is_1h[own],
        )
        line, lines = self._spawner_types()
        who = (table.agent_type.codes[own], models.codes, spawner_model[own], line[own])
        subject, examples = number_groups(*who, self.eras.codes, *facts)
        distinct = [
            Subject(
                table.agent_type.at(own[row]),
                models.at(row),
                self.eras.at(row),
                models.values[spawner_model[own[row]]] if spawner_model[own[row]] >= 0 else "",
                *(fact[row].item() for fact in facts),
                spawner_types=lines[line[own[row]]],
            )
            for row in examples
        ]
        return policy.Subjects(subject, distinct)
