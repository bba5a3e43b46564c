"""A workload as setting-free work: a trace with no cache, no compaction and no queue."""

from functools import cached_property
from typing import Any
from uuid import UUID

import msgspec
import numpy as np
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest, xxh3_128_digest

from ctxsim.simulate.clients import CLIENTS, client_named
from ctxsim.simulate.clients.claude.config import INHERIT
from ctxsim.simulate.columns import Flags, Ints, Labels
from ctxsim.simulate.errors import InputError, unknown_name
from ctxsim.simulate.groups import at, running_sum
from ctxsim.simulate.lift.work import REWRITTEN, TOOL_BYTES_PER_TOKEN, UNCACHED_TAIL_TOKENS
from ctxsim.simulate.models import is_extended, with_suffix
from ctxsim.simulate.price_book import PriceBook
from ctxsim.simulate.synth.cast import LAST_ANSWER, Cast
from ctxsim.simulate.synth.workload import Agent, Role, Workload, place_of
from ctxsim.simulate.terms import MAIN
from ctxsim.simulate.trace import SYNTHETIC, Conversations, Requests, ToolResults, Trace

VERSION = f"2.1.358{SYNTHETIC}"
START_MS = 1_799_053_200_000  # 2027-01-04 09:00 UTC
_LONGEST_YEARS = 70
_MS_PER_YEAR = 31_557_600_000


def draft(workload: Workload, book: PriceBook) -> Trace:
    return _Draft(workload, book).trace()


