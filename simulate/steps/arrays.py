"""What the loops read and write."""

from typing import Any, NamedTuple

Column = Any
"""A numpy array, or a memoryview of one, which plain Python indexes several times faster."""

NONE = -1
NEVER = 1 << 60

# Roles of a row.
TURN, COMPACTION, ASIDE = range(3)

BANDS = 3
# A bin's measures: how many calls, their five token counts, and the largest prompt.
MEASURES = 7
LARGEST_PROMPT = 6

# What the summary of a snapshot finds in the cache.
READS_HISTORY, READS_PREFIX, READS_NOTHING = range(3)


class Steps(NamedTuple):
    """The work, per recorded row. `Work` explains the columns of the same name."""

    row_count: int
    role: Column
    cause: Column
    previous: Column
    previous_turn: Column
    next_turn: Column
    gap_ms: Column
    after_prompt: Column
    switches_model: Column
    prompt: Column
    cacheable: Column
    output: Column
    growth: Column
    new_tokens: Column
    cut_tokens: Column  # what a cap takes off its tool results
    recent_file_tokens: Column
    kept_message_tokens: Column
    snapshot_turn: Column
    count_permille: Column  # with the next: `Counts`
    count_offset_tokens: Column
    reasoning_before: Column
    earlier_reasoning: Column
    permille_left: Column  # of the previous turn's entry, in a cache that fades
    warm_read: Column  # what it reads while the conversation's own entry is live
    read: Column
    write_5m: Column
    ttl_s: Column
    was_cold: Column
    outlived_ttl: Column  # past its TTL, and yet expiry does not explain what it read
    prefix_was_live: Column
    prefix_user_is_own: Column


class Threads(NamedTuple):
    """The work, per conversation."""

    family_count: int
    order: Column  # by family, and within one by start
    family_start: Column  # per family, and one more: its first place in `order`
    first_row: Column
    stop_row: Column
    origin: Column
    spawned_by: Column
    waiting_row: Column
    slack_ms: Column
    opening_tokens: Column
    prefix_tokens: Column
    trigger_above: Column  # the recording fits any trigger above this...
    trigger_at_most: Column  # ...and at most this


class Guesses(NamedTuple):
    """What the recording does not hold, per conversation."""

    summary_tokens: Column
    summary_ms: Column
    base_tokens: Column  # the prompt after a compaction, without summary, kept step and files
    reread_tokens: Column


class ContextRules(NamedTuple):
    """A row's policy, `policy[point_start[0] + subject[row]]`, picks from the other columns."""

    subject: Column
    point_start: Column
    policy: Column  # by point and subject
    trigger_tokens: Column
    limit_tokens: Column
    follows_recording: Column  # while nothing has changed, compact where the recording did
    idle_tokens: Column  # NEVER for off
    follows_idle: Column
    keeps_last_step: Column
    keeps_step_when_rapid: Column
    resends_files: Column
    takes_snapshot: Column  # as in `Client`; the next five apply only then
    cold_trigger_tokens: Column  # the trigger after a pause that left the cache cold
    wait_tokens: Column  # no turn is sent from this count on; below it, summaries run beside turns
    later_by_tokens: Column  # how much later the trigger is than the recorded one
    instruction_tokens: Column
    summary_reads: Column
    manual_row: int  # compact by hand before this row


class CacheRules(NamedTuple):
    """Per row."""

    ttl_s: Column
    summary_ttl_s: Column  # of a summary call made just before the row
    min_cacheable_tokens: Column
    bills_writes: Column  # if not, they count as uncached input
    prefix_is_live: Column


class Calls(NamedTuple):
    """The replayed calls. Call `i` is row `i`; a new summary just before it is `row_count + i`."""

    is_made: Column  # rows only
    cause: Column  # new summary calls only
    kept_last_step: Column  # new summary calls only
    snapshot: Column  # new summary calls of a snapshot only: the turn that it is of, or NONE
    previous: Column
    gap_ms: Column
    prompt: Column
    cacheable: Column
    reusable: Column  # what it reads while the conversation's own entry is live
    stops_short: Column  # it reuses only what the previous turn read, not what that wrote
    uncached: Column
    read: Column
    write_5m: Column
    write_1h: Column
    output: Column
    summary_before: Column  # per row: the new summary call just before it
    waited_ms: Column  # per row: how much longer its subagents took
    ending: Column  # per conversation
    delay_ms: Column  # per conversation: how much longer it ran


class Batch(NamedTuple):
    """Points that differ only in their `ContextRules`."""

    point_count: int
    subject_count: int
    first_span: Column  # per conversation, and one more; a span is a run of rows of one subject
    span_subject: Column
    rules_id: Column  # by point and subject, as are the next: the same where the rules are
    room_tokens: Column  # the smaller of trigger and limit
    other_rules_id: Column  # likewise, for the rules other than those two


class Bins(NamedTuple):
    """A call's bin is `(2 * kind + is_new) * BANDS + band`."""

    kind: Column  # per row; NONE if it is not counted
    large_tokens: int  # a prompt's band is how many of these two sizes it is above
    long_tokens: Column  # per kind


class Tally(NamedTuple):
    sums: Column  # by bin, measure and point
    ending: Column  # by conversation and point
    family_sums: Column  # by bin and measure, for the run in hand
    filled: Column  # where those are not 0
