"""Where the money goes: stacked bars per scenario, per day, or per row of a report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from ctxsim.analyze.grouping import Groups, name_of
from ctxsim.analyze.output.records import records
from ctxsim.analyze.plots import colours, style
from ctxsim.analyze.results.common import coverage, tables
from ctxsim.analyze.study import Run
from ctxsim.simulate.columns import Floats, Ints
from ctxsim.simulate.groups import group_sum
from ctxsim.simulate.prices import NO_TIER, price
from ctxsim.simulate.totals import COST_COLUMNS

PARTS = {
    "Uncached input": colours.UNCACHED,
    "Cache read": colours.READ,
    "5m write": colours.WRITE_5M,
    "1h write": colours.WRITE_1H,
    "Output": colours.OUTPUT,
    "Web searches": colours.SEARCH,
    "Summary calls": colours.SUMMARY,
    "Long-context premium": colours.PREMIUM,
}
MOST_BARS = 8
_MOST_DAYS = 92
_NO_REQUESTS = "No requests were found"
_UNPRICED = "The cost is unknown: no price was found"


def parts_usd(run: Run, group: Ints, count: int) -> Floats:
    """A row for each of `PARTS` and a column per group. The premium is in no other part."""
    rows, group = run.trace.requests, group[run.source_row]
    base = price(rows, replace(run.cards, long_context_above_tokens=np.full(len(rows), NO_TIER)))
    parts = [getattr(base, name) * rows.in_transcript for name in COST_COLUMNS]
    parts += [base.total_usd * ~rows.in_transcript, run.costs.long_context_premium_usd]
    return np.array([group_sum(group + 1, part, count + 1)[1:] for part in parts])


def of_scenarios(runs: Mapping[str, Run], finding: str) -> style.Plot:
    return style.Plot(partial(_draw_scenarios, runs, finding), style.height_for(len(runs)))


def of_groups(run: Run, groups: Groups) -> style.Plot:
    if groups.is_period:
        return style.Plot(partial(_draw_periods, run, groups))
    bars = min(groups.count, MOST_BARS)
    return style.Plot(partial(_draw_groups, run, groups), style.height_for(bars))


def over_time(run: Run) -> style.Plot:
    """Per day or month, whichever gives readable bars. Per conversation if it is all one day."""
    days = run.study.groups("day")
    known = [_position(day) for day in days.keys["day"] if day]
    if len(known) < 2:
        return of_groups(run, run.study.groups("agent"))
    return of_groups(run, days if np.ptp(known) < _MOST_DAYS else run.study.groups("month"))


def _draw_scenarios(runs: Mapping[str, Run], finding: str, ax: Axes) -> None:
    study = next(iter(runs.values())).study
    if not study.is_shown.any():
        return style.nothing(ax, _NO_REQUESTS)
    usd = np.hstack([parts_usd(r, np.where(study.is_shown, 0, -1), 1) for r in runs.values()])
    texts = [coverage.cost_text(run.totals) for run in runs.values()]
    names = [
        f"{name} (work left undone)" if _is_cut_short(run, study.recorded) else name
        for name, run in runs.items()
    ]
    _draw_bars(ax, names, texts, usd)
    return style.finish(ax, finding, _marks(texts), grid="x")


def _is_cut_short(run: Run, recorded: Run) -> bool:
    is_new = run.trace.conversations.ending > recorded.trace.conversations.ending
    return bool(is_new[recorded.trace.requests.conversation[recorded.is_shown]].any())


def _draw_groups(run: Run, groups: Groups, ax: Axes) -> None:
    usd = parts_usd(run, groups.of_row, groups.count)
    if not usd.any():
        return style.nothing(ax, _UNPRICED if groups.count else _NO_REQUESTS)
    order = tables.in_order(groups, usd.sum(axis=0))[:MOST_BARS].tolist()
    totals = run.columns(groups.of_row, groups.count)
    columns = groups.keys | {name: column.tolist() for name, column in totals.items()}
    rows = records({name: [column[i] for i in order] for name, column in columns.items()})
    names = [f"{name_of(row, groups.by)}  {row.get('started', '')}".strip() for row in rows]
    texts = [coverage.cost_text(row) for row in rows]
    _draw_bars(ax, names, texts, usd[:, order])
    about = f"By {tables.noun_of(groups)}"
    if len(rows) < groups.count:
        about += f": the dearest {len(rows)} of {groups.count:,}"
    return style.finish(ax, _finding(run, usd), style.sentence([f"{about}.", _marks(texts)]), "x")


def _draw_periods(run: Run, groups: Groups, ax: Axes) -> None:
    usd, periods = parts_usd(run, groups.of_row, groups.count), groups.keys[groups.by]
    dated = [index for index, period in enumerate(periods) if period]
    if not usd[:, dated].any():
        return style.nothing(ax, "No request has both a date and a price")
    positions = np.array([_position(periods[index]) for index in dated], np.float64)
    _stack(ax, positions, usd[:, dated], 0.8, is_upright=True)
    ax.set_xlim(positions.min() - 0.9, positions.max() + 0.9)
    ax.set_ylim(0, 1.05 * usd[:, dated].sum(axis=0).max())
    spell = _day_name if groups.by == "day" else _month_name
    style.in_counts(ax.xaxis, spell, most=max(style.cells_across(ax) // 14, 2))
    style.in_dollars(ax.yaxis)
    dearest = max(dated, key=lambda index: usd[:, index].sum())
    about = [
        f"Cost per {groups.by}. The dearest is {periods[dearest]}.",
        "Requests with no date are not drawn." if len(dated) < groups.count else "",
    ]
    return style.finish(ax, _finding(run, usd), style.sentence(about))


def _position(period: str) -> int:
    """Of a day or a month, on an axis that counts them."""
    if len(period) == len("2027-01"):
        return 12 * int(period[:4]) + int(period[5:]) - 1
    return date.fromisoformat(period).toordinal()


def _day_name(position: int) -> str:
    return date.fromordinal(position).isoformat()


def _month_name(position: int) -> str:
    return f"{date(position // 12, position % 12 + 1, 1):%b %Y}"


def _draw_bars(ax: Axes, names: Sequence[str], totals: Sequence[str], usd: Floats) -> None:
    _stack(ax, np.arange(len(names), dtype=np.float64), usd, style.BAR, is_upright=False)
    style.label_bars(ax, names, totals, usd.sum(axis=0).tolist())
    style.in_dollars(ax.xaxis, most=min(style.cells_across(ax) // 10, 6))


def _stack(ax: Axes, positions: Floats, usd: Floats, thickness: float, is_upright: bool) -> None:
    # One collection per part: a patch per bar would take seconds over a year of days.
    across = positions[:, None] + np.array([-1, -1, 1, 1]) * thickness / 2
    for (name, colour), part, end in zip(PARTS.items(), usd, usd.cumsum(axis=0), strict=True):
        if part.any():
            along = end[:, None] - np.outer(part, [1, 0, 0, 1])
            corners = np.dstack((across, along) if is_upright else (along, across))[part != 0]
            ax.add_collection(PolyCollection(list(corners), fc=colour, lw=0, label=name))


def _finding(run: Run, usd: Floats) -> str:
    totals = usd.sum(axis=1)
    share, part = totals.max() / totals.sum(), list(PARTS)[totals.argmax()]
    return f"{part} is {share:.0%} of {coverage.cost_phrase(run.totals)}".replace("s is", "s are")


def _marks(totals: Sequence[str]) -> str:
    meanings = {"*": "* Includes estimated summary calls.", "+": "+ A lower bound."}
    return style.sentence([text for mark, text in meanings.items() if mark in "".join(totals)])
