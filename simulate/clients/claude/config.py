"""Claude Code's settings, resolved by its own precedence. docs/settings.md states the rules."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

from ctxsim.simulate.clients.claude import controls
from ctxsim.simulate.clients.claude.controls import TTL_SECONDS, Control, Place
from ctxsim.simulate.clients.claude.trigger import ROLLOUT_WINDOW_TOKENS
from ctxsim.simulate.models import Model, canonical_id, is_extended
from ctxsim.simulate.sizes import WindowSize, parse_window
from ctxsim.simulate.terms import MAIN

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

WINDOW_FLAG = "--autocompact"
MODEL_FLAG = "--model"
IDLE_COMPACT_TOKENS = 200_000
INHERIT = "inherit"


@dataclass(frozen=True)
class Choice(Generic[T_co]):
    """A value in force, where it was set, and the usable values that it outranks."""

    value: T_co
    source: str
    """`.claude/settings.json:3`, a shell variable's name or `--autocompact`."""
    beaten: "tuple[Choice[T_co], ...]" = ()
    name: str = ""
    """The key or variable."""


@dataclass(frozen=True)
class Entry:
    """A key or variable as it was written."""

    name: str
    source: str
    raw: Any = field(repr=False)  # may be a secret


class Document:
    """Nested `values`, and the `lines` of their keys by dotted path, such as `env.DO_NOT_TRACK`."""

    name: str
    values: Mapping[str, Any]
    lines: Mapping[str, int]
    modified_ms: int  # 0 if it does not tell when the settings changed

    def entries(self, *path: str) -> dict[str, Entry]:
        """What the table at this path holds, by key."""
        table: object = self.values
        for key in path:
            table = table.get(key) if isinstance(table, Mapping) else None
        if not isinstance(table, Mapping):
            return {}
        return {str(key): self._entry(".".join((*path, str(key))), v) for key, v in table.items()}

    def find(self, dotted_name: str) -> list[Entry]:
        *path, key = dotted_name.split(".")
        entry = self.entries(*path).get(key)
        return [entry] if entry else []

    def _entry(self, name: str, raw: object) -> Entry:
        line = self.lines.get(name)
        return Entry(name, f"{self.name}:{line}" if line else self.name, raw)


@dataclass(frozen=True)
class SettingsFile(Document):
    name: str
    values: Mapping[str, Any] = field(repr=False)
    lines: Mapping[str, int] = field(default_factory=dict, repr=False)
    modified_ms: int = 0

    def voiding_entries(self) -> Iterator[tuple[Control[Any], Entry]]:
        """The values for which the client drops this whole file."""
        for control in controls.CONTROLS:
            for entry in self.find(control.name) if control.voids_file else ():
                if control.form.read(entry.raw) is None:
                    yield control, entry


@dataclass(frozen=True)
class AgentDefinition(Document):
    agent_type: str
    name: str
    """Where it came from."""
    values: Mapping[str, Any] = field(repr=False)
    lines: Mapping[str, int] = field(default_factory=dict, repr=False)
    beaten: tuple[str, ...] = ()
    """Other files that define this type, which the client does not use."""
    modified_ms: int = 0


