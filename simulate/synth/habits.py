"""What the conversations of a trace were like, kind by kind, in the terms of a workload."""

from functools import cached_property
from typing import Any

import numpy as np

from ctxsim.simulate.clients import client_of
from ctxsim.simulate.clients.claude.trigger import reserve_tokens
from ctxsim.simulate.columns import Flags, Floats, Ints
from ctxsim.simulate.groups import at, group_max, group_sum, number_groups, running_sum
from ctxsim.simulate.lift.estimates import MAIN_REREAD
from ctxsim.simulate.lift.prefixes import Prefixes
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.models import STANDARD_CONTEXT_TOKENS, canonical_id, with_suffix
from ctxsim.simulate.sizes import MIN_WINDOW_TOKENS
from ctxsim.simulate.synth.draws import MOST
from ctxsim.simulate.synth.workload import Distribution, Quantity
from ctxsim.simulate.trace import Cause

_MOST_VALUES = 14
MOST_COUNTS = 24
_PROFILE_PARTS = 8
_SMALLEST_CLASS_TOKENS = 50_000
_ROUND = 10_000
_PAST_TRIGGER = 1.15


class Stretches:
    """A stretch is what one conversation sent to one model. A switch starts a cache anew anyway."""

    def __init__(self, work: Work, is_shown: Flags) -> None:
        self.work, models = work, work.rows.model.rename(canonical_id)
        is_usable = work.is_turn & models.map(lambda m: bool(work.book.history(m)), np.bool_)
        is_chosen = group_sum(work.conversation, is_shown & is_usable, work.count) > 0
        self.client = client_of(work.trace)
        is_chosen &= work.trace.conversations.client.equals(self.client.name)
        turns = np.flatnonzero(is_usable & is_chosen[work.conversation])
        stretch, first = number_groups(work.conversation[turns], models.codes[turns])
        order = np.argsort(stretch, kind="stable")
        self.turns, self.of_turn = turns[order], stretch[order]
        self.conversation, self.model = work.conversation[turns[first]], models[turns[first]]
        self.largest = group_max(self.of_turn, work.prompt[self.turns], len(first))
        self.is_first: Flags = np.diff(self.of_turn, prepend=-1) != 0
        self._follows_auto = at(work.rows.cause, work.previous)[self.turns] == Cause.AUTO
        self._follows_auto &= ~self.is_first

    @cached_property
    def windows(self) -> dict[str, int]:
        """By model: the window that explains its compactions, unless some prompt ran past it."""
        work, windows, rows = self.work, {}, self.turns[self._follows_auto]
        models = self.model[self.of_turn[self._follows_auto]]
        for model in models.present():
            own = rows[models.equals(model)]
            trigger = int(np.quantile(work.previous_prompt[own] + work.growth[own], 0.25))
            window = (trigger + reserve_tokens(work.book.model(model))) // _ROUND * _ROUND
            largest = self.largest[self.model.equals(model)].max()
            if largest <= _PAST_TRIGGER * trigger and window >= MIN_WINDOW_TOKENS:
                windows[model] = window
        return windows

    @cached_property
    def prompt(self) -> Ints:
        """Per turn: its prompt without the compactions that the workload's settings redo."""
        work = self.work

        def compacts(model: str) -> bool:
            is_short = work.book.model(model).context_tokens <= STANDARD_CONTEXT_TOKENS
            return model in self.windows or is_short

        is_redone = self.model.map(compacts, np.bool_) & (self.largest <= self._context_tokens)
        removed = (work.previous_prompt + work.growth - work.prompt)[self.turns]
        removed -= MAIN_REREAD.likely * work.is_main[self.turns]  # a run adds that again
        removed = removed.clip(min=0)
        removed *= self._follows_auto & is_redone[self.of_turn]
        return np.asarray(work.prompt[self.turns] + running_sum(self.of_turn, removed))

    @cached_property
    def _context_tokens(self) -> Ints:
        return self.model.map(lambda model: self.work.book.model(model).context_tokens, np.int64)

    @cached_property
    def prefix_tokens(self) -> Ints:
        return Prefixes(self.work).tokens[self.conversation]

    def kinds(self) -> list["Kind"]:
        """Stretches of one agent type, model and order of size; main conversations first."""
        table = self.work.trace.conversations
        size = group_max(self.of_turn, self.prompt, len(self.conversation))
        is_extended = self.largest > self._context_tokens
        kind, first = number_groups(
            ~table.is_main[self.conversation],
            table.agent_type.codes[self.conversation],
            self.model.codes,
            is_extended,
            np.log2(np.maximum(size / _SMALLEST_CLASS_TOKENS, 0.5)) // 1,
        )
        return [
            Kind(self, kind == index, with_suffix(self.model.at(one), is_extended[one]))
            for index, one in enumerate(first)
        ]


