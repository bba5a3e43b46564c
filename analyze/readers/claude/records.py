"""The fields of a transcript line that we use, and how a line is decoded."""

import json
import re
from datetime import datetime
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Raw, Struct, field

MAX_COUNT = 10**9
Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_COUNT)]
_ABSENT = Raw(b"null")


class CacheSplit(Struct, gc=False):
    ephemeral_5m_input_tokens: Count | None = None
    ephemeral_1h_input_tokens: Count | None = None


class ServerToolUse(Struct, gc=False):
    web_search_requests: Count | None = None


class Usage(Struct, gc=False):
    """A response's usage, or one of its iterations, which also have a type and a model."""

    input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    output_tokens: Count | None = None
    server_tool_use: ServerToolUse | None = None
    service_tier: str | None = None
    cache_creation: CacheSplit | None = None
    inference_geo: str | None = None
    iterations: "list[Usage] | None" = None
    speed: str | None = None
    type: str | None = None
    model: str | None = None


class ResultPart(Struct, gc=False):
    text: str | None = None


class Block(Struct, gc=False):
    type: str | None = None
    text: Raw = _ABSENT
    id: str | None = None
    name: str | None = None
    input: Raw = _ABSENT
    tool_use_id: str | None = None
    content: str | list[ResultPart] | ResultPart | None = None


class MissReason(Struct, gc=False):
    type: str | None = None


class Diagnostics(Struct, gc=False):
    cache_miss_reason: MissReason | None = None


class Message(Struct, gc=False):
    role: str | None = None
    model: str | None = None
    id: str | int | None = None
    content: str | list[Block] | None = None
    stop_reason: str | None = None
    usage: Usage | None = None
    diagnostics: Diagnostics | None = None


class Progress(Struct, gc=False, rename="camel"):
    message: "Record | str | None" = None
    type: str | None = None
    agent_id: str | None = None


class CompactMetadata(Struct, gc=False, rename="camel"):
    trigger: str | None = None
    pre_tokens: Count | None = None
    duration_ms: Annotated[float, msgspec.Meta(ge=0, le=MAX_COUNT)] | None = None
    preserved_segment: Any = None
    preserved_messages: Any = None


class Origin(Struct, gc=False, rename="camel"):
    session_id: str | None = None
    agent_id: str | None = None
    runs: "list[Origin] | None" = None


class Sent(Struct, gc=False):
    model: str | None = None
    origin: Origin | None = field(default=None, name="from")


class Came(Struct, gc=False):
    request_id: str | None = field(default=None, name="requestId")
    usage: Usage | None = None


class Attachment(Struct, gc=False):
    type: str | None = None
    source: Any = None
    sent: Sent | None = None
    came: Came | None = None


class Record(Struct, gc=False, rename="camel"):
    """One struct for every type of line, since `type` often comes after the bulk of the line."""

    parent_uuid: str | None = None
    is_sidechain: bool | None = None
    agent_id: str | None = None
    message: Message | None = None
    request_id: str | None = None
    type: str | None = None
    uuid: str | None = None
    timestamp: datetime | None = None
    tool_use_result: Raw = _ABSENT
    cwd: str | None = None
    session_id: str | None = None
    version: str | None = None
    git_branch: str | None = None
    data: Progress | None = None
    parent_tool_use_id: str | None = field(default=None, name="parentToolUseID")
    attachment: Attachment | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    subtype: str | None = None
    compact_metadata: CompactMetadata | None = None
    request_ref: str | None = None
    request_session_id: str | None = None
    forked_from: Origin | None = None
    attribution_agent: str | None = None
    effort: str | int | None = None
    api_error: str | None = None
    credential: str | None = None
    id: str | None = None
    shape_hash: str | None = None
    shape: Raw = _ABSENT
    total_cost_usd: Annotated[float, msgspec.Meta(ge=0, le=MAX_COUNT)] | None = field(
        default=None, name="totalCostUSD"
    )


class AgentCall(Struct):
    """The input of the tool call that starts a subagent."""

    subagent_type: str | None = None
    prompt: str | None = None


class AgentFacts(Struct, rename="camel"):
    """What that call's result, or the subagent's meta.json, says of it."""

    agent_id: str | None = None
    agent_type: str | None = None
    tool_use_id: str | None = None
    parent_agent_id: str | None = None


decode_record = msgspec.json.Decoder(Record).decode
DECODE_ERRORS = (ValueError, RecursionError)

_decode_leniently = msgspec.json.Decoder(Record, strict=False).decode
_next_value = json.JSONDecoder(parse_constant=str).raw_decode
_GAP = re.compile(r"[\s\ufeff]*")
_TYPES_WITH_USAGE = ("assistant", "progress", "attachment")
_USAGE_LABELS = ("service_tier", "inference_geo", "speed", "type", "model")
_MAX_ODD_FIELDS = 50
_T = TypeVar("_T")


class _BadCountError(ValueError):
    pass


def decode_or(raw: Raw, default: _T) -> _T:
    """A part of a line that is seldom needed, as the type of `default` if it has that shape."""
    try:
        return msgspec.json.decode(str(raw, errors="replace"), type=type(default), strict=False)
    except DECODE_ERRORS:
        return default


def salvage(line: bytes) -> tuple[list[Record], str]:
    """The records of a line that `decode_record` refused, and why the rest is lost, if any is.

    This takes byte-order marks, stray bytes, half an emoji, records glued together and fields of an
    unexpected type.
    """
    text = line.decode(errors="replace")
    records: list[Record] = []
    position = _after_gap(text, 0)
    try:
        while position < len(text):
            value, end = _next_value(text, position)
            if not isinstance(value, dict):
                return records, "not a JSON object"
            records.append(_without_odd_fields(value))
            position = _after_gap(text, end)
    except _BadCountError as error:
        return records, f"{error} is not a whole number from 0 to {MAX_COUNT:,}"
    except RecursionError:
        return records, "nested too deep"
    except ValueError:
        is_wide = b"\0" in line[:4] and line.count(0) < len(line) - 1
        return records, "not UTF-8 text" if is_wide else "not valid JSON, or cut short"
    return records, ""


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _without_odd_fields(value: dict[str, Any]) -> Record:
    """A field that changed its type in some client must not cost us the request."""
    for _ in range(_MAX_ODD_FIELDS):
        try:
            return _decode_leniently(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        except msgspec.ValidationError as error:
            *path, name = re.findall(r"\w+", str(error).rpartition("`$")[2])
        is_count = "usage" in (*path, name) and name not in _USAGE_LABELS
        if is_count and value.get("type") in _TYPES_WITH_USAGE:
            raise _BadCountError(".".join((*path, name)))
        holder: Any = value
        for step in path:
            holder = holder[int(step) if step.isdigit() else step]
        del holder[int(name) if name.isdigit() else name]
    raise ValueError
