"""An explanation on one screen."""

from collections.abc import Callable, Iterator
from typing import Any

from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Grid, Page, Snippet
from ctxsim.analyze.output.records import records
from ctxsim.analyze.results.common import coverage, tables
from ctxsim.analyze.results.explain import timeline
from ctxsim.analyze.results.explain.diagnosis import Diagnosis, as_lists
from ctxsim.analyze.results.explain.result import Explanation
from ctxsim.analyze.results.explain.timeline import Track, cause_name
from ctxsim.simulate.clients import CLIENTS, clients_of
from ctxsim.simulate.terms import MAIN

TIMELINE_ROWS = 10
LISTED_ROWS = 4
TOOLS_LISTED = 8
_WORTH_NAMING_SHARE = 0.05

Row = dict[str, Any]


def page_of(result: Explanation) -> Page:
    if not result.sessions:
        return Page("No requests were found to explain.", notes=coverage.input_notes(result.study))
    is_one = len(result.sessions) == 1
    blocks = list(_one_session(result) if is_one else _many_sessions(result))
    if result.replay:
        blocks.append(_beside_replay(result))
    elif result.remedies:
        blocks.append(_remedies(result))
    blocks = [block for block in blocks if isinstance(block, Snippet) or block.rows]
    return Page(_answer(result), blocks, list(_notes(result)), _next_command(result))


def _answer(result: Explanation) -> str:
    if result.replay:
        return result.replay.answer
    totals, summary, subject = result.totals, result.recorded.summary, _subject(result)
    misses = words.plural(summary["misses"], "cache miss", "cache misses")
    if coverage.is_cost_unknown(totals):
        return f"{subject} had {misses}, at a cost that is unknown: no price was found."
    compactions = words.plural(totals["compactions"], "compaction")
    drivers = {
        "carrying tool results": summary["carrying_usd"],
        "the long-context rate": totals["long_context_premium_usd"],
        misses: summary["miss_usd"],
        compactions: totals["summary_cost_usd"] + summary["rebuild_usd"],
        "cache reads": totals["cache_read_usd"],
        "output": totals["output_usd"],
    }
    shares = [
        f"{usd / totals['total_cost_usd']:.0%} for {name}"
        for name, usd in sorted(drivers.items(), key=lambda driver: -driver[1])[:3]
        if usd > _WORTH_NAMING_SHARE * totals["total_cost_usd"]
    ]
    parts = f": {', '.join(shares)}" if shares else ""
    return f"{subject} cost {coverage.cost_phrase(totals)}{parts}."


def _subject(result: Explanation) -> str:
    table, shown = result.study.trace.conversations, result.conversations
    subagents = int((~table.is_main[shown]).sum())
    if len(result.sessions) > 1:
        return words.plural(len(result.sessions), "session")
    if subagents == len(shown) == 1:
        return f"Subagent {table.id.at(shown[0])[:8]}"
    session = result.sessions[0][:8]
    if subagents == len(shown):
        return f"{subagents:,} subagents of session {session}"
    if subagents:
        return f"Session {session} with {words.plural(subagents, 'subagent')}"
    return f"Session {session}"


def _one_session(result: Explanation) -> Iterator[Grid | Snippet]:
    recorded = Track(result.recorded, result.dearest)
    replayed = Track(result.replayed, result.dearest) if result.replayed else None
    yield timeline.chart(_title(result, recorded), recorded, replayed)
    yield timeline.grid(recorded, replayed, None if result.is_full else TIMELINE_ROWS)
    if not result.replay:
        yield _misses(result)
        yield _results(result)


def _title(result: Explanation, track: Track) -> str:
    call, others = track.calls[-1], len(result.conversations) - 1
    parts = (
        f"{call['agent_type']} {call['agent'][:8]}",
        result.study.trace.conversations.project.at(result.dearest),
        call["model"],
        words.plural(int(track.is_turn.sum()), "request"),
        f"the dearest of {others + 1:,}" if others else "",
    )
    return ", ".join(filter(None, parts))


def _misses(result: Explanation) -> Grid:
    misses = records(as_lists(result.miss_columns))
    listed = misses[: None if result.is_full else LISTED_ROWS]
    # Only Claude Code's settings are tried.
    is_tried = [client.name for client in clients_of(result.study.trace)] == [CLIENTS[0]]
    unavoided = "no setting" if is_tried else "not tried"
    rows = [
        [
            _place(result, miss),
            _cause(miss),
            miss["avoided_by"] or unavoided,
            words.tokens(miss["tokens"]),
            _usd(miss["miss_usd"]),
        ]
        for miss in listed
    ]
    title = _count_of_misses(result.recorded)
    if len(listed) < len(misses):
        title += f"; the dearest {len(rows)}"
    return Grid(("Request", "Cause", "Avoided by", "Tokens", "Cost"), rows, title, 3)


def _cause(miss: Row) -> str:
    name = cause_name(miss["cause"])
    return f"{name} ({words.duration(miss['gap_s'])})" if name == "expiry" else name


def _count_of_misses(side: Diagnosis) -> str:
    misses, rebuilds = side.summary["misses"], side.summary["rebuilds"]
    parts = [words.plural(misses, "cache miss", "cache misses")] if misses else []
    if rebuilds:
        parts.append(f"{words.plural(rebuilds, 'rebuild')} after compaction")
    return " and ".join(parts)


def _results(result: Explanation) -> Grid:
    listed = result.recorded.tool_results(None if result.is_full else LISTED_ROWS)
    rows = [
        [
            _place(result, row),
            row["tool"],
            words.tokens(row["tokens"]),
            f"{row['requests']:,}",
            _usd(row["carrying_usd"]),
        ]
        for row in records(as_lists(listed))
    ]
    header = ("Request", "Tool", "Tokens", "Times sent", "Cost")
    return Grid(header, rows, "The tool results that cost most to carry", 2)


