"""When Codex compacts. docs/settings.md states the rules."""

from collections.abc import Iterator

import numpy as np

from ctxsim.simulate.clients.claude.trigger import Window
from ctxsim.simulate.clients.codex.tables import with_estimated_steps
from ctxsim.simulate.clients.policy import Client, Control, Counts, Policy
from ctxsim.simulate.clients.snapshots import COUNT_ERROR, Logged, SnapshotRecording, roundest
from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.groups import at, group_sum
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.models import Model, canonical_id, version_number
from ctxsim.simulate.scenario import Scenario, most_specific
from ctxsim.simulate.steps.arrays import NEVER, READS_HISTORY, READS_NOTHING
from ctxsim.simulate.terms import CLIENT_BYTES_PER_TOKEN
from ctxsim.simulate.trace import Cause, Requests

TRIGGER_PERCENT = 90
UNKNOWN_MODEL_WINDOW_TOKENS = 272_000
LOGS_SUMMARIES_FROM = (0, 153, 0)

_ROUND_LIMITS = (100_000, 50_000, 10_000, 5_000, 1_000, 1)


def window_in_force(model: Model, window: int | None, limit: int | None, seen: int = 0) -> Window:
    """`window` is `model_context_window`, and `limit` is `model_auto_compact_token_limit`.

    `seen` is a window that the log shows this model to have had.
    """
    most = max(_largest_window(model), seen)
    tokens = min(window, most) if window else default_window(model)
    context = max(tokens, most if most < NEVER else default_window(model))
    return Window(
        context_tokens=context,
        window_tokens=tokens,
        trigger_tokens=min(limit or NEVER, tokens * TRIGGER_PERCENT // 100),
        limit_tokens=context + 1,
        effective_tokens=tokens,
    )


def default_window(model: Model) -> int:
    return model.context_tokens if _is_listed(model) else UNKNOWN_MODEL_WINDOW_TOKENS


def _largest_window(model: Model) -> int:
    return (_is_listed(model) and model.extended_context_tokens) or NEVER


def _is_listed(model: Model) -> bool:
    return model.is_known and not model.id.startswith("claude-")


class Recorded(SnapshotRecording):
    def counts(self, work: Work) -> Counts:
        """The last response's total, and a quarter of the bytes of the tool results since.

        The user's next message is not counted. The replay step adds the earlier turns' reasoning.
        """
        rows, size_bytes = work.rows, work.result_bytes
        is_sized = group_sum(work.conversation, size_bytes, work.count)[work.conversation] > 0
        by_size = (size_bytes / CLIENT_BYTES_PER_TOKEN).astype(np.int64)
        added = np.where(is_sized, by_size, work.new_tokens * ~work.after_prompt)
        added = np.where(work.is_compaction & is_sized, at(by_size, work.next_turn), added)
        return Counts(np.full(len(rows), 1000), work.previous_output + added - work.growth)

    def completed(self) -> Requests:
        rows, book = self.work.rows, self.work.book
        if rows.tokens_before[rows.cause != Cause.NONE].all():
            return rows
        usual = rows.model.map(lambda name: default_window(book.model(name)), np.int64)
        windows = np.where(rows.window_tokens > 0, rows.window_tokens, usual)
        return with_estimated_steps(self, windows * TRIGGER_PERCENT / 100)

    def checked_rows(self) -> tuple[Flags, Ints]:
        work = self.work
        has_passed = work.is_turn & ~work.follows_compaction & (work.previous_turn >= 0)
        return has_passed, self.automatic_compactions

    def setting_notes(self, policy: Policy, scenario: Scenario) -> Iterator[str]:
        yield from super().setting_notes(policy, scenario)
        if (scenario.compact_limit or 0) > policy.trigger_tokens:
            yield (
                f"The limit only lowers the trigger, so {canonical_id(policy.model)} still "
                f"compacts at {policy.trigger_tokens:,}, which is 90% of its window."
            )


def policy_for(subject: Logged, scenario: Scenario, recorded: Recorded) -> Policy:
    old_model = recorded.work.book.model(subject.model)
    model = recorded.model_under(subject, scenario)
    old_window, old_limit = _as_recorded(subject, old_model)
    window, limit = (None, None) if scenario.is_whole else (old_window, old_limit)
    if given := most_specific(scenario.windows, model.id):
        window = given if isinstance(given, int) else None
    if scenario.compact_limit is not None:
        limit = scenario.compact_limit
    seen = subject.window_tokens
    now = window_in_force(model, window, limit, seen * (model.id == old_model.id))
    is_local = subject.has_summary_text
    return recorded.policy(
        subject,
        scenario,
        now,
        window_in_force(old_model, old_window, old_limit, seen),
        wait_tokens=now.trigger_tokens,
        # An ordinary request writes a local summary, and is sent without the tools.
        summary_reads=READS_NOTHING if is_local else READS_HISTORY,
        logs_summaries=is_local or version_number(subject.version) >= LOGS_SUMMARIES_FROM,
    )


def _as_recorded(subject: Logged, model: Model) -> tuple[int | None, int | None]:
    """The window and the limit that must have been set. The log has the first, not the second."""
    window = subject.window_tokens or default_window(model)
    is_early = 0 < subject.compacted_tokens < (1 - COUNT_ERROR) * window * TRIGGER_PERCENT / 100
    # One that came long before others that it then ran past was made by hand.
    is_early &= subject.passed_tokens < (1 + COUNT_ERROR) * subject.compacted_tokens
    limit = roundest(subject.passed_tokens, subject.compacted_tokens, _ROUND_LIMITS)
    return window if window != default_window(model) else None, limit if is_early else None


CLIENT = Client(
    name="codex",
    title="Codex",
    recording=Recorded,
    policy_for=policy_for,
    options=frozenset({"window", "compact_limit", "settings"}),
    controls=(
        Control("compact_limit", "model_auto_compact_token_limit", "file", "tokens"),
        Control("window", "model_context_window", "file", "tokens"),
        Control("max_tool_output", "tool_output_token_limit", "file", "tokens"),
        Control("model", "model", "file", "model"),
    ),
    usual_grid={"compact_limit": "60k,80k,100k,125k,150k,200k,240k,300k,450k"},
    caveat="On a ChatGPT plan, the costs of Codex are API-equivalent, not a bill.",
    usual_model="gpt-5.5",
    settings_file="config.toml",
    summary_tokens=(2_200, 3_000, 5_400),  # what 20 public compactions added to the first prompt
    kept_message_tokens=20_000,
    takes_snapshot=True,
    has_automatic_cache=True,
)
