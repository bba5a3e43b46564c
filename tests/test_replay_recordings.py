"""Report and replay against the real client, the reader cases and real use."""

import json
from pathlib import Path
from statistics import mean

import pytest

import ctxsim
from benchmarks import accuracy
from ctxsim.simulate.trace import TOKEN_COLUMNS

LEDGER_NAMES = ("input_tokens", "cache_read", "cache_write_5m", "cache_write_1h", "output_tokens")


def folders(root, marker):
    return sorted(path.parent for path in root.rglob(marker))


def test_every_case_has_its_expected_totals(cases):
    assert len(folders(cases, "expected.json")) == 34
    for case in folders(cases, "expected.json"):
        expected = json.loads((case / "expected.json").read_text())
        totals = ctxsim.report(case / "projects").totals
        assert {key: totals[key] for key in expected} == pytest.approx(expected, abs=1e-9), case


def test_report_gives_the_ledger_and_the_clients_own_total(recordings):
    assert len(folders(recordings, "truth.json")) == 29
    for recording in folders(recordings, "truth.json"):
        truth = json.loads((recording / "truth.json").read_text())["total"]
        report = ctxsim.report(recording).to_dict()
        totals = report["totals"]
        assert [totals[n] for n in TOKEN_COLUMNS] == [truth["logged"][n] for n in LEDGER_NAMES]
        assert totals["summary_requests"] == truth["summary_requests"]
        if totals["estimated_requests"]:
            assert recording.parent.name == "older-client"
            assert totals["total_cost_usd"] == pytest.approx(truth["all"]["cost_usd"], rel=0.03)
            continue
        assert totals["total_cost_usd"] == pytest.approx(truth["all"]["cost_usd"], abs=1e-7)
        gaps = [session["gap_usd"] for session in report["client_totals"]]
        assert gaps == pytest.approx([0] * max(len(gaps), 1), abs=1e-6), recording


def assert_unchanged(trace, **options):
    result = ctxsim.replay(trace, **options)
    assert result.simulated == ctxsim.report(trace).totals
    assert result.requests.equals(trace.requests)


def test_no_setting_changes_nothing(cases, recordings):
    for folder in (*folders(cases, "expected.json"), *folders(recordings, "truth.json")):
        assert_unchanged(ctxsim.load(folder))


def test_a_recording_s_own_settings_change_nothing(recordings):
    for recording in folders(recordings, "truth.json"):
        assert_unchanged(ctxsim.load(recording), **accuracy.options_of(recording))


def test_a_window_never_reached_and_the_same_ttls_change_nothing(recordings):
    for recording in recordings.glob("*/default"):
        assert_unchanged(ctxsim.load(recording), window="500k", ttl="5m", subagent_ttl="5m")


def test_real_conversations_change_only_where_a_setting_bites(public_logs):
    trace = ctxsim.load(public_logs / "real")
    assert_unchanged(trace)
    untouched = {
        "window": ("150k", lambda t: t["max_prompt"] < 100_000 and not t["compactions"]),
        "ttl": ("1h", lambda t: not t["cache_write_5m_tokens"]),
        "subagent_ttl": ("5m", lambda t: not t["cache_write_1h_tokens"]),
    }
    for name, (value, is_untouched) in untouched.items():
        rows = ctxsim.replay(trace, **{name: value}).to_dict()["rows"]
        rows = [row for row in rows if is_untouched(row["recorded"])]
        assert len(rows) > 10
        assert [row["agent"] for row in rows if any(row["delta"].values())] == []


@pytest.fixture(scope="module")
def forwards(recordings):
    return accuracy.forwards(recordings)


def test_each_setting_is_predicted_from_the_default_recording(forwards):
    assert len(forwards) == 21
    assert mean(abs(pair.cost_error) for pair in forwards) <= 0.02
    for pair in forwards:
        assert pair.predicted.compactions == pair.true.compactions, pair
        assert pair.predicted.is_stopped == pair.true.is_stopped, pair
        assert abs(pair.predicted.over_100k - pair.true.over_100k) <= 2, pair
        assert abs(pair.cost_error) <= 0.05, pair
        assert abs(pair.max_prompt_error) <= 0.04, pair


def test_the_default_is_predicted_from_each_recording_that_compacted(recordings):
    backwards = accuracy.backwards(recordings)
    assert len(backwards) == 16
    for pair in backwards:
        assert abs(pair.cost_error) <= 0.05, pair


def test_the_docs_hold_the_current_table(recordings):
    page = Path(__file__).parent.parent / "docs" / "accuracy.md"
    assert accuracy.tables(recordings) in page.read_text()


def test_the_doc_reader_case(cli, recordings):
    flags = ("--agent-type", "doc-reader", "--agent-window", "100k", "--json")
    result = cli("replay", recordings / "doc-reader" / "default", *flags).json
    before, after = result["recorded"], result["simulated"]
    assert (before["compactions"], after["compactions"]) == (0, 4)
    assert (before["max_prompt"], after["max_prompt"]) == (232_974, pytest.approx(62_374, rel=0.01))
    assert (before["requests_over_100k"], after["requests_over_100k"]) == (8, 0)
    assert (round(before["total_cost_usd"], 3), round(after["total_cost_usd"], 3)) == (0.168, 0.054)
    assert result["range"]["low_usd"] < 0.0539 < result["range"]["high_usd"]
    assert cli("demo", "--json").json["simulated"] == after
