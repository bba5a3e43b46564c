"""Stage 1 for logs in which each line stands alone: what a scan holds, and the loop over lines.

A scan has no prompt or tool text. It is stored, so a new field has a default and goes last.
"""

import json
import struct
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from copy import deepcopy
from datetime import UTC, datetime
from itertools import starmap
from pathlib import Path
from typing import Annotated, Any, Final, Generic, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import astuple

from ctxsim.analyze.readers.batches import Chunks, Readable, WholeLines
from ctxsim.analyze.readers.files import opened_at, why_unread
from ctxsim.analyze.readers.scanning import EARLIEST_MS, LATEST_MS, Scanned, key_of
from ctxsim.simulate.terms import CLIENT_BYTES_PER_TOKEN

R = TypeVar("R")
S = TypeVar("S", bound="Scan")

Count = Annotated[int, Meta(ge=0, le=10**12)]
Flag = bool | int  # set as the one and unpacked as the other, and a stored scan is checked by type

# The values of `Kind` and `Cause`, whose module would bring numpy into every worker.
TURN: Final = 0
SUMMARY: Final = 1
TOTAL: Final = 3
AUTO: Final = 1
MANUAL: Final = 2


class Call(Struct, gc=False, array_like=True):
    """The columns of `Requests` that have these names. Texts index into `Scan.texts`."""

    key: int = 0
    line: int = 0
    model: int = 0
    start_ms: int = 0
    response_ms: int = 0
    end_ms: int = 0
    after_prompt: Flag = 0
    message_bytes: int = 0
    window_tokens: int = 0
    version: int = 0
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_5m_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    client_tokens: int = 0
    kind: int = TURN
    is_estimated: Flag = 0  # no usage was logged with it
    is_fast: Flag = 0
    is_batch: Flag = 0
    cause: int = 0
    tokens_before: int = 0
    summary_bytes: int = 0
    overlapped_turns: int = 0
    request_count: int = 0
    is_partial: Flag = 0
    charged_nano_cents: int = 0

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_5m_tokens

    def set_usage(self, prompt: int, read: int, written: int, output: int) -> None:
        """These clients count cached tokens as part of the input."""
        self.input_tokens = max(prompt - read - written, 0)
        self.cache_read_tokens, self.cache_write_5m_tokens = read, written
        self.output_tokens, self.is_estimated = output, 0


CALL_FIELDS = Call.__struct_fields__
NANO_CENTS_PER_USD = 1e11
_CALL_ROW = struct.Struct(f"<{len(CALL_FIELDS)}q")
_RESULT_ROW = struct.Struct("<3q")  # the call that first sent it, its tool and its size


class Thread(Struct, omit_defaults=True):
    """What one file holds of one conversation. Rows are packed, but for the newest call."""

    id: str = ""
    session: str = ""
    parent: str = ""
    agent_type: str = "main"
    directory: str = ""
    branch: str = ""
    effort: str = ""
    opened_ms: int = 0
    prefix_share: float = 0
    first_message_bytes: int = 0
    continues_key: int = 0
    starts_midway: bool = False
    packed: bytearray = bytearray()
    count: int = 0  # of calls, with the newest
    newest: Call | None = None  # later lines can still change it
    results: bytearray = bytearray()
    # What the next call needs to know of the lines before it:
    unsent: list[tuple[int, int]] = []  # tool results: the tool and the size
    after_prompt: bool = False
    message_bytes: int = 0

    def add(self, call: Call) -> None:
        if self.newest is not None:
            self.packed += _CALL_ROW.pack(*astuple(self.newest))
        self.newest = call
        self.count += 1

    def send(self, call: Call) -> None:
        """Gives the next call, which is a turn, the tool results and the message that wait."""
        for tool, size_bytes in self.unsent:
            self.results += _RESULT_ROW.pack(self.count, tool, size_bytes)
        self.unsent.clear()
        if self.after_prompt:
            call.after_prompt, call.message_bytes = True, self.message_bytes
            self.first_message_bytes = (
                self.first_message_bytes if self.count else self.message_bytes
            )
            self.after_prompt, self.message_bytes = False, 0

    def take_back(self, call: Call) -> None:
        """The newest call turns out to be no turn, so what it was given waits for the next."""
        while self.results and (row := _last_result(self.results))[0] == self.count - 1:
            self.unsent.insert(0, row[1:])
            del self.results[-_RESULT_ROW.size :]
        self.after_prompt, self.message_bytes = bool(call.after_prompt), call.message_bytes
        call.after_prompt = call.message_bytes = 0

    def unsent_tokens(self) -> int:
        return sum(size_bytes for _, size_bytes in self.unsent) // CLIENT_BYTES_PER_TOKEN

    def result_bytes(self) -> Counter[int]:
        """By the call that first sent them."""
        sizes: Counter[int] = Counter()
        for call, _, size_bytes in _RESULT_ROW.iter_unpack(self.results):
            sizes[call] += size_bytes
        return sizes

    def rows(self) -> bytearray:
        newest = b"" if self.newest is None else _CALL_ROW.pack(*astuple(self.newest))
        return self.packed + newest

    def calls(self) -> list[Call]:
        return list(starmap(Call, _CALL_ROW.iter_unpack(self.rows())))

    def with_calls(self, calls: Iterable[Call], new_place: Mapping[int, int]) -> "Thread":
        """`new_place` says where each call of this thread that stays is among `calls`."""
        packed = bytearray().join(_CALL_ROW.pack(*astuple(call)) for call in calls)
        results = bytearray().join(
            _RESULT_ROW.pack(new_place[call], *result)
            for call, *result in _RESULT_ROW.iter_unpack(self.results)
            if call in new_place
        )
        count = len(packed) // _CALL_ROW.size
        return msgspec.structs.replace(
            self, packed=packed, count=count, newest=None, results=results
        )


