"""Adds up a ledger. It shares no code or price with ctxsim, which it is there to check."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.recorder import RecorderError
from benchmarks.recorder.plan import Job, Json

COUNTERS = ("input_tokens", "output_tokens", "cache_write_5m", "cache_write_1h", "cache_read")
USD_PER_MTOK = {
    "claude-haiku-4-5": (1, 5, 1.25, 2, 0.10),
    "claude-haiku-5-5": (0.10, 0.50, 0.125, 0.20, 0.01),
    "claude-sonnet-4-6": (3, 15, 3.75, 6, 0.30),
    "claude-sonnet-5-5": (2, 10, 2.5, 4, 0.10),
    "claude-opus-5-5": (4, 20, 5, 8, 0.20),
}
LONG_PROMPT_TOKENS = 100_000
LONG_PROMPT_MULTIPLIER = {"claude-haiku-5-5": 5}


@dataclass
class Logged:
    """What the client wrote down."""

    message_ids: set[str] = field(default_factory=set)
    transcript_by_job: dict[str, str] = field(default_factory=dict)
    job_by_boundary: dict[str, str] = field(default_factory=dict)
    tool_results: dict[str, Json] = field(default_factory=dict)


def reconcile(jobs: Mapping[str, Job], ledger: Sequence[Json], projects: Path) -> Json:
    """Mark in each row of the ledger where the client logged it, and return the totals."""
    billed = [row for row in ledger if row["usage"]]
    logged = _read_transcripts(projects, {row["message_id"]: row["agent"] for row in billed})
    side_log = b"".join(file.read_bytes() for file in projects.rglob("calls.jsonl.record"))
    for row in ledger:
        row["logged"] = row.get("message_id") in logged.message_ids
        row["in_model_calls"] = bool(row["usage"]) and row["request_id"].encode() in side_log
    return {
        "work": _work(billed, list(logged.tool_results.values())),
        "total": _describe(billed, len(logged.job_by_boundary)),
        "agents": {
            name: {"type": job.agent_type, **_describe_job(name, billed, logged)}
            for name, job in jobs.items()
            if name in logged.transcript_by_job
        },
    }


def add_up(rows: Sequence[Json]) -> Json:
    counts = [_counts(row) for row in rows]
    return {
        "requests": len(rows),
        "requests_over_100k": sum(row["prompt_tokens"] > LONG_PROMPT_TOKENS for row in rows),
        **{name: sum(count[i] for count in counts) for i, name in enumerate(COUNTERS)},
        "cost_usd": round(sum(map(_cost_usd, rows)), 8),
    }


def _counts(row: Json) -> tuple[int, ...]:
    usage, written = row["usage"], row["usage"]["cache_creation"]
    return (
        usage["input_tokens"],
        usage["output_tokens"],
        written["ephemeral_5m_input_tokens"],
        written["ephemeral_1h_input_tokens"],
        usage["cache_read_input_tokens"],
    )


def _cost_usd(row: Json) -> float:
    model = row["model"]
    if model not in USD_PER_MTOK:
        raise RecorderError(f"The client called {model}. Add its price to {__file__}.")
    is_long = row["prompt_tokens"] > LONG_PROMPT_TOKENS
    multiplier = LONG_PROMPT_MULTIPLIER.get(model, 1) if is_long else 1
    priced = zip(_counts(row), USD_PER_MTOK[model], strict=True)
    return multiplier * sum(tokens * rate for tokens, rate in priced) / 1e6


def _describe(rows: Sequence[Json], compactions: int) -> Json:
    logged = [row for row in rows if row["logged"]]
    return {
        "compactions": compactions,
        "summary_requests": sum(row["kind"] == "summary" for row in rows),
        "max_prompt": max((row["prompt_tokens"] for row in logged), default=0),
        "all": add_up(rows),
        "logged": add_up(logged),
        "unlogged": add_up([row for row in rows if not row["logged"]]),
    }


def _describe_job(name: str, billed: Sequence[Json], logged: Logged) -> Json:
    rows = [row for row in billed if row["agent"] == name]
    return {
        "transcript": logged.transcript_by_job[name],
        "model": rows[0]["model"],
        **_describe(rows, list(logged.job_by_boundary.values()).count(name)),
    }


def _work(billed: Sequence[Json], results: Sequence[Json]) -> Json:
    """Equal under every setting of a workload, or the pair is not a fair one."""
    contents = [result["content"] for result in results]
    return {
        "turns": sum(row["kind"] == "turn" for row in billed),
        "tool_results": len(results),
        "tool_errors": sum(bool(result.get("is_error")) for result in results),
        "characters_read": sum(len(text) for text in contents if isinstance(text, str)),
    }


def _read_transcripts(projects: Path, job_by_message: Mapping[str, str]) -> Logged:
    logged = Logged()
    for file in sorted(projects.rglob("*.jsonl")):
        job, boundaries = "", []
        for record in map(json.loads, file.read_bytes().splitlines()):
            logged.tool_results.update(_tool_results(record))
            if record.get("subtype") == "compact_boundary":
                boundaries.append(record["uuid"])
            elif record["type"] == "assistant" and record["message"]["id"] in job_by_message:
                logged.message_ids.add(record["message"]["id"])
                job = job_by_message[record["message"]["id"]]
                # A boundary goes to the job that answers next: a fork's file holds two.
                logged.job_by_boundary |= dict.fromkeys(boundaries, job)
                boundaries.clear()
        logged.job_by_boundary |= dict.fromkeys(boundaries, job)
        logged.transcript_by_job[job] = str(file.relative_to(projects))
    return logged


def _tool_results(record: Json) -> Iterator[tuple[str, Json]]:
    if record["type"] == "user" and isinstance(blocks := record["message"]["content"], list):
        yield from ((b["tool_use_id"], b) for b in blocks if b["type"] == "tool_result")
