"""Traces and results as a notebook user meets them."""

import subprocess
import sys

import polars as pl
import pytest

import ctxsim
from tests import transcripts
from tests.conftest import ROOT
from tests.transcripts import prompt, response


def test_import_loads_nothing_heavy():
    code = "import sys, ctxsim; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert [name for name in loaded if name.startswith(("ctxsim", "numpy", "polars"))] == ["ctxsim"]


def test_conditions_and_keywords_narrow_one_another():
    trace = ctxsim.demo_trace()
    large = trace.filter(subagents=True).filter(pl.col("prompt_tokens") > 100_000)
    expected = trace.requests.filter(pl.col("prompt_tokens") > 100_000)
    assert large.requests.equals(expected)
    assert ctxsim.report(large).totals["requests"] == 8
    assert len(large.filter(pl.col("prompt_tokens") < 150_000, last=1).requests) == 3


def test_a_filtered_conversation_is_still_replayed_whole():
    trace = ctxsim.demo_trace()
    sides = (pl.col("prompt_tokens") > 100_000, pl.col("prompt_tokens") <= 100_000)
    parts = [ctxsim.replay(trace.filter(side), window="100k").simulated for side in sides]
    whole = ctxsim.replay(trace, window="100k").simulated
    assert sum(p["total_cost_usd"] for p in parts) == pytest.approx(whole["total_cost_usd"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda trace: trace.filter(pl.col("promt_tokens") > 1), "Did you mean 'prompt_tokens'"),
        (lambda trace: trace.filter("main"), "polars expression.*agent_type"),
        (lambda trace: trace.filter(pl.col("prompt_tokens")), "cannot filter"),
        (lambda trace: trace.filter(agent="main"), "Known: agent_type, last"),
        (lambda trace: trace.plot("pie"), "Known: cost, gaps, prompt"),
        (lambda trace: ctxsim.prices().plot(), "has no plot"),
    ],
)
def test_a_wrong_argument_names_the_valid_ones(call, message):
    with pytest.raises(ctxsim.InputError, match=message):
        call(ctxsim.demo_trace())


def test_a_result_shows_its_answer_table_and_caveats_with_no_bare_dollar_sign():
    shown = ctxsim.demo()._repr_html_()
    assert "The cost would fall by <span>$</span>0.114" in shown
    assert ">232,974</td>" in shown
    assert "<li>A summary loses detail" in shown
    assert "$" not in shown.replace("<span>$</span>", "")


def test_a_long_result_is_cut_and_says_where_the_rest_is(tmp_path):
    for n in range(60):
        transcripts.write(tmp_path, [prompt(n), response(n + 1, f"r{n}")], f"s{n}", cwd="/<b>")
    result = ctxsim.report(tmp_path, by="session")
    for shown in (result._repr_html_(), repr(result)):
        assert "The first 40 of 60 rows; .rows has all" in shown
        assert shown.count("2026-12-0") == 40
    assert "<b>" not in ctxsim.load(tmp_path)._repr_html_()
    assert len(result.rows) == 60


def test_a_list_of_paths_a_synthetic_run_and_settings_as_a_dict_are_taken():
    expected = ctxsim.replay("doc-reader", window="100k").simulated
    for source in (ctxsim.load(["doc-reader"]), ctxsim.synth("doc-reader")):
        assert ctxsim.replay(source, settings={"autoCompactWindow": 100_000}).simulated == expected
    with pytest.raises(ctxsim.InputError):
        ctxsim.load([])
