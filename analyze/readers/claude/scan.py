"""What one file holds: rows of integers, and the state needed to read on when it has grown.

A `Scan` has no prompt or tool text. The history store keeps it after its file is gone, so a new
field needs a default, and a change to a `Layout` needs code that converts the rows of older scans.
"""

import struct
from collections.abc import Iterator
from itertools import starmap
from typing import Final

from msgspec import Struct

from ctxsim.analyze.readers.scanning import key_of

# What a `Call` row is.
TURN: Final = 0
PART: Final = 1
BOUNDARY: Final = 2
SUMMARY_CALL: Final = 3
SIDE_CALL: Final = 4


class Call(Struct, gc=False):
    """One sighting of a response or a boundary. Another file, or this one, may have it again."""

    thread: int = 0
    session: int = 0  # the one that paid, as far as the line says
    model: int = 0
    version: int = 0
    miss_cause: int = 0
    role: int = 0
    line: int = 0
    key: int = 0  # of its message id and prompt counts
    request_key: int = 0  # of its message id and request id; `key` if it has no request id
    is_copy: bool = False  # the line says that another session paid
    was_sent_here: bool = False  # the file also logs the sending, which no copy does
    start_ms: int = 0
    response_ms: int = 0
    end_ms: int = 0
    after_prompt: bool = False
    parts: int = 0  # how many of the rows before it are its PARTs
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_5m_tokens: int = 0
    cache_write_1h_tokens: int = 0
    output_tokens: int = 0
    logged_output_tokens: int = 0  # with the earlier iterations
    output_is_stub: bool = False
    is_fast: bool = False
    is_us_only: bool = False
    is_batch: bool = False
    web_searches: int = 0
    is_manual: bool = False
    tokens_before: int = 0
    summary_bytes: int = 0
    kept_last_step: bool = False


class Layout:
    """How rows are packed. Each field has a `struct` code; `texts` index into `Scan.texts`."""

    def __init__(self, codes: dict[str, str], texts: tuple[str, ...]) -> None:
        self.codes, self.texts = codes, texts
        packer = struct.Struct("<" + "".join(codes.values()))
        self.pack, self.unpack_all, self.row_bytes = packer.pack, packer.iter_unpack, packer.size

    def picker(self, *names: str) -> struct.Struct:
        """Unpacks only these fields of a row."""
        codes = (c if name in names else f"{struct.calcsize(c)}x" for name, c in self.codes.items())
        return struct.Struct("<" + "".join(codes))


def _code(name: str, kind: type) -> str:
    return "?" if kind is bool else "q" if name.endswith(("key", "_ms", "_bytes")) else "i"


CALLS = Layout(
    {name: _code(name, kind) for name, kind in Call.__annotations__.items()},
    texts=("session", "model", "version", "miss_cause"),
)
RESULTS = Layout({"thread": "i", "line": "i", "id": "I", "tool": "i", "size_bytes": "q"}, ("tool",))
PROBLEMS = Layout({"line": "i", "cause": "i"}, texts=("cause",))


class Thread(Struct, gc=False, omit_defaults=True):
    """The lines of one file that belong to one agent."""

    index: int  # in `Scan.threads`
    agent: str  # "" for the main conversation
    is_nested: bool = False  # these are copies, inside the parent's progress records
    has_begun: bool = False
    starts_midway: bool = False
    is_thrashed: bool = False
    session: str = ""
    directory: str = ""
    branch: str = ""
    effort: str = ""
    agent_type: str = ""
    spawn_id: str = ""  # the tool call that started it
    first_message_bytes: int = 0
    first_message_key: int = 0
    shape: str = ""
    shape_bytes: int = 0
    messages_bytes: int = 0
    has_user_blob: bool = False
    first_request_line: int = 0  # the request that those two sizes describe
    # What the next lines need to know of the earlier ones:
    response_key: int = 0
    input_ms: int = 0
    last_ms: int = 0
    after_prompt: bool = False
    sent_ms: dict[str, int] = {}
    boundary: Call | None = None  # the one still waiting for its summary


class Spawn(Struct, gc=False, omit_defaults=True):
    """A tool call that started a subagent."""

    parent: str = ""
    agent: str = ""
    agent_type: str = ""
    prompt_key: int = 0


class SentCall(Struct, gc=False):
    agent: str
    model: str
    start_ms: int


class Scan(Struct, omit_defaults=True):
    source: str
    session: str  # these three as the path gives them
    agent: str
    workflow: str
    offset: int = 0  # bytes read
    lines: int = 0
    opened_ms: int = 0  # the first time in the file
    clock_ms: int = 0  # the last
    meta: Spawn | None = None  # from meta.json
    meta_spawn_id: str = ""
    uses_api_key: bool = False
    calls: bytearray = bytearray()  # CALLS rows
    results: bytearray = bytearray()  # RESULTS rows
    problems: bytearray = bytearray()  # PROBLEMS rows
    texts: dict[str, int] = {}
    threads: list[Thread] = []
    spawns: dict[str, Spawn] = {}
    client_totals: dict[str, float] = {}
    # What the next lines need to know of the earlier ones:
    tool_of_call: dict[str, int] = {}
    inline_agent_of: dict[str, str] = {}
    sent_calls: dict[str, SentCall] = {}

    def code(self, text: str | None) -> int:
        try:
            return self.texts[text or ""]
        except KeyError:
            return self.texts.setdefault(text or "", len(self.texts))

    def each_call(self) -> Iterator[Call]:
        return starmap(Call, CALLS.unpack_all(self.calls))

    def add_problem(self, line: int, cause: str) -> None:
        self.problems += PROBLEMS.pack(line, self.code(cause))


_SHARED = CALLS.picker("thread", "session", "key", "request_key")


def links(scan: Scan) -> set[int]:
    """Files are tied by a session, a call, a subagent or the tool call that started one."""
    rows = _SHARED.iter_unpack(scan.calls)
    calling, sessions, keys, request_keys = zip(*rows, strict=True) if scan.calls else [()] * 4
    # Every call log has a thread of the same name, which makes no call and so ties nothing.
    threads = [*(scan.threads[i] for i in set(calling)), *(t for t in scan.threads if t.spawn_id)]
    texts = list(scan.texts)
    names = {scan.meta_spawn_id, *scan.client_totals, *scan.spawns}
    names |= {spawn.agent for spawn in scan.spawns.values()}
    names |= {name for thread in threads for name in (thread.agent, thread.spawn_id)}
    names = names - {""} | {scan.session, *(texts[code] for code in set(sessions))}
    return {*map(key_of, names), *keys, *request_keys}
