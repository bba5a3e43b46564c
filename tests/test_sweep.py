from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxsim
from benchmarks.accuracy import options_of, truth
from ctxsim.analyze import compiled_code
from ctxsim.analyze.study import Study
from ctxsim.simulate.steps import context, loops, native, runner
from tests.test_replay_invariants import SETTINGS, traces
from tests.traces import HAIKU, conversation, loaded, subagent, turns

GRID = {
    "window": "recorded,100k,133k,200k,1M",
    "agent_window": "recorded,100k",
    "ttl": "5m,1h",
    "subagent_ttl": "recorded,1h",
}


def growing():
    return loaded(
        conversation(turns(*range(20_000, 200_000, 10_000))),
        subagent(turns(*range(10_000, 150_000, 10_000)), start=15),
    )


def assert_equal_totals(swept, replayed):
    assert {name: swept[name] for name in replayed} == pytest.approx(replayed, rel=1e-9)


def assert_equals_replay(trace, grid, **fixed):
    for row in ctxsim.sweep(trace, **grid, **fixed).to_dict()["rows"]:
        replayed = ctxsim.replay(trace, **row["settings"], **fixed)
        assert_equal_totals(row["totals"], replayed.simulated)
        assert row["is_comparable"] == (replayed.saving_usd is not None)


@pytest.fixture
def use_runner(monkeypatch):
    """Makes every later job run as plain Python, or compiled, as in a new process."""

    def use(*, compiled):
        for name in ("LOAD_FROM_ROWS", "COMPILE_FROM_ROWS"):
            monkeypatch.setattr(runner, name, 0 if compiled else 10**18)
        monkeypatch.setattr(runner.RUNNER, "_compiled", {})

    return use


@pytest.mark.parametrize(
    "recording", ["mixed/window-100k", "resume-fork/default", "thrash/agent-window-100k"]
)
def test_each_point_has_the_totals_of_its_replay(recordings, recording):
    assert_equals_replay(ctxsim.load(recordings / recording), GRID)


def test_so_it_has_with_filters_models_and_a_manual_compaction(recordings):
    trace = ctxsim.load(recordings / "mixed/default")
    assert_equals_replay(trace, {"window": "100k,1M", "percent": "10,50"}, subagents=True)
    assert_equals_replay(trace, {"model": "haiku,claude-haiku-4-5", "compact_at": "3,5"})


def test_so_it_has_on_public_logs(public_logs):
    grid = {"window": "100k,175k,1M", "ttl": "5m,1h", "idle_compact": "recorded,100k"}
    assert_equals_replay(ctxsim.load(public_logs / "real"), grid)


@settings(max_examples=40)
@given(traces(), st.lists(SETTINGS, min_size=1, max_size=6))
def test_any_scenarios_in_any_order_have_the_totals_of_their_replays(trace, each):
    study = Study(trace, {})
    base = study.scenario({})
    scenarios = [replace(study.scenario(options), config=base.config) for options in each]
    for scenario, totals in zip(scenarios, study.totals(scenarios), strict=True):
        assert_equal_totals(totals, study.replay(scenario).totals)


def test_agents_that_differ_only_in_name_or_spawner_each_follow_their_own_settings():
    work = turns(*range(10_000, 150_000, 10_000), gap=400)
    trace = loaded(
        conversation(turns(20_000, 30_000)),
        subagent(work, name="a1", agent_type="scout", start=1),
        subagent(work[:-3], name="a2", agent_type="critic", start=2),
        subagent(work, name="a3", agent_type="critic", parent="a1", start=3),
    )
    each = [
        {"agent_window": "scout=100k"},
        {"agent_window": "critic=100k"},
        {"agent_window": ["120k", "scout=auto"]},
        {"subagent_ttl": "scout=1h"},
        {"subagent_ttl": "critic=1h"},
        {"subagent_ttl": "1h"},
        {"model": "scout=sonnet"},
        {"model": "critic=sonnet"},
    ]
    study = Study(trace, {})
    config = study.scenario({}).config
    scenarios = [replace(study.scenario(options), config=config) for options in each]
    swept = study.totals(scenarios)
    for scenario, totals in zip(scenarios, swept, strict=True):
        assert_equal_totals(totals, study.replay(scenario).totals)
    assert len({round(totals["total_cost_usd"], 9) for totals in swept}) == len(each)


def test_compiled_loops_give_what_plain_python_gives(recordings, use_runner):
    trace = ctxsim.load(*(recordings / name / "default" for name in ("mixed", "resume-fork")))
    grid = GRID | {"percent": "recorded,5", "idle_compact": "100k"}
    results = []
    for compiled in (False, True):
        use_runner(compiled=compiled)
        replayed = ctxsim.replay(trace, window="100k", ttl="1h").requests.to_dicts()
        results.append((ctxsim.sweep(trace, **grid).totals, replayed))
        assert len(runner.RUNNER._compiled) == 2 * compiled
    assert results[0] == results[1]


