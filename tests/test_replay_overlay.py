"""Which of a recording's own settings give way to those that are given, and which stay."""

import json

import pytest

import ctxsim
from tests.traces import (
    HAIKU,
    OPUS,
    SONNET,
    compaction,
    conversation,
    loaded,
    prompts,
    replayed,
    splits,
    subagent,
    turn,
    turns,
)

OLD_SONNET, OLD_HAIKU = "claude-sonnet-4-6", "claude-haiku-4-5"  # of 200K; only the first has [1m]
SHORT_OUTPUT = {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": 8_000}  # moves a trigger 12,000 later
PLAIN = conversation(turns(*[10_000] * 3), start=-100)


def compacting_at(trigger):
    """It compacts just past this trigger, and then grows by 10,000."""
    before = turns(10_000, trigger - 27_000, trigger - 7_000)
    return [*before, compaction(trigger + 1_100), turn(28_000, read=5_000), turn(38_000)]


def summaries(*conversations, **options):
    """For each summary call, how many turns came before it."""
    calls = prompts(replayed(*conversations, **options))
    return [place - calls[:place].count("S") for place, call in enumerate(calls) if call == "S"]


def agents(**definitions):
    return json.dumps(definitions)


class TestWindow:
    @pytest.mark.parametrize("trigger", [67_000, 367_000], ids=["set", "by default"])
    def test_it_stays_when_another_setting_moves_the_trigger(self, trigger):
        assert summaries(conversation(compacting_at(trigger)), env=SHORT_OUTPUT) == [4]

    @pytest.mark.parametrize("options", [{"settings": "{}"}, {"percent": 50}])
    def test_it_gives_way_to_a_settings_file_or_a_percent(self, options):
        assert summaries(conversation(compacting_at(67_000)), **options) == []

    def test_a_subagent_s_gives_way_unless_its_parent_shows_that_it_was_its_own(self):
        assert summaries(PLAIN, subagent(compacting_at(67_000)), window="1M") == []

    @pytest.mark.parametrize(("defined", "expected"), [("scout", []), ("judge", [6])])
    def test_a_subagent_s_gives_way_to_its_own_definition(self, defined, expected):
        agent = subagent(compacting_at(67_000))
        assert summaries(PLAIN, agent, agents=agents(**{defined: {"model": HAIKU}})) == expected

    def test_auto_on_a_subagent_caps_none_below_it(self):
        leaf = subagent(turns(10_000, 50_000, 90_000), name="a2", agent_type="leaf", parent="a1")
        both = subagent(turns(10_000), start=-5), leaf
        assert summaries(PLAIN, *both, agent_window="scout=auto") == []

    def test_a_prompt_that_the_client_sent_past_its_trigger_stays(self):
        past = conversation(turns(10_000, 150_000, 170_000), model=OLD_SONNET)
        assert summaries(past, ttl="1h") == []
        assert summaries(past, window="199k") == [2]

    def test_another_tokenizer_reaches_the_same_trigger_sooner(self):
        recorded = conversation(compacting_at(67_000), model=OLD_SONNET)
        calls = replayed(recorded, model=SONNET, no_1m=True)
        assert prompts(calls)[:3] == [13_000, 52_000, "S"]

    def test_a_model_with_no_trigger_runs_on_to_its_limit(self):
        assert not summaries(
            conversation(compacting_at(167_000), model=OLD_SONNET), model=OLD_HAIKU
        )

    def test_with_no_trigger_either_way_auto_compact_off_still_lowers_the_limit(self):
        trace = loaded(conversation(turns(10_000, 100_000, 177_000), model=OLD_HAIKU))
        assert ctxsim.replay(trace, no_auto_compact=True).verdict == "unfit"


class TestLongContext:
    PAST_200K = tuple(turns(10_000, 150_000, 250_000, 300_000))
    AT_200K = conversation(compacting_at(167_000), model=OLD_SONNET)

    @pytest.mark.parametrize("model", [OLD_SONNET, "gateway"])
    def test_a_recording_that_passed_200k_had_the_suffix(self, model):
        recorded = conversation(self.PAST_200K, model=model, version="2.1.300")
        assert summaries(recorded, window="400k") == []
        assert summaries(recorded, window="300k") == [3]

    def test_one_that_did_not_needs_it_for_a_larger_window(self):
        assert summaries(self.AT_200K, window="1M") == [3]
        assert summaries(self.AT_200K, window="1M", model=f"{OLD_SONNET}[1m]") == []
        assert summaries(self.AT_200K, settings=json.dumps({"model": f"{OLD_SONNET}[1M]"})) == []

    def test_the_suffix_does_not_pass_to_another_model(self):
        recorded = conversation(self.PAST_200K, model=OLD_SONNET)
        assert summaries(recorded, model="claude-opus-4-6") == [2]
        assert summaries(recorded, model="claude-opus-4-6[1m]") == []


class TestAutoCompactOff:
    """Only with it off does a conversation run past 967,000."""

    STEPS = tuple(turns(10_000, 500_000, 980_000, 985_000))

    @pytest.mark.parametrize(
        ("options", "expected"),
        [
            ({"ttl": "1h"}, []),
            ({"window": "1M"}, [2]),
            ({"settings": "{}"}, [2]),
            ({"model": OPUS}, [2]),
        ],
    )
    def test_a_window_a_settings_file_or_another_model_turns_it_on(self, options, expected):
        assert summaries(conversation(self.STEPS), **options) == expected

    @pytest.mark.parametrize(
        "recorded",
        [
            conversation([*STEPS, compaction(990_000), turn(28_000)]),
            subagent([*STEPS, compaction(990_000), turn(28_000)]),
            conversation(STEPS, model=OLD_SONNET),
        ],
        ids=["it compacted", "its subagent compacted", "the suffix has no trigger"],
    )
    def test_where_it_was_on_after_all_turning_it_off_ends_the_run_at_977k(self, recorded):
        assert ctxsim.replay(loaded(recorded), no_auto_compact=True).verdict == "unfit"

    def test_a_window_that_is_passed_down_turns_it_on(self):
        leaf = subagent(self.STEPS, name="a2", agent_type="leaf", parent="a1")
        both = subagent(turns(10_000), start=-5), leaf
        assert summaries(PLAIN, *both, agent_window="scout=900k") == [3 + 1 + 2]


class TestModel:
    @pytest.mark.parametrize(
        ("options", "expected"),
        [
            ({"agents": agents(scout={})}, SONNET),
            ({"agents": agents(judge={})}, HAIKU),
            ({"agents": agents(scout={"model": SONNET}), "model": f"scout={OPUS}"}, OPUS),
            ({"env": {"CLAUDE_CODE_SUBAGENT_MODEL": OPUS}}, OPUS),
        ],
    )
    def test_a_subagent_s(self, options, expected):
        calls = replayed(PLAIN, subagent(turns(10_000)), **options)
        assert calls["model"].to_list() == [SONNET] * 3 + [expected]

    def test_a_main_conversation_has_none_to_inherit(self):
        assert replayed(PLAIN, settings='{"model": "inherit"}')["model"][0] == SONNET

    def test_the_same_one_keeps_the_price_of_its_spelling(self, tmp_path):
        spelling, prices = f"anthropic/{SONNET}", tmp_path / "prices.json"
        rates = dict.fromkeys(["input", "output", "cacheRead", "cacheWrite"], 100)
        prices.write_text(json.dumps({"overrides": {spelling: rates}}))
        recorded = conversation(turns(9_900), model=spelling)
        assert replayed(recorded, model=SONNET, prices=prices)["cost_usd"][0] == pytest.approx(1)

    def test_only_another_one_brings_its_minimum_cacheable_prompt(self):
        """Sonnet 5.5's is 512 tokens and Opus 4.7's is 2,048."""
        recorded = conversation(turns(500, 2_047, 2_048))
        assert splits(replayed(recorded, ttl="1h"))[0] == (0, 0, 500)
        calls = replayed(recorded, model="claude-opus-4-7")
        assert splits(calls) == [(500, 0, 0), (2_047, 0, 0), (0, 0, 2_048)]


def hour_writers(*conversations, **options):
    calls = replayed(*conversations, **options)
    return calls.filter(calls["cache_write_1h_tokens"] > 0)["agent_type"].to_list()


class TestTtl:
    SCOUT = subagent(turns(10_000), ttl=3600)
    JUDGE = subagent(turns(10_000), ttl=3600, name="a2", agent_type="judge")
    CLIMB = tuple(turns(10_000, 30_000, 50_000, 70_000))

    def test_a_definition_takes_away_an_hour_that_only_its_type_had(self):
        assert hour_writers(PLAIN, self.SCOUT, agents=agents(scout={})) == []
        assert hour_writers(PLAIN, self.SCOUT, agents=agents(judge={})) == ["scout"]

    def test_it_leaves_an_hour_that_every_type_had(self):
        found = hour_writers(PLAIN, self.SCOUT, self.JUDGE, agents=agents(scout={}))
        assert found == ["scout", "judge"]

    def test_an_agent_named_main_leaves_the_main_conversation_alone(self):
        main = conversation(turns(10_000), ttl=3600)
        assert hour_writers(main, agents=agents(main={})) == ["main"]

    @pytest.mark.parametrize(("billing", "expected"), [("api", ["scout"]), ("credits", [])])
    def test_a_definition_s_hour_is_ignored_on_credits(self, billing, expected):
        hour = agents(scout={"experimental": {"cacheTtl": "1h"}})
        assert (
            hour_writers(PLAIN, subagent(turns(10_000)), agents=hour, billing=billing) == expected
        )

    def test_a_subagent_s_summary_call_has_its_type_s(self):
        calls = replayed(subagent(self.CLIMB), window="100k", subagent_ttl=["scout=1h", "5m"])
        assert calls["cache_write_1h_tokens"][3] == 100

    def test_with_caching_off_the_summary_call_has_none(self):
        calls = replayed(conversation(self.CLIMB), window="100k", no_cache=True)
        assert splits(calls)[3] == (50_000 + 1_850, 0, 0)

    def test_a_settings_file_turns_no_cache_on_for_an_unknown_model(self):
        recorded = conversation(turns(10_000), model="gateway", ttl=0)
        assert splits(replayed(recorded, settings="{}")) == [(10_000, 0, 0)]


class TestIdle:
    STEPS = (*turns(10_000, 150_000), turn(151_000, gap=4_000, after_prompt=True))

    @pytest.mark.parametrize(
        ("flags", "expected"), [({}, [2]), ({"idle_compact": "off"}, []), ({"no_cache": True}, [])]
    )
    def test_the_variable_applies_unless_a_flag_says_otherwise(self, flags, expected):
        recorded = conversation(self.STEPS, ttl=3600)
        assert (
            summaries(recorded, env="CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS=150000", **flags)
            == expected
        )

    def test_a_subagent_never_compacts_when_idle(self):
        assert summaries(subagent(self.STEPS, ttl=3600), idle_compact="150k") == []

    def test_a_recorded_one_stays_in_a_changed_context_that_is_large_enough(self):
        idle = [turn(250_000), compaction(250_100, gap=54 * 60), turn(15_000, gap=900, read=5_000)]
        recorded = conversation([*compacting_at(267_000), *idle], ttl=3600)
        assert summaries(recorded, window="1M") == [6]
