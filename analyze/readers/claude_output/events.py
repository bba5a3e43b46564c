"""The fields of a printed message that we use, and how a file splits into messages."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated

import msgspec
from msgspec import Raw, Struct, field

from ctxsim.analyze.readers.claude.records import DECODE_ERRORS, Count, Message, Usage
from ctxsim.analyze.readers.claude.usage import Tokens

_Sum = Annotated[int, msgspec.Meta(ge=0, le=10**13)]
_Usd = Annotated[float, msgspec.Meta(ge=0, le=10**9)]


class ModelUsage(Struct, rename="camel"):
    input_tokens: _Sum = 0
    output_tokens: _Sum = 0
    cache_read_input_tokens: _Sum = 0
    cache_creation_input_tokens: _Sum = 0
    written_1h: _Sum | None = field(default=None, name="cacheCreationEphemeral1hInputTokens")
    web_search_requests: Count = 0
    cost_usd: _Usd = field(default=0.0, name="costUSD")
    cost_basis: str | None = None

    def tokens(self, share_1h: float = 0) -> Tokens:
        """`share_1h` serves for a client that does not split its writes."""
        written = self.cache_creation_input_tokens
        for_1h = round(written * share_1h) if self.written_1h is None else self.written_1h
        read, for_1h = self.cache_read_input_tokens, min(for_1h, written)
        return self.input_tokens, read, written - for_1h, for_1h, self.output_tokens


class Compaction(Struct):
    trigger: str | None = None
    pre_tokens: Count | None = None
    preserved_segment: Raw = Raw()


class AgentResult(Struct, rename="camel"):
    """Its usage is that of the subagent's last turn, which is not printed otherwise."""

    agent_id: str | None = None
    usage: Usage | None = None
    resolved_model: str | None = None


class Event(Struct):
    type: str | None = None
    subtype: str | None = None
    session_id: str | None = None
    uuid: str | None = None
    timestamp: datetime | None = None
    written_at: datetime | None = None
    # The start
    cwd: str | None = None
    claude_code_version: str | None = None
    api_key_source: str | None = field(default=None, name="apiKeySource")
    # Messages
    message: Message | str | None = None
    parent_tool_use_id: str | None = None
    agent_id: str | None = None
    subagent_type: str | None = None
    tool_use_result: Raw = Raw()
    compact_metadata: Compaction | None = None
    # The result
    total_cost_usd: _Usd | None = None
    is_error: bool | None = None
    num_turns: Count | None = None
    usage: Usage | None = None
    model_usage: dict[str, ModelUsage] | None = field(default=None, name="modelUsage")
    model_usage_since_last_result: dict[str, ModelUsage] | None = None

    @property
    def time_ms(self) -> int:
        time = self.timestamp or self.written_at
        return (
            max(round(1000 * time.replace(tzinfo=time.tzinfo or UTC).timestamp()), 0) if time else 0
        )


_decode = msgspec.json.Decoder(Event, strict=False).decode


def events_in(data: bytes) -> Iterator[tuple[int, Event | None]]:
    """Each with its line, or its place in an array. None for one that cannot be read."""
    for number, piece in enumerate(_pieces(data.decode(json.detect_encoding(data), "replace")), 1):
        if isinstance(piece, Raw) or piece.strip():
            try:
                yield number, _decode(piece)
            except DECODE_ERRORS:
                yield number, None


def _pieces(text: str) -> Sequence[Raw | str]:
    """One array, one object, or an object on each line."""
    try:
        if text[:100].lstrip().startswith("["):
            return msgspec.json.decode(text, type=list[Raw])
        return [msgspec.json.decode(text, type=Raw)]
    except DECODE_ERRORS:
        return text.split("\n")
