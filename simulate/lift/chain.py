"""How the rows of a trace follow one another: within a conversation, across forks and spawns."""

from functools import cached_property

import numpy as np

from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.groups import at, earliest_marked, group_max, group_min, latest_marked
from ctxsim.simulate.terms import TIME_BITS
from ctxsim.simulate.trace import Cause, Kind, Trace

MOST_NESTED_AGENTS = 50
_LOW_BITS = 2**20 - 1
RESUMES_WITHIN_MS = 10_000


class Chain:
    """Each property is a column, worked out when first used. A missing row is -1."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.rows = trace.requests
        self.conversation = trace.requests.conversation
        self.count = len(trace.conversations)
        bounds = np.searchsorted(self.conversation, np.arange(self.count + 1))
        self.first_row: Ints = bounds[:-1]
        self.stop_row: Ints = bounds[1:]
        self.is_turn: Flags = self.rows.kind == Kind.TURN
        self.is_compaction: Flags = self.rows.cause != Cause.NONE

    @cached_property
    def started_ms(self) -> Ints:
        """Per conversation."""
        has_rows = self.first_row < self.stop_row
        return at(self.rows.start_ms, np.where(has_rows, self.first_row, -1))

    @cached_property
    def order(self) -> Ints:
        """Conversations by start, which puts each after its parent and its origin."""
        return np.argsort(self.started_ms, kind="stable")

    @cached_property
    def rank(self) -> Ints:
        return np.argsort(self.order)

    @cached_property
    def first_turn(self) -> Ints:
        """Per conversation."""
        found = np.append(earliest_marked(self.is_turn), len(self.rows))[self.first_row]
        return np.where(found < self.stop_row, found, -1)

    @cached_property
    def origin(self) -> Ints:
        """Per conversation: the turn of another conversation that it was forked from."""
        wanted = self.trace.conversations.continues_key
        origin = np.full(self.count, -1)
        forks = np.flatnonzero(wanted)
        # Narrowing the search by the keys' low bits is twenty times as fast as `isin`.
        may_be_wanted = np.zeros(_LOW_BITS + 1, np.bool_)
        may_be_wanted[wanted[forks] & _LOW_BITS] = True
        found = np.flatnonzero(may_be_wanted[self.rows.key & _LOW_BITS] & self.is_turn)
        row_of = dict(zip(self.rows.key[found].tolist(), found.tolist(), strict=True))
        origin[forks] = [row_of.get(key, -1) for key in wanted[forks].tolist()]
        return self._if_earlier(origin)

    @cached_property
    def parent(self) -> Ints:
        """Per conversation: the conversation that spawned it."""
        table = self.trace.conversations
        sessions = table.session.codes.tolist()
        row_of = {
            name: row for row, name in enumerate(zip(sessions, table.id.tolist(), strict=True))
        }
        wanted = zip(sessions, table.parent.tolist(), strict=True)
        parent = np.array([row_of.get(name, -1) for name in wanted], np.int64)
        parent = np.where(at(self.rank, parent, self.count) < self.rank, parent, -1)
        above = parent
        for _ in range(MOST_NESTED_AGENTS):
            above = parent[above[above >= 0]]
        if (above >= 0).any():
            session = table.session.at(above.max())
            raise InputError(f"Session {session} nests subagents over {MOST_NESTED_AGENTS} deep.")
        return parent

    @cached_property
    def family(self) -> Ints:
        """Per conversation: the first of all that it is linked to by forks and spawns."""
        forked_from = at(self.conversation, self.origin, -1)
        one = np.concatenate([np.flatnonzero(link >= 0) for link in (self.parent, forked_from)])
        other = np.concatenate([link[link >= 0] for link in (self.parent, forked_from)])
        family = np.arange(self.count)
        while (family[one] != family[other]).any():
            np.minimum.at(family, one, family[other])
            np.minimum.at(family, other, family[one])
        return family

    @cached_property
    def previous_turn(self) -> Ints:
        return self._previous(self.is_turn)

    @cached_property
    def previous(self) -> Ints:
        """The turn or compaction before each row."""
        return self._previous(self.is_turn | self.is_compaction)

    @cached_property
    def next_turn(self) -> Ints:
        """The first turn from each row onward."""
        found = earliest_marked(self.is_turn)
        return np.where(found < self.stop_row[self.conversation], found, -1)

    @cached_property
    def follows_compaction(self) -> Flags:
        return np.asarray(self.previous != self.previous_turn)

    @cached_property
    def is_triggered(self) -> Flags:
        """An automatic compaction after a turn that the trace has, so its size there is known."""
        return np.asarray((self.rows.cause == Cause.AUTO) & (self.previous_turn >= 0))

    @cached_property
    def gap_ms(self) -> Ints:
        """Start to start, as the cache counts it. 0 where a time is missing."""
        start_ms, previous_ms = self.rows.start_ms, at(self.rows.start_ms, self.previous)
        in_chain = self.is_turn | self.is_compaction
        gap_ms: Ints = (start_ms - previous_ms).clip(min=0)
        gap_ms[~in_chain | (previous_ms <= 0)] = 0
        if not self.rows.overlapped_turns.any():
            return gap_ms
        # A summary that ran beside the turns stands where it took effect, just before the next.
        beside = np.flatnonzero((self.snapshot_turn >= 0) & (self.next_turn >= 0))
        after = self.next_turn[beside]
        gap_ms[beside] = np.maximum(start_ms[after] - previous_ms[beside], 0)
        gap_ms[after] = 0
        return gap_ms

    @cached_property
    def snapshot_turn(self) -> Ints:
        """For a compaction that ran in the background: the turn whose prompt it summarised."""
        rows, found = np.flatnonzero(self.rows.overlapped_turns), np.full(len(self.rows), -1)
        if len(rows):
            turns = np.flatnonzero(self.is_turn)
            place = np.searchsorted(turns, rows) - self.rows.overlapped_turns[rows]
            turn = at(np.append(turns, -1), place.clip(min=-1), -1)
            found[rows] = np.where(turn >= self.first_row[self.conversation[rows]], turn, -1)
        return found

    @cached_property
    def spawned_by(self) -> Ints:
        """Per conversation: its parent's last row before it started."""
        row = self._parent_row_after(self.started_ms) - 1
        return np.where((self.parent >= 0) & (row >= self.first_row[self.parent]), row, -1)

    @cached_property
    def waits(self) -> tuple[Ints, Ints]:
        """Per conversation: the parent's row that waited for it, and its slack.

        The slack is how much longer it could have run before it was the last one waited for.
        """
        ended_ms = group_max(self.conversation, self.rows.end_ms, self.count)
        row = self._parent_row_after(ended_ms - 1)
        is_waited_for = (self.spawned_by >= 0) & (row == self.spawned_by + 1)
        is_waited_for &= row < self.stop_row[self.parent]
        row = np.where(is_waited_for, row, -1)
        slack_ms = at(self.rows.start_ms, row) - ended_ms
        least_ms = group_min(
            row[is_waited_for], slack_ms[is_waited_for], len(self.rows), RESUMES_WITHIN_MS
        )
        row = np.where(at(least_ms, row) < RESUMES_WITHIN_MS, row, -1)
        return row, slack_ms - at(least_ms, row)

    def _previous(self, is_marked: Flags) -> Ints:
        found = np.append(-1, latest_marked(is_marked))[:-1]
        firsts = np.flatnonzero(found < self.first_row.repeat(self.stop_row - self.first_row))
        found[firsts] = self.origin[self.conversation[firsts]]
        return found

    def _if_earlier(self, rows: Ints) -> Ints:
        # Links that point forward in time come from damaged logs, and could form a cycle.
        rank = at(self.rank[self.conversation], rows, self.count)
        return np.where(rank < self.rank, rows, -1)

    def _parent_row_after(self, time_ms: Ints) -> Ints:
        def position(conversation: Ints, time_ms: Ints) -> Ints:
            return np.asarray((conversation << TIME_BITS) + time_ms.clip(0, (1 << TIME_BITS) - 1))

        ordered = np.maximum.accumulate(position(self.conversation, self.rows.start_ms))
        return np.searchsorted(ordered, position(self.parent, time_ms), side="right")
