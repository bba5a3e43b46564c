"""Runs a command as a whole process, with no network and only the environment given."""

import contextlib
import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

_NO_NETWORK = ("unshare", "--net", *(("--map-root-user",) if os.getuid() else ()))


@dataclass(frozen=True)
class Command:
    name: str
    arguments: Sequence[str | Path]
    environ: Mapping[str, str] = field(default_factory=dict)
    before: Callable[[], object] | None = None
    """Called before each run, and not timed."""
    stdin: Path | None = None
    exit_code: int = 0
    times_itself: bool = False
    """It prints only the wall and CPU seconds of the part that counts."""


class Timing(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_bytes: int
    output: bytes


def run(command: Command, *, watch_memory: bool = False) -> Timing:
    """Watching adds up the memory of all its processes, but slows it down."""
    if command.before:
        command.before()
    with (
        TemporaryFile() as output,
        TemporaryFile() as errors,
        (command.stdin or Path(os.devnull)).open("rb") as stdin,
    ):
        started = time.perf_counter()
        process = psutil.Popen(
            [*_NO_NETWORK, *map(str, command.arguments)],
            env={"PATH": os.defpath, "LANG": "C.UTF-8", **command.environ},
            stdin=stdin,
            stdout=output,
            stderr=errors,
        )
        peak_bytes = _watch(process) if watch_memory else 0
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if (code := os.waitstatus_to_exitcode(status)) != command.exit_code:
            raise subprocess.SubprocessError(f"{command.name} gave {code}: {errors.read()!r}")
        cpu_s, printed = usage.ru_utime + usage.ru_stime, output.read()
        if command.times_itself:
            wall_s, cpu_s = map(float, printed.split())
        return Timing(wall_s, cpu_s, peak_bytes, printed)


def _watch(process: psutil.Process) -> int:
    """Proportional set sizes, so that pages which processes share count once."""
    peak_bytes = 0
    while process.status() != psutil.STATUS_ZOMBIE:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_full_info().pss for member in family))
        time.sleep(0.005)
    return peak_bytes
