"""The first loop, rule by rule. `tests/loops.py` gives the sizes."""

import pytest

from ctxsim.simulate.trace import Cause, Ending
from tests.loops import aside, compaction, run, run_all, thread, turn, turns

START = tuple(turns(100, 200))
MANUAL = compaction(Cause.MANUAL)
IDLE_MS = 54 * 60_000
INSTRUCTION = 1_850


def test_with_nothing_changed_each_call_keeps_its_pause():
    rows = turn(100, gap_ms=1), aside(30), turn(200, gap_ms=2), compaction(gap_ms=3)
    ran = run(*rows, *turns(120, 130, gap_ms=4), follows_recording=True)
    assert ran.prompts == [100, 30, 200, "C", 120, 130]
    assert (ran.each("gap_ms"), ran.calls.delay_ms[0]) == ([1, 0, 2, 3, 4, 4], 0)
    assert not any(ran.each("stops_short"))


@pytest.mark.parametrize("link", ["origin", "spawned_by"])
def test_nothing_goes_on_from_a_turn_that_was_never_sent(link):
    ran = run_all(thread(turn(200)), thread(turn(10), **{link: 0}), limit_tokens=200)
    assert (ran.prompts, ran.calls.ending[:2]) == ([], [Ending.TOO_LONG, Ending.UNREACHED])


def test_a_fork_that_is_listed_first_goes_on_from_its_changed_original():
    fork = thread(turn(400, growth=100), aside(250), origin=3)
    ran = run_all(fork, thread(turn(100), turn(300, cut_tokens=50)), order=[1, 0])
    assert ran.prompts == [350, 200, 100, 250]


@pytest.mark.parametrize(("recorded", "expected"), [(150, 150), (151, 101)])
def test_an_aside_of_over_half_the_last_prompt_carries_that_history(recorded, expected):
    assert run(turn(100), turn(300, cut_tokens=50), aside(recorded)).prompts == [100, 250, expected]


def test_an_aside_is_never_under_nothing():
    assert run(turn(100), turn(1_000, cut_tokens=900), aside(600)).prompts == [100, 100, 0]


class TestFollowingTheRecording:
    @pytest.mark.parametrize(
        ("trigger", "compacts"), [(300, True), (301, False), (400, False), (401, True)]
    )
    def test_any_trigger_that_the_recording_fits_changes_nothing(self, trigger, compacts):
        ran = run(*START, turn(450), trigger_above=300, trigger_at_most=400, trigger_tokens=trigger)
        assert ("S" in ran.prompts) == compacts

    def test_what_was_sent_fits_whatever_the_limit(self):
        rows = *START, MANUAL, turn(120, cut_tokens=5)
        assert run(*rows, follows_recording=True, limit_tokens=50).prompts == [100, 200, "C", 120]

    def test_a_new_context_must_fit(self):
        ran = run(*START, turn(300), follows_recording=True, limit_tokens=220, manual_row=2)
        assert (ran.prompts, ran.calls.ending[0]) == ([100, 200], Ending.TOO_LONG)

    @pytest.mark.parametrize(
        "rows",
        [[turn(410, cut_tokens=10)], [compaction(Cause.IDLE, growth=200), turn(150)]],
        ids=["a result is cut", "a compaction is gone"],
    )
    def test_it_ends_once_something_has_changed(self, rows):
        ran = run(*START, *rows, follows_recording=True, trigger_tokens=300)
        assert ran.prompts == [100, 200, "S", 120 + 200]


