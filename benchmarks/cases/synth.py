"""Workloads: a million requests, and the largest workflow that the client runs."""

from collections.abc import Iterator

from benchmarks.cases import Bench, Row, has_totals

_SESSIONS = """
[main]
sessions = {sessions}
prompts = 20
turns = 10
idle_seconds = {{ median = "1m", p90 = "6m" }}
"""
_FAN_OUT = """
[[main.phases]]
agents = { reader = 1000 }

[agents.reader]
model = "haiku"
turns = 16
growth_tokens = { median = "9k", p90 = "16k", max = "22k" }
"""
_WORKLOADS = {
    "100k": (_SESSIONS.format(sessions=500), 100_000),
    "1m": (_SESSIONS.format(sessions=5_000), 1_000_000),
    "fan-out": (_FAN_OUT, 16_002),
}
SIZES = tuple(_WORKLOADS)


def rows(bench: Bench, size: str) -> Iterator[Row]:
    text, requests = _WORKLOADS[size]
    file = bench.temporary / f"{size}.toml"
    file.write_text(text)
    flags = ("--window", "200k", "--json")
    made = has_totals({"requests": requests})
    yield Row(f"synth: {requests:,} requests", bench.ctxsim("synth", file, *flags), (), made)
    replay = bench.ctxsim("replay", file, "--by", "agent-type", *flags)
    yield Row(
        "the same as a PATH, and replayed again",
        replay,
        (),
        has_totals({"requests": requests}, "simulated"),
    )
