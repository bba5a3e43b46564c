"""The reader against logs whose totals are known."""

import json
import os
import shutil
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest

from ctxsim.analyze.readers import read_transcripts
from ctxsim.simulate.trace import TOKEN_COLUMNS, Cause, Ending, Kind
from tests.conftest import ROOT

TRUTH_NAMES = ("input_tokens", "cache_read", "cache_write_5m", "cache_write_1h", "output_tokens")


def totals(trace):
    requests = trace.requests
    logged = requests.take(requests.in_transcript)
    is_request = logged.kind != Kind.PART
    request = np.cumsum(is_request) - is_request
    return {
        "requests": is_request.sum(),
        **{name: getattr(logged, name).sum() for name in TOKEN_COLUMNS},
        "compactions": (requests.cause != Cause.NONE).sum(),
        "max_prompt": logged.prompt_tokens.max(initial=0),
        "requests_over_100k": len(set(request[logged.prompt_tokens > 100_000])),
        "skipped_lines": (trace.problems.line > 0).sum(),
    }


def expected_totals(case):
    expected = json.loads((case / "expected.json").read_text())
    return {k: v for k, v in expected.items() if k not in ("cost_usd", "unpriced_requests")}


def in_another_process(code, *paths, **environ):
    prelude = "import sys, pathlib; from ctxsim.analyze.readers import read_transcripts\n"
    prelude += "def read(n): return read_transcripts([pathlib.Path(sys.argv[n])])\n"
    command = [sys.executable, "-c", prelude + code, *paths]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | environ))


def test_every_case_gives_its_expected_totals(cases):
    folders = [file.parent for file in cases.glob("*/expected.json")]
    assert len(folders) == 34
    found = {case.name: totals(read_transcripts([case / "projects"])) for case in folders}
    assert found == {case.name: expected_totals(case) for case in folders}


@pytest.mark.parametrize("linked", ["projects", "projects/-home-dev-demo"])
def test_links_are_followed_once(cases, tmp_path, linked):
    case = shutil.copytree(cases / "subagent-files", tmp_path / "elsewhere")
    project = case / "projects/-home-dev-demo"
    (project / "dangling").symlink_to(tmp_path / "gone")
    (project / "up").symlink_to(project.parent)
    (project / "itself").symlink_to(project / "itself")
    link = tmp_path / "config" / linked
    link.parent.mkdir(parents=True)
    link.symlink_to(case / linked)
    trace = read_transcripts([tmp_path / "config"])
    assert totals(trace) == expected_totals(case)
    assert len(trace.problems) == 0


def test_a_project_in_two_config_folders_counts_once(cases, tmp_path):
    case = cases / "copied-project"
    for root, project in zip("ab", (case / "projects").iterdir(), strict=True):
        shutil.copytree(project, tmp_path / root / "projects" / project.name)
    assert totals(read_transcripts([tmp_path / "a", tmp_path / "b"])) == expected_totals(case)


def test_a_file_over_512_mb_takes_no_more_memory_than_a_small_one(cases, tmp_path):
    case = cases / "split-lines"
    [small] = case.glob("projects/*/*.jsonl")
    first, *rest = small.read_bytes().splitlines(keepends=True)
    padding = json.dumps({"type": "file-history-snapshot", "snapshot": "x" * 2**16}).encode()
    large = tmp_path / small.name
    with large.open("wb") as file:
        file.writelines([first, *[padding + b"\n"] * 2**13, *rest])
    assert large.stat().st_size > 512 * 2**20
    code = """
import tracemalloc
read(1)
tracemalloc.start()
print([int(read(2).requests.output_tokens.sum()), tracemalloc.get_traced_memory()[1]])
"""
    output_tokens, peak_bytes = in_another_process(code, small, large)
    large.unlink()
    assert output_tokens == expected_totals(case)["output_tokens"]
    assert peak_bytes < 2 * 2**20


