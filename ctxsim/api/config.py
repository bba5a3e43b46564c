import os
from pathlib import Path
from typing import Any, Unpack

from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.inputs.options import ConfigOptions, FilterOptions, as_list, checked, without
from ctxsim.analyze.inputs.paths import as_path
from ctxsim.analyze.inputs.values import chosen_client
from ctxsim.analyze.readers import NoTranscripts, claude
from ctxsim.analyze.results.config import Configuration
from ctxsim.analyze.settings.claude import audit as claude_audit
from ctxsim.analyze.settings.client_audit import ClientAudit, is_configured
from ctxsim.analyze.settings.client_settings import variables
from ctxsim.analyze.study import Study
from ctxsim.api.load import Source, loaded
from ctxsim.simulate.clients import ALL, CLIENTS, client_named, clients_of
from ctxsim.simulate.clients.audit import Audit
from ctxsim.simulate.clients.policy import Client
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.trace import Trace


def config(trace: Source = None, **options: Unpack[ConfigOptions]) -> Configuration:
    """Which settings are in force, and did they take effect in `trace`? By default, your own.

    >>> findings = ctxsim.config(env="CLAUDE_AUTOCOMPACT_PCT_OVERRIDE=0.8").to_dict()["findings"]
    >>> len(findings) > 0
    True
    """
    given = checked(options, ConfigOptions)
    project_dir = as_path(given.get("project_dir", ".")).resolve()
    if not project_dir.is_dir():
        raise InputError(f"--project-dir: {project_dir} is not a folder.")
    dataset = _loaded_or_empty(trace, given).filtered(given)
    clients = _clients(dataset, given, project_dir)
    audits = [_audit(client, dataset, given, project_dir) for client in clients]
    return Configuration(audits, given.get("strict", False))


def _clients(dataset: Dataset, given: dict[str, Any], project_dir: Path) -> list[Client]:
    """By default those whose logs are read, and with no PATH any other that has a setting."""
    if chosen := chosen_client(given.get("client")):
        return [client_named(name) for name in CLIENTS if chosen in (name, ALL)]
    environ, default = {**os.environ, **variables(given)}, client_named(CLIENTS[0])
    configured = [
        client
        for client in map(client_named, () if dataset.paths else CLIENTS[1:])
        if is_configured(client, project_dir, environ) or _own_files(client, given, ".toml")
    ]
    found = clients_of(dataset.trace)
    if not (found or configured) or (not found and _has_claude_folder()):
        found = [default]
    return found + [client for client in configured if client not in found]


def _has_claude_folder() -> bool:
    return any(folder.parent.is_dir() for folder in claude.default_folders(os.environ))


def _own_files(client: Client, given: dict[str, Any], suffix: str = "") -> list[Any]:
    """Of `--settings`: TOML is for a client that reads TOML, and all else for the others."""
    is_toml = client.settings_file.endswith(".toml")
    files = [f for f in as_list(given.get("settings")) if str(f).endswith(".toml") == is_toml]
    return [file for file in files if str(file).endswith(suffix) and client.settings_file]


def _audit(client: Client, dataset: Dataset, given: dict[str, Any], project_dir: Path) -> Audit:
    has_logs = client in clients_of(dataset.trace)
    own = dataset.of_client(client.name) if has_logs else Dataset.of(Trace.empty())
    options = without(given, FilterOptions)
    options["settings"] = _own_files(client, given)
    study = Study(own, options).replayable()
    if client.controls:
        return ClientAudit(client, options, study, project_dir, os.environ).audit()
    return claude_audit.audit(options, study, project_dir, os.environ)


def _loaded_or_empty(source: Source, given: dict[str, Any]) -> Dataset:
    try:
        return loaded(source, given)
    except NoTranscripts:
        if source:
            raise
        return Dataset.of(Trace.empty())
