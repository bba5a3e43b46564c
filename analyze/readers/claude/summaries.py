"""Joins the logged summary calls to the compactions that they were made for."""

from bisect import bisect_left
from collections import defaultdict

import numpy as np

from ctxsim.analyze.readers.claude.copies import Copies, is_summariser
from ctxsim.analyze.readers.claude.scan import BOUNDARY, SUMMARY_CALL, TURN
from ctxsim.analyze.readers.claude.sightings import Sightings
from ctxsim.simulate.columns import Flags

_ANY_AGENT = -1
_MAX_SUMMARISER_WAIT_MS = 600_000


def by_summariser(sightings: Sightings, copies: Copies) -> Flags:
    """Which calls are responses in an agent-acompact file."""
    in_file: Flags = sightings.agent_of_thread.map(is_summariser, np.bool_)[copies.merged["thread"]]
    in_file &= copies.merged["role"] == TURN
    return in_file


def match_summaries(sightings: Sightings, copies: Copies) -> dict[int, int]:
    """From a boundary to its call: the last one made for its conversation since the one before.

    A summariser's file does not say whom it served, so it goes to the session's next boundary.
    """
    boundaries = _boundaries_by_conversation(sightings, copies)
    is_unaddressed = by_summariser(sightings, copies)
    calls = np.flatnonzero(is_unaddressed | (copies.merged["role"] == SUMMARY_CALL))
    call_of: dict[int, int] = {}
    calls = calls[np.argsort(copies.merged["start_ms"][calls], kind="stable")]
    rows, is_unaddressed = copies.merged.take(calls), is_unaddressed[calls]
    agents = np.where(is_unaddressed, _ANY_AGENT, sightings.agent_of_thread.codes[rows["thread"]])
    times_ms = np.where(is_unaddressed, rows["response_ms"], rows["start_ms"])
    columns = (calls, rows["session"], agents, times_ms)
    for call, session, agent, time_ms in np.column_stack(columns).tolist():
        candidates = boundaries.get((session, agent), [])
        place = bisect_left(candidates, (time_ms, 0))
        for boundary_ms, boundary in candidates[place : place + 1]:
            if agent != _ANY_AGENT or boundary_ms - time_ms <= _MAX_SUMMARISER_WAIT_MS:
                call_of[boundary] = call
    return call_of


def _boundaries_by_conversation(
    sightings: Sightings, copies: Copies
) -> dict[tuple[int, int], list[tuple[int, int]]]:
    """Every sighting counts, since a boundary may have been given to a copy of its session."""
    is_boundary = sightings.calls["role"][copies.seen] == BOUNDARY
    rows = sightings.calls.take(copies.seen[is_boundary])
    agents = sightings.agent_of_thread.codes[rows["thread"]]
    columns = (rows["end_ms"], copies.call[is_boundary], rows["session"], agents)
    found = defaultdict(list)
    for time_ms, boundary, session, agent in sorted(np.column_stack(columns).tolist()):
        found[session, agent].append((time_ms, boundary))
        found[session, _ANY_AGENT].append((time_ms, boundary))
    return found
