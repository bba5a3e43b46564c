"""The first loop for a client that summarises a snapshot while the work goes on.

It starts a summary at a count of 200 and sends nothing from 400 on until that is done.
"""

import pytest

from ctxsim.simulate.steps.arrays import READS_HISTORY, READS_NOTHING, READS_PREFIX
from tests import loops
from tests.loops import compaction, turn, turns


def run(*rows, **rules):
    rules = {"takes_snapshot": True, "trigger_tokens": 200, "wait_tokens": 400} | rules
    return loops.run(*rows, **rules)


@pytest.mark.parametrize(("summary_ms", "rest"), [(1_500, ["S", 120 + 50]), (1_501, [250])])
def test_a_summary_within_half_a_second_of_its_end_counts_as_done(summary_ms, rest):
    ran = run(*turns(100, 200), turn(250, gap_ms=1_000), summary_ms=summary_ms)
    assert ran.prompts[2:] == rest


@pytest.mark.parametrize(("gap_ms", "compacts"), [(299_999, True), (300_000, False)])
def test_after_five_minutes_the_cold_trigger_applies(gap_ms, compacts):
    ran = run(turn(100), turn(200, gap_ms=gap_ms), turn(210), cold_trigger_tokens=300)
    assert ("S" in ran.prompts) == compacts


@pytest.mark.parametrize(
    "rules", [{"follows_recording": True}, {"wait_tokens": 200, "later_by_tokens": 1}]
)
def test_none_starts_where_the_recording_holds_or_the_client_only_ever_waits(rules):
    assert run(*turns(100, 200), turn(190, cut_tokens=1), **rules).prompts == [100, 200, 189]


@pytest.mark.parametrize(
    ("rows", "summary_ms", "gaps_ms", "delay_ms", "is_beside"),
    [
        (turns(100, 400, gap_ms=1_000), 9_000, [1_000, 9_000], 9_000, False),
        (turns(100, 200, 400, gap_ms=1_000), 9_000, [0, 9_000], 8_000, True),
        (turns(100, 200, 400, gap_ms=1_000), 600, [0, 1_000], 0, True),
    ],
    ids=["for a whole summary", "for the rest of one", "not at all"],
)
def test_a_turn_waits(rows, summary_ms, gaps_ms, delay_ms, is_beside):
    ran = run(*rows, summary_ms=summary_ms)
    assert (ran.each("gap_ms")[-2:], ran.calls.delay_ms[0]) == (gaps_ms, delay_ms)
    assert (ran.each("kept_last_step")[-2], ran.each("output")[-2]) == (is_beside, 20)


class TestALaterTriggerNeverComesSooner:
    def test_than_in_the_recording(self):
        assert run(*turns(100, 400), later_by_tokens=1).prompts == [100, 400]

    @pytest.mark.parametrize(
        "rows",
        [[turn(100), turn(410, cut_tokens=10)], turns(100, 200, 400)],
        ids=["the context has changed", "a summary is under way"],
    )
    def test_unless(self, rows):
        assert "S" in run(*rows, later_by_tokens=1, summary_ms=9_000).prompts


class TestWhatItReplaces:
    def test_a_new_message_from_the_user_stays(self):
        ran = run(turn(100, output=10), turn(400, after_prompt=True))
        assert (ran.each("prompt")[1], ran.prompts[2]) == (110, 120 + 290)

    def test_the_messages_that_come_back_are_those_that_it_summarised(self):
        rows = [turn(size, kept_message_tokens=size // 100) for size in (100, 200, 300, 400)]
        assert run(*rows, summary_ms=9_000).prompts[-1] == 120 + 200 + 2
        assert run(rows[0], rows[3]).prompts[-1] == 120 + 1

    def test_a_context_that_has_shrunk_since_is_replaced_whole(self):
        assert run(*turns(100, 300, 250)).prompts[-1] == 120

    @pytest.mark.parametrize(
        ("reads", "read"), [(READS_HISTORY, 80), (READS_PREFIX, 50), (READS_NOTHING, 0)]
    )
    def test_what_its_call_reads(self, reads, read):
        assert run(turn(100), turn(400, warm_read=80), summary_reads=reads).each("read")[1] == read

    def test_its_call_reads_no_more_than_the_snapshot(self):
        ran = run(*turns(100, 200, 300, 400), summary_ms=9_000, instruction_tokens=500)
        assert ran.each("read")[3] == 200


@pytest.mark.parametrize(("earlier", "compacts"), [(1_099, False), (1_100, True), (0, False)])
def test_only_the_reasoning_of_this_context_counts(earlier, compacts):
    rows = turn(100, reasoning_before=1_000), turn(300, earlier_reasoning=earlier)
    assert ("S" in run(*rows).prompts) == compacts
    assert "S" in run(rows[0], turn(400)).prompts


class TestRecordedCompactions:
    @pytest.mark.parametrize(
        ("snapshot_turn", "after", "stays"),
        [(1, [turn(150)], True), (0, [turn(150)], False), (0, [], True)],
    )
    def test_one_stays_if_it_is_of_the_same_snapshot_or_ends_the_log(
        self, snapshot_turn, after, stays
    ):
        ran = run(*turns(100, 200), compaction(snapshot_turn=snapshot_turn), *after)
        assert ("C" in ran.prompts) == stays

    @pytest.mark.parametrize(
        ("growth", "cut", "later_by", "stays"),
        [(250, 0, 0, True), (249, 0, 0, False), (0, 0, -1, True), (0, 1, -1, False)],
    )
    def test_with_none_under_way_it_must_be_due_or_the_trigger_earlier(
        self, growth, cut, later_by, stays
    ):
        rows = turn(100), turn(150, cut_tokens=cut), compaction(growth=growth)
        assert ("C" in run(*rows, later_by_tokens=later_by).prompts) == stays
