"""The advice on one screen."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Bullets, Grid, Page, Snippet
from ctxsim.analyze.results.common import coverage
from ctxsim.analyze.results.replay import caveats
from ctxsim.analyze.settings.advisers import as_option
from ctxsim.analyze.settings.paste import client_snippets, snippets
from ctxsim.simulate.advice.knobs import Choices, Knob
from ctxsim.simulate.advice.search import NEAR_SHARE, Option
from ctxsim.simulate.totals import ended_early, over_100k

if TYPE_CHECKING:
    from ctxsim.analyze.results.optimize.result import Advice

MOST_TRADE_OFFS = 5

_UNSURE = {
    "caching": "Caching was off for some requests. With it on, the cost would be about {cost}: "
    "look for DISABLE_PROMPT_CACHING, or a gateway that strips cache_control.",
    "idle_tokens": "Idle compaction from {value} would bring the cost to about {cost}, but no "
    "transcript shows that your client has it.",
}


def page_of(advice: "Advice") -> Page:
    study = advice.study
    if not study.is_shown.any():
        return Page("No requests were found to advise on.", notes=coverage.input_notes(study))
    blocks: list[Grid | Snippet | Bullets] = [
        *_changes(advice),
        *(
            client_snippets(study.replayer.client, advice.settings)
            if advice.lines
            else snippets(advice.settings, advice.agents)
        ),
        *_trade_off(advice),
    ]
    notes = [
        *_search_notes(advice),
        *(_change_notes(advice) if advice.choices else ()),
        *coverage.unpriced_note(study.recorded),
        *coverage.input_notes(study),
    ]
    return Page(_answer(advice), blocks, notes, "ctxsim config" if advice.choices else "")


def _answer(advice: "Advice") -> str:
    if advice.verdict == "unpriced":
        return "There is no advice: no model here has a known price."
    now, advised = advice.found.now, advice.found.advised
    before, after = now.likely.cost_usd, advised.likely.cost_usd
    is_subscription = advice.study.replayer.recorded.defaults.billing == "subscription"
    unit = " in API-equivalent dollars" if is_subscription else ""
    if not advice.choices:
        if any(knob.field == "caching" for o in advice.found.mentions for knob in o.choices):
            return "Turn prompt caching on: no window or TTL would save as much."
        if advice.found.trade_off[-1] is not advised:
            return "Keep what you have: what would save more is not worth its compactions."
        return f"Keep what you have: no other setting reliably beats its {words.usd(before)}{unit}."
    change = f"Change {words.plural(len(advice.choices), 'setting')}"
    moves = f"from {words.usd(before)} to {coverage.cost_phrase(advice.simulated)}{unit}"
    if advised.ended_early < now.ended_early:
        return f"{change}, so that the client no longer cuts work short; the cost goes {moves}."
    if after >= before:
        return f"{change} to compact less, which raises the cost {moves}."
    share = words.percent_change(before, after).lstrip("-")
    return f"{change} to save {words.usd(before - after)} ({share}), {moves}."


def _changes(advice: "Advice") -> Iterator[Grid | Bullets]:
    if not advice.choices:
        return
    now, advised = advice.found.now, advice.found.advised
    total_usd = now.likely.cost_usd - advised.likely.cost_usd

    def cells(saving_usd: float, low_usd: float, high_usd: float, compactions: int) -> list[str]:
        likely, low, high = (words.usd(usd, total_usd) for usd in (saving_usd, low_usd, high_usd))
        return [likely, f"{low} to {high}" if low != high else "", words.change(compactions)]

    figures = ("saving_usd", "low_saving_usd", "high_saving_usd", "compactions_added")
    rows = [
        [
            _short(row["setting"]),
            _now(row["now"]),
            words.setting(row["advised"]),
            *cells(*(row[name] for name in figures)),
        ]
        for row in advice.changes
    ]
    if len(rows) > 1:
        added = advised.likely.compactions - now.likely.compactions
        rows.append(["Together", "", "", *cells(*advice.saving_range_usd, added)])
    yield Grid(
        ("Setting", "Now", "Advised", "Saving", "Range", "Compactions"), rows, text_columns=3
    )
    reasons: dict[str, list[str]] = {}
    for row in advice.changes:
        reasons.setdefault(row["why"], []).append(_short(row["setting"]))
    yield Bullets("", [f"{words.listed(names)}: {why}." for why, names in reasons.items()])


def _short(label: str) -> str:
    return label.removeprefix("claude-") if label.endswith(" window") else label


def _now(values: list[object]) -> str:
    if len(values) > 2:
        return "varies"
    return "/".join(map(words.setting, values)) or "unset"


def _trade_off(advice: "Advice") -> Iterator[Grid]:
    found = advice.found
    if len(found.trade_off) < 2:
        return
    places = np.linspace(0, len(found.trade_off) - 1, MOST_TRADE_OFFS - 1).round().tolist()
    shown = [o for i, o in enumerate(found.trade_off) if i in places or o is found.advised]
    rows = [
        [
            "advised" if option is found.advised and option.choices else _name(option.choices),
            f"{option.likely.compactions:,}",
            words.usd(option.likely.cost_usd),
            _change(found.now, option),
        ]
        for option in shown
    ]
    excess = found.advised.likely.cost_usd / (found.trade_off[-1].likely.cost_usd or 1) - 1
    title = f"Of the settings within {NEAR_SHARE:.0%} of the cheapest, the advice compacts least"
    header = ("Trade-off (--max-compactions)", "Compactions", "Cost", "Change")
    yield Grid(header, rows, title * (0 < excess <= NEAR_SHARE))


def _name(choices: Choices) -> str:
    if len(choices) > 2:
        return words.plural(len(choices), "change")
    return ", ".join(f"{_short(k.label)} {_value(k, v)}" for k, v in choices.items()) or "as now"


def _value(knob: Knob, value: Any) -> str:
    return words.setting(value if knob.field == "caching" else as_option(knob, value))


def _change(now: Option, option: Option) -> str:
    before, after = now.likely.cost_usd, option.likely.cost_usd
    return words.percent_change(before, after) if before and option.choices else "0"


def _search_notes(advice: "Advice") -> Iterator[str]:
    found = advice.found
    if advice.has_base:
        yield "The settings that you gave count as in force, and are not in the text to paste."
    if not found.is_within_bound:
        fewest = found.advised.likely.compactions
        yield f"No settings were found within --max-compactions. The fewest is {fewest:,}."
    if ended_early(advice.simulated):
        count = words.plural(ended_early(advice.simulated), "conversation")
        yield f"{count} ended early, and no setting here prevents it. Give it smaller steps."
    if found.advised.ended_early < found.now.ended_early:
        yield "The work that was left undone is unknown, and in no figure here."
    if found.unconfirmed:
        names = words.listed([_short(knob.label) for knob in found.unconfirmed])
        yield f"Not advised, as it does not save on sessions left out of the search: {names}."
    for option in found.mentions:
        ((knob, value),) = option.choices.items() - found.advised.choices.items()
        yield _UNSURE[knob.field].format(
            cost=words.usd(option.likely.cost_usd), value=_value(knob, value)
        )


def _evidence(advice: "Advice") -> str:
    shown, changed = advice.sessions
    unchecked = [_short(r["setting"]) for r in advice.changes if r["held_out_saving_usd"] is None]
    sessions = words.plural(changed, "session") + (f" of {shown:,}" if changed < shown else "")
    if len(unchecked) == len(advice.changes):
        return f"This rests on only {sessions}, too few to leave any out."
    if not unchecked:
        return f"This rests on {sessions}, and holds on sessions left out of the search."
    return (
        f"This rests on {sessions}, and holds on sessions left out of the search. "
        f"Too few to check that way: {words.listed(unchecked)}."
    )


def _change_notes(advice: "Advice") -> Iterator[str]:
    low, high = map(words.usd, advice.cost_range_usd)
    cost = low if low == high else f"{low} to {high}"
    if advice.simulated["estimated_requests"]:
        estimated = words.usd(advice.simulated["estimated_cost_usd"])
        cost += f", with an estimated {estimated} for summary calls"
    yield (
        f"Predicted: {words.plural(advice.simulated['compactions'], 'compaction')}, "
        f"{words.plural(over_100k(advice.simulated) or 0, 'request')} over 100K "
        f"(recorded: {over_100k(advice.recorded):,}), {cost}."
    )
    yield _evidence(advice)
    if not advice.study.is_shown.all():
        yield "Only the conversations shown are counted, and a setting can reach others too."
    yield from advice.adviser.notes(advice.choices)
    yield from caveats.risk_notes(advice.replay.run, [])
