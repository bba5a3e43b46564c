"""Rebuild analyze/data/prices.json from genai-prices and price_corrections.toml.

Run it from the repository's root: `python -m scripts.update_prices`.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import asdict, astuple, replace
from datetime import date
from importlib.metadata import version
from math import isclose
from pathlib import Path
from typing import Any

import msgspec
from genai_prices.data import providers

from ctxsim.analyze.inputs.price_files import BUILT_IN
from ctxsim.simulate.models import Model, canonical_id
from ctxsim.simulate.price_book import COPILOT, Card, PriceBook, Rates, Tier

CORRECTIONS = Path(__file__).with_name("price_corrections.toml")
UPSTREAM = f"genai-prices {version('genai-prices')}"
CODEX_FALLBACK_CONTEXT_TOKENS = 272_000

# The models that a coding agent can run on, by provider.
WANTED = {
    "anthropic": r"claude-(?!2$|v1$|3-sonnet$).*",
    "openai": r"(?!.*(image|search|chat|healthcare|law|rosalind))"
    r"(gpt-[5-9](\.\d+)?(-[a-z].*)?|gpt-4\.1|codex-mini(-latest)?|o3|o4-mini)",
    COPILOT: r".*",
}


def build() -> PriceBook:
    ours = tomllib.loads(CORRECTIONS.read_text(encoding="utf-8"))
    cards = list(upstream_cards())
    for copy in ours["copies"]:
        originals = [c for c in cards if (c.model, c.provider) == (copy["of"], "anthropic")]
        source = ours["sources"][copy["source"]]
        cards += [replace(card, model=copy["model"], source=source) for card in originals]
    for correction in ours["corrections"]:
        for model_id in correction["models"]:
            history = [c for c in cards if (c.model, c.provider) == (model_id, "anthropic")]
            cards = [card for card in cards if card not in history]
            cards += corrected(history, correction, ours["sources"][correction["source"]])
    cards.sort(key=lambda card: (card.provider, card.model, card.first_day))
    return PriceBook(ours["as_of"], ours["aliases"], models(cards, ours["facts"]), cards)


def upstream_cards() -> Iterator[Card]:
    for provider in (provider for provider in providers if provider.id in WANTED):
        for model in provider.models:
            spellings = {canonical_id(name) for name in (model.id, *exact_names(model.match))}
            if provider.id != "openai":
                spellings = {canonical_id(model.id)}
            for model_id in sorted(spellings):
                if re.fullmatch(WANTED[provider.id], model_id):
                    yield from history_of(model, model_id, provider.id)


def exact_names(clause: Any) -> Iterator[str]:
    """Ids that share an entry, as gpt-5-codex shares gpt-5's. Prefix rules are left out."""
    if hasattr(clause, "equals"):
        yield clause.equals
    for part in getattr(clause, "or_", ()):
        yield from exact_names(part)


def history_of(model: Any, model_id: str, provider: str) -> Iterator[Card]:
    entries = model.prices if isinstance(model.prices, list) else [model]
    cards = [card_of(entry, model_id, provider) for entry in entries]
    terms: dict[str, Any] = {}
    for variant in model.price_variants or ():
        kind = next(iter(variant.when.values()))
        if kind == "fast" or (kind, provider) == ("batch", "anthropic"):
            offer = card_of(variant, model_id, provider)
            base = [card for card in cards if card.first_day <= offer.first_day][-1]
            terms[f"{kind}_multiplier"] = multiplier(offer, base)
            if kind == "fast":
                terms["fast_is_flat"] = bool(base.long) and not offer.long
    # genai-prices dates these terms from when it began to record them, not from their launch.
    yield from (replace(card, **terms) for card in cards)


def card_of(entry: Any, model_id: str, provider: str) -> Card:
    prices = entry.prices
    threshold = next((tier.start for tier in getattr(prices.input_mtok, "tiers", ())), None)
    return Card(
        model=model_id,
        provider=provider,
        rates=rates_of(prices, is_long=False),
        source=UPSTREAM,
        starts_on=getattr(getattr(entry, "constraint", None), "start_date", None),
        long=Tier(threshold, rates_of(prices, is_long=True)) if threshold else None,
        web_search_usd=float((prices.web_searches_kcount or 0) / 1000),
    )


def rates_of(prices: Any, is_long: bool) -> Rates:
    """Where a provider has no rate for a use of the cache, it charges the nearest one it has."""

    def rate(value: Any) -> float:
        if not hasattr(value, "tiers"):
            return float(value or 0)  # no rates at all is how genai-prices says "free"
        (tier,) = value.tiers
        return float(tier.price if is_long else value.base)

    read = prices.cache_read_mtok or prices.input_mtok
    write_5m = prices.cache_write_mtok or prices.input_mtok
    write_1h = prices.cache_write_1h_mtok or write_5m
    return Rates(*map(rate, (prices.input_mtok, read, write_5m, write_1h, prices.output_mtok)))


def multiplier(offer: Card, base: Card) -> float:
    """Fails unless one factor gives all five rates."""
    factor = round(offer.rates.input / base.rates.input, 12)
    for listed, ours in zip(astuple(offer.rates), astuple(base.rates.times(factor)), strict=True):
        if not isclose(listed, ours):
            raise ValueError(f"{offer.model}: {offer.rates} is no multiple of {base.rates}")
    return factor


def corrected(history: list[Card], correction: dict[str, Any], source: str) -> Iterator[Card]:
    """Cards are split at the correction's two dates, and those between them take its fields."""
    first, end = correction.get("starts_on", date.min), correction.get("ends_on", date.max)
    by_day = {card.starts_on or date.min: card for card in history}
    for day in sorted({*by_day, first, end} - {date.max}):
        card = by_day[max(start for start in by_day if start <= day)]
        card = replace(card, starts_on=None if day == date.min else day)
        if first <= day < end:
            sources = "; ".join(dict.fromkeys([*card.source.split("; "), source]))
            card = msgspec.convert(asdict(card) | correction["set"] | {"source": sources}, Card)
        yield card


def models(cards: list[Card], facts: list[dict[str, Any]]) -> list[Model]:
    known = {
        card.model: Model(card.model, context_tokens=CODEX_FALLBACK_CONTEXT_TOKENS)
        for card in cards
        if card.provider == "openai"
    }
    for entry in facts:
        for model_id in entry["models"]:
            known[model_id] = replace(known.get(model_id, Model(model_id)), **entry["set"])
    return [known[model_id] for model_id in sorted(known)]


def render(book: PriceBook) -> str:
    """JSON with one model or card to a line, so that a change of price is a one-line diff."""

    def text(value: object) -> str:
        if isinstance(value, list):
            return "[\n" + ",\n".join(map(json.dumps, value)) + "\n]"
        return json.dumps(value)

    members = [f'"{key}": {text(value)}' for key, value in msgspec.to_builtins(book).items()]
    return "{\n" + ",\n".join(members) + "\n}\n"


if __name__ == "__main__":
    BUILT_IN.write_text(render(build()), encoding="utf-8")
