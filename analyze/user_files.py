"""Small TOML or JSON files that people write by hand."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ctxsim.simulate.errors import InputError, unknown_name

MAX_DOCUMENT_MB = 1


def read_text(path: Path, what: str, most_mb: int) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(most_mb * 10**6 + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read this {what}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path}: a {what} must be saved as UTF-8.") from None
    if len(text) > most_mb * 10**6:
        raise InputError(f"{path}: over {most_mb} MB, too large for a {what}.")
    return text


def read_document(path: Path, what: str) -> Any:
    text = read_text(path, what, MAX_DOCUMENT_MB)
    try:
        return json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a TOML or JSON {what}: {error}.") from None


def letters(key: str) -> str:
    """What is left of a key without its case, spaces, dashes and underscores."""
    return re.sub(r"[\s_-]", "", key).lower()


def with_known_keys(
    table: Mapping[Any, Any], known: Iterable[str], place: str, spell: Callable[[str], str] = str
) -> dict[str, Any]:
    """A misspelt key must not pass for one that was left out. Errors `spell` keys as files do."""
    names, found = {letters(name): name for name in known}, {}
    for key, value in table.items():
        name = names.get(letters(str(key)))
        if name is None:
            raise InputError(f"{place}: {unknown_name('key', key, map(spell, names.values()))}")
        if name in found:
            raise InputError(f"{place}: `{spell(name)}` is given twice.")
        found[name] = value
    return found
