"""Stage 1: one debug log, line by line."""

import os
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from ctxsim.analyze.readers.copilot.records import Duration
from ctxsim.analyze.readers.scanning import key_of
from ctxsim.analyze.readers.threads import AUTO, SUMMARY, Call, Count, Lines, Scan, Thread

_NO_CACHE_COUNTS = "this debug log is from before VS Code logged cached tokens, so it has no price"
_LATEST_MS = 2**42


class _Attributes(Struct, gc=False, rename="camel"):
    model: str | None = None
    debug_name: str = ""
    input_tokens: Count = 0
    output_tokens: Count = 0
    cached_tokens: Count | None = None
    ttft: Duration = 0


class _Entry(Struct, gc=False, rename="camel"):
    type: str | None = None
    ts: float = 0
    dur: Duration = 0
    sid: str = ""
    span_id: str = ""
    attrs: _Attributes = field(default_factory=_Attributes)


class Log(Scan, omit_defaults=True):
    has_cache_counts: bool = False
    turn_starts_ms: list[int] = field(default_factory=list)  # the latest few


def if_priceable(scan: Log) -> Log:
    """With no cached tokens logged, every prompt would be priced as uncached."""
    if scan.has_cache_counts or sum(thread.count for thread in scan.threads) < 2:
        return scan
    return replace(scan, threads=[], problems=[(0, _NO_CACHE_COUNTS)])


def _take(scan: Log, entry: _Entry) -> None:
    if entry.type not in ("user_message", "llm_request"):
        return
    if not scan.threads:
        scan.threads.append(_thread_of(Path(scan.source), entry))
    if entry.type == "user_message":
        scan.threads[0].after_prompt = True
    elif entry.attrs.input_tokens:
        _add_request(scan, scan.threads[0], entry)


def _thread_of(file: Path, entry: _Entry) -> Thread:
    """A subagent, and a side request such as the title, has a file beside the session's."""
    name = entry.sid or file.stem
    if file.stem == "main" or not file.stem.endswith(f"-{name}"):
        return Thread(name, name, opened_ms=_start_ms(entry))
    session = Path(os.path.abspath(file)).parent.name  # noqa: PTH100
    agent_type = file.stem.removesuffix(f"-{name}").removeprefix("runSubagent-")
    return Thread(name, session, session, agent_type, opened_ms=_start_ms(entry))


def _start_ms(entry: _Entry) -> int:
    return int(entry.ts) if 0 < entry.ts < _LATEST_MS else 0


def _add_request(scan: Log, thread: Thread, entry: _Entry) -> None:
    usage, start_ms = entry.attrs, _start_ms(entry)
    key = key_of(f"{entry.sid} {entry.span_id} {start_ms}")
    times = (start_ms, start_ms + int(min(usage.ttft, entry.dur)), start_ms + int(entry.dur))
    call = Call(key, scan.lines, scan.code(usage.model), *times)
    call.set_usage(usage.input_tokens, usage.cached_tokens or 0, 0, usage.output_tokens)
    scan.has_cache_counts |= usage.cached_tokens is not None
    if usage.debug_name.startswith("summarizeConversationHistory"):
        call.kind, call.cause = SUMMARY, AUTO
        call.overlapped_turns = sum(began >= start_ms for began in scan.turn_starts_ms)
    elif usage.debug_name and "/" not in usage.debug_name and thread.agent_type == "main":
        call.kind = SUMMARY  # the turns are named like panel/editAgent
    else:
        thread.send(call)
        scan.turn_starts_ms = [*scan.turn_starts_ms[-50:], start_ms]
    thread.add(call)


LINES = Lines(_Entry, _take, lambda line: line.get("type") == "llm_request")
