"""Where Claude Code puts its files.

projects/<project>/<session>.jsonl
projects/<project>/agent-<id>.jsonl                          (clients around 2.0.60)
projects/<project>/<session>/subagents/**/agent-<id>.jsonl   (and agent-<id>.meta.json)
projects/<project>/<session>/subagents/model-calls/calls.jsonl.record
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from ctxsim.analyze.inputs.paths import home_of
from ctxsim.analyze.readers.batches import MAX_LINE_BYTES
from ctxsim.analyze.readers.claude.records import salvage

CALL_LOG = "calls.jsonl.record"
_NOT_TRANSCRIPTS = frozenset({"history.jsonl", "ledger.jsonl"})

# Unlike pathlib's, these answer False for a path that may not be looked at.
_is_file, _is_folder = os.path.isfile, os.path.isdir


def default_folders(environ: Mapping[str, str]) -> list[Path]:
    """CLAUDE_CONFIG_DIR replaces the usual places, as it does for the client."""
    home = home_of(environ)
    setting = environ.get("CLAUDE_CONFIG_DIR", "")
    names = [setting] if _is_folder(setting) else [name.strip() for name in setting.split(",")]
    folders = [home / name[2:] if name[:2] == "~/" else Path(name) for name in names if name]
    usual = [home / ".claude", Path(environ.get("XDG_CONFIG_HOME") or home / ".config") / "claude"]
    return [f if f.name == "projects" else f / "projects" for f in folders or usual]


def claims(file: Path) -> bool:
    name = file.name.lower()
    if name.startswith("._"):  # the resource forks that macOS leaves in archives
        return False
    return name == CALL_LOG or (name.endswith(".jsonl") and name not in _NOT_TRANSCRIPTS)


def companions(paths: Sequence[Path]) -> list[Path]:
    """A session's file or folder brings the other, and the subagents that lie beside them."""
    named = [path.resolve() if path.name in ("", "..") else path for path in paths]
    files = {Path(f"{path}.jsonl") if _is_folder(path) else path for path in named}
    sessions = {f for f in files if f.suffix and not f.name.startswith("agent-") and _is_file(f)}
    folders = [file.with_suffix("") / "subagents" for file in sessions]
    beside = [
        file
        for project in {file.parent for file in sessions}
        for file in project.glob("agent-*.jsonl")
        if project / f"{_session_of(file)}.jsonl" in sessions
    ]
    return [*sessions, *filter(_is_folder, folders), *beside]


def borrowed_call_logs(files: Sequence[Path]) -> set[Path]:
    """The call logs of sessions of which only some subagents were asked for."""
    asked = set(map(os.path.abspath, files))
    borrowed = set()
    for folder in filter(None, map(_subagents_folder, set(map(os.path.dirname, files)))):
        log = folder / "model-calls" / CALL_LOG
        transcript = f"{os.path.abspath(folder / '..')}.jsonl"  # noqa: PTH100
        is_orphan = os.path.abspath(log) in asked and not _is_file(transcript)  # noqa: PTH100
        if transcript not in asked and not is_orphan and _is_file(log):
            borrowed.add(log)
    return borrowed


def names_in(source: str) -> tuple[str, str, str]:
    """The session, subagent and workflow run that a file's path names. "" for none."""
    *folders, name = os.path.abspath(source).split(os.sep)  # noqa: PTH100, PTH206
    stem = name.rpartition(".")[0] or name
    agent = stem.removeprefix("agent-") if stem.startswith("agent-") else ""
    if "subagents" not in folders:
        return stem, agent, ""
    above = folders[::-1].index("subagents")
    session, _, *below = folders[-above - 2 :]
    return session, agent, below[1] if below[:1] == ["workflows"] and below[1:] else ""


def sidecar(source: str) -> str | None:
    is_agent = source.rpartition(os.sep)[2].startswith("agent-")
    return f"{source.rpartition('.')[0]}.meta.json" if is_agent else None


def meta_file(file: Path) -> Path | None:
    meta = sidecar(str(file))
    return Path(meta) if meta and _is_file(meta) else None


def _subagents_folder(folder: str) -> Path | None:
    """The nearest one that holds this folder, spelled as the user spelled it if they did."""
    for spelling in (folder, os.path.abspath(folder)):  # noqa: PTH100
        above, found, _ = f"{os.sep}{spelling}{os.sep}".rpartition(f"{os.sep}subagents{os.sep}")
        if found:
            return Path(f"{above}{found}"[1:])
    return None


def _session_of(file: Path) -> str:
    """The session that a file's first record names, or "" if it cannot be told."""
    if not _is_file(file):
        return ""
    try:
        with file.open("rb") as lines:
            records, _ = salvage(lines.readline(MAX_LINE_BYTES))
    except OSError:
        return ""
    return next((record.session_id or "" for record in records), "")
