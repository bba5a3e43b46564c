"""The settings that a search may change. An adviser lists those of its client."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

from ctxsim.simulate.scenario import EVERY, Scenario


class Reach(IntEnum):
    """Of two settings that save the same, the narrower is the better advice."""

    NARROW = 0
    BROAD = 1
    """It bears on every conversation, so it is tried once the narrow ones have done their part."""
    UNSURE = 2
    """Nothing shows that the client would act on it, so it is mentioned and never advised."""


@dataclass(frozen=True, eq=False)
class Knob:
    label: str
    field: str
    """Of `Scenario`."""
    key: str | None
    """Within that field, if it is a mapping. `EVERY` outranks the other keys, and clears them."""
    values: Sequence[Any]
    """The mildest first, which wins a tie."""
    now: Sequence[Any]
    """What was in force, which can differ between conversations. Empty if nothing was set."""
    reach: Reach = Reach.NARROW


Choices = Mapping[Knob, Any]
"""A knob that is left out stays as it is."""


@dataclass
class Paste:
    settings: dict[str, Any] = field(default_factory=dict)
    """To merge into the client's settings."""
    agents: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Frontmatter keys, by agent type."""


def turned(choices: Choices, knob: Knob, value: Any) -> Choices:
    """With this knob at this value, or for None, as it is now."""
    new = {k: v for k, v in {**choices, knob: value}.items() if v is not None}
    outranked = {k.field for k in new if k.key == EVERY}
    return {k: v for k, v in new.items() if k.key == EVERY or k.field not in outranked}


def applied(base: Scenario, choices: Choices) -> Scenario:
    fields: dict[str, Any] = {}
    for knob, value in choices.items():
        if knob.key is None:
            fields[knob.field] = value
        else:
            fields.setdefault(knob.field, dict(getattr(base, knob.field)))[knob.key] = value
    return replace(base, **fields)
