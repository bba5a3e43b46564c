"""What one `check` is to do, from its options and its budget file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ctxsim.analyze.budgets import baseline
from ctxsim.analyze.budgets.files import BudgetFile, find_budget_file, read_budget_file
from ctxsim.analyze.budgets.limits import Budget, budget_from
from ctxsim.analyze.budgets.options import LimitOptions
from ctxsim.analyze.inputs.options import ReplayOptions, only
from ctxsim.analyze.inputs.paths import as_path
from ctxsim.analyze.output.words import flag_name
from ctxsim.simulate.errors import InputError

_OWN_FILTERS = ("agent_type", "project")
_REPLAY_KEYS = {"settings", "agents"}


@dataclass(frozen=True)
class Plan:
    budgets: Sequence[Budget]
    mistakes: Sequence[str]
    remarks: Sequence[str]
    paths: Sequence[Path]
    """The budget file's, for when no PATH is given."""
    options: Mapping[str, Any]
    """`ReplayOptions`."""
    baseline_file: Path
    needs_baseline: bool

    @classmethod
    def of(cls, given: Mapping[str, Any], paths: Sequence[Path], folder: Path = Path()) -> Self:
        one_off = _one_off(given)
        file = _budget_file(given, bool(one_off), folder)
        inputs = dict(file.inputs)
        remarks = []
        # The file's settings are for its own traces. Any other run is judged as it was.
        if _are_others(paths, inputs.get("paths", ())) and inputs.keys() & _REPLAY_KEYS:
            inputs = {key: inputs[key] for key in inputs.keys() - _REPLAY_KEYS}
            remarks = ["The budget file's settings are for its own paths, and were not applied."]
        merged = inputs | dict(given)
        # Where the filters belong to the one budget, a baseline keeps its figures under them.
        moved = _OWN_FILTERS if one_off and not file.budgets else ()
        shared = only(merged, ReplayOptions)
        budgets = [*file.budgets, *one_off]
        return cls(
            budgets,
            file.mistakes,
            remarks,
            inputs.get("paths", ()),
            steady({key: value for key, value in shared.items() if key not in moved}),
            as_path(merged.get("baseline", file.folder / baseline.DEFAULT_FILE)),
            "baseline" in merged or any(budget.needs_baseline for budget in budgets),
        )

    def baseline(self) -> "tuple[baseline.Baseline | None, list[str]]":
        """With the reason why it is missing, if it is needed."""
        if not (self.needs_baseline or self.baseline_file.is_file()):
            return None, []
        try:
            return baseline.read_baseline(self.baseline_file), []
        except InputError as error:
            return None, [str(error)]


def _are_others(paths: Sequence[Path], own: Sequence[Path]) -> bool:
    """None of `paths` holds one of `own`, or lies in one."""
    pairs = [(path.resolve(), other.resolve()) for path in paths for other in own]
    return bool(pairs) and not any(a.is_relative_to(b) or b.is_relative_to(a) for a, b in pairs)


def steady(options: Mapping[str, Any]) -> dict[str, Any]:
    """The same on every day and in every time zone."""
    for name in ("since", "until", "price_date"):
        text = str(options.get(name, "")).strip().lower()
        if text.endswith(("h", "d", "w", "day")) and text != "recorded":
            raise InputError(
                f"{flag_name(name)}: a check must not depend on today's date. "
                "Give one such as 2027-01-04."
            )
    return {"timezone": "UTC", **options}


def _one_off(given: Mapping[str, Any]) -> list[Budget]:
    flags = only(given, LimitOptions)
    if not flags:
        return []
    flags |= {key: given[key] for key in _OWN_FILTERS if key in given}
    budget = budget_from("command line", flags, flag_name)
    if not budget.limits:
        raise InputError("--per and --percentile go with a limit, such as --max-cost-usd 5.")
    return [budget]


def _budget_file(given: Mapping[str, Any], has_one_off: bool, folder: Path) -> BudgetFile:
    """One-off limits stand alone, unless a file is named too."""
    path = given.get("budget") or (None if has_one_off else find_budget_file(folder))
    if path:
        return read_budget_file(as_path(path))
    if has_one_off or given.get("update_baseline"):
        return BudgetFile()
    raise InputError(
        "No budget: there is no ctxsim.toml here, and no [tool.ctxsim] in pyproject.toml. Write "
        "one with `ctxsim check --init`, or give a limit such as --max-cost-usd 5."
    )
