"""Checked rows, each conversation's in order, as a `Trace`."""

from typing import Any

import polars as pl

from ctxsim.analyze.export.tables import as_table
from ctxsim.analyze.readers.codex.rollout import raw_window
from ctxsim.analyze.readers.scanning import key_of
from ctxsim.analyze.readers.tables import names
from ctxsim.simulate.terms import MAIN, UNKNOWN_TYPE
from ctxsim.simulate.trace import (
    TOKEN_COLUMNS,
    Cause,
    Conversations,
    Kind,
    Requests,
    ToolResults,
    Trace,
)

_TYPES: dict[str, Any] = {
    **dict.fromkeys(names.TEXTS, pl.String),
    **dict.fromkeys((*names.TIMES, *names.COUNTS, "response_ms"), pl.Int64),
    **dict.fromkeys(names.FLAGS, pl.Boolean),
}
_OF_CONVERSATION = ("session", "id", "parent", "agent_type", "project", "branch", "label", "client")
# A table does not mark resumed sessions. A first prompt above this holds history to summarise.
_LARGEST_OPENING_TOKENS = 100_000


def assemble(rows: pl.DataFrame, source: str, results: pl.DataFrame | None = None) -> Trace:
    """`results` are tool results, each with the `line` of the request that first sent it."""
    rows = rows.with_columns(
        (pl.col(name) if name in rows else pl.lit(None)).cast(kind).alias(name)
        for name, kind in _TYPES.items()
    )
    rows = _numbered(_each_once(_with_defaults(_with_unlogged_summaries(rows))))
    conversations = rows.group_by("conversation", maintain_order=True).agg(
        pl.col(_OF_CONVERSATION).drop_nulls().first(),
        pl.col("model").first(),
        starts_midway=pl.sum_horizontal(TOKEN_COLUMNS[:-1]).first() > _LARGEST_OPENING_TOKENS,
    )
    sent = pl.DataFrame()
    if results is not None:
        sent = rows.select("line").with_row_index("request").join(results, "line")
        sent = sent.sort("request", maintain_order=True)
    return Trace(
        as_table(Requests, rows, source=source),
        as_table(Conversations, _described(conversations)),
        as_table(ToolResults, sent),
    )


def _with_unlogged_summaries(rows: pl.DataFrame) -> pl.DataFrame:
    """A turn that is marked as the first after a compaction gets that compaction before it."""
    if not rows["first_after_compaction"].any():
        return rows
    previous_ms = pl.col("started").shift().over("session", "agent", "agent_type")
    numbered = rows.with_row_index("place")
    summaries = numbered.with_columns(
        pl.col(set(names.COUNTS) - {"logged_window"}) * 0,
        started=pl.when("after_prompt")
        .then("started")
        .otherwise(previous_ms.fill_null(pl.col("started"))),
        ended="started",
        kind=pl.lit("summary"),
        is_estimated=True,
        in_transcript=False,
        after_prompt=False,
    ).filter("first_after_compaction")
    return pl.concat([summaries, numbered]).sort("place", maintain_order=True).drop("place")


def _with_defaults(rows: pl.DataFrame) -> pl.DataFrame:
    is_summary = pl.col("kind").eq_missing("summary")
    cause = pl.when(is_summary).then(pl.col("cause").fill_null("auto"))
    own_type = pl.when(pl.col("agent_type").str.to_lowercase() != MAIN).then("agent_type")
    cached = pl.sum_horizontal(TOKEN_COLUMNS[1:-1])
    uncached = pl.coalesce("input_tokens", (pl.col("prompt_tokens") - cached).clip(0))
    return rows.with_columns(input_tokens=uncached).with_columns(
        pl.col(names.COUNTS).fill_null(0),
        window_tokens=raw_window(pl.col("logged_window")),
        id=pl.coalesce("agent", own_type, "session"),
        agent_type=own_type,
        kind=_numbers(Kind, pl.col("kind")),
        cause=_numbers(Cause, cause),
        in_transcript=pl.col("in_transcript").fill_null(~is_summary),
        start_ms="started",
        response_ms=pl.coalesce("response_ms", "ended", "started"),
        end_ms=pl.coalesce("ended", "started"),
    )


def _numbers(kind: type[Kind | Cause], column: pl.Expr) -> pl.Expr:
    numbers = {member.name.lower(): member.value for member in kind}
    return column.replace_strict(numbers, default=0, return_dtype=pl.Int64)


def _each_once(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows with one id and one prompt are one request, which has the largest output of them."""
    has_id = pl.col("request_id").is_not_null()
    place = pl.concat_str("session", "id", "started", "output_tokens", separator=" ")
    name = pl.concat_str(
        pl.coalesce("request_id", place, pl.lit("")), "kind", *TOKEN_COLUMNS[:-1], separator=" "
    )
    keys = [key_of(text) for text in rows.select(name).to_series()]
    rows = rows.with_columns(key=pl.Series(keys, dtype=pl.Int64))
    if not rows["request_id"].count():
        return rows
    fullest = rows.with_columns(pl.col("output_tokens").max().over("key"))
    return fullest.filter(~has_id | pl.col("key").is_first_distinct())


def _numbered(rows: pl.DataFrame) -> pl.DataFrame:
    first_row = pl.col("row").min().over("session", "id")
    numbered = rows.with_row_index("row").with_columns(conversation=first_row.rank("dense") - 1)
    return numbered.sort("conversation", maintain_order=True)


def _described(conversations: pl.DataFrame) -> pl.DataFrame:
    is_main = (pl.col("id") == pl.col("session")) & pl.col("agent_type").is_null()
    is_openai = pl.col("model").str.contains("(?i)gpt-")
    usual_client = pl.when(is_openai).then(pl.lit("codex")).otherwise(pl.lit("claude"))
    return conversations.with_columns(
        agent_type=pl.when(is_main)
        .then(pl.lit(MAIN))
        .otherwise("agent_type")
        .fill_null(UNKNOWN_TYPE),
        parent=pl.when(~is_main).then(pl.coalesce("parent", "session")),
        client=pl.col("client").str.to_lowercase().fill_null(usual_client),
        directory="project",
    )
