"""When a workflow's agents start, under a limit on how many run and a wait for their prefix."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from heapq import heappop, heappush, heapreplace
from typing import NamedTuple

import numpy as np

from ctxsim.simulate.columns import Ints
from ctxsim.simulate.groups import at, group_max, number_groups, running_sum
from ctxsim.simulate.lift.chain import RESUMES_WITHIN_MS
from ctxsim.simulate.lift.prefixes import Prefixes
from ctxsim.simulate.scenario import Pace
from ctxsim.simulate.terms import FIVE_MINUTES_S

DEFAULT_STAGGER_MS = 5_000
DEFAULT_CONCURRENT = 16
MOST_WORKFLOW_AGENTS = 1_000


class WorkflowRun:
    """One run of a script. Its agents are in the order in which the script asked for them."""

    def __init__(self, agents: Ints, prefixes: Prefixes, ended_ms: Ints) -> None:
        work = prefixes.work
        queued_ms = work.trace.conversations.queued_ms[agents]
        queued_ms = np.where(queued_ms > 0, queued_ms, work.started_ms[agents])
        order = np.argsort(queued_ms, kind="stable")
        self.agents = agents = agents[order]
        self.start_ms = work.started_ms[agents]
        self.queued_ms = np.minimum(queued_ms[order], self.start_ms)
        self.end_ms = np.maximum(ended_ms[agents], self.start_ms + 1)
        self._key = prefixes.key[work.first_row[agents]].tolist()
        self._first_byte_ms = prefixes.first_byte_ms[work.first_row[agents]].tolist()
        self._last_sent_ms = work.rows.start_ms[work.stop_row[agents] - 1] - self.start_ms
        self.spawned_by = int(work.spawned_by[agents[np.argmin(self.start_ms)]])
        self.waiting_row = self._waiting_row(prefixes)

    def _waiting_row(self, prefixes: Prefixes) -> int:
        """The parent's request that the end of the run set off, or -1."""
        work = prefixes.work
        if self.spawned_by < 0:
            return -1
        later = slice(self.spawned_by + 1, work.stop_row[work.conversation[self.spawned_by]])
        lag_ms = work.rows.start_ms[later] - self.end_ms.max()
        found = np.flatnonzero((lag_ms >= 0) & (lag_ms < RESUMES_WITHIN_MS))
        return later.start + int(found[0]) if len(found) else -1

    @cached_property
    def recorded(self) -> tuple[int, int]:
        """The stagger and the limit that explain when its agents started."""
        ended = np.sort(self.end_ms)
        had_ended = np.searchsorted(ended, self.start_ms, "right")
        started = np.searchsorted(np.sort(self.start_ms), self.start_ms, "right")
        peak = int((started - had_ended).max())
        had_queue = (had_ended > np.searchsorted(ended, self.queued_ms, "right")).any()
        limit = peak if had_queue else max(peak, DEFAULT_CONCURRENT)

        def misfit_ms(stagger_ms: int) -> int:
            return int(np.abs(self._starts_ms(stagger_ms, limit, 0) - self.start_ms).sum())

        return min((DEFAULT_STAGGER_MS, 0), key=misfit_ms), limit

    def in_force(self, pace: Pace) -> tuple[int, int]:
        stagger_ms, limit = self.recorded
        stagger_ms = stagger_ms if pace.stagger_ms is None else pace.stagger_ms
        return stagger_ms, pace.max_concurrent or limit

    def later_ms(self, pace: Pace, longer_ms: Ints | int = 0) -> Ints:
        """How much later each agent starts, if it also runs this much longer."""
        start_ms = self._starts_ms(*self.in_force(pace), longer_ms)
        is_same = np.array_equal(start_ms, self._starts_ms(*self.recorded, 0))
        return (start_ms - self.start_ms) * (not is_same)

    def queued_later_ms(self, start_shift_ms: Ints, end_shift_ms: Ints) -> Ints:
        """How much later each agent is asked for, if the agents start and end this much later."""
        by_end = np.argsort(self.end_ms, kind="stable")
        had_ended = np.searchsorted(self.end_ms[by_end], self.queued_ms, "right")
        all_ended_ms = np.maximum.accumulate((self.end_ms + end_shift_ms)[by_end])
        return at(all_ended_ms - self.end_ms[by_end], had_ended - 1, int(start_shift_ms[0]))

    @cached_property
    def _causes(self) -> tuple[dict[int, list[tuple[int, int]]], list[list[tuple[int, int]]]]:
        """What the script waited for before it asked for each agent, and how long after that.

        It is one agent's end, as in a pipeline, or the end of all so far, which opens a phase.
        """
        by_end = np.argsort(self.end_ms, kind="stable")
        had_ended = np.searchsorted(self.end_ms[by_end], self.queued_ms, "right")
        last = at(by_end, had_ended - 1, -1)
        cause_ms = at(self.end_ms, last)
        opens_phase = np.searchsorted(np.sort(self.queued_ms), cause_ms) <= had_ended
        after_one, phases = defaultdict(list), defaultdict(list)
        for agent, lag_ms in enumerate((self.queued_ms - cause_ms).tolist()):
            if opens_phase[agent]:
                phases[int(had_ended[agent])].append((lag_ms, agent))
            else:
                after_one[int(last[agent])].append((lag_ms, agent))
        return dict(after_one), [phases[count] for count in sorted(phases)]

    def _starts_ms(self, stagger_ms: int, limit: int, longer_ms: Ints | int) -> Ints:
        after_one, phases = self._causes
        lasts_ms = np.maximum(self.end_ms - self.start_ms + longer_ms, 1).tolist()
        warm_for_ms = (self._last_sent_ms + longer_ms + 1_000 * FIVE_MINUTES_S).tolist()
        start_ms, free_ms = self.start_ms.tolist(), [0] * limit
        begun_ms: dict[int, int] = {}
        warm_until_ms: dict[int, int] = defaultdict(int)
        for phase in phases:
            all_ended_ms = max(free_ms)
            ready = sorted((all_ended_ms + lag_ms, agent) for lag_ms, agent in phase)
            while ready:
                ready_ms, agent = heappop(ready)
                key, now_ms = self._key[agent], max(ready_ms, free_ms[0])
                if now_ms >= warm_until_ms[key]:
                    begun_ms[key] = now_ms + self._first_byte_ms[agent]
                else:  # it keeps its slot while it waits
                    now_ms = max(now_ms, min(begun_ms[key], now_ms + stagger_ms))
                start_ms[agent], end_ms = now_ms, now_ms + lasts_ms[agent]
                warm_until_ms[key] = max(warm_until_ms[key], now_ms + warm_for_ms[agent])
                heapreplace(free_ms, end_ms)
                for lag_ms, follower in after_one.get(agent, ()):
                    heappush(ready, (end_ms + lag_ms, follower))
        return np.array(start_ms, np.int64)


