"""Draw a workload's conversations and their turns, each with what it adds and how long it takes."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ctxsim.simulate.columns import Flags, Floats, Ints, Table
from ctxsim.simulate.groups import running_sum
from ctxsim.simulate.synth import plan
from ctxsim.simulate.synth.draws import COUNT, MILLISECONDS, POSITIVE_COUNT, TOKENS, Draws, Unit
from ctxsim.simulate.synth.workload import Main, Role, Spawn, Workload, place_of

LAST_ANSWER = -1


@dataclass(frozen=True, eq=False)
class Members(Table):
    """One row per conversation."""

    spawned_by: Ints  # row of `Turns`; -1 for a main conversation
    offset_ms: Ints  # from the end of that turn, or from the start of its phase or of the job
    is_awaited: Flags
    phase: Ints  # from 1; 0 outside a workflow
    result_tokens: Ints  # what it adds to its parent's context, or `LAST_ANSWER`
    role: Ints
    prefix_tokens: Ints
    opening_tokens: Ints


@dataclass(frozen=True, eq=False)
class Turns(Table):
    conversation: Ints
    after_prompt: Flags
    new_tokens: Ints  # a prompt, or tool results
    output_tokens: Ints
    pause_ms: Ints  # since the previous response ended
    first_byte_ms: Ints
    duration_ms: Ints
    misses: Flags


class Cast:
    """Conversations are grouped by role, and a role comes after all that start it."""

    def __init__(self, workload: Workload) -> None:
        plan.expected_requests(workload)
        self.places = plan.parents_first(workload)
        self.roles = [workload.roles[place] for place in self.places]
        self._workload = workload
        self._draws = Draws(workload.seed)
        self._launched: dict[str, list[Members]] = defaultdict(list)
        self._conversations = self._requests = 0
        members, turns = zip(*map(self._draw, range(len(self.places))), strict=True)
        self.members, self.turns = Members.concat(members), Turns.concat(turns)

    def _draw(self, index: int) -> tuple[Members, Turns]:
        place, role = self.places[index], self.roles[index]
        if isinstance(role, Main):
            sessions = role.sessions * self._workload.scale_sessions
            apart_ms = self._key(place, role, "apart_seconds", MILLISECONDS, sessions - 1)
            offset_ms = np.append(0, np.cumsum(apart_ms))
            members = Members.build(sessions, spawned_by=-1, offset_ms=offset_ms)
        else:
            members = Members.concat(self._launched[place])
        count = len(members)
        members = replace(
            members,
            role=np.full(count, index),
            prefix_tokens=self._key(place, role, "prefix_tokens", TOKENS, count),
            opening_tokens=self._key(place, role, "opening_tokens", TOKENS, count),
        )
        turns = self._turns(place, role, count)
        bounds = np.searchsorted(turns.conversation, self._conversations + np.arange(count + 1))
        self._launch(place, role, self._requests + bounds[:-1], np.diff(bounds))
        self._conversations += count
        self._requests += len(turns)
        return members, turns

    def _turns(self, place: str, role: Role, count: int) -> Turns:
        def drawn(key: str, unit: Unit, count: Any) -> Ints:
            return self._key(place, role, key, unit, int(count))

        is_main = isinstance(role, Main)
        prompts = drawn("prompts", POSITIVE_COUNT, count) if is_main else np.ones(count, np.int64)
        self._require_room(prompts)
        turns = drawn("turns", POSITIVE_COUNT, prompts.sum())
        self._require_room(turns)
        rows, opens = int(turns.sum()), np.cumsum(turns) - turns
        after_prompt = np.zeros(rows, np.bool_)
        after_prompt[opens] = True
        new_tokens, pause_ms = np.zeros((2, rows), np.int64)
        new_tokens[opens] = drawn("prompt_tokens", TOKENS, len(opens))
        new_tokens[~after_prompt] = drawn("growth_tokens", TOKENS, rows - len(opens))
        pause_ms[~after_prompt] = drawn("tool_seconds", MILLISECONDS, rows - len(opens))
        firsts = np.cumsum(prompts) - prompts
        if role.growth_profile:
            new_tokens = np.rint(new_tokens * _along(role.growth_profile, opens[firsts], rows))
        new_tokens[opens[firsts]] += drawn("history_tokens", TOKENS, count)
        if is_main:
            later = np.delete(opens, firsts)
            pause_ms[later] = drawn("idle_seconds", MILLISECONDS, len(later))
        output = drawn("output_tokens", TOKENS, rows)
        first_byte_ms = max(drawn("first_byte_seconds", MILLISECONDS, 1)[0], 1)
        return Turns.build(
            rows,
            conversation=self._conversations + np.arange(count).repeat(prompts).repeat(turns),
            after_prompt=after_prompt,
            new_tokens=new_tokens,
            output_tokens=output,
            pause_ms=pause_ms,
            first_byte_ms=first_byte_ms,
            duration_ms=first_byte_ms + np.rint(output * (1_000 / role.tokens_per_second)),
            misses=self._draws.spread(place, role.miss_share, rows),
        )

    def _launch(self, place: str, role: Role, first_row: Ints, turns: Ints) -> None:
        scale = self._workload.scale_of(role)
        for index, spawn in enumerate(role.spawns):
            where = f"{place}.spawns[{index}]"
            parent = self._parents(self._key(where, spawn, "count", COUNT, len(turns)) * scale)
            members = self._spawned(where, spawn, first_row[parent], turns[parent])
            self._launched[place_of(spawn.agent)].append(members)
        for index, phase in enumerate(role.phases if isinstance(role, Main) else ()):
            asked = np.zeros(len(turns), np.int64)
            for agent, count in phase.agents.items():
                where = f"{place}.phases[{index}].agents.{agent}"
                counts = self._draws.of(where, count, COUNT, len(turns)) * scale
                parent = self._parents(counts)
                members = Members.build(
                    len(parent),
                    spawned_by=first_row[parent],
                    # A millisecond apart, which keeps the order of the queue.
                    offset_ms=asked[parent] + running_sum(parent, np.ones_like(parent)),
                    is_awaited=True,
                    phase=index + 1,
                )
                self._launched[place_of(agent)].append(members)
                asked += counts

    def _spawned(self, place: str, spawn: Spawn, first_row: Ints, turns: Ints) -> Members:
        """`first_row` and `turns` are those of each one's parent."""
        count = len(turns)
        turn = self._key(place, spawn, "after_turn", POSITIVE_COUNT, count)
        row = np.sort(first_row + np.minimum(turn, np.maximum(turns - 1, 1)) - 1)
        apart_ms = self._key(place, spawn, "apart_seconds", MILLISECONDS, count)
        result_tokens: Ints | int = LAST_ANSWER
        if spawn.result_tokens is not None:
            result_tokens = self._key(place, spawn, "result_tokens", TOKENS, count)
        return Members.build(
            count,
            spawned_by=row,
            offset_ms=running_sum(row, apart_ms) - apart_ms,
            is_awaited=not spawn.background,
            result_tokens=result_tokens,
        )

    def _key(self, place: str, table: object, key: str, unit: Unit, count: int) -> Ints:
        return self._draws.of(f"{place}.{key}", getattr(table, key), unit, count)

    # A heavy tail can draw far more than the average that the plan allowed.

    def _require_room(self, requests: Ints) -> None:
        plan.require_at_most(self._requests + requests.sum(), 2 * plan.MOST_REQUESTS, "requests")

    def _parents(self, counts: Ints) -> Ints:
        total = self._conversations + counts.sum()
        plan.require_at_most(total, 2 * plan.MOST_CONVERSATIONS, "conversations")
        return np.arange(len(counts)).repeat(counts)


def _along(profile: list[float], first_row: Ints, rows: int) -> Floats:
    """A factor for each row: the profile, stretched over its conversation's steps."""
    lengths = np.diff(first_row, append=rows)
    step = np.arange(rows) - first_row.repeat(lengths)
    parts_per_step = len(profile) / np.maximum(lengths - 1, 1).repeat(lengths)
    summed = np.interp(step * parts_per_step, range(len(profile) + 1), np.cumsum([0, *profile]))
    return np.where(step > 0, np.diff(summed, prepend=0) / parts_per_step, 1)
