"""Token counts and windows, as people type them."""

import re
from decimal import Decimal
from typing import Final, Literal

from ctxsim.simulate.errors import InputError

AUTO: Final = "auto"
MIN_WINDOW_TOKENS = 100_000
LEAST_PROMPT_LIMIT_TOKENS = 10_000  # of other clients; their own prompt is about this large
MAX_TOKENS = 1_000_000_000

WindowSize = int | Literal["auto"]

_SIZE = re.compile(
    r"(\d{1,3}(?:[,_]\d{3}){1,5}|\d{1,18}(?:\.\d{1,9})?(?:e\+?\d{1,2})?|\.\d{1,9}) ?([km]?)",
    re.ASCII,
)
_UNIT_TOKENS = {"": 1, "k": 1_000, "m": 1_000_000}
_UNIT_BYTES = {"": 4, "b": 1, "kb": 1_000, "kib": 1_024, "mb": 1_000_000, "mib": 1_048_576}


def read_size(text: str) -> Decimal | None:
    """The number in `200000`, `200,000`, `200_000`, `2e5`, `200k` or `0.2M`."""
    match = _SIZE.fullmatch(text.strip().lower())
    return Decimal(re.sub("[,_]", "", match[1])) * _UNIT_TOKENS[match[2]] if match else None


def parse_tokens(text_or_int: str | int) -> int:
    """A plain count, such as `4000` or `4k`."""
    size = read_size(str(text_or_int))
    if size is None or size > MAX_TOKENS or size != int(size):
        raise InputError(
            f"{text_or_int!r} is not a number of tokens. "
            f"Give a whole number from 0 to {MAX_TOKENS:,}, such as 4000 or 4k."
        )
    return int(size)


def parse_tool_bytes(text_or_int: str | int) -> int:
    """Bytes, as in `20KiB`, or else tokens, which the clients take to be four bytes each."""
    number, unit = re.findall(r"(?s)^(.*?) ?((?:[km]i?)?b)?$", str(text_or_int).strip().lower())[0]
    size = read_size(number)
    if size is None or not 1 <= size * _UNIT_BYTES[unit] <= 4 * MAX_TOKENS:
        raise InputError(
            f"{text_or_int!r} is not a size. Give tokens, such as 5k, or bytes, such as 20KiB."
        )
    return int(size * _UNIT_BYTES[unit])


def parse_window(text_or_int: str | int, least_tokens: int = MIN_WINDOW_TOKENS) -> WindowSize:
    """A window as Claude Code's `--autocompact` takes it: a bare 100 to 1000 means thousands."""
    text = str(text_or_int).strip().lower()
    if text == AUTO:
        return AUTO
    size = read_size(text)
    if size is None or size > MAX_TOKENS:
        raise InputError(
            f"{text_or_int!r} is not a window. Give a size such as 200k, 200000 or 1M, or auto."
        )
    tokens = round(size * 1_000 if text[-1].isdigit() and 100 <= size <= 1_000 else size)
    if tokens < least_tokens < MIN_WINDOW_TOKENS:
        raise InputError(f"{text} is {tokens:,} tokens. Give {least_tokens:,} or more.")
    if tokens < least_tokens:
        raise InputError(
            f"A window of {text} is {tokens:,} tokens, but Claude Code takes none under "
            f"{MIN_WINDOW_TOKENS:,}. Give 100k or more; a percent compacts earlier still."
        )
    return tokens
