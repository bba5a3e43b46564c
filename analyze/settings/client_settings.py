"""The settings of a client other than Claude Code: from its files and variables, and back."""

import json
from collections.abc import Iterator, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any

from ctxsim.analyze.inputs.options import FilePath, SettingOptions, as_list
from ctxsim.analyze.inputs.paths import as_path
from ctxsim.analyze.inputs.user_files import read_document
from ctxsim.analyze.output.words import flag_name
from ctxsim.simulate.clients.policy import Client, Control
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.sizes import LEAST_PROMPT_LIMIT_TOKENS, MAX_TOKENS
from ctxsim.simulate.terms import CLIENT_BYTES_PER_TOKEN, MAIN

_EXPECTED = {
    "tokens": f"a whole number of tokens, from 1 to {MAX_TOKENS:,}",
    "bytes": f"a whole number of bytes, from 1 to {MAX_TOKENS:,}",
    "fraction": "a fraction from 0.01 to 1",
    "model": "a model's id",
}


def refuse_foreign(client: Client, options: Mapping[str, Any]) -> None:
    """Left to pass, a setting that the client lacks would look as if it changed nothing."""
    for name in SettingOptions.__annotations__:
        if name in options and not client.has_option(name):
            own = [n for n in SettingOptions.__annotations__ if client.has_option(n)]
            flags = ", ".join(map(flag_name, own))
            raise InputError(
                f"{flag_name(name)}: {client.title} has no such setting. It has {flags}."
            )


def with_controls(client: Client, options: Mapping[str, Any], has_main: bool) -> dict[str, Any]:
    """The options, with `--settings` and `--env` turned into those that they stand for.

    A model set there is the main conversation's, since a subagent may have chosen its own.
    """
    places = [(str(file), "file", read_settings(file)) for file in as_list(options.get("settings"))]
    places.append(("--env", "variable", variables(options)))
    found = {}
    for source, place, given in places:
        for control in client.controls:
            if control.place == place and control.key in given:
                found[control.option] = _checked(control, given[control.key], source)
    if (model := found.pop("model", None)) and has_main:
        found["model"] = {MAIN: model}
    own = {name: value for name, value in options.items() if name not in ("settings", "env")}
    return found | own


def _checked(control: Control, value: object, source: str) -> Any:
    option = as_option(control, value)
    if option is None:
        raise InputError(f"{source}: {control.key} must be {expected(control)}.")
    return option


def expected(control: Control) -> str:
    if control.option in ("window", "compact_limit"):
        return f"a whole number of tokens, from {LEAST_PROMPT_LIMIT_TOKENS:,} to {MAX_TOKENS:,}"
    return _EXPECTED[control.unit]


def read_settings(file: FilePath) -> dict[str, Any]:
    document = read_document(as_path(file), "settings file")
    return document if isinstance(document, dict) else {}


def variables(options: Mapping[str, Any]) -> dict[str, str]:
    given = options.get("env")
    if not given or isinstance(given, Mapping):
        return {name: str(value) for name, value in (given or {}).items()}
    from ctxsim.analyze.settings.claude.settings_files import parse_env

    return parse_env(as_list(given))


def as_option(control: Control, value: object) -> Any:
    """The client's value as our option takes it, or None if the client would not take it."""
    if control.unit == "model":
        return value if isinstance(value, str) and value else None
    if control.place == "file" and type(value) is not int:
        return None
    try:
        number = Decimal(str(value).strip())
        if control.unit == "fraction":
            return float(100 * number) if Decimal("0.01") <= number <= 1 else None
        least = LEAST_PROMPT_LIMIT_TOKENS if control.option != "max_tool_output" else 1
        if not (least <= number <= MAX_TOKENS and number == int(number)):
            return None
    except InvalidOperation:
        return None
    return f"{int(number)}B" if control.unit == "bytes" else int(number)


def as_settings(client: Client, options: Mapping[str, Any]) -> dict[str, Any]:
    """The client's own keys and values for these options. `max_tool_output` is in bytes."""

    def value(control: Control, given: Any) -> Any:
        if control.unit == "fraction":
            return round(given / 100, 4)
        is_in_tokens = control.option == "max_tool_output" and control.unit == "tokens"
        return given // CLIENT_BYTES_PER_TOKEN if is_in_tokens else given

    return {c.key: value(c, options[c.option]) for c in client.controls if c.option in options}


def lines_to_paste(client: Client, settings: Mapping[str, Any]) -> Iterator[str]:
    """For the client's settings file, or for a shell."""
    is_json = client.settings_file.endswith(".json")
    for control in (control for control in client.controls if control.key in settings):
        value = json.dumps(settings[control.key])
        if control.place == "variable":
            yield f"export {control.key}={value}"
        else:
            yield f'"{control.key}": {value}' if is_json else f"{control.key} = {value}"
