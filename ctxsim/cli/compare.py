from pathlib import Path
from typing import Annotated, Unpack

import typer

import ctxsim
from ctxsim.analyze.inputs.options import ReportOptions
from ctxsim.cli.command import Paths, illustrated_command

Scenarios = Annotated[
    Path,
    typer.Option(
        metavar="FILE",
        help="TOML or JSON: a named table of replay's settings for each scenario.",
        show_default=False,
    ),
]


@illustrated_command
def compare(
    scenarios: Scenarios, paths: Paths = None, **options: Unpack[ReportOptions]
) -> "ctxsim.Comparison":
    """How do these named scenarios compare?

    In the file, a scenario is a line such as: small = { window = "200k", ttl = "1h" }

    Example: ctxsim compare --scenarios scenarios.toml
    """
    return ctxsim.compare(paths, scenarios, **options)
