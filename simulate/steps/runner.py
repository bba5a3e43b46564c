"""Run a loop: as it stands for a small job, compiled once that has become the quicker way."""

from collections.abc import Callable
from threading import Lock
from typing import Any, Protocol

import numpy as np

# Plain Python steps through about 150,000 rows a second.
LOAD_FROM_ROWS = 15_000
COMPILE_FROM_ROWS = 150_000

Loop = Callable[..., None]


class Shelf(Protocol):
    """Keeps machine code from one process to the next."""

    def get(self, name: str, /) -> bytes | None: ...
    def __setitem__(self, name: str, code: bytes, /) -> None: ...


class Runner:
    def __init__(self) -> None:
        self.shelf: Shelf = {}
        self._rows = 0
        self._compiled: dict[Loop, Loop] = {}
        self._lock = Lock()

    def expect(self, rows: int) -> None:
        """Count rows that are about to be run. Many small jobs add up to a large one."""
        self._rows += rows

    def run(self, loop: Loop, *arguments: Any) -> None:
        """`arguments` are named tuples of integers and arrays. Compiled, a loop frees the GIL."""
        arguments = tuple(_each_array(np.ascontiguousarray, columns) for columns in arguments)
        if compiled := self._compiled_if_quicker(loop, arguments):
            compiled(*arguments)
        else:
            loop(*(_each_array(memoryview, columns) for columns in arguments))

    def _compiled_if_quicker(self, loop: Loop, arguments: tuple[Any, ...]) -> Loop | None:
        if self._rows < LOAD_FROM_ROWS:
            return None
        from ctxsim.simulate.steps import native

        with self._lock:
            if loop not in self._compiled:
                name = native.name_of(loop, arguments)
                code = self.shelf.get(name)
                if code is None and self._rows >= COMPILE_FROM_ROWS:
                    code = self.shelf[name] = native.machine_code(loop, arguments)
                if code:
                    self._compiled[loop] = native.Loaded(code, arguments)
        return self._compiled.get(loop)


RUNNER = Runner()
"""One for the process, which loads each loop only once."""


def _each_array(convert: Callable[[Any], Any], columns: Any) -> Any:
    return columns._make(convert(c) if isinstance(c, np.ndarray) else c for c in columns)
