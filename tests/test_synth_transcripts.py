"""A run that is written as transcripts is the same run when read back."""

import json
from tempfile import TemporaryDirectory

import pytest
from hypothesis import Phase as Step
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxsim
from ctxsim import Agent, Distribution, Main, Phase, Spawn, Workload
from ctxsim.simulate.trace import TOKEN_COLUMNS

MODELS = st.sampled_from(["claude-haiku-5-5", "claude-sonnet-5-5", "claude-opus-4-6[1m]"])
ROLES = {
    "model": MODELS,
    "prefix_tokens": st.integers(4_200, 20_000),
    "growth_tokens": st.sampled_from([500, Distribution(median="5k", p90="12k", max="16k")]),
    "first_byte_seconds": st.sampled_from([1, 8]),
}
AGENTS = st.builds(Agent, **ROLES, turns=st.integers(1, 14), worktree=st.booleans())
SPAWNS = st.builds(
    Spawn,
    agent=st.just("scout"),
    count=st.integers(1, 3),
    after_turn=st.integers(1, 3),
    apart_seconds=st.sampled_from([0.2, 3]),
    background=st.booleans(),
)
MAINS = st.builds(
    Main,
    **ROLES,
    sessions=st.integers(1, 2),
    apart_seconds=st.sampled_from([100, 2_000]),
    prompts=st.integers(1, 4),
    turns=st.integers(2, 5),
    idle_seconds=st.just(Distribution(one_of=["1m", "10m", "2h"])),
    spawns=SPAWNS.map(lambda spawn: [spawn, Spawn(agent="aside", after_turn=2)]),
    phases=st.lists(st.integers(1, 4), min_size=1, max_size=2).map(
        lambda counts: [Phase(agents={"worker": count}) for count in counts]
    ),
)
WORKLOADS = st.builds(
    Workload,
    seed=st.integers(0, 99),
    main=MAINS,
    agents=st.fixed_dictionaries(
        {"scout": AGENTS, "worker": AGENTS, "aside": st.just(Agent(fork=True, turns=2))}
    ),
)
SETTINGS = st.fixed_dictionaries(
    {},
    optional={
        "window": st.sampled_from(["100k", "150k"]),
        "agent_window": st.just("100k"),
        "ttl": st.just("1h"),
        "subagent_ttl": st.just("1h"),
        "stagger_ms": st.sampled_from([0, 9_000]),
        "max_concurrent": st.integers(1, 3),
    },
)
UNSHRUNK = settings(phases=[Step.generate])  # shrinking a workload takes minutes
MEASURES = (
    *("requests", "compactions", "max_prompt", "stopped_agents", "total_cost_usd"),
    *TOKEN_COLUMNS,
    *(f"summary_{name}" for name in TOKEN_COLUMNS),
)


def measures(totals):
    return {name: round(totals[name], 9) for name in MEASURES}


@settings(UNSHRUNK, max_examples=15)
@given(WORKLOADS, SETTINGS)
def test_transcripts_read_back_to_the_same_run(workload, options):
    with TemporaryDirectory() as folder:
        made = ctxsim.synth(workload, out=folder, **options)
        read = ctxsim.replay(folder)
    assert measures(read.recorded) == measures(read.simulated) == measures(made.totals)
    assert read.recorded["skipped_lines"] == 0
    assert (
        read.fan_out.rows.sort("agent")
        .drop("group")
        .equals(made.fan_out.rows.sort("agent").drop("group"))
    )


@settings(UNSHRUNK, max_examples=20)
@given(WORKLOADS, SETTINGS)
def test_replaying_under_a_setting_equals_synthesising_under_it(workload, options):
    with TemporaryDirectory() as folder:
        made = ctxsim.synth(workload, out=folder)
        replays = [ctxsim.replay(source, **options).simulated for source in (folder, made.trace)]
    expected = measures(ctxsim.synth(workload, **options).totals)
    assert list(map(measures, replays)) == [expected, expected]


@pytest.mark.parametrize("preset", ["doc-reader", "long-session"])
@pytest.mark.parametrize("window", ["auto", "200k"])
def test_compactions_can_be_undone_again(preset, window, tmp_path):
    """A boundary gives the step before it in the client's rough count, so a token can be lost."""
    ctxsim.synth(preset, window="120k", reread_tokens=0, out=tmp_path)
    replayed = ctxsim.replay(tmp_path, window=window, reread_tokens=0).simulated
    expected = ctxsim.synth(preset, window=window, reread_tokens=0).totals
    assert measures(replayed) == pytest.approx(measures(expected), rel=0.001)


@pytest.mark.parametrize("options", [{"stagger_ms": 0}, {"max_concurrent": 40}])
def test_a_phase_behind_a_queue_still_waits_for_all_of_the_one_before(options):
    replayed = ctxsim.replay("fan-out", **options).simulated
    assert measures(replayed) == measures(ctxsim.synth("fan-out", **options).totals)


def test_the_files_are_laid_out_and_split_as_the_clients_are(tmp_path):
    ctxsim.synth("doc-reader", agent_window="100k", out=tmp_path)
    (file,) = tmp_path.glob("projects/*/*/subagents/agent-*.jsonl")
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    responses = [line["message"]["id"] for line in lines if line["type"] == "assistant"]
    assert (len(responses), len(set(responses))) == (26, 13)
    assert sum(line.get("subtype") == "compact_boundary" for line in lines) == 4


def test_a_stopped_agent_reads_back_as_stopped(tmp_path):
    ctxsim.synth(Workload(main=Main(growth_tokens="40k", turns=12)), window="100k", out=tmp_path)
    assert ctxsim.report(tmp_path).totals["stopped_agents"] == 1


def test_writing_again_replaces_the_run(tmp_path):
    ctxsim.synth("coffee-breaks", out=tmp_path)
    again = ctxsim.synth("coffee-breaks", seed=1, out=tmp_path)
    assert ctxsim.report(tmp_path).totals["requests"] == again.totals["requests"]


def test_nothing_is_written_among_real_transcripts_or_over_a_file(tmp_path, cli):
    real = tmp_path / "projects" / "-synthetic-doc-reader" / "session.jsonl"
    real.parent.mkdir(parents=True)
    real.write_text("mine")
    mine = tmp_path / "mine.toml"
    mine.write_text("mine")
    for target in (tmp_path, mine, real):
        assert cli("synth", "doc-reader", "--out", target).code == 2
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"] * 2
