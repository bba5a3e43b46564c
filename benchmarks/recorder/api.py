"""The scripted Messages API: it bills each request and writes it in a ledger."""

import itertools
import threading
from dataclasses import dataclass
from datetime import UTC, datetime

from benchmarks.recorder.cache import Cache
from benchmarks.recorder.clock import Clock
from benchmarks.recorder.model import Model
from benchmarks.recorder.plan import Json, Step, Workload
from benchmarks.recorder.tokens import block_tokens, blocks_of, prefixes_of, prompt_tokens

FIRST_BYTE_S = 1.5
TOKENS_PER_S = 100


class TooLongError(Exception):
    """The prompt is past the model's context."""


@dataclass(frozen=True)
class Answer:
    row: Json
    content: list[Json]
    begins: float
    block_ends: list[float]


class Api:
    def __init__(self, workload: Workload, model: Model, clock: Clock) -> None:
        self._workload, self._cache, self._lock = workload, Cache(), threading.Lock()
        self.model, self.clock = model, clock
        self.ledger: list[Json] = []

    def log(self, endpoint: str, **fields: object) -> Json:
        time = datetime.fromtimestamp(self.clock.now(), UTC).isoformat(timespec="milliseconds")
        row: Json = {"time": time.replace("+00:00", "Z"), "endpoint": endpoint}
        row |= {"agent": None, "kind": "other", "model": None, "usage": None, **fields}
        self.ledger.append(row)
        return row

    def count(self, request: Json) -> int:
        tokens = prompt_tokens(prefixes_of(request, self._workload.bytes_per_token))
        self.log("count_tokens", model=request["model"], counted=tokens)
        return tokens

    def answer(self, request: Json) -> Answer:
        with self._lock:
            now, bytes_per_token = self.clock.now(), self._workload.bytes_per_token
            job, kind = self.model.classify(request)
            row = self.log("messages", agent=job, kind=kind, model=request["model"])
            prefixes = prefixes_of(request, bytes_per_token)
            row["request_id"] = self.model.new_id("req")
            row["prompt_tokens"] = prompt_tokens(prefixes)
            row["breakpoints"] = [[p.place, p.tokens, p.ttl] for p in prefixes if p.ttl]
            self._refuse_if_too_long(row)
            content, step = self._respond(row)
            sizes = list(itertools.accumulate(block_tokens(b, bytes_per_token) for b in content))
            begins = now + FIRST_BYTE_S
            row["usage"] = self._cache.charge(prefixes, now, begins) | {"output_tokens": sizes[-1]}
            row["message_id"] = self.model.new_id("msg")
        seconds = step.seconds or sizes[-1] / TOKENS_PER_S
        return Answer(row, content, begins, [begins + seconds * n / sizes[-1] for n in sizes])

    def _refuse_if_too_long(self, row: Json) -> None:
        tokens, limit = row["prompt_tokens"], self._workload.context_tokens
        if tokens > limit:
            row["status"] = 400
            raise TooLongError(f"prompt is too long: {tokens} tokens > {limit} maximum")

    def _respond(self, row: Json) -> tuple[list[Json], Step]:
        job = row["agent"]
        if row["kind"] == "turn":
            row["step"] = self.model.played[job]
            return self.model.turn(job)
        return self.model.summary(job) if row["kind"] == "summary" else blocks_of("alpha"), Step()
