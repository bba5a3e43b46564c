"""Any agent's usage, as a plain table of requests or in TraceLab's shape. See docs/formats.md."""

import gzip
import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

from ctxsim.analyze.readers.tables.names import column_named

if TYPE_CHECKING:
    from ctxsim.simulate.trace import Trace

IS_NAMED_ONLY = True
"""A table that merely lies in a folder may be a report on the transcripts beside it."""

UNREADABLE = (OSError, EOFError, zlib.error)
_BY_SUFFIX = {".csv": "csv", ".tsv": "csv", ".parquet": "parquet"}
_OPENING_BYTES = 1 << 18


def default_folders(environ: Mapping[str, str]) -> list[Path]:
    return []


def companions(paths: Sequence[Path]) -> list[Path]:
    return []


def claims(file: Path) -> bool:
    return file.is_file() and shape_of(file) is not None


def read(files: Sequence[Path]) -> "Trace":
    from ctxsim.analyze.readers.overlap import merged
    from ctxsim.analyze.readers.tables.files import read_file

    return merged([read_file(file) for file in files])


def shape_of(file: Path) -> str | None:
    """One of csv, parquet, jsonl and tracelab."""
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    if suffix not in (".jsonl", ".ndjson"):
        return _BY_SUFFIX.get(suffix)
    keys = _first_keys(file)
    if "input_tokens_total" in keys:
        return "tracelab"
    return "jsonl" if {"input_tokens", "output_tokens"} & set(map(column_named, keys)) else None


def opened(file: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(file)) if file.suffix.lower() == ".gz" else file.open("rb")


def bare(line: bytes) -> bytes:
    return line.removeprefix(b"\xef\xbb\xbf").strip()


def _first_keys(file: Path) -> list[str]:
    """Leniently, so that a fault in the first line is reported by the right reader."""
    try:
        with opened(file) as stream:
            opening = bare(stream.read(_OPENING_BYTES)).decode(errors="replace")
        first, _ = json.JSONDecoder().raw_decode(opening)
    except (*UNREADABLE, ValueError, RecursionError):
        return []
    return list(first) if isinstance(first, dict) else []
