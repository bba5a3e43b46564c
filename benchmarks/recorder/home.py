"""The scratch home that the client starts in: documents, agent definitions and settings."""

import json
import os
import time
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
    # Older clients send the newest files again after a compaction, so no two may tie.
    for modified_s, (path, text) in enumerate(_files(plan), int(time.time()) - 86_400):
        outside(scratch, path).write_text(text)
        os.utime(outside(scratch, path), (modified_s, modified_s))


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
