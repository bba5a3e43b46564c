"""A first `ctxsim.toml`, from today's figures."""

import json
import os
from collections.abc import Iterator, Mapping
from math import ceil, floor, log10
from pathlib import Path
from typing import Any

from ctxsim.analyze.budgets import limits
from ctxsim.analyze.budgets.evidence import Evidence
from ctxsim.analyze.budgets.files import INPUT_KEYS, SINGLE_KEYS
from ctxsim.analyze.budgets.limits import LIMITS, Scope
from ctxsim.analyze.budgets.measure import Measured
from ctxsim.analyze.inputs.options import as_list
from ctxsim.analyze.inputs.paths import as_path
from ctxsim.analyze.output.words import printable
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.terms import MAIN, UNKNOWN_TYPE

HEADROOM = 1.2
_SHARE_HEADROOM = 0.05

_OPENING = f"""\
# Budgets for `ctxsim check`, which exits 0 within them, 1 over, and 2 if it could not tell.
# Each limit is the figure beside it with {HEADROOM - 1:.0%} of headroom, or 5 points for a share.
#
# Filters:  agent_type, model, project
# For each: per = "session" or "agent", and with it percentile = 95
# Growth:   max_growth_percent, max_growth_usd, after `ctxsim check --update-baseline`
"""


def starter_text(evidence: Evidence, folder: Path) -> str:
    whole = evidence.measured(Scope())
    if doubts := [*evidence.unread, *whole.doubts]:
        raise InputError(f"No budget was written, as the figures are not whole. {doubts[0]}")
    types = evidence.run.trace.conversations.agent_type[whole.conversations].present()
    scopes = [Scope((name,), per="agent") for name in types if name not in (MAIN, UNKNOWN_TYPE)]
    inputs = {"paths": evidence.dataset.paths, **evidence.options}
    parts = [_OPENING, "".join(_input_lines(inputs, folder))]
    parts += ["".join(_table(one)) for one in (whole, *map(evidence.measured, scopes))]
    return "\n".join(filter(None, parts))


def _input_lines(inputs: Mapping[str, Any], folder: Path) -> Iterator[str]:
    for key in INPUT_KEYS:
        if paths := [_quoted(_from(folder, as_path(file))) for file in as_list(inputs.get(key))]:
            yield f"{key} = {paths[0] if key in SINGLE_KEYS else '[' + ', '.join(paths) + ']'}\n"


def _from(folder: Path, path: Path) -> str:
    """A preset's name stays as it is."""
    return Path(os.path.relpath(path, folder) if path.exists() else path).as_posix()


def _table(measured: Measured) -> Iterator[str]:
    agent_types = measured.scope.agent_type
    name = printable(f"each {agent_types[0]} run") if agent_types else "the whole run"
    yield f"[[budget]]\nname = {_quoted(name)}\n"
    if agent_types:
        yield f'agent_type = {_quoted(agent_types[0])}\nper = "agent"\n'
    for limit in LIMITS.values():
        if limit.measure in measured.figures and not measured.doubts_about(limit.measure):
            value = measured.figures[limit.measure]
            most = value + measured.unplaced_usd if limit.measure == limits.COST else value
            setting = f"{limit.key} = {_with_headroom(limit.measure, most):_}"
            yield f"{setting:32} # now {limit.text(value)}\n"


def _with_headroom(measure: str, value: float) -> float:
    """Rounded outwards to two digits."""
    if measure == limits.READ_SHARE:
        return max(floor(100 * (value - _SHARE_HEADROOM)), 0) / 100
    if not value:
        return 0
    digits = 1 - floor(log10(value * HEADROOM))
    if measure == limits.COST:
        return round(ceil(value * HEADROOM * 10.0**digits) / 10.0**digits, digits)
    step: int = 10 ** max(-digits, 0)
    return ceil(value * HEADROOM / step) * step


def _quoted(text: str) -> str:
    """JSON's strings are TOML's, but for the one control character that JSON lets through."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
