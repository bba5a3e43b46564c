"""Usage that a log gives only as a sum."""

import pytest

import ctxsim
from ctxsim.simulate.trace import Conversations, Kind, Requests, Trace


def trace(model="claude-sonnet-4-5", **total):
    """One conversation with a 120,000-token request, and one with a total of three requests."""
    turn = Requests.build(1, model="claude-opus-4-8", input_tokens=120_000, in_transcript=True)
    summed = Requests.build(
        1,
        conversation=1,
        kind=Kind.TOTAL,
        in_transcript=True,
        model=model,
        request_count=3,
        **total,
    )
    names = ["whole", "summed"]
    table = Conversations.build(2, session=names, id=names, client="claude", agent_type="main")
    return ctxsim.Trace.of(Trace(Requests.concat([turn, summed]), table))


def test_a_total_counts_its_requests_and_hides_their_sizes():
    report = ctxsim.report(trace(input_tokens=150_000))
    assert report.totals["requests"] == 4
    assert report.totals["max_prompt"] is report.totals["requests_over_100k"] is None
    assert report.totals["max_prompt_at_least"] == 120_000
    assert report.totals["cost_usd"] == pytest.approx(0.6 + 0.45)  # 120K x $5/M + 150K x $3/M
    assert [row["max_prompt"] for row in report.to_dict()["rows"]] == [120_000, None]
    assert "unknown" in repr(report)


def test_no_replay_is_suggested_where_only_totals_are_shown():
    both = trace(input_tokens=150_000)
    assert ctxsim.report(both).page().next_command == "ctxsim optimize"
    assert ctxsim.report(both, session="summed").page().next_command == ""


def test_frames_have_nulls():
    loaded = trace(input_tokens=150_000)
    assert loaded.requests["prompt_tokens"].to_list() == [120_000, None]
    assert loaded.conversations["max_prompt"].to_list() == [120_000, None]


@pytest.mark.parametrize(
    ("tokens", "charged_usd", "usd", "unpriced"),
    [(100_000, 0, 0.01, 0), (100_001, 0, 0, 3), (100_001, 0.03, 0.03, 0)],
)
def test_a_total_that_could_hold_a_long_prompt_needs_the_clients_charge(
    tokens, charged_usd, usd, unpriced
):
    loaded = trace("claude-haiku-5-5", input_tokens=tokens, charged_usd=charged_usd)
    totals = ctxsim.report(loaded, session="summed").totals
    assert (totals["cost_usd"], totals["unpriced_requests"]) == (pytest.approx(usd), unpriced)


def test_a_replay_leaves_totals_out_and_counts_them():
    replay = ctxsim.replay(trace(input_tokens=150_000), window="100k")
    assert replay.recorded["requests"] == replay.simulated["requests"] == 1
    assert replay.to_dict()["left_out_conversations"] == 1
    assert "Leaves out 1 conversation with only totals" in " ".join(replay.notes)
