"""A sweep as plots: cost against window, and a heat map of two settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle

from ctxsim.analyze.output import words
from ctxsim.analyze.plots import colours, cost, lettering, style
from ctxsim.analyze.results.common import coverage
from ctxsim.analyze.results.sweep.result import Sweep, heading
from ctxsim.analyze.study import RECORDED
from ctxsim.simulate.columns import Floats, Ints
from ctxsim.simulate.terms import NO_CHANGE_USD
from ctxsim.simulate.totals import cost_range_usd

_SIZES = (
    "window",
    "agent_window",
    "compact_limit",
    "percent",
    "idle_compact",
    "compact_at",
    "max_tool_output",
)
_TTLS = ("ttl", "subagent_ttl")
_TTL_COLOURS = {"5m": colours.WRITE_5M, "1h": colours.WRITE_1H}
_MOST_RANGES = 20
_MOST_DOTS = 30
_MOST_HEAT_ROWS = 8
_SAVING_TO_LOSS = LinearSegmentedColormap.from_list(
    "change", [colours.REPLAYED, "#f2f2f2", colours.OVER]
)
_NOTHING_TO_RANK = "No setting does all the work at a known price"


def plots(sweep: Sweep, advice: tuple[int, str] | None = None) -> dict[str, style.Plot]:
    """`advice` is a point to mark in place of the cheapest, and what to say of it."""
    if not sweep.ranking or (advice and not sweep.is_comparable[advice[0]]):
        return {"window": style.Plot(partial(style.nothing, reason=_NOTHING_TO_RANK))}
    cut = _Cut(sweep, *advice or (sweep.ranking[0], ""))
    found = {}
    if cut.across is not None:
        found["window"] = style.Plot(partial(_draw_curve, cut))
    if cut.across is not None and cut.down is not None:
        rows = min(len(sweep.axes[cut.down].choices), _MOST_HEAT_ROWS)
        found["heatmap"] = style.Plot(partial(_draw_heat_map, cut), 2.0 + 0.5 * rows)
    return found | {"cost": _cheapest_bars(sweep)}


@dataclass
class _Cut:
    """Two axes of the grid through the marked point, at whose values the other axes stay."""

    sweep: Sweep
    marked: int
    advice: str

    @cached_property
    def across(self) -> int | None:
        """The axis of sizes."""
        sized = (
            index
            for option in _SIZES
            for index, axis in enumerate(self.sweep.axes)
            if axis.option == option and sum(map(_is_number, axis.choices)) > 1
        )
        return next(sized, None)

    @cached_property
    def down(self) -> int | None:
        """A second axis, a TTL's if there is one."""
        axes = self.sweep.axes
        others = [i for i, axis in enumerate(axes) if i != self.across and len(axis.choices) > 1]
        return min(others, key=lambda index: axes[index].option not in _TTLS, default=None)

    def value(self, point: int, axis: int | None) -> Any:
        return None if axis is None else self.sweep.points[point].values[axis]

    @cached_property
    def points(self) -> Ints:
        """A row per value of `down`, and a column per value of `across`, the sizes rising."""
        shape = [len(axis.choices) for axis in self.sweep.axes]
        place: list[Any] = list(np.unravel_index(self.marked, shape))
        for axis, form in ((self.down, (-1, 1)), (self.across, (1, -1))):
            if axis is not None:
                place[axis] = np.arange(shape[axis]).reshape(form)
        points = np.asarray(np.ravel_multi_index(place, shape))
        sizes = [self.value(point, self.across) for point in points[0]]
        return points[:, np.argsort([s if _is_number(s) else np.inf for s in sizes], kind="stable")]

    @cached_property
    def usd(self) -> Floats:
        """Per point of the sweep; NaN where it cannot be compared."""
        usd = [totals["total_cost_usd"] for totals in self.sweep.totals]
        return np.where(self.sweep.is_comparable, usd, np.nan)

    def name(self, point: int, axis: int | None) -> str:
        """Of the point's value on that axis."""
        value = self.value(point, axis)
        if axis is None or not _is_number(value):
            return lettering.name(words.setting(value), 24)
        unit = "%" if self.sweep.axes[axis].option == "percent" else ""
        return words.setting(value).upper() + unit

    @property
    def mark(self) -> str:
        return "Advised" if self.advice else "Cheapest"

    @property
    def has_size(self) -> bool:
        return _is_number(self.value(self.marked, self.across))

    def title(self, axis: int | None) -> str:
        return "" if axis is None else lettering.name(heading(self.sweep.axes[axis]))

    def finding(self) -> str:
        before, after = self.sweep.recorded["total_cost_usd"], self.usd[self.marked]
        if self.advice and not (after < before and self.has_size):
            return self.advice
        if after > before - NO_CHANGE_USD:
            return f"No setting here costs less than the recorded {words.usd(before)}"
        setting = " with ".join(
            self.name(self.marked, axis)
            for axis in (self.across, self.down)
            if self.value(self.marked, axis) not in (None, RECORDED)
        )
        return (
            f"{self.mark} at {setting or 'the recorded size'}: "
            f"{coverage.cost_phrase(self.sweep.totals[self.marked])} "
            f"instead of {words.usd(before)} ({words.percent_change(before, after)})"
        )

    def held(self, varied: Sequence[int | None]) -> str:
        others = [
            f"{self.title(axis)} {self.name(self.marked, axis)}"
            for axis in range(len(self.sweep.axes))
            if axis not in varied
        ]
        if not self.advice:
            return f"Held at: {words.listed(others)}." if others else ""
        window = "" if self.has_size else " No window is advised."
        return f"Other settings are as advised.{window}"


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)


