"""Figures against a mark: what was found against its limit, or predicted against recorded."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes

from ctxsim.analyze.plots import colours, style

MOST_BARS = 8
_LONGEST = 3.0  # times the mark


class Share(NamedTuple):
    name: str
    value: float
    mark: float
    text: str
    colour: str = colours.REPLAYED

    @property
    def length(self) -> float:
        if self.mark <= 0:
            return _LONGEST if self.value > self.mark else 0.0
        return min(max(self.value / self.mark, 0), _LONGEST)


def plot(shares: Sequence[Share], mark: str, finding: str) -> style.Plot:
    """The first few of `shares`. `mark` is what the line at 100% stands for."""
    bars = min(len(shares), MOST_BARS)
    return style.Plot(partial(_draw, shares, mark, finding), style.height_for(bars), bars > 0)


def _draw(shares: Sequence[Share], mark: str, finding: str, ax: Axes) -> None:
    if not shares:
        return style.nothing(ax, finding)
    shown = shares[:MOST_BARS]
    lengths = [share.length for share in shown]
    ax.barh(range(len(shown)), lengths, style.BAR, color=[share.colour for share in shown])
    for place in range(len(shown)):
        reach = (place - 0.55 * style.BAR, place + 0.7 * style.BAR)
        ax.plot([1, 1], reach, color=style.ink(), linewidth=1.5, label="" if place else mark)
    ends = [max(length, 1) for length in lengths]
    style.label_bars(ax, [share.name for share in shown], [share.text for share in shown], ends)
    ticks = [tick for tick in (0, 0.5, 1, 2, _LONGEST) if tick <= max(ends)]
    ax.set_xticks(ticks, [f"{tick:.0%}" + ("+" if tick == _LONGEST else "") for tick in ticks])
    about = f"Shows {len(shown)} of {len(shares):,}." if len(shown) < len(shares) else ""
    return style.finish(ax, finding, about, grid="x")
