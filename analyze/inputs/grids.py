"""Lists and ranges of settings, and every combination of them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import product
from math import prod
from typing import Any

from ctxsim.analyze.inputs import values
from ctxsim.analyze.inputs.scenarios import FIELDS, spelled
from ctxsim.analyze.study import RECORDED, Study
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.scenario import EVERY, Scenario
from ctxsim.simulate.sizes import read_size

MOST_POINTS = 20_000


_KEYED = ("model", "window", "agent_window", "subagent_ttl")
_WINDOWS = ("window", "agent_window", "compact_limit")


@dataclass(frozen=True)
class Axis:
    option: str
    key: str
    """The model or agent type that it is for."""
    choices: Mapping[Any, Any]
    """From each value as `replay` takes it to what a `Scenario` holds; None for as recorded."""

    @property
    def name(self) -> str:
        return f"{self.option}.{self.key}" if self.key else self.option


@dataclass(frozen=True)
class Point:
    values: tuple[Any, ...]
    """One per axis."""
    settings: dict[str, Any]
    """The same, as keywords of `replay`."""
    scenario: Scenario


def axes_from(study: Study, options: Mapping[str, Any]) -> list[Axis]:
    texts = {
        (option, key): members
        for option in FIELDS
        for key, members in (values.option(options, option, _Lists(option).by_key) or {}).items()
    }
    _refuse_above_limit(prod(map(len, texts.values())))
    axes: dict[str, Axis] = {}
    for (option, key), members in texts.items():
        axis = _axis(study, option, key, members)
        if axis.name in axes:  # two spellings of one name
            axis = replace(axis, choices={**axes[axis.name].choices, **axis.choices})
        axes[axis.name] = axis
    return list(axes.values())


def points_of(axes: Sequence[Axis], base: Scenario) -> Iterator[Point]:
    for chosen in product(*(axis.choices for axis in axes)):
        settings: dict[str, Any] = {}
        fields: dict[str, Any] = {}
        for axis, value in zip(axes, chosen, strict=True):
            field, parsed = FIELDS[axis.option], axis.choices[value]
            if parsed is None:
                continue
            if axis.option in _KEYED:
                settings.setdefault(axis.option, {})[axis.key] = value
                fields.setdefault(field, dict(getattr(base, field)))[axis.key] = parsed
            else:
                settings[axis.option], fields[field] = value, parsed
        for option in _KEYED:
            if list(settings.get(option, ())) == [EVERY]:
                settings[option] = settings[option][EVERY]
        yield Point(chosen, settings, replace(base, **fields))


def _axis(study: Study, option: str, key: str, members: Sequence[str]) -> Axis:
    choices: dict[Any, Any] = {}
    for text in members:
        if text.lower() == RECORDED:
            choices[RECORDED] = None
            continue
        given = {key: text} if option in _KEYED else text
        parsed = getattr(study.scenario({option: given}), FIELDS[option])
        if option in _KEYED:
            ((key, parsed),) = parsed.items()
        choices[int(text) if option == "compact_at" else spelled(option, parsed)] = parsed
    return Axis(option, key, choices)


@dataclass(frozen=True)
class _Lists:
    """Splits what was given for one option into single values, still as text."""

    option: str

    def by_key(self, given: object) -> dict[str, list[str]]:
        if isinstance(given, Mapping):
            pairs = [(str(key), item) for key, items in given.items() for item in _items(items)]
        else:
            pairs = [item.rpartition("=")[::2] for item in _items(given)]
        if not pairs:
            raise InputError("The list is empty.")
        lists: dict[str, list[str]] = {}
        for key, item in pairs:
            if "=" in key or (key and self.option not in _KEYED):
                form = "one NAME=A,B per flag" if self.option in _KEYED else "A,B with no NAME="
                raise InputError(f"{f'{key}={item}'!r} is not a list. Give {form}.")
            # A comma before three digits that start with 0 separates thousands, as in 100,000.
            for member in re.split(r",(?!0\d\d\b)", item):
                lists.setdefault(key.strip(), []).extend(self._expanded(member.strip()))
        return lists

    def _expanded(self, member: str) -> list[str]:
        if ":" not in member or self.option == "model":
            return [member]
        numbers = self._numbers([part.strip().removesuffix("%") for part in member.split(":")])
        if member.count(":") != 2 or len(numbers) != 3 or numbers[0] > numbers[1]:
            raise InputError(
                f"{member!r} is not a range. Give FIRST:LAST:STEP, rising, such as 100k:1M:25k."
            )
        first, last, step = numbers
        count = int((last - first) / step) + 1
        _refuse_above_limit(count)
        return [f"{(first + i * step).normalize():f}" for i in range(count)]

    def _numbers(self, parts: Sequence[str]) -> list[Decimal]:
        """A range of windows that starts in bare thousands, as one window may, goes on in them."""
        sizes = [(part, size) for part in parts if (size := read_size(part))]
        in_thousands = self.option in _WINDOWS and bool(sizes) and sizes[0][1] <= 1_000
        return [size * 1_000 if in_thousands and p[-1].isdigit() else size for p, size in sizes]


def _items(given: Any) -> list[str]:
    if isinstance(given, range):
        _refuse_above_limit(len(given))
    is_many = isinstance(given, Iterable) and not isinstance(given, str)
    return [RECORDED if item is None else str(item) for item in (given if is_many else [given])]


def _refuse_above_limit(points: int) -> None:
    if points > MOST_POINTS:
        raise InputError(
            f"The grid has {points:,} points, and the limit is {MOST_POINTS:,}. "
            "Take larger steps, or vary fewer settings at once."
        )
