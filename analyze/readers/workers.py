"""The parent's side of the worker processes."""

import os
import pickle
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from subprocess import DEVNULL, PIPE, Popen
from threading import Thread
from typing import Any

_WAKE_S = 0.1  # on Windows, a wait with no end does not hear Ctrl-C
# Or glibc hands each task's memory back to the system, and the next has to fault it in again.
_KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}  # each core has a worker


def hand_out(
    code: str,
    count: int,
    function: Callable[[Any], Any],
    tasks: Sequence[Any],
    waiting: list[list[int]],
    take: Callable[[list[int], list[Any]], None],
) -> None:
    """Empties `waiting`, except for the batches that no worker could do."""

    def feed(worker: Popen[bytes]) -> None:
        with suppress(IndexError):
            while batch := waiting.pop():
                try:
                    answers = _ask(worker, (function, [tasks[task] for task in batch]))
                except Exception:
                    waiting.append(batch)
                    return
                take(batch, answers)

    with ExitStack() as stack:
        threads = []
        with suppress(OSError):
            for _ in range(count):
                worker = _start(code)
                stack.callback(_stop, worker)
                threads.append(Thread(target=feed, args=[worker], daemon=True))
                threads[-1].start()
        for thread in threads:
            while thread.is_alive():
                thread.join(_WAKE_S)


def _start(code: str) -> Popen[bytes]:
    """In a session of its own, so that Ctrl-C reaches only the parent."""
    environ = {**_KEEP_FREED_MEMORY, **_ONE_THREAD, **os.environ} | {
        "PYTHONPATH": os.pathsep.join(map(str, sys.path))
    }
    command = [sys.executable, "-P", "-c", code]
    return Popen(
        command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environ, start_new_session=True
    )


def _ask(worker: Popen[bytes], question: object) -> Any:
    assert worker.stdin
    assert worker.stdout
    pickle.dump(question, worker.stdin)
    worker.stdin.flush()
    return pickle.load(worker.stdout)


def _stop(worker: Popen[bytes]) -> None:
    with suppress(BrokenPipeError), worker:
        worker.kill()
