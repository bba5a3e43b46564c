"""Second loop: which part of each prompt is read from the cache, written to it, or neither."""

from ctxsim.simulate.steps.arrays import NEVER, CacheRules, Calls, Steps, Threads
from ctxsim.simulate.terms import HOUR_S


def run(
    steps: Steps, threads: Threads, rules: CacheRules, calls: Calls, first: int, stop: int
) -> None:
    """Subagents go first: while one compacts, the entry of the parent that waits grows older."""
    for position in range(first, stop):
        row = threads.waiting_row[threads.order[position]]
        if row >= 0:
            calls.waited_ms[row] = -NEVER
    for position in range(stop - 1, first - 1, -1):
        thread = threads.order[position]
        run_thread(steps, threads, rules, calls, thread)
        row = threads.waiting_row[thread]
        if row >= 0:
            late_ms = calls.delay_ms[thread] - threads.slack_ms[thread]
            calls.waited_ms[row] = max(calls.waited_ms[row], late_ms)


def run_thread(
    steps: Steps, threads: Threads, rules: CacheRules, calls: Calls, thread: int
) -> None:
    first, prefix = threads.first_row[thread], threads.prefix_tokens[thread]
    waited_ms = 0
    for row in range(first, threads.stop_row[thread]):
        if calls.waited_ms[row]:
            waited_ms += calls.waited_ms[row]
            calls.delay_ms[thread] += calls.waited_ms[row]
        if not calls.is_made[row]:
            continue
        summary = calls.summary_before[row]
        if summary >= 0:
            calls.gap_ms[summary] += waited_ms
            waited_ms = 0
            read = read_by(steps, rules, calls, summary, row, prefix)
            if calls.stops_short[summary] and calls.previous[summary] >= first:
                read = min(read, max(calls.read[calls.previous[summary]], prefix))
            split(steps, rules, calls, summary, row, read, rules.summary_ttl_s[row])
        calls.gap_ms[row] += waited_ms
        waited_ms = 0
        read = read_by(steps, rules, calls, row, row, prefix)
        split(steps, rules, calls, row, row, read, rules.ttl_s[row])


def read_by(steps: Steps, rules: CacheRules, calls: Calls, call: int, row: int, prefix: int) -> int:
    """A call reads what the recording read, until something that it depends on has changed."""
    last = steps.previous_turn[row]
    reusable: int = calls.reusable[call]
    follows_same_call = calls.previous[call] == steps.previous[row]
    if last >= 0:
        if calls.gap_ms[call] < 1000 * rules.ttl_s[last]:
            return reusable
        if follows_same_call and steps.outlived_ttl[row] and rules.ttl_s[last] >= steps.ttl_s[last]:
            return reusable
    recorded: int = steps.read[row] if follows_same_call and steps.was_cold[row] else NEVER
    if recorded != NEVER and rules.prefix_is_live[row] == steps.prefix_was_live[row]:
        return recorded
    if rules.prefix_is_live[row] and not (last >= 0 and steps.prefix_user_is_own[row]):
        return max(min(prefix, reusable), 0 if recorded == NEVER else recorded)
    return 0


def split(
    steps: Steps, rules: CacheRules, calls: Calls, call: int, row: int, read: int, ttl_s: int
) -> None:
    cacheable = calls.cacheable[call]
    if ttl_s == 0 or cacheable < rules.min_cacheable_tokens[row]:
        cacheable = 0
    read = min(read, cacheable) if read >= rules.min_cacheable_tokens[row] else 0
    if not rules.bills_writes[row]:
        cacheable = read
    written = cacheable - read
    write_1h = written if ttl_s == HOUR_S else 0
    if call == row and ttl_s == steps.ttl_s[row] == HOUR_S:
        write_1h = max(written - steps.write_5m[row], 0)  # one request can use both TTLs
    calls.uncached[call], calls.read[call] = calls.prompt[call] - cacheable, read
    calls.write_5m[call], calls.write_1h[call] = written - write_1h, write_1h
