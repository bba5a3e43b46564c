"""What an agent asked of the API, with no prompt or tool text.

Recorded, synthetic and replayed runs are all a `Trace`, so they share one pricing rule and one
summary. Times are milliseconds since the Unix epoch, and 0 where the log gives none.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from ctxsim.simulate.columns import Flags, Floats, Ints, Labels, Table
from ctxsim.simulate.groups import distinct, number_groups
from ctxsim.simulate.terms import MAIN

SYNTHETIC = "-synthetic"
"""Ends the client version of a request that was made up from a workload."""

TOKEN_COLUMNS = (
    "input_tokens",
    "cache_read_tokens",
    "cache_write_5m_tokens",
    "cache_write_1h_tokens",
    "output_tokens",
)


class Kind(IntEnum):
    TURN = 0
    SUMMARY = 1
    """A compaction's summary call. With `Cause.NONE`, a side call that changed no context."""
    PART = 2
    """More usage of the turn that follows it, such as an advisor's. Not a request of its own."""
    TOTAL = 3
    """The summed usage of `request_count` requests that the log does not show one by one."""


class Cause(IntEnum):
    """Why a conversation was compacted."""

    NONE = 0
    AUTO = 1
    MANUAL = 2
    IDLE = 3
    """The client logs these as AUTO; replay tells them apart by the pause before them."""


class Ending(IntEnum):
    FINISHED = 0
    THRASHED = 1
    """The client stopped it, because the context refilled straight after three compactions."""
    TOO_LONG = 2
    """Its next prompt did not fit the model's context."""
    UNREACHED = 3
    """It never started: the conversation that spawns it, or that it forks from, ended first."""


@dataclass(frozen=True, eq=False)
class Requests(Table):
    """One row per API call, grouped by conversation and in that conversation's own order.

    Every compaction is one SUMMARY row, in its place. Where the client did not log that call, a
    reader gives the row `is_estimated` and no tokens, and `estimates` fills them in.
    """

    conversation: Ints  # row of `Conversations`; never decreases
    key: Ints  # a hash of the call's ids, the same in every copy and on every machine
    kind: Ints  # a `Kind`
    in_transcript: Flags  # logged as a response; if not, it counts under the summary_* totals
    is_estimated: Flags
    start_ms: Ints  # the request was sent
    response_ms: Ints  # the response's first line
    end_ms: Ints  # the response's last line; for a compaction, its boundary
    after_prompt: Flags  # the user spoke since the previous turn
    model: Labels  # as the log spells it
    version: Labels  # of the client
    input_tokens: Ints  # uncached
    cache_read_tokens: Ints
    cache_write_5m_tokens: Ints
    cache_write_1h_tokens: Ints
    output_tokens: Ints
    reasoning_tokens: Ints  # of the output: what the client goes on counting after the turn
    output_is_stub: Flags  # the final count was never logged, so `output_tokens` is a floor
    is_fast: Flags
    is_us_only: Flags
    is_batch: Flags
    web_searches: Ints
    miss_cause: Labels  # why the cache missed, where the API said
    message_bytes: Ints  # what the user wrote since the previous turn; Codex and Copilot only
    window_tokens: Ints  # Codex's raw window or Copilot's prompt limit; 0 if not logged
    client_tokens: Ints  # Copilot's own estimate of this prompt; 0 if not logged
    cause: Ints  # a `Cause`; NONE unless the row is a compaction
    tokens_before: Ints  # compactions: the client's own count of the context it replaced
    summary_bytes: Ints  # compactions: the size of the summary that was kept
    kept_last_step: Flags  # compactions: the last step stayed verbatim
    overlapped_turns: Ints  # compactions: turns that were sent while it ran in the background
    request_count: Ints  # totals: how many requests the row stands for
    is_partial: Flags  # totals: more work followed, whose usage was never logged
    charged_usd: Floats  # usage that is no one logged turn: what the client says it cost, or 0
    source: Labels  # the file
    line: Ints  # in that file, from 1

    @property
    def call_count(self) -> Ints | int:
        """How many calls a row counts as. More than one only where a sweep has added them up."""
        return 1

    @cached_property
    def is_synthetic(self) -> Flags:
        return self.version.map(lambda version: version.endswith(SYNTHETIC), np.bool_)

    @cached_property
    def is_total(self) -> Flags:
        return np.asarray(self.kind == Kind.TOTAL)

    @cached_property
    def prompt_tokens(self) -> Ints:
        """0 for a total, which is no one prompt."""
        tokens = self.input_tokens + self.cache_read_tokens
        tokens += self.cache_write_5m_tokens
        tokens += self.cache_write_1h_tokens
        tokens[self.is_total] = 0
        return tokens


