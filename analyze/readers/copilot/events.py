"""Stage 1: one session's events, line by line. docs/formats.md states the rules.

Every response gets a row. Where the events give no usage for it, `sources` looks elsewhere.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from ctxsim.analyze.readers.copilot.records import Data, Event, Usage
from ctxsim.analyze.readers.files import source_name
from ctxsim.analyze.readers.scanning import Scanned, key_of
from ctxsim.analyze.readers.threads import (
    AUTO,
    MANUAL,
    SUMMARY,
    TOTAL,
    TURN,
    Call,
    Lines,
    Scan,
    Thread,
    time_ms,
)
from ctxsim.simulate.terms import UNKNOWN_TYPE


class Agent(Struct, omit_defaults=True):
    """What the next lines need to know of one thread's earlier ones."""

    thread: int
    spawn_id: str = ""
    model: int = 0
    limit_tokens: int = 0
    input_ms: int = 0
    is_in_turn: bool = False
    awaits_response: bool = False  # a request is out
    # The compaction that is under way:
    compaction_ms: int = 0
    is_manual: bool = False
    next_count: int = 0  # the client's estimate of the prompt that it has just sent


class Log(Scan, omit_defaults=True):
    is_database: bool = False
    version: int = 0
    agents: dict[str, Agent] = field(default_factory=dict)  # the main one is ""
    caller_of: dict[str, str] = field(
        default_factory=dict
    )  # the agent that made each open tool call
    has_asked: bool = False  # for a response, whether or not one came
    totals: list[Call] = field(default_factory=list)  # by model, at the last shutdown
    shutdown_ms: int = 0
    charged_nano_cents: int = 0
    fixed_tokens: int = 0  # the main agent's system prompt and tools


def scan_file(file: Path, earlier: Log | None = None) -> Scanned[Log]:
    return _LINES.scan(file, earlier or Log(source_name(file)))


def _take(log: Log, event: Event) -> None:
    data = event.data
    if data is None or (handler := _HANDLERS.get(event.type)) is None:
        return
    if not log.threads:
        _open(log, event, data)
    name = event.agent_id or data.parent_tool_call_id or ""
    if event.type == "subagent.started":
        name = name or data.tool_call_id or ""
    agent = log.agents.get(name) or _spawn(log, name, event, data)
    handler(log, agent, log.threads[agent.thread], event, data)


def _open(log: Log, event: Event, data: Data) -> None:
    file = Path(log.source)
    session = data.session_id or (file.parent.name if file.stem == "events" else file.stem)
    log.threads.append(Thread(session, session, opened_ms=time_ms(event.timestamp)))
    log.agents[""] = Agent(0)


def _spawn(log: Log, name: str, event: Event, data: Data) -> Agent:
    main, spawn_id = log.threads[0], data.tool_call_id or ""
    parent = log.caller_of.get(spawn_id) or main.id
    thread = Thread(name, main.session, parent, data.agent_name or UNKNOWN_TYPE, main.directory)
    thread.branch, thread.opened_ms = main.branch, time_ms(event.timestamp)
    log.agents[name] = Agent(len(log.threads), spawn_id, input_ms=thread.opened_ms)
    log.threads.append(thread)
    return log.agents[name]


def _describe(log: Log, agent: Agent, thread: Thread, event: Event, data: Data) -> None:
    log.version = log.code(data.copilot_version) or log.version
    agent.model = log.code(data.new_model or data.model) or agent.model
    if data.context and not thread.directory:
        thread.directory, thread.branch = data.context.cwd or "", data.context.branch or ""


def _user_message(log: Log, agent: Agent, thread: Thread, event: Event, data: Data) -> None:
    thread.after_prompt, agent.input_ms = True, time_ms(event.timestamp)
    thread.message_bytes += len(data.content)


def _turn_start(log: Log, agent: Agent, thread: Thread, event: Event, data: Data) -> None:
    agent.input_ms, agent.is_in_turn, log.has_asked = time_ms(event.timestamp), True, True
    agent.awaits_response = True


def _turn_end(log: Log, agent: Agent, thread: Thread, event: Event, data: Data) -> None:
    agent.is_in_turn = agent.awaits_response = False


def _usage_record(log: Log, agent: Agent, thread: Thread, event: Event, data: Data) -> None:
    usage = data.usage
    if usage is None or usage.initiator == "compaction":
        return
    agent.limit_tokens = usage.max_prompt_tokens or agent.limit_tokens
    call = _response(log, agent, thread, event, usage.api_call_id, usage.model)
    set_usage(call, usage)
    set_times(call, time_ms(event.timestamp), usage)


def _assistant_message(log: Log, agent: Agent, thread: Thread, event: Event, data: Data) -> None:
    _response(log, agent, thread, event, data.api_call_id, data.model)
    for request in data.tool_requests or ():
        log.tool_of_call[request.tool_call_id] = log.code(request.name)
        log.caller_of[request.tool_call_id] = thread.id


def _response(
    log: Log, agent: Agent, thread: Thread, event: Event, name: str | None, model: str | None
) -> Call:
    """The row of this response, of which several events speak."""
    key, call, now_ms = (
        key_of(name or event.id or event.timestamp),
        thread.newest,
        time_ms(event.timestamp),
    )
    has_new_input = agent.awaits_response or thread.unsent or thread.after_prompt
    if call and call.kind == TURN and (call.key == key or not (name or has_new_input)):
        return call
    agent.model = log.code(model) or agent.model
    call = Call(key, log.lines, agent.model, agent.input_ms or now_ms, 0, now_ms, is_estimated=1)
    call.response_ms, call.version, call.window_tokens = (
        call.start_ms,
        log.version,
        agent.limit_tokens,
    )
    call.client_tokens, agent.next_count, agent.awaits_response = agent.next_count, 0, False
    thread.send(call)
    thread.add(call)
    return call


