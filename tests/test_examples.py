"""Every example runs: in docstrings, in `--help`, in the manual and in the notebooks.

Each finds the demo's transcripts as the user's own, and an empty working folder.
"""

import doctest
import inspect
import io
import re
import shlex
import socket
import sys
from importlib import import_module
from pathlib import Path
from shutil import unpack_archive

import matplotlib as mpl
import nbformat
import polars as pl
import pytest
from markdown_it import MarkdownIt
from matplotlib import pyplot

import ctxsim
from scripts import write_cli_reference
from scripts.run_notebooks import NOTEBOOKS, executed
from tests.conftest import ROOT

MODULES = [
    ".".join(("ctxsim", *file.relative_to(ROOT).with_suffix("").parts)).replace("ctxsim.", "", own)
    for folder, own in (("ctxsim", 1), ("analyze", 0), ("simulate", 0))
    for file in sorted((ROOT / folder).rglob("*.py"))
    if ">>> " in file.read_text("utf-8")
]
OWN_DATA_LINE = "# trace = ctxsim.load()"


PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def examples_in(page, languages=("python", "py", "pycon")):
    blocks = MarkdownIt().parse(page.read_text("utf-8"))
    return [block for block in blocks if block.info.strip() in languages]


def commands_in(page):
    lines = (line for block in examples_in(page, ["sh"]) for line in block.content.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("ctxsim ")]


def named(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(autouse=True)
def as_a_user(home, tmp_path, monkeypatch):
    unpack_archive(ROOT / "analyze" / "data" / "demo.tar.xz", home / ".claude", filter="data")
    monkeypatch.chdir(tmp_path)
    mpl.use("agg")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    outcome = doctest.testmod(import_module(name), extraglobs={"ctxsim": ctxsim, "pl": pl})
    assert outcome.attempted
    assert not outcome.failed


def test_every_public_function_has_an_example():
    public = {name: getattr(ctxsim, name) for name in ctxsim.__all__}
    functions = {name: each for name, each in public.items() if inspect.isfunction(each)}
    assert [name for name, each in functions.items() if ">>> " not in (each.__doc__ or "")] == []


@pytest.fixture
def offline(monkeypatch):
    for owner, name in ((socket, "getaddrinfo"), (socket.socket, "connect")):
        monkeypatch.setattr(owner, name, lambda *_, **__: pytest.fail("It uses the network."))


def commit_a_trace_and_its_agent(out="ci/trace"):
    ctxsim.export(ctxsim.demo_trace(), out=out, subagents=True, replace=True)
    Path(".claude/agents").mkdir(parents=True, exist_ok=True)
    keys = ("name: doc-reader", "description: Reads.", "model: haiku", "autoCompactWindow: 100000")
    Path(".claude/agents/doc-reader.md").write_text("\n".join(("---", *keys, "---", "")))


@pytest.mark.parametrize("page", list(filter(examples_in, PAGES)), ids=named)
def test_python_examples(page, offline):
    """The examples of a page run in turn, so that one can use what an earlier one made."""
    names = {}
    for block in examples_in(page):
        line = block.map[0] + 1
        if block.content.startswith(">>> "):
            test = doctest.DocTestParser().get_doctest(block.content, names, "", str(page), line)
            assert not doctest.DocTestRunner().run(test, clear_globs=False).failed
            names = test.globs
        else:
            exec(compile("\n" * line + block.content, page, "exec"), names)
    for name, example in names.items():
        if name.startswith("test_"):
            commit_a_trace_and_its_agent()
            example()


@pytest.mark.parametrize("page", list(filter(commands_in, PAGES)), ids=named)
def test_shell_examples(page, cli, offline, monkeypatch):
    """docs/cli.md has the example of each `--help`."""
    commit_a_trace_and_its_agent("traces")
    (scenarios,) = examples_in(ROOT / "docs" / "guide.md", ["toml"])
    Path("scenarios.toml").write_text(scenarios.content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"{}")))
    for words in commands_in(page):
        arguments = words[: words.index("<")] if "<" in words else words
        run = cli(*(Path(word).expanduser() if word[0] == "~" else word for word in arguments))
        assert run.code == 0, f"{shlex.join(words)}: {run.text}"
        assert run.out


def test_the_readme_shows_real_output(cli):
    (block,) = examples_in(ROOT / "README.md", ["console"])
    typed, _, shown = block.content.partition("\n")
    pattern = "(.*\n)+".join(map(re.escape, shown.split("...\n")))
    assert re.fullmatch(pattern, cli(*shlex.split(typed)[2:]).out)


def test_the_command_reference_is_current():
    page = write_cli_reference.PAGE.read_text("utf-8")
    assert page == write_cli_reference.reference(), "Run `make docs`."


def test_every_help_has_an_example_of_its_own_command():
    for name, command in write_cli_reference.commands():
        assert f"Example: {name}" in command.help


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "fixtures" / "README.md"], ids=named)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_manual_and_the_code_name_only_files_that_exist():
    folders = ("analyze", "simulate", "ctxsim", "scripts", "benchmarks", "fixtures")
    in_pages = rf"`((?:{'|'.join(folders)})/[\w./-]+)`"
    names = {name for page in PAGES for name in re.findall(in_pages, page.read_text("utf-8"))}
    for file in (file for folder in folders for file in (ROOT / folder).rglob("*.py")):
        names.update(re.findall(r"\bdocs/\w+\.md", file.read_text("utf-8")))
    assert [name for name in names if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("frame", ["requests", "conversations", "compactions", "problems"])
def test_every_column_of_a_trace_is_documented(frame):
    text = "".join(
        (ROOT / "docs" / page).read_text("utf-8") for page in ("python.md", "formats.md")
    )
    documented = "|".join(name.replace("*", r"\w+") for name in re.findall(r"`([\w*]{2,})`", text))
    columns = getattr(ctxsim.demo_trace(), frame).columns
    assert [name for name in columns if not re.fullmatch(documented, name)] == []


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def kinds_shown(notebook):
    return [[sorted(out.get("data", ())) for out in c.get("outputs", ())] for c in notebook.cells]


@pytest.mark.parametrize("file", NOTEBOOKS, ids=lambda file: file.stem)
def test_notebook_runs_in_a_kernel_and_ends_in_a_setting(file, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("MPLCONFIGDIR", mpl.get_cachedir())  # has the list of fonts already
    monkeypatch.delenv("MPLBACKEND", raising=False)
    fresh = executed(file)
    assert not [output for output in outputs(fresh) if output.get("name") == "stderr"]
    (advice,) = fresh.cells[-1].outputs
    assert re.search("autoCompactWindow|promptCacheTtl", advice.data["text/html"])
    assert kinds_shown(nbformat.read(file, 4)) == kinds_shown(fresh), "Run `make notebooks`."
    assert not re.search(r"/(home|tmp|Users)/", file.read_text("utf-8"))
    assert file.stat().st_size < 300_000


@pytest.mark.parametrize("file", NOTEBOOKS, ids=lambda file: file.stem)
def test_one_line_switches_a_notebook_to_the_readers_own_data(file):
    cells = [cell.source for cell in nbformat.read(file, 4).cells if cell.cell_type == "code"]
    code = "\n".join(cells)
    assert code.count(OWN_DATA_LINE) == 1
    names = {}
    exec(code.replace(OWN_DATA_LINE, OWN_DATA_LINE.removeprefix("# ")), names)
    assert names["trace"].requests["source"].str.contains(".claude", literal=True).all()
