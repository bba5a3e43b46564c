from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

import typer

import ctxsim
from ctxsim.analyze.inputs.options import ExportOptions
from ctxsim.cli.command import Paths, command

if TYPE_CHECKING:
    from ctxsim.analyze.results.export import Exported

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.", show_default=False)]
Format = Annotated[
    str | None, typer.Option("--format", metavar="parquet|csv", help="Of the files.")
]
Anonymize = Annotated[bool, typer.Option("--anonymize", help="Replace names by keyed hashes.")]
Label = Annotated[
    str | None, typer.Option(metavar="NAME", help="A person or team, for --by label.")
]
Replace = Annotated[bool, typer.Option("--replace", help="Overwrite whatever export DIR holds.")]


@command
def export(
    paths: Paths = None,
    *,
    out: Out,
    format: Format = None,
    anonymize: Anonymize = False,
    label: Label = None,
    replace: Replace = False,
    **options: Unpack[ExportOptions],
) -> "Exported":
    """Keep or share a trace, as files that any command reads.

    Example: ctxsim export --out traces --anonymize
    """
    return ctxsim.export(
        paths, out=out, format=format, anonymize=anonymize, label=label, replace=replace, **options
    )
