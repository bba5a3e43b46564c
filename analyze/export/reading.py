"""Read an export: all of it, or some of its conversations."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self, cast

import numpy as np
import polars as pl

from ctxsim.analyze.export.manifest import EXPORT_AGAIN, Manifest, read_manifest
from ctxsim.analyze.export.tables import POLARS_ERRORS, ROW_NUMBERS, TABLES, as_table, schema_of
from ctxsim.simulate.columns import Ints
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.trace import (
    TOKEN_COLUMNS,
    Cause,
    Conversations,
    Ending,
    Kind,
    Requests,
    ToolResults,
    Trace,
)

ALWAYS_WRITTEN = {
    "requests": ("key", "kind", "in_transcript", "start_ms", "model", *TOKEN_COLUMNS),
    "conversations": (
        "session",
        "id",
        "continues_key",
        "client",
        "agent_type",
        "project",
        "directory",
        "label",
    ),
}
_LARGEST_SUM, _LATEST_MS = 10**13, 10**15
_LARGEST = {"kind": max(Kind), "cause": max(Cause), "ending": max(Ending), "prefix_share": 1}


@dataclass(frozen=True)
class Export:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> Self:
        export = cls(folder, read_manifest(folder))
        for name in TABLES:
            with export.blamed(name):
                found = export.scan(name).select(pl.len()).collect().item()
                expected = export.manifest.rows.get(name, 0)
                if found != expected:
                    raise ValueError(f"it has {found:,} rows, and {expected:,} were exported")
        return export

    def read(self, chosen: Ints | None = None, unread: Collection[str] = ()) -> Trace:
        """`chosen` are conversation numbers, in order. Problems belong to none of them.

        The columns of requests and tool results that are `unread` take their defaults.
        """
        frames = {name: self.frame(name, chosen, unread) for name in TABLES}
        conversations, requests, results = (
            frames.pop(name) for name in ("conversations", "requests", "tool_results")
        )
        if chosen is not None:
            is_chosen = pl.col("session").is_in(conversations["session"].implode())
            frames["client_totals"] = frames["client_totals"].filter(is_chosen)
            frames["problems"] = frames["problems"].clear()
        with self.blamed("requests"):
            conversation = _rows_in(conversations, requests, "conversation")
        with self.blamed("tool_results"):
            request = _rows_in(requests, results, "request")
        return Trace(
            as_table(Requests, requests, conversation=conversation),
            as_table(Conversations, conversations),
            as_table(ToolResults, results, request=request),
            **{name: as_table(TABLES[name], data) for name, data in frames.items()},
        )

    def frame(
        self, name: str, chosen: Ints | None = None, unread: Collection[str] = ()
    ) -> pl.DataFrame:
        with self.blamed(name):
            data = self.scan(name)
            if name not in ROW_NUMBERS:
                return _checked(data.collect(), name)
            data = data.drop(unread, strict=False)
            found = (data if chosen is None else data.filter(_is_among(chosen))).collect()
            found, order = _checked(found, name), ROW_NUMBERS[name][0]
            return found if found[order].is_sorted() else found.sort(order, maintain_order=True)

    def scan(self, name: str) -> pl.LazyFrame:
        """The table's columns that the file has."""
        file, schema = self.manifest.file(self.folder, name), schema_of(name)
        if name not in self.manifest.rows:
            return pl.LazyFrame(schema=schema)
        if self.manifest.format == "parquet":
            data = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        else:
            data = pl.scan_csv(file, glob=False, infer_schema=False)
        found = data.collect_schema()
        for column in (*ROW_NUMBERS.get(name, ()), *ALWAYS_WRITTEN.get(name, ())):
            if column not in found:
                raise ValueError(f"it has no column {column}")
        convert = _from_csv if self.manifest.format == "csv" else pl.Expr.cast
        return data.select(convert(pl.col(c), dtype) for c, dtype in schema.items() if c in found)

    @contextmanager
    def blamed(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, *POLARS_ERRORS) as error:
            file, cause = self.manifest.file(self.folder, name), str(error).partition("\n")[0]
            raise InputError(f"{file} is not as it was exported: {cause}. {EXPORT_AGAIN}") from None


def _from_csv(column: pl.Expr, dtype: type[pl.DataType]) -> pl.Expr:
    if dtype == pl.String:
        return column.str.strip_prefix("'")
    if dtype == pl.Boolean:
        return column.str.to_lowercase().replace_strict({"true": True, "false": False})
    return column.cast(dtype)


def _is_among(chosen: Ints) -> pl.Expr:
    """The range lets Parquet skip whole row groups."""
    number = pl.col("conversation")
    if not len(chosen):
        return pl.lit(False)
    in_range = number.is_between(int(chosen[0]), int(chosen[-1]))
    is_dense = chosen[-1] - chosen[0] + 1 == len(chosen)
    return in_range if is_dense else in_range & number.is_in(pl.Series(chosen).implode())


def _rows_in(target: pl.DataFrame, data: pl.DataFrame, column: str) -> Ints:
    """The row of `target` that each row of `data` names."""
    known, named = target[column].to_numpy(), data[column].to_numpy()
    if len(known) and known[-1] - known[0] + 1 == len(known):
        rows = (named - known[0]).clip(0, len(known))
    else:
        rows = np.searchsorted(known, named)
    if (np.diff(rows) < 0).any() or not np.array_equal(np.append(known, -1)[rows], named):
        raise ValueError(f"a row names a {column} that is missing or out of order")
    return np.asarray(rows)


def _checked(data: pl.DataFrame, table: str) -> pl.DataFrame:
    """Replay trusts its numbers, as indexes too."""
    for column in data:
        name = column.name
        if column.has_nulls() and name in (*ROW_NUMBERS.get(table, ()), *TOKEN_COLUMNS):
            raise ValueError(f"{name} is empty in a row")
        if column.dtype.is_numeric() and not name.endswith("key"):
            most = _LARGEST.get(name, _LATEST_MS if name.endswith("_ms") else _LARGEST_SUM)
            if not _is_within(column, most):
                raise ValueError(f"{name} is negative or above {most:,} in a row")
    return data


def _is_within(column: pl.Series, most: int) -> bool:
    if column.dtype.is_float():
        return bool(column.is_between(0, most).all())  # `max` would pass over a NaN
    return cast(int, column.min() or 0) >= 0 and cast(int, column.max() or 0) <= most
