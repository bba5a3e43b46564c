"""Hand the batches out, and put their results together."""

import gc
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.inputs import values
from ctxsim.analyze.readers.pool import run_all
from ctxsim.analyze.results.replay.result import Replay
from ctxsim.analyze.results.report import Report
from ctxsim.analyze.selection import OF_CONVERSATIONS, ended_ms
from ctxsim.analyze.streaming.batches import Batch, Name, Survey, names_of
from ctxsim.analyze.streaming.results import Part, StreamedReplay, StreamedReport, part_of
from ctxsim.analyze.study import Study, default_price_date
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.scenario import Scenario

T = TypeVar("T")
Options = Mapping[str, Any]

_BYTES_PER_CALL = 200  # of transcript that takes as long to read, which is how the pool sizes work
_UNUSED_BY_REPLAY = ("source", "line")  # of a request; a streamed result lists none
_UNUSED_BY_REPORT = (*_UNUSED_BY_REPLAY, "tool")


class Stream:
    def __init__(
        self,
        paths: Sequence[Path],
        folders: Sequence[Path],
        options: Options,
        executor: Executor | None,
    ) -> None:
        self._executor, self._survey = executor, Survey(folders)
        # Names and --last are settled here, since no batch knows them all.
        self._options = {k: v for k, v in options.items() if k not in (*OF_CONVERSATIONS, "last")}
        client = values.chosen_client(options.get("client"))
        outline = replace(self._survey.outline(), paths=tuple(paths)).of_client(client)
        self._blank = _study(outline, self._options)
        self._blank.given = options
        self._survey.keep_clients(outline.trace.conversations.client.present())
        self._batches = self._survey.batches(options)
        if last := values.option(options, "last", values.count):
            self._keep_last(last)
        self._batches[:1] = [replace(b, problems=outline.trace.problems) for b in self._batches[:1]]

    def report(self, by: str | None) -> Report:
        nothing = Report(self._blank, by)
        parts = self._map(partial(_report, self._options, by), _UNUSED_BY_REPORT)
        return StreamedReport(self._blank, by, parts) if parts else nothing

    def replay(self, by: str | None) -> Replay:
        settings = {name: value for name, value in self._options.items() if name != "compact_at"}
        if "compact_at" in self._options and len(self._batches) != 1:
            raise InputError("--compact-at: Choose one conversation with --session ID or --last 1.")
        names = replace(self._blank.trace, requests=self._survey.models())
        scenario = _study(Dataset.of(names), self._options).scenario(settings)
        nothing = Replay(self._blank, scenario, by)
        parts = self._map(partial(_replay, self._options, scenario, by), _UNUSED_BY_REPLAY)
        return StreamedReplay(self._blank, scenario, by, parts) if parts else nothing

    def _keep_last(self, count: int) -> None:
        found = self._map(partial(_latest, self._options, count), _UNUSED_BY_REPORT)
        latest = sorted((ms, n, name) for n, each in enumerate(found) for ms, name in each)
        shown: dict[int, set[Name]] = {}
        for _, number, name in latest[-count:]:
            shown.setdefault(number, set()).add(name)
        self._batches = [
            replace(self._batches[n], shown=frozenset(shown[n])) for n in sorted(shown)
        ]

    def _map(self, function: Callable[[Dataset], T], unread: Sequence[str]) -> list[T]:
        task = partial(_on_batch, function, unread)
        if self._executor:
            return list(self._executor.map(task, self._batches))
        return run_all(task, self._batches, [b.calls * _BYTES_PER_CALL for b in self._batches])


def _on_batch(function: Callable[[Dataset], T], unread: Sequence[str], batch: Batch) -> T:
    answer = function(batch.load(unread))
    gc.collect()  # a study and its runs refer to each other, and hold the whole batch
    return answer


def _study(dataset: Dataset, options: Options) -> Study:
    return Study(dataset, options, default_price_date(options))


def _report(options: Options, by: str | None, dataset: Dataset) -> Part:
    return part_of(Report(_study(dataset, options), by))


def _replay(options: Options, scenario: Scenario, by: str | None, dataset: Dataset) -> Part:
    study = _study(dataset, options).replayable()
    if "compact_at" in options:
        row = study.scenario({"compact_at": options["compact_at"]}).manual_row
        scenario = replace(scenario, manual_row=row)
    return part_of(Replay(study, scenario, by))


def _latest(options: Options, count: int, dataset: Dataset) -> list[tuple[int, Name]]:
    times_ms = ended_ms(dataset.trace, dataset.filtered(options).is_shown).tolist()
    shown = (each for each in zip(times_ms, names_of(dataset.trace), strict=True) if each[0] >= 0)
    return sorted(shown)[-count:]
