"""A table's file as a frame whose cells are still as they were written."""

import csv
import io
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from charset_normalizer import from_bytes

from ctxsim.analyze.export.tables import POLARS_ERRORS
from ctxsim.analyze.inputs.paths import rest_of
from ctxsim.analyze.readers.batches import Chunks, batches_of
from ctxsim.analyze.readers.exports import MOST_CALLS_LOADED
from ctxsim.analyze.readers.files import source_name
from ctxsim.analyze.readers.tables import UNREADABLE, bare, opened, shape_of
from ctxsim.analyze.readers.tables.names import column_named
from ctxsim.analyze.readers.tables.plain import read_frame
from ctxsim.analyze.readers.tables.tracelab import read_tracelab
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.trace import Trace

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 20


def read_file(file: Path) -> Trace:
    source, shape = source_name(file), shape_of(file)
    try:
        with opened(file) as stream:
            if shape == "tracelab":
                return read_tracelab(chain.from_iterable(batches_of(Chunks(stream))), source)
            content = rest_of(stream)
        if shape == "parquet":
            return _read_parquet(content, source)
        if shape == "jsonl":
            return _read_jsonl(content, source)
        return _read_csv(content, source)
    except (*UNREADABLE, csv.Error, *POLARS_ERRORS) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{source} could not be read as {shape}: {cause}.") from None


def _read_parquet(content: bytes, source: str) -> Trace:
    """A small file can hold any number of rows."""
    rows = pl.scan_parquet(content)
    if rows.select(pl.len()).collect().item() > MOST_CALLS_LOADED:
        raise InputError(f"{source} has over {MOST_CALLS_LOADED:,} rows, the most that are loaded.")
    return read_frame(rows.collect(), source)


def _read_csv(content: bytes, source: str) -> Trace:
    readings = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    # What is valid UTF-8 is UTF-8, however likely another reading of a rare name looks.
    decoded = next((r for r in readings if r.encoding == "utf_8"), readings.best())
    if decoded is None:
        raise InputError(f"{source} is not text in a known encoding. Save it as CSV UTF-8.")
    lines = io.StringIO(str(decoded), newline=None)
    number, separator, headings = _header(list(islice(lines, _HEADER_WITHIN_LINES)))
    lines.seek(0)
    # One column more than the header has, to catch a row that overflows it.
    schema = dict.fromkeys(map(str, range(len(headings) + 1)), pl.String)
    rows = csv.reader(islice(lines, number, None), delimiter=separator, skipinitialspace=True)
    chunks = []
    while chunk := list(islice(rows, 50_000)):
        padded = [_fitted(row, len(headings)) for row in chunk]
        chunks.append(pl.DataFrame(padded, schema, orient="row"))
    cells = pl.concat([pl.DataFrame(schema=schema), *chunks])
    for row in (cells[:, -1] != "").arg_true()[:1]:
        raise InputError(f"{source}:{number + 1 + row}: more or fewer cells than the header has.")
    return read_frame(cells[:, :-1], source, headings, first_line=number + 1)


def _fitted(row: list[str], width: int) -> list[str]:
    """The row at the header's width, and then a cell that is not empty if it had another."""
    is_cut = len(row) < width and bool("".join(row).strip())
    flaw = "cut" if is_cut else "".join(row[width:]).strip()
    return [*row[:width], *[""] * (width - len(row)), flaw]


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The line, from 1, and the separator that give the most known headings, and the headings."""
    readings = [
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for number, line in enumerate(lines or [""], 1)
        for separator in _SEPARATORS
    ]
    number, separator, headings = max(
        readings, key=lambda reading: len(set(map(column_named, reading[2])) - {None})
    )
    while headings and not headings[-1].strip():
        headings.pop()
    return number, separator, headings


def _read_jsonl(content: bytes, source: str) -> Trace:
    records = [_record(line, number, source) for number, line in enumerate(content.splitlines(), 1)]
    keys = list(dict.fromkeys(key for record in records for key in record))
    columns = {key: [_text(record.get(key)) for record in records] for key in keys}
    return read_frame(pl.DataFrame(columns, dict.fromkeys(keys, pl.String)), source)


def _record(line: bytes, number: int, source: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(bare(line) or b"{}", type=dict[str, Any])
    except (ValueError, RecursionError):
        raise InputError(f"{source}:{number}: this line is not one JSON object.") from None


def _text(value: object) -> str | None:
    return None if value is None else str(value)
