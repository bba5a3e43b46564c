"""Where replay compacts, and what follows. A window of 100K has its trigger at 67,000.

Conversations open with 10,000 tokens, half of them tools and system prompt. After a compaction
the prompt is 10,000 + a summary of 4,000 + a wrapper of 700 = 14,700, plus the step that is kept.
"""

from dataclasses import replace

import pytest

import ctxsim
from ctxsim.simulate.trace import Cause, ToolResults
from tests.traces import (
    HAIKU,
    OPUS,
    SONNET,
    compaction,
    conversation,
    fork,
    loaded,
    prompts,
    replayed,
    splits,
    subagent,
    turn,
    turns,
)

CLIMB = turns(10_000, 30_000, 50_000, 70_000, 90_000)


@pytest.mark.parametrize(
    ("last", "expected"), [(66_999, [66_999]), (67_000, ["S", 14_700 + 17_000])]
)
def test_compacts_at_the_trigger_and_not_one_token_under(last, expected):
    calls = replayed(conversation(turns(10_000, 50_000, last)), window="100k")
    assert prompts(calls) == [10_000, 50_000, *expected]


def test_the_second_request_is_sent_whatever_its_size():
    assert prompts(replayed(conversation(turns(10_000, 90_000)), window="100k")) == [10_000, 90_000]


def test_in_a_tool_loop_the_summary_call_leaves_the_newest_results_uncached():
    calls = replayed(conversation(CLIMB), window="100k")
    assert splits(calls)[3:] == [
        (19_900 + 1_850, 30_000, 100),  # the last results and the instruction; the answer before
        (0, 5_000, 29_700),  # only the prefix is still cached
        (0, 34_700, 20_000),
    ]
    assert calls["output_tokens"][3] == 4_000
    assert calls["is_estimated"].to_list() == [False, False, False, True, False, False]


@pytest.mark.parametrize(
    ("step", "summary"),
    [(19_999, (19_899 + 1_850, 50_000, 100)), (20_000, (19_900 + 1_850, 30_000, 100))],
)
def test_at_a_user_prompt_the_summary_call_carries_a_step_under_20k(step, summary):
    steps = [*CLIMB[:3], turn(50_000 + step, after_prompt=True)]
    assert splits(replayed(conversation(steps), window="100k"))[3] == summary


def test_the_summary_call_writes_what_has_expired():
    steps = [*CLIMB[:3], turn(68_000, gap=600, after_prompt=True)]
    calls = replayed(conversation(steps), window="100k")
    assert splits(calls)[3:] == [(17_900 + 1_850, 0, 50_100), (0, 5_000, 27_700)]


def test_a_miss_that_no_expiry_explains_falls_on_the_summary_call():
    steps = [*CLIMB[:3], turn(68_000, read=0, after_prompt=True)]
    assert splits(replayed(conversation(steps), window="100k"))[3] == (19_750, 0, 50_100)


def test_the_main_summary_call_is_in_the_subagent_ttl_bucket():
    def hour_writes(**options):
        calls = replayed(conversation(CLIMB, ttl=3600), window="100k", **options)
        return calls["cache_write_1h_tokens"][3:5].to_list()

    assert hour_writes() == [0, 29_700]
    assert hour_writes(subagent_ttl="1h") == [100, 29_700]


def test_the_summary_call_pays_the_long_context_rate_on_its_own_prompt():
    agent = subagent(turns(10_000, 60_000, 99_000, 110_000))
    result = ctxsim.replay(loaded(agent), agent_window="133k", summary_tokens=4_000)
    assert result.simulated["requests_over_100k"] == 0
    assert result.simulated["summary_requests_over_100k"] == 1
    usd = (40_750 * 0.5 + 60_000 * 0.05 + 100 * 0.625 + 4_000 * 2.5) / 1e6
    assert result.simulated["summary_cost_usd"] == pytest.approx(usd)


def test_rereading_is_spread_over_the_next_ten_requests():
    steps = turns(10_000, 60_000, *range(67_000, 80_000, 1_000))
    calls = replayed(conversation(steps), window="100k", reread_tokens=5_000)
    assert prompts(calls)[3:] == [*range(21_700, 36_701, 1_500), 37_700, 38_700]


