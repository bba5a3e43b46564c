"""What a job that has not been run would cost."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Grid, Page
from ctxsim.analyze.results.common import coverage
from ctxsim.analyze.results.replay.fan_out import FanOut
from ctxsim.analyze.results.report import Report
from ctxsim.analyze.workloads.files import to_toml
from ctxsim.analyze.workloads.synthesis import Synthesis
from ctxsim.simulate.clients.claude.findings import findings
from ctxsim.simulate.synth.workload import Workload
from ctxsim.simulate.totals import Totals, ended_early, over_100k

if TYPE_CHECKING:
    from ctxsim.analyze.plots.style import Plot

_QUANTILES = {"p10": 0.1, "median": 0.5, "p90": 0.9}


class Synth(Report):
    """A report on the first run. `trace` is that run, for any other command."""

    def __init__(
        self,
        synthesis: Synthesis,
        by: str | None,
        split: int | None = None,
        more_runs: Sequence[Totals] = (),
        like: Totals | None = None,
        out: Path | None = None,
    ) -> None:
        super().__init__(synthesis.study, by or "agent-type")
        self._synthesis, self._like, self.out = synthesis, like, out
        self._runs = [self.totals, *more_runs]
        self.workload: Workload = synthesis.workload
        self.trace: Dataset = self.study.dataset
        self.fan_out = FanOut(self.run, split)

    def to_toml(self) -> str:
        """The workload, as a file."""
        return to_toml(self.workload)

    @cached_property
    def runs(self) -> dict[str, Any]:
        """p10, median and p90 of each total, each taken by itself."""
        columns = {name: [run[name] for run in self._runs] for name in self.totals}
        known = {name: values for name, values in columns.items() if None not in values}
        return {
            "count": len(self._runs),
            "cut_short": sum(ended_early(run) > 0 for run in self._runs),
            **{
                label: {name: float(np.quantile(v, share)) for name, v in known.items()}
                for label, share in _QUANTILES.items()
            },
        }

    @cached_property
    def _likenesses(self) -> dict[str, Any] | None:
        """The fit is judged under the transcripts' settings, whichever others were asked about."""
        if not self._like:
            return None
        fitted = self._synthesis.under_own_settings().study.recorded.totals
        return {"real": _likeness(self._like), "fitted": _likeness(fitted)}

    def figures(self) -> dict[str, Any]:
        figures = super().figures()
        return {
            **{name: figures[name] for name in ("totals", "by", "rows")},
            "runs": self.runs,
            "fan_out": self.fan_out.figures() if len(self.fan_out) else None,
            "like": self._likenesses,
            "workload": msgspec.to_builtins(self.workload),
            "out": self.out and str(self.out),
        }

    def plots(self) -> dict[str, "Plot"]:
        plots = super().plots()
        return {kind: plots[kind] for kind in ("fan-out", "prompt", *plots) if kind in plots}

    def page(self) -> Page:
        page = super().page()
        blocks = [*self._spread(), *self._fit(), *page.blocks]
        notes = [*self._own_notes(), *page.notes]
        return self.fan_out.added_to(replace(page, blocks=blocks, notes=notes))

    def _answer(self) -> str:
        name, runs = "The fitted job" if self._like else "The job", self.runs
        if runs["cut_short"]:
            when = (
                f" in {runs['cut_short']:,} of {runs['count']:,} runs" if runs["count"] > 1 else ""
            )
            return (
                f"{name} would not finish{when}: a context refills straight after each "
                "compaction, or outgrows its model. The figures leave out the work not done."
            )
        if runs["count"] > 1 and not coverage.unpriced(self.totals):
            low, median, high = (words.usd(runs[q]["total_cost_usd"]) for q in _QUANTILES)
            return f"{name} would cost about {median}, and {low} to {high} in 8 runs of 10."
        requests = words.plural(self.totals["requests"], "request")
        cost = coverage.cost_phrase(self.totals).removeprefix("about ")
        about = "" if coverage.unpriced(self.totals) else "about "
        return f"{name} would make {requests} and cost {about}{cost}."

    def _spread(self) -> list[Grid]:
        if len(self._runs) == 1:
            return []
        counts = {
            "Requests": [run["requests"] for run in self._runs],
            "Compactions": [run["compactions"] for run in self._runs],
            "Max prompt": [run["max_prompt"] for run in self._runs],
            "Requests over 100K": list(map(over_100k, self._runs)),
        }
        rows = [
            [label, *(f"{value:,.0f}" for value in np.quantile(values, [*_QUANTILES.values()]))]
            for label, values in counts.items()
        ]
        rows.append(
            ["Total cost", *(words.usd(self.runs[q]["total_cost_usd"]) for q in _QUANTILES)]
        )
        title = f"{len(self._runs):,} runs; the other tables show the first"
        return [Grid(("", "p10", "Median", "p90"), rows, title)]

    def _fit(self) -> list[Grid]:
        if not self._likenesses:
            return []
        real, fitted = self._likenesses.values()
        lines = {
            "Requests": ("requests", "{:,}".format),
            "Cost per request": ("cost_per_request_usd", words.usd),
            "Requests over 100K": ("share_over_100k", "{:.1%}".format),
            "Prompt read from cache": ("read_share", "{:.1%}".format),
            "Prompt written to cache": ("write_share", "{:.1%}".format),
        }
        rows = [[label, text(real[k]), text(fitted[k])] for label, (k, text) in lines.items()]
        return [Grid(("", "Real", "Fitted"), rows, "How close the fit is")]

    def _own_notes(self) -> list[str]:
        notes = [f"Wrote {self.out}."] if self.out else []
        if self._like and not self.out:
            notes.append("To edit or share the fitted workload, add --out workload.toml.")
        if self.totals["compactions"]:
            summary = self._synthesis.replayed.estimates.summary.likely
            notes.append(
                f"Each summary is taken to be {summary:,} tokens (--summary-tokens). A summary "
                "loses detail, and ctxsim cannot tell whether the answers stay as good."
            )
        return [*notes, *map(str, findings(self._synthesis.scenario.config))]

    def _stopped_note(self) -> list[str]:
        return []  # the answer says it

    def _next_command(self) -> str:
        paths = [self.out] if self.out else self.study.dataset.paths
        return shlex.join(["ctxsim", "optimize", *map(str, paths)]) if paths else ""


def _likeness(totals: Totals) -> dict[str, Any]:
    requests = max(totals["requests"] - totals["unpriced_requests"], 1)
    written = totals["cache_write_5m_tokens"] + totals["cache_write_1h_tokens"]
    prompts = max(totals["input_tokens"] + totals["cache_read_tokens"] + written, 1)
    return {
        "requests": totals["requests"],
        "cost_per_request_usd": totals["total_cost_usd"] / requests,
        "share_over_100k": (totals["requests_over_100k"] or 0) / max(totals["requests"], 1),
        "read_share": totals["cache_read_tokens"] / prompts,
        "write_share": written / prompts,
    }
