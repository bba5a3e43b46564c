"""The rules in force for one kind of conversation, with the sources that won and lost."""

from collections.abc import Iterator
from typing import Any

from ctxsim.simulate.clients.audit import Rules, Source
from ctxsim.simulate.clients.claude.config import Choice
from ctxsim.simulate.clients.claude.controls import TTL_NAMES
from ctxsim.simulate.clients.claude.resolve import InForce

CLIENT = "claude"

_SETTINGS = {
    "session_window": "window",
    "agent_window": "window",
    "default_window": "window",
    "max_context_tokens": "context",
    "long_context": "1M context",
    "max_output_tokens": "max output",
    "auto_compact": "auto-compact",
    "enforce_unknown": "auto-compact",
    "ttl_seconds": "ttl",
}


def rules_of(agent_type: str, model_id: str, rules: InForce, model: Choice[str] | None) -> Rules:
    choices = {**rules.choices, **({"model": model} if model else {})}
    return Rules(
        client=CLIENT,
        agent_type=agent_type,
        model=model_id,
        window_tokens=rules.window.window_tokens,
        trigger_tokens=rules.window.trigger_tokens,
        ttl=TTL_NAMES[rules.ttl_seconds],
        summary_ttl=TTL_NAMES[rules.summary_ttl_seconds],
        sources=[
            source
            for keyword, choice in choices.items()
            for source in _sources(keyword, choice, _applies(keyword, rules))
        ],
    )


def _sources(keyword: str, winner: Choice[Any], applies: bool) -> Iterator[Source]:
    for choice in (winner, *winner.beaten):
        value = TTL_NAMES[choice.value] if keyword == "ttl_seconds" else choice.value
        setting = _SETTINGS.get(keyword, keyword)
        yield Source(setting, value, choice.name, choice.source, applies and choice is winner)


def _applies(keyword: str, rules: InForce) -> bool:
    """The highest value of one setting can still lose to another setting."""
    values = {name: choice.value for name, choice in rules.choices.items()}
    window = rules.window.window_tokens
    is_lowered = values.get("agent_window") == window
    has_window = isinstance(values.get("session_window"), int)
    return {
        "agent_window": is_lowered,
        "session_window": not is_lowered,
        "default_window": values.get("default_window") == window and not (is_lowered or has_window),
        "ttl_seconds": rules.ttl_seconds > 0,
    }.get(keyword, True)
