"""Run a draft through the replay, and leave a trace that reads like a recording of it."""

from dataclasses import replace

import numpy as np

from ctxsim.simulate.clients.claude.recorded import Recorded
from ctxsim.simulate.clients.policy import Policy
from ctxsim.simulate.columns import Flags, Floats, Ints
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.lift.work import PROSE_BYTES_PER_TOKEN, SUMMARY_WRAPPER_BYTES, Work
from ctxsim.simulate.price_book import PriceBook
from ctxsim.simulate.replay.pacing import DEFAULT_CONCURRENT, DEFAULT_STAGGER_MS
from ctxsim.simulate.replay.replayer import Replayed, Replayer
from ctxsim.simulate.replay.timeline import retimed
from ctxsim.simulate.scenario import Assumptions, Pace, Scenario
from ctxsim.simulate.terms import CLIENT_BYTES_PER_TOKEN
from ctxsim.simulate.trace import Cause, Ending, Trace


class _NeverRun(Recorded):
    """A draft's prompts pass every trigger, which says nothing about its settings."""

    def _ran_past(self, default_window: int | None) -> Flags:
        return np.zeros(len(self.work.rows), np.bool_)


class DraftReplayer(Replayer):
    """What a scenario leaves out takes the client's default, as no recording says otherwise."""

    def __init__(self, draft: Trace, book: PriceBook, assumptions: Assumptions) -> None:
        super().__init__(draft, book, assumptions)
        if isinstance(self.recorded, Recorded):
            self.recorded = _NeverRun(self.recorded.work, assumptions)

    def policies(self, scenario: Scenario) -> list[Policy]:
        return [
            policy._replace(follows_recording=False, pace=_or_default(policy.pace))
            for policy in super().policies(replace(scenario, is_whole=True))
        ]


def _or_default(pace: Pace) -> Pace:
    stagger_ms = DEFAULT_STAGGER_MS if pace.stagger_ms is None else pace.stagger_ms
    return Pace(stagger_ms, pace.max_concurrent or DEFAULT_CONCURRENT)


def as_recording(replayed: Replayed) -> Trace:
    """With its own times, and with what a client logs of a compaction, so that it lifts again."""
    _require_first_requests(replayed)
    trace = retimed(replayed).without_empty_conversations()
    rows = trace.requests
    compactions = np.flatnonzero(rows.cause != Cause.NONE)
    if not len(compactions):
        return trace
    draft = replayed.engine.work
    work, before = Work(trace, draft.book), replayed.source_row[compactions]
    unsent = draft.new_tokens[before] * work.bytes_per_token[compactions] / CLIENT_BYTES_PER_TOKEN
    last_step = (work.previous_prompt + work.previous_output)[compactions]
    summary = (rows.output_tokens + 0.5) * PROSE_BYTES_PER_TOKEN / work.tokenizer_factor

    def placed(column: Ints, values: Ints | Floats) -> Ints:
        column = column.copy()
        column[compactions] = values
        return column

    # A snapshot's summary shows in the next prompt, and text would mark it as written locally.
    wrapped = (summary + np.minimum(summary, SUMMARY_WRAPPER_BYTES)) * ~work.takes_snapshot
    rows = replace(
        trace.requests,
        key=placed(rows.key, -draft.rows.key[before]),
        tokens_before=placed(rows.tokens_before, last_step + np.ceil(unsent)),
        summary_bytes=placed(rows.summary_bytes, np.rint(wrapped[compactions])),
    )
    return replace(trace, requests=rows)


def _require_first_requests(replayed: Replayed) -> None:
    """A conversation with no request at all would leave no sign that its work is missing."""
    draft, table = replayed.engine.work, replayed.trace.conversations
    is_refused = (table.ending == Ending.TOO_LONG) & (replayed.calls.is_made[draft.first_row] == 0)
    for conversation in np.flatnonzero(is_refused)[:1]:
        raise InputError(
            f"{table.agent_type.at(conversation)}: its first prompt, of "
            f"{draft.prompt[draft.first_row[conversation]]:,} tokens, does not fit its model."
        )
