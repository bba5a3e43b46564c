"""Sonnet 4.5 costs $3 per million tokens uncached, $0.30 read, $3.75 for 5m and $6 for 1h."""

import json

import pytest

import ctxsim
from tests.transcripts import boundary, prompt, response, result, usage, write

WRITE_LESS_READ = (3.75 - 0.30) / 1e6


def turns(*steps, name="m"):
    """Each step is (second, read, written), and may add fields of the response."""
    records = []
    for number, (second, read, written, *fields) in enumerate(steps):
        counts = usage(read=read, written=written, output=10)
        records += [prompt(second), response(second + 1, f"{name}{number}", counts, **dict(fields))]
    return records


def explained(folder, records, **options):
    return ctxsim.explain(write(folder, records), **options).to_dict()


def pick(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


@pytest.mark.parametrize(
    ("cached", "read", "missed"),
    [
        (20_000, 18_001, []),
        (20_000, 18_000, [(2_000,)]),
        (80_000, 76_000, []),
        (80_000, 75_999, [(4_001,)]),
    ],
    ids=["1,999 tokens", "2,000 tokens", "5%", "over 5%"],
)
def test_a_miss_is_over_5_percent_and_at_least_2000_tokens(tmp_path, cached, read, missed):
    found = explained(tmp_path, turns((0, 0, cached), (10, read, cached + 500 - read)))
    assert pick(found["misses"], "tokens") == missed


def test_an_expiry_has_a_price_and_a_remedy_only_within_the_hour(tmp_path):
    found = explained(tmp_path, turns((0, 0, 50_000), (600, 0, 51_000), (5_000, 0, 52_000)))
    assert pick(found["misses"], "request", "cause", "miss_usd", "avoided_by") == [
        (3, "expiry", pytest.approx(51_000 * WRITE_LESS_READ), ""),
        (2, "expiry", pytest.approx(50_000 * WRITE_LESS_READ), "promptCacheTtl 1h"),
    ]
    at_1h_usd = (103_000 * 6 + 50_000 * 0.30) / 1e6
    (remedy,) = found["remedies"]
    assert remedy["change_usd"] == pytest.approx(at_1h_usd - 153_000 * 3.75 / 1e6)


@pytest.mark.parametrize(
    ("logged", "model", "second", "cause"),
    [
        (None, "claude-sonnet-4-5", 10, "unknown"),
        (None, "claude-opus-4-6", 600, "model_switch"),
        ("tools_changed", "claude-sonnet-4-5", 10, "tools_changed"),
        ("system_changed", "claude-sonnet-4-5", 600, "system_changed"),
        ("messages_changed", "claude-sonnet-4-5", 10, "history_changed"),
    ],
)
def test_a_miss_that_no_ttl_avoids(tmp_path, logged, model, second, cause):
    records = turns((0, 0, 50_000), (second, 0, 51_000, ("model", model)))
    records[-1]["message"]["diagnostics"] = {"cache_miss_reason": {"type": logged}}
    found = explained(tmp_path, records)
    assert pick(found["misses"], "cause", "avoided_by") == [(cause, "")]
    assert found["remedies"] == []


@pytest.mark.parametrize(
    ("agent_type", "setting"),
    [("scout", "cacheTtl 1h for scout"), ("Explore", "subagentPromptCacheTtl 1h")],
)
def test_a_subagents_misses_count(tmp_path, agent_type, setting):
    file = write(tmp_path, turns((0, 0, 5_000)))
    steps = turns((5, 0, 30_000, ("attributionAgent", agent_type)), (700, 0, 31_000), name="s")
    write(tmp_path, steps, agent="a1")
    misses = ctxsim.explain(file).misses
    assert misses["agent", "avoided_by"].rows() == [("a1", setting)]


def reading(*later):
    """A Read of 40,000 tokens takes the prompt from 70,000 to 110,010."""
    return [
        prompt(0),
        response(1, "a", usage(written=70_000, output=10), calls=[("t", "Read", {})]),
        result(2, "t", "SECRET" * 20_000),
        response(3, "b", usage(read=70_000, written=40_010, output=10)),
        *later,
    ]


def test_a_result_is_written_once_then_read_and_written_again_on_a_miss(tmp_path):
    found = explained(tmp_path, reading(*turns((10, 110_010, 100), (900, 0, 110_200))))
    assert pick(found["tool_results"], "tool", "tokens", "requests", "carrying_usd") == [
        ("Read", 40_000, 3, pytest.approx(40_000 * (3.75 + 0.30 + 3.75) / 1e6))
    ]
    assert pick(found["crossings"], "request", "tool", "tool_tokens") == [(2, "Read", 40_000)]
    assert "SECRET" not in json.dumps(found)


def test_a_compaction_ends_the_carrying_and_is_counted_apart(tmp_path):
    later = [boundary(20, "manual"), *turns((30, 10_000, 8_000), (40, 18_000, 100))]
    found = explained(tmp_path, reading(*later))
    assert pick(found["tool_results"], "requests") == [(2,)]  # its own turn and the summary call
    assert pick(found["misses"], "cause", "tokens", "avoided_by") == [("compaction", 8_000, "")]
    assert (found["summary"]["misses"], found["summary"]["rebuilds"]) == (0, 1)


def test_no_price_is_unknown_and_not_zero(tmp_path, cli):
    steps = [(second, 0, 50_000, ("model", "local")) for second in (0, 600)]
    file = write(tmp_path, turns(*steps))
    assert cli("explain", file, "--json").json["misses"][0]["miss_usd"] is None
    assert "$" not in cli("explain", file).out


@pytest.mark.parametrize(
    ("arguments", "agents"),
    [
        ((), {"beef02", "a77"}),
        (("cafe",), {"cafe01"}),
        (("agent-a7",), {"a77"}),
        (("--last", 1), {"a77"}),
        (("--all",), {"cafe01", "beef02", "a77"}),
        (("--since", "2026-01-01"), {"cafe01", "beef02", "a77"}),
        (("--latest", "--agent-type", "main"), {"beef02"}),
    ],
)
def test_choosing(home, cli, arguments, agents):
    project = home / ".claude" / "projects" / "demo"
    write(project, turns((0, 0, 9_000), name="x"), "cafe01")
    write(project, turns((100, 0, 9_000), name="y"), "beef02")
    write(project, turns((200, 0, 9_000), name="z"), "beef02", "a77")
    lines = cli("explain", *arguments, "--format", "csv").out.splitlines()
    assert {line.split(",")[2] for line in lines[1:]} == agents
    assert cli("explain", *arguments).code == 0


def test_an_unknown_id_and_an_empty_selection(tmp_path, cli):
    file = write(tmp_path, turns((0, 0, 9_000)))
    assert "starts with 'dead'" in cli("explain", file, "dead").err
    assert "No requests" in cli("explain", file, "--latest", "--since", "2099-01-01").out
    assert cli("explain", file, "--since", "2099-01-01", "--json").json["misses"] == []


def test_600_requests_fit_one_screen_and_full_lists_them_all(tmp_path, cli):
    steps = [(400 * i, 0, 20_000 + 200 * i) for i in range(600)]
    file = write(tmp_path, turns(*steps))
    lines = cli("explain", file).out.splitlines()
    assert len(lines) <= 45
    assert max(map(len, lines[:-1])) <= 80  # the last is a command, which is never wrapped
    assert "over 100K" in "".join(line for line in lines if line.startswith("402 "))
    assert cli("explain", file, "--full").out.count("expiry") == 2 * 599


def test_the_remedy_matches_the_recording_made_with_it(recordings):
    def cost(setting):
        return ctxsim.report(recordings / "idle-gaps" / setting).totals["total_cost_usd"]

    found = ctxsim.explain(recordings / "idle-gaps" / "default")
    assert found.misses["avoided_by"].to_list().count("promptCacheTtl 1h") == 3
    assert found.remedies[0].change_usd == pytest.approx(
        cost("main-ttl-1h") - cost("default"), rel=0.01
    )
    assert len(ctxsim.explain(recordings / "idle-gaps" / "main-ttl-1h").misses) == 1


def test_the_replay_stands_beside_the_recording(recordings, cli):
    folder = recordings / "doc-reader" / "default"
    timeline = ctxsim.explain(folder, agent_window="100k").timeline
    costs = dict(timeline["side", "cost_usd"].group_by("side").sum().rows())
    replay = ctxsim.replay(folder, agent_window="100k")
    assert costs["recorded"] == pytest.approx(replay.recorded["total_cost_usd"])
    assert costs["replayed"] == pytest.approx(replay.simulated["total_cost_usd"])
    text = cli("explain", folder, "--agent-window", "100k").text
    assert "Compactions 0 4" in text
    assert "Request 6 went over 100K with a result of 18K tokens from Read." in text


def test_many_sessions_are_summed(tmp_path, cli):
    write(tmp_path, reading(), "s1")
    write(tmp_path, turns((0, 0, 40_000), (600, 0, 41_000)), "s2")
    text = cli("explain", tmp_path, "--ttl", "1h").text
    assert "expiry 1 40K $0.138 $0.00" in text
    assert "Read 1 40K $0.150 $0.240" in text


def test_every_hard_case_renders(cases, cli):
    for case in sorted(cases.glob("*/projects")):
        assert cli("explain", case, "--latest").code == 0, case
        assert cli("explain", case, "--window", "100k", "--json").json["sessions"], case


def test_a_larger_window_avoids_rebuilds_but_can_cost_more(recordings, cli):
    folder = recordings / "doc-reader" / "agent-window-100k"
    (remedy,) = cli("explain", folder, "--json").json["remedies"]
    assert (remedy["avoided"], remedy["is_estimate"]) == (4, True)
    assert remedy["change_usd"] == pytest.approx(0.2194 - 0.1052, rel=0.03)  # both recorded
