"""Stage 1: one rollout, line by line. docs/formats.md states the rules."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from ctxsim.analyze.readers.codex.records import Part, Payload, Record, Usage
from ctxsim.analyze.readers.files import source_name
from ctxsim.analyze.readers.scanning import Scanned, key_of
from ctxsim.analyze.readers.threads import (
    AUTO,
    MANUAL,
    SUMMARY,
    TURN,
    Call,
    Lines,
    Scan,
    Thread,
    time_ms,
)

_SHOWN_PERCENT = 95
_UUID_TIME_CHARS = 13
_EMPTY_TEXT_BYTES = len("null")


class Rollout(Scan, omit_defaults=True):
    """It has one thread, from its first line on."""

    root: str = ""  # the session, where the log names it
    forked_from: str = ""
    first_ordinal: int = 0
    base_ordinal: int = 0  # a fork that copies nothing has the original's history up to here
    own_ordinal: int = 0  # one that copies has its own from here, if the log says
    is_copying: bool = False
    last_copied: tuple[int, int] = (0, 0)  # prompt and output
    # What the next lines need to know of the earlier ones:
    version: int = 0
    model: int = 0
    shown_tokens: int = 0
    window_tokens: int = 0
    service_tier: str = ""
    total: Usage | None = None
    recorded: Usage | None = None  # of a usage record that an event has yet to repeat
    pending: Call | None = None  # a response that has begun, and whose usage is still to come
    input_time: str = ""
    output_time: str = ""
    was_silent: bool = False  # the newest call added nothing to the conversation
    task_has_turn: bool = False
    context_tokens: int = 0  # the last turn's prompt and output
    had_turn: bool = False  # those two, before the newest call
    context_before: int = 0


def scan_file(file: Path, earlier: Rollout | None = None) -> Scanned[Rollout]:
    return _LINES.scan(file, earlier or Rollout(source_name(file)))


def _take(scan: Rollout, record: Record) -> None:
    payload = record.payload
    if payload is None or (handler := _HANDLERS.get(payload.type or record.type)) is None:
        return
    if not scan.threads:
        _open(scan, record, payload if record.type == "session_meta" else Payload())
    if not (scan.is_copying and _is_copy(scan, record, payload)):
        handler(scan, scan.threads[0], record, payload)


def _open(scan: Rollout, record: Record, meta: Payload) -> None:
    """Only the first `session_meta` is this file's. Later ones repeat it, or are the original's."""
    name = meta.id or Path(scan.source).name.partition(".")[0][-36:]
    parent, agent_type = _spawned(meta)
    thread = Thread(name, name, parent, agent_type, meta.cwd or "")
    thread.branch, thread.opened_ms = (
        (meta.git and meta.git.branch) or "",
        time_ms(record.timestamp),
    )
    scan.threads.append(thread)
    scan.root, scan.version = meta.session_id or "", scan.code(meta.cli_version)
    scan.forked_from, scan.first_ordinal = meta.forked_from_id or "", record.ordinal or 0
    scan.own_ordinal = meta.subagent_history_start_ordinal or 0
    scan.base_ordinal = meta.history_base.end_ordinal_exclusive if meta.history_base else 0
    scan.is_copying = bool(scan.forked_from) and bool(scan.own_ordinal or not scan.base_ordinal)
    thread.starts_midway = bool(scan.base_ordinal)


def _spawned(meta: Payload) -> tuple[str, str]:
    """The parent and the agent type."""
    kind = meta.source.get("subagent") if isinstance(meta.source, dict) else None
    if kind is None:
        return "", "main"
    if isinstance(kind, dict):
        kind = next(iter(kind.values()), None)
    spawn = kind if isinstance(kind, dict) else {"agent_role": kind}
    parent = meta.parent_thread_id or spawn.get("parent_thread_id") or ""
    return str(parent), str(meta.agent_role or spawn.get("agent_role") or "default")


def _is_copy(scan: Rollout, record: Record, payload: Payload) -> bool:
    """Copied lines get new times, so an ordinal or a turn's id marks the fork's own history."""
    thread = scan.threads[0]
    if scan.own_ordinal and record.ordinal is not None:
        scan.is_copying = record.ordinal < scan.own_ordinal
    elif payload.type == "task_started":
        scan.is_copying = (payload.turn_id or "")[:_UUID_TIME_CHARS] < thread.id[:_UUID_TIME_CHARS]
    if scan.is_copying:
        usage = payload.info.last_token_usage if payload.info else payload.usage
        if usage and usage.input_tokens:
            scan.last_copied, thread.starts_midway = (usage.input_tokens, usage.output_tokens), True
        scan.total = payload.info.total_token_usage if payload.info else scan.total
        scan.model = scan.code(payload.model) or scan.model
    return scan.is_copying


def _settings(scan: Rollout, thread: Thread, record: Record, payload: Payload) -> None:
    scan.model = scan.code(payload.model) or scan.model
    thread.effort = thread.effort or payload.effort or ""
    if payload.thread_settings:
        scan.service_tier = payload.thread_settings.service_tier or ""


def _task_started(scan: Rollout, thread: Thread, record: Record, payload: Payload) -> None:
    scan.pending, scan.task_has_turn, scan.input_time = None, False, record.timestamp
    thread.after_prompt = True
    _set_window(scan, payload.model_context_window)


def _task_complete(scan: Rollout, thread: Thread, record: Record, payload: Payload) -> None:
    """`/compact` is a task of its own, in which no other request is made."""
    if thread.newest and thread.newest.cause and not scan.task_has_turn:
        thread.newest.cause = MANUAL


def _set_window(scan: Rollout, shown_tokens: int | None) -> None:
    if shown_tokens:
        scan.shown_tokens, scan.window_tokens = shown_tokens, raw_window(shown_tokens)


def raw_window(shown_tokens: Any) -> Any:
    """The log gives 95% of it. This takes a number or a column."""
    return (100 * shown_tokens + _SHOWN_PERCENT - 1) // _SHOWN_PERCENT


def _message(scan: Rollout, thread: Thread, record: Record, payload: Payload) -> None:
    if payload.role == "assistant":
        _output(scan, thread, record, payload)
    elif payload.role == "user":
        # The client's own notes come as user messages too, but before the user's.
        thread.after_prompt, thread.message_bytes = True, _text_bytes(payload.content)
        scan.input_time = record.timestamp


def _text_bytes(content: msgspec.Raw) -> int:
    try:
        parts = msgspec.json.decode(content, type=list[Part])
    except ValueError:
        return len(content)
    return sum(len((part.text or "").encode()) for part in parts)


def _output(scan: Rollout, thread: Thread, record: Record, payload: Payload) -> None:
    """Usage can be logged after the results of the response's own tool calls, so it opens here."""
    if scan.pending is None:
        scan.pending = _new_call(scan, thread, record)
    scan.output_time = record.timestamp
    if payload.call_id:
        name = payload.name or payload.type or ""
        scan.tool_of_call[payload.call_id] = scan.texts.get(name) or scan.code(name)


