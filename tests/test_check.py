"""Budgets, on made-up transcripts. Sonnet 4.5 costs $3 for a million uncached tokens."""

import io
import json
import tomllib

import pytest
from junitparser import Error, Failure, JUnitXml
from markdown_it import MarkdownIt

import ctxsim
from tests import transcripts
from tests.transcripts import prompt, record, response, usage

NASTY = "<b>x</b>|`y` @all\n::error::z\x1b[2J]]>%0A"


def session(folder, name, *prompts, agent=None, **fields):
    turns = [response(n, f"{name}{agent}{n}", usage(size)) for n, size in enumerate(prompts, 1)]
    return transcripts.write(folder, [prompt(0), *turns], name, agent, **fields)


@pytest.fixture(autouse=True)
def run(tmp_path, monkeypatch):
    """Sessions of $0.03, $0.06 and $0.45; in the first, also a scout of $0.15."""
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "run"
    session(folder, "s1", 10_000)
    session(folder, "s1", 20_000, 30_000, agent="a1", attributionAgent="scout")
    session(folder, "s2", 20_000)
    session(folder, "s3", 150_000, cwd="/home/dev/blog")
    return folder


@pytest.fixture
def check(cli, tmp_path):
    def with_budget(text, *flags):
        (tmp_path / "ctxsim.toml").write_text(f"[[budget]]\n{text}\n")
        return cli("check", "run", *flags)

    return with_budget


@pytest.mark.parametrize(
    ("scope", "key", "value", "step"),
    [
        ("", "max_cost_usd", 0.69, 0.001),
        ("agent_type = 'Scout'", "max_cost_usd", 0.15, 0.001),
        ("project = 'blog'", "max_cost_usd", 0.45, 0.001),
        ("model = 'sonnet'", "max_cost_usd", 0.69, 0.001),
        ("per = 'session'\nproject = 'demo'", "max_cost_usd", 0.18, 0.001),
        ("per = 'agent'\nproject = 'demo'", "max_cost_usd", 0.15, 0.001),
        ("per = 'session'\npercentile = 60", "max_cost_usd", 0.18, 0.001),
        ("per = 'agent'\npercentile = 50", "max_cost_usd", 0.06, 0.001),
        ("", "max_prompt", 150_000, 1),
        ("", "max_requests_over_100k", 1, 1),
    ],
)
def test_a_limit_holds_at_its_figure_and_not_below(check, scope, key, value, step):
    assert check(f"{scope}\n{key} = {value}").code == 0
    over = check(f"{scope}\n{key} = {value - step}", "--json")
    assert over.code == 1
    assert over.json["budgets"][0]["limits"][0]["excess"] == pytest.approx(step)


def test_the_cache_read_share_is_a_minimum(cli, tmp_path):
    transcripts.write(tmp_path / "warm", [response(1, "a", usage(100, read=800, written=100))])
    codes = [cli("check", "warm", "--min-cache-read-share", s).code for s in ("0.8", "81%", "80")]
    assert codes == [0, 1, 2]


def test_summary_calls_count_in_cost_and_over_100k(cli, recordings):
    run = recordings / "doc-reader" / "agent-window-150k"
    truth = json.loads((run / "truth.json").read_text())["total"]
    flags = ("--max-cost-usd", 0, "--max-requests-over-100k", 0, "--max-compactions", 0)
    limits = cli("check", run / "projects", *flags, "--json").json["budgets"][0]["limits"]
    assert truth["unlogged"]["requests_over_100k"] > 0
    assert [limit["value"] for limit in limits] == pytest.approx(
        [truth["all"]["cost_usd"], truth["all"]["requests_over_100k"], truth["compactions"]]
    )


