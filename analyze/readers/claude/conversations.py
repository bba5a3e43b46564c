"""What is known of each conversation, and how conversations hang together."""

from dataclasses import dataclass
from functools import cache
from pathlib import PureWindowsPath

import numpy as np

from ctxsim.analyze.readers.claude.copies import Copies
from ctxsim.analyze.readers.claude.scan import BOUNDARY, TURN, Spawn, Thread
from ctxsim.analyze.readers.claude.sightings import Columns, Sightings
from ctxsim.simulate.columns import Flags, Ints
from ctxsim.simulate.groups import opens_run
from ctxsim.simulate.terms import MAIN, UNKNOWN_TYPE
from ctxsim.simulate.trace import Conversations, Ending


@dataclass(frozen=True, eq=False)
class Placed:
    """The distinct calls in the trace's order, without their parts."""

    rows: Columns
    call: Ints  # its number in `Copies`
    conversation: Ints
    agents: list[str]  # of each conversation
    usage_row: Ints  # the row of `Sightings.calls` that its usage comes from
    in_transcript: Flags
    is_estimated: Flags


def describe_conversations(sightings: Sightings, copies: Copies, placed: Placed) -> Conversations:
    first, last = _ends(placed)
    rows = placed.rows
    homes = rows["thread"][first].tolist()
    threads = [sightings.threads[home] for home in homes]
    sessions = [sightings.texts[code] for code in rows["session"][first].tolist()]
    lineage = _Lineage(sightings)
    origins = [
        lineage.origin(session, agent, home)
        for session, agent, home in zip(sessions, placed.agents, homes, strict=True)
    ]
    continues_key, follows_a_copy = _continuations(sightings, copies, placed, first)
    is_cut = np.array([thread.starts_midway for thread in threads], np.bool_)
    is_cut |= follows_a_copy | (rows["role"][first] == BOUNDARY)
    is_thrashed = _is_thrashed(sightings, rows.take(last))
    first_lines = rows["line"][first].tolist()
    return Conversations.build(
        len(first),
        session=sessions,
        id=[agent or session for session, agent in zip(sessions, placed.agents, strict=True)],
        parent=[origin.parent for origin in origins],
        continues_key=continues_key,
        client="claude",
        agent_type=[origin.agent_type for origin in origins],
        project=[_project(thread.directory) for thread in threads],
        directory=[thread.directory for thread in threads],
        branch=[thread.branch for thread in threads],
        workflow=[sightings.scan_of(home).workflow for home in homes],
        effort=[thread.effort for thread in threads],
        uses_api_key=[sightings.scan_of(home).uses_api_key for home in homes],
        shape=[thread.shape for thread in threads],
        prefix_share=np.where(is_cut, 0, list(map(_prefix_share, threads, first_lines))),
        first_message_bytes=np.where(is_cut, 0, [thread.first_message_bytes for thread in threads]),
        starts_midway=is_cut & (continues_key == 0),
        ending=np.where(is_thrashed, Ending.THRASHED, Ending.FINISHED),
    )


def _ends(placed: Placed) -> tuple[Ints, Ints]:
    """Each conversation's first and last turn or boundary; failing those, any of its calls."""
    first = np.flatnonzero(opens_run(placed.conversation))
    last = first.copy()
    steps = np.flatnonzero(np.isin(placed.rows["role"], (TURN, BOUNDARY)))
    conversation = placed.conversation[steps]
    is_first, is_last = opens_run(conversation), opens_run(conversation[::-1])[::-1]
    first[conversation[is_first]], last[conversation[is_last]] = steps[is_first], steps[is_last]
    return first, last


def _continuations(
    sightings: Sightings, copies: Copies, placed: Placed, first: Ints
) -> tuple[Ints, Flags]:
    """The key of the turn that each conversation goes on from, and whether it copied anything.

    If the last thing copied is a boundary, that is the turn before it in the original.
    """
    thread = sightings.calls["thread"][copies.seen]
    start = copies.original[placed.call[first]]
    follows_a_copy = ~opens_run(thread)[start]
    place_of_call = np.full(len(copies.original), -1)
    place_of_call[placed.call] = np.arange(len(placed.call))
    copied = place_of_call[copies.call[start - 1]]
    is_turn = placed.rows["role"] == TURN
    turn = np.maximum.accumulate(np.where(is_turn, np.arange(len(is_turn)), 0))[copied]
    original = placed.conversation[turn]
    is_known = follows_a_copy & is_turn[turn] & (original == placed.conversation[copied])
    is_known &= (copied >= 0) & (original != placed.conversation[first])
    return np.where(is_known, placed.rows["key"][turn], 0), follows_a_copy


def _is_thrashed(sightings: Sightings, last_rows: Columns) -> list[bool]:
    """A thread's ending belongs to its own session, not to one that it copied from."""
    threads = [sightings.threads[index] for index in last_rows["thread"].tolist()]
    return [
        thread.is_thrashed and thread.session == sightings.texts[session]
        for thread, session in zip(threads, last_rows["session"].tolist(), strict=True)
    ]


def _prefix_share(thread: Thread, first_line: int) -> float:
    """Unknown if the client began to log its requests after the conversation's first."""
    if not (thread.messages_bytes and 0 < thread.first_request_line < first_line):
        return 0
    return thread.shape_bytes / (thread.shape_bytes + thread.messages_bytes)


@cache
def _project(directory: str) -> str:
    return PureWindowsPath(directory).name or directory  # splits at both kinds of slash


class _Lineage:
    """Finds a subagent's type and parent in whichever file gives them."""

    def __init__(self, sightings: Sightings) -> None:
        self.sightings = sightings
        spawns = [item for scan in sightings.scans for item in scan.spawns.items() if item[0]]
        # A subagent that replays its parent's history repeats the parent's tool calls.
        spawns.sort(key=lambda item: (not item[1].parent, bool(item[1].agent_type)))
        self.by_call = dict(spawns)
        self.by_agent = {spawn.agent: spawn for _, spawn in spawns}
        self.by_agent |= {spawn.agent: spawn for _, spawn in spawns if spawn.agent_type}
        self.call_of_nested = {t.agent: t.spawn_id for t in sightings.threads if t.spawn_id}

    def origin(self, session: str, agent: str, home: int) -> Spawn:
        if not agent:
            return Spawn(agent_type=MAIN)
        thread, scan = self.sightings.threads[home], self.sightings.scan_of(home)
        has_own_lines = not thread.is_nested
        found = [
            scan.meta if has_own_lines else None,
            Spawn(agent_type=thread.agent_type),
            self.by_agent.get(agent),
            self.by_call.get(scan.meta_spawn_id) if has_own_lines else None,
            self.by_call.get(self.call_of_nested.get(agent, "")),
        ]
        if thread.first_message_key and not scan.agent and has_own_lines:  # inline, so it has no id
            found += [s for s in scan.spawns.values() if s.prompt_key == thread.first_message_key]
        clues = [clue for clue in found if clue is not None]
        agent_type = next((clue.agent_type for clue in clues if clue.agent_type), UNKNOWN_TYPE)
        parent = next((clue.parent for clue in clues if clue.parent not in ("", agent)), session)
        # A subagent that is really called "main" must not pass for a main conversation.
        return Spawn(parent, agent, "main (subagent)" if agent_type == MAIN else agent_type)
