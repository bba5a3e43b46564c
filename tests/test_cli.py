"""`report` and `replay` as users run them."""

import csv
import io
import json

import pytest

import ctxsim
from ctxsim.analyze.inputs.options import GROUPINGS
from ctxsim.analyze.output import words
from ctxsim.cli.app import COMMANDS
from tests import transcripts
from tests.transcripts import prompt, record, response, usage

DAY_S = 86_400


@pytest.fixture
def own(home):
    """The user's own transcripts: two projects on two days, and a subagent."""
    projects = home / ".claude" / "projects"
    shop = {"cwd": "/home/dev/shop", "gitBranch": "main"}
    transcripts.write(projects / "shop", [prompt(0), response(1, "a", usage(1_000))], "s1", **shop)
    scout = response(3, "b", usage(2_000), model="claude-haiku-4-5", attributionAgent="scout")
    transcripts.write(projects / "shop", [prompt(2), scout], "s1", "x1", **shop)
    later = [prompt(DAY_S), response(DAY_S + 1, "c", usage(4_000))]
    transcripts.write(projects / "blog", later, "s2", cwd="/home/dev/blog")
    return projects


@pytest.mark.parametrize(
    ("flags", "tokens"),
    [
        ([], 7_000),
        (["--project", "Shop"], 3_000),
        (["--project", "/home/dev/blog", "--project", "-home-dev-shop"], 7_000),
        (["--session", "s2"], 4_000),
        (["--agent-type", "scout"], 2_000),
        (["--agent-type", "main"], 5_000),
        (["--subagents", "--last", "1"], 2_000),
        (["--last", "2"], 6_000),
        (["--since", "2026-12-09", "--timezone", "UTC"], 4_000),
        (["--until", "2026/12/8", "--timezone", "UTC"], 3_000),
        (["--until", "2026-12-08T09:00:01Z"], 1_000),
        (["--since", "2026-12-09", "--timezone", "Pacific/Honolulu"], 0),
    ],
)
def test_filters(cli, own, flags, tokens):
    assert cli("report", *flags, "--json").json["totals"]["input_tokens"] == tokens


@pytest.mark.parametrize("by", GROUPINGS)
def test_every_grouping_adds_up_and_fits_80_columns(cli, own, by):
    rows = cli("report", "--by", by, "--json").json["rows"]
    assert sum(row["input_tokens"] for row in rows) == 7_000
    for command in (["report"], ["replay", "--no-cache"]):
        assert max(map(len, cli(*command, "--by", by).out.splitlines())) <= 80


def test_days_are_those_of_the_time_zone(cli, cases):
    flags = ("--by", "day", "--timezone", "Asia/Tokyo", "--jq", "[.rows[] | [.day, .requests]]")
    assert cli("report", cases / "midnight", *flags).json == [["2026-12-08", 1], ["2026-12-09", 2]]


def test_every_format_shows_the_same_result(cli, own):
    usd = 5_000 * 3e-6 + 2_000 * 1e-6
    assert cli("report", "--json").json["totals"]["total_cost_usd"] == pytest.approx(usd)
    assert cli("report").out.startswith("3 requests in 3 conversations cost $0.017.")
    assert "| scout in shop (main) | x1 |" in cli("report", "--format", "markdown").out
    rows = list(csv.DictReader(io.StringIO(cli("report", "--format", "csv").out)))
    assert sum(float(row["total_cost_usd"]) for row in rows) == pytest.approx(usd)
    assert ctxsim.report().rows["total_cost_usd"].sum() == pytest.approx(usd)
    assert ctxsim.load().filter(project="blog").requests["input_tokens"].to_list() == [4_000]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--window", "50k"], "--window: A window of 50k is 50,000 tokens"),
        (["--window", "big"], "'big' is not a window"),
        (["--window", "gpt=200k"], "Unknown model 'gpt'"),
        (["--agent-window", "scuot=100k"], "Did you mean 'scout'? Known: scout."),
        (["--agent-type", "judge"], "Known: main, scout."),
        (["--percent", "0.8"], "For 80%, give 80."),
        (["--ttl", "2h"], "--ttl: '2h' is not one of 5m, 1h."),
        (["--model", "claude-opus-9"], "Unknown model"),
        (["--idle-compact", "50k"], "no size under 100,000"),
        (["--compact-at", "2"], "It applies to one conversation"),
        (["--summary-tokens", "-1"], "not a number of tokens"),
        (["--since", "01/02/2026"], "Give the year first"),
        (["--since", "2026-12-09", "--until", "2026-12-01"], "is not before"),
        (["--timezone", "Mars"], "not a time zone"),
        (["--last", "0"], "1 or more"),
        (["--by", "colour"], "Unknown grouping"),
        (["--settings", "missing.json"], "missing.json"),
        (["--jq", ".["], "--jq: "),
        (["--json", "--format", "csv"], "do not go with"),
    ],
)
def test_a_bad_value_exits_2_and_says_why(cli, own, flags, message):
    finished = cli("replay", *flags)
    assert (finished.code, finished.out) == (2, "")
    assert message in finished.text


def test_no_transcripts_says_where_it_looked(cli, home):
    finished = cli("report")
    assert finished.code == 2
    assert str(home / ".claude") in finished.err


def test_a_wrong_keyword_names_the_valid_ones():
    with pytest.raises(ctxsim.InputError, match="Did you mean 'window'"):
        ctxsim.replay(ctxsim.demo_trace(), windw="100k")


