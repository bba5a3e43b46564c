"""Complete a recording with what its log leaves out: summary calls, and which ones were idle."""

from dataclasses import replace

import numpy as np

from ctxsim.simulate.clients import client_named, clients_of
from ctxsim.simulate.clients.claude import versions
from ctxsim.simulate.columns import Ints
from ctxsim.simulate.groups import at
from ctxsim.simulate.lift.estimates import summary_estimate
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.price_book import PriceBook
from ctxsim.simulate.scenario import Assumptions
from ctxsim.simulate.steps.context import INSTRUCTION_TOKENS, summary_call
from ctxsim.simulate.terms import HOUR_S
from ctxsim.simulate.trace import TOKEN_COLUMNS, Cause, Trace

_IDLE_FROM_MS, _IDLE_TO_MS = 50 * 60_000, 65 * 60_000
_TURN_FOLLOWS_WITHIN_MS = 30_000


def complete(trace: Trace, book: PriceBook, given: Assumptions) -> Trace:
    rows = trace.requests
    if not rows.cause.any():
        return trace
    work = Work(trace, book)
    for each in clients_of(trace):
        if (rows := each.recording(work, given).completed()) is not work.rows:
            work = Work(replace(trace, requests=rows), book)
    cause = _causes(work)
    unlogged = np.flatnonzero(rows.is_estimated & (rows.prompt_tokens == 0))
    client = trace.conversations.client.rename(lambda name: client_named(name).name)
    client = client[rows.conversation]
    typical = {
        each.name: summary_estimate(work, given, client.equals(each.name), each).likely
        for each in clients_of(trace)
    }
    columns = {name: getattr(rows, name).copy() for name in TOKEN_COLUMNS}
    for row in unlogged.tolist():
        measured = work.summary_tokens[row] if given.summary_tokens is None else 0
        prompt_usage = _snapshot_usage if work.takes_snapshot[row] else _prompt_usage
        usage = (*prompt_usage(work, row, cause[row]), measured or typical[client.at(row)])
        for name, tokens in zip(TOKEN_COLUMNS, usage, strict=True):
            columns[name][row] = tokens
    return replace(trace, requests=replace(rows, cause=cause, **columns))


def _causes(work: Work) -> Ints:
    """An idle compaction comes just under an hour after the last turn, and nobody waits for it."""
    rows, cause = work.rows, work.rows.cause.copy()
    auto = np.flatnonzero((cause == Cause.AUTO) & work.is_main & ~work.takes_snapshot)
    pause_ms = rows.end_ms[auto] - at(rows.start_ms, work.previous_turn[auto])
    next_ms = at(rows.start_ms, work.next_turn[auto], missing=np.iinfo(np.int64).max)
    is_idle = rows.version[auto].map(lambda v: versions.has(versions.IDLE_COMPACTION, v), np.bool_)
    is_idle &= (pause_ms >= _IDLE_FROM_MS) & (pause_ms <= _IDLE_TO_MS)
    is_idle &= next_ms - rows.end_ms[auto] > _TURN_FOLLOWS_WITHIN_MS
    cause[auto[is_idle]] = Cause.IDLE
    return cause


def _snapshot_usage(work: Work, row: int, cause: int) -> tuple[int, int, int, int]:
    """The same as `_prompt_usage`, for a client that sends the whole prompt to be summarised."""
    last, snapshot = work.previous_turn[row], work.snapshot_turn[row]
    if last < 0:
        return work.rows.tokens_before[row], 0, 0, 0
    prompt = work.prompt[snapshot] if snapshot >= 0 else work.prompt[last] + work.growth[row]
    # A summary that is logged as text came from a request that differs from the start.
    held = 0 if work.has_summary_text[row] else int(work.cacheable[last] * work.share_left[row])
    read = min(held, prompt)
    written = (prompt - read) * work.logs_writes[row]
    return prompt - read - written, read, written, 0


def _prompt_usage(work: Work, row: int, cause: int) -> tuple[int, int, int, int]:
    """Uncached, read, 5m write and 1h write of the summary call at `row`."""
    rows, last = work.rows, work.previous_turn[row]
    if last < 0:
        # The turns before it are not in the trace, so only the client's count of them is known.
        return INSTRUCTION_TOKENS, rows.tokens_before[row], 0, 0
    prompt, cacheable, stops_short = summary_call(
        work.prompt[last],
        rows.output_tokens[last],
        work.new_tokens[last],
        work.growth[row],
        cause,
        rows.kept_last_step[row],
        work.after_prompt[row] or rows.after_prompt[last],
    )
    if work.ttl_s[row] == 0:
        return prompt, 0, 0, 0
    reusable = rows.cache_read_tokens[last] if stops_short else work.cacheable[last]
    read = 0 if work.is_past_ttl[row] else min(reusable, cacheable)
    write_1h = (cacheable - read) * (work.ttl_s[row] == HOUR_S)
    return prompt - cacheable, read, cacheable - read - write_1h, write_1h
