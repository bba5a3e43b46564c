"""From a logged `usage` to rows."""

from msgspec.structs import astuple, replace

from ctxsim.analyze.readers.claude.records import Usage
from ctxsim.analyze.readers.claude.scan import CALLS, PART, Call, Scan
from ctxsim.analyze.readers.scanning import key_of

Tokens = tuple[int, int, int, int, int]
"""Uncached, read, written for 5m, written for 1h, output."""

NO_TOKENS = (0, 0, 0, 0, 0)


def tokens_of(usage: Usage) -> Tokens:
    """The total of the writes outranks their split: a fork zeroes one and leaves the other."""
    written, split, for_1h = usage.cache_creation_input_tokens, usage.cache_creation, 0
    if split is not None:
        for_1h = split.ephemeral_1h_input_tokens or 0
        if written is None:
            written = for_1h + (split.ephemeral_5m_input_tokens or 0)
        elif for_1h > written:
            for_1h = written
    return (
        usage.input_tokens or 0,
        usage.cache_read_input_tokens or 0,
        (written or 0) - for_1h,
        for_1h,
        usage.output_tokens or 0,
    )


def add_call(scan: Scan, call: Call, usage: Usage, tokens: Tokens) -> None:
    """Fills in the call's usage, and adds it to the scan after its parts."""
    call.logged_output_tokens = tokens[-1]
    call.is_fast = usage.speed == "fast"
    call.is_us_only = usage.inference_geo == "us"
    call.is_batch = usage.service_tier == "batch"
    if usage.iterations and (len(usage.iterations) > 1 or usage.iterations[0].type != "message"):
        tokens = _add_parts(scan, call, usage.iterations, tokens)
    if usage.server_tool_use is not None:
        call.web_searches = usage.server_tool_use.web_search_requests or 0
    _add_row(scan, call, tokens)


def _add_parts(scan: Scan, call: Call, iterations: list[Usage], total: Tokens) -> Tokens:
    """Gives what is left for the turn itself: its last pass, if the passes add up to the total."""
    if any(iteration.type == "fallback_message" for iteration in iterations):
        return total
    passes = [iteration for iteration in iterations if iteration.type == "message"]
    adds_up = tuple(map(sum, zip(*map(tokens_of, passes), strict=True))) == total
    for iteration in iterations:
        is_earlier_pass = adds_up and iteration.type == "message" and iteration is not passes[-1]
        if is_earlier_pass or iteration.type == "advisor_message":
            part = replace(call, role=PART, key=key_of(f"{call.key} {call.parts}"), parts=0)
            if not is_earlier_pass:
                part.model, part.is_fast = scan.code(iteration.model), iteration.speed == "fast"
            _add_row(scan, part, tokens_of(iteration))
            call.parts += 1
    return tokens_of(passes[-1]) if adds_up else total


def _add_row(scan: Scan, call: Call, tokens: Tokens) -> None:
    (
        call.input_tokens,
        call.cache_read_tokens,
        call.cache_write_5m_tokens,
        call.cache_write_1h_tokens,
        call.output_tokens,
    ) = tokens
    scan.calls += CALLS.pack(*astuple(call))
