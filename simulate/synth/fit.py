"""A workload that resembles a trace. It holds numbers, model ids and agent types, and no text."""

from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace

from ctxsim.simulate.claude.trigger import reserve_tokens
from ctxsim.simulate.clients import client_of
from ctxsim.simulate.columns import Flags, Floats, Ints, Labels
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.estimates import summary_estimate
from ctxsim.simulate.groups import at, group_max, group_sum, number_groups, running_sum
from ctxsim.simulate.models import STANDARD_CONTEXT_TOKENS, canonical_id
from ctxsim.simulate.pacing import MOST_WORKFLOW_AGENTS
from ctxsim.simulate.prefixes import Prefixes
from ctxsim.simulate.scenario import Assumptions
from ctxsim.simulate.sizes import MIN_WINDOW_TOKENS
from ctxsim.simulate.synth.cast import Cast
from ctxsim.simulate.synth.draft import draft
from ctxsim.simulate.synth.draws import MOST
from ctxsim.simulate.synth.workload import (
    Agent,
    Distribution,
    Main,
    Phase,
    Quantity,
    Spawn,
    Workload,
    place_of,
)
from ctxsim.simulate.trace import HOUR_S, Cause, Requests, Trace
from ctxsim.simulate.work import Work

_VALUES = 12
_COUNTS = 24
_SMALLEST_CLASS_TOKENS = 50_000
_PAST_TRIGGER = 1.15


