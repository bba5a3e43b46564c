"""Misses and carrying costs, and the settings in force."""

import shutil
from collections.abc import Iterator
from functools import partial

from benchmarks.cases import Bench, Row, has_totals

SIZES = ("5mb", "1gb")


def rows(bench: Bench, size: str) -> Iterator[Row]:
    corpus = bench.corpus(size)
    home = corpus.home
    forget = partial(shutil.rmtree, bench.store(home), ignore_errors=True)
    everything = bench.ctxsim("explain", "--all", "--json", home=home, before=forget)
    yield Row("explain --all", everything, (), has_totals(corpus.totals))
    yield Row("explain, stored", bench.ctxsim("explain", home=home))
    yield Row("config, stored", bench.ctxsim("config", "--project-dir", home, home=home))
