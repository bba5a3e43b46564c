"""The rules of Codex and Copilot, and the commands on their logs."""

import json
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxsim
from benchmarks import client_accuracy
from ctxsim.simulate.columns import Labels
from ctxsim.simulate.steps import runner
from ctxsim.simulate.trace import TOKEN_COLUMNS
from tests import client_logs as logs
from tests.client_logs import line, step, steps, task
from tests.test_replay_invariants import traces
from tests.traces import conversation, loaded, prompts, turns

KNOWN = {"summary_tokens": 1_000, "reread_tokens": 0}
TEN_STEPS = range(10_000, 110_000, 10_000)


def codex(folder, lines, **options):
    return ctxsim.replay(logs.rollout(folder, lines), **KNOWN | options)


def copilot(folder, sizes, **options):
    return ctxsim.replay(logs.events(folder, logs.responses(*sizes)), **KNOWN | options)


# Against the recordings


def test_each_default_replays_to_the_other_settings(client_recordings):
    pairs = client_accuracy.pairs(client_recordings)
    assert len(pairs) == 8
    for pair in pairs:
        bound = {"codex": 0.01, "copilot": 0.03}[pair.client]
        for name in ("compactions", "requests"):
            assert pair.predicted[name] == pair.true[name], pair.target
        assert max(abs(pair.prompt_error), abs(pair.max_prompt_error)) < bound, pair.target


def test_the_docs_hold_the_current_table(client_recordings):
    page = Path(__file__).parent.parent / "docs" / "accuracy.md"
    assert client_accuracy.table(client_recordings) in page.read_text()


def test_no_setting_or_the_recorded_one_gives_the_recording(client_recordings):
    for recording in client_recordings.glob("*/*/*"):
        trace, own = ctxsim.load(recording), client_accuracy.options_of(recording)
        for options in ({}, {"compact_limit": own["compact_limit"], "env": own["env"]}):
            assert ctxsim.replay(trace, **options).requests.equals(trace.requests), recording


def test_public_logs_replay_to_themselves_and_their_compactions_are_placed(public_logs):
    table = ctxsim.load(public_logs / "codex" / "requests.csv.gz")
    for trace in (table, ctxsim.load(public_logs / "codex" / "home")):
        assert not any(ctxsim.replay(trace).delta.values())
    assert ctxsim.validate(table).compaction.placed_compactions >= 20


def test_an_unlogged_summary_call_is_estimated_from_the_prompts_around_it(client_recordings):
    totals = ctxsim.report(client_recordings / "codex/short-0.145.0/limit-40000").totals
    assert totals["summary_max_prompt"] == pytest.approx(41_504, rel=0.01)
    assert totals["summary_output_tokens"] == pytest.approx(1_503, abs=5)


@pytest.mark.parametrize(
    ("recording", "option", "values"),
    [
        ("codex/subagent/default", "compact_limit", ["30k", "40k", "200k"]),
        ("copilot/read-docs/default", "percent", [30, 60, 90]),
        ("copilot/subagent/default", "max_tool_output", ["1k", "2k"]),
    ],
)
def test_a_sweep_totals_what_each_replay_does(client_recordings, recording, option, values):
    trace = ctxsim.load(client_recordings / recording)
    for value, totals in zip(values, ctxsim.sweep(trace, **{option: values}).totals, strict=True):
        one = ctxsim.replay(trace, **{option: value}).simulated
        assert {name: totals[name] for name in one} == pytest.approx(one)


def test_the_compiled_loop_agrees(client_recordings, monkeypatch):
    trace = ctxsim.load(client_recordings / "copilot/read-docs/default")
    options = {"window": "100k", "summary_seconds": 4, "max_tool_output": "3k"}
    monkeypatch.setattr(runner, "LOAD_FROM_ROWS", 10**12)
    plain = ctxsim.replay(trace, **options).requests
    monkeypatch.setattr(runner, "LOAD_FROM_ROWS", 0)
    monkeypatch.setattr(runner, "COMPILE_FROM_ROWS", 0)
    assert ctxsim.replay(trace, **options).requests.equals(plain)


