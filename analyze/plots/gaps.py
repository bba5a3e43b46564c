"""Pauses between requests against the two cache lifetimes, and whether the longer one pays."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from matplotlib.axes import Axes

from ctxsim.analyze.output import words
from ctxsim.analyze.plots import colours, reads, style
from ctxsim.analyze.results.common import coverage
from ctxsim.analyze.results.sweep.ttl_bucket import TtlBucket
from ctxsim.analyze.study import Run, Study
from ctxsim.simulate.clients import clients_of
from ctxsim.simulate.columns import Floats
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.terms import FIVE_MINUTES_S, HOUR_S, NO_CHANGE_USD
from ctxsim.simulate.trace import TOKEN_COLUMNS

_SHORTEST_S, _LONGEST_S = 60, 24 * HOUR_S
_ZONES = (
    ("Either TTL holds", _SHORTEST_S, FIVE_MINUTES_S, 4, colours.READ),
    ("Only 1h holds", FIVE_MINUTES_S, HOUR_S, 6, colours.WRITE_1H),
    ("Both expire", HOUR_S, _LONGEST_S, 8, colours.RECORDED),
)
_TICKS = {60: "1m", 300: "5m", 900: "15m", HOUR_S: "1h", 4 * HOUR_S: "4h", _LONGEST_S: "1d+"}
_READ, _WRITE_5M, _WRITE_1H = (
    TOKEN_COLUMNS.index(f"cache_{name}_tokens") for name in ("read", "write_5m", "write_1h")
)


def plot(study: Study, scenario: Scenario) -> style.Plot:
    if not all(client.has_option("ttl") for client in clients_of(study.trace)):
        return reads.plot(study)
    pauses = Pauses(study, scenario)
    has_bars = bool((pauses.seconds >= _SHORTEST_S).any())
    return style.Plot(partial(_draw, pauses), is_worth_a_page=has_bars)


@dataclass
class Pauses:
    """Of the conversations that one TTL setting covers, replayed under each value of it."""

    study: Study
    scenario: Scenario

    @cached_property
    def bucket(self) -> TtlBucket:
        return TtlBucket.of(self.study)

    @cached_property
    def seconds(self) -> Floats:
        work = self.study.replayer.recorded.work
        is_counted = self.study.is_shown & (work.is_main == self.bucket.is_main)
        return np.asarray(work.gap_ms[is_counted & (work.gap_ms > 0)] / 1000)

    @cached_property
    def bridged_s(self) -> Floats:
        """The pauses that only the longer TTL outlasts."""
        return np.sort(self.seconds[(self.seconds >= FIVE_MINUTES_S) & (self.seconds < HOUR_S)])

    @cached_property
    def runs(self) -> list[Run]:
        ttls_s = (FIVE_MINUTES_S, HOUR_S)
        return [self.study.replay(self.bucket.set(self.scenario, ttl_s)) for ttl_s in ttls_s]

    @cached_property
    def saving_usd(self) -> float:
        """Of 1h against 5m."""
        return float(self.runs[0].totals["total_cost_usd"] - self.runs[1].totals["total_cost_usd"])

    @cached_property
    def break_even(self) -> float | None:
        """How many such pauses repay the dearer writes, each worth what these are on average."""
        run = self.runs[1]
        rows, cards = run.trace.requests, run.cards
        is_counted = run.is_shown & (
            run.trace.conversations.is_main[rows.conversation] == self.bucket.is_main
        )
        is_long = rows.prompt_tokens > cards.long_context_above_tokens
        rates = cards.usd_per_token[:, (cards.column + is_long)[is_counted]]
        extra_usd = (rates[_WRITE_1H] - rates[_WRITE_5M]) @ rows.cache_write_1h_tokens[is_counted]
        if len(self.bridged_s):
            each_usd = (self.saving_usd + extra_usd) / len(self.bridged_s)
        else:
            miss_usd = (rates[_WRITE_5M] - rates[_READ]) @ rows.cache_read_tokens[is_counted]
            each_usd = miss_usd / max(is_counted.sum(), 1)
        return float(extra_usd / each_usd) if min(extra_usd, each_usd) > NO_CHANGE_USD else None


def _draw(pauses: Pauses, ax: Axes) -> None:
    if not len(pauses.seconds):
        return style.nothing(ax, "No pause between two requests was found")
    _draw_bars(ax, pauses.seconds)
    _draw_break_even(ax, pauses)
    ax.set(xscale="log", xlim=(_SHORTEST_S, _LONGEST_S))
    ax.set(xlabel="Time since the previous request", ylabel="Pauses")
    ax.set_xticks(list(_TICKS), list(_TICKS.values()))
    ax.minorticks_off()
    ax.set_ylim(0, max(1.1 * ax.get_ylim()[1], 1))
    style.in_counts(ax.yaxis)
    for ttl_s, colour in ((FIVE_MINUTES_S, colours.WRITE_5M), (HOUR_S, colours.WRITE_1H)):
        ax.axvline(ttl_s, color=colour, linewidth=1.4)
        place = ("data", "axes fraction")
        style.label(ax, f"{words.ttl(ttl_s)} TTL", (ttl_s, 1), place, (4, 0), va="top")
    return style.finish(ax, _finding(pauses), _about(pauses))


def _draw_bars(ax: Axes, seconds: Floats) -> None:
    for name, start_s, stop_s, bars, colour in _ZONES:
        edges = np.geomspace(start_s, stop_s, bars + 1)
        capped = np.minimum(seconds, _LONGEST_S - 1)
        counts = np.histogram(capped[capped < stop_s], edges)[0]
        left, width = 1.02 * edges[:-1], edges[1:] / 1.02 - 1.02 * edges[:-1]
        if counts.any():
            ax.bar(left, counts, width, align="edge", color=colour, label=name)


def _draw_break_even(ax: Axes, pauses: Pauses) -> None:
    steps_s = np.geomspace(FIVE_MINUTES_S, HOUR_S, 200)
    so_far = np.searchsorted(pauses.bridged_s, steps_s)
    ax.step(steps_s, so_far, color=colours.REPLAYED, linewidth=2, label="Running total")
    if pauses.break_even is not None:
        count = pauses.break_even
        name = f"Break-even, {count:,.{0 if count >= 10 else 1}f}"
        ax.plot(steps_s[[0, -1]], [count, count], "--", color=colours.REPLAYED, lw=1.4, label=name)


def _finding(pauses: Pauses) -> str:
    count = f"{words.plural(len(pauses.bridged_s), 'pause')} of 5 to 60 minutes"
    if coverage.is_cost_unknown(pauses.runs[0].totals):
        return f"{count}, at no known price"
    if abs(pauses.saving_usd) < NO_CHANGE_USD:
        return f"With {count}, the TTL does not change the cost"
    better, worse = ("1h", "5m") if pauses.saving_usd > 0 else ("5m", "1h")
    return f"With {count}, {better} costs {words.usd(abs(pauses.saving_usd))} less than {worse}"


def _about(pauses: Pauses) -> str:
    short = int((pauses.seconds < _SHORTEST_S).sum())
    return style.sentence(
        [
            "Main conversations." if pauses.bucket.is_main else "Subagents.",
            "1h pays if the total passes the break-even." if pauses.break_even else "",
            f"Not drawn: {short:,} under a minute." if short else "",
        ]
    )
