import json
import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import ctxsim
from ctxsim.simulate.trace import Kind, Requests
from tests.transcripts import boundary, prompt, response, result, usage, write

FIXTURE = Path(__file__).parent.parent / "fixtures" / "export-v1"
both_formats = pytest.mark.parametrize("format", ["parquet", "csv"])


def contents(dataset):
    tables = {name: table for name, table in vars(dataset.trace).items() if hasattr(table, "take")}
    return {
        (name, column): values.tolist()
        for name, table in tables.items()
        for column, values in table.columns().items()
    }


def turns(*numbers, output=10):
    return [response(n, f"m{n}", usage(uncached=100 * n, output=output)) for n in numbers]


def exported(tmp_path, name, records, session="s1", **options):
    write(tmp_path / f"{name}-logs", records, session)
    return ctxsim.export(tmp_path / f"{name}-logs", out=tmp_path / name, **options).folder


@both_formats
def test_every_column_reads_back(cases, recordings, tmp_path, format):
    original = ctxsim.load(*cases.glob("*/projects"), *recordings.glob("*/*/projects"))
    assert original.trace.requests.is_estimated.any()
    assert len(original.trace.problems)
    ctxsim.export(original, out=tmp_path, format=format)
    assert contents(ctxsim.load(tmp_path)) == contents(original)


@both_formats
def test_an_export_from_the_first_release_opens(format):
    totals = ctxsim.report(FIXTURE / format, agent_type="doc-reader").totals
    assert (totals["requests"], totals["requests_over_100k"]) == (13, 8)
    assert (totals["cache_read_tokens"], totals["output_tokens"]) == (1_358_758, 2_252)


def test_format_flag_chooses_the_files(cli, tmp_path):
    write(tmp_path / "logs", turns(1, 2))
    done = cli("export", tmp_path / "logs", "--out", tmp_path / "out", "--format", "csv", "--json")
    assert done.json["totals"]["input_tokens"] == 300
    table = pl.read_csv(tmp_path / "out" / "requests.csv")
    assert table["cost_usd"].sum() == pytest.approx((300 * 3 + 20 * 15) / 1e6)
    assert (
        cli("report", tmp_path / "out" / "requests.csv", "--json").json["totals"]["requests"] == 2
    )


def test_filters_choose_whole_conversations_and_leave_out_the_others(tmp_path):
    write(tmp_path / "logs", turns(1, 90_000), "s1")
    write(tmp_path / "logs", turns(3), "s2", cwd="/secret").open("a").write("torn\n")
    out = tmp_path / "out"
    ctxsim.export(tmp_path / "logs", out=out, format="csv", since="2026-12-09", timezone="UTC")
    assert ctxsim.report(out).totals["requests"] == 2
    assert not any(word in f.read_text() for f in out.iterdir() for word in ("secret", "s2.jsonl"))


@pytest.mark.parametrize("branch", ["=SUM(A1)", "'=1", "'", " +1", 'a,"b"', "007", "null", "é"])
def test_csv_text_stays_text_and_reads_back(tmp_path, branch):
    write(tmp_path / "logs", turns(1), gitBranch=branch)
    ctxsim.export(tmp_path / "logs", out=tmp_path / "out", format="csv")
    cell = pl.read_csv(tmp_path / "out" / "conversations.csv", infer_schema=False)["branch"][0]
    assert cell.lstrip()[0] not in "=+-@"
    assert ctxsim.load(tmp_path / "out").conversations["branch"].to_list() == [branch]


def test_a_column_that_an_older_export_lacks_takes_its_default(tmp_path):
    file = exported(tmp_path, "out", turns(1, 2)) / "requests.parquet"
    pl.read_parquet(file).drop("web_searches", "version").with_columns(new=1).write_parquet(file)
    requests = ctxsim.load(file.parent).requests
    assert requests.select("web_searches", "version").rows() == [(0, "")] * 2


