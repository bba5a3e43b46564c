"""A `Report` or `Replay` whose figures are added up from those of its batches."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ctxsim.analyze.grouping import Groups, Keys
from ctxsim.analyze.output import notes, words
from ctxsim.analyze.results.common import tables
from ctxsim.analyze.results.replay import caveats
from ctxsim.analyze.results.replay.result import Replay
from ctxsim.analyze.results.report import Report
from ctxsim.analyze.study import Study
from ctxsim.simulate.columns import Labels
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.totals import TotalColumns, added, difference, regrouped

if TYPE_CHECKING:
    from ctxsim.analyze.plots.style import Plot

MOST_ROWS = 1_000
"""Unless a grouping is asked for, so that memory does not grow with the conversations."""


def _summed(parts: Sequence[Mapping[str, float]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for part in parts:
        total.update(part)
    return total


def _distinct(parts: Sequence[Sequence[dict[str, Any]]]) -> list[dict[str, Any]]:
    return list({tuple(rule.items()): rule for rule in chain(*parts)}.values())


Rules = Mapping[str, Callable[[list[Any]], Any]]
"""For each attribute of a result, how to get it from those of the batches."""

_REPORT: Rules = {
    "totals": added,
    "_conversations": sum,
    "_premium_usd_by_subagent_type": _summed,
    "_gaps": lambda parts: list(chain(*parts)),
    "_unpriced_note": notes.joined,
    "_input_notes": notes.joined,
}
_REPLAY: Rules = {
    "recorded": added,
    "simulated": added,
    "moves_compactions": any,
    "_cut_short": _summed,
    "_in_force": _distinct,
    "_notes": notes.joined,
    "_input_notes": notes.joined,
}


@dataclass(frozen=True)
class Part:
    """What is kept of a batch's result."""

    group_count: int
    keys: Keys
    group_totals: list[TotalColumns]
    facts: dict[str, Any]


def part_of(result: Report | Replay) -> Part:
    rows = result._order[: None if result._shows_every_row else MOST_ROWS]
    facts = {n: getattr(result, n) for n in (_REPORT if isinstance(result, Report) else _REPLAY)}
    if isinstance(result, Replay):
        facts |= {"others": result.other_estimates, "estimates": result._estimates}
        facts |= {"left_out": result.study.left_out}
    return Part(
        result.groups.count,
        result.groups.keys_of(rows),
        [{name: column[rows] for name, column in side.items()} for side in result._group_totals],
        facts,
    )


def _take_over(result: Report | Replay, parts: Sequence[Part], rules: Rules) -> None:
    for name, combine in rules.items():
        setattr(result, name, combine([part.facts[name] for part in parts]))
    result.groups, result._group_totals = _joined_groups(result.groups, parts)
    if not result._shows_every_row and result.groups.count > MOST_ROWS:
        result._order = result._order[:MOST_ROWS]
        result._input_notes.append(f"JSON and CSV list {MOST_ROWS:,} rows. --by agent gives all.")


def _joined_groups(blank: Groups, parts: Sequence[Part]) -> tuple[Groups, list[TotalColumns]]:
    keys = {name: list(chain(*(part.keys[name] for part in parts))) for name in parts[0].keys}
    names = next(iter(keys.values()))
    if blank.has_ids:  # so each is within one batch
        group, kept = np.arange(len(names)), len(names)
        count = sum(part.group_count for part in parts)
    else:
        labels = Labels.of(names)
        group, keys = labels.codes.astype(np.int64), {name: list(labels.values) for name in keys}
        count = kept = len(labels.values)
    sides = zip(*(part.group_totals for part in parts), strict=True)
    groups = replace(blank, count=count, keys_of=partial(tables.listed, keys))
    return groups, [regrouped(s, group, kept) for s in sides]


class _WithoutRequests:
    """The requests are never all at hand, and these would show none of them."""

    def plots(self) -> dict[str, "Plot"]:
        return {}

    def what_if(self) -> Any:
        return None


class StreamedReport(_WithoutRequests, Report):
    def __init__(self, blank: Study, by: str | None, parts: Sequence[Part]) -> None:
        super().__init__(blank, by)
        _take_over(self, parts, _REPORT)


class StreamedReplay(_WithoutRequests, Replay):
    def __init__(
        self, blank: Study, scenario: Scenario, by: str | None, parts: Sequence[Part]
    ) -> None:
        super().__init__(blank, scenario, by)
        _take_over(self, parts, _REPLAY)
        facts = [part.facts for part in parts]
        self.delta = difference(self.recorded, self.simulated)
        ranges = [each["others"] or [each["simulated"]] * 2 for each in facts]
        self.other_estimates = list(map(added, zip(*ranges, strict=True)))
        self._estimates = max(facts, key=lambda each: each["recorded"]["requests"])["estimates"]
        blank.left_out = sum(each["left_out"] for each in facts)
        if len(parts) > 1:
            self._notes = [
                *caveats.estimated_cost_note(self.simulated),
                *(note for note in self._notes if not note.startswith("*")),
                f"Replayed in {words.plural(len(parts), 'batch', 'batches')} of whole sessions. "
                "Each learned its own estimates and defaults.",
            ]

    @property
    def requests(self) -> NoReturn:
        raise InputError("A streamed replay keeps no requests. Replay ctxsim.load(PATH) instead.")
