"""How the scripted API counts a request: by its bytes, one content block at a time."""

import hashlib
import json
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks.recorder.plan import Json

MESSAGE_TOKENS = 3  # framing, for each message and once more for the reply
TOOL_RESULT_TOKENS = 8


class Prefix(NamedTuple):
    """A request up to the end of one block."""

    key: str
    tokens: int
    ttl: str | None
    """Set at a breakpoint."""
    place: str
    position: int
    """A run of tool calls, or of their results, takes one position."""


def blocks_of(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def block_tokens(block: Json, bytes_per_token: float) -> int:
    match block.get("type"):
        case "thinking":  # the text is hidden, and the signature carries its size
            return int(block["signature"].split("-")[1])
        case "tool_result":
            inner = blocks_of(block.get("content", ""))
            return TOOL_RESULT_TOKENS + sum(block_tokens(b, bytes_per_token) for b in inner)
        case "text":
            text = block["text"]
        case "tool_use":
            text = block["name"] + json.dumps(block["input"], sort_keys=True)
        case _:
            text = json.dumps(block, sort_keys=True)
    return math.ceil(len(text.encode()) / bytes_per_token)


def prefixes_of(request: Json, bytes_per_token: float) -> list[Prefix]:
    digest = hashlib.sha256(request["model"].encode())
    prefixes, tokens, position, previous_kind = [], 0, 0, None
    for place, marked, framing_tokens in _in_cache_order(request):
        block = dict(marked)
        control, kind = block.pop("cache_control", None), block.get("type")
        digest.update((place + json.dumps(block, sort_keys=True)).encode())
        tokens += framing_tokens + block_tokens(block, bytes_per_token)
        position += not (kind == previous_kind and kind in ("tool_use", "tool_result"))
        previous_kind = kind
        ttl = control.get("ttl", "5m") if control else None
        prefixes.append(Prefix(digest.hexdigest(), tokens, ttl, place, position))
    return prefixes


def prompt_tokens(prefixes: Sequence[Prefix]) -> int:
    return prefixes[-1].tokens + MESSAGE_TOKENS


def _in_cache_order(request: Json) -> Iterator[tuple[str, Json, int]]:
    """Each block that is billed, with its place and its framing tokens."""
    for tool in request.get("tools", []):
        if not tool.get("defer_loading"):
            yield "tools", tool, 0
    for block in blocks_of(request.get("system") or []):
        if not block["text"].startswith("x-anthropic-billing-header"):
            yield "system", block, 0
    for number, message in enumerate(request["messages"]):
        for index, block in enumerate(blocks_of(message["content"])):
            yield f"{message['role']}:{number}", block, 0 if index else MESSAGE_TOKENS
