"""Claude Code's settings files and agent definitions, read as the client reads them."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

from ctxsim.analyze.paths import as_path, content_of
from ctxsim.simulate.claude import controls
from ctxsim.simulate.claude.config import AgentDefinition, ClientConfig, SettingsFile
from ctxsim.simulate.errors import InputError

T = TypeVar("T")
D = TypeVar("D", SettingsFile, AgentDefinition)

MAX_JSON_BYTES = 100_000_000  # .claude.json grows with use
MAX_AGENT_BYTES = 2_000_000
_MANAGED_DIRS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}

_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}\n]')
# The client ends frontmatter at the first `---`, even one in the middle of a line.
_FRONTMATTER = re.compile(r"---[ \t]*\n(.*?)---", re.DOTALL)
_UNQUOTED_FIELD = re.compile(r"^([A-Za-z_-]+:)[ \t]+(.+)$", re.MULTILINE)
_DEEPEST_KEY = 3  # modelSettings.<model>.autoCompactWindow


class UnreadableFile(InputError):
    def __init__(self, place: str, cause: str) -> None:
        super().__init__(f"{place}: {cause}")
        self.place, self.cause = place, cause


def read_settings(path_or_inline_json: str | Path) -> SettingsFile:
    """What the client's `--settings` takes."""
    return _dated(_settings(*_json_source(path_or_inline_json, "--settings")), path_or_inline_json)


def read_agents(path: str | Path) -> dict[str, AgentDefinition]:
    """One agent's Markdown file, a folder of them, or the JSON of the client's `--agents`."""
    if not _is_inline(path):
        path = as_path(path)
        if path.is_dir():
            return _by_type(a for file in _agent_files(path) if (a := _agent(file, str(file))))
        if path.suffix.lower() != ".json":
            agent = _agent(path, str(path))
            if agent is None:
                raise UnreadableFile(f"{path}:1", "no frontmatter, so it defines no agent.")
            return _by_type([agent])
    agents = _json_agents(*_json_source(path, "--agents"))
    return {agent_type: _dated(agent, path) for agent_type, agent in agents.items()}


def parse_env(assignments: Iterable[str]) -> dict[str, str]:
    """`NAME=VALUE` texts. The last value of a name wins."""
    env = {}
    for number, assignment in enumerate(assignments, 1):
        name, equals, value = str(assignment).partition("=")
        if not (equals and name.strip().isidentifier()):
            # Not quoted, because it may be a secret.
            raise InputError(f"Variable {number} of --env is not of the form NAME=VALUE.")
        env[name.strip()] = value
    return env


def managed_dir(environ: Mapping[str, str]) -> Path:
    usual = _MANAGED_DIRS.get(sys.platform, "/etc/claude-code")
    return Path(environ.get("CTXSIM_MANAGED_DIR") or usual)


def discover(
    home: Path,
    project_dir: Path,
    environ: Mapping[str, str],
    managed_dir: Path,
    resolve_alias: Callable[[str], str] = str,
    given: ClientConfig | None = None,
) -> ClientConfig:
    """What a client started in `project_dir` would load, with the files `given` as its flags."""
    search = _Search(home.absolute(), project_dir.absolute(), environ)
    files = search.all_settings(managed_dir, given.files if given else ())
    managed_agents = search.agents(_agent_files(managed_dir / ".claude" / "agents"))
    own_agents = search.agents(_agent_paths(search.project_dir, search.user_dir, search.home))
    return ClientConfig(
        files=files,
        env=dict(environ),
        agents=_by_type([*managed_agents, *(given.agents.values() if given else ()), *own_agents]),
        resolve_alias=resolve_alias,
        unreadable=tuple(search.unreadable),
    )


def discover_settings(
    home: Path, project_dir: Path, environ: Mapping[str, str], resolve_alias: Callable[[str], str]
) -> ClientConfig:
    """The same without the agents, which take longer to read."""
    search = _Search(home.absolute(), project_dir.absolute(), environ)
    files = search.all_settings(managed_dir(environ))
    return ClientConfig(files, dict(environ), resolve_alias=resolve_alias)


class _Search:
    """Reads the files that are there. Those that the client would drop go into `unreadable`."""

    def __init__(self, home: Path, project_dir: Path, environ: Mapping[str, str]) -> None:
        self.home, self.project_dir = home, project_dir
        moved_dir = environ.get("CLAUDE_CONFIG_DIR")
        self.user_dir = Path(moved_dir).absolute() if moved_dir else home / ".claude"
        self.state_dir = self.user_dir if moved_dir else home
        self.unreadable: list[tuple[str, str]] = []

    def all_settings(
        self, managed_dir: Path, given: Iterable[SettingsFile] = ()
    ) -> tuple[SettingsFile, ...]:
        """Highest first."""
        return (
            *self._each(_managed_paths(managed_dir), _scope_file),
            *given,
            *self._each(_settings_paths(self.project_dir, self.user_dir), _scope_file),
            *self._each(self.state_dir.glob(".claude.json"), _state_file),
        )

    def agents(self, paths: Iterable[Path]) -> list[AgentDefinition]:
        return [agent for agent in self._each(paths, _agent) if agent]

    def _each(self, paths: Iterable[Path], read: Callable[[Path, str], T]) -> Iterator[T]:
        for path in paths:
            if os.path.exists(path) and path.is_fifo():  # noqa: PTH110
                continue  # nobody would write to it
            try:
                yield read(path, self._name_of(path))
            except UnreadableFile as error:
                self.unreadable.append((error.place, error.cause))

    def _name_of(self, path: Path) -> str:
        if path.is_relative_to(self.project_dir / ".claude"):
            return str(path.relative_to(self.project_dir))
        return str("~" / path.relative_to(self.home) if path.is_relative_to(self.home) else path)


