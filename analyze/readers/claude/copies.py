"""Which sightings are one call, and which of them is the original."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctxsim.analyze.readers.claude.scan import BOUNDARY, PART
from ctxsim.analyze.readers.claude.sightings import Columns, Sightings, pair
from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.groups import opens_run, without_gaps

_NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Copies:
    """Sightings are named by their row in `Sightings.calls`."""

    seen: Ints  # all but the parts, by thread and line
    call: Ints  # for each of `seen`, the distinct call that it shows
    original: Ints  # for each call, the one of `seen` that gives its conversation and its place
    merged: Columns  # for each call, its original with the fullest usage that any copy has
    fullest: Ints  # for each call, the row with that usage


def find_copies(sightings: Sightings) -> Copies:
    calls = sightings.calls
    rows = np.flatnonzero(calls["role"] != PART)
    seen = rows[np.argsort(pair(calls["thread"][rows], calls["line"][rows]), kind="stable")]
    _mark_copied_boundaries(calls, seen)
    call = _same_call(calls["key"][seen], calls["request_key"][seen])
    original = _best(call, *_signs_of_a_copy(sightings, seen, call))
    output, end_ms = calls["logged_output_tokens"][seen], calls["end_ms"][seen]
    fullest = seen[_best(call, -output, -end_ms, -calls["line"][seen])]
    return Copies(seen, call, original, _merge(calls, seen, call, original, fullest), fullest)


def _mark_copied_boundaries(calls: Columns, seen: Ints) -> None:
    """A fork marks the responses that it copied, but not a boundary that stands before them."""
    is_boundary = calls["role"][seen] == BOUNDARY
    boundaries, others = np.flatnonzero(is_boundary), np.flatnonzero(~is_boundary)
    following = np.searchsorted(others, boundaries)
    has_next = following < len(others)
    boundary, after = seen[boundaries[has_next]], seen[others[following[has_next]]]
    is_copied = calls["is_copy"][after] & (calls["thread"][after] == calls["thread"][boundary])
    # Copies come first in a file. Any that follow the fork's own turns were appended again later.
    before = seen[others[following[has_next] - 1]]
    follows_own = (following[has_next] > 0) & ~calls["is_copy"][before]
    follows_own &= calls["thread"][before] == calls["thread"][boundary]
    is_copied &= ~follows_own & ~calls["is_copy"][boundary]
    for name in ("is_copy", "session"):
        calls[name][boundary[is_copied]] = calls[name][after[is_copied]]


def _same_call(key: Ints, request_key: Ints) -> Ints:
    """Numbers the groups that sharing either key ties together."""
    by_key = np.unique(key, return_inverse=True)[1]
    by_request = np.unique(request_key, return_inverse=True)[1]
    group = by_key
    while True:
        merged = _least(by_key, _least(by_request, group)[by_request])[by_key]
        if np.array_equal(merged, group):
            return without_gaps(group)[0]
        group = merged


def _signs_of_a_copy(sightings: Sightings, seen: Ints, call: Ints) -> list[NDArray[Any]]:
    """The strongest first. Of two sightings, the one with the lower value is the original."""
    calls, threads = sightings.calls, sightings.threads
    thread = calls["thread"][seen]
    is_nested = np.array([thread.is_nested for thread in threads], np.bool_)
    standing = sightings.agent_of_thread.map(_standing, np.int8)
    return [
        is_nested[thread],
        calls["is_copy"][seen],
        ~calls["was_sent_here"][seen],
        standing[thread],
        _seniority(sightings, seen, call)[thread],
    ]


def is_summariser(agent: str) -> bool:
    """Some clients log a compaction's summary call as if it were a subagent."""
    return agent.startswith("acompact-")


def _standing(agent: str) -> int:
    """Side questions and summarisers replay the history of the agent that they serve."""
    return bool(agent) + (is_summariser(agent) or agent.startswith("aside_question-"))


def _seniority(sightings: Sightings, seen: Ints, call: Ints) -> Ints:
    """Ranks threads for copies that bear no mark, from the likeliest original.

    That is the file that opens first, then the one that stops or goes its own way first.
    """
    calls, count = sightings.calls, len(sightings.threads)
    thread, time_ms = calls["thread"][seen], calls["response_ms"][seen]
    conversation = pair(calls["session"][seen], sightings.agent_of_thread.codes[thread])
    is_own = (_least(call, conversation) == -_least(call, -conversation))[call]
    parted_ms = _least(thread[is_own], time_ms[is_own], count)
    parted_ms[parted_ms == _NEVER] = 0
    stopped_ms = -_least(thread, -time_ms, count)
    opened_ms = np.array([scan.opened_ms for scan in sightings.scans], np.int64)
    return np.argsort(np.lexsort((stopped_ms, parted_ms, opened_ms[sightings.scan_of_thread])))


_USAGE = (
    *("key", "model", "parts", "is_fast", "is_us_only", "is_batch", "web_searches"),
    *("input_tokens", "cache_read_tokens", "cache_write_5m_tokens", "cache_write_1h_tokens"),
    "output_tokens",
)


def _merge(calls: Columns, seen: Ints, call: Ints, original: Ints, fullest: Ints) -> Columns:
    merged = calls.take(seen[original])
    elsewhere = np.flatnonzero(fullest != seen[original])
    for name in _USAGE:
        merged[name][elsewhere] = calls[name][fullest[elsewhere]]
    others = np.flatnonzero(original[call] != np.arange(len(call)))
    call, seen = call[others], seen[others]
    for name in ("summary_bytes", "miss_cause"):
        np.maximum.at(merged[name], call, calls[name][seen])
    merged["output_is_stub"][call[~calls["output_is_stub"][seen]]] = False
    # A replay can be stamped with the time of the copying, so only the original's thread counts.
    is_beside: Flags = calls["thread"][seen] == merged["thread"][call]
    np.maximum.at(merged["end_ms"], call[is_beside], calls["end_ms"][seen[is_beside]])
    return merged


def _least(group: NDArray[Any], values: NDArray[Any], groups: int | None = None) -> Ints:
    least = np.full(group.max(initial=-1) + 1 if groups is None else groups, _NEVER)
    np.minimum.at(least, group, values.astype(np.int64))
    return least


def _best(group: Ints, *faults: NDArray[Any]) -> Ints:
    """For each group, the first of its members with the least of each fault in turn."""
    sizes = np.bincount(group)
    best = np.empty(len(sizes), np.int64)
    best[group] = np.arange(len(group))
    rivals = np.flatnonzero(sizes[group] > 1)
    ranked = rivals[np.lexsort([column[rivals] for column in (*reversed(faults), group)])]
    winners = ranked[opens_run(group[ranked])]
    best[group[winners]] = winners
    return best
