import os
from pathlib import Path
from typing import Any, Unpack

from ctxsim.analyze import claude_audit
from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.options import ConfigOptions, checked
from ctxsim.analyze.readers import NoTranscripts
from ctxsim.analyze.results.config import Configuration
from ctxsim.analyze.study import Study
from ctxsim.api.load import Source, loaded
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.trace import Trace

_AUDITS = (claude_audit.audit,)


def config(trace: Source = None, **options: Unpack[ConfigOptions]) -> Configuration:
    """Which settings are in force, and did they take effect in `trace`? By default, your own.

    >>> findings = ctxsim.config(env="CLAUDE_AUTOCOMPACT_PCT_OVERRIDE=0.8").to_dict()["findings"]
    >>> len(findings) > 0
    True
    """
    given = checked(options, ConfigOptions)
    project_dir = Path(given.get("project_dir", ".")).expanduser().resolve()
    if not project_dir.is_dir():
        raise InputError(f"--project-dir: {project_dir} is not a folder.")
    study = Study(_loaded_or_empty(trace, given), given).replayable()
    audits = [audit(given, study, project_dir, os.environ) for audit in _AUDITS]
    return Configuration(audits, given.get("strict", False))


def _loaded_or_empty(source: Source, given: dict[str, Any]) -> Dataset:
    try:
        return loaded(source, given)
    except NoTranscripts:
        if source:
            raise
        return Dataset.of(Trace.empty())
