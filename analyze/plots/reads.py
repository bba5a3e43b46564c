"""How much of the previous prompt a request read, by the pause before it. For any client."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ctxsim.analyze.output import words
from ctxsim.analyze.plots import colours, style
from ctxsim.analyze.study import Study
from ctxsim.simulate.columns import Floats, Ints
from ctxsim.simulate.groups import group_sum

_SPANS = {"<1m": 0, "1-5m": 1, "5-10m": 5, "10-30m": 10, "30-60m": 30, "1-4h": 60, "4h+": 240}
_FIRST_LONG = 2


def plot(study: Study) -> style.Plot:
    work = study.replayer.recorded.work
    is_pair = study.is_shown & work.is_turn & (work.previous_cacheable > 0) & (work.gap_ms > 0)
    is_pair &= ~(work.follows_compaction | work.switches_model | work.was_cut)
    span = np.digitize(work.gap_ms[is_pair] / 60_000, list(_SPANS.values())) - 1
    share = (work.rows.cache_read_tokens[is_pair] / work.previous_cacheable[is_pair]).clip(max=1)
    counts = np.bincount(span, minlength=len(_SPANS))
    shares = group_sum(span, share, len(_SPANS)) / np.maximum(counts, 1)
    return style.Plot(partial(_draw, counts, shares), is_worth_a_page=bool(counts[1:].any()))


def _draw(counts: Ints, shares: Floats, ax: Axes) -> None:
    if not counts.any():
        return style.nothing(ax, "No pause between two requests was found")
    bars = ax.bar(list(_SPANS), shares, color=colours.READ)
    ax.bar_label(bars, [f"{count:,}" if count else "" for count in counts.tolist()])
    ax.set(xlabel="Time since the previous request", ylabel="Read from the cache", ylim=(0, 1.1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    long_pauses, finding = int(counts[_FIRST_LONG:].sum()), "No pause was over 5 minutes"
    if long_pauses:
        share = counts[_FIRST_LONG:] @ shares[_FIRST_LONG:] / long_pauses
        pauses = words.plural(long_pauses, "pause")
        finding = f"After {pauses} of over 5 minutes, the cache held {share:.0%} on average"
    return style.finish(ax, finding, "As recorded. Above each bar is the number of requests.")
