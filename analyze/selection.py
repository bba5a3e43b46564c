"""Which rows of a trace the filters show."""

import re
from collections.abc import Callable, Mapping
from datetime import tzinfo
from typing import Any

import numpy as np

from ctxsim.analyze.export.pseudonyms import as_in_trace
from ctxsim.analyze.inputs import values
from ctxsim.analyze.inputs.names import known_name
from ctxsim.analyze.inputs.options import as_list
from ctxsim.analyze.inputs.values import option
from ctxsim.simulate.columns import Flags, Ints, Labels
from ctxsim.simulate.errors import InputError, unknown_name
from ctxsim.simulate.groups import group_max
from ctxsim.simulate.trace import Conversations, Trace


def zone_of(options: Mapping[str, Any]) -> tzinfo | None:
    return option(options, "timezone", values.zone)


def select(trace: Trace, options: Mapping[str, Any], among: Flags) -> Flags:
    """The rows of `among` that pass the `FilterOptions` in `options`."""
    conversation = trace.requests.conversation
    is_wanted = wanted_conversations(trace.conversations, options)
    is_shown = among & is_wanted[conversation] & _in_period(trace, options)
    if last := option(options, "last", values.count):
        latest = np.argsort(ended_ms(trace, is_shown), kind="stable")[-last:]
        is_shown &= np.isin(conversation, latest)
    return is_shown


def wanted_conversations(table: Conversations, options: Mapping[str, Any]) -> Flags:
    """By the filters in `OF_CONVERSATIONS`."""
    is_wanted = ~table.is_main if options.get("subagents") else np.ones(len(table), np.bool_)
    for name, matches in _MATCHERS.items():
        is_wanted &= _any_of(options, name, table, matches)
    return is_wanted


def ended_ms(trace: Trace, is_shown: Flags) -> Ints:
    """Per conversation; -1 if no row of it is shown."""
    rows, count = trace.requests, len(trace.conversations)
    return group_max(rows.conversation[is_shown], rows.end_ms[is_shown], count, -1)


def _any_of(
    options: Mapping[str, Any],
    name: str,
    table: Conversations,
    matches: Callable[[Conversations, str], Flags],
) -> Flags | bool:
    def union(given: object) -> Flags:
        return np.asarray(
            np.any([matches(table, str(text).strip()) for text in as_list(given)], axis=0)
        )

    found = option(options, name, union)
    return True if found is None else found


def _in_period(trace: Trace, options: Mapping[str, Any]) -> Flags | bool:
    zone, start_ms = zone_of(options), trace.requests.start_ms
    since = option(options, "since", lambda text: values.day_or_time(text, zone))
    until = option(options, "until", lambda text: values.day_or_time(text, zone))
    if not (since or until):
        return True
    since_ms = values.epoch_ms(since, zone) if since else 1
    until_ms = values.epoch_ms(until, zone, days_later=1) if until else np.iinfo(np.int64).max
    if since_ms >= until_ms:
        raise InputError(f"--since {since} is not before --until {until}.")
    return (start_ms >= since_ms) & (start_ms < until_ms)


def _of_type(table: Conversations, name: str) -> Flags:
    known = table.agent_type.present()
    wanted = as_in_trace({known_name("agent type", name, known): True}, known)
    return table.agent_type.map(wanted.__contains__, np.bool_)


def _of_session(table: Conversations, prefix: str) -> Flags:
    def starts(column: Labels) -> Flags:
        return column.map(lambda text: text.lower().startswith(prefix.lower()), np.bool_)

    found = starts(table.session) | starts(table.id)
    if not (prefix and found.any()):
        raise InputError(f"No session or subagent has an id that starts with {prefix!r}.")
    return found


def _of_project(table: Conversations, name: str) -> Flags:
    """By its name, its directory, or the folder that the client keeps it under."""

    def folded(text: str) -> str:
        return re.sub(r"[\W_]", "-", text.lower().rstrip("/\\"))

    for same in (str.__eq__, lambda one, other: folded(one) == folded(other)):
        found = table.project.map(lambda text: same(text, name), np.bool_)  # noqa: B023
        found |= table.directory.map(lambda text: same(text, name), np.bool_)  # noqa: B023
        if found.any():
            return found
    raise unknown_name("project", name, table.project.present())


_MATCHERS = {"agent_type": _of_type, "session": _of_session, "project": _of_project}
OF_CONVERSATIONS = ("subagents", *_MATCHERS)
