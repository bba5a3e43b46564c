"""Check a plain table's headings and cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from ctxsim.analyze.readers.overlap import merged
from ctxsim.analyze.readers.tables import cells, names
from ctxsim.analyze.readers.tables.assembly import assemble
from ctxsim.simulate.errors import InputError, unknown_name
from ctxsim.simulate.trace import Trace

_CHOICES = {"kind": ("turn", "summary", "part"), "cause": ("none", "auto", "manual", "idle")}
_A_TIME = "a time such as 2027-01-04T09:30:00Z"


def read_frames(given: Sequence[object]) -> Trace:
    tables = [table for table in given if isinstance(table, pl.DataFrame | pl.LazyFrame)]
    if len(tables) < len(given):
        kinds = ", ".join(
            f"{type(t).__module__.partition('.')[0]}.{type(t).__name__}" for t in given
        )
        raise InputError(f"load takes either paths or polars frames, and was given {kinds}.")
    return merged([read_frame(table.lazy().collect(), "frame") for table in tables])


def read_frame(
    table: pl.DataFrame,
    source: str,
    headings: Sequence[str] | None = None,
    first_line: int = 1,
) -> Trace:
    """`headings` stand in for the frame's own, which cannot repeat."""
    place_of = _places(table.columns if headings is None else headings, source)
    texts = pl.DataFrame({name: _texts(table[:, i], source) for name, i in place_of.items()})
    is_filled = pl.any_horizontal(pl.col(place_of).is_not_null())
    texts = texts.with_row_index("line", first_line).filter(is_filled)
    if texts.is_empty():
        raise InputError(f"{source} has headings but no requests.")
    rows = texts.with_columns(_Column(texts[n], texts["line"], source).values() for n in place_of)
    if "request_id" in rows:  # it may be no more than a count within its conversation
        owner = pl.concat_str(
            pl.col("^(session|agent|agent_type)$"), separator=" ", ignore_nulls=True
        )
        rows = rows.with_columns(request_id=pl.concat_str(owner, "request_id", separator=" "))
    return assemble(rows.sort("started", maintain_order=True), source)


def _places(headings: Sequence[str], source: str) -> dict[str, int]:
    place_of: dict[str, int] = {}
    for place, heading in enumerate(headings):
        name = names.column_named(heading)
        if name in place_of:
            both = f"{headings[place_of[name]]!r} and {heading!r}"
            raise InputError(f"{source}: the columns {both} both give {name}. Keep one.")
        if name:
            place_of[name] = place
        elif "cache" in heading.lower() and not heading.lower().endswith(("usd", "cost")):
            # Passed over, it would leave cached tokens out of every figure.
            raise InputError(f"{source}: {unknown_name('column', heading, names.COUNTS)}")
    if "input_tokens" in place_of:
        place_of.pop("prompt_tokens", None)
    given = {"input_tokens" if name == "prompt_tokens" else name for name in place_of}
    if missing := [name for name in names.REQUIRED if name not in given]:
        raise InputError(
            f"{source} has no column {', '.join(missing)}. "
            f"A table of requests needs {', '.join(names.REQUIRED)}."
        )
    return place_of


def _texts(column: pl.Series, source: str) -> pl.Series:
    """Null where a cell is blank."""
    if column.dtype == pl.Datetime:
        column = column.dt.epoch("ms")
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration, pl.Binary):
        raise InputError(f"{source}: the column {column.name!r} holds {column.dtype}.")
    return column.cast(pl.String).str.strip_chars().replace("", None)


@dataclass(frozen=True)
class _Column:
    texts: pl.Series
    lines: pl.Series
    source: str

    def values(self) -> pl.Series:
        name = self.texts.name
        if name in (*names.REQUIRED, "prompt_tokens") and self.texts.has_nulls():
            raise self._error(self.texts.is_null().arg_true()[0], "is empty")
        if name in names.COUNTS:
            return self._parsed(cells.counts, "a whole number of 0 or more")
        if name in names.FLAGS:
            return self._parsed(cells.flags, "true or false")
        if name in names.TIMES:
            return self._parsed(cells.times_ms, _A_TIME)
        if name in _CHOICES:
            return self._parsed(self._choice, f"one of {', '.join(_CHOICES[name])}")
        return self.texts

    def _choice(self, texts: pl.Series) -> pl.Series:
        return texts.str.to_lowercase().cast(pl.Enum(_CHOICES[texts.name]), strict=False)

    def _parsed(self, parse: Callable[[pl.Series], pl.Series], expected: str) -> pl.Series:
        try:
            values = parse(self.texts)
        except cells.AmbiguousDateError as error:
            (row,) = error.args
            problem = f"is {self.texts[row]!r}, whose day and month could be either way round"
            raise self._error(row, f"{problem}. Give {_A_TIME}") from None
        for row in (values.is_null() & self.texts.is_not_null()).arg_true()[:1]:
            raise self._error(row, f"is {self.texts[row][:40]!r}, but must be {expected}")
        return values.alias(self.texts.name)

    def _error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.source}:{self.lines[row]}: {self.texts.name} {problem}.")
