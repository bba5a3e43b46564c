from dataclasses import astuple, replace
from datetime import UTC, date, datetime

import numpy as np
import pytest

from ctxsim.analyze.inputs.price_files import BUILT_IN, load_prices
from ctxsim.simulate.columns import Labels
from ctxsim.simulate.models import Model, canonical_id
from ctxsim.simulate.price_book import Card, Rates, Tier, day_of
from ctxsim.simulate.prices import NO_TIER, price, rate_cards
from ctxsim.simulate.trace import TOKEN_COLUMNS, Kind, Requests

BOOK = load_prices()


def milliseconds(when):
    return int(datetime.fromisoformat(when).replace(tzinfo=UTC).timestamp() * 1000)


def costs(model, tokens, when=None, *, client="claude", book=BOOK, on=None, **flags):
    """One request. `tokens` is input, read, 5m write, 1h write, output."""
    counts = dict(zip(TOKEN_COLUMNS, tokens, strict=True))
    start_ms = milliseconds(when) if when else 0
    requests = Requests.build(1, model=model, start_ms=start_ms, **counts, **flags)
    return price(requests, rate_cards(requests, Labels.repeat(client, 1), book, on))


def usd(*args, **options):
    """The total, or None if unpriced."""
    result = costs(*args, **options)
    return pytest.approx(result.total_usd[0], abs=1e-12) if result.is_priced[0] else None


MILLION_OUT = (0, 0, 0, 0, 1_000_000)
HAIKU_OVER = (11, 90_000, 9_990, 0, 1_000)
SONNET_WARM = (5, 200_000, 1_000, 4_000, 2_000)
LONG = (1_000, 240_000, 9_000, 0, 2_000)
EVERY_EXTRA = {"is_fast": True, "is_us_only": True, "web_searches": 3}


@pytest.mark.parametrize(
    ("model", "tokens", "when", "options", "dollars"),
    [
        ("claude-haiku-5-5", (10, 90_000, 9_990, 0, 1_000), None, {}, 0.00264975),
        ("claude-haiku-5-5", HAIKU_OVER, None, {}, 0.01324925),
        ("claude-haiku-5-5", HAIKU_OVER, None, {"is_batch": True}, 0.006624625),
        ("claude-sonnet-5-5", SONNET_WARM, "2026-10-08", {}, 0.05851),
        ("claude-sonnet-5-5", SONNET_WARM, "2026-10-01", {}, 0.07851),
        ("claude-opus-5-5", (1_000, 300_000, 0, 10_000, 2_000), None, EVERY_EXTRA, 0.4348),
        ("claude-opus-4-6", LONG, "2026-03-12", {}, 0.4375),
        ("claude-opus-4-6", LONG, "2026-03-13", {}, 0.23125),
        ("claude-sonnet-4-5[1m]", LONG, "2026-01-15", {}, 0.2625),
        ("claude-fable-5-2", (100, 500_000, 0, 20_000, 4_000), None, {}, 0.5808),
        ("claude-fable-5-2", (100, 0, 0, 520_000, 4_000), None, {}, 8.4808),
        ("gpt-6.2-sol", (1_000, 262_000, 9_000, 0, 1_000), None, {"client": "codex"}, 0.0607),
        ("gpt-6.2-sol", (1_001, 262_000, 9_000, 0, 1_000), None, {"client": "codex"}, 0.116404),
    ],
)
def test_worked_examples(model, tokens, when, options, dollars):
    assert usd(model, tokens, when, **options) == dollars


