"""What all plots look like. Everything is set on the axes, so global style is left alone."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import ScaledTranslation
from numpy.typing import NDArray

from ctxsim.analyze.output import words
from ctxsim.analyze.plots import colours, lettering

WIDTH_INCHES = 8.0
SMALL_POINTS = 9
BAR = 0.45
"""How thick a lying bar is, as a share of its row."""
MUTED = 0.72
"""The opacity of secondary text, which keeps the theme's own text colour."""

_TITLE_POINTS = 12
_LONGEST_TITLE_CELLS = 160
_EMS_PER_CELL, _BOLD_EMS_PER_CELL = 0.54, 0.6
_LEGEND_KEY_CELLS = 6


class Plot(NamedTuple):
    draw: Callable[[Axes], None]
    height_inches: float = 4.4
    is_worth_a_page: bool = True


def cells_across(ax: Axes, points: float = SMALL_POINTS, ems: float = _EMS_PER_CELL) -> int:
    """About how many characters fit the width of the axes."""
    return max(int(72 * ax.bbox.width / ax.figure.dpi / (points * ems)), 12)


def finish(
    ax: Axes,
    finding: str,
    about: str,
    grid: Literal["x", "y"] | None = "y",
    legend_drop_inches: float = 0.5,
) -> None:
    """The last step of a plot: the finding as its title, what it shows below that, a legend."""
    finding = lettering.name(finding.removesuffix("."), _LONGEST_TITLE_CELLS)
    about = lettering.wrapped(about, cells_across(ax))
    label(ax, about, (0, 1), "axes fraction", offset=(0, 9), alpha=MUTED)
    ax.set_title(
        lettering.wrapped(finding, cells_across(ax, _TITLE_POINTS, _BOLD_EMS_PER_CELL)),
        loc="left",
        pad=16 + 1.25 * SMALL_POINTS * len(about.splitlines()),
        fontsize=_TITLE_POINTS,
        fontweight="bold",
    )
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(colours.GUIDE)
    ax.tick_params(which="both", length=0, pad=5, labelsize=SMALL_POINTS)
    ax.grid(False)
    if grid:
        ax.grid(True, axis=grid, color=colours.GUIDE, alpha=0.2, linewidth=0.8)
    ax.set_axisbelow(True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(fontsize=SMALL_POINTS, alpha=MUTED)
    _legend(ax, legend_drop_inches if ax.get_xlabel() else 0.3)
    families = lettering.families()
    for text in ax.findobj(Text):
        text.set(parse_math=False, fontfamily=families)


def nothing(ax: Axes, reason: str) -> None:
    ax.set(xticks=[], yticks=[])
    finish(ax, reason, "")


def label(
    ax: Axes,
    text: str,
    at: tuple[float, float],
    coordinates: Any = "data",
    offset: tuple[float, float] = (0, 3),
    **style: Any,
) -> None:
    """Small text, `offset` points from a place."""
    style.setdefault("va", "bottom")
    style.setdefault("fontsize", SMALL_POINTS)
    ax.annotate(text, at, offset, xycoords=coordinates, textcoords="offset points", **style)


def label_bars(ax: Axes, names: Sequence[str], texts: Sequence[str], ends: Sequence[float]) -> None:
    """For bars that lie at 0, 1, 2... Each name stands above its bar, where a long one has room."""
    for place, (name, text, end) in enumerate(zip(names, texts, ends, strict=True)):
        label(ax, lettering.name(name, cells_across(ax) - 4), (0, place - BAR / 2))
        label(ax, text, (end, place), offset=(5, 0), va="center", weight="bold")
    room = 1 - min((2 + 1.2 * max(map(len, texts))) / cells_across(ax), 0.6)
    ax.set(yticks=[], ylim=(len(names) - 0.5, -0.7), xlim=(0, max(ends) / room or 1))


def spread(places: NDArray[Any], room: float, first: Sequence[int] = ()) -> list[int]:
    """Those of the rising `places` that are more than `room` apart, starting from `first`."""
    chosen: list[int] = []
    for index in (*first, *range(len(places))):
        if all(abs(places[index] - places[other]) > room for other in chosen):
            chosen.append(index)
    return sorted(chosen)


def height_for(bars: int) -> float:
    return 2.0 + 0.5 * bars


def ink() -> Any:
    return rcParams["text.color"]


def in_tokens(axis: Axis) -> None:
    _ticks(axis, words.tokens)


def in_counts(axis: Axis, spell: Callable[[int], str] = "{:,}".format, most: int = 6) -> None:
    _ticks(axis, lambda value: spell(round(value)), most, integer=True, min_n_ticks=1)


def in_dollars(axis: Axis, most: int = 6) -> None:
    def dollars(value: float) -> str:
        first, second = axis.get_majorticklocs()[:2]
        step = f"{second - first:.9f}".rstrip("0").partition(".")[2]
        return f"${value:,.{max(len(step), 2) if step and value else 0}f}"

    _ticks(axis, dollars, most)


def sentence(parts: Sequence[str]) -> str:
    return " ".join(part for part in parts if part)


def _ticks(axis: Axis, spell: Callable[[float], str], most: int = 6, **rules: Any) -> None:
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], **rules))
    axis.set_major_formatter(FuncFormatter(lambda value, _: spell(value)))


def _legend(ax: Axes, below_inches: float) -> None:
    labels = ax.get_legend_handles_labels()[1]
    if not labels:
        return
    widths = [len(text) + _LEGEND_KEY_CELLS for text in labels]
    fits_one_row = sum(widths) + len(widths) <= cells_across(ax)
    columns = len(labels) if fits_one_row else cells_across(ax) // max(widths)
    ax.legend(
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=ax.transAxes
        + ScaledTranslation(0, -below_inches, ax.figure.dpi_scale_trans),
        ncols=max(columns, 1),
        fontsize=SMALL_POINTS,
        frameon=False,
        borderpad=0,
        borderaxespad=0.3,
        handlelength=1.6,
        handletextpad=0.5,
        columnspacing=1.4,
    )
