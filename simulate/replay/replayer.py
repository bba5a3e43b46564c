"""Replay a trace under a scenario. The result is a trace too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ctxsim.simulate.clients import client_of, clients_of
from ctxsim.simulate.clients.policy import Policy
from ctxsim.simulate.columns import Flags, Floats, Ints, Labels
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.groups import at
from ctxsim.simulate.lift.estimates import Estimates, Level, estimate
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.price_book import PriceBook
from ctxsim.simulate.replay.engine import Engine
from ctxsim.simulate.replay.paced_engine import PacedEngine
from ctxsim.simulate.replay.policies import Points
from ctxsim.simulate.scenario import Assumptions, Pace, Scenario
from ctxsim.simulate.steps.arrays import Calls
from ctxsim.simulate.trace import TOKEN_COLUMNS, Cause, Ending, Kind, Requests, Trace


@dataclass(frozen=True, eq=False)
class Replayed:
    trace: Trace
    """Rows keep their recorded times, so that dates select the same work on both sides."""
    source_row: Ints
    """The recorded row that each one is, or for a new summary call, that it precedes."""
    policies: Sequence[Policy]
    policy: Ints
    """Per recorded row."""
    estimates: Estimates
    engine: Engine
    calls: Calls

    def moves_compactions(self, recording: Trace, is_shown: Flags) -> bool:
        """Whether a compaction was added to, or taken from, the recorded rows that are shown."""
        before = np.flatnonzero(is_shown & (recording.requests.cause != Cause.NONE))
        after = self.source_row[self.trace.requests.cause != Cause.NONE]
        return not np.array_equal(before, after[is_shown[after]])


class Replayer:
    """Lifts a trace once, for any number of scenarios. The trace has been through `complete`."""

    def __init__(self, trace: Trace, book: PriceBook, assumptions: Assumptions) -> None:
        self.trace, self.book, self.assumptions = trace, book, assumptions
        self.client, self._clients = client_of(trace), clients_of(trace)
        self.recorded = self.client.recording(Work(trace, book), assumptions)
        self._engines: dict[object, tuple[Engine, Estimates]] = {}
        self._latest: tuple[Scenario, list[Policy]] | None = None
        self._has_workflow = not trace.conversations.workflow.equals("").all()

    def replay(self, scenario: Scenario, level: Level = "likely") -> Replayed:
        policies = self.policies(scenario)
        engine, estimates = self.engine(policies)
        calls = engine.run(
            engine.context_rules(Points.of_one(policies), scenario.manual_row),
            engine.cache_rules(policies),
            estimates.guesses(level),
        )
        return self.replayed(policies, calls)

    def replayed(self, policies: Sequence[Policy], calls: Calls) -> Replayed:
        engine, estimates = self.engine(policies)
        call, source_row = made_calls(calls)
        trace = self._as_trace(policies, calls, call, source_row)
        return Replayed(trace, source_row, policies, engine.subject, estimates, engine, calls)

    def policies(self, scenario: Scenario) -> list[Policy]:
        self.require_one_client()
        latest = self._latest  # a replay's range asks for the same again
        if latest is None or latest[0] is not scenario:
            recorded, policy_for = self.recorded, self.client.policy_for
            found = [policy_for(s, scenario, recorded) for s in recorded.subjects.distinct]
            latest = self._latest = scenario, found
        return list(latest[1])

    @property
    def has_several_clients(self) -> bool:
        return len(self._clients) > 1

    def require_one_client(self) -> None:
        if self.has_several_clients:
            raise InputError(
                "One replay applies one client's settings, and these logs are from "
                f"{', '.join(client.title for client in self._clients)}. "
                f"Choose with --client {'|'.join(client.name for client in self._clients)}."
            )

    def engine(self, policies: Sequence[Policy]) -> tuple[Engine, Estimates]:
        """For the work as the policies' models would count it."""
        subject_of_row, subjects = self.recorded.subjects
        factors = tuple(
            self.tokenizer_factor(subject.model, policy.model)
            for subject, policy in zip(subjects, policies, strict=True)
        )
        pace = pace_of(policies) if self._has_workflow else Pace()
        max_tool_bytes = max_tool_bytes_of(policies)
        key = (factors, pace, max_tool_bytes)
        if key not in self._engines:
            work = self.recorded.work
            if any(factor != 1 for factor in factors):
                rows = _counted_anew(work.rows, np.array(factors)[subject_of_row])
                work = Work(replace(self.trace, requests=rows), self.book)
            build = Engine if pace == Pace() else partial(PacedEngine, pace=pace)
            estimates = estimate(work, self.assumptions)
            self._engines[key] = build(work, self.recorded, max_tool_bytes), estimates
        return self._engines[key]

    def tokenizer_factor(self, recorded_model: str, new_model: str) -> float:
        old, new = self.book.model(recorded_model), self.book.model(new_model)
        return new.tokenizer_factor / old.tokenizer_factor if old.is_known and new.is_known else 1.0

    def with_models(self, policies: Sequence[Policy], chosen: Ints) -> Requests:
        """These recorded rows on the policies' models. Only a model that has fast mode keeps it."""
        subject_of_row, subjects = self.recorded.subjects
        keeps_speed = [
            policy.model == subject.model or self.book.has_fast_price(policy.model)
            for subject, policy in zip(subjects, policies, strict=True)
        ]
        rows, subject = self.trace.requests.view(chosen), subject_of_row[chosen]
        return rows.view(
            model=Labels.of(policy.model for policy in policies)[subject],
            is_fast=rows.is_fast & np.array(keeps_speed, np.bool_)[subject],
        )

    def _as_trace(
        self, policies: Sequence[Policy], calls: Calls, call: Ints, source_row: Ints
    ) -> Trace:
        tokens = (calls.uncached, calls.read, calls.write_5m, calls.write_1h, calls.output)
        rows = as_replayed(
            self.with_models(policies, source_row),
            call != source_row,
            [column[call] for column in tokens],
            calls.cause[call],
            calls.kept_last_step[call] > 0,
            self.logs_summaries(policies)[source_row],
        )
        if self.client.takes_snapshot:
            rows = self._with_overlaps(rows, calls, call, source_row)
        (ending,) = self.endings(Points.of_one(policies), calls.ending[np.newaxis])
        results = self.trace.tool_results
        results = results.view(calls.is_made[results.request] > 0)
        if (most_bytes := max_tool_bytes_of(policies)) is not None:
            results = results.view(size_bytes=results.size_bytes.clip(max=most_bytes))
        new_row = np.cumsum(np.bincount(source_row))[results.request] - 1
        return replace(
            self.trace,
            requests=rows,
            conversations=replace(self.trace.conversations, ending=ending),
            tool_results=results.view(request=new_row),
        )

    def _with_overlaps(
        self, rows: Requests, calls: Calls, call: Ints, source_row: Ints
    ) -> Requests:
        turns_before = np.cumsum(self.recorded.work.is_turn.astype(np.int64))
        overlapped = turns_before[source_row] - at(turns_before, calls.snapshot[call])
        is_beside = (call != source_row) & (calls.snapshot[call] >= 0)
        return rows.view(
            overlapped_turns=np.where(is_beside, overlapped, rows.overlapped_turns),
            message_bytes=rows.message_bytes * (call == source_row),
        )

    def logs_summaries(self, policies: Sequence[Policy]) -> Flags:
        """Per recorded row: a summary call made there would be logged as a request."""
        return np.array([p.logs_summaries for p in policies], np.bool_)[
            self.recorded.subjects.of_row
        ]

    def endings(self, points: Points, replayed: Ints) -> Ints:
        """An agent that the recording stopped is still stopped, unless it now has more room.

        `replayed` and the result have a row per point and a column per conversation.
        """
        recorded, work, endings = self.recorded, self.recorded.work, replayed.copy()
        as_recorded = self.trace.conversations.ending
        rooms = np.array(list(map(_room, points.policies)), np.int64)
        for stopped in np.flatnonzero(as_recorded != Ending.FINISHED):
            own = recorded.subjects.of_row[work.first_row[stopped] : work.stop_row[stopped]]
            room = rooms[points.number[:, list(set(own.tolist()))]].max(axis=1, initial=0)
            is_still = replayed[:, stopped] == Ending.FINISHED
            is_still &= room <= recorded.trigger_at_most[stopped]
            endings[is_still, stopped] = as_recorded[stopped]
        return endings


