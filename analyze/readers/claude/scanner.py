"""Stage 1: one file, line by line, into a `Scan`."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from pathlib import Path

import msgspec

from ctxsim.analyze.inputs.paths import content_of
from ctxsim.analyze.readers.batches import Chunks, WholeLines
from ctxsim.analyze.readers.claude import compactions, layout, turns
from ctxsim.analyze.readers.claude.reading import Reading
from ctxsim.analyze.readers.claude.records import (
    DECODE_ERRORS,
    AgentFacts,
    Record,
    decode_record,
    salvage,
)
from ctxsim.analyze.readers.claude.scan import Scan, Spawn, Thread
from ctxsim.analyze.readers.files import opened_at, source_name, why_unread
from ctxsim.analyze.readers.scanning import Scanned


def scan_file(file: Path, earlier: Scan | None = None) -> Scanned[Scan]:
    """Reads a file, or what it has gained since the `settled` scan given, which is used up."""
    scan = earlier or _new_scan(source_name(file))
    try:
        with opened_at(file, scan.offset) as content:
            tail = _read_lines(scan, chunks := Chunks(content))
    except OSError as error:
        scan.add_problem(0, why_unread(error))
        return Scanned(scan, failure=why_unread(error))
    fingerprint = None if scan.offset else chunks.fingerprint()
    scan.offset += chunks.size_bytes - len(tail)
    lacks_meta = bool(scan.agent) and not _read_meta(file, scan)
    if not tail and not lacks_meta:
        return Scanned(scan, scan, fingerprint=fingerprint)
    whole = deepcopy(scan)
    _read_lines(whole, [tail + b"\n"])
    if lacks_meta:
        whole.add_problem(0, "its meta.json could not be read")
    return Scanned(whole, scan, fingerprint=fingerprint)


def _new_scan(source: str) -> Scan:
    session, agent, workflow = layout.names_in(source)
    return Scan(source, session, agent, workflow, texts={"": 0})


def _read_meta(file: Path, scan: Scan) -> bool:
    scan.meta, scan.meta_spawn_id = None, ""
    if meta := layout.meta_file(file):
        try:
            facts = msgspec.json.decode(
                content_of(meta).decode("utf-8-sig", "replace"), type=AgentFacts
            )
        except (OSError, *DECODE_ERRORS):
            return False
        scan.meta = Spawn(parent=facts.parent_agent_id or "", agent_type=facts.agent_type or "")
        scan.meta_spawn_id = facts.tool_use_id or ""
    return True


def _read_lines(scan: Scan, chunks: Iterable[bytes]) -> bytes:
    """Takes in whole lines, and gives back a last one that has no end."""
    reading, lines = Reading(scan), WholeLines(chunks, decode_record)
    try:
        _take_all(reading, enumerate(lines, scan.lines + 1))
    finally:  # what came before a read error still counts
        scan.lines = reading.line
        for thread in scan.threads:
            turns.close_response(reading, thread)
    return lines.tail


def _take_all(reading: Reading, lines: Iterable[tuple[int, Record | bytes]]) -> None:
    """This runs half a million times per GB, so it makes no call that it can avoid."""
    scan, handler_of, sidechain_of = reading.scan, _HANDLERS.get, reading.sidechains.get
    for number, record in lines:
        reading.line = number
        if not isinstance(record, Record):
            _salvage(reading, record)
            continue
        if not scan.opened_ms:
            reading.time_ms(record)
        if scan.sent_calls and compactions.extends_call(scan, record):
            continue
        handler = handler_of(record.type)
        if handler is None and not (record.uuid and record.session_id):
            continue
        # Even a line of no other use can open a thread or be a link in its chain.
        thread = reading.main if record.is_sidechain is False else sidechain_of(record.agent_id)
        if thread is None:
            thread = reading.thread_of(record)
        if handler is not None:
            handler(reading, thread, record)


def _salvage(reading: Reading, line: bytes) -> None:
    records, cause = salvage(line)
    _take_all(reading, [(reading.line, record) for record in records])
    if cause:
        reading.scan.add_problem(reading.line, cause)


def _progress(reading: Reading, parent: Thread, record: Record) -> None:
    """Unwraps a subagent's line."""
    data = record.data
    if data is None or not isinstance(inner := data.message, Record):
        return
    spawn_id = record.parent_tool_use_id or ""
    thread = reading.thread_named(data.agent_id or spawn_id or "nested", is_nested=True)
    if not thread.has_begun:
        thread.has_begun, thread.spawn_id = True, spawn_id
        reading.scan.spawns.setdefault(spawn_id, Spawn(parent=parent.agent))
    inner.session_id, inner.forked_from = record.session_id, record.forked_from
    inner.cwd, inner.git_branch, inner.version = record.cwd, record.git_branch, record.version
    inner.timestamp = inner.timestamp or record.timestamp
    if handler := _HANDLERS.get(inner.type):
        handler(reading, thread, inner)


def _cost_state(reading: Reading, thread: Thread, record: Record) -> None:
    if record.total_cost_usd is not None:
        session = record.session_id or reading.scan.session
        reading.scan.client_totals[session] = record.total_cost_usd


def _route(reading: Reading, thread: Thread, record: Record) -> None:
    reading.scan.uses_api_key = record.credential == "key"


_HANDLERS: dict[str | None, Callable[[Reading, Thread, Record], None]] = {
    "assistant": turns.take_response,
    "user": turns.take_input,
    "api-request": turns.take_request,
    "api-request-shape": turns.take_shape,
    "api-request-blob": turns.take_blob,
    "system": compactions.take_boundary,
    "attachment": compactions.take_model_call,
    "progress": _progress,
    "cost-state": _cost_state,
    "api-request-route": _route,
}
