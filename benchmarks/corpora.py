"""Claude Code folders of any size, made by copying transcripts with fresh ids."""

import json
import re
import shutil
import tarfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

MB = 10**6
BYTES = {
    "session": 0,
    "5mb": 5 * MB,
    "50mb": 50 * MB,
    "1gb": 1_000 * MB,
    "10gb": 10_000 * MB,
    "many-files": 300 * MB,
    "one-file": 600 * MB,
    "50mb-file": 50 * MB,
    "recorded-5mb": 5 * MB,
    "recorded-1gb": 1_000 * MB,
    "recorded-10gb": 10_000 * MB,
}
"""About how much each corpus holds.

The `recorded` ones are our recordings of the current client, which has longer lines, more
subagents and more compactions than the public transcripts. They are spread over a year, with
many projects, agent types and client versions.
"""

_RECORDINGS = Path(__file__).parent.parent / "fixtures" / "recordings.tar.xz"
_DAY = re.compile(rb'(?<="timestamp":")\d{4}-\d\d-\d\d')
_AGENT_TYPE = re.compile(rb'("(?:agentType|attributionAgent|subagent_type)":"[^"]*)')
_DAY_MARK, _FIRST_DAY, _DAYS, _PROJECTS = b"@#-#@", date(2027, 1, 1), 365, 40
_TYPE_MARK, _TEAMS, _VERSIONS = b"@#+#@", 8, 97

_SMALL_FILE_BYTES = 40_000
_MARK = b"@#@#"  # becomes the copy's number
_UUID = rb"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{8}"
_AGENT = rb'(?:agentId":"(?!model-calls)|agentId: |agent-a)[\w-]+'
_ID = re.compile(rb"(%s)[0-9a-f]{4}|((?:msg|req|toolu)_\w{8,}|%s)" % (_UUID, _AGENT))
_SESSION = re.compile(rb'(?<="sessionId":")[^"]*')


@dataclass(frozen=True)
class Corpus:
    home: Path
    """A home folder with the transcripts in .claude/projects."""
    totals: dict[str, int]
    """What a report must give, by its JSON keys."""

    @property
    def projects(self) -> Path:
        return self.home / ".claude" / "projects"


def corpus(size: str, source: Path, scratch: Path) -> Corpus:
    home = scratch / "corpora" / size
    done = home / "totals.json"
    if not done.exists():
        shutil.rmtree(home, ignore_errors=True)
        target = Corpus(home, {}).projects
        if size.startswith("recorded-"):
            totals = _build_from_recordings(BYTES[size], target)
        else:
            totals = _build(size, source / "projects", target)
        done.write_text(json.dumps(totals))
    return Corpus(home, json.loads(done.read_text()))


def _build(size: str, source: Path, target: Path) -> dict[str, int]:
    files = _chosen(size, sorted(source.rglob("*.jsonl")))
    copies = max(1, round(BYTES[size] / sum(map(_bytes_of, files))))
    for file in files:
        name, text = _marked(bytes(file.relative_to(source))), _marked(file.read_bytes())
        if size.endswith("-file"):
            name, text = name.replace(_MARK, b"0000"), _SESSION.sub(file.stem.encode(), text)
        for copy in range(copies):
            path = target / name.replace(_MARK, b"%04x" % copy).decode()
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as out:
                out.write(text.replace(_MARK, b"%04x" % copy))
    return {name: total * copies for name, total in _totals(files).items()}


def _build_from_recordings(size_bytes: int, target: Path) -> Counter[str]:
    totals: Counter[str] = Counter()
    for copy, (files, recording_totals) in enumerate(cycle(_recordings())):
        day = (_FIRST_DAY + timedelta(copy % _DAYS)).isoformat().encode()
        number, project = b"%04x" % copy, b"project%d" % (copy % _PROJECTS)
        team, version = b"-%d" % (copy % _TEAMS), b'"version":"2.1.%d"' % (358 - copy % _VERSIONS)
        for name, text in files.items():
            path = target / name.replace(_MARK, number).replace(b"project", project).decode()
            path.parent.mkdir(parents=True, exist_ok=True)
            moved = text.replace(_DAY_MARK, day).replace(b"dev/project", b"dev/" + project)
            moved = moved.replace(_TYPE_MARK, team).replace(b'"version":"2.1.358"', version)
            size_bytes -= path.write_bytes(moved.replace(_MARK, number))
        totals.update(recording_totals)
        if size_bytes <= 0:
            break
    return totals


def _recordings() -> Iterator[tuple[dict[bytes, bytes], Counter[str]]]:
    """Each one's marked files by their marked names, and its totals."""
    with TemporaryDirectory() as folder, tarfile.open(_RECORDINGS) as archive:
        archive.extractall(folder, filter="data")
        for projects in sorted(Path(folder).glob("*/*/projects")):
            files = {
                _marked(bytes(file.relative_to(projects))): _with_marks(file.read_bytes())
                for file in projects.rglob("*")
                if file.is_file()
            }
            yield files, _totals(projects.rglob("*.jsonl"))


def _with_marks(text: bytes) -> bytes:
    return _AGENT_TYPE.sub(rb"\1" + _TYPE_MARK, _DAY.sub(_DAY_MARK, _marked(text)))


def _chosen(size: str, files: list[Path]) -> list[Path]:
    by_size = sorted((file for file in files if not file.name.startswith("agent-")), key=_bytes_of)
    if size == "session":
        return [by_size[len(by_size) // 2]]
    if size.endswith("-file"):
        return by_size[-1:]
    if size == "many-files":
        return [file for file in files if _bytes_of(file) < _SMALL_FILE_BYTES]
    if size == "5mb":
        while sum(map(_bytes_of, by_size)) > BYTES[size]:
            by_size.pop()
        return by_size
    return files


def _bytes_of(file: Path) -> int:
    return file.stat().st_size


def _marked(text: bytes) -> bytes:
    return _ID.sub(lambda found: (found[1] or found[2]) + _MARK, text)


def _totals(files: Iterable[Path]) -> Counter[str]:
    """Counted with no code of ours: one request per message id, at its largest output."""
    messages = [m for file in files for m in _messages(file) if m.get("model") != "<synthetic>"]
    messages.sort(key=lambda message: message["usage"]["output_tokens"])
    totals: Counter[str] = Counter()
    for usage in {message["id"]: message["usage"] for message in messages}.values():
        totals["requests"] += 1
        totals["input_tokens"] += usage["input_tokens"]
        totals["cache_read_tokens"] += usage.get("cache_read_input_tokens", 0)
        totals["output_tokens"] += usage["output_tokens"]
    return totals


def _messages(file: Path) -> Iterator[dict[str, Any]]:
    for line in file.read_text("utf-8").split("\n"):
        if '"usage"' in line:
            record = json.JSONDecoder().raw_decode(line)[0]
            if record["type"] == "progress":
                record = record["data"]["message"]
            if record["type"] == "assistant":
                yield record["message"]