# Codex


def test_the_request_that_reaches_the_limit_becomes_the_summary_call(tmp_path):
    result = codex(tmp_path, [*task(), *steps(10_000, 20_000, 30_000, 35_000)], compact_limit="30k")
    assert result.requests["prompt_tokens"].to_list() == [10_000, 20_000, 30_000, 11_000, 16_000]
    assert result.requests["cache_read_tokens"][2] == 20_000 - 20_000 % 128
    assert result.simulated["requests"] == 5  # the client logs that call
    assert (
        codex(tmp_path, [*task(), *steps(10_000, 30_000)], compact_limit=30_001).verdict == "same"
    )


def test_an_older_clients_summary_call_is_not_among_the_requests(tmp_path):
    file = logs.rollout(tmp_path, [*task(), *steps(10_000, 30_000)], cli_version="0.145.0")
    totals = ctxsim.replay(file, compact_limit="30k").simulated
    assert (totals["requests"], totals["summary_requests"]) == (2, 1)


@pytest.mark.parametrize(
    ("options", "trigger"),
    [
        ({}, 244_800),
        ({"compact_limit": "500k"}, 244_800),
        ({"window": "200k"}, 180_000),
        ({"window": "1M"}, 244_800),
        ({"model": "gpt-6.2-sol"}, 450_000),
        ({"model": "gpt-6.2-sol", "compact_limit": "200k"}, 200_000),
        ({"model": "gpt-6.3-astra", "window": "1M"}, 784_800),
    ],
)
def test_codexs_trigger(tmp_path, options, trigger):
    (rules,) = codex(tmp_path, [*task(), *step(9_000)], **options).to_dict()["in_force"]
    assert rules["trigger_tokens"] == trigger


def test_the_reasoning_of_earlier_turns_counts_and_that_of_this_one_does_not(tmp_path):
    first = [*task(), *steps(10_000, 20_000, reasoning=5_000)]
    assert prompts(codex(tmp_path, first, compact_limit="24k").requests) == [10_000, 20_000]
    second = [*first, *task(), *steps(21_000, 22_000)]  # 22,000 + 2 x 5,000
    assert prompts(codex(tmp_path, second, compact_limit="32k").requests)[3] == "S"
    assert codex(tmp_path, second, compact_limit=32_001).delta["compactions"] == 0


def test_a_limit_that_the_recording_shows_stays_until_it_is_lifted(tmp_path):
    lines = [*task(), *steps(10_000, 40_000, 50_000)[:-3], line("compacted"), *step(11_000)]
    (rules,) = codex(tmp_path, lines, window="200k").to_dict()["in_force"]
    assert rules["trigger_tokens"] == 50_000
    assert prompts(codex(tmp_path, lines, compact_limit="auto").requests)[:2] == [10_000, 40_000]
    assert codex(tmp_path, lines, compact_limit="auto").simulated["compactions"] == 0


@pytest.mark.parametrize(("pause_s", "share"), [(10, 1), (430, 0.73), (7_200, 0.09), (86_400, 0)])
def test_codexs_cache_fades(pause_s, share):
    main = ctxsim.Main(
        prompts=2, turns=1, idle_seconds=pause_s, output_tokens=1, first_byte_seconds=0
    )
    calls = ctxsim.synth(ctxsim.Workload(client="codex", main=main)).trace.requests
    assert calls["cache_read_tokens"][1] / calls["prompt_tokens"][0] == pytest.approx(
        share, abs=0.01
    )


# Copilot


def test_the_request_that_crosses_is_sent_and_what_follows_it_is_kept(tmp_path):
    calls = copilot(tmp_path, TEN_STEPS, window="100k", summary_seconds=0).requests
    assert calls["prompt_tokens"].to_list()[7:] == [80_000, 81_282, 21_050, 31_050]