# Models; input, read, 5m write, 1h write, output; context, default max_tokens, shortest cached.
CLAUDE = [
    ("fable-5-2 mythos-5-2", (8, 0.2, 10, 16, 40), (1_000_000, 128_000, 512)),
    ("fable-5-1 mythos-5-1", (10, 0.25, 12.5, 20, 50), (1_000_000, 64_000, 512)),
    ("fable-5 mythos-5", (10, 1, 12.5, 20, 50), (1_000_000, 64_000, 512)),
    ("opus-5-6 opus-5-5", (4, 0.2, 5, 8, 20), (1_000_000, 128_000, 512)),
    ("opus-5", (5, 0.5, 6.25, 10, 25), (1_000_000, 64_000, 512)),
    ("opus-4-8", (5, 0.5, 6.25, 10, 25), (1_000_000, 64_000, 1_024)),
    ("opus-4-7", (5, 0.5, 6.25, 10, 25), (1_000_000, 64_000, 2_048)),
    ("opus-4-6", (5, 0.5, 6.25, 10, 25), (200_000, 64_000, 4_096)),
    ("opus-4-5", (5, 0.5, 6.25, 10, 25), (200_000, 32_000, 4_096)),
    ("opus-4-1 opus-4-0", (15, 1.5, 18.75, 30, 75), (200_000, 32_000, 1_024)),
    ("sonnet-5-6 sonnet-5-5", (2, 0.1, 2.5, 4, 10), (1_000_000, 128_000, 512)),
    ("sonnet-5", (2, 0.2, 2.5, 4, 10), (1_000_000, 64_000, 1_024)),
    ("sonnet-4-6 sonnet-4-5", (3, 0.3, 3.75, 6, 15), (200_000, 32_000, 1_024)),
    ("sonnet-4-0 3-7-sonnet", (3, 0.3, 3.75, 6, 15), (200_000, 32_000, 1_024)),
    ("3-5-sonnet", (3, 0.3, 3.75, 6, 15), (200_000, 8_192, 1_024)),
    ("haiku-5-5", (0.1, 0.01, 0.125, 0.2, 0.5), (1_000_000, 128_000, 512)),
    ("haiku-4-5", (1, 0.1, 1.25, 2, 5), (200_000, 32_000, 4_096)),
    ("3-5-haiku", (0.8, 0.08, 1, 1.6, 4), (200_000, 8_192, 2_048)),
]


def charged_rates(model, tokens_each, when=None, **options):
    result = costs(model, (tokens_each,) * 5, when, **options)
    parts = [getattr(result, name.replace("_tokens", "_usd"))[0] for name in TOKEN_COLUMNS]
    return pytest.approx([part * 1e6 / tokens_each for part in parts])


@pytest.mark.parametrize(("names", "rates", "limits"), CLAUDE)
def test_claude_rates_and_limits(names, rates, limits):
    for name in names.split():
        model = BOOK.model(f"claude-{name}")
        assert charged_rates(model.id, 1_000) == list(rates)
        assert (model.context_tokens, model.max_output_tokens, model.min_cacheable_tokens) == limits
        assert model.is_known


@pytest.mark.parametrize(
    ("model", "when", "rates"),
    [
        ("claude-haiku-5-5", None, [0.5, 0.05, 0.625, 1, 2.5]),
        ("claude-opus-4-6", "2026-03-12", [10, 1, 12.5, 20, 37.5]),
        ("claude-sonnet-4-6", "2026-03-12", [6, 0.6, 7.5, 12, 22.5]),
        ("claude-sonnet-4-6", "2026-03-13", [3, 0.3, 3.75, 6, 15]),
        ("claude-sonnet-4-5", "2026-04-01", [6, 0.6, 7.5, 12, 22.5]),
        ("claude-sonnet-4-0", "2025-09-01", [6, 0.6, 7.5, 12, 22.5]),
        ("claude-opus-5-6", None, [4, 0.2, 5, 8, 20]),
        ("gpt-5.5", None, [10, 1, 10, 10, 45]),
        ("gpt-5.4-mini", None, [0.75, 0.075, 0.75, 0.75, 4.5]),
    ],
)
def test_rates_of_a_400k_prompt(model, when, rates):
    assert charged_rates(model, 100_000, when) == rates


@pytest.mark.parametrize(
    ("model", "when", "output_rate"),
    [
        ("gpt-5.6-sol", "2026-08-20", 30),
        ("gpt-5.6-sol", "2026-08-21", 20),
        ("gpt-5.6-sol", "2026-11-30T23:59:59", 20),
        ("gpt-5.6-sol", "2026-12-01", 30),
        ("gpt-5.6-luna", "2026-07-29", 6),
        ("gpt-5.6-luna", "2026-07-30", 1.2),
        ("gpt-5.1-codex-max", None, 10),
        ("gpt-5.5-2026-04-23", None, 30),
        ("claude-sonnet-5", "2026-09-02", 10),  # the announced rise to 15 never happened
        ("claude-opus-5-6", "2020-01-01", 20),
    ],
)
def test_price_on_the_day(model, when, output_rate):
    assert usd(model, MILLION_OUT, when) == output_rate


def test_a_price_changes_at_midnight_utc():
    assert usd("claude-sonnet-5-5", SONNET_WARM, "2026-10-06T23:59:59.999") == 0.07851
    assert usd("claude-sonnet-5-5", SONNET_WARM, "2026-10-07T00:00:00") == 0.05851


def test_a_chosen_day_beats_the_requests_own():
    assert usd("claude-sonnet-5-5", SONNET_WARM, "2026-10-01", on=BOOK.as_of) == 0.05851
    assert usd("claude-sonnet-5-5", SONNET_WARM, None, on=date(2026, 10, 1)) == 0.07851


