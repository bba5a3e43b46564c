"""Stage 2: all scans into one `Trace`. The result does not depend on their order."""

from collections.abc import Collection, Iterable
from dataclasses import fields, replace
from typing import Any

import numpy as np

from ctxsim.analyze.memory import give_back_freed_memory
from ctxsim.analyze.readers.claude.conversations import Placed, describe_conversations
from ctxsim.analyze.readers.claude.copies import Copies, find_copies
from ctxsim.analyze.readers.claude.scan import BOUNDARY, CALLS, PART, SUMMARY_CALL, TURN, Scan
from ctxsim.analyze.readers.claude.sightings import Columns, Sightings, pair
from ctxsim.analyze.readers.claude.summaries import by_summariser, match_summaries
from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.groups import opens_run, starts_of
from ctxsim.simulate.terms import TIME_BITS
from ctxsim.simulate.trace import (
    Cause,
    ClientTotals,
    Kind,
    Problems,
    Requests,
    ToolResults,
    Trace,
)

_WHERE_SEEN = ("thread", "session", "role", "line", "end_ms")
_FROM_BOUNDARY = (
    *("thread", "session", "role", "line", "key", "version", "end_ms", "after_prompt"),
    *("is_manual", "tokens_before", "summary_bytes", "kept_last_step"),
)


def assemble(scans: Iterable[Scan], borrowed: Collection[str] = ()) -> Trace:
    """`borrowed` names call logs of which only the calls of conversations read here are wanted."""
    sightings = Sightings.of(scans)
    give_back_freed_memory()
    copies = find_copies(sightings)
    # The calls, their copies and the results each take as much memory as the requests will, so
    # what is no longer needed of them is dropped on the way.
    parts = _parts_of(sightings.calls)
    sightings = replace(sightings, calls=Columns({n: sightings.calls[n] for n in _WHERE_SEEN}))
    placed = _place(sightings, copies, borrowed)
    _lend_models(placed)
    sizes = placed.rows["parts"] + 1
    own_row = starts_of(sizes) + sizes - 1  # each call's parts come before it
    conversations = describe_conversations(sightings, copies, placed)
    tool_results = _tool_results(sightings, copies, placed, own_row)
    del copies
    sightings = replace(sightings, calls=Columns(), results=Columns())
    return Trace(
        _requests(sightings, placed, parts, own_row),
        conversations,
        tool_results,
        _client_totals(sightings.scans),
        Problems.build(
            sightings.problems.count,
            source=sightings.sources(sightings.scan_of_problem),
            line=sightings.problems["line"],
            cause=sightings.labels(sightings.problems["cause"]),
        ),
    )


def _place(sightings: Sightings, copies: Copies, borrowed: Collection[str]) -> Placed:
    """Gives each call its conversation and its place there. `copies.merged` is used up."""
    rows = copies.merged
    is_summariser = by_summariser(sightings, copies)
    call_of = match_summaries(sightings, copies)
    boundary, call = np.array(list(call_of), np.int64), np.array(list(call_of.values()), np.int64)
    usage_from = np.arange(rows.count)
    usage_from[boundary] = call

    agent = sightings.agent_of_thread.codes[rows["thread"]]
    names = (*sightings.agent_of_thread.values, "")
    agent[is_summariser] = names.index("")
    conversation = pair(rows["session"], agent)
    is_kept = _is_asked_for(sightings, rows, conversation, borrowed)
    is_kept[call] = False
    order = _in_order(copies, np.flatnonzero(is_kept), conversation)

    usage_from = usage_from[order]
    joined = np.flatnonzero(usage_from != order)
    boundaries = rows.take(order[joined])
    placed = rows.give_up(usage_from)
    role = placed["role"].copy()
    for name in _FROM_BOUNDARY:
        placed[name][joined] = boundaries[name]
    placed["role"][is_summariser[order]] = SUMMARY_CALL
    placed["end_ms"] = np.maximum(placed["end_ms"], placed["response_ms"])
    is_first = opens_run(conversation[order])
    return Placed(
        rows=placed,
        call=order,
        conversation=np.cumsum(is_first) - 1,
        agents=[names[code] for code in agent[order[is_first]].tolist()],
        usage_row=copies.fullest[usage_from],
        in_transcript=role == TURN,
        is_estimated=role == BOUNDARY,
    )


def _is_asked_for(
    sightings: Sightings, rows: Columns, conversation: Ints, borrowed: Collection[str]
) -> Flags:
    is_borrowed = np.array([scan.source in borrowed for scan in sightings.scans], np.bool_)
    is_asked: Flags = ~is_borrowed[sightings.scan_of_thread[rows["thread"]]]
    if borrowed:
        return np.isin(conversation, conversation[is_asked])
    return is_asked