def test_by_default_a_main_conversation_rereads_and_a_subagent_does_not():
    main = replayed(conversation(CLIMB), window="100k", reread_tokens=None)
    agent = replayed(subagent(CLIMB), window="100k", reread_tokens=None)
    assert (prompts(main)[-1], prompts(agent)[-1]) == (54_700 + 700, 54_700)


class TestThrashing:
    STEPS = tuple(turns(*range(10_000, 330_000, 35_000)))

    def test_a_rapid_refill_keeps_nothing_and_the_third_stops_the_agent(self):
        calls = replayed(subagent(self.STEPS), agent_window="100k")
        assert prompts(calls) == [
            *(10_000, 45_000, "S", 49_700),
            *("S", 14_700, 49_700) * 2,
        ]

    def test_it_is_never_a_saving(self):
        result = ctxsim.replay(loaded(subagent(self.STEPS)), agent_window="100k")
        assert result.simulated["stopped_agents"] == 1
        assert result.delta["total_cost_usd"] < 0
        assert result.saving_usd is None
        assert result.answer.startswith("The agent would have been stopped")
        assert "n/a" in repr(result)

    def test_nor_is_a_day_of_it_before_the_last(self):
        trace = loaded(conversation([*self.STEPS, turn(330_000, gap=86_400)]))
        days = repr(ctxsim.replay(trace, window="100k", by="day")).splitlines()
        assert [line.split()[-1] for line in days if line.startswith("20")] == ["n/a", "stopped"]

    def test_a_user_prompt_between_compactions_resets_the_count(self):
        steps = [{**step, "after_prompt": True} for step in self.STEPS]
        assert ctxsim.replay(loaded(subagent(steps)), window="100k").verdict != "stopped"

    def test_a_refill_after_three_requests_is_not_rapid(self):
        calls = replayed(subagent(turns(*range(10_000, 190_000, 15_000))), agent_window="100k")
        assert prompts(calls)[4:] == [*("S", 29_700, 44_700, 59_700) * 2, "S", 29_700, 44_700]

    def test_what_a_stopped_conversation_would_have_spawned_never_runs(self):
        late = subagent(turns(5_000), start=85)
        calls = replayed(conversation(self.STEPS), late, window="100k")
        assert calls["agent_type"].unique().to_list() == ["main"]

    def test_nor_is_that_a_saving_when_a_filter_hides_the_stop(self):
        early, late = (subagent(turns(5_000), name=f"a{s}", start=s) for s in (5, 85))
        trace = loaded(conversation(self.STEPS), early, late)
        result = ctxsim.replay(trace, window="100k", subagents=True)
        assert (result.saving_usd, result.simulated["unreached_conversations"]) == (None, 1)
        assert result.answer.startswith("1 conversation would never have started")
        assert "stopped" in repr(ctxsim.sweep(trace, window=["100k"], subagents=True))
        assert ctxsim.optimize(trace, subagents=True).to_dict()["settings"] == {}
        assert ctxsim.check(trace, window="100k", subagents=True, max_cost_usd=9).exit_code == 2


