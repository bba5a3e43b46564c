"""Claude Code's settings files and variables, read as the client reads them."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ctxsim.analyze.inputs.paths import as_path, content_of
from ctxsim.simulate.clients.claude import controls
from ctxsim.simulate.clients.claude.config import AgentDefinition, SettingsFile
from ctxsim.simulate.errors import InputError

D = TypeVar("D", SettingsFile, AgentDefinition)

MAX_JSON_BYTES = 100_000_000  # .claude.json grows with use

_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}\n]')
_DEEPEST_KEY = 3  # modelSettings.<model>.autoCompactWindow


class UnreadableFile(InputError):
    def __init__(self, place: str, cause: str) -> None:
        super().__init__(f"{place}: {cause}")
        self.place, self.cause = place, cause


def read_settings(path_or_inline_json: str | Path) -> SettingsFile:
    """What the client's `--settings` takes."""
    return dated(
        parse_settings(*json_source(path_or_inline_json, "--settings")), path_or_inline_json
    )


def parse_env(assignments: Iterable[str]) -> dict[str, str]:
    """`NAME=VALUE` texts. The last value of a name wins."""
    env = {}
    for number, assignment in enumerate(assignments, 1):
        name, equals, value = str(assignment).partition("=")
        if not (equals and name.strip().isidentifier()):
            # Not quoted, because it may be a secret.
            raise InputError(f"Variable {number} of --env is not of the form NAME=VALUE.")
        env[name.strip()] = value
    return env


def dated(document: D, source: str | Path) -> D:
    if is_inline(source):
        return document
    return replace(document, modified_ms=as_path(source).stat().st_mtime_ns // 10**6)


def read_bytes(path: Path, name: str, max_bytes: int) -> bytes:
    try:
        return content_of(path, max_bytes)
    except OSError as error:
        raise UnreadableFile(name, f"{error.strerror}.") from None


def is_inline(source: str | Path) -> bool:
    return isinstance(source, str) and source.lstrip().startswith("{")


def json_source(source: str | Path, flag: str) -> tuple[str, str]:
    """The name and the text of a file, or of JSON given in its place."""
    if is_inline(source):
        return flag, str(source)
    return str(source), _json_text(as_path(source), str(source))


def _json_text(path: Path, name: str) -> str:
    data = read_bytes(path, name, MAX_JSON_BYTES)
    return data.decode(json.detect_encoding(data), errors="replace")


def parse_settings(name: str, text: str) -> SettingsFile:
    consequence = "Claude Code loads nothing from it."
    try:
        values = json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise UnreadableFile(
            f"{name}:{error.lineno}",
            f"not valid JSON at column {error.colno} ({error.msg}). {consequence} "
            "Comments and trailing commas are not allowed.",
        ) from None
    except (ValueError, RecursionError):
        raise UnreadableFile(name, "holds a number too long or nesting too deep.") from None
    if not isinstance(values, dict):
        raise UnreadableFile(f"{name}:1", f"not a JSON object, {{...}}. {consequence}")
    return SettingsFile(name, values, _json_lines(text))


def read_scope_file(path: Path, name: str) -> SettingsFile:
    """The client rewrites the local file for each permission, so its date alone says nothing."""
    file = parse_settings(name, _json_text(path, name))
    is_only_permissions = path.name.endswith(".local.json") and file.values.keys() == {
        "permissions"
    }
    return file if is_only_permissions else dated(file, path)


def read_state_file(path: Path, name: str) -> SettingsFile:
    """The two settings that the client also takes from `.claude.json`, under all other files."""
    file = parse_settings(name, _json_text(path, name))
    keys = (controls.AUTO_COMPACT.name, controls.ENV_BLOCK.name)
    return replace(file, values={key: file.values[key] for key in keys if key in file.values})


def _json_lines(text: str) -> dict[str, int]:
    """The line of each key in valid JSON, by dotted path."""
    lines: dict[str, int] = {}
    path: list[str] = []
    line = 1
    for token in _JSON_TOKEN.finditer(text):
        if token[0] == "{":
            path.append("")
        elif token[0] == "}":
            path.pop()
        elif token[2] and len(path) <= _DEEPEST_KEY:
            path[-1] = json.loads(token[1])
            lines[".".join(path)] = line
        line += token[0].count("\n")
    return lines
