"""Sessions into a `Trace`: the printed turns, and rows for the rest of the result's totals.

A stream prints each turn's prompt, but a placeholder for its output, and no summary call.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from ctxsim.analyze.inputs.price_files import load_prices
from ctxsim.analyze.readers.claude.records import Usage
from ctxsim.analyze.readers.claude_output.events import Compaction, Event
from ctxsim.analyze.readers.claude_output.sessions import Problem, Session, Thread, Turn
from ctxsim.analyze.readers.claude_output.totals import (
    Used,
    fork_origins,
    last_result,
    used_by_model,
)
from ctxsim.analyze.readers.scanning import key_of
from ctxsim.simulate.columns import Ints, Labels
from ctxsim.simulate.groups import group_sum, number_groups
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.prices import price, rate_cards
from ctxsim.simulate.steps.context import INSTRUCTION_TOKENS
from ctxsim.simulate.terms import CLIENT_BYTES_PER_TOKEN, MAIN, UNKNOWN_TYPE
from ctxsim.simulate.trace import (
    TOKEN_COLUMNS,
    Cause,
    ClientTotals,
    Conversations,
    Kind,
    Requests,
    ToolResults,
    Trace,
)

_SIDE_CALL_TOKENS = 20_000  # more unprinted prompt than this could hide a turn
_LEAST_USD = 1e-12  # gives a weight to a total that has no price of its own
_OUTPUT_ONLY = np.array([0, 0, 0, 0, 1])


@dataclass(eq=False)
class _Row:
    thread: Thread
    turn: Turn
    """The turn that it is, or that lends it a model, a time and a place."""
    kind: Kind
    tokens: Ints = field(default_factory=lambda: np.zeros(len(TOKEN_COLUMNS), np.int64))
    more: dict[str, Any] = field(default_factory=dict)
    """Other columns of `Requests`."""
    is_inferred: bool = False
    model_usd: float = 0.0
    """What the client charged for all of the session's rows on this model."""


def assemble(sessions: Sequence[Session], problems: Sequence[Problem]) -> Trace:
    origins = fork_origins(sessions)
    traces = [_Session(session, origins.get(session.id)).trace() for session in sessions]
    trace = Trace.concat([*traces, Trace.empty(problems)])
    return replace(trace, requests=_with_charges(trace))