def _place(result: Explanation, row: Row) -> str:
    """A request of the conversation that is drawn needs only its number."""
    if row["agent"] == result.study.trace.conversations.id.at(result.dearest):
        return str(row["request"])
    return f"{row['request']} of {MAIN if row['agent_type'] == MAIN else row['agent'][:8]}"


def _many_sessions(result: Explanation) -> Iterator[Grid]:
    recorded, replayed = result.recorded, result.replayed
    yield _sums_grid(
        _count_of_misses(recorded),
        ("cause", "misses", "miss_usd"),
        (recorded.by_cause, replayed.by_cause if replayed else None),
        cause_name,
    )
    is_cut = not result.is_full and len(recorded.by_tool) > TOOLS_LISTED
    yield _sums_grid(
        "Carrying cost by tool" + (f"; the dearest {TOOLS_LISTED}" if is_cut else ""),
        ("tool", "results", "carrying_usd"),
        (recorded.by_tool, replayed.by_tool if replayed else None),
        most=TOOLS_LISTED if is_cut else None,
    )


def _sums_grid(
    title: str,
    keys: tuple[str, str, str],
    sides: tuple[list[Row], list[Row] | None],
    spell: Callable[[str], str] = str,
    most: int | None = None,
) -> Grid:
    name, count, usd = keys
    recorded, replayed = ({row[name]: row for row in side or ()} for side in sides)
    nothing = {count: 0, "tokens": 0, usd: 0.0, "unpriced": 0}

    def cost(row: Row) -> str:
        return words.marked(_usd(row[usd]), False, 0 < row["unpriced"] < row[count])

    header = [name.capitalize(), count.capitalize(), "Tokens", "Cost"]
    rows = []
    for key in list(recorded | replayed)[:most]:
        row = recorded.get(key, nothing)
        rows.append([spell(key), f"{row[count]:,}", words.tokens(row["tokens"]), cost(row)])
        if sides[1] is not None:
            rows[-1].append(cost(replayed.get(key, nothing)))
    return Grid(header if sides[1] is None else [*header, "Replayed"], rows, title)


def _remedies(result: Explanation) -> Grid:
    rows = [
        [
            remedy.setting,
            f"{len(remedy.rows):,}",
            "n/a"
            if remedy.change_usd is None
            else ("about " if remedy.is_estimate else "") + words.usd_change(remedy.change_usd),
        ]
        for remedy in result.remedies
    ]
    return Grid(("Replayed with", "Avoids", "Net change in cost"), rows)


def _beside_replay(result: Explanation) -> Grid:
    sides = [side for side in (result.recorded, result.replayed) if side]

    def priced(name: str) -> list[str]:
        is_known = [not coverage.is_cost_unknown(side.run.totals) for side in sides]
        amounts = [(side.summary | side.run.totals)[name] for side in sides]
        return [_usd(usd if known else None) for usd, known in zip(amounts, is_known, strict=True)]

    rows = [
        ["Compactions", *(f"{side.run.totals['compactions']:,}" for side in sides)],
        ["Cache misses", *(f"{side.summary['misses']:,}" for side in sides)],
        ["  their cost", *priced("miss_usd")],
        ["Carrying tool results", *priced("carrying_usd")],
        ["Long-context premium", *priced("long_context_premium_usd")],
        ["Total cost", *(coverage.cost_text(side.run.totals) for side in sides)],
    ]
    return Grid((_subject(result), "Recorded", "Replayed"), rows)


def _notes(result: Explanation) -> Iterator[str]:
    yield from _crossing_note(result)
    if result.replay:
        yield from result.replay.notes
        return
    if (result.recorded.work.ttl_s[result.study.is_shown] == 0).any():
        yield "Where caching was off, nothing counts as a miss."
    elif not result.recorded.summary["misses"]:
        yield "No request missed the cache."
    yield "The shares overlap. A tool result's tokens are estimated from the growth."
    yield from coverage.estimate_note(result.totals)
    yield from coverage.unpriced_note(result.study.recorded)
    yield from coverage.input_notes(result.study)


def _crossing_note(result: Explanation) -> Iterator[str]:
    crossings = result.crossings
    if not crossings:
        return
    if len(result.sessions) > 1:
        count = len({(row["session"], row["agent"]) for row in crossings})
        yield f"{words.plural(count, 'conversation')} went over 100K."
        return
    drawn = result.study.trace.conversations.id.at(result.dearest)
    first = next((row for row in crossings if row["agent"] == drawn), crossings[0])
    others = f", the first of {len(crossings):,} times" if len(crossings) > 1 else ""
    yield f"Request {_place(result, first)} went over 100K {_reason(first)}{others}."


def _reason(crossing: Row) -> str:
    tokens, growth = crossing["tool_tokens"], crossing["growth_tokens"]
    result = f"a result of {words.tokens(tokens)} tokens from {crossing['tool']}"
    if tokens and 2 * tokens >= growth:
        return f"with {result}"
    if growth > 0:
        step = f"in a step of {words.tokens(growth)} tokens"
        return f"{step} that held {result}" if tokens else step
    return "with the context that it opened on"


def _next_command(result: Explanation) -> str:
    if len(result.sessions) > 1:
        session = result.study.trace.conversations.session.at(result.dearest)
        return tables.command(result.study, "explain", session=session)
    return tables.command(result.study, "optimize")


def _usd(amount: float | None) -> str:
    return "unknown" if amount is None else words.usd(amount)
