"""Figures for programs: JSON, a jq filter over it, and CSV."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any

import msgspec

from ctxsim.analyze.output.words import printable
from ctxsim.simulate.errors import InputError

Columns = Mapping[str, Sequence[Any]]


def records(columns: Columns) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def json_records(columns: Columns) -> list[Any]:
    """Only for JSON, where they stand as `records` do. They are six times as quick to make."""
    record = msgspec.defstruct("Record", list(columns), gc=False)
    return list(starmap(record, zip(*columns.values(), strict=True)))


def json_bytes(value: object) -> bytes:
    return msgspec.json.format(_encoded(value), indent=2) + b"\n"


def _encoded(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeError:  # a file's name that is not UTF-8, or half an emoji in a setting
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False).encode(errors="replace")
        return msgspec.json.encode(json.loads(text))


def through_jq(value: object, program: str) -> bytes:
    """Each result on a line of its own, as JSON."""
    import jq

    try:
        results = jq.compile(program).input_text(_encoded(value).decode()).all()
    except ValueError as error:
        raise InputError(f"--jq: {' '.join(str(error).split())}") from None
    return b"".join(map(json_bytes, results))


def to_csv(columns: Columns) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(inert, columns))
    writer.writerows(map(inert, row) for row in zip(*columns.values(), strict=True))
    return text.getvalue()


def inert(cell: object) -> object:
    """A text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not isinstance(cell, str):
        return cell
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{printable(cell)}" if is_formula else printable(cell)
