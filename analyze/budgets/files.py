"""`ctxsim.toml`, or `[tool.ctxsim]` in `pyproject.toml`."""

import os
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ctxsim.analyze.budgets.limits import LIMITS, SCOPE_KEYS, Budget, budget_from, names
from ctxsim.analyze.inputs.paths import as_path
from ctxsim.analyze.inputs.user_files import read_small_file
from ctxsim.analyze.workloads.presets import workload_file
from ctxsim.simulate.errors import InputError, blamed_on, unknown_name

OWN_FILE, SHARED_FILE = "ctxsim.toml", "pyproject.toml"
INPUT_KEYS = ("paths", "settings", "agents", "prices", "baseline")
SINGLE_KEYS = ("agents", "baseline")
_BUDGET_KEYS = ("name", *SCOPE_KEYS, *LIMITS)
_HEADER = re.compile(r"\s*\[\[\s*(tool\s*\.\s*ctxsim\s*\.\s*)?budget\s*\]\]")


@dataclass(frozen=True)
class BudgetFile:
    folder: Path = Path()
    budgets: tuple[Budget, ...] = ()
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """`INPUT_KEYS`, as paths from the working directory."""
    mistakes: tuple[str, ...] = ()
    """Each keeps the check from passing, but leaves the other limits to be judged."""


def find_budget_file(start: Path) -> Path | None:
    """The nearest one, up to the root of the repository and never beyond."""
    upward = [start.absolute(), *start.absolute().parents]
    root = next((n for n, folder in enumerate(upward) if (folder / ".git").exists()), 0)
    for folder in upward[: root + 1]:
        own, shared = (Path(os.path.relpath(folder / name)) for name in (OWN_FILE, SHARED_FILE))
        if own.is_file():
            return own
        if shared.is_file() and _own_table(shared, _parsed(shared)[1]):
            return shared
    return None


def read_budget_file(path: Path) -> BudgetFile:
    lines, document = _parsed(path)
    table = _own_table(path, document)
    mistakes = _unknown_keys(table, ("budget", *INPUT_KEYS), _Place(path, lines, 0))
    if mistakes and any(get_close_matches(key, INPUT_KEYS) for key in table.keys() - INPUT_KEYS):
        raise InputError(mistakes[0])  # the wrong input would be judged
    tables = table.get("budget", [])
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        header = "[[tool.ctxsim.budget]]" if path.name == SHARED_FILE else "[[budget]]"
        raise InputError(
            " ".join([*mistakes[:1], f"{path} has no budget. Start each with {header}."])
        )
    starts = [number for number, line in enumerate(lines, 1) if _HEADER.match(line)]
    budgets = []
    for number, given in enumerate(tables):
        place = _Place(path, lines, starts[number] if len(starts) == len(tables) else 0)
        budget, wrong = _budget(given, f"budget {number + 1}", place)
        budgets += [budget] if budget else []
        mistakes += wrong
    inputs = _inputs(table, _Place(path, lines, 0))
    return BudgetFile(path.parent, tuple(budgets), inputs, tuple(mistakes))


@dataclass(frozen=True)
class _Place:
    """A table that starts at line `start`. tomllib keeps no line numbers."""

    path: Path
    lines: list[str]
    start: int

    def __str__(self) -> str:
        return f"{self.path}:{self.start}" if self.start else str(self.path)

    def of(self, key: str) -> str:
        for number, line in enumerate(self.lines[self.start :], self.start + 1):
            if line.partition("=")[0].strip(" \t\"'[]") == key:
                return f"{self.path}:{number}"
        return str(self)

    def naming(self, key: str) -> str:
        return f"{self.of(key)}: {key}"


def _parsed(path: Path) -> tuple[list[str], dict[str, Any]]:
    text = read_small_file(path, "budget file")
    try:
        return text.split("\n"), tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None


def _own_table(path: Path, document: dict[str, Any]) -> dict[str, Any]:
    tools = document.get("tool")
    table = tools.get("ctxsim") if isinstance(tools, dict) else None
    if isinstance(table, dict) and (path.name == SHARED_FILE or "budget" not in document):
        return table
    return {} if path.name == SHARED_FILE else document


def _unknown_keys(table: Mapping[str, Any], known: Collection[str], place: _Place) -> list[str]:
    return [f"{place.of(k)}: {unknown_name('key', k, known)}" for k in table if k not in known]


def _budget(
    given: Mapping[str, Any], default_name: str, place: _Place
) -> tuple[Budget | None, list[str]]:
    """None if it cannot be judged: with a misspelt filter it would count the wrong requests."""
    if misplaced := sorted(given.keys() & INPUT_KEYS):
        raise InputError(f"{place.naming(misplaced[0])} belongs above the first budget.")
    mistakes = _unknown_keys(given, _BUDGET_KEYS, place)
    if any(get_close_matches(key.lower(), SCOPE_KEYS) for key in given.keys() - _BUDGET_KEYS):
        return None, mistakes
    budget = budget_from(str(given.get("name", default_name)), given, place.naming, str(place))
    if not (budget.limits or mistakes):
        mistakes = [f"{place}: this budget has no limit. Add one of {', '.join(LIMITS)}."]
    return budget if budget.limits else None, mistakes


def _inputs(table: Mapping[str, Any], place: _Place) -> dict[str, Any]:
    inputs: dict[str, Any] = {}
    for key in (key for key in INPUT_KEYS if key in table):
        with blamed_on(place.naming(key)):
            paths = [_beside(place.path, name, key) for name in names(table[key])]
            if key in SINGLE_KEYS and len(paths) > 1:
                raise InputError("give one path.")
        inputs[key] = paths[0] if key in SINGLE_KEYS else paths
    return inputs


def _beside(file: Path, name: str, key: str) -> Path:
    """A preset's name is no path."""
    path = Path(os.path.normpath(file.parent / as_path(name)))
    is_preset = key == "paths" and not (path.exists() or path.suffix) and workload_file(Path(name))
    return Path(name) if is_preset else path
