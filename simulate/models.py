"""What the simulation needs to know about a model, besides its price."""

import re
from dataclasses import dataclass
from functools import lru_cache

STANDARD_CONTEXT_TOKENS = 200_000
LONG_CONTEXT_TOKENS = 1_000_000
_EXTENDED = "[1m]"


@dataclass(frozen=True)
class Model:
    """The defaults are what Claude Code assumes of an id that it does not know."""

    id: str
    context_tokens: int = LONG_CONTEXT_TOKENS
    extended_context_tokens: int = 0
    """The context with the `[1m]` suffix, where that makes a difference; in Codex, its maximum."""
    max_output_tokens: int = 32_000
    min_cacheable_tokens: int = 1_024
    tokenizer_factor: float = 1.0
    """Tokens that it makes of a text, relative to the tokenizer before Opus 4.7."""
    has_default_trigger: bool = True
    """False if, with no window set, the client compacts only once the API refuses a prompt."""
    is_known: bool = True


def plain_id(spelling: str) -> str:
    """The id as it is sent, in lower case."""
    return spelling.strip().lower().removesuffix(_EXTENDED)


def is_extended(spelling: str) -> bool:
    return spelling.lower().endswith(_EXTENDED)


def with_suffix(model_id: str, extended: bool) -> str:
    return model_id + _EXTENDED if extended else model_id


@lru_cache(maxsize=4096)
def canonical_id(spelling: str) -> str:
    """One id for every spelling: dated, `[1m]`, Bedrock, Vertex or a gateway's."""
    name = plain_id(spelling)
    if dated_gpt := re.fullmatch(r"(?:openai[/.])?(gpt-.+?)(-\d{4}-?\d\d-?\d\d)?", name):
        return dated_gpt[1]
    if "claude-" not in name:
        return name
    name = name[name.rindex("claude-") :]
    name = re.sub(r"(-\d{8}|-latest)?(-v\d+(:\d+)?)?(@.*)?$", "", name, count=1).replace(".", "-")
    return f"{name}-0" if name in ("claude-opus-4", "claude-sonnet-4") else name


@lru_cache(maxsize=4096)
def version_number(version: str) -> tuple[int, ...]:
    """A client version that sorts. One that is missing or unreadable counts as the newest."""
    match = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", version)
    return tuple(map(int, match.groups())) if match else (10**9,)
