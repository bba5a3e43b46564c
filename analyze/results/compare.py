"""Named scenarios side by side."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Grid, Page
from ctxsim.analyze.output.records import Columns
from ctxsim.analyze.results.common import coverage, tables
from ctxsim.analyze.results.common.result import Result
from ctxsim.analyze.results.replay.result import Replay
from ctxsim.analyze.study import Study
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.totals import Totals, over_100k

if TYPE_CHECKING:
    from ctxsim.analyze.plots.style import Plot

_RECORDED = "(recorded)"
_NO_SAVING = {"stopped": "stopped", "unfit": "too long", "unpriced": "n/a", "same": "0"}


class Comparison(Result):
    """`replays` has each scenario's `Replay` by its name; `rows`, one row for each."""

    def __init__(self, study: Study, scenarios: Mapping[str, Scenario]) -> None:
        self.study, self.recorded = study, study.recorded.totals
        self.replays = {name: Replay(study, scenario) for name, scenario in scenarios.items()}

    @cached_property
    def cheapest(self) -> str | None:
        """Among those that do all the work at a known price. Of equals, the first."""
        savings = {
            name: round(replay.saving_usd, 9)
            for name, replay in self.replays.items()
            if replay.saving_usd is not None
        }
        return max(savings, key=savings.__getitem__, default=None)

    @cached_property
    def _shows_recording(self) -> bool:
        """Not where a scenario with no settings stands for it."""
        return not any(r.verdict == "same" and not any(r.delta.values()) for r in self._each)

    @property
    def _each(self) -> list[Replay]:
        return list(self.replays.values())

    def columns(self) -> Columns:
        return {
            "scenario": list(self.replays),
            "verdict": [replay.verdict for replay in self._each],
            "saving_usd": [replay.saving_usd for replay in self._each],
            "low_usd": [replay.cost_range_usd[0] for replay in self._each],
            "high_usd": [replay.cost_range_usd[1] for replay in self._each],
            **{name: [replay.simulated[name] for replay in self._each] for name in self.recorded},
        }

    def figures(self) -> dict[str, Any]:
        rows = [
            {
                "scenario": name,
                "verdict": replay.verdict,
                "saving_usd": replay.saving_usd,
                "totals": replay.simulated,
                "delta": replay.delta,
                "range": dict(zip(("low_usd", "high_usd"), replay.cost_range_usd, strict=True)),
            }
            for name, replay in self.replays.items()
        ]
        return {
            "recorded": self.recorded,
            "cheapest": self.cheapest,
            "rows": rows,
            "problems": coverage.problem_records(self.study),
        }

    def plots(self) -> dict[str, "Plot"]:
        from ctxsim.analyze.plots import cost

        runs = {_RECORDED: self.study.recorded} if self._shows_recording else {}
        runs |= {name: replay.run for name, replay in self.replays.items()}
        return {"cost": cost.of_scenarios(runs, self._answer())}

    def page(self) -> Page:
        if not self.study.is_shown.any():
            return Page("No requests were found to replay.", notes=coverage.input_notes(self.study))
        rows = [[_RECORDED, *_cells(self.recorded), "", ""]] if self._shows_recording else []
        rows += [
            [name, *_cells(replay.simulated), _range(replay), _change(replay)]
            for name, replay in self.replays.items()
        ]
        header = ("Scenario", *tables.SIZE_HEADINGS, "Cost", "Range", "Change")
        return Page(
            self._answer(), [Grid(header, rows, spare_column="Max prompt")], list(self._notes())
        )

    def _answer(self) -> str:
        if self.cheapest is None:
            return "No scenario does all the work at a known price."
        best, before = self.replays[self.cheapest], self.recorded["total_cost_usd"]
        if best.verdict != "cheaper":
            return f"No scenario is cheaper than the recorded {words.usd(before)}."
        return (
            f'"{self.cheapest}" is the cheapest: {coverage.cost_phrase(best.simulated)} '
            f"against the recorded {words.usd(before)} ({_change(best)})."
        )

    def _notes(self) -> Iterator[str]:
        """A note that only some scenarios have names them."""
        if any(
            t["estimated_requests"] for t in (self.recorded, *(r.simulated for r in self._each))
        ):
            yield "* Includes summary calls that are estimated."
        owners: dict[str, list[str]] = {}
        for name, replay in self.replays.items():
            flaw = [replay.answer] if replay.saving_usd is None else []
            for note in (*flaw, *(note for note in replay.notes if not note.startswith("*"))):
                owners.setdefault(note, []).append(name)
        for note, names in sorted(owners.items(), key=lambda item: len(item[1])):
            yield note if len(names) == len(self.replays) else f"{words.listed(names)}: {note}"


def _cells(totals: Totals) -> list[str]:
    return [
        words.count(totals["compactions"]),
        words.tokens(totals["max_prompt"]),
        words.count(over_100k(totals)),
        coverage.cost_text(totals),
    ]


def _range(replay: Replay) -> str:
    low, high = map(words.usd, replay.cost_range_usd)
    return "" if low == high else f"{low} to {high}"


def _change(replay: Replay) -> str:
    before, after = replay.recorded["total_cost_usd"], replay.simulated["total_cost_usd"]
    if replay.verdict in _NO_SAVING:
        return _NO_SAVING[replay.verdict]
    return words.percent_change(before, after) if before else words.usd_change(after)