def test_a_newer_format_is_refused(cli, tmp_path):
    out = exported(tmp_path, "out", turns(1))
    (out / "ctxsim-export.json").write_text(json.dumps({"version": 2, "format": ["other"]}))
    assert "format version 2, and this ctxsim reads up to 1. Upgrade" in cli("report", out).text


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda table: table.head(1), "it has 1 rows, and 2 were exported"),
        (lambda table: table.drop("output_tokens"), "it has no column output_tokens"),
        (lambda table: table.with_columns(conversation=7), "names a conversation that is missing"),
        (lambda table: table.with_columns(key=pl.lit("1.2E+18")), "key"),
        (lambda table: table.with_columns(input_tokens=-1), "input_tokens is negative"),
    ],
)
def test_a_damaged_export_is_named(cli, tmp_path, damage, cause):
    file = exported(tmp_path, "out", turns(1, 2), format="csv") / "requests.csv"
    damage(pl.read_csv(file)).write_csv(file)
    done = cli("report", file.parent)
    assert done.code == 2
    assert f"{file} is not as it was exported" in done.text
    assert cause in done.text


# The folder


def test_other_files_are_never_touched(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "requests.csv").write_text("mine")
    with pytest.raises(ctxsim.InputError, match=r"requests\.csv exists and is not part of an"):
        exported(tmp_path, "out", turns(1), format="csv", replace=True)
    for _ in range(2):
        exported(tmp_path, "out", turns(1))
    assert (tmp_path / "out" / "requests.csv").read_text() == "mine"
    assert ctxsim.report(tmp_path / "out").totals["requests"] == 1


def test_an_earlier_export_gives_way_only_if_nothing_is_lost(tmp_path):
    exported(tmp_path, "out", turns(1))
    out = exported(tmp_path, "out", turns(1, 2), format="csv")
    assert not list(out.glob("*.parquet"))
    with pytest.raises(ctxsim.InputError, match=r"calls that this one lacks \(1\)"):
        exported(tmp_path, "out", turns(2, 3, 4))
    assert ctxsim.report(out).totals["requests"] == 2
    exported(tmp_path, "out", turns(2, 3, 4), replace=True)
    assert ctxsim.report(out).totals["requests"] == 3


def test_names_do_not_replace_an_anonymized_export_by_accident(tmp_path):
    exported(tmp_path, "out", turns(1), anonymize=True)
    with pytest.raises(ctxsim.InputError, match="holds an anonymized export"):
        exported(tmp_path, "out", turns(1))


# Overlap


def test_copies_of_everything_change_nothing(cases, recordings, tmp_path):
    logs = [*cases.glob("*/projects"), *recordings.glob("*/*/projects")]
    original = ctxsim.load(*logs)
    ctxsim.export(original, out=tmp_path / "all")
    ctxsim.export(original, out=tmp_path / "some", subagents=True, format="csv")
    ctxsim.export(original, out=tmp_path / "hidden", anonymize=True)
    expected = ctxsim.replay(original, window="100k", subagent_ttl="1h")
    found = ctxsim.replay([tmp_path, *logs], window="100k", subagent_ttl="1h")
    for side in ("recorded", "simulated"):
        totals = getattr(expected, side) | {"skipped_lines": found.recorded["skipped_lines"]}
        assert getattr(found, side) == pytest.approx(totals, rel=1e-12)


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_the_fuller_copy_wins(tmp_path, names):
    exported(tmp_path, names[0], [*turns(1, 2), *turns(3, output=1), *turns(4)], label="ops")
    exported(tmp_path, names[1], [*turns(3, output=500), *turns(4, 5)])
    requests = ctxsim.load(tmp_path / "a", tmp_path / "b").requests
    assert requests["input_tokens"].to_list() == [100, 200, 300, 400, 500]
    assert requests["output_tokens"].to_list() == [10, 10, 500, 10, 10]
    assert requests["label"].unique().to_list() == ["ops"]


def test_a_fork_does_not_take_over_the_calls_of_an_original_that_is_gone(tmp_path):
    write(tmp_path / "logs", turns(1, 2), "s1")
    write(tmp_path / "logs", turns(1, 2, 3), "s2")
    ctxsim.export(tmp_path / "logs", out=tmp_path / "out")
    shutil.rmtree(tmp_path / "logs")
    write(tmp_path / "logs", turns(1, 2, 3, 4), "s2")
    requests = ctxsim.load(tmp_path).requests
    assert requests["session"].to_list() == ["s1", "s1", "s2", "s2"]


