"""Codex's logs: a first report, a second from the store, and a replay."""

import json
import re
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.cases import Bench, Row, has_totals
from benchmarks.corpora import BYTES
from benchmarks.peers import AIBURN, CCUSAGE, TOKSCALE

SIZES = ("5mb", "1gb")

_ID = re.compile(rb"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{8})[0-9a-f]{4}")
_MINUTE = re.compile(rb'(?m)^(\{"timestamp":"\d{4}-\d\d-\d\dT)\d\d:\d\d')
_MARK, _TIME_MARK = b"@#@#", b"@#:#@"
_COUNTED = ("requests", "input_tokens", "cache_read_tokens", "output_tokens")


def rows(bench: Bench, size: str) -> Iterator[Row]:
    home, totals = _corpus(bench, size)
    forget = partial(shutil.rmtree, bench.store(home), ignore_errors=True)
    peers = [
        bench.peer(AIBURN, home),
        bench.peer(CCUSAGE, home, ("codex", *CCUSAGE.arguments[1:])),
        bench.peer(TOKSCALE, home),
    ]
    first = bench.ctxsim("report", "--json", home=home, before=forget)
    yield Row("report --json, nothing stored", first, peers, has_totals(totals))
    again = bench.ctxsim("report", "--json", home=home)
    yield Row("report --json, all stored", again, peers, has_totals(totals))
    replay = bench.ctxsim("replay", "--compact-limit", "100k", "--json", home=home, before=forget)
    yield Row("replay --compact-limit 100k", replay, (), has_totals(totals, "recorded"))


def _corpus(bench: Bench, size: str) -> tuple[Path, dict[str, int]]:
    """Copies of the public rollouts, each with its own ids and its own minute of the day."""
    source = bench.source.parent / "codex"
    files = sorted((source / "home").rglob("rollout-*.jsonl"))
    copies = max(1, round(BYTES[size] / sum(file.stat().st_size for file in files)))
    home = bench.scratch / "corpora" / f"codex-{size}"
    if not (home / "done").exists():
        for file in files:
            name = _ID.sub(rb"\1" + _MARK, bytes(file.relative_to(source / "home")))
            text = _MINUTE.sub(rb"\1" + _TIME_MARK, _ID.sub(rb"\1" + _MARK, file.read_bytes()))
            for copy in range(copies):
                number, minute = b"%04x" % copy, b"%02d:%02d" % divmod(copy % 1_440, 60)
                path = home / name.replace(_MARK, number).decode()
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.replace(_MARK, number).replace(_TIME_MARK, minute))
        (home / "done").touch()
    expected = json.loads((source / "expected.json").read_text())["total"]
    return home, {name: expected[name] * copies for name in _COUNTED}
