"""Every variable, setting and agent field that we understand, and how the client reads it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, Generic, TypeVar

from ctxsim.simulate.sizes import AUTO, MAX_TOKENS, MIN_WINDOW_TOKENS, WindowSize, read_size
from ctxsim.simulate.terms import FIVE_MINUTES_S, HOUR_S, MAIN, UNKNOWN_TYPE

T = TypeVar("T")

TTL_SECONDS = {"5m": FIVE_MINUTES_S, "1h": HOUR_S}
TTL_NAMES = {0: "off"} | {seconds: name for name, seconds in TTL_SECONDS.items()}
BUILT_IN_TYPES = frozenset(
    {
        MAIN,
        UNKNOWN_TYPE,
        "general-purpose",
        "Explore",
        "Plan",
        "claude-code-guide",
        "statusline-setup",
    }
    | {"Bash", "claude", "fork", "output-style-setup", "workflow-subagent"}
)
"""The agent types that no user's file defines."""
FAMILIES = ("haiku", "sonnet", "opus", "fable")


class Place(Enum):
    VARIABLE = "variable"
    SETTING = "setting"
    MODEL_SETTING = "per-model setting"
    AGENT = "agent field"


@dataclass(frozen=True)
class Form(Generic[T]):
    read: Callable[[Any], T | None]
    """The value that the client takes from what was written, or None if it ignores it."""
    expected: str


@dataclass(frozen=True)
class Control(Generic[T]):
    place: Place
    name: str
    """Dotted, if it is nested."""
    form: Form[T]
    voids_file: bool = False
    """A bad value makes the client drop the whole file."""


def read_count(text: str) -> int | None:
    """A variable's positive number. Failing a size, the client takes the digits that open it."""
    digits = re.match(r"\s*\+?([0-9]{1,18})", text)
    size = read_size(text) or (int(digits[1]) if digits else 0)
    return min(int(size), MAX_TOKENS) or None


def _raised_count(text: str) -> int | None:
    count = read_count(text)
    return count and max(count, MIN_WINDOW_TOKENS)


def _percent(text: str) -> float | None:
    number = re.match(r"\s*\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", text)
    return float(number[0]) if number and 0 < float(number[0]) <= 100 else None


def _within(least: int, most: int) -> Callable[[str], int | None]:
    def read(text: str) -> int | None:
        is_number = re.fullmatch(r"[0-9]{1,9}", text.strip())
        return int(text) if is_number and least <= int(text) <= most else None

    return read


def _switch(text: str) -> bool | None:
    word = text.strip().lower()
    if word in ("1", "true", "yes", "on"):
        return True
    return False if word in ("", "0", "false", "no", "off") else None


def _window_number(value: object) -> int | None:
    is_whole = isinstance(value, int) or (isinstance(value, float) and value.is_integer())
    if is_whole and isinstance(value, int | float) and value >= MIN_WINDOW_TOKENS:
        return min(int(value), MAX_TOKENS)
    return None


def _model_window(value: object) -> WindowSize | None:
    return AUTO if value == AUTO else _window_number(value)


def _agent_window(value: object) -> int | None:
    if not isinstance(value, str):
        return _window_number(value)
    # Frontmatter is read like the variable, except that `1M`, `100 k` and `100000.5` fail.
    is_refused = re.fullmatch(r"[\d.]+ ?[mM]|[\d.]+ [kK]|\d+\.0*[1-9]\d{0,20}", value[:50].strip())
    return None if is_refused else _window_number(read_count(value))


_WHOLE = f"a whole number of at least {MIN_WINDOW_TOKENS}"
SIZE = Form(read_count, "a size such as 200000 or 200k")
RAISED_SIZE = Form(_raised_count, SIZE.expected)
SWITCH = Form(_switch, "1 or 0")
ANY_TEXT = Form(bool, "any text")
TTL = Form(lambda v: TTL_SECONDS.get(v) if isinstance(v, str) else None, "exactly 5m or 1h")
OBJECT = Form(lambda v: v if isinstance(v, dict) else None, "an object of names and values")
BOOLEAN = Form(lambda v: v if isinstance(v, bool) else None, "true or false, without quotes")
MODEL_NAME = Form(lambda v: v.strip() if isinstance(v, str) else None, "a model's id or alias")

CONTROLS: list[Control[Any]] = []


def _control(place: Place, name: str, form: Form[T], voids_file: bool = False) -> Control[T]:
    control = Control(place, name, form, voids_file)
    CONTROLS.append(control)
    return control


def _variable(name: str, form: Form[T]) -> Control[T]:
    return _control(Place.VARIABLE, name, form)


