"""Lift a recording into the work it did, which does not depend on settings."""

from functools import cached_property

import numpy as np

from ctxsim.simulate.chain import Chain
from ctxsim.simulate.columns import Flags, Floats, Ints
from ctxsim.simulate.groups import (
    at,
    earliest_marked,
    first_known,
    group_median,
    group_sum,
    latest_marked,
)
from ctxsim.simulate.prices import PriceBook
from ctxsim.simulate.trace import FIVE_MINUTES_S, HOUR_S, Kind, Trace

# Medians over public transcripts; the byte figures are for the tokenizer before Opus 4.7.
TOOL_BYTES_PER_TOKEN = 3.16
PROSE_BYTES_PER_TOKEN = 3.4
MAIN_OPENING_TOKENS = 34_000
SUBAGENT_OPENING_TOKENS = 15_500

CLIENT_BYTES_PER_TOKEN = 4  # how the client sizes unsent messages in a compaction's own count
SUMMARY_WRAPPER_BYTES = 700
UNCACHED_TAIL_TOKENS = 3  # what follows the last cache breakpoint
REATTACHED_FILES = 5
REATTACHED_FILE_TOKENS = 5_000
REWRITTEN = "messages_changed"  # the cause of a miss whose history was changed
_LARGE_STEP_BYTES = 4_000


