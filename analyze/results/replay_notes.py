"""What a replay estimated and assumed, and where a setting does not do what it seems to."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ctxsim.analyze.output import words
from ctxsim.analyze.output.notes import OfAll, counted
from ctxsim.analyze.study import ReplayedRun
from ctxsim.simulate.claude.findings import findings
from ctxsim.simulate.claude.policy import AS_RECORDED, Policy
from ctxsim.simulate.claude.recorded import Subject
from ctxsim.simulate.estimates import Estimate
from ctxsim.simulate.groups import group_max
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.scenario import EVERY, Scenario, most_specific
from ctxsim.simulate.sizes import AUTO
from ctxsim.simulate.totals import Totals
from ctxsim.simulate.trace import MAIN, Ending

ENDINGS = {"stopped_agents": Ending.THRASHED, "unfit_conversations": Ending.TOO_LONG}

Shown = list[tuple[Subject, Policy]]


def _shown(run: ReplayedRun) -> Shown:
    subjects = run.study.replayer.recorded.subjects[1]
    present = np.unique(run.replayed.policy[run.study.is_shown]).tolist()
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
        "default_window": defaults.window,
        "billing": defaults.billing,
    }


def estimate_notes(
    run: ReplayedRun, moves_compactions: bool, other_estimates: Sequence[Totals]
) -> Iterator[str]:
    estimates, totals = run.replayed.estimates, run.totals
    size = f", with new summaries of {_sized(estimates.summary)}" * moves_compactions
    yield from estimated_cost_note(totals, size)
    if moves_compactions:
        kinds = {subject.agent_type == MAIN for subject, _ in _shown(run)}
        rereads = [f"{_sized(estimates.main_reread)} in a main conversation"] * (True in kinds)
        rereads += [f"{_sized(estimates.subagent_reread)} in a subagent"] * (False in kinds)
        yield f"Read again after each compaction: {', '.join(rereads)}."
    if any(other["stopped_agents"] > totals["stopped_agents"] for other in other_estimates):
        yield "Within the range of these estimates, the client would stop an agent for thrashing."
    if totals["compactions"] > run.study.recorded.totals["compactions"]:
        yield "A summary loses detail, and replay cannot tell whether the answers stay as good."


def estimated_cost_note(totals: Totals, detail: str = "") -> Iterator[str]:
    if totals["estimated_requests"]:
        calls = words.plural(totals["estimated_requests"], "estimated summary call")
        yield f"* Includes {words.usd(totals['estimated_cost_usd'])} for {calls}{detail}."


def _sized(estimate: Estimate) -> str:
    about = [f"{estimate.low:,} to {estimate.high:,}"] * (estimate.low != estimate.high)
    about += [f"from {estimate.samples:,} of your own"] * (estimate.basis == "own")
    return f"{estimate.likely:,} tokens" + f" ({', '.join(about)})" * bool(about)


def setting_notes(run: ReplayedRun, scenario: Scenario) -> list[str]:
    shown = _shown(run)
    notes = [
        *map(str, findings(scenario.config)),
        *_window_notes(shown, scenario),
        *_model_notes(run, shown, scenario),
        *_cache_notes(shown, scenario),
        *_default_notes(run, scenario),
    ]
    was_stopped = run.study.recorded.totals["stopped_agents"]
    if was_stopped > run.totals["stopped_agents"]:
        note = (
            "The client stopped {} in the recording. "
            "The work left undone is unknown, and in neither figure."
        )
        notes.append(counted(note, was_stopped, "agent"))
    return list(dict.fromkeys(notes))


def _window_notes(shown: Shown, scenario: Scenario) -> Iterator[str]:
    models = {canonical_id(policy.model) for _, policy in shown}
    for model in scenario.windows.keys() - models - {EVERY}:
        yield OfAll(f"No conversation shown uses {model}, so its window changes nothing.")
    if scenario.agent_windows and all(subject.agent_type == MAIN for subject, _ in shown):
        yield OfAll("No subagent is shown, and --agent-window does not reach a main conversation.")
    capped, untriggered = set(), set()
    for subject, policy in shown:
        model, window = canonical_id(policy.model), policy.window
        given = most_specific(scenario.windows, model)
        own = most_specific(scenario.agent_windows, subject.agent_type)
        if isinstance(given, int) and given > window.context_tokens:
            capped.add(f"{model} ({words.tokens(window.context_tokens)})")
        if isinstance(own, int) and own > window.window_tokens and subject.agent_type != MAIN:
            yield (
                f"An agent's window only lowers the one it inherits, so {subject.agent_type} "
                f"stays at {words.tokens(window.window_tokens)}."
            )
        if scenario.percent and window.trigger_tokens is None:
            untriggered.add(model)
        if (
            scenario.percent
            and given is None
            and subject.session_window
            and not scenario.config.files
        ):
            yield "With no window given, the percent applies to the model's whole window."
        if given is not None and own is None and subject.own_window_is_proven:
            yield (
                f"{subject.agent_type} compacted earlier than its session, so it keeps a window "
                f"of its own. Change that with --agent-window {subject.agent_type}=SIZE."
            )
    if capped:
        yield f"The window is capped at the model's context on {words.listed(sorted(capped))}."
    if untriggered:
        yield f"The percent does nothing on {words.listed(sorted(untriggered))}: no trigger."


def _model_notes(run: ReplayedRun, shown: Shown, scenario: Scenario) -> Iterator[str]:
    study, book = run.study, run.study.book
    subjects = study.replayer.recorded.subjects[1]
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
    over = group_max(rows.conversation, is_over.astype(np.int64), len(study.trace.conversations))
    compacted = over * (run.trace.conversations.ending == Ending.FINISHED)
    if compacted.any():
        model = book.model(run.replayed.policies[policy[is_over][0]].model).id
        note = (
            "As recorded, {} would not fit the "
            f"context of {model}. The replay compacts to make room, as the client would."
        )
        yield counted(note, int(compacted.sum()), "conversation")


def _cache_notes(shown: Shown, scenario: Scenario) -> Iterator[str]:
    has_ttl = scenario.ttl_s or scenario.subagent_ttls_s
    if has_ttl and any(not (subject.was_cached or policy.ttl_s) for subject, policy in shown):
        yield (
            "A TTL changes nothing where the recording has caching off. "
            "To turn it on, add --settings '{}'."
        )
    if scenario.idle_tokens:
        yield (
            "Idle compaction needs the 1h TTL, and is replayed only for pauses that you came back "
            "from. A session left open for good would add a summary call."
        )


def _default_notes(run: ReplayedRun, scenario: Scenario) -> Iterator[str]:
    replayer = run.study.replayer
    given, defaults = replayer.assumptions, replayer.recorded.defaults
    if given.default_window is None and (scenario.is_whole or AUTO in scenario.windows.values()):
        yield f"Assumes a default window of {words.tokens(defaults.window)} (--default-window)."
    if given.billing is None and scenario.is_whole:
        ttl = "1h" if defaults.billing == "subscription" else "5m"
        yield f"Assumes {defaults.billing} billing, whose main TTL is {ttl} by default (--billing)."
