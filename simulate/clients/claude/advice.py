"""Which of Claude Code's settings to search, and how a choice of them is written for the client."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ctxsim.simulate.advice.knobs import Choices, Knob, Paste, Reach
from ctxsim.simulate.clients.claude import controls
from ctxsim.simulate.clients.claude.config import IDLE_COMPACT_TOKENS, Choice
from ctxsim.simulate.clients.claude.recorded import Recorded, Subject
from ctxsim.simulate.clients.policy import AS_RECORDED, Policy
from ctxsim.simulate.columns import Flags
from ctxsim.simulate.models import canonical_id, version_number
from ctxsim.simulate.scenario import EVERY, Scenario, most_specific
from ctxsim.simulate.terms import FIVE_MINUTES_S, HOUR_S, MAIN
from ctxsim.simulate.totals import LARGE_PROMPT_TOKENS
from ctxsim.simulate.trace import Cause

CLIFF_WINDOW_TOKENS = 133_000
"""The largest window whose trigger is not above 100,000."""

WINDOWS = (
    *(1_000 * k for k in (100, 110, 120, 125, 130, 140, 150, 160, 175)),
    CLIFF_WINDOW_TOKENS,
    *range(200_000, 400_000, 25_000),
    *range(400_000, 600_000, 50_000),
    *range(600_000, 1_000_001, 100_000),
)
PERCENTS = (80, 70, 60, 50, 40, 30, 20, 10)
IDLE_SIZES = (0, 400_000, 300_000, 200_000, 150_000, 100_000)
TTLS_S = (FIVE_MINUTES_S, HOUR_S)

_FIRST_VERSION = {"windows": "2.1.288", "agent_windows": "2.1.296", "ttl_s": "2.1.242"}
_FIRST_VERSION |= {"subagent_ttls_s": "2.1.248", "idle_tokens": "2.1.290"}
_SIZE_CONTROLS: dict[str, controls.Control[Any]] = {
    "windows": controls.MODEL_WINDOW,
    "agent_windows": controls.AGENT_WINDOW,
    "percent": controls.PERCENT,
}


def has_frontmatter(agent_type: str) -> bool:
    """That the user can edit. A plugin's agent, `plugin:name`, is overwritten on update."""
    return agent_type not in controls.BUILT_IN_TYPES and ":" not in agent_type


