"""A workload that resembles a trace. It holds numbers, model ids and agent types, and no text."""

from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace

from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.lift.estimates import summary_estimate
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.replay.pacing import MOST_WORKFLOW_AGENTS
from ctxsim.simulate.scenario import Assumptions
from ctxsim.simulate.synth.cast import Cast
from ctxsim.simulate.synth.habits import MOST_COUNTS, Kind, Stretches, means
from ctxsim.simulate.synth.workload import Agent, Main, Phase, Quantity, Spawn, Workload, place_of
from ctxsim.simulate.terms import HOUR_S, MAIN, UNKNOWN_TYPE
from ctxsim.simulate.trace import Requests

_STAND_IN = Main(model="haiku", turns=1, prefix_tokens=0, opening_tokens=0, output_tokens=0)
"""Starts the subagents whose own main conversation is not among those fitted."""


class Fit:
    def __init__(self, work: Work, is_shown: Flags) -> None:
        self.work, self.stretches = work, Stretches(work, is_shown)
        self.client = self.stretches.client
        if not len(self.stretches.turns):
            raise InputError(
                f"No {self.client.title} requests with a known price were found to fit."
            )
        self._session = work.trace.conversations.session.codes.astype(np.int64)
        kinds = self.stretches.kinds()
        self._mains = [kind for kind in kinds if kind.agent_type == MAIN]
        self._agents: dict[str, Kind] = {}
        for kind in sorted(kinds[len(self._mains) :], key=self._started_ms):
            names = (f"{_type_of(kind)}-{n}".removesuffix("-1") for n in range(1, len(kinds) + 2))
            self._agents[next(name for name in names if name not in self._agents)] = kind

    @cached_property
    def workload(self) -> Workload:
        """Without cache misses, which `with_misses` sizes from a run of this."""
        left = np.unique(self._session[self.stretches.conversation])
        mains = []
        for kind in self._mains:
            own = self._session[kind.conversations]
            launches = self._launches(np.where(np.isin(own, left), own, -1))
            mains.append(Main(**kind.role(), **kind.sessions(), **launches))
            left = np.setdiff1d(left, own)
        if len(left):
            mains.append(replace(_STAND_IN, sessions=len(left), **self._launches(left)))
        agents = {
            name: Agent(**kind.role(), type=None if name == _type_of(kind) else _type_of(kind))
            for name, kind in self._agents.items()
        }
        return Workload(
            name="fitted",
            client=self.client.name,
            settings=self._settings(),
            main=mains,
            agents=agents,
        )

    def with_misses(self, run: Requests) -> Workload:
        """As many as make up the trace's share of writes. `run` is a replay of the draft."""
        workload, cast = self.workload, Cast(self.workload)
        kinds = dict(zip(workload.mains, self._mains, strict=False))
        kinds |= {place_of(name): kind for name, kind in self._agents.items()}
        real, role = self.work.rows, cast.members.role[run.conversation]
        lacking, readable = [], []
        for place, kind in kinds.items():
            own = np.flatnonzero(run.in_transcript & (role == cast.places.index(place)))
            share = _written(real, kind.turns) / max(real.prompt_tokens[kind.turns].sum(), 1)
            lacking.append(share * run.prompt_tokens[own].sum() - _written(run, own))
            readable.append((run.cache_read_tokens[own] - kind.prefix_tokens).clip(0).sum())
        # A kind that already writes too much lowers what the others make up.
        wanted = np.clip(lacking, 0, None)
        wanted *= max(sum(lacking), 0) / max(wanted.sum(), 1)
        shares = np.minimum(wanted / np.maximum(readable, 1), 1).round(4).tolist()
        share_of = dict(zip(kinds, shares, strict=True))

        def missing(place: str, role: Any) -> Any:
            return replace(role, miss_share=share_of.get(place, 0))

        return replace(
            workload,
            main=[missing(*item) for item in workload.mains.items()],
            agents={name: missing(place_of(name), a) for name, a in workload.agents.items()},
        )

    def _started_ms(self, kind: Kind) -> int:
        return int(self.work.started_ms[kind.conversations].min())

    def _launches(self, sessions: Ints) -> dict[str, Any]:
        """Each subagent is put under its session, and a workflow gets one phase for each type."""
        work, room = self.work, MOST_WORKFLOW_AGENTS
        spawns, phases = [], dict[str, dict[str, Quantity]]()
        for name, kind in self._agents.items():
            agents = kind.conversations[np.isin(self._session[kind.conversations], sessions)]
            if not len(agents):
                continue
            counts = np.bincount(self._session[agents], minlength=sessions.max() + 2)[sessions]
            count = means(counts, MOST_COUNTS)
            is_workflow = not work.trace.conversations.workflow[agents].equals("").any()
            if is_workflow and counts.max() <= room:
                phases.setdefault(kind.agent_type, {})[name] = count
                room -= counts.max()
            else:
                row = work.spawned_by[agents]
                turn = np.where(row >= 0, row - work.first_row[work.conversation[row]], 0) + 1
                spawns.append(
                    Spawn(agent=name, count=count, after_turn=means(turn), result_tokens=0)
                )
        return {"spawns": spawns, "phases": [Phase(agents=agents) for agents in phases.values()]}

    def _settings(self) -> dict[str, Any]:
        """A workload has one TTL for each bucket: the one that most was sent under."""
        work, turns, windows = self.work, self.stretches.turns, self.stretches.windows
        ttl_s, is_main, sent = work.ttl_s[turns], work.is_main[turns], work.prompt[turns]
        has_windows = self.client.has_option("agent_window") and windows
        settings: dict[str, Any] = {"window": windows} if has_windows else {}
        if 2 * sent[ttl_s == 0].sum() > sent.sum():
            settings["no_cache"] = True
        for name, own in (("ttl", is_main), ("subagent_ttl", ~is_main)):
            if 2 * sent[own & (ttl_s == HOUR_S)].sum() > sent[own].sum():
                settings[name] = "1h"
        summary = summary_estimate(work, Assumptions(), work.is_compaction)
        return settings | ({"summary_tokens": summary.likely} if summary.samples else {})


def _type_of(kind: Kind) -> str:
    return "untyped" if kind.agent_type == UNKNOWN_TYPE else kind.agent_type[:150]


def _written(rows: Requests, chosen: Ints) -> int:
    return int((rows.cache_write_5m_tokens[chosen] + rows.cache_write_1h_tokens[chosen]).sum())