def _new_call(scan: Rollout, thread: Thread, record: Record) -> Call:
    response_ms = time_ms(record.timestamp)
    call = Call(0, 0, scan.model, time_ms(scan.input_time) or response_ms, response_ms)
    thread.send(call)
    return call


def _result(scan: Rollout, thread: Thread, record: Record, payload: Payload) -> None:
    output = payload.output
    if isinstance(output, str):
        size_bytes = len(output) if output.isascii() else len(output.encode())
    else:
        parts = output if isinstance(output, list) else []
        size_bytes = sum(len((part.text or "").encode()) for part in parts)
    thread.unsent.append((scan.tool_of_call.pop(payload.call_id or "", 0), size_bytes))
    scan.input_time = record.timestamp


def _usage_record(scan: Rollout, thread: Thread, record: Record, payload: Payload) -> None:
    if payload.usage is None or payload.thread_id not in (thread.id, None):
        return
    key = key_of(payload.response_id or f"{thread.id} {record.timestamp} {scan.lines}")
    scan.recorded = payload.usage
    if thread.newest is None or thread.newest.key != key:
        _add(scan, thread, record, payload.usage, key, scan.code(payload.model))


def _token_count(scan: Rollout, thread: Thread, record: Record, payload: Payload) -> None:
    """The running total only tells a new request from a repeat: it can drop, or be inherited."""
    info = payload.info
    if info is None:
        return
    if info.model_context_window != scan.shown_tokens:
        _set_window(scan, info.model_context_window)
    usage, total = info.last_token_usage, info.total_token_usage
    is_new, scan.total = total is None or total != scan.total, total
    if not (is_new and usage and usage.input_tokens):
        return
    if usage != scan.recorded:
        key = key_of(f"{thread.id} {record.timestamp} {total and total.input_tokens}")
        _add(scan, thread, record, usage, key, 0)
    scan.recorded = None
    if info.last_usage_includes_reasoning and thread.newest:
        thread.newest.reasoning_tokens = 0


