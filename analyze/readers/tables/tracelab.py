"""TraceLab's rounds (github.com/uw-syfi/TraceLab): one JSON line per request."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
import polars as pl

from ctxsim.analyze.readers.tables import bare
from ctxsim.analyze.readers.tables.assembly import assemble
from ctxsim.simulate.terms import UNKNOWN_TYPE
from ctxsim.simulate.trace import Problems, Trace

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]

_INPUTS = ("user_message", "tool_result")
_CHUNK_ROWS = 50_000
_RESULTS: dict[str, Any] = {"line": pl.Int64, "tool": pl.String, "size_bytes": pl.Int64}


class _Event(msgspec.Struct, gc=False):
    event_type: str | None = None
    timestamp: datetime | None = None


class _Tool(msgspec.Struct, gc=False):
    tool_name: str | None = None
    result_chars: Count | None = None


class _Round(msgspec.Struct, gc=False):
    session_id: str
    input_tokens_total: Count
    output_tokens: Count | None = None
    prefix_tokens: Count | None = None
    claude_cache_creation_input_tokens: Count | None = None
    claude_cache_creation_1h_input_tokens: Count | None = None
    round_index: Count = 0
    round_id: str | None = None
    provider: str | None = None
    model: str | None = None
    project: str | None = None
    user: str | None = None
    thread_kind: str | None = None
    parent_session_id: str | None = None
    agent_role: str | None = None
    timing_events: list[_Event] | None = None
    tools: list[_Tool] | None = None


def read_tracelab(lines: Iterable[bytes], source: str) -> Trace:
    decode, chunks, rows = msgspec.json.Decoder(_Round, strict=False).decode, [], []
    tools: list[tuple[int, str | None, int]] = []
    skipped: dict[int, str] = {}
    for number, line in enumerate(map(bare, lines), 1):
        try:
            if line:
                found = decode(line)
                rows.append(_row(found, number))
                tools += [(number, t.tool_name, t.result_chars or 0) for t in found.tools or ()]
        except (ValueError, RecursionError) as error:
            skipped[number] = f"not a TraceLab round: {error}"
        if len(rows) == _CHUNK_ROWS:
            chunks.append(pl.DataFrame(rows, infer_schema_length=None))
            rows = []
    if rows:
        chunks.append(pl.DataFrame(rows, infer_schema_length=None))
    problems = Problems.build(len(skipped), source=source, line=[*skipped], cause=skipped.values())
    if not chunks:
        return replace(Trace.empty(), problems=problems)
    table = _in_order(pl.concat(chunks, how="vertical_relaxed"))
    results = _sent_next(pl.DataFrame(tools, _RESULTS, orient="row"), table)
    return replace(assemble(table, source, results), problems=problems)


def _row(found: _Round, line: int) -> dict[str, Any]:
    read, written = found.prefix_tokens or 0, found.claude_cache_creation_input_tokens or 0
    if read + written > found.input_tokens_total:
        raise ValueError("its cached tokens are more than input_tokens_total")
    hour = min(found.claude_cache_creation_1h_input_tokens or 0, written)
    started_ms, response_ms, ended_ms = _times_ms(found.timing_events or [])
    is_subagent = found.thread_kind not in (None, "main")
    is_inline = is_subagent and found.parent_session_id == found.session_id
    return {
        "line": line,
        "round_index": found.round_index,
        # Ids repeat. A copy in a resumed session keeps its time too, and another request does not.
        "request_id": f"{found.round_id or (found.session_id, found.round_index)} {response_ms}",
        "agent": f"{found.session_id}:sidechain" if is_inline else found.session_id,
        "parent": found.parent_session_id if is_subagent else None,
        "agent_type": (found.agent_role or UNKNOWN_TYPE) if is_subagent else None,
        "project": found.project,
        "label": found.user,
        "client": found.provider,
        "model": found.model,
        "started": started_ms,
        "response_ms": response_ms,
        "ended": ended_ms,
        "after_prompt": any(e.event_type == "user_message" for e in found.timing_events or ()),
        "input_tokens": found.input_tokens_total - read - written,
        "cache_read_tokens": read,
        "cache_write_5m_tokens": written - hour,
        "cache_write_1h_tokens": hour,
        "output_tokens": found.output_tokens,
        "output_is_stub": found.output_tokens is None,
    }


def _times_ms(events: list[_Event]) -> tuple[int, int, int]:
    """A request is sent after the last input that precedes its response."""
    inputs: list[int] = []
    outputs: list[int] = []
    for event in events:
        if time := event.timestamp:
            ms = round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000)
            (inputs if event.event_type in _INPUTS else outputs).append(ms)
    response_ms = min(outputs, default=max(inputs, default=0))
    started_ms = max((ms for ms in inputs if ms <= response_ms), default=response_ms)
    return started_ms, response_ms, max(outputs, default=response_ms)


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    """By round, with each subagent in the session of its topmost parent."""
    parent_of = dict(rows.select("agent", "parent").drop_nulls().unique().iter_rows())

    def topmost(agent: str) -> str:
        seen = set()
        while agent in parent_of and agent not in seen:
            seen.add(agent)
            agent = parent_of[agent]
        return agent

    sessions = pl.col("agent").replace({agent: topmost(agent) for agent in parent_of})
    first_line = pl.col("line").min().over("agent")
    return rows.with_columns(session=sessions).sort(first_line, "round_index", "line")


def _sent_next(results: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """A round lists the tools that it called, whose results go out with the next."""
    following = rows.select("line", next=pl.col("line").shift(-1).over("agent"))
    sent = results.join(following, "line", maintain_order="left")
    return sent.select("tool", "size_bytes", line="next").drop_nulls("line")
