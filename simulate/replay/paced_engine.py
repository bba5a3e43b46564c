"""The engine for work whose workflow agents start at other times than they did."""

from functools import cached_property

import numpy as np

from ctxsim.simulate.clients.policy import Recording
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.replay.engine import Engine
from ctxsim.simulate.replay.pacing import Workflows
from ctxsim.simulate.scenario import Pace
from ctxsim.simulate.steps.arrays import Steps, Threads


class PacedEngine(Engine):
    def __init__(
        self, work: Work, recorded: Recording, max_tool_bytes: int | None, pace: Pace
    ) -> None:
        super().__init__(work, recorded, max_tool_bytes)
        self._as_recorded = self.prefixes
        self._workflows = Workflows(self.prefixes)
        self.schedule = schedule = self._workflows.schedule(pace)
        shift_ms = self._workflows.shift_ms(schedule.start_change_ms, schedule.gap_change_ms)
        self.prefixes = self._as_recorded.shifted(shift_ms)

    @cached_property
    def steps(self) -> Steps:
        return super().steps._replace(
            gap_ms=self.work.gap_ms + self.schedule.gap_change_ms,
            prefix_was_live=self._as_recorded.is_live(self.work.ttl_s),
        )

    @cached_property
    def threads(self) -> Threads:
        threads = super().threads
        waiting_row, slack_ms = np.array(threads.waiting_row), np.array(threads.slack_ms)
        for run in self._workflows.runs:
            waiting_row[run.agents] = run.waiting_row
            slack_ms[run.agents] = self.schedule.slack_ms[run.agents]
        return threads._replace(waiting_row=waiting_row, slack_ms=slack_ms)
