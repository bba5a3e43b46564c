"""The tools and system prompt, which conversations of one kind share in the cache."""

from functools import cached_property

import numpy as np

from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.groups import at, first_known, group_median, latest_marked, number_groups
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.terms import UNKNOWN_TYPE

TYPICAL_PREFIX_SHARE = 0.6  # of the first prompt; the median read after a real compaction
# A transcript dates a response by its first whole block, which can be long after it began.
FIRST_BYTE_MS = 3_000
_TOGETHER_MS = 500


class Prefixes:
    def __init__(self, work: Work) -> None:
        self.work = work
        self._start_ms = work.rows.start_ms

    @cached_property
    def _kind(self) -> Ints:
        """Per conversation. One whose type is unknown is not assumed to share with any other."""
        table = self.work.trace.conversations
        alone = np.where(table.agent_type.equals(UNKNOWN_TYPE), np.arange(len(table)), -1)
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
        return np.lexsort((self._start_ms, self.key))

    @cached_property
    def last_user_is_own(self) -> Flags:
        """No other conversation sent the prefix since this one last did."""
        order, is_own = self._by_time, np.zeros(len(self.key), np.bool_)
        is_own[order[1:]] = np.diff(self.work.conversation[order]) == 0
        return is_own

    @cached_property
    def first_byte_ms(self) -> Ints:
        """How soon each response began. For a writer, siblings that read or missed show more."""
        work, rows = self.work, self.work.rows
        logged_ms: Ints = np.maximum(rows.response_ms - rows.start_ms, 0)
        if rows.is_synthetic.all():
            return logged_ms
        first_byte_ms = logged_ms.copy()
        np.minimum(logged_ms, FIRST_BYTE_MS, out=first_byte_ms, where=~rows.is_synthetic)
        writer = self._writer(work.ttl_s)
        opens = work.is_turn & (work.previous < 0) & (writer != np.arange(len(rows)))
        writer, has_read = writer[opens], rows.cache_read_tokens[opens] > 0
        after_ms = rows.start_ms[opens] - rows.start_ms[writer]
        was_early = ~has_read & (after_ms < logged_ms[writer])
        np.maximum.at(first_byte_ms, writer[was_early], after_ms[was_early] + 1)
        np.minimum.at(first_byte_ms, writer[has_read], after_ms[has_read])
        np.minimum.at(first_byte_ms, *self._releases())
        return first_byte_ms

    def _releases(self) -> tuple[Ints, Ints]:
        """First requests that a workflow held a sibling back for, and for how long."""
        work, rows = self.work, self.work.rows
        queued_ms = work.trace.conversations.queued_ms[work.conversation]
        first = self._by_time[((queued_ms > 0) & (work.previous < 0))[self._by_time]]
        leader, follower = first[:-1], first[1:]
        after_ms = rows.start_ms[follower] - rows.start_ms[leader]
        was_held = (self.key[leader] == self.key[follower]) & (rows.cache_read_tokens[follower] > 0)
        was_held &= abs(queued_ms[follower] - rows.start_ms[leader]) < _TOGETHER_MS
        was_held &= (after_ms >= _TOGETHER_MS) & ~rows.is_synthetic[leader]
        return leader[was_held], after_ms[was_held]

    def shifted(self, shift_ms: Ints) -> "Prefixes":
        """The same, were each request sent this much later."""
        other = Prefixes(self.work)
        vars(other).update(key=self.key, tokens=self.tokens, first_byte_ms=self.first_byte_ms)
        other._start_ms = self._start_ms + shift_ms
        return other

    def is_live(self, ttl_s: Ints) -> Flags:
        """Whether each row finds its prefix in the cache, if every row has the TTL given."""
        if not ttl_s.any():
            return np.zeros(len(ttl_s), np.bool_)
        writer = self._writer(ttl_s)
        readable_ms = (self._start_ms + self.first_byte_ms)[writer]
        return np.asarray((writer != np.arange(len(writer))) & (self._start_ms >= readable_ms))

    def _writer(self, ttl_s: Ints) -> Ints:
        """The first request of each row's warm spell, which wrote the entry."""
        order = self._by_time
        is_warm = np.zeros(len(order), np.bool_)
        is_warm[1:] = (np.diff(self.key[order]) == 0) & (
            np.diff(self._start_ms[order]) < 1000 * ttl_s[order[:-1]]
        )
        writer = np.empty_like(order)
        writer[order] = order[latest_marked(~is_warm)]
        return writer