def test_output_does_not_count_toward_the_threshold():
    assert usd("claude-haiku-5-5", (100_000, 0, 0, 0, 100_000)) == 0.01 + 0.05


def test_the_premium_is_what_the_base_rates_would_not_cost():
    over = costs("claude-haiku-5-5", HAIKU_OVER, web_searches=1)
    assert over.long_context_premium_usd[0] == pytest.approx(0.01324925 * 4 / 5)
    assert costs("claude-haiku-5-5", (100_000, 0, 0, 0, 1)).long_context_premium_usd[0] == 0


@pytest.mark.parametrize(
    ("model", "when", "output_rate"),
    [
        ("claude-opus-4-6", "2026-02-16", 75),
        ("claude-opus-4-6", "2026-02-17", 150),
        ("claude-opus-4-6", None, 150),  # withdrawn since: its last price stands
        ("claude-opus-4-7", "2026-06-01", 150),
        ("claude-opus-4-8", "2026-06-01", 50),
        ("claude-mythos-5-2", None, 80),
        ("gpt-5.5", None, 75),
        ("claude-sonnet-5-6", None, None),
    ],
)
def test_fast_mode(model, when, output_rate):
    assert usd(model, MILLION_OUT, when, is_fast=True) == output_rate
    assert BOOK.has_fast_price(model) == (output_rate is not None)


def test_fast_opus_4_6_lost_its_tier_before_the_standard_speed_did():
    assert charged_rates("claude-opus-4-6", 100_000, "2026-03-01", is_fast=True) == [
        60, 6, 75, 120, 225,
    ]  # fmt: skip
    assert usd("claude-opus-4-6", LONG, "2026-03-12", is_fast=True) == 6 * 0.23125


def test_us_inference_starts_with_the_4_6_generation():
    assert usd("claude-opus-4-6", MILLION_OUT, is_us_only=True) == 27.5
    assert usd("claude-opus-4-5", MILLION_OUT, is_us_only=True) == 25


def test_batch_halves_tokens_but_not_searches_or_fast_mode():
    assert usd("claude-opus-4-1", MILLION_OUT, "2025-09-01", is_batch=True, web_searches=2) == 37.52
    assert usd("claude-opus-5", MILLION_OUT, is_batch=True, is_fast=True) == 50