def test_the_locale_does_not_matter(cases):
    case = cases / "invalid-utf8"
    code = "t = read(1); print([int(t.requests.output_tokens.sum()), len(t.problems)])"
    found = in_another_process(code, case, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert found == [expected_totals(case)[name] for name in ("output_tokens", "skipped_lines")]


def test_public_transcripts_give_their_totals(public_logs):
    expected = json.loads((public_logs / "real/expected.json").read_text())["total_with_nested"]
    found = totals(read_transcripts([public_logs / "real"]))
    assert found.pop("skipped_lines") == 0
    assert found == {
        name: expected[name if name in expected else name.removesuffix("_tokens")] for name in found
    }


@pytest.fixture(scope="module")
def recorded(recordings):
    """Each recording's folder, trace, truth and paid calls."""
    found = []
    for truth in sorted(recordings.glob("*/*/truth.json")):
        ledger = map(json.loads, truth.with_name("ledger.jsonl").read_text().splitlines())
        calls = [call for call in ledger if call["usage"]]
        trace = read_transcripts([truth.parent])
        found.append((truth.parent, trace, json.loads(truth.read_text()), calls))
    assert len(found) == 29
    return found


def agents_of(recorded):
    """Each agent of each recording: its name, conversation, requests, truth and paid calls."""
    for folder, trace, truth, calls in recorded:
        assert len(trace.conversations) == len(truth["agents"])
        assert len(trace.problems) == 0
        for name, agent in truth["agents"].items():
            own_id = (folder / agent["transcript"]).stem.removeprefix("agent-")
            row = trace.conversations.id.tolist().index(own_id)
            yield (
                f"{folder.parent.name}/{folder.name}/{name}",
                trace.conversations.take([row]),
                trace.requests.take(trace.requests.conversation == row),
                agent,
                [call for call in calls if call["agent"] == name],
            )


def test_recordings_give_each_agent_its_tokens(recorded):
    for name, conversation, requests, truth, _ in agents_of(recorded):
        assert conversation.agent_type.at(0) == truth["type"], name
        assert (requests.cause != Cause.NONE).sum() == truth["compactions"], name
        for group in ("logged", "unlogged"):
            rows = requests.take(requests.in_transcript == (group == "logged"))
            assert len(rows) == truth[group]["requests"], name
            is_unknown = group == "unlogged" and name.startswith("older-client")
            assert (rows.is_estimated == is_unknown).all(), name
            expected = [0 if is_unknown else truth[group][key] for key in TRUTH_NAMES]
            assert [getattr(rows, column).sum() for column in TOKEN_COLUMNS] == expected, name


def test_recordings_give_the_calls_in_order_with_their_start_times(recorded):
    for name, _, requests, _, calls in agents_of(recorded):
        assert (requests.kind == Kind.SUMMARY).tolist() == [c["kind"] == "summary" for c in calls]
        assert requests.model.tolist() == [call["model"] for call in calls], name
        arrived_ms = [datetime.fromisoformat(call["time"]).timestamp() * 1000 for call in calls]
        late_ms = (arrived_ms - requests.start_ms)[~requests.is_estimated]
        assert np.abs(late_ms).max() < 1000, name


def test_prefix_share_is_close_to_the_tools_and_system_prompt(recorded):
    for name, conversation, requests, _, calls in agents_of(recorded):
        prefix = [tokens for place, tokens, _ in calls[0]["breakpoints"] if place == "system"]
        if conversation.continues_key[0]:
            assert conversation.prefix_share[0] == 0  # copied messages are not logged as sent
        elif prefix:
            estimate = conversation.prefix_share[0] * requests.prompt_tokens[0]
            assert estimate == pytest.approx(prefix[-1], rel=0.02), name


def test_only_the_stopped_agent_ends_thrashed(recorded):
    for folder, trace, truth, _ in recorded:
        assert (trace.conversations.ending == Ending.THRASHED).sum() == (not truth["completed"]), (
            folder
        )


def test_the_clients_own_total_is_kept(recorded):
    for folder, trace, truth, _ in recorded:
        if folder.parent.name != "resume-fork":
            expected = truth["total"]["all"]["cost_usd"]
            assert trace.client_totals.cost_usd.tolist() == pytest.approx([expected], abs=1e-6)
