"""The built-in price table, and the files in which users add to it (docs/formats.md)."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from ctxsim.analyze.inputs.paths import as_path
from ctxsim.analyze.inputs.user_files import letters, read_document, with_known_keys
from ctxsim.simulate.errors import InputError, blamed_on
from ctxsim.simulate.models import canonical_id, plain_id
from ctxsim.simulate.price_book import COPILOT, Card, PriceBook, Rates, Tier

BUILT_IN = Path(__file__).parents[1] / "data" / "prices.json"

_CLIENTS_OWN_SPELLING = re.compile(r"(([a-z-]+\.)?anthropic\.)?claude-[^./]+")

_Shape = TypeVar("_Shape", bound=Struct)
# The bounds of Claude Code's own setting.
_Rate = Annotated[float, Meta(ge=0, le=10_000)]
_Factor = Annotated[float, Meta(gt=0, le=10)]
_Tokens = Annotated[int, Meta(gt=0, le=10**9)]


class _FiveRates(Struct):
    input: _Rate
    cache_read: _Rate
    cache_write_5m: _Rate
    cache_write_1h: _Rate
    output: _Rate

    def rates(self) -> Rates:
        writes = self.cache_write_5m, self.cache_write_1h
        return Rates(self.input, self.cache_read, *writes, self.output)


class _Long(_FiveRates):
    above_prompt_tokens: _Tokens

    def tier(self) -> Tier:
        return Tier(self.above_prompt_tokens, self.rates())


class _Entry(_FiveRates):
    starts_on: date | None = None
    long: dict[str, Any] | bool | None = None
    fast_multiplier: _Factor | None = None
    us_multiplier: _Factor | None = None
    batch_multiplier: _Factor | None = None
    web_search_usd: _Rate | None = None
    context_tokens: _Tokens | None = None
    tokenizer_factor: _Factor | None = None

    def given(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


class _PriceFile(Struct):
    models: dict[str, Any] = {}
    multiplier: _Factor = 1.0


class _Override(_FiveRates):
    long_prompt: dict[str, Any] | None = None


class _ModelPricing(Struct):
    overrides: dict[str, Any] = {}
    multiplier: _Factor = 1.0


def load_prices(extra: Sequence[str | PathLike[str]] = ()) -> PriceBook:
    """The built-in table, with each of the user's files laid over it in turn."""
    book = msgspec.json.decode(BUILT_IN.read_bytes(), type=PriceBook)
    for path in map(as_path, extra):
        document = read_document(path, "price file")
        with blamed_on(path):
            book = _with_document(book, document, path.name)
    return book


def _with_document(book: PriceBook, document: dict[str, Any], source: str) -> PriceBook:
    if "modelPricing" in document:
        return _with_model_pricing(book, document["modelPricing"], source)
    if "overrides" in document:
        return _with_model_pricing(book, document, source)
    if not {"models", "multiplier"} & set(map(letters, document)):
        raise InputError("found no prices. Expected `models`, `multiplier` or `modelPricing`.")
    file = _convert(document, _PriceFile, "top level")
    for model_id, place, entry in _entries(book, file.models):
        book = _with_entry(book, model_id, entry, place, source)
    return replace(book, cards=[_scaled(card, file.multiplier, source) for card in book.cards])


