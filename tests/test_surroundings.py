"""Closed pipes, full disks, no home folder, other locales, and files that misbehave."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

import ctxsim
from ctxsim.analyze.readers import batches
from tests.conftest import ROOT
from tests.transcripts import START_MS, response, write


@pytest.fixture
def session(tmp_path):
    return write(tmp_path / "logs", [response(0, "a"), response(9, "b")], cwd="/home/dev/café")


def run(*arguments, stdout=subprocess.PIPE, file_bytes=resource.RLIM_INFINITY, **environ):
    return subprocess.run(
        [sys.executable, "-B", "-m", "ctxsim", *arguments],
        cwd=ROOT,
        env=os.environ | environ,
        stdout=stdout,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes)),
        text=True,
        check=False,
    )


@pytest.mark.parametrize("format", ["table", "json"])
def test_a_closed_pipe_does_not_change_the_verdict(session, format):
    reading, writing = os.pipe()
    os.close(reading)
    finished = run("check", session, "--max-cost-usd", "9", "--format", format, stdout=writing)
    os.close(writing)
    assert (finished.returncode, finished.stderr) == (0, "")


def test_output_that_cannot_be_written_is_not_over_budget(session, tmp_path):
    with (tmp_path / "out").open("w") as out:
        finished = run("check", session, "--max-cost-usd", "9", stdout=out, file_bytes=10)
    assert finished.returncode == 2
    assert finished.stderr == "ctxsim: cannot write the output: File too large.\n"


@pytest.fixture
def full_disk():
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    def without_room(write):
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, usual[1]))
        try:
            with pytest.raises(ctxsim.InputError, match=r"cannot write.*(too large|may be full)"):
                write()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    return without_room


WRITERS = {
    "baseline": lambda log, out: ctxsim.check(log, baseline=out / "b.json", update_baseline=True),
    "html": lambda log, out: ctxsim.report(log).write_html(out / "page.html"),
    "plot": lambda log, out: ctxsim.report(log).write_plot(out / "plot.svg"),
    "parquet": lambda log, out: ctxsim.export(log, out=out),
    "csv": lambda log, out: ctxsim.export(log, out=out, format="csv"),
    "transcripts": lambda log, out: ctxsim.synth("doc-reader", out=out),
}


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_leaves_the_earlier_file(session, tmp_path, monkeypatch, full_disk, name):
    monkeypatch.chdir(tmp_path)
    WRITERS[name](session, tmp_path / "out")
    earlier = files_in(tmp_path)
    full_disk(lambda: WRITERS[name](session, tmp_path / "out"))
    assert files_in(tmp_path) == earlier


def test_a_full_disk_leaves_no_half_of_a_new_file(session, tmp_path, full_disk):
    full_disk(lambda: ctxsim.synth("doc-reader", out=tmp_path / "out" / "job.toml"))
    full_disk(lambda: ctxsim.check(session, init=True, budget=tmp_path / "out" / "ctxsim.toml"))
    assert not files_in(tmp_path / "out")


def test_no_home_folder(session, tmp_path, monkeypatch, cli):
    monkeypatch.delenv("HOME")
    monkeypatch.delenv("USERPROFILE")
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "config" / "projects" / "demo", [response(0, "a")])
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "config"))
    assert cli("report", "--json").json["totals"]["requests"] == 1
    assert cli("config", session).code == 0
    assert "Set CTXSIM_HOME" in cli("store").text
    assert not (tmp_path / "~").exists()


@pytest.mark.parametrize("path", ["~nobody-here/logs", r"C:\Users\dev\.claude", "x" * 300])
@pytest.mark.parametrize("flag", ["", "--settings", "--agents", "--prices"])
def test_a_path_that_cannot_exist_is_named(session, cli, flag, path):
    finished = cli("replay", session, *flag.split(), path)
    assert finished.code == 2
    assert path[:1] in finished.err.removeprefix("ctxsim: ")


def test_a_log_from_windows(tmp_path):
    write(tmp_path, [response(0, "a")], cwd="C:\\Users\\dev\\demo")
    assert ctxsim.report(tmp_path, project="demo").rows["project"].to_list() == ["demo"]


def test_a_c_locale(session):
    plain = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert "caf?" in run("explain", session, **plain).stdout
    assert '"café"' in run("report", session, "--json", **plain).stdout


def test_a_day_of_25_hours(tmp_path):
    # New York's 2026-11-01 runs from 04:00 UTC to 05:00 UTC on the next day.
    first = 1_793_505_600 - START_MS // 1000
    seconds = [first - 1, first, first + 25 * 3600 - 1, first + 25 * 3600]
    write(tmp_path, [response(second, f"m{second}") for second in seconds])
    zone = {"timezone": "America/New_York"}
    assert ctxsim.report(tmp_path, by="day", **zone).rows["requests"].to_list() == [1, 2, 1]
    day = ctxsim.report(tmp_path, since="2026-11-01", until="2026-11-01", **zone)
    assert day.totals["requests"] == 2


PIPES = [
    *("x.jsonl", "rollout-1.jsonl", "session-state/s/events.jsonl", "session-store.db", "out.json"),
    *("s1/subagents/agent-a.meta.json", "ctxsim.toml", "pyproject.toml", "ctxsim.baseline.json"),
    *(".claude/settings.json", ".claude/agents/a.md", ".codex/config.toml", "ctxsim-export.json"),
]


@pytest.mark.parametrize("name", PIPES)
def test_a_pipe_or_a_link_to_itself_holds_nothing_up(session, monkeypatch, cli, name):
    folder = session.parent
    monkeypatch.chdir(folder)
    write(folder, [response(5, "c")], agent="a")
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for make in (os.mkfifo, lambda path: path.symlink_to(path)):
        make(folder / name)
        assert cli("report", session, "--json").json["totals"]["requests"] == 3
        assert cli("config", session).code == 0
        assert cli("check", session, "--max-cost-usd", 9).code in (0, 2)
        assert cli("check", folder).code == 2
        (folder / name).unlink()


@pytest.mark.parametrize("kind", ["claude", "codex", "copilot", "vscode", "printed"])
@pytest.mark.parametrize("error", [FileNotFoundError, PermissionError])
def test_a_file_that_goes_after_it_was_found_is_named(small_samples, monkeypatch, cli, kind, error):
    folder = max((small_samples / kind).iterdir())
    lost, real_open = max(folder.rglob("*.json*"), key=lambda f: f.stat().st_size), Path.open

    def failing_open(path, *arguments, **options):
        if path == lost:
            raise error(0, "Gone")
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", failing_open)
    assert lost.name in cli("report", folder, "--json").text
    assert cli("check", folder, "--max-cost-usd", 999).code == 2


def test_a_line_that_is_finished_while_we_read_counts_once(session, monkeypatch):
    first, second = session.read_bytes().splitlines(keepends=True)
    session.write_bytes(first + second[:50])
    real_decoded = batches._decoded

    def growing(*arguments):
        session.write_bytes(first + second)
        return real_decoded(*arguments)

    monkeypatch.setattr(batches, "_decoded", growing)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(session.parent.parent))
    (session.parent.parent / "projects").symlink_to(session.parent)
    during, after = ctxsim.report().totals, ctxsim.report().totals
    assert (during["requests"], during["skipped_lines"]) == (2, 0)
    assert after == during


@pytest.mark.parametrize("format", ["table", "json", "markdown", "csv"])
def test_a_folder_whose_name_is_not_utf_8(tmp_path, cli, format):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    write(folder, [response(0, "a"), response(9, "b")], cwd=None)
    (folder / "s.json").write_text('{"autoCompactWindow": 5}')
    settings = ["--settings", folder / "s.json"]
    for command in (
        ["report"],
        ["replay", *settings, "--html", folder / "page.html"],
        ["config", *settings],
        ["check", *settings, "--max-cost-usd", 9, "--junit", folder / "junit.xml"],
        ["export", "--out", tmp_path / "out", "--replace"],
    ):
        assert cli(*command, folder, "--format", format).code == 0, command
