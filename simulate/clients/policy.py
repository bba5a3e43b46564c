"""What a client's `policy` module gives the replay step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from ctxsim.simulate.clients.claude.resolve import Billing
from ctxsim.simulate.clients.claude.trigger import Window
from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.scenario import Assumptions, Pace, Scenario, most_specific
from ctxsim.simulate.sizes import LEAST_PROMPT_LIMIT_TOKENS, WindowSize
from ctxsim.simulate.steps.arrays import NEVER
from ctxsim.simulate.terms import MAIN

if TYPE_CHECKING:
    from ctxsim.simulate.lift.work import Work
    from ctxsim.simulate.trace import Requests

AS_RECORDED = -1

_OF_EVERY_CLIENT = frozenset({"model", "compact_at", "no_cache", "max_tool_output"})


@dataclass(frozen=True)
class Subject:
    """Rows that any scenario treats alike. Each client adds what its own rules depend on."""

    agent_type: str
    model: str
    version: str
    spawner_types: tuple[str, ...] = field(default=(), kw_only=True)
    """The subagents above it, where they pass a setting down."""

    @property
    def subagent_types(self) -> tuple[str, ...]:
        """Its own and then its spawners'. Empty for a main conversation."""
        return () if self.agent_type == MAIN else (self.agent_type, *self.spawner_types)


S_co = TypeVar("S_co", bound=Subject, covariant=True)


class Subjects(NamedTuple, Generic[S_co]):
    of_row: Ints
    """Each row's place in `distinct`."""
    distinct: Sequence[S_co]


class Policy(NamedTuple):
    """The rules for one subject. `ContextRules` and `CacheRules` explain the fields they share."""

    model: str
    window: Window
    trigger_tokens: int
    limit_tokens: int
    follows_recording: bool
    ttl_s: int
    summary_ttl_s: int
    min_cacheable_tokens: int
    idle_tokens: int = NEVER
    follows_idle: bool = True
    keeps_last_step: bool = False
    keeps_step_when_rapid: bool = False
    resends_files: bool = False
    takes_snapshot: bool = False
    cold_trigger_tokens: int = NEVER
    wait_tokens: int = NEVER
    later_by_tokens: int = 0
    instruction_tokens: int = 0
    summary_reads: int = 0
    bills_writes: bool = True
    max_tool_bytes: int | None = None
    pace: Pace = Pace()
    logs_summaries: bool = False
    """Its summary calls are in the log as requests."""


AgentWindows = tuple[WindowSize | None, ...]
"""What a scenario's flags give each of a subject's `subagent_types`."""


def agent_windows(scenario: Scenario, subagent_types: Sequence[str]) -> AgentWindows:
    return tuple(most_specific(scenario.agent_windows, name) for name in subagent_types)


class Sizes(NamedTuple):
    """A scenario's windows and percent, as far as they bear on one subject."""

    window: WindowSize | None
    agent_windows: AgentWindows
    percent: float | None

    @classmethod
    def of(cls, scenario: Scenario, model_id: str, agent_windows: AgentWindows) -> "Sizes":
        return cls(most_specific(scenario.windows, model_id), agent_windows, scenario.percent)


class Resizer(Hashable, Protocol):
    """All that a subject's policy depends on besides its `Sizes`. Many subjects have equal ones."""

    @property
    def model_id(self) -> str: ...

    def policy(self, sizes: Sizes) -> Policy: ...


class Counts(NamedTuple):
    """Per row: the client's own count of a prompt is `prompt * permille // 1000 + offset`."""

    permille: Ints
    offset_tokens: Ints


@dataclass(frozen=True)
class Defaults:
    """The client's defaults that differ from user to user."""

    window: int
    billing: Billing


class Recording(ABC):
    """The settings that a recording must have run under."""

    def __init__(self, work: "Work", assumptions: Assumptions) -> None:
        self.work, self.assumptions = work, assumptions

    @cached_property
    @abstractmethod
    def subjects(self) -> Subjects[Subject]: ...

    @cached_property
    def defaults(self) -> Defaults:
        return Defaults(0, self.billing)

    @cached_property
    def billing(self) -> Billing:
        return self.assumptions.billing or "api"

    @cached_property
    def trigger_above(self) -> Ints:
        """Per conversation: any trigger above this and up to `trigger_at_most` changes nothing."""
        return np.zeros(self.work.count, np.int64)

    @cached_property
    def trigger_at_most(self) -> Ints:
        return np.zeros(self.work.count, np.int64)

    @cached_property
    def other_bucket_is_1h(self) -> Flags:
        """Per conversation: its summary calls are cached for an hour."""
        return np.zeros(self.work.count, np.bool_)

    def counts(self, work: "Work") -> Counts:
        """`work` is this recording's, or the same rows counted by another tokenizer."""
        return Counts(np.full(len(work.rows), 1000), np.zeros(len(work.rows), np.int64))

    def completed(self) -> "Requests":
        """The rows, with what this client's rules say of those that the log describes in part."""
        return self.work.rows

    def notes(self, shown: Sequence[tuple[Any, Policy]], scenario: Scenario) -> Iterator[str]:
        """Where a setting does not do what it seems to, for these subjects."""
        return iter(())


class Control(NamedTuple):
    """One of the client's own settings, and the option of ours that stands for it."""

    option: str
    key: str
    place: Literal["file", "variable"]
    unit: Literal["tokens", "bytes", "fraction", "model"]
    caveat: str = ""


@dataclass(frozen=True)
class Client:
    name: str
    title: str
    recording: Callable[["Work", Assumptions], Recording]
    policy_for: Callable[[Any, Scenario, Any], Policy]
    """Given a subject of the recording, a scenario and the recording."""
    usual_grid: Mapping[str, str]
    """What `sweep` tries if it is given nothing."""
    usual_model: str
    """For a question that names none."""
    options: frozenset[str]
    """The options for settings that it has, besides those of every client."""
    resizer: Callable[[Any, Scenario, Any], Resizer] | None = None
    """`policy_for` in two steps, which is quicker for many scenarios.

    Of the scenario's subagent TTLs, it may use only the subject's own and the one for every type.
    """
    controls: tuple[Control, ...] = ()
    """The first is the one to advise. Empty for Claude Code, which has `ClientConfig`."""
    least_window_tokens: int = LEAST_PROMPT_LIMIT_TOKENS
    caveat: str = ""
    """What to know of every cost in its logs."""
    settings_file: str = ""
    summary_tokens: tuple[int, int, int] = (2_000, 4_000, 8_000)
    """Low, likely and high, where the trace has too few of its own."""
    wrapper_tokens: int = 0
    """What comes with a summary."""
    kept_message_tokens: int = 0
    """How much of the user's own messages a compaction keeps."""
    takes_snapshot: bool = False
    """It summarises the whole prompt as it stands, and keeps only what arrives after that."""
    logs_first_token: bool = False
    """`Requests.response_ms` is when the first token came, not the first whole block."""
    has_automatic_cache: bool = False
    """On a model other than Claude it sets no breakpoints, and what is cached fades."""

    def room_for(self, prompt_tokens: int, window: Window) -> dict[str, int]:
        """The option that keeps prompts under this size, with a tenth left for a last step."""
        trigger = prompt_tokens * 9 // 10
        if self.controls[0].option == "percent":
            return {"percent": 100 * trigger // window.window_tokens}
        return {self.controls[0].option: trigger // 1000 * 1000}

    def has_option(self, name: str) -> bool:
        return name in self.options or name in _OF_EVERY_CLIENT
