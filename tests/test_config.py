"""`ctxsim config`, from real files in a scratch home."""

import json
import os
import re
import shutil

import pytest

import ctxsim
from tests import transcripts
from tests.test_client_settings import (
    HAIKU,
    KEY,
    PLACES,
    SONNET,
    TTLS,
    WINDOWS,
    P,
    W,
    agent_text,
    write,
)

LONG_AGO_S, FAR_AHEAD_S = 1_600_000_000, 4_000_000_000
WORKED = {name: case for name, case in (WINDOWS | TTLS).items() if re.fullmatch(r"\d+[ab]?", name)}


@pytest.fixture(autouse=True)
def project(home, monkeypatch):
    (home / "work").mkdir()
    monkeypatch.chdir(home / "work")


@pytest.fixture
def config(home, cli, monkeypatch):
    """Writes the files and sets the variables, then runs the command."""

    def run(*flags, saved=(), agent=None, env=None, flag=None, billing=None, at_s=None, **scopes):
        files = [
            write(home / PLACES[scope], json.dumps(values, indent=2), *saved)
            for scope, values in scopes.items()
        ]
        if agent is not None:
            text = agent_text(f"model: {HAIKU}\n{agent}", "doc-reader")
            files.append(write(home / "work/.claude/agents/reader.md", text, *saved))
        for file in files if at_s else ():
            os.utime(file, (at_s, at_s))
        for name, value in (env or {}).items():
            monkeypatch.setenv(name, str(value))
        flags += ("--autocompact", flag) * bool(flag) + ("--billing", billing) * bool(billing)
        return cli("config", *flags)

    return run


def rows_of(finished):
    return {row["agent_type"]: row for row in finished.json["rows"]}


def codes(finished):
    return [finding["code"] for finding in finished.json["findings"]]


def awkwardly(inputs):
    """With a BOM, CRLF, and numbers in quotes wherever the client takes them so."""
    inputs = {**inputs, "saved": ("utf-8-sig", "\r\n")}
    if "agent" in inputs:
        inputs["agent"] = re.sub(r"\b\d+$", r'"\g<0>"', inputs["agent"])
    if "env" not in inputs.get("user", {}):
        variables = {name: str(value) for name, value in inputs.pop("env", {}).items()}
        inputs["local"] = {"env": variables}
    return inputs


def test_all_44_worked_cases_are_here():
    assert {int(name.rstrip("ab")) for name in WORKED} | {12} == set(range(1, 45))


@pytest.mark.parametrize("save", [dict, awkwardly], ids=["clean", "awkward"])
@pytest.mark.parametrize("name", WORKED)
def test_worked_case(config, name, save):
    if name in TTLS:
        inputs, minutes = WORKED[name]
        rows = rows_of(config("--json", "--model", SONNET, **save({"agent": "", **inputs})))
        found = rows["main"]["ttl"], rows["main"]["summary_ttl"], rows["doc-reader"]["ttl"]
        assert found == tuple({0: "off", 5: "5m", 60: "1h"}[m] for m in minutes)
    else:
        model, inputs, expected = WORKED[name]
        main_model, agent_type = (SONNET, "doc-reader") if "agent" in inputs else (model, "main")
        row = rows_of(config("--json", "--model", main_model, **save(inputs)))[agent_type]
        assert (row["window_tokens"], row["trigger_tokens"]) == expected


def test_worked_case_12_is_refused(config):
    finished = config(flag="50000")
    assert finished.code == 2
    assert "--autocompact: A window of 50000" in finished.err


def test_winners_and_losers_are_named(config):
    scopes = {"project": {KEY: 200000}, "user": {KEY: 300000}}
    finished = config("--json", agent=f"{KEY}: 100000", **scopes)
    windows = {
        name: [(s["source"], s["won"]) for s in row["sources"] if s["setting"] == "window"]
        for name, row in rows_of(finished).items()
    }
    project, user = ".claude/settings.json:2", "~/.claude/settings.json:2"
    assert windows["main"] == [(project, True), (user, False)]
    assert windows["doc-reader"] == [
        (project, False),
        (user, False),
        (".claude/agents/reader.md:5", True),
    ]
    assert f"200k ({KEY}, {project}) wins over 300k ({KEY}, {user})" in config().text


def test_the_clients_flags_take_their_place_under_managed_settings(config, home):
    flags = ("--json", "--settings", json.dumps({KEY: 150000, "promptCacheTtl": "1h"}))
    flags += ("--agents", json.dumps({"doc-reader": {KEY: 120000}}), "--env", f"{P}=50")
    scopes = {"managed": {"promptCacheTtl": "5m"}, "local": {KEY: 400000}}
    rows = rows_of(config(*flags, agent=f"{KEY}: 100000", env={P: 10}, **scopes))
    assert (rows["main"]["trigger_tokens"], rows["main"]["ttl"]) == (65_000, "5m")
    assert rows["doc-reader"]["trigger_tokens"] == 50_000


def test_another_project_folder(config, home):
    write(home / "other/.claude/settings.json", json.dumps({KEY: 133000}))
    assert ctxsim.config(project_dir=home / "other").rules[0].trigger_tokens == 100_000
    assert "is not a folder" in config("--project-dir", home / "absent").err