class _Session:
    def __init__(self, session: Session, origin: Event | None) -> None:
        self.session, self.origin, self.result = session, origin, last_result(session)
        self.used = used_by_model(session, origin)
        self.unattributed = Thread("unattributed")
        self.rows = [row for thread in session.threads.values() for row in _printed(thread)]
        self.is_streamed = bool(self.rows)
        for model, used in self.used.items():
            self._account_for(model, used)
        if not self.rows:
            self.rows.append(self._rest("", [], Kind.TOTAL, 0 * _OUTPUT_ONLY, 0))
        # With no sums by model, the placeholders stay.
        is_partial = session.is_cut_short or (not self.used and self.is_streamed)
        for row in {row.thread: row for row in self.rows}.values():
            row.more["is_partial"] = is_partial

    def _account_for(self, model: str, used: Used) -> None:
        rows = [row for row in self.rows if canonical_id(row.turn.model) == model]
        left = (used.tokens - sum(row.tokens for row in rows)).clip(min=0)
        before = len(self.rows)
        if self.is_streamed:
            left -= self._add_main_output(rows, left[-1]) * _OUTPUT_ONLY
        self._place(model, rows, left, used.web_searches)
        for row in (*rows, *self.rows[before:]):
            row.model_usd = used.cost_usd
            row.more["output_is_stub"] = self.session.is_cut_short and row.kind == Kind.TURN

    def _add_main_output(self, rows: Sequence[_Row], most: int) -> int:
        """A result's own `usage` is the main conversation's."""
        turns = [row for row in rows if row.thread is self.session.main and row.kind == Kind.TURN]
        if not turns or len(turns) < len(self.session.main.turns):
            return 0
        told = sum(r.usage.output_tokens or 0 for r in self.session.results if r.usage)
        output = int(np.clip(told - sum(row.tokens[-1] for row in turns), 0, most))
        if output:
            self.rows.append(
                _Row(turns[-1].thread, turns[-1].turn, Kind.PART, output * _OUTPUT_ONLY)
            )
        return output

    def _place(self, model: str, rows: Sequence[_Row], left: Ints, searches: int) -> None:
        """On the compactions if they explain it; else on a row of its own."""
        prompt = int(left[:-1].sum())
        summaries = self._summaries(rows, prompt)
        sizes = np.array([row.turn.prompt_tokens + INSTRUCTION_TOKENS for row in summaries])
        misses_turns = not self.is_streamed or not all(row.thread.has_last_turn for row in rows)
        is_total = prompt > (0 if misses_turns else sizes.sum() + _SIDE_CALL_TOKENS)
        for row in summaries:
            row.more["is_estimated"] = not is_total
        if summaries and prompt and not is_total:
            ends = np.rint(np.outer(np.cumsum(sizes) / sizes.sum(), left)).astype(np.int64)
            for row, tokens in zip(summaries, np.diff(ends, axis=0, prepend=0), strict=True):
                row.tokens = tokens
            summaries[0].more["web_searches"] = searches
        elif left.any():
            kind = Kind.TOTAL if is_total else Kind.SUMMARY if prompt else Kind.PART
            self.rows.append(self._rest(model, rows, kind, left, searches))

    def _summaries(self, rows: Sequence[_Row], unprinted_prompt: int) -> list[_Row]:
        """A subagent's shorter prompt was no compaction, unless a summary call was paid for."""
        summaries = [row for row in rows if row.kind == Kind.SUMMARY]
        if 2 * unprinted_prompt >= sum(row.turn.prompt_tokens for row in summaries):
            return summaries
        guessed = [row for row in summaries if row.is_inferred]
        self.rows = [row for row in self.rows if row not in guessed]
        return [row for row in summaries if row not in guessed]

    def _rest(
        self, model: str, rows: Sequence[_Row], kind: Kind, left: Ints, searches: int
    ) -> _Row:
        more: dict[str, Any] = {"web_searches": searches}
        if rows and kind == Kind.PART and all(row.thread is rows[0].thread for row in rows):
            last = [row for row in rows if row.kind == Kind.TURN][-1]
            return _Row(last.thread, last.turn, kind, left, more)
        time_ms = self.result.time_ms if self.result else 0
        turn = Turn(
            f"{self.session.id} {model}", model, Usage(), time_ms, time_ms, self.session.source, 1
        )
        if kind == Kind.TOTAL:
            is_first = not (self.is_streamed or self.rows)
            turns = sum(result.num_turns or 0 for result in self.session.results) * is_first
            more["request_count"] = max(turns, int(left.any()))
        thread = self.unattributed if self.is_streamed else self.session.main
        return _Row(thread, turn, Kind.SUMMARY if kind == Kind.PART else kind, left, more)

    def trace(self) -> Trace:
        session, start = self.session, self.session.start
        threads = [*session.threads.values(), self.unattributed]
        has_rows = {row.thread for row in self.rows}
        threads = [thread for thread in threads if thread in has_rows]
        conversations = Conversations.build(
            len(threads),
            session=session.id,
            id=[thread.id for thread in threads],
            parent=["" if thread is session.main else session.id for thread in threads],
            client="claude",
            agent_type=[_type_of(thread, session) for thread in threads],
            project=PureWindowsPath(start.cwd or "").name,
            directory=start.cwd or "",
            uses_api_key=start.api_key_source not in (None, "none"),
            is_printed=True,
        )
        is_known = self.result and all(used.cost_usd for used in self.used.values())
        inherited_usd = self.origin.total_cost_usd or 0 if self.origin else 0
        usd = (
            [(self.result.total_cost_usd or 0) - inherited_usd] if self.result and is_known else []
        )
        totals = ClientTotals.build(len(usd), session=session.id, cost_usd=usd)
        rows = self._in_order(threads)
        return Trace(self._requests(rows, threads), conversations, _tool_results(rows), totals)

    def _in_order(self, threads: Sequence[Thread]) -> list[_Row]:
        number_of = {thread: number for number, thread in enumerate(threads)}
        place_of = {row.turn: n for n, row in enumerate(self.rows) if row.kind == Kind.TURN}
        step = {Kind.PART: -1, Kind.SUMMARY: 1}

        def order(row: _Row) -> tuple[int, int, int]:
            return number_of[row.thread], place_of.get(row.turn, 0), step.get(row.kind, 0)

        return sorted(self.rows, key=order)

    def _requests(self, rows: Sequence[_Row], threads: Sequence[Thread]) -> Requests:
        """`charged_usd` is for now the whole model's."""
        number_of = {thread: number for number, thread in enumerate(threads)}
        tokens = np.array([row.tokens for row in rows]).T
        more = {name for row in rows for name in row.more}
        return Requests.build(
            len(rows),
            **dict(zip(TOKEN_COLUMNS, map(np.ascontiguousarray, tokens), strict=True)),
            **{name: [row.more.get(name, 0) for row in rows] for name in more},
            conversation=[number_of[row.thread] for row in rows],
            key=[key_of(f"{row.turn.name} {row.kind}") for row in rows],
            kind=[row.kind for row in rows],
            in_transcript=[row.kind != Kind.SUMMARY for row in rows],
            start_ms=[r.turn.end_ms if r.kind == Kind.SUMMARY else r.turn.start_ms for r in rows],
            response_ms=[row.turn.end_ms for row in rows],
            end_ms=[row.turn.end_ms for row in rows],
            model=[row.turn.model for row in rows],
            version=self.session.start.claude_code_version or "",
            is_fast=[row.turn.usage.speed == "fast" for row in rows],
            is_us_only=[row.turn.usage.inference_geo == "us" for row in rows],
            charged_usd=[row.model_usd for row in rows],
            source=[row.turn.source for row in rows],
            line=[row.turn.line for row in rows],
        )


