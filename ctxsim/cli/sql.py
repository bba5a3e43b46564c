from typing import TYPE_CHECKING, Annotated, Unpack

import typer

import ctxsim
from ctxsim.analyze.inputs.options import ReportOptions
from ctxsim.cli.command import Paths, command

if TYPE_CHECKING:
    from ctxsim.analyze.results.sql import Query

Text = Annotated[
    str,
    typer.Argument(
        metavar="QUERY",
        help="DuckDB SQL over requests, summary_calls, conversations, compactions and problems.",
        show_default=False,
    ),
]


@command
def sql(query: Text, paths: Paths = None, **options: Unpack[ReportOptions]) -> "Query":
    """Ask anything else, in SQL.

    Example: ctxsim sql "SELECT model, sum(cost_usd) FROM requests GROUP BY ALL"
    """
    return ctxsim.sql(query, paths, **options)
