"""Add a priced trace up. Recorded, synthetic and replayed runs all go through here."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctxsim.simulate.columns import Ints, Rows
from ctxsim.simulate.groups import group_max, group_sum, starts_of_runs
from ctxsim.simulate.prices import Costs
from ctxsim.simulate.trace import TOKEN_COLUMNS, Cause, Ending, Kind, Requests

LARGE_PROMPT_TOKENS = 100_000

Totals = Mapping[str, Any]
"""The measures of docs/formats.md, by their JSON keys."""
TotalColumns = dict[str, NDArray[Any]]

COST_COLUMNS = (*(name.replace("_tokens", "_usd") for name in TOKEN_COLUMNS), "web_search_usd")
_LARGEST = ("max_prompt", "max_prompt_at_least", "summary_max_prompt")


def call_totals(rows: Requests, costs: Costs, group: Ints, count: int) -> TotalColumns:
    """One value per group for each measure of calls. Rows in group -1 are left out.

    A measure that a group's totals-only usage hides is masked, and `tolist` gives None for it.
    """
    is_shown = group >= 0
    logged = np.where(is_shown & rows.in_transcript, group, count)
    run_starts = starts_of_runs(logged)  # a run adds up faster than its rows
    summaries = np.flatnonzero(is_shown & ~rows.in_transcript)
    prompt, is_request = rows.prompt_tokens, rows.kind != Kind.PART
    is_large = prompt > LARGE_PROMPT_TOKENS
    run_group, summary_group = logged[run_starts], group[summaries]
    call_count = np.broadcast_to(rows.call_count, len(rows))

    def amounts(values: NDArray[Any], chosen: Rows = slice(None)) -> NDArray[Any]:
        return values[chosen] * call_count[chosen] if values.dtype == np.bool_ else values[chosen]

    def of_logged(values: NDArray[Any]) -> NDArray[Any]:
        if values.dtype == np.bool_ and not values.any():
            return np.zeros(count, np.int64)
        by_run = np.add.reduceat(amounts(values), run_starts)
        return _like(values, group_sum(run_group, by_run, count + 1)[:count])

    def of_summaries(values: NDArray[Any]) -> NDArray[Any]:
        return _like(values, group_sum(summary_group, amounts(values, summaries), count))

    def of_both(values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(of_logged(values) + of_summaries(values))

    requests = np.where(rows.is_total, rows.request_count, amounts(is_request))
    logged_usd, summary_usd = of_logged(costs.total_usd), of_summaries(costs.total_usd)
    is_hidden = np.bincount(group[is_shown & rows.is_total], minlength=count) > 0
    max_prompt = group_max(run_group, np.maximum.reduceat(prompt, run_starts), count + 1)[:count]
    large_requests = of_logged(is_large & is_request)

    def unless_hidden(values: NDArray[Any]) -> NDArray[Any]:
        return np.ma.masked_array(values, is_hidden) if is_hidden.any() else values

    return {
        "requests": of_logged(requests),
        **{name: of_logged(getattr(rows, name)) for name in TOKEN_COLUMNS},
        "compactions": of_both(rows.cause != Cause.NONE),
        "max_prompt": unless_hidden(max_prompt),
        "requests_over_100k": unless_hidden(large_requests),
        "cost_usd": logged_usd,
        **{name: of_logged(getattr(costs, name)) for name in COST_COLUMNS},
        "summary_requests": of_summaries(is_request),
        "summary_requests_over_100k": of_summaries(is_large),
        "summary_max_prompt": group_max(summary_group, prompt[summaries], count),
        **{f"summary_{name}": of_summaries(getattr(rows, name)) for name in TOKEN_COLUMNS},
        "summary_cost_usd": summary_usd,
        "total_cost_usd": logged_usd + summary_usd,
        "estimated_requests": of_both(rows.is_estimated),
        "estimated_cost_usd": of_both(costs.total_usd * rows.is_estimated),
        "long_context_premium_usd": of_both(costs.long_context_premium_usd),
        "unpriced_requests": of_logged(~costs.is_priced * np.maximum(requests, rows.call_count)),
        "unpriced_summary_requests": of_summaries(~costs.is_priced),
        "stub_output_requests": of_logged(rows.output_is_stub & is_request),
        "totals_only_requests": of_logged(rows.request_count),
        "partial_totals": of_logged(rows.is_partial),
        "max_prompt_at_least": max_prompt,
        "requests_over_100k_at_least": large_requests,
    }


def last_shown_rows(conversation: Ints, group: Ints) -> Ints:
    shown = np.flatnonzero(group >= 0)
    return np.append(shown[starts_of_runs(conversation[shown])[1:] - 1], shown[-1:])


def conversation_totals(conversation: Ints, ending: Ints, group: Ints, count: int) -> TotalColumns:
    """How conversations ended. Each counts in the group of its last row that is shown."""
    last_rows = last_shown_rows(conversation, group)
    endings = ending[conversation[last_rows]]

    def number(ending: Ending) -> NDArray[Any]:
        return np.bincount(group[last_rows][endings == ending], minlength=count)

    return {
        "stopped_agents": number(Ending.THRASHED),
        "unfit_conversations": number(Ending.TOO_LONG),
        "unreached_conversations": number(Ending.UNREACHED),
    }


def combined(columns: TotalColumns) -> dict[str, Any]:
    """The totals of all groups together. With a row per scenario, each is a list."""

    def of_all(name: str, values: NDArray[Any]) -> Any:
        if values.ndim == 1 and None in values.tolist():
            return None
        values = np.asarray(values)
        return (values.max(-1, initial=0) if name in _LARGEST else values.sum(-1)).tolist()

    return {name: of_all(name, values) for name, values in columns.items()}


def regrouped(parts: Sequence[TotalColumns], group: Ints, count: int) -> TotalColumns:
    """The totals of new groups. `group` names one for each row of each part."""

    def of_groups(name: str) -> NDArray[Any]:
        values = np.concatenate([np.asarray(part[name]) for part in parts])
        masks = np.concatenate([np.ma.getmaskarray(part[name]) for part in parts])
        whole = _like(values, (group_max if name in _LARGEST else group_sum)(group, values, count))
        is_hidden = group_sum(group, masks, count) > 0
        return np.ma.masked_array(whole, is_hidden) if is_hidden.any() else whole

    return {name: of_groups(name) for name in parts[0]}


def added(parts: Sequence[Totals]) -> dict[str, Any]:
    def of_all(name: str, values: list[Any]) -> Any:
        return None if None in values else max(values) if name in _LARGEST else sum(values)

    return {name: of_all(name, [part[name] for part in parts]) for name in parts[0]}


def difference(before: Totals, after: Totals) -> dict[str, Any]:
    return {
        name: None if before[name] is None or after[name] is None else after[name] - before[name]
        for name in before
    }


def over_100k(totals: Totals) -> int | None:
    """As tables, advice and budgets count them: a summary call pays the same rate."""
    if totals["requests_over_100k"] is None:
        return None
    return int(totals["requests_over_100k"] + totals["summary_requests_over_100k"])


def ended_early(totals: Totals) -> Any:
    return (
        totals["stopped_agents"] + totals["unfit_conversations"] + totals["unreached_conversations"]
    )


def cost_range_usd(likely: Totals, *others: Totals) -> tuple[float, float]:
    """Across the estimates. A run that stops more agents does less work, and is left out."""
    runs = (likely, *(other for other in others if ended_early(other) <= ended_early(likely)))
    costs = [totals["total_cost_usd"] for totals in runs]
    return min(costs), max(costs)


def _like(values: NDArray[Any], sums: NDArray[Any]) -> NDArray[Any]:
    return sums if values.dtype.kind == "f" else sums.astype(np.int64)
