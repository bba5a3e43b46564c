"""Gives each response the usage of its best source: the events, the database, or else a total."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ctxsim.analyze.readers.copilot.events import Log, empty_total
from ctxsim.analyze.readers.threads import NANO_CENTS_PER_USD, TURN, Call, Thread
from ctxsim.simulate.models import version_number
from ctxsim.simulate.terms import CLIENT_BYTES_PER_TOKEN, UNKNOWN_TYPE

_RECORDS_USAGE_FROM = (1, 0, 102)
_CLOCK_SLACK_MS = 1_000  # the database can round its times down to a second
_USAGE = ("input_tokens", "cache_read_tokens", "cache_write_5m_tokens", "output_tokens")

Stored = Mapping[str, list[Call]]
"""A session's ordinary requests in the database, by thread."""


def from_best_sources(logs: Sequence[Log]) -> tuple[list[Log], dict[str, float]]:
    """The logs with only rows that count, and what the client says each session cost."""
    # Of several copies of a session or a database, the fullest is read.
    ordered = sorted(
        logs, key=lambda log: (sum(t.count for t in log.threads), log.lines, log.source)
    )
    events = {log.threads[0].id: log for log in ordered if log.threads and not log.is_database}
    stored: dict[str, dict[str, tuple[Log, Thread]]] = defaultdict(dict)
    for log in filter(lambda log: log.is_database, ordered):
        for thread in log.threads:
            stored[thread.session][thread.id] = log, thread

    threads: dict[str, list[Thread]] = defaultdict(list)
    charged: dict[str, int] = defaultdict(int)
    for session, log in events.items():
        found = {name: _turns_for(log, *pair) for name, pair in stored.pop(session, {}).items()}
        threads[log.source], charged[session] = _session(log, found), log.charged_nano_cents
    for log, thread in (pair for session in stored.values() for pair in session.values()):
        calls = thread.calls()
        charged[thread.session] += sum(call.charged_nano_cents for call in calls)
        threads[log.source].append(_finished(thread, calls))
    cost_usd = {
        name: cents / NANO_CENTS_PER_USD for name, cents in sorted(charged.items()) if cents
    }
    return [replace(log, threads=threads[log.source]) for log in logs], cost_usd


def _turns_for(log: Log, database: Log, thread: Thread) -> list[Call]:
    """As rows of `log`. The events have all the summary calls, and the database only some."""
    models = ("", *database.texts)
    return [
        replace(call, model=log.code(models[call.model]), version=log.version, line=0)
        for call in thread.calls()
        if call.kind == TURN
    ]


def _session(log: Log, stored: Stored) -> list[Thread]:
    main, named = log.threads[0], {agent.spawn_id: name for name, agent in log.agents.items()}
    threads = {thread.id: thread for thread in log.threads}
    stored = {name if name in threads else named.get(name, name): c for name, c in stored.items()}
    for name in stored.keys() - threads.keys():
        threads[name] = Thread(
            name, main.session, main.id, UNKNOWN_TYPE, main.directory, main.branch
        )
    own = {name: thread.calls() for name, thread in threads.items()}
    # From its first usage record on, the events hold every request themselves.
    recorded = (c.end_ms for calls in own.values() for c in calls if _is_logged_turn(c))
    until_ms = min(recorded, default=None)
    calls = {name: _filled(own[name], stored.get(name, []), until_ms) for name in threads}
    totals = _totals(log, [call for each in calls.values() for call in each], bool(stored))
    finished = []
    for name, thread in threads.items():
        kept = [call for call in calls[name] if call.kind != TURN or not call.is_estimated]
        lacks_usage = len(kept) < len(calls[name])
        if totals and thread is main:
            kept = totals + kept
        elif totals and kept and lacks_usage:
            kept = [empty_total(log, thread), *kept]
        elif kept and lacks_usage:
            kept[-1].is_partial = 1
        finished.append(_finished(thread, kept, own[name], log.fixed_tokens * (thread is main)))
    return finished


def _is_logged_turn(call: Call) -> bool:
    return call.kind == TURN and not call.is_estimated


