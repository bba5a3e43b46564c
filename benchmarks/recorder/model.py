"""The scripted model. It plays each job's steps in order, however often the client compacts."""

import random
import re
from collections import Counter
from collections.abc import Iterator

from benchmarks.recorder.plan import PROJECT, Json, Step, Workload
from benchmarks.recorder.text import prose
from benchmarks.recorder.tokens import blocks_of

SUMMARY_TOKENS = (2_000, 6_000)  # a guess
JOB_MARK = re.compile(r"\[job:([\w.-]+)\]")


def document_path(job: str, step_number: int, index: int) -> str:
    return f"{PROJECT}/docs/{job}-{step_number:03}-{index}.txt"


class Model:
    def __init__(self, workload: Workload, ids: random.Random) -> None:
        self._workload, self._ids = workload, ids
        self._summaries: Counter[str] = Counter()
        self.played: Counter[str] = Counter()

    def new_id(self, prefix: str) -> str:
        return f"{prefix}_{self._ids.getrandbits(96):024x}"

    def marked(self, job: str, tokens: int) -> str:
        """Text that names its job, as every prompt and summary does."""
        return f"[job:{job}]\n{self._text(tokens)}"

    def has_steps_left(self, job: str) -> bool:
        return self.played[job] < len(self._workload.jobs[job].steps)

    def classify(self, request: Json) -> tuple[str | None, str]:
        """The request's job, and its kind: turn, summary or other."""
        said = (blocks_of(m["content"]) for m in request["messages"] if m["role"] == "user")
        texts = [block["text"] for blocks in said for block in blocks if block["type"] == "text"]
        marks = JOB_MARK.findall("\n".join(texts))
        if not marks:
            return None, "other"
        # The request for a summary shows the tag several times; a task notice has it once.
        if texts[-1].count("<summary>") > 1 and "<task-notification>" not in texts[-1]:
            return marks[-1], "summary"
        is_turn = request.get("tools") and self.has_steps_left(marks[-1])
        return marks[-1], "turn" if is_turn else "other"

    def summary(self, job: str) -> list[Json]:
        self._summaries[job] += 1
        rng = random.Random(f"{self._workload.seed}/{job}/{self._summaries[job]}")
        return blocks_of(f"<summary>\n{self.marked(job, rng.randint(*SUMMARY_TOKENS))}\n</summary>")

    def turn(self, job: str) -> tuple[list[Json], Step]:
        number = self.played[job]
        self.played[job] += 1
        step = self._workload.jobs[job].steps[number]
        content: list[Json] = []
        if step.think:
            signature = f"sig-{step.think}-{job}{number}"
            content.append({"type": "thinking", "thinking": "", "signature": signature})
        if step.say:
            content += blocks_of(self._text(step.say))
        for tool, arguments in self._calls(job, number, step):
            call_id = self.new_id("toolu")
            content.append({"type": "tool_use", "id": call_id, "name": tool, "input": arguments})
        return content, step

    def _calls(self, job: str, number: int, step: Step) -> Iterator[tuple[str, Json]]:
        for index in range(len(step.read)):
            yield "Read", {"file_path": document_path(job, number, index)}
        for name in step.spawn:
            child = self._workload.jobs[name]
            arguments = {
                "description": name,
                "subagent_type": child.agent_type,
                "prompt": self.marked(name, child.brief_tokens),
                "run_in_background": step.in_background,
            }
            yield "Agent", arguments
        if step.workflow_script:
            yield "Workflow", {"script": step.workflow_script}

    def _text(self, tokens: int) -> str:
        return prose(tokens * self._workload.bytes_per_token)
