"""Workloads small enough to work by hand, the presets, and what the recordings bear out."""

import json
from pathlib import Path

import pytest

import ctxsim
from benchmarks.accuracy import options_of
from ctxsim import Agent, Distribution, Main, Spawn, Workload
from ctxsim.analyze.workloads.presets import presets

WORKLOADS = Path(__file__).parent.parent / "fixtures" / "workloads"
PLAIN = {
    "prefix_tokens": 5_000,
    "opening_tokens": 1_000,
    "prompt_tokens": 100,
    "growth_tokens": 2_000,
    "output_tokens": 60,
}


def column(workload, name, **options):
    return ctxsim.synth(workload, **options).trace.requests[name].to_list()


def seconds(workload):
    started = column(workload, "started")
    return [(time - started[0]).total_seconds() for time in started]


def test_each_prompt_holds_the_last_one_its_answer_and_the_growth():
    workload = Workload(main=Main(**PLAIN, turns=3))
    assert column(workload, "prompt_tokens") == [6_100, 8_160, 10_220]
    # All but the 3 tokens after the last breakpoint is cached.
    assert column(workload, "cache_read_tokens") == [0, 6_097, 8_157]
    # 2 s to the first byte, 60 tokens at 60 a second, and 1 s in the tool.
    assert seconds(workload) == [0, 4, 8]


def test_a_break_past_the_ttl_writes_everything_again():
    workload = Workload(main=Main(**PLAIN, prompts=3, turns=1, idle_seconds=["4m", "6m"]))
    assert column(workload, "cache_read_tokens") == [0, 6_097, 0]
    assert column(workload, "cache_read_tokens", ttl="1h") == [0, 6_097, 6_257]
    assert column(workload, "cache_read_tokens", billing="subscription") == [0, 6_097, 6_257]


def test_a_miss_reads_only_the_prefix():
    workload = Workload(main=Main(**PLAIN, turns=3, miss_share=1))
    assert column(workload, "cache_read_tokens") == [0, 5_000, 5_000]


def test_a_parent_waits_for_its_subagents_and_hears_their_answers():
    workload = Workload(
        main=Main(**PLAIN, spawns=[Spawn(agent="scout", count=2)]),
        agents={"scout": Agent(**PLAIN, turns=1)},
    )
    assert column(workload, "prompt_tokens") == [6_100, 8_160 + 2 * 60, 6_100, 6_100]
    assert seconds(workload) == [0, 9, 3, 6]
    assert column(workload, "cache_read_tokens")[2:] == [0, 5_000]


def test_a_parent_does_not_wait_for_a_background_agent():
    spawns = [Spawn(agent="scout", background=True)]
    workload = Workload(main=Main(**PLAIN, spawns=spawns), agents={"scout": Agent(**PLAIN)})
    assert seconds(workload)[:3] == [0, 4, 3]


def test_a_fork_goes_on_from_its_parent_and_reads_its_cache():
    workload = Workload(
        main=Main(**PLAIN, model="opus", turns=3, spawns=[Spawn(agent="aside", after_turn=2)]),
        agents={"aside": Agent(fork=True, turns=1, prompt_tokens=40)},
    )
    fork = ctxsim.synth(workload).trace.requests.row(-1, named=True)
    assert (fork["prompt_tokens"], fork["cache_read_tokens"]) == (8_160 + 60 + 40, 8_157)
    assert fork["model"] == "claude-opus-5-6"


def test_a_list_runs_on_through_the_conversations_of_a_type():
    workload = Workload(main=Main(sessions=2, turns=2, output_tokens=[1, 2, 3]))
    assert column(workload, "output_tokens") == [1, 2, 3, 1]


def test_a_profile_is_stretched_over_the_conversation():
    main = Main(**PLAIN | {"output_tokens": 0}, turns=5, growth_profile=[2, 0.5])
    assert column(Workload(main=main), "prompt_tokens") == [6_100, 10_100, 14_100, 15_100, 16_100]


def test_distributions_have_the_shape_asked_for():
    def drawn(distribution):
        main = Main(turns=1, sessions=3_000, output_tokens=distribution)
        return sorted(column(Workload(main=main), "output_tokens"))

    heavy = drawn(Distribution(median=600, p90="3k", max="20k"))
    assert heavy[1_500] == pytest.approx(600, rel=0.1)
    assert heavy[2_700] == pytest.approx(3_000, rel=0.1)
    assert heavy[-1] == 20_000
    even = drawn(Distribution(min=1, max=3))
    assert [even.count(value) for value in (1, 2, 3)] == pytest.approx([1_000] * 3, rel=0.1)
    assert drawn(Distribution(one_of=[1, 5, 5])) == [1] * 1_000 + [5] * 2_000


def test_a_seed_gives_the_same_run_on_every_machine_and_another_seed_another():
    totals = ctxsim.synth("ci-review").totals
    assert (totals["requests"], totals["max_prompt"]) == (1_028, 249_022)
    assert ctxsim.synth("ci-review", seed=1).totals != totals


@pytest.mark.parametrize(
    ("model", "compactions"), [("claude-sonnet-4-6", 1), ("claude-sonnet-4-6[1m]", 0)]
)
def test_a_long_draft_is_not_taken_for_a_run_with_the_long_context(model, compactions):
    main = Main(**PLAIN | {"growth_tokens": 20_000}, model=model, turns=12)
    assert ctxsim.synth(Workload(main=main)).totals["compactions"] == compactions


def test_the_long_context_of_a_workload_is_kept_in_a_replay():
    main = Main(**PLAIN | {"growth_tokens": 20_000}, model="claude-sonnet-4-6[1m]", turns=8)
    trace = ctxsim.synth(Workload(main=main)).trace
    assert ctxsim.replay(trace, window="1M", percent=50).simulated["compactions"] == 0


