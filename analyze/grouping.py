"""The rows of a table: what `--by` groups requests into, and what each group is called."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cached_property, partial
from typing import Any

import numpy as np

from ctxsim.analyze.inputs.options import GROUPINGS
from ctxsim.simulate.columns import Flags, Ints, Labels
from ctxsim.simulate.errors import unknown_name
from ctxsim.simulate.groups import number_groups
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.terms import MAIN
from ctxsim.simulate.trace import Trace

Keys = dict[str, list[Any]]

UNKNOWN = "unknown"
_QUARTER_HOUR_MS = 900_000  # every time zone's days start on one
_PERIOD_FORMATS = {"day": "YYYY-MM-DD", "month": "YYYY-MM"}
_DESCRIBED_BY = {
    "agent": ("agent", "session", "agent_type", "project", "branch", "model", "started"),
    "session": ("session", "project", "branch", "started"),
}


@dataclass(frozen=True, eq=False)
class Groups:
    by: str
    of_row: Ints
    """-1 for a row that is not shown."""
    count: int
    keys_of: Callable[[Ints], Keys]
    """Columns that say which group is which, for these groups. Most results show only a few."""

    @cached_property
    def keys(self) -> Keys:
        return self.keys_of(np.arange(self.count))

    @property
    def has_ids(self) -> bool:
        return self.by in _DESCRIBED_BY

    @property
    def is_period(self) -> bool:
        return self.by in _PERIOD_FORMATS


def group_rows(trace: Trace, is_shown: Flags, by: str, zone: tzinfo | None) -> Groups:
    by = by.strip().lower().replace("_", "-")
    if by not in GROUPINGS:
        raise unknown_name("grouping", by, GROUPINGS)
    key, shown = by.replace("-", "_"), np.flatnonzero(is_shown)
    if by == "agent":
        codes = trace.requests.conversation[shown]
    else:
        codes = _labels(trace, key, shown, zone).codes.astype(np.int64)
    group, first = number_groups(codes)
    of_row = np.full(len(is_shown), -1)
    of_row[shown] = group
    examples = _earliest(trace, shown, group) if by == "session" else shown[first]
    names = _DESCRIBED_BY.get(by, [key])
    return Groups(by, of_row, len(first), partial(_keys, trace, names, examples, zone))


def _keys(
    trace: Trace, names: Sequence[str], examples: Ints, zone: tzinfo | None, groups: Ints
) -> Keys:
    return {name: _labels(trace, name, examples[groups], zone).tolist() for name in names}


def name_of(row: dict[str, Any], by: str) -> str:
    """A conversation has no title, since those come from prompts: it goes by where and when."""
    if by not in _DESCRIBED_BY:
        return str(row[by.replace("-", "_")] or UNKNOWN)
    place = row["project"] or UNKNOWN
    if row["branch"] not in ("", "HEAD"):
        place += f" ({row['branch']})"
    agent_type = row.get("agent_type", MAIN)
    return str(place if agent_type == MAIN else f"{agent_type} in {place}")


def _earliest(trace: Trace, shown: Ints, group: Ints) -> Ints:
    order = np.lexsort((trace.requests.start_ms[shown], group))
    return shown[order].compress(np.diff(group[order], prepend=-1) != 0)


def _labels(trace: Trace, key: str, rows: Ints, zone: tzinfo | None) -> Labels:
    requests = trace.requests
    if key == "model":
        return requests.model[rows].rename(canonical_id)
    if key == "started":
        return _times(requests.start_ms[rows], 60_000, "YYYY-MM-DD hh:mm", zone)
    if key in _PERIOD_FORMATS:
        return _times(requests.start_ms[rows], _QUARTER_HOUR_MS, _PERIOD_FORMATS[key], zone)
    column: Labels = getattr(trace.conversations, "id" if key == "agent" else key)
    return column[requests.conversation[rows]]


def _times(times_ms: Ints, unit_ms: int, pattern: str, zone: tzinfo | None) -> Labels:
    units, codes = np.unique(times_ms // unit_ms, return_inverse=True)
    return Labels.of(
        str(datetime.fromtimestamp(unit * unit_ms // 1000, zone))[: len(pattern)] if unit else ""
        for unit in units.tolist()
    )[codes]
