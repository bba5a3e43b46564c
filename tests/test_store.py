"""The history store, as a user meets it."""

import os
import random
import shutil
import stat
import subprocess
import sys
import time
from pathlib import Path
from shutil import unpack_archive

import pytest

import ctxsim
from ctxsim.analyze.readers import claude
from ctxsim.analyze.store import entries, history, shelves
from tests.conftest import ROOT
from tests.transcripts import prompt, response, usage, write

DAY_S = 86_400
STORED_TOTALS = {
    "requests": 63,
    "compactions": 6,
    "cache_read_tokens": 1237777,
    "output_tokens": 11435,
}


@pytest.fixture(autouse=True)
def store(home, monkeypatch):
    monkeypatch.setenv("CTXSIM_HOME", str(home / "store"))
    return home / "store"


@pytest.fixture
def project(home):
    """Two sessions, ten days apart: s1 has 2 requests and a subagent's 1, and s2 has 1."""
    folder = home / ".claude/projects/demo"
    write(folder, [prompt(0, "SECRET"), response(1, "a"), response(DAY_S, "b")])
    write(folder, [response(2, "c")], agent="helper")
    write(folder, [response(10 * DAY_S, "d")], "s2", cwd="/home/dev/other")
    return folder


@pytest.fixture
def scanned(monkeypatch):
    """The files that were scanned, each with the offset that its scan began at."""
    found, scan_file = [], claude.scan_file

    def watched(file, earlier=None):
        found.append((file.name, earlier.offset if earlier else 0))
        return scan_file(file, earlier)

    monkeypatch.setattr(claude, "scan_file", watched)
    return found


def settle():
    time.sleep(entries._TICK_NS / 1e9)


def tables(**options):
    try:
        trace = ctxsim.load(**options).trace
    except ctxsim.InputError as error:
        return str(error)
    names = ("requests", "conversations", "tool_results", "client_totals", "problems")
    return {n: {k: v.tolist() for k, v in getattr(trace, n).columns().items()} for n in names}


def requests(**options):
    return ctxsim.report(**options).totals["requests"]


def stored_files(store):
    return {file: file.read_bytes() for file in store.rglob("*") if file.is_file()}


def append(file, records, session="s1"):
    with file.open("ab") as lines:
        lines.write(write(file.parents[3] / "draft", records, session).read_bytes())


def test_sessions_outlive_their_files(project, cli):
    flags = ("replay", "--ttl", "1h", "--json")
    before = cli(*flags).json
    shutil.rmtree(project.parent)
    assert cli(*flags).json["rows"] == before["rows"]
    assert "Includes 2 sessions whose files are gone" in cli("report").text


@pytest.mark.parametrize("command", ["report --by model", "replay --window 100k --ttl 1h"])
def test_a_run_with_nothing_new_says_the_same(recordings, home, cli, command):
    shutil.copytree(recordings / "mixed/default/projects", home / ".claude/projects")
    settle()
    first, second, fresh = (cli(*command.split(), "--json", *f) for f in ([], [], ["--no-store"]))
    assert first.json == second.json == fresh.json


def test_a_store_of_format_1_opens(store):
    """It holds one recording of each client, whose files are gone. It is never made again."""
    unpack_archive(ROOT / "fixtures/store-1.tar.xz", store, filter="data")
    totals = ctxsim.report(client="all").totals
    assert {name: totals[name] for name in STORED_TOTALS} == STORED_TOTALS
    assert ctxsim.replay(ttl="1h").recorded["compactions"] == 4


def test_lines_stored_after_the_snapshot_outlive_their_file(project, monkeypatch):
    monkeypatch.setattr(history, "_STALE_SHARE", 1)
    settle()
    assert requests() == 4
    append(project / "s1.jsonl", [response(DAY_S + 1, "e")])
    assert requests() == 5
    (project / "s1.jsonl").unlink()
    assert requests() == 5


def test_a_second_run_scans_only_new_lines(project, scanned):
    settle()
    requests()
    scanned.clear()
    size = (project / "s1.jsonl").stat().st_size
    append(project / "s1.jsonl", [response(DAY_S + 1, "e")])
    assert (requests(), scanned) == (5, [("s1.jsonl", size)])


def test_a_second_run_joins_again_only_the_session_that_changed(recordings, home, monkeypatch):
    projects = home / ".claude/projects"
    for name in ("long-main", "mixed"):
        source = recordings / name / "window-100k/projects"
        shutil.copytree(source, projects / name, copy_function=shutil.copy)
    settle()
    before, joined, assemble = ctxsim.report().totals, [], claude.assemble

    def watched(scans):
        joined.extend(scans)
        return assemble(joined)

    monkeypatch.setattr(claude, "assemble", watched)
    next(projects.glob("mixed/**/calls.jsonl.record")).touch()
    assert ctxsim.report().totals == before
    assert {Path(scan.source).relative_to(projects).parts[0] for scan in joined} == {"mixed"}


