"""Hand the lifted work to the two loops, as arrays."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ctxsim.simulate.claude.policy import AS_RECORDED, Policy
from ctxsim.simulate.claude.recorded import Recorded
from ctxsim.simulate.columns import Ints
from ctxsim.simulate.groups import at
from ctxsim.simulate.prefixes import Prefixes
from ctxsim.simulate.steps import arrays, cache, context
from ctxsim.simulate.steps.arrays import CacheRules, Calls, ContextRules, Guesses, Steps, Threads
from ctxsim.simulate.steps.runner import RUNNER
from ctxsim.simulate.trace import FIVE_MINUTES_S, HOUR_S, Kind
from ctxsim.simulate.work import Work

_PER_ROW = ("summary_before", "waited_ms")
_PER_CONVERSATION = ("ending", "delay_ms")


class Engine:
    """Runs one piece of work under any number of policies.

    `work` is `recorded.work`, or the same rows counted by another tokenizer.
    """

    def __init__(self, work: Work, recorded: Recorded) -> None:
        self.work, self.recorded = work, recorded
        self.prefixes = Prefixes(work)
        self.subject = recorded.subjects[0]

    def run(self, context_rules: ContextRules, cache_rules: CacheRules, guesses: Guesses) -> Calls:
        calls = self._blank_calls()
        RUNNER.expect(len(self.work.rows))
        RUNNER.run(context, self.steps, self.threads, guesses, context_rules, calls)
        RUNNER.run(cache, self.steps, self.threads, cache_rules, calls)
        return calls

    def context_rules(self, policies: Sequence[Policy], manual_row: int | None) -> ContextRules:
        return ContextRules(
            policy=self.subject,
            manual_row=arrays.NONE if manual_row is None else manual_row,
            **{
                name: _column(policies, name)
                for name in ContextRules._fields
                if name in Policy._fields
            },
        )

    def cache_rules(self, policies: Sequence[Policy]) -> CacheRules:
        work = self.work
        turn_s, summary_s = (_column(policies, n)[self.subject] for n in ("ttl_s", "summary_ttl_s"))
        given_s = np.where(work.rows.kind == Kind.SUMMARY, summary_s, turn_s)
        ttl_s = np.where(given_s == AS_RECORDED, work.ttl_s, given_s)
        other_is_1h = self.recorded.other_bucket_is_1h[work.conversation]
        own_summary_s = np.where(work.is_main, np.where(other_is_1h, HOUR_S, FIVE_MINUTES_S), ttl_s)
        return CacheRules(
            ttl_s=ttl_s,
            summary_ttl_s=np.where(summary_s == AS_RECORDED, own_summary_s, summary_s),
            min_cacheable_tokens=_column(policies, "min_cacheable_tokens")[self.subject],
            prefix_is_live=self.prefixes.is_live(ttl_s),
        )

    @cached_property
    def steps(self) -> Steps:
        work, rows = self.work, self.work.rows
        in_chain = np.where(work.is_compaction, arrays.COMPACTION, arrays.ASIDE)
        return Steps(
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
            recent_file_tokens=work.recent_file_tokens,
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
        read = work.rows.cache_read_tokens
        return np.where(work.was_cold | (work.ttl_s == 0), np.maximum(offered, read), read)

    @cached_property
    def threads(self) -> Threads:
        work = self.work
        waiting_row, slack_ms = work.waits
        is_as_counted = at(work.prompt, work.first_turn) == at(
            self.recorded.work.prompt, work.first_turn
        )
        return Threads(
            order=work.order,
            first_row=work.first_row,
            stop_row=work.stop_row,
            origin=work.origin,
            spawned_by=work.spawned_by,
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
        return Calls(*(np.zeros(lengths.get(name, 2 * rows), np.int64) for name in Calls._fields))


def _column(policies: Sequence[Policy], name: str) -> Ints:
    return np.array([getattr(policy, name) for policy in policies], np.int64)
