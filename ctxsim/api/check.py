from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from ctxsim.analyze.budgets.baseline import write_baseline
from ctxsim.analyze.budgets.evidence import Evidence, with_names
from ctxsim.analyze.budgets.files import OWN_FILE, find_budget_file
from ctxsim.analyze.budgets.hook import parse_hook_input
from ctxsim.analyze.budgets.limits import GROWTH, Scope
from ctxsim.analyze.budgets.options import CheckOptions
from ctxsim.analyze.budgets.plan import Plan, steady
from ctxsim.analyze.budgets.starter import starter_text
from ctxsim.analyze.budgets.suspects import settings_of
from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.inputs.options import SettingOptions, as_list, checked, without
from ctxsim.analyze.inputs.paths import as_path
from ctxsim.analyze.output.files import write
from ctxsim.analyze.output.words import flag_name
from ctxsim.analyze.readers import files_by_reader, nothing_in
from ctxsim.analyze.results.check.result import Check
from ctxsim.api.load import Source, loaded
from ctxsim.simulate.errors import InputError


def check(trace: Source = None, **options: Unpack[CheckOptions]) -> Check:
    """Is this within budget? With settings, the budgets are put to a replay under them.

    In a test: `ctxsim.check("traces", agents=".claude/agents").require()`.

    >>> ctxsim.check(ctxsim.demo_trace(), max_prompt="100k").exit_code
    1
    >>> ctxsim.check(ctxsim.demo_trace(), max_prompt="100k", agent_window="100k").require()
    """
    given = checked(options, CheckOptions)
    _refuse_blanks(trace, given)
    dataset = None if trace is None else _read(trace, given)
    remarks = (
        [_write_budget_file(dataset or _read(None, given), given)] if given.get("init") else []
    )
    plan = Plan.of(given, dataset.paths if dataset else ())
    dataset = with_names(
        dataset or _read(plan.paths, given), plan.budgets, plan.options.get("agents")
    )
    evidence = Evidence(dataset, plan.options)
    if given.get("update_baseline"):
        remarks.append(_write_baseline(evidence, plan))
    baseline, missing = plan.baseline()
    judged = [evidence.judged(budget, baseline) for budget in plan.budgets]
    return Check(evidence, judged, [*plan.mistakes, *missing], [*remarks, *plan.remarks])


def check_hook(hook_json: bytes, **options: Unpack[CheckOptions]) -> Check:
    """The session or subagent that just stopped, as it ran, against the budgets that cover it."""
    hook = parse_hook_input(hook_json)
    plan = Plan.of(checked(options, CheckOptions), [hook.transcript], as_path(hook.cwd))
    as_run = without(plan.options, SettingOptions)
    evidence = Evidence(_read(hook.transcript, as_run), as_run)
    budgets = [
        replace(budget, limits={k: v for k, v in budget.limits.items() if k.measure not in GROWTH})
        for budget in plan.budgets
    ]
    judged = [evidence.judged(budget, None) for budget in budgets]
    applying = [one for one in judged if any(r.value is not None for r in one.readings)]
    return Check(evidence, applying, plan.mistakes) if applying or plan.mistakes else Check(None)


def _refuse_blanks(trace: Source, given: Mapping[str, Any]) -> None:
    """An unset variable or a glob that found nothing must not stand for a default."""
    for name, value in {"PATH": trace, **{flag_name(k): v for k, v in given.items()}}.items():
        items = as_list(value)
        if value is not None and (not items or any(isinstance(i, str) and not i for i in items)):
            raise InputError(f"{name} is empty, so there is nothing to go by.")


def _read(source: Source, given: Mapping[str, Any]) -> Dataset:
    """Never through the history store, which would make the verdict depend on the machine."""
    dataset = loaded(source, {"no_store": True, "client": given.get("client")})
    if len(dataset.paths) > 1:
        # A job that left nothing must not pass on the strength of another's transcripts.
        for folder in filter(Path.is_dir, dataset.paths):
            if not any(files for _, files in files_by_reader([folder])[0]):
                raise nothing_in([folder], "Every PATH of a check must hold some.")
    return dataset


def _write_budget_file(dataset: Dataset, given: Mapping[str, Any]) -> str:
    path = as_path(given.get("budget", OWN_FILE))
    taken = path if "budget" in given else find_budget_file(Path())
    if taken and taken.exists():
        raise InputError(f"{taken} exists, and was left as it is. Name another with --budget FILE.")
    evidence = Evidence(with_names(dataset, (), given.get("agents")), steady(given))
    write(path, starter_text(evidence, path.parent).encode())
    return f"Wrote {path}."


def _write_baseline(evidence: Evidence, plan: Plan) -> str:
    scopes = dict.fromkeys([*(budget.scope for budget in plan.budgets), Scope()])
    measured = [evidence.measured(scope) for scope in scopes]
    doubts = [*plan.mistakes, *evidence.unread, *(d for one in measured for d in one.doubts)]
    if doubts:
        raise InputError(f"No baseline was written, as the figures are not whole. {doubts[0]}")
    write_baseline(plan.baseline_file, measured, settings_of(evidence.scenario.config))
    return f"Wrote {plan.baseline_file}."
