"""How the cost moves across a grid of settings."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ctxsim.analyze.inputs.grids import Axis, Point, points_of
from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Grid, Page
from ctxsim.analyze.output.records import Columns
from ctxsim.analyze.results.common import coverage, tables
from ctxsim.analyze.results.common.result import Result
from ctxsim.analyze.results.replay import caveats
from ctxsim.analyze.results.replay.result import Replay, is_unpriced
from ctxsim.analyze.study import Study
from ctxsim.simulate.replay.meter import CUT_SHORT
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.totals import Totals, over_100k

if TYPE_CHECKING:
    from ctxsim.analyze.plots.style import Plot

MOST_ROWS = 40
CHEAPEST_ROWS = 20

_HEADINGS = {"ttl": "TTL", "subagent_ttl": "Subagent TTL"}


class Sweep(Result):
    """`points`, `totals` and the frame `rows` are in one order: the last axis changes fastest."""

    def __init__(self, study: Study, axes: Sequence[Axis], base: Scenario) -> None:
        self.study, self.axes = study, axes
        self.points = list(points_of(axes, base))
        self.recorded = study.recorded.totals
        self.totals = study.totals([point.scenario for point in self.points])

    @cached_property
    def is_comparable(self) -> list[bool]:
        """Per point: it does all the recorded work, and has prices for the same requests."""
        return [not self.flaw(totals) for totals in self.totals]

    @cached_property
    def ranking(self) -> list[int]:
        """The comparable points, cheapest first."""
        return sorted(
            (i for i, is_comparable in enumerate(self.is_comparable) if is_comparable),
            key=lambda i: round(self.totals[i]["total_cost_usd"], 9),
        )

    @cached_property
    def cheapest(self) -> Replay | None:
        if not self.ranking:
            return None
        replay = Replay(self.study, self.points[self.ranking[0]].scenario)
        if replay.moves_compactions:  # the same as it would work out, but sooner
            others = (self.study.totals([replay.scenario], level) for level in ("low", "high"))
            replay.other_estimates = [totals for (totals,) in others]
        return replay

    def flaw(self, totals: Totals) -> str:
        if totals.get(CUT_SHORT):
            is_unfit = totals["unfit_conversations"] > self.recorded["unfit_conversations"]
            return "too long" if is_unfit else "stopped"
        return "n/a" if is_unpriced(self.recorded, totals) else ""

    def columns(self) -> Columns:
        return {
            **{axis.name: [p.values[i] for p in self.points] for i, axis in enumerate(self.axes)},
            **{name: [totals[name] for totals in self.totals] for name in self.recorded},
            "is_comparable": self.is_comparable,
        }

    def figures(self) -> dict[str, Any]:
        rows = [
            {"settings": point.settings, "totals": totals, "is_comparable": is_comparable}
            for point, totals, is_comparable in zip(
                self.points, self.totals, self.is_comparable, strict=True
            )
        ]
        cheapest = None
        if self.cheapest:
            low_usd, high_usd = self.cheapest.cost_range_usd
            cheapest = rows[self.ranking[0]] | {"range": {"low_usd": low_usd, "high_usd": high_usd}}
        return {
            "recorded": self.recorded,
            "cheapest": cheapest,
            "rows": rows,
            "problems": coverage.problem_records(self.study),
        }

    def plots(self) -> dict[str, "Plot"]:
        from ctxsim.analyze.plots import grid

        return grid.plots(self)

    def page(self) -> Page:
        if not self.study.is_shown.any():
            return Page("No requests were found to replay.", notes=coverage.input_notes(self.study))
        command = tables.command(self.study, "optimize")
        return Page(self._answer(), [self._grid()], list(self._notes()), command)

    def _answer(self) -> str:
        if not self.cheapest:
            if all(self.flaw(totals) == "n/a" for totals in self.totals):
                return "The change in cost is unknown: a model has no known price."
            return "Every setting in this grid would leave work undone."
        before, after = self.recorded["total_cost_usd"], self.cheapest.simulated["total_cost_usd"]
        among = words.plural(len(self.points), "setting")
        if self.cheapest.verdict != "cheaper":
            return f"Of {among}, none is cheaper than the recorded {words.usd(before)}."
        flags = self.flags(self.points[self.ranking[0]])
        return (
            f"Of {among}, the cheapest is {flags}: {coverage.cost_phrase(self.cheapest.simulated)} "
            f"against the recorded {words.usd(before)} ({words.percent_change(before, after)})."
        )

    def flags(self, point: Point) -> str:
        flags = [
            words.flag(axis.option, axis.key, value)
            for axis, value in zip(self.axes, point.values, strict=True)
            if axis.choices[value] is not None
        ]
        return " ".join(flags) or "the one that sets none of them"

    def _grid(self) -> Grid:
        shown, title = list(range(len(self.points))), ""
        if len(shown) > MOST_ROWS:
            shown = (self.ranking or shown)[:CHEAPEST_ROWS]
            title = (
                f"The {len(shown)} {'cheapest' if self.ranking else 'first'}; --format csv has all"
            )
        names = list(map(heading, self.axes))
        rows = [["recorded", *[""] * (len(names) - 1), *self._cells(self.recorded)[:-1], ""]]
        rows += [
            [*map(words.setting, self.points[i].values), *self._cells(self.totals[i])]
            for i in shown
        ]
        header = [*names, *tables.SIZE_HEADINGS, "Cost", "Change"]
        return Grid(header, rows, title, len(names), spare_column="Max prompt")

    def _cells(self, totals: Totals) -> list[str]:
        before, after = self.recorded["total_cost_usd"], totals["total_cost_usd"]
        return [
            f"{totals['compactions']:,}",
            words.tokens(totals["max_prompt"]),
            f"{over_100k(totals):,}",
            coverage.cost_text(totals),
            self.flaw(totals) or words.cost_change(before, after),
        ]

    def _notes(self) -> Iterator[str]:
        if any(totals["estimated_requests"] for totals in (self.recorded, *self.totals)):
            yield "* Includes summary calls that are estimated."
        if any(self.flaw(totals) in ("stopped", "too long") for totals in self.totals):
            yield (
                "A setting that gets an agent stopped for thrashing, or makes a prompt too long "
                "to send, leaves work undone and is not ranked."
            )
        if best := self.cheapest:
            low, high = map(words.usd, best.cost_range_usd)
            if low != high:
                yield f"Across the range of the estimates, the cheapest costs {low} to {high}."
            yield from caveats.risk_notes(best.run, best.other_estimates)
            yield from caveats.setting_notes(best.run, best.scenario)
        yield from coverage.unpriced_note(self.study.recorded)
        yield from coverage.input_notes(self.study)


def heading(axis: Axis) -> str:
    """The flag's own words, or with an agent type or model, "scout window"."""
    name = _HEADINGS.get(axis.option, axis.option.replace("_", " "))
    return f"{axis.key} {name.split()[-1]}" if axis.key else name[0].upper() + name[1:]
