"""Replay a trace under a scenario. The result is a trace too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ctxsim.simulate.claude.policy import Policy, policy_for
from ctxsim.simulate.claude.recorded import Recorded
from ctxsim.simulate.columns import Flags, Floats, Ints, Labels
from ctxsim.simulate.engine import Engine
from ctxsim.simulate.estimates import Estimates, Level, estimate
from ctxsim.simulate.groups import group_max
from ctxsim.simulate.prices import PriceBook
from ctxsim.simulate.scenario import Assumptions, Scenario
from ctxsim.simulate.steps.arrays import Calls
from ctxsim.simulate.trace import TOKEN_COLUMNS, Cause, Ending, Kind, Requests, Trace
from ctxsim.simulate.work import Work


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

    def moves_compactions(self, recording: Trace, is_shown: Flags) -> bool:
        """Whether a compaction was added to, or taken from, the recorded rows that are shown."""
        before = np.flatnonzero(is_shown & (recording.requests.cause != Cause.NONE))
        after = self.source_row[self.trace.requests.cause != Cause.NONE]
        return not np.array_equal(before, after[is_shown[after]])


class Replayer:
    """Lifts a trace once, for any number of scenarios. The trace has been through `complete`."""

    def __init__(self, trace: Trace, book: PriceBook, assumptions: Assumptions) -> None:
        self.trace, self.book, self.assumptions = trace, book, assumptions
        self.recorded = Recorded(Work(trace, book), assumptions)
        self._engines: dict[tuple[float, ...], tuple[Engine, Estimates]] = {}

    def replay(self, scenario: Scenario, level: Level = "likely") -> Replayed:
        policies = self.policies(scenario)
        engine, estimates = self.engine(policies)
        calls = engine.run(
            engine.context_rules(policies, scenario.manual_row),
            engine.cache_rules(policies),
            estimates.guesses(level),
        )
        return self.replayed(policies, calls)

    def replayed(self, policies: Sequence[Policy], calls: Calls) -> Replayed:
        engine, estimates = self.engine(policies)
        call, source_row = made_calls(calls)
        trace = self._as_trace(policies, calls, call, source_row)
        return Replayed(trace, source_row, policies, engine.subject, estimates)

    def policies(self, scenario: Scenario) -> list[Policy]:
        return [policy_for(s, scenario, self.recorded) for s in self.recorded.subjects[1]]

    def engine(self, policies: Sequence[Policy]) -> tuple[Engine, Estimates]:
        """For the work as the policies' models would count it."""
        subject_of_row, subjects = self.recorded.subjects
        factors = tuple(
            self.tokenizer_factor(subject.model, policy.model)
            for subject, policy in zip(subjects, policies, strict=True)
        )
        if factors not in self._engines:
            work = self.recorded.work
            if any(factor != 1 for factor in factors):
                rows = _counted_anew(work.rows, np.array(factors)[subject_of_row])
                work = Work(replace(self.trace, requests=rows), self.book)
            self._engines[factors] = Engine(work, self.recorded), estimate(work, self.assumptions)
        return self._engines[factors]

    def tokenizer_factor(self, recorded_model: str, new_model: str) -> float:
        old, new = self.book.model(recorded_model), self.book.model(new_model)
        return new.tokenizer_factor / old.tokenizer_factor if old.is_known and new.is_known else 1.0

    def with_models(self, policies: Sequence[Policy]) -> Requests:
        """The recorded rows on the policies' models. Only a model that has fast mode keeps it."""
        subject_of_row, subjects = self.recorded.subjects
        keeps_speed = [
            policy.model == subject.model or self.book.has_fast_price(policy.model)
            for subject, policy in zip(subjects, policies, strict=True)
        ]
        return replace(
            self.trace.requests,
            model=Labels.of(policy.model for policy in policies)[subject_of_row],
            is_fast=self.trace.requests.is_fast & np.array(keeps_speed, np.bool_)[subject_of_row],
        )

    def _as_trace(
        self, policies: Sequence[Policy], calls: Calls, call: Ints, source_row: Ints
    ) -> Trace:
        rows = self.with_models(policies).take(source_row)
        is_new = call != source_row
        replayed = (calls.uncached, calls.read, calls.write_5m, calls.write_1h, calls.output)
        rows = replace(
            rows,
            **{
                name: np.where(rows.is_total, getattr(rows, name), tokens[call])
                for name, tokens in zip(TOKEN_COLUMNS, replayed, strict=True)
            },
            kind=np.where(is_new, Kind.SUMMARY, rows.kind),
            cause=np.where(is_new, calls.cause[call], rows.cause),
            kept_last_step=np.where(is_new, calls.kept_last_step[call] > 0, rows.kept_last_step),
            is_estimated=rows.is_estimated | is_new,
            **{
                name: getattr(rows, name) * ~is_new
                for name in (
                    "in_transcript",
                    "output_is_stub",
                    "after_prompt",
                    "web_searches",
                    "key",
                )
            },
        )
        results = self.trace.tool_results
        results = results.take(calls.is_made[results.request] > 0)
        new_row = np.searchsorted(source_row, results.request, side="right") - 1
        return replace(
            self.trace,
            requests=rows,
            conversations=replace(self.trace.conversations, ending=self.endings(policies, calls)),
            tool_results=replace(results, request=new_row),
        )

    def endings(self, policies: Sequence[Policy], calls: Calls) -> Ints:
        """An agent that the recording stopped is still stopped, unless it now has more room."""
        recorded, work = self.recorded, self.recorded.work
        room = [0 if policy.follows_recording else policy.trigger_tokens for policy in policies]
        trigger = group_max(
            work.conversation, np.array(room, np.int64)[recorded.subjects[0]], work.count
        )
        is_still_stopped = (calls.ending == Ending.FINISHED) & (trigger <= recorded.trigger_at_most)
        return np.where(is_still_stopped, self.trace.conversations.ending, calls.ending)


def made_calls(calls: Calls) -> tuple[Ints, Ints]:
    """The calls that were made, in order, and the recorded row that each is or precedes."""
    rows = np.flatnonzero(calls.is_made[: len(calls.summary_before)])
    summaries = calls.summary_before[rows]
    places = np.flatnonzero(summaries >= 0)
    return np.insert(rows, places, summaries[places]), np.insert(rows, places, rows[places])


def _counted_anew(rows: Requests, factor: Floats) -> Requests:
    counts = {
        name: np.rint(getattr(rows, name) * factor).astype(np.int64)
        for name in (*TOKEN_COLUMNS, "tokens_before")
    }
    return replace(rows, **counts)
