"""What each tool result costs: once when it is sent, and again in every request that holds it."""

from dataclasses import dataclass

import numpy as np

from ctxsim.simulate.columns import Flags, Floats, Ints, Table
from ctxsim.simulate.groups import at, earliest_marked
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.prices import Costs

_FEWEST_BYTES_PER_TOKEN = 1.5


@dataclass(frozen=True, eq=False)
class Carried(Table):
    """One row per row of `ToolResults`."""

    tokens: Ints
    requests: Ints  # how many sent it
    usd: Floats


def carry(work: Work, costs: Costs, is_counted: Flags) -> Carried:
    """A result stays until a compaction or a cut. Only the requests in `is_counted` add up."""
    first, tokens = work.trace.tool_results.request, _result_tokens(work)
    counts = is_counted & (work.is_turn | work.is_compaction)
    new_rate, old_rate = (rate * counts for rate in _usd_per_token(work, costs))
    starts_anew = work.is_turn & (work.follows_compaction | work.was_cut)
    starts_anew[1:] |= np.diff(work.conversation) != 0
    stop = np.append(earliest_marked(starts_anew), len(starts_anew))[first + 1]

    def sum_of_later(values: Floats | Flags) -> Floats:
        running = np.append(0.0, np.cumsum(values))
        return np.asarray(running[stop] - running[first + 1])

    requests = (counts[first] + sum_of_later(counts)).astype(np.int64)
    return Carried(
        tokens, requests * (tokens > 0), tokens * (new_rate[first] + sum_of_later(old_rate))
    )


def _result_tokens(work: Work) -> Ints:
    """Each step's growth, shared out by size. Where other text is in it, an estimate from bytes."""
    rows, results = work.rows, work.trace.tool_results
    size_bytes = work.result_bytes
    from_bytes, grown = size_bytes / work.bytes_per_token, work.new_tokens
    has_other_text = rows.after_prompt | rows.output_is_stub[work.previous_turn]
    has_other_text |= _FEWEST_BYTES_PER_TOKEN * grown > size_bytes
    step = np.where(has_other_text, np.minimum(from_bytes, grown), grown)
    is_unmeasured = work.follows_compaction | work.switches_model | (work.previous_turn < 0)
    step = np.where(is_unmeasured | (grown == 0), np.minimum(from_bytes, work.prompt), step)
    step[work.follows_compaction & ~rows.kept_last_step[work.previous]] = 0  # summarised instead
    return np.rint(results.size_bytes * _ratio(step, size_bytes)[results.request]).astype(np.int64)


def _usd_per_token(work: Work, costs: Costs) -> tuple[Floats, Floats]:
    """What each request paid for a token that was new, and for one sent before."""
    read = work.rows.cache_read_tokens
    unread_usd = costs.input_usd + costs.cache_write_5m_usd + costs.cache_write_1h_usd
    new_rate, read_rate = _ratio(unread_usd, work.prompt - read), _ratio(costs.cache_read_usd, read)
    # A miss takes the end of the prompt, where the results are, before it takes the opening.
    old = np.minimum(at(work.prompt, work.previous_turn), work.prompt)
    history = old - np.minimum(work.opening_tokens[work.conversation], read)
    unread_share = _ratio(old - read, history).clip(0, 1)
    return new_rate, read_rate + unread_share * (new_rate - read_rate)


def _ratio(amount: Floats | Ints, count: Floats | Ints) -> Floats:
    return np.asarray(np.divide(amount, count, out=np.zeros(len(amount)), where=count > 0))