class _Draft:
    def __init__(self, workload: Workload, book: PriceBook) -> None:
        self.workload, self.book = workload, book
        self.client = client_named(workload.client)
        self.cast = cast = Cast(workload)
        self.members, self.turns = cast.members, cast.turns
        self.conversation = cast.turns.conversation
        self.count = len(cast.members)
        bounds = np.searchsorted(self.conversation, np.arange(self.count + 1))
        self.first_row, self.last_row = bounds[:-1], bounds[1:] - 1
        self.parent = at(self.conversation, self.members.spawned_by, -1)
        self.of_role = [np.flatnonzero(self.members.role == i) for i in range(len(cast.roles))]
        self.is_fork: Flags = self._by_role(getattr(r, "fork", False) for r in cast.roles)
        # Ids come from the whole workload, so that two workloads can share a folder.
        self.salt = xxh3_64_intdigest(msgspec.json.encode(workload))

    def trace(self) -> Trace:
        turns, start_ms = self.turns, self._start_ms()
        key = np.arange(len(turns)) + (self.salt >> 2) + 1
        requests = Requests.build(
            len(turns),
            conversation=self.conversation,
            key=key,
            in_transcript=True,
            start_ms=start_ms,
            response_ms=start_ms + turns.first_byte_ms,
            end_ms=start_ms + turns.duration_ms,
            after_prompt=turns.after_prompt,
            model=self._model[self.conversation],
            version=VERSION if self.client.name == CLIENTS[0] else SYNTHETIC,
            input_tokens=self._prompt,
            output_tokens=turns.output_tokens,
            miss_cause=Labels(turns.misses.astype(np.int32), ("", REWRITTEN)),
            source=self.workload.name,
        )
        return Trace(requests, self._conversations(requests), self._tool_results())

    def _by_role(self, values: Any) -> Any:
        return np.array(list(values))[self.members.role]

    def _inherited(self, values: Any, inherits: Flags) -> Any:
        values = values.copy()
        for members in self.of_role:
            heirs = members[inherits[members]]
            values[heirs] = values[self.parent[heirs]]
        return values

    # Tokens

    @cached_property
    def _new_tokens(self) -> Ints:
        members, new_tokens = self.members, self.turns.new_tokens.copy()
        answers = self.turns.output_tokens[self.last_row]
        results = np.where(members.result_tokens == LAST_ANSWER, answers, members.result_tokens)
        is_heard = (self.parent >= 0) & (members.spawned_by < self.last_row[self.parent])
        np.add.at(new_tokens, members.spawned_by[is_heard] + 1, results[is_heard])
        return new_tokens

    @cached_property
    def _prompt(self) -> Ints:
        output, members = self.turns.output_tokens, self.members
        own = running_sum(self.conversation, self._new_tokens + output) - output
        base = np.maximum(members.prefix_tokens + members.opening_tokens, UNCACHED_TAIL_TOKENS)
        for of_role in self.of_role:
            forks = of_role[self.is_fork[of_role]]
            origin = members.spawned_by[forks]
            base[forks] = base[self.parent[forks]] + own[origin] + output[origin]
        return np.asarray(own + base[self.conversation])

    @cached_property
    def _model(self) -> Labels:
        names = Labels.of(map(self._model_of, self.cast.places, self.cast.roles))
        own = names[self.members.role]
        return Labels(self._inherited(own.codes, own.equals("") | self.is_fork), own.values)

    def _model_of(self, place: str, role: Role) -> str:
        name = role.model.strip().lower() or self.client.usual_model
        if name == INHERIT and isinstance(role, Agent):
            return ""
        model = self.book.resolve_alias(name)
        if not self.book.model(model).is_known and not self.book.history(model):
            maker = self.book.resolve_alias(self.client.usual_model).partition("-")[0]
            known = [m for m in self.book.model_ids() if m.startswith(maker)]
            raise InputError(f"{place}.model: {unknown_name('model', role.model, known)}")
        return with_suffix(model, is_extended(name))

    @cached_property
    def _bytes_per_token(self) -> Any:
        factor = self._model.map(lambda name: self.book.model(name).tokenizer_factor, np.float64)
        return TOOL_BYTES_PER_TOKEN / factor

    def _tool_results(self) -> ToolResults:
        rows = np.flatnonzero(~self.turns.after_prompt)
        size_bytes = self._new_tokens[rows] * self._bytes_per_token[self.conversation[rows]]
        has_spawned = np.isin(rows - 1, self.members.spawned_by)
        tool = Labels(has_spawned.astype(np.int32), ("Read", "Agent"))
        return ToolResults.build(len(rows), request=rows, tool=tool, size_bytes=np.rint(size_bytes))

    # Times

    def _start_ms(self) -> Ints:
        turns, spawned_by = self.turns, self.members.spawned_by
        pause_ms, offset_ms = self._pauses_and_offsets_ms()
        own_end_ms = running_sum(self.conversation, pause_ms + turns.duration_ms)
        began_ms = START_MS + offset_ms
        for members in self.of_role:
            agents = members[spawned_by[members] >= 0]
            called_ms = began_ms[self.parent[agents]] + own_end_ms[spawned_by[agents]]
            began_ms[agents] = called_ms + offset_ms[agents]
        end_ms = began_ms[self.conversation] + own_end_ms
        if end_ms.max() > START_MS + _LONGEST_YEARS * _MS_PER_YEAR:
            raise InputError(f"it would run for over {_LONGEST_YEARS} years. Check its seconds.")
        return end_ms - turns.duration_ms

    def _pauses_and_offsets_ms(self) -> tuple[Ints, Ints]:
        """Subagents first, since a parent's pause lasts until those it waits for have ended."""
        turns, members = self.turns, self.members
        pause_ms, offset_ms = turns.pause_ms.copy(), members.offset_ms.copy()
        lasts_ms = np.zeros(self.count, np.int64)
        for of_role in reversed(self.of_role):
            if not len(of_role):
                continue
            rows = slice(self.first_row[of_role[0]], self.last_row[of_role[-1]] + 1)
            is_own = (members.spawned_by >= rows.start) & (members.spawned_by < rows.stop)
            agents = np.flatnonzero(is_own & members.is_awaited)
            waited_ms = self._wait_ms(agents, lasts_ms, offset_ms, rows)
            idle_ms = pause_ms[rows] * turns.after_prompt[rows]
            pause_ms[rows] = np.maximum(pause_ms[rows], waited_ms + idle_ms)
            pause_ms[self.first_row[of_role]] = 0
            lasts_ms[of_role] = np.add.reduceat(
                pause_ms[rows] + turns.duration_ms[rows], self.first_row[of_role] - rows.start
            )
        return pause_ms, offset_ms

    def _wait_ms(self, agents: Ints, lasts_ms: Ints, offset_ms: Ints, rows: slice) -> Ints:
        """How long each of these rows waits. Also moves each phase to the end of the one before."""
        phase, row = self.members.phase[agents], self.members.spawned_by[agents] + 1 - rows.start
        waited_ms = np.zeros(rows.stop - rows.start + 1, np.int64)
        for number in np.unique(phase).tolist():
            is_now = phase == number
            if number:
                offset_ms[agents[is_now]] += waited_ms[row[is_now]]
            np.maximum.at(waited_ms, row[is_now], (offset_ms + lasts_ms)[agents[is_now]])
        return waited_ms[:-1]

    # Names

    def _conversations(self, requests: Requests) -> Conversations:
        members, roles, name = self.members, self.cast.roles, self.workload.name or "workload"
        is_main, first_prompt = self.parent < 0, self._prompt[self.first_row]
        ids = Labels.of(map(self._id, range(self.count), is_main.tolist()))
        main = self._inherited(np.arange(self.count), ~is_main)
        types = {place_of(key): agent.type or key for key, agent in self.workload.agents.items()}
        has_worktree = self._by_role(getattr(role, "worktree", False) for role in roles)
        directory = [
            f"/synthetic/worktrees/{own}/{name}" if is_apart else f"/synthetic/{name}"
            for own, is_apart in zip(ids.values, has_worktree.tolist(), strict=True)
        ]
        prefix_tokens = self._inherited(members.prefix_tokens, self.is_fork)
        # Half a token more, so that what is derived from these rounds down to what was drawn.
        prefix_share = np.minimum(prefix_tokens + 0.5, first_prompt - 0.5) / first_prompt
        message_bytes = (self.turns.new_tokens[self.first_row] + 0.5) * self._bytes_per_token
        return Conversations.build(
            self.count,
            session=ids[main],
            id=ids,
            parent=[ids.values[parent] if parent >= 0 else "" for parent in self.parent.tolist()],
            continues_key=requests.key[members.spawned_by] * self.is_fork,
            client=self.workload.client,
            agent_type=Labels.of(types.get(p, MAIN) for p in self.cast.places)[members.role],
            project=name,
            directory=directory,
            workflow=[
                f"wf_{ids.values[session][:12]}" if phase else ""
                for session, phase in zip(main.tolist(), members.phase.tolist(), strict=True)
            ],
            queued_ms=requests.start_ms[self.first_row] * (members.phase > 0),
            effort=Labels.of(role.effort for role in roles)[members.role],
            shape=Labels.of(map(_shape, roles))[members.role],
            prefix_share=prefix_share * ~self.is_fork,
            first_message_bytes=np.rint(message_bytes) * ~self.is_fork,
        )

    def _id(self, index: int, is_main: bool) -> str:
        digest = xxh3_128_digest(index.to_bytes(8), self.salt)
        return str(UUID(bytes=digest, version=4)) if is_main else f"a{digest[:8].hex()}"


def _shape(role: Role) -> str:
    """A hash of the tools and system prompt, then one of the output schema."""
    parts = ((role.prefix_tokens, sorted(getattr(role, "tools", []))), getattr(role, "schema", ""))
    return "-".join(xxh3_64_hexdigest(msgspec.json.encode(part)) for part in parts)
