"""A page as HTML: a fragment for a notebook, or a whole document with plots and a slider."""

import re
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ctxsim.analyze.output.page import Grid, Page, Slider, is_footnote
from ctxsim.analyze.output.words import printable
from ctxsim.analyze.plots import colours

if TYPE_CHECKING:
    from ctxsim.analyze.plots.style import Plot

_PHONE_INCHES = 4.0
_NUMBER = re.compile(r"([-+]?)\$?(\d[\d,]*\.?\d*)([KMB]?)")
_UNITS = {"": 1, "K": 1e3, "M": 1e6, "B": 1e9}


def to_fragment(page: Page) -> str:
    return _templates().get_template("fragment.html").render(page=page)


def to_document(page: Page, plots: Mapping[str, "Plot"], slider: Slider | None) -> str:
    figures = [_figure(kind, plot) for kind, plot in plots.items() if plot.is_worth_a_page]
    template = _templates().get_template("page.html")
    return template.render(page=page, figures=figures, slider=slider, colours=colours)


def _figure(kind: str, plot: "Plot") -> dict[str, str]:
    """Drawn twice, since a wide plot shrunk to a phone cannot be read."""
    from ctxsim.analyze.plots.canvas import inline_svg
    from ctxsim.analyze.plots.style import WIDTH_INCHES

    title, wide = inline_svg(plot, WIDTH_INCHES, f"{kind}-wide")
    _, narrow = inline_svg(plot, _PHONE_INCHES, f"{kind}-narrow")
    # matplotlib has escaped the text in them.
    return {"title": title, "wide": Markup(wide), "narrow": Markup(narrow)}


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("ctxsim.analyze.output"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"plain": _plain, "printable": printable, "number": _number}
    templates.tests["grid"] = lambda block: isinstance(block, Grid)
    templates.tests["footnote"] = is_footnote
    return templates


def _plain(text: str) -> Markup:
    """A notebook would typeset whatever lies between two bare dollar signs."""
    return escape(printable(text)).replace("$", Markup("<span>$</span>"))


def _number(cell: str) -> str:
    """What a cell such as -$1.50* or 233K sorts by; of 0>4, the last. Empty if it has none."""
    found = _NUMBER.findall(cell)
    if not found:
        return ""
    sign, digits, unit = found[-1]
    return f"{float(sign + digits.replace(',', '')) * _UNITS[unit]:.12g}"
