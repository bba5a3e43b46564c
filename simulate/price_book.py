"""Dated list prices (docs/settings.md). No numpy here, so that the status line starts quickly."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from datetime import date
from functools import cached_property
from itertools import product
from operator import mul
from typing import Any, Self

from ctxsim.simulate.models import Model, canonical_id, plain_id

COPILOT = "github-copilot"
"""The one provider that resells models at rates of its own."""

_RESOLD_TO = ("copilot", "vscode")


_MS_PER_DAY = 86_400_000
_EPOCH_DAY = date(1970, 1, 1).toordinal()
_LAST_DAY = date.max.toordinal()


@dataclass(frozen=True)
class Rates:
    """US dollars per million tokens, in the order of `TOKEN_COLUMNS`."""

    input: float
    cache_read: float
    cache_write_5m: float
    cache_write_1h: float
    output: float

    def times(self, factor: float) -> Self:
        return type(self)(*(rate * factor for rate in astuple(self)))


@dataclass(frozen=True)
class Tier:
    """Every token of a request pays these rates once its prompt is above the threshold."""

    above_prompt_tokens: int
    rates: Rates


@dataclass(frozen=True)
class Card:
    """What a provider charges for a model, from one day until its next card."""

    model: str
    provider: str
    rates: Rates
    source: str
    starts_on: date | None = None
    long: Tier | None = None
    fast_multiplier: float | None = None
    """None if no fast price is known, which leaves a fast request unpriced."""
    fast_is_flat: bool = False
    """Fast requests never pay the long-context tier."""
    us_multiplier: float = 1.0
    batch_multiplier: float = 1.0
    web_search_usd: float = 0.0

    @property
    def first_day(self) -> int:
        return (self.starts_on or date.min).toordinal()

    def served_as(self, is_fast: bool, is_us_only: bool, is_batch: bool) -> Self | None:
        """This card with the multipliers of one kind of request worked into its rates."""
        factor = self.fast_multiplier if is_fast else self.batch_multiplier if is_batch else 1.0
        if factor is None:
            return None
        card = replace(self, long=None) if is_fast and self.fast_is_flat else self
        return card.times(factor * self.us_multiplier if is_us_only else factor)

    def usd(self, tokens: Sequence[int], web_searches: int) -> float:
        """Of one request, as `price` gives it for many. `tokens` are in the order of `Rates`."""
        long = self.long
        is_long = long and is_long_context(sum(tokens[:-1]), long.above_prompt_tokens)
        rates = vars(long.rates if long and is_long else self.rates).values()
        return float(sum(map(mul, tokens, rates)) / 1e6 + web_searches * self.web_search_usd)

    def times(self, factor: float) -> Self:
        """With every token rate scaled. The search fee is not a token rate."""
        long = self.long and replace(self.long, rates=self.long.rates.times(factor))
        return replace(self, rates=self.rates.times(factor), long=long)


@dataclass(frozen=True)
class PriceBook:
    as_of: date
    """When the built-in prices were last checked."""
    aliases: Mapping[str, str]
    """Names that settings use for a model. They move between releases, so none has a price."""
    models: Sequence[Model]
    cards: Sequence[Card]

    def model(self, spelling: str) -> Model:
        model_id = canonical_id(spelling)
        return self._models.get(model_id) or Model(id=model_id, is_known=False)

    def resolve_alias(self, name: str) -> str:
        model_id = canonical_id(name)
        return self.aliases.get(model_id, model_id)

    def model_ids(self) -> list[str]:
        """Every model that has a price."""
        return sorted({card.model for card in self.cards})

    def history(self, spelling: str, client: str = "claude") -> Sequence[Card]:
        """Oldest first. Copilot falls back on the maker's, and one spelling on the model's."""
        keys = product((client in _RESOLD_TO, False), (plain_id(spelling), canonical_id(spelling)))
        return next((self._histories[key] for key in keys if key in self._histories), ())

    def card(
        self,
        spelling: str,
        day: int,
        is_fast: bool,
        is_us_only: bool,
        is_batch: bool,
        client: str = "claude",
    ) -> Card | None:
        """For one kind of request on that day. A day before the first card has the first."""
        history = self.history(spelling, client)
        started = bisect_right(history, day, key=lambda card: card.first_day)
        card = history[max(started - 1, 0)] if history else None
        return card and card.served_as(is_fast, is_us_only, is_batch)

    def long_context_above_tokens(self, spelling: str, client: str = "claude") -> int | None:
        """The threshold at the latest prices."""
        cards = self.history(spelling, client)
        return cards[-1].long.above_prompt_tokens if cards and cards[-1].long else None

    def has_fast_price(self, spelling: str, client: str = "claude") -> bool:
        return any(card.fast_multiplier for card in self.history(spelling, client))

    def charges_for_writes(self, spelling: str) -> bool:
        return any(c.rates.cache_write_5m > c.rates.input for c in self.history(spelling)[-1:])

    def table(self) -> list[dict[str, Any]]:
        """One row per card and tier."""
        return [
            _table_row(card, tier)
            for card in sorted(self.cards, key=lambda c: (c.provider, c.model, c.first_day))
            for tier in (Tier(0, card.rates), card.long)
            if tier
        ]

    @cached_property
    def _models(self) -> dict[str, Model]:
        return {model.id: model for model in self.models}

    @cached_property
    def _histories(self) -> dict[tuple[bool, str], list[Card]]:
        histories: dict[tuple[bool, str], list[Card]] = {}
        for card in sorted(self.cards, key=lambda card: card.first_day):
            histories.setdefault((card.provider == COPILOT, card.model), []).append(card)
        return histories


def _table_row(card: Card, tier: Tier) -> dict[str, Any]:
    is_flat = card.fast_is_flat and tier is card.long
    return {
        "model": card.model,
        "provider": card.provider,
        "starts_on": card.starts_on and card.starts_on.isoformat(),
        "above_prompt_tokens": tier.above_prompt_tokens,
        **{f"{name}_usd_per_mtok": round(rate, 10) for name, rate in asdict(tier.rates).items()},
        "fast_multiplier": None if is_flat else card.fast_multiplier,
        "us_multiplier": card.us_multiplier,
        "batch_multiplier": card.batch_multiplier,
        "web_search_usd": card.web_search_usd,
        "source": card.source,
    }


def day_of(start_ms: Any) -> Any:
    """The UTC day, as an ordinal, of a time or an array of them. An undated one is the last day."""
    return start_ms // _MS_PER_DAY + _EPOCH_DAY + (start_ms == 0) * (_LAST_DAY - _EPOCH_DAY)


def is_long_context(prompt_tokens: Any, above_prompt_tokens: Any) -> Any:
    """Such a request pays the long rates throughout, output included. Of numbers or arrays."""
    return prompt_tokens > above_prompt_tokens
