"""What `claude -p` prints, against the ledger of the API that it called."""

import json

import pytest

import ctxsim

STREAMS = [
    "doc-reader-stream",
    "doc-reader-stream-window",
    "doc-reader-array-window",
    "main-stream-window",
    "main-max-turns",
    "resume-stream",
]
RESULTS = ["doc-reader-json", "main-json", "main-json-1h", "resume-json"]


def truth(run):
    return json.loads((run / "truth.json").read_text())["total"]


def messages(run):
    return list(map(json.loads, (run / "output" / "run-1.jsonl").read_text().splitlines()))


def write_lines(file, lines):
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return file


@pytest.mark.parametrize("name", STREAMS + RESULTS)
@pytest.mark.parametrize("part", ["output", "."])
def test_it_gives_the_ledgers_cost_alone_or_beside_the_transcripts(printed, name, part):
    totals, ledger = ctxsim.report(printed / name / part).totals, truth(printed / name)["all"]
    assert totals["total_cost_usd"] == pytest.approx(ledger["cost_usd"], abs=1e-7)
    assert totals["output_tokens"] + totals["summary_output_tokens"] == ledger["output_tokens"]
    assert totals["cache_read_tokens"] + totals["summary_cache_read_tokens"] == ledger["cache_read"]
    assert totals["skipped_lines"] == totals["stub_output_requests"] == 0


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_shows_each_request(printed, name):
    totals, ledger = ctxsim.report(printed / name / "output").totals, truth(printed / name)
    assert totals["requests"] == ledger["logged"]["requests"]
    assert totals["compactions"] == ledger["compactions"]
    assert totals["max_prompt"] == ledger["max_prompt"]
    assert totals["requests_over_100k"] == ledger["logged"]["requests_over_100k"]


def test_a_stream_replays_like_its_transcripts(printed):
    run = printed / "doc-reader-stream-window"
    replayed = ctxsim.replay(run / "output", window="1M").simulated["total_cost_usd"]
    without_window = truth(printed / "doc-reader-stream")["all"]["cost_usd"]
    assert replayed == pytest.approx(without_window, rel=0.02)


def test_a_result_alone_has_no_largest_prompt(cli, printed):
    output = printed / "doc-reader-json" / "output"
    assert ctxsim.report(output).totals["max_prompt"] is None
    found = cli("check", output, "--max-prompt", "1M")
    assert (found.code, "holds only totals" in found.text) == (2, True)
    # The ledger has $0.1111.
    assert cli("check", output, "--max-cost-usd", "0.112").code == 0
    assert cli("check", output, "--max-cost-usd", "0.11", "--max-prompt", "1M").code == 1
    assert cli("check", output, "--max-cost-usd", "9", "--agent-type", "main").code == 2
    assert cli("check", output, "--max-cost-usd", "9", "--window", "200k").code == 2
    assert cli("check", output.parent, "--max-prompt", "1M").code == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_actions_execution_file(printed, tmp_path, encoding):
    run, file = printed / "doc-reader-stream", tmp_path / "claude-execution-output.json"
    file.write_text(json.dumps(messages(run), indent=2), encoding, newline="\r\n")
    expected = ctxsim.report(run / "output").totals
    assert ctxsim.report(file).totals == expected
    assert ctxsim.report([file, run / "output"]).totals == expected


def test_one_subagents_transcript_does_not_hide_the_rest_of_the_run(printed):
    run = printed / "doc-reader-json"
    totals = ctxsim.report([run / "output", *run.rglob("agent-*.jsonl")]).totals
    assert totals["total_cost_usd"] == pytest.approx(truth(run)["all"]["cost_usd"])


CRASH = {"subtype": "error_during_execution", "total_cost_usd": 0, "modelUsage": {}}


@pytest.mark.parametrize(
    "damage",
    [
        lambda lines: lines[:-1],
        lambda lines: lines[:1],
        lambda lines: [*lines[:-1], lines[-1] | CRASH],
        lambda lines: [lines[-1] | CRASH],
        lambda lines: [lines[-1] | CRASH | {"subtype": "success"}],
        lambda lines: [*lines, lines[0] | {"uuid": "second start"}],
    ],
)
def test_a_run_that_crashed_does_not_pass(cli, printed, tmp_path, damage):
    run = printed / "doc-reader-stream"
    file = write_lines(tmp_path / "out.jsonl", damage(messages(run)))
    found = cli("check", file, printed / "main-json", "--max-cost-usd", "9")
    assert (found.code, "crashed" in found.text) == (2, True)
    assert cli("check", file, run / "projects", "--max-cost-usd", "9").code == 0


def test_a_model_that_the_client_could_not_price_either(cli, printed, tmp_path):
    text = (printed / "main-json" / "output" / "run-1.json").read_text()
    file = tmp_path / "out.json"
    file.write_text(text.replace("claude-sonnet-5-5", "acme-1").replace('"list"', '"unknown"'))
    assert cli("check", file, "--max-cost-usd", "0.01").code == 2


def test_a_result_with_no_models_is_judged_by_its_total(cli, tmp_path):
    file = write_lines(
        tmp_path / "out.json", [{"type": "result", "session_id": "s", "total_cost_usd": 2}]
    )
    assert cli("check", file, "--max-cost-usd", "1").code == 1
    assert cli("check", file, "--max-cost-usd", "3").code == 0


def test_usage_that_names_no_agent_counts_against_each(cli, printed, tmp_path):
    """Without its final turn, which a background agent does not print, some cost has no agent."""
    lines = [line | {"tool_use_result": None} for line in messages(printed / "doc-reader-stream")]
    check = ("check", write_lines(tmp_path / "out.jsonl", lines), "--agent-type", "doc-reader")
    assert cli(*check, "--max-cost-usd", "0.03").code == 1
    assert cli(*check, "--max-cost-usd", "0.055").code == 2
    assert cli(*check, "--max-cost-usd", "0.062").code == 0
    assert cli(*check, "--max-prompt", "130k").code == 2  # that turn had 141,590
