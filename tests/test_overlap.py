"""Joining traces that hold copies of the same calls."""

from dataclasses import replace

import pytest

from ctxsim.analyze.readers.overlap import merged
from ctxsim.simulate.trace import (
    ClientTotals,
    Conversations,
    Ending,
    Kind,
    Requests,
    ToolResults,
    Trace,
)

either_order = pytest.mark.parametrize("step", [1, -1])


def copy(name, keys, who=None, **columns):
    """One conversation. Unless told otherwise, each call starts at the time of its key."""
    requests = Requests.build(len(keys), **{"key": keys, "start_ms": keys} | columns)
    return Trace(requests, Conversations.build(1, id=name, session=name, **who or {}))


def calls(*traces):
    trace = merged(traces)
    owners = trace.conversations.id[trace.requests.conversation].tolist()
    return [f"{owner}{key}" for owner, key in zip(owners, trace.requests.key, strict=True)]


@either_order
def test_a_call_under_two_names_belongs_to_the_longer_conversation(step):
    both = copy("a", [1, 2, 3]), copy("b", [1, 4])
    assert sorted(calls(*both[::step])) == ["a1", "a2", "a3", "b4"]


def test_a_single_call_under_two_names_counts_once():
    assert calls(copy("a", [1]), copy("b", [1])) == ["b1"]


def test_calls_with_no_key_go_by_their_place_in_their_own_conversation():
    found = calls(copy("a", [0, 0]), copy("a", [0, 0, 0]), copy("b", [0]))
    assert found == ["a0", "a0", "a0", "b0"]


def test_a_conversation_that_lost_every_call_is_gone_and_the_next_is_itself():
    assert calls(copy("a", [1]), copy("b", [1, 2]), copy("c", [3])) == ["b1", "b2", "c3"]


@either_order
@pytest.mark.parametrize("flag", ["output_is_stub", "is_estimated"])
def test_a_logged_final_count_beats_a_larger_guess(flag, step):
    both = copy("a", [1], output_tokens=5), copy("a", [1], output_tokens=9, **{flag: True})
    assert merged(both[::step]).requests.output_tokens.tolist() == [5]


def test_parts_and_tool_results_come_once_with_their_call():
    early = copy("a", [0, 1, 2], kind=[Kind.PART, Kind.TURN, Kind.TURN], input_tokens=[7, 8, 9])
    early = replace(early, tool_results=ToolResults.build(2, request=[1, 2], size_bytes=[10, 20]))
    trace = merged([early, copy("b", [5]), early])
    assert trace.requests.input_tokens.tolist() == [7, 8, 9, 0]
    assert trace.tool_results.request.tolist() == [1, 2]


def test_a_part_goes_with_the_fuller_copy_of_its_call():
    kinds = [Kind.PART, Kind.TURN]
    poor = copy("a", [0, 1], kind=kinds, output_tokens=[9, 1])
    full = copy("a", [0, 1], kind=kinds, output_tokens=[2, 5])
    assert merged([poor, full]).requests.output_tokens.tolist() == [2, 5]


def test_a_copied_part_makes_no_conversation():
    short = copy("b", [0, 1], kind=[Kind.PART, Kind.TURN])
    long = copy("a", [0, 1, 2], kind=[Kind.PART, Kind.TURN, Kind.TURN])
    assert merged([long, short]).conversations.id.tolist() == ["a"]


def test_an_absurd_time_in_one_copy_does_not_disorder_the_next():
    odd = copy("a", [9], start_ms=2**50)
    assert calls(odd, copy("b", [2, 4]), copy("b", [1, 3])) == ["a9", "b1", "b2", "b3", "b4"]


class TestDescription:
    def branches(self, *traces):
        return merged(traces).conversations.branch.tolist()

    def test_it_comes_from_the_copy_that_holds_the_first_call(self):
        longer, shorter = copy("a", [1, 2], {"branch": "x"}), copy("a", [1], {"branch": "y"})
        assert self.branches(longer, shorter) == ["x"]

    def test_a_fork_s_comes_from_a_copy_that_knew_where_it_began(self):
        original = copy("a", [1, 2, 4, 5], {"branch": "original"})
        knew, whole = copy("b", [3], {"branch": "knew"}), copy("b", [1, 2, 3], {"branch": "whole"})
        assert self.branches(knew, whole, original) == ["knew", "original"]
        assert self.branches(copy("empty", []), knew, whole, original) == ["knew", "original"]
        assert self.branches(whole, original) == ["whole", "original"]

    def test_the_ending_comes_from_the_copy_that_holds_the_last_call(self):
        stopped = copy("a", [3], {"ending": Ending.THRASHED})
        endings = merged([stopped, copy("a", [1, 2]), copy("b", [9])]).conversations.ending
        assert endings.tolist() == [Ending.THRASHED, Ending.FINISHED]

    def test_a_label_comes_from_any_copy_of_that_session_and_no_other(self):
        labelled = copy("a", [2], {"label": "ops"})
        trace = merged([labelled, copy("b", [9]), copy("a", [1, 2])])
        assert trace.conversations.label.tolist() == ["ops", ""]


@either_order
def test_of_the_client_s_totals_for_a_session_the_largest_counts(step):
    totals = [ClientTotals.build(1, session="a", cost_usd=usd) for usd in (1.0, 2.0)]
    traces = [replace(copy("a", [1]), client_totals=each) for each in totals]
    assert merged(traces[::step]).client_totals.cost_usd.tolist() == [2]
