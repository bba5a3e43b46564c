"""Every option that commands share, declared once: a keyword in Python and a flag on the CLI.

This module is imported to show `--help`, so it imports nothing heavy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from os import PathLike
from typing import Annotated, Any, TypeAlias, TypedDict, TypeVar

from ctxsim.simulate.clients import CLIENTS
from ctxsim.simulate.errors import unknown_name

T = TypeVar("T")

FilePath = str | PathLike[str]
Size = int | str
Many: TypeAlias = T | Sequence[T]
Keyed: TypeAlias = T | Sequence[T] | Mapping[str, T]
"""One value for all, or per name: `"scout=100k"`, a list of those, or `{"scout": "100k"}`."""


@dataclass(frozen=True)
class Flag:
    """How an option looks on the command line. One without a `metavar` is a switch."""

    metavar: str | None
    help: str
    repeats: bool = False
    suggests: Sequence[str] = ()
    """What the shell offers to complete it with."""


_TTLS = ("5m", "1h")
_BILLING = Flag(
    "KIND",
    "subscription, credits or api; sets the default TTL.",
    suggests=("subscription", "credits", "api"),
)


class FilterOptions(TypedDict, total=False):
    """Filters: they choose what is shown, and never change what a request costs."""

    since: Annotated[date | str, Flag("WHEN", "From this day or time: 2027-01-04, today, 7d.")]
    until: Annotated[date | str, Flag("WHEN", "Up to the end of this day, or to this time.")]
    project: Annotated[Many[str], Flag("NAME", "Only this project.", repeats=True)]
    session: Annotated[Many[str], Flag("ID", "Only this session; its start will do.", repeats=True)]
    agent_type: Annotated[Many[str], Flag("TYPE", "Only this type, or main.", repeats=True)]
    subagents: Annotated[bool, Flag(None, "Only subagents.")]
    last: Annotated[int, Flag("N", "Only the N conversations that were active last.")]
    timezone: Annotated[str, Flag("ZONE", "For days, such as Asia/Tokyo. Default: local time.")]


class PriceOptions(TypedDict, total=False):
    """Prices"""

    prices: Annotated[Many[FilePath], Flag("FILE", "More models, or contract rates.", repeats=True)]
    price_date: Annotated[date | str, Flag("DATE", "Whose prices: recorded, latest or a day.")]


class SettingOptions(TypedDict, total=False):
    """Settings: one that is not given stays as recorded."""

    window: Annotated[
        Keyed[Size],
        Flag("[MODEL=]SIZE", "The session's window: 200k, 1M, auto.", repeats=True),
    ]
    agent_window: Annotated[
        Keyed[Size],
        Flag("[TYPE=]SIZE", "A subagent's own window; only lowers. auto removes it.", repeats=True),
    ]
    percent: Annotated[float | str, Flag("1-100", "Compact at this share of the window.")]
    compact_limit: Annotated[Size, Flag("SIZE", "Codex: compact at this size; only lowers.")]
    max_tool_output: Annotated[Size, Flag("SIZE", "Cap each tool result: 5k tokens, 20KiB.")]
    ttl: Annotated[str, Flag("5m|1h", "The main conversation's cache TTL.", suggests=_TTLS)]
    subagent_ttl: Annotated[
        Keyed[str],
        Flag(
            "[TYPE=]5m|1h", "The TTL of subagents and summary calls.", repeats=True, suggests=_TTLS
        ),
    ]
    model: Annotated[
        Keyed[str],
        Flag("[TYPE=]ID", "Another model; main= for the main one.", repeats=True),
    ]
    idle_compact: Annotated[Size, Flag("off|SIZE", "Compact idle sessions from this size.")]
    compact_at: Annotated[
        int, Flag("REQUEST", "Run /compact before this request of one conversation.")
    ]
    no_auto_compact: Annotated[bool, Flag(None, "Turn auto-compact off.")]
    no_1m: Annotated[bool, Flag(None, "Turn the 1M context off.")]
    no_cache: Annotated[bool, Flag(None, "Turn prompt caching off.")]
    stagger_ms: Annotated[int, Flag("MS", "How long workflow agents wait for a shared prefix.")]
    max_concurrent: Annotated[int, Flag("1-256", "How many workflow agents run at once.")]
    settings: Annotated[
        Many[FilePath] | Mapping[str, object],
        Flag("FILE", "The client's settings; a missing key is the default.", repeats=True),
    ]
    agents: Annotated[FilePath, Flag("FILE|DIR", "Agent definitions, as in .claude/agents.")]
    env: Annotated[Keyed[str], Flag("NAME=VALUE", "One of the client's variables.", repeats=True)]


class EstimateOptions(TypedDict, total=False):
    """Estimates: what transcripts do not hold."""

    summary_tokens: Annotated[Size, Flag("TOKENS", "The size of a summary.")]
    summary_seconds: Annotated[float | str, Flag("SECONDS", "How long a summary takes.")]
    reread_tokens: Annotated[Size, Flag("TOKENS", "Read again after each compaction.")]
    default_window: Annotated[Size, Flag("1M|400k", "Your client's window when none is set.")]
    billing: Annotated[str, _BILLING]


class SourceOptions(TypedDict, total=False):
    """Sources"""

    client: Annotated[
        str, Flag("NAME", f"Whose logs: {', '.join(CLIENTS)} or all.", suggests=(*CLIENTS, "all"))
    ]
    no_store: Annotated[bool, Flag(None, "Neither read nor write the history store.")]


class ExportOptions(FilterOptions, SourceOptions, total=False):
    pass


class ReportOptions(FilterOptions, PriceOptions, EstimateOptions, SourceOptions, total=False):
    pass


class ReplayOptions(SettingOptions, ReportOptions, total=False):
    pass


class ConfigOptions(FilterOptions, SourceOptions, total=False):
    """The client's own inputs, on top of its files and the environment."""

    project_dir: Annotated[FilePath, Flag("DIR", "Where the client starts. Default: here.")]
    settings: Annotated[Many[FilePath], Flag("FILE", "As the client's --settings.", repeats=True)]
    agents: Annotated[FilePath, Flag("FILE|DIR", "As the client's --agents, or agent files.")]
    env: Annotated[Keyed[str], Flag("NAME=VALUE", "A variable, over the shell's.", repeats=True)]
    autocompact: Annotated[Size, Flag("SIZE", "As the client's --autocompact.")]
    model: Annotated[str, Flag("ID", "As the client's --model.")]
    default_window: Annotated[Size, Flag("1M|400k", "Your client's window when none is set.")]
    billing: Annotated[str, _BILLING]
    strict: Annotated[bool, Flag(None, "Exit 1 if there is a finding.")]


