"""What the speed benchmark measures. Each module here is one case, found by its name. It has

SIZES = ("5mb", "1gb")    # any names; those in `corpora.BYTES` can go to `bench.corpus`

def rows(bench: Bench, size: str) -> Iterator[Row]: ...
"""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.corpora import Corpus, corpus
from benchmarks.peers import Peer
from benchmarks.timing import Command

ROOT = Path(__file__).parent.parent.parent


@dataclass(frozen=True)
class Row:
    title: str
    ours: Command
    peers: Sequence[Command] = ()
    is_right: Callable[[bytes], bool] | None = None
    """Given what ours printed."""


@dataclass(frozen=True)
class Bench:
    scratch: Path
    """Kept between runs, for inputs and peers."""
    source: Path
    """The transcripts that corpora are copied from."""
    temporary: Path
    """This run's own folder."""

    def corpus(self, size: str) -> Corpus:
        return corpus(size, self.source, self.scratch)

    def ctxsim(self, *arguments: str | Path, home: Path | None = None, **more: Any) -> Command:
        """`more` are fields of `Command`."""
        return self._ours(["-m", "ctxsim", *arguments], home, more)

    def python(self, code: str, home: Path | None = None, **more: Any) -> Command:
        return self._ours(["-c", f"import ctxsim; {code}"], home, more)

    def peer(self, peer: Peer, home: Path, arguments: Sequence[str] = ()) -> Command:
        """It keeps its own cache under `home`, so the cache is warm after the first run."""
        program = peer.program(self.scratch)
        environ = {"HOME": str(home), "PYTHONPATH": str(program.parent.parent)}
        return Command(peer.name, [program, *(arguments or peer.arguments)], environ)

    def store(self, home: Path) -> Path:
        """Where ctxsim keeps the history of that home."""
        return self.temporary / "stores" / home.name

    def _ours(self, arguments: list[str | Path], home: Path | None, more: Any) -> Command:
        home = home or self.temporary
        environ = {"HOME": home, "CTXSIM_HOME": self.store(home), "PYTHONPATH": ROOT}
        environ["CTXSIM_MANAGED_DIR"] = home / "managed"
        texts = {name: os.fspath(value) for name, value in environ.items()}
        return Command("ctxsim", [sys.executable, *arguments], texts, **more)


def has_totals(expected: Mapping[str, int], key: str = "totals") -> Callable[[bytes], bool]:
    return lambda output: expected.items() <= json.loads(output)[key].items()
