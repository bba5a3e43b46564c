import pytest

from ctxsim.simulate.clients.claude.findings import findings
from ctxsim.simulate.clients.claude.model_findings import model_findings
from tests.test_client_settings import (
    AGENT_1H,
    AGENT_5M,
    ALL_1H,
    BOOK,
    FORCE_5M,
    KEY,
    MAIN_TTL,
    NO_1M,
    OLD_HAIKU,
    QUIET,
    SONNET,
    P,
    W,
    agent_text,
    configure,
    per_model,
    write,
)

SETTINGS, AGENT = ".claude/settings.json", ".claude/agents/reader.md"
WRONG_P, CONTEXT = "CLAUDE_CODE_AUTOCOMPACT_PCT_OVERRIDE", "CLAUDE_CODE_MAX_CONTEXT_TOKENS"
UNCACHED_SONNET = "DISABLE_PROMPT_CACHING_SONNET"


def all_findings(config):
    return findings(config) + model_findings(config, BOOK)


@pytest.mark.parametrize(
    ("inputs", "code", "source", "words"),
    [
        ({"env": {WRONG_P: 50}}, "misspelt", WRONG_P, f"Rename it to {P}."),
        ({"env": {W.lower(): 200000}}, "misspelt", W.lower(), W),
        ({"project": {"autoCompactWindw": 1}}, "misspelt", f"{SETTINGS}:2", KEY),
        ({"project": {"promptCacheTTL": "1h"}}, "misspelt", f"{SETTINGS}:2", "promptCacheTtl"),
        ({"agent": "auto_compact_window: 100000"}, "misspelt", f"{AGENT}:4", KEY),
        ({"agent": "autoCompactWindows: 100000"}, "misspelt", f"{AGENT}:4", KEY),
        ({"agent": "cacheTtl: 1h"}, "misplaced", f"{AGENT}:4", "under experimental"),
        ({"project": {W: "200000"}}, "misplaced", f"{SETTINGS}:2", "inside the env block"),
        ({"project": {"env": {KEY: 200000}}}, "misplaced", f"{SETTINGS}:3", "outside env"),
        ({"agent": f"{KEY}: 50000"}, "ignored", f"{AGENT}:4", "is 50000, but must be a whole"),
        ({"project": {KEY: "150000"}}, "ignored", f"{SETTINGS}:2", 'is "150000"'),
        ({"project": per_model("200k")}, "ignored", f"{SETTINGS}:4", 'or "auto"'),
        ({"env": {W: "abc"}}, "ignored", W, "is abc"),
        ({"env": {P: 101}}, "ignored", P, "from 1 to 100"),
        ({"env": {MAIN_TTL: "2h"}}, "ignored", MAIN_TTL, "exactly 5m or 1h"),
        ({"env": {NO_1M: "enabled"}}, "ignored", NO_1M, "1 or 0"),
        ({"env": {W: 200}}, "clamped", W, "uses 100,000"),
        ({"project": {KEY: 2000000}}, "clamped", f"{SETTINGS}:2", "more than any model holds"),
        ({"env": {W: "500k", NO_1M: 1}}, "clamped", W, "holds 200,000"),
        ({"env": {QUIET: 0}}, "always-on", QUIET, "Unset it"),
        ({"env": {P: 0.8}}, "percent-fraction", P, "For 80%, write 80."),
        ({"env": {P: 50, QUIET: 1}}, "percent-delays", P, "490,000, later than the 367,000"),
        ({"env": {P: 95, W: 200000}}, "no-effect", P, "already comes at 167,000"),
        ({"env": {P: 50, "ANTHROPIC_MODEL": OLD_HAIKU}}, "no-effect", P, "no trigger"),
        ({"env": {W: "200k", "DISABLE_COMPACT": 1}}, "no-effect", W, "turns auto-compact off"),
        ({"env": {MAIN_TTL: "1h", "DISABLE_PROMPT_CACHING": 1}}, "no-effect", MAIN_TTL, "caching"),
        ({"env": {CONTEXT: 128000}}, "no-effect", CONTEXT, "does not know"),
        (
            {"env": {UNCACHED_SONNET: 1, "ANTHROPIC_MODEL": SONNET}},
            "no-effect",
            UNCACHED_SONNET,
            f"{SONNET} is still cached",
        ),
        (
            {"project": {"autoCompactEnabled": "false"}},
            "file-ignored",
            f"{SETTINGS}:2",
            "loads nothing from this file",
        ),
        (
            {"agent": f"{KEY}: 400000", "env": {W: 150000}},
            "agent-window-above-session",
            f"{AGENT}:4",
            "uses 150000",
        ),
        ({"agent": "model: haiku"}, "past-price-cliff", AGENT, "from 100000 to 133000"),
        ({"env": {W: "200k"}, "project": {KEY: 300000}}, "shadowed", f"{SETTINGS}:2", W),
        ({"env": {W: "200k"}, "project": {"env": {W: "300k"}}}, "shadowed", W, f"{SETTINGS}:3"),
        ({"env": {FORCE_5M: 1}, "agent": AGENT_1H}, "shadowed", f"{AGENT}:5", FORCE_5M),
    ],
)
def test_each_finding(home, inputs, code, source, words):
    (finding,) = all_findings(configure(home, **inputs))
    assert (finding.code, finding.source) == (code, source)
    assert words in finding.message


@pytest.mark.parametrize(
    "inputs",
    [
        {},
        {"agent": f"model: haiku\n{KEY}: 133000"},
        {"user": {KEY: 300000, **per_model(200000)}},
        {"user": {KEY: 300000}, "project": {KEY: 300000}},
        {"env": {ALL_1H: 1, W: "", NO_1M: 0}, "agent": AGENT_5M},
        {"env": {"CLAUDE_CODE_ENABLE_TELEMETRY": 1, "ANTHROPIC_DEFAULT_OPUS_MODEL_NAME": "x"}},
        {"user": {"permissions": {}, "modelOverrides": {}}, "agent": "tools: Read\ncolor: red"},
    ],
)
def test_sound_settings_have_no_findings(home, inputs):
    assert all_findings(configure(home, **inputs)) == []


def test_files_that_are_dropped_or_outranked(home):
    write(home / "work" / SETTINGS, '{\n"a": 1\n"b": 2}')
    write(home / ".claude/agents/broken.md", "---\nname: broken\n---\n")
    write(home / ".claude/agents/reader.md", agent_text())
    config = configure(home, agent="", user={KEY: 300000})
    assert [(f.code, f.source) for f in findings(config)] == [
        ("unreadable", f"{SETTINGS}:3"),
        ("unreadable", "~/.claude/agents/broken.md:1"),
        ("shadowed", "~/.claude/agents/reader.md"),
    ]
    assert config.session_window(SONNET).value == 300_000


def test_no_value_of_an_unknown_key_is_shown(home):
    secrets = {"ANTHROPIC_API_KEY": "SECRET", WRONG_P: "SECRET"}
    project = {"env": secrets, "autoCompactWindw": "SECRET", KEY: {"a": "SECRET"}}
    config = configure(home, env=secrets, project=project, user={"env": "KEY=SECRET"})
    assert len(findings(config)) == 4
    assert "SECRET" not in repr((findings(config), config))


def test_control_characters_do_not_reach_the_terminal(home):
    (finding,) = findings(configure(home, env={W: "\x1b[2J"}))
    assert str(finding).startswith(rf"{W} is \x1b[2J, but must be")
