"""Spreads the reading of files over worker processes.

Workers are new interpreters that import only what they are sent. `multiprocessing` would run the
user's script again where it spawns, and is unsafe beside a notebook's threads where it forks.
"""

import gc
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_BYTES_PER_WORKER = 24_000_000  # a worker takes as long to start as this takes to read
_MAX_WORKERS = 16
_BATCH_BYTES = 8_000_000
_BYTES_PER_OPENING = 30_000  # what a file costs however small it is
_BAR_FROM_BYTES = 200_000_000
_WORKER_CODE = f"from {__name__} import serve; serve()"


def run_all(function: Callable[[T], R], tasks: Sequence[T], sizes: Sequence[int]) -> list[R]:
    """`function` of each task, in order. It must pickle. `sizes` are the bytes that each reads."""
    costs = [size + _BYTES_PER_OPENING for size in sizes]
    waiting = _batches(costs)
    results: dict[int, R] = {}
    with _progress_bar(sum(costs)) as advance:

        def take(batch: list[int], answers: list[R]) -> None:
            results.update(zip(batch, answers, strict=True))
            advance(sum(costs[task] for task in batch))

        count = min(_cores(), len(waiting), sum(costs) // _BYTES_PER_WORKER)
        if count > 1:
            from ctxsim.analyze.readers.workers import hand_out

            hand_out(_WORKER_CODE, count, function, tasks, waiting, take)
        # Also what a failed worker left, so that the cause is raised here if it lies in the task.
        for batch in waiting:
            take(batch, [function(tasks[task]) for task in batch])
    return [results[task] for task in range(len(tasks))]


def serve() -> None:
    """A worker's life. It ends when its parent does."""
    with suppress(EOFError, BrokenPipeError):
        gc.disable()
        while True:
            function, tasks = pickle.load(sys.stdin.buffer)
            if not gc.isenabled():
                gc.freeze()  # what the first question imported stays, so no collection need walk it
                gc.enable()
            pickle.dump([function(task) for task in tasks], sys.stdout.buffer)
            sys.stdout.buffer.flush()


def _batches(costs: Sequence[int]) -> list[list[int]]:
    """The largest last, where workers take from, so that they finish together."""
    batches: list[list[int]] = []
    room = 0
    for task in sorted(range(len(costs)), key=costs.__getitem__):
        if costs[task] > room:
            batches.append([])
            room = _BATCH_BYTES
        batches[-1].append(task)
        room -= costs[task]
    return batches


def _cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(allowed or 1, _MAX_WORKERS)


@contextmanager
def _progress_bar(total_bytes: int) -> Iterator[Callable[[int], None]]:
    if total_bytes < _BAR_FROM_BYTES or not (sys.stderr and sys.stderr.isatty()):
        yield lambda done_bytes: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn

    columns = (SpinnerColumn(), *Progress.get_default_columns())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading transcripts", total=total_bytes)
        yield lambda done_bytes: bar.advance(task, done_bytes)
