"""Claude Code's agent definitions, read as the client reads them."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ctxsim.analyze.inputs.paths import as_path
from ctxsim.analyze.settings.claude.settings_files import (
    UnreadableFile,
    dated,
    is_inline,
    json_source,
    parse_settings,
    read_bytes,
)
from ctxsim.simulate.clients.claude import controls
from ctxsim.simulate.clients.claude.config import AgentDefinition

MAX_AGENT_BYTES = 2_000_000
# The client ends frontmatter at the first `---`, even one in the middle of a line.
_FRONTMATTER = re.compile(r"---[ \t]*\n(.*?)---", re.DOTALL)
_UNQUOTED_FIELD = re.compile(r"^([A-Za-z_-]+:)[ \t]+(.+)$", re.MULTILINE)


def read_agents(path: str | Path) -> dict[str, AgentDefinition]:
    """One agent's Markdown file, a folder of them, or the JSON of the client's `--agents`."""
    if not is_inline(path):
        path = as_path(path)
        if path.is_dir():
            return by_type(a for file in agent_files(path) if (a := read_agent(file, str(file))))
        if path.suffix.lower() != ".json":
            agent = read_agent(path, str(path))
            if agent is None:
                raise UnreadableFile(f"{path}:1", "no frontmatter, so it defines no agent.")
            return by_type([agent])
    agents = _json_agents(*json_source(path, "--agents"))
    return {agent_type: dated(agent, path) for agent_type, agent in agents.items()}


def agent_files(folder: Path) -> list[Path]:
    """Highest first. A linked folder is followed one step, which `rglob` alone would not do."""
    paths = {*folder.glob("*.md"), *(p for sub in folder.glob("*/") for p in sub.rglob("*.md"))}
    return sorted((path for path in paths if path.is_file()), reverse=True)


def by_type(highest_first: Iterable[AgentDefinition]) -> dict[str, AgentDefinition]:
    agents: dict[str, AgentDefinition] = {}
    for agent in highest_first:
        winner = agents.setdefault(agent.agent_type, agent)
        if winner is not agent:
            agents[agent.agent_type] = replace(winner, beaten=(*winner.beaten, agent.name))
    return dict(sorted(agents.items()))


def read_agent(path: Path, name: str) -> AgentDefinition | None:
    """None for Markdown that does not try to define an agent, such as a README."""
    data = read_bytes(path, name, MAX_AGENT_BYTES)
    text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    frontmatter = _FRONTMATTER.match(text)
    if frontmatter is None:
        if re.match(r"[\s\ufffd]*---\s+[\w-]+:", text.replace("\0", "")):
            raise _not_loaded(name, 1, "frontmatter must be UTF-8, from --- on line 1 to ---")
        return None
    values, lines = _fields(frontmatter[1], name)
    for key in ("name", "description"):
        if not (isinstance(values.get(key), str) and values[key]):
            raise _not_loaded(name, lines.get(key, 1), f"the frontmatter gives no {key}")
    return dated(AgentDefinition(values["name"], name, values, lines), path)


def _json_agents(name: str, text: str) -> dict[str, AgentDefinition]:
    file = parse_settings(name, text)
    agents = {}
    for agent_type, entry in file.entries().items():
        if not isinstance(entry.raw, dict):
            raise UnreadableFile(entry.source, 'expected agents, as in {"doc-reader": {...}}.')
        window = file.entries(agent_type).get(controls.AGENT_WINDOW.name)
        form = controls.WINDOW_SETTING.form  # stricter here than in frontmatter
        if window and form.read(window.raw) is None:
            raise UnreadableFile(
                window.source,
                f"autoCompactWindow must be {form.expected}, or Claude Code refuses to start.",
            )
        own_keys = (key for key in file.lines if key.startswith(f"{agent_type}."))
        lines = {key.removeprefix(f"{agent_type}."): file.lines[key] for key in own_keys}
        agents[agent_type] = AgentDefinition(agent_type, name, entry.raw, lines)
    return agents


def _not_loaded(name: str, line: int, cause: str) -> UnreadableFile:
    return UnreadableFile(f"{name}:{line}", f"{cause}. Claude Code does not load this agent.")


def _fields(frontmatter: str, name: str) -> tuple[dict[str, Any], dict[str, int]]:
    """Values and their lines. Like the client, it has a second try at what is not strict YAML."""
    import yaml

    # The client puts up with tabs and control characters, and PyYAML does not.
    frontmatter = yaml.BaseLoader.NON_PRINTABLE.sub(" ", frontmatter.expandtabs(2))
    for text in (frontmatter, _repaired(frontmatter)):
        try:
            # Every value stays text, since PyYAML's types are not those of the client's YAML 1.2.
            loader = yaml.BaseLoader(f"\n{text}")
            node = loader.get_single_node()
            if not isinstance(node, yaml.MappingNode):
                return {}, {}
            return loader.construct_document(node), dict(_yaml_lines(node))
        except (yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
    raise _not_loaded(name, mark.line + 1 if mark else 1, "the frontmatter is not valid YAML")


def _repaired(frontmatter: str) -> str:
    """With quotes around top-level values that would upset YAML."""

    def quoted(field: re.Match[str]) -> str:
        key, value = field[1], field[2].rstrip()
        is_quoted = value[:1] in "\"'" and value[:1] == value[-1:]
        is_upsetting = re.search(r"[{}\[\]*&#!|>%@`]|: ", value)
        return f"{key} {json.dumps(value)}" if is_upsetting and not is_quoted else field[0]

    return _UNQUOTED_FIELD.sub(quoted, frontmatter)


def _yaml_lines(mapping: Any, prefix: str = "") -> Iterator[tuple[str, int]]:
    for key, value in mapping.value:
        yield f"{prefix}{key.value}", key.start_mark.line + 1
        if value.id == "mapping" and not prefix:
            yield from _yaml_lines(value, f"{key.value}.")
