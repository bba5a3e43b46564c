"""The lines that make up a turn: what was sent, and the response."""

from zlib import crc32

from msgspec.structs import astuple

from ctxsim.analyze.readers.claude.reading import Reading, Response, remember
from ctxsim.analyze.readers.claude.records import (
    AgentCall,
    AgentFacts,
    Block,
    Record,
    ResultPart,
    decode_or,
)
from ctxsim.analyze.readers.claude.scan import (
    CALLS,
    RESULTS,
    TURN,
    Call,
    Scan,
    Spawn,
    Thread,
)
from ctxsim.analyze.readers.claude.usage import NO_TOKENS, Tokens, add_call, tokens_of
from ctxsim.analyze.readers.scanning import key_of

_AGENT_TOOLS = ("Agent", "Task")


def take_response(reading: Reading, thread: Thread, record: Record) -> None:
    """A response has a line for each of its blocks, and each line repeats its usage."""
    message = record.message
    if record.api_error == "autocompact_thrashing":
        thread.is_thrashed = True
    if message is None:
        return
    if type(message.content) is list:
        for block in message.content:
            if block.type == "tool_use":
                _tool_use(reading.scan, thread, block)
    usage = message.usage
    if usage is None or message.model == "<synthetic>":
        return
    ms = thread.last_ms = reading.time_ms(record)
    tokens = tokens_of(usage)
    if tokens == NO_TOKENS:
        return
    name = message.id or record.request_id or record.uuid or f"{ms} {reading.line}"
    identity = (name, record.request_id, *tokens[:4])
    response = reading.responses.get(thread.index)
    if response is None or response.identity != identity:
        close_response(reading, thread)
        call = _new_turn(reading, thread, record, name, tokens)
        call.model, call.output_is_stub = reading.scan.code(message.model), True
        response = reading.responses[thread.index] = Response(identity, call, usage, tokens)
    elif tokens[4] >= response.tokens[4]:  # the line with the most output counts
        response.usage, response.tokens = usage, tokens
    if ms > response.call.end_ms:
        response.call.end_ms = ms
    if message.stop_reason:
        response.call.output_is_stub = False
    if message.diagnostics and message.diagnostics.cache_miss_reason:
        response.call.miss_cause = reading.scan.code(message.diagnostics.cache_miss_reason.type)


def close_response(reading: Reading, thread: Thread) -> None:
    response = reading.responses.pop(thread.index, None)
    if response is not None:
        add_call(reading.scan, response.call, response.usage, response.tokens)


def _new_turn(
    reading: Reading, thread: Thread, record: Record, name: str | int, tokens: Tokens
) -> Call:
    key = key_of(f"{name} {tokens[0]} {tokens[1]} {tokens[2] + tokens[3]}")
    call = reading.new_call(thread, record, TURN, key, thread.last_ms)
    if record.request_id:
        call.request_key = key_of(f"{name} {record.request_id}")
    if call.request_key != thread.response_key:  # tool results can come between a response's lines
        thread.response_key = call.request_key
        _begin_turn(thread, record, call)
    return call


def _begin_turn(thread: Thread, record: Record, call: Call) -> None:
    start_ms = thread.input_ms
    if thread.sent_ms:
        sent_ms = thread.sent_ms.pop(record.request_ref or next(reversed(thread.sent_ms)), 0)
        start_ms, call.was_sent_here = sent_ms or start_ms, sent_ms > 0
    if 0 < start_ms < call.start_ms:
        call.start_ms = start_ms
    thread.input_ms, thread.after_prompt, thread.is_thrashed = 0, False, False
    if record.attribution_agent:
        thread.agent_type = record.attribution_agent
    if record.effort is not None:
        thread.effort = str(record.effort)


def _tool_use(scan: Scan, thread: Thread, block: Block) -> None:
    call_id = block.id or ""
    remember(scan.tool_of_call, call_id, scan.code(block.name))
    if block.name in _AGENT_TOOLS and call_id not in scan.spawns:
        asked = decode_or(block.input, AgentCall())
        scan.spawns[call_id] = Spawn(
            parent=thread.agent,
            agent_type=asked.subagent_type or "",
            prompt_key=key_of(asked.prompt or ""),
        )


def take_input(reading: Reading, thread: Thread, record: Record) -> None:
    """A user line: tool results, a compaction's summary or a prompt."""
    if record.message is None:
        return
    ms = thread.last_ms = reading.time_ms(record)
    if ms > thread.input_ms:
        thread.input_ms = ms
    content, is_result = record.message.content, False
    if type(content) is list:
        for block in content:
            if block.type == "tool_result":
                is_result = True
                _tool_result(reading, thread, record, block)
    if is_result:
        return
    if record.is_compact_summary:
        _summary(reading.scan, thread, _text_of(content))
    elif not record.is_meta:
        _prompt(thread, content)


def _tool_result(reading: Reading, thread: Thread, record: Record, block: Block) -> None:
    scan, call_id = reading.scan, block.tool_use_id or ""
    tool, size = scan.tool_of_call.pop(call_id, 0), result_size(block.content)
    scan.results += RESULTS.pack(thread.index, reading.line, crc32(call_id.encode()), tool, size)
    if not tool or call_id in scan.spawns:
        facts = decode_or(record.tool_use_result, AgentFacts())
        if facts.agent_id:
            spawn = scan.spawns.setdefault(call_id, Spawn(parent=thread.agent))
            spawn.agent, spawn.agent_type = facts.agent_id, facts.agent_type or spawn.agent_type


def _summary(scan: Scan, thread: Thread, text: str) -> None:
    """Adds the boundary again, now with its size, so that no row is ever rewritten."""
    if thread.boundary is not None:
        thread.boundary.summary_bytes = _size(text)
        scan.calls += CALLS.pack(*astuple(thread.boundary))
        thread.boundary = None
    elif not thread.response_key:
        thread.starts_midway = True


def _prompt(thread: Thread, content: str | list[Block] | None) -> None:
    thread.after_prompt = True
    if not thread.response_key:
        text = _text_of(content)
        thread.first_message_bytes += _size(text)
        if thread.agent:
            thread.first_message_key = key_of(text)


def take_request(reading: Reading, thread: Thread, record: Record) -> None:
    remember(thread.sent_ms, record.id or "", reading.time_ms(record))
    if not thread.first_request_line:
        thread.first_request_line, thread.shape = reading.line, record.shape_hash or ""
        # A message that was sent just as the transcript has it gets no blob.
        thread.messages_bytes += 0 if thread.has_user_blob else thread.first_message_bytes


def take_shape(reading: Reading, thread: Thread, record: Record) -> None:
    if not thread.first_request_line:
        thread.shape_bytes = len(record.shape)


def take_blob(reading: Reading, thread: Thread, record: Record) -> None:
    if not thread.first_request_line and record.message is not None:
        thread.messages_bytes += _size(_text_of(record.message.content))
        thread.has_user_blob |= record.message.role == "user"


def _text_of(content: str | list[Block] | None) -> str:
    if isinstance(content, list):
        return "".join(decode_or(block.text, "") for block in content if block.type == "text")
    return content or ""


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def result_size(content: str | list[ResultPart] | ResultPart | None) -> int:
    """Of its text. An image's base64 says nothing of its tokens."""
    if isinstance(content, str):
        return _size(content)
    return sum(_size(part.text or "") for part in content) if isinstance(content, list) else 0
