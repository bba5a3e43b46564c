"""Did recent conversations compact and write the cache as the settings say they should?"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctxsim.simulate.clients.audit import Check, Finding
from ctxsim.simulate.clients.claude import controls
from ctxsim.simulate.clients.claude.config import ClientConfig, Document
from ctxsim.simulate.clients.claude.recorded import Recorded
from ctxsim.simulate.clients.claude.resolve import InForce, in_force
from ctxsim.simulate.clients.claude.sources import CLIENT
from ctxsim.simulate.columns import Ints
from ctxsim.simulate.groups import group_min
from ctxsim.simulate.models import Model
from ctxsim.simulate.steps.arrays import NEVER
from ctxsim.simulate.terms import UNKNOWN_TYPE

# The client compares an estimate with the trigger, and real logs put it up to 7% under the prompt.
_TOLERANCE = 0.08
_KEYWORDS = {
    "trigger": ("auto_compact", "agent_window", "percent", "session_window", "long_context"),
    "ttl": ("caching", "ttl_seconds"),
}


class _Seen(NamedTuple):
    agrees: bool | None
    """None if the conversation shows nothing either way."""
    evidence: str


@dataclass(frozen=True, eq=False)
class _Conversation:
    """One that ran on a single model, so that one trigger and TTL apply throughout."""

    row: int
    agent_type: str
    model: Model
    version: str
    turns: Ints


class Effects:
    """`conversations` are rows of the trace, all of them Claude Code's."""

    def __init__(self, config: ClientConfig, recorded: Recorded, conversations: Ints) -> None:
        self.config, self.recorded, self.work = config, recorded, recorded.work
        self.table = self.work.trace.conversations
        latest_first = conversations[np.argsort(-self.work.started_ms[conversations])]
        self._turns = {row: turns for row in latest_first.tolist() if len(turns := self._of(row))}

    @cached_property
    def models(self) -> dict[str, str]:
        """By agent type: the model of its latest turn."""
        return {
            self.table.agent_type.at(row): self.work.rows.model.at(turns[-1])
            for row, turns in reversed(self._turns.items())
        }

    @cached_property
    def outcomes(self) -> list[tuple[Check, Finding | None]]:
        """A finding needs a setting whose file is older than the session that disobeyed it."""
        looks = {"trigger": self._compactions, "ttl": self._writes}
        return [
            self._outcome(conversations, setting, look)
            for conversations in self._by_type().values()
            for setting, look in looks.items()
        ]

    def _of(self, row: int) -> Ints:
        first, stop = self.work.first_row[row], self.work.stop_row[row]
        return np.asarray(first + np.flatnonzero(self.work.is_turn[first:stop]))

    def _by_type(self) -> dict[str, list[_Conversation]]:
        rows = self.work.rows
        found: dict[str, list[_Conversation]] = {}
        for row, turns in self._turns.items():
            agent_type, models = self.table.agent_type.at(row), rows.model[turns].present()
            if len(models) == 1 and agent_type != UNKNOWN_TYPE:
                model, version = self.work.book.model(models[0]), rows.version.at(turns[-1])
                found.setdefault(agent_type, []).append(
                    _Conversation(row, agent_type, model, version, turns)
                )
        return found

    def _outcome(
        self, latest_first: list[_Conversation], setting: str, look: Callable[..., _Seen]
    ) -> tuple[Check, Finding | None]:
        """The latest conversation that shows anything decides."""
        sights = ((conversation, look(conversation)) for conversation in latest_first)
        telling = next((sight for sight in sights if sight[1].agrees is not None), None)
        conversation, seen = telling or (latest_first[0], look(latest_first[0]))
        name = self.table.id.at(conversation.row)
        place = (CLIENT, conversation.agent_type, setting)
        if seen.agrees is None:
            return Check(*place, "not reached yet", seen.evidence, name), None
        if seen.agrees:
            return Check(*place, "took effect", seen.evidence, name), None
        if self._session_started_ms[conversation.row] < self._changed_ms(conversation.agent_type):
            return Check(*place, "not reached yet", f"before the edit: {seen.evidence}", name), None
        check = Check(*place, "did not", seen.evidence, name)
        return check, self._finding(conversation, check)

    def _finding(self, conversation: _Conversation, check: Check) -> Finding | None:
        """A variable or flag has no date, so it may be newer than the conversation."""
        dated = [document.name for document in self._documents(conversation.agent_type)]
        choices = self._rules(conversation).choices
        suspects = [choices[keyword] for keyword in _KEYWORDS[check.setting] if keyword in choices]
        if not suspects or any(c.source.rpartition(":")[0] not in dated for c in suspects):
            return None
        return Finding(
            "not-in-effect",
            suspects[0].source,
            f"{suspects[0].name} did not take effect: {check.agent_type} {check.conversation[:8]} "
            f"{check.evidence}. Look for a flag or variable that it was started with, or update "
            f"its client ({conversation.version or 'version unknown'}).",
        )

    def _documents(self, agent_type: str) -> list[Document]:
        agent = self.config.agents.get(agent_type)
        return [d for d in (*self.config.files, agent) if d and d.modified_ms]

    def _changed_ms(self, agent_type: str) -> int:
        """Any file counts, since the edit may have removed a key that outranked the rest."""
        return max((document.modified_ms for document in self._documents(agent_type)), default=0)

    @cached_property
    def _session_started_ms(self) -> Ints:
        """Per conversation. The client reads its settings when the session starts."""
        session = self.table.session.codes.astype(np.int64)
        started_ms = np.where(self.work.started_ms > 0, self.work.started_ms, NEVER)
        earliest_ms = group_min(session, started_ms, len(self.table.session.values), NEVER)
        return np.where(earliest_ms == NEVER, 0, earliest_ms)[session]

    def _rules(
        self, of: _Conversation, extended: bool = False, config: ClientConfig | None = None
    ) -> InForce:
        return in_force(
            config or self.config,
            of.model,
            of.agent_type,
            extended=extended,
            billing=self.recorded.defaults.billing,
            version=of.version,
            default_window=self.recorded.default_window_of(of.version),
        )

    def _triggers(self, of: _Conversation, config: ClientConfig | None = None) -> list[int]:
        """Without and with the `[1m]` suffix, which transcripts do not log."""
        windows = [self._rules(of, extended, config).window for extended in (False, True)]
        return [window.trigger_tokens or window.limit_tokens for window in windows]

    def _compactions(self, of: _Conversation) -> _Seen:
        reached = int(self.recorded.trigger_above[of.row])
        compacted_by = int(self.recorded.trigger_at_most[of.row])
        largest = f"{self.work.prompt[of.turns].max():,}"
        triggers, switch = self._triggers(of), self.config.auto_compact()
        is_off = switch is not None and not switch.value
        if compacted_by:
            least, most = reached * (1 - _TOLERANCE), compacted_by * (1 + _TOLERANCE)
            fits = not is_off and any(least < trigger <= most for trigger in triggers)
            return _Seen(fits, f"compacted after {largest}")
        if is_off:
            ran_past = reached >= max(self._triggers(of, ClientConfig()))
            return _Seen(ran_past or None, f"reached {largest}")
        ran_past = reached * (1 - _TOLERANCE) >= max(triggers)
        return _Seen(False if ran_past else None, f"reached {largest}")

    def _writes(self, of: _Conversation) -> _Seen:
        ttl_s = int(self.work.ttl_s[of.turns[-1]])
        rows = self.work.rows
        wrote = (rows.cache_write_5m_tokens[of.turns] + rows.cache_write_1h_tokens[of.turns]).any()
        could_cache = self.work.prompt[of.turns].max() >= of.model.min_cacheable_tokens
        if not (wrote or (ttl_s == 0 and could_cache and of.model.is_known)):
            return _Seen(None, "wrote nothing")
        evidence = f"wrote for {controls.TTL_NAMES[ttl_s]}" if wrote else "cached nothing"
        return _Seen(ttl_s == self._rules(of).ttl_seconds, evidence)
