"""What Codex and Copilot have in common.

Both log their window, compare a count of their own with a share of it, and summarise a snapshot of
the whole prompt.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ctxsim.simulate.clients.claude.trigger import Window
from ctxsim.simulate.clients.policy import AS_RECORDED, Policy, Recording, Subject, Subjects
from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.groups import group_max, group_min, latest_marked, number_groups
from ctxsim.simulate.lift.fading import GONE_AFTER_S
from ctxsim.simulate.models import Model, canonical_id
from ctxsim.simulate.scenario import Scenario, most_specific
from ctxsim.simulate.steps.arrays import NEVER
from ctxsim.simulate.terms import FIVE_MINUTES_S

COUNT_ERROR = 0.1
"""How far our count can be from a client's own, where it does not log that."""

_FIXED_UNIT_TOKENS = 100


@dataclass(frozen=True)
class Logged(Subject):
    window_tokens: int = 0  # 0 if the log does not say
    passed_tokens: int = 0  # the largest count at which its session did not compact
    compacted_tokens: int = (
        0  # the smallest at which it did; 0 if it never did, and then so is that
    )
    fixed_tokens: int = 0  # the system prompt and tools
    was_cached: bool = True
    is_synthetic: bool = False
    logs_writes: bool = False
    has_summary_text: bool = False  # its summaries are written by an ordinary request


class SnapshotRecording(Recording):
    @abstractmethod
    def checked_rows(self) -> tuple[Flags, Ints]:
        """The rows at which the client did not start to compact, and those at which it did."""

    @cached_property
    def counted_tokens(self) -> Ints:
        """Per row: what the client compared with its trigger just before it."""
        work, counts = self.work, self.counts(self.work)
        prompt = np.where(work.is_compaction, work.previous_prompt + work.growth, work.prompt)
        compaction = np.append(-1, latest_marked(work.is_compaction))[:-1]
        context_start = np.maximum(compaction, work.first_row[work.conversation])
        held = work.earlier_reasoning - work.reasoning_before[context_start]
        return np.asarray(prompt * counts.permille // 1000 + counts.offset_tokens + held.clip(0))

    @cached_property
    def automatic_compactions(self) -> Ints:
        work = self.work
        return np.flatnonzero(work.is_triggered)

    @cached_property
    def subjects(self) -> Subjects[Logged]:
        work, rows, table = self.work, self.work.rows, self.work.trace.conversations
        own = work.conversation
        facts = (
            rows.window_tokens,
            *self._trigger_bounds(),
            (work.opening_tokens // _FIXED_UNIT_TOKENS * _FIXED_UNIT_TOKENS)[own],
            work.ttl_s > 0,
            rows.is_synthetic,
            work.logs_writes,
            work.has_summary_text,
        )
        codes = (table.agent_type.codes[own], rows.model.codes, rows.version.codes)
        subject, examples = number_groups(*codes, *facts)
        distinct = [
            Logged(
                table.agent_type.at(own[row]),
                rows.model.at(row),
                rows.version.at(row),
                *(fact[row].item() for fact in facts),
            )
            for row in examples
        ]
        return Subjects(subject, distinct)

    def _trigger_bounds(self) -> tuple[Ints, Ints]:
        """Per row, from all of its session that had its window: subagents inherit the settings."""
        work, counted = self.work, self.counted_tokens
        session = work.trace.conversations.session.codes[work.conversation]
        group, examples = number_groups(session, work.rows.window_tokens)
        has_passed, compacted_rows = self.checked_rows()
        passed = group_max(group, counted * has_passed, len(examples))
        compacted = group_min(group[compacted_rows], counted[compacted_rows], len(examples), NEVER)
        has_compacted = compacted < NEVER
        return (passed * has_compacted)[group], (compacted * has_compacted)[group]

    def model_under(self, subject: Subject, scenario: Scenario) -> Model:
        book, given = self.work.book, most_specific(scenario.models, subject.agent_type)
        return book.model(book.resolve_alias(given) if given else subject.model)

    def policy(
        self, subject: Logged, scenario: Scenario, window: Window, before: Window, **rules: Any
    ) -> Policy:
        """`before` is the window that was recorded; `rules` are more fields of `Policy`."""
        book, model = self.work.book, self.model_under(subject, scenario)
        old_model = book.model(subject.model)
        is_new_model = model.id != old_model.id
        trigger, old_trigger = (w.trigger_tokens or NEVER for w in (window, before))
        ttl_s = FIVE_MINUTES_S if model.id.startswith("claude-") else GONE_AFTER_S
        is_cached = subject.was_cached or (scenario.is_whole and subject.is_synthetic)
        is_cached = is_cached if scenario.caching is None else scenario.caching
        is_new_cache = is_new_model or not subject.was_cached
        ttl_s = (ttl_s if is_new_cache else AS_RECORDED) * is_cached
        return Policy(
            model=model.id if is_new_model else subject.model,
            window=window,
            trigger_tokens=trigger,
            limit_tokens=window.limit_tokens,
            follows_recording=(trigger, window.limit_tokens) == (old_trigger, before.limit_tokens)
            and model.tokenizer_factor == old_model.tokenizer_factor,
            ttl_s=ttl_s,
            summary_ttl_s=ttl_s,
            min_cacheable_tokens=model.min_cacheable_tokens * is_new_cache,
            takes_snapshot=True,
            max_tool_bytes=scenario.max_tool_bytes,
            later_by_tokens=trigger - old_trigger,
            bills_writes=book.charges_for_writes(model.id) if is_new_cache else subject.logs_writes,
            **rules,
        )

    def notes(self, shown: Sequence[tuple[Any, Policy]], scenario: Scenario) -> Iterator[str]:
        for _, policy in shown:
            yield from self.setting_notes(policy, scenario)

    def setting_notes(self, policy: Policy, scenario: Scenario) -> Iterator[str]:
        """Those of the notes that do not depend on what was recorded."""
        model, tokens = canonical_id(policy.model), policy.window.window_tokens
        given = most_specific(scenario.windows, model)
        if isinstance(given, int) and given > tokens:
            yield f"The window is capped at {tokens:,}, the most that {model} takes."


def roundest(above: float, at_most: float, units: Sequence[int]) -> int:
    """The roundest number in this range, or in an empty range the finest one under its top."""
    rounded = [int(at_most // unit) * unit for unit in units]
    return next((number for number in rounded if number > above), rounded[-1])
