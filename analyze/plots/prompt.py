"""The prompt of each request of one conversation: a climbing line, or a sawtooth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from matplotlib.axes import Axes

from ctxsim.analyze.grouping import name_of
from ctxsim.analyze.output import words
from ctxsim.analyze.plots import colours, lettering, style
from ctxsim.analyze.study import ReplayedRun, Run
from ctxsim.simulate.columns import Floats, Ints
from ctxsim.simulate.groups import group_sum
from ctxsim.simulate.prices import NO_TIER
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.trace import Cause, Kind

_MOST_DOTS = 40
_GUIDE_REACH = 1.5  # a line further above the peak than this would only flatten the plot


def plot(recorded: Run, replayed: Run | None = None) -> style.Plot:
    return style.Plot(partial(_draw, [recorded, replayed] if replayed else [recorded]))


@dataclass
class _Line:
    """One conversation in one run."""

    run: Run
    conversation: int

    @cached_property
    def rows(self) -> Ints:
        """From the first turn on: a compaction before it is of history that the trace lacks."""
        rows = self.run.trace.requests
        own = np.flatnonzero(self.run.is_shown & (rows.conversation == self.conversation))
        is_turn = rows.kind[own] == Kind.TURN
        return own.compress((is_turn | (rows.cause[own] != Cause.NONE)) & (is_turn.cumsum() > 0))

    @cached_property
    def request(self) -> Floats:
        """Numbered as recorded, from 1. A summary call stands between two requests."""
        recorded, source_row = self.run.study.trace.requests, self.run.source_row[self.rows]
        is_turn = (recorded.conversation == self.conversation) & (recorded.kind == Kind.TURN)
        turns_before = np.searchsorted(np.flatnonzero(is_turn), source_row)
        return np.asarray(turns_before + np.where(self.is_compaction, 0.5, 1), np.float64)

    def __post_init__(self) -> None:
        rows = self.run.trace.requests
        self.tokens = rows.prompt_tokens[self.rows]
        self.is_compaction = rows.cause[self.rows] != Cause.NONE
        self.peak_tokens = int(self.tokens[rows.in_transcript[self.rows]].max(initial=0))
        self.tier_tokens = self.run.cards.long_context_above_tokens[self.rows]
        self.long_requests = int((self.tokens > self.tier_tokens).sum())


def _draw(runs: Sequence[Run], ax: Axes) -> None:
    study = runs[0].study
    rows = study.trace.requests
    shown = study.trace.conversations_of(study.is_shown & (rows.kind == Kind.TURN))
    if not len(shown):
        return style.nothing(ax, "No request has a known prompt size")
    conversation, reason = _most_telling(runs, shown)
    lines = [_Line(run, conversation) for run in runs]
    for line, name in zip(lines, ("Recorded", "Replayed"), strict=False):
        _draw_line(ax, line, name if len(lines) > 1 else "Prompt")
    _mark_compactions(ax, lines)
    top_tokens = max(int(line.tokens.max(initial=1)) for line in lines)
    _draw_trigger(ax, lines[-1], _GUIDE_REACH * top_tokens)
    _draw_price_line(ax, lines[-1], _GUIDE_REACH * top_tokens)
    ax.set(xlabel="Request", ylabel="Prompt (tokens)")
    ax.margins(x=0.02)
    style.in_counts(ax.xaxis, most=style.cells_across(ax) // 8)
    style.in_tokens(ax.yaxis)
    choice = f"Of {len(shown):,} conversations, {reason}." if len(shown) > 1 else ""
    return style.finish(ax, _finding(lines), style.sentence([_who(lines[0]), choice]))


def _most_telling(runs: Sequence[Run], shown: Ints) -> tuple[int, str]:
    def per_conversation(run: Run, values: Floats | Ints) -> Floats:
        conversation, count = run.trace.requests.conversation, len(run.trace.conversations)
        return group_sum(conversation, values * run.is_shown, count)[shown]

    costs = [per_conversation(run, run.costs.total_usd) for run in runs]
    sizes = [per_conversation(run, run.trace.requests.prompt_tokens) for run in runs]
    is_stopped = runs[-1].trace.conversations.ending > runs[0].trace.conversations.ending
    weights = {
        "one that is cut short": is_stopped[shown] * sizes[0],
        "the one whose prompts change most": np.abs(sizes[-1] - sizes[0]),
        "the dearest": costs[0],
    }
    found = ((reason, weight) for reason, weight in weights.items() if weight.any())
    reason, weight = next(found, ("the largest", sizes[0]))
    return int(shown[weight.argmax()]), reason


def _draw_line(ax: Axes, line: _Line, name: str) -> None:
    is_replayed = isinstance(line.run, ReplayedRun)
    ax.plot(
        line.request,
        line.tokens,
        label=name,
        color=colours.REPLAYED if is_replayed else colours.RECORDED,
        linewidth=2 if len(line.rows) < 10 * _MOST_DOTS else 1.2,
        marker="o" if len(line.rows) <= _MOST_DOTS else "",
        markersize=3.5,
    )


def _mark_compactions(ax: Axes, lines: Sequence[_Line]) -> None:
    request = np.concatenate([line.request[line.is_compaction] for line in lines])
    tokens = np.concatenate([line.tokens[line.is_compaction] for line in lines])
    if len(request):
        size = 7 if len(request) <= _MOST_DOTS else 3.5
        ax.plot(request, tokens, "v", color=colours.SUMMARY, markersize=size, label="Compaction")


def _draw_trigger(ax: Axes, line: _Line, reach_tokens: float) -> None:
    """A recording shows its trigger only by compacting."""
    run, is_replayed = line.run, isinstance(line.run, ReplayedRun)
    if not (is_replayed or Cause.AUTO in run.trace.requests.cause[line.rows]):
        return
    if run.study.replayer.has_several_clients:
        return
    replayed = (run if isinstance(run, ReplayedRun) else run.study.replay(Scenario())).replayed
    subjects = replayed.policy[run.source_row[line.rows]]
    policy = replayed.policies[int(np.bincount(subjects, minlength=1).argmax())]
    tokens = policy.window.trigger_tokens
    if tokens and tokens <= reach_tokens:
        name = "Inferred trigger" if policy.follows_recording else "Trigger"
        label = f"{name}, {words.tokens(tokens)}"
        ax.axhline(tokens, color=colours.SUMMARY, linestyle=":", linewidth=1.4, label=label)


def _draw_price_line(ax: Axes, line: _Line, reach_tokens: float) -> None:
    tokens = int(line.tier_tokens.min(initial=NO_TIER))
    if tokens <= reach_tokens:
        label = f"Price line, {words.tokens(tokens)}"
        ax.axhline(tokens, color=colours.PREMIUM, linestyle="--", linewidth=1.4, label=label)
    ax.set_ylim(0, 1.03 * ax.get_ylim()[1])
    if tokens <= reach_tokens:
        ax.axhspan(tokens, ax.get_ylim()[1], color=colours.PREMIUM, alpha=0.07, linewidth=0)


def _who(line: _Line) -> str:
    groups = line.run.study.groups("agent")
    row = {name: keys[groups.of_row[line.rows[0]]] for name, keys in groups.keys.items()}
    facts = (name_of(row, "agent"), row["model"], row["started"][:10])
    return ", ".join(lettering.name(fact) for fact in facts if fact) + "."


def _finding(lines: Sequence[_Line]) -> str:
    before, after = lines[0], lines[-1]
    endings = [line.run.trace.conversations.ending[line.conversation] for line in (before, after)]
    if endings[1] > endings[0]:
        last = int(after.request.max(initial=0))
        return f"These settings would stop it after request {last:,} of {int(before.request[-1]):,}"
    was, peak = words.tokens(before.peak_tokens), words.tokens(after.peak_tokens)
    if len(lines) == 1:
        finding = f"The prompt peaks at {peak}"
    elif np.array_equal(before.tokens, after.tokens):
        return f"These settings leave the prompt as it was, with a peak of {peak}"
    elif peak == was:
        finding = f"The prompt would still peak at {peak}"
    else:
        way = "fall" if after.peak_tokens < before.peak_tokens else "rise"
        finding = f"The peak would {way} from {was} to {peak}"
    if after.long_requests:
        return f"{finding}, with {words.plural(after.long_requests, 'request')} over the price line"
    if before.long_requests:
        return f"{finding}, under the price line"
    compactions = int(after.is_compaction.sum())
    return f"{finding}, with {words.plural(compactions, 'compaction')}" if compactions else finding
