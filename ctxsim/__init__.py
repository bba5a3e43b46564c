"""Replay coding-agent transcripts under other settings, and price the difference.

Only the names here are public. Each is imported on first use, so `import ctxsim` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctxsim.analyze.dataset import Dataset as Trace
    from ctxsim.analyze.inputs.options import SettingOptions as Scenario
    from ctxsim.analyze.results.check.result import Check
    from ctxsim.analyze.results.compare import Comparison
    from ctxsim.analyze.results.config import Configuration
    from ctxsim.analyze.results.explain.result import Explanation
    from ctxsim.analyze.results.optimize.result import Advice
    from ctxsim.analyze.results.replay.result import Replay
    from ctxsim.analyze.results.report import Report
    from ctxsim.analyze.results.statusline import StatusLine
    from ctxsim.analyze.results.store import Forgotten, Stored
    from ctxsim.analyze.results.sweep.result import Sweep
    from ctxsim.analyze.results.synth import Synth
    from ctxsim.analyze.results.validate import Validation
    from ctxsim.api.check import check
    from ctxsim.api.compare import compare
    from ctxsim.api.config import config
    from ctxsim.api.demo import demo, demo_trace
    from ctxsim.api.explain import explain
    from ctxsim.api.export import export
    from ctxsim.api.load import load
    from ctxsim.api.optimize import optimize
    from ctxsim.api.prices import prices
    from ctxsim.api.replay import replay
    from ctxsim.api.report import report
    from ctxsim.api.sql import sql
    from ctxsim.api.statusline import statusline
    from ctxsim.api.store import forget, store
    from ctxsim.api.sweep import sweep
    from ctxsim.api.synth import synth
    from ctxsim.api.validate import validate
    from ctxsim.simulate.errors import InputError
    from ctxsim.simulate.synth.workload import Agent, Distribution, Main, Phase, Spawn, Workload

__all__ = [
    "Advice",
    "Agent",
    "Check",
    "Comparison",
    "Configuration",
    "Distribution",
    "Explanation",
    "Forgotten",
    "InputError",
    "Main",
    "Phase",
    "Replay",
    "Report",
    "Scenario",
    "Spawn",
    "StatusLine",
    "Stored",
    "Sweep",
    "Synth",
    "Trace",
    "Validation",
    "Workload",
    "check",
    "compare",
    "config",
    "demo",
    "demo_trace",
    "explain",
    "export",
    "forget",
    "load",
    "optimize",
    "prices",
    "replay",
    "report",
    "sql",
    "statusline",
    "store",
    "sweep",
    "synth",
    "validate",
]

# Any other public name is the function in the module of `ctxsim.api` that has its name.
_HOMES = {
    "Advice": "analyze.results.optimize.result:Advice",
    "Agent": "simulate.synth.workload:Agent",
    "Distribution": "simulate.synth.workload:Distribution",
    "Main": "simulate.synth.workload:Main",
    "Phase": "simulate.synth.workload:Phase",
    "Spawn": "simulate.synth.workload:Spawn",
    "Workload": "simulate.synth.workload:Workload",
    "Synth": "analyze.results.synth:Synth",
    "Check": "analyze.results.check.result:Check",
    "StatusLine": "analyze.results.statusline:StatusLine",
    "Configuration": "analyze.results.config:Configuration",
    "Forgotten": "analyze.results.store:Forgotten",
    "Comparison": "analyze.results.compare:Comparison",
    "Explanation": "analyze.results.explain.result:Explanation",
    "InputError": "simulate.errors:InputError",
    "Replay": "analyze.results.replay.result:Replay",
    "Report": "analyze.results.report:Report",
    "Scenario": "analyze.inputs.options:SettingOptions",
    "Sweep": "analyze.results.sweep.result:Sweep",
    "Stored": "analyze.results.store:Stored",
    "Trace": "analyze.dataset:Dataset",
    "Validation": "analyze.results.validate:Validation",
    "demo_trace": "api.demo:demo_trace",
    "forget": "api.store:forget",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"ctxsim has no {name!r}. It has: {', '.join(__all__)}.")
    module, attribute = _HOMES.get(name, f"api.{name}:{name}").split(":")
    return getattr(import_module(f"ctxsim.{module}"), attribute)


def __dir__() -> list[str]:
    return __all__
