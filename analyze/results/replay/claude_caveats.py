"""Where one of Claude Code's settings does not do what it seems to."""

from collections.abc import Iterator, Sequence

from ctxsim.analyze.output import words
from ctxsim.analyze.output.notes import OfAll
from ctxsim.analyze.study import ReplayedRun
from ctxsim.simulate.clients.claude.findings import findings
from ctxsim.simulate.clients.claude.recorded import Subject
from ctxsim.simulate.clients.policy import Policy
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.scenario import Scenario, most_specific
from ctxsim.simulate.sizes import AUTO
from ctxsim.simulate.terms import MAIN

Shown = list[tuple[Subject, Policy]]


def claude_notes(
    run: ReplayedRun, shown: Sequence[tuple[object, Policy]], scenario: Scenario
) -> Iterator[str]:
    yield from map(str, findings(scenario.config))
    if own := [(subject, policy) for subject, policy in shown if isinstance(subject, Subject)]:
        yield from _window_notes(own, scenario)
        yield from _cache_notes(own, scenario)
        yield from _default_notes(run, scenario)


def _window_notes(shown: Shown, scenario: Scenario) -> Iterator[str]:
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
