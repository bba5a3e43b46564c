"""Claude Code folders of any size, made by copying real transcripts with fresh ids."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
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
}
"""About how much each corpus holds."""

_SMALL_FILE_BYTES = 40_000
_MARK = b"@#@#"  # becomes the copy's number
_UUID = rb"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{8}"
_ID = re.compile(
    rb'(%s)[0-9a-f]{4}|((?:msg|req|toolu)_\w{8,}|(?:agentId":"|agentId: |agent-a)[\w-]+)' % _UUID
)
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
        totals = _build(size, source / "projects", Corpus(home, {}).projects)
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
