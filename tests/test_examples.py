"""Every Python example runs: in docstrings, in the manual and in the notebooks.

Each finds the demo's transcripts as the user's own, and an empty working folder.
"""

import doctest
import inspect
import re
import socket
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
from scripts.run_notebooks import NOTEBOOKS, executed
from tests.conftest import ROOT

MODULES = [
    ".".join(("ctxsim", *file.relative_to(ROOT).with_suffix("").parts)).replace("ctxsim.", "", own)
    for folder, own in (("ctxsim", 1), ("analyze", 0), ("simulate", 0))
    for file in sorted((ROOT / folder).rglob("*.py"))
    if ">>> " in file.read_text("utf-8")
]
OWN_DATA_LINE = "# trace = ctxsim.load()"


def examples_in(page):
    blocks = MarkdownIt().parse(page.read_text("utf-8"))
    return [block for block in blocks if block.info.strip() in ("python", "py", "pycon")]


PAGES = [page for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")) if examples_in(page)]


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


def commit_a_trace_and_its_agent():
    ctxsim.export(ctxsim.demo_trace(), out="ci/trace", subagents=True, replace=True)
    Path(".claude/agents").mkdir(parents=True, exist_ok=True)
    keys = ("name: doc-reader", "description: Reads.", "model: haiku", "autoCompactWindow: 100000")
    Path(".claude/agents/doc-reader.md").write_text("\n".join(("---", *keys, "---", "")))


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_manual(page, monkeypatch):
    """The examples of a page run in turn, so that one can use what an earlier one made."""
    for owner, name in ((socket, "getaddrinfo"), (socket.socket, "connect")):
        monkeypatch.setattr(owner, name, lambda *_, **__: pytest.fail("It uses the network."))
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


@pytest.mark.parametrize("frame", ["requests", "conversations", "compactions", "problems"])
def test_every_column_of_a_trace_is_documented(frame):
    text = "".join((ROOT / "docs" / page).read_text("utf-8") for page in ("python.md", "output.md"))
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
