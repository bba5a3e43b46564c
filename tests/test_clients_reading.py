"""Reading the logs of Codex, Copilot CLI and VS Code."""

import json
import shutil
from contextlib import closing

import pytest

import ctxsim
from ctxsim.analyze.readers.packed import zstd
from tests import client_logs as logs
from tests.client_logs import LATER_THREAD, THREAD, line, step, steps, task, token_count, usage


def assert_totals(path, expected):
    totals = dict(ctxsim.report(path).totals)
    totals["cache_write_tokens"] = totals["cache_write_5m_tokens"] + totals["cache_write_1h_tokens"]
    names = expected.keys() - {"source", "complete", "logged_usd"}
    assert {name: totals[name] for name in names} == {name: expected[name] for name in names}, path
    assert totals["skipped_lines"] == 0


def prompts(path):
    return ctxsim.load(path).requests["prompt_tokens"].to_list()


def test_every_recording_reads_as_its_log_allows(client_recordings):
    truths = sorted(client_recordings.glob("*/*/*/truth.json"))
    assert len(truths) == 16
    for truth in truths:
        assert_totals(truth.parent, json.loads(truth.read_text())["in_log"])


@pytest.mark.parametrize("client", ["codex", "copilot"])
def test_public_logs(public_logs, client):
    expected = json.loads((public_logs / client / "expected.json").read_text())
    assert_totals(public_logs / client / "home", expected["total"])
    for file, totals in expected["files"].items():
        assert_totals(public_logs / client / file, totals)


# Codex


def test_a_repeated_count_and_the_size_after_a_compaction_are_no_requests(tmp_path):
    repeat, size = token_count(usage(2_000, 1_000), 2_000), token_count(usage(0), 9)
    logs.rollout(tmp_path, [*task(), *steps(1_000, 2_000), repeat, size])
    calls = ctxsim.load(tmp_path).requests
    assert calls.select("input_tokens", "cache_read_tokens").rows() == [(1_000, 0), (1_000, 1_000)]


def test_a_fork_counts_only_its_own_requests_and_goes_on_from_the_original(tmp_path):
    history = [*task(), *steps(10_000, 20_000)]
    logs.rollout(tmp_path, history)
    own = [*task(LATER_THREAD), *step(21_000, 20_000)]
    logs.rollout(tmp_path, [*history, *own], LATER_THREAD, start=60, forked_from_id=THREAD)
    trace = ctxsim.load(tmp_path).trace
    assert trace.requests.prompt_tokens.tolist() == [10_000, 20_000, 21_000]
    assert trace.conversations.continues_key.tolist() == [0, trace.requests.key[1]]


def test_a_subagent_belongs_to_its_parents_session(tmp_path):
    logs.rollout(tmp_path, [*task(), *step(1_000)])
    source = {"subagent": {"thread_spawn": {"parent_thread_id": THREAD, "agent_role": "explorer"}}}
    logs.rollout(tmp_path, [*task(), *step(2_000)], LATER_THREAD, start=3, source=source)
    who = ctxsim.load(tmp_path).conversations.select("session", "agent_type")
    assert who.rows() == [(THREAD, "main"), (THREAD, "explorer")]


def test_archived_and_packed_copies_count_once(home):
    file = logs.rollout(home / ".codex" / "sessions", [*task(), *steps(1_000, 2_000)])
    packed = home / ".codex" / "archived_sessions" / f"{file.name}.zst"
    packed.parent.mkdir()
    packed.write_bytes(zstd.compress(file.read_bytes()))
    assert prompts(packed) == prompts(home) == [1_000, 2_000]
    assert ctxsim.report().totals["requests"] == 2


def test_a_damaged_pack_is_named(tmp_path, cli):
    (tmp_path / "rollout-1.jsonl.zst").write_bytes(b"not zstd")
    assert "rollout-1.jsonl.zst: could not be read: it is not zstd" in cli("report", tmp_path).text


def test_compact_typed_by_hand_is_told_from_an_automatic_one(tmp_path):
    compacted, done = line("compacted", message=""), line("event_msg", type="task_complete")
    by_hand = [task()[0], compacted, done]
    logs.rollout(tmp_path, [*task(), *step(9_000), compacted, *step(3_000), done, *by_hand])
    assert ctxsim.load(tmp_path).compactions["cause"].to_list() == ["auto", "manual"]


