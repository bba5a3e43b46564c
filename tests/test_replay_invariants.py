"""What must hold of any trace under any settings."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxsim
from ctxsim.analyze.inputs.options import GROUPINGS
from ctxsim.simulate.trace import TOKEN_COLUMNS, Cause
from tests.traces import HAIKU, SONNET, compaction, conversation, loaded, splits, subagent, turn

GAPS = st.sampled_from([0, 5, 60, 299, 300, 900, 3_300, 3_600, 9_000])


@st.composite
def steps(draw):
    """Growth, shrinking, misses, late hits, model switches and compactions, in any order."""
    prompt, made = draw(st.integers(600, 40_000)), []
    for _ in range(draw(st.integers(1, 12))):
        event = draw(st.sampled_from(["grow"] * 5 + ["shrink", "odd read", "switch", "compact"]))
        columns = {"gap": draw(GAPS), "after_prompt": draw(st.booleans())}
        if event == "compact":
            cause = draw(st.sampled_from([Cause.AUTO, Cause.MANUAL]))
            made.append(compaction(prompt + 900, cause=cause, gap=draw(GAPS)))
            prompt = draw(st.integers(600, 40_000))
            if draw(st.integers(0, 4)) == 0:
                continue
        elif event == "shrink":
            prompt = draw(st.integers(600, prompt))
        elif event == "odd read":
            columns["read"] = draw(st.integers(0, prompt))
        elif event == "switch":
            if draw(st.integers(0, 3)) == 0:
                made.append(turn(0))  # some gateways log only the output
            columns["model"] = "claude-opus-4-6"
        made.append(turn(prompt, output=draw(st.integers(0, 3_000)), **columns))
        prompt += draw(st.integers(0, 60_000))
    return made


@st.composite
def traces(draw):
    ttls, versions = st.sampled_from([300, 3600]), st.sampled_from(["2.0.76", "2.1.300", "2.1.358"])
    agents = [
        subagent(draw(steps()), name=f"a{n}", start=draw(GAPS) + 1, ttl=draw(ttls))
        for n in range(draw(st.integers(0, 2)))
    ]
    return loaded(conversation(draw(steps()), ttl=draw(ttls), version=draw(versions)), *agents)


SETTINGS = st.fixed_dictionaries(
    {},
    optional={
        "window": st.sampled_from(["100k", "150k", "auto"]),
        "agent_window": st.sampled_from(["100k", "200k"]),
        "percent": st.sampled_from([5, 50]),
        "ttl": st.sampled_from(["5m", "1h"]),
        "subagent_ttl": st.sampled_from(["5m", "1h"]),
        "model": st.sampled_from([SONNET, HAIKU, "claude-haiku-4-5"]),
        "idle_compact": st.sampled_from(["off", "100k"]),
        "no_auto_compact": st.just(True),
    },
)


@settings(max_examples=150)
@given(traces())
def test_no_setting_gives_the_recording(trace):
    assert ctxsim.replay(trace).requests.equals(trace.requests)


@settings(max_examples=150)
@given(traces(), SETTINGS)
def test_counts_are_never_negative_and_rows_add_up_to_the_totals(trace, options):
    result = ctxsim.replay(trace, **options)
    calls = result.requests
    assert calls.filter(pl.min_horizontal(TOKEN_COLUMNS) < 0).is_empty()
    assert calls["cost_usd"].sum() == pytest.approx(result.simulated["total_cost_usd"])
    for name in ("requests", "compactions", "total_cost_usd", *TOKEN_COLUMNS):
        assert result.rows[f"simulated_{name}"].sum() == pytest.approx(result.simulated[name])
    if result.verdict not in ("stopped", "unfit"):
        assert result.simulated["requests"] == result.recorded["requests"]


@settings(max_examples=60)
@given(traces(), st.sampled_from(["5m", "1h"]))
def test_a_ttl_moves_tokens_between_read_and_write_and_nowhere_else(trace, ttl):
    calls = ctxsim.replay(trace, subagent_ttl=ttl).requests
    unmoved = ["prompt_tokens", "input_tokens", "output_tokens"]
    assert calls.select(unmoved).equals(trace.requests.select(unmoved))


@settings(max_examples=60)
@given(traces())
def test_a_longer_ttl_never_reads_less(trace):
    short, long = (
        ctxsim.replay(trace, ttl=ttl, subagent_ttl=ttl, idle_compact="off").requests
        for ttl in ("5m", "1h")
    )
    assert (long["cache_read_tokens"] >= short["cache_read_tokens"]).all()


@settings(max_examples=60)
@given(traces(), SETTINGS)
def test_with_caching_off_all_that_was_read_or_written_is_uncached(trace, options):
    options |= {"idle_compact": "off"}  # it needs a cache
    cached, plain = (
        ctxsim.replay(trace, no_cache=off, **options).requests for off in (False, True)
    )
    assert plain["input_tokens"].to_list() == [sum(split) for split in splits(cached)]
    assert all(read == written == 0 for _, read, written in splits(plain))


@settings(max_examples=30)
@given(traces(), st.sampled_from(GROUPINGS))
def test_a_report_s_rows_add_up_to_its_totals(trace, by):
    report = ctxsim.report(trace, by=by)
    for name in ("requests", "compactions", "total_cost_usd", *TOKEN_COLUMNS):
        assert report.rows[name].sum() == pytest.approx(report.totals[name])
