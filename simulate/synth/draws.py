"""From quantities to numbers, the same on every machine.

Every distribution becomes a table of equally likely whole values, and PCG64's raw stream picks
from it. numpy guarantees that stream, but not what its `Generator` makes of it.
"""

import re
from collections.abc import Callable
from functools import cache
from math import log
from statistics import NormalDist
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ctxsim.simulate.columns import Flags, Floats, Ints
from ctxsim.simulate.errors import InputError, blamed_on
from ctxsim.simulate.sizes import read_size
from ctxsim.simulate.synth.workload import Amount, Distribution, Quantity

MOST = 10_000_000
"""Of tokens, seconds or a count."""

_TABLE_SIZE = 4_096
_Z_OF_P90 = NormalDist().inv_cdf(0.9)
_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3_600, "d": 86_400}


def _read_seconds(text: str) -> float | None:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?) ?(s|m|min|h|d|)", text.strip().lower(), re.ASCII)
    return float(match[1]) * _SECONDS[match[2]] if match else None


class Unit(NamedTuple):
    read: Callable[[str], object]
    expected: str
    least: int = 0
    scale: int = 1


TOKENS = Unit(read_size, 'a number of tokens, such as 20000 or "20k"')
MILLISECONDS = Unit(_read_seconds, 'a time, such as 90 (seconds), "5m" or "1.5h"', scale=1_000)
COUNT = Unit(read_size, "a whole number")
POSITIVE_COUNT = COUNT._replace(least=1)


class Draws:
    """Each place in the workload has its own stream, so an edit there changes no other."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def of(self, place: str, quantity: Quantity, unit: Unit, count: int) -> Ints:
        values = table(place, quantity, unit)
        rounds = -(-count // len(values))
        if not isinstance(quantity, Distribution):
            return np.tile(values, rounds)[:count]
        if quantity.one_of is None:
            return np.asarray(values[self._bits(place, count) * len(values) >> 32])
        bits = self._bits(place, rounds * len(values)).reshape(rounds, len(values))
        return values[np.argsort(bits, kind="stable").ravel()[:count]]

    def spread(self, place: str, share: float, count: int) -> Flags:
        """Marks this share of the rows, evenly, from a random start."""
        step, start = round(share * 2**32), self._bits(place, 1)[0]
        return np.asarray(np.diff((start + step * np.arange(count + 1)) >> 32), np.bool_)

    def _bits(self, place: str, count: int) -> Ints:
        stream = np.random.PCG64([self.seed, crc32(place.encode())])
        return (stream.random_raw(count) >> np.uint64(32)).astype(np.int64)


def table(place: str, quantity: Quantity, unit: Unit) -> Ints:
    """The values that a quantity can take, each as often as it takes it."""
    with blamed_on(place):
        return np.rint(_values(quantity, unit) * unit.scale).astype(np.int64)


def _values(quantity: Quantity, unit: Unit) -> Floats:
    if isinstance(quantity, Distribution):
        return _distributed(quantity, unit)
    amounts = quantity if isinstance(quantity, list) else [quantity]
    if not amounts:
        raise InputError("the list is empty.")
    return np.array([_number(amount, unit) for amount in amounts])


def _distributed(shape: Distribution, unit: Unit) -> Floats:
    given = {name for name in shape.__struct_fields__ if getattr(shape, name) is not None}
    low = unit.least if shape.min is None else _number(shape.min, unit)
    high = MOST if shape.max is None else _number(shape.max, unit)
    if low > high:
        raise InputError("`min` is above `max`.")
    if shape.one_of is not None and len(given) == 1:
        return _values(shape.one_of, unit)
    if given == {"min", "max"}:
        # Half a step beyond each end, so that after rounding the ends are as likely as the rest.
        step = 1 / unit.scale
        return low - step / 2 + (high - low + step) * _midpoints()
    if shape.median is None or shape.p90 is None or "one_of" in given:
        raise InputError("give `median` and `p90`, or `min` and `max`, or `one_of` alone.")
    median, p90 = _number(shape.median, unit), _number(shape.p90, unit)
    if not 0 < median <= p90:
        raise InputError("`median` must be above 0, and `p90` no less than it.")
    values: Floats = median * np.exp(log(p90 / median) / _Z_OF_P90 * _normal_quantiles())
    return values.clip(low, high)


def _number(amount: Amount, unit: Unit) -> float:
    value = unit.read(amount) if isinstance(amount, str) else amount
    number = float("nan" if value is None else str(value))
    if not unit.least <= number <= MOST or (unit.scale == 1 and not number.is_integer()):
        raise InputError(f"{amount!r} is not {unit.expected}, from {unit.least} to {MOST:,}.")
    return number


def _midpoints() -> Floats:
    return (np.arange(_TABLE_SIZE) + 0.5) / _TABLE_SIZE


@cache
def _normal_quantiles() -> Floats:
    return np.array(list(map(NormalDist().inv_cdf, _midpoints().tolist())))
