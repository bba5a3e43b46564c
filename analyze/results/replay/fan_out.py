"""What a run's subagents shared, and what would shorten a long read."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Bullets, Grid, Page
from ctxsim.analyze.output.records import Columns
from ctxsim.analyze.results.common.result import Result
from ctxsim.analyze.study import ReplayedRun, Run
from ctxsim.simulate.columns import Ints
from ctxsim.simulate.diagnosis import sharing
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.prices import Costs, price, rate_cards
from ctxsim.simulate.replay.timeline import retimed
from ctxsim.simulate.totals import call_totals, combined, over_100k
from ctxsim.simulate.trace import Ending, Requests, Trace

if TYPE_CHECKING:
    from ctxsim.analyze.plots.style import Plot
    from ctxsim.simulate.synth.long_read import LongReads

_COUNTED = ("compactions", "over_100k")


class FanOut(Result):
    """`rows` is a timeline: one row per subagent, in the order in which they start."""

    def __init__(self, run: Run, split: int | None = None) -> None:
        self.run, self._split = run, split
        if isinstance(run, ReplayedRun):
            self._work = Work(retimed(run.replayed), run.study.book)
        else:
            self._work = run.study.replayer.recorded.work
        self.sharing = sharing.Sharing(self._work, run.is_shown)

    def __len__(self) -> int:
        return len(self.sharing.agents)

    def columns(self) -> Columns:
        shared = self.sharing
        table, first = shared.table, shared.first
        zero_ms = first.start_ms[first.start_ms > 0].min(initial=shared.end_ms.max(initial=0))

        def seconds(time_ms: Ints) -> list[float | None]:
            return [(ms - int(zero_ms)) / 1_000 if ms > 0 else None for ms in time_ms.tolist()]

        outcome = np.select([shared.has_read, shared.has_written], ["read", "wrote"], "uncached")
        return {
            "agent": table.id.tolist(),
            "agent_type": table.agent_type.tolist(),
            "session": table.session.tolist(),
            "workflow": table.workflow.tolist(),
            "model": first.model.rename(canonical_id).tolist(),
            "group": (shared.group + 1).tolist(),
            "prefix": outcome.tolist(),
            "prefix_read_tokens": first.cache_read_tokens.tolist(),
            "start_seconds": seconds(first.start_ms),
            "end_seconds": seconds(shared.end_ms),
        }

    def figures(self) -> dict[str, Any]:
        shared = self.sharing
        return {
            "agents": len(self),
            "wrote_prefix": int(shared.has_written.sum()),
            "read_prefix": int(shared.has_read.sum()),
            "sharing_saved_usd": self.saved_usd,
            "groups": int(shared.group.max(initial=-1)) + 1,
            "split_by": shared.split_by,
            "run_seconds": shared.longest_run_ms / 1_000,
            "is_workflow": shared.is_workflow,
            "large_workflow_warning": shared.is_large_workflow,
            "long_read": self.long_read,
        }

    @cached_property
    def saved_usd(self) -> float | None:
        """Against every agent writing its own prefix. None if one that read it has no price."""
        shared = self.sharing
        unshared, first = self._priced(shared.unshared), self._priced(shared.first)
        if not first.is_priced[shared.has_read].all():
            return None
        return float((unshared.total_usd - first.total_usd).sum())

    @cached_property
    def long_read(self) -> dict[str, Any] | None:
        """One read done whole, under the best smaller window, and split among agents."""
        from ctxsim.simulate.synth.long_read import WINDOWS, long_reads

        if not len(self):
            return None
        reads = long_reads(self._work, self.run.is_shown, self.run.study.replayer.assumptions)
        if reads is None:
            return None
        windows = [{"window": w, **self._per_read(reads, reads.under(w))} for w in WINDOWS]
        parts = min(self._split or reads.fewest_parts(), reads.most_steps)
        return {
            "agent_type": reads.agent_type,
            "reads": reads.count,
            "whole": self._per_read(reads, reads.under(None)),
            "window": min(windows, key=lambda way: (not way["finishes"], way["cost_usd"])),
            "split": {"agents": parts, **self._per_read(reads, reads.split(parts))},
        }

    def _per_read(self, reads: "LongReads", trace: Trace) -> dict[str, Any]:
        rows, count = trace.requests, len(reads.sample)
        group = np.where(trace.conversations.is_main[rows.conversation], -1, 0)
        totals = combined(call_totals(rows, self._priced(rows, trace), group, 1))
        return {
            "cost_usd": totals["total_cost_usd"] / count,
            "compactions": totals["compactions"] / count,
            "over_100k": (over_100k(totals) or 0) / count,
            "max_prompt": totals["max_prompt"],
            "finishes": bool((trace.conversations.ending == Ending.FINISHED).all()),
        }

    def _priced(self, rows: Requests, trace: Trace | None = None) -> Costs:
        study, clients = self.run.study, (trace or self.run.trace).conversations.client
        return price(
            rows, rate_cards(rows, clients[rows.conversation], study.book, study.price_day)
        )

    def plots(self) -> dict[str, "Plot"]:
        from ctxsim.analyze.plots import fan_out

        return fan_out.plots(self.run)

    def page(self) -> Page:
        if not len(self):
            return Page("There are no subagents.")
        answer, *rest = self._sentences()
        return Page(answer, [Bullets("", rest), *self._remedies()], self._notes())

    def added_to(self, page: Page) -> Page:
        shared = [Bullets("Fan-out", list(self._sentences()))] if len(self) > 1 else []
        blocks = [*page.blocks, *shared, *self._remedies()]
        return replace(page, blocks=blocks, notes=[*page.notes, *self._notes()])

    def _notes(self) -> list[str]:
        if not self.long_read:
            return []
        return [
            "The remedies are estimates for one read, on average. Splitting keeps the exact "
            "wording, but no agent sees all the files, and the parent's reading of the extra "
            "answers is not counted."
        ]

    def _sentences(self) -> Iterator[str]:
        figures = self.figures()
        wrote, read, agents = figures["wrote_prefix"], figures["read_prefix"], len(self)
        saved = "an unknown amount" if self.saved_usd is None else words.usd(self.saved_usd)
        if wrote or read:
            yield (
                f"Of {words.plural(agents, 'agent')}, {wrote:,} wrote the prefix and "
                f"{read:,} read it, which saved {saved}."
            )
            groups, keys = figures["groups"], ", ".join(figures["split_by"])
            yield (
                f"They form {groups:,} groups, which share nothing: they differ in "
                f"{keys or 'client version or speed'}."
                if groups > 1
                else "They all have the same prefix."
            )
        else:
            yield f"Nothing is cached, so the {words.plural(agents, 'agent')} share no prefix."
        if figures["run_seconds"]:
            run = "workflow" if self.sharing.is_workflow else "fan-out"
            longest = "longest " if self.sharing.run_count > 1 else ""
            yield f"The {longest}{run} takes {words.duration(figures['run_seconds'])}."
        if self.sharing.is_workflow:
            yield self._warning()

    def _warning(self) -> str:
        agents, tokens = self.sharing.largest_run
        return (
            f"With {words.plural(agents, 'agent')} and {words.tokens(tokens)} tokens, the client "
            f'would {"" if self.sharing.is_large_workflow else "not "}show its "Large workflow" '
            f"warning (over {sharing.LARGE_WORKFLOW_AGENTS} agents or "
            f"{words.tokens(sharing.LARGE_WORKFLOW_TOKENS)} tokens)."
        )

    def _remedies(self) -> list[Grid]:
        found = self.long_read
        if not found:
            return []
        labels = {
            "whole": "One agent, default window",
            "window": f"A window of {words.tokens(found['window']['window'])}",
            "split": f"Split among {found['split']['agents']:,} agents",
        }
        rows = [
            [
                label,
                *(f"{found[way][name]:,.1f}".removesuffix(".0") for name in _COUNTED),
                words.tokens(found[way]["max_prompt"]),
                words.usd(found[way]["cost_usd"]) if found[way]["finishes"] else "stopped",
            ]
            for way, label in labels.items()
        ]
        title = f"Two remedies for a long read by {found['agent_type']}"
        if found["reads"] > 1:
            title += f" (each of {found['reads']:,})"
        return [Grid(("", "Compactions", "Over 100K", "Max prompt", "Cost"), rows, title)]
