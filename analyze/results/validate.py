"""How far replay can be trusted on these transcripts."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ctxsim.analyze.grouping import group_rows, name_of
from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Grid, Page
from ctxsim.analyze.output.records import Columns, records
from ctxsim.analyze.results.common import coverage
from ctxsim.analyze.results.common.result import Result
from ctxsim.analyze.study import Run, Study
from ctxsim.simulate.clients.claude.versions import LAST_CHECKED
from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.lift.estimates import Estimate
from ctxsim.simulate.models import version_number
from ctxsim.simulate.replay import validation
from ctxsim.simulate.replay.replayer import Replayed
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.terms import NO_CHANGE_USD
from ctxsim.simulate.trace import Cause

if TYPE_CHECKING:
    from ctxsim.analyze.plots.style import Plot

CLOSE_SHARE = 0.01  # of the prompt
NEAR_REQUESTS = 2


@dataclass(frozen=True)
class CacheCheck:
    requests: int
    close_requests: int
    """Their predicted read is within 1% of the prompt of the recorded one."""
    predicted_expiries: int
    true_expiries: int
    """Those of them that did miss."""
    recorded_cost_usd: float
    predicted_cost_usd: float
    cost_error: float | None


@dataclass(frozen=True)
class CompactionCheck:
    conversations: int
    exact_conversations: int
    in_range_conversations: int
    recorded_compactions: int
    predicted_compactions: int
    placed_compactions: int
    """Recorded ones that have a predicted one within two requests."""
    recorded_cost_usd: float
    predicted_cost_usd: float
    cost_error: float | None
    mean_cost_error: float | None
    worst_cost_error: float | None


class Validation(Result):
    """`cache` and `compaction` hold the two checks; `rows`, each conversation of the second."""

    def __init__(self, study: Study) -> None:
        self.study, self.work = study, study.replayer.recorded.work
        replayer = study.replayer
        self.estimates = replayer.engine(replayer.policies(Scenario()))[1]

    def _run(self, replayed: Replayed) -> Run:
        return Run(self.study, replayed.trace, replayed.source_row)

    @cached_property
    def cache(self) -> CacheCheck:
        work, predicted = self.work, self._run(validation.predict_cache(self.study.replayer))
        turns = self.study.is_shown & work.is_turn
        read = work.rows.cache_read_tokens
        miss = np.abs(predicted.trace.requests.cache_read_tokens - read)
        expiries = turns & work.is_past_ttl & (work.previous_turn >= 0) & (work.ttl_s > 0)
        true_usd, usd = (
            float(r.costs.total_usd[turns].sum()) for r in (self.study.recorded, predicted)
        )
        return CacheCheck(
            requests=int(turns.sum()),
            close_requests=int((turns & (miss <= CLOSE_SHARE * work.prompt)).sum()),
            predicted_expiries=int(expiries.sum()),
            true_expiries=int((expiries & (10 * read < 9 * work.previous_cacheable)).sum()),
            recorded_cost_usd=true_usd,
            predicted_cost_usd=usd,
            cost_error=usd / true_usd - 1 if true_usd else None,
        )

    @cached_property
    def _blind_runs(self) -> dict[str, Run]:
        replays = validation.predict_compactions(self.study.replayer)
        return {level: self._run(replayed) for level, replayed in replays.items()}

    @cached_property
    def _is_tested(self) -> Flags:
        return self.study.is_shown & validation.has_compacted(self.work)[self.work.conversation]

    @cached_property
    def _columns(self) -> dict[str, Any]:
        study = self.study
        groups = group_rows(study.trace, self._is_tested, "agent", study.zone)
        true = study.recorded.columns(groups.of_row, groups.count)
        runs = {n: run.columns(groups.of_row, groups.count) for n, run in self._blind_runs.items()}
        costs_usd = np.array([run["total_cost_usd"] for run in runs.values()])
        figures = {
            "recorded_compactions": true["compactions"],
            "predicted_compactions": runs["likely"]["compactions"],
            "recorded_cost_usd": true["total_cost_usd"],
            "predicted_cost_usd": runs["likely"]["total_cost_usd"],
            "low_usd": costs_usd.min(axis=0),
            "high_usd": costs_usd.max(axis=0),
        }
        return groups.keys | {name: column.tolist() for name, column in figures.items()}

    @cached_property
    def compaction(self) -> CompactionCheck:
        rows = records(self._columns)
        priced = [row for row in rows if row["recorded_cost_usd"]]
        errors = [abs(row["predicted_cost_usd"] / row["recorded_cost_usd"] - 1) for row in priced]
        true_usd, usd = (
            sum(self._columns[f"{side}_cost_usd"]) for side in ("recorded", "predicted")
        )
        return CompactionCheck(
            conversations=len(rows),
            exact_conversations=sum(
                row["predicted_compactions"] == row["recorded_compactions"] for row in rows
            ),
            in_range_conversations=sum(map(_is_in_range, priced)),
            recorded_compactions=int((self._is_tested & self.work.is_triggered).sum()),
            predicted_compactions=len(self._predicted_rows),
            placed_compactions=self._placed(),
            recorded_cost_usd=true_usd,
            predicted_cost_usd=usd,
            cost_error=usd / true_usd - 1 if true_usd else None,
            mean_cost_error=sum(errors) / len(errors) if errors else None,
            worst_cost_error=max(errors, default=None),
        )

    @cached_property
    def _predicted_rows(self) -> Ints:
        run = self._blind_runs["likely"]
        rows: Ints = run.source_row[run.trace.requests.cause == Cause.AUTO]
        return rows.compress(self._is_tested[rows] & (self.work.previous_turn[rows] >= 0))

    def _placed(self) -> int:
        """Each predicted compaction can stand for one recorded one."""
        work = self.work
        turns_before: Ints = np.cumsum(work.is_turn) - work.is_turn

        def places(rows: Ints | Flags) -> list[tuple[int, int]]:
            return list(
                zip(work.conversation[rows].tolist(), turns_before[rows].tolist(), strict=True)
            )

        free, placed = set(places(self._predicted_rows)), 0
        for conversation, turn in places(self._is_tested & work.is_triggered):
            near = ((conversation, turn + d) for d in range(-NEAR_REQUESTS, NEAR_REQUESTS + 1))
            if match := next((place for place in near if place in free), None):
                free.remove(match)
                placed += 1
        return placed

    def columns(self) -> Columns:
        return self._columns

    def _named_estimates(self) -> dict[str, tuple[str, Estimate]]:
        estimates = self.estimates
        return {
            "summary_tokens": ("Summary", estimates.summary),
            "rest_tokens": ("Rest of the next prompt", estimates.rest),
            "main_reread_tokens": ("Read again, main", estimates.main_reread),
            "subagent_reread_tokens": ("Read again, subagent", estimates.subagent_reread),
        }

    def figures(self) -> dict[str, Any]:
        return {
            "cache": asdict(self.cache),
            "compaction": asdict(self.compaction),
            "estimates": {key: e._asdict() for key, (_, e) in self._named_estimates().items()},
            "unchecked_versions": self._unchecked_versions(),
            "rows": records(self._columns),
        }

    def plots(self) -> dict[str, "Plot"]:
        from ctxsim.analyze.plots import shares

        rows = sorted(records(self._columns), key=lambda row: -row["recorded_cost_usd"])
        costs = {"Every request, its cache use predicted": asdict(self.cache)}
        costs |= {f"{name_of(row, 'agent')}  {row['started']}": row for row in rows}
        bars = [
            shares.Share(name, usd, true_usd, words.percent_change(true_usd, usd))
            for name, row in costs.items()
            for usd, true_usd in [(row["predicted_cost_usd"], row["recorded_cost_usd"])]
            if true_usd
        ]
        return {"error": shares.plot(bars, "Recorded cost", self.answer)}

    def page(self) -> Page:
        if not self.cache.requests:
            return Page("No requests were found to check.", notes=coverage.input_notes(self.study))
        blocks = [self._cache_grid(), *self._compaction_grids(), self._estimate_grid()]
        return Page(self._answer(), blocks, [*self._notes(), *coverage.input_notes(self.study)])

    def _answer(self) -> str:
        cache, check = self.cache, self.compaction
        share = cache.close_requests / cache.requests
        first = f"Timing alone predicts the cache split of {share:.0%} of requests"
        if not check.conversations:
            return f"{first}; none compacted of its own accord, so compaction is untested here."
        conversations = words.plural(check.conversations, "conversation")
        if check.cost_error is None:
            return f"{first}; the {conversations} that compacted have no known price."
        error = f"{check.cost_error:+.1%}"
        return f"{first}, and the cost of {conversations} that compacted is off by {error}."

    def _cache_grid(self) -> Grid:
        cache = self.cache
        rows = [
            (
                "Read predicted to within 1% of the prompt",
                _of(cache.close_requests, cache.requests),
            ),
            (
                "Predicted expiries that did miss",
                _of(cache.true_expiries, cache.predicted_expiries),
            ),
            ("Cost", _versus(cache.predicted_cost_usd, cache.recorded_cost_usd)),
        ]
        return Grid(("Cache, from timing and growth alone", ""), rows)

    def _compaction_grids(self) -> list[Grid]:
        check = self.compaction
        if not check.conversations:
            return []
        rows = [
            (
                "Conversations with the right count",
                _of(check.exact_conversations, check.conversations),
            ),
            (
                "Compactions placed within 2 requests",
                _of(check.placed_compactions, check.recorded_compactions),
            ),
            ("Cost", _versus(check.predicted_cost_usd, check.recorded_cost_usd)),
        ]
        if check.mean_cost_error is not None:
            errors = f"{check.mean_cost_error:.1%}, at worst {check.worst_cost_error:.1%}"
            rows.append(("Mean error of one conversation", errors))
            rows.append(
                (
                    "True cost inside the range",
                    _of(check.in_range_conversations, check.conversations),
                )
            )
        return [Grid(("Compaction, at each one's own window", ""), rows)]

    def _estimate_grid(self) -> Grid:
        def basis(estimate: Estimate) -> str:
            return f"{estimate.samples:,} of yours" if estimate.basis == "own" else estimate.basis

        rows = [
            (label, basis(e), f"{e.low:,}", f"{e.likely:,}", f"{e.high:,}")
            for label, e in self._named_estimates().values()
        ]
        return Grid(
            ("Estimates in use, tokens", "From", "Low", "Likely", "High"), rows, text_columns=2
        )

    def _unchecked_versions(self) -> list[str]:
        rows, table = self.work.rows, self.study.trace.conversations
        versions = rows.version[
            self.study.is_shown & table.client.equals("claude")[rows.conversation]
        ]
        newer = [
            v for v in versions.present() if LAST_CHECKED < version_number(v) < version_number("")
        ]
        return sorted(newer, key=version_number)

    def _notes(self) -> list[str]:
        notes = [
            "The cache check leaves out misses that no pause explains. Replay does not have to "
            "predict those: it carries them into every scenario.",
            *coverage.unpriced_note(self.study.recorded),
        ]
        if self.study.recorded.totals["estimated_requests"]:
            notes.append("Summary calls that the client did not log are estimates on both sides.")
        if newer := self._unchecked_versions():
            notes.append(
                f"Claude Code {newer[-1]} is newer than {'.'.join(map(str, LAST_CHECKED))}, the "
                "last that replay was checked against, and may compact differently."
            )
        return notes


def _is_in_range(row: dict[str, Any]) -> bool:
    return bool(
        row["low_usd"] - NO_CHANGE_USD
        <= row["recorded_cost_usd"]
        <= row["high_usd"] + NO_CHANGE_USD
    )


def _of(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / whole:.0%})" if whole else "none to check"


def _versus(predicted_usd: float, recorded_usd: float) -> str:
    if not recorded_usd:
        return "unknown"
    error = words.percent_change(recorded_usd, predicted_usd)
    return f"{words.usd(predicted_usd)} for {words.usd(recorded_usd)} ({error})"
