"""A scenario laid over what was recorded: the rules that one subject is replayed under."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ctxsim.simulate.clients.claude import versions
from ctxsim.simulate.clients.claude.config import IDLE_COMPACT_TOKENS, INHERIT
from ctxsim.simulate.clients.claude.recorded import Recorded, Subject
from ctxsim.simulate.clients.claude.resolve import default_ttl_seconds, window_choices
from ctxsim.simulate.clients.claude.trigger import Window, window_in_force
from ctxsim.simulate.clients.policy import AS_RECORDED, Client, Policy
from ctxsim.simulate.models import Model, canonical_id, is_extended, with_suffix
from ctxsim.simulate.scenario import EVERY, Scenario, most_specific
from ctxsim.simulate.sizes import AUTO, MIN_WINDOW_TOKENS
from ctxsim.simulate.steps.arrays import NEVER
from ctxsim.simulate.terms import FIVE_MINUTES_S, HOUR_S, MAIN


def policy_for(subject: Subject, scenario: Scenario, recorded: Recorded) -> Policy:
    return resizer(subject, scenario, recorded)(scenario)


def resizer(
    subject: Subject, scenario: Scenario, recorded: Recorded
) -> Callable[[Scenario], Policy]:
    return _Overlay(subject, scenario, recorded).policy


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

    def policy(self, sizes: Scenario) -> Policy:
        """With the windows and percent of `sizes`, and the rest of this scenario."""
        window, ttl_s = self._window(sizes), self._unsized["ttl_s"]
        trigger_tokens = self._trigger_tokens(window)
        is_same_text = self.model.tokenizer_factor == self.old_model.tokenizer_factor
        # Idle compaction needs a main conversation with the 1h TTL.
        can_idle = self.is_main and ttl_s not in (0, FIVE_MINUTES_S) and trigger_tokens != NEVER
        idle_tokens = self._idle_tokens if can_idle else 0
        return Policy(
            window=window,
            trigger_tokens=trigger_tokens,
            limit_tokens=window.limit_tokens,
            follows_recording=is_same_text and _compacts_alike(window, self._recorded_window),
            idle_tokens=IDLE_COMPACT_TOKENS if idle_tokens is None else idle_tokens or NEVER,
            follows_idle=idle_tokens is None,
            **self._unsized,
        )

    @cached_property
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

    @cached_property
    def _recorded_window(self) -> Window:
        return window_in_force(self.old_model, **self._as_recorded)

    def _window(self, sizes: Scenario) -> Window:
        given, rules = self._given(sizes), dict(self._as_recorded)
        if self.scenario.is_whole or given.keys() & {"session_window", "percent"}:
            # The log cannot show which session setting made it compact, so all of them give way.
            rules |= {"session_window": None, "default_window": self.recorded.defaults.window}
            if not self.subject.own_window_is_proven:
                rules["agent_window"] = None
        if self.is_defined:
            rules["agent_window"] = None
        inherited = [w for t in self.subject.spawner_types if (w := self._window_of(t, sizes))]
        if given or inherited or self.scenario.is_whole or self.is_new_model:
            rules["auto_compact"] = True
        if self.is_new_model or is_extended(self.spelling):
            rules["extended"] = is_extended(self.spelling)
        rules |= given
        rules["agent_window"] = min(filter(None, [rules["agent_window"], *inherited]), default=None)
        return window_in_force(self.model, **rules)

    def _window_of(self, agent_type: str, sizes: Scenario) -> int | None:
        """The window that the scenario gives a subagent. It also caps those that it spawns."""
        if flag := most_specific(sizes.agent_windows, agent_type):
            return flag if isinstance(flag, int) else None
        chosen = self.scenario.config.agent_window(agent_type)
        return chosen.value if chosen else None

    def _given(self, sizes: Scenario) -> dict[str, Any]:
        """Those keywords of `window_in_force` that the scenario sets."""
        own = None if self.is_main else most_specific(sizes.agent_windows, self.agent_type)
        flags = {
            "session_window": most_specific(sizes.windows, canonical_id(self.spelling)),
            "agent_window": 0 if own == AUTO else own,
            "percent": sizes.percent,
            "auto_compact": self.scenario.auto_compact,
            "long_context": self.scenario.long_context,
        }
        return self._configured | {name: v for name, v in flags.items() if v is not None}

    @cached_property
    def _configured(self) -> dict[str, Any]:
        choices = window_choices(self.scenario.config, self.model, self.agent_type)
        return {name: choice.value for name, choice in choices.items()}

    def _trigger_tokens(self, window: Window) -> int:
        if window.trigger_tokens is not None:
            return window.trigger_tokens
        # With no trigger, the client compacts once the API has refused a prompt as too long.
        return window.limit_tokens if _compacts_when_refused(window) else NEVER

    @cached_property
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


def _compacts_when_refused(window: Window) -> bool:
    return window.limit_tokens > window.context_tokens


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
