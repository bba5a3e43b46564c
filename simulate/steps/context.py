"""First loop: how large each prompt is, and where the client compacts."""

from ctxsim.simulate.steps.arrays import (
    COMPACTION,
    NEVER,
    NONE,
    READS_HISTORY,
    READS_PREFIX,
    TURN,
    Calls,
    ContextRules,
    Guesses,
    Steps,
    Threads,
)
from ctxsim.simulate.trace import Cause, Ending

# Measured on Claude Code 2.1.358.
INSTRUCTION_TOKENS = 1_850
CARRIED_STEP_TOKENS = 20_000
RAPID_WITHIN_TURNS = 3
RAPID_REFILLS_TO_STOP = 3
IDLE_AFTER_MS = 54 * 60_000
REREAD_OVER_TURNS = 10

# A summary's duration is an estimate, so one that is this close to its end counts as done.
NEARLY_DONE_MS = 500
COLD_AFTER_MS = 5 * 60_000

AUTO, MANUAL, IDLE = Cause.AUTO.value, Cause.MANUAL.value, Cause.IDLE.value
FINISHED, THRASHED, TOO_LONG = Ending.FINISHED.value, Ending.THRASHED.value, Ending.TOO_LONG.value
UNREACHED = Ending.UNREACHED.value


def run(
    steps: Steps,
    threads: Threads,
    guesses: Guesses,
    rules: ContextRules,
    calls: Calls,
    first: int,
    stop: int,
) -> None:
    """Fill in `calls` up to `stops_short`, for the conversations at these places in the order."""
    for position in range(first, stop):
        thread = threads.order[position]
        calls.ending[thread], calls.delay_ms[thread] = FINISHED, 0
        origin, spawner = threads.origin[thread], threads.spawned_by[thread]
        row = threads.first_row[thread]
        if (origin < 0 or calls.is_made[origin]) and (spawner < 0 or calls.is_made[spawner]):
            row = run_thread(steps, threads, guesses, rules, calls, thread)
        else:
            calls.ending[thread] = UNREACHED
        for unreached in range(row, threads.stop_row[thread]):
            calls.is_made[unreached], calls.summary_before[unreached] = False, NONE


