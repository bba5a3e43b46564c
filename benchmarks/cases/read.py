"""A first report, with nothing stored. The time includes writing the store."""

import shutil
from collections.abc import Iterator
from functools import partial

from benchmarks.cases import Bench, Row, has_totals
from benchmarks.peers import REPORTERS

SIZES = (
    *("5mb", "1gb", "10gb", "many-files", "one-file"),
    *("recorded-5mb", "recorded-1gb", "recorded-10gb"),
)


def rows(bench: Bench, size: str) -> Iterator[Row]:
    corpus = bench.corpus(size)
    home, is_right = corpus.home, has_totals(corpus.totals)
    forget = partial(shutil.rmtree, bench.store(home), ignore_errors=True)
    peers = [bench.peer(peer, home) for peer in REPORTERS]
    ours = bench.ctxsim("report", "--json", home=home, before=forget)
    yield Row("report --json, nothing stored", ours, peers, is_right)
    ours = bench.python("print(ctxsim.report().to_json())", home, before=forget)
    yield Row("the same in Python", ours, (), is_right)
