"""Drive `context` and `cache`: once, or for each point of a batch.

A family is the conversations that depend on each other, through forks and subagents. A batch
runs one family at a time, which then stays in the processor's cache.
"""

from ctxsim.simulate.steps import cache, context
from ctxsim.simulate.steps.arrays import (
    BANDS,
    COMPACTION,
    LARGEST_PROMPT,
    MEASURES,
    NEVER,
    NONE,
    Batch,
    Bins,
    CacheRules,
    Calls,
    ContextRules,
    Guesses,
    Steps,
    Tally,
    Threads,
)


def replay(
    steps: Steps,
    threads: Threads,
    guesses: Guesses,
    context_rules: ContextRules,
    cache_rules: CacheRules,
    calls: Calls,
) -> None:
    for family in range(threads.family_count):
        first, stop = threads.family_start[family], threads.family_start[family + 1]
        context.run(steps, threads, guesses, context_rules, calls, first, stop)
        cache.run(steps, threads, cache_rules, calls, first, stop)


def sweep(
    steps: Steps,
    threads: Threads,
    guesses: Guesses,
    context_rules: ContextRules,
    cache_rules: CacheRules,
    calls: Calls,
    batch: Batch,
    bins: Bins,
    tally: Tally,
) -> None:
    """A family's run also counts for the points after it that would run the same way."""
    for family in range(threads.family_count):
        first, stop = threads.family_start[family], threads.family_start[family + 1]
        point = 0
        while point < batch.point_count:
            context_rules.point_start[0] = point * batch.subject_count
            context.run(steps, threads, guesses, context_rules, calls, first, stop)
            cache.run(steps, threads, cache_rules, calls, first, stop)
            filled, unlike = 0, batch.point_count
            for position in range(first, stop):
                thread = threads.order[position]
                filled, peak = count_thread(steps, threads, calls, bins, tally, thread, filled)
                unlike = first_unlike(batch, thread, peak, point, unlike)
            for position in range(first, stop):
                thread = threads.order[position]
                for each in range(point, unlike):
                    tally.ending[thread * batch.point_count + each] = calls.ending[thread]
            pour(tally, filled, point, unlike, batch.point_count)
            point = unlike


def count_thread(
    steps: Steps, threads: Threads, calls: Calls, bins: Bins, tally: Tally, thread: int, filled: int
) -> tuple[int, int]:
    """Returns how many bins are filled, and the peak: all triggers above it give this same run."""
    peak = 0
    for row in range(threads.first_row[thread], threads.stop_row[thread]):
        summary, kind = calls.summary_before[row], bins.kind[row]
        is_plain = calls.is_made[row] and summary == NONE and steps.role[row] != COMPACTION
        peak = max(peak, calls.prompt[row]) if is_plain else NEVER
        if kind != NONE and calls.is_made[row]:
            filled = count_call(calls, bins, tally, row, 2 * kind, filled)
            if summary != NONE:
                filled = count_call(calls, bins, tally, summary, 2 * kind + 1, filled)
    return filled, peak


def count_call(calls: Calls, bins: Bins, tally: Tally, call: int, kind: int, filled: int) -> int:
    prompt = calls.prompt[call]
    band = (prompt > bins.large_tokens) + (prompt > bins.long_tokens[kind // 2])
    at, sums = MEASURES * (BANDS * kind + band), tally.family_sums
    if sums[at] == 0:
        tally.filled[filled] = at
        filled += 1
    sums[at] += 1
    sums[at + 1] += calls.uncached[call]
    sums[at + 2] += calls.read[call]
    sums[at + 3] += calls.write_5m[call]
    sums[at + 4] += calls.write_1h[call]
    sums[at + 5] += calls.output[call]
    sums[at + LARGEST_PROMPT] = max(sums[at + LARGEST_PROMPT], prompt)
    return filled


def first_unlike(batch: Batch, thread: int, peak: int, point: int, stop: int) -> int:
    """The first point after `point`, and before `stop`, at which this conversation may differ."""
    for span in range(batch.first_span[thread], batch.first_span[thread + 1]):
        own = point * batch.subject_count + batch.span_subject[span]
        for later in range(point + 1, stop):
            other = later * batch.subject_count + batch.span_subject[span]
            is_out_of_reach = min(batch.room_tokens[own], batch.room_tokens[other]) > peak
            ids = batch.other_rules_id if is_out_of_reach else batch.rules_id
            if ids[own] != ids[other]:
                stop = later
                break
    return stop


def pour(tally: Tally, filled: int, first: int, stop: int, point_count: int) -> None:
    """Move the family's sums into those of the points from `first` to `stop`."""
    for index in range(filled):
        for measure in range(MEASURES):
            at = tally.filled[index] + measure
            value, tally.family_sums[at] = tally.family_sums[at], 0
            for cell in range(at * point_count + first, at * point_count + stop):
                old = tally.sums[cell]
                tally.sums[cell] = max(old, value) if measure == LARGEST_PROMPT else old + value
