"""Run SQL over a priced trace. docs/guide.md lists the views."""

from datetime import tzinfo
from typing import Any

import duckdb
import polars as pl

from ctxsim.analyze.frames import Frames
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.trace import TOKEN_COLUMNS

VIEWS = ("requests", "summary_calls", "conversations", "compactions", "problems")

_SEALED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}
_ADDED_UP = (*TOKEN_COLUMNS, "web_searches", "cost_usd", "long_context_premium_usd")
_PLAIN_TYPES = {
    *("boolean", "tinyint", "smallint", "integer", "bigint", "float", "double", "varchar", "date"),
    *("utinyint", "usmallint", "uinteger", "ubigint", "timestamp", "timestamp with time zone"),
}


def query(text: str, frames: Frames, zone: tzinfo | None) -> pl.DataFrame:
    """The rows of the last statement. It can reach no file, extension or network."""
    with duckdb.connect(config=_SEALED) as database:
        try:
            if zone:
                database.execute("SET TimeZone = ?", [str(zone)])
            database.execute("SET enable_progress_bar = false; SET lock_configuration = true")
            for name in VIEWS:
                # Given the frame itself, DuckDB would ask for pyarrow.
                database.from_arrow(_view(frames, name).__arrow_c_stream__()).to_table(name)
            relation = database.sql(text)
            if relation is None:
                raise InputError("The query gives no rows. End it with a SELECT.")
            return _fetched(database, relation)
        except duckdb.Error as error:
            raise InputError(_explained(error)) from None
        except RuntimeError as error:
            raise KeyboardInterrupt if str(error) == "Query interrupted" else error from None
        finally:
            database.interrupt()  # after Ctrl-C, closing would wait for the query


def _view(frames: Frames, name: str) -> pl.DataFrame:
    if name not in ("requests", "summary_calls"):
        view: pl.DataFrame = getattr(frames, name)
        return view
    calls = frames.requests.filter(pl.col("in_transcript") == (name == "requests"))
    return _with_parts_added(calls).drop("in_transcript")


def _with_parts_added(calls: pl.DataFrame) -> pl.DataFrame:
    """A part is more usage of the request that follows it."""
    is_whole = calls["kind"] != "part"
    if is_whole.all():
        return calls
    request = pl.lit(is_whole.cum_sum().shift(fill_value=0))
    sums = (pl.when(c.count() > 0).then(c.sum()).over(request) for c in map(pl.col, _ADDED_UP))
    return calls.with_columns(sums).filter(is_whole)


def _fetched(
    database: duckdb.DuckDBPyConnection, relation: duckdb.DuckDBPyRelation
) -> pl.DataFrame:
    """Through a table, so that an error in the query comes from DuckDB and not from polars."""
    named = relation.select("*")  # tells repeated names apart
    casts = (
        duckdb.SQLExpression(f"CAST(#{number} AS {_plain(kind)})").alias(name)
        for number, (name, kind) in enumerate(zip(named.columns, named.types, strict=True), 1)
    )
    named.select(*casts).to_table("_result")
    rows = pl.DataFrame(database.table("_result"))
    for times in rows.select(pl.selectors.temporal()):
        if times.dt.year().is_between(1, 9_999).sum() < times.count():
            raise InputError(f"{times.name} has a date outside the years 1 to 9999.")
    return rows


def _plain(kind: Any) -> str:
    """The nearest type that JSON, CSV and polars all have. A sum of integers is a HUGEINT."""
    if kind.id == "list":
        return f"{_plain(kind.child)}[]"
    near = {"hugeint": "bigint", "decimal": "double"}
    return str(kind.id if kind.id in _PLAIN_TYPES else near.get(kind.id, "varchar"))


def _explained(error: duckdb.Error) -> str:
    if isinstance(error, duckdb.PermissionException):
        return "A query reads only the views, and no file or URL. To save rows, add --format csv."
    is_unknown_view = isinstance(error, duckdb.CatalogException) and "Table with name" in str(error)
    return str(error).strip() + (f"\nThe views are {', '.join(VIEWS)}." if is_unknown_view else "")
