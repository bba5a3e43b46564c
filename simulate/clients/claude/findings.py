"""Settings that do not do what they seem to: ignored, clamped, misspelt or outranked.

A message quotes the value of a key only if we understand that key, since others hold secrets.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from ctxsim.simulate.clients.audit import Finding
from ctxsim.simulate.clients.claude import controls
from ctxsim.simulate.clients.claude.config import MODEL_FLAG, Choice, ClientConfig, Entry
from ctxsim.simulate.clients.claude.controls import CONTROLS, Control, Place
from ctxsim.simulate.clients.claude.trigger import window_in_force
from ctxsim.simulate.models import LONG_CONTEXT_TOKENS, Model
from ctxsim.simulate.sizes import MIN_WINDOW_TOKENS
from ctxsim.simulate.terms import MAIN

_ANY_MODEL = Model("any 1M model")
_LONGEST_QUOTE = 40
_NAMES = {control.name for control in CONTROLS}  # spelt right, if in the wrong place

# Real variables, close in spelling to ours but with no bearing on what we simulate.
_OTHER_VARIABLES = re.compile(
    r"DISABLE_PROMPT_CACHING_MYTHOS|ANTHROPIC_DEFAULT_(MYTHOS_)?MODEL|ANTHROPIC_.*_MODEL_.*"
    r"|CLAUDE_CODE_(ENABLE_TELEMETRY|FILE_READ_MAX_OUTPUT_TOKENS)"
)


def findings(config: ClientConfig) -> list[Finding]:
    checks = (
        _dropped_files,
        _unknown_names,
        _bad_values,
        _percent_surprises,
        _agent_windows_too_large,
        _switched_off,
        _shadowed,
    )
    return list(dict.fromkeys(finding for check in checks for finding in check(config)))


def _dropped_files(config: ClientConfig) -> Iterator[Finding]:
    for place, cause in config.unreadable:
        yield Finding("unreadable", place, cause)
    for file in config.files:
        for control, entry in file.voiding_entries():
            yield Finding(
                "file-ignored",
                entry.source,
                f"{_must_be(control, entry)} Claude Code loads nothing from this file until it is.",
            )


def _unknown_names(config: ClientConfig) -> Iterator[Finding]:
    variables = {name: entries[0] for name, entries in config.variables.items()}
    ours = {name: e for name, e in variables.items() if not _OTHER_VARIABLES.fullmatch(name)}
    yield from _misspelt(ours, _keys(Place.VARIABLE))
    yield from _misplaced(variables, _keys(Place.SETTING) - {"env", "model"}, "outside env")
    for file in config.loaded_files:
        yield from _misspelt(file.entries(), {*_keys(Place.SETTING), "modelSettings"})
        yield from _misplaced(file.entries(), _keys(Place.VARIABLE), "inside the env block")
        for model in file.entries("modelSettings"):
            yield from _misspelt(file.entries("modelSettings", model), _keys(Place.MODEL_SETTING))
    for agent in config.agents.values():
        top, experimental = agent.entries(), agent.entries("experimental")
        yield from _misspelt(top, _keys(Place.AGENT))
        yield from _misspelt(experimental, {"cacheTtl"})
        yield from _misplaced(top, {"cacheTtl"}, "under experimental")
        yield from _misplaced(experimental, {"autoCompactWindow"}, "outside experimental")


def _keys(place: Place) -> set[str]:
    return {control.name.split(".")[0] for control in CONTROLS if control.place is place}


def _misspelt(entries: Mapping[str, Entry], known: Collection[str]) -> Iterator[Finding]:
    by_letters = {_letters(name): name for name in known}
    for key, entry in entries.items():
        nearest = get_close_matches(_letters(key), by_letters, n=1, cutoff=0.9)
        if nearest and key not in _NAMES and key not in known:
            yield Finding(
                "misspelt",
                entry.source,
                f"{_printable(key)} is not a name that Claude Code reads, so it has no effect. "
                f"Rename it to {by_letters[nearest[0]]}.",
            )


def _letters(name: str) -> str:
    """A name without what people get wrong most: case, separators and the client's prefix."""
    return re.sub(r"^claude(code)?", "", re.sub(r"[\W_]", "", name.lower()))