def test_a_renamed_rollout_as_an_editor_saved_it(tmp_path):
    text = logs.rollout(tmp_path / "a", [*task(), *steps(1_000, 2_000)]).read_text()
    (tmp_path / "run.jsonl").write_text("\ufeff" + text.replace("\n", "\r\n\r\n").rstrip())
    assert prompts(tmp_path / "run.jsonl") == [1_000, 2_000]
    assert ctxsim.load(tmp_path / "run.jsonl").problems.is_empty()


def test_a_bad_count_or_a_torn_line_is_a_problem_that_quotes_nothing(tmp_path):
    unknown = line("new_kind", model={"secret": 1})
    file = logs.rollout(tmp_path, [*task(), *step(1_000), token_count(usage(-5), 1), unknown])
    file.write_text(file.read_text() + '{"secret": ')
    assert ctxsim.load(file).problems.select("line", "cause").rows() == [
        (8, "payload.info.last_token_usage.input_tokens has an unexpected value"),
        (10, "not valid JSON, or cut short"),
    ]


# Copilot


def test_the_database_is_read_with_its_write_ahead_log_and_left_as_it_was(tmp_path):
    folder, live = tmp_path / ".copilot", tmp_path / "live"
    file = logs.events(folder, [*logs.response(1), *logs.response(2)], version="1.0.78")
    live.mkdir()
    with closing(logs.database(live, [("s1", 3, 1_000), ("s1", 7, 2_000), ("s2", 9, 500)])):
        for name in ("session-store.db", "session-store.db-wal"):
            shutil.copy(live / name, folder)
    before = {path: path.read_bytes() for path in folder.glob("*.db*")}
    assert prompts(folder) == [1_000, 2_000, 500]
    assert prompts(file) == [1_000, 2_000]
    assert {path: path.read_bytes() for path in folder.glob("*.db*")} == before


def test_the_last_shutdown_stands_for_all_and_later_work_makes_it_a_floor(tmp_path):
    first, second = logs.shutdown(1, 1_000), logs.shutdown(2, 3_000, totalNanoAiu=9e8)
    lines = [*logs.response(1), first, *logs.response(2), second, *logs.response(3)]
    report = ctxsim.report(logs.events(tmp_path, lines, version="1.0.68"))
    totals = report.totals
    assert (totals["requests"], totals["input_tokens"], totals["max_prompt"]) == (2, 3_000, None)
    assert "at least $0.0090" in report.answer
    assert report.to_dict()["client_totals"][0]["client_cost_usd"] == pytest.approx(0.009)


def test_a_session_resumed_by_a_newer_client_counts_each_request_once(tmp_path):
    lines = [*logs.response(1), *logs.response(2, 2_000), logs.shutdown(2, 3_000)]
    logs.events(tmp_path, lines, version="1.0.68")
    assert prompts(tmp_path) == [None, 2_000]
    assert ctxsim.report(tmp_path).totals["requests"] == 2


@pytest.mark.parametrize(
    ("third", "expected"), [(90_000, [80_000, 90_000, 81_000]), (9_000, [80_000, 81_000, 9_000])]
)
def test_a_summary_stands_before_the_first_prompt_that_it_shrank(tmp_path, third, expected):
    """It ends while the last request is out, or was waited for."""
    used = {"inputTokens": 81_000, "outputTokens": 2_000}
    done = logs.event("session.compaction_complete", success=True, compactionTokensUsed=used)
    first, second = logs.response(1, 80_000), logs.response(2, third)
    start = logs.event("session.compaction_start")
    logs.events(tmp_path, [first[0], start, *first[1:], second[0], done, *second[1:]])
    rows = ctxsim.load(tmp_path).trace.requests
    assert rows.prompt_tokens.tolist() == expected
    assert rows.overlapped_turns.max() == expected.index(81_000)


def test_a_session_that_made_no_request_hides_nothing(tmp_path):
    logs.events(tmp_path, logs.responses(1_000))
    logs.events(tmp_path, [logs.event("session.shutdown")], "s2", "1.0.78")
    assert ctxsim.report(tmp_path).totals["max_prompt"] == 1_000


# The editors


def debug_log(folder, name, sid, *requests):
    entries = [
        {"ts": 1_799_053_200_000 + 9_000 * n, "dur": 900, "sid": sid, "spanId": f"{sid}{n}"}
        | {"type": "llm_request", "attrs": {"model": "gpt-5.5", "outputTokens": 10, **attrs}}
        for n, attrs in enumerate(requests)
    ]
    return logs.write(folder / "debug-logs" / "s1" / name, entries)


