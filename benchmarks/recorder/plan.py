"""What is recorded: a workload, under one setting. Sizes are in tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

HOME = "/home/dev"
PROJECT = f"{HOME}/project"


@dataclass(frozen=True)
class Step:
    """One response of the model. With no tool call, it ends the turn."""

    think: int = 0
    say: int = 0
    read: Sequence[int] = ()
    """One file each, in parallel. Above 22,000 the client cuts a file to suit its window."""
    spawn: Sequence[str] = ()
    in_background: bool = False
    workflow_script: str = ""
    seconds: float | None = None
    """How long it streams, if not at the usual rate."""


@dataclass(frozen=True)
class Job:
    """The responses of one conversation."""

    agent_type: str
    steps: Sequence[Step]
    brief_tokens: int = 60


@dataclass(frozen=True)
class Prompt:
    job: str = "main"
    tokens: int = 40
    gap_s: float = 0
    command: str = ""
    """Sent in place of the job's text, such as `/compact`."""
    turns: int = 1
    """Two if something in the background reports back."""


@dataclass(frozen=True)
class Session:
    """One run of the client. `resumes` and `forks` give the index of an earlier one."""

    prompts: Sequence[Prompt] = (Prompt(),)
    resumes: int | None = None
    forks: int | None = None


@dataclass(frozen=True)
class Workload:
    seed: int
    model: str
    jobs: Mapping[str, Job]
    sessions: Sequence[Session] = (Session(),)
    agents: Mapping[str, Json] = field(default_factory=dict)
    """Frontmatter by type, and `prompt_tokens` for the size of the body."""
    bytes_per_token: float = 3
    """From 2.8 to 3.1, or the client's estimate (2.89) drifts away from the API's count."""
    memory_tokens: int = 0
    tools: str = "Read,Agent"
    context_tokens: int = 1_000_000
    calm_s: float = 0.01
    """Real time without a request before the clock jumps. Parallel subagents need more."""


@dataclass(frozen=True)
class Setting:
    env: Mapping[str, object] = field(default_factory=dict)
    flags: Sequence[str] = ()
    user: Json = field(default_factory=dict)
    """The user's settings.json."""
    agents: Mapping[str, Json] = field(default_factory=dict)
    """More frontmatter, by type."""
    output_flags: Sequence[str] = ()
    """If given, each prompt is a `claude -p` of its own, and what it prints is kept."""


@dataclass(frozen=True)
class Plan:
    name: str
    """The recording's folder, which also seeds its ids."""
    workload: Workload
    setting: Setting

    @property
    def env(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.setting.env.items()}

    @property
    def agents(self) -> dict[str, Json]:
        added = self.setting.agents
        return {name: own | added.get(name, {}) for name, own in self.workload.agents.items()}
