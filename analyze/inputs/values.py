"""Option values as people type them. Anything else is an `InputError` that says what is valid."""

import re
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ctxsim.analyze.inputs.options import as_list
from ctxsim.analyze.output.words import flag_name
from ctxsim.simulate.clients import ALL, CLIENTS
from ctxsim.simulate.clients.claude.controls import TTL_SECONDS
from ctxsim.simulate.errors import InputError, blamed_on
from ctxsim.simulate.scenario import EVERY

T = TypeVar("T")

_HOURS = {"h": 1, "d": 24, "w": 168}
_YEARS = range(1971, 9_000)


def option(options: Mapping[str, Any], name: str, parse: Callable[[Any], T]) -> T | None:
    """The parsed value of an option, if it was given. An error names its flag."""
    if name not in options:
        return None
    with blamed_on(flag_name(name)):
        return parse(options[name])


def keyed(given: object, name_of: Callable[[str], str], parse: Callable[[Any], T]) -> dict[str, T]:
    """`[NAME=]VALUE` items, or a mapping, by name. A value with no name is under `EVERY`."""
    if isinstance(given, Mapping):
        pairs = [(str(name), value) for name, value in given.items()]
    else:
        pairs = [str(item).rpartition("=")[::2] for item in as_list(given)]
    return {name_of(name.strip()) if name else EVERY: parse(value) for name, value in pairs}


def choice(given: object, choices: Mapping[str, T]) -> T:
    name = str(given).strip().lower()
    if name not in choices:
        raise InputError(f"{given!r} is not one of {', '.join(choices)}.")
    return choices[name]


def chosen_client(given: object) -> str | None:
    names = {name: name for name in (*CLIENTS, ALL)}
    return option({"client": given} if given else {}, "client", lambda text: choice(text, names))


def ttl_seconds(given: object) -> int:
    return choice(given, TTL_SECONDS)


def percent(given: object) -> float:
    text = str(given).strip().removesuffix("%")
    if not re.fullmatch(r"\d{1,3}(\.\d+)?", text, re.ASCII) or not 1 <= float(text) <= 100:
        raise InputError(f"{given!r} is not a percent from 1 to 100. For 80%, give 80.")
    return float(text)


def duration_ms(given: object) -> int:
    text = str(given).strip().lower().removesuffix("s")
    if not re.fullmatch(r"\d{1,5}(\.\d+)?", text, re.ASCII):
        raise InputError(f"{given!r} is not a number of seconds, such as 60 or 0.5.")
    return round(1000 * float(text))


def count(given: object) -> int:
    if not re.fullmatch(r"0*[1-9]\d{0,11}", str(given).strip(), re.ASCII):
        raise InputError(f"{given!r} is not a whole number of 1 or more.")
    return int(str(given))


def zone(given: object) -> tzinfo:
    try:
        return ZoneInfo(str(given).strip())
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"{given!r} is not a time zone, such as UTC or Asia/Tokyo.") from None


def day_or_time(given: object, zone: tzinfo | None = None) -> date:
    """A `date` for a whole day, a `datetime` for a moment. `zone` None is local time."""
    text, now = str(given).strip().lower(), datetime.now(zone)
    if ago := re.fullmatch(r"(\d{1,4}) ?([hdw])", text, re.ASCII):
        return max(now - timedelta(hours=int(ago[1]) * _HOURS[ago[2]]), now.replace(year=1972))
    if text in ("today", "yesterday"):
        return now.date() - timedelta(days=text == "yesterday")
    if year_first := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
        text = "{}-{:0>2}-{:0>2}".format(*year_first.groups())
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        moment = datetime.min
    if moment.year not in _YEARS:
        raise InputError(
            f"{given!r} is not a date. Give the year first, as in 2027-01-04 or "
            "2027-01-04T09:30, or today, yesterday, 12h, 7d or 2w."
        )
    return moment.date() if len(text) <= len("2027-01-04") else moment


def epoch_ms(when: date, zone: tzinfo | None, days_later: int = 0) -> int:
    """A moment, or the start of a day. `days_later` moves a day but not a moment."""
    if not isinstance(when, datetime):
        when = datetime.combine(when + timedelta(days=days_later), time())
    return round((when if when.tzinfo else when.replace(tzinfo=zone)).timestamp() * 1000)
