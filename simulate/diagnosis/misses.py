"""Cache misses as Claude Code's `/usage` counts them, with their cause and price."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from ctxsim.simulate.columns import Flags, Floats, Ints, Table
from ctxsim.simulate.groups import at
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.prices import RateCards, price
from ctxsim.simulate.trace import Requests

# A miss processes again more than this share, and at least this much, of what it could have read.
MISS_PERCENT = 5
MISS_TOKENS = 2_000

_FADED_SHARE = 0.8  # what a cache that fades holds after about five minutes


class Miss(IntEnum):
    NONE = 0
    EXPIRY = 1
    MODEL_SWITCH = 2
    TOOLS_CHANGED = 3
    SYSTEM_CHANGED = 4
    HISTORY_CHANGED = 5
    COMPACTION = 6
    """An expected rebuild, which the client counts apart from misses."""
    UNKNOWN = 7


@dataclass(frozen=True, eq=False)
class Misses(Table):
    """One row per request, and 0 throughout where it did not miss."""

    cause: Ints  # a `Miss`
    tokens: Ints  # processed again
    usd: Floats  # the request's cost, less its cost had it read those tokens


def find_misses(work: Work, cards: RateCards) -> Misses:
    rows, tokens = work.rows, missed_tokens(work)
    usd = price(rows, cards).total_usd - price(_had_it_read(rows, tokens), cards).total_usd
    return Misses(np.where(tokens > 0, _causes(work), Miss.NONE), tokens, usd)


def missed_tokens(work: Work) -> Ints:
    # The step that a compaction keeps is new, and would have been written without it too.
    step = np.maximum(work.growth, work.result_bytes // work.bytes_per_token).astype(np.int64)
    kept = step * (work.follows_compaction & work.rows.kept_last_step[work.previous])
    offered = np.minimum(work.previous_cacheable, work.cacheable - kept)
    tokens = offered - work.rows.cache_read_tokens
    # A summary call stops short of the last entry by design, so only a cold one has missed.
    can_miss = (work.is_turn | (work.is_compaction & work.was_cold)) & (work.ttl_s > 0)
    return np.asarray(
        tokens * (can_miss & (tokens >= MISS_TOKENS) & (100 * tokens > MISS_PERCENT * offered))
    )


def _causes(work: Work) -> Ints:
    """The first that applies. Expiry comes late, since a changed prefix misses at any TTL."""
    rows = work.rows
    logged = rows.miss_cause.equals
    was_fast = at(rows.is_fast.astype(np.int64), work.previous_turn)
    causes: dict[Miss, Flags] = {
        Miss.COMPACTION: work.follows_compaction,
        Miss.MODEL_SWITCH: work.switches_model
        | logged("model_changed")
        | (rows.is_fast != was_fast),
        Miss.TOOLS_CHANGED: logged("tools_changed"),
        Miss.SYSTEM_CHANGED: logged("system_changed"),
        Miss.HISTORY_CHANGED: logged("messages_changed") | work.was_cut,
        Miss.EXPIRY: work.was_cold | (work.share_left < _FADED_SHARE),
    }
    return np.select(list(causes.values()), list(causes), Miss.UNKNOWN)


def _had_it_read(rows: Requests, tokens: Ints) -> Requests:
    """A prompt is read first, then written for 1h, then for 5m; the rest is uncached."""
    from_1h = np.minimum(tokens, rows.cache_write_1h_tokens)
    from_5m = np.minimum(tokens - from_1h, rows.cache_write_5m_tokens)
    return replace(
        rows,
        input_tokens=rows.input_tokens - (tokens - from_1h - from_5m),
        cache_read_tokens=rows.cache_read_tokens + tokens,
        cache_write_1h_tokens=rows.cache_write_1h_tokens - from_1h,
        cache_write_5m_tokens=rows.cache_write_5m_tokens - from_5m,
    )
