"""From `SettingOptions` and `EstimateOptions` to what the simulation takes, and back."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ctxsim.analyze.export.pseudonyms import as_in_trace
from ctxsim.analyze.inputs import values
from ctxsim.analyze.inputs.names import Names
from ctxsim.analyze.inputs.options import FilePath, Size, as_list
from ctxsim.analyze.inputs.values import keyed, option
from ctxsim.analyze.output import words
from ctxsim.analyze.settings.client_settings import refuse_foreign, with_controls
from ctxsim.simulate.clients import client_of
from ctxsim.simulate.clients.claude import controls
from ctxsim.simulate.clients.claude.config import ClientConfig
from ctxsim.simulate.clients.claude.resolve import Billing
from ctxsim.simulate.clients.policy import Client
from ctxsim.simulate.columns import Flags
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.price_book import PriceBook
from ctxsim.simulate.scenario import Assumptions, Pace, Scenario
from ctxsim.simulate.sizes import (
    AUTO,
    MIN_WINDOW_TOKENS,
    WindowSize,
    parse_tokens,
    parse_tool_bytes,
    parse_window,
)
from ctxsim.simulate.terms import CLIENT_BYTES_PER_TOKEN, MAIN
from ctxsim.simulate.trace import Kind, Trace

T = TypeVar("T")

FIELDS = {
    "model": "models",
    "window": "windows",
    "agent_window": "agent_windows",
    "percent": "percent",
    "compact_limit": "compact_limit",
    "max_tool_output": "max_tool_bytes",
    "ttl": "ttl_s",
    "subagent_ttl": "subagent_ttls_s",
    "idle_compact": "idle_tokens",
    "compact_at": "manual_row",
}
"""The options that can vary, and the field of `Scenario` that each sets."""

_BILLINGS: dict[str, Billing] = {"subscription": "subscription", "api": "api", "credits": "credits"}


def assumptions_from(options: Mapping[str, Any]) -> Assumptions:
    return Assumptions(
        default_window=option(options, "default_window", _default_window),
        billing=option(options, "billing", lambda text: values.choice(text, _BILLINGS)),
        summary_tokens=option(options, "summary_tokens", parse_tokens),
        summary_ms=option(options, "summary_seconds", values.duration_ms),
        reread_tokens=option(options, "reread_tokens", parse_tokens),
    )


def scenario_from(
    options: Mapping[str, Any],
    trace: Trace,
    book: PriceBook,
    is_shown: Flags,
    client: Client | None = None,
) -> Scenario:
    """Names are checked against `trace`; `--compact-at` counts within what is shown."""
    names, client = Names(trace, book), client or client_of(trace)
    refuse_foreign(client, options)
    is_whole = "settings" in options
    if client.controls:
        options = with_controls(client, options, MAIN in names.agent_types)
    window = partial(parse_window, least_tokens=client.least_window_tokens)

    def by_name(
        name: str, name_of: Callable[[str], str], parse: Callable[[Any], T]
    ) -> dict[str, T]:
        found = option(options, name, lambda given: keyed(given, name_of, parse))
        return as_in_trace(found or {}, names.agent_types)

    def off(name: str) -> bool | None:
        return False if options.get(name) else None

    config = client_config(options, book)
    return Scenario(
        windows=by_name("window", names.model_id, window),
        agent_windows=by_name("agent_window", names.subagent_type, parse_window),
        percent=option(options, "percent", values.percent),
        compact_limit=option(options, "compact_limit", lambda given: _unless_auto(window(given))),
        max_tool_bytes=option(options, "max_tool_output", parse_tool_bytes),
        ttl_s=option(options, "ttl", values.ttl_seconds),
        subagent_ttls_s=by_name("subagent_ttl", names.subagent_type, values.ttl_seconds),
        models=by_name("model", names.agent_type, names.model),
        idle_tokens=option(options, "idle_compact", _idle_tokens),
        manual_row=option(options, "compact_at", lambda n: _row_of_request(n, trace, is_shown)),
        auto_compact=off("no_auto_compact"),
        long_context=off("no_1m"),
        caching=off("no_cache"),
        pace=Pace(
            option(options, "stagger_ms", partial(_as_variable, controls.STAGGER)),
            option(options, "max_concurrent", partial(_as_variable, controls.MAX_CONCURRENT)),
        ),
        config=replace(config, agents=as_in_trace(config.agents, names.agent_types)),
        is_whole=is_whole,
    )


def spelled(option: str, parsed: Any) -> Any:
    """What a `Scenario` holds, as the option takes it."""
    if option == "max_tool_output":
        return f"{parsed}B" if parsed % CLIENT_BYTES_PER_TOKEN else parsed // CLIENT_BYTES_PER_TOKEN
    unset = AUTO if option == "compact_limit" else "off"
    return words.ttl(parsed) if option.endswith("ttl") else parsed or unset


def client_config(options: Mapping[str, Any], book: PriceBook) -> ClientConfig:
    if not options.keys() & {"settings", "agents", "env"}:
        return ClientConfig(resolve_alias=book.resolve_alias)
    from ctxsim.analyze.settings.claude.agent_files import read_agents
    from ctxsim.analyze.settings.claude.settings_files import parse_env, read_settings

    def path(given: FilePath | Mapping[str, Any]) -> str | Path:
        if isinstance(given, Mapping):
            return json.dumps(given)
        return given if isinstance(given, str) else Path(given)

    env = options.get("env")
    if isinstance(env, Mapping):
        env = [f"{name}={value}" for name, value in env.items()]
    return ClientConfig(
        files=tuple(read_settings(path(file)) for file in as_list(options.get("settings"))[::-1]),
        env=parse_env(as_list(env)),
        agents=read_agents(path(options["agents"])) if "agents" in options else {},
        resolve_alias=book.resolve_alias,
    )


def _as_variable(control: controls.Control[int], given: object) -> int:
    value = control.form.read(str(given))
    if value is None:
        raise InputError(f"{given!r} is not {control.form.expected}.")
    return value


def _unless_auto(size: WindowSize) -> int:
    return size if isinstance(size, int) else 0


def _default_window(given: Size) -> int | None:
    window = parse_window(given)
    return None if window == AUTO else window


def _idle_tokens(given: Size) -> int:
    if str(given).strip().lower() == "off":
        return 0
    tokens = parse_tokens(given)
    if tokens < MIN_WINDOW_TOKENS:
        raise InputError(
            f"Claude Code takes no size under {MIN_WINDOW_TOKENS:,}. Give one, or off."
        )
    return tokens


def _row_of_request(given: object, trace: Trace, is_shown: Flags) -> int:
    number, rows = values.count(given), trace.requests
    shown = trace.conversations_of(is_shown)
    chosen = shown if len(shown) == 1 else shown[trace.conversations.is_main[shown]]
    if len(chosen) != 1:
        raise InputError(
            f"It applies to one conversation, and {len(shown):,} are shown. "
            "Choose one with --session ID or --last 1."
        )
    turns = np.flatnonzero((rows.conversation == chosen[0]) & (rows.kind == Kind.TURN))
    if not 2 <= number <= len(turns):
        raise InputError(f"Give a request from 2 to {len(turns)}, the last of this conversation.")
    return int(turns[number - 1])
