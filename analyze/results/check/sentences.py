"""A judged budget in sentences."""

from collections.abc import Iterator

from ctxsim.analyze.budgets.blame import Blame, blamed_measure
from ctxsim.analyze.budgets.evidence import Evidence
from ctxsim.analyze.budgets.limits import LIMITS, Limit
from ctxsim.analyze.budgets.verdicts import Judged, Reading, Verdict
from ctxsim.analyze.grouping import name_of
from ctxsim.analyze.output import words
from ctxsim.analyze.results.common import coverage
from ctxsim.analyze.results.replay import caveats
from ctxsim.analyze.study import ReplayedRun

VERDICTS = {Verdict.WITHIN: "within", Verdict.OVER: "OVER", Verdict.UNKNOWN: "unknown"}
_BY_MEASURE = {limit.measure: limit for limit in LIMITS.values()}
_NAMED_CONVERSATIONS = 3


def label(judged: Judged, limit: Limit) -> str:
    return limit.label + judged.budget.scope.unit_phrase


def value_text(judged: Judged, reading: Reading) -> str:
    if reading.value is None or (reading.doubts and not reading.value):
        return "unknown"
    is_estimated = reading.limit.is_money and judged.measured.is_estimated
    return words.marked(reading.limit.text(reading.value), is_estimated, reading.doubts)


def finding(judged: Judged, reading: Reading) -> str:
    limit, what = reading.limit, label(judged, reading.limit)
    allowed = limit.text(reading.allowed)
    if reading.value is None or reading.verdict is Verdict.UNKNOWN:
        return f"{what}: could not tell whether it is within {allowed}."
    found = f"{what}: {_hedged(judged, reading)}"
    if reading.verdict is Verdict.WITHIN:
        return f"{found}, within {allowed}."
    side = "over the limit" if limit.sign > 0 else "under the minimum"
    return f"{found}, which is {limit.text(reading.excess)} {side} of {allowed}."


def brief(judged: Judged, failure: Reading) -> str:
    what, allowed = label(judged, failure.limit), failure.limit.text(failure.allowed)
    return f"{what[0].lower()}{what[1:]} {_hedged(judged, failure)} against {allowed}"


def _hedged(judged: Judged, reading: Reading) -> str:
    hedge = "about " if reading.limit.is_money and judged.measured.is_estimated else ""
    hedge = "at least " if reading.doubts and reading.limit.sign > 0 else hedge
    return hedge + reading.limit.text(reading.value or 0)


def culprits(blame: Blame, failure: Reading) -> list[str]:
    text, rows = _BY_MEASURE[blamed_measure(failure)].text, blame.culprits(failure)
    named = [f"{text(r['value'])} by {name_of(r, 'agent')}, id {r['agent'][:8]}" for r in rows]
    lead = "Worst conversations" if len(rows) > 1 else "Conversation"
    return [f"{lead}: {'; '.join(named[:_NAMED_CONVERSATIONS])}."] if rows else []


def remedy(blame: Blame) -> list[str]:
    return [*map(str, blame.suspects), *([f"Fix: {blame.fix}"] if blame.fix else [])]


def growth(judged: Judged) -> list[str]:
    if not (since := judged.growth):
        return []
    note = (
        f"{judged.budget.name}, since the baseline of {words.usd(since.baseline_usd)}: "
        f"{words.usd_change(since.usage_usd)} from usage, "
        f"{words.usd_change(since.prices_usd)} from prices."
    )
    if since.prices_usd and judged.budget.needs_baseline:
        note += " Growth limits count usage only."
    return [note]


def notes(evidence: Evidence) -> Iterator[str]:
    run, study = evidence.run, evidence.study
    if isinstance(run, ReplayedRun):
        moves = run.totals["compactions"] > 0 and run.replayed.moves_compactions(
            study.trace, study.is_shown
        )
        yield "The figures are of a replay under the settings given."
        yield from caveats.estimate_notes(run, moves, ())
        yield from caveats.setting_notes(run, evidence.scenario)
    elif count := run.totals["estimated_requests"]:
        usd = words.usd(run.totals["estimated_cost_usd"])
        yield f"* Includes an estimated {usd} for {words.plural(count, 'summary call')}."
    if not evidence.is_replayed and (stopped := study.recorded.totals["stopped_agents"]):
        yield f"The client stopped {words.plural(stopped, 'agent')} early, for thrashing."
    if evidence.undefined_types:
        yield f"Not defined in --agents, so as recorded: {words.listed(evidence.undefined_types)}."
    yield from _client_note(evidence)
    yield from coverage.unpriced_note(run)
    if not any(study.recorded.totals[k] for k in ("skipped_lines", "stub_output_requests")):
        yield "No line was skipped, and no output count is a stub."
    yield from coverage.input_notes(study)


def _client_note(evidence: Evidence) -> Iterator[str]:
    if gaps := evidence.gaps:
        theirs = words.usd(sum(gap.client_cost_usd for gap in gaps))
        ours = words.usd(sum(gap.total_cost_usd for gap in gaps))
        note = f"The client's own total for {words.plural(len(gaps), 'session')} is {theirs}"
        used = words.usd_change(sum(evidence.unlogged_usd.values()))
        counted = f" Budgets that cover a whole session count {used} for what its log leaves out."
        yield f"{note}; ours is {ours}.{counted if evidence.unlogged_usd else ''}"