class TestRecordedCompactions:
    """The client counted 68,100: 60,000 + 100 of output + 8,000 unsent, at 4 bytes a token."""

    STEPS = (
        *turns(10_000, 40_000, 60_000),
        compaction(68_100, summary_bytes=11_162),
        turn(28_000, read=5_000),
        turn(38_000),
    )
    UNSENT = int(8_000 * 4 / (3.16 / 1.3))

    def test_growth_carries_on_across_it_under_a_larger_window(self):
        calls = replayed(conversation(self.STEPS), window="200k")
        lifted = 60_100 + self.UNSENT
        assert prompts(calls) == [10_000, 40_000, 60_000, lifted, lifted + 10_000]
        assert splits(calls)[3] == (0, 60_000, lifted - 60_000)

    def test_what_it_read_again_is_taken_out(self):
        calls = replayed(conversation(self.STEPS), window="200k", reread_tokens=3_000)
        assert prompts(calls)[-1] == 60_100 + self.UNSENT + 10_000 - 3_000

    def test_the_window_that_it_had_changes_nothing(self):
        result = ctxsim.replay(loaded(conversation(self.STEPS)), window="100k")
        assert not any(result.delta.values())

    def test_its_unlogged_summary_call_is_estimated_in_the_report(self):
        totals = ctxsim.report(loaded(conversation(self.STEPS))).totals
        assert totals["summary_cache_read_tokens"] == 40_000
        assert totals["summary_input_tokens"] == 19_900 + 1_850
        assert totals["summary_output_tokens"] == 4_000  # (11,162 - 700) bytes / 3.4 x 1.3
        assert totals["estimated_cost_usd"] == totals["summary_cost_usd"] > 0

    def test_turning_auto_compact_off_removes_it(self):
        assert "S" not in prompts(replayed(conversation(self.STEPS), no_auto_compact=True))

    def test_one_that_ends_the_conversation_goes_too(self):
        assert "S" not in prompts(replayed(conversation(self.STEPS[:4]), window="200k"))

    def test_a_manual_one_stays_and_brings_the_context_back_to_the_recording(self):
        steps = [*CLIMB, compaction(90_100, cause=Cause.MANUAL), turn(16_000, read=5_000)]
        calls = replayed(conversation(steps), window="100k")
        assert prompts(calls)[3:] == ["S", 34_700, 54_700, "S", 16_000]
        assert calls["prompt_tokens"][-2] == 54_700 + 1_850

    def test_a_subagent_keeps_a_window_that_was_plainly_its_own(self):
        both = conversation(CLIMB), subagent(self.STEPS, start=1)
        assert "S" in prompts(replayed(*both, window="1M"))
        assert "S" not in prompts(replayed(*both, agent_window="auto"))


class TestWhichWindow:
    BOTH = (conversation(CLIMB), subagent(CLIMB, start=100))

    @pytest.mark.parametrize(
        ("options", "compacted"),
        [
            ({"window": "100k"}, ["main", "scout"]),
            ({"window": "haiku=100k"}, ["scout"]),
            ({"window": ["100k", "haiku=1M"]}, ["main"]),
            ({"agent_window": "100k"}, ["scout"]),
            ({"agent_window": ["scout=400k", "100k"]}, []),
            ({"window": "100k", "agent_window": "400k"}, ["main", "scout"]),
            ({"percent": 7}, ["main", "scout"]),  # 68,600 of 980,000
            ({"percent": 50}, []),
            ({"env": {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "200"}}, ["main", "scout"]),
            ({"env": {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "200"}, "window": "1M"}, []),
            ({"env": {"CLAUDE_CODE_AUTOCOMPACT_PCT_OVERRIDE": "7"}}, []),
            ({"settings": '{"autoCompactWindow": 100000}'}, ["main", "scout"]),
            ({"settings": '{"autoCompactWindow": 50000}'}, []),
            ({"window": "100k", "no_auto_compact": True}, []),
        ],
    )
    def test_precedence(self, options, compacted):
        calls = replayed(*self.BOTH, **options)
        assert calls.filter(kind="summary")["agent_type"].to_list() == compacted

    NESTED = (
        *BOTH,
        subagent(CLIMB, name="a2", agent_type="helper", parent="a1", start=200),
        subagent(CLIMB, name="a3", agent_type="leaf", parent="a2", start=300),
        subagent(CLIMB, name="a4", agent_type="leaf", start=400),
    )

    @pytest.mark.parametrize(
        ("options", "compacted"),
        [
            ({"agent_window": "helper=100k"}, ["helper", "leaf"]),
            ({"agent_window": ["scout=100k", "leaf=400k"]}, ["scout", "helper", "leaf"]),
            ({"agent_window": ["scout=400k", "leaf=100k"]}, ["leaf", "leaf"]),
            ({"agents": '{"helper": {"autoCompactWindow": 100000}}'}, ["helper", "leaf"]),
        ],
    )
    def test_a_subagents_window_caps_those_below_it(self, options, compacted):
        calls = replayed(*self.NESTED, **options)
        assert calls.filter(kind="summary")["agent_type"].to_list() == compacted

    @pytest.mark.parametrize(
        ("model", "leaves"),
        [(f"main={OPUS}", [HAIKU, OPUS]), (f"helper={OPUS}", [OPUS, SONNET])],
    )
    def test_a_subagent_inherits_the_model_of_its_own_parent(self, model, leaves):
        calls = replayed(*self.NESTED, agents='{"leaf": {"model": "inherit"}}', model=model)
        assert (
            calls.filter(agent_type="leaf")["model"].unique(maintain_order=True).to_list() == leaves
        )

    def test_a_sweep_passes_the_window_down_too(self):
        grid = ctxsim.sweep(loaded(*self.NESTED), agent_window="helper=100k,400k")
        assert grid.rows["compactions"].to_list()[-2:] == [2, 0]

    def test_an_ignored_value_is_explained(self):
        result = ctxsim.replay(loaded(*self.BOTH), settings='{"autoCompactWindow": 50000}')
        assert any("50000" in note and "ignore" in note for note in result.notes)

    def test_auto_means_the_default_that_the_trace_shows(self):
        shown = [*turns(10_000, 200_000, 360_000), compaction(368_000), turn(20_000)]
        other = conversation(turns(10_000, 200_000, 375_000, 380_000), name="old", start=-9_000)
        calls = replayed(conversation(shown), other, window="auto")
        assert prompts(calls.filter(session="old"))[2] == "S"
        assert "S" not in prompts(replayed(conversation(shown), window="auto", default_window="1M"))


