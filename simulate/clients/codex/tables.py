"""A table of requests marks its compactions, but not their cause or the step before them."""

from dataclasses import replace

import numpy as np

from ctxsim.simulate.clients.snapshots import COUNT_ERROR, SnapshotRecording
from ctxsim.simulate.columns import Flags, Floats
from ctxsim.simulate.groups import group_max, group_sum
from ctxsim.simulate.lift.estimates import ENOUGH_COMPACTIONS
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.terms import CLIENT_BYTES_PER_TOKEN
from ctxsim.simulate.trace import Cause, Requests


def with_estimated_steps(recording: SnapshotRecording, trigger_tokens: Floats) -> Requests:
    """`trigger_tokens` is per row, where no limit is set."""
    work, rows, counted = recording.work, recording.work.rows, recording.counted_tokens
    is_bare = work.is_triggered & (rows.tokens_before == 0)
    is_bare &= work.trace.conversations.client.equals("codex")[work.conversation]
    # Between turns, and long before a size that the conversation ran past: that was the user.
    passed = group_max(work.conversation, counted * work.is_turn, work.count)[work.conversation]
    is_manual = is_bare & work.after_prompt & (passed > (1 + COUNT_ERROR) * counted)
    has_step = is_bare & ~work.after_prompt
    shortfall = trigger_tokens - counted
    is_at_default = has_step & (np.abs(shortfall) < 1.5 * COUNT_ERROR * trigger_tokens)
    step_tokens = _from_others(work, is_at_default, shortfall.clip(min=0))
    unsent = (step_tokens * work.bytes_per_token / CLIENT_BYTES_PER_TOKEN).astype(np.int64)
    tokens_before = work.previous_prompt + work.previous_output + unsent
    return replace(
        rows,
        cause=np.where(is_manual, Cause.MANUAL, rows.cause),
        tokens_before=np.where(has_step, tokens_before, rows.tokens_before),
    )


def _from_others(work: Work, is_sample: Flags, shortfall: Floats) -> Floats:
    """The step that reached the trigger, from other conversations only, so that it can be tested.

    The trigger falls anywhere within that step, so on average the count before it is half a step
    short. With few samples it is the mean step weighted by size, as large ones more often reach it.
    """
    count, total = (
        (sums.sum() - sums)[work.conversation]
        for values in (is_sample, shortfall * is_sample)
        for sums in [group_sum(work.conversation, values, work.count)]
    )
    sizes = work.new_tokens[work.is_turn & ~work.after_prompt].astype(np.float64)
    by_size = (sizes**2).sum() / max(sizes.sum(), 1)
    by_shortfall = 2 * total / np.maximum(count, 1)
    return np.asarray(np.where(count >= ENOUGH_COMPACTIONS, by_shortfall, by_size), np.float64)
