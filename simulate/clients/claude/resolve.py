"""What one conversation runs under, given everything that the client was launched with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ctxsim.simulate.clients.claude.config import Choice, ClientConfig
from ctxsim.simulate.clients.claude.controls import TTL_SECONDS
from ctxsim.simulate.clients.claude.trigger import Window, window_in_force
from ctxsim.simulate.models import Model
from ctxsim.simulate.terms import MAIN, UNKNOWN_TYPE

Billing = Literal["api", "subscription", "credits"]


@dataclass(frozen=True)
class InForce:
    window: Window
    ttl_seconds: int
    """0 if nothing is cached."""
    summary_ttl_seconds: int
    choices: Mapping[str, Choice[Any]]
    """What was set: by `window_in_force`'s keywords, and `ttl_seconds` and `caching`."""


def window_choices(config: ClientConfig, model: Model, agent_type: str) -> dict[str, Choice[Any]]:
    """Those keywords of `window_in_force` that the config sets."""
    return _only_set(
        session_window=config.session_window(model.id),
        agent_window=config.agent_window(agent_type),
        percent=config.percent(),
        auto_compact=config.auto_compact(),
        long_context=config.long_context(),
        default_window=config.default_window(),
        max_output_tokens=config.max_output_tokens(),
        max_context_tokens=config.max_context_tokens(model),
        enforce_unknown=config.unknown_model_enforcement(),
    )


def default_ttl_seconds(agent_type: str | None, billing: Billing) -> int:
    return TTL_SECONDS["1h" if agent_type == MAIN and billing == "subscription" else "5m"]


def in_force(
    config: ClientConfig,
    model: Model,
    agent_type: str = MAIN,
    *,
    extended: bool = False,
    billing: Billing = "api",
    version: str = "",
    default_window: int | None = None,
) -> InForce:
    """With the client's default wherever the config sets nothing. No `version` is the newest."""
    choices = window_choices(config, model, agent_type)
    values: dict[str, Any] = {"version": version, "default_window": default_window}
    values |= {keyword: choice.value for keyword, choice in choices.items()}
    caching = config.caching(model.id)
    on_credits = billing == "credits"

    def ttl_seconds(bucket: str | None) -> int:
        if caching and not caching.value:
            return 0
        ttl = config.ttl_seconds(bucket, on_credits)
        return ttl.value if ttl else default_ttl_seconds(bucket, billing)

    cache_choices = _only_set(
        ttl_seconds=config.ttl_seconds(agent_type, on_credits), caching=caching
    )
    return InForce(
        window=window_in_force(model, extended=extended, **values),
        ttl_seconds=ttl_seconds(agent_type),
        summary_ttl_seconds=ttl_seconds(None if agent_type == MAIN else agent_type),
        choices=choices | cache_choices,
    )


def models_in_use(config: ClientConfig, seen: Mapping[str, str]) -> dict[str, str]:
    """By agent type, main first. `seen` are transcripts' models, for what is left open."""
    main = config.model(MAIN)
    main_model = main.value if main else seen.get(MAIN) or "default"
    defined = {
        name: config.subagent_model(name, main_model) for name in config.agents if name != MAIN
    }
    built_in = {name: seen[name] for name in sorted(seen.keys() - {*defined, MAIN, UNKNOWN_TYPE})}
    return {MAIN: main_model} | defined | built_in


def _only_set(**choices: Choice[Any] | None) -> dict[str, Choice[Any]]:
    return {name: choice for name, choice in choices.items() if choice}
