"""Lift a recording into the work it did, which does not depend on settings."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ctxsim.simulate.clients import client_named
from ctxsim.simulate.clients.policy import Client
from ctxsim.simulate.columns import Flags, Floats, Ints
from ctxsim.simulate.groups import (
    at,
    earliest_marked,
    first_known,
    group_median,
    group_sum,
    latest_marked,
    number_groups,
)
from ctxsim.simulate.lift import fading
from ctxsim.simulate.lift.chain import Chain
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.price_book import PriceBook
from ctxsim.simulate.terms import CLIENT_BYTES_PER_TOKEN, FIVE_MINUTES_S, HOUR_S
from ctxsim.simulate.trace import Kind, Trace

# Medians over public transcripts; the byte figures are for the tokenizer before Opus 4.7.
TOOL_BYTES_PER_TOKEN = 3.16
PROSE_BYTES_PER_TOKEN = 3.4
MAIN_OPENING_TOKENS = 34_000
SUBAGENT_OPENING_TOKENS = 15_500

SUMMARY_WRAPPER_BYTES = 700
UNCACHED_TAIL_TOKENS = 3  # what follows the last cache breakpoint
REATTACHED_FILES = 5
REATTACHED_FILE_TOKENS = 5_000
REWRITTEN = "messages_changed"  # the cause of a miss whose history was changed
_LARGE_STEP_BYTES = 4_000
_FORK_FACTOR = 3
_PLAUSIBLE_SUMMARY_TOKENS = (200, 12_000)


class Work(Chain):
    """Columns per row unless they say otherwise, each worked out when first used."""

    def __init__(self, trace: Trace, book: PriceBook) -> None:
        super().__init__(trace)
        self.book = book
        self.prompt = self.rows.prompt_tokens

    def of_client(self, trait: Callable[[Client], int]) -> Ints:
        """Per conversation."""
        clients = self.trace.conversations.client
        return clients.map(lambda name: trait(client_named(name)), np.int64)

    @cached_property
    def takes_snapshot(self) -> Flags:
        return (self.of_client(lambda client: client.takes_snapshot) > 0)[self.conversation]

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
        large = np.flatnonzero((self.result_bytes >= _LARGE_STEP_BYTES) & ~self.follows_compaction)
        size_bytes = self.result_bytes[large]
        tokens = self.prompt[large] - self.previous_prompt[large] - self.previous_output[large]
        is_plausible = (size_bytes > 1.5 * tokens) & (size_bytes < 6 * tokens)

        def total(values: Floats | Ints) -> Floats:
            sums = group_sum(self.conversation[large], values * is_plausible, self.count)
            return sums.repeat(self.stop_row - self.first_row)

        # One typical step is counted in, so that a conversation with no large step has a figure.
        typical_tokens = _LARGE_STEP_BYTES / TOOL_BYTES_PER_TOKEN * self.tokenizer_factor
        return (total(size_bytes) + _LARGE_STEP_BYTES) / (total(tokens) + typical_tokens)

    @cached_property
    def growth(self) -> Ints:
        """What the prompt gained since the previous turn, had no compaction come between.

        Across a compaction the prompt that was never sent is known only from the client's own
        count, which sizes the unsent messages too low.
        """
        growth, rows = self.prompt - self.previous_prompt, np.flatnonzero(self.is_compaction)
        output = self.previous_output[rows]
        unsent = (self.rows.tokens_before[rows] - self.previous_prompt[rows] - output).clip(min=0)
        unsent = unsent * CLIENT_BYTES_PER_TOKEN / self.bytes_per_token[rows]
        growth[rows] = output + unsent.astype(np.int64)
        after = np.flatnonzero(self.follows_compaction)
        growth[after] = growth[self.previous[after]]
        growth[self.previous_turn < 0] = 0
        return growth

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

    @cached_property
    def reasoning_before(self) -> Ints:
        """A running total over the whole trace, of which only differences mean anything."""
        tokens = self.rows.reasoning_tokens * self.is_turn
        return np.cumsum(tokens) - tokens

    @cached_property
    def earlier_reasoning(self) -> Ints:
        """`reasoning_before` at the user prompt that the previous turn was still answering."""
        opens = self.rows.after_prompt & self.is_turn
        opens |= np.diff(self.conversation, prepend=-1) != 0
        before = np.maximum(np.arange(len(opens)) - 1, self.first_row[self.conversation])
        return self.reasoning_before[latest_marked(opens)[before]]

    # What a compaction leaves

    @cached_property
    def summary_tokens(self) -> Ints:
        """Of each recorded compaction's summary; 0 if the log does not show it."""
        shown = self._logged_summary_tokens
        is_hidden = self.is_compaction & self.takes_snapshot & (shown == 0)
        if not is_hidden.any():
            return shown
        # Such a client adds little else to the first prompt, so the next prompt gives it away.
        left = at(self.prompt - self.kept_message_tokens, self.next_turn) - self.kept_step_tokens
        left -= self.opening_tokens[self.conversation]
        least, most = _PLAUSIBLE_SUMMARY_TOKENS
        return np.where(is_hidden & (left >= least) & (left <= most), left, shown)

    @cached_property
    def _logged_summary_tokens(self) -> Ints:
        rows, tokens = self.rows.view(self.is_compaction), np.zeros(len(self.rows), np.int64)
        text_bytes = np.maximum(rows.summary_bytes - SUMMARY_WRAPPER_BYTES, rows.summary_bytes // 2)
        from_text = text_bytes / PROSE_BYTES_PER_TOKEN * self.tokenizer_factor[self.is_compaction]
        is_logged = ~rows.is_estimated & ~rows.output_is_stub
        tokens[self.is_compaction] = np.where(is_logged, rows.output_tokens, from_text)
        return tokens

    @cached_property
    def opening_tokens(self) -> Ints:
        """Per conversation: the first prompt without the message that opened it."""
        table, first = self.trace.conversations, self.first_turn
        first_prompt = at(self.prompt, first)
        message = (table.first_message_bytes / self.bytes_per_token[first]).astype(np.int64)
        own = np.maximum(first_prompt - message, first_prompt // 10)
        leading_summary = at(self._logged_summary_tokens, at(self.previous, first, -1))
        own = np.where(leading_summary > 0, np.maximum(first_prompt - leading_summary, 0), own)

        is_fresh = (first >= 0) & ~table.starts_midway & (table.continues_key == 0)
        if self.takes_snapshot.any() and is_fresh.any():
            # A table does not say which of its threads are forks, but their first prompt does.
            is_from_table = (table.first_message_bytes == 0) & self.takes_snapshot[first]
            is_fresh &= ~(is_from_table & (own > _FORK_FACTOR * np.median(own[is_fresh])))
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
    def has_summary_text(self) -> Flags:
        """Whether summaries are logged as text: its conversation's, or else most of the trace's."""
        vote = np.where(self.rows.summary_bytes > 0, 1, -1) * self.is_compaction
        own = group_sum(self.conversation, vote * self.takes_snapshot, self.count)
        return (np.where(own != 0, own, own.sum()) > 0)[self.conversation]

    @cached_property
    def kept_step_tokens(self) -> Ints:
        """Of each recorded compaction: the steps that stayed as they were."""
        pending = at(self.growth, self.next_turn)
        since = self.previous_prompt - at(self.prompt, self.snapshot_turn) + pending
        return np.where(self.snapshot_turn >= 0, since, pending * self.rows.kept_last_step)

    @cached_property
    def kept_message_tokens(self) -> Ints:
        """What a compaction would keep of the user's messages up to each row."""
        if not self.takes_snapshot.any():
            return np.zeros(len(self.rows), np.int64)
        table, own = self.trace.conversations, self.conversation
        running = np.cumsum(self.rows.message_bytes)
        size_bytes = running - at(running, self.first_turn)[own] + table.first_message_bytes[own]
        most = self.of_client(lambda client: client.kept_message_tokens)[own]
        return (size_bytes / self.bytes_per_token).astype(np.int64).clip(0, most)

    def cut_tokens(self, max_tool_bytes: int | None) -> Ints:
        """What each turn would lose of its new tool results, were none of them larger than this."""
        if max_tool_bytes is None:
            return np.zeros(len(self.rows), np.int64)
        results = self.trace.tool_results
        excess = (results.size_bytes - max_tool_bytes).clip(min=0)
        cut_bytes = group_sum(results.request, excess, len(self.rows))
        # A step's growth may hold more than its results, but their share of it is a ceiling.
        at_most = self.new_tokens * cut_bytes / np.maximum(self.result_bytes, 1)
        cut = np.minimum(cut_bytes / self.bytes_per_token, at_most).astype(np.int64)
        return np.where(self.is_compaction, at(cut, self.next_turn), cut)

    @cached_property
    def recent_file_tokens(self) -> Ints:
        """The small ones among the last files read before each row, which older clients resend."""
        results = self.trace.tool_results
        reads = results.take(results.tool.equals("Read"))
        tokens = (reads.size_bytes / self.bytes_per_token[reads.request]).astype(np.int64)
        running = np.append(0, np.cumsum(tokens * (tokens <= REATTACHED_FILE_TOKENS)))
        own_reads = np.bincount(reads.request, minlength=len(self.rows))
        stop = np.cumsum(own_reads) - own_reads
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
        ttl_s = np.where(own > 0, own, ttl_s)
        if not self.takes_snapshot.any():
            return ttl_s
        # With no writes logged, a lone request that read nothing does not show caching to be off.
        is_lone = (self.stop_row - self.first_row == 1)[self.conversation] & ~rows.is_synthetic
        is_on = self.takes_snapshot & ((ttl_s > 0) | is_lone)
        return np.where(is_on, np.where(self.fades, fading.GONE_AFTER_S, FIVE_MINUTES_S), ttl_s)

    @cached_property
    def fades(self) -> Flags:
        """Its cache has no TTL, and holds less the longer it waits."""
        is_claude = self.rows.model.map(lambda m: canonical_id(m).startswith("claude-"), np.bool_)
        is_automatic = self.of_client(lambda client: client.has_automatic_cache) > 0
        return np.asarray(is_automatic[self.conversation] & ~is_claude)

    @cached_property
    def share_left(self) -> Floats:
        """How much of the previous turn's entry a fading cache would still hold; else 1."""
        if not self.fades.any():
            return np.ones(len(self.rows))
        gap_ms = np.where(self.follows_compaction, at(self.gap_ms, self.previous), self.gap_ms)
        return np.where(self.fades, fading.share_left(gap_ms), 1)

    @cached_property
    def logs_writes(self) -> Flags:
        """If not, what is cached for the first time counts as uncached input."""
        if not self.takes_snapshot.any():
            return np.ones(len(self.rows), np.bool_)
        rows = self.rows
        group, examples = number_groups(self.conversation, rows.model.codes)
        written = rows.cache_write_5m_tokens + rows.cache_write_1h_tokens
        has_written: Flags = group_sum(group, written, len(examples)) > 0
        return np.asarray(has_written[group] | ~self.takes_snapshot)

    @cached_property
    def is_main(self) -> Flags:
        return self.trace.conversations.is_main[self.conversation]

    @cached_property
    def cacheable(self) -> Ints:
        """The prompt up to its last cache breakpoint, or where that would be with caching on."""
        tail = np.where(self.ttl_s > 0, self.rows.input_tokens, UNCACHED_TAIL_TOKENS)
        if not self.logs_writes.all():
            past_block = np.minimum(self.prompt % fading.BLOCK_TOKENS, self.rows.input_tokens)
            tail = np.where(self.logs_writes, tail, past_block * self.fades)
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