def _room(policy: Policy) -> int:
    return 0 if policy.follows_recording else policy.trigger_tokens


def as_replayed(
    rows: Requests,
    is_new: Flags,
    tokens: Sequence[Ints],
    cause: ArrayLike,
    kept: ArrayLike,
    is_logged: Flags,
) -> Requests:
    """The rows with these tokens. A new one becomes the summary call that precedes that row."""
    counts: dict[str, Any] = dict(zip(TOKEN_COLUMNS, tokens, strict=True))
    if rows.is_total.any() or rows.charged_usd.any():
        recorded = [getattr(rows, name) for name in TOKEN_COLUMNS]
        counts = dict(zip(TOKEN_COLUMNS, np.where(rows.is_total, recorded, tokens), strict=True))
        is_as_recorded = np.equal(recorded, tokens).all(axis=0)
        counts["charged_usd"] = rows.charged_usd * (rows.is_total | is_as_recorded)
    not_of_a_summary = ("output_is_stub", "after_prompt", "web_searches", "key", "reasoning_tokens")
    return rows.view(
        **counts,
        kind=np.where(is_new, Kind.SUMMARY, rows.kind),
        cause=np.where(is_new, cause, rows.cause),
        kept_last_step=np.where(is_new, kept, rows.kept_last_step),
        is_estimated=rows.is_estimated | is_new,
        in_transcript=np.where(is_new, is_logged, rows.in_transcript),
        **{name: getattr(rows, name) * ~is_new for name in not_of_a_summary},
    )


def max_tool_bytes_of(policies: Sequence[Policy]) -> int | None:
    return policies[0].max_tool_bytes if policies else None


def pace_of(policies: Sequence[Policy]) -> Pace:
    return next((policy.pace for policy in policies if policy.pace != Pace()), Pace())


def made_calls(calls: Calls) -> tuple[Ints, Ints]:
    """The calls that were made, in order, and the recorded row that each is or precedes."""
    rows = np.flatnonzero(calls.is_made[: len(calls.summary_before)])
    summaries = calls.summary_before[rows]
    places = np.flatnonzero(summaries >= 0)
    return np.insert(rows, places, summaries[places]), np.insert(rows, places, rows[places])


def _counted_anew(rows: Requests, factor: Floats) -> Requests:
    counts = {
        name: np.rint(getattr(rows, name) * factor).astype(np.int64)
        for name in (*TOKEN_COLUMNS, "tokens_before", "reasoning_tokens", "client_tokens")
    }
    return replace(rows, **counts)