@dataclass(frozen=True)
class ClientConfig:
    """All that one launch of the client is given. A method returns None if nothing sets it."""

    files: tuple[SettingsFile, ...] = ()
    """Highest first."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    flag_window: str | None = None
    flag_model: str | None = None
    agents: Mapping[str, AgentDefinition] = field(default_factory=dict)
    resolve_alias: Callable[[str], str] = field(default=str, repr=False, compare=False)
    unreadable: tuple[tuple[str, str], ...] = ()
    """The place and cause for each file that was found but does not parse."""

    def __post_init__(self) -> None:
        if self.flag_window is not None:
            parse_window(self.flag_window)

    def session_window(self, model_id: str) -> Choice[WindowSize] | None:
        found: list[Choice[WindowSize]] = [*self._variable(controls.WINDOW_VARIABLE)]
        if self.flag_window is not None:
            found.append(Choice(parse_window(self.flag_window), WINDOW_FLAG, name=WINDOW_FLAG))
        for file in self.loaded_files:
            found += _usable(controls.MODEL_WINDOW, self._model_windows(file, model_id))
            found += _usable(controls.WINDOW_SETTING, file.find(controls.WINDOW_SETTING.name))
        return _first(found)

    def agent_window(self, agent_type: str) -> Choice[int] | None:
        return _first(self._agent_field(controls.AGENT_WINDOW, agent_type))

    def percent(self) -> Choice[float] | None:
        return _first(self._variable(controls.PERCENT))

    def auto_compact(self) -> Choice[bool] | None:
        return _first(
            self._switch(controls.NO_COMPACT, False),
            self._switch(controls.NO_AUTO_COMPACT, False),
            self._setting(controls.AUTO_COMPACT),
        )

    def long_context(self) -> Choice[bool] | None:
        return _first(self._switch(controls.NO_LONG_CONTEXT, False))

    def default_window(self) -> Choice[int] | None:
        return _first(*(self._switch(s, ROLLOUT_WINDOW_TOKENS) for s in controls.ROLLOUT_SWITCHES))

    def max_output_tokens(self) -> Choice[int] | None:
        return _first(self._variable(controls.MAX_OUTPUT))

    def max_context_tokens(self, model: Model) -> Choice[int] | None:
        if model.is_known and not self._switch(controls.NO_COMPACT, True):
            return None
        return _first(self._variable(controls.MAX_CONTEXT))

    def unknown_model_enforcement(self) -> Choice[bool] | None:
        return _first(self._switch(controls.NO_ENFORCEMENT, False))

    def idle_compact_tokens(self) -> Choice[int] | None:
        """The smallest main conversation that is compacted when idle; 0 if none is."""
        idle = _first(self._setting(controls.IDLE_COMPACT))
        return _first(
            [_meaning(off, 0) for off in (self.auto_compact(), idle) if off and not off.value],
            self._variable(controls.IDLE_MIN_TOKENS),
        ) or (idle and _meaning(idle, IDLE_COMPACT_TOKENS))

    def ttl_seconds(
        self, agent_type: str | None, on_usage_credits: bool = False
    ) -> Choice[int] | None:
        """`agent_type` is None for calls outside any agent's turns, as the main summary call is."""
        is_main = agent_type == MAIN
        own = self._agent_field(controls.AGENT_TTL, agent_type)
        return _first(
            self._switch(controls.FORCE_5M, TTL_SECONDS["5m"]),
            self._variable(controls.MAIN_TTL_VARIABLE if is_main else controls.OTHER_TTL_VARIABLE),
            self._setting(controls.MAIN_TTL_SETTING if is_main else controls.OTHER_TTL_SETTING),
            [ttl for ttl in own if not (on_usage_credits and ttl.value == TTL_SECONDS["1h"])],
            self._switch(controls.ENABLE_1H, TTL_SECONDS["1h"]),
        )

    def caching(self, model_id: str) -> Choice[bool] | None:
        switches = [
            switch
            for alias, switch in controls.NO_CACHING_FOR.items()
            if self.model_id(alias) == self.model_id(model_id)
        ]
        return _first(*(self._switch(s, False) for s in (controls.NO_CACHING, *switches)))

    def stagger_ms(self) -> Choice[int] | None:
        return _first(self._switch(controls.NO_CACHING, 0), self._variable(controls.STAGGER))

    def max_concurrent(self) -> Choice[int] | None:
        return _first(self._variable(controls.MAX_CONCURRENT))

    def model(self, agent_type: str) -> Choice[str] | None:
        """As written, or the id that its alias is pinned to. A subagent's may be `inherit`."""
        if agent_type == MAIN:
            found = [Choice(self.flag_model or "", MODEL_FLAG, name=MODEL_FLAG)]
            found += self._variable(controls.MODEL_VARIABLE) + self._setting(controls.MODEL_SETTING)
        else:
            own = self._agent_field(controls.AGENT_MODEL, agent_type)
            general = self._variable(controls.SUBAGENT_MODEL)
            forced = self._switch(controls.FORCE_SUBAGENT_MODEL, INHERIT)
            found = (general or forced) + own if forced else own + general
        return _first(_meaning(c, self._pinned(c.value)) for c in found if c.value)

    def subagent_model(self, agent_type: str, parent_model: str) -> str:
        """The parent's model, if the agent names none, `inherit` or the parent's own family."""
        choice = self.model(agent_type)
        name = choice.value if choice else INHERIT
        parents_family = (f for f in controls.FAMILIES if f in self.model_id(parent_model))
        return parent_model if name.lower() in (INHERIT, *parents_family) else name

    def model_id(self, spelling: str) -> str:
        """The canonical id that an alias or any other spelling stands for."""
        return canonical_id(self.resolve_alias(canonical_id(self._pinned(spelling))))

    @cached_property
    def loaded_files(self) -> tuple[SettingsFile, ...]:
        return tuple(file for file in self.files if not any(file.voiding_entries()))

    @cached_property
    def variables(self) -> dict[str, list[Entry]]:
        """Each variable's entries, highest first: the files' `env` blocks, then the shell."""
        found: dict[str, list[Entry]] = {}
        for file in self.loaded_files:
            for name, entry in file.entries("env").items():
                text = entry.raw if isinstance(entry.raw, str) else json.dumps(entry.raw)
                found.setdefault(name, []).append(Entry(name, entry.source, text.strip()))
        for name, text in self.env.items():
            found.setdefault(name, []).append(Entry(name, name, text.strip()))
        return found

    def entries(self, control: Control[Any]) -> list[Entry]:
        """Every place that sets this control, usable or not."""
        if control.place is Place.VARIABLE:
            return self.variables.get(control.name, [])
        if control.place is Place.MODEL_SETTING:
            return [e for file in self.loaded_files for e in self._model_windows(file, None)]
        documents = self.agents.values() if control.place is Place.AGENT else self.loaded_files
        return [entry for document in documents for entry in document.find(control.name)]

    def _variable(self, control: Control[T]) -> list[Choice[T]]:
        entries = self.entries(control)
        # A variable has one value, so an unusable one on top still hides those under it.
        return _usable(control, entries) if _usable(control, entries[:1]) else []

    def _switch(self, control: Control[bool], value: T) -> list[Choice[T]]:
        return [_meaning(on, value) for on in self._variable(control)[:1] if on.value]

    def _setting(self, control: Control[T]) -> list[Choice[T]]:
        return _usable(control, self.entries(control))

    def _agent_field(self, control: Control[T], agent_type: str | None) -> list[Choice[T]]:
        agent = self.agents.get(agent_type) if agent_type and agent_type != MAIN else None
        return _usable(control, agent.find(control.name)) if agent else []

    def _model_windows(self, file: SettingsFile, model_id: str | None) -> list[Entry]:
        """The file's windows for this model, or for all; under the model's own id first."""
        wanted = model_id and self.model_id(model_id)
        keys = [k for k in file.entries("modelSettings") if wanted in (None, self.model_id(k))]
        tables = [
            file.entries("modelSettings", key) for key in sorted(keys, key=lambda k: k != wanted)
        ]
        name = controls.MODEL_WINDOW.name
        return [table[name] for table in tables if name in table]

    def _pinned(self, spelling: str) -> str:
        pin = controls.ALIAS_PINS.get(canonical_id(spelling))
        pinned = _first(self._variable(pin)) if pin else None
        if not (pinned and pinned.value):
            return spelling
        return pinned.value.removesuffix("[1m]") + "[1m]" if is_extended(spelling) else pinned.value


def _usable(control: Control[T], entries: Iterable[Entry]) -> list[Choice[T]]:
    return [
        Choice(value, entry.source, name=entry.name)
        for entry in entries
        if (value := control.form.read(entry.raw)) is not None
    ]


def _meaning(choice: Choice[Any], value: T) -> Choice[T]:
    return Choice(value, choice.source, name=choice.name)


def _first(*ranks: Iterable[Choice[T]]) -> Choice[T] | None:
    found = [choice for rank in ranks for choice in rank]
    return replace(found[0], beaten=tuple(found[1:])) if found else None
