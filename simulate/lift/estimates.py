"""What a new compaction will be like: from the trace's own compactions, else from measurements."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from ctxsim.simulate.clients import client_of
from ctxsim.simulate.clients.claude import versions
from ctxsim.simulate.clients.policy import Client
from ctxsim.simulate.columns import Flags, Floats, Ints
from ctxsim.simulate.groups import at, first_known, group_median, group_sum
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.scenario import Assumptions
from ctxsim.simulate.steps.arrays import Guesses

Level = Literal["low", "likely", "high"]
LEVELS: tuple[Level, ...] = get_args(Level)


class Estimate(NamedTuple):
    """Tokens."""

    low: int
    likely: int
    high: int
    basis: Literal["given", "own", "default"] = "default"
    samples: int = 0


MAIN_REREAD = Estimate(4_000, 7_000, 10_000)
SUBAGENT_REREAD = Estimate(0, 0, 7_000)
# The rest of the prompt after a compaction is the summary's wrapper and notes on recent files.
REST_WITH_FILES = Estimate(-6_000, 700, 8_000)  # which files come back is a guess
ENOUGH_COMPACTIONS = 5
ENOUGH_RESPONSES = 5
MS_PER_OUTPUT_TOKEN = 20.0  # real compactions take 81 s at the median


@dataclass(frozen=True, eq=False)
class Estimates:
    summary: Estimate
    main_reread: Estimate
    subagent_reread: Estimate
    rest: Estimate
    """That of the newest conversation's kind. `base_tokens` has each conversation's own."""
    base_tokens: Mapping[Level, Ints]
    is_main: Flags
    first_token_ms: Floats
    ms_per_token: Floats

    @property
    def has_range(self) -> bool:
        sizes = (self.summary, self.main_reread, self.subagent_reread)
        is_base_known = np.array_equal(self.base_tokens["low"], self.base_tokens["high"])
        return any(size.low != size.high for size in sizes) or not is_base_known

    def guesses(self, level: Level) -> Guesses:
        summary_tokens = np.full(len(self.is_main), getattr(self.summary, level))
        reread = getattr(self.main_reread, level), getattr(self.subagent_reread, level)
        return Guesses(
            summary_tokens=summary_tokens,
            summary_ms=(self.first_token_ms + self.ms_per_token * summary_tokens).astype(np.int64),
            base_tokens=self.base_tokens[level],
            reread_tokens=np.where(self.is_main, *reread),
        )


def estimate(work: Work, given: Assumptions, evidence: Flags | None = None) -> Estimates:
    """`evidence` marks the compactions to learn from; by default, all of them."""
    evidence = work.is_compaction if evidence is None else evidence & work.is_compaction
    return Estimates(
        summary_estimate(work, given, evidence),
        _given_or(given.reread_tokens, MAIN_REREAD),
        _given_or(given.reread_tokens, SUBAGENT_REREAD),
        *_bases(work, evidence),
        work.trace.conversations.is_main,
        *_summary_times(work, given, evidence),
    )


def summary_estimate(
    work: Work, given: Assumptions, evidence: Flags, client: Client | None = None
) -> Estimate:
    """`client` is by default the trace's first."""
    client = client or client_of(work.trace)
    sizes = work.summary_tokens[evidence & (work.summary_tokens > 0)]
    return _given_or(given.summary_tokens, _own_or(sizes, Estimate(*client.summary_tokens)))


def _own_or(samples: Ints, otherwise: Estimate) -> Estimate:
    """The range is one that a further sample falls into four times in five."""
    if len(samples) < ENOUGH_COMPACTIONS:
        return otherwise
    low, likely, high = np.quantile(samples, (0.1, 0.5, 0.9), method="weibull").astype(int).tolist()
    return Estimate(low, likely, high, "own", len(samples))


def _given_or(tokens: int | None, otherwise: Estimate) -> Estimate:
    return otherwise if tokens is None else Estimate(tokens, tokens, tokens, "given")


