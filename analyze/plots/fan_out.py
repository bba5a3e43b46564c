"""When each subagent of one session ran, and whether it wrote the shared prefix or read it."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from ctxsim.analyze.output import words
from ctxsim.analyze.plots import colours, lettering, style
from ctxsim.analyze.results.replay.fan_out import FanOut
from ctxsim.analyze.study import Run
from ctxsim.simulate.columns import Flags, Floats, Ints, Labels

_WORTH_A_PAGE_AGENTS = 5
_MOST_NAMES = 15
_MOST_SPACED_BARS = 100
_UNITS = (("hours", 3_600), ("minutes", 60), ("seconds", 1))


def plots(run: Run) -> dict[str, style.Plot]:
    """Empty unless some session has several subagents."""
    table = run.trace.conversations
    shown = run.trace.conversations_of(run.is_shown)
    most = int(np.bincount(table.session.codes[shown[~table.is_main[shown]]]).max(initial=0))
    if most < 2:
        return {}
    height_inches = min(2.6 + 0.2 * most, 5.2)
    return {"fan-out": style.Plot(partial(_draw, run), height_inches, most >= _WORTH_A_PAGE_AGENTS)}


def _draw(run: Run, ax: Axes) -> None:
    shared = FanOut(run).sharing
    is_timed, sessions = shared.first.start_ms > 0, shared.table.session.codes
    if not is_timed.any():
        return style.nothing(ax, "No subagent has a known start")
    agents = np.flatnonzero(is_timed & (sessions == np.bincount(sessions[is_timed]).argmax()))
    first = shared.first.take(agents)
    spans_s = (np.array([first.start_ms, shared.end_ms[agents]]).T - first.start_ms.min()) / 1000
    unit, unit_s = next((u for u in _UNITS if spans_s.max() >= 3 * u[1]), _UNITS[-1])
    has_read, has_written = shared.has_read[agents], shared.has_written[agents]
    is_1h = first.cache_write_1h_tokens > 0
    outcomes = (
        ("Wrote the prefix", has_written & ~is_1h, colours.WRITE_5M),
        ("Wrote it for 1h", has_written & is_1h, colours.WRITE_1H),
        ("Read it", has_read, colours.READ),
        ("No cache", ~has_read & ~has_written, colours.UNCACHED),
    )
    for name, is_drawn, colour in outcomes:
        _draw_bars(ax, spans_s / unit_s, is_drawn, name, colour)
    writers = np.flatnonzero(has_written)
    _mark_writes(ax, spans_s[writers, 0] / unit_s, writers)
    ax.set(xlim=(0, 1.02 * spans_s.max() / unit_s or 1), ylim=(len(agents) - 0.4, -0.8))
    ax.set_xlabel(f"{unit.capitalize()} since the first agent started")
    _name_types(ax, shared.table.agent_type[agents])
    finding = (
        f"Of {words.plural(len(agents), 'agent')}, {len(writers):,} wrote the prefix "
        f"and {has_read.sum():,} read it"
    )
    about = "A bar per agent, from start to end."
    if len(np.unique(sessions)) > 1:
        about += " Shows the session that has most."
    return style.finish(ax, finding, about, grid="x")


def _draw_bars(ax: Axes, spans: Floats, is_drawn: Flags, name: str, colour: str) -> None:
    if is_drawn.any():
        thickness = 0.7 if len(spans) <= _MOST_SPACED_BARS else 1
        rows = np.flatnonzero(is_drawn)[:, None] + np.array([-1, -1, 1, 1]) * thickness / 2
        corners = np.dstack((spans[is_drawn][:, [0, 1, 1, 0]], rows))
        ax.add_collection(PolyCollection(list(corners), color=colour, lw=0.3, label=name))


def _mark_writes(ax: Axes, starts: Floats, rows: Ints) -> None:
    if 0 < len(rows) <= _MOST_SPACED_BARS:  # one bar among hundreds would be lost
        ax.plot(starts, rows, "D", color=style.ink(), markersize=4, clip_on=False, label="Write")


def _name_types(ax: Axes, types: Labels) -> None:
    """Wherever the type changes, as far as there is room."""
    starts = np.flatnonzero(np.diff(types.codes, prepend=-1))
    rows = starts[style.spread(starts, len(types) / _MOST_NAMES)]
    ax.set_yticks(
        rows, [lettering.name(types.at(row), style.cells_across(ax) // 5) for row in rows]
    )
