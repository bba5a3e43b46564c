"""Our total for a session beside the one that the client logged."""

from dataclasses import dataclass

import numpy as np

from ctxsim.analyze.study import Run
from ctxsim.simulate.groups import group_sum

AGREES_WITHIN_USD = 0.000_005


@dataclass(frozen=True)
class SessionGap:
    session: str
    client_cost_usd: float
    total_cost_usd: float
    gap_usd: float
    """The client's less ours."""


def session_gaps(run: Run) -> list[SessionGap]:
    """For sessions shown whole. What a fork took over is left out of the client's figure."""
    trace, sessions = run.trace, run.trace.conversations.session
    if not len(trace.client_totals):
        return []
    session = sessions.codes[trace.requests.conversation].astype(np.int64)
    count = len(sessions.values)
    ours = group_sum(session, run.costs.total_usd, count)
    is_whole = group_sum(session, ~run.is_shown, count) == 0
    is_whole[sessions.codes] &= _has_main(run)
    code_of = {name: code for code, name in enumerate(sessions.values)}
    inherited = _inherited_usd(run)
    gaps = []
    for name, logged in zip(
        trace.client_totals.session.tolist(), trace.client_totals.cost_usd.tolist(), strict=True
    ):
        code = code_of.get(name)
        if code is not None and is_whole[code]:
            theirs, our_usd = logged - inherited.get(code, 0.0), float(ours[code])
            gaps.append(SessionGap(name, theirs, our_usd, theirs - our_usd))
    return gaps


def _has_main(run: Run) -> np.typing.NDArray[np.bool_]:
    table = run.trace.conversations
    return np.isin(table.session.codes, table.session.codes[table.is_main])


def _inherited_usd(run: Run) -> dict[int, float]:
    """By session: what the session that it was forked from had cost by then."""
    work, table = run.study.replayer.recorded.work, run.trace.conversations
    session = table.session.codes[work.conversation]
    by_session = np.argsort(session, kind="stable")
    bounds = np.searchsorted(session[by_session], np.arange(len(table.session.values) + 1))
    inherited: dict[int, float] = {}
    for fork in work.order[(work.origin >= 0)[work.order] & table.is_main[work.order]]:
        source = int(session[work.origin[fork]])
        rows = by_session[bounds[source] : bounds[source + 1]]
        before = rows[work.rows.start_ms[rows] < work.started_ms[fork]]
        own_usd = float(run.costs.total_usd[before].sum())
        inherited[int(table.session.codes[fork])] = own_usd + inherited.get(source, 0.0)
    return inherited
