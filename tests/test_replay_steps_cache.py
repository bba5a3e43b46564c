"""What the loops read and write, rule by rule. `tests/loops.py` gives the sizes."""

import pytest

from ctxsim.simulate.trace import Cause
from tests.loops import compaction, run, run_all, thread, turn, turns

TTL_MS = 300_000


class TestAChangedContext:
    @pytest.mark.parametrize(
        ("prompt", "recorded", "read"),
        [(1_200, 990, 490), (1_200, 989, 100 + 889 // 2), (1_000, 900, 400), (2_200, 1_000, 500)],
    )
    def test_a_miss_of_up_to_a_tenth_keeps_its_size_and_a_larger_one_its_share(
        self, prompt, recorded, read
    ):
        rows = turn(100), turn(1_100, cut_tokens=500), turn(prompt, warm_read=recorded)
        assert run(*rows).each("read")[2] == read

    def test_a_miss_larger_than_the_context_leaves_nothing_to_read(self):
        rows = turn(100), turn(2_000, cut_tokens=1_900), turn(2_100, warm_read=1_800)
        assert run(*rows).each("read")[2] == 0

    def test_a_context_under_its_opening_reads_as_if_it_were_the_opening(self):
        rows = turn(100), turn(150, cut_tokens=70), turn(250, warm_read=125)
        assert run(*rows).each("read")[2] == 100

    def test_where_a_compaction_is_gone_a_turn_reads_the_one_before(self):
        rows = turn(100), compaction(growth=60), turn(150, warm_read=50)
        assert run(*rows).each("read") == [0, 100]

    def test_a_call_that_cached_nothing_still_caches_nothing(self):
        assert run(*turns(100, 200, 200, 200, cacheable=0), manual_row=2).each("cacheable")[3] == 0
        rows = turn(100), compaction(growth=100), turn(150, cacheable=0)
        assert run(*rows).each("cacheable")[1] == 0

    def test_an_uncached_tail_longer_than_the_prompt_is_all_of_it(self):
        ran = run(turn(100), turn(400, cacheable=150, cut_tokens=200))
        assert ran.each("uncached")[1] == 200

    @pytest.mark.parametrize("gone", [[], [compaction()]])
    def test_after_a_compaction_that_stays_a_turn_reads_what_it_read(self, gone):
        rows = *turns(100, 200), compaction(Cause.MANUAL), *gone, turn(150, warm_read=70)
        assert run(*rows).each("read")[3] == 70


class TestAfterExpiry:
    def late(self, *before, **columns):
        return *turns(100, 200), *before, turn(300, gap_ms=TTL_MS, **columns)

    @pytest.mark.parametrize(("recorded_ttl_s", "read"), [(300, 200), (3_600, 0)])
    def test_a_late_hit_stays_unless_the_ttl_is_now_shorter(self, recorded_ttl_s, read):
        rows = turn(200, ttl_s=recorded_ttl_s), turn(300, gap_ms=9_000_000, outlived_ttl=True)
        assert run(*rows).each("read")[1] == read

    @pytest.mark.parametrize("columns", [{"outlived_ttl": True}, {"was_cold": True}])
    def test_what_was_read_after_a_compaction_that_is_gone_says_nothing(self, columns):
        assert run(*self.late(compaction(Cause.IDLE), **columns)).each("read")[2] == 0

    @pytest.mark.parametrize(
        ("was_live", "is_live", "recorded", "read"),
        [
            (False, False, 30, 30),
            (True, False, 30, 0),
            (False, True, 30, 50),
            (False, True, 70, 70),
        ],
    )
    def test_a_cold_read_stays_until_the_prefix_changes(self, was_live, is_live, recorded, read):
        rows = self.late(was_cold=True, read=recorded, prefix_was_live=was_live)
        assert run(*rows, prefix_is_live=is_live).each("read")[2] == read

    @pytest.mark.parametrize("reusable", [0, 30])
    def test_a_live_prefix_does_not_mend_a_miss(self, reusable):
        assert run(*self.late(warm_read=reusable), prefix_is_live=True).each("read")[2] == reusable

    def test_a_first_turn_has_no_entry_of_its_own_to_lose(self):
        ran = run(turn(100, warm_read=50, prefix_user_is_own=True), prefix_is_live=True)
        assert ran.each("read") == [50]

    @pytest.mark.parametrize(("warm_read", "read"), [(200, 50), (30, 30)])
    def test_a_summary_call_in_a_tool_loop_finds_only_the_prefix(self, warm_read, read):
        rows = turn(100), turn(200, gap_ms=TTL_MS), turn(300, warm_read=warm_read)
        assert run(*rows, trigger_tokens=300).each("read")[1:3] == [0, read]

    @pytest.mark.parametrize(("before", "read"), [([], 100), ([turn(250, gap_ms=TTL_MS)], 50)])
    def test_in_a_fork_only_its_own_turns_show_that(self, before, read):
        fork = thread(*before, turn(300), origin=1)
        assert run_all(thread(*turns(100, 200)), fork, trigger_tokens=300).each("read")[-2] == read


class TestSplit:
    def test_the_minimum_is_cached_and_read(self):
        ran = run(*turns(100, 200), min_cacheable_tokens=100)
        assert (ran.each("write_5m"), ran.each("read")) == ([100, 100], [0, 100])

    def test_with_no_ttl_even_a_cold_read_is_gone(self):
        assert run(turn(100, was_cold=True, read=50), ttl_s=0).each("uncached") == [100]
        assert run(turn(100, was_cold=True, read=50), ttl_s=0).each("read") == [0]

    @pytest.mark.parametrize(("write_5m", "write_1h"), [(30, 70), (150, 0)])
    def test_a_request_with_both_ttls_keeps_its_short_write(self, write_5m, write_1h):
        ran = run(turn(100, ttl_s=3_600, write_5m=write_5m), ttl_s=3_600)
        assert ran.each("write_1h") == [write_1h]

    def test_the_summary_call_before_it_has_one_ttl(self):
        rows = turn(100), turn(200, output=10), turn(300, ttl_s=3_600, write_5m=5)
        ran = run(*rows, manual_row=2, keeps_last_step=False, summary_ttl_s=3_600)
        assert ran.each("write_1h")[2] == 10


class TestWaitingForSubagents:
    """A subagent that now compacts ends 9 s later, and one that no longer does, 9 s sooner."""

    def slower(self, **columns):
        return thread(*turns(100, 200, 300), summary_ms=9_000, **columns)

    def faster(self, **columns):
        return thread(*turns(100, 200), compaction(), turn(150, gap_ms=9_000), **columns)

    @pytest.mark.parametrize("row", [0, 1])
    @pytest.mark.parametrize(("slack_ms", "gap_ms"), [(0, 19_000), (2_000, 17_000)])
    def test_the_parent_waits_for_what_exceeds_the_slack(self, row, slack_ms, gap_ms):
        parent = thread(*turns(100, 200, gap_ms=10_000))
        agent = self.slower(waiting_row=row, slack_ms=slack_ms)
        ran = run_all(parent, agent, trigger_tokens=300)
        assert (ran.each("gap_ms")[row], ran.each("gap_ms")[1 - row]) == (gap_ms, 10_000)
        assert ran.calls.delay_ms[0] == gap_ms - 10_000

    @pytest.mark.parametrize("row", [0, 1])
    def test_it_goes_on_sooner_too(self, row):
        ran = run_all(thread(*turns(100, 200, gap_ms=10_000)), self.faster(waiting_row=row))
        assert ran.each("gap_ms")[row] == 1_000

    def test_one_that_nobody_waits_for_delays_nobody(self):
        ran = run_all(self.slower(), thread(turn(100)), order=[1, 0], trigger_tokens=300)
        assert ran.each("gap_ms") == [0, 0, 0, 9_000, 0]

    def test_the_wait_falls_on_a_new_summary_call(self):
        ran = run_all(thread(*turns(100, 200, 300)), self.slower(waiting_row=2), trigger_tokens=300)
        assert ran.each("gap_ms")[:4] == [0, 0, 9_000, 0]

    def test_or_on_the_turn_after_a_compaction_that_is_gone(self):
        parent = thread(*turns(100, 200), compaction(), turn(150))
        ran = run_all(parent, self.slower(waiting_row=2), trigger_tokens=300)
        assert ran.each("gap_ms")[:3] == [0, 0, 9_000]
