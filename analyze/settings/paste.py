"""Settings as the text to paste into the client's files."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ctxsim.analyze.output.page import Snippet
from ctxsim.analyze.settings.advisers import ClientAdviser
from ctxsim.analyze.settings.client_settings import lines_to_paste
from ctxsim.simulate.advice.knobs import Knob
from ctxsim.simulate.clients.claude.advice import Adviser, has_frontmatter
from ctxsim.simulate.clients.policy import Client
from ctxsim.simulate.scenario import EVERY, Scenario
from ctxsim.simulate.sizes import AUTO
from ctxsim.simulate.terms import MAIN


def snippets(settings: Mapping[str, Any], agents: Mapping[str, Any]) -> Iterator[Snippet]:
    if settings:
        yield Snippet("Merge into .claude/settings.json", _as_json(settings), "json")
    for agent_type, keys in agents.items():
        import yaml

        yield Snippet(
            f"Add to the frontmatter of the {agent_type} agent", yaml.safe_dump(keys), "yaml"
        )


def snippets_of(scenario: Scenario, adviser: Adviser | ClientAdviser) -> Iterator[Snippet]:
    """For its windows, percent, TTLs and idle compaction. One with no text is a caveat."""
    if isinstance(adviser, ClientAdviser):
        yield from client_snippets(adviser.client, adviser.settings_of(scenario))
        return
    subagents = sorted({subject.agent_type for subject, _ in adviser.shown.values()} - {MAIN})
    own_windows = dict(scenario.agent_windows)
    if EVERY in own_windows:
        own_windows = dict.fromkeys(subagents, own_windows.pop(EVERY)) | own_windows
    keyed = {"agent_windows": own_windows, "subagent_ttls_s": scenario.subagent_ttls_s}
    given: list[tuple[str, str | None, Any]] = [
        *(("windows", key, value) for key, value in scenario.windows.items()),
        *((field, key, v) for field, values in keyed.items() for key, v in values.items()),
        *((field, None, getattr(scenario, field)) for field in ("percent", "ttl_s", "idle_tokens")),
    ]
    fixed = {key for field, key, _ in given if field in keyed and key and not has_frontmatter(key)}
    paste = adviser.paste(
        {
            Knob("", field, key, (), ()): value
            for field, key, value in given
            if value not in (None, AUTO) and key not in fixed
        }
    )
    yield from snippets(paste.settings, paste.agents)
    for agent_type in sorted(fixed):
        yield Snippet(f"{agent_type} has no frontmatter to take a setting of its own.", "")


def client_snippets(client: Client, settings: Mapping[str, Any]) -> Iterator[Snippet]:
    """For a client other than Claude Code."""
    if settings:
        file, lines = client.settings_file, "\n".join(lines_to_paste(client, settings))
        place = f"the top of {file}" if file else "your shell's profile"
        yield Snippet(f"Add to {place}", lines, file.rpartition(".")[2] or "sh")


def _as_json(table: Mapping[str, Any], indent: str = "") -> str:
    """With each innermost table on one line."""
    if indent and not any(isinstance(value, dict) for value in table.values()):
        return json.dumps(table)
    inner = indent + "  "
    lines = [
        f"{inner}{json.dumps(key)}: {_as_json(v, inner) if isinstance(v, dict) else json.dumps(v)}"
        for key, v in table.items()
    ]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
