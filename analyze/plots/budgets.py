"""A check as plots: each figure against its limit, and the run that was judged."""

from collections.abc import Sequence

from ctxsim.analyze.budgets.evidence import Evidence
from ctxsim.analyze.budgets.verdicts import Judged, Reading, Verdict
from ctxsim.analyze.plots import colours, cost, prompt, shares, style
from ctxsim.analyze.results.check import sentences

_COLOURS = {
    Verdict.OVER: colours.OVER,
    Verdict.UNKNOWN: colours.RECORDED,
    Verdict.WITHIN: colours.REPLAYED,
}


def plots(
    evidence: Evidence | None, judged: Sequence[Judged], answer: str
) -> dict[str, style.Plot]:
    readings = [(one, reading) for one in judged for reading in one.readings]
    readings.sort(key=lambda pair: list(_COLOURS).index(pair[1].verdict))
    found = {"budgets": shares.plot([_share(*pair) for pair in readings], "Limit", answer)}
    if evidence:
        replayed = evidence.run if evidence.is_replayed else None
        found["prompt"] = prompt.plot(evidence.study.recorded, replayed)
        found["cost"] = cost.of_groups(evidence.run, evidence.study.groups("agent-type"))
    return found


def _share(judged: Judged, reading: Reading) -> shares.Share:
    limit, verdict = reading.limit, sentences.VERDICTS[reading.verdict]
    bound = f"{'at most' if limit.sign > 0 else 'at least'} {limit.text(reading.allowed)}"
    return shares.Share(
        f"{sentences.label(judged, limit)} {bound}: {judged.budget.name}",
        reading.value or 0,
        reading.allowed,
        f"{sentences.value_text(judged, reading)} {verdict}",
        _COLOURS[reading.verdict],
    )