def test_a_fork_goes_on_from_the_fuller_original(tmp_path):
    write(tmp_path / "logs", turns(1), "s1")
    write(tmp_path / "logs", turns(1, 2, 3), "s2")
    ctxsim.export(tmp_path / "logs", out=tmp_path / "out")
    write(tmp_path / "logs", turns(1, 2), "s1")
    assert contents(ctxsim.load(tmp_path)) == contents(ctxsim.load(tmp_path / "logs"))


def test_a_sum_and_the_calls_in_it_count_once(tmp_path):
    calls = ctxsim.load(write(tmp_path / "logs", turns(1, 2))).trace
    total = Requests.build(
        1, key=7, kind=Kind.TOTAL, in_transcript=True, request_count=2, output_tokens=20
    )
    ctxsim.export(ctxsim.Trace.of(replace(calls, requests=total)), out=tmp_path / "out")
    assert ctxsim.load(tmp_path).requests["kind"].to_list() == ["turn", "turn"]


def test_rows_by_label(tmp_path):
    exported(tmp_path, "a", turns(1), "s1", label="web")
    exported(tmp_path, "b", turns(2, 3), "s2", label="ops")
    rows = ctxsim.report([tmp_path / "a", tmp_path / "b"], by="label").rows
    assert rows.select("label", "requests").rows() == [("ops", 2), ("web", 1)]


# --anonymize


@both_formats
def test_no_name_survives(tmp_path, format):
    names = {"cwd": "/home/secret/secret-app", "gitBranch": "secret-fix"}
    model = "arn:aws:bedrock:us-east-1:secret:inference-profile/us.anthropic.claude-sonnet-4-5"
    calls = [("t1", "mcp__secret__find", {}), ("t2", "Read", {})]
    main = [prompt(0), response(1, "m1", calls=calls, model=model), result(2, "t1")]
    main += [result(2, "t2"), boundary(3), *turns(4)]
    logs = tmp_path / "secret-logs"
    write(logs, main, "secret-session", **names).open("a").write("torn\n")
    write(logs, turns(5), "secret-session", "secret-id", attributionAgent="secret-type", **names)
    ctxsim.export(logs, out=tmp_path / "named", label="secret-person")
    ctxsim.export(tmp_path / "named", out=tmp_path / "out", format=format, anonymize=True)
    read = pl.read_csv if format == "csv" else pl.read_parquet
    for file in (tmp_path / "out").glob(f"*.{format}"):
        assert "secret" not in read(file).write_csv()
    assert "Read" in ctxsim.load(tmp_path / "out").trace.tool_results.tool.present()
    assert ctxsim.report(tmp_path / "out").totals == ctxsim.report(logs).totals


def test_hashes_agree_only_under_one_key(tmp_path, monkeypatch):
    def project(name):
        out = exported(tmp_path, name, turns(1), anonymize=True)
        return ctxsim.load(out).conversations["project"][0]

    assert project("a") != project("b")
    monkeypatch.setenv("CTXSIM_ANONYMIZE_KEY", "shared by a team")
    assert project("c") == project("d")


def test_a_hidden_agent_type_answers_to_its_name(tmp_path):
    ctxsim.export(ctxsim.demo_trace(), out=tmp_path / "out", anonymize=True)
    assert "doc-reader" not in ctxsim.load(tmp_path / "out").conversations["agent_type"]
    definition = tmp_path / "reader.md"
    definition.write_text(
        "---\nname: doc-reader\ndescription: x\nmodel: haiku\nautoCompactWindow: 100000\n---\n"
    )
    expected = ctxsim.demo().simulated
    assert expected["compactions"] > 0
    for setting in ({"agent_window": "doc-reader=100k"}, {"agents": definition}):
        found = ctxsim.replay(tmp_path / "out", agent_type="doc-reader", **setting)
        assert found.simulated == expected
    with pytest.raises(ctxsim.InputError, match="Unknown agent type 'doc-raeder'"):
        ctxsim.report(tmp_path / "out", agent_type="doc-raeder")
