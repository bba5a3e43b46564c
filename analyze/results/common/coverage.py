"""The footer: what a run's figures cover, and what they leave out."""

from datetime import date
from typing import Any

import numpy as np

from ctxsim.analyze.output import words
from ctxsim.analyze.output.notes import counted
from ctxsim.analyze.output.records import records
from ctxsim.analyze.study import Run, Study
from ctxsim.simulate.clients import client_named, clients_of
from ctxsim.simulate.columns import Flags
from ctxsim.simulate.totals import Totals
from ctxsim.simulate.trace import Requests

MOST_PROBLEMS_LISTED = 100


def unpriced(totals: Totals) -> int:
    return int(totals["unpriced_requests"] + totals["unpriced_summary_requests"])


def _is_floor(totals: Totals) -> bool:
    return bool(unpriced(totals) or totals["partial_totals"])


def is_cost_unknown(totals: Totals) -> bool:
    return _is_floor(totals) and not totals["total_cost_usd"]


def cost_text(totals: Totals) -> str:
    """For a table."""
    if is_cost_unknown(totals):
        return "unknown"
    usd = words.usd(totals["total_cost_usd"])
    return words.marked(usd, totals["estimated_requests"], _is_floor(totals))


def cost_phrase(totals: Totals) -> str:
    """For a sentence."""
    hedge = "at least " if _is_floor(totals) else "about " if totals["estimated_requests"] else ""
    return hedge + words.usd(totals["total_cost_usd"])


def estimate_note(totals: Totals) -> list[str]:
    count, usd = totals["estimated_requests"], totals["estimated_cost_usd"]
    if not count:
        return []
    calls = words.plural(count, "summary call")
    return [f"* Includes an estimated {words.usd(usd)} for {calls} that the client did not log."]


def unpriced_note(run: Run) -> list[str]:
    rows = run.trace.requests
    is_unpriced = run.is_shown & ~run.costs.is_priced
    is_sum = is_unpriced & rows.is_total
    is_sum &= rows.model.map(lambda name: bool(run.study.book.history(name, "copilot")), np.bool_)
    return [*_unknown_price_note(rows, is_unpriced & ~is_sum), *_unknown_tier_note(rows, is_sum)]


def _unknown_tier_note(rows: Requests, is_unpriced: Flags) -> list[str]:
    if not is_unpriced.any():
        return []
    note = (
        "+ Leaves out {} logged only as a total "
        f"({words.listed(rows.model[is_unpriced].present())}): it does not show which of them "
        "paid the long-context rate."
    )
    return [counted(note, _requests(rows, is_unpriced), "request")]


def _requests(rows: Requests, is_counted: Flags) -> int:
    return int(rows.request_count[is_counted].clip(min=1).sum())


def _unknown_price_note(rows: Requests, is_unpriced: Flags) -> list[str]:
    if not is_unpriced.any():
        return []
    names = {name or "no model named" for name in rows.model[is_unpriced & ~rows.is_fast].present()}
    names |= {f"{name} in fast mode" for name in rows.model[is_unpriced & rows.is_fast].present()}
    note = (
        "+ Leaves out {} with no known price "
        f"({words.listed(sorted(names))}). Add one with --prices FILE."
    )
    return [counted(note, _requests(rows, is_unpriced), "request")]


def input_notes(study: Study) -> list[str]:
    """What the transcripts lack, and which prices apply."""
    return [
        *_synthetic_note(study),
        *_totals_notes(study),
        *_client_notes(study),
        *_archive_note(study),
        *_stub_note(study),
        *_problem_notes(study),
        _price_note(study),
    ]


def _synthetic_note(study: Study) -> list[str]:
    is_synthetic = study.trace.requests.is_synthetic[study.is_shown]
    if not is_synthetic.any():
        return []
    which = "All" if is_synthetic.all() else f"{is_synthetic.sum():,}"
    return [f"{which} of these calls are simulated from a workload, so their cost is an estimate."]


def _totals_notes(study: Study) -> list[str]:
    totals = study.recorded.totals
    summed, partial = totals["totals_only_requests"], totals["partial_totals"]
    is_printed_sum = study.trace.conversations.is_printed & study.trace.is_totals_only
    printed = int(is_printed_sum.sum()) if summed else 0
    notes = (
        (study.left_out, "conversation", "Leaves out {} with only totals, too little to replay."),
        (summed, "request", "The log has only totals for {}, so prompt sizes are unknown."),
        (partial, "conversation", "+ A lower bound: in {}, some usage was never logged."),
        (printed, "run", "Requests and compactions are lower bounds for {} of claude -p."),
    )
    return [counted(note, count, noun) for count, noun, note in notes if count]


def _client_notes(study: Study) -> list[str]:
    notes = [client.caveat for client in clients_of(study.trace) if client.caveat]
    if notes and study.trace.requests.is_synthetic.all():
        notes = []
    if others := study.dataset.other_clients:
        titles = " and ".join(client_named(name).title for name in others)
        notes.append(
            f"These logs are from {study.replayer.client.title}. For those of {titles}, "
            f"add --client {'|'.join(others)}|all."
        )
    return notes


def _archive_note(study: Study) -> list[str]:
    table = study.trace.conversations
    if not table.is_archived.any():
        return []
    is_shown = np.zeros(len(table), np.bool_)
    is_shown[study.trace.requests.conversation[study.is_shown]] = True
    count = len(table.session[is_shown & table.is_archived].present())
    sessions = words.plural(count, "session")
    return [f"Includes {sessions} whose files are gone, from the history store."] if count else []


def _stub_note(study: Study) -> list[str]:
    stubs = study.recorded.totals["stub_output_requests"]
    if not stubs:
        return []
    return [counted("Output is a lower bound: {} never logged a final count.", stubs, "request")]


def _problem_notes(study: Study) -> list[str]:
    problems, notes = study.trace.problems, []
    for noun, rows in (("line", problems.line > 0), ("file", problems.line == 0)):
        if rows.any():
            first = int(np.argmax(rows))
            file, line = problems.source.at(first), problems.line[first]
            place = f"{file}:{line}" if line else file
            notes.append(
                f"Skipped {words.plural(int(rows.sum()), noun)} that could not be read, "
                f"first {place} ({problems.cause.at(first)})."
            )
    return notes


def _price_note(study: Study) -> str:
    day = study.price_day
    if day is None:
        prices = "Prices as of each request's day"
    else:
        prices = f"Prices as of {study.book.as_of if day == date.max else day}"
    if study.replayer.recorded.billing == "subscription":
        return f"{prices}; API-equivalent, not a subscription's bill."
    return f"{prices}."


def problem_records(study: Study) -> list[dict[str, Any]]:
    """The first of them. `Trace.problems` has them all."""
    problems = study.trace.problems.take(slice(MOST_PROBLEMS_LISTED))
    return records({name: column.tolist() for name, column in problems.columns().items()})
