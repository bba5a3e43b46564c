"""The options of `check`. Like the shared ones, each is a keyword in Python and a flag."""

from typing import Annotated, TypedDict

from ctxsim.analyze.inputs.options import FilePath, Flag, ReplayOptions, Size


class BudgetOptions(TypedDict, total=False):
    """Budgets"""

    budget: Annotated[FilePath, Flag("FILE", "Default: ctxsim.toml, or pyproject.toml.")]
    init: Annotated[bool, Flag(None, "Write a budget file from today's figures.")]
    baseline: Annotated[FilePath, Flag("FILE", "Compare with this baseline.")]
    update_baseline: Annotated[bool, Flag(None, "Write the baseline from today's figures.")]


class LimitOptions(TypedDict, total=False):
    """One-off limits: they replace the budget file, unless `budget` names it."""

    max_cost_usd: Annotated[float | str, Flag("USD", "Summary calls included.")]
    max_requests_over_100k: Annotated[int | str, Flag("N", "Summary calls included.")]
    max_prompt: Annotated[Size, Flag("TOKENS", "The largest prompt of a turn.")]
    max_compactions: Annotated[int | str, Flag("N", "Automatic, idle and manual.")]
    min_cache_read_share: Annotated[float | str, Flag("0-1", "Of all prompt tokens.")]
    max_growth_percent: Annotated[float | str, Flag("PERCENT", "In cost, since the baseline.")]
    max_growth_usd: Annotated[float | str, Flag("USD", "In cost, since the baseline.")]
    per: Annotated[str, Flag("session|agent", "The limits hold for each.")]
    percentile: Annotated[float | str, Flag("1-100", "With --per: for this share of them.")]


class CheckOptions(BudgetOptions, LimitOptions, ReplayOptions, total=False):
    pass
