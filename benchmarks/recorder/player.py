"""The scripted user. It runs inside the sandbox, as a process of its own, beside the API."""

import json
import pickle
import random
import subprocess
import sys
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.recorder import sandbox
from benchmarks.recorder.api import Api
from benchmarks.recorder.client import Client
from benchmarks.recorder.clock import Clock
from benchmarks.recorder.model import Model
from benchmarks.recorder.plan import Json, Plan, Prompt, Session
from benchmarks.recorder.server import serving

STREAMING = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")


@dataclass(frozen=True)
class Played:
    ledger: list[Json]
    printed: list[str]
    is_complete: bool


def play(client: Client, plan: Plan, scratch: Path) -> Played:
    (scratch / "plan.pickle").write_bytes(pickle.dumps((client, plan)))
    program = f"import sys, {__name__} as player; player.play_inside(sys.argv[1])"
    sandbox.run_isolated(sys.executable, "-c", program, str(scratch))
    played: Played = pickle.loads((scratch / "played.pickle").read_bytes())
    return played


def play_inside(folder: str) -> None:
    scratch = Path(folder)
    client, plan = pickle.loads((scratch / "plan.pickle").read_bytes())
    workload = plan.workload
    model = Model(workload, random.Random(plan.name))
    api = Api(workload, model, Clock(sandbox.outside(scratch, sandbox.CLOCK_FILE), workload.calm_s))
    with serving(api) as url:
        printed = _run_sessions(sandbox.client_command(client, scratch, url, plan.env), plan, api)
    if not any(row["usage"] for row in api.ledger):
        sys.exit("The client made no request.")
    played = Played(api.ledger, printed, not any(map(model.has_steps_left, workload.jobs)))
    (scratch / "played.pickle").write_bytes(pickle.dumps(played))


def _run_sessions(client: Sequence[str], plan: Plan, api: Api) -> list[str]:
    workload, setting, rng = plan.workload, plan.setting, random.Random(plan.name)
    ids = [str(uuid.UUID(int=rng.getrandbits(128), version=4)) for _ in workload.sessions]
    printed = []
    for own_id, session in zip(ids, workload.sessions, strict=True):
        flags = ["--model", workload.model, "--allowedTools", workload.tools]
        flags += ["--permission-mode", "default"]  # or some versions ask a model for permission
        flags += [*_session_flags(session, own_id, ids), *setting.flags]
        if not setting.output_flags:
            _converse([*client, "-p", *STREAMING, *flags], session, api)
            continue
        for _, text in _as_typed(session, api):
            command = [*client, "-p", text, *setting.output_flags, *flags]
            run = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
            printed.append(run.stdout.decode())
    return printed


def _session_flags(session: Session, own_id: str, ids: Sequence[str]) -> list[str]:
    if session.resumes is not None:
        return ["--resume", ids[session.resumes]]
    fork = [] if session.forks is None else ["--resume", ids[session.forks], "--fork-session"]
    return ["--session-id", own_id, *fork]


def _as_typed(session: Session, api: Api) -> Iterator[tuple[Prompt, str]]:
    """Each prompt and its text, once its idle gap has passed."""
    for prompt in session.prompts:
        api.clock.advance(prompt.gap_s)
        yield prompt, prompt.command or api.model.marked(prompt.job, prompt.tokens)


def _converse(command: Sequence[str], session: Session, api: Api) -> None:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8") as client:
        results = (line for line in client.stdout or () if json.loads(line)["type"] == "result")
        for prompt, text in _as_typed(session, api):
            message = {"type": "user", "message": {"role": "user", "content": text}}
            print(json.dumps(message), file=client.stdin, flush=True)
            if not all(next(results, None) for _ in range(prompt.turns)):
                break
        client.communicate()
