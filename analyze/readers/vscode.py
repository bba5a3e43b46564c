"""The debug log of Copilot Chat in VS Code. This module is both a `Reader` and a `Scanner`.

    <workspace storage>/<workspace>/GitHub.copilot-chat/debug-logs/<session>/main.jsonl
    <workspace storage>/<workspace>/GitHub.copilot-chat/debug-logs/<session>/<label>-<id>.jsonl

It also claims the editors' other files, to say why they are not read.
"""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field
from msgspec.structs import replace

from ctxsim.analyze.readers import threads
from ctxsim.analyze.readers.copilot.records import Duration
from ctxsim.analyze.readers.files import source_name
from ctxsim.analyze.readers.scanning import Scanned, key_of, scan_all
from ctxsim.analyze.readers.threads import AUTO, SUMMARY, Call, Count, Lines, Thread, links

if TYPE_CHECKING:
    from ctxsim.simulate.trace import Trace

__all__ = ["links"]

_CHAT_SESSION = re.compile(
    r"[\\/](emptyWindowC|c)hatSessions[\\/][^\\/]+\.jsonl?$"
    r"|[\\/]copilot-chat[\\/][^\\/]+[\\/]sessions[\\/][^\\/]+$"
)
_TOO_LITTLE = (
    "a chat-session file holds too little to price or replay, since it has no tokens per request. "
    "In VS Code, set github.copilot.chat.agentDebugLog.fileLogging.enabled and give the debug log"
)
_TRACE_SUFFIX = "_VSGitHubCopilot_traces.jsonl"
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


class Scan(threads.Scan, omit_defaults=True):
    has_cache_counts: bool = False
    turn_starts_ms: list[int] = field(default_factory=list)  # the latest few


def default_folders(environ: Mapping[str, str]) -> list[Path]:
    home = threads.home_of(environ)
    settings = {
        "win32": environ.get("APPDATA") or home / "AppData" / "Roaming",
        "darwin": home / "Library" / "Application Support",
    }.get(sys.platform, environ.get("XDG_CONFIG_HOME") or home / ".config")
    editors = [
        Path(settings, "Code"),
        Path(settings, "Code - Insiders"),
        home / ".vscode-server/data",
    ]
    logs = "User/workspaceStorage/*/GitHub.copilot-chat/debug-logs"
    return sorted(folder for editor in editors for folder in editor.glob(logs))


def claims(file: Path) -> bool:
    if _why_not_read(file):
        return True
    if file.parent.parent.name == "debug-logs":
        return file.suffix == ".jsonl"
    return threads.begins_with(file, b'"ts":', b'"sid":', b'"spanId":')


def _why_not_read(file: Path) -> str:
    if file.name.endswith(_TRACE_SUFFIX):
        return "Visual Studio's trace files are not supported"
    is_chat = "essions" in file.parent.name and _CHAT_SESSION.search(f"/{file}")
    return _TOO_LITTLE if is_chat else ""


def companions(paths: Sequence[Path]) -> list[Path]:
    """A session's main log brings those of its subagents."""
    places = (Path(os.path.abspath(path)) for path in paths if path.name == "main.jsonl")  # noqa: PTH100
    return [place.parent for place in places if place.parent.parent.name == "debug-logs"]


def sidecar(source: str) -> None:
    return None


def scan_file(file: Path, earlier: Scan | None = None) -> Scanned[Scan]:
    if cause := _why_not_read(file):
        return Scanned(Scan(source_name(file), problems=[(0, cause)]), failure=cause)
    return _LINES.scan(file, earlier or Scan(source_name(file)))


def read(files: Sequence[Path]) -> "Trace | None":
    scans = scan_all(scan_file, files)
    return assemble(scans) if any(scan.threads or scan.problems for scan in scans) else None


def assemble(scans: Iterable[Scan]) -> "Trace":
    from ctxsim.analyze.readers.joining import joined

    return joined("vscode", [_if_priceable(scan) for scan in scans])


def _if_priceable(scan: Scan) -> Scan:
    """With no cached tokens logged, every prompt would be priced as uncached."""
    if scan.has_cache_counts or sum(thread.count for thread in scan.threads) < 2:
        return scan
    return replace(scan, threads=[], problems=[(0, _NO_CACHE_COUNTS)])


def _take(scan: Scan, entry: _Entry) -> None:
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


def _add_request(scan: Scan, thread: Thread, entry: _Entry) -> None:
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


_LINES = Lines(_Entry, _take, lambda line: line.get("type") == "llm_request")
