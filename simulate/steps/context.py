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
            extra = reread_at(steps, row, last, reread_left, reread) if reread_left else 0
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
                may_pass = is_on_track and snapshot == NONE
                is_due = is_done or must_wait(steps, rules, row, prompt, compacted_at, may_pass)
                cause = AUTO if is_due else 0
            elif prompt >= trigger and steps.previous_turn[last] >= 0:
                cause = AUTO

        if cause:
            summary = steps.row_count + row
            calls.gap_ms[summary], calls.cause[summary] = gap_ms, cause
            calls.previous[summary], calls.output[summary] = last, guesses.summary_tokens[thread]
            if rules.takes_snapshot[policy]:
                calls.snapshot[summary] = snapshot
                prompt = summarise_snapshot(steps, threads, rules, calls, thread, row, prompt)
                gap_ms = await_snapshot(guesses, calls, thread, summary, pending_ms)
            else:
                is_rapid = is_rapid and cause == AUTO
                rapid_refills = rapid_refills + 1 if is_rapid else 0
                if rapid_refills >= RAPID_REFILLS_TO_STOP:
                    calls.ending[thread] = THRASHED
                    return row
                prompt = summarise(steps, rules, calls, row, prompt, is_rapid, opening)
                gap_ms = await_summary(guesses, calls, thread, summary)
            prompt += guesses.base_tokens[thread] + guesses.summary_tokens[thread]
            calls.summary_before[row], previous = summary, summary
            snapshot, compacted_at, turns_since_compaction = NONE, row, 0
            reread_left = min(reread_left, 0) + reread

        if prompt >= rules.limit_tokens[policy] and not (follows and not cause):
            calls.ending[thread] = TOO_LONG
            return row
        carry(steps, calls, row, last, previous, gap_ms, prompt, opening)
        if cause:
            calls.reusable[row] = min(threads.prefix_tokens[thread], calls.cacheable[row])
        if snapshot != NONE:
            pending_ms -= gap_ms
        elif rules.takes_snapshot[policy] and not follows:
            start = snapshot_start(rules, policy, gap_ms)
            if counted(steps, row, prompt, compacted_at) >= start:
                snapshot, pending_ms = row, guesses.summary_ms[thread]
        last, previous, gap_ms = row, row, 0
        turns_since_compaction += 1
    return stop


def policy_at(rules: ContextRules, row: int) -> int:
    policy: int = rules.policy[rules.point_start[0] + rules.subject[row]]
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


def reread_at(steps: Steps, row: int, last: int, left: int, reread: int) -> int:
    """The part of `left` that this turn reads again, or if negative no longer has to."""
    if left > 0:
        return min(left, -(-reread // REREAD_OVER_TURNS))
    at_most: int = steps.new_tokens[row] // 2 if last == steps.previous[row] else 0
    return max(left, -at_most)


def snapshot_start(rules: ContextRules, policy: int, gap_ms: int) -> int:
    """The count from which a summary is begun in the background."""
    trigger: int = rules.trigger_tokens[policy]
    if trigger >= rules.wait_tokens[policy]:
        return NEVER
    cold_trigger: int = rules.cold_trigger_tokens[policy]
    return cold_trigger if gap_ms >= COLD_AFTER_MS else trigger


def must_wait(
    steps: Steps, rules: ContextRules, row: int, prompt: int, compacted_at: int, may_pass: bool
) -> bool:
    """Whether a client that takes snapshots holds this prompt back until it has a summary."""
    policy = policy_at(rules, row)
    # Our count is not quite the client's, so a later trigger never comes sooner.
    if may_pass and rules.later_by_tokens[policy] > 0:
        return False
    return bool(counted(steps, row, prompt, compacted_at) >= rules.wait_tokens[policy])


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
    rules: ContextRules,
    calls: Calls,
    row: int,
    prompt: int,
    is_rapid: bool,
    opening: int,
) -> int:
    """Size the new summary call before `row`, and give the tokens that stay beside its summary."""
    call, policy = steps.row_count + row, policy_at(rules, row)
    last = calls.previous[call]
    step_tokens: int = max(prompt - calls.prompt[last], 0)
    keeps = (rules.keeps_step_when_rapid if is_rapid else rules.keeps_last_step)[policy] > 0
    sent, cacheable, stops_short = summary_call(
        calls.prompt[last],
        calls.output[last],
        steps.new_tokens[last],
        step_tokens,
        calls.cause[call],
        keeps,
        steps.after_prompt[row] or steps.after_prompt[last],
    )
    reusable = reusable_at(steps, calls, row, last, opening)
    reusable = min(reusable, calls.reusable[last] if stops_short else calls.cacheable[last])
    calls.kept_last_step[call], calls.stops_short[call] = keeps, stops_short
    calls.prompt[call], calls.cacheable[call] = sent, cacheable
    calls.reusable[call] = min(reusable, cacheable)
    files: int = steps.recent_file_tokens[row] if rules.resends_files[policy] else 0
    return files + (step_tokens if keeps else 0)


def await_summary(guesses: Guesses, calls: Calls, thread: int, call: int) -> int:
    """The gap from a new summary call to the turn after it. Nobody waits for an idle one."""
    gap_ms: int = calls.gap_ms[call]
    if calls.cause[call] == IDLE:
        calls.gap_ms[call] = IDLE_AFTER_MS
        return gap_ms - IDLE_AFTER_MS
    waited_ms: int = guesses.summary_ms[thread]
    calls.delay_ms[thread] += waited_ms
    return waited_ms


def summarise_snapshot(
    steps: Steps,
    threads: Threads,
    rules: ContextRules,
    calls: Calls,
    thread: int,
    row: int,
    prompt: int,
) -> int:
    """Size the new summary call that takes effect at `row`, and give the tokens that stay.

    It summarises the prompt of its snapshot. With none, it takes `prompt`, the one that was about
    to be sent, less a new message from the user.
    """
    call, policy, replaced = steps.row_count + row, policy_at(rules, row), prompt
    last, snapshot = calls.previous[call], calls.snapshot[call]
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
    calls.kept_last_step[call], calls.stops_short[call] = snapshot != NONE, False
    calls.prompt[call] = calls.cacheable[call] = replaced + rules.instruction_tokens[policy]
    calls.reusable[call] = min(reusable, replaced)
    messages: int = steps.kept_message_tokens[last if snapshot == NONE else snapshot]
    return messages + max(prompt - replaced, 0)


def await_snapshot(guesses: Guesses, calls: Calls, thread: int, call: int, pending_ms: int) -> int:
    """The gap before the next turn. One begun in the background has `pending_ms` left to run."""
    if calls.snapshot[call] == NONE:
        return await_summary(guesses, calls, thread, call)
    gap_ms: int = calls.gap_ms[call]
    waited_ms = max(pending_ms - gap_ms, 0)
    calls.gap_ms[call] = 0
    calls.delay_ms[thread] += waited_ms
    return gap_ms + waited_ms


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
