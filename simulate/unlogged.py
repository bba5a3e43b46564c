"""Complete a recording with what its log leaves out: summary calls, and which ones were idle."""

from dataclasses import replace

import numpy as np

from ctxsim.simulate.claude import versions
from ctxsim.simulate.columns import Ints
from ctxsim.simulate.estimates import summary_estimate
from ctxsim.simulate.groups import at
from ctxsim.simulate.prices import PriceBook
from ctxsim.simulate.scenario import Assumptions
from ctxsim.simulate.steps.context import INSTRUCTION_TOKENS, summary_call
from ctxsim.simulate.trace import HOUR_S, TOKEN_COLUMNS, Cause, Trace
from ctxsim.simulate.work import Work

_IDLE_FROM_MS, _IDLE_TO_MS = 50 * 60_000, 65 * 60_000
_TURN_FOLLOWS_WITHIN_MS = 30_000


def complete(trace: Trace, book: PriceBook, given: Assumptions) -> Trace:
    rows = trace.requests
    if not rows.cause.any():
        return trace
    work = Work(trace, book)
    cause = _causes(work)
    unlogged = np.flatnonzero(rows.is_estimated & (rows.prompt_tokens == 0))
    typical_summary = summary_estimate(work, given, work.is_compaction).likely
    columns = {name: getattr(rows, name).copy() for name in TOKEN_COLUMNS}
    for row in unlogged.tolist():
        measured = work.summary_tokens[row] if given.summary_tokens is None else 0
        usage = (*_prompt_usage(work, row, cause[row]), measured or typical_summary)
        for name, tokens in zip(TOKEN_COLUMNS, usage, strict=True):
            columns[name][row] = tokens
    return replace(trace, requests=replace(rows, cause=cause, **columns))


def _causes(work: Work) -> Ints:
    """An idle compaction comes just under an hour after the last turn, and nobody waits for it."""
    rows = work.rows
    pause_ms = rows.end_ms - at(rows.start_ms, work.previous_turn)
    next_ms = at(rows.start_ms, work.next_turn, missing=np.iinfo(np.int64).max)
    is_idle = (rows.cause == Cause.AUTO) & work.is_main
    is_idle &= rows.version.map(lambda v: versions.has(versions.IDLE_COMPACTION, v), np.bool_)
    is_idle &= (pause_ms >= _IDLE_FROM_MS) & (pause_ms <= _IDLE_TO_MS)
    is_idle &= next_ms - rows.end_ms > _TURN_FOLLOWS_WITHIN_MS
    return np.where(is_idle, Cause.IDLE, rows.cause)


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
        versions.keeps_last_step(rows.version.at(row)),
        rows.kept_last_step[row],
        work.after_prompt[row] or rows.after_prompt[last],
    )
    if work.ttl_s[row] == 0:
        return prompt, 0, 0, 0
    reusable = rows.cache_read_tokens[last] if stops_short else work.cacheable[last]
    read = 0 if work.is_past_ttl[row] else min(reusable, cacheable)
    write_1h = (cacheable - read) * (work.ttl_s[row] == HOUR_S)
    return prompt - cacheable, read, cacheable - read - write_1h, write_1h
