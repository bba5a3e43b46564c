"""A trace with its names replaced by keyed hashes. A text column is hidden unless listed here."""

import hmac
import re
from collections.abc import Callable
from dataclasses import fields, replace

from ctxsim.analyze.export.pseudonyms import SALT_DIGITS, hidden_type, is_hidden_type
from ctxsim.simulate.clients.claude.controls import BUILT_IN_TYPES
from ctxsim.simulate.columns import Labels, Table
from ctxsim.simulate.trace import Trace

_NAME_NOTHING = frozenset({"version", "miss_cause", "client", "effort", "cause"})
_IDS = frozenset({"session", "id", "parent"})
_RANDOM_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=.*\d)[0-9a-f]{7,}")
_BUILT_IN_TOOLS = re.compile(
    "Agent|AskUserQuestion|Bash|Edit|ExitPlanMode|Glob|Grep|LS|MultiEdit|NotebookEdit|PowerShell"
    "|Read|SendMessage|Skill|Task(Create|List|Output|Update)?|TodoWrite|ToolSearch|WebFetch"
    "|WebSearch|Workflow|Write"
)


def anonymized(trace: Trace, key: bytes) -> Trace:
    tables = {field.name: _hidden(getattr(trace, field.name), key) for field in fields(trace)}
    return Trace(**tables)  # type: ignore[arg-type]


def _hidden(table: Table, key: bytes) -> Table:
    renamed = {
        name: column.rename(_hider(name, key))
        for name, column in table.columns().items()
        if isinstance(column, Labels) and name not in _NAME_NOTHING
    }
    return replace(table, **renamed)


def _hider(column: str, key: bytes) -> Callable[[str], str]:
    def digest(text: str) -> str:
        return hmac.digest(key, text.encode(errors="replace"), "sha256").hex()

    def hashed(kind: str, text: str) -> str:
        return text and f"{kind}-{digest(f'{kind} {text}')[:12]}"

    def agent_type(name: str) -> str:
        is_kept = name in BUILT_IN_TYPES or is_hidden_type(name)
        return name if is_kept else hidden_type(name, digest("salt")[:SALT_DIGITS])

    if column == "agent_type":
        return agent_type
    if column == "model":  # a cloud's id for a model starts with the account or project
        return lambda name: name.rpartition("/")[2]
    if column == "tool":
        return lambda name: name if _BUILT_IN_TOOLS.fullmatch(name) else hashed(column, name)
    if column in _IDS:
        return lambda name: name if _RANDOM_ID.fullmatch(name) else hashed("id", name)
    return lambda text: hashed(column, text)