@dataclass(frozen=True, eq=False)
class Conversations(Table):
    """One row per context: a session's main conversation or one subagent."""

    session: Labels
    id: Labels  # unique within the session; a main conversation has the session's id
    parent: Labels  # id of the conversation that spawned it, in the same session
    continues_key: Ints  # forks: `Requests.key` of the last turn copied from the original, else 0
    client: Labels  # one of `CLIENTS`
    agent_type: Labels  # MAIN, the subagent's type, or UNKNOWN_TYPE
    project: Labels  # a short name: the last part of the working directory
    directory: Labels  # the working directory
    branch: Labels
    label: Labels  # a person or team, given on export
    workflow: Labels  # the workflow run it belongs to
    queued_ms: Ints  # when that run's script asked for it
    effort: Labels
    uses_api_key: Flags  # False also where the log does not say
    shape: Labels  # the client's hash of its tools and system prompt
    prefix_share: Floats  # how much of the first prompt they are, by size; 0 if unknown
    first_message_bytes: Ints  # what the user or parent wrote to open it
    starts_midway: Flags  # its first logged turn already carries history that the trace lacks
    ending: Ints  # an `Ending`
    is_printed: Flags  # known from what `claude -p` printed, which its transcripts outrank
    is_archived: Flags  # its files are gone, and it is known from the history store only

    @cached_property
    def is_main(self) -> Flags:
        return self.agent_type.equals(MAIN)


@dataclass(frozen=True, eq=False)
class ToolResults(Table):
    """One row per tool result, in the order of the turns that first sent them."""

    request: Ints  # row of `Requests`
    tool: Labels
    size_bytes: Ints


@dataclass(frozen=True, eq=False)
class ClientTotals(Table):
    """What the client last said a session cost. A fork's includes what it was forked from."""

    session: Labels
    cost_usd: Floats


@dataclass(frozen=True, eq=False)
class Problems(Table):
    """Input that could not be read. The cause never quotes the input."""

    source: Labels
    line: Ints  # from 1; 0 when the whole file was left out
    cause: Labels

    @classmethod
    def of(cls, rows: Sequence[tuple[str, int, str]]) -> Self:
        source, line, cause = zip(*rows, strict=True) if rows else ((), (), ())
        return cls.build(len(rows), source=source, line=line, cause=cause)

    @property
    def skipped_lines(self) -> int:
        return int((self.line > 0).sum())


@dataclass(frozen=True, eq=False)
class Trace:
    requests: Requests
    conversations: Conversations
    tool_results: ToolResults = field(default_factory=lambda: ToolResults.build(0))
    client_totals: ClientTotals = field(default_factory=lambda: ClientTotals.build(0))
    problems: Problems = field(default_factory=lambda: Problems.build(0))

    @classmethod
    def empty(cls, problems: Sequence[tuple[str, int, str]] = ()) -> Self:
        return cls(Requests.build(0), Conversations.build(0), problems=Problems.of(problems))

    @classmethod
    def concat(cls, traces: Sequence[Self]) -> Self:
        """Traces that share no conversation, one after another."""
        requests, tool_results = [], []
        first_request = first_conversation = 0
        for trace in traces:
            conversation = trace.requests.conversation + first_conversation
            requests.append(replace(trace.requests, conversation=conversation))
            request = trace.tool_results.request + first_request
            tool_results.append(replace(trace.tool_results, request=request))
            first_request += len(trace.requests)
            first_conversation += len(trace.conversations)
        return cls(
            Requests.concat(requests),
            Conversations.concat([trace.conversations for trace in traces]),
            ToolResults.concat(tool_results),
            ClientTotals.concat([trace.client_totals for trace in traces]),
            Problems.concat([trace.problems for trace in traces]),
        )

    @cached_property
    def is_totals_only(self) -> Flags:
        """Per conversation: some of its requests are known only as a sum, so it has no replay."""
        rows = self.requests
        return np.bincount(rows.conversation[rows.is_total], minlength=len(self.conversations)) > 0

    def conversations_of(self, rows: Flags) -> Ints:
        return distinct(self.requests.conversation[rows])

    def without_empty_conversations(self) -> Self:
        conversation, first_rows = number_groups(self.requests.conversation)
        used = self.requests.conversation[first_rows]
        requests = replace(self.requests, conversation=conversation)
        return replace(self, requests=requests, conversations=self.conversations.take(used))

    def keep(self, is_kept: Flags) -> Self:
        """Only these requests. Conversations keep their rows, even if left empty."""
        results = self.tool_results.take(is_kept[self.tool_results.request])
        new_row = np.cumsum(is_kept) - 1
        return replace(
            self,
            requests=self.requests.take(is_kept),
            tool_results=replace(results, request=new_row[results.request]),
        )