def _draw_curve(cut: _Cut, ax: Axes) -> None:
    assert cut.across is not None
    points = cut.points[:, [_is_number(cut.value(p, cut.across)) for p in cut.points[0]]]
    sizes = np.array([cut.value(point, cut.across) for point in points[0]])
    own = int(np.argwhere(cut.points == cut.marked)[0, 0])
    is_by_ttl = cut.down is not None and cut.sweep.axes[cut.down].option in _TTLS
    for row in points if is_by_ttl else points[[own]]:
        ttl = cut.value(row[0], cut.down) if is_by_ttl else None
        ax.plot(
            sizes,
            cut.usd[row],
            label=f"{cut.title(cut.down)} {ttl}" if ttl else "Replayed",
            color=_TTL_COLOURS.get(str(ttl), colours.REPLAYED),
            linewidth=2,
            linestyle="--" if ttl == RECORDED else "-",  # it often lies on another
            zorder=3 if ttl == RECORDED else 2,
            marker="o" if len(sizes) <= _MOST_DOTS else "",
            markersize=3.5,
        )
    _draw_range(ax, cut, sizes, points[own], ax.lines[own if is_by_ttl else 0].get_color())
    ax.axhline(cut.sweep.recorded["total_cost_usd"], color=colours.RECORDED, label="Recorded")
    ax.set_ylim(ax.get_ylim())  # fixed, for the bands that span it
    _mark_points(ax, cut, sizes, points[own])
    _label_sizes(ax, cut, sizes, points[own])
    ax.set_ylabel("Total cost")
    style.in_dollars(ax.yaxis)
    about = "The number under each size is how many compactions it adds."
    held = cut.held([cut.across, cut.down if is_by_ttl else None])
    style.finish(ax, cut.finding(), style.sentence([about, held]), legend_drop_inches=0.65)


def _draw_range(ax: Axes, cut: _Cut, sizes: Floats, points: Ints, colour: Any) -> None:
    is_ranked = ~np.isnan(cut.usd[points])
    some = np.flatnonzero(is_ranked)[_spread(np.log(sizes[is_ranked]), _MOST_RANGES)]
    sweep = cut.sweep
    scenarios = [sweep.points[point].scenario for point in points[some]]
    low, high = (sweep.study.totals(scenarios, level) for level in ("low", "high"))
    likely = [sweep.totals[point] for point in points[some]]
    ranges = np.array(list(map(cost_range_usd, likely, low, high))).reshape(-1, 2)
    if np.diff(ranges).any():
        ax.vlines(sizes[some], *ranges.T, color=colour, alpha=0.4, linewidth=7, label="Range")


