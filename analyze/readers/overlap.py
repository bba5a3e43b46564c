"""Join traces that may hold copies of the same calls, such as exports made on different days."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ctxsim.simulate.columns import Flags, Ints, Labels
from ctxsim.simulate.groups import earliest_marked, group_max, group_min, group_sum, number_groups
from ctxsim.simulate.terms import TIME_BITS
from ctxsim.simulate.trace import ClientTotals, Conversations, Kind, Problems, Trace


def merged(traces: Sequence[Trace]) -> Trace:
    """Each call once, with its fullest usage. Of copies that are as good, the last one stays."""
    if len(traces) == 1:
        return traces[0]
    traces = _each_run_once(traces)
    trace = Trace.concat(traces)
    table, keys = trace.conversations, np.sort(trace.requests.key)
    identity, distinct = number_groups(table.client.codes, table.session.codes, table.id.codes)
    if len(distinct) < len(table) or (np.diff(keys[keys != 0]) == 0).any():
        origin = np.repeat(np.arange(len(traces)), [len(t.conversations) for t in traces])
        trace = _each_once(trace, origin, identity)
    return replace(
        trace, client_totals=_largest(trace.client_totals), problems=distinct_rows(trace.problems)
    )


def distinct_rows(problems: Problems) -> Problems:
    _, first = number_groups(problems.source.codes, problems.line, problems.cause.codes)
    return problems.take(np.sort(first))


def _each_run_once(traces: Sequence[Trace]) -> Sequence[Trace]:
    """A session comes from its transcripts if they hold its main thread, else as printed."""
    if not any(trace.conversations.is_printed.any() for trace in traces):
        return traces
    table = Conversations.concat([trace.conversations for trace in traces])
    logged = set(table.session[table.is_main & ~table.is_printed].present())
    printed = set(table.session[table.is_printed].present()) - logged

    def is_kept(own: Conversations) -> Flags:
        return np.asarray(own.session.map(printed.__contains__, np.bool_) == own.is_printed)

    kept = (t.keep(is_kept(t.conversations)[t.requests.conversation]) for t in traces)
    return [trace.without_empty_conversations() for trace in kept]


def _each_once(trace: Trace, origin: Ints, identity: Ints) -> Trace:
    """`origin` and `identity` say of each conversation which trace it is from, and which it is."""
    rows = trace.requests
    home, fullest = _best_copies(trace, origin, identity)
    owner = rows.conversation[home]
    order = _in_order(owner, identity, rows.start_ms[home])
    owner, fullest = owner[order], fullest[order]
    conversation = np.cumsum(np.diff(identity[owner], prepend=-1) != 0) - 1
    opening = home[order][np.diff(conversation, prepend=-1) != 0]
    first = _copies_that_open_with(opening, trace, identity)
    last = owner[np.diff(conversation, append=-1) != 0]

    place_of_row = np.full(len(rows) + 1, -1)
    place_of_row[fullest] = np.arange(len(fullest))
    place = place_of_row[earliest_marked(rows.kind != Kind.PART)]
    taken = _in_place(place)
    new_row = np.full(len(rows), -1)
    new_row[taken] = np.arange(len(taken))
    results = replace(trace.tool_results, request=new_row[trace.tool_results.request])
    return replace(
        trace,
        requests=replace(rows.take(taken), conversation=conversation[place[taken]]),
        conversations=_described(trace.conversations, first, last, identity),
        tool_results=results.take(_in_place(results.request)),
    )


def _in_place(place: Ints) -> Ints:
    """The rows that have a place, in its order."""
    rows = np.flatnonzero(place >= 0)
    return rows[np.argsort(place[rows], kind="stable")]


def _best_copies(trace: Trace, origin: Ints, identity: Ints) -> tuple[Ints, Ints]:
    """For each distinct call: the row that gives its conversation, and the row with its usage."""
    rows, table = trace.requests, trace.conversations
    is_outdone = _is_outdone(trace, identity)[rows.conversation]
    calls = np.flatnonzero((rows.kind != Kind.PART) & ~is_outdone)
    key, owner = rows.key[calls], rows.conversation[calls]
    # Calls with no key go by their place in their conversation.
    within = np.where(key == 0, identity[owner], -1)
    nth = _occurrence(number_groups(key, within, origin[owner])[0])
    call = number_groups(key, within, nth)[0]
    # Once the original's file is gone, a fork looks as if it had made the calls that it copied.
    is_fork = np.isin(identity, identity[table.continues_key != 0])
    length = np.bincount(owner, minlength=len(table))
    standing = (origin[owner], length[owner], ~is_fork[owner])
    usage = (rows.output_tokens[calls], ~rows.output_is_stub[calls], ~rows.is_estimated[calls])
    home, fullest = _greatest(call, *standing), _greatest(call, *standing, *usage)
    order = np.argsort(home)
    return calls[home[order]], calls[fullest[order]]


def _is_outdone(trace: Trace, identity: Ints) -> Flags:
    """A sum does not say which calls it covers, so a conversation with one comes from one copy."""
    rows = trace.requests
    output = group_sum(rows.conversation, rows.output_tokens, len(identity))
    best = _greatest(identity, ~trace.is_totals_only, output.astype(np.int64))
    has_sum = np.isin(identity, identity[trace.is_totals_only])
    return np.asarray(has_sum & (best[identity] != np.arange(len(identity))))


def _occurrence(group: Ints) -> Ints:
    """How many earlier rows are in each row's group."""
    order, nth = np.argsort(group, kind="stable"), np.empty_like(group)
    nth[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return nth


def _greatest(group: Ints, *merits: Ints | Flags) -> Ints:
    """Each group's best row. The last merit counts most."""
    order = np.lexsort((*merits, group))
    return order.compress(np.diff(group[order], append=-1) != 0)


def _in_order(owner: Ints, identity: Ints, start_ms: Ints) -> Ints:
    """Each copy of a conversation keeps its own order, and several copies interleave by time."""
    copy = owner << TIME_BITS
    time_ms = np.maximum.accumulate(copy + start_ms.clip(0, (1 << TIME_BITS) - 1)) - copy
    first_copy = group_min(identity, np.arange(len(identity)), len(identity), len(identity))
    return np.lexsort((time_ms, first_copy[identity[owner]]))


def _copies_that_open_with(opening: Ints, trace: Trace, identity: Ints) -> Ints:
    """A copy says what its own first call goes on from. Failing one, the copy with that row."""
    rows = trace.requests
    calls = np.flatnonzero(rows.kind != Kind.PART)
    starts = calls[np.diff(rows.conversation[calls], prepend=-1) != 0]
    both = np.concatenate([starts, opening])
    group = number_groups(identity[rows.conversation[both]], rows.key[both])[0]
    latest = group_max(group[: len(starts)], starts, len(both), -1)[group[len(starts) :]]
    return rows.conversation[np.where(np.isin(opening, starts) | (latest < 0), opening, latest)]


def _described(table: Conversations, first: Ints, last: Ints, identity: Ints) -> Conversations:
    """As their `first` copies, but for how they ended and what any copy knows."""
    session, labelled = table.session.codes.astype(np.int64), ~table.label.equals("")
    sessions = len(table.session.values)
    lender = group_max(session[labelled], np.flatnonzero(labelled), sessions, -1)[session[first]]
    return replace(
        table.take(first),
        ending=table.ending[last],
        label=table.label[np.where(lender >= 0, lender, first)],
        is_archived=~np.isin(identity[first], identity[~table.is_archived]),
    )


def _largest(totals: ClientTotals) -> ClientTotals:
    """Of a session's totals, the latest is the largest."""
    cost_of = dict(sorted(zip(totals.session.tolist(), totals.cost_usd.tolist(), strict=True)))
    return ClientTotals.build(
        len(cost_of), session=Labels.of(cost_of), cost_usd=list(cost_of.values())
    )
