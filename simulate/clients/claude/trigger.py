"""The prompt size at which Claude Code compacts. docs/settings.md states the rules."""

from dataclasses import dataclass
from functools import lru_cache
from math import floor

from ctxsim.simulate.clients.claude import versions
from ctxsim.simulate.models import STANDARD_CONTEXT_TOKENS, Model
from ctxsim.simulate.sizes import WindowSize

ROLLOUT_WINDOW_TOKENS = 400_000
COMPACT_BUFFER_TOKENS = 13_000
BLOCKING_BUFFER_TOKENS = 3_000
OUTPUT_RESERVE_TOKENS = 20_000

_LARGE_OUTPUT_RESERVE_TOKENS = 32_000


@dataclass(frozen=True)
class Window:
    context_tokens: int
    window_tokens: int
    trigger_tokens: int | None
    """None if the client does not compact of its own accord."""
    limit_tokens: int
    """The prompt size from which nothing more can be sent."""
    effective_tokens: int
    """The window less the room kept for output. The percent is a share of this."""


def reserve_tokens(model: Model, version: str = "", max_output_tokens: int | None = None) -> int:
    """Window minus trigger: 33,000 on current clients, unless the output is capped lower."""
    is_old = not versions.has(versions.SMALLER_RESERVE, version)
    most = _LARGE_OUTPUT_RESERVE_TOKENS if is_old else OUTPUT_RESERVE_TOKENS
    return min(max_output_tokens or model.max_output_tokens, most) + COMPACT_BUFFER_TOKENS


@lru_cache(maxsize=4096)
def window_in_force(
    model: Model,
    *,
    version: str = "",
    session_window: WindowSize | None = None,
    agent_window: int | None = None,
    percent: float | None = None,
    auto_compact: bool = True,
    long_context: bool = True,
    extended: bool = False,
    default_window: int | None = None,
    max_output_tokens: int | None = None,
    max_context_tokens: int | None = None,
    enforce_unknown: bool = True,
) -> Window:
    """One conversation's window and trigger. `extended` is the model's `[1m]` suffix."""
    context = max_context_tokens or _context_tokens(model, version, extended, long_context)
    has_trigger = _has_default_trigger(model, version, context, enforce_unknown)
    if isinstance(session_window, int):
        window, has_trigger = min(session_window, context), True
    elif default_window and has_trigger and model.is_known and not percent:
        window = min(default_window, context)
    else:
        window = context
    if agent_window and agent_window < window:
        window, has_trigger = agent_window, True

    output_reserve = reserve_tokens(model, version, max_output_tokens) - COMPACT_BUFFER_TOKENS
    effective = window - output_reserve
    blocking_limit = context - output_reserve - BLOCKING_BUFFER_TOKENS
    return Window(
        context_tokens=context,
        window_tokens=window,
        trigger_tokens=_trigger(effective, percent) if auto_compact and has_trigger else None,
        limit_tokens=context + 1 if auto_compact else blocking_limit,
        effective_tokens=effective,
    )


def _context_tokens(model: Model, version: str, extended: bool, long_context: bool) -> int:
    is_assumed_short = not (model.is_known or extended) and not versions.has(
        versions.ASSUMES_LONG_CONTEXT, version
    )
    if is_assumed_short or not long_context:
        return min(model.context_tokens, STANDARD_CONTEXT_TOKENS)
    return (extended and model.extended_context_tokens) or model.context_tokens


def _has_default_trigger(model: Model, version: str, context: int, enforce_unknown: bool) -> bool:
    if not versions.has(versions.SOME_MODELS_LOSE_TRIGGER, version):
        return True
    if not model.is_known:
        return enforce_unknown
    is_stretched = model.context_tokens < context == model.extended_context_tokens
    return model.has_default_trigger and not is_stretched


def _trigger(effective: int, percent: float | None) -> int:
    latest = effective - COMPACT_BUFFER_TOKENS
    # In floats and in this order, as the client does it: 33.3% of 130,000 is 43,289.
    return min(latest, floor(effective * (percent / 100))) if percent else latest
