"""What every result can do."""

import io
from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from datetime import date, datetime, time
from typing import TYPE_CHECKING, Any

import msgspec

from ctxsim.analyze.inputs.options import FilePath
from ctxsim.analyze.memory import give_back_freed_memory
from ctxsim.analyze.output import files, records
from ctxsim.analyze.output.markdown import to_markdown
from ctxsim.analyze.output.page import Page
from ctxsim.simulate.errors import InputError, unknown_name

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

    from ctxsim.analyze.plots.style import Plot
    from ctxsim.analyze.study import Study
    from ctxsim.simulate.scenario import Scenario

SCHEMA = 1
MOST_ROWS_SHOWN = 40
MOST_ROWS_IN_HTML = 1_000
_LEFT_AS_THEY_ARE = (datetime, date, time)


class Result(ABC):
    exit_code = 0
    _shows_every_row = False

    @abstractmethod
    def figures(self) -> dict[str, Any]:
        """The JSON, without the keys that every result has."""

    @abstractmethod
    def columns(self) -> records.Columns:
        """The rows, flat."""

    @abstractmethod
    def page(self) -> Page: ...

    def plots(self) -> Mapping[str, "Plot"]:
        """The kinds that `plot` can draw, the default first."""
        return {}

    def what_if(self) -> "tuple[Study, Scenario] | None":
        """What the slider of the HTML page starts from, if it has one."""
        return None

    @property
    def answer(self) -> str:
        """In one sentence."""
        return self.page().answer

    @property
    def notes(self) -> list[str]:
        """What is estimated or left out."""
        return list(self.page().notes)

    @property
    def rows(self) -> "pl.DataFrame":
        """Every row, with the columns of the CSV."""
        import polars as pl

        return pl.DataFrame(dict(self.columns()), strict=False)

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw on `ax`, or on a new figure. `kind` is a key of `plots()`.

        >>> ctxsim.demo().plot("cost").get_legend().get_texts()[1].get_text()
        'Cache read'
        """
        from ctxsim.analyze.plots.canvas import show

        return show(self._plot_of(kind), ax)

    def write_plot(self, file: FilePath, kind: str | None = None) -> None:
        """Save a plot as .png, .svg or .pdf.

        >>> ctxsim.demo().write_plot("sawtooth.svg")
        """
        from ctxsim.analyze.plots.canvas import image

        path = files.target(file, files.PLOT_SUFFIXES)
        files.write(path, image(self._plot_of(kind), path))

    def write_html(self, file: FilePath) -> None:
        """Save one page that needs no other file and no network.

        >>> ctxsim.demo().write_html("demo.html")
        """
        path = files.target(file, files.HTML_SUFFIXES)
        files.write(path, self.to_html().encode())

    def document(self) -> dict[str, Any]:
        """What `to_dict` gives, but with long lists in a form that is only fit for encoding."""
        page = self.page()
        give_back_freed_memory()
        return {
            "schema": SCHEMA,
            "answer": page.answer,
            **self.figures(),
            "notes": list(map(str, page.notes)),
        }

    def to_dict(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self.document(), builtin_types=_LEFT_AS_THEY_ARE))

    def to_json(self) -> str:
        return records.json_bytes(self.document()).decode()

    def to_csv(self) -> str:
        return records.to_csv(self.columns())

    def to_markdown(self) -> str:
        return to_markdown(self.page())

    def to_html(self) -> str:
        from ctxsim.analyze.output.html import to_document
        from ctxsim.analyze.results.sweep.slider import slider_for

        unabridged, start = copy(self), self.what_if()
        unabridged._shows_every_row = True
        page = unabridged.page().cut_to(MOST_ROWS_IN_HTML, "--format csv")
        return to_document(page, self.plots(), start and slider_for(*start))

    def _plot_of(self, kind: str | None) -> "Plot":
        plots = self.plots()
        if not plots:
            raise InputError("This result has no plot.")
        name = next(iter(plots)) if kind is None else str(kind).strip().lower().replace("_", "-")
        if name not in plots:
            raise unknown_name("plot", kind, plots)
        return plots[name]

    def _repr_html_(self) -> str:
        from ctxsim.analyze.output.html import to_fragment

        return to_fragment(self.page().cut_to(MOST_ROWS_SHOWN, ".rows"))

    def __repr__(self) -> str:
        from ctxsim.analyze.output.terminal import write_page

        text = io.StringIO()
        write_page(self.page().cut_to(MOST_ROWS_SHOWN, ".rows"), text)
        return text.getvalue().rstrip("\n")
