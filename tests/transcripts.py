"""Made-up Claude Code transcripts. Times are seconds after `START_MS`."""

import json
from datetime import UTC, datetime

START_MS = 1_796_720_400_000  # 2026-12-08T09:00:00Z
MODEL = "claude-sonnet-4-5"


def record(kind, second, **fields):
    time = datetime.fromtimestamp(START_MS / 1000 + second, UTC).isoformat()
    return {"type": kind, "uuid": f"{kind}-{second}", "timestamp": time, **fields}


def prompt(second, text="Go.", **fields):
    return record("user", second, message={"role": "user", "content": text}, **fields)


def usage(uncached=0, read=0, written=0, output=0, **fields):
    return {
        "input_tokens": uncached,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": output,
        **fields,
    }


def response(second, name, counts=None, *, calls=(), model=MODEL, stop="end_turn", **fields):
    """`calls` are tool calls, as (id, tool, input)."""
    content = [{"type": "tool_use", "id": i, "name": tool, "input": x} for i, tool, x in calls]
    message = {"id": name, "model": model, "content": content, "stop_reason": stop}
    message["usage"] = counts or usage(uncached=100, output=10)
    return record("assistant", second, message=message, requestId=f"req-{name}", **fields)


def result(second, call, content="ok", **fields):
    block = {"type": "tool_result", "tool_use_id": call, "content": content}
    return record("user", second, message={"role": "user", "content": [block]}, **fields)


def boundary(second, trigger="auto", **metadata):
    metadata = {"trigger": trigger, "preTokens": 167_000, **metadata}
    return record("system", second, subtype="compact_boundary", compactMetadata=metadata)


def nested(inner, agent, call):
    data = {"type": "agent_progress", "agentId": agent, "message": inner}
    return {**inner, "type": "progress", "message": None, "data": data, "parentToolUseID": call}


def model_call(sent, came, counts, agent=None, source="compact"):
    """The three lines of a call in calls.jsonl.record."""
    kind = {"type": "model_call", "source": source}
    request = {"model": MODEL, "from": {"runs": [{"agentId": agent} if agent else {}]}}
    answer = {"requestId": f"req-{sent}", "usage": counts}
    return [
        record("attachment", sent, attachment={**kind, "sent": request}),
        prompt(sent, isMeta=True, parentUuid=f"attachment-{sent}"),
        record("attachment", came, attachment={**kind, "came": answer}, parentUuid=f"user-{sent}"),
    ]


def write(project, records, session="s1", agent=None, **fields):
    """Writes a session's file, a subagent's, or with agent="model-calls" the call log."""
    file = project / f"{session}.jsonl"
    if agent:
        name = (
            "model-calls/calls.jsonl.record" if agent == "model-calls" else f"agent-{agent}.jsonl"
        )
        file = project / session / "subagents" / name
    common = {"sessionId": session, "isSidechain": bool(agent), "agentId": agent}
    common |= {"cwd": "/home/dev/demo", "version": "2.1.280", **fields}
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(common | line) + "\n" for line in records))
    return file