class TestOlderClients:
    def test_one_that_keeps_no_step_sends_everything(self):
        calls = replayed(conversation(CLIMB, version="2.1.100"), window="100k")
        assert splits(calls)[3:5] == [(19_900 + 1_850, 50_000, 100), (0, 5_000, 9_700)]

    def test_some_keep_the_step_in_a_rapid_refill_and_so_thrash_sooner(self):
        steps = turns(*range(10_000, 220_000, 30_000))
        old, new = (subagent(steps, version=version) for version in ("2.1.306", "2.1.307"))
        assert prompts(replayed(old, window="100k")) == [10_000, 40_000, *("S", 44_700) * 3]
        assert prompts(replayed(new, window="100k"))[2:7] == ["S", 44_700, "S", 14_700, 44_700]

    def test_the_oldest_reserve_12k_more(self):
        steps = turns(10_000, 50_000, 55_000)
        assert "S" in prompts(replayed(conversation(steps, version="2.1.20"), window="100k"))
        assert "S" not in prompts(replayed(conversation(steps, version="2.1.25"), window="100k"))

    @pytest.mark.parametrize(("version", "files"), [("2.1.300", 2_000), ("2.1.358", 0)])
    def test_some_send_small_files_again(self, version, files):
        sizes = [round(tokens * 3.16 / 1.3) + 1 for tokens in (2_000, 6_000, 1_000)]
        results = ToolResults.build(3, request=[1, 2, 3], tool="Read", size_bytes=sizes)
        trace = replace(conversation(CLIMB, version=version), tool_results=results)
        assert prompts(replayed(trace, window="100k"))[4] == 34_700 + files


class TestShrinking:
    def test_a_drop_carries_into_the_compacted_context(self):
        calls = replayed(conversation([*CLIMB, turn(80_000)]), window="100k")
        assert prompts(calls)[-2:] == [54_700, 44_700]

    def test_a_replaced_history_is_not_subtracted_twice(self):
        calls = replayed(conversation([*CLIMB, turn(20_000), turn(25_000)]), window="100k")
        assert prompts(calls)[-2:] == [20_000, 25_000]


def test_a_fork_goes_on_from_the_replayed_context():
    original = conversation(CLIMB)
    forked = fork(original, 4, [turn(91_000, read=90_000)], start=60)
    assert splits(replayed(original, forked, window="100k"))[-1] == (0, 54_700, 1_000)