def _repository_root(project_dir: Path) -> Path | None:
    return next((d for d in (project_dir, *project_dir.parents) if any(d.glob(".git"))), None)


def _managed_paths(managed_dir: Path) -> list[Path]:
    """Highest first."""
    parts = sorted(managed_dir.glob("managed-settings.d/[!.]*.json"), reverse=True)
    return [*parts, *managed_dir.glob("managed-settings.json")]


def _settings_paths(project_dir: Path, user_dir: Path) -> list[Path]:
    """Highest first."""
    paths = [
        *(_repository_root(project_dir) or project_dir).glob(".claude/settings.local.json"),
        *project_dir.glob(".claude/settings.local.json"),
        *project_dir.glob(".claude/settings.json"),
        *user_dir.glob("settings.json"),
    ]
    return list(dict.fromkeys(paths))


def _agent_paths(project_dir: Path, user_dir: Path, home: Path) -> list[Path]:
    """Highest first. The client looks in each folder up to the repository's root, or to home."""
    root = _repository_root(project_dir)
    stops = (home, *(root.parents if root else ()))
    upward = takewhile(lambda folder: folder not in stops, (project_dir, *project_dir.parents))
    scopes = [*(folder / ".claude" for folder in upward), user_dir]
    return list(dict.fromkeys(path for scope in scopes for path in _agent_files(scope / "agents")))


def _agent_files(folder: Path) -> list[Path]:
    """Highest first. A linked folder is followed one step, which `rglob` alone would not do."""
    paths = {*folder.glob("*.md"), *(p for sub in folder.glob("*/") for p in sub.rglob("*.md"))}
    return sorted((path for path in paths if path.is_file()), reverse=True)


def _dated(document: D, source: str | Path) -> D:
    if _is_inline(source):
        return document
    return replace(document, modified_ms=as_path(source).stat().st_mtime_ns // 10**6)


def _read(path: Path, name: str, max_bytes: int) -> bytes:
    try:
        return content_of(path, max_bytes)
    except OSError as error:
        raise UnreadableFile(name, f"{error.strerror}.") from None


def _is_inline(source: str | Path) -> bool:
    return isinstance(source, str) and source.lstrip().startswith("{")


def _json_source(source: str | Path, flag: str) -> tuple[str, str]:
    """The name and the text of a file, or of JSON given in its place."""
    if _is_inline(source):
        return flag, str(source)
    return str(source), _json_text(as_path(source), str(source))


def _json_text(path: Path, name: str) -> str:
    data = _read(path, name, MAX_JSON_BYTES)
    return data.decode(json.detect_encoding(data), errors="replace")


def _settings(name: str, text: str) -> SettingsFile:
    consequence = "Claude Code loads nothing from it."
    try:
        values = json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise UnreadableFile(
            f"{name}:{error.lineno}",
            f"not valid JSON at column {error.colno} ({error.msg}). {consequence} "
            "Comments and trailing commas are not allowed.",
        ) from None
    except (ValueError, RecursionError):
        raise UnreadableFile(name, "holds a number too long or nesting too deep.") from None
    if not isinstance(values, dict):
        raise UnreadableFile(f"{name}:1", f"not a JSON object, {{...}}. {consequence}")
    return SettingsFile(name, values, _json_lines(text))


def _scope_file(path: Path, name: str) -> SettingsFile:
    """The client rewrites the local file for each permission, so its date alone says nothing."""
    file = _settings(name, _json_text(path, name))
    is_only_permissions = path.name.endswith(".local.json") and file.values.keys() == {
        "permissions"
    }
    return file if is_only_permissions else _dated(file, path)


def _state_file(path: Path, name: str) -> SettingsFile:
    """The two settings that the client also takes from `.claude.json`, under all other files."""
    file = _settings(name, _json_text(path, name))
    keys = (controls.AUTO_COMPACT.name, controls.ENV_BLOCK.name)
    return replace(file, values={key: file.values[key] for key in keys if key in file.values})


def _json_lines(text: str) -> dict[str, int]:
    """The line of each key in valid JSON, by dotted path."""
    lines: dict[str, int] = {}
    path: list[str] = []
    line = 1
    for token in _JSON_TOKEN.finditer(text):
        if token[0] == "{":
            path.append("")
        elif token[0] == "}":
            path.pop()
        elif token[2] and len(path) <= _DEEPEST_KEY:
            path[-1] = json.loads(token[1])
            lines[".".join(path)] = line
        line += token[0].count("\n")
    return lines


def _json_agents(name: str, text: str) -> dict[str, AgentDefinition]:
    file = _settings(name, text)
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


def _agent(path: Path, name: str) -> AgentDefinition | None:
    """None for Markdown that does not try to define an agent, such as a README."""
    data = _read(path, name, MAX_AGENT_BYTES)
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
    return _dated(AgentDefinition(values["name"], name, values, lines), path)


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


def _by_type(highest_first: Iterable[AgentDefinition]) -> dict[str, AgentDefinition]:
    agents: dict[str, AgentDefinition] = {}
    for agent in highest_first:
        winner = agents.setdefault(agent.agent_type, agent)
        if winner is not agent:
            agents[agent.agent_type] = replace(winner, beaten=(*winner.beaten, agent.name))
    return dict(sorted(agents.items()))