def _misplaced(entries: Mapping[str, Entry], keys: set[str], where: str) -> Iterator[Finding]:
    for key in sorted(keys & entries.keys()):
        message = f"{key} has no effect here. Claude Code reads it only {where}; move it there."
        yield Finding("misplaced", entries[key].source, message)


def _bad_values(config: ClientConfig) -> Iterator[Finding]:
    for control in CONTROLS:
        entries = config.entries(control)
        for entry in entries[:1] if control.place is Place.VARIABLE else entries:
            if finding := _bad_value(control, entry):
                yield finding


def _bad_value(control: Control[Any], entry: Entry) -> Finding | None:
    value = control.form.read(entry.raw)
    if control.place is Place.VARIABLE and not entry.raw:
        return None  # the usual way to unset a variable
    if value is None:
        message = f"{_must_be(control, entry)} Claude Code ignores it{_instead(control)}."
        return Finding("ignored", entry.source, message)
    if control.form is controls.RAISED_SIZE and controls.read_count(entry.raw) != value:
        message = (
            f"{_is(entry)}, under the minimum, so Claude Code uses {MIN_WINDOW_TOKENS:,}. "
            "Write the size in full or with a unit, such as 200000 or 200k."
        )
        return Finding("clamped", entry.source, message)
    if control in controls.WINDOWS and isinstance(value, int) and value > LONG_CONTEXT_TOKENS:
        message = (
            f"{_is(entry)}, more than any model holds, so Claude Code caps it at the model's "
            f"context. Set it to {LONG_CONTEXT_TOKENS} or less."
        )
        return Finding("clamped", entry.source, message)
    if control.form is controls.ANY_TEXT and controls.SWITCH.read(entry.raw) is False:
        message = (
            f"{_is(entry)}, but Claude Code takes any value as on, which also makes 400K the "
            "default window. Unset it to turn it off."
        )
        return Finding("always-on", entry.source, message)
    return None


def _instead(control: Control[Any]) -> str:
    if control is controls.AGENT_WINDOW:
        return ", so this agent inherits the session's window. Set it to 100000 to compact earliest"
    return ", as if it were not set"


def _percent_surprises(config: ClientConfig) -> Iterator[Finding]:
    percent, default = config.percent(), config.default_window()
    if percent is None:
        return
    said = f"{percent.name} is {percent.value:g}"
    if percent.value < 1:
        yield Finding(
            "percent-fraction",
            percent.source,
            f"{said}, which Claude Code reads as {percent.value:g}%, so it compacts almost at "
            f"once. For {percent.value * 100:g}%, write {percent.value * 100:g}.",
        )
    session = config.session_window(_main_model(config))
    rules: dict[str, Any] = {
        "session_window": session and session.value,
        "default_window": default and default.value,
        "long_context": config.long_context() is None,
    }
    without = window_in_force(_ANY_MODEL, **rules).trigger_tokens or 0
    trigger = window_in_force(_ANY_MODEL, percent=percent.value, **rules).trigger_tokens or 0
    if default and trigger > without:
        yield Finding(
            "percent-delays",
            percent.source,
            f"{said}, and any percent drops the 400K default window that {default.name} gives. "
            f"A 1M model now compacts at {trigger:,}, later than the {without:,} without it. "
            "Set autoCompactWindow as well, or in its place.",
        )
    elif trigger == without:
        yield Finding(
            "no-effect",
            percent.source,
            f"{said}, but a percent can only bring compaction forward, and it already comes at "
            f"{without:,} tokens. Lower it or remove it.",
        )


def _agent_windows_too_large(config: ClientConfig) -> Iterator[Finding]:
    for agent_type in config.agents:
        own = config.agent_window(agent_type)
        model = config.subagent_model(agent_type, _main_model(config))
        default = None if config.percent() else config.default_window()
        session = config.session_window(model) or default
        if own and session and isinstance(session.value, int) and own.value > session.value:
            yield Finding(
                "agent-window-above-session",
                own.source,
                f"{own.name} is {own.value}, above the {session.value} that this agent inherits "
                f"from {session.source}. An agent's window can only lower the session's, so "
                f"Claude Code uses {session.value}. Raise the session's, or remove this.",
            )


