"""What other settings would have changed."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Grid, Page
from ctxsim.analyze.output.records import Columns, json_records, records
from ctxsim.analyze.results.common import coverage, tables
from ctxsim.analyze.results.common.result import Result
from ctxsim.analyze.results.replay import caveats
from ctxsim.analyze.study import Study
from ctxsim.simulate.columns import Ints
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.terms import NO_CHANGE_USD
from ctxsim.simulate.totals import (
    TotalColumns,
    Totals,
    cost_range_usd,
    difference,
    ended_early,
    over_100k,
)
from ctxsim.simulate.trace import TOKEN_COLUMNS

if TYPE_CHECKING:
    import polars as pl

    from ctxsim.analyze.plots.style import Plot
    from ctxsim.analyze.results.replay.fan_out import FanOut

MOST_CHANGED = 5
SIDES = ("recorded", "simulated", "delta")


class Replay(Result):
    """`recorded`, `simulated` and `delta` are dicts and `rows` a frame, with the JSON's names."""

    def __init__(self, study: Study, scenario: Scenario, by: str | None = None) -> None:
        self.study, self.scenario = study, scenario
        self.groups = study.groups(by or "agent")
        self._shows_every_row = by is not None
        self.run = study.replay(scenario)
        self.recorded, self.simulated = study.recorded.totals, self.run.totals
        self.delta = difference(self.recorded, self.simulated)

    @property
    def requests(self) -> "pl.DataFrame":
        """The replayed calls, with the columns of `Trace.requests`."""
        from ctxsim.analyze.frames import Frames

        return Frames(self.run).requests

    @cached_property
    def fan_out(self) -> "FanOut":
        """The subagents as replayed: who wrote a prefix, who read it, and when."""
        from ctxsim.analyze.results.replay.fan_out import FanOut

        return FanOut(self.run)

    @cached_property
    def _has_workflow(self) -> bool:
        trace = self.study.trace
        is_ordinary = trace.conversations.workflow.equals("")
        return not is_ordinary[trace.requests.conversation[self.study.is_shown]].all()

    @cached_property
    def verdict(self) -> str:
        """One of stopped, unfit, unpriced, cheaper, dearer and same."""
        if self._cut_short["stopped_agents"]:
            return "stopped"
        if self._cut_short["unfit_conversations"]:
            return "unfit"
        if self._cut_short["unreached_conversations"]:
            return "stopped"
        if is_unpriced(self.recorded, self.simulated):
            return "unpriced"
        usd = self.delta["total_cost_usd"]
        return "same" if abs(usd) < NO_CHANGE_USD else "cheaper" if usd < 0 else "dearer"

    @property
    def saving_usd(self) -> float | None:
        """None where the two sides did not do the same work, or could not both be priced."""
        is_comparable = self.verdict in ("cheaper", "dearer", "same")
        return 0.0 - self.delta["total_cost_usd"] if is_comparable else None

    @cached_property
    def other_estimates(self) -> list[Totals]:
        """The totals at the low and high estimates, where those can matter."""
        if not (self.run.replayed.estimates.has_range and self.moves_compactions):
            return []
        return [self.study.replay(self.scenario, level).totals for level in ("low", "high")]

    @cached_property
    def moves_compactions(self) -> bool:
        return self.run.replayed.moves_compactions(self.study.trace, self.study.is_shown)

    @cached_property
    def cost_range_usd(self) -> tuple[float, float]:
        return cost_range_usd(self.simulated, *self.other_estimates)

    # What follows from single rows is in cached properties, which `streaming` adds up by batch.

    @cached_property
    def _cut_short(self) -> dict[str, int]:
        """How many conversations end early each way, and did not in the recording."""
        shown = self.study.trace.conversations_of(self.study.is_shown)
        before, after = (t.conversations.ending[shown] for t in (self.study.trace, self.run.trace))
        return {
            name: int(((after == ending) & (before != ending)).sum())
            for name, ending in caveats.ENDINGS.items()
        }

    @cached_property
    def _group_totals(self) -> list[TotalColumns]:
        runs = (self.study.recorded, self.run)
        return [run.columns(self.groups.of_row, self.groups.count) for run in runs]

    @cached_property
    def _in_force(self) -> list[dict[str, Any]]:
        return caveats.in_force(self.run)

    @cached_property
    def _estimates(self) -> dict[str, Any]:
        return caveats.estimate_figures(self.run)

    @cached_property
    def _notes(self) -> list[str]:
        return [
            *caveats.estimate_notes(self.run, self.moves_compactions, self.other_estimates),
            *caveats.setting_notes(self.run, self.scenario),
            *(coverage.unpriced_note(self.run) or coverage.unpriced_note(self.study.recorded)),
        ]

    @cached_property
    def _input_notes(self) -> list[str]:
        return coverage.input_notes(self.study)

    @cached_property
    def _order(self) -> Ints:
        delta = difference(*self._group_totals)
        weight = np.abs(delta["total_cost_usd"]) + 1e9 * np.maximum(ended_early(delta), 0)
        return tables.in_order(self.groups, weight)

    def _sides(self, most: int | None = None) -> tuple[Columns, dict[str, Columns]]:
        rows, sides = self._order[:most], (*self._group_totals, difference(*self._group_totals))
        return self.groups.keys_of(rows), {
            side: tables.listed(totals, rows) for side, totals in zip(SIDES, sides, strict=True)
        }

    def _rows(self, most: int | None, as_rows: Callable[[Columns], list[Any]]) -> list[Any]:
        keys, sides = self._sides(most)
        return as_rows({**keys, **{side: as_rows(columns) for side, columns in sides.items()}})

    def columns(self) -> Columns:
        keys, sides = self._sides()
        flat = {f"{side}_{name}": sides[side][name] for name in sides["delta"] for side in SIDES}
        return {**keys, **flat}

    def figures(self) -> dict[str, Any]:
        low_usd, high_usd = self.cost_range_usd
        return {
            "verdict": self.verdict,
            "saving_usd": self.saving_usd,
            "recorded": self.recorded,
            "simulated": self.simulated,
            "delta": self.delta,
            "range": {"low_usd": low_usd, "high_usd": high_usd},
            "left_out_conversations": self.study.left_out,
            "in_force": self._in_force,
            "estimates": self._estimates,
            "fan_out": self.fan_out.figures() if self._has_workflow else None,
            "by": self.groups.by,
            "rows": self._rows(None, json_records),
            "problems": coverage.problem_records(self.study),
        }

    def plots(self) -> dict[str, "Plot"]:
        from ctxsim.analyze.plots import cost, fan_out, gaps, prompt

        runs = {"Recorded": self.study.recorded, "Replayed": self.run}
        return {
            "prompt": prompt.plot(self.study.recorded, self.run),
            "cost": cost.of_scenarios(runs, self._answer()),
            "gaps": gaps.plot(self.study, self.scenario),
            **fan_out.plots(self.run),
        }

    def what_if(self) -> tuple[Study, Scenario]:
        return self.study, self.scenario

    def page(self) -> Page:
        if not self.groups.count:
            return Page("No requests were found to replay.", notes=self._input_notes)
        page = Page(
            self._answer(),
            [self._measures(), *self._by_group()],
            [*self._notes, *self._input_notes],
        )
        return self.fan_out.added_to(page) if self._has_workflow else page

    def _answer(self) -> str:
        if self.verdict == "stopped" and not self._cut_short["stopped_agents"]:
            conversations = words.plural(self._cut_short["unreached_conversations"], "conversation")
            return (
                f"{conversations} would never have started: these settings end an earlier one, "
                "which is not shown, and leave work undone."
            )
        if self.verdict == "stopped":
            count = self._cut_short["stopped_agents"]
            agents = "The agent" if count == 1 else words.plural(count, "agent")
            return (
                f"{agents} would have been stopped: the context refills straight after each "
                "compaction, so these settings leave work undone."
            )
        if self.verdict == "unfit":
            conversations = words.plural(self._cut_short["unfit_conversations"], "conversation")
            return (
                f"{conversations} would not fit the context, so these settings leave work undone."
            )
        if self.verdict == "unpriced":
            return "The change in cost is unknown: a model has no known price."
        before, after = self.recorded["total_cost_usd"], self.simulated["total_cost_usd"]
        if self.verdict == "same":
            return f"The cost would not change: {coverage.cost_phrase(self.recorded)}."
        share = f" ({words.percent_change(before, after)})" if before else ""
        return (
            f"The cost would {'fall' if after < before else 'rise'} by "
            f"{words.usd(abs(after - before))}{share}, "
            f"from {words.usd(before)} to {coverage.cost_phrase(self.simulated)}."
        )

    def _measures(self) -> Grid:
        sides = (self.recorded, self.simulated)

        def count(label: str, before: int | None, after: int | None) -> list[str]:
            change = "n/a" if before is None or after is None else words.change(after - before)
            return [label, words.count(before), words.count(after), change]

        def counted(label: str, name: str) -> list[str]:
            return count(label, *(side[name] for side in sides))

        def priced(label: str, name: str) -> list[str]:
            known = [not coverage.is_cost_unknown(side) for side in sides]
            cells = [
                words.usd(s[name]) if k else "unknown" for s, k in zip(sides, known, strict=True)
            ]
            return [label, *cells, words.usd_change(self.delta[name]) if all(known) else "n/a"]

        change = "n/a" if self.saving_usd is None else words.usd_change(-self.saving_usd)
        rows = [
            counted("Requests", "requests"),
            counted("Compactions", "compactions"),
            counted("Max prompt", "max_prompt"),
            count("Requests over 100K", *map(over_100k, sides)),
            *(counted(label, f"{name}_tokens") for name, label in tables.TOKEN_LABELS.items()),
        ]
        if _has_summaries_apart(*sides):
            rows.append(priced("Summary calls", "summary_cost_usd"))
        rows.append(priced("Long-context premium", "long_context_premium_usd"))
        rows.append(["Total cost", *map(coverage.cost_text, sides), change])
        low, high = map(words.usd, self.cost_range_usd)
        if low != high:
            rows.append(["  range", "", f"{low} to {high}", ""])
        return Grid(("", "Recorded", "Replayed", "Change"), rows)

    def _by_group(self) -> list[Grid]:
        title, rows = "", self._rows(None if self._shows_every_row else MOST_CHANGED, records)
        if not self._shows_every_row:
            title = "The conversations that change most"
            rows = [row for row in rows if self.groups.count > 1 and any(row["delta"].values())]
        cells: tables.Cells = {
            "Compactions": lambda row: "{} to {}".format(
                *(row[s]["compactions"] for s in SIDES[:2])
            ),
            "Recorded": lambda row: coverage.cost_text(row["recorded"]),
            "Replayed": lambda row: coverage.cost_text(row["simulated"]),
            "Change": self._change_text,
        }
        return [tables.group_grid(title, self.groups, rows, cells, "Started")] if rows else []

    def _change_text(self, row: dict[str, Any]) -> str:
        delta = row["delta"]
        if ended_early(delta) > 0:
            return "too long" if delta["unfit_conversations"] > 0 else "stopped"
        # A stop counts on a conversation's last day and model, but takes work from the others too.
        is_short = self.verdict in ("stopped", "unfit") and delta["requests"] < 0
        is_short &= self.groups.by in ("day", "month", "model")
        if is_short or is_unpriced(row["recorded"], row["simulated"]):
            return "n/a"
        return words.usd_change(delta["total_cost_usd"])


def _has_summaries_apart(*sides: Totals) -> bool:
    """Not if the client logs them as requests, among which they then count."""
    return any(t["summary_requests"] for t in sides) or not any(t["compactions"] for t in sides)


def is_unpriced(before: Totals, after: Totals) -> bool:
    """Requests that neither side can price leave the rest comparable, unless only they change."""
    is_unknown = coverage.is_cost_unknown(before) or coverage.is_cost_unknown(after)
    if is_unknown or before["unpriced_requests"] != after["unpriced_requests"]:
        return True
    is_same_cost = abs(after["total_cost_usd"] - before["total_cost_usd"]) < NO_CHANGE_USD
    is_same_usage = all(before[name] == after[name] for name in TOKEN_COLUMNS)
    return bool(before["unpriced_requests"]) and is_same_cost and not is_same_usage
