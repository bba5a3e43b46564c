"""Past each limit in docs/formats.md, a refusal within a cap on memory and time."""

import json
import os
import resource
import subprocess
import sys

import polars as pl
import pytest

from tests.conftest import ROOT
from tests.transcripts import response, write

MOST_MEMORY_BYTES, MOST_CPU_SECONDS = 2 << 30, 15
DEEP = "[" * 200_000 + "]" * 200_000
ALIASES = "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]\n" for n in range(12))
AGENT = "---\nname: a\ndescription: d\n{}\n---\n"
EXPORT = {"version": 1, "format": "csv", "is_anonymized": False, "rows": {"requests": 20_000_001}}
CHAIN = "session,agent,parent,started,model,input_tokens,output_tokens\n" + "".join(
    f"s,a{n + 1},a{n},{1_800_000_000 + n},claude-haiku-5-5,9,9\n" for n in range(3_000)
)
WORKFLOW = "[main]\nphases = [{ agents = { a = 1001 } }]\n[agents.a]\n"

# The file's name, its text, the size that zeros bring it to, the command, and the message.
CASES = [
    ("a.jsonl", "", 9 << 30, "report {}", "a line of over 250 MB"),
    ("rollout-a.jsonl", "", 9 << 30, "report {}", "a line of over 250 MB"),
    ("a.jsonl", f'{{"message": {DEEP}}}', 0, "report {}", "nested too deep"),
    ("rollout-a.jsonl", f'{{"payload": {DEEP}}}', 0, "report {}", "nested too deep"),
    ("a.json", '{"type": "result", "session_id": "s"}', 9 << 30, "report {}", "over 1,000 MB"),
    ("a.csv", "", 9 << 30, "report {}", "over 1,000 MB"),
    ("a.csv", CHAIN, 0, "optimize {}", "over 50 deep"),
    ("ctxsim-export.json", json.dumps(EXPORT), 0, "explain {}", "at most 20,000,000"),
    ("a.json", "", 9 << 30, "replay s1.jsonl --settings {}", "over 100 MB"),
    ("a.json", f'{{"a": {DEEP}}}', 0, "replay s1.jsonl --settings {}", "too deep"),
    ("a.md", "", 9 << 30, "replay s1.jsonl --agents {}", "over 2 MB"),
    ("a.toml", "", 9 << 30, "check s1.jsonl --budget {}", "over 2 MB"),
    ("a.toml", f"a = {DEEP}", 0, "report s1.jsonl --prices {}", "recursion"),
    ("a.toml", "".join(f"[s{n}]\n" for n in range(51)), 0, "compare s1.jsonl --scenarios {}", "50"),
    ("none", "", 0, "sweep s1.jsonl --window 100k:1M:1", "20,000"),
    ("a.toml", "[main]\nsessions = 9000\nturns = 9000", 0, "synth {}", "5,000,000"),
    ("a.toml", "[main]\nsessions = 200001\nturns = 1", 0, "synth {}", "200,000"),
    ("a.toml", "[main]\nturns = 10000001", 0, "synth {}", "10,000,000"),
    ("a.toml", WORKFLOW, 0, "synth {}", "1,000"),
    ("a.toml", '[main]\nprompts = 999\nidle_seconds = "99d"', 0, "synth {}", "70 years"),
    ("none", "", 0, "synth doc-reader --runs 1001", "1,000"),
    ("a.toml", "[main]\nturns = 30000", 0, "synth {} --runs 999", "20,000,000"),
    ("a.toml", '[main]\nturns = 50000\ngrowth_tokens = "50k"', 0, "synth {} --out o", "limit is 5"),
]


def capped(folder, command):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY_BYTES,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS,) * 2)

    write(folder, [response(0, "a")])
    threads = {"POLARS_MAX_THREADS": "2"}  # each one's stack counts as memory
    return subprocess.run(
        [sys.executable, "-m", "ctxsim", *command.split()],
        cwd=folder,
        env=os.environ | threads | {"PYTHONPATH": str(ROOT)},
        preexec_fn=cap,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[3]}: {case[4]}")
def test_past_a_limit(tmp_path, case):
    name, text, size_bytes, command, message = case
    (tmp_path / name).write_text(text)
    os.truncate(tmp_path / name, size_bytes or len(text))
    finished = capped(tmp_path, command.format(name))
    (tmp_path / name).unlink()
    assert (finished.returncode, finished.stdout) == (2, "")
    assert message in finished.stderr


def test_a_small_table_of_too_many_rows(tmp_path):
    pl.select(session=pl.repeat(True, 20_000_001)).write_parquet(tmp_path / "a.parquet")
    assert "over 20,000,000 rows" in capped(tmp_path, "report a.parquet").stderr


def test_aliases_in_an_agent_are_not_spelled_out(tmp_path):
    (tmp_path / "a.md").write_text(AGENT.format(f"k0: &k0 x\n{ALIASES}model: *k12"))
    assert capped(tmp_path, "config s1.jsonl --agents a.md").returncode == 0
