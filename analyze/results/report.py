"""What happened, and what it cost."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ctxsim.analyze.client_totals import AGREES_WITHIN_USD, SessionGap, session_gaps
from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Grid, Page
from ctxsim.analyze.output.records import Columns, json_records, records
from ctxsim.analyze.results.common import coverage, tables
from ctxsim.analyze.results.common.result import Result
from ctxsim.analyze.study import Study
from ctxsim.simulate.clients import clients_of
from ctxsim.simulate.columns import Ints
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.totals import TotalColumns, over_100k
from ctxsim.simulate.trace import TOKEN_COLUMNS

if TYPE_CHECKING:
    from ctxsim.analyze.plots.style import Plot

DEAREST = 5
_WORTH_A_WINDOW_TOKENS = 200_000


class Report(Result):
    """`totals` is a dict and `rows` a polars frame, both with the JSON's names."""

    def __init__(self, study: Study, by: str | None) -> None:
        self.study, self.run = study, study.recorded
        self.groups = study.groups(by or "agent")
        self.totals = self.run.totals
        self._shows_every_row = by is not None

    # What follows from single rows is in cached properties, which `streaming` adds up by batch.

    @cached_property
    def _group_totals(self) -> list[TotalColumns]:
        return [self.run.columns(self.groups.of_row, self.groups.count)]

    @cached_property
    def _conversations(self) -> int:
        return int(
            np.count_nonzero(np.bincount(self.run.trace.requests.conversation[self.run.is_shown]))
        )

    @cached_property
    def _premium_usd_by_subagent_type(self) -> dict[str, float]:
        table, conversation = self.run.trace.conversations, self.run.trace.requests.conversation
        in_subagents = self.run.is_shown & ~table.is_main[conversation]
        types = table.agent_type[conversation]
        premium_usd = self.run.costs.long_context_premium_usd * in_subagents
        return {name: usd for name, usd in types.sums(premium_usd).items() if usd}

    @cached_property
    def _unpriced_note(self) -> list[str]:
        return coverage.unpriced_note(self.run)

    @cached_property
    def _input_notes(self) -> list[str]:
        return coverage.input_notes(self.study)

    @cached_property
    def _gaps(self) -> list[SessionGap]:
        return session_gaps(self.run)

    @cached_property
    def _order(self) -> Ints:
        return tables.in_order(self.groups, self._group_totals[0]["total_cost_usd"])

    def _first(self, most: int | None) -> Columns:
        rows = self._order[:most]
        return self.groups.keys_of(rows) | tables.listed(self._group_totals[0], rows)

    def columns(self) -> Columns:
        return self._first(None)

    def figures(self) -> dict[str, Any]:
        return {
            "totals": self.totals,
            "by": self.groups.by,
            "rows": json_records(self.columns()),
            "client_totals": self._gaps,
            "problems": coverage.problem_records(self.study),
        }

    def plots(self) -> dict[str, "Plot"]:
        from ctxsim.analyze.plots import cost, fan_out, gaps, prompt

        run, is_grouped = self.run, self._shows_every_row
        plots = {
            "cost": cost.of_groups(run, self.groups) if is_grouped else cost.over_time(run),
            "prompt": prompt.plot(run),
            "gaps": gaps.plot(*self.what_if()),
            **fan_out.plots(run),
        }
        is_one = self.groups.count == 1 and not is_grouped
        return {"prompt": plots["prompt"]} | plots if is_one else plots

    def what_if(self) -> tuple[Study, Scenario]:
        return self.study.replayable(), Scenario()

    def page(self) -> Page:
        if not self.groups.count:
            return Page("No requests were found to report.", notes=self._input_notes)
        notes = [
            *coverage.estimate_note(self.totals),
            *self._unpriced_note,
            *self._stopped_note(),
            *self._client_note(),
            *self._input_notes,
        ]
        blocks = [self._counts(), self._split(), self._by_group()]
        return Page(self._answer(), blocks, notes, self._next_command())

    def _answer(self) -> str:
        totals, conversations = self.totals, words.plural(self._conversations, "conversation")
        work = f"{words.plural(totals['requests'], 'request')} in {conversations}"
        if coverage.is_cost_unknown(totals):
            return f"The cost of {work} is unknown: no price was found."
        return f"{work} cost {coverage.cost_phrase(totals)}."

    def _counts(self) -> Grid:
        t = self.totals
        counts = (t["requests"], t["compactions"], t["max_prompt"], over_100k(t))
        header = ("Requests", "Compactions", "Max prompt", "Requests over 100K")
        return Grid(header, [list(map(words.count, counts))], text_columns=0)

    def _split(self) -> Grid:
        t = self.totals
        is_unknown = coverage.is_cost_unknown(t)

        def row(
            label: str, tokens: int | None, usd: float, is_estimate: object = False
        ) -> list[str]:
            share = f"{usd / t['total_cost_usd']:.0%}" if t["total_cost_usd"] else ""
            cost = "unknown" if is_unknown else words.marked(words.usd(usd), is_estimate)
            return [label, "" if tokens is None else f"{tokens:,}", cost, share]

        rows = [row(v, t[f"{k}_tokens"], t[f"{k}_usd"]) for k, v in tables.TOKEN_LABELS.items()]
        if t["web_search_usd"]:
            rows.append(row("Web searches", None, t["web_search_usd"]))
        summary_tokens = sum(t[f"summary_{name}"] for name in TOKEN_COLUMNS)
        label = f"Summary calls ({t['summary_requests']:,})"
        if t["summary_requests"] or not t["compactions"]:  # else they are among the requests
            rows.append(row(label, summary_tokens, t["summary_cost_usd"], t["estimated_requests"]))
        all_tokens = summary_tokens + sum(t[name] for name in TOKEN_COLUMNS)
        rows.append(["Total", f"{all_tokens:,}", coverage.cost_text(t), ""])
        rows.append(row("  of it, long-context premium", None, t["long_context_premium_usd"]))
        return Grid(("", "Tokens", "Cost", "Share"), rows)

    def _by_group(self) -> Grid:
        most = None if self._shows_every_row else DEAREST
        rows = records(self._first(most))
        is_cut = len(rows) < self.groups.count
        title = f"The dearest {len(rows)} of {self.groups.count:,} conversations" if is_cut else ""
        cells: tables.Cells = {
            "Requests": lambda row: f"{row['requests']:,}",
            "Compactions": lambda row: f"{row['compactions']:,}",
            "Max prompt": lambda row: words.tokens(row["max_prompt"]),
            "Over 100K": lambda row: words.count(over_100k(row)),
            "Cost": coverage.cost_text,
        }
        return tables.group_grid(title, self.groups, rows, cells, spare_column="Requests")

    def _stopped_note(self) -> list[str]:
        count = self.totals["stopped_agents"]
        agents = words.plural(count, "agent")
        note = f"The client stopped {agents} early, because auto-compact was thrashing."
        return [note] if count else []

    def _client_note(self) -> list[str]:
        if not self._gaps:
            return []
        theirs = sum(gap.client_cost_usd for gap in self._gaps)
        ours = sum(gap.total_cost_usd for gap in self._gaps)
        sessions = words.plural(len(self._gaps), "session")
        both = f"The client logged its own total for {sessions}: {words.usd(theirs)}"
        if all(abs(gap.gap_usd) <= AGREES_WITHIN_USD for gap in self._gaps):
            return [f"{both}, the same as ours."]
        reason = (
            "calls that no transcript holds, such as titles, permission checks and summaries"
            if theirs > ours
            else "work since it wrote that total, an estimate of ours, or other prices"
        )
        if theirs > ours and self.totals["partial_totals"]:
            reason = "usage that it charged for and never logged"
        gap = words.usd(abs(theirs - ours))
        return [f"{both} against our {words.usd(ours)}. The {gap} gap comes from {reason}."]

    def _next_command(self) -> str:
        study, premium_usd = self.study, self._premium_usd_by_subagent_type
        clients = clients_of(study.trace)
        if len(clients) != 1 or self.totals["totals_only_requests"] >= self.totals["requests"]:
            return ""  # nothing that one replay could answer
        has_windows = clients[0].has_option("agent_window")
        if has_windows and premium_usd:
            dearest = max(premium_usd, key=premium_usd.__getitem__)
            return tables.command(study, "replay", agent_window=f"{dearest}=100k")
        if has_windows and self.totals["max_prompt_at_least"] > _WORTH_A_WINDOW_TOKENS:
            return tables.command(study, "replay", window="200k")
        return tables.command(study, "optimize")
