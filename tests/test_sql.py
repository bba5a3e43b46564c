from datetime import date

import pytest

import ctxsim
from ctxsim.simulate.trace import TOKEN_COLUMNS
from tests.transcripts import response, usage, write


@pytest.fixture(scope="module")
def everything(cases, recordings):
    return ctxsim.load(*cases.glob("*/projects"), *recordings.glob("*/*/projects"))


@pytest.fixture
def logs(tmp_path):
    turns = [response(n, f"m{n}", usage(uncached=1_000_000)) for n in (1, 2)]
    return write(tmp_path, turns, gitBranch="=1+1\x1b[2J")


@pytest.mark.parametrize("filters", [{}, {"subagents": True}, {"until": "2026-12-31"}])
def test_the_views_add_up_to_the_totals(everything, filters):
    assert "part" in everything.requests["kind"]
    totals = ctxsim.report(everything, **filters).totals
    names = (*TOKEN_COLUMNS, "cost_usd")
    sums = ", ".join(f"coalesce(sum({name}), 0)" for name in names)

    def row(query):
        return ctxsim.sql(query, everything, **filters).rows.row(0)

    for view, prefix in (("requests", ""), ("summary_calls", "summary_")):
        expected = [totals[prefix + name] for name in ("requests", *names)]
        assert row(f"SELECT count(*), {sums} FROM {view}") == pytest.approx(expected, rel=1e-12)
    assert row("SELECT sum(request_count) FROM requests") == (totals["requests"],)
    assert row("SELECT count(*) FROM compactions") == (totals["compactions"],)
    assert row("SELECT sum(requests) FROM conversations") == (totals["requests"],)
    assert row("SELECT count(*) FROM problems WHERE line > 0") == (totals["skipped_lines"],)


def test_an_unknown_price_is_null(cases):
    query = "SELECT count(*) FROM requests WHERE cost_usd IS NULL"
    found = ctxsim.sql(query, cases / "unknown-model")
    assert found.rows.item() == ctxsim.report(cases / "unknown-model").totals["unpriced_requests"]
    assert "no known price" in found.notes[0]


def test_json_has_numbers_dates_and_every_column(cli, logs):
    query = "SELECT sum(input_tokens) n, 0.5 n, min(started)::DATE AS day, list(line) FROM requests"
    found = cli("sql", query, logs, "--json", "--timezone", "Pacific/Honolulu").json
    assert found["rows"] == [
        {"n": 2_000_000, "n_1": 0.5, "day": "2026-12-07", "list(line)": [1, 2]}
    ]


def test_in_python_a_date_stays_a_date(logs):
    rows = ctxsim.sql("SELECT DATE '2026-12-07' AS day", logs).to_dict()["rows"]
    assert rows == [{"day": date(2026, 12, 7)}]


def test_text_stays_text(cli, logs):
    query = "SELECT branch FROM conversations"
    assert cli("sql", query, logs, "--format", "csv").out == "branch\n'=1+1\\x1b[2J\n"
    assert "=1+1\\x1b[2J" in cli("sql", query, logs).out


def test_a_wide_table_loses_no_column(cli, logs):
    assert "1000000" in cli("sql", "SELECT * FROM requests", logs).out


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELEC 1", 'syntax error at or near "SELEC"'),
        ("FROM request", "The views are requests, summary_calls"),
        ("SELECT cost FROM requests", '"cost" not found'),
        ("SELECT model::INT FROM requests", "Could not convert"),
        ("SELECT 'infinity'::DATE", "outside the years"),
        ("", "The query gives no rows"),
        ("SET enable_external_access = true", "locked"),
        ("COPY requests TO '{logs}'", "reads only the views"),
        ("FROM read_text('{logs}')", "reads only the views"),
    ],
)
def test_a_bad_query_is_explained(cli, logs, query, message):
    done = cli("sql", query.format(logs=logs), logs)
    assert done.code == 2
    assert message in done.text


def test_no_extension_is_fetched(logs):
    query = "SELECT current_setting('autoinstall_known_extensions'), "
    query += "current_setting('enable_external_access')"
    assert ctxsim.sql(query, logs).rows.row(0) == (False, False)