class Fit:
    """Conversations of one type, model and order of size become one kind.

    `workload` leaves out cache misses, which `with_misses` sizes from a run of it.
    """

    def __init__(self, work: Work, is_shown: Flags) -> None:
        self.work, rows, table = work, work.rows, work.trace.conversations
        self.model = rows.model.rename(canonical_id)
        is_usable = work.is_turn & self.model.map(lambda m: bool(work.book.history(m)), np.bool_)
        is_chosen = group_sum(work.conversation, is_shown & is_usable, work.count) > 0
        self.client = client_of(work.trace)
        is_chosen &= table.client.equals(self.client.name)
        self.turns = np.flatnonzero(is_usable & is_chosen[work.conversation])
        if not len(self.turns):
            raise InputError(
                f"No {self.client.title} requests with a known price were found to fit."
            )
        self.chosen = np.flatnonzero(is_chosen)
        self.conversation = work.conversation[self.turns]
        self.is_first = np.diff(self.conversation, prepend=-1) != 0

    # What the trace did

    @cached_property
    def _own_model(self) -> Labels:
        """Per conversation: the one that it sent most to."""
        codes, models = self.model.codes[self.turns], len(self.model.values)
        pair = self.conversation * models + codes
        sent = group_sum(pair, self.work.prompt[self.turns], self.work.count * models)
        return Labels(sent.reshape(-1, models).argmax(axis=1).astype(np.int32), self.model.values)

    @cached_property
    def _largest(self) -> Ints:
        return group_max(self.conversation, self.work.prompt[self.turns], self.work.count)

    @cached_property
    def _windows(self) -> dict[str, int]:
        """By model: the window that explains its compactions, unless some prompt ran past it."""
        work, windows = self.work, {}
        compactions = np.flatnonzero((work.rows.cause == Cause.AUTO) & (work.previous_turn >= 0))
        compactions = compactions[np.isin(work.conversation[compactions], self.chosen)]
        models = self._own_model[work.conversation[compactions]]
        for model in models.present():
            trigger = np.median(
                (work.previous_prompt + work.growth)[compactions[models.equals(model)]]
            )
            window = round(int(trigger) + reserve_tokens(work.book.model(model)), -3)
            largest = self._largest[self._own_model.equals(model)].max()
            if largest <= _PAST_TRIGGER * trigger and window >= MIN_WINDOW_TOKENS:
                windows[model] = window
        return windows

    @cached_property
    def _prompt(self) -> Ints:
        """Per turn: its prompt without the compactions that the workload's settings redo."""
        work, turns = self.work, self.turns
        comes_back = self._own_model.map(
            lambda m: (
                m in self._windows or work.book.model(m).context_tokens <= STANDARD_CONTEXT_TOKENS
            ),
            np.bool_,
        )
        is_undone = at(work.rows.cause, work.previous)[turns] == Cause.AUTO
        is_undone &= comes_back[self.conversation] & ~self.is_first
        removed = (work.previous_prompt + work.growth - work.prompt)[turns] * is_undone
        return np.asarray(work.prompt[turns] + running_sum(self.conversation, removed))

    @cached_property
    def _kinds(self) -> list[Ints]:
        """The conversations of each kind; main ones first."""
        table, chosen = self.work.trace.conversations, self.chosen
        size = group_max(self.conversation, self._prompt, self.work.count)[chosen]
        kind, first = number_groups(
            ~table.is_main[chosen],
            table.agent_type.codes[chosen],
            self._own_model.codes[chosen],
            np.log2(np.maximum(size / _SMALLEST_CLASS_TOKENS, 0.5)) // 1,
        )
        return [chosen[kind == index] for index in range(len(first))]

    @cached_property
    def _names(self) -> list[str]:
        """Of each kind: "" for a main one, else its agent type, numbered if it has several."""
        table, names = self.work.trace.conversations, list[str]()
        for members in self._kinds:
            name = base = "" if table.is_main[members[0]] else self._type_of(members)
            number = 1
            while name and name in names:
                number += 1
                name = f"{base}-{number}"
            names.append(name)
        return names

    def _type_of(self, members: Ints) -> str:
        name = self.work.trace.conversations.agent_type.at(members[0])[:150]
        return "untyped" if name == "unknown" else name

    # The workload

    @cached_property
    def workload(self) -> Workload:
        """Real growth is not even over a conversation, so a draft is sized to the mean prompt."""
        rough = self._workload([{} for _ in self._kinds])
        drafted = draft(rough, self.work.book).requests
        changes = []
        for members, rows in zip(self._kinds, self._rows_by_kind(rough, drafted), strict=True):
            own = np.isin(self.conversation, members)
            wanted = self._prompt[own].mean()
            opening = self._prompt[own & self.is_first].mean()
            got = drafted.prompt_tokens[rows].mean() if rows.any() else wanted
            scale = np.clip((wanted - opening) / max(got - opening, 1), 0, 1)
            changes.append({"more_history": max(wanted - got, 0), "growth_scale": scale})
        return self._workload(changes)

    def with_misses(self, run: Trace) -> Workload:
        """As many misses as make up the trace's share of writes. `run` is a replay of a draft."""
        workload, rows = self.workload, run.requests
        real, excess, readable = self.work.rows, [], []
        for members, own in zip(self._kinds, self._rows_by_kind(workload, rows), strict=True):
            turns = self.turns[np.isin(self.conversation, members)]
            share = _written(real)[turns].sum() / max(real.prompt_tokens[turns].sum(), 1)
            own = own & rows.in_transcript
            excess.append(share * rows.prompt_tokens[own].sum() - _written(rows)[own].sum())
            readable.append((rows.cache_read_tokens[own] - self._prefix(members)).clip(0).sum())
        wanted = np.clip(excess, 0, None)
        wanted *= max(sum(excess), 0) / max(wanted.sum(), 1)
        shares = np.minimum(wanted / np.maximum(readable, 1), 1).round(4).tolist()
        share_of = dict(zip(self._places, shares, strict=True))

        def missing(place: str, role: Any) -> Any:
            return replace(role, miss_share=share_of.get(place, 0))

        return replace(
            workload,
            main=[missing(*item) for item in workload.mains.items()],
            agents={name: missing(place_of(name), a) for name, a in workload.agents.items()},
        )

    @cached_property
    def _places(self) -> list[str]:
        return [place_of(name) if name else f"main[{i}]" for i, name in enumerate(self._names)]

    def _rows_by_kind(self, workload: Workload, rows: Requests) -> list[Flags]:
        cast = Cast(workload)
        role = cast.members.role[rows.conversation]
        return [role == cast.places.index(place) for place in self._places]

    def _workload(self, changes: list[dict[str, Any]]) -> Workload:
        mains, agents = [], {}
        session = self.work.trace.conversations.session.codes
        orphans = set(session[self.chosen].tolist())
        for members, name, change in zip(self._kinds, self._names, changes, strict=True):
            shared = self._role(members, **change)
            if name:
                own_type = self._type_of(members)
                agents[name] = Agent(**shared, type=None if name == own_type else own_type)
            else:
                mains.append(
                    Main(**shared, **self._prompts(members), **self._launches(session[members]))
                )
                orphans -= set(session[members].tolist())
        if orphans:  # subagents whose main conversation is not among those chosen
            launches = self._launches(np.array(sorted(orphans)))
            empty: dict[str, Any] = dict.fromkeys(
                ("prefix_tokens", "opening_tokens", "output_tokens"), 0
            )
            mains.append(Main(model="haiku", sessions=len(orphans), turns=1, **empty, **launches))
        return Workload(
            name="fitted",
            client=self.client.name,
            settings=self._settings(),
            main=mains,
            agents=agents,
        )

    def _prefix(self, members: Ints) -> int:
        return int(np.median(self._prefix_tokens[members]))

    @cached_property
    def _prefix_tokens(self) -> Ints:
        return Prefixes(self.work).tokens

    def _role(
        self, members: Ints, more_history: float = 0, growth_scale: float = 1
    ) -> dict[str, Any]:
        work, own = self.work, np.isin(self.conversation, members)
        rows, prompt, is_first = self.turns[own], self._prompt[own], self.is_first[own]
        output = work.rows.output_tokens[rows]
        opens = is_first | (work.rows.after_prompt[rows] & work.is_main[rows])
        added = (np.diff(prompt, prepend=0) - np.roll(output, 1)) * ~is_first
        # Where the context shrank, the steps that grew are scaled down to the same sum.
        added = added.clip(0) * (growth_scale * max(added.sum(), 0) / max(added.clip(0).sum(), 1))
        prefix = self._prefix(members)
        opening = max(int(work.opening_tokens[members].mean()) - prefix, 0)
        message = added[opens & ~is_first].mean() if (opens & ~is_first).any() else 0
        history = prompt[is_first].mean() + more_history - prefix - opening - message
        return {
            "model": self._spelling(members),
            "prefix_tokens": prefix,
            "opening_tokens": max(opening + min(round(history), 0), 0),
            "history_tokens": min(max(round(history), 0), MOST),
            "prompt_tokens": _means(added[opens & ~is_first]),
            "turns": _means(np.diff(np.flatnonzero(opens), append=len(rows))),
            "growth_tokens": _means(added[~opens]),
            "output_tokens": _means(output),
            "tool_seconds": _quantiles(self._pause_s(rows[~opens])),
        }

    def _spelling(self, members: Ints) -> str:
        model = self.work.book.model(self._own_model.at(members[0]))
        is_extended = (
            model.extended_context_tokens and self._largest[members].max() > model.context_tokens
        )
        return model.id + "[1m]" * bool(is_extended)

    def _pause_s(self, rows: Ints) -> Floats:
        work = self.work
        before = work.previous[rows]
        busy_ms = (work.rows.end_ms - work.rows.start_ms)[before]
        return np.asarray((work.gap_ms[rows] - busy_ms).clip(0) / 1_000)

    def _prompts(self, members: Ints) -> dict[str, Any]:
        is_later = np.isin(self.conversation, members) & ~self.is_first
        is_later &= self.work.rows.after_prompt[self.turns]
        prompts = 1 + np.bincount(self.conversation[is_later], minlength=self.work.count)[members]
        return {
            "sessions": len(members),
            "prompts": _means(prompts, _COUNTS),
            "idle_seconds": _quantiles(self._pause_s(self.turns[is_later])),
        }

    def _launches(self, sessions: np.ndarray) -> dict[str, Any]:
        """Each subagent is put under its session, and a workflow gets one phase for each type."""
        work, table = self.work, self.work.trace.conversations
        spawns, phases, room = [], dict[str, dict[str, Quantity]](), MOST_WORKFLOW_AGENTS
        kinds = zip(self._kinds, self._names, strict=True)
        for members, name in sorted(kinds, key=lambda kind: work.started_ms[kind[0]].min()):
            members = members[np.isin(table.session.codes[members], sessions)]
            if not (name and len(members)):
                continue
            counts = np.bincount(table.session.codes[members], minlength=sessions.max() + 1)[
                sessions
            ]
            if not table.workflow[members].equals("").any() and counts.max() <= room:
                phases.setdefault(self._type_of(members), {})[name] = _means(counts, _COUNTS)
                room -= counts.max()
            else:
                row = work.spawned_by[members]
                turn = np.where(row >= 0, row - work.first_row[work.conversation[row]], 0) + 1
                spawn = Spawn(
                    agent=name,
                    count=_means(counts, _COUNTS),
                    after_turn=_means(turn),
                    result_tokens=0,
                )
                spawns.append(spawn)
        return {"spawns": spawns, "phases": [Phase(agents=agents) for agents in phases.values()]}

    def _settings(self) -> dict[str, Any]:
        work = self.work
        has_windows = self.client.has_option("agent_window") and self._windows
        settings: dict[str, Any] = {"window": self._windows} if has_windows else {}
        ttl_s, is_main = work.ttl_s[self.turns], work.is_main[self.turns]
        sent = work.prompt[self.turns]
        if 2 * sent[ttl_s == 0].sum() > sent.sum():
            settings["no_cache"] = True
        for name, own in (("ttl", is_main), ("subagent_ttl", ~is_main)):
            if 2 * sent[own & (ttl_s == HOUR_S)].sum() > sent[own].sum():
                settings[name] = "1h"
        summary = summary_estimate(work, Assumptions(), work.is_compaction)
        return settings | ({"summary_tokens": summary.likely} if summary.samples else {})


def _written(rows: Requests) -> Ints:
    return rows.cache_write_5m_tokens + rows.cache_write_1h_tokens


def _means(values: Ints | Floats, most: int = _VALUES) -> Quantity:
    """The means of equal slices of the sorted values, which keep the whole's mean and its tail."""
    count = min(len(values), most)
    if not count:
        return 0
    total = np.append(0, np.cumsum(np.sort(values)))
    edges = np.interp(np.linspace(0, len(values), count + 1), np.arange(len(total)), total)
    return _one_of(np.diff(np.floor(edges * count / len(values) + 0.5 + 1e-6)))


def _quantiles(values: Floats) -> Quantity:
    """For pauses, whose mean says little: what counts is how many outlast a TTL."""
    count = min(len(values), _COUNTS)
    if not count:
        return 0
    return _one_of(np.quantile(values, (np.arange(count) + 0.5) / count, method="inverted_cdf"))


def _one_of(values: Floats) -> Quantity:
    whole = np.sort(np.rint(values).clip(0, MOST).astype(np.int64)).tolist()
    return whole[0] if whole[0] == whole[-1] else Distribution(one_of=whole)
