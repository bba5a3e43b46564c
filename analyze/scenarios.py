"""Turn `SettingOptions` and `EstimateOptions` into the values that the simulation takes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ctxsim.analyze import values
from ctxsim.analyze.client_settings import refuse_foreign, with_controls
from ctxsim.analyze.options import as_list
from ctxsim.analyze.pseudonyms import as_in_trace
from ctxsim.analyze.selection import known_name
from ctxsim.analyze.values import keyed, option
from ctxsim.simulate.claude import controls
from ctxsim.simulate.claude.config import ClientConfig
from ctxsim.simulate.claude.resolve import Billing
from ctxsim.simulate.clients import client_of
from ctxsim.simulate.columns import Flags
from ctxsim.simulate.errors import InputError, unknown_name
from ctxsim.simulate.models import canonical_id, is_extended, with_suffix
from ctxsim.simulate.policy import Client
from ctxsim.simulate.prices import PriceBook
from ctxsim.simulate.scenario import Assumptions, Pace, Scenario
from ctxsim.simulate.sizes import (
    AUTO,
    MIN_WINDOW_TOKENS,
    WindowSize,
    parse_tokens,
    parse_tool_bytes,
    parse_window,
)
from ctxsim.simulate.trace import MAIN, Kind, Trace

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
    agent_types, client = trace.conversations.agent_type.present(), client or client_of(trace)
    refuse_foreign(client, options)
    is_whole = "settings" in options
    options = with_controls(client, options, MAIN in agent_types) if client.controls else options
    window = partial(parse_window, least_tokens=client.least_window_tokens)

    def any_type(name: str) -> str:
        return known_name("agent type", name, agent_types)

    def subagent_type(name: str) -> str:
        return known_name("subagent type", name, [t for t in agent_types if t != MAIN])

    def model_id(name: str) -> str:
        known = {*book.model_ids(), *map(canonical_id, trace.requests.model.present())}
        if book.resolve_alias(name) not in known:
            raise unknown_name("model", name, known)
        return book.resolve_alias(name)

    def model(name: object) -> str:
        text = str(name).strip().lower()
        return with_suffix(model_id(text), is_extended(text))

    def by_name(name: str, name_of: Any, parse: Any) -> dict[str, Any]:
        found = option(options, name, lambda given: keyed(given, name_of, parse))
        return as_in_trace(found or {}, agent_types)

    def off(name: str) -> bool | None:
        return False if options.get(name) else None

    config = client_config(options, book)
    return Scenario(
        windows=by_name("window", model_id, window),
        agent_windows=by_name("agent_window", subagent_type, parse_window),
        percent=option(options, "percent", values.percent),
        compact_limit=option(options, "compact_limit", lambda given: _unless_auto(window(given))),
        max_tool_bytes=option(options, "max_tool_output", parse_tool_bytes),
        ttl_s=option(options, "ttl", values.ttl_seconds),
        subagent_ttls_s=by_name("subagent_ttl", subagent_type, values.ttl_seconds),
        models=by_name("model", any_type, model),
        idle_tokens=option(options, "idle_compact", _idle_tokens),
        manual_row=option(options, "compact_at", lambda n: _row_of_request(n, trace, is_shown)),
        auto_compact=off("no_auto_compact"),
        long_context=off("no_1m"),
        caching=off("no_cache"),
        pace=Pace(
            option(options, "stagger_ms", partial(_as_variable, controls.STAGGER)),
            option(options, "max_concurrent", partial(_as_variable, controls.MAX_CONCURRENT)),
        ),
        config=replace(config, agents=as_in_trace(config.agents, agent_types)),
        is_whole=is_whole,
    )


def client_config(options: Mapping[str, Any], book: PriceBook) -> ClientConfig:
    if not options.keys() & {"settings", "agents", "env"}:
        return ClientConfig(resolve_alias=book.resolve_alias)
    from ctxsim.analyze.settings_files import parse_env, read_agents, read_settings

    def path(given: Any) -> str | Path:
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


def _as_variable(control: controls.Control[int], given: Any) -> int:
    value = control.form.read(str(given))
    if value is None:
        raise InputError(f"{given!r} is not {control.form.expected}.")
    return value


def _unless_auto(size: WindowSize) -> int:
    return size if isinstance(size, int) else 0


def _default_window(given: Any) -> int | None:
    window = parse_window(given)
    return None if window == AUTO else window


def _idle_tokens(given: Any) -> int:
    if str(given).strip().lower() == "off":
        return 0
    tokens = parse_tokens(given)
    if tokens < MIN_WINDOW_TOKENS:
        raise InputError(
            f"Claude Code takes no size under {MIN_WINDOW_TOKENS:,}. Give one, or off."
        )
    return tokens


def _row_of_request(given: Any, trace: Trace, is_shown: Flags) -> int:
    number, rows = values.count(given), trace.requests
    shown = np.unique(rows.conversation[is_shown])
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