class TestRecordedCompactions:
    @pytest.mark.parametrize(("trigger", "rest"), [(290, ["C", 150]), (291, [290])])
    def test_one_stays_if_its_prompt_still_reaches_the_trigger(self, trigger, rest):
        ran = run(*START, compaction(growth=90), turn(150), trigger_tokens=trigger)
        assert ran.prompts[2:] == rest

    def test_in_a_changed_context_a_new_one_takes_its_place(self):
        rows = turn(100), turn(210, cut_tokens=10), compaction(growth=100), turn(150)
        assert run(*rows, trigger_tokens=300).prompts[2:] == ["S", 120 + 100]

    @pytest.mark.parametrize(("trigger", "rest"), [(290, ["C"]), (291, [])])
    def test_unless_it_ends_the_conversation(self, trigger, rest):
        ran = run(*START, compaction(growth=100, cut_tokens=10), trigger_tokens=trigger)
        assert ran.prompts[2:] == rest

    def test_one_with_no_turn_before_it_stays_and_one_after_a_single_turn_need_not(self):
        assert run(compaction(), turn(150)).prompts == ["C", 150]
        assert run(turn(100), compaction(growth=60), turn(150)).prompts == [100, 160]

    @pytest.mark.parametrize(
        ("cause", "gap_ms", "delay_ms"), [(Cause.AUTO, 5, -30), (Cause.IDLE, 5 + 30, 0)]
    )
    def test_the_wait_for_one_that_is_gone_goes_too_but_an_idle_time_stays(
        self, cause, gap_ms, delay_ms
    ):
        ran = run(*START, compaction(cause, gap_ms=5), turn(150, gap_ms=30))
        assert (ran.each("gap_ms")[2], ran.calls.delay_ms[0]) == (gap_ms, delay_ms)


class TestRapidRefills:
    @pytest.mark.parametrize(("recorded", "ending"), [(2, Ending.FINISHED), (3, Ending.THRASHED)])
    def test_recorded_ones_count_toward_the_stop(self, recorded, ending):
        ran = run(*START, *[MANUAL, turn(120)] * recorded, turn(400), trigger_tokens=300)
        assert ran.calls.ending[0] == ending

    def test_one_two_turns_after_a_recorded_compaction_keeps_nothing(self):
        ran = run(*START, MANUAL, *turns(120, 130, 400), trigger_tokens=300)
        assert ran.prompts[-2:] == ["S", 120]

    def test_a_compaction_by_hand_is_never_one(self):
        assert run(*START, MANUAL, *turns(120, 150), manual_row=4).prompts[-2:] == ["S", 120 + 30]


class TestRereading:
    GONE = (compaction(), turn(150))

    def test_the_last_share_is_what_is_left(self):
        ran = run(*START, *turns(*[200] * 8), manual_row=2, reread_tokens=11)
        assert ran.prompts[3:] == [120, 122, 124, 126, 128, 130, 131, 131]

    def test_it_comes_out_of_at_most_half_of_each_later_step(self):
        rows = *START, compaction(growth=40), *turns(150, 210, 270, 330)
        assert run(*rows, reread_tokens=50).prompts[2:] == [240, 300 - 30, 360 - 50, 420 - 50]

    def test_two_compactions_that_are_gone_take_it_out_once(self):
        assert run(*START, *self.GONE * 2, turn(1_150), reread_tokens=50).prompts[-1] == 1_200 - 50

    @pytest.mark.parametrize("takes_snapshot", [False, True])
    @pytest.mark.parametrize(
        ("rows", "manual_row"), [((turn(200), *GONE), 2), ((*GONE, turn(150, new_tokens=0)), 4)]
    )
    def test_a_compaction_that_only_moves_adds_none(self, rows, manual_row, takes_snapshot):
        rules = {"manual_row": manual_row, "takes_snapshot": takes_snapshot}
        assert run(*START, *rows, turn(550), reread_tokens=50, **rules).prompts[-1] == 120 + 400

    @pytest.mark.parametrize("takes_snapshot", [False, True])
    def test_a_second_compaction_starts_it_afresh(self, takes_snapshot):
        rules = {"takes_snapshot": takes_snapshot, "trigger_tokens": 300, "wait_tokens": 300}
        ran = run(*START, turn(200), *turns(*[600] * 12), manual_row=2, reread_tokens=10, **rules)
        assert ran.prompts[-12:] == [*range(120, 131), 130]


