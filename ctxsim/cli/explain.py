from pathlib import Path
from typing import Annotated, Unpack

import typer

import ctxsim
from ctxsim.analyze.inputs.options import ReplayOptions
from ctxsim.cli.command import illustrated_command

PathsOrIds = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[PATH|ID]...",
        help="Transcripts, or the start of a session's or subagent's id. Default: your latest.",
        show_default=False,
    ),
]
Latest = Annotated[
    bool | None,
    typer.Option("--latest/--all", help="The latest session, or all.", show_default=False),
]
Full = Annotated[bool, typer.Option("--full", help="List every request, miss and tool result.")]


@illustrated_command
def explain(
    paths: PathsOrIds = None,
    latest: Latest = None,
    full: Full = False,
    **options: Unpack[ReplayOptions],
) -> "ctxsim.Explanation":
    """Why did this conversation cost that much?

    Example: ctxsim explain --since 7d
    """
    return ctxsim.explain(paths, latest=latest, full=full, **options)
