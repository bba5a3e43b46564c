"""The grid around one scenario: a window by a TTL, with all else left as it is."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ctxsim.analyze.inputs.grids import axes_from
from ctxsim.analyze.inputs.scenarios import FIELDS
from ctxsim.analyze.results.sweep.result import Sweep
from ctxsim.analyze.results.sweep.ttl_bucket import TtlBucket
from ctxsim.analyze.study import RECORDED, Study
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.scenario import EVERY, Scenario
from ctxsim.simulate.sizes import AUTO, parse_tokens

WINDOWS_K = (100, 133, 150, 200, 250, 300, 400, 500, 700, 1_000)
TOOL_CAPS = ("5k", "2k")


class Nearby(Sweep):
    """Where the scenario sets no size or no TTL, that axis also has "recorded"."""

    def __init__(self, study: Study, base: Scenario) -> None:
        self._base = base
        grid_of = _window_by_ttl if study.replayer.client.has_option("ttl") else _trigger_by_cap
        super().__init__(study, axes_from(study, grid_of(study, base)), base)

    @cached_property
    def own(self) -> int:
        """The point that is the scenario itself."""
        return [point.scenario for point in self.points].index(self._base)


def _trigger_by_cap(study: Study, base: Scenario) -> dict[str, Any]:
    """For a client with no TTL to set: its usual sweep, by a cap on tool output."""
    ((option, usual),) = study.replayer.client.usual_grid.items()
    own = getattr(base, FIELDS[option])
    own = own.get(EVERY) if isinstance(own, Mapping) else own
    sizes = sorted({*map(parse_tokens, usual.split(",")), *([own] if own and own != AUTO else [])})
    unset = [] if own in sizes else [RECORDED]
    cap = f"{base.max_tool_bytes}B" if base.max_tool_bytes else RECORDED
    return {option: sizes + unset, "max_tool_output": [cap, *TOOL_CAPS]}


def _window_by_ttl(study: Study, base: Scenario) -> dict[str, Any]:
    option, key = _weightiest_window(study, base)
    own = getattr(base, FIELDS[option]).get(key)
    sizes = {1_000 * k for k in WINDOWS_K}
    windows: list[Any] = (
        sorted(sizes | {own}) if isinstance(own, int) else [*sorted(sizes), RECORDED]
    )
    bucket = TtlBucket(False) if option == "agent_window" else TtlBucket.of(study)
    ttls = [RECORDED, "5m", "1h"] if bucket.get(base) is None else ["5m", "1h"]
    return {option: {key: windows}, bucket.option: ttls}


def _weightiest_window(study: Study, base: Scenario) -> tuple[str, str]:
    """Of the windows that `base` sets, the one that bears on most cost; else the session's."""
    rows, table = study.trace.requests, study.trace.conversations
    usd = study.recorded.costs.total_usd * study.is_shown

    def weight(window: tuple[str, str]) -> float:
        option, key = window
        if option == "window":
            return float(usd[rows.model.rename(canonical_id).equals(key) | (key == EVERY)].sum())
        is_reached = table.agent_type.equals(key) if key else ~table.is_main
        return float(usd[is_reached[rows.conversation]].sum())

    given = [(o, key) for o in ("agent_window", "window") for key in getattr(base, FIELDS[o])]
    return max(given, key=weight, default=("window", EVERY))