class OptimizeOptions(ReplayOptions, total=False):
    max_compactions: Annotated[int, Flag("N", "Advise nothing that compacts more often in all.")]
    min_window: Annotated[Size, Flag("SIZE", "Advise no window smaller than this.")]


class SynthOptions(SettingOptions, FilterOptions, EstimateOptions, PriceOptions, total=False):
    pass


GROUPS = (SettingOptions, FilterOptions, EstimateOptions, PriceOptions, SourceOptions)
"""The panels of `--help`, titled by their docstrings."""

GROUPINGS = (
    "agent",
    "session",
    "agent-type",
    "project",
    "branch",
    "label",
    "client",
    "model",
    "day",
    "month",
)


def checked(options: Mapping[str, Any], allowed: type) -> dict[str, Any]:
    """The options that were given a value. A name that `allowed` lacks is an error."""
    for name in options:
        if name not in allowed.__annotations__:
            raise unknown_name("option", name, allowed.__annotations__)
    return {name: v for name, v in options.items() if v is not None and v is not False}


def only(options: Mapping[str, Any], *groups: type) -> dict[str, Any]:
    """Those that one of these groups declares."""
    return {k: v for k, v in options.items() if any(k in g.__annotations__ for g in groups)}


def without(options: Mapping[str, Any], group: type) -> dict[str, Any]:
    return {k: v for k, v in options.items() if k not in group.__annotations__}


def as_list(value: object) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | set | range) else [value]
