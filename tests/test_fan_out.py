"""Who waits for a shared prefix, and who pays for it."""

import json
import shutil
from itertools import permutations

import pytest

import ctxsim
from ctxsim import Agent, Main, Phase, Workload
from tests.conftest import unpack

# One request, whose response begins after 2 s and ends after 10 s.
QUICK = {"model": "claude-sonnet-5-5", "prefix_tokens": 10_000, "turns": 1, "output_tokens": 480}


def workflow(*phases, **agents):
    agents = {name: Agent(**QUICK | fields) for name, fields in (agents or {"a": {}}).items()}
    return Workload(main=Main(phases=[Phase(agents=phase) for phase in phases]), agents=agents)


def timeline(workload, **options):
    rows = ctxsim.synth(workload, **options).fan_out.rows
    return list(zip(rows["start_seconds"].round(1), rows["prefix"], strict=True))


def test_the_first_agent_goes_and_the_rest_wait_for_its_response():
    three = workflow({"a": 3})
    assert timeline(three) == [(0, "wrote"), (2, "read"), (2, "read")]
    assert timeline(three, stagger_ms=0) == [(0, "wrote")] * 3
    assert timeline(three, no_cache=True) == [(0, "uncached")] * 3
    assert timeline(three, env="DISABLE_PROMPT_CACHING=1") == [(0, "uncached")] * 3


def test_a_response_slower_than_the_stagger_makes_all_wait_and_all_pay():
    slow = workflow({"a": 2}, a={"first_byte_seconds": 8})
    assert timeline(slow) == [(0, "wrote"), (5, "wrote")]
    assert timeline(slow, stagger_ms=9_000) == [(0, "wrote"), (8, "read")]


def test_agents_queue_for_a_slot_and_wait_inside_it():
    four = workflow({"a": 4})
    assert timeline(four, max_concurrent=2) == [
        (0, "wrote"),
        (2, "read"),
        (10, "read"),
        (12, "read"),
    ]
    variable = "CLAUDE_CODE_WORKFLOW_MAX_CONCURRENT_AGENTS"
    assert timeline(four, env={variable: "2"}) == timeline(four, max_concurrent=2)
    assert timeline(four, env={variable: "300"}) == timeline(four)
    assert [start for start, _ in timeline(workflow({"a": 17}))][-2:] == [2, 10]


def test_a_later_phase_can_find_the_entry_expired():
    workload = workflow({"a": 1}, {"slow": 1}, {"a": 1}, a={}, slow={"output_tokens": 24_000})
    assert timeline(workload)[-1] == (412, "wrote")
    assert timeline(workload, subagent_ttl="1h")[-1] == (412, "read")


def test_a_queue_can_outlast_the_parents_cache():
    def parents_read(**options):
        requests = ctxsim.replay(trace, **options).requests
        return requests.filter(agent_type="main")["cache_read_tokens"][-1]

    trace = ctxsim.synth(workflow({"a": 40})).trace
    assert (parents_read(), parents_read(max_concurrent=1)) == (34_097, 0)


def test_compactions_lengthen_the_run():
    reader = {"turns": 6, "growth_tokens": "15k"}
    workload = workflow({"a": 2}, a=reader)

    def lasts(**options):
        return ctxsim.synth(workload, max_concurrent=1, **options).figures()["fan_out"][
            "run_seconds"
        ]

    # Each agent compacts once: 2 s to the first byte, and 3,000 tokens at 60 a second.
    assert lasts(agent_window="100k", summary_tokens=3_000) - lasts() == pytest.approx(104, abs=0.1)


def test_sharing_saves_the_write_rate_less_the_read_rate():
    figures = ctxsim.synth(workflow({"a": 5})).figures()["fan_out"]
    assert (figures["wrote_prefix"], figures["read_prefix"]) == (1, 4)
    assert figures["sharing_saved_usd"] == pytest.approx(4 * 10_000 * (2.5 - 0.1) / 1e6)


