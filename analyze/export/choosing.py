"""The part of a trace that filters choose for export."""

from dataclasses import replace

import numpy as np

from ctxsim.simulate.columns import Flags
from ctxsim.simulate.trace import Trace


def whole_conversations(trace: Trace, is_shown: Flags) -> Trace:
    """Those with a row that is shown, and nothing that tells of any other."""
    if is_shown.all():
        return trace
    table, totals, problems = trace.conversations, trace.client_totals, trace.problems
    is_chosen = np.bincount(trace.requests.conversation[is_shown], minlength=len(table)) > 0
    kept = trace.keep(is_chosen[trace.requests.conversation])
    # The client's total covers a whole session, and for a fork also what it was forked from.
    lacks_origin = ~np.isin(table.continues_key, np.append(kept.requests.key, 0))
    whole = set(table.session.present()) - set(table.session[~is_chosen | lacks_origin].present())
    sources = set(kept.requests.source.present())
    return replace(
        kept.without_empty_conversations(),
        client_totals=totals.take(totals.session.map(whole.__contains__, np.bool_)),
        problems=problems.take(problems.source.map(sources.__contains__, np.bool_)),
    )
