"""The scripted API's prompt cache. It expires exactly on time and never evicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.recorder.plan import Json
from benchmarks.recorder.tokens import Prefix, prompt_tokens

LOOKBACK_POSITIONS = 20
MIN_CACHEABLE_TOKENS = 512
TTL_S = {"5m": 300, "1h": 3600}


@dataclass
class Entry:
    readable_from: float
    expires: float
    ttl_s: int


class Cache:
    def __init__(self) -> None:
        self._entries: dict[str, Entry] = {}

    def charge(self, prefixes: Sequence[Prefix], now: float, readable_from: float) -> Json:
        """Look a request up, store its breakpoints, and return its input usage."""
        marks = [(p, p.ttl) for p in prefixes if p.ttl and p.tokens >= MIN_CACHEABLE_TOKENS]
        read = max((self._read(prefixes, mark, now) for mark, _ in marks), default=0)
        covered, written = read, dict.fromkeys(TTL_S, 0)
        for mark, ttl in marks:
            written[ttl] += max(mark.tokens - covered, 0)
            covered = max(covered, mark.tokens)
            if mark.key not in self._entries or self._entries[mark.key].expires <= now:
                self._entries[mark.key] = Entry(readable_from, now + TTL_S[ttl], TTL_S[ttl])
        return {
            "input_tokens": prompt_tokens(prefixes) - covered,
            "cache_creation_input_tokens": sum(written.values()),
            "cache_read_input_tokens": read,
            "cache_creation": {f"ephemeral_{ttl}_input_tokens": n for ttl, n in written.items()},
        }

    def _read(self, prefixes: Sequence[Prefix], mark: Prefix, now: float) -> int:
        """The longest live entry within reach of a breakpoint. Reading it renews it."""
        for prefix in reversed(prefixes):
            entry = self._entries.get(prefix.key)
            is_near = mark.position - prefix.position < LOOKBACK_POSITIONS
            is_in_reach = is_near and prefix.tokens <= mark.tokens
            if entry and is_in_reach and entry.readable_from <= now < entry.expires:
                entry.expires = max(entry.expires, now + entry.ttl_s)
                return prefix.tokens
        return 0