def _mark_points(ax: Axes, cut: _Cut, sizes: Floats, points: Ints) -> None:
    undone = sizes[np.isnan(cut.usd[points])]
    if len(undone):
        look: dict[str, Any] = {"color": colours.GUIDE, "alpha": 0.25, "linewidth": 7}
        ax.vlines(undone, *ax.get_ylim(), label="Work left undone", **look)
    size, usd = cut.value(cut.marked, cut.across), cut.usd[cut.marked]
    if cut.has_size:
        ax.plot(
            size, usd, "o", color=style.ink(), zorder=4, ms=11, mfc="none", mew=1.6, label=cut.mark
        )


def _label_sizes(ax: Axes, cut: _Cut, sizes: Floats, points: Ints) -> None:
    is_log = sizes[-1] >= 4 * sizes[0] >= 400_000
    marked = np.flatnonzero(points == cut.marked)
    some = _spread(np.log(sizes) if is_log else sizes, style.cells_across(ax) // 7, marked.tolist())
    recorded = cut.sweep.recorded["compactions"]

    def added(point: int) -> str:
        count = cut.sweep.totals[point]["compactions"] - recorded
        return words.change(count) if cut.sweep.is_comparable[point] else ""

    labels = [f"{cut.name(point, cut.across)}\n{added(point)}" for point in points[some]]
    ax.set(xscale="log" if is_log else "linear", xlabel=cut.title(cut.across))
    ax.set_xticks(sizes[some], labels)
    ax.minorticks_off()


def _spread(places: Floats, most: int, first: Sequence[int] = ()) -> list[int]:
    if not len(places):
        return []
    return style.spread(places, np.ptp(places) / most, [*first, 0, len(places) - 1])


def _draw_heat_map(cut: _Cut, ax: Axes) -> None:
    own_row, own_column = np.argwhere(cut.points == cut.marked)[0].tolist()
    height, width = (np.arange(count, dtype=np.float64) for count in cut.points.shape)
    rows = _spread(height, _MOST_HEAT_ROWS, [own_row])
    columns = _spread(width, max(style.cells_across(ax) // 9, 2), [own_column])
    points = cut.points[np.ix_(rows, columns)]
    before = cut.sweep.recorded["total_cost_usd"]
    change = cut.usd[points] - before
    reach = 1.5 * np.nanmax(np.abs(change)) or 1  # keeps the colours light enough for dark text
    shades = _SAVING_TO_LOSS(0.5 + np.nan_to_num(change) / reach / 2)
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    for (row, column), point in np.ndenumerate(points):
        edge = style.ink() if point == cut.marked else "none"
        corner = (column - 0.48, row - 0.48)
        ax.add_patch(Rectangle(corner, 0.96, 0.96, fc=shades[row, column], ec=edge, lw=1.5))
        _label_cell(ax, cut, int(point), (column, row))
    ax.set_xticks(range(len(columns)), [cut.name(point, cut.across) for point in points[0]])
    ax.set_yticks(range(len(rows)), [cut.name(point, cut.down) for point in points[:, 0]])
    ax.set(xlabel=cut.title(cut.across), ylabel=cut.title(cut.down))
    about = ["Total cost, and its change from the recording."]
    if points.size < cut.points.size:
        about.append(f"Shows {points.size:,} of {cut.points.size:,} points.")
    about.append(cut.held([cut.across, cut.down]))
    style.finish(ax, cut.finding(), style.sentence(about), grid=None)
    ax.spines["bottom"].set_visible(False)


def _label_cell(ax: Axes, cut: _Cut, point: int, place: tuple[int, int]) -> None:
    before, usd = cut.sweep.recorded["total_cost_usd"], float(cut.usd[point])
    text = cut.sweep.flaw(cut.sweep.totals[point])
    if not text:
        text = f"{words.usd(usd)}\n{words.cost_change(before, usd)}"
    weight = "bold" if point == cut.marked else "normal"
    style.label(ax, text, place, offset=(0, 0), ha="center", va="center", c="#111", weight=weight)


def _cheapest_bars(sweep: Sweep) -> style.Plot:
    points = [sweep.points[point] for point in sweep.ranking[: cost.MOST_BARS - 1]]

    def draw(ax: Axes) -> None:
        runs = {sweep.flags(point): sweep.study.replay(point.scenario) for point in points}
        cost.of_scenarios({"Recorded": sweep.study.recorded, **runs}, sweep.answer).draw(ax)

    return style.Plot(draw, style.height_for(len(points) + 1))