class TestIdle:
    STEPS = (*turns(10_000, 150_000), turn(151_000, gap=4_000, after_prompt=True))

    def test_it_compacts_while_the_cache_is_warm(self):
        calls = replayed(conversation(self.STEPS, ttl=3600), idle_compact="150k")
        assert splits(calls)[2:] == [(141_750, 10_000, 100), (0, 5_000, 10_700)]

    @pytest.mark.parametrize(
        "options",
        [
            {"idle_compact": "151k"},
            {"idle_compact": "150k", "ttl": "5m"},
            {"idle_compact": "150k", "no_auto_compact": True},
        ],
    )
    def test_it_needs_the_size_the_hour_ttl_and_auto_compact(self, options):
        assert "S" not in prompts(replayed(conversation(self.STEPS, ttl=3600), **options))

    def test_a_recorded_one_is_known_by_its_pause_and_is_no_sign_of_a_window(self):
        steps = [
            *turns(10_000, 250_000),
            compaction(250_100, gap=54 * 60),
            turn(15_000, gap=900, read=5_000, after_prompt=True),
        ]
        trace = conversation(steps, ttl=3600)
        assert loaded(trace).compactions["cause"].to_list() == ["idle"]
        assert "S" in prompts(replayed(trace, window="1M"))
        for off in ({"idle_compact": "off"}, {"ttl": "5m"}):
            assert splits(replayed(trace, **off))[2:] == [(0, 0, 250_100)]


def test_compact_at_runs_a_manual_compaction_before_that_request():
    assert prompts(replayed(conversation(CLIMB), compact_at=3))[:4] == [10_000, 30_000, "S", 34_700]


class TestAnotherModel:
    def test_the_tokenizer_can_carry_a_prompt_over_the_cliff(self):
        agent = subagent(turns(10_000, 77_000), model="claude-haiku-4-5")
        result = ctxsim.replay(loaded(agent), model="scout=haiku")
        assert result.simulated["max_prompt"] == 100_100
        assert result.simulated["long_context_premium_usd"] > 0
        assert any("1.30" in note for note in result.notes)

    def test_the_same_tokenizer_changes_only_the_price(self):
        result = ctxsim.replay(loaded(conversation(CLIMB)), model="main=claude-opus-5-5")
        assert result.simulated["cache_read_tokens"] == result.recorded["cache_read_tokens"]
        assert result.simulated["cost_usd"] == pytest.approx(2 * result.recorded["cost_usd"])

    def test_a_smaller_context_compacts_once_it_is_full_and_says_so(self):
        trace = loaded(conversation(turns(13_000, 130_000, 260_000, 273_000)))
        result = ctxsim.replay(trace, model="claude-haiku-4-5")
        assert prompts(result.requests)[:4] == [10_000, 100_000, 200_000, "S"]
        assert any("would not fit" in note for note in result.notes)

    def test_a_step_larger_than_the_context_does_not_fit(self):
        trace = loaded(conversation(turns(13_000, 26_000, 400_000)))
        result = ctxsim.replay(trace, model="claude-haiku-4-5")
        assert (result.verdict, result.simulated["unfit_conversations"]) == ("unfit", 1)
        assert "would not fit" in result.answer

    def test_one_with_no_price_gives_no_saving(self):
        result = ctxsim.replay(loaded(conversation(CLIMB)), settings='{"model": "my-gateway"}')
        assert (result.verdict, result.saving_usd) == ("unpriced", None)


@pytest.mark.parametrize(("last", "verdict"), [(176_999, "same"), (177_000, "unfit")])
def test_with_auto_compact_off_a_200k_context_ends_at_177k(last, verdict):
    trace = loaded(conversation(turns(10_000, 100_000, last)))
    assert ctxsim.replay(trace, no_1m=True, no_auto_compact=True).verdict == verdict


@pytest.mark.parametrize(
    "steps",
    [
        [compaction(999_000), *turns(30_000, 40_000)],
        [*turns(10_000, 150_000, 300_000, model="claude-sonnet-4-6"), *turns(310_000, 320_000)],
    ],
    ids=["a summary call past the context", "another model past its own"],
)
def test_only_a_models_own_turns_show_that_auto_compact_was_off(steps):
    result = ctxsim.replay(loaded(conversation(steps)), ttl="1h")
    assert result.run.replayed.policies[-1].trigger_tokens == 967_000


def test_a_change_to_unpriced_requests_alone_is_unknown_and_not_zero():
    unpriced = conversation(turns(10_000, 20_000), name="s2", model="my-gateway")
    trace = loaded(conversation(turns(10_000, 20_000), ttl=3600), unpriced)
    assert ctxsim.replay(trace, ttl="1h").verdict == "unpriced"
    assert ctxsim.replay(trace, window="200k").verdict == "same"
