"""A report with the store warm, after one file has grown."""

import json
import os
import shutil
from collections.abc import Iterator

from benchmarks.cases import Bench, Row, has_totals
from benchmarks.peers import REPORTERS
from benchmarks.timing import run

SIZES = ("1gb", "10gb", "recorded-1gb", "recorded-10gb")


def rows(bench: Bench, size: str) -> Iterator[Row]:
    """In a home of hard links to the corpus, where only the largest session is a real copy."""
    corpus, home = bench.corpus(size), bench.temporary / f"growing-{size}"
    projects = home / ".claude" / "projects"
    shutil.copytree(corpus.projects, projects, copy_function=os.link)
    file = max(projects.glob("*/*.jsonl"), key=lambda file: file.stat().st_size)
    content, totals = file.read_bytes(), dict(corpus.totals)
    file.unlink()
    file.write_bytes(content)

    def grow() -> None:
        totals["requests"] += 1
        totals["output_tokens"] += 7
        message = {"id": f"msg_{totals['requests']}", "model": "claude-opus-5"}
        message["usage"] = {"input_tokens": 0, "output_tokens": 7}
        line = {"type": "assistant", "sessionId": file.stem, "message": message}
        with file.open("a") as lines:
            print(json.dumps(line | {"timestamp": "2026-08-01T00:00:00Z"}), file=lines)

    run(bench.ctxsim("report", home=home))
    peers = [bench.peer(peer, home) for peer in REPORTERS]
    ours = bench.ctxsim("report", "--json", home=home, before=grow)
    yield Row("report --json, after one file grew", ours, peers, has_totals(totals))
    ours = bench.python("print(ctxsim.report().to_json())", home, before=grow)
    yield Row("the same in Python", ours, (), has_totals(totals))
    shutil.rmtree(home)
