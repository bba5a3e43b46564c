"""Small TOML or JSON files that people write by hand."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ctxsim.analyze.inputs.paths import content_of
from ctxsim.simulate.errors import InputError, unknown_name

MAX_FILE_BYTES = 2_000_000


def read_small_file(path: Path, what: str) -> str:
    try:
        return re.sub("\r\n?", "\n", content_of(path, MAX_FILE_BYTES).decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot read this {what}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path}: a {what} must be saved as UTF-8.") from None


def read_document(path: Path, what: str) -> Any:
    text = read_small_file(path, what)
    try:
        if not text.lstrip().startswith("{"):
            import tomllib

            return tomllib.loads(text)
        # JSON can spell half an emoji, which no output could hold.
        return json.loads(json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace"))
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
