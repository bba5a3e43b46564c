"""Agent types and models as people type them, checked against a trace."""

from collections.abc import Sequence

from ctxsim.analyze.export.pseudonyms import hidden_as
from ctxsim.simulate.errors import unknown_name
from ctxsim.simulate.models import canonical_id, is_extended, with_suffix
from ctxsim.simulate.price_book import PriceBook
from ctxsim.simulate.terms import MAIN
from ctxsim.simulate.trace import Trace


class Names:
    def __init__(self, trace: Trace, book: PriceBook) -> None:
        self.agent_types = trace.conversations.agent_type.present()
        self._models, self._book = trace.requests.model, book

    def agent_type(self, name: str) -> str:
        return known_name("agent type", name, self.agent_types)

    def subagent_type(self, name: str) -> str:
        return known_name("subagent type", name, [t for t in self.agent_types if t != MAIN])

    def model_id(self, name: str) -> str:
        known = {*self._book.model_ids(), *map(canonical_id, self._models.present())}
        if self._book.resolve_alias(name) not in known:
            raise unknown_name("model", name, known)
        return self._book.resolve_alias(name)

    def model(self, given: object) -> str:
        """Its id, with the `[1m]` suffix if that was given."""
        name = str(given).strip().lower()
        return with_suffix(self.model_id(name), is_extended(name))


def known_name(what: str, name: str, known: Sequence[str]) -> str:
    """The name as the trace spells it. One that an anonymized export hides comes back as given."""
    if hidden_as(name, known):
        return name
    matches = [k for k in known if k == name] or [k for k in known if k.lower() == name.lower()]
    if not matches:
        raise unknown_name(what, name, known)
    return matches[0]
