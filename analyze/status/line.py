"""From the client's status-line JSON to one line."""

import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from ctxsim.analyze.inputs.paths import as_path, home_of
from ctxsim.analyze.inputs.price_files import load_prices
from ctxsim.analyze.output import words
from ctxsim.analyze.settings.claude.discovery import discover_settings
from ctxsim.analyze.status.memory import tally_of
from ctxsim.analyze.status.tally import Tally
from ctxsim.simulate.clients.claude.resolve import in_force
from ctxsim.simulate.clients.claude.trigger import ROLLOUT_WINDOW_TOKENS, Window
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.models import is_extended
from ctxsim.simulate.price_book import PriceBook
from ctxsim.simulate.sizes import MIN_WINDOW_TOKENS

T = TypeVar("T")

_USAGE = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
_LEAST_TELLING_PERCENT = 3  # it is rounded, so a smaller one fits too many windows
_ROUND_STEPS_TOKENS = (100_000, 50_000, 10_000, 1_000)


class Status(NamedTuple):
    """None is unknown, or for a trigger or cliff, that there is none."""

    model: str | None
    context_tokens: int | None
    trigger_tokens: int | None
    cliff_tokens: int | None
    is_warm: bool | None
    warm_until_s: float | None
    cost_usd: float | None
    """Of the session with its subagents and summary calls."""
    estimated_cost_usd: float
    unpriced_requests: int

    def line(self) -> str:
        return " | ".join([*self._room(), *self._cache(), self._cost()])

    def _room(self) -> Iterator[str]:
        if self.model and self.trigger_tokens is None:
            yield "no compaction trigger"
        for name, limit in (
            ("compaction", self.trigger_tokens),
            ("price cliff", self.cliff_tokens),
        ):
            if limit is not None and self.context_tokens is None:
                yield f"{name} at {words.tokens(limit)}"
            elif limit is not None and self.context_tokens is not None:
                room = limit - self.context_tokens
                yield f"{words.tokens(abs(room))} {'past' if room < 0 else 'to'} {name}"

    def _cache(self) -> Iterator[str]:
        # A time of day stays true while the line sits on the screen, and a countdown would not.
        if self.is_warm and self.warm_until_s:
            yield time.strftime("cache warm until %H:%M", time.localtime(self.warm_until_s))
        elif self.is_warm is not None:
            yield "cache warm" if self.is_warm else "cache cold"

    def _cost(self) -> str:
        if self.cost_usd is None:
            return "cost unknown"
        return words.marked(
            words.usd(self.cost_usd), self.estimated_cost_usd, self.unpriced_requests
        )


def status_of(given: str | bytes | Mapping[str, Any], environ: Mapping[str, str]) -> Status:
    payload, book = _Payload(given), load_prices()
    tally = _tally(payload, book, environ)
    model = payload.get(str, "model", "id") or tally.turn.model
    window = _window(payload, model, book, environ) if model else None
    return Status(
        model or None,
        _context_tokens(payload, tally),
        window.trigger_tokens if window else None,
        book.long_context_above_tokens(model),
        *_warmth(payload, tally),
        _cost_usd(payload, tally),
        tally.estimated_usd,
        tally.usd.count(None),
    )


class _Payload:
    """Clients differ in the fields that they send, so one that is missing or odd is None."""

    def __init__(self, given: str | bytes | Mapping[str, Any]) -> None:
        try:
            self.values = given if isinstance(given, Mapping) else json.loads(given)
        except (ValueError, RecursionError):
            raise InputError("expected Claude Code's status-line JSON on stdin.") from None

    def get(self, kind: type[T], *path: str) -> T | None:
        value = self.values
        for key in path:
            value = value.get(key) if isinstance(value, Mapping) else None
        if kind is float and type(value) is int:
            value = float(value)
        return value if isinstance(value, kind) else None


def _tally(payload: _Payload, book: PriceBook, environ: Mapping[str, str]) -> Tally:
    transcript = as_path(payload.get(str, "transcript_path") or "")
    return tally_of(transcript, book, environ) if transcript.is_file() else Tally(0)


def _context_tokens(payload: _Payload, tally: Tally) -> int | None:
    """What the client compares with the trigger, but for the messages since the last reply."""
    return sum(_usage(payload)) or tally.turn.context_tokens or None


def _usage(payload: _Payload) -> list[int]:
    return [payload.get(int, "context_window", "current_usage", name) or 0 for name in _USAGE]


def _window(
    payload: _Payload,
    spelling: str,
    book: PriceBook,
    environ: Mapping[str, str],
) -> Window:
    folder = payload.get(str, "workspace", "project_dir") or payload.get(str, "cwd") or "."
    config = discover_settings(home_of(environ), as_path(folder), environ, book.resolve_alias)
    model = book.model(config.model_id(spelling))
    holds = payload.get(int, "context_window", "context_window_size") or model.context_tokens
    rules = partial(
        in_force,
        model=replace(model, context_tokens=min(holds, model.context_tokens)),
        extended=is_extended(spelling) or holds > model.context_tokens,
        version=payload.get(str, "version") or "",
    )
    window = rules(config).window
    shown = _shown_window(payload, window.window_tokens)
    return rules(replace(config, flag_window=str(shown))).window if shown else window


def _shown_window(payload: _Payload, expected: int) -> int | None:
    """The roundest smaller window that the client's percentage fits, if `expected` does not.

    No file shows the 400K default or a launch flag, but the percentage is a share of the window.
    """
    percent = payload.get(float, "context_window", "used_percentage") or 0
    counts = _usage(payload)
    if percent < _LEAST_TELLING_PERCENT or percent >= 100:
        return None
    least, most = 100 * sum(counts[:-1]) / (percent + 0.5), 100 * sum(counts) / (percent - 0.5)
    smaller = (range(MIN_WINDOW_TOKENS, expected, step) for step in _ROUND_STEPS_TOKENS)
    windows = chain([expected, min(ROLLOUT_WINDOW_TOKENS, expected)], *smaller)
    shown = next((window for window in windows if least <= window <= most), expected)
    return shown if shown < expected else None


def _warmth(payload: _Payload, tally: Tally) -> tuple[bool | None, float | None]:
    said, turn = payload.get(bool, "prompt_cache", "warm"), tally.turn
    until_s = payload.get(float, "prompt_cache", "expires_at")
    if said is None and until_s is None and turn.start_ms:
        until_s = turn.start_ms / 1000 + turn.ttl_s
    if until_s is None or said is False:
        return said, None
    return (True, until_s) if time.time() < until_s else (False, None)


def _cost_usd(payload: _Payload, tally: Tally) -> float | None:
    """With no request in a transcript, the client's own figure."""
    if not tally.usd:
        return payload.get(float, "cost", "total_cost_usd")
    return tally.cost_usd or None