ENV_BLOCK = _control(Place.SETTING, "env", OBJECT, voids_file=True)

WINDOW_VARIABLE = _variable("CLAUDE_CODE_AUTO_COMPACT_WINDOW", RAISED_SIZE)
WINDOW_SETTING = _control(
    Place.SETTING, "autoCompactWindow", Form(_window_number, f"{_WHOLE}, without quotes")
)
MODEL_WINDOW = _control(
    Place.MODEL_SETTING,
    "autoCompactWindow",
    Form(_model_window, f'{_WHOLE}, without quotes, or "auto"'),
)
AGENT_WINDOW = _control(Place.AGENT, "autoCompactWindow", Form(_agent_window, _WHOLE))
WINDOWS: tuple[Control[Any], ...] = (WINDOW_VARIABLE, WINDOW_SETTING, MODEL_WINDOW, AGENT_WINDOW)
PERCENT = _variable("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", Form(_percent, "a number from 1 to 100"))

AUTO_COMPACT = _control(Place.SETTING, "autoCompactEnabled", BOOLEAN, voids_file=True)
NO_AUTO_COMPACT = _variable("DISABLE_AUTO_COMPACT", SWITCH)
NO_COMPACT = _variable("DISABLE_COMPACT", SWITCH)
IDLE_COMPACT = _control(Place.SETTING, "idleCompaction", BOOLEAN, voids_file=True)
IDLE_MIN_TOKENS = _variable("CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS", RAISED_SIZE)

NO_LONG_CONTEXT = _variable("CLAUDE_CODE_DISABLE_1M_CONTEXT", SWITCH)
MAX_OUTPUT = _variable("CLAUDE_CODE_MAX_OUTPUT_TOKENS", SIZE)
MAX_CONTEXT = _variable("CLAUDE_CODE_MAX_CONTEXT_TOKENS", SIZE)
NO_ENFORCEMENT = _variable("CLAUDE_CODE_DISABLE_UNKNOWN_MODEL_WINDOW_ENFORCEMENT", SWITCH)
ROLLOUT_SWITCHES = (
    _variable("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", ANY_TEXT),
    _variable("DISABLE_TELEMETRY", ANY_TEXT),
    _variable("DO_NOT_TRACK", SWITCH),
    *(_variable(f"CLAUDE_CODE_USE_{cloud}", SWITCH) for cloud in ("BEDROCK", "VERTEX", "FOUNDRY")),
)

FORCE_5M = _variable("FORCE_PROMPT_CACHING_5M", SWITCH)
ENABLE_1H = _variable("ENABLE_PROMPT_CACHING_1H", SWITCH)
MAIN_TTL_VARIABLE = _variable("CLAUDE_CODE_PROMPT_CACHE_TTL", TTL)
MAIN_TTL_SETTING = _control(Place.SETTING, "promptCacheTtl", TTL)
OTHER_TTL_VARIABLE = _variable("CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL", TTL)
OTHER_TTL_SETTING = _control(Place.SETTING, "subagentPromptCacheTtl", TTL)
AGENT_TTL = _control(Place.AGENT, "experimental.cacheTtl", TTL)
NO_CACHING = _variable("DISABLE_PROMPT_CACHING", SWITCH)
NO_CACHING_FOR = {f: _variable(f"DISABLE_PROMPT_CACHING_{f.upper()}", SWITCH) for f in FAMILIES}

STAGGER = _variable(
    "CLAUDE_CODE_WORKFLOW_PREFIX_STAGGER_MS",
    Form(_within(0, MAX_TOKENS), "a whole number of milliseconds"),
)
MAX_CONCURRENT = _variable(
    "CLAUDE_CODE_WORKFLOW_MAX_CONCURRENT_AGENTS", Form(_within(1, 256), "a number from 1 to 256")
)

MODEL_VARIABLE = _variable("ANTHROPIC_MODEL", MODEL_NAME)
MODEL_SETTING = _control(Place.SETTING, "model", MODEL_NAME, voids_file=True)
SUBAGENT_MODEL = _variable("CLAUDE_CODE_SUBAGENT_MODEL", MODEL_NAME)
FORCE_SUBAGENT_MODEL = _variable("CLAUDE_CODE_SUBAGENT_MODEL_FORCE", SWITCH)
AGENT_MODEL = _control(Place.AGENT, "model", MODEL_NAME)
ALIAS_PINS = {f: _variable(f"ANTHROPIC_DEFAULT_{f.upper()}_MODEL", MODEL_NAME) for f in FAMILIES}
