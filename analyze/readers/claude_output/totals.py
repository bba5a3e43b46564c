"""What a session's results say that it used."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ctxsim.analyze.readers.claude.usage import tokens_of
from ctxsim.analyze.readers.claude_output.events import Event, ModelUsage
from ctxsim.analyze.readers.claude_output.sessions import Session
from ctxsim.simulate.columns import Ints
from ctxsim.simulate.models import canonical_id

_GUESSED = "unknown"  # the client's `costBasis` for a model that it has no price for


class Used(NamedTuple):
    tokens: Ints
    web_searches: int
    cost_usd: float
    """0 if the client could only guess."""

    def plus(self, other: "Used", times: int = 1) -> "Used":
        return Used(
            self.tokens + times * other.tokens,
            self.web_searches + times * other.web_searches,
            self.cost_usd + times * other.cost_usd,
        )


def last_result(session: Session) -> Event | None:
    """Results are running totals, so the largest is the last, in whatever order files come."""
    return max(session.results[::-1], key=lambda result: result.total_cost_usd or 0, default=None)


def used_by_model(session: Session, origin: Event | None) -> dict[str, Used]:
    """Without what it inherited from `origin`."""
    result = last_result(session)
    if result and result.total_cost_usd and not (result.model_usage or session.main.turns):
        tokens = tokens_of(result.usage) if result.usage else (0, 0, 0, 0, 0)
        return {"": Used(np.array(tokens), 0, result.total_cost_usd)}  # an early client's
    used, inherited = _by_model(result), _by_model(origin)
    for model in used.keys() & inherited.keys():
        used[model] = used[model].plus(inherited[model], -1)
    return used


def fork_origins(sessions: Sequence[Session]) -> dict[str, Event]:
    """A fork's totals start from a result of the original, which its own turn is added to."""
    owners = {
        _signature(result.model_usage): (session, result)
        for session in sessions
        for result in session.results
        if result.total_cost_usd and result.model_usage
    }
    origins = {}
    for session in (session for session in sessions if session.results):
        first = min(session.results, key=lambda result: result.total_cost_usd or 0)
        if first.model_usage_since_last_result or not first.usage:
            own = _signature(first.model_usage_since_last_result)
        else:
            uncached, read, for_5m, for_1h, output = tokens_of(first.usage)
            own = (uncached, read, for_5m + for_1h, output)
        inherited = tuple(np.subtract(_signature(first.model_usage), own).tolist())
        if inherited in owners and owners[inherited][0] is not session and any(own):
            origins[session.id] = owners[inherited][1]
    return origins


def _signature(by_model: Mapping[str, ModelUsage] | None) -> tuple[int, ...]:
    uncached, read, for_5m, for_1h, output = sum(
        (np.array(usage.tokens()) for usage in (by_model or {}).values()), np.zeros(5, np.int64)
    ).tolist()
    return uncached, read, for_5m + for_1h, output


def _by_model(result: Event | None) -> dict[str, Used]:
    if result is None:
        return {}
    _, _, for_5m, for_1h, _ = tokens_of(result.usage) if result.usage else (0,) * 5
    share_1h = for_1h / max(for_5m + for_1h, 1)
    used: dict[str, Used] = {}
    for spelling, usage in (result.model_usage or {}).items():
        cost_usd = usage.cost_usd * (usage.cost_basis != _GUESSED)
        new = Used(np.array(usage.tokens(share_1h)), usage.web_search_requests, cost_usd)
        model = canonical_id(spelling)
        used[model] = used[model].plus(new) if model in used else new
    return used
