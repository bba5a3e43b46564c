"""What a workload says. The defaults are medians of public transcripts (docs/workloads.md)."""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from ctxsim.simulate.clients import CLIENTS

Amount = int | float | str
"""A number, or one with a unit: `"20k"` tokens, `"5m"` for seconds."""

Times = Annotated[int, Meta(ge=1, le=1_000_000)]
Factor = Annotated[float, Meta(ge=0, le=100)]
Name = Annotated[str, Meta(min_length=1, max_length=200)]


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Distribution(_Table, frozen=True, kw_only=True):
    """Log-normal by `median` and `p90`, even from `min` to `max`, or `one_of` a list, shuffled."""

    median: Amount | None = None
    p90: Amount | None = None
    min: Amount | None = None
    max: Amount | None = None
    one_of: list[Amount] | None = None


Quantity = Amount | list[Amount] | Distribution
"""A list is used in order through all conversations of a type, and starts over at its end."""


class Spawn(_Table, frozen=True, kw_only=True):
    """Subagents that each conversation of a type starts with the Agent tool."""

    agent: Name
    count: Quantity = 1
    after_turn: Quantity = 1
    apart_seconds: Quantity = 3
    result_tokens: Quantity | None = None
    background: bool = False


class Phase(_Table, frozen=True, kw_only=True):
    """Workflow agents that are asked for together, once those of the phase before have ended."""

    agents: dict[Name, Quantity]


class Role(_Table, frozen=True, kw_only=True):
    model: Name = "inherit"
    effort: str = ""
    prefix_tokens: int | str = 9_000
    opening_tokens: Quantity = 6_000
    history_tokens: Quantity = 0
    prompt_tokens: Quantity = 300
    turns: Quantity = 11
    growth_tokens: Quantity = Distribution(median=900, p90=6_500, max=25_000)
    growth_profile: list[Factor] = []
    output_tokens: Quantity = Distribution(median=312, p90=1_720, max=20_000)
    tool_seconds: Quantity = 1
    first_byte_seconds: int | float | str = 2
    tokens_per_second: Annotated[float, Meta(ge=1, le=100_000)] = 60
    miss_share: Annotated[float, Meta(ge=0, le=1)] = 0
    spawns: list[Spawn] = []


class Agent(Role, frozen=True, kw_only=True):
    """A kind of subagent."""

    type: Name | None = None
    tools: list[str] = []
    schema: str = ""
    worktree: bool = False
    fork: bool = False


class Main(Role, frozen=True, kw_only=True):
    """A kind of session, and its main conversation."""

    model: str = ""  # the client's usual one
    prefix_tokens: int | str = 20_000
    opening_tokens: Quantity = 14_000
    prompt_tokens: Quantity = 100
    turns: Quantity = 2
    growth_tokens: Quantity = Distribution(median=300, p90=1_900, max=25_000)
    sessions: Annotated[int, Meta(ge=1, le=10**12)] = 1
    apart_seconds: Quantity = 7_200
    prompts: Quantity = 1
    idle_seconds: Quantity = 60
    phases: list[Phase] = []


class Workload(_Table, frozen=True, kw_only=True):
    """A job to price before it is run."""

    name: Annotated[str, Meta(pattern=r"^[^/\\]*$", max_length=100)] = ""
    client: Annotated[str, Meta(extra_json_schema={"enum": list(CLIENTS)})] = CLIENTS[0]
    seed: Annotated[int, Meta(ge=0)] = 0
    scale_sessions: Times = 1
    scale_agents: Times = 1
    settings: dict[str, Any] = {}
    main: Main | Annotated[list[Main], Meta(min_length=1)] = field(default_factory=Main)
    agents: dict[Name, Agent] = {}

    @property
    def mains(self) -> dict[str, Main]:
        """By their place in the file."""
        if isinstance(self.main, Main):
            return {"main": self.main}
        return {f"main[{index}]": main for index, main in enumerate(self.main)}

    def scale_of(self, role: Role) -> int:
        """Of the number of agents that it starts."""
        return self.scale_agents if isinstance(role, Main) else 1

    @property
    def roles(self) -> dict[str, Role]:
        return self.mains | {place_of(name): agent for name, agent in self.agents.items()}


def place_of(agent: str) -> str:
    return f"agents.{agent}"


def launches(place: str, role: Role) -> Iterator[tuple[str, str, Quantity]]:
    """What a role starts: where it says so, which agent, and how many."""
    for index, spawn in enumerate(role.spawns):
        yield f"{place}.spawns[{index}].count", spawn.agent, spawn.count
    for index, phase in enumerate(role.phases if isinstance(role, Main) else ()):
        for agent, count in phase.agents.items():
            yield f"{place}.phases[{index}].agents.{agent}", agent, count
