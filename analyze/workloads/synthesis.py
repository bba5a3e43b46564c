"""From a workload and options to the run that they describe."""

import gc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.inputs.options import (
    EstimateOptions,
    PriceOptions,
    SettingOptions,
    as_list,
    only,
    without,
)
from ctxsim.analyze.inputs.price_files import load_prices
from ctxsim.analyze.inputs.scenarios import assumptions_from, scenario_from
from ctxsim.analyze.study import LATEST, Study
from ctxsim.analyze.workloads.files import read_workload
from ctxsim.analyze.workloads.presets import workload_file
from ctxsim.simulate.errors import blamed_on
from ctxsim.simulate.price_book import PriceBook
from ctxsim.simulate.replay.replayer import Replayed
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.synth.draft import draft
from ctxsim.simulate.synth.run import DraftReplayer, as_recording
from ctxsim.simulate.synth.workload import Workload
from ctxsim.simulate.totals import Totals
from ctxsim.simulate.trace import Trace

_WORTH_COLLECTING_REQUESTS = 100_000


@dataclass(frozen=True, eq=False)
class Synthesis:
    workload: Workload
    source: object
    """What an error calls it."""
    book: PriceBook
    given: Mapping[str, Any]
    """Checked options, which outrank the workload's own settings."""

    @cached_property
    def options(self) -> dict[str, Any]:
        own, options = self.workload.settings, {**self.workload.settings, **self.given}
        for name in own.keys() & only(self.given, SettingOptions):
            # One for a model, type or variable leaves the workload's others in place.
            if all("=" in item for item in _items(self.given[name])):
                options[name] = _items(own[name]) + _items(self.given[name])
        return options

    @cached_property
    def draft(self) -> Trace:
        with blamed_on(self.source):
            return draft(self.workload, self.book)

    @cached_property
    def scenario(self) -> Scenario:
        is_shown = np.ones(len(self.draft.requests), np.bool_)
        with blamed_on(f"{self.source}: settings"):
            assumptions_from(self.workload.settings)
            scenario_from(self.workload.settings, self.draft, self.book, is_shown)
        return scenario_from(self.options, self.draft, self.book, is_shown)

    @cached_property
    def replayed(self) -> Replayed:
        scenario, assumptions = self.scenario, assumptions_from(self.options)
        return DraftReplayer(self.draft, self.book, assumptions).replay(scenario)

    @cached_property
    def trace(self) -> Trace:
        replayed = self.replayed
        with blamed_on(self.source):
            return as_recording(replayed)

    @cached_property
    def dataset(self) -> Dataset:
        stated = {"price_date": LATEST, **only(self.options, EstimateOptions, PriceOptions)}
        paths = (self.source,) if isinstance(self.source, Path) else ()
        return replace(Dataset.of(self.trace, paths), stated=stated)

    @cached_property
    def study(self) -> Study:
        return Study(self.dataset, {})

    def under_own_settings(self) -> "Synthesis":
        rest = without(self.given, SettingOptions)
        return self if len(rest) == len(self.given) else replace(self, given=rest)

    def totals_of(self, seeds: Iterable[int]) -> Iterator[Totals]:
        held = 0
        for seed in seeds:
            totals = self.with_seed(seed).study.recorded.totals
            held = _released(held + totals["requests"])
            yield totals

    def with_seed(self, seed: int) -> "Synthesis":
        return replace(self, workload=msgspec.structs.replace(self.workload, seed=seed))


def _released(held_requests: int) -> int:
    """The parts of a finished run refer to each other, so only a collection frees its arrays."""
    if held_requests < _WORTH_COLLECTING_REQUESTS:
        return held_requests
    gc.collect()
    return 0


def fitted(study: Study) -> Workload:
    """A workload like the conversations shown."""
    from ctxsim.simulate.synth.fit import Fit

    fit = Fit(study.replayer.recorded.work, study.is_shown)
    return fit.with_misses(
        Synthesis(fit.workload, "--like", study.book, {}).replayed.trace.requests
    )


def with_workloads(recorded: Sequence[Trace], paths: Sequence[Path]) -> Dataset:
    """These traces, and a run of each PATH that is a workload."""
    book, files = load_prices(), {workload_file(path): path for path in paths}
    workloads = {repr(w): (w, path) for f, path in files.items() if f and (w := read_workload(f))}
    runs = [Synthesis(workload, path, book, {}).dataset for workload, path in workloads.values()]
    _released(sum(len(run.trace.requests) for run in runs))
    if len(runs) == 1 and not recorded:
        return runs[0]
    return Dataset.of(Trace.concat([*recorded, *(run.trace for run in runs)]), tuple(paths))


def _items(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{name}={one}" for name, one in value.items()]
    return list(map(str, as_list(value)))
