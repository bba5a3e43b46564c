"""The sweep behind the slider of the HTML page, so that the page replays nothing itself."""

from typing import Any

from ctxsim.analyze.grids import Axis, Point, axes_from, points_of
from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Slider
from ctxsim.analyze.results import coverage
from ctxsim.analyze.results.replay import change_text
from ctxsim.analyze.study import RECORDED, Study
from ctxsim.analyze.what_if import TtlBucket
from ctxsim.simulate.scenario import EVERY, Scenario
from ctxsim.simulate.totals import Totals, difference, ended_early, over_100k

WINDOWS_K = (100, 133, 150, 200, 250, 300, 400, 500, 700, 1_000)


def slider_for(study: Study, base: Scenario) -> Slider | None:
    """It moves the window that `base` sets, or else the session's. All else stays as in `base`."""
    if not study.is_shown.any():
        return None
    option = "agent_window" if len(base.agent_windows) == 1 else "window"
    given = base.agent_windows if option == "agent_window" else base.windows
    ((key, own),) = given.items() if len(given) == 1 else [(EVERY, None)]
    sizes = sorted({1_000 * k for k in WINDOWS_K} | ({own} if isinstance(own, int) else set()))
    windows = [*sizes] if own in sizes else [*sizes, RECORDED]
    bucket = TtlBucket.of(study)
    axes = axes_from(study, {option: {key: windows}, bucket.option: [RECORDED, "5m", "1h"]})
    points = list(points_of(axes, base))
    recorded, totals = study.recorded.totals, study.totals([point.scenario for point in points])
    dearest_usd = max(each["total_cost_usd"] for each in totals)
    owner = key or ("subagents" if option == "agent_window" else "")
    return Slider(
        window_title=f"Window of {owner}" if owner else "Window",
        windows=[_name(window) for window in windows],
        ttl_title="Main cache TTL" if bucket.is_main else "Subagent cache TTL",
        ttls=[_name(ttl) for ttl in axes[1].choices],
        recorded=_figures(recorded),
        points=[
            _point(axes, point, recorded, each, dearest_usd)
            for point, each in zip(points, totals, strict=True)
        ],
        start=windows.index(own if own in sizes else RECORDED),
    )


def _name(value: Any) -> str:
    return "as is" if value == RECORDED else words.setting(value)


def _figures(totals: Totals) -> dict[str, str]:
    return {
        "Total cost": coverage.cost_text(totals),
        "Compactions": words.count(totals["compactions"]),
        "Max prompt": words.count(totals["max_prompt"]),
        "Requests over 100K": words.count(over_100k(totals)),
    }


def _point(
    axes: list[Axis], point: Point, recorded: Totals, totals: Totals, dearest_usd: float
) -> dict[str, Any]:
    delta = difference(recorded, totals)
    flags = [
        words.flag(axis.option, axis.key, value)
        for axis, value in zip(axes, point.values, strict=True)
        if value != RECORDED
    ]
    return {
        "figures": list(_figures(totals).values()),
        "verdict": _verdict(recorded, totals, delta),
        "share": round(totals["total_cost_usd"] / (dearest_usd or 1), 4),
        "is_cut_short": ended_early(delta) > 0,
        "flags": " ".join(flags),
        "paste": [],
    }


def _verdict(recorded: Totals, totals: Totals, delta: Totals) -> str:
    change = change_text({"recorded": recorded, "simulated": totals, "delta": delta})
    before, after = recorded["total_cost_usd"], totals["total_cost_usd"]
    special = {
        "stopped": "The client would stop an agent for thrashing, which leaves work undone.",
        "too long": "A prompt would not fit the context, which leaves work undone.",
        "n/a": "The change in cost is unknown: a model has no known price.",
        "0": "The cost is the same as recorded.",
    }
    share = f" ({words.percent_change(before, after)})" if before else ""
    return special.get(change, f"{change}{share} against the recording.")