def test_a_meta_file_that_cannot_be_looked_at_does_not_cost_its_subagent(project):
    meta = next(project.rglob("agent-*.jsonl")).with_suffix(".meta.json")
    meta.symlink_to(meta)
    assert ctxsim.report().totals["requests"] == 4


def test_new_reader_code_reads_again_the_files_that_are_left(project, scanned, monkeypatch):
    settle()
    requests()
    scanned.clear()
    (project / "s2.jsonl").unlink()
    monkeypatch.setattr(shelves, "revision", lambda: 1)
    assert (requests(), sorted(scanned)) == (4, [("agent-helper.jsonl", 0), ("s1.jsonl", 0)])


def test_a_rewrite_is_seen_though_size_and_time_are_the_same(project):
    file = project / "s2.jsonl"
    settle()
    requests()
    before = file.stat()
    file.write_text(file.read_text().replace('"input_tokens": 100', '"input_tokens": 900'))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    settle()
    assert ctxsim.report().totals["input_tokens"] == 1_200


def test_a_meta_file_that_comes_later_is_read(project):
    settle()
    requests()
    (project / "s1/subagents/agent-helper.meta.json").write_text('{"agentType": "scout"}')
    settle()
    assert "scout" in tables()["conversations"]["agent_type"]


def test_a_file_that_cannot_be_read_keeps_its_history(project, monkeypatch):
    def refuse(scan, lines):
        raise OSError(5, "Input/output error")

    requests()
    append(project / "s1.jsonl", [response(DAY_S + 1, "e")])
    with monkeypatch.context() as patch:
        patch.setattr(claude.scanner, "_read_lines", refuse)
        assert requests() == 4
        assert "could not be read: Input/output error" in tables()["problems"]["cause"]
    assert requests() == 5


def test_a_path_and_no_store_neither_read_nor_write_it(project, store, cli):
    assert cli("report", project).code == cli("report", "--no-store").code == 0
    assert not store.exists()
    requests()
    (project / "s2.jsonl").unlink()
    assert (requests(trace=project), requests(no_store=True), requests()) == (3, 3, 4)


def test_another_profile_has_its_own_history_while_its_folder_exists(project, home, monkeypatch):
    requests()
    write(home / "work/projects/demo", [response(1, "z")], "s9")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "work"))
    assert requests() == 1
    shutil.rmtree(home / ".claude")
    assert requests() == 5


def test_the_store_is_private_and_holds_no_text(project, store):
    requests()
    assert {stat.S_IMODE(p.stat().st_mode) for p in [store, *store.rglob("*")]} == {0o600, 0o700}
    assert not any(b"SECRET" in content for content in stored_files(store).values())


def test_a_store_that_cannot_be_written_costs_one_line(project, store, cli):
    store.write_text("a file where the folder should be")
    done = cli("report", "--json")
    assert (done.code, done.json["totals"]["requests"], done.err.count("\n")) == (0, 4, 1)


def test_a_full_disk_loses_nothing(project, store, cli, monkeypatch):
    def refuse(path, target):
        raise OSError(28, "No space left on device")

    requests()
    before = stored_files(store)
    (project / "s2.jsonl").unlink()
    append(project / "s1.jsonl", [response(DAY_S + 1, "e")])
    monkeypatch.setattr(os, "replace", refuse)
    done = cli("report", "--json")
    assert (done.json["totals"]["requests"], done.err.count("No space")) == (5, 1)
    assert stored_files(store) == before


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:50], lambda b: b[:-1] + b"\xfe"])
def test_a_damaged_file_is_set_aside_and_named(project, store, cli, damage):
    settle()
    requests()
    settle()
    for file, content in stored_files(store).items():
        file.write_bytes(damage(content))
        done = cli("report", "--json")
        assert (done.json["totals"]["requests"], done.err.count(str(file))) == (4, 1)
        assert max((store / "damaged").iterdir()).read_bytes() == damage(content)
    shutil.rmtree(project)
    assert requests() == 4


def test_a_newer_format_is_refused(project, store, cli):
    (store / "history-2").mkdir(parents=True)
    done = cli("report")
    assert (done.code, stored_files(store)) == (2, {})
    assert "has format 2" in done.err
    assert cli("report", "--no-store").code == 0


def test_store_shows_what_it_holds(project, store, cli):
    assert cli("store", "--json").json["totals"]["sessions"] == 0
    requests()
    (project / "s2.jsonl").unlink()
    shown = cli("store", "--json").json
    assert shown["location"] == str(store)
    assert shown["totals"] == {"sessions": 2, "archived_sessions": 1, "requests": 4}