def _last_result(results: bytearray) -> tuple[int, int, int]:
    return _RESULT_ROW.unpack_from(results, -_RESULT_ROW.size)


class Scan(Struct, omit_defaults=True):
    source: str
    offset: int = 0  # bytes read
    lines: int = 0
    texts: dict[str, int] = {}
    threads: list[Thread] = []
    problems: list[tuple[int, str]] = []
    tool_of_call: dict[str, int] = {}  # those not yet answered

    def code(self, text: str | None) -> int:
        """0 stands for no text."""
        return self.texts.setdefault(text, len(self.texts) + 1) if text else 0

    def links(self) -> set[int]:
        """Its conversations, and their first calls, which any copy of one begins with."""
        names = {name for t in self.threads for name in (t.id, t.session, t.parent) if name}
        firsts = {_CALL_ROW.unpack_from(t.rows())[0] for t in self.threads if t.count}
        return set(map(key_of, names)) | firsts - {0}


class Lines(Generic[R]):
    """How one kind of log is read: the type of a line, and what takes each."""

    def __init__(
        self, record: type[R], take: Callable[[Any, R], None], matters: Callable[[Any], bool]
    ) -> None:
        """`matters` says of a JSON object that does not fit `record` whether that is a loss."""
        self._record, self._take, self._matters = record, take, matters
        self._decode = msgspec.json.Decoder(record).decode

    def scan(self, file: Path, scan: S) -> Scanned[S]:
        """Goes on from where `scan` stopped, and uses it up."""
        tail, cause, fingerprint, is_packed = b"", "", None, file.suffix.lower() == ".zst"
        try:
            with _unpacked(file) if is_packed else opened_at(file, scan.offset) as content:
                tail = self._read(scan, chunks := Chunks(content))
            fingerprint = None if is_packed or scan.offset else chunks.fingerprint()
            scan.offset += chunks.size_bytes - len(tail)
        except OSError as error:
            cause = why_unread(error)
        whole = deepcopy(scan) if tail or cause else scan
        self._read(whole, [tail + b"\n"] if tail else [])
        if cause:
            whole.problems.append((0, cause))
        return Scanned(whole, None if is_packed else scan, cause, fingerprint)

    def _read(self, scan: Scan, chunks: Iterable[bytes]) -> bytes:
        """Takes in whole lines, and gives back a last one that has no end."""
        take, lines = self._take, WholeLines(chunks, self._decode)
        for record in lines:
            scan.lines += 1
            if isinstance(record, bytes):
                self._salvage(scan, record)
            else:
                take(scan, record)
        return lines.tail

    def _salvage(self, scan: Scan, line: bytes) -> None:
        """Takes blank lines, byte-order marks, stray bytes, half an emoji and counts like 5.0."""
        text = line.decode(errors="replace").strip("\ufeff \t\r\n")
        try:
            value = json.loads(text or "{}", parse_constant=lambda name: None)
            clean = json.dumps(value, ensure_ascii=False).encode(errors="replace")
            record = msgspec.json.decode(clean, type=self._record, strict=False)
        except msgspec.ValidationError as error:
            if not isinstance(value, dict):
                scan.problems.append((scan.lines, "not a JSON object"))
            elif self._matters(value):
                place = str(error).rpartition("`$.")[2].rstrip("`")
                scan.problems.append((scan.lines, f"{place} has an unexpected value"))
        except RecursionError:
            scan.problems.append((scan.lines, "nested too deep"))
        except ValueError:
            scan.problems.append((scan.lines, "not valid JSON, or cut short"))
        else:
            self._take(scan, record)


def _unpacked(file: Path) -> AbstractContextManager[Readable]:
    from ctxsim.analyze.readers.packed import unpacked

    return unpacked(file)


def time_ms(text: str | None) -> int:
    """0 unless it is a believable time. One with no zone is in UTC."""
    try:
        time = datetime.fromisoformat(text or "")
        ms = int((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() * 1000 + 0.5)
    except ValueError:
        return 0
    return ms if EARLIEST_MS <= ms < LATEST_MS else 0
