"""When the calls of a replay would be made. The replay leaves them at their recorded times."""

from dataclasses import replace

import numpy as np

from ctxsim.simulate.columns import Ints
from ctxsim.simulate.groups import at, group_sum
from ctxsim.simulate.lift.prefixes import Prefixes
from ctxsim.simulate.replay.paced_engine import PacedEngine
from ctxsim.simulate.replay.pacing import Workflows
from ctxsim.simulate.replay.replayer import Replayed, pace_of
from ctxsim.simulate.steps.arrays import NEVER
from ctxsim.simulate.trace import Trace


def retimed(replayed: Replayed) -> Trace:
    """Its trace, with the time that summary calls, queues and waits would add or save."""
    rows, row = replayed.trace.requests, replayed.source_row
    workflows = Workflows(Prefixes(replayed.engine.work))
    recorded_shift_ms = _shift_ms(replayed, workflows)
    shift_ms = recorded_shift_ms[row] * (rows.start_ms > 0)
    start_ms, response_ms, end_ms = (
        time_ms + shift_ms for time_ms in (rows.start_ms, rows.response_ms, rows.end_ms)
    )
    new = np.flatnonzero((row[:-1] == row[1:]) & (rows.start_ms[1:] > 0))
    before_turn_ms = replayed.calls.gap_ms[row[new]]
    lasts_ms = replayed.estimates.guesses("likely").summary_ms[rows.conversation[new]]
    start_ms[new] -= before_turn_ms
    response_ms[new] = end_ms[new] = start_ms[new] + np.minimum(lasts_ms, before_turn_ms)
    rows = replace(rows, start_ms=start_ms, response_ms=response_ms, end_ms=end_ms)
    table = replace(replayed.trace.conversations, queued_ms=workflows.queued_ms(recorded_shift_ms))
    return replace(replayed.trace, requests=rows, conversations=table)


def _shift_ms(replayed: Replayed, workflows: Workflows) -> Ints:
    engine, calls = replayed.engine, replayed.calls
    work, count = engine.work, len(engine.work.rows)
    gap_ms = calls.gap_ms[:count] + at(calls.gap_ms, calls.summary_before)
    change_ms = gap_ms * calls.is_made[:count] - work.gap_ms
    if not workflows.runs:
        return workflows.shift_ms(np.zeros(work.count, np.int64), change_ms)
    # The loops take a workflow's wait from its slowest agent. In a queue, delays add up.
    waiting = np.array([run.waiting_row for run in workflows.runs if run.waiting_row >= 0], int)
    change_ms[waiting] -= calls.waited_ms[waiting] * (calls.waited_ms[waiting] != -NEVER)
    if isinstance(engine, PacedEngine):
        change_ms -= engine.schedule.gap_change_ms
    longer_ms = group_sum(work.conversation, change_ms, work.count).astype(np.int64)
    schedule = workflows.schedule(pace_of(replayed.policies), longer_ms)
    return workflows.shift_ms(schedule.start_change_ms, change_ms + schedule.gap_change_ms)
