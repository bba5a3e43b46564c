import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxsim
from ctxsim.analyze.output.page import Snippet
from ctxsim.simulate.totals import ended_early, over_100k
from ctxsim.simulate.trace import Cause
from tests.test_replay_invariants import traces
from tests.traces import HAIKU, SONNET, compaction, conversation, loaded, subagent, turn, turns
from tests.transcripts import prompt, write

DAY_S = 86_400


def reader(agent_type, **more):
    """A small main conversation, and a Haiku subagent that reads its way to 250K."""
    steps = turns(*range(10_000, 260_000, 10_000))
    main = conversation([turn(5_000), turn(6_000, gap=260)])
    return loaded(main, subagent(steps, agent_type=agent_type, start=3, **more))


def session(number, steps, **more):
    return conversation(steps, name=f"s{number}", start=number * DAY_S, **more)


def pausing(gap):
    return turns(*range(30_000, 40_000, 1_000), gap=gap)


def test_doc_reader_gets_a_window_of_its_own_and_nothing_else(cli, recordings):
    advice = cli("optimize", recordings / "doc-reader/default", "--json").json
    assert advice["settings"] == {}
    assert list(advice["agents"]) == ["doc-reader"]
    assert 100_000 <= advice["agents"]["doc-reader"]["autoCompactWindow"] <= 133_000
    assert (over_100k(advice["recorded"]), over_100k(advice["simulated"])) == (8, 0)
    assert "This rests on only 1 session, too few to leave any out." in advice["notes"]


@pytest.mark.parametrize("workload", ["doc-reader", "long-main", "idle-gaps", "mixed"])
def test_the_pasted_text_replays_to_the_predicted_totals(recordings, tmp_path, workload):
    advice = ctxsim.optimize(recordings / workload / "default")
    texts = {b.language: b.text for b in advice.page().blocks if isinstance(b, Snippet)}
    for name in advice.agents:
        head = f"name: {name}\ndescription: d\nmodel: {HAIKU}\n{texts['yaml']}"
        (tmp_path / f"{name}.md").write_text(f"---\n{head}---\n")
    files = {"settings": texts.get("json", "{}"), "agents": tmp_path if advice.agents else None}
    pasted = ctxsim.replay(recordings / workload / "default", price_date="latest", **files)
    assert advice.verdict == "change"
    assert pasted.simulated == pytest.approx(advice.simulated)


@pytest.mark.parametrize("workload", ["long-main", "resume-fork", "mixed"])
def test_no_point_of_a_sweep_is_much_cheaper_or_as_cheap_with_fewer_compactions(
    recordings, workload
):
    trace = ctxsim.load(recordings / workload / "default")
    exact = {"summary_tokens": 4_000, "reread_tokens": 0, "price_date": "latest"}
    advised = ctxsim.optimize(trace, **exact).simulated
    rows = ctxsim.sweep(trace, window="100k:400k:25k", ttl="5m,1h", **exact).rows
    rows = rows.filter("is_comparable")
    assert advised["total_cost_usd"] <= 1.02 * rows["total_cost_usd"].min()
    as_cheap = rows.filter(rows["total_cost_usd"] <= advised["total_cost_usd"])
    assert (as_cheap["compactions"] >= advised["compactions"]).all()


def test_within_two_percent_it_takes_fewer_compactions():
    """The reader's window saves about 14 cents, which is under 2% beside $10 of output."""
    costly = session(2, turns(20_000, output=1_000_000))
    advice = ctxsim.optimize(loaded(reader("scout").trace, costly))
    assert advice.answer.startswith("Keep what you have: what would save more")
    now, *_, cheapest = advice.trade_off
    assert 0.98 * now["total_cost_usd"] < cheapest["total_cost_usd"] < now["total_cost_usd"]


@pytest.mark.parametrize("agent_type", ["Explore", "general-purpose", "unknown", "plugin:scout"])
def test_an_agent_with_no_frontmatter_gets_its_models_window(agent_type):
    advice = ctxsim.optimize(reader(agent_type))
    assert advice.agents == {}
    assert list(advice.settings) == ["modelSettings"]
    assert advice.settings["modelSettings"][HAIKU]["autoCompactWindow"] <= 133_000


