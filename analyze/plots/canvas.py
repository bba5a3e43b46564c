"""Where a plot goes: the caller's axes, a new pyplot figure, a file, or a page."""

import io
import re
from pathlib import Path

from matplotlib import style as matplotlib_style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ctxsim.analyze.plots.style import WIDTH_INCHES, Plot

_DPI = 150
_MARGIN_INCHES = 0.1
_NARROW_EXTRA_INCHES = 0.7  # titles and legends take more lines
_UNDATED = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
# Left out so that the page's own colour and font apply, and so that no id repeats.
_OWN_STYLE = re.compile(r'(?<=<g) id="[^"]*"|(?<=; )font-family: [^;"]*;?')


def show(plot: Plot, ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = _axes(pyplot.figure(figsize=(WIDTH_INCHES, plot.height_inches)))
    plot.draw(ax)
    return ax


def image(plot: Plot, path: Path) -> bytes:
    """In the format that the name of `path` asks for. The same figures give the same bytes."""
    suffix, file = path.suffix.lower(), io.BytesIO()
    with matplotlib_style.context({"svg.hashsalt": "ctxsim"}):
        figure = _drawn(plot, WIDTH_INCHES).figure
        assert isinstance(figure, Figure)
        figure.savefig(file, format=suffix[1:], dpi=_DPI, metadata=_UNDATED.get(suffix))
    return file.getvalue()


def inline_svg(plot: Plot, width_inches: float, salt: str) -> tuple[str, str]:
    """The title, and an `<svg>` element with its text as text. `salt` sets its ids apart."""
    file = io.StringIO()
    with matplotlib_style.context(["default", {"svg.fonttype": "none", "svg.hashsalt": salt}]):
        ax = _drawn(plot, width_inches)
        assert isinstance(ax.figure, Figure)
        bare = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        ax.figure.savefig(file, format="svg", transparent=True, metadata=bare)
    svg = file.getvalue().replace("stroke: #000000", "stroke: currentColor")
    return " ".join(ax.get_title("left").split()), _OWN_STYLE.sub("", svg[svg.index("<svg") :])


def _drawn(plot: Plot, width_inches: float) -> Axes:
    height_inches = plot.height_inches
    if width_inches < WIDTH_INCHES:
        height_inches += _NARROW_EXTRA_INCHES
    return show(plot, _axes(Figure((width_inches, height_inches))))


def _axes(figure: Figure) -> Axes:
    figure.set_layout_engine("constrained", w_pad=_MARGIN_INCHES, h_pad=_MARGIN_INCHES)
    # Text is wrapped before the layout is made, so start near the width that the axes end with.
    width_inches = figure.get_figwidth()
    return figure.add_subplot(figure.add_gridspec(left=0.85 / width_inches, right=0.97)[0])