def test_work_goes_on_beside_a_slow_summary_and_waits_at_95_percent(tmp_path):
    calls = copilot(tmp_path, TEN_STEPS, window="100k", summary_seconds=60).requests
    assert calls["prompt_tokens"].to_list()[7:] == [80_000, 90_000, 81_282, 31_050]


@pytest.mark.parametrize(("fixed", "trigger"), [(74_900, 80_000), (75_000, 90_000)])
def test_it_starts_later_where_the_fixed_context_fills_most_of_the_limit(tmp_path, fixed, trigger):
    (rules,) = copilot(tmp_path, [fixed], window="100k").to_dict()["in_force"]
    assert rules["trigger_tokens"] == trigger


@pytest.mark.parametrize(("idle_seconds", "largest"), [(10, 80_000), (900, 90_000)])
def test_vs_code_starts_at_90_percent_on_a_cold_cache(idle_seconds, largest):
    sizes = {"prefix_tokens": 9_000, "opening_tokens": 11_000, "output_tokens": 0}
    main = ctxsim.Main(prompts=9, turns=1, prompt_tokens=10_000, idle_seconds=idle_seconds, **sizes)
    workload = ctxsim.Workload(client="vscode", main=main)
    totals = ctxsim.synth(workload, window="100k", summary_seconds=0).totals
    assert totals["max_prompt"] == largest + 1_282


# Any client


@st.composite
def foreign_traces(draw):
    """The odd traces of the invariants, as each client would log them."""
    trace, client = draw(traces()).trace, draw(st.sampled_from(["codex", "copilot", "vscode"]))
    rows, written = trace.requests, trace.requests.prompt_tokens - trace.requests.cache_read_tokens
    has_writes = draw(st.booleans())
    rows = replace(
        rows,
        model=rows.model if has_writes else Labels.repeat("gpt-5.5", len(rows)),
        input_tokens=written * (not has_writes),
        cache_write_5m_tokens=written * has_writes,
        cache_write_1h_tokens=0 * written,
        reasoning_tokens=rows.output_tokens // 2 * (client == "codex"),
        overlapped_turns=(rows.cause > 0) * draw(st.integers(0, 2)) * (client != "codex"),
    )
    table = replace(trace.conversations, client=Labels.repeat(client, len(trace.conversations)))
    return ctxsim.Trace.of(replace(trace, requests=rows, conversations=table))


@settings(max_examples=60)
@given(foreign_traces(), st.sampled_from(["20k", "64k", "150k"]))
def test_no_setting_changes_nothing_and_none_loses_a_turn(trace, window):
    assert ctxsim.replay(trace).requests.equals(trace.requests)
    result = ctxsim.replay(trace, window=window)
    assert result.requests.filter(pl.min_horizontal(TOKEN_COLUMNS) < 0).is_empty()
    if result.verdict != "unfit":
        assert len(result.requests.filter(kind="turn")) == len(trace.requests.filter(kind="turn"))


def test_a_cap_takes_the_excess_off_each_tool_result(tmp_path):
    result = codex(tmp_path, [*task(), *steps(10_000, 110_100, 111_200)], max_tool_output="2k")
    assert prompts(result.requests) == [10_000, 12_100, 13_200]
    assert "upper bound" in " ".join(result.notes)


def test_a_cap_on_claude_code(recordings):
    trace = ctxsim.load(recordings / "doc-reader" / "default")
    assert ctxsim.replay(trace, max_tool_output="1MiB").verdict == "same"
    assert ctxsim.replay(trace, max_tool_output="20KiB").simulated["max_prompt"] < 120_000


def test_a_setting_that_the_client_lacks_is_refused(tmp_path):
    with pytest.raises(ctxsim.InputError, match="--ttl: Codex has no such setting"):
        codex(tmp_path, [*task(), *step(9_000)], ttl="1h")
    with pytest.raises(ctxsim.InputError, match="--compact-limit: Claude Code has no such"):
        ctxsim.replay(loaded(conversation(turns(9_000))), compact_limit="100k")


