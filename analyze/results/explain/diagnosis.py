"""What made a run expensive, as plain columns."""

from functools import cached_property
from typing import Any

import numpy as np

from ctxsim.analyze.study import Run
from ctxsim.simulate.columns import Flags, Floats, Ints, Labels
from ctxsim.simulate.diagnosis.carrying import Carried, carry
from ctxsim.simulate.diagnosis.misses import Miss, Misses, find_misses
from ctxsim.simulate.groups import at, group_max, group_sum
from ctxsim.simulate.lift.work import Work
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.totals import LARGE_PROMPT_TOKENS
from ctxsim.simulate.trace import TOKEN_COLUMNS, Cause, Kind

Arrays = dict[str, Any]
"""Numpy columns and `Labels` of one length. NaN is a price that is unknown."""


class Diagnosis:
    """Of a recording or a replay. Properties are per row of its trace, shown or not."""

    def __init__(self, run: Run) -> None:
        self.run, self.rows = run, run.trace.requests
        recorded = run.study.replayer.recorded.work
        self.work = recorded if run.trace is recorded.trace else Work(run.trace, run.study.book)

    @cached_property
    def misses(self) -> Misses:
        return find_misses(self.work, self.run.cards)

    @cached_property
    def carried(self) -> Carried:
        """Per tool result."""
        return carry(self.work, self.run.costs, self.run.is_shown)

    @cached_property
    def number(self) -> Ints:
        """The turn's place in its conversation, from 1. Other calls have the next turn's."""
        earlier = np.append(0, np.cumsum(self.work.is_turn))
        return np.asarray(earlier[:-1] - earlier[self.work.first_row][self.rows.conversation] + 1)

    @cached_property
    def passes_100k(self) -> Flags:
        is_over = self.rows.prompt_tokens > LARGE_PROMPT_TOKENS
        was_over = (self.work.previous_prompt > LARGE_PROMPT_TOKENS) & ~self.work.follows_compaction
        return self.work.is_turn & is_over & ~was_over

    @cached_property
    def largest_result(self) -> Ints:
        """Of the tool results that each request added; -1 if it added none."""
        results = self.run.trace.tool_results
        by_size = np.argsort(results.size_bytes, kind="stable")
        rank = group_max(results.request[by_size], np.arange(len(results)), len(self.rows), -1)
        return np.append(by_size, -1)[rank]

    def of_largest_result(self, values: Any) -> Any:
        return np.append(values, 0)[self.largest_result]

    def timeline(self, rows: Ints) -> Arrays:
        calls, tools = self.rows.take(rows), self.run.trace.tool_results.tool
        tool = at(np.append(tools.codes, 0) + 1, self.largest_result[rows])
        return {
            **self._place(rows),
            "kind": _names(Kind, calls.kind),
            "model": calls.model.rename(canonical_id),
            "start_ms": calls.start_ms,
            "gap_s": self.work.gap_ms[rows] / 1000,
            "ttl_s": self.work.ttl_s[rows],
            "prompt_tokens": calls.prompt_tokens,
            **{name: getattr(calls, name) for name in TOKEN_COLUMNS},
            "cost_usd": self._known(self.run.costs.total_usd[rows], rows),
            "is_estimated": calls.is_estimated,
            "after_prompt": calls.after_prompt,
            "compaction": _names(Cause, calls.cause),
            "miss": _names(Miss, self.misses.cause[rows]),
            "miss_tokens": self.misses.tokens[rows],
            "miss_usd": self._known(self.misses.usd[rows], rows),
            "passes_100k": self.passes_100k[rows],
            "tool": Labels(tool.astype(np.int32), ("", *(t or "unknown" for t in tools.values))),
            "tool_tokens": self.of_largest_result(self.carried.tokens)[rows],
        }

    def tool_results(self, most: int | None = None) -> Arrays:
        """The dearest first."""
        results, carried = self.run.trace.tool_results, self.carried
        order = np.lexsort((-carried.tokens, -carried.usd))
        order = order[carried.requests[order] > 0][:most]
        return {
            **self._place(results.request[order]),
            "tool": results.tool[order].rename(lambda name: name or "unknown"),
            "size_bytes": results.size_bytes[order],
            "tokens": carried.tokens[order],
            "requests": carried.requests[order],
            "carrying_usd": self._known(carried.usd[order], results.request[order]),
        }

    @cached_property
    def by_tool(self) -> list[dict[str, Any]]:
        results, carried = self.run.trace.tool_results, self.carried
        tools = results.tool.rename(lambda name: name or "unknown")
        return self._summed(
            ("tool", "results", "carrying_usd"),
            tools,
            carried.requests > 0,
            carried.tokens,
            self._known(carried.usd, results.request),
        )

    @cached_property
    def by_cause(self) -> list[dict[str, Any]]:
        misses = self.misses
        return self._summed(
            ("cause", "misses", "miss_usd"),
            _names(Miss, misses.cause),
            self.is_shown_miss,
            misses.tokens,
            self._known(misses.usd, np.arange(len(misses))),
        )

    @cached_property
    def is_shown_miss(self) -> Flags:
        return self.run.is_shown & (self.misses.tokens > 0)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Dollars leave out what has no price, as the totals do."""
        is_rebuild = self.is_shown_miss & (self.misses.cause == Miss.COMPACTION)
        is_miss = self.is_shown_miss & ~is_rebuild
        prompt_tokens = int(self.rows.prompt_tokens[self.run.is_shown].sum())
        read_tokens = int(self.rows.cache_read_tokens[self.run.is_shown].sum())
        return {
            "misses": int(is_miss.sum()),
            "miss_usd": float(self.misses.usd[is_miss].sum()),
            "rebuilds": int(is_rebuild.sum()),
            "rebuild_usd": float(self.misses.usd[is_rebuild].sum()),
            "carrying_usd": float(self.carried.usd.sum()),
            "hit_ratio": read_tokens / prompt_tokens if prompt_tokens else None,
        }

    def _place(self, rows: Ints) -> Arrays:
        table, conversation = self.run.trace.conversations, self.rows.conversation[rows]
        return {
            "session": table.session[conversation],
            "agent": table.id[conversation],
            "agent_type": table.agent_type[conversation],
            "request": self.number[rows],
        }

    def _known(self, usd: Floats, rows: Ints) -> Floats:
        return np.where(self.run.costs.is_priced[rows], usd, np.nan)

    @staticmethod
    def _summed(
        keys: tuple[str, str, str], names: Labels, is_counted: Flags, tokens: Ints, usd: Floats
    ) -> list[dict[str, Any]]:
        """A row per name, the dearest first, with these keys for the name, count and price."""
        group = names.codes[is_counted].astype(np.int64)
        count, unpriced, size, known_usd = (
            group_sum(group, values[is_counted], len(names.values))
            for values in (is_counted, np.isnan(usd), tokens, np.nan_to_num(usd))
        )
        return [
            {
                keys[0]: names.values[i],
                keys[1]: int(count[i]),
                "tokens": int(size[i]),
                keys[2]: None if unpriced[i] == count[i] else float(known_usd[i]),
                "unpriced": int(unpriced[i]),
            }
            for i in np.lexsort((-size, -known_usd))
            if count[i]
        ]


def as_lists(arrays: Arrays) -> dict[str, list[Any]]:
    """With None for a price that is unknown."""
    return {
        name: (np.ma.masked_invalid(column) if name.endswith("_usd") else column).tolist()
        for name, column in arrays.items()
    }


def _names(kind: type[Kind | Cause | Miss], values: Ints) -> Labels:
    names = ("" if member.name == "NONE" else member.name.lower() for member in kind)
    return Labels(values.astype(np.int32), tuple(names))
