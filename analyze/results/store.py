"""What the history store holds, and what was taken out of it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Grid, Page
from ctxsim.analyze.output.records import Columns, records
from ctxsim.analyze.results.common.result import Result
from ctxsim.simulate.columns import Flags
from ctxsim.simulate.groups import group_max, group_min, group_sum, number_groups
from ctxsim.simulate.trace import Kind, Trace

_COUNTS = ("sessions", "archived_sessions", "requests")


@dataclass(frozen=True, eq=False, repr=False)
class _Holdings(Result):
    location: str
    by_project: Columns

    def columns(self) -> Columns:
        return self.by_project

    @property
    def totals(self) -> dict[str, int]:
        return {name: sum(self.by_project[name]) for name in _COUNTS}

    def figures(self) -> dict[str, Any]:
        rows = records(self.by_project)
        return {"location": self.location, "totals": self.totals, "rows": rows}

    def _amount(self) -> str:
        requests = words.plural(self.totals["requests"], "request")
        return f"{words.plural(self.totals['sessions'], 'session')} with {requests}"

    def _grids(self) -> list[Grid]:
        header = ("Project", "First", "Last", "Sessions", "Files gone", "Requests")
        rows = [
            [row["project"] or "unknown", row["first"], row["last"]]
            + [f"{row[name]:,}" for name in _COUNTS]
            for row in records(self.by_project)
        ]
        return [Grid(header, rows, text_columns=3)] if rows else []


@dataclass(frozen=True, eq=False, repr=False)
class Stored(_Holdings):
    size_bytes: int

    def figures(self) -> dict[str, Any]:
        return super().figures() | {"size_bytes": self.size_bytes}

    def page(self) -> Page:
        answer = f"The history store in {self.location} holds {self._amount()}"
        note = "It grows with each command that reads your own transcripts, with no PATH."
        return Page(f"{answer}, in {self.size_bytes / 1e6:,.1f} MB.", self._grids(), [note])


@dataclass(frozen=True, eq=False, repr=False)
class Forgotten(_Holdings):
    is_dry_run: bool
    sessions_partly_in_range: int
    requests_kept_as_copies: int

    def figures(self) -> dict[str, Any]:
        return super().figures() | {
            "dry_run": self.is_dry_run,
            "sessions_partly_in_range": self.sessions_partly_in_range,
            "requests_kept_as_copies": self.requests_kept_as_copies,
        }

    def page(self) -> Page:
        notes = []
        if count := self.totals["sessions"] - self.totals["archived_sessions"]:
            notes.append(
                f"The transcripts of {words.plural(count, 'session')} still exist, and the next "
                "run will store them again. Delete those first to be rid of them."
            )
        if count := self.sessions_partly_in_range:
            notes.append(f"Kept whole: {words.plural(count, 'session')} only partly in the range.")
        if count := self.requests_kept_as_copies:
            notes.append(
                f"Kept: {words.plural(count, 'call')} that other sessions' files also hold."
            )
        verb = "Would forget" if self.is_dry_run else "Forgot"
        return Page(f"{verb} {self._amount()}.", self._grids(), notes)


def by_project(trace: Trace, is_counted: Flags) -> Columns:
    """A session counts under the project of its first conversation."""
    rows, table = trace.requests.take(is_counted), trace.conversations
    session, first = number_groups(table.session.codes[rows.conversation])
    projects = table.project[rows.conversation[first]]
    project, example = number_groups(projects.codes)
    group, count, has_time = project[session], len(example), rows.start_ms > 0
    is_archived = group_sum(session, ~table.is_archived[rows.conversation], len(first)) == 0
    requests = np.where(rows.is_total, rows.request_count, rows.kind != Kind.PART)
    times = group[has_time], rows.start_ms[has_time], count
    return {
        "project": projects[example].tolist(),
        "first": list(map(_day, group_min(*times, empty=2**62).tolist())),
        "last": list(map(_day, group_max(*times).tolist())),
        "sessions": np.bincount(project, minlength=count).tolist(),
        "archived_sessions": np.bincount(project[is_archived], minlength=count).tolist(),
        "requests": group_sum(group, requests * rows.in_transcript, count).astype(int).tolist(),
    }


def _day(time_ms: int) -> str:
    return f"{datetime.fromtimestamp(time_ms / 1000):%Y-%m-%d}" if 0 < time_ms < 2**62 else ""