def test_a_prompt_just_at_the_trigger_compacts():
    def compactions(last_step):
        main = Main(**PLAIN | {"growth_tokens": [1_000, last_step]}, turns=3)
        return ctxsim.synth(Workload(main=main), window="100k").totals["compactions"]

    assert (compactions(67_000 - 7_221), compactions(67_000 - 7_220)) == (0, 1)


def test_a_workloads_own_settings_hold_in_other_commands_until_a_flag_beats_them(tmp_path, cli):
    file = tmp_path / "job.toml"
    text = ctxsim.synth("doc-reader").to_toml()
    file.write_text(f'{text}\n[settings]\nagent_window = "100k"\nsummary_tokens = "3k"\n')
    assert cli("report", file, "--json").json["totals"]["summary_output_tokens"] == 4 * 3_000
    replayed = cli("replay", file, "--agent-window", "150k", "--json").json["simulated"]
    assert replayed["summary_output_tokens"] == 2 * 3_000
    assert cli("synth", file, "--agent-window", "auto", "--json").json["totals"]["compactions"] == 0


def test_the_published_long_read():
    default = ctxsim.synth("doc-reader").totals
    small = ctxsim.synth("doc-reader", agent_window=100_000).totals
    assert (default["compactions"], default["requests_over_100k"]) == (0, 8)
    assert default["max_prompt"] == pytest.approx(233_000, rel=0.01)
    assert default["total_cost_usd"] == pytest.approx(0.173, rel=0.15)
    assert (small["compactions"], small["requests_over_100k"]) == (4, 0)
    assert small["summary_requests_over_100k"] == 0
    assert small["total_cost_usd"] == pytest.approx(0.055, rel=0.15)


@pytest.mark.parametrize("name", ["fan-out", "idle-gaps"])
def test_a_workload_predicts_every_recorded_setting(recordings, name):
    settings = sorted((recordings / name).iterdir())
    assert len(settings) == 3
    for recording in settings:
        true = json.loads((recording / "truth.json").read_text())["total"]["all"]
        totals = ctxsim.synth(WORKLOADS / f"{name}.toml", **options_of(recording)).totals
        for kind in ("cache_read", "cache_write_5m", "cache_write_1h"):
            predicted = totals[f"{kind}_tokens"] + totals[f"summary_{kind}_tokens"]
            assert predicted == pytest.approx(true[kind], rel=0.03), (recording.name, kind)
        assert totals["total_cost_usd"] == pytest.approx(true["cost_usd"], rel=0.03)


@pytest.mark.parametrize("preset", presets())
def test_a_preset_is_a_path_and_fits_the_terminal(cli, preset):
    shown = cli("synth", preset)
    assert shown.code == 0
    assert max(map(len, shown.out.splitlines())) <= 80
    assert cli("report", preset, "--json").json["totals"] == ctxsim.synth(preset).totals


def test_a_folder_with_a_presets_name_wins_as_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ctxsim.synth("doc-reader", out="fan-out")
    assert ctxsim.report("fan-out").totals["requests"] == 15


def test_workloads_and_transcripts_load_together(tmp_path):
    ctxsim.synth("coffee-breaks", out=tmp_path)
    alone = ctxsim.report("coffee-breaks").totals["requests"]
    assert ctxsim.report([tmp_path, "doc-reader"]).totals["requests"] == alone + 15


def test_runs_give_the_quantiles_of_consecutive_seeds(cli):
    low, median, high = sorted(
        ctxsim.synth("coffee-breaks", seed=seed).totals["total_cost_usd"] for seed in (7, 8, 9)
    )
    runs = cli("synth", "coffee-breaks", "--seed", 7, "--runs", 3, "--json").json["runs"]
    assert [runs[name]["total_cost_usd"] for name in ("p10", "median", "p90")] == pytest.approx(
        [0.8 * low + 0.2 * median, median, 0.2 * median + 0.8 * high]
    )


def test_a_job_that_would_be_stopped_is_not_sold_as_cheap():
    main = Main(**PLAIN | {"growth_tokens": 40_000}, turns=12)
    assert "would not finish" in ctxsim.synth(Workload(main=main), window="100k").answer


def assert_alike(like):
    for name in ("cost_per_request_usd", "share_over_100k", "read_share", "write_share"):
        assert like["fitted"][name] == pytest.approx(like["real"][name], rel=0.1), name


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_fit_gives_back_the_public_logs(public_logs, seed):
    assert_alike(ctxsim.synth(like=public_logs / "real", seed=seed).figures()["like"])


@pytest.mark.parametrize("name", ["mixed/default", "long-main/window-200k"])
def test_a_fit_gives_back_a_recording(recordings, name):
    assert_alike(ctxsim.synth(like=recordings / name, no_cache=True).figures()["like"])


def test_a_fit_holds_no_text_and_can_be_scaled(recordings, tmp_path, cli):
    file = tmp_path / "like.toml"
    first = cli("synth", "--like", recordings / "fan-out/default", "--out", file, "--json").json
    text = file.read_text()
    assert not any(word in text for word in ("alpha", "filler", "project", "home"))
    assert cli("synth", file, "--json").json["totals"] == first["totals"]
    file.write_text(text.replace("scale_agents = 1", "scale_agents = 10"))
    assert (first["fan_out"]["agents"], len(ctxsim.synth(file).fan_out)) == (12, 120)


def test_subagents_alone_can_be_fitted(recordings):
    like = ctxsim.synth(like=recordings / "doc-reader/default", subagents=True).figures()["like"]
    assert like["real"]["requests"] == 13
    assert_alike(like)