def _bases(work: Work, evidence: Flags) -> tuple[Estimate, dict[Level, Ints]]:
    """Per conversation: its opening, and what else follows a compaction but is not modelled.

    That rest is measured on its own compactions, else on those of conversations like it.
    """
    rows = work.rows
    turns = np.flatnonzero(work.is_turn & work.follows_compaction & (work.previous_turn >= 0))
    turns = turns[evidence[work.previous[turns]] & (work.summary_tokens[work.previous[turns]] > 0)]
    compactions, conversation = work.previous[turns], work.conversation[turns]
    resends = rows.version.map(versions.resends_files, np.bool_) & ~work.takes_snapshot
    rest = (
        work.prompt[turns]
        - work.opening_tokens[conversation]
        - work.summary_tokens[compactions]
        - work.kept_step_tokens[compactions]
        - work.kept_message_tokens[turns]
        - work.recent_file_tokens[compactions] * resends[compactions]
    )
    kind = 2 * at(resends.astype(np.int64), work.first_turn) + work.trace.conversations.is_main
    tokens = client_of(work.trace).wrapper_tokens
    wrapper = Estimate(tokens, tokens, tokens)
    defaults = (wrapper, wrapper, REST_WITH_FILES, REST_WITH_FILES)
    of_kind = [_own_or(rest[kind[conversation] == k], usual) for k, usual in enumerate(defaults)]
    own = group_median(conversation, rest, work.count)

    def base(level: Level) -> Ints:
        usual = np.array([getattr(size, level) for size in of_kind], np.float64)[kind]
        return (work.opening_tokens + first_known(own, usual)).clip(min=work.opening_tokens // 2)

    newest = of_kind[kind[work.order[-1]]] if work.count else wrapper
    return newest, {level: base(level) for level in LEVELS}


def _summary_times(work: Work, given: Assumptions, evidence: Flags) -> tuple[Floats, Floats]:
    """Per conversation: how long a summary takes to begin, and then for each of its tokens."""
    if given.summary_ms is not None:
        return np.full(work.count, float(given.summary_ms)), np.zeros(work.count)
    rows, (first_token_ms, ms_per_token) = work.rows, _response_times(work)
    is_timed = work.takes_snapshot & ~rows.is_estimated & (rows.start_ms > 0)
    is_timed &= rows.output_tokens > 0
    is_streamed = (work.of_client(lambda client: client.logs_first_token) > 0)[work.conversation]
    # Copilot logs how long each summary took, and when each turn's first token came.
    for sample, began_ms in (
        (evidence & (work.snapshot_turn >= 0), rows.start_ms),
        (work.is_turn & (rows.response_ms > rows.start_ms) & is_streamed, rows.response_ms),
    ):
        if (sample := sample & is_timed).any():
            pace = (rows.end_ms - began_ms)[sample].sum() / rows.output_tokens[sample].sum()
            wait_ms = (began_ms - rows.start_ms)[sample].mean()
            return np.full(work.count, wait_ms), np.full(work.count, pace)
    return first_token_ms, ms_per_token


def _response_times(work: Work) -> tuple[Floats, Floats]:
    """Per conversation: a line through the durations of the trace's responses, by output size."""
    rows = work.rows
    duration_ms = rows.end_ms - rows.start_ms
    usable = ~rows.is_estimated & ~rows.output_is_stub & (rows.start_ms > 0)
    usable &= (duration_ms > 0) & (duration_ms < 600_000)
    model, count = rows.model.codes[usable].astype(np.int64), len(rows.model.values)
    tokens, duration_ms = rows.output_tokens[usable], duration_ms[usable]
    samples = np.bincount(model, minlength=count)

    def mean(values: Ints) -> Floats:
        return group_sum(model, values, count) / np.maximum(samples, 1)

    mean_tokens, mean_ms = mean(tokens), mean(duration_ms)
    spread = mean(tokens * tokens) - mean_tokens**2
    slope = (mean(tokens * duration_ms) - mean_tokens * mean_ms) / np.maximum(spread, 1)
    is_measured = (samples >= ENOUGH_RESPONSES) & (slope > 1) & (slope < 100)
    slope = np.where(is_measured, slope, MS_PER_OUTPUT_TOKEN)
    offset_ms = np.maximum(mean_ms - slope * mean_tokens, 0) * is_measured
    if len(tokens) and rows.is_synthetic.all():  # these date their first byte, so no fit is needed
        offset_ms = mean((rows.response_ms - rows.start_ms)[usable])
        slope = (mean_ms - offset_ms) / np.maximum(mean_tokens, 1)
    own_model = at(rows.model.codes.astype(np.int64), work.first_turn)
    return offset_ms[own_model], slope[own_model]
