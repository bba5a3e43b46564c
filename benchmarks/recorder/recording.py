"""Makes one recording's folder. fixtures/README.md describes its files."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.recorder import home, player, sandbox, truth
from benchmarks.recorder.client import Client
from benchmarks.recorder.plan import HOME, Json, Plan
from benchmarks.recorder.scrub import scrub_json, scrub_text


def record(client: Client, plan: Plan, folder: Path) -> Json:
    """Returns the contents of its truth.json."""
    with TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        home.furnish(scratch, plan)
        played = player.play(client, plan, scratch)
        _copy_scrubbed(sandbox.outside(scratch, f"{HOME}/.claude/projects"), folder / "projects")
    suffix = "jsonl" if "stream-json" in plan.setting.output_flags else "json"
    for number, text in enumerate(played.printed, 1):
        _write(folder / "output" / f"run-{number}.{suffix}", scrub_json(text))
    totals = truth.reconcile(plan.workload.jobs, played.ledger, folder / "projects")
    facts = {"completed": played.is_complete, **totals}
    _write(folder / "ledger.jsonl", "".join(json.dumps(row) + "\n" for row in played.ledger))
    _write(folder / "setting.json", json.dumps(_setting(client, plan), indent=1) + "\n")
    _write(folder / "truth.json", json.dumps(facts, indent=1) + "\n")
    return facts


def _setting(client: Client, plan: Plan) -> Json:
    return {
        "client_version": client.version,
        "model": plan.workload.model,
        "env": plan.env,
        "flags": plan.setting.flags,
        "settings_files": {"user": plan.setting.user} if plan.setting.user else {},
        "agents": plan.agents,
        "mock": {"bytes_per_token": plan.workload.bytes_per_token},
    }


def _copy_scrubbed(source: Path, target: Path) -> None:
    for file in filter(Path.is_file, source.rglob("*")):
        scrub = scrub_json if ".json" in file.name else scrub_text
        _write(target / file.relative_to(source), scrub(file.read_text(encoding="utf-8")))


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
