"""Time ctxsim and its peers in turn, as whole processes, and check our totals. Linux only.

Usage: python -m benchmarks.speed --scratch FOLDER [CASE ...] [--size SIZE] [--runs N] [--no-peers]
"""

import argparse
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import cases
from benchmarks.cases import ROOT, Bench, Row
from benchmarks.timing import Timing, run

CASES = [module.name for module in pkgutil.iter_modules(cases.__path__)]
_HEADER = ("Case", "Size", "Wall s", "CPU s", "Peak MB", "Peers (CPU)", "Speed-up", "Output")


def measure(row: Row, runs: int) -> list[str]:
    """An untimed first round warms the caches, and an untimed last run gives the memory."""
    verdicts = set()

    def run_ours(watch_memory: bool = False) -> Timing:
        timing = run(row.ours, watch_memory=watch_memory)
        if row.is_right:
            verdicts.add(row.is_right(timing.output))
        return timing

    run_ours()
    for peer in row.peers:
        run(peer)
    ours, *theirs = zip(*([run_ours(), *map(run, row.peers)] for _ in range(runs)), strict=True)
    (wall_s, cpu_s), *peers_s = map(medians, (ours, *theirs))
    peak_bytes = run_ours(watch_memory=True).peak_bytes
    verdict = "WRONG" if False in verdicts else "right" if verdicts else ""
    return [
        f"{wall_s:.2f}",
        f"{cpu_s:.2f}",
        f"{peak_bytes / 1e6:,.0f}",
        ", ".join(
            f"{peer.name} {wall:.2f} ({cpu:.2f})"
            for peer, (wall, cpu) in zip(row.peers, peers_s, strict=True)
        ),
        f"{min(peers_s)[0] / wall_s:.2f}x" if peers_s else "",
        verdict,
    ]


def medians(timings: Sequence[Timing]) -> tuple[float, float]:
    return median(t.wall_s for t in timings), median(t.cpu_s for t in timings)


def chosen_rows(
    bench: Bench, names: Sequence[str], sizes: Sequence[str]
) -> Iterator[tuple[str, Row]]:
    for name in names:
        case = import_module(f"{cases.__name__}.{name}")
        for size in case.SIZES:
            if size in sizes or not sizes:
                yield from ((size, row) for row in case.rows(bench, size))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--scratch", type=Path, required=True, help="keeps corpora and peers")
    parser.add_argument("--source", type=Path, default=ROOT.parent / "shared" / "data" / "real")
    parser.add_argument("--size", action="append", default=[], help="only this size; repeatable")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--no-peers", action="store_true")
    given = parser.parse_args()
    if unknown := set(given.cases) - set(CASES):
        parser.error(f"no case {', '.join(unknown)}")
    if not (given.source / "projects").is_dir():
        parser.error("--source must be a folder that has transcripts in projects/")
    return given


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> int:
    given = parse_arguments()
    scratch, is_wrong = given.scratch.resolve(), False
    scratch.mkdir(parents=True, exist_ok=True)
    print_row(_HEADER)
    print_row(["---"] * len(_HEADER))
    with TemporaryDirectory(dir=scratch) as temporary:
        bench = Bench(scratch, given.source, Path(temporary))
        for size, row in chosen_rows(bench, given.cases or CASES, given.size):
            cells = measure(replace(row, peers=()) if given.no_peers else row, given.runs)
            print_row([row.title, size, *cells])
            is_wrong |= "WRONG" in cells
    return int(is_wrong)


if __name__ == "__main__":
    sys.exit(main())