class TestIdle:
    @pytest.mark.parametrize(
        ("gap_ms", "rules", "compacts"),
        [
            (IDLE_MS, {"idle_tokens": 210}, True),
            (IDLE_MS - 1, {"idle_tokens": 210}, False),
            (IDLE_MS, {"idle_tokens": 211}, False),
            (IDLE_MS, {"idle_tokens": 210, "follows_idle": True}, False),
        ],
    )
    def test_it_takes_54_minutes_and_counts_the_last_answer(self, gap_ms, rules, compacts):
        ran = run(turn(100), turn(200, output=10), turn(250, gap_ms=gap_ms), **rules)
        assert ("S" in ran.prompts) == compacts

    def test_nobody_waits_for_it(self):
        ran = run(*START, turn(250, gap_ms=IDLE_MS + 9), idle_tokens=200, summary_ms=5)
        assert (ran.each("gap_ms")[2:], ran.calls.delay_ms[0]) == ([IDLE_MS, 9], 0)

    @pytest.mark.parametrize(
        ("cut", "size", "stays"), [(0, 999, True), (10, 200, True), (10, 201, False)]
    )
    def test_a_recorded_one_stays_while_nothing_changed_or_it_is_due(self, cut, size, stays):
        rows = turn(100), turn(200, output=10, cut_tokens=cut), compaction(Cause.IDLE)
        assert ("C" in run(*rows, follows_idle=True, idle_tokens=size).prompts) == stays


class TestGrowth:
    HALVED = (turn(100), turn(400, cut_tokens=200))

    def test_another_tokenizer_counts_the_replayed_context_anew(self):
        assert run(*self.HALVED, turn(600, switches_model=True)).prompts[-1] == 300

    def test_but_not_across_a_compaction_where_the_texts_differ(self):
        ran = run(*self.HALVED, compaction(growth=50), turn(150, switches_model=True))
        assert ran.prompts[-1] == 200 + 50

    def test_nor_after_a_turn_that_logged_no_prompt(self):
        assert run(turn(0), turn(600, switches_model=True)).prompts == [0, 600]

    @pytest.mark.parametrize(
        ("recorded", "expected"), [(250, 100), (200, 100), (199, 199), (40, 40)]
    )
    def test_a_drop_stops_at_the_opening_unless_the_history_was_replaced(self, recorded, expected):
        assert run(*self.HALVED, turn(recorded)).prompts[-1] == expected

    def test_a_drop_never_adds_to_the_context(self):
        assert run(turn(100), turn(400, cut_tokens=250), turn(199)).prompts[-1] == 150

    def test_a_drop_is_no_step_to_keep(self):
        assert run(*START, turn(150), manual_row=2).prompts[-1] == 120


class TestSummaryCall:
    def test_one_step_after_a_prompt_it_carries_the_step(self):
        ran = run(turn(100), turn(200, after_prompt=True), turn(300), trigger_tokens=300)
        assert (ran.each("prompt")[2], ran.each("read")[2]) == (300 + INSTRUCTION, 200)

    def test_by_hand_it_ends_with_the_last_answer(self):
        ran = run(turn(100), turn(200, output=10), turn(300), manual_row=2, keeps_last_step=False)
        assert ran.each("prompt")[2] == 210 + INSTRUCTION

    def test_an_answer_that_was_not_sent_back_is_not_cached(self):
        rows = turn(100), turn(200, output=9_000), turn(300)
        ran = run(*rows, trigger_tokens=300, keeps_last_step=False)
        assert ran.each("cacheable")[2] == 300 + INSTRUCTION

    def test_after_a_step_larger_than_the_context_nothing_is_cacheable(self):
        ran = run(turn(100), turn(400, cut_tokens=200), turn(500), trigger_tokens=300)
        assert ran.each("cacheable")[2] == 0

    def test_in_a_tool_loop_it_reads_no_more_than_the_last_turn_could(self):
        ran = run(turn(100), turn(200, warm_read=60), turn(300), trigger_tokens=300)
        assert ran.each("reusable")[2] == 60

    def test_the_next_turn_reads_no_more_of_the_prefix_than_it_holds(self):
        assert run(*START, turn(200), manual_row=2, prefix_tokens=500).each("read")[3] == 120
