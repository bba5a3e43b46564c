"""Write a synthetic trace as Claude Code would have logged it, with filler for the text."""

import re
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, SupportsInt
from uuid import UUID

import msgspec
import numpy as np
from xxhash import xxh3_128_digest

from ctxsim.analyze.readers.claude.layout import CALL_LOG
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.groups import group_sum
from ctxsim.simulate.lift.chain import Chain
from ctxsim.simulate.models import plain_id
from ctxsim.simulate.trace import Cause, Ending, Kind, Trace

MOST_BYTES = 5_000_000_000
MARKER = ".ctxsim-synth"
"""In a project folder that was written here, and so may be replaced."""

_BYTES_PER_REQUEST = 2_500
_OPENING_BYTES_PER_TOKEN = 3
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FILLER = "synthetic "

Record = dict[str, Any]


def write_transcripts(trace: Trace, folder: Path) -> None:
    """Into `folder/projects`. Nothing is left of a write that fails."""
    writer, projects = _Writer(trace), folder / "projects"
    name = re.sub(r"[^A-Za-z0-9]", "-", trace.conversations.directory.at(0))
    if writer.size_bytes > MOST_BYTES:
        raise InputError(
            f"--out: the transcripts would take about {writer.size_bytes / 1e9:,.0f} GB, and the "
            f"limit is {MOST_BYTES / 1e9:.0f}. Every command takes the workload itself as PATH."
        )
    try:
        projects.mkdir(parents=True, exist_ok=True)
        _require_only_synthetic(projects)
        with TemporaryDirectory(dir=folder) as scratch:
            writer.write(Path(scratch, name))
            if (projects / name).exists():
                shutil.rmtree(projects / name)
            Path(scratch, name).rename(projects / name)
    except OSError as error:
        raise InputError(f"--out: cannot write to {folder}: {error.strerror}.") from None


def _require_only_synthetic(projects: Path) -> None:
    for entry in projects.iterdir():
        if not entry.name.startswith(".") and not (entry / MARKER).is_file():
            raise InputError(
                f"--out: {entry} was not written by ctxsim synth. Choose another folder, so "
                "that made-up requests are never counted among real ones."
            )


class _Place(NamedTuple):
    """A conversation, as its lines name it."""

    row: int
    id: str
    session: str
    agent: str
    fields: Record