def _filled(calls: Sequence[Call], stored: Sequence[Call], until_ms: int | None) -> list[Call]:
    """The calls, with the database's usage for those that lack any, and its other requests."""
    waiting = [call for call in calls if call.kind == TURN and call.is_estimated]
    if until_ms is not None:
        last_ms = max((call.end_ms for call in waiting if call.end_ms < until_ms), default=0)
        stored = [row for row in stored if row.end_ms <= last_ms + _CLOCK_SLACK_MS]
    filled, place = list(calls), 0
    for row in stored:
        if len(stored) != len(waiting):
            while place < len(waiting) and waiting[place].end_ms + _CLOCK_SLACK_MS < row.end_ms:
                place += 1
            if place == len(waiting) or row.end_ms + _CLOCK_SLACK_MS < waiting[place].start_ms:
                filled.insert(bisect_left(filled, row.end_ms, key=lambda call: call.end_ms), row)
                continue
        for name in (*_USAGE, "model", "start_ms", "response_ms", "end_ms", "is_estimated"):
            setattr(waiting[place], name, getattr(row, name))
        place += 1
    return filled


def _totals(log: Log, calls: Sequence[Call], is_stored: bool) -> list[Call]:
    """The usage from before the session's first logged request, as the last shutdown sums it."""
    turns = [call for call in calls if call.kind == TURN]
    logged = [call for call in turns if not call.is_estimated]
    first_ms = min((call.end_ms for call in logged), default=None)
    unlogged = [c for c in turns if c.is_estimated and (first_ms is None or c.end_ms < first_ms)]
    version = version_number(("", *log.texts)[log.version])
    would_be_logged = logged or is_stored or version >= _RECORDS_USAGE_FROM or not log.has_asked
    if not unlogged and would_be_logged and (logged or not log.totals):
        return []
    totals = [_less(total, logged, log.shutdown_ms) for total in log.totals]
    totals = [total for total in totals if total.request_count or total.prompt_tokens]
    totals = totals or [empty_total(log, log.threads[0])]
    totals[0].is_partial = any(call.end_ms > log.shutdown_ms for call in unlogged)
    return totals


def _less(total: Call, logged: Sequence[Call], shutdown_ms: int) -> Call:
    counted = [c for c in logged if c.model == total.model and c.end_ms <= shutdown_ms]
    left = {name: getattr(total, name) - sum(getattr(c, name) for c in counted) for name in _USAGE}
    return replace(
        total,
        request_count=max(total.request_count - len(counted), 0),
        charged_nano_cents=0 if counted else total.charged_nano_cents,
        **{name: max(tokens, 0) for name, tokens in left.items()},
    )


def _finished(
    thread: Thread, calls: Sequence[Call], before: Sequence[Call] = (), fixed_tokens: int = 0
) -> Thread:
    """With what could not be worked out until the turns had their usage.

    `before` are the thread's calls as it holds them.
    """
    calls = _in_effect_order(calls)
    was_at = {id(call): place for place, call in enumerate(before)}
    places = {was_at[id(call)]: place for place, call in enumerate(calls) if id(call) in was_at}
    limit = next((call.window_tokens for call in calls if call.window_tokens), 0)
    unsent_bytes, turns = thread.result_bytes(), []
    for place, call in enumerate(calls):
        limit = call.window_tokens = call.window_tokens or limit
        if call.kind == TURN:
            call.charged_nano_cents = 0
            turns.append(call)
        elif call.cause and turns:
            after = [was_at.get(id(each), -1) for each in calls[place + 1 : place + 2]]
            unsent_tokens = sum(unsent_bytes[each] for each in after) // CLIENT_BYTES_PER_TOKEN
            call.tokens_before = turns[-1].prompt_tokens + turns[-1].output_tokens + unsent_tokens
            ended = bisect_right(turns, call.start_ms, key=lambda turn: turn.end_ms)
            call.overlapped_turns = len(turns) - ended
    thread = thread.with_calls(calls, places)
    if turns and turns[0].prompt_tokens:
        first_count = turns[0].client_tokens or turns[0].prompt_tokens
        thread.prefix_share = min(fixed_tokens / first_count, 1)
    return thread


def _in_effect_order(logged: Sequence[Call]) -> list[Call]:
    """A summary is logged when it ends, which can be while a request is still out."""
    calls = list(logged)
    for place in range(1, len(calls) - 1):
        last, call, after = calls[place - 1 : place + 2]
        was_out = after.kind == TURN and after.start_ms <= call.end_ms + _CLOCK_SLACK_MS
        if call.cause and was_out and 0 < last.prompt_tokens <= after.prompt_tokens:
            calls[place : place + 2] = after, call
    return calls
