"""Replay a trace without what it shows, so that the prediction can be held against it."""

from copy import copy
from dataclasses import replace

import numpy as np

from ctxsim.simulate.columns import Flags, Labels
from ctxsim.simulate.lift.estimates import LEVELS, Estimates, Level, estimate
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.replay.engine import Engine
from ctxsim.simulate.replay.policies import Points
from ctxsim.simulate.replay.replayer import Replayed, Replayer
from ctxsim.simulate.scenario import Scenario
from ctxsim.simulate.steps.arrays import NEVER, Guesses
from ctxsim.simulate.trace import Trace

FOLDS = 20


def predict_cache(replayer: Replayer) -> Replayed:
    """From each prompt's size, start time and TTL alone. Rows stay one for one."""
    work = replayer.recorded.work
    blind = Replayer(_uncached(replayer.trace), replayer.book, replayer.assumptions)
    policies = [
        policy._replace(follows_recording=True, follows_idle=True)
        for policy in blind.policies(Scenario(caching=True))
    ]
    engine, estimates = blind.engine(policies)
    cache_rules = engine.cache_rules(policies)._replace(
        bills_writes=work.logs_writes.astype(np.int64),
        ttl_s=work.ttl_s,
        prefix_is_live=engine.prefixes.is_live(work.ttl_s),
    )
    context_rules = engine.context_rules(Points.of_one(policies), None)
    calls = engine.run(context_rules, cache_rules, estimates.guesses("likely"))
    return blind.replayed(policies, calls)


def predict_compactions(replayer: Replayer) -> dict[Level, Replayed]:
    """At each conversation's own window, with nothing learnt from its own compactions."""
    work = replayer.recorded.work
    compacted = has_compacted(work)
    policies = [p._replace(follows_recording=False) for p in replayer.policies(Scenario())]
    engine = _without_auto_compactions(replayer.engine(policies)[0])
    rules = engine.context_rules(Points.of_one(policies), None), engine.cache_rules(policies)
    fold = np.cumsum(compacted) % min(max(int(compacted.sum()), 1), FOLDS)
    folds = [
        estimate(work, replayer.assumptions, ~(compacted & (fold == held))[work.conversation])
        for held in range(int(fold.max(initial=0)) + 1)
    ]

    def guesses(level: Level) -> Guesses:
        return _each_from_its_fold(folds, fold, level)

    return {lvl: replayer.replayed(policies, engine.run(*rules, guesses(lvl))) for lvl in LEVELS}


def has_compacted(work: Work) -> Flags:
    """Per conversation: it compacted of its own accord, between two turns that the trace has."""
    return np.bincount(work.conversation[work.is_triggered], minlength=work.count) > 0


def _uncached(trace: Trace) -> Trace:
    rows, nothing = trace.requests, np.zeros(len(trace.requests), np.int64)
    rows = replace(
        rows,
        input_tokens=rows.prompt_tokens,
        cache_read_tokens=nothing,
        cache_write_5m_tokens=nothing,
        cache_write_1h_tokens=nothing,
        miss_cause=Labels.repeat("", len(rows)),
    )
    return replace(trace, requests=rows)


def _without_auto_compactions(engine: Engine) -> Engine:
    """None of them is ever due, so the turn after each has to call for its own."""
    work, blind = engine.work, copy(engine)
    is_hidden = work.is_triggered & (work.next_turn >= 0)
    blind.steps = engine.steps._replace(growth=np.where(is_hidden, -NEVER, engine.steps.growth))
    blind.threads = engine.threads._replace(trigger_at_most=np.zeros(work.count, np.int64))
    return blind


def _each_from_its_fold(folds: list[Estimates], fold: np.typing.ArrayLike, level: Level) -> Guesses:
    columns = zip(*(estimates.guesses(level) for estimates in folds), strict=True)
    return Guesses(*(np.choose(np.asarray(fold), choices) for choices in columns))