def _main_model(config: ClientConfig) -> str:
    model = config.model(MAIN)
    return model.value if model else _ANY_MODEL.id


def _switched_off(config: ClientConfig) -> Iterator[Finding]:
    auto_compact, caching = config.auto_compact(), config.caching(_ANY_MODEL.id)
    switches = (
        (auto_compact, "auto-compact", (*controls.WINDOWS, controls.PERCENT)),
        (config.idle_compact_tokens(), "idle compaction", [controls.IDLE_MIN_TOKENS]),
        (caching, "caching", [control for control in CONTROLS if control.form is controls.TTL]),
    )
    for switch, what, idle_controls in switches:
        if switch and not switch.value:
            for entry in (entry for control in idle_controls for entry in config.entries(control)):
                message = f"{_printable(entry.name)} has no effect: {_at(switch)} turns {what} off."
                yield Finding("no-effect", entry.source, f"{message} Remove one of the two.")


def _shadowed(config: ClientConfig) -> Iterator[Finding]:
    for winner in _contested_choices(config):
        for loser in winner.beaten:
            if loser.value != winner.value and not _is_refinement(winner, loser):
                yield _outranked(loser.name, loser.source, _at(winner))
    for control in CONTROLS:
        entries = config.variables.get(control.name, []) if control.place is Place.VARIABLE else []
        for entry in entries[1:]:
            if control.form.read(entry.raw) != control.form.read(entries[0].raw):
                yield _outranked(entry.name, entry.source, _at(entries[0]))
    for agent in config.agents.values():
        for file in agent.beaten:
            yield _outranked(f"This definition of {agent.agent_type}", file, agent.name)


def _contested_choices(config: ClientConfig) -> list[Choice[Any]]:
    models = [key for file in config.loaded_files for key in file.entries("modelSettings")]
    choices: list[Choice[Any] | None] = [
        *(config.session_window(model) for model in (_ANY_MODEL.id, *models)),
        *(config.ttl_seconds(agent_type) for agent_type in (MAIN, None, *config.agents)),
        *(config.model(agent_type) for agent_type in (MAIN, *config.agents)),
        config.auto_compact(),
    ]
    return [choice for choice in choices if choice]


def _is_refinement(winner: Choice[Any], loser: Choice[Any]) -> bool:
    """A value for one launch, model, agent or bucket, over one that still serves the rest."""
    if winner.name == MODEL_FLAG:
        return True
    general = (controls.ENABLE_1H.name, controls.SUBAGENT_MODEL.name)
    if loser.name in general and winner.name not in (controls.FORCE_5M.name, loser.name):
        return True
    return winner.name.startswith("modelSettings.") and loser.name == controls.WINDOW_SETTING.name


def _outranked(what: str, source: str, winner: str) -> Finding:
    message = f"{_printable(what)} is not used, because {winner} outranks it."
    return Finding("shadowed", source, f"{message} Change it there, or remove one of the two.")


def _at(place: Choice[Any] | Entry) -> str:
    name = _printable(place.name)
    return name if place.source == place.name else f"{name} at {place.source}"


def _must_be(control: Control[Any], entry: Entry) -> str:
    may_be_secret = control is controls.ENV_BLOCK
    found = f"{entry.name} must" if may_be_secret else f"{_is(entry, control)}, but must"
    return f"{found} be {control.form.expected}."


def _is(entry: Entry, control: Control[Any] | None = None) -> str:
    """`name is value`. JSON's quotes are kept where they may be the fault."""
    is_json = control is not None and control.place in (Place.SETTING, Place.MODEL_SETTING)
    if isinstance(entry.raw, list | dict):
        text = "a list" if isinstance(entry.raw, list) else "an object"
    elif isinstance(entry.raw, str) and entry.raw and not is_json:
        text = entry.raw
    else:
        text = json.dumps(entry.raw)
    text = text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."
    return _printable(f"{entry.name} is {text}")


def _printable(text: str) -> str:
    return text if text.isprintable() else ascii(text)[1:-1]
