"""The scratch home that the client starts in: documents, agent definitions and settings."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.recorder.model import document_path
from benchmarks.recorder.plan import HOME, PROJECT, Json, Plan
from benchmarks.recorder.sandbox import outside
from benchmarks.recorder.text import prose


def furnish(scratch: Path, plan: Plan) -> None:
    projects = (f"{PROJECT}/docs", f"{PROJECT}/.claude/agents")
    for folder in ("/home/client", f"{HOME}/.claude", f"{HOME}/scratch", *projects):
        outside(scratch, folder).mkdir(parents=True)
    for path, text in _files(plan):
        outside(scratch, path).write_text(text)


def _files(plan: Plan) -> Iterator[tuple[str, str]]:
    workload, bytes_per_token = plan.workload, plan.workload.bytes_per_token
    for name, job in workload.jobs.items():
        for number, step in enumerate(job.steps):
            for index, tokens in enumerate(step.read):
                yield document_path(name, number, index), prose(tokens * bytes_per_token)
    for name, fields in plan.agents.items():
        yield f"{PROJECT}/.claude/agents/{name}.md", _definition(name, fields, bytes_per_token)
    if plan.setting.user:
        yield f"{HOME}/.claude/settings.json", json.dumps(plan.setting.user)
    if workload.memory_tokens:
        yield f"{PROJECT}/CLAUDE.md", prose(workload.memory_tokens * bytes_per_token)


def _definition(name: str, fields: Json, bytes_per_token: float) -> str:
    frontmatter = dict(fields)
    body = prose(frontmatter.pop("prompt_tokens") * bytes_per_token)
    head = "".join(f"{key}: {json.dumps(value)}\n" for key, value in frontmatter.items())
    return f"---\nname: {name}\n{head}---\n[agent:{name}]\n{body}\n"
