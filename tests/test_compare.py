"""Named scenarios, in Python and from a file."""

import pytest

import ctxsim
from tests import transcripts
from tests.transcripts import prompt, response, usage


@pytest.fixture
def paused(tmp_path):
    """Sonnet 4.5 writes 100K tokens, and again after a pause of 10 minutes: 2 x $0.375."""
    write = usage(written=100_000)
    records = [prompt(0), response(1, "a", write), prompt(600), response(601, "b", write)]
    return transcripts.write(tmp_path / "project", records)


def test_each_scenario_is_priced_against_the_recording(paused):
    scenarios = {"today": {}, "hour": ctxsim.Scenario(ttl="1h"), "off": {"no_cache": True}}
    result = ctxsim.compare(paused, scenarios)
    # 1h: a write at $6/M and a read at $0.30/M. No cache: twice $3/M.
    assert result.rows["total_cost_usd"].to_list() == pytest.approx([0.75, 0.63, 0.60])
    assert result.rows["saving_usd"].to_list() == pytest.approx([0, 0.12, 0.15])
    assert result.answer == '"off" is the cheapest: $0.600 against the recorded $0.750 (-20%).'
    assert result.replays["hour"].simulated == ctxsim.replay(paused, ttl="1h").simulated


def test_a_scenario_that_stops_an_agent_is_never_the_cheapest():
    scenarios = {"tiny": {"percent": 2}, "small": {"agent_window": "100k"}}
    result = ctxsim.compare(ctxsim.demo_trace(), scenarios, subagents=True)
    tiny, small = result.to_dict()["rows"]
    assert tiny["totals"]["total_cost_usd"] < small["totals"]["total_cost_usd"]
    assert (tiny["verdict"], tiny["saving_usd"], result.cheapest) == ("stopped", None, "small")


@pytest.mark.parametrize(
    "text",
    [
        '[hour]\nttl = "1h"\n',
        '\ufeff[hour]\r\nTTL = " 1H "\r\nno-cache = false\r\n',
        '{"hour": {"ttl": "1h"}}',
        'hour = { settings = "beside.json" }',
        """hour = { settings = '{"promptCacheTtl": "1h"}' }""",
    ],
)
def test_scenarios_file(cli, paused, tmp_path, text):
    (tmp_path / "beside.json").write_text('{"promptCacheTtl": "1h"}')
    (tmp_path / "s.toml").write_bytes(text.encode())
    found = cli("compare", paused, "--scenarios", tmp_path / "s.toml", "--json").json
    assert found["cheapest"] == "hour"
    assert found["rows"][0]["totals"]["total_cost_usd"] == pytest.approx(0.63)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "at least one"),
        ("[a\n", "line 1"),
        ('window = "100k"', "scenario 'window': A scenario is a table"),
        ('a = { widow = "100k" }', "scenario 'a': Unknown option 'widow'. Did you mean 'window'?"),
        ('a = { window = "50k" }', "scenario 'a': --window: A window of 50k"),
        ('a = { no_cache = "false" }', "true or false, without quotes"),
        ('a = { ttl = "1h", TTL = "5m" }', "twice"),
        ("a = { settings = 3 }", "takes a file name"),
        ("".join(f"[s{n}]\n" for n in range(51)), "the limit is 50"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(cli, paused, tmp_path, text, cause):
    (tmp_path / "s.toml").write_text(text)
    finished = cli("compare", paused, "--scenarios", tmp_path / "s.toml")
    assert finished.code == 2
    assert "s.toml" in finished.err
    assert cause in finished.text
