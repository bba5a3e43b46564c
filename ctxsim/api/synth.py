from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from ctxsim.analyze.inputs import values
from ctxsim.analyze.inputs.options import (
    FilePath,
    FilterOptions,
    PriceOptions,
    SynthOptions,
    as_list,
    checked,
    only,
)
from ctxsim.analyze.inputs.paths import as_path
from ctxsim.analyze.inputs.price_files import load_prices
from ctxsim.analyze.results.synth import Synth
from ctxsim.analyze.study import LATEST, Study
from ctxsim.analyze.workloads.files import read_workload, workload_from, write_workload
from ctxsim.analyze.workloads.presets import preset_file, presets, workload_file
from ctxsim.analyze.workloads.synthesis import Synthesis, fitted
from ctxsim.api.load import Source, loaded
from ctxsim.simulate.clients import CLIENTS
from ctxsim.simulate.errors import InputError, blamed_on, unknown_name
from ctxsim.simulate.replay.pacing import MOST_WORKFLOW_AGENTS
from ctxsim.simulate.synth.plan import MOST_REQUESTS, expected_requests
from ctxsim.simulate.synth.workload import Workload
from ctxsim.simulate.totals import Totals

MOST_RUNS = 1_000
MOST_REQUESTS_IN_ALL_RUNS = 4 * MOST_REQUESTS


def synth(
    workload: Workload | FilePath | None = None,
    *,
    like: Source = None,
    out: FilePath | None = None,
    runs: int | str | None = None,
    seed: int | str | None = None,
    split: int | str | None = None,
    by: str | None = None,
    **options: Unpack[SynthOptions],
) -> Synth:
    """What would a job cost that has not been run? A setting that nothing gives is the default.

    `workload` is a file, a preset or a `Workload`; `like` fits one to transcripts instead.
    `out` is a folder for the run as transcripts, or a `.toml` file for the workload.
    The run of a client other than Claude Code is written as an export.

    >>> ctxsim.synth("doc-reader", agent_window="100k").totals["compactions"]
    4
    """
    given = checked(options, SynthOptions)
    numbers = {"runs": runs, "seed": seed, "split": split}
    own = {name: value for name, value in numbers.items() if value is not None}
    count = values.option(own, "runs", values.count) or 1
    parts = values.option(own, "split", _parts)
    synthesis, real_totals = _synthesis(workload, like, given)
    if seed is not None:
        synthesis = synthesis.with_seed(values.option(own, "seed", _seed) or 0)
    _require_few_enough(synthesis, count)
    seeds = range(synthesis.workload.seed + 1, synthesis.workload.seed + count)
    more = list(synthesis.totals_of(seeds))
    target = None if out is None else as_path(out)
    result = Synth(synthesis, by, parts, more, real_totals, target)
    if target:
        _write(synthesis, target)
    return result


def _synthesis(
    workload: Workload | FilePath | None, like: Source, given: dict[str, Any]
) -> tuple[Synthesis, Totals | None]:
    """With the totals of the transcripts that it was fitted to, if it was."""
    if (workload is None) == (like is None):
        raise InputError(
            f"Give one of a workload file, a preset ({', '.join(presets())}) or --like PATH."
        )
    book = load_prices(as_list(given.get("prices")))
    filters = only(given, FilterOptions)
    if workload is not None:
        if filters:
            raise InputError("Filters choose the transcripts for --like, and go only with it.")
        return Synthesis(*_read(workload), book, given), None
    real = Study(loaded(like), filters | only(given, PriceOptions), LATEST).replayable()
    return Synthesis(fitted(real), "--like", book, given), real.recorded.totals


def _read(workload: Any) -> tuple[Workload, object]:
    if not isinstance(workload, str | PathLike):
        with blamed_on("Workload"):
            return workload_from(workload), "Workload"
    path = as_path(workload)
    # Here a folder of a preset's name, such as an earlier --out, cannot be what is meant.
    file = path if path.is_file() else workload_file(path) or preset_file(str(workload))
    if file is None:
        hint = " To fit one to transcripts, use --like." if path.is_dir() else ""
        raise InputError(
            f"{unknown_name('workload file or preset', str(workload), presets())}{hint}"
        )
    return read_workload(file), path


def _require_few_enough(synthesis: Synthesis, runs: int) -> None:
    with blamed_on(synthesis.source):
        requests = runs * expected_requests(synthesis.workload)
    if runs > MOST_RUNS or requests > MOST_REQUESTS_IN_ALL_RUNS:
        raise InputError(
            f"--runs: {runs:,} runs would make about {requests:,.0f} requests. The limits are "
            f"{MOST_RUNS:,} runs and {MOST_REQUESTS_IN_ALL_RUNS:,} requests."
        )


def _write(synthesis: Synthesis, target: Path) -> None:
    if target.suffix.lower() == ".toml":
        write_workload(synthesis.workload, target)
    elif synthesis.workload.client != CLIENTS[0]:
        from ctxsim.analyze.export.writing import write_export

        write_export(
            synthesis.study.recorded, target, "parquet", is_anonymized=False, replaces=False
        )
    else:
        from ctxsim.analyze.workloads.transcript_writer import write_transcripts

        write_transcripts(synthesis.trace, target)


def _seed(given: object) -> int:
    return 0 if str(given).strip() == "0" else values.count(given)


def _parts(given: object) -> int:
    if not 2 <= values.count(given) <= MOST_WORKFLOW_AGENTS:
        raise InputError(f"Give a number of agents from 2 to {MOST_WORKFLOW_AGENTS:,}.")
    return values.count(given)
