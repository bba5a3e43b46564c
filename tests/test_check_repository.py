"""The gate that needs no model call: a committed trace under the repository's own settings."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import ctxsim
from tests.conftest import ROOT

BUDGET = """\
paths = "trace"
settings = ".claude/settings.json"
agents = ".claude/agents"

[[budget]]
name = "doc-reader stays under the cliff"
agent_type = "doc-reader"
max_cost_usd = 0.10
max_requests_over_100k = 0
max_prompt = 100_000
max_compactions = 6
"""
AGENT = ".claude/agents/doc-reader.md"
WINDOW = "autoCompactWindow: 100000"


def define(window=WINDOW, model="haiku", name="doc-reader"):
    Path(AGENT).write_text(
        f"---\nname: {name}\ndescription: Reads.\nmodel: {model}\n{window}\n---\n"
    )


@pytest.fixture(params=["agent-window-100k"])
def repository(request, recordings, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    source = recordings / "doc-reader" / request.param / "projects"
    assert cli("export", source, "--anonymize", "--out", "trace").code == 0
    Path(AGENT).parent.mkdir(parents=True)
    Path(".claude/settings.json").write_text("{}")
    Path("ctxsim.toml").write_text(BUDGET)
    define()
    return tmp_path


@pytest.mark.parametrize("repository", ["agent-window-100k", "default"], indirect=True)
def test_the_window_line_is_guarded(cli, repository):
    assert cli("check").code == 0
    for line, named in [
        ("", f"{AGENT}: The autoCompactWindow line is missing"),
        ("autoCompactWindw: 100000", f"{AGENT}:5: autoCompactWindw is not a name"),
        ("autoCompactWindow: 50000", f"{AGENT}:5: autoCompactWindow is 50000"),
        ("autoCompactWindow: 200000", f"{AGENT}:5: autoCompactWindow is 200000"),
    ]:
        define(line)
        found = cli("check")
        assert found.code == 1
        assert named in found.text
        assert max(map(len, found.out.splitlines())) <= 80
    fix = cli("check", "--json").json["budgets"][0]["fix"]
    assert (fix["setting"], fix["where"]) == ("autoCompactWindow", AGENT)
    define(f"autoCompactWindow: {fix['value']}")
    assert cli("check").code == 0


def test_a_swapped_model_is_named(cli, repository):
    define(model="sonnet")
    found = cli("check", "--format", "github")
    assert found.code == 1
    assert found.out.startswith(f"::error file={AGENT},line=4,")
    assert "model is sonnet" in found.out
    assert "Set model to claude-haiku-5-5" in found.out


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: define(model="claude-acme-9"), "claude-acme-9 have no known price"),
        (lambda: Path(".claude/settings.json").write_text("{,}"), "settings.json:1: not valid"),
    ],
)
def test_what_cannot_be_replayed_does_not_pass(cli, repository, change, cause):
    change()
    found = cli("check")
    assert found.code == 2
    assert cause in found.text


@pytest.mark.parametrize(
    "change", [lambda: define(name="doc-reeder"), lambda: Path(AGENT).unlink()]
)
def test_an_agent_that_lost_its_definition_does_not_pass(cli, repository, change):
    change()
    assert cli("check").code == 1  # under the settings, nothing gives it a window
    Path("ctxsim.toml").write_text(BUDGET.replace("settings =", "# settings ="))
    found = cli("check")
    assert (found.code, "does not define doc-reader" in found.text) == (2, True)


def test_a_setting_of_the_session_is_named(cli, repository):
    Path(".claude/settings.json").write_text('{\n"env": {"DISABLE_AUTO_COMPACT": "1"}}')
    found = cli("check")
    assert found.code == 1
    assert "Set DISABLE_AUTO_COMPACT to 0 in .claude/settings.json:2" in found.text


def test_a_baseline_names_what_changed_and_keeps_no_secret(cli, repository):
    Path(".claude/settings.json").write_text('{"env": {"ANTHROPIC_API_KEY": "hush"}}')
    assert cli("check", "--update-baseline").code == 0
    assert "hush" not in Path("ctxsim.baseline.json").read_text()
    define("")
    assert "autoCompactWindow line is missing; in the baseline it was 100000" in cli("check").text
    define(model="opus")
    assert f"{AGENT}:4: model changed to opus; in the baseline it was haiku" in cli("check").text


def test_another_run_is_judged_as_it_was(cli, repository, recordings):
    assert cli("check", recordings / "doc-reader" / "default" / "projects").code == 1
    define("")
    assert cli("check", repository / "trace").code == 1


def test_an_agent_that_would_be_stopped_is_not_cheap(cli, recordings):
    run = recordings / "thrash" / "default" / "projects"
    found = cli("check", run, "--agent-window", "100k", "--max-cost-usd", "9")
    assert (found.code, "would be stopped" in found.text) == (2, True)


def test_a_workload_is_gated_too(repository):
    limits = {"max_requests_over_100k": 0, "agents": ".claude/agents"}
    assert ctxsim.check("doc-reader", **limits).verdict == "within"
    define("")
    assert ctxsim.check("doc-reader", **limits).verdict == "over"


def test_the_projects_own_budgets_hold(monkeypatch):
    monkeypatch.chdir(ROOT)
    ctxsim.check().require()


def test_the_pre_commit_hook_is_the_gate(cli, repository):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    define("")
    assert cli(*hook["entry"].split()[1:]).code == 1


ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
INSTALL, CHECK = (step for step in ACTION["runs"]["steps"] if "run" in step)


def run_step(step, temporary, **inputs):
    """As the runner does, but offline: the dependencies are those of these tests."""
    values = {f"inputs.{name}": spec.get("default", "") for name, spec in ACTION["inputs"].items()}
    values |= {f"inputs.{name}": value for name, value in inputs.items()}
    values["steps.python.outputs.python-path"] = sys.executable
    environ = {name: values[text.strip("${ }")] for name, text in step["env"].items()}
    environ |= {
        "RUNNER_TEMP": str(temporary),
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_OUTPUT": str(temporary / "output"),
        "PYTHONPATH": str(Path(yaml.__file__).parent.parent),
        "PIP_NO_INDEX": "1",
        "PIP_NO_DEPS": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this as the value of "isolate"
    }
    shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(shell, env=os.environ | environ, check=False).returncode


def test_the_actions_steps(repository, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("runner temp")
    assert run_step(INSTALL, temporary) == 0
    assert run_step(CHECK, temporary) == 0
    Path("trace").rename("a $(trace)")
    define("")
    inputs = {"paths": "a $(trace)\n", "agents": ".claude/agents", "junit": "a b.xml"}
    assert run_step(CHECK, temporary, **inputs, arguments="--last 5\n--subagents") == 1
    assert Path("a b.xml").exists()
    assert run_step(CHECK, temporary, paths="") == 2
    verdicts = (temporary / "output").read_text().split()
    assert verdicts == ["verdict=within", "verdict=over", "verdict=unknown"]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="there is no actionlint on PATH")
def test_the_action_passes_actionlint(tmp_path):
    """It lints workflows only, so the steps go into one that also calls the action."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    call = {"uses": "./", "with": dict.fromkeys(inputs, "x")}
    job = {"runs-on": "ubuntu-latest", "steps": [*ACTION["runs"]["steps"], call]}
    workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"check": job}}
    for folder in (".git", ".github/workflows"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    (tmp_path / ".github/workflows/check.yml").write_text(json.dumps(workflow, indent=1))
    linted = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout + linted.stderr