def set_usage(call: Call, usage: Usage) -> None:
    """Some versions log a summary's writes as 0, but itemise them in what they charged."""
    details = usage.copilot_usage and usage.copilot_usage.token_details
    itemised = {detail.token_type: detail.token_count for detail in details or ()}
    read = itemised.get("cache_read", usage.cache_read_tokens or 0)
    written = itemised.get("cache_write", usage.cache_write_tokens or 0)
    call.set_usage(usage.input_tokens or 0, read, written, usage.output_tokens or 0)


def set_times(call: Call, end_ms: int, usage: Usage) -> None:
    call.end_ms = end_ms
    if end_ms and usage.duration is not None:
        call.start_ms = max(end_ms - int(usage.duration), 1)
    call.response_ms = min(call.start_ms + int(usage.time_to_first_token_ms or 0), end_ms)


def _tool_result(log: Log, agent: Agent, thread: Thread, event: Event, data: Data) -> None:
    name, content = data.tool_call_id or "", (data.result and data.result.content) or ""
    log.caller_of.pop(name, None)
    thread.unsent.append((log.tool_of_call.pop(name, 0), len(content.encode())))
    agent.input_ms = time_ms(event.timestamp)
    metrics, call = data.tool_telemetry and data.tool_telemetry.metrics, thread.newest
    if metrics and call and call.kind == TURN:
        call.client_tokens = call.client_tokens or int(metrics.context_current_tokens or 0)
        call.window_tokens = call.window_tokens or int(metrics.context_token_limit or 0)


def _context_count(data: Data) -> int:
    parts = (data.system_tokens, data.conversation_tokens, data.tool_definitions_tokens)
    return sum(tokens or 0 for tokens in parts)


def _compaction_start(log: Log, agent: Agent, thread: Thread, event: Event, data: Data) -> None:
    agent.compaction_ms = time_ms(event.timestamp)
    agent.limit_tokens = data.token_limit or agent.limit_tokens
    agent.is_manual = data.trigger == "manual" if data.trigger else not agent.is_in_turn
    agent.next_count = _context_count(data) * agent.awaits_response


def _compaction_complete(log: Log, agent: Agent, thread: Thread, event: Event, data: Data) -> None:
    usage, now_ms = data.compaction_tokens_used, time_ms(event.timestamp)
    is_logged = bool(usage and usage.input_tokens)
    if not (data.success or is_logged):
        return
    model = log.code(usage.model if usage else None) or agent.model
    began_ms = agent.compaction_ms or now_ms
    call = Call(key_of(event.id or event.timestamp), log.lines, model, began_ms, began_ms, now_ms)
    call.kind, call.version, call.is_estimated = SUMMARY, log.version, 1
    call.window_tokens = data.token_limit or agent.limit_tokens
    if usage and is_logged:
        set_usage(call, usage)
        # It can wait a long while for the next turn to apply it.
        call.end_ms = min(began_ms + int(usage.duration or now_ms), now_ms)
    if data.success:
        is_manual = data.trigger == "manual" if data.trigger else agent.is_manual
        call.cause, call.summary_bytes = MANUAL if is_manual else AUTO, len(data.summary_content)
    thread.add(call)
    agent.compaction_ms, agent.is_manual = 0, False


def _checkpoint(log: Log, agent: Agent, thread: Thread, event: Event, data: Data) -> None:
    log.charged_nano_cents = int(data.total_nano_aiu or log.charged_nano_cents)


def _shutdown(log: Log, agent: Agent, thread: Thread, event: Event, data: Data) -> None:
    """Its totals run on over resumes, so the last one stands for all."""
    _checkpoint(log, agent, thread, event, data)
    log.shutdown_ms, log.totals = time_ms(event.timestamp), []
    for model, metrics in (data.model_metrics or {}).items():
        total = empty_total(log, thread, model)
        set_usage(total, metrics.usage)
        total.request_count = metrics.requests.count
        total.charged_nano_cents = int(metrics.total_nano_aiu or 0)
        log.totals.append(total)
    if (count := _context_count(data)) and thread.newest and thread.newest.kind == TURN:
        thread.newest.client_tokens = thread.newest.client_tokens or count
        log.fixed_tokens = count - (data.conversation_tokens or 0)


def empty_total(log: Log, thread: Thread, model: str = "") -> Call:
    key, opened_ms = key_of(f"{thread.session} {thread.id} {model} total"), thread.opened_ms
    end_ms = max(log.shutdown_ms, opened_ms)
    total = Call(key, log.lines, log.code(model), opened_ms, opened_ms, end_ms)
    total.kind, total.version = TOTAL, log.version
    return total


_Handler = Callable[[Log, Agent, Thread, Event, Data], None]
_HANDLERS: dict[str | None, _Handler] = {
    **dict.fromkeys(("session.start", "session.model_change", "subagent.started"), _describe),
    "user.message": _user_message,
    "assistant.turn_start": _turn_start,
    "assistant.turn_end": _turn_end,
    "session.usage_record": _usage_record,
    "assistant.message": _assistant_message,
    "tool.execution_complete": _tool_result,
    "session.compaction_start": _compaction_start,
    "session.compaction_complete": _compaction_complete,
    "session.usage_checkpoint": _checkpoint,
    "session.shutdown": _shutdown,
}


def _matters(line: Any) -> bool:
    return str(line.get("type")) in _HANDLERS


_LINES = Lines(Event, _take, _matters)