def run_thread(
    steps: Steps, threads: Threads, guesses: Guesses, rules: ContextRules, calls: Calls, thread: int
) -> int:
    """Replay one conversation. Returns the first row that it does not reach."""
    stop: int = threads.stop_row[thread]
    last = threads.origin[thread]  # the last turn
    previous = last  # the last call in the chain: that turn, or a summary call since
    opening, reread = threads.opening_tokens[thread], guesses.reread_tokens[thread]
    above, at_most = threads.trigger_above[thread], threads.trigger_at_most[thread]
    turns_since_compaction = NEVER  # also once the user has spoken since
    rapid_refills = 0
    reread_left = 0  # negative after a recorded compaction that no longer happens
    gap_ms = 0
    snapshot, pending_ms = NONE, 0  # the turn that a summary is being made of, and the time left
    compacted_at = threads.first_row[thread]  # the first row of this context
    for row in range(threads.first_row[thread], stop):
        role, policy = steps.role[row], policy_at(rules, row)
        trigger = rules.trigger_tokens[policy]
        shift = calls.prompt[last] - steps.prompt[last] if last >= 0 else 0
        cut = steps.cut_tokens[row] if previous == last else 0
        is_on_track = shift == 0 and cut == 0 and previous == steps.previous[row]
        follows = is_on_track and (rules.follows_recording[policy] or above < trigger <= at_most)
        calls.summary_before[row] = NONE
        if role != TURN and role != COMPACTION:
            carries_history = last >= 0 and 2 * steps.prompt[row] > steps.prompt[last]
            prompt = steps.prompt[row] + shift * carries_history
            carry(steps, calls, row, last, previous, 0, prompt, opening)
            continue

        if steps.after_prompt[row]:
            turns_since_compaction = NEVER
        is_rapid = turns_since_compaction < RAPID_WITHIN_TURNS
        if previous == steps.previous[row] or steps.cause[steps.previous[row]] != AUTO:
            gap_ms += steps.gap_ms[row]
        else:
            calls.delay_ms[thread] -= steps.gap_ms[row]  # nobody waits for that summary now

        if role == COMPACTION:
            if last >= 0 and not is_kept(
                steps, rules, calls, row, last, is_on_track, follows, snapshot, compacted_at
            ):
                calls.is_made[row] = False
                reread_left = max(reread_left, 0) - reread
                continue
            prompt = steps.prompt[row] + shift
            carry(steps, calls, row, last, previous, gap_ms, prompt, opening)
            rapid_refills = rapid_refills + 1 if is_rapid else 0
            previous, gap_ms, turns_since_compaction, reread_left = row, 0, 0, 0
            snapshot, compacted_at = NONE, row
            continue

        prompt, cause = steps.prompt[row], 0
        if last >= 0 and previous == last:
            extra = 0
            if reread_left > 0:
                extra = min(reread_left, -(-reread // REREAD_OVER_TURNS))
            elif reread_left < 0 and previous == steps.previous[row]:
                extra = max(reread_left, -(steps.new_tokens[row] // 2))
            reread_left -= extra
            prompt = grown(steps, row, calls.prompt[last], opening) + extra - cut
            if row == rules.manual_row:
                cause = MANUAL
            elif gap_ms >= IDLE_AFTER_MS and is_idle_due(rules, calls, policy, last):
                cause = IDLE
            elif follows:
                cause = 0
            elif rules.takes_snapshot[policy]:
                is_done = snapshot != NONE and pending_ms - gap_ms <= NEARLY_DONE_MS
                must_wait = counted(steps, row, prompt, compacted_at) >= rules.wait_tokens[policy]
                # Our count is not quite the client's, so a later trigger never comes sooner.
                has_passed = is_on_track and rules.later_by_tokens[policy] > 0 and snapshot == NONE
                cause = AUTO if is_done or (must_wait and not has_passed) else 0
            elif prompt >= trigger and steps.previous_turn[last] >= 0:
                cause = AUTO

        if cause and rules.takes_snapshot[policy]:
            if snapshot == NONE:
                pending_ms = gap_ms + guesses.summary_ms[thread]
            summary, waited_ms = steps.row_count + row, max(pending_ms - gap_ms, 0)
            prompt -= summarise_snapshot(
                steps, threads, rules, calls, summary, row, last, cause, snapshot, prompt, thread
            )
            prompt += guesses.base_tokens[thread] + guesses.summary_tokens[thread]
            prompt += steps.kept_message_tokens[last if snapshot == NONE else snapshot]
            calls.output[summary] = guesses.summary_tokens[thread]
            calls.gap_ms[summary] = gap_ms if snapshot == NONE else 0
            gap_ms = waited_ms if snapshot == NONE else gap_ms + waited_ms
            calls.delay_ms[thread] += waited_ms
            previous, reread_left = summary, min(reread_left, 0) + reread
            snapshot, compacted_at = NONE, row
        elif cause:
            is_rapid = is_rapid and cause == AUTO
            rapid_refills = rapid_refills + 1 if is_rapid else 0
            if rapid_refills >= RAPID_REFILLS_TO_STOP:
                calls.ending[thread] = THRASHED
                return row
            summary_gap_ms = IDLE_AFTER_MS if cause == IDLE else gap_ms
            step_tokens = max(prompt - calls.prompt[last], 0)
            keeps = (rules.keeps_step_when_rapid if is_rapid else rules.keeps_last_step)[policy] > 0
            summary = steps.row_count + row
            summarise(steps, calls, summary, row, last, cause, step_tokens, keeps, opening)
            calls.gap_ms[summary] = summary_gap_ms
            calls.output[summary] = guesses.summary_tokens[thread]
            prompt = guesses.base_tokens[thread] + guesses.summary_tokens[thread]
            prompt += step_tokens if keeps else 0
            prompt += steps.recent_file_tokens[row] if rules.resends_files[policy] else 0
            gap_ms -= summary_gap_ms
            if cause != IDLE:
                gap_ms = guesses.summary_ms[thread]
                calls.delay_ms[thread] += gap_ms
            previous, turns_since_compaction = summary, 0
            reread_left = min(reread_left, 0) + reread

        if prompt >= rules.limit_tokens[policy] and not (follows and not cause):
            calls.ending[thread] = TOO_LONG
            return row
        carry(steps, calls, row, last, previous, gap_ms, prompt, opening)
        if cause:
            calls.reusable[row] = min(threads.prefix_tokens[thread], calls.cacheable[row])
        if snapshot != NONE:
            pending_ms -= gap_ms
        elif rules.takes_snapshot[policy] and not follows and trigger < rules.wait_tokens[policy]:
            start = rules.cold_trigger_tokens[policy] if gap_ms >= COLD_AFTER_MS else trigger
            if counted(steps, row, prompt, compacted_at) >= start:
                snapshot, pending_ms = row, guesses.summary_ms[thread]
        last, previous, gap_ms = row, row, 0
        turns_since_compaction += 1
    return stop


def policy_at(rules: ContextRules, row: int) -> int:
    policy: int = rules.first_policy[0] + rules.subject[row]
    return policy


def grown(steps: Steps, row: int, context: int, opening: int) -> int:
    """The prompt at `row`, if the previous turn's was `context`."""
    growth: int = steps.growth[row]
    recorded: int = steps.prompt[row]
    is_same_text = steps.previous[row] == steps.previous_turn[row] and recorded > growth
    if steps.switches_model[row] and is_same_text:
        return recorded * context // (recorded - growth)  # counted anew
    if growth >= 0:
        return context + growth
    # The history that the recording lost may already be gone from this context.
    was_replaced = -growth > recorded
    return max(context + growth, min(context, recorded, recorded if was_replaced else opening))


def counted(steps: Steps, row: int, prompt: int, compacted_at: int) -> int:
    """What a client that takes snapshots makes of a prompt of this size."""
    count: int = prompt * steps.count_permille[row] // 1000 + steps.count_offset_tokens[row]
    reasoning: int = steps.earlier_reasoning[row] - steps.reasoning_before[compacted_at]
    return count + max(reasoning, 0)


def is_idle_due(rules: ContextRules, calls: Calls, policy: int, last: int) -> bool:
    size: int = calls.prompt[last] + calls.output[last]
    return not rules.follows_idle[policy] and bool(size >= rules.idle_tokens[policy])


def is_kept(
    steps: Steps,
    rules: ContextRules,
    calls: Calls,
    row: int,
    last: int,
    is_on_track: bool,
    follows: bool,
    snapshot: int,
    compacted_at: int,
) -> bool:
    """Whether a recorded compaction still happens. If not, the next turn may call for a new one."""
    policy, cause = policy_at(rules, row), steps.cause[row]
    if cause == MANUAL:
        return True
    if cause == IDLE:
        size = calls.prompt[last] + calls.output[last]
        is_unchanged = rules.follows_idle[policy] and is_on_track
        return bool(is_unchanged or size >= rules.idle_tokens[policy])
    prompt = calls.prompt[last] + steps.growth[row] - steps.cut_tokens[row]
    if not rules.takes_snapshot[policy]:
        is_due = prompt >= rules.trigger_tokens[policy]
    elif snapshot != NONE:
        is_due = snapshot == steps.snapshot_turn[row] or steps.next_turn[row] < 0
    else:
        is_due = counted(steps, row, prompt, compacted_at) >= rules.wait_tokens[policy]
        is_due = is_due or (is_on_track and rules.later_by_tokens[policy] < 0)
    return bool(follows or (is_due and (is_on_track or steps.next_turn[row] < 0)))


def carry(
    steps: Steps,
    calls: Calls,
    row: int,
    last: int,
    previous: int,
    gap_ms: int,
    prompt: int,
    opening: int,
) -> None:
    """Make the recorded call, with a prompt of this size and whatever miss it had."""
    cacheable = steps.cacheable[row]
    if cacheable:
        cacheable = max(cacheable + prompt - steps.prompt[row], 0)
    reusable = steps.warm_read[row]
    if previous == last:
        reusable = reusable_at(steps, calls, row, last, opening)
    calls.is_made[row], calls.stops_short[row] = True, False
    calls.previous[row], calls.gap_ms[row] = previous, gap_ms
    calls.prompt[row], calls.output[row] = max(prompt, cacheable), steps.output[row]
    calls.cacheable[row], calls.reusable[row] = cacheable, min(reusable, cacheable)


def reusable_at(steps: Steps, calls: Calls, row: int, last: int, opening: int) -> int:
    """How much of the last turn's entry `row` can read. A miss that no expiry explains stays."""
    read: int = steps.warm_read[row]
    if last < 0:
        return read
    then: int = steps.cacheable[last]
    now: int = calls.cacheable[last]
    if steps.previous[row] != last:
        # The recorded read is of a context that was compacted.
        left: int = now * steps.permille_left[row] // 1000
        return left
    if 10 * read >= 9 * min(then, steps.cacheable[row]):
        return max(read + now - then, 0)
    if read <= opening:
        return read
    return opening + (read - opening) * max(now - opening, 0) // (then - opening)


def summarise(
    steps: Steps,
    calls: Calls,
    call: int,
    row: int,
    last: int,
    cause: int,
    step_tokens: int,
    keeps: bool,
    opening: int,
) -> None:
    """Make a new summary call just before `row`."""
    is_near_prompt = steps.after_prompt[row] or steps.after_prompt[last]
    prompt, cacheable, stops_short = summary_call(
        calls.prompt[last],
        calls.output[last],
        steps.new_tokens[last],
        step_tokens,
        cause,
        keeps,
        is_near_prompt,
    )
    reusable = reusable_at(steps, calls, row, last, opening)
    reusable = min(reusable, calls.reusable[last] if stops_short else calls.cacheable[last])
    calls.summary_before[row] = call
    calls.cause[call], calls.kept_last_step[call] = cause, keeps
    calls.previous[call], calls.stops_short[call] = last, stops_short
    calls.prompt[call], calls.cacheable[call] = prompt, cacheable
    calls.reusable[call] = min(reusable, cacheable)


def summarise_snapshot(
    steps: Steps,
    threads: Threads,
    rules: ContextRules,
    calls: Calls,
    call: int,
    row: int,
    last: int,
    cause: int,
    snapshot: int,
    prompt: int,
    thread: int,
) -> int:
    """Make a new summary call that takes effect at `row`, and give the tokens that it replaces.

    It summarises the prompt of the turn `snapshot`. With none, it takes `prompt`, the one that was
    about to be sent, less a new message from the user.
    """
    policy, replaced = policy_at(rules, row), prompt
    if snapshot != NONE:
        replaced = calls.prompt[snapshot]
    elif steps.after_prompt[row]:
        replaced = calls.prompt[last] + calls.output[last]
    reusable = 0
    if rules.summary_reads[policy] == READS_HISTORY:
        reusable = reusable_at(steps, calls, row, last, threads.opening_tokens[thread])
        reusable = min(reusable, calls.cacheable[last])
    elif rules.summary_reads[policy] == READS_PREFIX:
        reusable = threads.prefix_tokens[thread]
    calls.summary_before[row] = call
    calls.cause[call], calls.kept_last_step[call] = cause, snapshot != NONE
    calls.snapshot[call], calls.previous[call], calls.stops_short[call] = snapshot, last, False
    calls.prompt[call] = calls.cacheable[call] = replaced + rules.instruction_tokens[policy]
    calls.reusable[call] = min(reusable, replaced)
    return min(replaced, prompt)


def summary_call(
    last_prompt: int,
    last_output: int,
    last_new_tokens: int,
    step_tokens: int,
    cause: int,
    keeps: bool,
    is_near_prompt: bool,
) -> tuple[int, int, bool]:
    """A summary call's prompt, how much of it is cacheable, and whether that stops short.

    Its last breakpoint is on the last answer that it carries. If it leaves out the newest step,
    that answer is two turns back, short of what the last turn cached.
    """
    whole = last_prompt + (step_tokens if cause == AUTO else last_output) + INSTRUCTION_TOKENS
    carries_step = cause == AUTO and is_near_prompt and step_tokens < CARRIED_STEP_TOKENS
    if carries_step or not keeps:
        return whole, min(last_prompt + last_output, whole), False
    return last_prompt + INSTRUCTION_TOKENS, max(last_prompt - last_new_tokens, 0), True