class Work(Chain):
    """Columns per row unless they say otherwise, each worked out when first used."""

    def __init__(self, trace: Trace, book: PriceBook) -> None:
        super().__init__(trace)
        self.book = book
        self.prompt = self.rows.prompt_tokens

    # How the context grew

    @cached_property
    def tokenizer_factor(self) -> Floats:
        return self.rows.model.map(lambda name: self.book.model(name).tokenizer_factor, np.float64)

    @cached_property
    def previous_prompt(self) -> Ints:
        return at(self.prompt, self.previous_turn)

    @cached_property
    def previous_output(self) -> Ints:
        return at(self.rows.output_tokens, self.previous_turn)

    @cached_property
    def result_bytes(self) -> Floats:
        """Of the tool results that each row was the first to send."""
        results = self.trace.tool_results
        return group_sum(results.request, results.size_bytes, len(self.rows))

    @cached_property
    def bytes_per_token(self) -> Floats:
        """Of tool results, measured on each conversation's own large steps."""
        size_bytes = self.result_bytes
        tokens = self.prompt - self.previous_prompt - self.previous_output
        is_plausible = (size_bytes > 1.5 * tokens) & (size_bytes < 6 * tokens)
        usable = is_plausible & (size_bytes >= _LARGE_STEP_BYTES) & ~self.follows_compaction

        def total(values: Floats | Ints) -> Floats:
            sums = group_sum(self.conversation[usable], values[usable], self.count)
            return sums[self.conversation]

        # One typical step is counted in, so that a conversation with no large step has a figure.
        typical_tokens = _LARGE_STEP_BYTES / TOOL_BYTES_PER_TOKEN * self.tokenizer_factor
        return (total(size_bytes) + _LARGE_STEP_BYTES) / (total(tokens) + typical_tokens)

    @cached_property
    def growth(self) -> Ints:
        """What the prompt gained since the previous turn, had no compaction come between.

        Across a compaction the prompt that was never sent is known only from the client's own
        count, which sizes the unsent messages too low.
        """
        unsent = self.rows.tokens_before - self.previous_prompt - self.previous_output
        unsent = np.maximum(unsent, 0) * CLIENT_BYTES_PER_TOKEN / self.bytes_per_token
        pending = self.previous_output + unsent.astype(np.int64)
        growth = np.where(self.is_compaction, pending, self.prompt - self.previous_prompt)
        growth = np.where(self.follows_compaction, at(pending, self.previous), growth)
        return np.where(self.previous_turn >= 0, growth, 0)

    @cached_property
    def new_tokens(self) -> Ints:
        """The part of the growth that the model did not write: tool results and prompts."""
        return (self.growth - self.previous_output).clip(min=0)

    @cached_property
    def after_prompt(self) -> Flags:
        """For a compaction, whether the turn that it made room for follows a user prompt."""
        return np.where(self.next_turn >= 0, self.rows.after_prompt[self.next_turn], False)

    @cached_property
    def switches_model(self) -> Flags:
        model = self.rows.model.codes
        return np.where(self.previous_turn >= 0, model != model[self.previous_turn], False)

    @cached_property
    def was_cut(self) -> Flags:
        """The context lost so much of its history that it would miss at any TTL."""
        is_said_to = self.rows.is_synthetic & self.rows.miss_cause.equals(REWRITTEN)
        return np.asarray(is_said_to | (10 * self.growth < -self.previous_prompt))

    # What a compaction leaves

    @cached_property
    def summary_tokens(self) -> Ints:
        """Of each recorded compaction's summary; 0 if the log does not show it."""
        rows = self.rows
        text_bytes = np.maximum(rows.summary_bytes - SUMMARY_WRAPPER_BYTES, rows.summary_bytes // 2)
        from_text = (text_bytes / PROSE_BYTES_PER_TOKEN * self.tokenizer_factor).astype(np.int64)
        is_logged = ~rows.is_estimated & ~rows.output_is_stub
        return np.where(is_logged, rows.output_tokens, from_text) * self.is_compaction

    @cached_property
    def opening_tokens(self) -> Ints:
        """Per conversation: the first prompt without the message that opened it."""
        table, first = self.trace.conversations, self.first_turn
        first_prompt = at(self.prompt, first)
        message = (table.first_message_bytes / self.bytes_per_token[first]).astype(np.int64)
        own = np.maximum(first_prompt - message, first_prompt // 10)
        leading_summary = at(self.summary_tokens, at(self.previous, first, -1))
        own = np.where(leading_summary > 0, np.maximum(first_prompt - leading_summary, 0), own)

        is_fresh = (first >= 0) & ~table.starts_midway & (table.continues_key == 0)
        kinds = table.agent_type.codes.astype(np.int64)
        typical = first_known(
            group_median(kinds[is_fresh], own[is_fresh], len(table.agent_type.values))[kinds],
            np.where(table.is_main, MAIN_OPENING_TOKENS, SUBAGENT_OPENING_TOKENS).astype(
                np.float64
            ),
        )
        ceiling = np.where(leading_summary > 0, 2 * typical, typical)
        return self.inherited(np.where(is_fresh, own, np.minimum(own, ceiling)))

    def inherited(self, per_conversation: Ints) -> Ints:
        """The same, but a fork has the value of the conversation that it was forked from."""
        values = per_conversation.copy()
        for fork in self.order[self.origin[self.order] >= 0]:
            values[fork] = values[self.conversation[self.origin[fork]]]
        return values

    @cached_property
    def recent_file_tokens(self) -> Ints:
        """The small ones among the last files read before each row, which older clients resend."""
        results = self.trace.tool_results
        reads = results.take(results.tool.equals("Read"))
        tokens = (reads.size_bytes / self.bytes_per_token[reads.request]).astype(np.int64)
        running = np.append(0, np.cumsum(tokens * (tokens <= REATTACHED_FILE_TOKENS)))
        stop = np.searchsorted(reads.request, np.arange(len(self.rows)))
        own_start = np.searchsorted(reads.request, self.first_row)[self.conversation]
        return np.asarray(running[stop] - running[np.maximum(stop - REATTACHED_FILES, own_start)])

    # How the cache was used

    @cached_property
    def ttl_s(self) -> Ints:
        """The TTL that each call had: its own write's, else a neighbour's. 0 with caching off."""
        rows = self.rows
        own = np.where(rows.cache_write_5m_tokens > 0, FIVE_MINUTES_S, 0)
        own = np.where(rows.cache_write_1h_tokens > 0, HOUR_S, own)
        wrote = (own > 0) & self.is_turn
        before, after = latest_marked(wrote), earliest_marked(wrote)
        after = np.where(after < self.stop_row[self.conversation], after, -1)
        nearest = np.where(before >= self.first_row[self.conversation], before, after)
        has_read = group_sum(self.conversation, rows.cache_read_tokens, self.count) > 0
        unseen = np.where(has_read[self.conversation], FIVE_MINUTES_S, 0)
        ttl_s = np.where(nearest >= 0, own[nearest], unseen)
        is_main_summary = self.is_main & (rows.kind == Kind.SUMMARY)
        ttl_s = np.where(is_main_summary & (ttl_s > 0), FIVE_MINUTES_S, ttl_s)
        return np.where(own > 0, own, ttl_s)

    @cached_property
    def is_main(self) -> Flags:
        return self.trace.conversations.is_main[self.conversation]

    @cached_property
    def cacheable(self) -> Ints:
        """The prompt up to its last cache breakpoint, or where that would be with caching on."""
        tail = np.where(self.ttl_s > 0, self.rows.input_tokens, UNCACHED_TAIL_TOKENS)
        return np.maximum(self.prompt - tail, 0)

    @cached_property
    def previous_cacheable(self) -> Ints:
        return at(self.cacheable, self.previous_turn)

    @cached_property
    def is_past_ttl(self) -> Flags:
        return self.gap_ms >= 1000 * at(self.ttl_s, self.previous_turn)

    @cached_property
    def was_cold(self) -> Flags:
        """The conversation had nothing of its own in the cache, and time alone explains that."""
        read = self.rows.cache_read_tokens
        offered = np.where(self.follows_compaction, 1, self.previous_cacheable)
        missed = 10 * read < 9 * offered
        changed = self.rows.miss_cause.map(lambda cause: cause.endswith("_changed"), np.bool_)
        has_other_cause = self.switches_model | changed | self.was_cut
        return np.asarray((self.previous_turn < 0) | (self.is_past_ttl & missed & ~has_other_cause))
