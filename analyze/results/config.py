"""Which settings are in force, and whether they took effect."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from typing import Any

from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Bullets, Grid, Page
from ctxsim.analyze.output.records import Columns
from ctxsim.analyze.results.common.result import Result
from ctxsim.simulate.clients.audit import Audit, Rules, Source


class Configuration(Result):
    """`rules`, `findings` and `checks` are lists of records with the JSON's names."""

    def __init__(self, audits: Sequence[Audit], strict: bool = False) -> None:
        self.audits = audits
        self.rules = [rules for audit in audits for rules in audit.rules]
        self.findings = [finding for audit in audits for finding in audit.findings]
        self.checks = [check for audit in audits for check in audit.checks]
        self.exit_code = int(strict and bool(self.findings))

    @property
    def notes(self) -> list[str]:
        """With the findings, which the CSV has no place for."""
        return [*map(str, self.findings), *super().notes]

    def columns(self) -> Columns:
        names = [field.name for field in fields(Rules) if field.name != "sources"]
        return {name: [getattr(rules, name) for rules in self.rules] for name in names}

    def figures(self) -> dict[str, Any]:
        return {
            "findings": [asdict(finding) for finding in self.findings],
            "rows": [asdict(rules) for rules in self.rules],
            "checks": [asdict(check) for check in self.checks],
            "files": [file for audit in self.audits for file in dict.fromkeys(audit.files)],
        }

    def page(self) -> Page:
        blocks = [block for audit in self.audits for block in _blocks(audit)]
        notes = [note for audit in self.audits for note in audit.notes]
        return Page(self._answer(), blocks, notes)

    def _answer(self) -> str:
        main, count = self.rules[0], len(self.findings)
        compacts = "has no compaction trigger"
        if main.trigger_tokens is not None:
            compacts = f"compacts at {main.trigger_tokens:,} tokens"
        others = {"off": "caches nothing", "fades": "has a cache that fades"}
        caches = others.get(main.ttl, f"caches for {main.ttl}")
        found = f"{words.plural(count, 'finding')} below" if count else "no finding"
        return f"{self.audits[0].client}'s main conversation {compacts} and {caches}, with {found}."


def _blocks(audit: Audit) -> Iterator[Grid | Bullets]:
    header = ("Conversation", "Model", "Window", "Trigger", "TTL")
    yield Grid(header, list(map(_cells, audit.rules)), audit.client, text_columns=2)
    if audit.findings:
        yield Bullets("Findings", list(map(str, audit.findings)))
    if sources := list(_source_lines(audit.rules)):
        yield Bullets("Sources; all else is at its default", sources)
    if audit.checks:
        rows = [(c.agent_type, c.setting, c.status, c.evidence) for c in audit.checks]
        yield Grid(
            ("Conversation", "Setting", "Result", "Seen"),
            rows,
            "In transcripts, each by the rules for the model that it ran",
            4,
        )


def _cells(rules: Rules) -> tuple[str, ...]:
    trigger = "none" if rules.trigger_tokens is None else f"{rules.trigger_tokens:,}"
    return rules.agent_type, rules.model, f"{rules.window_tokens:,}", trigger, rules.ttl


def _source_lines(all_rules: Sequence[Rules]) -> Iterator[str]:
    """One line per setting, for all the conversations that get it from the same places."""
    users: dict[tuple[Source, ...], list[str]] = {}
    for rules in all_rules:
        for setting in dict.fromkeys(source.setting for source in rules.sources):
            sources = tuple(source for source in rules.sources if source.setting == setting)
            users.setdefault(sources, []).append(rules.agent_type)
    for sources, names in users.items():
        who = "all" if len(names) == len(all_rules) else ", ".join(names)
        won = ", ".join(_said(source) for source in sources if source.won)
        lost = ", ".join(_said(source) for source in sources if not source.won)
        outcome = f"{won} wins over {lost}" if won and lost else won or f"{lost} is not used"
        yield f"{sources[0].setting} of {who}: {outcome}."


def _said(source: Source) -> str:
    value = source.value
    if isinstance(value, bool):
        value = "on" if value else "off"
    place = source.name if source.source == source.name else f"{source.name}, {source.source}"
    return f"{words.setting(value)} ({place})"
