"""What people wrote stays in the logs, and names from the logs stay text."""

import csv
import io
import json
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import polars as pl
import pytest
from markdown_it import MarkdownIt

import ctxsim
from tests.fuzzing.mutations import places
from tests.transcripts import response, usage, write

MARKER = "zq7private"
# All else is taken for free text. Ids, times and names are kept, and kinds steer the readers.
KEPT = re.compile(
    r"(.*(id|ids|type|kind|version|model|_at|time|timestamp|branch|effort|hash|ref)|name|cwd|role"
    r"|source|trigger|initiator|(tool|agent|debug)_?name|agent_role|attributionAgent|provider|credential)",
    re.IGNORECASE,
)
HOMES = {
    "claude/doc-reader-stream-window-projects": ".claude/projects",
    "claude/stagger-5000-limit-3-projects": ".claude/projects",
    "claude/progress-records": ".claude",
    "codex/codex-subagent-limit-40000-home": ".",
    "copilot/copilot-subagent-max-prompt-64000-home": ".",
    "vscode/one": ".config/Code/User/workspaceStorage/w/GitHub.copilot-chat",
    "printed/doc-reader-stream-window-output": "printed",
}


def plant(file):
    """Also where a number belongs, and in a line that is torn."""
    records = [json.loads(line) for line in file.read_text().splitlines()]
    for holder, key in places(records):
        if isinstance(holder[key], str) and not KEPT.fullmatch(str(key)):
            holder[key] += f" {MARKER}"
    lines = [json.dumps(record | {"note": MARKER}) for record in records]
    if file.suffix != ".json":
        counted = [re.sub(r'(okens": )\d+', rf'\1"{MARKER}"', line) for line in lines]
        lines += [*[line for line in counted if line not in lines][:1], f'{{"text": "{MARKER}']
    file.write_text("\n".join(lines) + "\n")


def content(file):
    return pl.read_parquet(file).write_csv() if file.suffix == ".parquet" else file.read_bytes()


@pytest.mark.parametrize("sample", HOMES)
def test_free_text_reaches_nothing_that_we_write(small_samples, home, tmp_path, cli, sample):
    logs = shutil.copytree(small_samples / sample, home / HOMES[sample], dirs_exist_ok=True)
    planted = [file for file in logs.rglob("*.json*") if plant(file) is None]
    client = sample.partition("/")[0]
    source = [logs] if client == "printed" else ["--client", client]
    assert cli("report", *source, "--json").json["totals"]["requests"] > 0
    commands = [
        ["report", "--html", tmp_path / "report.html"],
        ["replay", "--window", "100k"],
        ["explain"],
        ["validate"],
        ["config"],
        ["check", "--max-cost-usd", "0"],
        ["export", "--out", tmp_path / "export"],
    ]
    said = [cli(*c, *source, *form).text for c in commands for form in ([], ["--json"])]
    said.append(cli("sql", "from problems", *source).text)
    said.append(ctxsim.statusline({"transcript_path": str(max(planted, key=str))}).to_json())
    written = {*home.rglob("*"), *tmp_path.rglob("*")} - {*planted}
    kept = [content(file) for file in written if file.is_file()]
    assert (tmp_path / "export" / "requests.parquet").exists()
    assert any("history-1" in file.parts for file in written) or client == "printed"
    assert not [text for text in map(str, said + kept) if MARKER in text]


NAME = "=cmd()|'\"<b>x</b>[red]`*y*`\x1b]0;t\x07\x9b2J\u202e\n# z]]>&amp;{{7*7}}$(id);--"
COMMANDS = [
    *(["report", "--by", by] for by in ("agent", "branch", "model", "project")),
    ["replay", "--agent-window", "100k"],
    ["sweep", "--agent-window", "100k,150k"],
    ["sql", "from conversations"],
    ["check", "--max-cost-usd", "0", "--per", "agent"],
    *(["optimize"], ["explain"], ["validate"], ["config"]),
]


@pytest.fixture
def named(tmp_path):
    def turns(name, model):
        counts = [usage(written=30_000, read=30_000 * n, output=9) for n in range(7)]
        calls = [("c", NAME, {})]
        return [
            response(n, f"{name}{n}", c, model=model, calls=calls) for n, c in enumerate(counts)
        ]

    fields = {"cwd": f"/home/{NAME.replace('/', '')}", "gitBranch": NAME, "version": NAME}
    write(tmp_path / "logs", [*turns("m", "claude-haiku-5-5"), *turns("u", NAME)[:1]], **fields)
    write(
        tmp_path / "logs",
        turns("a", "claude-haiku-5-5"),
        agent="a",
        attributionAgent=NAME,
        **fields,
    )
    return tmp_path / "logs"


def tags_in(html):
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(html)
    return tags


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_a_name_stays_text(cli, named, command):
    table, markdown, rows = (
        cli(*command, named, "--format", format) for format in ("table", "markdown", "csv")
    )
    for finished in (table, markdown, rows):
        assert finished.out
        assert (finished.out + finished.err).replace("\n", "").isprintable()
    html = MarkdownIt().enable("table").render(markdown.out)
    assert not tags_in(html) & {"b", "em", "h1", "a"}
    cells = [cell for row in csv.reader(io.StringIO(rows.out)) for cell in row]
    assert not [cell for cell in cells if cell.startswith("=")]


def test_a_name_stays_text_in_xml_html_and_sql(cli, named, tmp_path):
    junit = cli("check", named, "--max-cost-usd", 0, "--per", "agent", "--format", "junit").out
    assert "<b>x</b>" in "".join(ElementTree.fromstring(junit).itertext())
    ctxsim.explain(named).write_html(tmp_path / "page.html")
    for html in (ctxsim.report(named).to_html(), (tmp_path / "page.html").read_text()):
        assert "&lt;b&gt;x" in html
        assert "<b>x" not in html
    found = ctxsim.sql("select distinct branch from conversations", named, agent_type=NAME)
    assert found.rows["branch"].to_list() == [NAME]
