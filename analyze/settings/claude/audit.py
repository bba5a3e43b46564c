"""Claude Code's side of `config`: its files and variables, checked against its transcripts."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from ctxsim.analyze.inputs.paths import home_of
from ctxsim.analyze.inputs.scenarios import client_config
from ctxsim.analyze.inputs.values import option
from ctxsim.analyze.output import words
from ctxsim.analyze.settings.claude.discovery import discover, managed_dir
from ctxsim.analyze.study import Study
from ctxsim.simulate.clients.audit import Audit, Rules
from ctxsim.simulate.clients.claude.config import ClientConfig
from ctxsim.simulate.clients.claude.effects import Effects
from ctxsim.simulate.clients.claude.findings import findings
from ctxsim.simulate.clients.claude.model_findings import model_findings
from ctxsim.simulate.clients.claude.recorded import Recorded
from ctxsim.simulate.clients.claude.resolve import in_force, models_in_use
from ctxsim.simulate.clients.claude.sources import CLIENT, rules_of
from ctxsim.simulate.clients.policy import Defaults
from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.groups import group_max
from ctxsim.simulate.models import is_extended, with_suffix
from ctxsim.simulate.price_book import PriceBook
from ctxsim.simulate.sizes import parse_window
from ctxsim.simulate.terms import MAIN

RECENT_SESSIONS = 20
OTHER_SUBAGENTS = "other subagents"


def audit(
    options: Mapping[str, Any], study: Study, project_dir: Path, environ: Mapping[str, str]
) -> Audit:
    config = _config(options, study.book, project_dir, environ)
    recent, is_from_elsewhere = _recent(study, project_dir)
    recorded = cast(Recorded, study.replayer.recorded)
    effects = Effects(config, recorded, recent)
    spellings = models_in_use(config, effects.models)
    disobeyed = [finding for _, finding in effects.outcomes if finding and not is_from_elsewhere]
    others = {OTHER_SUBAGENTS: config.subagent_model(OTHER_SUBAGENTS, spellings[MAIN])}
    rules = [
        _rules(config, study.book, recorded.defaults, agent_type, spelling)
        for agent_type, spelling in (spellings | others).items()
    ]
    order = list(spellings)
    checks = sorted((c for c, _ in effects.outcomes), key=lambda c: order.index(c.agent_type))
    return Audit(
        client="Claude Code",
        rules=rules,
        findings=[*findings(config), *model_findings(config, study.book, spellings), *disobeyed],
        checks=checks,
        files=[document.name for document in (*config.files, *config.agents.values())],
        notes=[
            *_evidence_notes(study, recent, is_from_elsewhere),
            *_assumption_notes(options, config, recorded.defaults, rules[0]),
        ],
    )


def _config(
    options: Mapping[str, Any], book: PriceBook, project_dir: Path, environ: Mapping[str, str]
) -> ClientConfig:
    option(options, "autocompact", parse_window)
    given = client_config(options, book)
    found = discover(
        home_of(environ),
        project_dir,
        {**environ, **given.env},
        managed_dir(environ),
        book.resolve_alias,
        given,
    )
    return replace(
        found,
        flag_window=option(options, "autocompact", str),
        flag_model=option(options, "model", lambda name: str(name).strip()),
    )


def _rules(
    config: ClientConfig, book: PriceBook, defaults: Defaults, agent_type: str, spelling: str
) -> Rules:
    model = book.model(config.model_id(spelling))
    rules = in_force(
        config,
        model,
        agent_type,
        extended=is_extended(spelling),
        billing=defaults.billing,
        default_window=defaults.window,
    )
    name = with_suffix(model.id, is_extended(spelling))
    return rules_of(agent_type, name, rules, config.model(agent_type))


def _recent(study: Study, project_dir: Path) -> tuple[Ints, bool]:
    """The conversations of the latest sessions, and whether they are other projects' only."""
    table, rows = study.trace.conversations, study.trace.requests
    is_shown = study.is_shown & table.client.equals(CLIENT)[rows.conversation]
    is_here: Flags = table.directory.map(lambda name: Path(name) == project_dir, np.bool_)
    session = table.session.codes.astype(np.int64)
    is_here = np.isin(session, session[is_here & table.is_main])[rows.conversation] & is_shown
    is_from_elsewhere = not (study.dataset.paths or is_here.any())
    if not (study.dataset.paths or is_from_elsewhere):
        is_shown = is_here
    shown = rows.conversation[is_shown]
    ended_ms = group_max(session[shown], rows.end_ms[is_shown], len(table.session.values), -1)
    latest = np.argsort(ended_ms, kind="stable")[-RECENT_SESSIONS:]
    return np.unique(shown[np.isin(session[shown], latest)]), is_from_elsewhere


def _evidence_notes(study: Study, recent: Ints, is_from_elsewhere: bool) -> Iterator[str]:
    sessions = len(study.trace.conversations.session[recent].present())
    if not sessions:
        yield "No transcripts were found, so nothing shows whether these settings took effect."
    elif is_from_elsewhere:
        yield (
            f"No session ran in this folder, so the checks use {words.plural(sessions, 'session')} "
            "of other projects, which may have settings of their own."
        )
    else:
        yield f"The checks use {words.plural(sessions, 'recent session')}."


def _assumption_notes(
    options: Mapping[str, Any], config: ClientConfig, defaults: Defaults, main: Rules
) -> Iterator[str]:
    is_set = {source.setting for source in main.sources if source.won}
    if config.model(MAIN) is None:
        yield f"Nothing sets the model, so this assumes {main.model} (--model)."
    if not (is_set & {"window", "percent"} or "default_window" in options):
        yield f"Assumes a default window of {words.tokens(defaults.window)} (--default-window)."
    if not (is_set & {"ttl", "caching"} or "billing" in options):
        yield f"Assumes {defaults.billing} billing, whose main TTL is {main.ttl} (--billing)."
