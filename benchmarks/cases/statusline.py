"""The status line on one long session."""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from itertools import count

from benchmarks.cases import Bench, Row

SIZES = ("50mb-file",)


def rows(bench: Bench, size: str) -> Iterator[Row]:
    (original,) = bench.corpus(size).projects.rglob("*.jsonl")
    home, numbers = bench.temporary / "live", count()
    home.mkdir()
    transcript, payload = shutil.copy(original, home), home / "status.json"
    model = {"id": "claude-opus-5-5"}
    payload.write_text(
        json.dumps({"transcript_path": transcript, "cwd": str(home), "model": model})
    )

    def reply() -> None:
        usage = {"input_tokens": 1_000, "output_tokens": 100}
        message = {"id": f"msg-{next(numbers)}", "model": model["id"], "usage": usage}
        with open(transcript, "a") as file:  # noqa: PTH123
            print(json.dumps({"type": "assistant", "message": message}), file=file)

    def has_cost(output: bytes) -> bool:
        return b"$" in output

    forget = partial(shutil.rmtree, bench.store(home), ignore_errors=True)
    for title, before in (("first run", forget), ("after a reply", reply), ("unchanged", None)):
        ours = bench.ctxsim("statusline", home=home, stdin=payload, before=before)
        yield Row(f"statusline, {title}", ours, (), has_cost)
