"""Hidden agent types, which a name that the user gives can still be matched to.

Such a type carries its own salt. Anyone can test a guess at the name, but not read it off.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")

SALT_DIGITS = 8
_HIDDEN_TYPE = re.compile(rf"type-[0-9a-f]{{10}}-([0-9a-f]{{{SALT_DIGITS}}})")


def hidden_type(name: str, salt: str) -> str:
    from hashlib import blake2b  # which loads OpenSSL

    digest = blake2b(name.encode(errors="replace"), key=salt.encode(), digest_size=5)
    return f"type-{digest.hexdigest()}-{salt}"


def is_hidden_type(agent_type: str) -> bool:
    return bool(_HIDDEN_TYPE.fullmatch(agent_type))


def hidden_as(name: str, agent_types: Iterable[str]) -> list[str]:
    """Those of `agent_types` that stand for `name`: one for each key that it was exported with."""
    hidden = filter(None, map(_HIDDEN_TYPE.fullmatch, agent_types))
    return [match[0] for match in hidden if match[0] == hidden_type(name, match[1])]


def as_in_trace(by_name: Mapping[str, T], agent_types: Collection[str]) -> dict[str, T]:
    """The same values, each under every one of `agent_types` that its name stands for."""

    def spellings(name: str) -> list[str]:
        hidden = hidden_as(name, agent_types)
        return hidden if hidden and name not in agent_types else [name, *hidden]

    return {spelling: value for name, value in by_name.items() for spelling in spellings(name)}