def test_each_agent_type_gets_its_own_ttl():
    slow = subagent(pausing(600), name="a1", agent_type="slow", model=SONNET, start=3)
    quick = subagent(pausing(10), name="a2", agent_type="quick", model=SONNET, start=4)
    advice = ctxsim.optimize(loaded(conversation(turns(5_000)), slow, quick))
    assert (advice.settings, advice.agents) == ({}, {"slow": {"experimental": {"cacheTtl": "1h"}}})


def test_a_built_in_agents_ttl_is_the_setting_for_all_subagents():
    slow = subagent(pausing(600), agent_type="Explore", model=SONNET, start=3)
    advice = ctxsim.optimize(loaded(conversation(turns(5_000)), slow))
    assert advice.settings == {"subagentPromptCacheTtl": "1h"}


def test_a_setting_that_thrashes_is_never_advised():
    """Steps of 55K refill any window that stays under the price step at once."""
    steps = turns(*range(10_000, 600_000, 55_000))
    trace = loaded(conversation(turns(5_000)), subagent(steps, start=3))
    assert ctxsim.replay(trace, agent_window="133k").verdict == "stopped"
    advice = ctxsim.optimize(trace)
    assert [t["stopped_agents"] for t in (advice.simulated, *advice.replay.other_estimates)] == [
        0
    ] * 3


def test_an_agent_that_was_stopped_gets_room_though_that_costs_more(recordings):
    advice = ctxsim.optimize(recordings / "thrash/agent-window-100k")
    assert advice.settings == {}
    assert advice.agents["doc-reader"]["autoCompactWindow"] >= 120_000
    assert "no longer cuts work short" in advice.answer


def test_a_saving_that_the_high_estimates_undo_is_not_advised():
    trace = loaded(conversation(turns(10_000, 60_000, *range(70_000, 76_000, 100))))
    smaller = ctxsim.replay(trace, window="100k")
    assert smaller.saving_usd > 0.05 * smaller.recorded["total_cost_usd"]
    assert smaller.cost_range_usd[1] > smaller.recorded["total_cost_usd"]
    assert ctxsim.optimize(trace).verdict == "keep"


def test_a_saving_that_rests_on_one_session_among_many_is_not_advised():
    trace = loaded(session(0, pausing(600)), *(session(n, pausing(10)) for n in range(1, 6)))
    assert ctxsim.replay(trace, ttl="1h").verdict == "cheaper"
    advice = ctxsim.optimize(trace)
    assert advice.verdict == "keep"
    assert any("left out of the search: main TTL" in note for note in advice.notes)


def test_a_saving_that_every_session_shows_holds_on_those_left_out():
    advice = ctxsim.optimize(loaded(*(session(n, pausing(600)) for n in range(6))))
    (change,) = advice.changes
    assert advice.settings == {"promptCacheTtl": "1h"}
    assert change["held_out_saving_usd"] == pytest.approx(change["saving_usd"])
    # Per session: 345K written at $2.50, against 39K at $4 and 306K read at $0.10.
    assert change["saving_usd"] == pytest.approx(6 * (0.8625 - 0.156 - 0.0306))


def test_a_subscription_is_told_that_its_dollars_are_api_equivalent():
    advice = ctxsim.optimize(loaded(conversation(pausing(10), ttl=3600)))
    assert advice.settings == {"promptCacheTtl": "5m"}
    assert "API-equivalent" in advice.answer


def test_bounds(recordings):
    trace = ctxsim.load(recordings / "long-main/default")
    assert ctxsim.optimize(trace).simulated["compactions"] > 1
    assert ctxsim.optimize(trace, max_compactions=1).simulated["compactions"] == 1
    assert ctxsim.optimize(trace, max_compactions=0).verdict == "keep"
    assert ctxsim.optimize(trace, min_window="310k").options["window"][SONNET] >= 310_000


def test_a_bound_below_the_recording_is_met_even_at_a_cost(recordings):
    advice = ctxsim.optimize(recordings / "long-main/window-200k", max_compactions=0)
    assert advice.simulated["compactions"] == 0
    assert "raises the cost" in advice.answer


def test_a_bound_that_cannot_be_met_is_said_so():
    steps = [*turns(20_000, 30_000), compaction(31_000, cause=Cause.MANUAL), turn(15_000)]
    advice = ctxsim.optimize(loaded(conversation(steps)), max_compactions=0)
    assert not advice.to_dict()["is_within_bounds"]
    assert "The fewest is 1." in advice.notes[0]


