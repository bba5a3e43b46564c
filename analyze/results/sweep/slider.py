"""The sweep behind the slider of the HTML page, so that the page replays nothing itself."""

from dataclasses import asdict
from typing import Any

from ctxsim.analyze.inputs.grids import Point
from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Slider
from ctxsim.analyze.results.common import coverage
from ctxsim.analyze.results.sweep.nearby import Nearby
from ctxsim.analyze.results.sweep.result import heading
from ctxsim.analyze.settings.advisers import ClientAdviser, adviser_for
from ctxsim.analyze.settings.paste import snippets_of
from ctxsim.analyze.study import RECORDED, Study
from ctxsim.simulate.clients import CLIENTS
from ctxsim.simulate.clients.claude.advice import Adviser
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.terms import NO_CHANGE_USD
from ctxsim.simulate.totals import Totals, over_100k

_SECOND_TITLES = {
    "ttl": "Main cache TTL",
    "subagent_ttl": "Subagent cache TTL",
    "max_tool_output": "Cap on tool output, at best",
}
_FLAWS = {
    "stopped": "The client would stop an agent for thrashing, which leaves work undone.",
    "too long": "A prompt would not fit the context, which leaves work undone.",
    "n/a": "The change in cost is unknown: a model has no known price.",
}


def slider_for(study: Study, base: Scenario) -> Slider | None:
    if not study.is_shown.any() or study.replayer.has_several_clients:
        return None
    grid = Nearby(study, base)
    windows, ttls = grid.axes
    owner = windows.key or ("subagents" if windows.option == "agent_window" else "")
    is_known = set(study.trace.conversations.client.present()) <= set(CLIENTS)
    adviser = adviser_for(study, base) if is_known else None
    return Slider(
        window_title=f"Window of {owner}" if owner else heading(windows),
        windows=list(map(_name, windows.choices)),
        ttl_title=_SECOND_TITLES[ttls.option],
        ttls=list(map(_name, ttls.choices)),
        recorded=_figures(grid.recorded),
        points=[
            _point(grid, adviser, *each) for each in zip(grid.points, grid.totals, strict=True)
        ],
        start=divmod(grid.own, len(ttls.choices)),
    )


def _name(value: object) -> str:
    return "as is" if value == RECORDED else words.setting(value).replace("k", "K")


def _figures(totals: Totals) -> dict[str, str]:
    return {
        "Total cost": coverage.cost_text(totals),
        "Compactions": words.count(totals["compactions"]),
        "Max prompt": words.count(totals["max_prompt"]),
        "Requests over 100K": words.count(over_100k(totals)),
    }


def _point(
    sweep: Nearby, adviser: Adviser | ClientAdviser | None, point: Point, totals: Totals
) -> dict[str, Any]:
    dearest_usd = max(each["total_cost_usd"] for each in sweep.totals)
    flaw = sweep.flaw(totals)
    return {
        "figures": list(_figures(totals).values()),
        "verdict": _FLAWS.get(flaw) or _change(sweep.recorded, totals),
        "share": round(totals["total_cost_usd"] / (dearest_usd or 1), 4),
        "is_comparable": not flaw,
        "flags": sweep.flags(point) if point.settings else "",
        "paste": list(map(asdict, snippets_of(point.scenario, adviser))) if adviser else [],
    }


def _change(recorded: Totals, totals: Totals) -> str:
    before, after = recorded["total_cost_usd"], totals["total_cost_usd"]
    if abs(after - before) < NO_CHANGE_USD:
        return "The cost is the same as recorded."
    share = f" ({words.percent_change(before, after)})" if before else ""
    way = "less" if after < before else "more"
    return f"{words.usd(abs(after - before))} {way} than recorded{share}."
