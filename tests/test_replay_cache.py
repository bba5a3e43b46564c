"""What replay reads and writes. Half of each first prompt is the prefix that siblings share."""

import pytest

import ctxsim
from tests.traces import conversation, loaded, replayed, splits, subagent, turn, turns


def paused(seconds, ttl, **columns):
    return conversation([turn(10_000), turn(12_000, gap=seconds, **columns)], ttl=ttl)


HIT, MISS = (0, 10_000, 2_000), (0, 0, 12_000)


@pytest.mark.parametrize(
    ("seconds", "recorded_ttl", "ttl", "expected"),
    [
        (299.999, 3600, "5m", HIT),
        (300, 3600, "5m", MISS),
        (300, 300, "1h", HIT),
        (3599.999, 300, "1h", HIT),
        (3600, 300, "1h", MISS),
    ],
)
def test_an_entry_lives_for_its_ttl_from_the_start_of_the_request(
    seconds, recorded_ttl, ttl, expected
):
    assert splits(replayed(paused(seconds, recorded_ttl), ttl=ttl))[1] == expected


def test_each_read_restarts_the_clock():
    calls = replayed(conversation(turns(10_000, 11_000, 12_000, gap=200), ttl=3600), ttl="5m")
    assert calls["cache_read_tokens"].to_list() == [0, 10_000, 11_000]
    assert calls["cache_write_5m_tokens"].to_list() == [10_000, 1_000, 1_000]


@pytest.mark.parametrize("ttl", ["5m", "1h"])
def test_a_hit_after_the_ttl_stays_a_hit(ttl):
    assert splits(replayed(paused(4_000, 300, read=10_000), ttl=ttl))[1] == HIT


@pytest.mark.parametrize(
    "step",
    [
        turn(12_000, read=0),
        turn(12_000, gap=600, miss_cause="tools_changed"),
        turn(12_000, gap=600, model="claude-opus-5-5"),
    ],
)
def test_a_miss_that_expiry_does_not_explain_stays_under_a_longer_ttl(step):
    assert splits(replayed(conversation([turn(10_000), step]), ttl="1h"))[1] == MISS


@pytest.mark.parametrize(
    ("read", "expected"),
    [(5_000, 5_000), (88_000, 52_700), (50_000, 10_000 + 44_700 // 2)],
    ids=["of the whole history", "of its tail", "of half of it"],
)
def test_a_miss_carries_into_a_compacted_context(read, expected):
    steps = [*turns(10_000, 30_000, 50_000, 70_000, 90_000), turn(91_000, read=read)]
    assert replayed(conversation(steps), window="100k")["cache_read_tokens"][-1] == expected


@pytest.mark.parametrize(
    ("options", "hours"),
    [
        ({"ttl": "1h"}, ["main"]),
        ({"subagent_ttl": "1h"}, ["scout", "judge"]),
        ({"subagent_ttl": ["judge=5m", "1h"]}, ["scout"]),
        ({"env": {"ENABLE_PROMPT_CACHING_1H": 1}}, ["main", "scout", "judge"]),
        ({"env": {"FORCE_PROMPT_CACHING_5M": 1}, "ttl": "1h"}, ["main"]),
        ({"settings": "{}", "billing": "subscription"}, ["main"]),
    ],
)
def test_each_bucket_has_its_own_ttl(options, hours):
    one = turns(10_000)
    everyone = conversation(one), subagent(one), subagent(one, name="a2", agent_type="judge")
    calls = replayed(*everyone, **options)
    assert calls.filter(calls["cache_write_1h_tokens"] > 0)["agent_type"].to_list() == hours


class TestSiblings:
    FIRST = subagent(turns(10_000))

    @pytest.mark.parametrize(
        ("differences", "read"),
        [
            ({}, 5_000),
            ({"start": 3_600}, 0),
            ({"agent_type": "judge"}, 0),
            ({"model": "claude-sonnet-5-5"}, 0),
            ({"shape": "other tools"}, 0),
        ],
    )
    def test_a_longer_ttl_lets_one_read_the_prefix_of_its_own_kind(self, differences, read):
        second = subagent(turns(10_000), name="a2", **{"start": 600, **differences})
        assert replayed(self.FIRST, second, subagent_ttl="1h")["cache_read_tokens"][1] == read

    def test_under_a_shorter_ttl_those_that_start_together_all_write_it(self):
        late = [
            subagent([turn(10_000, read=5_000)], name=f"a{start}", start=start, ttl=3600)
            for start in (600, 600.5, 601)  # the first of them begins its response at 601
        ]
        calls = replayed(subagent(turns(10_000), ttl=3600), *late, subagent_ttl="5m")
        assert calls["cache_read_tokens"].to_list() == [0, 0, 0, 5_000]

    def test_a_sibling_keeps_the_prefix_warm_for_one_that_paused(self):
        pauser = subagent([turn(10_000), turn(12_000, gap=600)], name="a2", start=-500, ttl=3600)
        calls = replayed(subagent(turns(10_000), ttl=3600), pauser, subagent_ttl="5m")
        assert splits(calls)[-1] == (0, 5_000, 7_000)

    def test_a_filter_does_not_take_the_sibling_away(self):
        second = subagent(turns(10_000), name="a2", start=600)
        calls = replayed(self.FIRST, second, subagent_ttl="1h", session="a2")
        assert splits(calls) == [(0, 5_000, 5_000)]


@pytest.mark.parametrize(("summary_tokens", "expected"), [(12_000, HIT), (13_000, MISS)])
def test_a_parent_s_entry_can_expire_while_its_subagent_compacts(summary_tokens, expected):
    """It waited 44 s, and a summary takes 20 ms a token where the trace shows no other speed."""
    agent = subagent(turns(10_000, 30_000, 50_000, 70_000, 71_000), start=1)
    calls = replayed(paused(44, 300), agent, agent_window="100k", summary_tokens=summary_tokens)
    assert splits(calls)[1] == expected


class TestCachingOff:
    def test_everything_is_uncached(self):
        assert splits(replayed(paused(10, 300), no_cache=True)) == [(10_000, 0, 0), (12_000, 0, 0)]

    def test_a_ttl_alone_does_not_turn_it_on(self):
        result = ctxsim.replay(loaded(paused(10, 0)), ttl="1h")
        assert result.verdict == "same"
        assert any("caching off" in note for note in result.notes)

    def test_a_settings_file_does(self):
        calls = replayed(paused(10, 0), settings="{}")
        assert splits(calls) == [(3, 0, 9_997), (3, 9_997, 2_000)]

    def test_a_prompt_under_the_minimum_is_not_cached(self):
        calls = replayed(conversation(turns(500, 2_000), ttl=0), settings="{}")
        assert splits(calls) == [(500, 0, 0), (3, 0, 1_997)]
