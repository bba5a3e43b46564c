"""A 1,000-point sweep and `optimize`, with nothing stored. The peers try a handful of settings."""

import json
import shutil
from collections.abc import Iterator
from functools import partial

from benchmarks.cases import Bench, Row, has_totals
from benchmarks.peers import CLAUDEGLASS, KVLEAK

SIZES = ("5mb", "1gb")

GRIDS = {
    "four settings": "--window 100k:700k:25k --agent-window 100k:325k:25k --ttl 5m,1h "
    "--subagent-ttl 5m,1h",
    "500 windows, both TTLs": "--window 100k:599k:1k --ttl 5m,1h",
}


def rows(bench: Bench, size: str) -> Iterator[Row]:
    corpus = bench.corpus(size)
    home, has_recorded = corpus.home, has_totals(corpus.totals, "recorded")
    forget = partial(shutil.rmtree, bench.store(home), ignore_errors=True)
    peers = [bench.peer(peer, home) for peer in (KVLEAK, CLAUDEGLASS)]

    def has_every_point(output: bytes) -> bool:
        return has_recorded(output) and len(json.loads(output)["rows"]) == 1_000

    for title, grid in GRIDS.items():
        ours = bench.ctxsim("sweep", *grid.split(), "--json", home=home, before=forget)
        yield Row(f"sweep of 1,000 points: {title}", ours, peers, has_every_point)
    ours = bench.ctxsim("optimize", "--json", home=home, before=forget)
    yield Row("optimize", ours, peers, has_recorded)
