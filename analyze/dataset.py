"""A trace as users hold it: loaded once, filtered, and given to any command."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

import numpy as np

from ctxsim.analyze.compiled_code import CompiledCode
from ctxsim.analyze.inputs.options import FilterOptions, as_list, checked
from ctxsim.analyze.inputs.price_files import load_prices
from ctxsim.analyze.output.words import plural
from ctxsim.analyze.selection import select
from ctxsim.simulate.clients import ALL, client_named, clients_of
from ctxsim.simulate.columns import Flags
from ctxsim.simulate.errors import InputError, unknown_name
from ctxsim.simulate.lift.unlogged import complete
from ctxsim.simulate.price_book import PriceBook
from ctxsim.simulate.replay.replayer import Replayer
from ctxsim.simulate.scenario import Assumptions
from ctxsim.simulate.steps.runner import RUNNER
from ctxsim.simulate.trace import Trace

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

    from ctxsim.analyze.frames import Frames
    from ctxsim.analyze.results.report import Report

T = TypeVar("T")

RUNNER.shelf = CompiledCode()


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Requests and their token counts, with no prompt or tool text. `ctxsim.load` makes one.

    A filter hides rows and drops none, so that a conversation is still replayed whole.
    """

    trace: Trace
    is_shown: Flags
    paths: tuple[Path, ...] = ()
    """As given. Empty for the user's own transcripts."""
    stated: Mapping[str, Any] = field(default_factory=dict)
    """Options that a workload states, and that hold unless others are given."""
    client: str | None = None
    """As given."""
    other_clients: tuple[str, ...] = ()
    """Those whose logs were found, and not read because no client was chosen."""
    _memo: dict[object, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, trace: Trace, paths: tuple[Path, ...] = ()) -> Self:
        return cls(trace, np.ones(len(trace.requests), np.bool_), paths)

    def of_client(self, name: str | None) -> Self:
        """Without the other clients' conversations. They share nothing, so these are dropped."""
        trace, found = self.trace, [client.name for client in clients_of(self.trace)]
        if name in (None, ALL) or found in ([], [name]):
            return self
        if name not in found:
            raise InputError(f"--client: these logs are not from {name}, but {', '.join(found)}.")
        is_own = trace.conversations.client.map(lambda c: client_named(c).name == name, np.bool_)
        is_kept = is_own[trace.requests.conversation]
        own = trace.keep(is_kept).without_empty_conversations()
        return replace(self, trace=own, is_shown=self.is_shown[is_kept], client=name, _memo={})

    def filter(self, *conditions: "pl.Expr", **filters: Unpack[FilterOptions]) -> Self:
        """The same trace with fewer rows shown. A condition is on the columns of `requests`.

        >>> trace = ctxsim.demo_trace()
        >>> trace.filter(subagents=True)
        <ctxsim.Trace: 13 calls in 1 conversation>
        >>> trace.filter(pl.col("prompt_tokens") > 100_000)
        <ctxsim.Trace: 8 calls in 1 conversation>
        """
        given = checked(filters, FilterOptions)
        return (self._where(conditions) if conditions else self).filtered(given)

    def _where(self, conditions: Sequence["pl.Expr"]) -> Self:
        import polars as pl

        if not all(isinstance(condition, pl.Expr) for condition in conditions):
            raise InputError(
                'A condition is a polars expression, such as pl.col("prompt_tokens") > 100_000. '
                f"Filters by keyword: {', '.join(FilterOptions.__annotations__)}."
            )
        requests = self.requests
        for name in (name for condition in conditions for name in condition.meta.root_names()):
            if name not in requests.columns:
                raise unknown_name("column", name, requests.columns)
        try:
            kept = requests.with_row_index("_row").filter(*conditions)["_row"].to_numpy()
        except pl.exceptions.PolarsError as error:
            raise InputError(
                f"polars cannot filter by this: {str(error).splitlines()[0]}"
            ) from None
        is_shown = np.zeros_like(self.is_shown)
        is_shown[np.flatnonzero(self.is_shown)[kept]] = True
        return replace(self, is_shown=is_shown)

    def filtered(self, options: Mapping[str, Any]) -> Self:
        return replace(self, is_shown=select(self.trace, options, self.is_shown))

    def book(self, options: Mapping[str, Any]) -> PriceBook:
        files = as_list(options.get("prices"))
        # A user's price file may change between two calls in a notebook.
        return load_prices(files) if files else self._remembered("book", load_prices)

    def replayer(self, book: PriceBook, assumptions: Assumptions) -> Replayer:
        """Kept between calls, because lifting a trace takes longer than replaying it."""

        def build() -> Replayer:
            return Replayer(complete(self.trace, book, assumptions), book, assumptions)

        kept = self._memo.get("replayer")
        if kept and (kept.book is not book or kept.assumptions != assumptions):
            del self._memo["replayer"]
        return self._remembered("replayer", build)

    def _remembered(self, name: str, build: Callable[[], T]) -> T:
        if name not in self._memo:
            self._memo[name] = build()
        value: T = self._memo[name]
        return value

    @property
    def requests(self) -> "pl.DataFrame":
        """One row per API call, summary calls included."""
        return self._frames.requests

    @property
    def conversations(self) -> "pl.DataFrame":
        """One row per main conversation or subagent."""
        return self._frames.conversations

    @property
    def compactions(self) -> "pl.DataFrame":
        return self._frames.compactions

    @property
    def problems(self) -> "pl.DataFrame":
        """Lines and files that could not be read."""
        return self._frames.problems

    @cached_property
    def _frames(self) -> "Frames":
        from ctxsim.analyze.frames import Frames
        from ctxsim.analyze.study import Study

        return Frames(Study(self, {}).recorded)

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """As its report draws it: "cost", "prompt" or "gaps".

        >>> ctxsim.demo_trace().plot("prompt").get_title("left")
        'The prompt peaks at 233K, with 8 requests over the price line'
        """
        return self._report().plot(kind, ax=ax)

    def _report(self) -> "Report":
        from ctxsim.analyze.results.report import Report
        from ctxsim.analyze.study import Study

        return Report(Study(self, {}), None)

    def _repr_html_(self) -> str:
        return self._report()._repr_html_()

    def __repr__(self) -> str:
        conversations = self.trace.conversations_of(self.is_shown)
        calls = plural(int(self.is_shown.sum()), "call")
        return f"<ctxsim.Trace: {calls} in {plural(len(conversations), 'conversation')}>"