def test_an_unknown_model_is_never_shown_as_free(cli, cases):
    text = cli("report", cases / "unknown-model", "--by", "model").text
    assert "cost at least $0.039" in text
    assert "Leaves out 2 requests with no known price" in text
    assert text.count(" unknown ") == 2


def test_a_broken_line_is_counted_and_located(cli, cases):
    result = cli("report", cases / "torn-lines", "--json").json
    first = result["problems"][0]
    assert result["totals"]["skipped_lines"] == 2
    assert any(f"{first['source']}:{first['line']}" in note for note in result["notes"])


def test_a_gap_to_the_clients_own_total_is_named(cli, tmp_path):
    lines = [response(1, "a", usage(10_000)), record("cost-state", 2, totalCostUSD=0.05)]
    text = cli("report", transcripts.write(tmp_path, lines)).text
    assert "$0.050 against our $0.030. The $0.020 gap comes from calls that no transcript" in text


def test_the_price_date_applies_to_both_sides(cli, tmp_path):
    before_the_cut = -68 * DAY_S  # Sonnet 5.5's reads then cost $0.20, and now $0.10
    lines = [response(before_the_cut, "a", usage(read=100_000), model="claude-sonnet-5-5")]
    file = transcripts.write(tmp_path, lines)

    def costs(*flags):
        return cli("replay", file, *flags, "--jq", "[.recorded, .simulated] | map(.cost_usd)").json

    assert costs() == pytest.approx([0.02, 0.02])
    assert costs("--price-date", "latest") == pytest.approx([0.01, 0.01])
    assert costs("--model", "opus") == pytest.approx([0.01, 0.02])


def test_the_next_command_that_a_report_suggests_runs(cli, recordings):
    suggestion = cli("report", recordings / "doc-reader" / "default").out.splitlines()[-1]
    assert suggestion.endswith("--agent-window doc-reader=100k")
    assert cli(*suggestion.split()[2:]).out.startswith("The cost would fall by $0.114")


def test_the_next_command_keeps_the_filters(cli, recordings):
    flags = "--subagents --last 1 --since 2020-01-01"
    out = cli("report", recordings / "doc-reader" / "default", *flags.split()).out
    assert out.endswith("--since 2020-01-01 --subagents --last 1 --agent-window doc-reader=100k\n")


def test_a_footnote_has_its_mark_for_a_bullet(cli):
    assert "\n* Includes" in cli("demo").out
    assert "\n\n\\* Includes" in cli("demo", "--format", "markdown").out


def test_a_narrow_table_gives_up_a_column_before_a_name(cli, tmp_path, monkeypatch):
    name = "a-name-of-twenty-one"
    file = transcripts.write(tmp_path, [response(1, "a")], cwd=f"/home/dev/{name}")
    narrow = cli("report", file)
    assert name in narrow.out
    assert "Started Compactions" in narrow.text
    monkeypatch.setenv("COLUMNS", "120")
    assert "Started Requests Compactions Max prompt" in cli("report", file).text


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("rep", "report replay"), ("replay --agent-w", "--agent-window"), ("replay --ttl ", "5m 1h")],
)
def test_the_shell_completes_commands_flags_and_values(cli, monkeypatch, typed, offered):
    monkeypatch.setenv("_CTXSIM_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"ctxsim {typed}")
    monkeypatch.setenv("COMP_CWORD", str(typed.count(" ") + 1))
    assert cli().text == offered


def test_names_stay_text(cli, tmp_path):
    name = "=cmd()|\x1b[31m[red]<b>"
    file = transcripts.write(tmp_path, [response(1, "a")], cwd=f"/home/dev/{name}")
    shown = {
        f: cli("report", file, "--by", "project", "--format", f).out
        for f in ("table", "markdown", "csv", "json")
    }
    assert not any("\x1b" in text for text in shown.values())
    assert "=cmd()|\\x1b[31m[red]<b>" in shown["table"]
    assert "=cmd()\\|\\\\x1b\\[31m\\[red\\]\\<b\\>" in shown["markdown"]
    assert "\n'=cmd()" in shown["csv"]
    assert json.loads(shown["json"])["rows"][0]["project"] == name


def test_prices_shows_a_model_s_tiers(cli):
    assert "claude-haiku-5-5 >100K 0.5 0.05 0.625 1 2.5" in cli("prices").text
    reads = '[.rows[] | select(.provider == "anthropic").cache_read_usd_per_mtok]'
    assert cli("prices", "claude-sonnet-5-5", "--jq", reads).json == [0.2, 0.1]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_a_python_twin(name):
    assert name in ctxsim.__all__


@pytest.mark.parametrize(
    ("amount", "text"),
    [
        (0, "$0.00"),
        (0.00042, "$0.00042"),
        (0.055, "$0.055"),
        (-12.345, "-$12.35"),
        (1234.5, "$1,234"),
    ],
)
def test_small_amounts_keep_their_digits(amount, text):
    assert words.usd(amount) == text


def test_a_project_folder_is_a_path_although_it_starts_with_a_dash(cli, recordings, monkeypatch):
    monkeypatch.chdir(recordings / "doc-reader" / "default" / "projects")
    name = "-home-dev-project"
    assert cli("report", "--json", name, "--project", name).json["totals"]["requests"] == 15
