"""The two loops of replay, run on plain lists, with sizes that are easy to add up.

A conversation opens with 100 tokens, of which 50 are its prefix. A summary is 20 tokens and takes
no time, so a new context is 120 tokens plus the step that is kept.
"""

from itertools import pairwise
from typing import NamedTuple

from ctxsim.simulate.steps import arrays, loops
from ctxsim.simulate.steps.arrays import ASIDE, COMPACTION, NEVER, NONE, TURN
from ctxsim.simulate.trace import Cause

_THREAD = {"opening_tokens": 100, "prefix_tokens": 50, "base_tokens": 100, "summary_tokens": 20}
_THREAD |= dict.fromkeys(["origin", "spawned_by", "waiting_row"], NONE)
_RULES = {"keeps_last_step": True, "bills_writes": True, "ttl_s": 300, "summary_ttl_s": 300}
_RULES |= dict.fromkeys(["trigger_tokens", "limit_tokens", "idle_tokens", "wait_tokens"], NEVER)
_ROW = {"ttl_s": 300, "count_permille": 1000, "permille_left": 1000, "snapshot_turn": NONE}
_LEFT_OVER = 7  # a sweep runs each point in the arrays of the last


def turn(prompt, **columns):
    """Straight after a compaction, its growth is that compaction's."""
    return {"role": TURN, "prompt": prompt, **columns}


def turns(*prompts, **columns):
    return [turn(prompt, **columns) for prompt in prompts]


def compaction(cause=Cause.AUTO, *, growth=0, **columns):
    """`growth` is the step that was about to be sent."""
    return {"role": COMPACTION, "prompt": 999, "cause": cause, "growth": growth, **columns}


def aside(prompt):
    return {"role": ASIDE, "prompt": prompt}


def thread(*rows, **columns):
    return _THREAD | {"rows": rows} | columns


class Ran(NamedTuple):
    calls: arrays.Calls
    made: list[int]  # the calls, in order
    prompts: list[int | str]  # with "S" for a new summary call and "C" for a recorded one

    def each(self, column):
        return [getattr(self.calls, column)[call] for call in self.made]


def run(*rows, **given):
    """One conversation. A keyword is a rule, a guess or a column of `Threads`."""
    return run_all(thread(*rows, **given), **given)


def run_all(*threads, manual_row=NONE, order=None, **rules):
    rows, rules = [], _RULES | {"cold_trigger_tokens": rules.get("trigger_tokens")} | rules
    for each in threads:
        each["first_row"] = len(rows)
        _append(rows, each)
        each["stop_row"] = len(rows)
    count, family = (
        len(rows),
        {"family_start": [0, len(threads)], "order": order or range(len(threads))},
    )
    calls = _table(arrays.Calls, [dict.fromkeys(arrays.Calls._fields, _LEFT_OVER)] * 2 * count)
    calls = calls._replace(waited_ms=[0] * count)
    loops.replay(
        _table(arrays.Steps, rows)._replace(row_count=count),
        _table(arrays.Threads, threads)._replace(family_count=1, **family),
        _table(arrays.Guesses, threads),
        _table(arrays.ContextRules, [rules] * count)._replace(manual_row=manual_row),
        _table(arrays.CacheRules, [rules] * count),
        calls,
    )
    reached = [row for row in range(count) if calls.is_made[row]]
    made = [call for row in reached for call in (calls.summary_before[row], row) if call != NONE]
    for call in made:
        assert 0 <= calls.reusable[call] <= calls.cacheable[call] <= calls.prompt[call]
        assert min(calls.read[call], calls.write_5m[call], calls.write_1h[call]) >= 0
    shown = [
        "S" if c >= count else "C" if rows[c]["role"] == COMPACTION else calls.prompt[c]
        for c in made
    ]
    return Ran(calls, made, shown)


def _append(rows, thread):
    """Each row grows from the last turn and reads all of it, unless it says otherwise."""
    last = previous = thread["origin"]
    chain = []
    for given in thread["rows"]:
        before = rows[last]["prompt"] if 0 <= last < len(rows) else 0
        growth = given["prompt"] - before if previous == last else rows[previous]["growth"]
        read = min(before if previous == last else thread["prefix_tokens"], given["prompt"])
        links = {"previous": previous, "previous_turn": last, "next_turn": NONE}
        sizes = {"cacheable": given["prompt"], "growth": growth, "warm_read": read, "read": read}
        rows.append(_ROW | links | sizes | {"new_tokens": max(growth, 0)} | given)
        if given["role"] != ASIDE:
            chain.append(previous := len(rows) - 1)
            last = previous if given["role"] == TURN else last
    for later, row in pairwise(reversed(chain)):
        rows[row]["next_turn"] = later if rows[later]["role"] == TURN else rows[later]["next_turn"]


def _table(kind, rows):
    return kind._make([row.get(name, 0) for row in rows] for name in kind._fields)