# Settings, advice and budgets


def test_advice_pasted_into_config_toml_replays_to_what_was_promised(client_recordings, tmp_path):
    trace = ctxsim.load(client_recordings / "codex/read-docs/default")
    advice = ctxsim.optimize(trace)
    assert advice.lines[0].startswith("model_auto_compact_token_limit = ")
    (tmp_path / "config.toml").write_text("\n".join(advice.lines))
    again = ctxsim.replay(trace, settings=tmp_path / "config.toml", price_date="latest")
    assert again.simulated == advice.simulated


def test_advice_for_copilot_is_its_variable(tmp_path):
    sizes = [*range(10_000, 130_000, 10_000), *range(120_100, 130_000, 100)]
    advice = ctxsim.optimize(logs.events(tmp_path, logs.responses(*sizes)))
    assert advice.lines[0].startswith("export COPILOT_BACKGROUND_COMPACTION_THRESHOLD=0.")
    assert "undocumented" in " ".join(advice.notes)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('model = "gpt-6.2-sol"', "past-price-line"),
        ("model_auto_compact_token_limit = 300000", "no-effect"),
        ('model_auto_compact_token_limit = "100k"', "invalid-value"),
        ("model_autocompact_token_limit = 100000", "misspelled"),
        ("[tui]\nmodel_auto_compact_token_limit = 100000", "misplaced"),
        ("model = ", "unreadable-file"),
    ],
)
def test_config_finds_what_is_wrong_in_config_toml(home, cli, text, code):
    (home / ".codex").mkdir()
    (home / ".codex" / "config.toml").write_text(text)
    finished = cli("config", "--strict", "--json", "--project-dir", home)
    assert (finished.code, [f["code"] for f in finished.json["findings"]]) == (1, [code])


@pytest.mark.parametrize(
    ("recording", "status"), [("threshold-0.6", "took effect"), ("default", "did not")]
)
def test_config_checks_copilots_variable(client_recordings, cli, monkeypatch, recording, status):
    monkeypatch.setenv("COPILOT_BACKGROUND_COMPACTION_THRESHOLD", "0.6")
    found = cli("config", client_recordings / "copilot/read-docs" / recording, "--json").json
    assert found["rows"][0]["trigger_tokens"] == 100_800
    assert [check["status"] for check in found["checks"]] == [status]


def test_a_failed_budget_names_the_clients_own_setting(client_recordings, cli, tmp_path):
    (tmp_path / "budget.toml").write_text("[[budget]]\nmax_prompt = 100_000")
    path = client_recordings / "codex/read-docs/default"
    finished = cli("check", path, "--budget", tmp_path / "budget.toml")
    assert finished.code == 1
    assert "Set model_auto_compact_token_limit to " in finished.text


@pytest.mark.parametrize("client", ["codex", "copilot"])
def test_a_synthetic_run_reads_back_and_replays_as_its_client(client, tmp_path):
    main = ctxsim.Main(turns=70, growth_tokens=4_000, output_tokens=300)
    workload, known = ctxsim.Workload(client=client, main=main), {"reread_tokens": 0}
    assert ctxsim.synth(workload, out=tmp_path, **known).totals["compactions"]
    direct = ctxsim.synth(workload, window="100k", **known).totals
    replayed = ctxsim.replay(tmp_path, window="100k", price_date="latest", **known).simulated
    assert replayed["compactions"] == direct["compactions"]
    assert replayed["total_cost_usd"] == pytest.approx(direct["total_cost_usd"], rel=0.02)


def test_the_page_offers_the_clients_own_line(client_recordings):
    page = ctxsim.report(client_recordings / "codex/subagent/default").to_html()
    assert json.dumps("model_auto_compact_token_limit = 60000")[1:-1] in page