def test_a_failure_names_its_conversations(check):
    limit = check("per = 'session'\nmax_cost_usd = 0.1", "--json").json["budgets"][0]["limits"][0]
    assert [row["agent"] for row in limit["conversations"]] == ["s3", "a1", "s1"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max_cost = 1", "ctxsim.toml:2: Unknown key 'max_cost'. Did you mean 'max_cost_usd'?"),
        ("agent_typ = 'scout'\nmax_cost_usd = 0.2", "Did you mean 'agent_type'?"),
        ("name = 'empty'", "ctxsim.toml:1: this budget has no limit"),
        ("agent_type = 'scot'\nmax_cost_usd = 9", "Did you mean 'scout'?"),
        ("model = 'opus'\nmax_cost_usd = 9", "Unknown model 'opus'"),
        ("agent_type = 'scout'\nproject = 'blog'\nmax_cost_usd = 9", "matches no request"),
        ("max_growth_percent = 5", "no baseline at ctxsim.baseline.json"),
        ("max_cost_usd = nan", "ctxsim.toml:2: max_cost_usd: nan is not a number"),
        ("max_cost_usd = true", "is not a number"),
        ("max_cost_usd = 9\npercentile = 95", "it needs per"),
        ("max_cost_usd = 9\nagents = 'x'", "belongs above the first budget"),
        ("max_cost_usd = ", "not valid TOML"),
    ],
)
def test_a_budget_that_cannot_be_judged(check, text, cause):
    found = check(text)
    assert found.code == 2
    assert cause in found.text


def test_what_is_already_over_outranks_a_doubt(check, run):
    transcripts.write(run, [response(1, "new", model="acme-1")], "s4")
    assert "acme-1" in check("max_cost_usd = 9").text
    assert check("max_cost_usd = 9").code == 2
    assert check("max_cost_usd = 0.5\nmax_prmpt = 1\nmax_growth_usd = 1").code == 1
    assert check("max_cost_usd = 9\nagent_type = 'scout'").code == 0


@pytest.mark.parametrize(
    "arguments",
    [
        ["nowhere"],
        ["empty"],
        [""],
        [],
        ["run", "blank.json"],
        ["run", "wide.jsonl"],
        ["run", "--since", "2030-01-01"],
        ["run", "--since", "900d"],
        ["run", "--agents", ""],
        ["run", "--baseline", "none.json"],
    ],
)
def test_input_that_is_missing_does_not_pass(cli, tmp_path, run, arguments):
    (tmp_path / "empty").mkdir()
    (tmp_path / "blank.json").touch()
    (tmp_path / "wide.jsonl").write_text((run / "s2.jsonl").read_text(), "utf-16")
    found = cli("check", *arguments, "--max-cost-usd", "9", "--json")
    assert (found.code, found.json["verdict"]) == (2, "unknown")


def test_no_budget_does_not_pass(cli, tmp_path):
    assert cli("check", "run").code == 2
    (tmp_path / "ctxsim.toml").touch()
    assert "has no budget" in cli("check", "run").err
    with pytest.raises(ctxsim.InputError, match="PATH is empty"):
        ctxsim.check([], max_cost_usd=9)


def test_skipped_lines_are_shown_and_matter_near_the_limit(check, run):
    assert "No line was skipped, and no output count is a stub." in check("max_cost_usd = 9").text
    with (run / "s2.jsonl").open("a") as file:
        file.write('{"type": "assistant", "mess')
    assert "Skipped 1 line" in check("max_cost_usd = 9").text
    # $0.69 is known, and the dearest request cost $0.45.
    assert [check(f"max_cost_usd = {usd}").code for usd in (1.14, 1.13, 0.68)] == [0, 2, 1]


def test_the_clients_total_covers_what_the_transcript_lacks(check, run):
    with (run / "s1.jsonl").open("a") as file:
        file.write(json.dumps(record("cost-state", 9, sessionId="s1", totalCostUSD=0.28)) + "\n")
    found = check("max_cost_usd = 0.78")
    assert found.code == 1
    assert "The client's own total for 1 session is $0.280; ours is $0.180." in found.text
    assert check("max_cost_usd = 0.79").code == 0
    assert check("max_cost_usd = 0.15\nagent_type = 'scout'").code == 0