def test_strict_fails_only_on_a_finding(config):
    assert config("--strict", user={KEY: 200000, "model": "opus"}).code == 0
    assert config("--strict", "--model", "sonnet").code == 0
    assert (config(env={P: 0.8}).code, config("--strict").code) == (0, 1)


def test_a_file_that_does_not_parse_is_named_with_its_line(config, home):
    write(home / PLACES["user"], '{\n"model": "opus"\n// a comment\n}')
    assert "~/.claude/settings.json:3: not valid JSON" in config().text


@pytest.mark.parametrize("format", ["table", "json", "markdown", "csv"])
def test_no_unknown_value_is_printed(config, format):
    secrets = {"ANTHROPIC_API_KEY": "SECRET", f"{W}S": "SECRET"}
    user = {"env": secrets, "apiKeyHelper": "SECRET", "autoCompactWindows": "SECRET"}
    flags = ("--format", format, "--env", "TOKEN=SECRET")
    finished = config(*flags, user=user, env=secrets, agent="token: SECRET")
    assert finished.code == 0
    assert "SECRET" not in finished.text


def status(finished, agent_type, setting):
    checks = finished.json["checks"]
    return next(
        c["status"] for c in checks if (c["agent_type"], c["setting"]) == (agent_type, setting)
    )


@pytest.mark.parametrize(
    ("recording", "window", "at_s", "expected"),
    [
        ("agent-window-100k", 100000, LONG_AGO_S, "took effect"),
        ("agent-window-100k", 100000, FAR_AHEAD_S, "took effect"),
        ("agent-window-100k", 133000, LONG_AGO_S, "did not"),
        ("default", 100000, LONG_AGO_S, "did not"),
        ("default", 100000, FAR_AHEAD_S, "not reached yet"),
        ("default", 400000, LONG_AGO_S, "not reached yet"),
    ],
)
def test_an_agents_window_in_transcripts(config, recordings, recording, window, at_s, expected):
    folder = recordings / "doc-reader" / recording
    finished = config(folder, "--json", agent=f"{KEY}: {window}", at_s=at_s)
    assert status(finished, "doc-reader", "trigger") == expected
    assert ("not-in-effect" in codes(finished)) == (expected == "did not")


@pytest.mark.parametrize(
    ("recording", "values", "setting", "expected"),
    [
        ("idle-gaps/main-ttl-1h", {"promptCacheTtl": "1h"}, "ttl", "took effect"),
        ("idle-gaps/default", {"promptCacheTtl": "1h"}, "ttl", "did not"),
        (
            "fan-out/caching-disabled",
            {"env": {"DISABLE_PROMPT_CACHING": "1"}},
            "ttl",
            "took effect",
        ),
        ("long-main/percent-30", {"env": {P: "30"}}, "trigger", "took effect"),
        ("long-main/window-200k", {"autoCompactEnabled": False}, "trigger", "did not"),
        ("long-main/autocompact-off", {"autoCompactEnabled": False}, "trigger", "not reached yet"),
    ],
)
def test_a_setting_in_transcripts(config, recordings, recording, values, setting, expected):
    finished = config(recordings / recording, "--json", user=values, at_s=LONG_AGO_S)
    assert status(finished, "main", setting) == expected


def test_a_variable_has_no_date_so_it_is_no_finding(config, recordings):
    finished = config(recordings / "long-main/default", "--json", env={W: "200k"})
    assert (status(finished, "main", "trigger"), codes(finished)) == ("did not", [])


def test_only_this_projects_sessions_can_fail_a_setting(config, home):
    def session(name, second, cwd):
        turn = transcripts.response(second, name, transcripts.usage(written=9_000))
        transcripts.write(home / ".claude/projects/p", [turn], name, cwd=str(cwd))

    session("elsewhere", 100, "/elsewhere")
    inputs = {"user": {"promptCacheTtl": "1h"}, "at_s": LONG_AGO_S}
    assert codes(config("--json", **inputs)) == []
    session("here", 0, home / "work")
    finished = config("--json", **inputs)
    assert codes(finished) == ["not-in-effect"]
    assert {check["conversation"] for check in finished.json["checks"]} == {"here"}


def test_a_haiku_agent_known_only_from_transcripts(config, home, recordings):
    shutil.copytree(recordings / "doc-reader/default/projects", home / ".claude/projects")
    assert f"Set modelSettings.{HAIKU}.{KEY} from 100000 to 133000" in config().text
    assert codes(config("--json", user={"modelSettings": {HAIKU: {KEY: 133000}}})) == []


def test_findings_show_in_a_notebook_as_text(config):
    config(user={"promptCacheTtl": "<b>"})
    result = ctxsim.config()
    assert "but must be exactly 5m or 1h" in " ".join(repr(result).split())
    for html in (result._repr_html_(), result.to_html()):
        assert "&lt;b&gt;" in html


def test_csv_has_the_findings_on_stderr(config):
    finished = config("--format", "csv", user={KEY: "200000"})
    assert "claude,main,claude-opus-5-6,1000000,967000,5m,5m" in finished.out
    assert "without quotes" in finished.err
