"""Made-up traces that follow the cache formula exactly, for tests that can be worked by hand."""

from dataclasses import replace

import numpy as np

import ctxsim
from ctxsim.simulate.terms import MAIN
from ctxsim.simulate.trace import Cause, Conversations, Kind, Requests, Trace
from tests.transcripts import START_MS

SONNET = "claude-sonnet-5-5"
HAIKU = "claude-haiku-5-5"
OPUS = "claude-opus-5-5"
PREFIX_SHARE = 0.5


def turn(prompt, *, gap=10, output=100, **columns):
    """`gap` is in seconds. Unless given `read`, it reads the previous prompt while that lives."""
    return {"prompt": prompt, "gap": gap, "output_tokens": output, **columns}


def turns(*prompts, **columns):
    return [turn(prompt, **columns) for prompt in prompts]


def compaction(tokens_before, *, cause=Cause.AUTO, gap=10, **columns):
    """One that the client did not log, so its usage is left to be estimated."""
    facts = {"kind": Kind.SUMMARY, "cause": cause, "tokens_before": tokens_before}
    facts |= {"is_estimated": True, "in_transcript": False, "kept_last_step": True}
    return turn(0, gap=gap, output=0, **facts | columns)


def conversation(steps, *, name="s1", model=SONNET, ttl=300, start=0, version="2.1.358", **who):
    rows, second, cached, cached_at = [], start - steps[0]["gap"], 0, 0
    for step in map(dict, steps):
        prompt = step.pop("prompt")
        second += step.pop("gap")
        is_live = second - cached_at < ttl and cached <= prompt
        read = step.pop("read", cached * is_live)
        written = (prompt - read) * bool(ttl)
        start_ms = START_MS + round(1000 * second)
        rows.append(
            {
                "key": len(rows) + 1 + 1000 * sum(map(ord, name)),
                "in_transcript": True,
                "model": model,
                "version": version,
                "start_ms": start_ms,
                "response_ms": start_ms + 1000,
                "end_ms": start_ms + 2000,
                "input_tokens": prompt - read - written,
                "cache_read_tokens": read,
                "cache_write_1h_tokens" if ttl == 3600 else "cache_write_5m_tokens": written,
                **step,
            }
        )
        cached, cached_at = prompt * bool(ttl), second
    names = {name for row in rows for name in row}
    texts = {"model", "version", "miss_cause"}
    columns = {n: [row.get(n, "" if n in texts else 0) for row in rows] for n in names}
    who = {"session": name, "agent_type": MAIN, "prefix_share": PREFIX_SHARE, **who}
    who |= {"id": name, "client": "claude", "project": "demo", "directory": "/home/dev/demo"}
    return Trace(Requests.build(len(rows), **columns), Conversations.build(1, **who))


def subagent(steps, *, name="a1", agent_type="scout", model=HAIKU, parent="s1", **more):
    who = {"session": "s1", "parent": parent, "agent_type": agent_type}
    return conversation(steps, name=name, model=model, **who | more)


def fork(original, after_turn, steps, **more):
    """A session that goes on from the original's turn of this index."""
    forked = conversation(steps, name="fork", **more)
    key = np.array([original.requests.key[after_turn]])
    return replace(forked, conversations=replace(forked.conversations, continues_key=key))


def loaded(*conversations):
    return ctxsim.Trace.of(Trace.concat(conversations))


def replayed(*conversations, **options):
    """The replayed calls as a frame, with summaries of 4,000 tokens and nothing read again."""
    options = {"summary_tokens": 4_000, "reread_tokens": 0, **options}
    return ctxsim.replay(loaded(*conversations), **options).requests


def splits(calls):
    """Uncached, read and written tokens of each call."""
    written = calls["cache_write_5m_tokens"] + calls["cache_write_1h_tokens"]
    return list(zip(calls["input_tokens"], calls["cache_read_tokens"], written, strict=True))


def prompts(calls):
    """Each turn's prompt, and "S" for a summary call."""
    pairs = zip(calls["kind"], calls["prompt_tokens"], strict=True)
    return ["S" if kind == "summary" else prompt for kind, prompt in pairs]