@pytest.mark.parametrize(
    ("flags", "left"),
    [
        ("--project other", 3),
        ("--session s1", 1),
        ("--until 2026-12-12", 1),
        ("--since 2026-12-12", 3),
        ("--until 2026-12-08 --timezone UTC", 4),  # s1 goes on the next day, so it stays whole
        ("--session s1 --dry-run", 4),
    ],
)
def test_forget(project, cli, flags, left):
    requests()
    shutil.rmtree(project)
    assert cli("store", "forget", *flags.split()).code == 0
    assert requests() == left


def test_forget_leaves_no_trace_and_needs_a_filter(project, store, cli):
    shutil.copy(project / "s2.jsonl", project.parent / "s2.jsonl")
    requests()
    assert cli("store", "forget").code == cli("store", "forget", "--project", "nope").code == 2
    assert "1 session still exist" in cli("store", "forget", "--project", "other").text
    assert not any(b"/home/dev/other" in content for content in stored_files(store).values())


@pytest.mark.parametrize("flags", [["--session", "s"], ["--session", "helper"], ["--until", ""]])
def test_forget_refuses_a_filter_that_would_take_more_than_it_names(project, cli, flags):
    requests()
    shutil.rmtree(project)
    assert cli("store", "forget", "--project", "demo", *flags).code == 2
    assert requests() == 4


def test_forgetting_a_session_keeps_its_fork(project, cli):
    copied = response(1, "a", forkedFrom={"sessionId": "s1"})
    write(project, [copied, response(5, "f", usage(7))], "fork")
    requests()
    shutil.rmtree(project)
    assert cli("store", "forget", "--session", "s1", "--json").json["requests_kept_as_copies"] == 1
    assert sorted(ctxsim.load().trace.requests.input_tokens) == [7, 100, 100]


def change(file, original, rng):
    """Gives the file's new name."""
    content, action = file.read_bytes(), rng.choice(["grow", "grow", "cut", "edit", "move"])
    if action == "move":
        target = file.with_name(f"{file.stem}x{file.suffix}")
        rng.choice([os.rename, shutil.copy])(file, target)
        file.unlink(missing_ok=True)
        return target
    if action == "grow":
        content += original[len(content) : len(content) + rng.randrange(len(original) + 1)]
    elif action == "cut":
        content = content[: rng.randrange(len(content) + 1)]
    else:
        content = original.replace(b'"output_tokens":', b'"output_tokens":1', rng.randrange(3))
    file.write_bytes(content)
    return file


@pytest.mark.parametrize("seed", range(6))
def test_any_sequence_of_changes_gives_what_a_fresh_read_gives(
    cases, recordings, home, monkeypatch, seed
):
    rng, projects = random.Random(seed), home / ".claude/projects"
    monkeypatch.setattr(history, "_STALE_SHARE", [0.02, 0.3, 1][seed % 3])
    folders = rng.sample(sorted(cases.glob("*/projects")), 8)
    for number, folder in enumerate([*folders, *recordings.glob("resume*/default/projects")]):
        shutil.copytree(folder, projects / str(number))
    originals = {file: file.read_bytes() for file in sorted(projects.rglob("*.jsonl"))}
    for _ in range(15):
        for file in rng.sample(sorted(originals), rng.randrange(4)):
            original = originals.pop(file)
            originals[change(file, original, rng)] = original
        if rng.random() < 0.8:
            settle()
        assert tables() == tables(no_store=True)
    last = tables()
    last["conversations"]["is_archived"] = [True] * len(last["conversations"]["id"])
    shutil.rmtree(projects)
    assert tables() == last


def test_eight_runs_at_once_lose_and_double_nothing(project):
    command = [sys.executable, "-m", "ctxsim", "report", "--jq", ".totals.requests"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    runs = [subprocess.Popen(command, cwd=ROOT, **pipes) for _ in range(8)]
    assert {run.communicate()[0] for run in runs} == {b"4\n"}
    shutil.rmtree(project)
    assert requests() == 4


KILLER = """
import os, random, shutil, signal, sys, time
from pathlib import Path
import ctxsim
from tests.transcripts import response, write

project, rng = Path(sys.argv[1]), random.Random(0)
ctxsim.load()
for round in range(200):
    # Each round adds a session and lengthens another. Every tenth, all the files go.
    write(project, [response(1, f"new-{round}")], f"new-{round}")
    write(project, [response(n, f"long-{n}") for n in range(round + 1)], "long")
    if not (child := os.fork()):
        while True:
            ctxsim.load()
            (project / "long.jsonl").touch()
    time.sleep(rng.random() * 0.03)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    if round % 10 == 9:
        assert len(ctxsim.load().trace.requests) == 4 + 2 * (round + 1)
        shutil.rmtree(project)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_two_hundred_kills_lose_and_double_nothing(project):
    done = subprocess.run([sys.executable, "-c", KILLER, project], cwd=ROOT, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert requests() == 404
