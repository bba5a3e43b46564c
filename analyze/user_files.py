"""Small TOML or JSON files that people write by hand."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ctxsim.simulate.errors import InputError, unknown_name

MAX_FILE_CHARACTERS = 1_000_000


def read_document(path: Path, what: str) -> Any:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_CHARACTERS + 1)
        if len(text) > MAX_FILE_CHARACTERS:
            raise ValueError("it is over 1 MB")
        return json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{path}: cannot read this {what}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path}: a {what} must be saved as UTF-8.") from None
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