def _convert(
    table: object, shape: type[_Shape], place: str, spell: Callable[[str], str] = str
) -> _Shape:
    if not isinstance(table, dict):
        raise InputError(f"{place}: expected a table of keys and values.")
    known = with_known_keys(table, shape.__struct_fields__, place, spell)
    values = {name: v.strip() if isinstance(v, str) else v for name, v in known.items()}
    try:
        return msgspec.convert(values, shape, strict=False)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$.", "`").replace("RFC3339 encoded date", "YYYY-MM-DD date")
        raise InputError(f"{place}: {spell(cause)}.") from None


def _camel_case(text: str) -> str:
    return re.sub(r"_(\w)", lambda match: match[1].upper(), text)


def _entries(book: PriceBook, models: dict[str, Any]) -> Iterator[tuple[str, str, _Entry]]:
    """Each entry with its model and its place in the file, oldest first."""
    found: dict[tuple[date, str], tuple[str, _Entry]] = {}
    for name, tables in models.items():
        model_id, place = canonical_id(name), f"models.{name!r}"
        if model_id in book.aliases:
            raise InputError(f"{place}: this is an alias. Use an id: {book.aliases[model_id]}.")
        for table in tables if isinstance(tables, list) else [tables]:
            if isinstance(table, dict) and all(isinstance(v, dict) for v in table.values() or [0]):
                raise InputError(f'{place}: no rates. Quote an id with a dot: [models."gpt-5.5"].')
            entry = _convert(table, _Entry, place)
            key = (entry.starts_on or date.min, model_id)
            if key in found:
                raise InputError(f"{place}: same model and `starts_on` as {found[key][0]}.")
            found[key] = place, entry
    for key in sorted(found):
        yield key[1], *found[key]


def _with_entry(
    book: PriceBook, model_id: str, entry: _Entry, place: str, source: str
) -> PriceBook:
    """From its first day on, the entry replaces every provider's rates for the model."""
    history = sorted((c for c in book.cards if c.model == model_id), key=lambda c: c.first_day)
    latest = list({card.provider: card for card in history}.values())
    threshold = book.long_context_above_tokens(model_id)
    if entry.long is None and threshold:
        raise InputError(
            f"{place}: this model costs more above {threshold:,} prompt tokens."
            " Give those rates under `long`, or set `long = false` for flat rates."
        )
    long = None if entry.long in (None, False) else _convert(entry.long, _Long, f"{place}.long")
    terms = entry.given("fast_multiplier", "us_multiplier", "batch_multiplier", "web_search_usd")
    terms |= {"rates": entry.rates(), "long": long and long.tier(), "source": source}
    added = [
        replace(card, starts_on=entry.starts_on, **terms)
        for card in latest or [_new_card(book, model_id)]
    ]
    kept = [c for c in book.cards if c.model != model_id or c.first_day < added[0].first_day]
    model = book.model(model_id)
    if not history and model_id.startswith("claude-"):
        default = book.model(book.aliases["default"])
        model = replace(model, tokenizer_factor=default.tokenizer_factor)
    model = replace(model, **entry.given("context_tokens", "tokenizer_factor"))
    others = [other for other in book.models if other.id != model_id]
    return replace(book, models=[*others, model], cards=[*kept, *added])


def _new_card(book: PriceBook, model_id: str) -> Card:
    """A Claude model newer than the table is taken to share the default model's terms."""
    if model_id.startswith("claude-"):
        return replace(_default_card(book), model=model_id, fast_multiplier=None)
    return Card(model_id, "custom", Rates(0, 0, 0, 0, 0), source="")


def _default_card(book: PriceBook) -> Card:
    return book.history(book.aliases["default"])[-1]


def _with_model_pricing(book: PriceBook, setting: object, source: str) -> PriceBook:
    """Claude Code's setting, which says nothing of what other clients pay."""
    pricing = _convert(setting, _ModelPricing, "modelPricing")
    overrides: dict[str, Card] = {}
    for name, table in pricing.overrides.items():
        place = f"modelPricing.overrides.{name!r}"
        card = _override_card(book, name, table, place, source)
        if overrides.setdefault(card.model, card) != card:
            raise InputError(f"{place}: another key gives {card.model} different rates.")
    kept = [c for c in book.cards if c.provider == COPILOT or c.model not in overrides]
    cards = [
        card if card.provider in (COPILOT, "openai") else _scaled(card, pricing.multiplier, source)
        for card in [*kept, *overrides.values()]
    ]
    return replace(book, cards=cards)


def _override_card(book: PriceBook, name: str, table: object, place: str, source: str) -> Card:
    """Charged exactly as written: no surcharge, and no tier but its own."""
    if isinstance(table, dict) and "cacheWrite" in table:
        table = dict.fromkeys(("cacheWrite5m", "cacheWrite1h"), table["cacheWrite"]) | table
        del table["cacheWrite"]
    row = _convert(table, _Override, place, _camel_case)
    long = None
    if row.long_prompt is not None:
        long = _convert(row.long_prompt, _Long, f"{place}.longPrompt", _camel_case).tier()
    covers_every_spelling = _CLIENTS_OWN_SPELLING.fullmatch(plain_id(name))
    return Card(
        model=canonical_id(name) if covers_every_spelling else plain_id(name),
        provider="anthropic",
        rates=row.rates(),
        source=source,
        long=long,
        fast_multiplier=1.0,
        web_search_usd=_default_card(book).web_search_usd,
    )


def _scaled(card: Card, factor: float, source: str) -> Card:
    if factor == 1:
        return card
    return replace(
        card.times(factor),
        web_search_usd=card.web_search_usd * factor,
        source=f"{card.source}, x{factor:g} by {source}",
    )
