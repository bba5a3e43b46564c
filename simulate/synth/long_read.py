"""The two remedies for a subagent that reads past 100K: a smaller window, or more agents."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.groups import group_max, group_sum, running_sum
from ctxsim.simulate.lift.prefixes import Prefixes
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.scenario import EVERY, Assumptions, Scenario
from ctxsim.simulate.synth.draft import draft
from ctxsim.simulate.synth.draws import MOST
from ctxsim.simulate.synth.run import DraftReplayer
from ctxsim.simulate.synth.workload import Agent, Main, Spawn, Workload
from ctxsim.simulate.totals import LARGE_PROMPT_TOKENS
from ctxsim.simulate.trace import Trace

WINDOWS = (100_000, 120_000, 133_000, 150_000, 200_000)
MOST_SAMPLED = 20
_MOST_TRIED = 50
_READER = "reader"


@dataclass(frozen=True, eq=False)
class _Read:
    first_prompt: int
    growth: Ints
    """Before each request but the first."""
    output: Ints

    @property
    def largest_prompt(self) -> int:
        return int(self.first_prompt + self.growth.sum() + self.output[:-1].sum())

    def split(self, parts: int) -> list["_Read"]:
        """In order, and about evenly by size. Each part opens and answers as the whole did."""
        size = self.growth + self.output[:-1]
        part = (2 * np.cumsum(size) - size) * parts // (2 * size.sum() + 1)
        bounds = np.flatnonzero(np.diff(part, prepend=-1, append=parts))
        return [
            _Read(self.first_prompt, self.growth[a:b], np.append(self.output[a:b], self.output[-1]))
            for a, b in pairwise(bounds)
        ]


class LongReads:
    """Some conversations of one agent type and model, or a sample of them, done in other ways."""

    def __init__(self, work: Work, conversations: Ints, assumptions: Assumptions) -> None:
        self.work, self.assumptions = work, assumptions
        self.count, self._example = len(conversations), conversations[0]
        self.agent_type = work.trace.conversations.agent_type.at(self._example)
        self.sample = [_read(work, c) for c in conversations[:: -(-self.count // MOST_SAMPLED)]]
        self.most_steps = max(len(read.growth) for read in self.sample)
        self._prefix_tokens = int(Prefixes(work).tokens[self._example])
        ttl_s = int(work.ttl_s[work.first_turn[self._example]])
        self._scenario = Scenario(caching=ttl_s > 0, subagent_ttls_s={EVERY: ttl_s})
        self._whole = self._replayer(self.sample)

    def under(self, window: int | None) -> Trace:
        """An agent window, or the client's default."""
        windows = {EVERY: window} if window else {}
        return self._whole.replay(replace(self._scenario, agent_windows=windows)).trace

    def split(self, parts: int) -> Trace:
        reads = [part for read in self.sample for part in read.split(parts)]
        return self._replayer(reads).replay(self._scenario).trace

    def fewest_parts(self) -> int:
        """That keep every prompt at or under 100K; two, if no number does."""

        def fits(parts: int) -> bool:
            prompts = (part.largest_prompt for read in self.sample for part in read.split(parts))
            return all(prompt <= LARGE_PROMPT_TOKENS for prompt in prompts)

        return next(filter(fits, range(2, _MOST_TRIED + 1)), 2)

    def _replayer(self, reads: list[_Read]) -> DraftReplayer:
        work, opening = self.work, int(self.work.opening_tokens[self._example])
        agent = Agent(
            model=work.rows.model.at(work.first_turn[self._example]),
            prefix_tokens=self._prefix_tokens,
            opening_tokens=opening - self._prefix_tokens,
            prompt_tokens=[max(read.first_prompt - opening, 0) for read in reads],
            turns=[len(read.output) for read in reads],
            growth_tokens=np.concatenate([read.growth for read in reads]).tolist(),
            output_tokens=np.concatenate([read.output for read in reads]).tolist(),
        )
        main = Main(turns=1, spawns=[Spawn(agent=_READER, count=len(reads))])
        drafted = draft(Workload(main=main, agents={_READER: agent}), work.book)
        return DraftReplayer(drafted, work.book, self.assumptions)


def long_reads(work: Work, is_shown: Flags, assumptions: Assumptions) -> LongReads | None:
    """Of the subagent type that sends most in conversations that would grow past 100K."""
    table, turns = work.trace.conversations, np.flatnonzero(work.is_turn)
    conversation, first = work.conversation[turns], work.first_turn
    grown = running_sum(conversation, work.growth[turns].clip(min=0))
    size = group_max(conversation, grown, work.count)
    is_long = (size > 0) & (size + work.prompt[first] > LARGE_PROMPT_TOKENS)
    is_long &= ~table.is_main & (table.continues_key == 0) & ~table.starts_midway
    is_long &= work.prompt[first] <= LARGE_PROMPT_TOKENS  # or neither remedy helps
    is_long &= work.rows.model.map(lambda m: bool(work.book.history(m)), np.bool_)[first]
    is_long &= table.client.equals("claude") & (
        group_sum(work.conversation, is_shown, work.count) > 0
    )
    if not is_long.any():
        return None
    models = work.rows.model.codes[first]
    kind = table.agent_type.codes.astype(np.int64) * len(work.rows.model.values) + models
    is_chosen = is_long & (kind == np.bincount(kind, size * is_long).argmax())
    return LongReads(work, np.flatnonzero(is_chosen), assumptions)


def _read(work: Work, conversation: int) -> _Read:
    rows = np.arange(work.first_row[conversation], work.stop_row[conversation])
    rows = rows[work.is_turn[rows]]
    output = work.rows.output_tokens[rows].clip(max=MOST)
    return _Read(int(work.prompt[rows[0]]), work.new_tokens[rows[1:]].clip(max=MOST), output)