def _tool_results(rows: Sequence[_Row]) -> ToolResults:
    sent = [
        (number, *result)
        for number, row in enumerate(rows)
        if row.kind == Kind.TURN
        for result in row.turn.results
    ]
    request, tool, size_bytes = zip(*sent, strict=True) if sent else ((), (), ())
    return ToolResults.build(len(sent), request=request, tool=tool, size_bytes=size_bytes)


def _type_of(thread: Thread, session: Session) -> str:
    is_impostor = thread is not session.main and thread.agent_type == session.main.agent_type
    return f"{thread.agent_type} (subagent)" if is_impostor else thread.agent_type or UNKNOWN_TYPE


def _printed(thread: Thread) -> Iterator[_Row]:
    """A subagent's compactions are not printed, but its prompt shrinks at each."""
    turns = list(thread.turns.values())
    for turn, following in zip_longest(turns, turns[1:]):
        more = {"output_is_stub": True, "after_prompt": turn is turns[0]}
        yield _Row(thread, turn, Kind.TURN, np.array(turn.tokens), more)
        boundary = following.boundary if following else thread.boundary
        shrinks = following is not None and following.prompt_tokens < turn.prompt_tokens
        if boundary or (shrinks and thread.agent_type != MAIN):
            told = boundary.compact_metadata if boundary else None
            more = {"is_estimated": True, **_compaction(told, turn, following)}
            yield _Row(thread, turn, Kind.SUMMARY, more=more, is_inferred=not boundary)


def _compaction(told: Compaction | None, turn: Turn, following: Turn | None) -> dict[str, Any]:
    """Where the client's count of the context is not printed, it is worked out alike."""
    if told is None:
        unsent_bytes = sum(size for _, size in following.results) if following else 0
        count = sum(turn.tokens) + unsent_bytes // CLIENT_BYTES_PER_TOKEN
        return {"cause": Cause.AUTO, "tokens_before": count, "kept_last_step": True}
    return {
        "cause": Cause.MANUAL if told.trigger == "manual" else Cause.AUTO,
        "tokens_before": told.pre_tokens or 0,
        "kept_last_step": bool(told.preserved_segment),
    }


def _with_charges(trace: Trace) -> Requests:
    """The rows that were not printed share what the client charged beyond those that were.

    No token count shows how much of them paid a long-context rate.
    """
    rows = replace(trace.requests, charged_usd=np.zeros(len(trace.requests)))
    clients = Labels.repeat("claude", len(rows))
    list_usd = price(rows, rate_cards(rows, clients, load_prices(), None)).total_usd
    session = trace.conversations.session.codes[rows.conversation]
    group, first = number_groups(session, rows.model.rename(canonical_id).codes)
    is_turn = rows.kind == Kind.TURN
    has_tokens = rows.output_tokens + rows.prompt_tokens + rows.is_total > 0
    weight = (list_usd + _LEAST_USD) * (has_tokens & ~is_turn)

    def of_group(values: Any) -> Any:
        return group_sum(group, values, len(first))[group]

    left_usd = (trace.requests.charged_usd - of_group(list_usd * is_turn)).clip(min=0)
    return replace(rows, charged_usd=left_usd * weight / of_group(weight).clip(min=_LEAST_USD))