class Schedule(NamedTuple):
    start_change_ms: Ints
    """Per conversation, against the request that started its workflow."""
    gap_change_ms: Ints
    """Per row."""
    slack_ms: Ints
    """Per conversation: how long its workflow goes on after it."""


class Workflows:
    """All the workflow runs in a trace."""

    def __init__(self, prefixes: Prefixes) -> None:
        self.work, self._prefixes = prefixes.work, prefixes

    @cached_property
    def runs(self) -> list[WorkflowRun]:
        return list(self._runs())

    def _runs(self) -> Iterator[WorkflowRun]:
        work, table = self.work, self.work.trace.conversations
        agents = np.flatnonzero(~table.workflow.equals("") & (work.started_ms > 0))
        if not len(agents):
            return
        ended_ms = group_max(work.conversation, work.rows.end_ms, work.count)
        run = number_groups(table.session.codes[agents], table.workflow.codes[agents])[0]
        by_run = agents[np.argsort(run, kind="stable")]
        for members in np.split(by_run, np.cumsum(np.bincount(run))[:-1]):
            yield WorkflowRun(members, self._prefixes, ended_ms)

    def schedule(self, pace: Pace, longer_ms: Ints | None = None) -> Schedule:
        """`longer_ms` is how much longer each conversation runs."""
        work = self.work
        later_ms, slack_ms = np.zeros((2, work.count), np.int64)
        gap_change_ms = np.zeros(len(work.rows), np.int64)
        for run in self.runs:
            longer = 0 if longer_ms is None else longer_ms[run.agents]
            later_ms[run.agents] = run.later_ms(pace, longer)
            end_ms = run.end_ms + later_ms[run.agents] + longer
            slack_ms[run.agents] = end_ms.max() - end_ms
            if run.waiting_row >= 0:
                change_ms = end_ms.max() - run.end_ms.max()
                gap_change_ms[run.waiting_row] = max(change_ms, -work.gap_ms[run.waiting_row])
        return Schedule(later_ms, gap_change_ms, slack_ms)

    def queued_ms(self, shift_ms: Ints) -> Ints:
        """Per conversation: when its script would ask for it, were each row this much later."""
        work = self.work
        queued_ms = work.trace.conversations.queued_ms.copy()
        for run in self.runs:
            first, last = work.first_row[run.agents], work.stop_row[run.agents] - 1
            later_ms = run.queued_later_ms(shift_ms[first], shift_ms[last])
            queued_ms[run.agents] += later_ms * (queued_ms[run.agents] > 0)
        return queued_ms

    def shift_ms(self, start_change_ms: Ints, gap_change_ms: Ints) -> Ints:
        """Per row: how much later it is sent. A subagent moves with the request that started it."""
        work = self.work
        anchor = work.spawned_by.copy()
        for run in self.runs:
            anchor[run.agents] = run.spawned_by
        own_ms = running_sum(work.conversation, gap_change_ms)
        moved_ms, above = start_change_ms.copy(), anchor
        while (above >= 0).any():
            parent = at(work.conversation, above, -1)
            moved_ms += at(own_ms, above) + at(start_change_ms, parent)
            above = at(anchor, parent, -1)
        return np.asarray(own_ms + moved_ms[work.conversation])
