from typing import Annotated

import typer

import ctxsim
from ctxsim.cli.command import command

store = typer.Typer()

_Names = list[str] | None


@store.callback(invoke_without_command=True)
@command
def _show(context: typer.Context) -> "ctxsim.Stored | None":
    """Where is my history kept, and what is in it?

    Example: ctxsim store
    """
    return None if context.invoked_subcommand else ctxsim.store()


@store.command()
@command
def forget(
    project: Annotated[
        _Names, typer.Option(metavar="NAME", help="Sessions of this project.")
    ] = None,
    session: Annotated[
        _Names, typer.Option(metavar="ID", help="This session; its start will do.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Sessions begun from this day or time on.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Sessions over by the end of this day.")
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="For days. Default: local time.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
) -> "ctxsim.Forgotten":
    """Remove whole sessions from the store. Transcripts are never touched.

    Example: ctxsim store forget --until 2026-06-30 --dry-run
    """
    return ctxsim.forget(
        project=project,
        session=session,
        since=since,
        until=until,
        timezone=timezone,
        dry_run=dry_run,
    )