def test_idle_compaction_is_advised_only_to_a_client_that_is_seen_to_have_it():
    steps = [*turns(20_000, 150_000, 151_000), turn(152_000, gap=9_000), turn(153_000)]
    sleeper = conversation(steps, ttl=3600)
    fixed = {"window": "1M", "ttl": "1h"}
    advice = ctxsim.optimize(loaded(sleeper), **fixed)
    assert advice.verdict == "keep"
    assert any(note.startswith("Idle compaction from 150k") for note in advice.notes)
    idle = [*turns(20_000, 210_000), compaction(210_100, gap=3_240), turn(30_000, gap=9_000)]
    advice = ctxsim.optimize(loaded(sleeper, session(2, idle, ttl=3600)), **fixed)
    assert advice.settings == {
        "idleCompaction": True,
        "env": {"CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS": "150000"},
    }


def test_a_percent_is_advised_where_no_window_is_small_enough():
    steps = turns(*range(2_000, 64_000, 100), output=10)
    advice = ctxsim.optimize(
        loaded(conversation(steps, model="claude-opus-4-6")), summary_tokens=500, reread_tokens=0
    )
    assert list(advice.settings["env"]) == ["CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"]


def test_a_variable_that_was_given_is_not_fought_with_a_setting(recordings):
    env = "CLAUDE_CODE_AUTO_COMPACT_WINDOW=300000"
    assert (
        "modelSettings" not in ctxsim.optimize(recordings / "long-main/default", env=env).settings
    )


def test_with_caching_off_it_says_to_turn_it_on(recordings):
    assert ctxsim.optimize(recordings / "fan-out/caching-disabled").answer.startswith("Turn prompt")


def test_nothing_to_gain_no_price_and_nothing_shown():
    small = loaded(conversation(turns(20_000, 30_000)))
    assert ctxsim.optimize(small).answer.startswith("Keep what you have: no other")
    assert ctxsim.optimize(small).rows.is_empty()
    assert ctxsim.optimize(small, subagents=True).answer == "No requests were found to advise on."
    unpriced = ctxsim.optimize(loaded(conversation(turns(20_000, 300_000), model="my-gateway")))
    assert (unpriced.verdict, unpriced.to_dict()["saving_usd"]) == ("unpriced", None)


@pytest.mark.parametrize("command", ["optimize", "sweep"])
def test_a_transcript_with_no_requests(cli, tmp_path, command):
    write(tmp_path, [prompt(1)])
    assert cli(command, tmp_path, "--json").json["answer"].startswith("No requests were found")


def test_it_fits_the_width_of_a_terminal_and_edits_nothing(cli, recordings, home):
    run = cli("optimize", recordings / "mixed/window-150k-ttl-1h")
    assert max(map(len, run.out.splitlines())) <= 80
    assert not (home / ".claude").exists()


@pytest.mark.parametrize("flags", ["--max-compactions -1", "--min-window 50k", "--min-window auto"])
def test_a_bad_bound_is_refused(cli, recordings, flags):
    run = cli("optimize", recordings / "doc-reader/default", *flags.split())
    assert run.code == 2
    assert run.text.startswith(f"ctxsim: {flags.split()[0]}:")


def test_a_window_that_pays_only_under_the_old_ttl_is_not_advised():
    """With every request cold, a small window pays. With the 1h TTL it is compactions wasted."""
    trace = loaded(conversation(turns(*range(20_000, 130_000, 5_000), gap=600)))
    assert ctxsim.replay(trace, window="100k").verdict == "cheaper"
    assert ctxsim.optimize(trace).settings == {"promptCacheTtl": "1h"}


@settings(max_examples=15)
@given(traces(), st.sampled_from([None, 0, 2]))
def test_advice_on_any_trace_leaves_no_work_undone_and_saves_what_it_says(trace, most):
    advice = ctxsim.optimize(trace, max_compactions=most)
    replay = ctxsim.replay(trace, price_date="latest", **advice.options)
    assert replay.saving_usd == pytest.approx(advice.to_dict()["saving_usd"], abs=1e-9)
    assert all(ended_early(totals) == 0 for totals in replay.other_estimates)
    if most is None and advice.options:
        assert replay.cost_range_usd[1] < replay.recorded["total_cost_usd"]
