"""What a budget can limit, and to which conversations it applies."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ctxsim.analyze.inputs import values
from ctxsim.analyze.inputs.options import as_list
from ctxsim.analyze.output import words
from ctxsim.simulate.errors import InputError, blamed_on
from ctxsim.simulate.sizes import parse_tokens

Per = Literal["session", "agent"]
_PER: dict[str, Per] = {"session": "session", "agent": "agent"}
UNITS = {"session": "session", "agent": "agent run"}
FILTERS = ("agent_type", "model", "project")
SCOPE_KEYS = (*FILTERS, "per", "percentile")

COST, OVER_100K, MAX_PROMPT = "cost_usd", "requests_over_100k", "max_prompt"
COMPACTIONS, READ_SHARE = "compactions", "cache_read_share"
GROWTH_PERCENT, GROWTH_USD = "growth_percent", "growth_usd"
GROWTH = (GROWTH_PERCENT, GROWTH_USD)


def _number(given: object, unit: str, example: str) -> float:
    text = str(given).strip().strip(unit).strip() if unit else str(given).strip()
    if not re.fullmatch(r"(\d{1,12}(\.\d*)?|\.\d+)(e-\d\d?)?", text, re.ASCII):
        raise InputError(f"{given!r} is not a number of 0 or more, such as {example}.")
    return float(text)


def _usd(given: object) -> float:
    return _number(given, "$", "0.25")


def _percent(given: object) -> float:
    return _number(given, "%", "10")


def _whole(given: object) -> float:
    number = _number(given, "", "6")
    if not number.is_integer():
        raise InputError(f"{given!r} is not a whole number.")
    return int(number)


def _tokens(given: object) -> float:
    return parse_tokens(str(given))


def _share(given: object) -> float:
    share = _number(given, "%", "0.8") / (100 if "%" in str(given) else 1)
    if share > 1:
        raise InputError(f'{given!r} is not a share from 0 to 1. For 80%, give 0.8 or "80%".')
    return share


def _count_text(count: float) -> str:
    return f"{count:,.0f}"


def _percent_text(percent: float) -> str:
    return f"{percent:.2g}%" if 0 < abs(percent) < 1 else f"{percent:,.1f}%"


def _share_text(share: float) -> str:
    return _percent_text(100 * share)


@dataclass(frozen=True)
class Limit:
    key: str
    measure: str
    label: str
    parse: Callable[[object], float]
    text: Callable[[float], str]

    @property
    def is_money(self) -> bool:
        return self.measure in (COST, *GROWTH)

    @property
    def sign(self) -> int:
        """Times this, more is worse."""
        return -1 if self.key.startswith("min_") else 1


LIMITS = {
    limit.key: limit
    for limit in (
        Limit("max_cost_usd", COST, "Cost", _usd, words.usd),
        Limit("max_requests_over_100k", OVER_100K, "Requests over 100K", _whole, _count_text),
        Limit("max_prompt", MAX_PROMPT, "Max prompt", _tokens, _count_text),
        Limit("max_compactions", COMPACTIONS, "Compactions", _whole, _count_text),
        Limit("min_cache_read_share", READ_SHARE, "Cache-read share", _share, _share_text),
        Limit("max_growth_percent", GROWTH_PERCENT, "Growth", _percent, _percent_text),
        Limit("max_growth_usd", GROWTH_USD, "Growth in dollars", _usd, words.usd),
    )
}


@dataclass(frozen=True)
class Scope:
    """The filters choose requests. With `per`, limits hold for each unit, or for a percentile."""

    agent_type: tuple[str, ...] = ()
    model: tuple[str, ...] = ()
    project: tuple[str, ...] = ()
    per: Per | None = None
    percentile: float = 100

    @property
    def key(self) -> str:
        """Its name in a baseline, which therefore outlasts a budget's own name."""
        parts = [f"{n}={','.join(sorted(getattr(self, n)))}" for n in FILTERS if getattr(self, n)]
        if self.per:
            parts.append(f"per={self.per}")
        if self.percentile < 100:
            parts.append(f"percentile={self.percentile:g}")
        return " ".join(parts) or "all"

    @property
    def unit_phrase(self) -> str:
        if not self.per:
            return ""
        rank = f" (p{self.percentile:g})" if self.percentile < 100 else ""
        return f" per {UNITS[self.per]}{rank}"


@dataclass(frozen=True)
class Budget:
    name: str
    scope: Scope
    limits: Mapping[Limit, float]
    source: str = ""
    """`ctxsim.toml:3`, unless it came from flags."""

    @property
    def needs_baseline(self) -> bool:
        return any(limit.measure in GROWTH for limit in self.limits)


def budget_from(
    name: str, given: Mapping[str, Any], place_of: Callable[[str], str], source: str = ""
) -> Budget:
    """From a file's table or from flags. `place_of` a key is how an error refers to it."""

    def parsed(key: str, parse: Callable[[Any], Any]) -> Any:
        with blamed_on(place_of(key)):
            return parse(given[key])

    parsers: dict[str, Callable[[Any], Any]] = {
        **dict.fromkeys(FILTERS, names),
        "per": lambda text: values.choice(text, _PER),
        "percentile": values.percent,
    }
    scope = Scope(**{key: parsed(key, parse) for key, parse in parsers.items() if key in given})
    if "percentile" in given and not scope.per:
        raise InputError(f"{place_of('percentile')}: it needs per, which is session or agent.")
    limits = {limit: parsed(key, limit.parse) for key, limit in LIMITS.items() if key in given}
    return Budget(name, scope, limits, source)


def names(given: object) -> tuple[str, ...]:
    texts = as_list(given)
    if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
        raise InputError("give a name in quotes, or a list of them.")
    return tuple(text.strip() for text in texts)
