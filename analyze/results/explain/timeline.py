"""A conversation of any length in a few lines: its shape, and the requests that mattered most."""

from typing import Any

import numpy as np

from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Grid, Snippet
from ctxsim.analyze.output.records import records
from ctxsim.analyze.results.explain.diagnosis import Diagnosis, as_lists
from ctxsim.simulate.columns import Ints
from ctxsim.simulate.groups import group_max
from ctxsim.simulate.trace import Cause

_BARS = " ▁▂▃▄▅▆▇█"
_CHART_COLUMNS = 56
_LARGE_RESULT_TOKENS = 2_000


class Track:
    """The shown calls of one conversation, on one side."""

    def __init__(self, side: Diagnosis, conversation: int) -> None:
        self.side = side
        self.rows = np.flatnonzero(side.run.is_shown & (side.rows.conversation == conversation))
        self.calls = records(as_lists(side.timeline(self.rows)))
        self.is_turn = side.work.is_turn[self.rows]
        self.place_of = {call["request"]: place for place, call in enumerate(self.calls)}
        self._spent_usd = np.cumsum(side.run.costs.total_usd[self.rows]).tolist()
        self._has_gap = np.cumsum(~side.run.costs.is_priced[self.rows]) > 0
        self._has_estimate = np.cumsum(side.rows.is_estimated[self.rows]) > 0

    def weights(self) -> dict[int, float]:
        """By request: how much it deserves a line. Events outrank results, and dear ones cheap."""
        side, rows = self.side, self.rows
        is_first_over = side.passes_100k[rows] & (np.cumsum(side.passes_100k[rows]) == 1)
        is_event = (side.misses.tokens[rows] > 0) | (side.rows.cause[rows] != Cause.NONE)
        is_large = side.of_largest_result(side.carried.tokens)[rows] >= _LARGE_RESULT_TOKENS
        usd = side.misses.usd[rows] + is_large * side.of_largest_result(side.carried.usd)[rows]
        weight = 4.0 * is_first_over + 2.0 * is_event + usd / (1 + usd)
        weights: dict[int, float] = {}
        for call, value in zip(self.calls, weight.tolist(), strict=True):
            weights[call["request"]] = max(weights.get(call["request"], 0), value)
        return weights

    def event(self, request: int) -> str:
        if request not in self.place_of:
            return "not made"
        calls = self._calls_of(request)
        last = calls[-1]
        events = [f"{c['compaction']} compaction" for c in calls if c["compaction"]]
        events += [f"miss: {cause_name(c['miss'])}" for c in calls if c["miss"] not in _QUIET]
        if last["passes_100k"]:
            events.append("over 100K")
        if last["tool_tokens"] >= _LARGE_RESULT_TOKENS and (last["passes_100k"] or not events):
            events.append(f"{last['tool']} {words.tokens(last['tool_tokens'])}")
        return ", ".join(events) or ("prompt" if last["after_prompt"] else "")

    def cache_cells(self, request: int) -> list[str]:
        calls = self._calls_of(request)
        last = calls[-1]
        written = last["cache_write_5m_tokens"] + last["cache_write_1h_tokens"]
        return [
            words.duration(max(call["gap_s"] for call in calls)) if request > 1 else "",
            *map(words.tokens, (last["prompt_tokens"], last["cache_read_tokens"], written)),
        ]

    def prompt(self, request: int) -> str:
        place = self.place_of.get(request)
        return "-" if place is None else words.tokens(self.calls[place]["prompt_tokens"])

    def spent(self, request: int) -> str:
        place = self.place_of.get(request)
        if place is None:
            return "-"
        if self._has_gap[place] and not self._spent_usd[place]:
            return "unknown"
        usd = words.usd(self._spent_usd[place], like=self._spent_usd[-1])
        return words.marked(usd, self._has_estimate[place], self._has_gap[place])

    def peaks(self, first: int, last: int) -> Ints:
        """The largest prompt in each column of a chart of these requests."""
        rows, count = self.rows[self.is_turn], last - first + 1
        columns = min(count, _CHART_COLUMNS)
        column = (self.side.number[rows] - first) * columns // count
        return group_max(column, self.side.rows.prompt_tokens[rows], columns)

    def _calls_of(self, request: int) -> list[dict[str, Any]]:
        stop = start = self.place_of[request] + 1
        while start and self.calls[start - 1]["request"] == request:
            start -= 1
        return self.calls[start:stop]


_QUIET = ("", "compaction")


def cause_name(cause: str) -> str:
    return cause.replace("_", " ")


def chart(title: str, recorded: Track, replayed: Track | None) -> Snippet:
    first, last = min(recorded.place_of), max(recorded.place_of)
    tracks = {"Recorded": recorded, "Replayed": replayed} if replayed else {"Prompt": recorded}
    peaks = {name: track.peaks(first, last) for name, track in tracks.items()}
    top = max(1, *(int(values.max()) for values in peaks.values()))
    lines = [
        f"{name} {''.join(_BARS[-(-8 * peak // top)] for peak in values.tolist())} "
        f"max {words.tokens(values.max())}"
        for name, values in peaks.items()
    ]
    return Snippet(title, "\n".join(lines))


def grid(recorded: Track, replayed: Track | None, most: int | None) -> Grid:
    requests = _chosen_requests([recorded, replayed] if replayed else [recorded], most)
    if replayed:
        rows = [
            [
                str(request),
                recorded.event(request),
                replayed.event(request),
                f"{recorded.prompt(request)} to {replayed.prompt(request)}",
                f"{recorded.spent(request)} to {replayed.spent(request)}",
            ]
            for request in requests
        ]
        return Grid(("No.", "Recorded", "Replayed", "Prompt", "So far"), rows, text_columns=3)
    rows = [
        [str(r), recorded.event(r), *recorded.cache_cells(r), recorded.spent(r)] for r in requests
    ]
    return Grid(("No.", "Event", "Gap", "Prompt", "Read", "Write", "So far"), rows, text_columns=2)


def _chosen_requests(tracks: list[Track], most: int | None) -> list[int]:
    """The first and last, then by weight, then evenly spaced ones."""
    weights = [track.weights() for track in tracks]
    requests = list(weights[0])
    if most is None or len(requests) <= most:
        return requests
    weight = {request: max(side.get(request, 0) for side in weights) for request in requests}
    notable = sorted(filter(weight.get, requests), key=lambda request: -weight[request])
    chosen = list(dict.fromkeys([requests[0], requests[-1], *notable]))[:most]
    spaced = np.linspace(0, len(requests) - 1, most - len(chosen) + 2).astype(int)
    return sorted({*chosen, *(requests[place] for place in spaced)})
