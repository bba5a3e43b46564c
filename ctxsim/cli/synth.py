from pathlib import Path
from typing import Annotated, Unpack

import typer

import ctxsim
from ctxsim.analyze.inputs.options import SynthOptions
from ctxsim.analyze.workloads.presets import presets
from ctxsim.cli.command import By, illustrated_command

Workload = Annotated[
    str | None,
    typer.Argument(
        metavar="[WORKLOAD]",
        help=f"A TOML file, or one of {', '.join(presets())}.",
        show_default=False,
    ),
]
Like = Annotated[
    list[Path] | None, typer.Option(metavar="PATH", help="Fit a workload to these transcripts.")
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR|FILE.toml", help="Write the run as transcripts, or the workload."),
]
Runs = Annotated[str | None, typer.Option(metavar="N", help="Give p10, median and p90 of N runs.")]
Seed = Annotated[str | None, typer.Option(metavar="N", help="In place of the workload's own.")]
Split = Annotated[
    str | None, typer.Option(metavar="N", help="Price a long read split among N agents.")
]


@illustrated_command
def synth(
    workload: Workload = None,
    like: Like = None,
    out: Out = None,
    runs: Runs = None,
    seed: Seed = None,
    split: Split = None,
    by: By = None,
    **options: Unpack[SynthOptions],
) -> "ctxsim.Synth":
    """What would a job I have not run yet look like?

    A setting that is not given is the workload's own, or else the client's default.

    Example: ctxsim synth fan-out --agent-window 100k --runs 20
    """
    return ctxsim.synth(
        workload, like=like or None, out=out, runs=runs, seed=seed, split=split, by=by, **options
    )
