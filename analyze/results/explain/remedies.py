"""Settings that would have avoided cache misses. Each is replayed, and kept only if it does."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ctxsim.analyze.results.explain.diagnosis import Diagnosis
from ctxsim.analyze.study import ReplayedRun
from ctxsim.simulate.clients.claude.controls import BUILT_IN_TYPES
from ctxsim.simulate.clients.claude.sources import CLIENT
from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.diagnosis.misses import Miss, missed_tokens
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.models import LONG_CONTEXT_TOKENS
from ctxsim.simulate.scenario import EVERY, Scenario
from ctxsim.simulate.sizes import AUTO
from ctxsim.simulate.terms import HOUR_S, MAIN
from ctxsim.simulate.trace import Cause


@dataclass(frozen=True, eq=False)
class Remedy:
    setting: str
    """In the client's words."""
    flags: str
    """The same, for `ctxsim replay`."""
    rows: Ints
    """The recorded misses that it avoids."""
    change_usd: float | None
    """To all that is shown, side effects included. None if work is left undone or unpriced."""
    is_estimate: bool
    """It moves compactions, and what follows one is estimated."""


def remedies(recorded: Diagnosis) -> list[Remedy]:
    if recorded.run.study.replayer.has_several_clients:
        return []
    found = (*_longer_ttls(recorded), *_fewer_compactions(recorded))
    return [remedy for remedy in found if len(remedy.rows)]


def _suspects(recorded: Diagnosis, cause: Miss) -> Flags:
    """The settings tried here are Claude Code's."""
    is_claude = recorded.run.trace.conversations.client.equals(CLIENT)[recorded.rows.conversation]
    return np.asarray(recorded.is_shown_miss & is_claude & (recorded.misses.cause == cause))


def _longer_ttls(recorded: Diagnosis) -> Iterator[Remedy]:
    types = recorded.run.trace.conversations.agent_type[recorded.rows.conversation]
    expired = _suspects(recorded, Miss.EXPIRY)
    has_no_file = types.map(lambda name: name in BUILT_IN_TYPES - {MAIN}, np.bool_)
    if (expired & has_no_file).any():
        trial = _Trial(recorded, Scenario(subagent_ttls_s={EVERY: HOUR_S}))
        setting, flags = "subagentPromptCacheTtl 1h", "--subagent-ttl 1h"
        yield trial.remedy(setting, flags, expired & has_no_file, recorded.run.is_shown)
    if names := types[expired & ~has_no_file].present():
        # Agent types share no cache entry, so one replay serves them all.
        own_ttls_s = {name: HOUR_S for name in names if name != MAIN}
        trial = _Trial(recorded, Scenario(ttl_s=HOUR_S, subagent_ttls_s=own_ttls_s))
        for name in names:
            setting, flags = f"cacheTtl 1h for {name}", f"--subagent-ttl {name}=1h"
            if name == MAIN:
                setting, flags = "promptCacheTtl 1h", "--ttl 1h"
            yield trial.remedy(setting, flags, expired & types.equals(name), types.equals(name))


def _fewer_compactions(recorded: Diagnosis) -> Iterator[Remedy]:
    rebuilt = _suspects(recorded, Miss.COMPACTION)
    cause = recorded.rows.cause[recorded.work.previous]
    widest = Scenario(windows={EVERY: LONG_CONTEXT_TOKENS}, agent_windows={EVERY: AUTO})
    candidates = (
        (Cause.AUTO, "a 1M window", "--window 1M --agent-window auto", widest),
        (Cause.IDLE, "idleCompaction false", "--idle-compact off", Scenario(idle_tokens=0)),
    )
    for kind, setting, flags, scenario in candidates:
        if (suspects := rebuilt & (cause == kind)).any():
            yield _Trial(recorded, scenario).remedy(setting, flags, suspects, recorded.run.is_shown)


class _Trial:
    def __init__(self, recorded: Diagnosis, scenario: Scenario) -> None:
        self.recorded = recorded.run
        self.run: ReplayedRun = recorded.run.study.replay(scenario)
        source_row, count = self.run.source_row, len(recorded.rows)
        missed = missed_tokens(Work(self.run.trace, self.run.study.book))
        self.is_made = np.bincount(source_row, minlength=count) > 0
        self.still_misses = np.bincount(source_row, missed, count) > 0

    def remedy(self, setting: str, flags: str, suspects: Flags, is_affected: Flags) -> Remedy:
        group = np.where(is_affected & self.recorded.is_shown, 0, -1)
        before, after = (run.totals_of(run.columns(group, 1)) for run in (self.recorded, self.run))
        is_comparable = after["requests"] == before["requests"] > before["unpriced_requests"]
        change_usd = after["total_cost_usd"] - before["total_cost_usd"]
        rows = np.flatnonzero(suspects & self.is_made & ~self.still_misses)
        is_estimate = self.run.replayed.moves_compactions(self.recorded.trace, group == 0)
        return Remedy(setting, flags, rows, change_usd if is_comparable else None, is_estimate)
