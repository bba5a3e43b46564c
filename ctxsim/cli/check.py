import json
import os
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NoReturn, Unpack

import typer

import ctxsim
from ctxsim.analyze.budgets.options import CheckOptions
from ctxsim.analyze.output import files
from ctxsim.analyze.output.words import printable
from ctxsim.cli.command import gate_command, printing
from ctxsim.simulate.errors import InputError

Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PATH]...",
        help="Transcripts, claude -p output, exports or workloads. "
        "Default: the budget file's paths, else your own transcripts.",
        show_default=False,
    ),
]
Junit = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Also write JUnit XML.", rich_help_panel="Output"),
]
Hook = Annotated[
    bool, typer.Option("--hook", help="As a Stop or SubagentStop hook: warn, and never block.")
]


@gate_command
def check(
    context: typer.Context,
    paths: Paths = None,
    hook: Hook = False,
    junit: Junit = None,
    **options: Unpack[CheckOptions],
) -> "ctxsim.Check":
    """Is this within budget? Exits 0 within, 1 over, 2 if it could not tell.

    Example: ctxsim check traces --agents .claude/agents --max-cost-usd 0.10
    """
    if hook:
        _warn(options)
    flags = context.params
    format = "json" if flags["json"] or flags["jq"] else (flags["format"] or "table").lower()
    try:
        result = ctxsim.check(paths, **options)
    except InputError as error:
        result = ctxsim.Check(None, mistakes=[str(error)])
        if format == "table":
            _publish(result, junit, format)
            raise
        typer.echo(printable(f"ctxsim: {error}"), err=True)
    _publish(result, junit, format)
    if format == "table" and _is_on_github():
        # A name that wraps to the start of a line must not be run as a workflow command.
        token = os.urandom(16).hex()
        _echo(f"::stop-commands::{token}\n")
        context.call_on_close(partial(_echo, f"::{token}::\n"))
    return result


def _is_on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _publish(result: "ctxsim.Check", junit: Path | None, format: str) -> None:
    if junit:
        files.write(files.target(junit, [".xml"]), result.to_junit().encode())
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        files.write(Path(summary), f"\n{result.to_markdown()}".encode(), "ab")
    if _is_on_github() and format != "github":
        _echo(result.to_github(), err=format != "table")


def _echo(text: str, *, err: bool = False) -> None:
    with printing():
        typer.echo(text, nl=False, err=err)


def _warn(options: Mapping[str, Any]) -> NoReturn:
    """The client shows `systemMessage` to the user, and not to the model."""
    from ctxsim.api.check import check_hook

    try:
        warning = check_hook(sys.stdin.buffer.read(), **options).warning()
    except InputError as error:
        warning = printable(f"ctxsim could not check the budget: {error}")
    if warning:
        typer.echo(json.dumps({"systemMessage": warning}))
    raise typer.Exit
