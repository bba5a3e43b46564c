"""Named scenarios, from Python or from a file (docs/python.md)."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, get_type_hints

from ctxsim.analyze.inputs.options import FilePath, SettingOptions, as_list, checked
from ctxsim.analyze.inputs.paths import as_path
from ctxsim.analyze.inputs.user_files import letters, read_document
from ctxsim.simulate.errors import InputError, blamed_on

MOST_SCENARIOS = 50

_OPTIONS = get_type_hints(SettingOptions)
_BY_LETTERS = {letters(name): name for name in _OPTIONS}


def named_settings(given: Mapping[str, Any] | FilePath) -> dict[str, dict[str, Any]]:
    """Each scenario's options, checked by name."""
    if not isinstance(given, str | PathLike):
        return _checked(given)
    path = as_path(given)
    document = read_document(path, "scenarios file")
    with blamed_on(path):
        return {name: _beside(path, options) for name, options in _checked(document).items()}


def _checked(scenarios: object) -> dict[str, dict[str, Any]]:
    if not isinstance(scenarios, Mapping) or not scenarios:
        raise InputError('Give at least one named scenario, such as "small" with window 100k.')
    if len(scenarios) > MOST_SCENARIOS:
        raise InputError(
            f"There are {len(scenarios):,} scenarios, and the limit is {MOST_SCENARIOS}. "
            "For a grid, use sweep."
        )
    found = {}
    for name, options in scenarios.items():
        with blamed_on(f"scenario {str(name)!r}"):
            found[str(name)] = _options(options)
    return found


def _options(given: object) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError('A scenario is a table of settings, such as window = "100k".')
    options = {_BY_LETTERS.get(letters(str(key)), str(key)): given[key] for key in given}
    if len(options) < len(given):
        raise InputError("It has one setting twice, in two spellings.")
    options = checked(options, SettingOptions)
    for name, value in options.items():
        if _OPTIONS[name] is bool and value is not True:
            raise InputError(f"{name} is true or false, without quotes.")
        is_text = all(isinstance(each, str | PathLike) for each in as_list(value))
        if (name == "settings" and not is_text) or (
            name == "agents" and not isinstance(value, str | PathLike)
        ):
            raise InputError(f"{name} takes a file name, in quotes.")
    return options


def _beside(file: Path, options: dict[str, Any]) -> dict[str, Any]:
    """A relative path counts from the scenarios file. JSON given in place of one stays."""

    def found(text: str) -> str | Path:
        return text if text.lstrip().startswith("{") else file.parent / as_path(text)

    if "settings" in options:
        options["settings"] = list(map(found, as_list(options["settings"])))
    if "agents" in options:
        options["agents"] = found(options["agents"])
    return options
