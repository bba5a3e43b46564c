"""Run the loops: as they stand for a small job, compiled once that has become the quicker way."""

import inspect
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

COMPILE_FROM_ROWS = 200_000
"""Plain Python steps through about this many rows in the time that numba takes to start."""


class Runner:
    def __init__(self) -> None:
        self._rows = 0

    def expect(self, rows: int) -> None:
        """Count rows that are about to be run. Many small jobs add up to a large one."""
        self._rows += rows

    def run(self, loop: ModuleType, *arguments: Any) -> None:
        """`arguments` are named tuples of arrays, and the loop writes into the last."""
        if self._rows >= COMPILE_FROM_ROWS:
            _compiled(loop)(*(_each_array(np.ascontiguousarray, a) for a in arguments))
        else:
            loop.run(*(_each_array(_viewed, a) for a in arguments))


RUNNER = Runner()
"""One for the process, which pays for numba's start only once."""


@cache
def _compiled(loop: ModuleType) -> Callable[..., Any]:
    from numba import njit
    from numba.extending import register_jitable

    # The loops allocate nothing, and counting references to arrays would take most of the time.
    uncounted: dict[str, Any] = {"_nrt": False}
    for name, function in inspect.getmembers(loop, inspect.isfunction):
        if name != "run" and function.__module__ == loop.__name__:
            register_jitable(forceinline=True, **uncounted)(function)
    compiled: Callable[..., Any] = njit(loop.run, cache=True, nogil=True, **uncounted)
    return compiled


def _viewed(array: Any) -> memoryview:
    return np.ascontiguousarray(array).data


def _each_array(convert: Callable[[Any], Any], columns: Any) -> Any:
    return columns._make(convert(c) if isinstance(c, np.ndarray) else c for c in columns)