def test_vs_codes_debug_log(tmp_path):
    turn = {"debugName": "panel/editAgent", "inputTokens": 9_000, "cachedTokens": 8_000}
    summary = turn | {"debugName": "summarizeConversationHistory-full"}
    main = debug_log(tmp_path, "main.jsonl", "s1", turn, summary, turn | {"inputTokens": 8_500})
    debug_log(tmp_path, "runSubagent-Explore-c1.jsonl", "c1", turn)
    report = ctxsim.report(main, by="agent-type")
    assert report.rows.select("agent_type", "input_tokens", "compactions").rows() == [
        ("main", 2_500, 1),
        ("Explore", 1_000, 0),
    ]
    assert "logs no cache writes" in " ".join(report.notes)


def test_a_debug_log_with_no_cache_counts_is_not_priced(tmp_path, cli):
    debug_log(tmp_path, "main.jsonl", "s1", {"inputTokens": 9_000}, {"inputTokens": 9_500})
    assert "before VS Code logged cached tokens" in cli("report", tmp_path).text


@pytest.mark.parametrize(
    "name", ["chatSessions/a.json", "chatSessions/a.jsonl", ".vs/App/copilot-chat/1f/sessions/a"]
)
def test_a_chat_session_file_holds_too_little(tmp_path, cli, name):
    finished = cli("replay", logs.write(tmp_path / name, [{"requests": []}]))
    assert finished.code == 2
    assert "holds too little" in finished.text


# Which client


@pytest.fixture
def two_clients(home):
    logs.rollout(home / ".codex" / "sessions", [*task(), *steps(1_000, 2_000)])
    logs.events(home / ".copilot", logs.responses(5_000))
    return home


def test_the_first_client_found_is_read_and_the_others_are_mentioned(two_clients, cli):
    assert cli("report", "--json").json["totals"]["requests"] == 2
    assert "For those of Copilot CLI, add --client copilot|all" in cli("report").text
    assert cli("report", "--client", "Copilot", "--json").json["totals"]["requests"] == 1


def test_claude_code_is_the_default(two_clients, recordings, cli):
    shutil.copytree(recordings / "doc-reader" / "default", two_clients / ".claude")
    rows = cli("report", "--by", "client", "--json").json["rows"]
    assert [row["client"] for row in rows] == ["claude"]
    rows = cli("report", "--client", "all", "--by", "client", "--json").json["rows"]
    assert sorted(row["client"] for row in rows) == ["claude", "codex", "copilot"]


def test_check_and_export_take_the_client(two_clients, cli, tmp_path):
    assert cli("check", "--max-prompt", "3k").code == 0
    assert cli("check", "--max-prompt", "3k", "--client", "copilot").code == 1
    assert cli("export", "--client", "all", "--out", tmp_path).code == 0
    assert sorted(prompts(tmp_path)) == [1_000, 2_000, 5_000]


def test_one_replay_applies_one_clients_settings(two_clients, cli):
    assert "Choose with --client codex|copilot" in cli("replay", two_clients).text
    chosen = cli("replay", two_clients, "--client", "codex", "--compact-limit", "50k", "--json")
    assert chosen.json["simulated"]["requests"] == 2
    assert "not from claude" in cli("report", two_clients, "--client", "claude").text


@pytest.mark.parametrize(
    "recording",
    [
        "codex/subagent/limit-40000",
        "codex/short-local-summary/limit-40000",
        "copilot/read-docs/max-prompt-100000-slow-summary",
        "copilot/three-turns-1.0.78/max-prompt-64000",
    ],
)
def test_the_store_follows_a_growing_log_and_outlives_it(client_recordings, home, recording):
    source = client_recordings / recording / "home"
    shutil.copytree(source, home, dirs_exist_ok=True)
    whole = {file: file.read_bytes() for file in home.rglob("*.jsonl")}
    for tenths in range(3, 11):
        for file, content in whole.items():
            file.write_bytes(content[: len(content) * tenths // 10])
        assert ctxsim.report().totals == pytest.approx(ctxsim.report(no_store=True).totals)
    for file in whole:
        file.unlink()
    assert ctxsim.report().totals == pytest.approx(ctxsim.report(source).totals)
    assert not any(
        b"lorem ipsum dolor" in f.read_bytes()
        for f in home.glob("**/history-*/*/*/*")
        if f.is_file()
    )
