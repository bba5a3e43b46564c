"""Windows, triggers and TTLs, from real files. Expected values were measured on client 2.1.358."""

import json
from dataclasses import replace

import pytest

from ctxsim.analyze.inputs.price_files import load_prices
from ctxsim.analyze.settings.claude.discovery import discover
from ctxsim.simulate.clients.claude.config import ClientConfig, SettingsFile
from ctxsim.simulate.clients.claude.resolve import in_force, models_in_use
from ctxsim.simulate.clients.claude.trigger import reserve_tokens, window_in_force
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.models import Model, is_extended
from ctxsim.simulate.sizes import parse_tokens, parse_window
from ctxsim.simulate.terms import MAIN

BOOK = load_prices()
SONNET, HAIKU, OLD_HAIKU = "claude-sonnet-5-5", "claude-haiku-5-5", "claude-haiku-4-5"
W, P = "CLAUDE_CODE_AUTO_COMPACT_WINDOW", "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"
KEY, NO_1M, QUIET = "autoCompactWindow", "CLAUDE_CODE_DISABLE_1M_CONTEXT", "DISABLE_TELEMETRY"
MAIN_TTL, SUB_TTL = "CLAUDE_CODE_PROMPT_CACHE_TTL", "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL"
ALL_1H, FORCE_5M = "ENABLE_PROMPT_CACHING_1H", "FORCE_PROMPT_CACHING_5M"
AGENT_1H, AGENT_5M = "experimental:\n  cacheTtl: 1h", "experimental:\n  cacheTtl: 5m"
PLACES = {
    "user": ".claude/settings.json",
    "state": ".claude.json",
    "project": "work/.claude/settings.json",
    "local": "work/.claude/settings.local.json",
    "managed": "managed/managed-settings.json",
}


