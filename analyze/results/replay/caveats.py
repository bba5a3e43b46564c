"""What a replay estimated and assumed, and where a setting does not do what it seems to."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ctxsim.analyze.output import words
from ctxsim.analyze.output.notes import OfAll, counted
from ctxsim.analyze.results.replay.claude_caveats import claude_notes
from ctxsim.analyze.study import ReplayedRun
from ctxsim.simulate.clients.policy import AS_RECORDED, Policy, Subject
from ctxsim.simulate.groups import distinct
from ctxsim.simulate.lift.estimates import Estimate
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.scenario import EVERY, Scenario
from ctxsim.simulate.terms import MAIN
from ctxsim.simulate.totals import Totals
from ctxsim.simulate.trace import Ending

ENDINGS = {
    "stopped_agents": Ending.THRASHED,
    "unfit_conversations": Ending.TOO_LONG,
    "unreached_conversations": Ending.UNREACHED,
}

Shown = list[tuple[Subject, Policy]]


def _shown(run: ReplayedRun) -> Shown:
    subjects = run.study.replayer.recorded.subjects.distinct
    present = distinct(run.replayed.policy[run.study.is_shown]).tolist()
    return [(subjects[i], run.replayed.policies[i]) for i in present]


def in_force(run: ReplayedRun) -> list[dict[str, Any]]:
    """The distinct rules that the shown conversations were replayed under."""
    rules = (
        (
            ("agent_type", subject.agent_type),
            ("model", canonical_id(policy.model)),
            ("window_tokens", policy.window.window_tokens),
            ("trigger_tokens", policy.window.trigger_tokens),
            ("ttl", "recorded" if policy.ttl_s == AS_RECORDED else words.ttl(policy.ttl_s)),
        )
        for subject, policy in _shown(run)
    )
    return [dict(rule) for rule in dict.fromkeys(rules)]


def estimate_figures(run: ReplayedRun) -> dict[str, Any]:
    estimates, defaults = run.replayed.estimates, run.study.replayer.recorded.defaults
    return {
        "summary_tokens": estimates.summary._asdict(),
        "main_reread_tokens": estimates.main_reread._asdict(),
        "subagent_reread_tokens": estimates.subagent_reread._asdict(),
        "default_window": defaults.window or None,
        "billing": defaults.billing,
    }


def estimate_notes(
    run: ReplayedRun, moves_compactions: bool, other_estimates: Sequence[Totals]
) -> Iterator[str]:
    estimates, totals = run.replayed.estimates, run.totals
    size = f", with new summaries of {_sized(estimates.summary)}" if moves_compactions else ""
    yield from estimated_cost_note(totals, size)
    if moves_compactions:
        types, rereads = {subject.agent_type for subject, _ in _shown(run)}, []
        if MAIN in types:
            rereads.append(f"{_sized(estimates.main_reread)} in a main conversation")
        if types - {MAIN}:
            rereads.append(f"{_sized(estimates.subagent_reread)} in a subagent")
        yield f"Read again after each compaction: {', '.join(rereads)}."
    yield from risk_notes(run, other_estimates)


def risk_notes(run: ReplayedRun, other_estimates: Sequence[Totals]) -> Iterator[str]:
    totals = run.totals
    if any(other["stopped_agents"] > totals["stopped_agents"] for other in other_estimates):
        yield "Within the range of these estimates, the client would stop an agent for thrashing."
    if totals["compactions"] > run.study.recorded.totals["compactions"]:
        yield "A summary loses detail, and replay cannot tell whether answers stay as good."


def estimated_cost_note(totals: Totals, detail: str = "") -> Iterator[str]:
    if totals["estimated_requests"]:
        calls = words.plural(totals["estimated_requests"], "estimated summary call")
        yield f"* Includes {words.usd(totals['estimated_cost_usd'])} for {calls}{detail}."


def _sized(estimate: Estimate) -> str:
    about = [f"{estimate.low:,} to {estimate.high:,}"] if estimate.low != estimate.high else []
    if estimate.basis == "own":
        about.append(f"from {estimate.samples:,} of your own")
    return f"{estimate.likely:,} tokens" + (f" ({', '.join(about)})" if about else "")


def setting_notes(run: ReplayedRun, scenario: Scenario) -> list[str]:
    shown = _shown(run)
    notes = [
        *_unused_window_notes(shown, scenario),
        *claude_notes(run, shown, scenario),
        *run.study.replayer.recorded.notes(shown, scenario),
        *_model_notes(run, shown, scenario),
        *_cap_notes(run, scenario),
    ]
    was_stopped = run.study.recorded.totals["stopped_agents"]
    if was_stopped > run.totals["stopped_agents"]:
        note = (
            "The client stopped {} in the recording. "
            "The work left undone is unknown, and in neither figure."
        )
        notes.append(counted(note, was_stopped, "agent"))
    return list(dict.fromkeys(notes))


def _unused_window_notes(shown: Shown, scenario: Scenario) -> Iterator[str]:
    models = {canonical_id(policy.model) for _, policy in shown}
    for model in scenario.windows.keys() - models - {EVERY}:
        yield OfAll(f"No conversation shown uses {model}, so its window changes nothing.")


def _model_notes(run: ReplayedRun, shown: Shown, scenario: Scenario) -> Iterator[str]:
    study, book = run.study, run.study.book
    subjects = study.replayer.recorded.subjects.distinct
    rows, policy = study.trace.requests, run.replayed.policy
    for subject, new in shown:
        factor = study.replayer.tokenizer_factor(subject.model, new.model)
        if factor != 1:
            yield (
                f"{new.model} has another tokenizer, so token counts are scaled by an estimated "
                f"{factor:.2f}. Replay cannot tell whether it would work the same way."
            )
        is_defined = subject.agent_type in scenario.config.agents
        names_none = scenario.config.model(subject.agent_type) is None and not scenario.models
        if is_defined and names_none and new.model != subject.model:
            yield f"{subject.agent_type} names no model, so it inherits {new.model}."
    room = [
        new.window.context_tokens / study.replayer.tokenizer_factor(subject.model, new.model)
        if new.model != subject.model
        else np.inf
        for subject, new in zip(subjects, run.replayed.policies, strict=True)
    ]
    is_over = study.is_shown & (rows.prompt_tokens > np.array(room)[policy])
    over = study.trace.conversations_of(is_over)
    compacted = run.trace.conversations.ending[over] == Ending.FINISHED
    if compacted.any():
        model = book.model(run.replayed.policies[policy[is_over][0]].model).id
        note = (
            "As recorded, {} would not fit the "
            f"context of {model}. The replay compacts to make room, as the client would."
        )
        yield counted(note, int(compacted.sum()), "conversation")


def _cap_notes(run: ReplayedRun, scenario: Scenario) -> Iterator[str]:
    if scenario.max_tool_bytes is None:
        return
    if len(run.study.trace.tool_results):
        yield (
            "What the cap on tool output saves is an upper bound: the model may ask for the rest."
        )
    else:
        yield OfAll("These logs give no sizes of tool results, so a cap changes nothing here.")
