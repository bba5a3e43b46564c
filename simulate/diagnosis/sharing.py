"""Which subagents wrote their prefix and which read it, and what kept the others apart."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ctxsim.simulate.columns import Flags, Ints, Labels
from ctxsim.simulate.groups import group_max, group_min, group_sum, latest_marked, number_groups
from ctxsim.simulate.lift.prefixes import Prefixes
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.steps.arrays import NEVER
from ctxsim.simulate.trace import Requests

LARGE_WORKFLOW_AGENTS = 25
LARGE_WORKFLOW_TOKENS = 1_500_000


class Sharing:
    """Of the subagents shown, or of those among them that a workflow ran. Columns are per agent."""

    def __init__(self, work: Work, is_shown: Flags) -> None:
        self.work, table = work, work.trace.conversations
        is_agent = ~table.is_main & (work.first_turn >= 0) & (table.continues_key == 0)
        is_agent &= group_sum(work.conversation, is_shown, work.count) > 0
        in_workflow = is_agent & ~table.workflow.equals("")
        self.is_workflow = bool(in_workflow.any())
        is_agent = in_workflow if self.is_workflow else is_agent
        self.agents = work.order[is_agent[work.order]]
        self.table = table.take(self.agents)
        self.first = work.rows.take(work.first_turn[self.agents])
        self.end_ms = group_max(work.conversation, work.rows.end_ms, work.count)[self.agents]
        self.has_read: Flags = self.first.cache_read_tokens > 0
        self.has_written: Flags = ~self.has_read & (work.ttl_s[work.first_turn[self.agents]] > 0)

    @cached_property
    def group(self) -> Ints:
        """Agents that can share a prefix, numbered from 0 as they start."""
        group, first = number_groups(Prefixes(self.work).key[self.work.first_turn[self.agents]])
        return np.argsort(np.argsort(first))[group]

    @cached_property
    def split_by(self) -> list[str]:
        """Those of the six keys in which the agents differ."""
        table = self.table
        named = {
            "model": self.first.model,
            "effort": table.effort,
            "agent type": table.agent_type,
            "working directory": table.directory,
        }
        codes = [column.codes for column in named.values()]
        # The client logs one hash for the rest, which the four keys above can change too.
        hashed = {"tools or output schema": table.shape}
        if self.first.is_synthetic.all():
            hashed = {"tools": _part(table.shape, 0), "output schema": _part(table.shape, 1)}
        return [
            *(name for name, column in named.items() if len(column.present()) > 1),
            *(name for name, c in hashed.items() if _kinds(*codes, c.codes) > _kinds(*codes)),
        ]

    @cached_property
    def unshared(self) -> Requests:
        """The first requests, had each written what it read."""
        first = self.first
        is_1h = first.cache_write_1h_tokens > 0
        return replace(
            first,
            cache_read_tokens=np.zeros(len(first), np.int64),
            cache_write_5m_tokens=first.cache_write_5m_tokens + first.cache_read_tokens * ~is_1h,
            cache_write_1h_tokens=first.cache_write_1h_tokens + first.cache_read_tokens * is_1h,
        )

    @cached_property
    def _run(self) -> tuple[Ints, int]:
        run, first = number_groups(self.table.session.codes, self.table.workflow.codes)
        return run, len(first)

    @property
    def run_count(self) -> int:
        return self._run[1]

    @cached_property
    def longest_run_ms(self) -> int:
        """From the first agent's start to the last one's end, in one workflow or session."""
        run, count = self._run
        began_ms = group_min(run, self.first.start_ms, count, NEVER)
        lasted_ms = (group_max(run, self.end_ms, count) - began_ms) * (began_ms > 0)
        return int(lasted_ms.max(initial=0))

    @cached_property
    def largest_run(self) -> tuple[int, int]:
        """The most agents and tokens in a run. The client counts each agent's last prompt."""
        work, (run, count) = self.work, self._run
        last_turn = latest_marked(work.is_turn)[work.stop_row[self.agents] - 1]
        tokens = group_sum(run, work.prompt[last_turn], count)
        return int(np.bincount(run).max(initial=0)), int(tokens.max(initial=0))

    @property
    def is_large_workflow(self) -> bool:
        agents, tokens = self.largest_run
        is_large = agents > LARGE_WORKFLOW_AGENTS or tokens > LARGE_WORKFLOW_TOKENS
        return self.is_workflow and is_large


def _part(shape: Labels, index: int) -> Labels:
    return shape.rename(lambda both: (*both.split("-"), "")[index])


def _kinds(*columns: np.ndarray) -> int:
    return len(number_groups(*columns)[1])
