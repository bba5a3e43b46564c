"""One small, clean sample of each kind of file that ctxsim reads."""

import json
import shutil
import tarfile
from pathlib import Path

import polars as pl

from tests import test_clients_reading, test_tables
from tests.fuzzing.mutations import places

FIXTURES = Path(__file__).parents[2] / "fixtures"
_RECORDED = {
    "claude": {
        "cases": [
            *("compaction-markers", "progress-records", "subagent-files", "advisor-iterations"),
            *("resumed-session", "branch-duplicates", "workflow-nesting"),
        ],
        "printed": ["doc-reader-stream-window/projects"],
        "workflow": ["stagger-5000-limit-3/projects"],
    },
    "printed": {
        "printed": [f"{run}/output" for run in ("doc-reader-stream-window", "resume-json")]
    },
    "codex": {"clients": [f"codex/{run}/home" for run in ("fork/default", "subagent/limit-40000")]},
    "copilot": {
        "clients": [
            f"copilot/{run}/max-prompt-64000/home" for run in ("subagent", "three-turns-1.0.78")
        ]
    },
}
_RATES = "input = 1\ncache_read = 0.1\ncache_write_5m = 1.25\ncache_write_1h = 2\noutput = 5\n"
_SETTINGS = {
    "autoCompactWindow": 150_000,
    "model": "sonnet",
    "promptCacheTtl": "1h",
    "modelSettings": {"haiku": {"autoCompactWindow": 100_000}},
    "env": {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "80", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "8000"},
}
_OVERRIDE = {"input": 3.2, "output": 16, "cacheRead": 0.16, "cacheWrite": 4}
_WRITTEN = {
    "table/csv/usage.csv": "session,agent,parent,kind,started,model,input_tokens,"
    "cache_read_tokens,cache_write_5m_tokens,output_tokens\n"
    "s1,,,turn,2026-12-13T09:00:00Z,claude-sonnet-4-5,3,0,60000,100\n"
    "s1,a1,,turn,2026-12-13T09:01:00Z,claude-haiku-5-5,3,0,9000,100\n"
    "s1,a2,a1,turn,2026-12-13T09:02:00Z,claude-haiku-5-5,3,0,9000,100\n"
    "s1,,,summary,2026-12-13T09:03:00Z,claude-sonnet-4-5,900,60000,0,2000\n"
    "s1,,,turn,2026-12-13T09:30:00Z,claude-sonnet-4-5,3,0,91000,1500\n",
    "table/tracelab/rounds.jsonl": "".join(
        json.dumps(test_tables.tracelab_round(n, 10 * n)) + "\n" for n in range(3)
    ),
    "settings/claude/settings.json": json.dumps(_SETTINGS, indent=2),
    "agents/one/doc-reader.md": "---\nname: doc-reader\ndescription: Reads.\nmodel: haiku\n"
    "autoCompactWindow: 100000\nexperimental:\n  cacheTtl: 1h\n---\nRead.\n",
    "codex-settings/one/config.toml": 'model = "gpt-5.5"\nmodel_context_window = 200000\n'
    "model_auto_compact_token_limit = 40000\ntool_output_token_limit = 5000\n",
    "prices/own/prices.toml": "multiplier = 0.9\n[models.claude-haiku-5-5]\n"
    f"starts_on = 2026-11-01\ncontext_tokens = 200000\ntokenizer_factor = 1.3\n{_RATES}"
    f"[models.claude-haiku-5-5.long]\nabove_prompt_tokens = 100_000\n{_RATES}",
    "prices/managed/managed.json": json.dumps(
        {"modelPricing": {"multiplier": 0.9, "overrides": {"claude-haiku-5-5": _OVERRIDE}}}
    ),
    "scenarios/two/scenarios.toml": '[small]\nagent_window = "100k"\npercent = 80\n'
    'model = { main = "haiku" }\nno_1m = true\n[long]\nttl = "1h"\nenv = ["DISABLE_COMPACT=1"]\n',
    "budget/one/ctxsim.toml": 'baseline = "none.json"\n[[budget]]\nname = "reader"\n'
    'agent_type = "doc-reader"\nmodel = "haiku"\nper = "agent"\npercentile = 95\n'
    'max_cost_usd = 5\nmax_prompt = "900k"\nmax_compactions = 6\nmin_cache_read_share = 0.1\n',
    "workload/one/job.toml": 'seed = 1\n[settings]\nagent_window = "100k"\n[main]\n'
    'model = "sonnet"\nturns = 3\nidle_seconds = { min = 3, max = 700 }\nmiss_share = 0.1\n'
    'spawns = [{ agent = "reader", count = 1, after_turn = 2 }]\n'
    "phases = [{ agents = { reader = 2 } }]\n[agents.reader]\nturns = [2, 4]\n"
    "tokens_per_second = 50\ngrowth_profile = [2, 1]\nprefix_tokens = 9000\n"
    'growth_tokens = { median = "19k", p90 = "26k", max = "42k" }\n',
}


def write_samples(root):
    """As <kind>/<sample>/."""
    for kind, archives in _RECORDED.items():
        for archive, runs in archives.items():
            _unpack(archive, runs, root / kind)
    for name, text in _WRITTEN.items():
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(text)
    table = pl.read_csv(root / "table/csv/usage.csv")
    table.write_parquet(root / "table/parquet/usage.parquet", mkdir=True)
    turn = {"debugName": "panel/editAgent", "inputTokens": 9_000, "cachedTokens": 8_000}
    summary = turn | {"debugName": "summarizeConversationHistory-full"}
    test_clients_reading.debug_log(root / "vscode/one", "main.jsonl", "s1", turn, summary, turn)
    shutil.copytree(FIXTURES / "export-v1", root / "export")
    shutil.copytree(root / "claude/compaction-markers", root / "store/one")
    (root / "baseline/one").mkdir(parents=True)
    shutil.copy(FIXTURES / "budgets/baseline.json", root / "baseline/one")
    hook = {
        "transcript_path": str(min(root.glob("claude/subagent-files/projects/*/*.jsonl"))),
        "cwd": ".",
    }
    hook |= {"model": {"id": "claude-haiku-5-5"}, "cost": {"total_cost_usd": 1.5}}
    hook["context_window"] = {"context_window_size": 200_000, "current_usage": {"input_tokens": 9}}
    (root / "hook/one").mkdir(parents=True)
    (root / "hook/one/input.json").write_text(json.dumps(hook))


def _unpack(archive, runs, folder):
    with tarfile.open(FIXTURES / f"{archive}.tar.xz") as members:
        for member in members:
            name = member.name.removeprefix("./")
            for run in runs:
                if member.isfile() and name.startswith(f"{run}/") and "expected" not in name:
                    file = folder / run.replace("/", "-") / name.removeprefix(f"{run}/")
                    file.parent.mkdir(parents=True, exist_ok=True)
                    content = members.extractfile(member).read()
                    file.write_bytes(_shrunk(content) if ".json" in file.name else content)


def _shrunk(content):
    """Without the bulk of its texts and lists."""
    records = [json.loads(line) for line in content.splitlines()]
    for holder, key in places(records):
        if isinstance(holder[key], str | list):
            holder[key] = holder[key][: 80 if isinstance(holder[key], str) else 12]
        elif key in ("tools", "input_schema", "parameters"):
            holder[key] = {}
    return b"".join(json.dumps(record).encode() + b"\n" for record in records)