def test_compiled_code_is_kept_where_it_can_be_and_never_run_torn(tmp_path, monkeypatch):
    (tmp_path / "install").write_text("a file, so nothing can be written below it")
    monkeypatch.setattr(compiled_code, "__file__", str(tmp_path / "install" / "module.py"))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "cache")
    shelf = compiled_code.CompiledCode()
    shelf["loop"] = b"code"
    assert shelf.get("loop") == b"code"
    (kept,) = (tmp_path / "cache").iterdir()
    kept.write_bytes(kept.read_bytes()[:-1])
    assert shelf.get("loop") is None
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "install")
    shelf["loop"] = b"code"
    assert shelf.get("loop") is None


def test_compiled_code_goes_by_another_name_once_a_constant_changes(monkeypatch):
    name = native.name_of(loops.replay, [])
    monkeypatch.setattr(context, "RAPID_WITHIN_TURNS", 4)
    assert native.name_of(loops.replay, []) != name


def test_recorded_settings_rank_as_their_truth_does(recordings):
    compared = 0
    for default in recordings.glob("*/default"):
        study = Study(ctxsim.load(default), {"reread_tokens": 0})
        finished = [r for r in default.parent.iterdir() if r.is_dir() and not truth(r).is_stopped]
        given = [{k: v for k, v in options_of(r).items() if v is not None} for r in finished]
        swept = study.totals([study.scenario(options) for options in given])
        costs = [
            (truth(r).cost_usd, t["total_cost_usd"]) for r, t in zip(finished, swept, strict=True)
        ]
        for (true_low, low), (true_high, high) in combinations(sorted(costs), 2):
            if true_high > 1.03 * true_low:
                compared += 1
                assert low < high, default
    assert compared > 30


@pytest.mark.parametrize(
    ("given", "windows"),
    [
        ("100k:200k:50k", [100_000, 150_000, 200_000]),
        ("100k:220k:50k, 1M", [100_000, 150_000, 200_000, 1_000_000]),
        ("100:200:50", [100_000, 150_000, 200_000]),
        ("100000:100500:500", [100_000, 100_500]),
        ("150,200,150k", [150_000, 200_000]),
        ("150,000,1,000,000", [150_000, 1_000_000]),
        (["100k", "auto"], [100_000, "auto"]),
        (range(100_000, 300_000, 100_000), [100_000, 200_000]),
    ],
)
def test_lists_and_ranges(given, windows):
    assert ctxsim.sweep(growing(), window=given).rows["window"].cast(str).to_list() == [
        str(window) for window in windows
    ]


def test_a_setting_can_vary_for_one_model_or_agent_type(cli, recordings):
    flags = ("--window", "300k", "--window", "haiku=200k", "--agent-window", "DOC-reader=100k,133k")
    rows = cli("sweep", recordings / "doc-reader/default", *flags, "--json").json["rows"]
    assert [row["totals"]["compactions"] for row in rows] == [4, 2]
    assert rows[1]["settings"] == {
        "window": {"": 300_000, HAIKU: 200_000},
        "agent_window": {"doc-reader": 133_000},
    }


def test_a_setting_that_stops_an_agent_is_not_the_cheapest(cli, recordings):
    run = cli("sweep", recordings / "thrash/default", "--agent-window", "100k,120k")
    assert "the cheapest is --agent-window 120k" in run.text
    assert run.out.count("stopped\n") == 1
    assert max(map(len, run.out.split("Next:")[0].splitlines())) <= 80


def test_no_saving_is_said_so():
    answer = ctxsim.sweep(loaded(conversation(turns(20_000, 30_000)))).answer
    assert answer.startswith("Of 16 settings, none is cheaper")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--window 100k:1M:1", "900,001 points, and the limit is 20,000"),
        ("--window 100k:1M:1k --percent 1:100:1", "90,100 points"),
        ("--window 200k:100k:10k", "--window: '200k:100k:10k' is not a range"),
        ("--window 100k:200k", "is not a range"),
        ("--window 100k:200k:0", "is not a range"),
        ("--window 100k,50k", "none under 100,000"),
        ("--window 100k,", "'' is not a window"),
        ("--ttl 5m,2h", "--ttl: '2h' is not one of 5m, 1h"),
        ("--ttl main=5m", "with no NAME="),
        ("--agent-window a=100k,b=200k", "one NAME=A,B per flag"),
        ("--agent-window scout=100k", "Known: doc-reader"),
    ],
)
def test_a_bad_grid_is_refused(cli, recordings, flags, message):
    run = cli("sweep", recordings / "doc-reader/default", *flags.split())
    assert (run.code, run.out) == (2, "")
    assert message in run.text
