"""Stage 2 for the scans of `threads`: all of them into one `Trace`, whatever their order."""

from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from ctxsim.analyze.readers.threads import CALL_FIELDS, NANO_CENTS_PER_USD, Scan, Thread
from ctxsim.simulate.columns import Ints, Labels
from ctxsim.simulate.groups import numbered, starts_of
from ctxsim.simulate.trace import (
    ClientTotals,
    Conversations,
    Problems,
    Requests,
    ToolResults,
    Trace,
)

_DESCRIBED = (
    *("id", "session", "parent", "agent_type", "directory", "branch", "effort"),
    *("prefix_share", "first_message_bytes", "continues_key", "starts_midway"),
)


def joined(client: str, scans: Sequence[Scan], cost_usd: Mapping[str, float] = {}) -> Trace:
    """`cost_usd` is what the client says each session cost."""
    scans = sorted(scans, key=lambda scan: scan.source)
    threads, scan_of, identity = _in_order(scans)
    texts = Labels.of(text for scan in scans for text in ("", *scan.texts))
    first_text = starts_of([len(scan.texts) + 1 for scan in scans])[scan_of]
    counts = [thread.count for thread in threads]
    columns = _columns([thread.rows() for thread in threads], CALL_FIELDS)
    thread = np.repeat(np.arange(len(threads)), counts)
    for name in ("model", "version"):
        columns[name] = texts[columns[name] + first_text[thread]]
    requests = Requests.build(
        len(thread),
        conversation=identity[thread],
        in_transcript=columns["is_estimated"] == 0,
        kept_last_step=columns["overlapped_turns"],
        charged_usd=columns.pop("charged_nano_cents") / NANO_CENTS_PER_USD,
        source=Labels.of(scan.source for scan in scans)[scan_of[thread]],
        **columns,
    )
    results = _columns([each.results for each in threads], ("call", "tool", "size_bytes"))
    owner = np.repeat(np.arange(len(threads)), [len(each.results) // 24 for each in threads])
    tool_results = ToolResults.build(
        len(owner),
        request=results["call"] + starts_of(counts)[owner],
        tool=texts[results["tool"] + first_text[owner]],
        size_bytes=results["size_bytes"],
    )
    firsts = np.unique(identity, return_index=True)[1]
    trace = Trace(
        requests,
        _conversations(client, [threads[first] for first in firsts.tolist()]),
        tool_results.take(results["call"] < np.array(counts, np.int64)[owner]),
        ClientTotals.build(len(cost_usd), session=cost_usd, cost_usd=list(cost_usd.values())),
        Problems.of([(scan.source, *problem) for scan in scans for problem in scan.problems]),
    )
    return _each_call_once(trace)


def _in_order(scans: Sequence[Scan]) -> tuple[list[Thread], Ints, Ints]:
    """The threads that have calls, each with its scan and its conversation.

    Conversations go by when they opened, and of several copies of one the longest comes first.
    """
    found = [(t, place) for place, scan in enumerate(scans) for t in scan.threads if t.count]
    found.sort(key=lambda pair: (pair[0].opened_ms, pair[0].id, -pair[0].count))
    identity = numbered((t.session, t.id) for t, _ in found)
    order = np.argsort(identity, kind="stable").tolist()
    scan_of = np.array([found[i][1] for i in order], np.int64)
    return [found[i][0] for i in order], scan_of, identity[order]


def _columns(pieces: Sequence[bytearray], names: Sequence[str]) -> dict[str, Any]:
    rows = np.frombuffer(b"".join(pieces), "<i8").reshape(-1, len(names))
    return dict(zip(names, rows.T.copy(), strict=True))


def _conversations(client: str, threads: Sequence[Thread]) -> Conversations:
    return Conversations.build(
        len(threads),
        client=client,
        project=[PureWindowsPath(thread.directory).name for thread in threads],
        **{name: [getattr(thread, name) for thread in threads] for name in _DESCRIBED},
    )


def _each_call_once(trace: Trace) -> Trace:
    keys = np.sort(trace.requests.key)
    if (keys[1:] != keys[:-1]).all():
        return trace
    is_first = np.zeros(len(keys), np.bool_)
    is_first[np.unique(trace.requests.key, return_index=True)[1]] = True
    return trace.keep(is_first).without_empty_conversations()
