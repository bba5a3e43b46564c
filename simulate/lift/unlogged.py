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

_PROMPT_COLUMNS = [name for name in TOKEN_COLUMNS if name != "output_tokens"]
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
    output = work.summary_tokens[unlogged] * (given.summary_tokens is None)
    for each in clients_of(trace):
        is_own = client.equals(each.name)[rows.conversation]
        typical = summary_estimate(work, given, is_own, each).likely
        output[is_own[unlogged] & (output == 0)] = typical
    columns = {name: getattr(rows, name).copy() for name in TOKEN_COLUMNS}
    columns["output_tokens"][unlogged] = output
    is_snapshot = work.takes_snapshot[unlogged]
    if len(calls := unlogged[is_snapshot]):
        _fill(columns, calls, _snapshot_usages(work, calls))
    if len(calls := unlogged[~is_snapshot]):
        _fill(columns, calls, _prompt_usages(work, calls, cause))
    return replace(trace, requests=replace(rows, cause=cause, **columns))


def _fill(columns: dict[str, Ints], calls: Ints, usages: tuple[Ints, ...]) -> None:
    for name, tokens in zip(_PROMPT_COLUMNS, usages, strict=True):
        columns[name][calls] = tokens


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


def _snapshot_usages(work: Work, calls: Ints) -> tuple[Ints, ...]:
    """The same as `_prompt_usages`, for a client that sends the whole prompt to be summarised."""
    last, snapshot = work.previous_turn[calls], work.snapshot_turn[calls]
    prompt = np.where(snapshot >= 0, work.prompt[snapshot], work.prompt[last] + work.growth[calls])
    prompt = np.where(last < 0, work.rows.tokens_before[calls], prompt)
    # A summary that is logged as text came from a request that differs from the start.
    held = (work.cacheable[last] * work.share_left[calls]).astype(np.int64)
    read = np.minimum(held, prompt) * (~work.has_summary_text[calls] & (last >= 0))
    written = (prompt - read) * (work.logs_writes[calls] & (last >= 0))
    return prompt - read - written, read, written, np.zeros_like(read)


def _prompt_usages(work: Work, calls: Ints, cause: Ints) -> tuple[Ints, ...]:
    """Uncached, read, 5m write and 1h write of these summary calls."""
    rows, last, ttl_s = work.rows, work.previous_turn[calls], work.ttl_s[calls]
    facts = (
        work.prompt[last],
        rows.output_tokens[last],
        work.new_tokens[last],
        work.growth[calls],
        cause[calls],
        rows.kept_last_step[calls],
        work.after_prompt[calls] | rows.after_prompt[last],
    )
    sizes = map(summary_call, *(fact.tolist() for fact in facts))
    prompt, cacheable, stops_short = np.array(list(sizes), np.int64).T
    cacheable *= ttl_s > 0
    reusable = np.where(stops_short, rows.cache_read_tokens[last], work.cacheable[last])
    read = np.minimum(reusable, cacheable) * ~work.is_past_ttl[calls]
    write_1h = (cacheable - read) * (ttl_s == HOUR_S)
    usages = np.array([prompt - cacheable, read, cacheable - read - write_1h, write_1h])
    # The turns before some are not in the trace, so only the client's count of them is known.
    usages[:, last < 0] = [[INSTRUCTION_TOKENS], [0], [0], [0]]
    usages[1, last < 0] = rows.tokens_before[calls[last < 0]]
    return tuple(usages)