class Kind:
    def __init__(self, stretches: Stretches, is_member: Flags, model: str) -> None:
        self.work, self.model = stretches.work, model
        self.conversations = stretches.conversation[is_member]
        self.agent_type = self.work.trace.conversations.agent_type.at(self.conversations[0])
        self.prefix_tokens = int(np.median(stretches.prefix_tokens[is_member]))
        is_own = is_member[stretches.of_turn]
        self.turns, self._prompt = stretches.turns[is_own], stretches.prompt[is_own]
        self._is_first = stretches.is_first[is_own]
        self._output = self.work.rows.output_tokens[self.turns]
        self._opens = self._is_first | (self.work.after_prompt & self.work.is_main)[self.turns]
        self._follows_pause = self._opens & ~self._is_first

    def role(self) -> dict[str, Any]:
        """The fields that main conversations and agents share."""
        added = (np.diff(self._prompt, prepend=0) - np.roll(self._output, 1)).clip(0)
        first_prompt, growth = self._course()
        added = added * (growth.mean() / max(added[~self._is_first].sum(), 1) * self._steps)
        message = added[self._follows_pause].sum() / max(self._follows_pause.sum(), 1)
        rest = max(round(first_prompt - self.prefix_tokens - message), 0)
        opening = int(self.work.opening_tokens[self.conversations].mean()) - self.prefix_tokens
        opening = min(max(opening, 0), rest)
        return {
            "model": self.model,
            "prefix_tokens": self.prefix_tokens,
            "opening_tokens": opening,
            "history_tokens": min(rest - opening, MOST),
            "prompt_tokens": means(added[self._follows_pause]),
            "turns": means(np.diff(np.flatnonzero(self._opens), append=len(self.turns))),
            "growth_tokens": means(added[~self._opens]),
            "growth_profile": (growth / growth.mean()).round(2).tolist() if growth.any() else [],
            "output_tokens": means(self._output),
            "tool_seconds": self._pauses_s(~self._opens),
        }

    def sessions(self) -> dict[str, Any]:
        """The fields that only main conversations have."""
        prompts = np.add.reduceat(self._opens.astype(np.int64), np.flatnonzero(self._is_first))
        return {
            "sessions": len(self.conversations),
            "prompts": means(prompts, MOST_COUNTS),
            "idle_seconds": self._pauses_s(self._follows_pause),
        }

    @property
    def _steps(self) -> int:
        return int((~self._is_first).sum())

    def _course(self) -> tuple[float, Floats]:
        """The first prompt, and what a step adds besides output in each part of a conversation.

        A workload's prompts only grow, so these follow each stretch's prompts in order of size.
        """
        each = np.split(self._prompt, np.flatnonzero(self._is_first)[1:])
        lengths = np.array([len(prompts) for prompts in each])
        shares = np.linspace(0, 1, _PROFILE_PARTS + 1)
        course = np.average([np.quantile(prompts, shares) for prompts in each], 0, lengths)
        steps = max(np.average(lengths - 1, weights=lengths), 1)
        without_output = course - shares * steps * self._output.mean()
        # Where thinking was dropped, less than the output was kept. Later parts make up for it.
        growth = np.diff(np.maximum.accumulate(without_output))
        excess = (np.maximum.accumulate(without_output) - without_output).mean()
        return float(course[0] - excess), growth * _PROFILE_PARTS / steps

    def _pauses_s(self, is_chosen: Flags) -> Quantity:
        """As quantiles, since what counts is how many outlast a TTL."""
        work, rows = self.work, self.turns[is_chosen]
        if not len(rows):
            return 0
        before = work.previous[rows]
        pause_ms = work.gap_ms[rows] - (work.rows.end_ms[before] - work.rows.start_ms[before])
        count = min(len(rows), MOST_COUNTS)
        shares = (np.arange(count) + 0.5) / count
        return _one_of(np.quantile(pause_ms / 1_000, shares, method="inverted_cdf"))


def means(values: Ints | Floats, most: int = _MOST_VALUES) -> Quantity:
    """The means of equal slices of the sorted values, which keep the whole's mean and its tail."""
    size, most = len(values), min(most, len(values))
    if not size:
        return 0
    # A run draws about as many values as there are here, and whole rounds of a list add no noise.
    count = min(range(most, most // 2, -1), key=lambda count: size % count)
    total = np.append(0, np.cumsum(np.sort(values)))
    edges = np.interp(np.linspace(0, size, count + 1), np.arange(size + 1), total)
    return _one_of(np.diff(np.floor(edges * count / size + 0.500_001)))


def _one_of(values: Floats) -> Quantity:
    whole = np.sort(np.rint(values).clip(0, MOST).astype(np.int64)).tolist()
    return whole[0] if whole[0] == whole[-1] else Distribution(one_of=whole)
