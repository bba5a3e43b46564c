"""Which settings files and agents Claude Code would load, and in what order."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from ctxsim.analyze.settings.claude.agent_files import agent_files, by_type, read_agent
from ctxsim.analyze.settings.claude.settings_files import (
    UnreadableFile,
    read_scope_file,
    read_state_file,
)
from ctxsim.simulate.clients.claude.config import AgentDefinition, ClientConfig, SettingsFile

T = TypeVar("T")
_MANAGED_DIRS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}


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
    managed_agents = search.agents(agent_files(managed_dir / ".claude" / "agents"))
    own_agents = search.agents(_agent_paths(search.project_dir, search.user_dir, search.home))
    return ClientConfig(
        files=files,
        env=dict(environ),
        agents=by_type([*managed_agents, *(given.agents.values() if given else ()), *own_agents]),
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
            *self._each(_managed_paths(managed_dir), read_scope_file),
            *given,
            *self._each(_settings_paths(self.project_dir, self.user_dir), read_scope_file),
            *self._each(self.state_dir.glob(".claude.json"), read_state_file),
        )

    def agents(self, paths: Iterable[Path]) -> list[AgentDefinition]:
        return [agent for agent in self._each(paths, read_agent) if agent]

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
    return list(dict.fromkeys(path for scope in scopes for path in agent_files(scope / "agents")))