def _in_order(copies: Copies, kept: Ints, conversation: Ints) -> Ints:
    """Conversations by their start; within each, file order, with several files merged by time."""
    kept = kept[np.argsort(copies.original[kept])]
    thread = copies.merged["thread"][kept].astype(np.int64) << TIME_BITS
    time_ms = np.maximum.accumulate(thread + copies.merged["response_ms"][kept]) - thread
    _, first, member = np.unique(conversation[kept], return_index=True, return_inverse=True)
    began_ms = np.full(len(first), np.iinfo(np.int64).max)
    np.minimum.at(began_ms, member, time_ms)
    rank = np.argsort(np.lexsort((first, began_ms)))
    return kept[np.argsort(rank[member] << TIME_BITS | time_ms, kind="stable")]


def _requests(sightings: Sightings, placed: Placed, parts: Columns, own_row: Ints) -> Requests:
    """`placed.rows` is used up."""
    whole = np.repeat(np.arange(len(own_row)), placed.rows["parts"] + 1)
    rows = _with_parts(parts, placed, whole, own_row)
    role = rows["role"]
    columns: dict[str, Any] = {
        field.name: sightings.labels(rows[field.name])
        if field.name in CALLS.texts
        else rows[field.name]
        for field in fields(Requests)
        if field.name in CALLS.codes
    }
    requests = Requests.build(
        len(whole),
        **columns,
        conversation=placed.conversation[whole],
        kind=np.select([role == TURN, role == PART], [Kind.TURN, Kind.PART], Kind.SUMMARY),
        in_transcript=placed.in_transcript[whole],
        is_estimated=placed.is_estimated[whole],
        source=sightings.sources(sightings.scan_of_thread[rows["thread"]]),
    )
    cause = np.where(rows["is_manual"], Cause.MANUAL, Cause.AUTO) * (role == BOUNDARY)
    return replace(requests, cause=cause.astype(np.int64))


def _parts_of(calls: Columns) -> Columns:
    rows = np.flatnonzero(calls["role"] == PART)
    return Columns(calls.take(rows), row=rows)


def _with_parts(parts: Columns, placed: Placed, whole: Ints, own_row: Ints) -> Columns:
    if len(whole) == len(own_row):
        return placed.rows
    rows = placed.rows.give_up(whole)
    before_by = own_row[whole] - np.arange(len(whole))
    part = np.flatnonzero(before_by)
    parts = parts.take(
        np.searchsorted(parts["row"], placed.usage_row[whole[part]] - before_by[part])
    )
    for name in rows.keys() - {"thread", "line", "start_ms", "response_ms", "end_ms"}:
        rows[name][part] = parts[name]
    rows["after_prompt"][part] = rows["miss_cause"][part] = 0
    return rows


def _lend_models(placed: Placed) -> None:
    """An unlogged summary call ran on the model of the turn before it, or else the turn after."""
    turns = np.flatnonzero(placed.rows["role"] == TURN)
    if not len(turns):
        return
    unknown = np.flatnonzero((placed.rows["role"] != TURN) & (placed.rows["model"] == 0))
    after = np.searchsorted(turns, unknown)
    for neighbour in (turns.take(after, mode="clip"), turns.take(after - 1, mode="clip")):
        is_near = placed.conversation[neighbour] == placed.conversation[unknown]
        placed.rows["model"][unknown[is_near]] = placed.rows["model"][neighbour[is_near]]


def _tool_results(
    sightings: Sightings, copies: Copies, placed: Placed, row_of_placed: Ints
) -> ToolResults:
    """A result goes to the next new turn of its thread, unless that turn is a copy."""
    calls, results = sightings.calls, sightings.results
    first = np.sort(np.unique(pair(results["thread"], results["id"]), return_index=True)[1])
    thread, line = results["thread"][first], results["line"][first]

    turns = np.unique(pair(calls["thread"][copies.seen], copies.call), return_index=True)[1]
    turns = np.sort(turns[calls["role"][copies.seen[turns]] == TURN])
    if not len(turns):
        return ToolResults.build(0)
    rows = copies.seen[turns]
    after = np.searchsorted(
        pair(calls["thread"][rows], calls["line"][rows]), pair(thread, line), side="right"
    )
    row_of_seen = np.full(len(copies.seen), -1)
    is_turn = placed.rows["role"] == TURN
    row_of_seen[copies.original[placed.call[is_turn]]] = row_of_placed[is_turn]
    request = row_of_seen[turns.take(after, mode="clip")]
    is_sent = (after < len(turns)) & (calls["thread"][rows.take(after, mode="clip")] == thread)
    sent = np.flatnonzero(is_sent & (request >= 0))
    sent = sent[np.argsort(request[sent], kind="stable")]
    return ToolResults.build(
        len(sent),
        request=request[sent],
        tool=sightings.labels(results["tool"][first[sent]]),
        size_bytes=results["size_bytes"][first[sent]],
    )


def _client_totals(scans: list[Scan]) -> ClientTotals:
    """Of several copies of a session, the one that went furthest has the largest total."""
    cost_of = dict(sorted(total for scan in scans for total in scan.client_totals.items()))
    return ClientTotals.build(len(cost_of), session=list(cost_of), cost_usd=list(cost_of.values()))
