"""`config` for a client whose settings are a few `Control`s, checked against its logs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from ctxsim.analyze.inputs.options import as_list
from ctxsim.analyze.inputs.scenarios import scenario_from
from ctxsim.analyze.output import words
from ctxsim.analyze.readers import readers
from ctxsim.analyze.settings import client_settings
from ctxsim.analyze.study import Study
from ctxsim.simulate.clients.audit import Audit, Check, Finding, Rules, Source, Status
from ctxsim.simulate.clients.policy import Client, Control, Policy
from ctxsim.simulate.clients.snapshots import COUNT_ERROR, Logged, SnapshotRecording
from ctxsim.simulate.columns import Flags
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.scenario import EVERY, Scenario
from ctxsim.simulate.terms import FIVE_MINUTES_S, MAIN

_NEAR = 0.85


class _Place(NamedTuple):
    name: str
    kind: str  # as `Control.place`
    values: Mapping[str, Any]


def settings_files(client: Client, project_dir: Path, environ: Mapping[str, str]) -> list[Path]:
    """Those that exist: the user's, then the project's, which outranks it."""
    folder_of = getattr(readers()[client.name], "config_folder", None)
    if not (folder_of and client.settings_file):
        return []
    folders = dict.fromkeys([folder_of(environ), project_dir / f".{client.name}"])
    return [file for f in folders if (file := f / client.settings_file).is_file()]


def is_configured(client: Client, project_dir: Path, environ: Mapping[str, str]) -> bool:
    is_set = any(c.place == "variable" and c.key in environ for c in client.controls)
    return is_set or bool(settings_files(client, project_dir, environ))


@dataclass
class ClientAudit:
    client: Client
    options: Mapping[str, Any]
    study: Study
    """Of this client's logs alone."""
    project_dir: Path
    environ: Mapping[str, str]

    def audit(self) -> Audit:
        window, is_short = self._policy.window, self._policy.ttl_s == FIVE_MINUTES_S
        ttl = "5m" if is_short else "fades"
        sizes = (window.window_tokens, window.trigger_tokens)
        rules = Rules(self.client.name, MAIN, self._model, *sizes, ttl, ttl, self._sources)
        checks = list(self._checks())
        disobeyed = [
            Finding(
                "did-not-take-effect", self._won[c.setting].source, f"The logs show {c.evidence}."
            )
            for c in checks
            if c.status == "did not"
        ]
        return Audit(
            client=self.client.title,
            rules=[rules],
            findings=[*self._written_findings(), *self._effect_findings(), *disobeyed],
            checks=checks,
            files=[place.name for place in self._places if place.kind == "file"],
            notes=list(self._notes()),
        )

    @cached_property
    def _places(self) -> list[_Place]:
        """The last outranks the others."""
        files = settings_files(self.client, self.project_dir, self.environ)
        places = []
        for file in (*files, *as_list(self.options.get("settings"))):
            try:
                places.append(_Place(str(file), "file", client_settings.read_settings(file)))
            except InputError as error:
                if file not in files:
                    raise
                places.append(_Place(str(file), "unreadable", {"error": str(error)}))
        given = client_settings.variables(self.options)
        return [*places, _Place("", "variable", self.environ), _Place("--env", "variable", given)]

    def _written(self) -> Iterator[tuple[Control, str, Any]]:
        """Each value with its place, the winner first."""
        for control in self.client.controls:
            for place in reversed(self._places):
                if place.kind == control.place and control.key in place.values:
                    yield control, place.name or control.key, place.values[control.key]

    @cached_property
    def _sources(self) -> list[Source]:
        sources: list[Source] = []
        for control, place, written in self._written():
            if (value := client_settings.as_option(control, written)) is not None:
                is_first = all(source.setting != control.option for source in sources)
                sources.append(Source(control.option, value, control.key, place, is_first))
        return sources

    @cached_property
    def _won(self) -> dict[str, Source]:
        return {source.setting: source for source in self._sources if source.won}

    @cached_property
    def _latest(self) -> Flags:
        """The rows of the session that was active last."""
        rows, is_shown = self.study.trace.requests, self.study.is_shown
        session = self.study.trace.conversations.session.codes[rows.conversation]
        if not is_shown.any():
            return is_shown
        return np.asarray(is_shown & (session == session[np.argmax(rows.end_ms * is_shown)]))

    @cached_property
    def _model(self) -> str:
        rows, is_main = self.study.trace.requests, self.study.replayer.recorded.work.is_main
        logged = rows.model[self._latest & is_main].tolist()[-1:]
        chosen = self.options.get("model") or ("model" in self._won and self._won["model"].value)
        return canonical_id(str(chosen or next(iter(logged), self.client.usual_model)))

    @cached_property
    def _scenario(self) -> Scenario:
        study = self.study
        options = {name: source.value for name, source in self._won.items() if name != "model"}
        scenario = scenario_from(options, study.trace, study.book, study.is_shown, self.client)
        return replace(scenario, models={EVERY: self._model}, is_whole=True)

    @cached_property
    def _recording(self) -> SnapshotRecording:
        replayer = self.study.replayer
        recording = self.client.recording(replayer.recorded.work, replayer.assumptions)
        return cast(SnapshotRecording, recording)

    @cached_property
    def _policy(self) -> Policy:
        return self.client.policy_for(Logged(MAIN, "", ""), self._scenario, self._recording)

    def _written_findings(self) -> Iterator[Finding]:
        for control, source, written in self._written():
            if client_settings.as_option(control, written) is None:
                message = f"{control.key} must be {client_settings.expected(control)}."
                yield Finding("invalid-value", source, message)
        for place in self._places:
            if place.kind == "unreadable":
                cause = place.values["error"].removeprefix(f"{place.name}: ")
                yield Finding("unreadable-file", place.name, cause)
            keys = [
                c.key for c in self.client.controls if c.place == place.kind and c.unit != "model"
            ]
            for name, value in place.values.items():
                if name not in keys and (near := get_close_matches(name, keys, 1, _NEAR)):
                    message = f"{name} is no setting. Did you mean {near[0]}?"
                    yield Finding("misspelled", place.name or name, message)
                for table, key in _nested(name, value, keys):
                    message = (
                        f"{key} is under [{table}], where it does nothing. Move it to the top."
                    )
                    yield Finding("misplaced", place.name, message)

    def _effect_findings(self) -> Iterator[Finding]:
        policy, source = self._policy, next(iter(self._won.values()), None)
        for note in self._recording.setting_notes(policy, self._scenario):
            yield Finding("no-effect", source.source if source else self.client.title, note)
        line = self.study.book.long_context_above_tokens(self._model, self.client.name)
        if line and policy.trigger_tokens > line:
            room = self.client.room_for(line, policy.window)
            settings = client_settings.as_settings(self.client, room)
            yield Finding(
                "past-price-line",
                self._model,
                f"{self._model} compacts at {policy.trigger_tokens:,} tokens, but above {line:,} "
                "the whole request costs more. To stay under that, set "
                f"{'; '.join(client_settings.lines_to_paste(self.client, settings))}.",
            )

    def _checks(self) -> Iterator[Check]:
        if not self._latest.any():
            return
        for name in sorted(self._won.keys() & {"window", "compact_limit", "percent"}):
            status, evidence = (name == "window" and self._logged_window()) or self._trigger_seen()
            yield Check(self.client.name, MAIN, name, status, evidence)

    def _logged_window(self) -> tuple[Status, str] | None:
        logged = self.study.trace.requests.window_tokens[self._latest]
        if not logged.any():
            return None
        is_as_set = abs(logged[logged > 0][-1] - self._policy.window.window_tokens) <= 1
        return "took effect" if is_as_set else "did not", f"a window of {logged[logged > 0][-1]:,}"

    def _trigger_seen(self) -> tuple[Status, str]:
        counted, trigger = self._recording.counted_tokens, self._policy.trigger_tokens
        has_passed, compactions = self._recording.checked_rows()
        passed = counted[has_passed & self._latest].max(initial=0)
        compacted = counted[compactions[self._latest[compactions]]]
        if passed > (1 + COUNT_ERROR) * trigger:
            return "did not", f"no compaction at {words.tokens(passed)}"
        if not len(compacted):
            return "not reached yet", f"at most {words.tokens(passed)}"
        is_early = compacted[-1] < (1 - COUNT_ERROR) * trigger
        return (
            "did not" if is_early else "took effect",
            f"a compaction at {words.tokens(compacted[-1])}",
        )

    def _notes(self) -> Iterator[str]:
        title = self.client.title
        if self._latest.any():
            yield f"The checks of {title} use its latest session."
        else:
            yield f"No logs of {title} were found, so its settings are not checked."
        if not ("model" in self._won or "model" in self.options):
            yield f"Nothing sets the model of {title}, so this assumes {self._model} (--model)."
        for control in self.client.controls:
            if control.caveat and control.option in self._won:
                yield f"{control.key} {control.caveat}."


def _nested(table: str, value: Any, keys: list[str]) -> Iterator[tuple[str, str]]:
    """In TOML, a line added at the end of a file belongs to the last table above it."""
    if isinstance(value, dict) and table != "profiles":
        for name, inner in value.items():
            if name in keys:
                yield table, name
            yield from _nested(f"{table}.{name}", inner, keys)