def _add(scan: Rollout, thread: Thread, record: Record, usage: Usage, key: int, model: int) -> None:
    call, scan.was_silent = scan.pending, scan.pending is None
    if call is None:
        call, scan.output_time = _new_call(scan, thread, record), record.timestamp
    read, written = usage.cached_input_tokens or 0, usage.cache_write_input_tokens or 0
    call.set_usage(usage.input_tokens, read, written, usage.output_tokens)
    call.reasoning_tokens = usage.reasoning_output_tokens or 0
    call.key, call.line, call.model = key, scan.lines, model or call.model
    call.version, call.window_tokens = scan.version, scan.window_tokens
    call.end_ms = time_ms(scan.output_time)
    if scan.service_tier:
        call.is_fast = scan.service_tier in ("priority", "fast")
        call.is_batch = scan.service_tier == "flex"
    thread.add(call)
    scan.context_before = scan.context_tokens
    scan.context_tokens = usage.input_tokens + usage.output_tokens
    scan.pending, scan.had_turn, scan.task_has_turn = None, scan.task_has_turn, True


def _compacted(scan: Rollout, thread: Thread, record: Record, payload: Payload) -> None:
    now_ms, text_bytes = time_ms(record.timestamp), len(payload.message)
    summary_bytes = text_bytes if text_bytes > _EMPTY_TEXT_BYTES else 0
    call = thread.newest
    if call is not None and _is_summary_call(scan, thread, call, payload, summary_bytes > 0):
        thread.take_back(call)
        scan.context_tokens, scan.task_has_turn = scan.context_before, scan.had_turn
    else:
        key = key_of(f"{thread.id} {record.timestamp} compacted")
        call = Call(key, scan.lines, scan.model, time_ms(scan.input_time) or now_ms, now_ms)
        call.version, call.window_tokens, call.is_estimated = scan.version, scan.window_tokens, 1
        if thread.newest:
            call.is_fast, call.is_batch = thread.newest.is_fast, thread.newest.is_batch
        thread.add(call)
    call.kind, call.cause, call.end_ms, call.summary_bytes = SUMMARY, AUTO, now_ms, summary_bytes
    call.tokens_before = (scan.context_tokens or scan.last_copied[0]) + thread.unsent_tokens()
    scan.pending, scan.input_time = None, record.timestamp


def _is_summary_call(
    scan: Rollout, thread: Thread, call: Call, compacted: Payload, has_text: bool
) -> bool:
    """The server's summary adds no item to the log, and a local one only its text."""
    if call.kind != TURN:
        return False
    if compacted.compaction_response_id:
        return call.key == key_of(compacted.compaction_response_id)
    is_latest = scan.task_has_turn and not thread.unsent
    return is_latest and (has_text or (scan.was_silent and scan.recorded is not None))


_Handler = Callable[[Rollout, Thread, Record, Payload], None]
_HANDLERS: dict[str | None, _Handler] = {
    **dict.fromkeys(("session_meta", "turn_context", "thread_settings_applied"), _settings),
    **dict.fromkeys(("reasoning", "function_call", "custom_tool_call", "web_search_call"), _output),
    **dict.fromkeys(("local_shell_call", "tool_search_call"), _output),
    **dict.fromkeys(("function_call_output", "custom_tool_call_output"), _result),
    "message": _message,
    "task_started": _task_started,
    "task_complete": _task_complete,
    "token_usage_record": _usage_record,
    "token_count": _token_count,
    "compacted": _compacted,
}


def _matters(line: Any) -> bool:
    payload = line.get("payload")
    kind = payload.get("type") if isinstance(payload, dict) else None
    return str(kind or line.get("type")) in _HANDLERS


_LINES = Lines(Record, _take, _matters)