def test_pyproject_is_found_from_a_folder_below(cli, tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    text = "[tool.ctxsim]\npaths = 'run'\n[[tool.ctxsim.budget]]\nmax_prompt = '100k'\n"
    (tmp_path / "pyproject.toml").write_text(text, "utf-8-sig", newline="\r\n")
    monkeypatch.chdir(tmp_path / "run")
    found = cli("check", "--json")
    assert (found.code, found.json["budgets"][0]["source"]) == (1, "../pyproject.toml:3")


def test_init_writes_budgets_that_hold_and_never_overwrites(cli, tmp_path, run):
    assert cli("check", "run", "--init").code == 0
    text = (tmp_path / "ctxsim.toml").read_text()
    whole, scout = tomllib.loads(text)["budget"]
    assert (whole["max_cost_usd"], whole["max_prompt"]) == (0.83, 180_000)
    assert (scout["agent_type"], scout["max_cost_usd"]) == ("scout", 0.18)
    session(run, "s4", 50_000)
    assert cli("check").code == 1
    assert cli("check", "run", "--init").code == 2
    assert (tmp_path / "ctxsim.toml").read_text() == text


def test_growth_tells_prices_from_usage(check, tmp_path, run):
    budget = "max_growth_percent = 10\nmax_growth_usd = 1"
    assert check(budget, "--update-baseline").code == 0
    written = (tmp_path / "ctxsim.baseline.json").read_text()
    assert written == json.dumps(json.loads(written), sort_keys=True, indent=2) + "\n"
    (tmp_path / "double.toml").write_text("multiplier = 2")
    assert check(budget, "--prices", "double.toml").code == 0
    session(run, "s4", 23_000)  # 10% of 230,000
    assert check(budget).code == 0
    session(run, "s5", 23_000)
    found = check(budget, "--prices", "double.toml", "--json")
    assert found.code == 1
    assert found.json["budgets"][0]["growth"] == pytest.approx(
        {"baseline_usd": 0.69, "prices_usd": 0.69, "usage_usd": 0.276}
    )
    assert check(f"{budget}\nagent_type = 'scout'").code == 2


def test_a_baseline_is_written_only_from_whole_figures(check, tmp_path, run):
    before = (run / "s2.jsonl").read_text()
    assert check("max_cost_usd = 9", "--update-baseline", "--baseline", run / "s2.jsonl").code == 2
    assert (run / "s2.jsonl").read_text() == before
    transcripts.write(run, [response(1, "new", model="acme-1")], "s4")
    assert check("max_cost_usd = 9", "--update-baseline").code == 2
    assert not (tmp_path / "ctxsim.baseline.json").exists()


def test_the_history_store_is_neither_read_nor_written(cli, home):
    file = session(home / ".claude" / "projects" / "p", "s9", 100_000)
    assert cli("check", "--max-cost-usd", "0.2").code == 1
    assert [path for path in home.rglob("*") if path.is_file()] == [file]
    cli("report")
    file.unlink()
    session(file.parent, "s8", 1_000)
    assert cli("check", "--max-cost-usd", "0.2").code == 0


def test_junit_is_read_back(check, run, tmp_path):
    session(run, "s1", 200_000, agent="a2", attributionAgent=NASTY)
    text = (
        "name = 'a'\nmax_cost_usd = 1\nmax_compactions = 0\n[[budget]]\nmodel = 'x'\nmax_prompt = 1"
    )
    found = check(text, "--junit", "out/junit.xml", "--format", "junit")
    assert found.out == (tmp_path / "out" / "junit.xml").read_text()
    (suite,) = JUnitXml.fromfile("out/junit.xml")
    cost, compactions, unknown = suite
    assert (suite.tests, suite.failures, suite.errors) == (3, 1, 1)
    assert (cost.classname, cost.name, type(cost.result[0])) == ("a", "max_cost_usd", Failure)
    assert "$0.290 over" in cost.result[0].message
    assert "<b>x</b>" in cost.result[0].text
    assert compactions.is_passed
    assert isinstance(unknown.result[0], Error)


def test_on_github_names_stay_text(check, run, tmp_path, monkeypatch):
    session(run, "s1", 200_000, agent="a2", attributionAgent=NASTY)
    summary = tmp_path / "summary.md"
    summary.write_text("Earlier.\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    error, notice, stop, *_, resume = check("name = 'a, b'\nmax_cost_usd = 1").out.splitlines()
    assert error.startswith("::error file=ctxsim.toml,line=1,title=a%2C b%3A max_cost_usd::Cost")
    assert "\\x1b[2J]]>%250A" in error
    assert notice.startswith("::notice ")
    assert resume == f"::{stop.removeprefix('::stop-commands::')}::"
    html = MarkdownIt().enable("table").render(summary.read_text())
    assert html.startswith("<p>Earlier.</p>")
    assert html.index("<table>") < html.index("<details>") < html.index("&lt;b&gt;x&lt;/b&gt;|`y`")
    assert check("max_cost_usd = 1", "--json").json["verdict"] == "over"
    check("max_cost_usd = ")
    assert "Could not tell" in summary.read_text()


def test_in_a_test():
    assert ctxsim.check("run", max_cost_usd=1)
    over = ctxsim.check(ctxsim.load("run"), max_cost_usd=0.5)
    assert not over
    assert not ctxsim.check("run", max_cost_usd=1, agent_type="nobody")
    assert (
        repr(over) == '<ctxsim.Check: Over budget in "command line": cost $0.690 against $0.500.>'
    )
    with pytest.raises(AssertionError, match=r"\$0\.450 by blog"):
        over.require()


@pytest.fixture
def hook(check, run, monkeypatch):
    def with_input(text, *flags, stdin=None, **fields):
        given = {"transcript_path": str(run / "s3.jsonl"), "cwd": str(run.parent), **fields}
        data = json.dumps(given).encode() if stdin is None else stdin
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        return check(text, "--hook", *flags)

    return with_input


def test_a_hook_warns_about_what_just_stopped(hook, run):
    budget = "agent_type = 'scout'\nmax_cost_usd = 0.1\nmax_growth_usd = 0"
    assert hook(budget) == (0, "", "")
    found = hook(budget, agent_transcript_path=str(run / "s1" / "subagents" / "agent-a1.jsonl"))
    assert (found.code, list(found.json)) == (0, ["systemMessage"])
    assert "$0.050 over" in found.json["systemMessage"]
    assert hook("max_cost_usd = 9") == (0, "", "")


def test_a_hook_never_blocks(hook):
    for found in (
        hook("max_cost_usd = "),
        hook("max_cost = 1"),
        hook("max_cost_usd = 9", stdin=b"[oops"),
        hook("max_cost_usd = 9", transcript_path="gone.jsonl"),
    ):
        assert (found.code, list(found.json)) == (0, ["systemMessage"])
    for flags in (["--no-such-flag"], ["--format", "yaml"], ["--budget"]):
        assert hook("max_cost_usd = 9", *flags).code == 1


def test_one_empty_path_among_several_could_not_be_told(cli, recordings, home):
    run = recordings / "doc-reader" / "default"
    assert cli("check", run, recordings / "thrash" / "default", "--max-cost-usd", 5).code == 0
    finished = cli("check", run, home, "--max-cost-usd", 5)
    assert finished.code == 2
    assert f"No transcripts found in {home}" in finished.err


def test_a_bug_never_reads_as_over_budget(cli, recordings, monkeypatch):
    monkeypatch.setattr("ctxsim.api.check.Evidence", None)
    finished = cli("check", recordings / "doc-reader" / "default", "--max-cost-usd", 5)
    assert finished.code == 2
    assert "this is a bug" in finished.err
