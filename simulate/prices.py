"""The rule that turns requests into dollars (docs/settings.md)."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from datetime import date
from typing import Protocol, Self

import numpy as np

from ctxsim.simulate.columns import Flags, Floats, Ints, Labels, Rows, Table
from ctxsim.simulate.groups import number_groups, starts_of_runs
from ctxsim.simulate.price_book import Card, PriceBook, day_of, is_long_context
from ctxsim.simulate.trace import TOKEN_COLUMNS, Requests

NO_TIER = np.iinfo(np.int64).max
"""The long-context threshold of a request that has none: no prompt is above it."""


class Usage(Protocol):
    @property
    def input_tokens(self) -> Ints: ...
    @property
    def cache_read_tokens(self) -> Ints: ...
    @property
    def cache_write_5m_tokens(self) -> Ints: ...
    @property
    def cache_write_1h_tokens(self) -> Ints: ...
    @property
    def output_tokens(self) -> Ints: ...


@dataclass(frozen=True, eq=False)
class RateCards:
    """All that each request's price depends on, other than its tokens."""

    usd_per_token: Floats  # a row per token column; a column per distinct set of rates
    column: Ints  # each request's rates; its long-context rates are in the next column
    long_context_above_tokens: Ints  # `NO_TIER` where there is none
    web_search_usd: Floats  # the fee for the searches that the request made
    is_priced: Flags

    def take(self, rows: Rows) -> Self:
        return type(self)(
            self.usd_per_token,
            self.column[rows],
            self.long_context_above_tokens[rows],
            self.web_search_usd[rows],
            self.is_priced[rows],
        )


@dataclass(frozen=True, eq=False)
class Costs(Table):
    """One row per request. An unpriced one has 0 throughout, so count `is_priced` beside a sum."""

    input_usd: Floats
    cache_read_usd: Floats
    cache_write_5m_usd: Floats
    cache_write_1h_usd: Floats
    output_usd: Floats
    web_search_usd: Floats
    total_usd: Floats
    long_context_premium_usd: Floats  # the part of the total that the base rates would not cost
    is_priced: Flags


def rate_cards(requests: Requests, clients: Labels, book: PriceBook, on: date | None) -> RateCards:
    """Each request's rates on the day `on`, or else on its own UTC day; the latest if undated."""
    change_days = np.array(sorted({0, *(card.first_day for card in book.cards)}))
    days, flags = _days(requests, on), (requests.is_fast, requests.is_us_only, requests.is_batch)
    facts = (requests.model.codes, clients.codes, *flags)
    starts = starts_of_runs(days, *facts)
    period = np.searchsorted(change_days, days[starts], side="right") - 1
    kind, examples = number_groups(period, *(fact[starts] for fact in facts))
    lengths = np.diff(starts, append=len(requests))

    def card_of(run: int) -> Card | None:
        row = starts[run]
        is_fast, is_us_only, is_batch = (flag[row] for flag in flags)
        model, day = requests.model.at(row), change_days[period[run]]
        return book.card(model, day, is_fast, is_us_only, is_batch, clients.at(row))

    cards = [card_of(run) for run in examples]
    rates = [rates for card in cards for rates in _base_and_long_rates(card)]
    thresholds = [
        card.long.above_prompt_tokens if card and card.long else NO_TIER for card in cards
    ]
    search_fees = np.array([card.web_search_usd if card else 0 for card in cards], np.float64)
    each = RateCards(
        usd_per_token=np.array(rates).reshape(-1, len(TOKEN_COLUMNS)).T.copy() / 1e6,
        column=np.repeat(2 * kind, lengths),
        long_context_above_tokens=np.array(thresholds, np.int64)[kind].repeat(lengths),
        web_search_usd=search_fees[kind].repeat(lengths) * requests.web_searches,
        is_priced=np.array([card is not None for card in cards], np.bool_)[kind].repeat(lengths),
    )
    return _with_totals(each, requests) if _is_summed(requests).any() else each


def _is_summed(requests: Requests) -> Flags:
    return requests.is_total | (requests.charged_usd > 0)


def _with_totals(cards: RateCards, requests: Requests) -> RateCards:
    """A sum does not show which of its requests paid a long-context rate.

    Where one could have, it costs what the client charged, split as the base rates would split it.
    With no charge logged it has no price.
    """
    rows = np.flatnonzero(_is_summed(requests))
    tokens = np.array([getattr(requests, name)[rows] for name in TOKEN_COLUMNS])
    # Any other such row holds the output of requests whose prompts are counted elsewhere.
    most_tokens = np.where(requests.is_total[rows], tokens[:-1].sum(axis=0), NO_TIER)
    may_be_long = most_tokens > cards.long_context_above_tokens[rows]
    rates = cards.usd_per_token[:, cards.column[rows]]
    base_usd = (rates * tokens).sum(axis=0)
    charged_usd = requests.charged_usd[rows]
    scale = np.divide(
        (charged_usd - cards.web_search_usd[rows]).clip(min=0),
        base_usd,
        out=np.ones(len(rows)),
        where=may_be_long & (base_usd > 0),
    )
    own = cards.take(np.arange(len(requests)))
    own.column[rows] = cards.usd_per_token.shape[1] + 2 * np.arange(len(rows))
    own.long_context_above_tokens[rows] = NO_TIER
    own.is_priced[rows] &= ~may_be_long | (charged_usd > 0)
    own.is_priced[rows] |= ~tokens.any(axis=0)
    own.web_search_usd[rows] *= own.is_priced[rows]
    return replace(own, usd_per_token=np.hstack([own.usd_per_token, (rates * scale).repeat(2, 1)]))


def _days(requests: Requests, on: date | None) -> Ints:
    return np.full(len(requests), on.toordinal()) if on else np.asarray(day_of(requests.start_ms))


def _base_and_long_rates(card: Card | None) -> list[tuple[float, ...]]:
    if card is None:
        return [(0.0,) * len(TOKEN_COLUMNS)] * 2
    return [astuple(card.rates), astuple(card.long.rates if card.long else card.rates)]


def price(usage: Usage, cards: RateCards, prompt_tokens: Ints | None = None) -> Costs:
    """A prompt above its threshold moves the whole request to the long rates, output included.

    `prompt_tokens` is for rows that each sum several requests.
    """
    tokens: list[Ints] = [getattr(usage, name) for name in TOKEN_COLUMNS]
    if prompt_tokens is None:
        prompt_tokens = tokens[0] + tokens[1] + tokens[2] + tokens[3]
    is_long = is_long_context(prompt_tokens, cards.long_context_above_tokens)
    column = cards.column + is_long
    usd = cards.usd_per_token.take(column, axis=1)
    total_usd = cards.web_search_usd.copy()
    for part, count in zip(usd, tokens, strict=True):
        part *= count
        total_usd += part
    return Costs(
        usd[0],
        usd[1],
        usd[2],
        usd[3],
        usd[4],
        cards.web_search_usd,
        total_usd,
        _premium_usd(tokens, cards, is_long),
        cards.is_priced,
    )


def _premium_usd(tokens: Sequence[Ints], cards: RateCards, is_long: Flags) -> Floats:
    rows = np.flatnonzero(is_long)
    column = cards.column[rows]
    surcharges = np.diff(cards.usd_per_token)
    premium_usd = np.zeros(len(is_long))
    premium_usd[rows] = sum(
        surcharge[column] * count[rows] for surcharge, count in zip(surcharges, tokens, strict=True)
    )
    return premium_usd
