"""What a client's settings come to, in terms that hold for any client."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Status = Literal["took effect", "did not", "not reached yet"]


@dataclass(frozen=True)
class Finding:
    """A setting that does not do what it seems to."""

    code: str
    source: str
    message: str

    def __str__(self) -> str:
        names_itself = self.message.startswith(f"{self.source} ")
        return self.message if names_itself else f"{self.source}: {self.message}"


@dataclass(frozen=True)
class Source:
    """One usable value of a setting, and where it was written."""

    setting: str
    value: int | float | str | bool
    name: str
    """The key, variable or flag."""
    source: str
    won: bool


@dataclass(frozen=True)
class Rules:
    """What one kind of conversation runs under. A setting with no source is at its default."""

    client: str
    agent_type: str
    model: str
    window_tokens: int
    trigger_tokens: int | None
    """None if the client does not compact of its own accord."""
    ttl: str
    summary_ttl: str
    sources: Sequence[Source]


@dataclass(frozen=True)
class Check:
    """Whether recent transcripts show a setting at work."""

    client: str
    agent_type: str
    setting: str
    status: Status
    evidence: str
    conversation: str = ""


@dataclass(frozen=True)
class Audit:
    client: str
    """As people call it."""
    rules: Sequence[Rules]
    """The main conversation's first."""
    findings: Sequence[Finding]
    checks: Sequence[Check] = ()
    files: Sequence[str] = ()
    notes: Sequence[str] = ()