class Adviser:
    """For the rows that are shown. `policies` are those of `base`, whose own settings stay."""

    def __init__(
        self, recorded: Recorded, is_shown: Flags, base: Scenario, policies: Sequence[Policy]
    ) -> None:
        self.work, self.base, self.is_shown = recorded.work, base, is_shown
        self.subject, subjects = recorded.subjects
        self.shown = {i: (subjects[i], policies[i]) for i in np.unique(self.subject[is_shown])}

    def knobs(self, min_window: int | None = None) -> list[Knob]:
        windows = sorted({w for w in (*WINDOWS, min_window) if w and w >= (min_window or 0)})
        knobs = [*self._agent_windows(windows), *self._model_windows(windows), *self._ttls()]
        # Windows give every trigger from 67,000 up, so a percent serves only to go lower still.
        # It is a share of the window, so it is unsafe where we have had to guess that.
        base = self.base
        is_given = base.percent or base.config.percent() or base.windows or base.agent_windows
        if not (min_window or is_given or self._was_limited):
            knobs.append(Knob("percent", "percent", None, PERCENTS, (), Reach.BROAD))
        if any(policy.ttl_s == 0 for _, policy in self.shown.values()):
            knobs.append(Knob("prompt caching", "caching", None, (True,), (False,), Reach.UNSURE))
        return [knob for knob in (*knobs, *self._idle()) if knob.values]

    @property
    def _was_limited(self) -> bool:
        """Some setting made a conversation compact early. The log does not show which."""
        return any(s.session_window or s.own_window for s, _ in self.shown.values())

    def _grouped(
        self, name_of: Callable[[Subject, Policy], str]
    ) -> dict[str, list[tuple[Subject, Policy]]]:
        groups = defaultdict(list)
        for subject, policy in self.shown.values():
            groups[name_of(subject, policy)].append((subject, policy))
        return dict(sorted(groups.items()))

    def _agent_windows(self, windows: Sequence[int]) -> Iterator[Knob]:
        for name, members in self._grouped(lambda subject, _: subject.agent_type).items():
            if has_frontmatter(name) and most_specific(self.base.agent_windows, name) is None:
                yield _window_knob(name, "agent_windows", windows, members)

    def _model_windows(self, windows: Sequence[int]) -> Iterator[Knob]:
        """Not where frontmatter does the same, unless the window that it inherits holds it down."""
        for model, members in self._grouped(lambda _, p: canonical_id(p.model)).items():
            is_needed = any(
                s.session_window or not has_frontmatter(s.agent_type) for s, _ in members
            )
            is_given = most_specific(self.base.windows, model) is not None
            if is_needed and not is_given and not _outranks(self.base.config.session_window(model)):
                yield _window_knob(model, "windows", windows, members)

    def _ttls(self) -> Iterator[Knob]:
        base, types = self.base, self._grouped(lambda subject, _: subject.agent_type)
        if MAIN in types and not (base.ttl_s or _outranks(base.config.ttl_seconds(MAIN))):
            yield Knob("main TTL", "ttl_s", None, TTLS_S, self._ttls_now([MAIN]))
        if base.subagent_ttls_s or _outranks(base.config.ttl_seconds(None)):
            return
        # The setting for all subagents beats frontmatter, so it alone is sure to shorten a TTL.
        for name, members in types.items():
            is_set = base.config.ttl_seconds(None) or any(s.other_bucket_is_1h for s, _ in members)
            if has_frontmatter(name) and not is_set:
                yield Knob(
                    f"{name} TTL", "subagent_ttls_s", name, (HOUR_S,), self._ttls_now([name])
                )
        now = self._ttls_now(types.keys() - {MAIN})
        yield Knob("subagent TTL", "subagent_ttls_s", EVERY, TTLS_S, now, Reach.BROAD)

    def _ttls_now(self, agent_types: Iterable[str]) -> list[int]:
        found: set[int] = set()
        for index, (subject, policy) in self.shown.items():
            if subject.agent_type in agent_types:
                turns = self.is_shown & self.work.is_turn & (self.subject == index)
                as_recorded = np.unique(self.work.ttl_s[turns]).tolist()
                found.update(as_recorded if policy.ttl_s == AS_RECORDED else [policy.ttl_s])
        return sorted(found)

    def _idle(self) -> Iterator[Knob]:
        """The client's maker switches it on remotely, and `claude -p` never does it."""
        if self.base.idle_tokens is None and not self.base.config.idle_compact_tokens():
            was_seen = bool((self.work.rows.cause == Cause.IDLE).any())
            now, reach = ((IDLE_COMPACT_TOKENS,), Reach.BROAD) if was_seen else ((), Reach.UNSURE)
            yield Knob("idle compaction", "idle_tokens", None, IDLE_SIZES, now, reach)

    def paste(self, choices: Choices) -> Paste:
        paste = Paste()
        for knob, value in choices.items():
            for control, written in self._entries(knob, value):
                *path, name = control.name.split(".")
                table = paste.settings
                if control.place is controls.Place.AGENT:
                    table = paste.agents.setdefault(str(knob.key), {})
                elif control.place is controls.Place.MODEL_SETTING:
                    path = ["modelSettings", str(knob.key)]
                elif control.place is controls.Place.VARIABLE:
                    path, written = ["env"], str(written)
                for key in path:
                    table = table.setdefault(key, {})
                table[name] = written
        return paste

    def _entries(self, knob: Knob, value: Any) -> Iterator[tuple[controls.Control[Any], Any]]:
        if knob.field == "ttl_s":
            yield controls.MAIN_TTL_SETTING, controls.TTL_NAMES[value]
        elif knob.field == "subagent_ttls_s":
            yield (
                controls.AGENT_TTL if knob.key else controls.OTHER_TTL_SETTING,
                controls.TTL_NAMES[value],
            )
        elif knob.field == "idle_tokens":
            yield controls.IDLE_COMPACT, bool(value)
            if value:
                yield controls.IDLE_MIN_TOKENS, value
        else:
            yield (
                controls.WINDOW_SETTING if knob.key == EVERY else _SIZE_CONTROLS[knob.field],
                value,
            )
            if self._has_auto_compact_off:
                yield controls.AUTO_COMPACT, True

    @property
    def _has_auto_compact_off(self) -> bool:
        """As the latest request that is shown has it."""
        latest = np.argmax(np.where(self.is_shown, self.work.rows.start_ms, -1))
        _, policy = self.shown[self.subject[latest]]
        return bool(policy.limit_tokens < policy.window.context_tokens)

    def notes(self, choices: Choices) -> Iterator[str]:
        """What could keep the pasted text from working."""
        used = self.work.rows.version[self.is_shown].present()
        needed = [_FIRST_VERSION[knob.field] for knob in choices if knob.field in _FIRST_VERSION]
        newest, least = (max(v, key=version_number, default="") for v in (used, needed))
        if least and version_number(newest) < version_number(least):
            yield f"This needs Claude Code {least} or later. These transcripts end at {newest}."
        for knob, value in choices.items():
            if knob.field == "percent":
                yield "The percent is a share of each window, and assumes that you set no others."
            if value == CLIFF_WINDOW_TOKENS and self._has_cliff(knob):
                yield (
                    f"{value:,} is the largest window whose trigger is not above 100,000. "
                    "A summary call adds its instruction, and can still cross that price step."
                )
            if knob.field == "idle_tokens" and 0 < value < IDLE_COMPACT_TOKENS:
                yield "A session left open for good adds an idle summary call that is not counted."
        if self._was_limited and any(knob.field in _SIZE_CONTROLS for knob in choices):
            yield (
                "A setting of yours already makes conversations compact early, and transcripts do "
                "not show which. Remove any percent, window variable, --autocompact flag or lower "
                "window that would work against this."
            )
        else:
            yield "A variable or a higher settings file can outrank these."

    def _has_cliff(self, knob: Knob) -> bool:
        return any(
            self.work.book.long_context_above_tokens(policy.model) == LARGE_PROMPT_TOKENS
            for subject, policy in self.shown.values()
            if knob.key in (subject.agent_type, canonical_id(policy.model))
        )


def _window_knob(
    key: str, field: str, windows: Sequence[int], members: Sequence[tuple[Subject, Policy]]
) -> Knob:
    context_tokens = max(policy.window.context_tokens for _, policy in members)
    now = sorted({policy.window.window_tokens for _, policy in members})
    values = sorted((w for w in windows if w <= context_tokens), key=lambda w: abs(w - now[-1]))
    return Knob(f"{key} window", field, key, values, now)


def _outranks(choice: Choice[Any] | None) -> bool:
    """It is a variable, which beats whatever we would put in a settings file."""
    return bool(choice and choice.name.isupper() and choice.name != controls.ENABLE_1H.name)
