"""The lines that log a compaction: its boundary, and the model call that wrote its summary."""

from msgspec.structs import astuple

from ctxsim.analyze.readers.claude.reading import Reading, remember
from ctxsim.analyze.readers.claude.records import Came, CompactMetadata, Record, Sent
from ctxsim.analyze.readers.claude.scan import (
    BOUNDARY,
    CALLS,
    SIDE_CALL,
    SUMMARY_CALL,
    Scan,
    SentCall,
    Thread,
)
from ctxsim.analyze.readers.claude.turns import close_response
from ctxsim.analyze.readers.claude.usage import NO_TOKENS, add_call, tokens_of
from ctxsim.analyze.readers.scanning import key_of


def take_boundary(reading: Reading, thread: Thread, record: Record) -> None:
    if record.subtype != "compact_boundary":
        return
    close_response(reading, thread)
    ms, facts = reading.time_ms(record), record.compact_metadata or CompactMetadata()
    name = record.uuid or f"{ms} {thread.agent}"
    call = reading.new_call(thread, record, BOUNDARY, key_of(f"boundary {name}"), ms)
    began_ms = ms - round(facts.duration_ms) if facts.duration_ms else thread.last_ms
    call.start_ms = min(began_ms, ms) if began_ms > 0 else ms
    call.is_manual, call.tokens_before = facts.trigger == "manual", facts.pre_tokens or 0
    call.kept_last_step = bool(facts.preserved_segment or facts.preserved_messages)
    reading.scan.calls += CALLS.pack(*astuple(call))
    thread.boundary, thread.input_ms, thread.last_ms = call, ms, ms


def take_model_call(reading: Reading, thread: Thread, record: Record) -> None:
    attachment = record.attachment
    if attachment is None or attachment.type != "model_call":
        return
    if attachment.sent is not None:
        _sent(reading, record, attachment.sent)
    elif attachment.came is not None:
        role = SUMMARY_CALL if attachment.source == "compact" else SIDE_CALL
        _came(reading, record, attachment.came, role)


def extends_call(scan: Scan, record: Record) -> bool:
    """Whether this line stands between the two ends of a logged call. Calls can overlap."""
    is_an_end = record.attachment is not None and record.attachment.type == "model_call"
    if is_an_end or record.parent_uuid not in scan.sent_calls:
        return False
    scan.sent_calls[record.uuid or ""] = scan.sent_calls.pop(record.parent_uuid or "")
    return True


def _sent(reading: Reading, record: Record, sent: Sent) -> None:
    runs = (sent.origin and sent.origin.runs) or []
    agent = runs[0].agent_id if runs and runs[0].agent_id != record.agent_id else None
    call = SentCall(agent or "", sent.model or "", reading.time_ms(record))
    remember(reading.scan.sent_calls, record.uuid or "", call)


def _came(reading: Reading, record: Record, came: Came, role: int) -> None:
    scan, ms = reading.scan, reading.time_ms(record)
    sent = scan.sent_calls.pop(record.parent_uuid or "", SentCall("", "", ms))
    if came.usage is None or (tokens := tokens_of(came.usage)) == NO_TOKENS:
        return
    key = key_of(f"call {came.request_id or record.uuid or ms} {tokens}")
    call = reading.new_call(reading.thread_named(sent.agent, is_nested=True), record, role, key, ms)
    call.model, call.start_ms = scan.code(sent.model), min(sent.start_ms, ms)
    add_call(scan, call, came.usage, tokens)
