"""Printed messages, gathered by session. A message that is in several files counts once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ctxsim.analyze.inputs.paths import content_of
from ctxsim.analyze.readers.claude.records import AgentCall, Block, Message, Usage, decode_or
from ctxsim.analyze.readers.claude.turns import result_size
from ctxsim.analyze.readers.claude.usage import Tokens, tokens_of
from ctxsim.analyze.readers.claude_output.events import AgentResult, Event, events_in
from ctxsim.analyze.readers.files import source_name, why_unread
from ctxsim.simulate.terms import MAIN

Problem = tuple[str, int, str]
_SPAWNING_TOOLS = ("Agent", "Task")


@dataclass(eq=False)
class Turn:
    name: str
    model: str
    usage: Usage
    start_ms: int
    end_ms: int
    source: str
    line: int
    boundary: Event | None = None
    """The compaction before it. A subagent's is not printed."""
    results: list[tuple[str, int]] = field(default_factory=list)
    """The tool and size in bytes of each result that it was the first to send."""

    @property
    def tokens(self) -> Tokens:
        return tokens_of(self.usage)

    @property
    def prompt_tokens(self) -> int:
        return sum(self.tokens[:-1])


@dataclass(eq=False)
class Thread:
    id: str
    agent_type: str = ""
    turns: dict[str, Turn] = field(default_factory=dict)
    last_ms: int = 0
    boundary: Event | None = None
    """One that no turn has followed yet."""
    results: list[tuple[str, int]] = field(default_factory=list)
    has_last_turn: bool = False


@dataclass
class Session:
    id: str
    source: str
    start: Event = field(default_factory=Event)
    threads: dict[str, Thread] = field(default_factory=dict)
    """By the tool call that started each; the main conversation is under ""."""
    results: list[Event] = field(default_factory=list)
    tool_of_call: dict[str | None, str] = field(default_factory=dict)
    seen: set[str] = field(default_factory=set)
    is_open: bool = False
    """Work has begun since the last result."""
    is_cut_short: bool = False
    """Work was done that no result accounts for."""

    def __post_init__(self) -> None:
        self.main = self.threads[""] = Thread(self.id, MAIN, has_last_turn=True)

    def is_new(self, event: Event) -> bool:
        if event.uuid in self.seen:
            return False
        self.seen.update(filter(None, [event.uuid]))
        return True

    def thread(self, call: str | None) -> Thread:
        return self.threads.setdefault(call or "", Thread(call or ""))


def read_sessions(files: Sequence[Path]) -> tuple[list[Session], list[Problem]]:
    sessions: dict[str, Session] = {}
    problems: list[Problem] = []
    for file in sorted(files):
        source = source_name(file)
        try:
            problems += _take_file(sessions, content_of(file), source)
        except OSError as error:
            problems.append((source, 0, why_unread(error)))
    return list(sessions.values()), problems


def _take_file(sessions: dict[str, Session], data: bytes, source: str) -> list[Problem]:
    problems, touched = [], {}
    for line, event in events_in(data):
        if event is None:
            problems.append((source, line, "not a valid message, or cut short"))
        elif name := event.session_id or (source if event.type == "result" else ""):
            if name not in sessions:
                sessions[name] = Session(name, source)
            touched[name] = sessions[name]
            _take(sessions[name], event, source, line)
    for session in touched.values():
        session.is_cut_short |= session.is_open or not session.results
    return problems


def _take(session: Session, event: Event, source: str, line: int) -> None:
    if event.type == "result":
        _take_result(session, event)
    elif not session.is_new(event):
        return
    elif event.subtype == "init":
        session.start, session.is_open = event, True
        session.main.last_ms = event.time_ms
    elif event.subtype == "compact_boundary":
        session.thread(event.parent_tool_use_id).boundary = event
    elif isinstance(event.message, Message):
        thread = session.thread(event.parent_tool_use_id)
        if thread is not session.main:
            thread.id = event.agent_id or thread.id
            thread.agent_type = event.subagent_type or thread.agent_type
        if event.type == "assistant":
            _take_response(session, thread, event.message, event.time_ms, source, line)
        else:
            thread.results += _tool_results(session, event.message)
            _take_agent_result(session, event, event.message, source, line)
        thread.last_ms = event.time_ms or thread.last_ms


def _take_result(session: Session, event: Event) -> None:
    """A crash reports 0, whatever it spent."""
    has_failed = event.is_error or event.subtype not in ("success", None)
    has_usage = any(any(usage.tokens()) for usage in (event.model_usage or {}).values())
    session.is_open = not event.total_cost_usd and (bool(has_failed) or not has_usage)
    if event not in session.results:
        session.results.append(event)


def _take_response(
    session: Session, thread: Thread, message: Message, time_ms: int, source: str, line: int
) -> None:
    for block in _blocks(message):
        if block.name:
            session.tool_of_call[block.id] = block.name
        if block.name in _SPAWNING_TOOLS and block.id:
            spawned = session.thread(block.id)
            spawned.agent_type = decode_or(block.input, AgentCall()).subagent_type or ""
    if message.usage is None or not any(tokens_of(message.usage)):
        return
    name, start_ms = str(message.id or f"{source}:{line}"), thread.last_ms or time_ms
    if name not in thread.turns:
        model, session.is_open = message.model or "", True
        _add(thread, Turn(name, model, message.usage, start_ms, time_ms, source, line))
    elif tokens_of(message.usage)[-1] > thread.turns[name].tokens[-1]:
        thread.turns[name].usage = message.usage


def _tool_results(session: Session, message: Message) -> list[tuple[str, int]]:
    return [
        (session.tool_of_call.get(block.tool_use_id, ""), result_size(block.content))
        for block in _blocks(message)
        if block.tool_use_id
    ]


def _blocks(message: Message) -> list[Block]:
    return message.content if isinstance(message.content, list) else []


def _take_agent_result(
    session: Session, event: Event, message: Message, source: str, line: int
) -> None:
    for block in _blocks(message):
        thread = session.threads.get(block.tool_use_id or "-")
        told = thread and decode_or(event.tool_use_result, AgentResult())
        if not (thread and told and told.usage):
            continue
        thread.id, thread.has_last_turn = told.agent_id or thread.id, True
        last = next(reversed(thread.turns.values()), None)
        if last and last.tokens[:-1] == tokens_of(told.usage)[:-1]:
            last.usage = told.usage
        elif model := told.resolved_model or (last and last.model):
            times_ms = (thread.last_ms or event.time_ms, event.time_ms)
            _add(
                thread,
                Turn(f"{block.tool_use_id} last", model, told.usage, *times_ms, source, line),
            )


def _add(thread: Thread, turn: Turn) -> None:
    turn.boundary, thread.boundary = thread.boundary, None
    turn.results, thread.results = thread.results, []
    thread.turns[turn.name] = turn