@pytest.mark.parametrize(
    ("fields", "keys"),
    [
        ({}, []),
        ({"model": "haiku"}, ["model"]),
        ({"effort": "low"}, ["effort"]),
        ({"type": "other"}, ["agent type"]),
        ({"tools": ["Read"]}, ["tools"]),
        ({"schema": "findings"}, ["output schema"]),
        ({"worktree": True}, ["working directory"]),
    ],
)
def test_each_of_six_keys_splits_a_group(fields, keys):
    workload = workflow({"a": 1, "b": 1}, a={}, b={"type": "a"} | fields)
    figures = ctxsim.synth(workload).figures()["fan_out"]
    assert (figures["split_by"], figures["wrote_prefix"]) == (keys, 1 + len(keys))


@pytest.mark.parametrize(
    ("count", "prefix_tokens", "warns"),
    [(25, 10_000, False), (26, 10_000, True), (10, 143_700, False), (10, 143_701, True)],
)
def test_the_large_workflow_warning(count, prefix_tokens, warns):
    workload = workflow({"a": count}, a={"prefix_tokens": prefix_tokens})
    assert ctxsim.synth(workload).figures()["fan_out"]["large_workflow_warning"] is warns


def test_a_long_read_is_priced_whole_in_a_window_and_split():
    def reader_usd(**options):
        rows = ctxsim.synth("doc-reader", **options).rows
        return rows.filter(agent_type="doc-reader")["total_cost_usd"].item()

    found = ctxsim.synth("doc-reader").fan_out.long_read
    assert found["whole"]["cost_usd"] == pytest.approx(reader_usd())
    window = found["window"]
    assert window["cost_usd"] == pytest.approx(reader_usd(agent_window=window["window"]))
    assert (found["split"]["agents"], found["split"]["over_100k"]) == (3, 0)
    halves = ctxsim.synth("doc-reader", split=2).fan_out.long_read["split"]
    # The first six steps, each with the 120 tokens that asked for it.
    assert halves["max_prompt"] == 1_950 + 122_600 + 6 * 120


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The real client running one workflow script under five settings."""
    return unpack("workflow", tmp_path_factory)


def outcomes(recording, replay):
    """By the name that the script gave each agent."""
    jobs = json.loads((recording / "truth.json").read_text())["agents"]
    return {
        job: row["prefix"]
        for row in replay.fan_out.rows.iter_rows(named=True)
        for job, facts in jobs.items()
        if row["agent"] in facts["transcript"]
    }


def true_outcomes(recording):
    calls = map(json.loads, (recording / "ledger.jsonl").read_text().splitlines())
    return {
        call["agent"]: "read" if call["usage"]["cache_read_input_tokens"] else "wrote"
        for call in calls
        if call.get("step") == 0 and call["agent"] != "main"
    }


def test_each_recorded_workflow_predicts_the_others(recorded):
    pairs = list(permutations(sorted(recorded.iterdir()), 2))
    assert len(pairs) == 20
    for source, target in pairs:
        env = json.loads((target / "setting.json").read_text())["env"]
        replay = ctxsim.replay(source, env=env, settings="{}")
        predicted, true = outcomes(source, replay), true_outcomes(target)
        true_usd = json.loads((target / "truth.json").read_text())["total"]["all"]["cost_usd"]
        assert replay.simulated["total_cost_usd"] == pytest.approx(true_usd, rel=0.002)
        assert predicted == true, (source.name, target.name)


def test_the_pace_that_was_in_force_changes_nothing(recorded):
    for recording in recorded.iterdir():
        env = json.loads((recording / "setting.json").read_text())["env"]
        assert not any(ctxsim.replay(recording, env=env).delta.values())


def test_without_the_runs_own_file_the_stagger_is_still_replayed(recorded, tmp_path):
    copy = shutil.copytree(recorded / "stagger-0", tmp_path / "copy")
    next(copy.glob("projects/*/*/workflows/*.json")).write_text("cut short")
    assert ctxsim.replay(copy, stagger_ms=5_000).figures()["fan_out"]["read_prefix"] == 4


def test_a_sweep_is_paced_as_a_replay_is(recorded):
    options = {"stagger_ms": 5_000, "max_concurrent": 2}
    source = recorded / "stagger-0"
    swept = ctxsim.sweep(source, subagent_ttl="5m,1h", **options).to_dict()["rows"]
    assert [row["totals"]["cache_read_tokens"] for row in swept] == [
        ctxsim.replay(source, subagent_ttl=ttl, **options).simulated["cache_read_tokens"]
        for ttl in ("5m", "1h")
    ]
