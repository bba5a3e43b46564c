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

from ctxsim.analyze.inputs.paths import home_of
from ctxsim.analyze.readers import places
from ctxsim.analyze.readers.files import source_name
from ctxsim.analyze.readers.scanning import Scanned, scan_all

if TYPE_CHECKING:
    from ctxsim.analyze.readers.vscode.entries import Log as Scan
    from ctxsim.simulate.trace import Trace

_CHAT_SESSION = re.compile(
    r"[\\/](emptyWindowC|c)hatSessions[\\/][^\\/]+\.jsonl?$"
    r"|[\\/]copilot-chat[\\/][^\\/]+[\\/]sessions[\\/][^\\/]+$"
)
_TOO_LITTLE = (
    "a chat-session file holds too little to price or replay, since it has no tokens per request. "
    "In VS Code, set github.copilot.chat.agentDebugLog.fileLogging.enabled and give the debug log"
)
_TRACE_SUFFIX = "_VSGitHubCopilot_traces.jsonl"


def scan_type() -> type:
    """What decodes the logs is imported only once there is one to read."""
    from ctxsim.analyze.readers.vscode.entries import Log

    return Log


def default_folders(environ: Mapping[str, str]) -> list[Path]:
    home = home_of(environ)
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
    return places.begins_with(file, b'"ts":', b'"sid":', b'"spanId":')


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


def scan_file(file: Path, earlier: "Scan | None" = None) -> Scanned["Scan"]:
    from ctxsim.analyze.readers.vscode.entries import LINES, Log

    if cause := _why_not_read(file):
        return Scanned(Log(source_name(file), problems=[(0, cause)]), failure=cause)
    return LINES.scan(file, earlier or Log(source_name(file)))


def links(scan: "Scan") -> set[int]:
    return scan.links()


def read(files: Sequence[Path]) -> "Trace | None":
    scans = scan_all(scan_file, files)
    return assemble(scans) if any(scan.threads or scan.problems for scan in scans) else None


def assemble(scans: Iterable["Scan"]) -> "Trace":
    from ctxsim.analyze.readers.joining import joined
    from ctxsim.analyze.readers.vscode.entries import if_priceable

    return joined("vscode", [if_priceable(scan) for scan in scans])
