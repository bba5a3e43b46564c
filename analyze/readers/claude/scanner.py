"""Stage 1: one file, line by line, into a `Scan`."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import deepcopy
from datetime import UTC
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from zlib import crc32

import msgspec
from msgspec.structs import astuple

from ctxsim.analyze.readers.claude import layout
from ctxsim.analyze.readers.claude.records import (
    DECODE_ERRORS,
    AgentCall,
    AgentFacts,
    Block,
    Came,
    CompactMetadata,
    Message,
    Record,
    ResultPart,
    Sent,
    Usage,
    decode_record,
    salvage,
)
from ctxsim.analyze.readers.claude.scan import (
    BOUNDARY,
    CALLS,
    RESULTS,
    SIDE_CALL,
    SUMMARY_CALL,
    TURN,
    Call,
    Scan,
    SentCall,
    Spawn,
    Thread,
    key_of,
)
from ctxsim.analyze.readers.claude.usage import NO_TOKENS, Tokens, add_call, tokens_of
from ctxsim.analyze.readers.files import source_name, why_unread

_BUFFER_BYTES = 1 << 18
_EARLIEST_MS, _LATEST_MS = 1_577_836_800_000, 4_102_444_800_000  # the years 2020 and 2100
_AGENT_TOOLS = ("Agent", "Task")
_MAX_REMEMBERED = 1000
_T = TypeVar("_T")


class Scanned(NamedTuple):
    whole: Scan
    """All that the file holds now."""
    settled: Scan
    """The scan to keep and go on from: without a last line that may still be half written."""


def scan_file(file: Path, earlier: Scan | None = None) -> Scanned:
    """Reads a file, or what it has gained since the `settled` scan given, which is used up."""
    scan = earlier or Scan(source_name(file), texts={"": 0}, workflow=layout.workflow_of(file))
    agent, tail, causes = layout.agent_of(file), b"", []
    try:
        with file.open("rb", buffering=_BUFFER_BYTES) as lines:
            lines.seek(scan.offset)
            tail = _Scanner(scan, agent).read(lines)
    except OSError as error:
        causes.append(why_unread(error))
    if not _read_meta(file, scan):
        causes.append("its meta.json could not be read")
    if not tail and not causes:
        return Scanned(scan, scan)
    whole = deepcopy(scan)
    _Scanner(whole, agent).read([tail + b"\n"])
    for cause in causes:
        whole.add_problem(0, cause)
    return Scanned(whole, scan)


def _read_meta(file: Path, scan: Scan) -> bool:
    if meta := layout.meta_file(file):
        try:
            facts = msgspec.json.decode(meta.read_text("utf-8-sig", "replace"), type=AgentFacts)
        except (OSError, *DECODE_ERRORS):
            return False
        scan.meta = Spawn(parent=facts.parent_agent_id or "", agent_type=facts.agent_type or "")
        scan.meta_spawn_id = facts.tool_use_id or ""
    return True


class _Response(msgspec.Struct, gc=False):
    """A response whose lines are still coming, with the usage of the one with the most output."""

    identity: tuple[object, ...]
    call: Call
    usage: Usage
    tokens: Tokens


class _Scanner:
    def __init__(self, scan: Scan, file_agent: str) -> None:
        self.scan, self.file_agent = scan, file_agent
        self.threads = {(thread.agent, thread.is_nested): thread for thread in scan.threads}
        self.open: dict[int, _Response] = {}
        self.line = b""

    def read(self, lines: Iterable[bytes]) -> bytes:
        """Takes in whole lines, and gives back a last one that has no end."""
        scan, handler_of = self.scan, _HANDLERS.get
        try:
            for line in lines:
                if line[-1] != 10:
                    return line
                scan.lines += 1
                scan.offset += len(line)
                self.line = line
                try:
                    record = decode_record(line)
                except DECODE_ERRORS:
                    self._salvage(line)
                else:
                    handler_of(record.type, _Scanner._other)(self, record)
            return b""
        finally:
            for index in list(self.open):
                self._close(index)

    def _salvage(self, line: bytes) -> None:
        records, cause = salvage(line)
        for record in records:
            _HANDLERS.get(record.type, _Scanner._other)(self, record)
        if cause:
            self.scan.add_problem(self.scan.lines, cause)

    # Whose line it is, and when it was written

    def _thread_of(self, record: Record) -> Thread:
        agent = self.file_agent
        if record.is_sidechain is not False:
            agent = record.agent_id or agent or self._inline_agent(record)
        thread = self.threads.get((agent, False)) or self._new_thread(agent, is_nested=False)
        if not thread.has_begun and record.uuid:
            thread.has_begun, thread.starts_midway = True, bool(record.parent_uuid)
        return thread

    def _new_thread(self, agent: str, *, is_nested: bool) -> Thread:
        thread = Thread(len(self.scan.threads), agent, is_nested)
        self.scan.threads.append(thread)
        self.threads[agent, is_nested] = thread
        return thread

    def _named_thread(self, agent: str, *, is_nested: bool) -> Thread:
        return self.threads.get((agent, is_nested)) or self._new_thread(agent, is_nested=is_nested)

    def _inline_agent(self, record: Record) -> str:
        """Early clients give a subagent no id, so it is named after the root of its chain."""
        if not record.is_sidechain:
            return ""
        known, uuid = self.scan.inline_agent_of, record.uuid or ""
        agent = known.get(record.parent_uuid or "-") or f"inline-{uuid[:13]}"
        _remember(known, uuid, agent)
        return agent

    def _time_ms(self, record: Record) -> int:
        """A line with no believable time takes that of the line before."""
        scan, time = self.scan, record.timestamp
        if time is not None:
            ms = round((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() * 1000)
            if _EARLIEST_MS <= ms < _LATEST_MS:
                scan.clock_ms = ms
                if not scan.opened_ms:
                    scan.opened_ms = ms
        return scan.clock_ms

    def _new_call(self, thread: Thread, record: Record, role: int, key: int, ms: int) -> Call:
        scan = self.scan
        thread.session = record.session_id or thread.session or self._session_by_file()
        thread.directory = thread.directory or record.cwd or ""
        thread.branch = record.git_branch or thread.branch
        forked_from = record.forked_from and record.forked_from.session_id
        payer = record.request_session_id or forked_from or thread.session
        return Call(
            thread=thread.index,
            session=scan.code(payer),
            model=0,
            version=scan.code(record.version),
            role=role,
            line=scan.lines,
            key=key,
            request_key=key,
            is_copy=payer != thread.session,
            start_ms=ms,
            response_ms=ms,
            end_ms=ms,
            after_prompt=thread.after_prompt,
        )

    def _session_by_file(self) -> str:
        file = Path(self.scan.source)
        folders = file.parent.parts
        return folders[folders.index("subagents") - 1] if "subagents" in folders else file.stem

    # Responses

    def _assistant(self, record: Record, thread: Thread | None = None) -> None:
        if self.scan.sent_calls and self._extends_call(record):
            return
        thread, message = thread or self._thread_of(record), record.message
        if record.api_error == "autocompact_thrashing":
            thread.is_thrashed = True
        if message is None:
            return
        if isinstance(message.content, list):
            for block in message.content:
                if block.type == "tool_use":
                    self._tool_use(thread, block)
        usage = message.usage
        if usage is None or message.model == "<synthetic>":
            return
        tokens = tokens_of(usage)
        if tokens == NO_TOKENS:
            return
        ms = thread.last_ms = self._time_ms(record)
        name = message.id or record.request_id or record.uuid or f"{ms} {self.scan.lines}"
        identity = (name, record.request_id, tokens[0], tokens[1], tokens[2] + tokens[3])
        response = self.open.get(thread.index)
        if response is None or response.identity != identity:
            self._close(thread.index)
            call = self._turn(thread, record, message, identity, ms)
            response = self.open[thread.index] = _Response(identity, call, usage, tokens)
        elif tokens[4] >= response.tokens[4]:
            response.usage, response.tokens = usage, tokens
        call = response.call
        if ms > call.end_ms:
            call.end_ms = ms
        if message.stop_reason:
            call.output_is_stub = False
        if message.diagnostics and message.diagnostics.cache_miss_reason:
            call.miss_cause = self.scan.code(message.diagnostics.cache_miss_reason.type)

    def _turn(
        self, thread: Thread, record: Record, message: Message, identity: tuple[Any, ...], ms: int
    ) -> Call:
        name, request_id, uncached, read, written = identity
        response_id = f"{name} {uncached} {read} {written}"
        call = self._new_call(thread, record, TURN, key_of(response_id), ms)
        call.model, call.output_is_stub = self.scan.code(message.model), True
        if request_id:
            response_id = f"{name} {request_id}"
            call.request_key = key_of(response_id)
        if response_id != thread.response_id:  # tool results can come between a response's lines
            thread.response_id = response_id
            self._begin_turn(thread, record, call)
        return call

    def _begin_turn(self, thread: Thread, record: Record, call: Call) -> None:
        start_ms = thread.input_ms
        if thread.sent_ms:
            sent_ms = thread.sent_ms.pop(record.request_ref or next(reversed(thread.sent_ms)), 0)
            start_ms, call.was_sent_here = sent_ms or start_ms, sent_ms > 0
        if 0 < start_ms < call.start_ms:
            call.start_ms = start_ms
        thread.input_ms, thread.after_prompt, thread.is_thrashed = 0, False, False
        thread.agent_type = thread.agent_type or record.attribution_agent or ""
        if record.effort is not None:
            thread.effort = str(record.effort)

    def _close(self, thread_index: int) -> None:
        if response := self.open.pop(thread_index, None):
            add_call(self.scan, response.call, response.usage, response.tokens)

    def _tool_use(self, thread: Thread, block: Block) -> None:
        call_id = block.id or ""
        _remember(self.scan.tool_of_call, call_id, block.name or "")
        if block.name in _AGENT_TOOLS and call_id not in self.scan.spawns:
            asked = _decode_or(block.input, AgentCall())
            self.scan.spawns[call_id] = Spawn(
                parent=thread.agent,
                agent_type=asked.subagent_type or "",
                prompt_key=key_of(asked.prompt or ""),
            )

    # What was sent

    def _user(self, record: Record, thread: Thread | None = None) -> None:
        if record.message is None or (self.scan.sent_calls and self._extends_call(record)):
            return
        thread = thread or self._thread_of(record)
        ms = thread.last_ms = self._time_ms(record)
        if ms > thread.input_ms:
            thread.input_ms = ms
        content, is_result = record.message.content, False
        if isinstance(content, list):
            for block in content:
                if block.type == "tool_result":
                    is_result = True
                    self._tool_result(thread, record, block)
        if is_result:
            return
        if record.is_compact_summary:
            self._summary(thread, _text_of(content))
        elif not record.is_meta:
            self._prompt(thread, content)

    def _prompt(self, thread: Thread, content: str | list[Block] | None) -> None:
        thread.after_prompt = True
        if not thread.response_id:
            text = _text_of(content)
            thread.first_message_bytes += _size(text)
            if thread.agent:
                thread.first_message_key = key_of(text)

    def _tool_result(self, thread: Thread, record: Record, block: Block) -> None:
        scan, call_id = self.scan, block.tool_use_id or ""
        tool = scan.code(scan.tool_of_call.pop(call_id, ""))
        size = _result_size(block.content)
        scan.results += RESULTS.pack(thread.index, scan.lines, crc32(call_id.encode()), tool, size)
        if not tool or call_id in scan.spawns:
            facts = _decode_or(record.tool_use_result, AgentFacts())
            if facts.agent_id:
                spawn = scan.spawns.setdefault(call_id, Spawn(parent=thread.agent))
                spawn.agent, spawn.agent_type = facts.agent_id, facts.agent_type or spawn.agent_type

    def _request(self, record: Record) -> None:
        thread = self._thread_of(record)
        _remember(thread.sent_ms, record.id or "", self._time_ms(record))
        if not thread.first_request_line:
            thread.first_request_line, thread.shape = self.scan.lines, record.shape_hash or ""

    def _request_content(self, record: Record) -> None:
        thread = self._thread_of(record)
        if thread.first_request_line:
            return
        if record.type == "api-request-shape":
            thread.shape_bytes = len(self.line)
        else:
            thread.blob_bytes += len(self.line)

    # Compactions

    def _system(self, record: Record, thread: Thread | None = None) -> None:
        if record.subtype != "compact_boundary":
            return self._other(record) if thread is None else None
        thread, ms = thread or self._thread_of(record), self._time_ms(record)
        self._close(thread.index)
        name = record.uuid or f"{ms} {thread.agent}"
        call = self._new_call(thread, record, BOUNDARY, key_of(f"boundary {name}"), ms)
        facts = record.compact_metadata or CompactMetadata()
        began_ms = ms - round(facts.duration_ms) if facts.duration_ms else thread.last_ms
        call.start_ms = min(began_ms, ms) if began_ms > 0 else ms
        call.is_manual, call.tokens_before = facts.trigger == "manual", facts.pre_tokens or 0
        call.kept_last_step = bool(facts.preserved_segment or facts.preserved_messages)
        self.scan.calls += CALLS.pack(*astuple(call))
        thread.boundary, thread.input_ms, thread.last_ms = call, ms, ms
        return None

    def _summary(self, thread: Thread, text: str) -> None:
        """Adds the boundary again, now with its size, so that no row is ever rewritten."""
        if thread.boundary is not None:
            thread.boundary.summary_bytes = _size(text)
            self.scan.calls += CALLS.pack(*astuple(thread.boundary))
            thread.boundary = None
        elif not thread.response_id:
            thread.starts_midway = True

    def _attachment(self, record: Record) -> None:
        attachment = record.attachment
        if attachment is None or attachment.type != "model_call":
            self._other(record)
        elif attachment.sent is not None:
            self._call_sent(record, attachment.sent)
        elif attachment.came is not None:
            role = SUMMARY_CALL if attachment.source == "compact" else SIDE_CALL
            self._call_came(record, attachment.came, role)

    def _call_sent(self, record: Record, sent: Sent) -> None:
        runs = (sent.origin and sent.origin.runs) or []
        agent = runs[0].agent_id if runs and runs[0].agent_id != record.agent_id else None
        call = SentCall(agent or "", sent.model or "", self._time_ms(record))
        _remember(self.scan.sent_calls, record.uuid or "", call)

    def _extends_call(self, record: Record) -> bool:
        """The lines of one logged call form a chain, and calls of several agents overlap."""
        waiting = self.scan.sent_calls
        if sent := waiting.pop(record.parent_uuid or "", None):
            waiting[record.uuid or ""] = sent
        return sent is not None

    def _call_came(self, record: Record, came: Came, role: int) -> None:
        ms = self._time_ms(record)
        sent = self.scan.sent_calls.pop(record.parent_uuid or "", SentCall("", "", ms))
        if came.usage is None or (tokens := tokens_of(came.usage)) == NO_TOKENS:
            return
        key = key_of(f"call {came.request_id or record.uuid or ms} {tokens}")
        call = self._new_call(self._named_thread(sent.agent, is_nested=True), record, role, key, ms)
        call.model, call.start_ms = self.scan.code(sent.model), min(sent.start_ms, ms)
        add_call(self.scan, call, came.usage, tokens)

    # The rest

    def _progress(self, record: Record) -> None:
        data = record.data
        if data is None or not isinstance(data.message, Record):
            return self._other(record)
        inner, spawn_id = data.message, record.parent_tool_use_id or ""
        thread = self._named_thread(data.agent_id or spawn_id or "nested", is_nested=True)
        if not thread.has_begun:
            thread.has_begun, thread.spawn_id = True, spawn_id
            self.scan.spawns.setdefault(spawn_id, Spawn(parent=self._thread_of(record).agent))
        inner.session_id, inner.forked_from = record.session_id, record.forked_from
        inner.cwd, inner.git_branch, inner.version = record.cwd, record.git_branch, record.version
        inner.timestamp = inner.timestamp or record.timestamp
        if inner.type == "assistant":
            self._assistant(inner, thread)
        elif inner.type == "user":
            self._user(inner, thread)
        elif inner.type == "system":
            self._system(inner, thread)
        return None

    def _cost_state(self, record: Record) -> None:
        if record.total_cost_usd is not None:
            session = record.session_id or self._session_by_file()
            self.scan.client_totals[session] = record.total_cost_usd

    def _other(self, record: Record) -> None:
        """A line of no use in itself can still open the file, or be a link in a chain."""
        if not self.scan.opened_ms:
            self._time_ms(record)
        if record.uuid and record.session_id:
            self._thread_of(record)
            if self.scan.sent_calls:
                self._extends_call(record)


_HANDLERS: dict[str | None, Callable[[_Scanner, Record], None]] = {
    "assistant": _Scanner._assistant,
    "user": _Scanner._user,
    "system": _Scanner._system,
    "progress": _Scanner._progress,
    "attachment": _Scanner._attachment,
    "api-request": _Scanner._request,
    "api-request-shape": _Scanner._request_content,
    "api-request-blob": _Scanner._request_content,
    "cost-state": _Scanner._cost_state,
}


def _remember(memory: dict[str, _T], key: str, value: _T) -> None:
    memory[key] = value
    if len(memory) > _MAX_REMEMBERED:
        del memory[next(iter(memory))]


def _decode_or(raw: msgspec.Raw, default: _T) -> _T:
    with suppress(*DECODE_ERRORS):
        return msgspec.json.decode(bytes(raw).decode(errors="replace"), type=type(default))
    return default


def _text_of(content: str | list[Block] | None) -> str:
    if isinstance(content, list):
        return "".join(_decode_or(block.text, "") for block in content)
    return content or ""


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def _result_size(content: str | list[ResultPart] | ResultPart | None) -> int:
    """Of its text. An image's base64 says nothing of its tokens."""
    if isinstance(content, str):
        return _size(content)
    return sum(_size(part.text or "") for part in content) if isinstance(content, list) else 0