@pytest.mark.parametrize(
    ("spelling", "model_id"),
    [
        ("claude-3-5-sonnet-20240620", "claude-3-5-sonnet"),
        ("claude-3-5-haiku-latest", "claude-3-5-haiku"),
        ("claude-sonnet-4-20250514", "claude-sonnet-4-0"),
        ("claude-opus-4-1-20250805", "claude-opus-4-1"),
        (" Claude-Opus-4-6[1M]", "claude-opus-4-6"),
        ("anthropic.claude-haiku-5-5", "claude-haiku-5-5"),
        ("global.anthropic.claude-haiku-5-5", "claude-haiku-5-5"),
        ("us.anthropic.claude-opus-4-6-v1[1m]", "claude-opus-4-6"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5"),
        ("us.anthropic.claude-3-5-sonnet-20241022-v2:0", "claude-3-5-sonnet"),
        ("arn:aws:bedrock:::inference-profile/us.anthropic.claude-opus-5", "claude-opus-5"),
        ("claude-opus-4@20250514", "claude-opus-4-0"),
        ("claude-3-5-sonnet-v2@20241022", "claude-3-5-sonnet"),
        ("anthropic/claude-opus-4-8", "claude-opus-4-8"),
        ("claude-opus-4.8", "claude-opus-4-8"),
        ("openai/gpt-5.4-mini-2026-03-17", "gpt-5.4-mini"),
    ],
)  # fmt: skip
def test_spellings(spelling, model_id):
    assert canonical_id(spelling) == model_id
    assert usd(spelling, MILLION_OUT) == BOOK.history(model_id)[-1].rates.output


@pytest.mark.parametrize(
    "model",
    ["claude-opus-4-99", "claude-opus-5-7", "claude-mythos-preview", "gpt-5.3-codex-spark",
     "example/coder-9b:q4", "opus", "<synthetic>", ""],
)  # fmt: skip
def test_an_unknown_model_is_unpriced(model):
    result = costs(model, LONG, web_searches=1)
    assert not any(column.any() for column in result.columns().values())
    assert BOOK.model(model) == Model(id=model, is_known=False)


def test_aliases():
    assert BOOK.resolve_alias("Opus[1m]") == BOOK.resolve_alias("default") == "claude-opus-5-6"
    assert BOOK.resolve_alias("sonnet") == BOOK.resolve_alias("opusplan") == "claude-sonnet-5-6"
    assert BOOK.resolve_alias("fable") == BOOK.resolve_alias("best") == "claude-fable-5-2"
    assert BOOK.resolve_alias("haiku") == "claude-haiku-5-5"
    assert BOOK.resolve_alias("claude-haiku-4-5-20251001") == "claude-haiku-4-5"


def test_model_facts():
    assert BOOK.model("claude-opus-4-7").tokenizer_factor == 1.3
    assert BOOK.model("claude-sonnet-4-6").tokenizer_factor == 1
    assert BOOK.model("claude-opus-4-6").has_default_trigger
    assert not BOOK.model("claude-haiku-4-5").has_default_trigger
    assert astuple(BOOK.model("gpt-6.2-sol"))[1:3] == (500_000, 872_000)
    assert astuple(BOOK.model("gpt-6.3-astra"))[1:3] == (272_000, 872_000)
    assert BOOK.model("gpt-5.4").context_tokens == 272_000


def test_copilot_has_its_own_rates_and_else_the_makers():
    assert usd("gpt-5.6-sol", MILLION_OUT, client="copilot") == 20
    assert usd("gpt-5.6-sol", MILLION_OUT, client="codex") == 30
    assert usd("claude-sonnet-4.5", MILLION_OUT, client="copilot") == 15
    assert usd("gpt-4.1-2025-04-14", MILLION_OUT, client="copilot") == 0  # part of the plan
    assert usd("gpt-4o", MILLION_OUT, client="codex") is None
    assert BOOK.long_context_above_tokens("gpt-5.6-luna", "copilot") == 200_000
    assert BOOK.long_context_above_tokens("gpt-5.6-luna") == 272_000


@pytest.mark.parametrize(
    ("model", "tokens", "nano_credits"),
    [
        ("claude-haiku-4.5", (10, 0, 12_602, 0, 35), 1_593_750_000),
        ("gpt-5-mini", (30_887, 60_928, 0, 0, 2_133), 1_351_095_000),
    ],
)
def test_copilot_rates_give_what_copilot_logged(model, tokens, nano_credits):
    assert usd(model, tokens, client="copilot") == nano_credits / 1e11


def test_rows_keep_their_own_cards_when_mixed_and_taken():
    requests = Requests.build(
        4,
        model=["claude-haiku-5-5", "nobody-knows", "claude-opus-5", "claude-opus-5"],
        input_tokens=1_000_000,
        is_fast=[False, False, True, False],
    )
    cards = rate_cards(requests, Labels.repeat("claude", 4), BOOK, None)
    assert price(requests, cards).total_usd.tolist() == pytest.approx([0.5, 0, 10, 5])
    assert cards.long_context_above_tokens.tolist() == [100_000, NO_TIER, NO_TIER, NO_TIER]
    taken = price(requests.take([3, 1, 0]), cards.take([3, 1, 0]))
    assert taken.total_usd.tolist() == pytest.approx([5, 0, 0.5])
    assert taken.is_priced.tolist() == [True, False, True]


def test_no_requests():
    requests = Requests.build(0)
    assert len(price(requests, rate_cards(requests, Labels.of([]), BOOK, None))) == 0


def test_the_table_has_a_sourced_row_for_each_tier():
    rows = BOOK.table()
    haiku = [r for r in rows if (r["model"], r["provider"]) == ("claude-haiku-5-5", "anthropic")]
    assert [(r["above_prompt_tokens"], r["output_usd_per_mtok"]) for r in haiku] == [
        (0, 0.5),
        (100_000, 2.5),
    ]
    assert all(row["source"] for row in rows)


# $1 a token, or $2 for input and $3 for output above 10 tokens. A search is $100.
FLAT, DEAR = Rates(*[1e6] * 5), Rates(2e6, 2e6, 2e6, 2e6, 3e6)
TOY = Card("toy", "maker", FLAT, "made up", long=Tier(10, DEAR), web_search_usd=100)


def book_with(*cards):
    return replace(BOOK, cards=cards)


@pytest.mark.parametrize(
    ("card", "tokens", "searches", "dollars"),
    [
        (TOY, (1, 2, 3, 4, 5), 0, 10 + 5),
        (TOY, (1, 2, 3, 5, 5), 2, 11 * 2 + 5 * 3 + 200),
        (replace(TOY, long=None), (1, 2, 3, 5, 5), 0, 11 + 5),
    ],
)
def test_one_request_costs_the_same_alone_and_in_a_table(card, tokens, searches, dollars):
    assert card.usd(tokens, searches) == dollars
    assert usd("toy", tokens, book=book_with(card), web_searches=searches) == dollars


def test_rows_that_sum_small_requests_pay_by_the_prompt_that_is_given():
    rows = Requests.build(2, model="toy", input_tokens=30)
    cards = rate_cards(rows, Labels.repeat("claude", 2), book_with(TOY), None)
    assert price(rows, cards, np.array([10, 11])).total_usd.tolist() == [30, 60]


class TestSums:
    """Usage that a log gives for several requests at once."""

    BOOK = book_with(TOY, replace(TOY, model="free", rates=FLAT.times(0)))

    @pytest.mark.parametrize(
        ("model", "tokens", "logged", "dollars"),
        [
            ("toy", (1, 2, 3, 4, 50), {}, 60),
            ("toy", (1, 2, 3, 4, 50), {"charged_usd": 99}, 60),
            ("toy", (1, 2, 3, 5, 50), {}, None),
            ("toy", (1, 2, 3, 5, 50), {"charged_usd": 99}, 99),
            ("toy", (11, 0, 0, 0, 0), {"charged_usd": 122, "web_searches": 1}, 122),
            ("toy", (11, 0, 0, 0, 0), {"charged_usd": 60, "web_searches": 1}, 100),
            ("free", (11, 0, 0, 0, 0), {"charged_usd": 5}, 0),
            ("nobody-knows", (0, 0, 0, 0, 0), {}, 0),
        ],
    )
    def test_one_that_could_hold_a_long_prompt_costs_what_was_charged(
        self, model, tokens, logged, dollars
    ):
        assert usd(model, tokens, book=self.BOOK, kind=Kind.TOTAL, **logged) == dollars

    def test_an_unpriced_one_pays_for_no_search(self):
        result = costs("toy", (11, 0, 0, 0, 0), book=self.BOOK, kind=Kind.TOTAL, web_searches=1)
        assert result.total_usd[0] == 0

    def test_output_whose_prompts_are_counted_elsewhere_costs_what_was_charged(self):
        assert usd("toy", (0, 0, 0, 0, 1), book=self.BOOK, charged_usd=0.5) == 0.5

    def test_each_splits_its_own_charge_as_the_base_rates_would(self):
        rows = Requests.build(
            4,
            model="toy",
            kind=[Kind.TOTAL, Kind.TURN, Kind.TOTAL, Kind.TOTAL],
            input_tokens=15,
            output_tokens=5,
            charged_usd=[40, 0, 80, 120],
        )
        cards = rate_cards(rows, Labels.repeat("claude", 4), self.BOOK, None)
        result = price(rows, cards)
        assert result.input_usd.tolist() == [30, 30, 60, 90]
        assert result.output_usd.tolist() == [10, 15, 20, 30]
        assert result.long_context_premium_usd.tolist() == [0, 45 - 20, 0, 0]
        assert cards.long_context_above_tokens.tolist() == [NO_TIER, 10, NO_TIER, NO_TIER]


class TestHistory:
    MARCH = replace(TOY, starts_on=date(2026, 3, 1), fast_multiplier=6, fast_is_flat=True)
    JUNE = replace(TOY, starts_on=date(2026, 6, 1), fast_multiplier=2, rates=FLAT.times(4))
    BOOK = book_with(JUNE, MARCH)

    @pytest.mark.parametrize(
        ("when", "dollars"), [("2026-02-28", 1), ("2026-05-31", 1), ("2026-06-01", 4), (None, 4)]
    )
    def test_cards_apply_by_date_in_whatever_order_they_are_listed(self, when, dollars):
        assert usd("toy", (1, 0, 0, 0, 0), when, book=self.BOOK) == dollars

    def test_the_table_shows_no_fast_price_for_a_tier_that_fast_requests_never_pay(self):
        assert [(row["starts_on"], row["fast_multiplier"]) for row in self.BOOK.table()] == [
            ("2026-03-01", 6),
            ("2026-03-01", None),
            ("2026-06-01", 2),
            ("2026-06-01", 2),
        ]

    def test_whether_writes_cost_extra_goes_by_the_latest_card(self):
        dear = replace(TOY, rates=replace(FLAT, cache_write_5m=1.25e6))
        assert not book_with(dear, self.JUNE).charges_for_writes("toy")
        assert book_with(dear).charges_for_writes("toy")


def test_an_undated_request_is_priced_on_the_last_day():
    assert date.fromordinal(day_of(0)) == date.max


def test_model_ids_are_sorted():
    assert BOOK.model_ids() == sorted(BOOK.model_ids())


def test_the_committed_table_is_what_the_script_gives():
    from scripts.update_prices import build, render

    assert render(build()) == BUILT_IN.read_text(encoding="utf-8")
