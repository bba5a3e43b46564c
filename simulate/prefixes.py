"""The tools and system prompt, which conversations of one kind share in the cache."""

from functools import cached_property

import numpy as np

from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.groups import at, first_known, group_median, latest_marked, number_groups
from ctxsim.simulate.work import Work

TYPICAL_PREFIX_SHARE = 0.6  # of the first prompt; the median read after a real compaction
# A transcript dates a response by its first whole block, which can be long after it began.
FIRST_BYTE_MS = 3_000


class Prefixes:
    def __init__(self, work: Work) -> None:
        self.work = work

    @cached_property
    def _kind(self) -> Ints:
        """Per conversation. One whose type is unknown is not assumed to share with any other."""
        table = self.work.trace.conversations
        alone = np.where(table.agent_type.equals("unknown"), np.arange(len(table)), -1)
        shared = (table.client, table.label, table.directory, table.agent_type, table.effort)
        return number_groups(*(column.codes for column in shared), table.shape.codes, alone)[0]

    @cached_property
    def key(self) -> Ints:
        """Rows with one key send the same prefix to the same cache."""
        rows = self.work.rows
        kind = self._kind[self.work.conversation]
        return number_groups(kind, rows.model.codes, rows.version.codes, rows.is_fast)[0]

    @cached_property
    def tokens(self) -> Ints:
        """Per conversation. A context that is new can read the prefix and nothing else."""
        work, table = self.work, self.work.trace.conversations
        read, conversation = work.rows.cache_read_tokens, work.conversation
        is_fresh = (work.previous < 0) & ~table.starts_midway[conversation]
        shows = work.is_turn & (read > 0) & (is_fresh | work.follows_compaction)
        own = group_median(conversation[shows], read[shows], work.count)
        of_kind = group_median(self._kind[conversation[shows]], read[shows], work.count)
        by_size = table.prefix_share * at(work.prompt, work.first_turn)
        by_size[(table.prefix_share == 0) | (table.continues_key != 0)] = np.nan
        typical = TYPICAL_PREFIX_SHARE * work.opening_tokens.astype(np.float64)
        tokens = first_known(own, of_kind[self._kind], by_size, typical)
        return np.minimum(work.inherited(tokens), work.opening_tokens)

    @cached_property
    def _by_time(self) -> Ints:
        return np.lexsort((self.work.rows.start_ms, self.key))

    @cached_property
    def last_user_is_own(self) -> Flags:
        """No other conversation sent the prefix since this one last did."""
        order, is_own = self._by_time, np.zeros(len(self.key), np.bool_)
        is_own[order[1:]] = np.diff(self.work.conversation[order]) == 0
        return is_own

    def is_live(self, ttl_s: Ints) -> Flags:
        """Whether each row finds its prefix in the cache, if every row has the TTL given."""
        rows, order = self.work.rows, self._by_time
        start_ms = rows.start_ms[order]
        is_warm = np.zeros(len(order), np.bool_)
        is_warm[1:] = (np.diff(self.key[order]) == 0) & (
            np.diff(start_ms) < 1000 * ttl_s[order[:-1]]
        )
        # The first request of a warm spell writes the entry, readable once its response begins.
        writer = order[latest_marked(~is_warm)]
        readable_ms = np.minimum(rows.response_ms, rows.start_ms + FIRST_BYTE_MS)[writer]
        is_live = np.empty_like(is_warm)
        is_live[order] = is_warm & (start_ms >= readable_ms)
        return is_live
