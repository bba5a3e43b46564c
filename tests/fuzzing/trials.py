"""What is done with each kind of input, and what must hold if it is accepted."""

import io
import math
import os
from contextlib import redirect_stderr
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import ctxsim
from ctxsim.analyze.inputs import values
from ctxsim.analyze.inputs.options import ReplayOptions
from ctxsim.api.check import check_hook
from ctxsim.simulate.sizes import read_size
from tests.fuzzing.mutations import of_bytes, typed_value
from tests.fuzzing.samples import FIXTURES

_SETTINGS = [
    {"window": "100k"},
    {"window": "100k", "percent": 20, "ttl": "1h", "subagent_ttl": "1h"},
    {"model": "haiku", "max_tool_output": "1k", "max_concurrent": 1},
    {"no_auto_compact": True, "no_cache": True},
]
_PARSERS = [
    *(values.percent, values.duration_ms, values.count, values.zone, values.ttl_seconds),
    lambda text: values.epoch_ms(values.day_or_time(text), None, days_later=1),
    read_size,
]
_FLAGS = [name for name in ReplayOptions.__annotations__ if not name.startswith("no_")]


@cache
def _trace():
    return ctxsim.load(FIXTURES / "budgets" / "trace")


def shown(result):
    """Every figure is a finite number, and only a change can be negative."""
    figures = result.to_dict()
    for side in ("totals", "recorded", "simulated"):
        for name, value in (figures.get(side) or {}).items():
            is_sane = value is None or (math.isfinite(value) and value >= 0)
            assert is_sane or name == "long_context_premium_usd", f"{side}.{name} is not a size"
    result.to_json(), result.to_markdown().encode()
    return figures


def logs(path, rng):
    """Gives the report."""
    trace = ctxsim.load(path)
    report = shown(ctxsim.report(trace, by=rng.choice(["agent", "day", "model"])))
    for name in ("requests", "input_tokens", "output_tokens", "total_cost_usd"):
        total = sum(row[name] for row in report["rows"])
        assert math.isclose(total, report["totals"][name], abs_tol=1e-9), f"{name} does not add up"
    if rng.random() < 0.2:
        same = shown(ctxsim.replay(trace))
        assert not any(same["delta"].values()), "a replay with no settings changed something"
    is_claude = set(trace.trace.conversations.client.values) <= {"claude", ""}
    settings = rng.choice(_SETTINGS) if is_claude else {"window": "40k"}
    shown(ctxsim.replay(trace, **settings))
    if rng.random() < 0.1:
        shown(rng.choice([ctxsim.explain, ctxsim.validate])(trace))
    elif rng.random() < 0.1:
        shown(ctxsim.sweep(trace, window="100k,150k"))
    return report


def _only_file(folder):
    return next(folder.iterdir())


def _client_input(option):
    def trial(folder, rng):
        use = rng.choice([ctxsim.replay, ctxsim.config])
        shown(use(_trace(), **{option: _only_file(folder)}))

    return trial


def _codex_settings(folder, rng):
    use = rng.choice([ctxsim.replay, ctxsim.config])
    shown(use(_only_file(folder.parents[1] / "codex"), settings=_only_file(folder)))


def _hook(folder, rng):
    payload = _only_file(folder).read_bytes()
    ctxsim.statusline(payload).to_json()
    check_hook(payload, max_cost_usd=1)


def _store(folder, rng):
    """A damaged file of our own costs nothing while the transcripts exist."""
    with (
        TemporaryDirectory() as kept,
        redirect_stderr(io.StringIO()),
        patch.dict(os.environ, CLAUDE_CONFIG_DIR=str(folder), CTXSIM_HOME=kept),
    ):
        ctxsim.load()
        for file in sorted(Path(kept).rglob("*")):
            if file.is_file() and rng.random() < 0.5:
                file.write_bytes(of_bytes(file.read_bytes(), rng))
        stored, fresh = (ctxsim.replay(no_store=off, ttl="1h") for off in (False, True))
    assert (stored.recorded, stored.simulated) == (fresh.recorded, fresh.simulated)


def _baseline(folder, rng):
    shown(ctxsim.check(_trace(), baseline=_only_file(folder), max_growth_percent=10))


def _flag(folder, rng):
    name, value = rng.choice(_FLAGS), typed_value(rng)
    if value.strip(" ./"):  # which would name a folder outside the sample
        use = rng.choice([ctxsim.replay, ctxsim.replay, ctxsim.sweep])
        shown(use(_trace(), **{name: value}))


TRIALS = {
    "claude": (5, logs),
    "codex": (2, logs),
    "copilot": (2, logs),
    "vscode": (1, logs),
    "printed": (2, logs),
    "table": (2, lambda folder, rng: logs(_only_file(folder), rng)),
    "export": (2, logs),
    "workload": (3, lambda folder, rng: logs(_only_file(folder), rng)),
    "settings": (1, _client_input("settings")),
    "agents": (1, _client_input("agents")),
    "codex-settings": (1, _codex_settings),
    "prices": (3, lambda f, _: shown(ctxsim.replay(_trace(), prices=_only_file(f), model="haiku"))),
    "scenarios": (2, lambda folder, _: shown(ctxsim.compare(_trace(), _only_file(folder)))),
    "budget": (3, lambda folder, _: shown(ctxsim.check(_trace(), budget=_only_file(folder)))),
    "baseline": (2, _baseline),
    "hook": (1, _hook),
    "store": (1, _store),
    "flag": (7, _flag),
    "value": (59, lambda _, rng: rng.choice(_PARSERS)(typed_value(rng))),
}
"""By kind: its share of every 100 inputs, and what takes a sample's folder."""
