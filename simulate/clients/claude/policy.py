"""A scenario laid over what was recorded: the rules that one subject is replayed under."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ctxsim.simulate.clients.claude import versions
from ctxsim.simulate.clients.claude.config import IDLE_COMPACT_TOKENS, INHERIT
from ctxsim.simulate.clients.claude.recorded import Recorded, Subject
from ctxsim.simulate.clients.claude.resolve import default_ttl_seconds, window_choices
from ctxsim.simulate.clients.claude.trigger import Window, window_in_force
from ctxsim.simulate.clients.policy import AS_RECORDED, Client, Policy, Sizes, agent_windows
from ctxsim.simulate.models import Model, canonical_id, is_extended, with_suffix
from ctxsim.simulate.scenario import EVERY, Scenario, most_specific
from ctxsim.simulate.sizes import AUTO, MIN_WINDOW_TOKENS
from ctxsim.simulate.steps.arrays import NEVER
from ctxsim.simulate.terms import FIVE_MINUTES_S, HOUR_S, MAIN

_Keywords = tuple[tuple[str, Any], ...]
"""The items of a dict, which can be hashed."""


def policy_for(subject: Subject, scenario: Scenario, recorded: Recorded) -> Policy:
    own = resizer(subject, scenario, recorded)
    windows = agent_windows(scenario, subject.subagent_types)
    return own.policy(Sizes.of(scenario, own.model_id, windows))


def resizer(subject: Subject, scenario: Scenario, recorded: Recorded) -> "_Resizer":
    return _Overlay(subject, scenario, recorded).resizer()


@dataclass(frozen=True)
class _Resizer:
    model: Model
    model_id: str
    recorded: _Keywords  # of `window_in_force`, as are the next two
    giving_way: _Keywords  # replace those once a session setting is given
    given: _Keywords  # outrank both
    is_whole: bool
    spawner_windows: tuple[int | None, ...]  # as their files set them
    recorded_window: Window | None  # None if the model now counts text differently
    idle_tokens: int | None  # 0 for off, None for as recorded
    unsized: _Keywords  # of `Policy`

    def policy(self, sizes: Sizes) -> Policy:
        window, before = self._window(sizes), self.recorded_window
        trigger_tokens = _trigger_tokens(window)
        idle_tokens = 0 if trigger_tokens == NEVER else self.idle_tokens
        return Policy(
            window=window,
            trigger_tokens=trigger_tokens,
            limit_tokens=window.limit_tokens,
            follows_recording=before is not None and _compacts_alike(window, before),
            idle_tokens=IDLE_COMPACT_TOKENS if idle_tokens is None else idle_tokens or NEVER,
            follows_idle=idle_tokens is None,
            **dict(self.unsized),
        )

    def _window(self, sizes: Sizes) -> Window:
        own, *above = sizes.agent_windows or (None,)
        given = dict(self.given) | _only_given(
            session_window=sizes.window,
            agent_window=0 if own == AUTO else own,
            percent=sizes.percent,
        )
        rules = dict(self.recorded)
        if self.is_whole or given.keys() & {"session_window", "percent"}:
            rules.update(self.giving_way)
        # A subagent's window also caps those that it spawns.
        spawners = (flag or file for flag, file in zip(above, self.spawner_windows, strict=True))
        inherited = [window for window in spawners if window and isinstance(window, int)]
        if given or inherited:
            rules["auto_compact"] = True
        rules |= given
        rules["agent_window"] = min(filter(None, [rules["agent_window"], *inherited]), default=None)
        return window_in_force(self.model, **rules)


@dataclass
class _Overlay:
    subject: Subject
    scenario: Scenario
    recorded: Recorded

    def __post_init__(self) -> None:
        self.agent_type = self.subject.agent_type
        self.is_main = self.agent_type == MAIN
        self.is_defined = self.agent_type in self.scenario.config.agents and not self.is_main
        self.spelling = self._spelling()
        book = self.recorded.work.book
        self.old_model: Model = book.model(self.subject.model)
        self.model: Model = book.model(self.spelling)
        self.is_new_model = self.model.id != self.old_model.id

    def resizer(self) -> _Resizer:
        scenario, unsized = self.scenario, self._unsized()
        is_same_text = self.model.tokenizer_factor == self.old_model.tokenizer_factor
        # Idle compaction needs a main conversation with the 1h TTL.
        can_idle = self.is_main and unsized["ttl_s"] not in (0, FIVE_MINUTES_S)
        spawners = map(scenario.config.agent_window, self.subject.subagent_types[1:])
        return _Resizer(
            self.model,
            canonical_id(self.spelling),
            recorded=tuple(self._kept().items()),
            giving_way=tuple(self._giving_way().items()),
            given=tuple(self._given().items()),
            is_whole=scenario.is_whole,
            spawner_windows=tuple(chosen.value if chosen else None for chosen in spawners),
            recorded_window=self._recorded_window() if is_same_text else None,
            idle_tokens=self._idle_tokens() if can_idle else 0,
            unsized=tuple(unsized.items()),
        )

    def _unsized(self) -> dict[str, Any]:
        is_cached = self._is_cached()
        ttl_s = self._ttl_s(self.agent_type) if is_cached else 0
        is_new_cache = self.is_new_model or not self.subject.was_cached
        return {
            "model": self.model.id if self.is_new_model else self.subject.model,
            "keeps_last_step": versions.keeps_last_step(self.subject.version),
            "keeps_step_when_rapid": versions.keeps_step_when_rapid(self.subject.version),
            "resends_files": versions.resends_files(self.subject.version),
            "ttl_s": ttl_s,
            "summary_ttl_s": self._ttl_s(None) if is_cached and self.is_main else ttl_s,
            "min_cacheable_tokens": self.model.min_cacheable_tokens if is_new_cache else 0,
            "max_tool_bytes": self.scenario.max_tool_bytes,
            "pace": self.scenario.pace_in_force,
        }

    def _spelling(self) -> str:
        given = self._main_model()
        if not self.is_main:
            for agent_type in (*self.subject.spawner_types, self.agent_type):
                given = self._subagent_model(agent_type, given or self.subject.parent_model)
        if not given or given == INHERIT:
            return self.subject.model
        model_id = self.recorded.work.book.resolve_alias(given)
        return with_suffix(model_id, is_extended(given))

    def _subagent_model(self, agent_type: str, parent_model: str) -> str | None:
        """None for as recorded."""
        config, given = self.scenario.config, most_specific(self.scenario.models, agent_type)
        if not given and (agent_type in config.agents or config.model(agent_type)):
            given = config.subagent_model(agent_type, parent_model)
        return given

    def _main_model(self) -> str | None:
        chosen = self.scenario.config.model(MAIN)
        return most_specific(self.scenario.models, MAIN) or (chosen.value if chosen else None)

    # The window

    @cached_property
    def _as_recorded(self) -> dict[str, Any]:
        subject = self.subject
        default_window = self.recorded.default_window_of(subject.version)
        has_window = bool(subject.session_window or subject.own_window)
        was_extended = subject.ran_past_default and (
            bool(self.old_model.extended_context_tokens) or not self.old_model.is_known
        )
        return {
            "version": subject.version,
            "session_window": subject.session_window or None,
            "agent_window": subject.own_window,
            "default_window": None if subject.ran_past_rollout else default_window,
            "extended": was_extended,
            "auto_compact": was_extended or has_window or not subject.ran_past_default,
        }

    def _recorded_window(self) -> Window:
        return window_in_force(self.old_model, **self._as_recorded)

    def _kept(self) -> dict[str, Any]:
        """What is left of `_as_recorded`, whatever the sizes."""
        rules = dict(self._as_recorded)
        if self.is_defined:
            rules["agent_window"] = None
        if self.scenario.is_whole or self.is_new_model:
            rules["auto_compact"] = True
        if self.is_new_model or is_extended(self.spelling):
            rules["extended"] = is_extended(self.spelling)
        return rules

    def _giving_way(self) -> dict[str, Any]:
        """The log cannot show which session setting made it compact, so all of them give way."""
        rules = {"session_window": None, "default_window": self.recorded.defaults.window}
        return rules if self.subject.own_window_is_proven else rules | {"agent_window": None}

    def _given(self) -> dict[str, Any]:
        scenario = self.scenario
        choices = window_choices(scenario.config, self.model, self.agent_type)
        flags = _only_given(auto_compact=scenario.auto_compact, long_context=scenario.long_context)
        return {name: choice.value for name, choice in choices.items()} | flags

    def _idle_tokens(self) -> int | None:
        """0 for off, None for as recorded."""
        chosen = self.scenario.config.idle_compact_tokens()
        given = self.scenario.idle_tokens
        return chosen.value if chosen and given is None else given

    # The cache

    def _is_cached(self) -> bool:
        if self.scenario.caching is not None:
            return self.scenario.caching
        chosen = self.scenario.config.caching(self.model.id)
        if chosen:
            return chosen.value
        return self.subject.was_cached or (self.scenario.is_whole and self.model.is_known)

    def _ttl_s(self, agent_type: str | None) -> int:
        """`agent_type` is None for the main conversation's summary calls."""
        scenario, billing = self.scenario, self.recorded.defaults.billing
        flag = most_specific(scenario.subagent_ttls_s, agent_type or EVERY)
        chosen = scenario.config.ttl_seconds(agent_type, billing == "credits")
        given = (scenario.ttl_s if agent_type == MAIN else flag) or (chosen and chosen.value)
        if given:
            return given
        if scenario.is_whole or not self.subject.was_cached:
            return default_ttl_seconds(agent_type, billing)
        if self.is_defined:
            return HOUR_S if self.subject.other_bucket_is_1h else FIVE_MINUTES_S
        return AS_RECORDED


def _only_given(**flags: object) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _trigger_tokens(window: Window) -> int:
    if window.trigger_tokens is not None:
        return window.trigger_tokens
    # With no trigger, the client compacts once the API has refused a prompt as too long.
    return window.limit_tokens if window.limit_tokens > window.context_tokens else NEVER


def _compacts_alike(one: Window, other: Window) -> bool:
    if one.trigger_tokens is None:
        return other.trigger_tokens is None and one.limit_tokens == other.limit_tokens
    return one.trigger_tokens == other.trigger_tokens


CLIENT = Client(
    name="claude",
    title="Claude Code",
    recording=Recorded,
    policy_for=policy_for,
    resizer=resizer,
    options=frozenset(
        {"window", "agent_window", "percent", "ttl", "subagent_ttl", "idle_compact", "no_1m"}
        | {"no_auto_compact", "stagger_ms", "max_concurrent", "settings", "agents", "env"}
    ),
    usual_grid={"window": "100k,133k,150k,200k,300k,400k,600k,1M", "ttl": "5m,1h"},
    usual_model="sonnet",
    least_window_tokens=MIN_WINDOW_TOKENS,
    settings_file="settings.json",
    wrapper_tokens=700,  # around the summary, with the notes on recent files
)
