"""When a workflow's script asked for each agent: <session>/workflows/<run>.json."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from ctxsim.analyze.inputs.paths import content_of
from ctxsim.analyze.readers.claude.records import DECODE_ERRORS
from ctxsim.simulate.trace import Trace


class _Progress(msgspec.Struct, rename="camel"):
    agent_id: str | None = None
    queued_at: Annotated[int, msgspec.Meta(ge=0, le=2**42)] | None = None


class _Run(msgspec.Struct, rename="camel"):
    workflow_progress: list[_Progress] = []


def with_queue_times(trace: Trace) -> Trace:
    table, rows = trace.conversations, trace.requests
    agents = np.flatnonzero(~table.workflow.equals(""))
    if not len(agents):
        return trace
    sources = rows.source[np.searchsorted(rows.conversation, agents)].tolist()
    queued_ms: dict[str | None, int] = {}
    for folder in {Path(source).absolute().parent for source in sources}:
        session = folder.parent.parent.parent
        queued_ms |= _queued_ms(session / "workflows" / f"{folder.name}.json")
    column = table.queued_ms.copy()
    column[agents] = [queued_ms.get(agent, 0) for agent in table.id[agents].tolist()]
    return replace(trace, conversations=replace(table, queued_ms=column))


def _queued_ms(file: Path) -> dict[str | None, int]:
    """It is written when the run ends. Without it, no agent is known to have queued."""
    try:
        run = msgspec.json.decode(content_of(file) if file.is_file() else b"{}", type=_Run)
    except (OSError, *DECODE_ERRORS):
        return {}
    queued_ms, last_ms = {}, 0
    for agent in run.workflow_progress:
        if agent.queued_at:
            # No two alike, so that these times also give the order of the queue.
            queued_ms[agent.agent_id] = last_ms = max(agent.queued_at, last_ms + 1)
    return queued_ms
