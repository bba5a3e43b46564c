import json
import re
from pathlib import Path

import pytest

from ctxsim.analyze.inputs.price_files import load_prices
from ctxsim.simulate.errors import InputError
from tests.test_prices import MILLION_OUT, usd

RATES = "input = 1\ncache_read = 2\ncache_write_5m = 3\ncache_write_1h = 4\noutput = 5\n"
OVERRIDE = {"input": 1, "cacheRead": 2, "cacheWrite5m": 3, "cacheWrite1h": 4, "output": 5}
MIXED = (10_000, 1_000, 100, 10, 1)
MIXED_USD = 0.012345  # at RATES, each digit is one token column


@pytest.fixture
def book_of(tmp_path):
    def load(*contents):
        paths = [tmp_path / f"prices{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            text = content if isinstance(content, str) else json.dumps(content)
            path.write_bytes(text.encode())
        return load_prices(paths)

    return load


def managed(overrides, **setting):
    return {"permissions": {}, "modelPricing": {"overrides": overrides, **setting}}


def test_a_new_model(book_of):
    book = book_of(f'[models."Example/Coder"]\n{RATES}context_tokens = 64_000')
    assert usd("example/coder", MIXED, book=book) == MIXED_USD
    assert usd("example/coder", MIXED, book=book, is_fast=True) is None
    assert book.model("example/coder").context_tokens == 64_000
    assert "example/coder" in book.model_ids()


def test_a_new_claude_model_shares_the_default_models_terms(book_of):
    book = book_of(f"[models.claude-opus-6]\n{RATES}")
    assert usd("claude-opus-6", MILLION_OUT, book=book, is_us_only=True, web_searches=1) == 5.51
    assert book.model("claude-opus-6").tokenizer_factor == 1.3


def test_contract_rates_cover_every_spelling_and_client_and_keep_the_multipliers(book_of):
    book = book_of(f'[models."claude-opus-4.8"]\n{RATES}')
    assert usd("us.anthropic.claude-opus-4-8", MILLION_OUT, book=book, is_fast=True) == 10
    assert usd("claude-opus-4.8", MILLION_OUT, book=book, client="copilot") == 5


def test_dated_entries_leave_earlier_requests_at_list_price(book_of):
    entry = "[[models.claude-opus-5]]\nstarts_on = "
    book = book_of(f"{entry}2026-12-01\n{RATES.replace('= 5', '= 7')}{entry}2026-10-01\n{RATES}")
    for day, dollars in [("2026-09-30", 25), ("2026-10-01", 5), ("2026-12-01", 7)]:
        assert usd("claude-opus-5", MILLION_OUT, day, book=book) == dollars


def test_a_tier_is_given_or_switched_off(book_of):
    haiku = f"[models.claude-haiku-5-5]\n{RATES}"
    long = "[models.claude-haiku-5-5.long]\nabove_prompt_tokens = 50\n" + RATES.replace(
        "= 1", "= 9"
    )
    prompt = (1_000_000, 0, 0, 0, 0)
    assert usd("claude-haiku-5-5", prompt, book=book_of(haiku + long)) == 9
    assert usd("claude-haiku-5-5", prompt, book=book_of(haiku + "long = false")) == 1


def test_files_apply_in_order(book_of):
    rates, half = f"[models.claude-opus-5]\n{RATES}", "multiplier = 0.5"
    assert usd("claude-opus-5", MILLION_OUT, book=book_of(rates, half)) == 2.5
    assert usd("claude-opus-5", MILLION_OUT, book=book_of(half, rates)) == 5


def test_a_file_as_windows_and_people_write_it(book_of):
    text = "\ufeff\n[Models.mine]\n" + RATES.upper().replace("= 5", "= ' 5.0'")
    assert usd("mine", MIXED, book=book_of(text.replace("\n", "\r\n"))) == MIXED_USD


def test_an_override_is_charged_exactly_as_written(book_of):
    book = book_of(managed({"claude-haiku-5-5": OVERRIDE, "claude-opus-5": OVERRIDE}))
    assert usd("claude-opus-5", MIXED, book=book, is_fast=True, is_us_only=True) == MIXED_USD
    assert usd("eu.anthropic.claude-haiku-5-5", (1_000_000, 0, 0, 0, 0), book=book) == 1
    assert usd("claude-opus-5", MILLION_OUT, book=book, client="copilot") == 25


def test_an_override_with_a_tier_and_the_legacy_write_rate(book_of):
    row = {"input": 1, "cacheRead": 2, "cacheWrite": 3, "cacheWrite1h": 4, "output": 5}
    row["longPrompt"] = OVERRIDE | {"abovePromptTokens": 20_000, "input": 9}
    book = book_of({"overrides": {"claude-haiku-5-5": row}})
    assert usd("claude-haiku-5-5", MIXED, book=book) == MIXED_USD
    assert usd("claude-haiku-5-5", (1_000_000, 0, 0, 0, 0), book=book) == 9


def test_an_override_in_a_gateways_spelling_covers_only_that_spelling(book_of):
    book = book_of(managed({"Anthropic/claude-opus-5": OVERRIDE}))
    assert usd("anthropic/claude-opus-5", MILLION_OUT, book=book) == 5
    assert usd("claude-opus-5", MILLION_OUT, book=book) == 25


def test_the_clients_multiplier_scales_all_that_it_reports_and_nothing_else(book_of):
    book = book_of(managed({"claude-opus-5": OVERRIDE}, multiplier=0.8))
    assert usd("claude-opus-5", MILLION_OUT, book=book) == 4
    assert usd("claude-sonnet-5", MILLION_OUT, book=book, web_searches=100) == 8.8
    assert usd("gpt-5.5", MILLION_OUT, book=book, client="codex") == 30


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "found no prices"),
        ({"env": {}}, "found no prices"),
        ("multiplier = ", "not a TOML or JSON price file: Invalid value"),
        ('{"multiplier": 1,}', "line 1 column"),
        pytest.param("#" * 2_000_001, "over 2 MB", id="large"),
        ("multiplier = 85", "<= 10.0 - at `multiplier`"),
        ("multiplier = nan", "at `multiplier`"),
        ("multiplier = 1\nMultiplier = 2", "`multiplier` is given twice"),
        ("[models.mine]\ninput = 1", "models.'mine': Object missing required field `cache_read`"),
        (f"[models.mine]\n{RATES}start_on = 1", "Did you mean 'starts_on'?"),
        (f"[models.mine]\n{RATES}starts_on = '1/2/2026'", "at `starts_on`"),
        (f"[models.mine]\n{RATES.replace('= 5', '= -5')}", ">= 0.0 - at `output`"),
        (f"[models.mine]\n{RATES}long = true", "models.'mine'.long: expected a table"),
        (f"[models.gpt-5.5]\n{RATES}", "Quote an id with a dot"),
        (f"[models.opus]\n{RATES}", "alias. Use an id: claude-opus-5-6"),
        (f"[models.claude-haiku-5-5]\n{RATES}", "costs more above 100,000"),
        (f"[models.mine]\n{RATES}[models.MINE]\n{RATES}", "same model and `starts_on`"),
        (managed({"mine": {"input": 1}}), "'mine': Object missing required field `cacheRead`"),
        (
            managed(
                {"claude-opus-5": OVERRIDE, "anthropic.claude-opus-5": OVERRIDE | {"input": 2}}
            ),
            "another key gives claude-opus-5 different rates",
        ),
    ],
)
def test_mistakes_name_the_file_and_the_cause(book_of, content, message):
    with pytest.raises(InputError, match=f"prices0: .*{re.escape(message)}"):
        book_of(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.toml: cannot read"):
        load_prices([tmp_path / "gone.toml"])


def test_the_manuals_examples_load(book_of):
    manual = (Path(__file__).parent.parent / "docs" / "formats.md").read_text(encoding="utf-8")
    own, setting = re.findall(r"```(?:toml|json)\n(.*?)```", manual, re.DOTALL)
    assert usd("example/coder-9b", MILLION_OUT, book=book_of(own)) == 0.8
    assert usd("claude-opus-5-6", MILLION_OUT, book=book_of(setting)) == 16 * 0.9
