import pytest

import ctxsim
from tests.traces import compaction, conversation, loaded, turn, turns


def test_a_miss_that_timing_does_not_explain_counts_against_the_prediction():
    steps = [*turns(10_000, 20_000), turn(30_000, gap=600), turn(40_000, read=0)]
    cache = ctxsim.validate(loaded(conversation(steps))).cache
    assert (cache.close_requests, cache.requests) == (3, 4)
    assert (cache.true_expiries, cache.predicted_expiries) == (1, 1)
    missed_usd = 30_000 * (2.5 - 0.1) / 1e6
    assert cache.recorded_cost_usd - cache.predicted_cost_usd == pytest.approx(missed_usd, rel=1e-3)


def test_a_late_hit_is_a_wrongly_predicted_expiry():
    steps = [turn(10_000), turn(20_000, gap=600, read=10_000)]
    cache = ctxsim.validate(loaded(conversation(steps))).cache
    assert (cache.true_expiries, cache.predicted_expiries) == (0, 1)
    assert cache.cost_error > 0


def compacted(prompt_after):
    steps = [*turns(10_000, 40_000, 66_000), compaction(68_000), turn(prompt_after, read=5_000)]
    return ctxsim.validate(loaded(conversation(steps)))


def test_a_conversation_s_own_compaction_is_not_used_to_predict_it():
    usual, odd = compacted(18_000).compaction, compacted(60_000).compaction
    assert usual.predicted_cost_usd == odd.predicted_cost_usd
    assert (usual.placed_compactions, usual.in_range_conversations) == (1, 1)
    assert (odd.placed_compactions, odd.in_range_conversations) == (1, 0)


def test_with_no_compaction_it_says_that_this_is_untested():
    result = ctxsim.validate(loaded(conversation(turns(10_000, 20_000))))
    assert "compaction is untested" in result.answer
    assert result.compaction.cost_error is None


@pytest.mark.parametrize(("version", "is_newer"), [("2.1.358", False), ("2.2.0", True)])
def test_it_names_a_client_newer_than_the_last_one_checked(version, is_newer):
    result = ctxsim.validate(loaded(conversation(turns(10_000), version=version)))
    assert any(f"Claude Code {version} is newer" in note for note in result.notes) == is_newer


def test_on_the_recordings(cli, recordings):
    result = cli("validate", recordings, "--reread-tokens", 0, "--json").json
    check = result["compaction"]
    assert check["exact_conversations"] == check["conversations"] == 20
    assert abs(check["cost_error"]) < 0.03
    assert result["estimates"]["summary_tokens"]["samples"] == 52


def test_on_real_use(public_logs):
    check = ctxsim.validate(public_logs / "real").compaction
    assert abs(check.cost_error) < 0.03
    assert check.in_range_conversations >= 0.7 * check.conversations
