"""A scan in progress: whose line this is, and when it was written."""

from datetime import UTC, datetime, timedelta
from typing import TypeVar

from msgspec import Struct

from ctxsim.analyze.readers.claude.records import Record, Usage
from ctxsim.analyze.readers.claude.scan import Call, Scan, Thread
from ctxsim.analyze.readers.claude.usage import Tokens
from ctxsim.analyze.readers.scanning import EARLIEST_MS, LATEST_MS

_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
_MAX_REMEMBERED = 1000
_T = TypeVar("_T")


class Response(Struct, gc=False):
    """A response whose lines are still coming, with the usage of the one with the most output."""

    identity: tuple[object, ...]  # its ids and its prompt's counts
    call: Call
    usage: Usage
    tokens: Tokens


class Reading:
    __slots__ = ("_threads", "line", "main", "responses", "scan", "sidechains")

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self.responses: dict[int, Response] = {}  # by thread
        self.line = scan.lines
        # Once threads have begun, their lines need not go through `thread_of`:
        self.main: Thread | None = None  # that of lines that are no sidechain
        self.sidechains: dict[str | None, Thread] = {}  # by agent id
        self._threads = {(thread.agent, thread.is_nested): thread for thread in scan.threads}

    def thread_of(self, record: Record) -> Thread:
        agent = self.scan.agent
        if record.is_sidechain is not False:
            agent = record.agent_id or agent or self._inline_agent(record)
        thread = self._threads.get((agent, False)) or self.thread_named(agent, is_nested=False)
        if not thread.has_begun and record.uuid:
            thread.has_begun, thread.starts_midway = True, bool(record.parent_uuid)
        if thread.has_begun and record.is_sidechain is False:
            self.main = thread
        elif thread.has_begun and record.agent_id:
            self.sidechains[record.agent_id] = thread
        return thread

    def thread_named(self, agent: str, *, is_nested: bool) -> Thread:
        thread = self._threads.get((agent, is_nested))
        if thread is None:
            thread = Thread(len(self.scan.threads), agent, is_nested)
            self._threads[agent, is_nested] = thread
            self.scan.threads.append(thread)
        return thread

    def _inline_agent(self, record: Record) -> str:
        """Early clients give a subagent no id, so it is named after the root of its chain."""
        if not record.is_sidechain:
            return ""
        known, uuid = self.scan.inline_agent_of, record.uuid or ""
        agent = known.get(record.parent_uuid or "-") or f"inline-{uuid}"
        remember(known, uuid, agent)
        return agent

    def time_ms(self, record: Record) -> int:
        """A line with no believable time takes the last one read."""
        scan, time = self.scan, record.timestamp
        if time is not None:
            ms = ((time if time.tzinfo else time.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND
            if EARLIEST_MS <= ms < LATEST_MS:
                scan.clock_ms = ms
                if not scan.opened_ms:
                    scan.opened_ms = ms
        return scan.clock_ms

    def new_call(self, thread: Thread, record: Record, role: int, key: int, ms: int) -> Call:
        scan = self.scan
        session = thread.session = record.session_id or thread.session or scan.session
        thread.directory = thread.directory or record.cwd or ""
        thread.branch = record.git_branch or thread.branch
        forked_from = record.forked_from and record.forked_from.session_id
        payer = record.request_session_id or forked_from or session
        return Call(
            thread=thread.index,
            session=scan.code(payer),
            version=scan.code(record.version),
            role=role,
            line=self.line,
            key=key,
            request_key=key,
            is_copy=payer != session,
            start_ms=ms,
            response_ms=ms,
            end_ms=ms,
            after_prompt=thread.after_prompt,
        )


def remember(memory: dict[str, _T], key: str, value: _T) -> None:
    """Forgets the oldest entry when full, so that questions never answered do not pile up."""
    memory[key] = value
    if len(memory) > _MAX_REMEMBERED:
        del memory[next(iter(memory))]
