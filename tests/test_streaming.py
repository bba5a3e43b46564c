import shutil
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import ctxsim
from ctxsim.analyze import streaming
from ctxsim.analyze.readers import exports
from ctxsim.analyze.streaming import batches, results
from ctxsim.simulate.totals import added
from tests.test_export import turns
from tests.transcripts import write

SETTINGS = {"window": "100k", "subagent_ttl": "1h"}


@pytest.fixture
def executor():
    with ThreadPoolExecutor(1) as pool:
        yield pool


@pytest.fixture(scope="module")
def company(tmp_path_factory, recordings, cases):
    """Three people's exports, and an older one that overlaps two of them."""
    folder = tmp_path_factory.mktemp("company")
    sources = {
        "web": [
            *recordings.glob("[dr]*/*/projects"),
            cases / "unknown-model",
            cases / "torn-lines",
        ],
        "ops": [*recordings.glob("[ft]*/*/projects"), cases / "placeholder-output"],
        "data": [*recordings.glob("[im]*/*/projects"), cases / "advisor-iterations"],
    }
    for label, paths in sources.items():
        ctxsim.export(paths, out=folder / label, label=label)
    ctxsim.export(
        [folder / "web", folder / "ops"], out=folder / "part", subagents=True, format="csv"
    )
    return folder


@pytest.fixture
def a_person_each(company, monkeypatch):
    sizes = [len(ctxsim.load(company / name).requests) for name in ("web", "ops", "data", "part")]
    monkeypatch.setattr(batches, "BATCH_CALLS", max(sizes[:3]) + sizes[3] // 2)


def same(found, expected):
    """But for the order in which dollars were added, and of rows that cost the same."""
    if isinstance(expected, dict):
        return found.keys() == expected.keys() and all(same(found[k], expected[k]) for k in found)
    if isinstance(expected, list):
        found, expected = (sorted(each, key=name_of) for each in (found, expected))
        return len(found) == len(expected) and all(map(same, found, expected))
    assert found == (pytest.approx(expected, 1e-9, 1e-9) if type(expected) is float else expected)
    return True


def name_of(row):
    return str(
        [v for v in row.values() if isinstance(v, str | int)] if isinstance(row, dict) else row
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"by": "label"},
        {"by": "session", "subagents": True},
        {"by": "model", "agent_type": "doc-reader"},
        {"by": "day", "until": "2026-12-31"},
        {"last": 3, "subagents": True},
        {"since": "2099-01-01"},
    ],
)
def test_a_report_is_the_same_however_it_is_cut(company, executor, monkeypatch, options):
    monkeypatch.setattr(batches, "BATCH_CALLS", 400)
    streamed = ctxsim.report(company, executor=executor, **options)
    whole = ctxsim.report(company, **options)
    assert isinstance(streamed, results.StreamedReport)
    assert same(streamed.to_dict(), whole.to_dict())
    assert streamed.page().next_command == whole.page().next_command


def test_a_replay_in_one_batch_is_the_same(company, executor):
    streamed = ctxsim.replay(company, executor=executor, **SETTINGS)
    assert same(streamed.to_dict(), ctxsim.replay(company, **SETTINGS).to_dict())


def test_a_replay_is_the_sum_of_its_batches(company, executor, a_person_each):
    """Estimates are learned within a batch. Here each is one person's."""
    streamed = ctxsim.replay(company, executor=executor, by="label", **SETTINGS)
    apart = [ctxsim.replay(company / name, **SETTINGS) for name in ("web", "ops", "data")]
    assert "in 3 batches" in " ".join(streamed.notes)
    assert same(streamed.simulated, added([each.simulated for each in apart]))
    assert same(streamed.recorded, ctxsim.report(company).totals)
    assert streamed.verdict == ctxsim.replay(company, **SETTINGS).verdict
    assert streamed.rows["simulated_requests"].sum() == streamed.simulated["requests"]


def test_a_replay_that_needs_no_estimate_is_the_same(company, executor, a_person_each):
    streamed = ctxsim.replay(company, executor=executor, ttl="1h", subagent_ttl="1h")
    assert same(streamed.simulated, ctxsim.replay(company, ttl="1h", subagent_ttl="1h").simulated)


def test_names_are_known_across_batches(company, executor, a_person_each):
    found = ctxsim.replay(company, executor=executor, agent_window="doc-reader=100k")
    assert found.delta["compactions"] > 0
    assert "No subagent is shown" not in " ".join(found.notes)
    with pytest.raises(ctxsim.InputError, match="Did you mean 'doc-reader'"):
        ctxsim.replay(company, executor=executor, agent_window="doc-raeder=100k")


def test_one_conversation_is_compacted_by_hand(company, executor, a_person_each):
    options = {"agent_type": "doc-reader", "last": 1, "compact_at": 3}
    streamed = ctxsim.replay(company, executor=executor, **options)
    assert streamed.delta["compactions"] == ctxsim.replay(company, **options).delta["compactions"]
    with pytest.raises(ctxsim.InputError, match="Choose one conversation"):
        ctxsim.replay(company, executor=executor, compact_at=3)


def test_a_call_under_two_sessions_counts_once(tmp_path, executor, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CALLS", 1)
    for session, numbers in (("s1", (1, 2, 3)), ("s2", (2, 3, 4)), ("s3", (9,))):
        write(tmp_path / "logs", turns(*numbers), session)
        ctxsim.export(tmp_path / "logs", out=tmp_path / session)
        shutil.rmtree(tmp_path / "logs")
    assert ctxsim.report(tmp_path, executor=executor).totals["requests"] == 5


def test_one_client_is_chosen_across_batches(tmp_path, executor, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CALLS", 1)
    table = pl.DataFrame({"session": ["a", "b"], "model": ["claude-haiku-4-5", "gpt-5.4"]})
    table = table.with_columns(started=1_797_152_400, input_tokens=9, output_tokens=1)
    ctxsim.export(table, out=tmp_path)
    assert ctxsim.report(tmp_path, executor=executor).totals["requests"] == 2
    options = {"client": "codex", "compact_limit": "100k"}
    streamed = ctxsim.replay(tmp_path, executor=executor, **options)
    assert same(streamed.to_dict(), ctxsim.replay(tmp_path, **options).to_dict())
    with pytest.raises(ctxsim.InputError, match="Choose with --client"):
        ctxsim.replay(tmp_path, executor=executor, window="100k")


def test_large_exports_stream_unasked_and_list_the_dearest(company, cli, monkeypatch):
    whole = ctxsim.report(company).to_dict()
    monkeypatch.setattr(streaming, "STREAMED_FROM_CALLS", 100)
    monkeypatch.setattr(exports, "MOST_CALLS_LOADED", 100)
    monkeypatch.setattr(batches, "BATCH_CALLS", 400)
    monkeypatch.setattr(results, "MOST_ROWS", 2)
    found = cli("report", company, "--json").json
    assert same(found["rows"], whole["rows"][:2])
    assert found["answer"] == whole["answer"]
    assert "--by agent gives all" in found["notes"][-1]
    assert "at most 100 are loaded at once" in cli("sql", "SELECT 1", company).text


def test_an_executor_is_not_passed_over(cases, executor):
    with pytest.raises(ctxsim.InputError, match="An executor works on exports"):
        ctxsim.report(cases / "midnight", executor=executor)


def test_a_dask_cluster_gives_the_same(company, executor, a_person_each):
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as c:
        found = ctxsim.replay(company, executor=c.get_executor(), **SETTINGS)
    assert found.to_dict() == ctxsim.replay(company, executor=executor, **SETTINGS).to_dict()
