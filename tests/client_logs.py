"""Made-up logs of Codex and Copilot CLI, line by line."""

import json
import sqlite3
from datetime import UTC, datetime, timedelta
from itertools import pairwise

THREAD = "01a20000-0000-7000-8000-000000000001"
LATER_THREAD = "01a30000-0000-7000-8000-000000000002"
_START = datetime(2027, 1, 4, 9, tzinfo=UTC)


def timestamp(second):
    return (_START + timedelta(seconds=second)).isoformat(timespec="milliseconds")[:-6] + "Z"


def write(file, lines, start=0):
    """A second apart. A number among the lines is a pause in seconds."""
    file.parent.mkdir(parents=True, exist_ok=True)
    texts, second = [], start
    for line in lines:
        second += line if isinstance(line, int) else 1
        if isinstance(line, dict):
            texts.append(json.dumps({"timestamp": timestamp(second), **line}) + "\n")
    file.write_text("".join(texts))
    return file


# Codex


def line(kind, **payload):
    return {"type": kind, "payload": payload}


def usage(prompt, read=0, output=100, reasoning=0):
    counts = {"input_tokens": prompt, "cached_input_tokens": read, "output_tokens": output}
    return counts | {"reasoning_output_tokens": reasoning}


def task(turn_id=THREAD, model="gpt-5.5", window=258_400):
    return [
        line("event_msg", type="task_started", turn_id=turn_id, model_context_window=window),
        line("turn_context", model=model),
        line("response_item", type="message", role="user", content=[{"text": "secret"}]),
    ]


def token_count(last, total):
    info = {"last_token_usage": last, "total_token_usage": {"input_tokens": total}}
    return line("event_msg", type="token_count", info=info)


def step(prompt, read=0, result_tokens=0, **more):
    """A response with a tool call, its result, and its usage as older clients log it."""
    return [
        line("response_item", type="function_call", name="shell", call_id="c"),
        line(
            "response_item", type="function_call_output", call_id="c", output="text" * result_tokens
        ),
        token_count(usage(prompt, read, **more), total=prompt),
    ]


def steps(*prompts, **more):
    """Each reads the one before. Its 100 tokens of output and its result explain the next."""
    growth = [after - before - 100 for before, after in pairwise(prompts)]
    sizes = zip(prompts, (0, *prompts), (*growth, 0), strict=False)
    return [each for size in sizes for each in step(*size, **more)]


def rollout(folder, lines, name=THREAD, start=0, **meta):
    meta = {"id": name, "cwd": "/home/dev/demo", "cli_version": "0.177.4", **meta}
    file = folder / f"rollout-2027-01-04T09-00-00-{name}.jsonl"
    return write(file, [line("session_meta", **meta), *lines], start)


# Copilot


def event(kind, **data):
    return {"type": kind, "data": data}


def response(number, prompt=None, read=0, model="claude-sonnet-4.5"):
    """With no prompt, as older clients log it. It is answered by a tool result."""
    counts = {"inputTokens": prompt, "cacheReadTokens": read, "outputTokens": 100, "model": model}
    counts |= {"cacheWriteTokens": prompt and prompt - read, "apiCallId": f"m{number}"}
    return [
        event("assistant.turn_start"),
        *[event("session.usage_record", usage=counts)] * bool(prompt),
        event("assistant.message", apiCallId=f"m{number}", model=model),
        event("tool.execution_complete", result={"content": "secret"}),
        event("assistant.turn_end"),
    ]


def responses(*prompts):
    pairs = enumerate(zip(prompts, (0, *prompts), strict=False))
    return [each for number, pair in pairs for each in response(number, *pair)]


def shutdown(requests, prompt, model="claude-sonnet-4.5", **more):
    metrics = {"requests": {"count": requests}, "usage": {"inputTokens": prompt}, **more}
    return event("session.shutdown", modelMetrics={model: metrics}, **more)


def events(folder, lines, session="s1", version="1.0.102"):
    start = event("session.start", sessionId=session, copilotVersion=version)
    return write(folder / "session-state" / session / "events.jsonl", [start, *lines])


def database(folder, rows):
    """Left open, so that its rows are still in the write-ahead log: session, second, prompt."""
    found = sqlite3.connect(folder / "session-store.db", isolation_level=None)
    found.executescript(
        "pragma journal_mode = wal; create table sessions (id, cwd, branch);"
        "create table assistant_usage_events"
        "(id integer primary key, session_id, created_at, input_tokens, model);"
    )
    for session, second, prompt in rows:
        found.execute(
            "insert into assistant_usage_events values (null, ?, ?, ?, 'claude-sonnet-4.5')",
            (session, timestamp(second), prompt),
        )
    return found
