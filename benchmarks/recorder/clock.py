"""A clock that jumps over waits. The client follows it through libfaketime."""

import heapq
import itertools
import threading
import time
from pathlib import Path


class Clock:
    def __init__(self, offset_file: Path, calm_s: float) -> None:
        self._offset_file, self._calm_s = offset_file, calm_s
        self._offset_s = self._last_activity = 0.0
        self._turn = threading.Condition()
        self._sleepers: list[tuple[float, int]] = []
        self._tickets = itertools.count()
        self.advance(0)

    def now(self) -> float:
        return time.time() + self._offset_s

    def advance(self, seconds: float) -> None:
        self._offset_s += max(seconds, 0)
        draft = self._offset_file.with_suffix(".new")  # the client may read at any moment
        draft.write_text(f"+{self._offset_s:.3f}\n")
        draft.replace(self._offset_file)

    def sleep_until(self, when: float) -> None:
        """Sleepers wake in time order, each once the client has been calm for a while."""
        with self._turn:
            sleeper = (when, next(self._tickets))
            heapq.heappush(self._sleepers, sleeper)
            self._last_activity = time.monotonic()
            while self._sleepers[0] != sleeper or not self._is_calm():
                self._turn.wait(0.01)
            heapq.heappop(self._sleepers)
            self.advance(when - self.now())
            self._last_activity = time.monotonic()

    def _is_calm(self) -> bool:
        return time.monotonic() - self._last_activity >= self._calm_s
