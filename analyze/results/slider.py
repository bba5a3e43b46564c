"""The sweep behind the slider of the HTML page, so that the page replays nothing itself."""

from typing import Any

from ctxsim.analyze.grids import Point, axes_from
from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Slider
from ctxsim.analyze.results import coverage
from ctxsim.analyze.results.sweep import Sweep
from ctxsim.analyze.study import RECORDED, Study
from ctxsim.analyze.what_if import TtlBucket
from ctxsim.simulate.scenario import EVERY, Scenario
from ctxsim.simulate.totals import Totals, over_100k

WINDOWS_K = (100, 133, 150, 200, 250, 300, 400, 500, 700, 1_000)
_FLAWS = {
    "stopped": "The client would stop an agent for thrashing, which leaves work undone.",
    "too long": "A prompt would not fit the context, which leaves work undone.",
    "n/a": "The change in cost is unknown: a model has no known price.",
}


def slider_for(study: Study, base: Scenario) -> Slider | None:
    """It moves the window that `base` sets, or else the session's. All else stays as in `base`."""
    if not study.is_shown.any():
        return None
    option = "agent_window" if len(base.agent_windows) == 1 else "window"
    given = base.agent_windows if option == "agent_window" else base.windows
    ((key, own),) = given.items() if len(given) == 1 else [(EVERY, None)]
    sizes = sorted({1_000 * k for k in WINDOWS_K} | ({own} if isinstance(own, int) else set()))
    windows: list[Any] = [*sizes] if own in sizes else [*sizes, RECORDED]
    bucket = TtlBucket.of(study)
    axes = axes_from(study, {option: {key: windows}, bucket.option: [RECORDED, "5m", "1h"]})
    sweep = Sweep(study, axes, base)
    owner = key or ("subagents" if option == "agent_window" else "")
    return Slider(
        window_title=f"Window of {owner}" if owner else "Window",
        windows=[_name(window) for window in windows],
        ttl_title="Main cache TTL" if bucket.is_main else "Subagent cache TTL",
        ttls=[_name(ttl) for ttl in axes[1].choices],
        recorded=_figures(sweep.recorded),
        points=[_point(sweep, *each) for each in zip(sweep.points, sweep.totals, strict=True)],
        start=windows.index(own if own in sizes else RECORDED),
    )


def _name(value: Any) -> str:
    return "as is" if value == RECORDED else words.setting(value).replace("k", "K")


def _figures(totals: Totals) -> dict[str, str]:
    return {
        "Total cost": coverage.cost_text(totals),
        "Compactions": words.count(totals["compactions"]),
        "Max prompt": words.count(totals["max_prompt"]),
        "Requests over 100K": words.count(over_100k(totals)),
    }


def _point(sweep: Sweep, point: Point, totals: Totals) -> dict[str, Any]:
    dearest_usd = max(each["total_cost_usd"] for each in sweep.totals)
    flaw = sweep.flaw(totals)
    return {
        "figures": list(_figures(totals).values()),
        "verdict": _FLAWS.get(flaw) or _change(sweep.recorded, totals),
        "share": round(totals["total_cost_usd"] / (dearest_usd or 1), 4),
        "is_comparable": not flaw,
        "flags": sweep.flags(point) if point.settings else "",
        "paste": [],
    }


def _change(recorded: Totals, totals: Totals) -> str:
    before, after = recorded["total_cost_usd"], totals["total_cost_usd"]
    if round(after - before, 9) == 0:
        return "The cost is the same as recorded."
    share = f" ({words.percent_change(before, after)})" if before else ""
    way = "less" if after < before else "more"
    return f"{words.usd(abs(after - before))} {way} than recorded{share}."
