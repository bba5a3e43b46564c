"""When Copilot CLI compacts. docs/settings.md states the rules."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ctxsim.simulate.clients.claude.trigger import Window
from ctxsim.simulate.clients.policy import Client, Control, Counts, Policy
from ctxsim.simulate.clients.snapshots import Logged, SnapshotRecording, roundest
from ctxsim.simulate.columns import Flags, Floats, Ints
from ctxsim.simulate.groups import group_sum, number_groups
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.models import STANDARD_CONTEXT_TOKENS, Model, canonical_id
from ctxsim.simulate.scenario import Scenario, most_specific
from ctxsim.simulate.steps.arrays import NEVER, READS_PREFIX

INSTRUCTION_TOKENS = 1_282  # measured on 1.0.102
UNKNOWN_MODEL_LIMIT_TOKENS = 128_000

_CROWDED_PERCENT = 75
_COUNT_ERROR = 0.02
_ROUND_PERCENTS = (10, 5, 1)
_ROUND_LIMITS = (100_000, 8_000, 1_000)
_LEAST_SPREAD_TOKENS = 2_000
_SLOPES = (0.7, 1.4)


class Percents(NamedTuple):
    """Of the prompt limit."""

    start: float = 80
    crowded_start: float = 90
    """Where the system prompt and tools fill most of it, so that little could be freed."""
    cold_start: float = 0
    """After a pause that emptied the cache, if that makes a difference."""
    wait: float = 95


def default_limit(model: Model) -> int:
    """The prompt limit of the default context tier, for a log that does not give it."""
    if not model.is_known:
        return UNKNOWN_MODEL_LIMIT_TOKENS
    if not model.id.startswith("claude-"):
        return model.context_tokens
    return min(model.context_tokens - 32_000, STANDARD_CONTEXT_TOKENS)


def window_in_force(
    model: Model, limit: int | None, percent: float | None, seen: int = 0
) -> Window:
    """`percent` is None with compaction off. `seen` is a limit that the log shows."""
    context = max(model.context_tokens, model.extended_context_tokens, seen)
    tokens = min(limit or default_limit(model), context)
    return Window(
        context_tokens=context,
        window_tokens=tokens,
        trigger_tokens=round(tokens * percent / 100) if percent else None,
        limit_tokens=(context if percent else tokens) + 1,
        effective_tokens=tokens,
    )


class Recorded(SnapshotRecording):
    percents = Percents()

    def counts(self, work: Work) -> Counts:
        """The client's estimate where it logged one, and a line through those elsewhere.

        A conversation with no estimate takes the line of its model, and else the API's count.
        """
        rows = work.rows
        is_logged = work.is_turn & (rows.client_tokens > 0) & (work.prompt > 0)
        own = number_groups(work.conversation, rows.model.codes)[0]
        slope, offset = np.ones(len(rows)), np.zeros(len(rows))
        for group in (rows.model.codes.astype(np.int64), own):
            has_line, *line = _lines(group, work.prompt, rows.client_tokens, is_logged)
            slope, offset = np.where(has_line, line, (slope, offset))
        permille = np.rint(1000 * slope).astype(np.int64)
        exact = rows.client_tokens - work.prompt * permille // 1000
        return Counts(permille, np.where(is_logged, exact, offset.astype(np.int64)))

    def checked_rows(self) -> tuple[Flags, Ints]:
        work, compactions = self.work, self.automatic_compactions
        started = np.where(work.snapshot_turn >= 0, work.snapshot_turn, np.arange(len(work.rows)))
        started = started[compactions]
        change = np.zeros(len(work.rows) + 1, np.int64)
        np.add.at(change, started, 1)
        np.add.at(change, compactions, -1)
        is_pending = np.cumsum(change)[:-1] > 0
        return work.is_turn & ~is_pending, started

    def setting_notes(self, policy: Policy, scenario: Scenario) -> Iterator[str]:
        yield from super().setting_notes(policy, scenario)
        if (scenario.percent or 0) > self.percents.wait:
            yield f"The client waits for a summary at {self.percents.wait:g}%, whatever the start."

    def notes(self, shown: Sequence[tuple[Any, Policy]], scenario: Scenario) -> Iterator[str]:
        yield from super().notes(shown, scenario)
        for subject, policy in shown:
            model = canonical_id(policy.model)
            is_given = isinstance(most_specific(scenario.windows, model), int)
            if scenario.percent and not (subject.window_tokens or is_given):
                yield (
                    f"The log gives no prompt limit for {model}, so the percent is of an assumed "
                    f"{policy.window.window_tokens:,} (--window)."
                )


def _lines(group: Ints, x: Ints, y: Ints, is_known: Flags) -> tuple[Flags, Floats, Floats]:
    """Per row: whether its group has a known point, and the slope and offset through them."""
    count = int(group.max(initial=0)) + 1
    points = group_sum(group, is_known, count)

    def mean(values: Ints) -> Floats:
        return group_sum(group, values * is_known, count) / np.maximum(points, 1)

    spread = mean(x * x) - mean(x) ** 2
    slope = np.where(
        spread >= _LEAST_SPREAD_TOKENS**2,
        (mean(x * y) - mean(x) * mean(y)) / np.maximum(spread, 1),
        mean(y) / np.maximum(mean(x), 1),
    ).clip(*_SLOPES)
    return (points > 0)[group], slope[group], (mean(y) - slope * mean(x))[group]


def policy_for(subject: Logged, scenario: Scenario, recorded: Recorded) -> Policy:
    old_model = recorded.work.book.model(subject.model)
    model, percents = recorded.model_under(subject, scenario), recorded.percents
    old_limit, old_percent = _as_recorded(subject, old_model, percents)
    limit, percent = (None, None) if scenario.is_whole else (old_limit, old_percent)
    if given := most_specific(scenario.windows, model.id):
        limit = given if isinstance(given, int) else None
    percent = scenario.percent or percent
    seen = subject.window_tokens * (model.id == old_model.id)
    tokens = window_in_force(model, limit, None, seen).window_tokens
    start = min(percent or _default_start(subject, tokens, percents), percents.wait)
    now = window_in_force(model, limit, None if scenario.auto_compact is False else start, seen)
    old_tokens = old_limit or default_limit(old_model)
    old_start = min(old_percent or _default_start(subject, old_tokens, percents), percents.wait)

    def share(percent: float) -> int:
        return round(tokens * percent / 100) if now.trigger_tokens else NEVER

    return recorded.policy(
        subject,
        scenario,
        now,
        window_in_force(old_model, old_limit, old_start, subject.window_tokens),
        cold_trigger_tokens=share(max(percents.cold_start, start)),
        wait_tokens=share(percents.wait),
        instruction_tokens=INSTRUCTION_TOKENS,
        summary_reads=READS_PREFIX,  # it is sent with another `tool_choice`
        logs_summaries=True,
    )


def _default_start(subject: Logged, limit: int, percents: Percents) -> float:
    is_crowded = 100 * subject.fixed_tokens >= _CROWDED_PERCENT * limit
    return percents.crowded_start if is_crowded else percents.start


def _as_recorded(
    subject: Logged, model: Model, percents: Percents
) -> tuple[int | None, float | None]:
    """The limit and the start that must have been set, where they were not the defaults."""
    limit = subject.window_tokens or default_limit(model)
    start = _default_start(subject, limit, percents)
    passed, compacted = subject.passed_tokens, subject.compacted_tokens
    trigger, percent = limit * start / 100, None
    if compacted and not (1 - _COUNT_ERROR) * passed < trigger <= (1 + _COUNT_ERROR) * compacted:
        if subject.window_tokens:
            percent = roundest(100 * passed / limit, 100 * compacted / limit, _ROUND_PERCENTS)
        else:
            limit = roundest(100 * passed / start, 100 * compacted / start, _ROUND_LIMITS)
    return limit if limit != default_limit(model) else None, percent


CLIENT = Client(
    name="copilot",
    title="Copilot CLI",
    recording=Recorded,
    policy_for=policy_for,
    options=frozenset({"window", "percent", "env"}),
    controls=(
        Control(
            "percent",
            "COPILOT_BACKGROUND_COMPACTION_THRESHOLD",
            "variable",
            "fraction",
            "is undocumented, and was seen to work in 1.0.102",
        ),
        Control(
            "window",
            "COPILOT_PROVIDER_MAX_PROMPT_TOKENS",
            "variable",
            "tokens",
            "applies only with a provider of your own",
        ),
        Control("max_tool_output", "COPILOT_LARGE_OUTPUT_THRESHOLD_BYTES", "variable", "bytes"),
        Control("model", "COPILOT_MODEL", "variable", "model"),
    ),
    usual_grid={"percent": "30,40,50,60,70,80,90"},
    usual_model="claude-sonnet-4-5",
    wrapper_tokens=50,
    kept_message_tokens=NEVER,
    takes_snapshot=True,
    logs_first_token=True,
    has_automatic_cache=True,
)
