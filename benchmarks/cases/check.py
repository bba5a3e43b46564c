"""A budget check: one that holds, and one that fails and so looks for a fix."""

import json
from collections.abc import Iterator

from benchmarks.cases import Bench, Row, has_totals

SIZES = ("50mb", "1gb")


def rows(bench: Bench, size: str) -> Iterator[Row]:
    corpus = bench.corpus(size)
    check = ("check", corpus.projects, "--json", "--max-cost-usd", "1000000")
    yield Row("check, within", bench.ctxsim(*check), is_right=has_totals(corpus.totals))
    yield Row(
        "check, over, with the search for a fix",
        bench.ctxsim(*check, "--max-prompt", "100k", exit_code=1),
        is_right=lambda output: json.loads(output)["verdict"] == "over",
    )
