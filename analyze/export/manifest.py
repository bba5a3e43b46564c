"""The file that makes a folder an export, and says what it holds."""

from pathlib import Path
from typing import Literal

import msgspec

from ctxsim.analyze.inputs.paths import content_of
from ctxsim.analyze.readers.files import why_unread
from ctxsim.simulate.errors import InputError

MANIFEST = "ctxsim-export.json"
VERSION = 1
"""Rises only when an older release would misread the files. A new column does not count."""

EXPORT_AGAIN = "Export again, to a new folder."

Format = Literal["parquet", "csv"]
FORMATS: dict[str, Format] = {"parquet": "parquet", "csv": "csv"}


class _Versioned(msgspec.Struct):
    version: int


class Manifest(_Versioned):
    format: Format
    is_anonymized: bool
    rows: dict[str, int]
    """By table. A file with another number was cut short, or belongs to another export."""

    def file(self, folder: Path, table: str) -> Path:
        return folder / f"{table}.{self.format}"


def read_manifest(folder: Path) -> Manifest:
    file = folder / MANIFEST
    try:
        text = content_of(file).decode("utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).version
        manifest = msgspec.json.decode(text, type=Manifest) if version <= VERSION else None
    except OSError as error:
        raise InputError(f"{file} {why_unread(error)}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{file} is damaged: {error}. {EXPORT_AGAIN}") from None
    if manifest is None:
        raise InputError(
            f"{file}: this export has format version {version}, and this ctxsim reads up to "
            f"{VERSION}. Upgrade ctxsim."
        )
    return manifest
