"""The settings to replay under. Whatever a scenario leaves out stays as recorded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from ctxsim.simulate.clients.claude.config import ClientConfig
from ctxsim.simulate.clients.claude.resolve import Billing
from ctxsim.simulate.sizes import WindowSize

T = TypeVar("T")

EVERY = ""
"""The key of a value given for every model or agent type."""


class Pace(NamedTuple):
    """How a workflow starts its agents. None is as recorded."""

    stagger_ms: int | None = None
    max_concurrent: int | None = None


@dataclass(frozen=True)
class Scenario:
    windows: Mapping[str, WindowSize] = field(default_factory=dict)
    """The session's window, by canonical model id."""
    agent_windows: Mapping[str, WindowSize] = field(default_factory=dict)
    percent: float | None = None
    compact_limit: int | None = None
    """Codex's limit; 0 for none."""
    max_tool_bytes: int | None = None
    ttl_s: int | None = None
    subagent_ttls_s: Mapping[str, int] = field(default_factory=dict)
    models: Mapping[str, str] = field(default_factory=dict)
    """By agent type."""
    idle_tokens: int | None = None
    """0 turns idle compaction off."""
    manual_row: int | None = None
    """The row of the trace before which the user compacts by hand."""
    auto_compact: bool | None = None
    long_context: bool | None = None
    caching: bool | None = None
    pace: Pace = field(default_factory=Pace)
    config: ClientConfig = field(default_factory=ClientConfig)
    """The client's own files and variables, which the fields above outrank."""
    is_whole: bool = False
    """A session setting that is left out takes the client's default instead."""

    @property
    def pace_in_force(self) -> Pace:
        """With nothing cached, no agent waits for a prefix."""
        chosen = self.config.stagger_ms(), self.config.max_concurrent()
        pace = Pace(
            *(
                choice.value if choice and flag is None else flag
                for flag, choice in zip(self.pace, chosen, strict=True)
            )
        )
        return pace._replace(stagger_ms=0) if self.caching is False else pace


@dataclass(frozen=True)
class Assumptions:
    """What the transcripts do not hold. None leaves it to be inferred or estimated."""

    default_window: int | None = None
    billing: Billing | None = None
    summary_tokens: int | None = None
    reread_tokens: int | None = None
    summary_ms: int | None = None


def most_specific(values: Mapping[str, T], key: str) -> T | None:
    return values.get(key, values.get(EVERY))
