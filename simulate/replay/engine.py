"""Hand the lifted work to the two loops, as arrays."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from operator import attrgetter

import numpy as np

from ctxsim.simulate.clients.policy import AS_RECORDED, Policy, Recording
from ctxsim.simulate.columns import Ints
from ctxsim.simulate.groups import at, numbered
from ctxsim.simulate.lift.prefixes import Prefixes
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.replay.policies import Points
from ctxsim.simulate.steps import arrays, loops
from ctxsim.simulate.steps.arrays import (
    Batch,
    Bins,
    CacheRules,
    Calls,
    ContextRules,
    Guesses,
    Steps,
    Tally,
    Threads,
)
from ctxsim.simulate.steps.runner import RUNNER
from ctxsim.simulate.terms import FIVE_MINUTES_S, HOUR_S
from ctxsim.simulate.trace import Cause, Kind

CACHE_FIELDS = attrgetter("model", "ttl_s", "summary_ttl_s", "min_cacheable_tokens", "bills_writes")
"""Of a `Policy`: all that the points of one batch must share."""

_CONTEXT_FIELDS = [name for name in ContextRules._fields if name in Policy._fields]
_ROOM_FIELDS = ("trigger_tokens", "limit_tokens", "follows_recording")
_KEPT_CACHE_RULES = 8
_PER_ROW = ("summary_before", "waited_ms")
_PER_CONVERSATION = ("ending", "delay_ms")
_NARROW: dict[str, type] = {
    **dict.fromkeys(("is_made", "cause", "kept_last_step", "stops_short"), np.int8),
    **dict.fromkeys(("snapshot", "previous", "summary_before"), np.int32),
}


class Engine:
    """Runs one piece of work under any number of policies.

    `work` is `recorded.work`, or the same rows counted by another tokenizer.
    """

    def __init__(self, work: Work, recorded: Recording, max_tool_bytes: int | None = None) -> None:
        self.work, self.recorded, self.max_tool_bytes = work, recorded, max_tool_bytes
        self.prefixes = Prefixes(work)
        self.subject = recorded.subjects.of_row
        self._spares: list[Calls] = []
        self._cache_rules = lru_cache(_KEPT_CACHE_RULES)(self._new_cache_rules)

    def run(self, context_rules: ContextRules, cache_rules: CacheRules, guesses: Guesses) -> Calls:
        calls, rules = self._blank_calls(), (context_rules, cache_rules)
        RUNNER.expect(len(self.work.rows))
        RUNNER.run(loops.replay, self.steps, self.threads, guesses, *rules, calls)
        return calls

    def sweep(
        self,
        points: Points,
        manual_row: int | None,
        guesses: Guesses,
        bins: Bins,
    ) -> tuple[Ints, Ints]:
        """The sums by bin, measure and point, and the endings by point and conversation."""
        context_rules = self.context_rules(points, manual_row)
        bin_count = 2 * arrays.BANDS * len(bins.long_tokens)
        sums = np.zeros((bin_count, arrays.MEASURES, len(points.number)), np.int64)
        endings = np.zeros((self.work.count, len(points.number)), np.int64)
        scratch = np.zeros(bin_count * arrays.MEASURES, np.int64), np.zeros(bin_count, np.int64)
        rules = context_rules, self.cache_rules(points.at(0))
        tally = Tally(sums.ravel(), endings.ravel(), *scratch)
        calls = self._spare_calls()
        outputs = calls, self._batch(context_rules, points), bins, tally
        RUNNER.run(loops.sweep, self.steps, self.threads, guesses, *rules, *outputs)
        self._spares.append(calls)
        return sums, endings.T

    def _spare_calls(self) -> Calls:
        """Fresh memory would take longer to touch than a small batch takes to run."""
        try:
            return self._spares.pop()
        except IndexError:
            return self._blank_calls()

    def prepare(self) -> tuple[Steps, Threads]:
        """Lift the work now, or threads that sweep would each do so."""
        return self.steps, self.threads

    def context_rules(self, points: Points, manual_row: int | None) -> ContextRules:
        policies = points.policies
        return ContextRules(
            subject=self.subject,
            point_start=np.zeros(1, np.int64),
            policy=points.number.ravel(),
            manual_row=arrays.NONE if manual_row is None else manual_row,
            **{
                name: np.fromiter(map(attrgetter(name), policies), np.int64, len(policies))
                for name in _CONTEXT_FIELDS
            },
        )

    def _batch(self, rules: ContextRules, points: Points) -> Batch:
        def ids(names: Iterable[str]) -> Ints:
            return numbered(map(attrgetter(*names), points.policies))[rules.policy]

        # A client that takes snapshots holds its own count against the trigger, not the prompt.
        room_tokens = np.minimum(rules.trigger_tokens, rules.limit_tokens)
        point_count, subject_count = points.number.shape
        return Batch(
            point_count,
            subject_count,
            *self._spans,
            rules_id=ids(_CONTEXT_FIELDS),
            room_tokens=(room_tokens * (1 - rules.takes_snapshot))[rules.policy],
            other_rules_id=ids(name for name in _CONTEXT_FIELDS if name not in _ROOM_FIELDS),
        )

    @cached_property
    def _spans(self) -> tuple[Ints, Ints]:
        conversation = self.work.conversation
        first = np.flatnonzero(
            np.diff(conversation, prepend=-1) | np.diff(self.subject, prepend=-1)
        )
        bounds = np.searchsorted(conversation[first], np.arange(self.work.count + 1))
        return bounds, self.subject[first]

    def cache_rules(self, policies: Sequence[Policy]) -> CacheRules:
        return self._cache_rules(tuple(map(CACHE_FIELDS, policies)))

    def _new_cache_rules(
        self, per_subject: tuple[tuple[str, int, int, int, bool], ...]
    ) -> CacheRules:
        work = self.work
        table = np.array([numbers for _, *numbers in per_subject], np.int64).reshape(-1, 4)
        turn_s, summary_s, min_cacheable_tokens, bills_writes = table.T.take(self.subject, axis=1)
        given_s = np.where(work.rows.kind == Kind.SUMMARY, summary_s, turn_s)
        ttl_s = np.where(given_s == AS_RECORDED, work.ttl_s, given_s)
        other_is_1h = self.recorded.other_bucket_is_1h[work.conversation]
        own_summary_s = np.where(work.is_main, np.where(other_is_1h, HOUR_S, FIVE_MINUTES_S), ttl_s)
        return CacheRules(
            ttl_s=ttl_s,
            summary_ttl_s=np.where(summary_s == AS_RECORDED, own_summary_s, summary_s),
            min_cacheable_tokens=min_cacheable_tokens,
            bills_writes=bills_writes,
            prefix_is_live=self.prefixes.is_live(ttl_s),
        )

    @cached_property
    def steps(self) -> Steps:
        work, rows = self.work, self.work.rows
        in_chain = np.where(work.is_compaction, arrays.COMPACTION, arrays.ASIDE)
        counts = self.recorded.counts(work)
        return Steps(
            row_count=len(rows),
            role=np.where(work.is_turn, arrays.TURN, in_chain),
            cause=rows.cause,
            previous=work.previous,
            previous_turn=work.previous_turn,
            next_turn=work.next_turn,
            gap_ms=work.gap_ms,
            after_prompt=work.after_prompt,
            switches_model=work.switches_model,
            prompt=work.prompt,
            cacheable=work.cacheable,
            output=rows.output_tokens,
            growth=work.growth,
            new_tokens=work.new_tokens,
            cut_tokens=work.cut_tokens(self.max_tool_bytes),
            recent_file_tokens=work.recent_file_tokens,
            kept_message_tokens=work.kept_message_tokens,
            snapshot_turn=work.snapshot_turn,
            count_permille=counts.permille,
            count_offset_tokens=counts.offset_tokens,
            reasoning_before=work.reasoning_before,
            earlier_reasoning=work.earlier_reasoning,
            permille_left=np.rint(1000 * work.share_left).astype(np.int64),
            warm_read=self._warm_read(),
            read=rows.cache_read_tokens,
            write_5m=rows.cache_write_5m_tokens,
            ttl_s=work.ttl_s,
            was_cold=work.was_cold,
            outlived_ttl=work.is_past_ttl & ~work.was_cold & (work.ttl_s > 0),
            prefix_was_live=self.prefixes.is_live(work.ttl_s),
            prefix_user_is_own=self.prefixes.last_user_is_own,
        )

    def _warm_read(self) -> Ints:
        work = self.work
        prefix = self.prefixes.tokens[work.conversation]
        is_new_context = (work.previous_turn < 0) | work.follows_compaction
        is_new_context |= work.switches_model | work.was_cut
        offered = np.where(is_new_context, prefix, work.previous_cacheable)
        offered = (offered * work.share_left).astype(np.int64)
        read = work.rows.cache_read_tokens
        return np.where(work.was_cold | (work.ttl_s == 0), np.maximum(offered, read), read)

    @cached_property
    def threads(self) -> Threads:
        work = self.work
        waiting_row, slack_ms = work.waits
        is_as_counted = at(work.prompt, work.first_turn) == at(
            self.recorded.work.prompt, work.first_turn
        )
        order = np.lexsort((work.rank, work.family))
        family_start = np.flatnonzero(np.diff(work.family[order], prepend=-1, append=-1))
        # A compaction may not happen in the replay, and yet the subagent after it still starts.
        spawner = work.spawned_by
        follows_summary = at(work.rows.cause, spawner) != Cause.NONE
        return Threads(
            family_count=len(family_start) - 1,
            order=order,
            family_start=family_start,
            first_row=work.first_row,
            stop_row=work.stop_row,
            origin=work.origin,
            spawned_by=np.where(follows_summary, at(work.previous_turn, spawner), spawner),
            waiting_row=waiting_row,
            slack_ms=slack_ms,
            opening_tokens=work.opening_tokens,
            prefix_tokens=self.prefixes.tokens,
            trigger_above=self.recorded.trigger_above,
            trigger_at_most=self.recorded.trigger_at_most * is_as_counted,
        )

    def _blank_calls(self) -> Calls:
        rows = len(self.work.rows)
        lengths = dict.fromkeys(_PER_ROW, rows) | dict.fromkeys(_PER_CONVERSATION, self.work.count)
        # Each row can gain one summary call. Pages that stay untouched cost no memory.
        shapes = ((lengths.get(n, 2 * rows), _NARROW.get(n, np.int64)) for n in Calls._fields)
        return Calls(*(np.zeros(length, dtype) for length, dtype in shapes))
