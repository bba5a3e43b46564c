"""Haiku 5.5's price cliff is at 100K. Sonnet 4.5 costs $3 per million in and $15 out."""

import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import ctxsim
from tests.conftest import ROOT
from tests.transcripts import START_MS, boundary, prompt, response, usage, write

HAIKU = {"id": "claude-haiku-5-5"}


@pytest.fixture
def piped(cli, monkeypatch):
    def run(data, *flags):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return cli("statusline", *flags)

    return run


def status(file=None, **fields):
    return ctxsim.statusline(
        {"transcript_path": str(file), "cwd": str(Path.home()), **fields}
    ).status


def turn(second, output=0):
    return response(second, f"m{second}", usage(uncached=1_000_000, output=output))


def test_the_store_counts_and_forgets_what_the_line_keeps(home):
    file = write(home / ".claude/projects/p", [turn(1)])
    ctxsim.load()
    before = ctxsim.store().size_bytes
    status(file)
    (kept,) = (path for path in home.glob("**/statusline/*/*"))
    assert ctxsim.store().size_bytes == before + kept.stat().st_size
    ctxsim.forget(since="2020-01-01")
    assert not kept.exists()


def test_the_line(home, piped):
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text('{"autoCompactWindow": 200000}')
    file = write(home / "p", [turn(0)])
    write(home / "p", [turn(5)], agent="a1")
    current = {"input_tokens": 5_000, "cache_read_input_tokens": 80_000, "output_tokens": 3_000}
    payload = {"transcript_path": str(file), "cwd": str(home), "model": HAIKU}
    payload |= {"context_window": {"current_usage": current}, "prompt_cache": {"warm": True}}
    cost = ctxsim.report(file).totals["total_cost_usd"]
    assert (
        piped(payload).out == f"79K to compaction | 12K to price cliff | cache warm | ${cost:.2f}\n"
    )
    assert piped(payload, "--json").json["trigger_tokens"] == 167_000


@pytest.mark.parametrize(
    ("percent", "trigger"), [(25, 367_000), (67, 117_000), (10, 967_000), (None, 967_000)]
)
def test_the_clients_percentage_shows_a_window_that_no_file_sets(percent, trigger):
    window = {"current_usage": {"input_tokens": 100_000}, "used_percentage": percent}
    assert status(model=HAIKU, context_window=window).trigger_tokens == trigger


def test_without_the_clients_figures_the_transcript_serves(tmp_path):
    now = time.time() - START_MS / 1000
    records = [prompt(now - 100), response(now - 90, "a", usage(written=50_000, output=500))]
    found = status(write(tmp_path, records))
    assert (found.context_tokens, found.is_warm) == (50_500, True)
    assert found.warm_until_s == pytest.approx(time.time() + 200, abs=30)
    assert status(write(tmp_path, [*records, boundary(now)], "s2")).context_tokens is None
    old = response(now - 400, "b", usage(written=50_000))
    assert status(write(tmp_path, [old], "s3")).is_warm is False


def sessions_in(folder):
    files = (
        file for file in sorted(folder.rglob("*.jsonl")) if file.parent.parent.name == "projects"
    )
    return [file for file in files if not file.name.startswith("agent-")]


def assert_agrees_with_report(files):
    assert len(files) > 25
    for file in files:
        rows = ctxsim.report(file, by="session").to_dict()["rows"]
        own = [row for row in rows if row["session"] == file.stem] or rows
        expected = sum(row["total_cost_usd"] for row in own)
        assert (status(file).cost_usd or 0) == pytest.approx(expected, rel=1e-9), file


def test_the_cost_is_that_of_report(cases, recordings):
    assert_agrees_with_report(sessions_in(cases) + sessions_in(recordings))


def test_the_cost_is_that_of_report_on_public_logs(public_logs):
    assert_agrees_with_report(sessions_in(public_logs / "real"))


@pytest.mark.parametrize("recording", ["idle-gaps/default", "older-client/window-100k"])
def test_a_file_that_grows_in_pieces_costs_the_same(tmp_path, recordings, recording):
    (original,) = sessions_in(recordings / recording)
    content, live = original.read_bytes(), tmp_path / original.name
    for end in range(0, len(content), len(content) // 40):
        live.write_bytes(content[:end])
        status(live)
    live.write_bytes(content.rstrip())
    found, totals = status(live), ctxsim.report(live).totals
    assert found.cost_usd - found.estimated_cost_usd == pytest.approx(totals["cost_usd"])
    # An estimate is made at its compaction, without the evidence of later requests.
    assert found.estimated_cost_usd == pytest.approx(totals["estimated_cost_usd"], rel=0.05)


def test_a_reply_that_goes_on_counts_once_and_a_rewritten_file_anew(tmp_path):
    small = [response(0, "a", usage(uncached=1_000, output=output)) for output in (1, 1_000)]
    status(write(tmp_path, small[:1]))
    assert status(write(tmp_path, small)).cost_usd == pytest.approx(0.003 + 0.015)
    others = [response(0, name, usage(uncached=1_000)) for name in "xyz"]
    assert status(write(tmp_path, others)).cost_usd == pytest.approx(0.009)


def test_no_price_is_not_zero(tmp_path):
    local = response(0, "a", model="local")
    assert status(write(tmp_path, [local])).line().endswith("cost unknown")
    assert status(write(tmp_path, [local, turn(1)])).line().endswith("+")
    assert status(tmp_path / "absent", cost={"total_cost_usd": 2}).line() == "$2.00"


def test_what_is_kept_is_private_and_may_be_damaged_or_unwritable(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXSIM_HOME", str(tmp_path / "kept"))
    file = write(tmp_path, [prompt(0, "SECRET"), turn(1)])
    cost = status(file).cost_usd
    (kept,) = (path for path in (tmp_path / "kept").rglob("*") if path.is_file())
    assert b"SECRET" not in kept.read_bytes()
    assert (kept.stat().st_mode | kept.parent.stat().st_mode) & 0o077 == 0
    kept.write_bytes(b"torn")
    assert status(file).cost_usd == cost
    monkeypatch.setenv("CTXSIM_HOME", str(file))
    assert status(file).cost_usd == cost


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\xff SECRET",
        b"[" * 100_000,
        b"[]",
        {"model": 7, "transcript_path": "a\0b", "context_window": []},
        {"model": HAIKU, "transcript_path": "~nobody-here/x", "prompt_cache": {"expires_at": 1e99}},
    ],
    ids=["empty", "not JSON", "deep", "list", "wrong types", "odd values"],
)
def test_bad_input_gives_one_quiet_line(piped, data):
    finished = piped(data)
    assert (finished.code, finished.err, finished.out.count("\n")) == (0, "", 1)
    assert "SECRET" not in finished.out


def test_a_bad_flag_exits_0(piped):
    assert piped({}, "--nonsense").code == 0


def test_it_loads_neither_numpy_nor_typer(recordings):
    (file,) = sessions_in(recordings / "mixed" / "window-100k")
    finished = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ctxsim", "statusline"],
        input=json.dumps({"transcript_path": str(file), "model": HAIKU, "cwd": str(Path.home())}),
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert finished.stdout.endswith("$2.42\n")
    assert "numpy" not in finished.stderr
    assert "typer" not in finished.stderr
