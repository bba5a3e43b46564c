"""Seeded mutations of everything that ctxsim reads, put through the commands that use it.

An input may be refused with an `InputError`. Any other exception, a warning, a hang or a broken
invariant is a fault. `python -m tests.fuzzing` runs 100,000 inputs, and the suite a slice of them.
"""

import signal
import warnings
from contextlib import contextmanager, suppress
from functools import cache
from random import Random
from unittest.mock import patch

import ctxsim
from ctxsim.simulate.steps import runner
from ctxsim.simulate.synth import plan
from tests.fuzzing.mutations import PLAIN_DAMAGE, mutation_for
from tests.fuzzing.trials import TRIALS

_MOST_CPU_SECONDS = 10


class Bounded:
    """An array as machine code needs it to be used: Python would let an index of -1 pass."""

    def __init__(self, array):
        self._view = memoryview(array)

    def __getitem__(self, index):
        assert index >= 0, "a loop read before the start of an array"
        return self._view[index]

    def __setitem__(self, index, value):
        assert index >= 0, "a loop wrote before the start of an array"
        self._view[index] = value


@contextmanager
def watched():
    def give_up(*_):
        raise AssertionError(f"still running after {_MOST_CPU_SECONDS} s")

    signal.signal(signal.SIGPROF, give_up)
    with (
        patch.object(runner, "memoryview", Bounded, create=True),
        patch.object(runner, "LOAD_FROM_ROWS", float("inf")),
        patch.object(plan, "MOST_REQUESTS", 2_000),  # so that a valid input is quick
        warnings.catch_warnings(action="error"),
    ):
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)


def try_input(root, kind, seed):
    """Whether it was accepted. `root` holds the samples."""
    rng, trial = Random(f"{kind} {seed}"), TRIALS[kind][1]
    signal.setitimer(signal.ITIMER_PROF, _MOST_CPU_SECONDS)
    with suppress(ctxsim.InputError), _mutated(root / kind, rng) as (folder, usage):
        report = trial(folder, rng)
        if usage and not (report["problems"] or report["totals"]["totals_only_requests"]):
            assert _usage(report) == usage, "damage changed the totals, and no problem is listed"
        return True
    return False


def _usage(report):
    return [report["totals"][name] for name in ("requests", "input_tokens", "output_tokens")]


@cache
def _clean_usage(kind, folder):
    report = TRIALS[kind][1](folder, Random(0))
    return report and _usage(report)


@cache
def _samples(kind_folder):
    return [
        (folder, sorted(file for file in folder.rglob("*") if file.is_file()))
        for folder in sorted(kind_folder.glob("*"))
    ]


@contextmanager
def _mutated(kind_folder, rng):
    """A sample's folder, and its true usage if the change is plainly damage."""
    if not _samples(kind_folder):
        yield None, None
        return
    folder, files = rng.choice(_samples(kind_folder))
    (file,) = rng.choices(files, [file.stat().st_size ** 0.5 for file in files])
    clean, mutation = file.read_bytes(), mutation_for(file, rng)
    usage = mutation in PLAIN_DAMAGE and _clean_usage(kind_folder.name, folder)
    file.write_bytes(mutation(clean, rng))
    try:
        yield folder, usage
    finally:
        file.write_bytes(clean)