class _Writer:
    def __init__(self, trace: Trace) -> None:
        self.rows, self.table, self.chain = trace.requests, trace.conversations, Chain(trace)
        results = trace.tool_results
        self.result_bytes = group_sum(results.request, results.size_bytes, len(self.rows))
        self.tool = dict(zip(results.request.tolist(), results.tool.tolist(), strict=True))
        self.first_prompt = self.rows.prompt_tokens[self.chain.first_row]
        self.size_bytes = (
            results.size_bytes.sum()
            + _BYTES_PER_REQUEST * len(self.rows)
            + _OPENING_BYTES_PER_TOKEN * self.first_prompt.sum()
        )

    def write(self, project: Path) -> None:
        project.mkdir()
        (project / MARKER).touch()
        for index in range(len(self.table)):
            self._write_conversation(project, self._place(index))
        self._write_workflows(project)

    def _place(self, index: int) -> _Place:
        table = self.table
        own, session = table.id.at(index), table.session.at(index)
        agent = "" if table.is_main[index] else own
        fields = {
            "isSidechain": bool(agent),
            **({"agentId": agent} if agent else {}),
            "userType": "external",
            "cwd": table.directory.at(index),
            "sessionId": session,
            "version": self.rows.version.at(self.chain.first_row[index]),
        }
        return _Place(index, own, session, agent, fields)

    def _write_conversation(self, project: Path, place: _Place) -> None:
        table, index = self.table, place.row
        file, subagents = project / f"{place.session}.jsonl", project / place.session / "subagents"
        if place.agent:
            workflow = table.workflow.at(index)
            folder = subagents / "workflows" / workflow if workflow else subagents
            file = folder / f"agent-{place.agent}.jsonl"
            meta = {"agentType": table.agent_type.at(index)}
            if table.parent.at(index) != place.session:
                meta["parentAgentId"] = table.parent.at(index)
            _append(file.with_suffix(".meta.json"), iter([meta]))
        _append(file, _linked(self._records(place), place.id, place.fields))
        rows = np.arange(self.chain.first_row[index], self.chain.stop_row[index])
        for row in rows[self.rows.kind[rows] == Kind.SUMMARY].tolist():
            fields = {**place.fields, "isSidechain": True, "agentId": "model-calls"}
            lines = _linked(self._summary_call(row, place), self._name("call", row), fields)
            _append(subagents / "model-calls" / CALL_LOG, lines)

    def _write_workflows(self, project: Path) -> None:
        table, runs = self.table, dict[tuple[str, str], list[Record]]()
        for agent in np.argsort(table.queued_ms, kind="stable").tolist():
            if workflow := table.workflow.at(agent):
                progress = {"agentId": table.id.at(agent), "queuedAt": int(table.queued_ms[agent])}
                runs.setdefault((table.session.at(agent), workflow), []).append(progress)
        for (session, workflow), agents in runs.items():
            run = {"runId": workflow, "workflowProgress": agents}
            _append(project / session / "workflows" / f"{workflow}.json", iter([run]))

    def _records(self, place: _Place) -> Iterator[Record]:
        rows, chain, index = self.rows, self.chain, place.row
        first, stop = int(chain.first_row[index]), int(chain.stop_row[index])
        if chain.origin[index] >= 0:  # a fork opens with a copy of the turn that it goes on from
            yield from self._response(int(chain.origin[index]))
        for row in range(first, stop):
            is_turn, turn = rows.kind[row] == Kind.TURN, int(chain.next_turn[row])
            # The client compacts once it has the next input, unless it does so while idle.
            follows_input = row > first and rows.cause[row - 1] not in (Cause.NONE, Cause.IDLE)
            if not follows_input and rows.cause[row] != Cause.IDLE:
                yield self._input(turn, rows.start_ms[row], is_first=row == first)
            if row == first and chain.origin[index] < 0:
                yield from self._opening(index, rows.start_ms[row])
            if is_turn:
                yield self._request(row, place)
            yield from self._response(row) if is_turn else self._compaction(row)
        if self.table.ending[index] == Ending.THRASHED:
            message = {"role": "assistant", "model": "<synthetic>", "content": []}
            yield _line(
                "assistant",
                rows.end_ms[stop - 1],
                message=message,
                apiError="autocompact_thrashing",
            )

    def _input(self, turn: int, time_ms: int, is_first: bool) -> Record:
        content: object
        if self.rows.after_prompt[turn]:
            size = self.table.first_message_bytes[self.rows.conversation[turn]]
            content = _filler(size) if is_first else "Go on."
        else:
            call, text = self._name("toolu", turn), _filler(self.result_bytes[turn])
            content = [{"type": "tool_result", "tool_use_id": call, "content": text}]
        return _line("user", time_ms, message={"role": "user", "content": content})

    def _opening(self, index: int, time_ms: int) -> Iterator[Record]:
        """The prefix and the rest of the opening context, whose sizes show the prefix's share."""
        share, message = self.table.prefix_share[index], self.table.first_message_bytes[index]
        whole = max(_OPENING_BYTES_PER_TOKEN * self.first_prompt[index], message / (1 - share))
        rest = max(round(whole * (1 - share)), message)
        quotes = len('""')
        yield _line(
            "api-request-shape", time_ms, shape=_filler(round(rest * share / (1 - share)) - quotes)
        )
        blob = {"role": "system", "content": _filler(rest - message)}
        yield _line("api-request-blob", time_ms, message=blob)

    def _request(self, row: int, place: _Place) -> Record:
        return _line(
            "api-request",
            self.rows.start_ms[row],
            id=self._name("ref", row),
            shapeHash=self.table.shape.at(place.row),
        )

    def _response(self, row: int) -> Iterator[Record]:
        """One line per content block. The first is dated by the first byte."""
        rows, following = self.rows, row + 1
        own = rows.conversation[row]
        turn = int(self.chain.next_turn[following]) if following < self.chain.stop_row[own] else -1
        last: Record = {"type": "text", "text": "Done."}
        if turn in self.tool:
            last = {
                "type": "tool_use",
                "id": self._name("toolu", turn),
                "name": self.tool[turn],
                "input": {},
            }
        message = {
            "id": self._name("msg", row),
            "type": "message",
            "role": "assistant",
            "model": plain_id(rows.model.at(row)),
            "stop_reason": "tool_use" if turn in self.tool else "end_turn",
            "usage": self._usage(row),
        }
        names = {"requestId": self._name("req", row), "requestRef": self._name("ref", row)}
        if effort := self.table.effort.at(own):
            names["effort"] = effort
        if cause := rows.miss_cause.at(row):
            message["diagnostics"] = {"cache_miss_reason": {"type": cause}}
        thinking = {"type": "thinking", "thinking": ""}
        for time_ms, block in ((rows.response_ms[row], thinking), (rows.end_ms[row], last)):
            yield _line("assistant", time_ms, message={**message, "content": [block]}, **names)

    def _compaction(self, row: int) -> Iterator[Record]:
        rows = self.rows
        facts: Record = {
            "trigger": "manual" if rows.cause[row] == Cause.MANUAL else "auto",
            "preTokens": int(rows.tokens_before[row]),
            "durationMs": int(rows.end_ms[row] - rows.start_ms[row]),
        }
        if rows.kept_last_step[row]:
            facts["preservedSegment"] = {"anchorUuid": _uuid(self._name("kept", row))}
        yield _line("system", rows.end_ms[row], subtype="compact_boundary", compactMetadata=facts)
        summary = {"role": "user", "content": _filler(rows.summary_bytes[row])}
        yield _line("user", rows.end_ms[row], message=summary, isCompactSummary=True)

    def _summary_call(self, row: int, place: _Place) -> Iterator[Record]:
        rows, call = self.rows, {"type": "model_call", "source": "compact"}
        runs = [{"agentId": place.agent}] if place.agent else []
        sent = {"model": plain_id(rows.model.at(row)), "from": {"runs": runs}}
        came = {"requestId": self._name("req", row), "usage": self._usage(row)}
        yield _line("attachment", rows.start_ms[row], attachment={**call, "sent": sent})
        yield _line("attachment", rows.end_ms[row], attachment={**call, "came": came})

    def _usage(self, row: int) -> Record:
        rows = self.rows
        short, hour = int(rows.cache_write_5m_tokens[row]), int(rows.cache_write_1h_tokens[row])
        return {
            "input_tokens": int(rows.input_tokens[row]),
            "cache_creation_input_tokens": short + hour,
            "cache_read_input_tokens": int(rows.cache_read_tokens[row]),
            "output_tokens": int(rows.output_tokens[row]),
            "service_tier": "standard",
            "cache_creation": {
                "ephemeral_5m_input_tokens": short,
                "ephemeral_1h_input_tokens": hour,
            },
        }

    def _name(self, prefix: str, row: int) -> str:
        return f"{prefix}_{int(self.rows.key[row]) % 2**64:016x}"


def _line(kind: str, time_ms: SupportsInt, **fields: Any) -> Record:
    moment = _EPOCH + timedelta(milliseconds=int(time_ms))
    stamp = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {"type": kind, "timestamp": stamp, **fields}


def _linked(records: Iterator[Record], salt: str, fields: Record) -> Iterator[Record]:
    """Each line names the one before it. The client's notes of its requests stand outside that."""
    parent = None
    for number, record in enumerate(records):
        if record["type"].startswith("api-request"):
            yield {**record, **fields}
            continue
        links = {"parentUuid": parent}
        if "compactMetadata" in record:
            links = {"parentUuid": None, "logicalParentUuid": parent}
        parent = _uuid(f"{salt} {number}")
        yield {**links, **fields, **record, "uuid": parent}


def _uuid(name: str) -> str:
    return str(UUID(bytes=xxh3_128_digest(name.encode()), version=4))


def _filler(size_bytes: SupportsInt) -> str:
    size = max(int(size_bytes), 0)
    return (_FILLER * (size // len(_FILLER) + 1))[:size]


def _append(file: Path, records: Iterator[Record]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("ab") as lines:
        lines.writelines(msgspec.json.encode(record) + b"\n" for record in records)
