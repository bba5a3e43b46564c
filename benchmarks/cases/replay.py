"""One replay, with nothing stored."""

import shutil
from collections.abc import Iterator
from functools import partial

from benchmarks.cases import Bench, Row, has_totals
from benchmarks.peers import KVLEAK

SIZES = ("5mb", "1gb")


def rows(bench: Bench, size: str) -> Iterator[Row]:
    corpus = bench.corpus(size)
    home, is_right = corpus.home, has_totals(corpus.totals, "recorded")
    forget = partial(shutil.rmtree, bench.store(home), ignore_errors=True)
    flags = ("--window", "200k", "--subagent-ttl", "1h")
    ours = bench.ctxsim("replay", *flags, "--json", home=home, before=forget)
    yield Row(f"replay {' '.join(flags)}", ours, [bench.peer(KVLEAK, home)], is_right)
    code = "print(ctxsim.replay(window='200k', subagent_ttl='1h').to_json())"
    yield Row("the same in Python", bench.python(code, home, before=forget), (), is_right)
