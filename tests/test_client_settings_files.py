"""Reading files as client 2.1.358 was seen to read them."""

import pytest

from ctxsim.analyze.settings.claude.agent_files import read_agents
from ctxsim.analyze.settings.claude.discovery import discover
from ctxsim.analyze.settings.claude.settings_files import parse_env, read_settings
from ctxsim.simulate.clients.claude.config import ClientConfig
from ctxsim.simulate.errors import InputError
from tests.test_client_settings import KEY, agent_text, write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_settings_keep_their_lines(tmp_path, encoding):
    text = '{"a": [{"b": "é \\" {"}],\n\t"env": {\n"X"\n: "}"},\n"autoCompactWindow": 2e5}'
    file = read_settings(write(tmp_path / "s.json", text, encoding, "\r\n"))
    assert (file.lines["env.X"], file.lines[KEY], file.values[KEY]) == (3, 5, 200_000)


def test_inline_and_empty_settings(tmp_path):
    assert read_settings(' {"model": "opus"}').values == {"model": "opus"}
    assert read_settings(write(tmp_path / "s.json", "\n")).values == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"a": "SECRET"\n"b": 1}', r"s.json:3: not valid JSON at column 1"),
        ('{\n// SECRET\n"a": 1}', r"s.json:2: .*Comments"),
        ('["SECRET"]', r"s.json:1: not a JSON object"),
        ("[" * 100_000, "too deep"),
    ],
    ids=["comma", "comment", "list", "deep"],
)
def test_broken_settings_are_located_and_not_quoted(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as error:
        read_settings(write(tmp_path / "s.json", text))
    assert "SECRET" not in str(error.value)


@pytest.mark.parametrize("read", [read_settings, read_agents])
def test_a_missing_file(tmp_path, read):
    with pytest.raises(InputError, match="absent: No such file"):
        read(tmp_path / "absent")


@pytest.mark.parametrize(
    "description",
    ["Use when: reading", 'Examples:\\n<example>user: "hi"', "\tcafé\a\t", "2024-13-45", "no"],
)
def test_loose_frontmatter_that_the_client_loads(tmp_path, description):
    text = agent_text(f"{KEY}: 900000\n{KEY}: 100000\nexperimental:\n\tcacheTtl: 1h")
    path = write(tmp_path / "a.md", text.replace("Reads", description), "cp1252", "\r\n")
    config = ClientConfig(agents=read_agents(path))
    window, ttl = config.agent_window("reader"), config.ttl_seconds("reader")
    assert (window.value, window.source) == (100_000, f"{path}:5")
    assert (ttl.value, ttl.source) == (3_600, f"{path}:7")


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        (agent_text(f"{KEY}:100000\nmodel: haiku"), "utf-8", "a.md:4: .* not valid YAML"),
        (agent_text("experimental:\n  cacheTtl: [1h"), "utf-8", "a.md:5: .* not valid YAML"),
        (agent_text(f"{KEY}: 100000\n  model: haiku"), "utf-8", "a.md:5: .* not valid YAML"),
        ("---\nname: reader\n---\n", "utf-8", "a.md:1: .* no description"),
        ("\n" + agent_text(), "utf-8", "a.md:1: .* line 1"),
        (agent_text(), "utf-16", "a.md:1: .* UTF-8"),
    ],
)
def test_frontmatter_that_the_client_drops(tmp_path, text, encoding, message):
    write(tmp_path / "a.md", text, encoding)
    with pytest.raises(InputError, match=message):
        read_agents(tmp_path)


def test_three_dashes_end_the_frontmatter_even_inside_a_line(tmp_path):
    path = write(tmp_path / "a.md", agent_text(f"{KEY}: 100000").replace("Reads", "a --- b"))
    assert read_agents(path)["reader"].values == {"name": "reader", "description": "a"}


def test_a_folder_is_read_at_any_depth_by_name(tmp_path):
    write(tmp_path / "README.md", "# Our agents\n")
    write(tmp_path / "a.md", agent_text("model: opus"))
    write(tmp_path / "z.md", agent_text("model: haiku"))
    write(tmp_path / "b/c/any.md", agent_text(name="scout"))
    agents = read_agents(tmp_path)
    assert list(agents) == ["reader", "scout"]
    assert agents["reader"].values["model"] == "haiku"
    assert agents["reader"].beaten == (str(tmp_path / "a.md"),)


def test_agents_as_json(tmp_path):
    text = '{"reader": {\n"autoCompactWindow": 100000}}'
    path = write(tmp_path / "agents.json", text)
    for source, place in ((text, "--agents:2"), (path, f"{path}:2")):
        window = ClientConfig(agents=read_agents(source)).agent_window("reader")
        assert (window.value, window.source) == (100_000, place)
    with pytest.raises(InputError, match=r"--agents:2: .* refuses to start"):
        read_agents(text.replace("100000", '"100k"'))


def test_variables():
    assert parse_env(["A=1", " B =x=y", "A="]) == {"A": "", "B": "x=y"}
    with pytest.raises(InputError, match=r"^Variable 2 of --env is not of the form NAME=VALUE.$"):
        parse_env(["A=1", "sk-secret"])


def test_every_scope_in_order(home):
    order = [
        "managed/managed-settings.d/20.json",
        "managed/managed-settings.d/10.json",
        "managed/managed-settings.json",
        "repo/.claude/settings.local.json",
        "repo/app/.claude/settings.local.json",
        "repo/app/.claude/settings.json",
        "moved/settings.json",
    ]
    unread = ["repo/.claude/settings.json", ".claude/settings.json"]
    for place in order + unread:
        write(home / place, f'{{"place": "{place}"}}')
    for folder in ("managed/.claude", "repo/app/.claude", "repo/.claude", "moved", ".claude"):
        write(home / folder / "agents/a.md", agent_text())
    (home / "repo/.git").mkdir()
    environ = {"CLAUDE_CONFIG_DIR": str(home / "moved")}
    config = discover(home, home / "repo/app", environ, home / "managed")
    assert [file.values["place"] for file in config.files] == order
    assert config.agents["reader"].name == "~/managed/.claude/agents/a.md"
    assert config.agents["reader"].beaten == (
        ".claude/agents/a.md",
        "~/repo/.claude/agents/a.md",
        "~/moved/agents/a.md",
    )


def test_starting_in_the_home_folder_reads_each_file_once(home):
    write(home / ".claude/settings.json", "{}")
    write(home / ".claude/agents/a.md", agent_text())
    config = discover(home, home, {}, home / "managed")
    assert (len(config.files), config.agents["reader"].beaten) == (1, ())
