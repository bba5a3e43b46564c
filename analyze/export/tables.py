"""A trace's tables as frames and back. Columns come from the tables' own declarations."""

from dataclasses import fields
from typing import Any, TypeVar

import numpy as np
import polars as pl

from ctxsim.analyze.frames import frame
from ctxsim.simulate.columns import Flags, Floats, Ints, Labels, Table
from ctxsim.simulate.trace import Trace

T = TypeVar("T", bound=Table)

TABLES: dict[str, Any] = {field.name: field.type for field in fields(Trace)}
ROW_NUMBERS = {
    "requests": ("request", "conversation"),
    "conversations": ("conversation",),
    "tool_results": ("request", "conversation"),
}
"""The columns that join the files, so that some conversations can be read without the others."""

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
"""Some damage to a Parquet file makes its reader panic."""

_DTYPES: dict[object, Any] = {
    Ints: pl.Int64,
    Floats: pl.Float64,
    Flags: pl.Boolean,
    Labels: pl.String,
}


def schema_of(name: str) -> dict[str, Any]:
    numbers = dict.fromkeys(ROW_NUMBERS.get(name, ()), pl.Int64)
    return numbers | {field.name: _DTYPES[field.type] for field in fields(TABLES[name])}


def as_frame(trace: Trace, name: str) -> pl.DataFrame:
    table = getattr(trace, name)
    numbers = {
        "requests": {"request": np.arange(len(trace.requests))},
        "conversations": {"conversation": np.arange(len(trace.conversations))},
        "tool_results": {"conversation": trace.requests.conversation[trace.tool_results.request]},
    }
    return frame(**numbers.get(name, {}), **table.columns())


def as_table(kind: type[T], data: pl.DataFrame, **given: Any) -> T:
    """A column that `data` lacks takes its default."""
    names = [field.name for field in fields(kind) if field.name in data.columns]
    return kind.build(len(data), **{n: _column(data[n]) for n in names if n not in given}, **given)


def _column(series: pl.Series) -> Any:
    if series.has_nulls():
        series = (
            series.fill_null("") if series.dtype == pl.String else series.fill_null(strategy="zero")
        )
    if series.dtype != pl.String:
        return series.to_numpy(writable=True)
    # Neighbouring rows mostly agree, so only the start of each run is looked up.
    lengths, texts = series.rle().struct.unnest()
    values = texts.unique(maintain_order=True)
    codes = texts.cast(pl.Enum(values)).to_physical().to_numpy().astype(np.int32)
    return Labels(np.repeat(codes, lengths.to_numpy()), tuple(values.to_list()))