def write(path, text, encoding="utf-8", newline="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding=encoding, newline=newline)
    return path


def agent_text(fields="", name="reader"):
    return f"---\nname: {name}\ndescription: Reads\n{fields}\n---\nRead it all.\n"


def configure(home, saved=(), flag=None, agent=None, env=None, **scopes):
    """Write the files, then load them as a client started in ~/work would."""
    for scope, values in scopes.items():
        write(home / PLACES[scope], json.dumps(values, indent=2), *saved)
    if agent is not None:
        write(home / "work/.claude/agents/reader.md", agent_text(agent), *saved)
    environ = {name: str(value) for name, value in (env or {}).items()}
    config = discover(home, home / "work", environ, home / "managed", BOOK.resolve_alias)
    return replace(config, flag_window=flag)


def per_model(tokens, model=SONNET):
    return {"modelSettings": {model: {KEY: tokens}}}


@pytest.fixture(params=[(), ("utf-8-sig", "\r\n")], ids=["clean", "bom-crlf"])
def saved(request):
    return request.param


def case(window, trigger, model=SONNET, **inputs):
    return model, inputs, (window, trigger)


WINDOWS = {
    "1": case(1_000_000, 967_000),
    "2": case(400_000, 367_000, env={QUIET: 1}),
    "3": case(200_000, 167_000, "claude-sonnet-4-6"),
    "4a": case(200_000, None, "claude-sonnet-4-5"),
    "4b": case(200_000, None, "claude-sonnet-4-5", env={P: 50}),
    "5": case(200_000, 167_000, "claude-sonnet-4-5", env={W: 200000}),
    "6": case(200_000, 167_000, "claude-sonnet-4-6", user={KEY: 500000}),
    "7": case(200_000, 167_000, env={NO_1M: 1, W: 500000}),
    "8": case(150_000, 117_000, env={W: 150000}),
    "9": case(500_000, 467_000, env={W: "500k"}),
    "10": case(100_000, 67_000, env={W: 200}),
    "11": case(200_000, 167_000, flag="200", user={KEY: 300000}),
    "13": case(500_000, 467_000, env={W: 500000}, flag="200", user={KEY: 300000}),
    "14": case(300_000, 267_000, env={W: "abc"}, user={KEY: 300000}),
    "15": case(1_000_000, 967_000, flag="auto", user={KEY: 300000}),
    "16": case(300_000, 267_000, project={KEY: 50000}, user={KEY: 300000}),
    "17": case(200_000, 167_000, user={KEY: 300000, **per_model(200000)}),
    "18": case(300_000, 267_000, project={KEY: 300000}, user=per_model(200000)),
    "19": case(250_000, 217_000, env={W: 500000}, user={"env": {W: "250000"}}),
    "20": case(200_000, 179_000, env={W: 200000, "CLAUDE_CODE_MAX_OUTPUT_TOKENS": 8000}),
    "21": case(1_000_000, 490_000, env={P: 50}),
    "22": case(200_000, 90_000, env={P: 50, W: 200000}),
    "23": case(200_000, 167_000, env={P: 95, W: 200000}),
    "24": case(150_000, 43_289, env={P: 33.3, W: 150000}),
    "25": case(1_000_000, 490_000, env={P: 50, QUIET: 1}),
    "26": case(1_000_000, 967_000, env={"CLAUDE_CODE_AUTOCOMPACT_PCT_OVERRIDE": 50}),
    "27": case(1_000_000, None, user={"autoCompactEnabled": False}),
    "28": case(128_000, 95_000, "my-gateway", env={"CLAUDE_CODE_MAX_CONTEXT_TOKENS": 128000}),
    "29a": case(100_000, 67_000, HAIKU, agent=f"{KEY}: 100000"),
    "29b": case(100_000, 67_000, HAIKU, agent=f"{KEY}: 100000", env={W: 500000}),
    "30": case(150_000, 117_000, HAIKU, agent=f"{KEY}: 400000", user={KEY: 150000}),
    "31": case(1_000_000, 967_000, HAIKU, agent=f"{KEY}: 50000"),
    **{
        f"default on {model}": case(1_000_000, 967_000, model)
        for model in (HAIKU, "claude-sonnet-5-6", "claude-opus-4-7", "claude-opus-5-5", "gateway")
    },
    "default on Opus 4.6": case(200_000, 167_000, "claude-opus-4-6"),
    "default on Haiku 4.5": case(200_000, None, OLD_HAIKU),
    "[1m] has no trigger": case(1_000_000, None, "claude-sonnet-4-6[1m]", env={QUIET: 1}),
    "[1m] switched off": case(200_000, 167_000, "claude-sonnet-4-6[1m]", env={NO_1M: 1}),
    "[1m] on a 1M model": case(400_000, 367_000, f"{SONNET}[1m]", env={QUIET: 1}),
    "1M off": case(200_000, 167_000, env={NO_1M: " Yes "}),
    "1M off, with a percent": case(200_000, 54_000, env={NO_1M: 1, P: 30}),
    "window over the context": case(200_000, 167_000, OLD_HAIKU, user={KEY: 500000}),
    "133K": case(133_000, 100_000, user={KEY: 133000}),
    "output cap": case(100_000, 78_808, env={W: "100k", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": 8192}),
    "percent 10": case(1_000_000, 98_000, user={"env": {P: "10"}}),
    "percent 12.5": case(1_000_000, 122_500, env={P: 12.5}),
    "percent 50%": case(100_000, 40_000, env={P: "50%", W: 100000}),
    "percent 90": case(100_000, 67_000, env={P: 90, W: 100000}),
    "percent 100": case(1_000_000, 967_000, env={P: 100}),
    "percent 0 keeps 400K": case(400_000, 367_000, env={P: 0, QUIET: 1}),
    "switch beats setting": case(
        1_000_000, None, env={"DISABLE_AUTO_COMPACT": "true"}, user={"autoCompactEnabled": True}
    ),
    "0 does not switch on": case(
        1_000_000, None, env={"DISABLE_AUTO_COMPACT": 0}, user={"autoCompactEnabled": False}
    ),
    "off in .claude.json": case(1_000_000, None, state={"autoCompactEnabled": False, KEY: 200000}),
    "local over project": case(400_000, 367_000, local={KEY: 400000}, project={KEY: 150000}),
    "flag 0.5M": case(500_000, 467_000, flag="0.5M"),
    "variable 2e5": case(200_000, 167_000, env={W: "2e5"}),
    "variable with junk": case(250_000, 217_000, env={W: "250000abc"}),
    "variable as a number": case(250_000, 217_000, user={"env": {W: 250000}}),
    "variable 2M": case(1_000_000, 967_000, env={W: 2000000}),
    "2M is capped": case(1_000_000, 967_000, project={KEY: 2000000}, user={KEY: 300000}),
    "quoted setting": case(1_000_000, 967_000, user={KEY: "150000"}),
    "fraction": case(1_000_000, 967_000, user={KEY: 150000.5}),
    "top-level auto": case(300_000, 267_000, project={KEY: "auto"}, user={KEY: 300000}),
    "bad file variable hides the shell's": case(
        300_000, 267_000, env={W: 500000}, user={KEY: 300000, "env": {W: "abc"}}
    ),
    "bad boolean voids the file": case(
        1_000_000, 967_000, user={KEY: 300000, "autoCompactEnabled": "false"}
    ),
    "alias as key": case(200_000, 167_000, HAIKU, user=per_model(200000, "haiku")),
    "id beats alias": case(
        250_000,
        217_000,
        HAIKU,
        user={"modelSettings": {"haiku": {KEY: 200000}, HAIKU: {KEY: 250000}}},
    ),
    "parent's model window": case(1_000_000, 967_000, HAIKU, agent="", user=per_model(200000)),
    "agent inherits": case(150_000, 65_000, HAIKU, agent="", env={W: 150000, P: 50}),
    "agent quoted": case(100_000, 67_000, HAIKU, agent=f'{KEY}: "100000"'),
    "agent 100k": case(100_000, 67_000, HAIKU, agent=f"{KEY}: 100K # comment"),
    "agent 0.1M": case(1_000_000, 967_000, HAIKU, agent=f"{KEY}: 0.1M"),
    "agent gives a trigger": case(199_000, 166_000, OLD_HAIKU, agent=f"{KEY}: 199000"),
    "agent that lowers nothing": case(200_000, None, OLD_HAIKU, agent=f"{KEY}: 200000"),
    "400K spares unknown ids": case(1_000_000, 967_000, "gateway", env={QUIET: 1}),
    "400K after auto": case(400_000, 367_000, env={QUIET: 1}, flag="auto"),
    "400K on Bedrock": case(400_000, 367_000, env={"CLAUDE_CODE_USE_BEDROCK": 1}),
    "telemetry 0 is on": case(400_000, 367_000, env={QUIET: 0}),
    "tracking 0 is off": case(1_000_000, 967_000, env={"DO_NOT_TRACK": 0}),
    "known context stays": case(1_000_000, 967_000, env={"CLAUDE_CODE_MAX_CONTEXT_TOKENS": 128000}),
    "known context moves with compaction off": case(
        128_000, None, env={"CLAUDE_CODE_MAX_CONTEXT_TOKENS": 128000, "DISABLE_COMPACT": 1}
    ),
    "a file's 0 hides the shell's 1": case(
        1_000_000, 967_000, env={NO_1M: 1}, user={"env": {NO_1M: "0"}}
    ),
    "per-model table without a window": case(
        300_000, 267_000, user={KEY: 300000, "modelSettings": {SONNET: {"effort": "low"}}}
    ),
    "unknown, unenforced": case(
        1_000_000, None, "gateway", env={"CLAUDE_CODE_DISABLE_UNKNOWN_MODEL_WINDOW_ENFORCEMENT": 1}
    ),
}


@pytest.mark.parametrize(("model", "inputs", "expected"), WINDOWS.values(), ids=WINDOWS)
def test_window_and_trigger(home, saved, model, inputs, expected):
    agent_type = "reader" if "agent" in inputs else MAIN
    config = configure(home, saved, **inputs)
    window = in_force(config, BOOK.model(model), agent_type, extended="[1m]" in model).window
    assert (window.window_tokens, window.trigger_tokens) == expected


def test_case_12_a_flag_under_the_minimum_is_an_error():
    with pytest.raises(InputError, match="none under 100,000"):
        ClientConfig(flag_window="50000")


BOTH_1H = {"promptCacheTtl": "1h", "subagentPromptCacheTtl": "1h"}
TTLS = {  # minutes: main turn, main's summary call, Haiku 5.5 subagent
    "32": ({}, (5, 5, 5)),
    "33": ({"billing": "subscription"}, (60, 5, 5)),
    "34": ({"billing": "credits", "agent": AGENT_1H}, (5, 5, 5)),
    "35": ({"user": {"promptCacheTtl": "1h"}}, (60, 5, 5)),
    "36": ({"user": {"subagentPromptCacheTtl": "1h"}}, (5, 60, 60)),
    "37": ({"agent": AGENT_1H}, (5, 5, 60)),
    "38": ({"agent": AGENT_1H, "user": {"subagentPromptCacheTtl": "5m"}}, (5, 5, 5)),
    "39": ({"agent": AGENT_5M, "env": {ALL_1H: 1}}, (60, 60, 5)),
    "40": ({"env": {SUB_TTL: "5m"}, "user": {"subagentPromptCacheTtl": "1h"}}, (5, 5, 5)),
    "41": ({"env": {MAIN_TTL: "2h"}, "user": {"promptCacheTtl": "1h"}}, (60, 5, 5)),
    "42": ({"env": {FORCE_5M: 1, MAIN_TTL: "1h"}, "user": BOTH_1H, "agent": AGENT_1H}, (5, 5, 5)),
    "43": ({"env": {"DISABLE_PROMPT_CACHING_HAIKU": 1}}, (5, 5, 0)),
    "44": ({"env": {"DISABLE_PROMPT_CACHING_SONNET": 1}}, (5, 5, 5)),
    "main variable": ({"env": {MAIN_TTL: "1h"}}, (60, 5, 5)),
    "subagent variable": ({"env": {SUB_TTL: " 1h "}}, (5, 60, 60)),
    "all 1h": ({"env": {ALL_1H: 1}}, (60, 60, 60)),
    "variables win": ({"env": {MAIN_TTL: "5m", SUB_TTL: "5m"}, "user": BOTH_1H}, (5, 5, 5)),
    "forced": ({"env": {MAIN_TTL: "1h", SUB_TTL: "1h", FORCE_5M: 1}}, (5, 5, 5)),
    "spaces in a file's variable": ({"user": {"env": {MAIN_TTL: " 1h "}}}, (60, 5, 5)),
    "5m on credits": ({"billing": "credits", "agent": AGENT_5M, "env": {ALL_1H: 1}}, (60, 60, 5)),
    "experimental is no table": ({"agent": "experimental: 1h"}, (5, 5, 5)),
    "capital H": ({"user": {"promptCacheTtl": "1H"}}, (5, 5, 5)),
    "no cache": ({"env": {"DISABLE_PROMPT_CACHING": 1}}, (0, 0, 0)),
    "pinned alias": (
        {"env": {"DISABLE_PROMPT_CACHING_SONNET": 1, "ANTHROPIC_DEFAULT_SONNET_MODEL": SONNET}},
        (0, 0, 5),
    ),
}


@pytest.mark.parametrize(("inputs", "minutes"), TTLS.values(), ids=TTLS)
def test_ttl(home, saved, inputs, minutes):
    inputs = dict(inputs)
    billing = inputs.pop("billing", "api")
    config = configure(home, saved, **inputs)
    main = in_force(config, BOOK.model(SONNET), billing=billing)
    agent = in_force(config, BOOK.model(HAIKU), "reader", billing=billing)
    seconds = (main.ttl_seconds, main.summary_ttl_seconds, agent.ttl_seconds)
    assert seconds == tuple(60 * m for m in minutes)
    assert agent.summary_ttl_seconds == agent.ttl_seconds


def test_a_choice_names_the_winner_and_the_losers(home):
    scopes = {"managed": {KEY: 500000}, "project": {"model": "opus", KEY: 400000}}
    config = configure(home, env={W: "200k"}, flag="600", user=per_model(300000), **scopes)
    choice = config.session_window(f"us.anthropic.{SONNET}-v1:0")
    assert [(c.value, c.source) for c in (choice, *choice.beaten)] == [
        (200_000, W),
        (600_000, "--autocompact"),
        (500_000, "~/managed/managed-settings.json:2"),
        (400_000, ".claude/settings.json:3"),
        (300_000, "~/.claude/settings.json:4"),
    ]


SUB_MODEL, HAIKU_PIN = "CLAUDE_CODE_SUBAGENT_MODEL", "ANTHROPIC_DEFAULT_HAIKU_MODEL"


@pytest.mark.parametrize(
    ("frontmatter", "env", "expected"),
    [
        ("", {}, SONNET),
        ("model: haiku", {SUB_MODEL: "opus"}, "haiku"),
        ("", {SUB_MODEL: "opus"}, "opus"),
        ("model: Inherit", {SUB_MODEL: "opus"}, SONNET),
        ("model: haiku", {SUB_MODEL: "opus", f"{SUB_MODEL}_FORCE": 1}, "opus"),
        ("model: haiku", {f"{SUB_MODEL}_FORCE": 1}, SONNET),
        ("model: sonnet", {}, SONNET),  # the parent's own, not the newer one that the alias names
        ("model: Sonnet", {}, SONNET),
        ("model: haiku", {HAIKU_PIN: OLD_HAIKU}, OLD_HAIKU),
        ("model: haiku", {HAIKU_PIN: ""}, "haiku"),
        ("model: haiku[1M]", {HAIKU_PIN: OLD_HAIKU}, f"{OLD_HAIKU}[1m]"),
        ("model: haiku[1m]", {HAIKU_PIN: f"{OLD_HAIKU}[1m]"}, f"{OLD_HAIKU}[1m]"),
    ],
)
def test_subagent_model(home, frontmatter, env, expected):
    assert configure(home, agent=frontmatter, env=env).subagent_model("reader", SONNET) == expected


def test_the_model_variable_beats_the_setting(home):
    model = configure(home, env={"ANTHROPIC_MODEL": "opus[1m]"}, user={"model": HAIKU}).model(MAIN)
    assert (model.value, model.beaten[0].value) == ("opus[1m]", HAIKU)


def test_transcripts_give_the_models_that_the_settings_leave_open(home):
    seen = dict.fromkeys(("unknown", "reader", "d", "c", "b", "a"), OLD_HAIKU) | {MAIN: SONNET}
    assert list(models_in_use(configure(home, agent=""), seen).items()) == [
        (MAIN, SONNET),
        ("reader", SONNET),
        *((name, OLD_HAIKU) for name in "abcd"),
    ]


def test_an_agent_named_main_does_not_govern_the_main_conversation(home):
    write(home / ".claude/agents/main.md", agent_text(f"{KEY}: 100000\nmodel: haiku", MAIN))
    config = configure(home)
    assert config.agent_window(MAIN) is None
    assert models_in_use(config, {}) == {MAIN: "default"}


def test_the_long_context_suffix_takes_either_case():
    assert [is_extended(name) for name in ("opus[1m]", "opus[1M]", "opus")] == [True, True, False]


def test_what_is_in_force_says_where_its_ttl_was_set():
    config = ClientConfig(files=(SettingsFile("inline", {"promptCacheTtl": "1h"}),))
    assert in_force(config, BOOK.model(SONNET)).choices["ttl_seconds"].source == "inline"


def test_of_two_switches_the_wider_one_is_named():
    config = ClientConfig(env={"DISABLE_AUTO_COMPACT": "1", "DISABLE_COMPACT": "1"})
    assert config.auto_compact().source == "DISABLE_COMPACT"


def test_with_caching_off_no_agent_waits_for_a_prefix():
    env = {"CLAUDE_CODE_WORKFLOW_PREFIX_STAGGER_MS": "9000", "DISABLE_PROMPT_CACHING": "1"}
    assert ClientConfig(env=env).stagger_ms().value == 0


IDLE = "CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS"


@pytest.mark.parametrize(
    ("user", "env", "expected"),
    [
        ({}, {}, None),
        ({"idleCompaction": True}, {}, 200_000),
        ({"idleCompaction": True}, {IDLE: 150000}, 150_000),
        ({}, {IDLE: 5}, 100_000),
        ({"idleCompaction": False}, {IDLE: 150000}, 0),
        ({"autoCompactEnabled": False, "idleCompaction": True}, {}, 0),
    ],
)
def test_idle_compaction(home, user, env, expected):
    choice = configure(home, user=user, env=env).idle_compact_tokens()
    assert (choice and choice.value) == expected


def test_limits():
    model = BOOK.model("claude-sonnet-4-6")
    assert in_force(ClientConfig(), model).window.limit_tokens == 200_001
    assert window_in_force(model, auto_compact=False).limit_tokens == 177_000


def test_older_clients():
    opus, unknown = BOOK.model("claude-opus-4-5"), BOOK.model("gateway")
    assert (reserve_tokens(opus, "2.1.20"), reserve_tokens(opus, "2.1.25")) == (45_000, 33_000)
    assert window_in_force(opus, version="2.1.6").trigger_tokens == 155_000
    assert window_in_force(opus, version="2.1.25").trigger_tokens == 167_000
    assert window_in_force(opus, version="2.1.358").trigger_tokens is None
    assert window_in_force(unknown, version="2.1.322").trigger_tokens == 167_000
    assert window_in_force(unknown, version="2.1.322", extended=True).trigger_tokens == 967_000
    assert window_in_force(BOOK.model(SONNET), version="2.1.322").trigger_tokens == 967_000
    assert reserve_tokens(BOOK.model("claude-opus-4-6"), "2.1.20") == 32_000 + 13_000


def test_turning_1m_off_does_not_enlarge_a_small_context():
    small = Model("small", context_tokens=64_000)
    assert window_in_force(small, long_context=False).context_tokens == 64_000


def test_a_model_whose_suffix_adds_nothing_keeps_its_trigger():
    model = Model("both", context_tokens=1_000_000, extended_context_tokens=1_000_000)
    assert window_in_force(model, extended=True).trigger_tokens == 967_000


@pytest.mark.parametrize(
    "text", ["200k", "200K", 200000, "200", 200, "0.2M", "200_000", "200,000", " 2e5 "]
)
def test_window_forms(text):
    assert parse_window(text) == 200_000


@pytest.mark.parametrize("text", ["99", "1001", "50k", "", "abc", "-200", "20,00", "9e99", True])
def test_bad_windows(text):
    with pytest.raises(InputError, match="window"):
        parse_window(text)


def test_token_counts_have_no_thousands_shorthand():
    assert [parse_tokens(t) for t in (0, "200", "4k", "1.1k", "4,000")] == [0, 200, 4e3, 1100, 4e3]
    for text in ("-1", "1.5", "auto", "2000M", "9" * 5000):
        with pytest.raises(InputError, match="not a number of tokens"):
            parse_tokens(text)
