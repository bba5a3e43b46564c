"""A live session's running cost. Each run reads only the lines that are new."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from ctxsim.analyze.readers import claude, read_transcripts
from ctxsim.analyze.readers.claude.scan import BOUNDARY, PART, SUMMARY_CALL, TURN, Call, Scan
from ctxsim.analyze.readers.files import find_files
from ctxsim.analyze.readers.scanning import Scanned
from ctxsim.analyze.store.entries import UNSETTLED, stamp_of
from ctxsim.simulate.price_book import Card, PriceBook, day_of
from ctxsim.simulate.terms import FIVE_MINUTES_S, HOUR_S

if TYPE_CHECKING:
    from ctxsim.simulate.trace import Trace

_TAIL_BYTES = 4_096


class Progress(Struct, gc=False, array_like=True):
    """How far one file has been read."""

    stamp: int
    offset: int
    tail: int  # a digest of the bytes just before `offset`
    scan: bytes  # to go on from, as MessagePack, without the rows that have been counted


class Turn(Struct, gc=False):
    """The main conversation's latest."""

    model: str = ""
    start_ms: int = 0
    context_tokens: int = 0  # 0 once it has been compacted
    ttl_s: int = 0


class Tally(Struct):
    revision: int
    files: dict[int, Progress] = {}
    call_of: dict[int, int] = {}  # by either key of a sighting
    output_tokens: list[int] = []  # per call
    usd: list[float | None] = []  # per call; None if it has no price
    compactions: dict[int, int] = {}  # the size of each one's summary, by key
    summary_calls: set[int] = set()
    estimated_usd: float = 0.0
    turn: Turn = msgspec.field(default_factory=Turn)

    @property
    def cost_usd(self) -> float:
        return sum(filter(None, self.usd)) + self.estimated_usd


def updated(tally: Tally, transcript: Path, book: PriceBook) -> Tally | None:
    """`tally` is used up. None if no file has changed."""
    paths = [transcript, *claude.companions([transcript])]
    found, _ = find_files(paths, lambda file: claude.claims(Path(file)))
    files = {xxh3_64_intdigest(os.fsencode(file)): file for file in found}
    stamps = {name: stamp_of(found[file], None) for name, file in files.items()}
    changed = [name for name in files if not _is_current(tally.files.get(name), stamps[name])]
    if tally.files.keys() - files.keys() or not all(
        _has_only_grown(files[name], tally.files[name]) for name in tally.files.keys() & changed
    ):
        return updated(Tally(tally.revision), transcript, book)
    scanned = {name: _read_on(files[name], tally.files.get(name)) for name in changed}
    _count(tally, [each.whole for each in scanned.values()], transcript, book)
    for name, (whole, settled, *_) in scanned.items():
        tally.files[name] = _progress(files[name], stamps[name], settled or whole)
    return tally if changed else None


def _count(tally: Tally, scans: list[Scan], transcript: Path, book: PriceBook) -> None:
    """A last line with no end is counted again next time, which changes nothing."""
    counter, before = _Counter(tally, book), (dict(tally.compactions), len(tally.summary_calls))
    for scan in scans:
        counter.count(scan)
    if len(tally.compactions) <= len(tally.summary_calls):
        tally.estimated_usd = 0.0
    elif before != (tally.compactions, len(tally.summary_calls)):
        trace = read_transcripts([transcript]) if tally.files else claude.assemble(scans)
        tally.estimated_usd = _unlogged_usd(trace, transcript.stem)


def _is_current(progress: Progress | None, stamp: int) -> bool:
    return progress is not None and progress.stamp == stamp != UNSETTLED


def _has_only_grown(file: str, progress: Progress) -> bool:
    return _tail(file, progress.offset) == progress.tail


def _tail(file: str, offset: int) -> int:
    with Path(file).open("rb", buffering=0) as content:
        start = content.seek(max(offset - _TAIL_BYTES, 0))
        return xxh3_64_intdigest(content.read(offset - start))


def _read_on(file: str, progress: Progress | None) -> Scanned[Scan]:
    earlier = msgspec.msgpack.decode(progress.scan, type=Scan) if progress else None
    return claude.scan_file(Path(file), earlier)


def _progress(file: str, stamp: int, scan: Scan) -> Progress:
    state = replace(scan, calls=bytearray(), results=bytearray(), problems=bytearray())
    return Progress(stamp, scan.offset, _tail(file, scan.offset), msgspec.msgpack.encode(state))


def _unlogged_usd(trace: "Trace", session: str) -> float:
    """Older clients log no summary call. Estimating one takes the whole trace, and numpy."""
    from ctxsim.analyze.dataset import Dataset
    from ctxsim.analyze.study import Study

    sessions = trace.conversations.session
    is_own = sessions.equals(session) | (session not in sessions.values)
    study = Study(Dataset(trace, is_own[trace.requests.conversation]), {})
    return float(study.recorded.totals["estimated_cost_usd"])


class _Counter:
    """Counts a call once, at its fullest, as sightings arrive. `find_copies` does so in bulk."""

    def __init__(self, tally: Tally, book: PriceBook) -> None:
        self.tally, self.book = tally, book
        self._cards: dict[tuple[str, int, bool, bool, bool], Card | None] = {}

    def count(self, scan: Scan) -> None:
        texts, parts = list(scan.texts), []
        mains = {thread.index for thread in scan.threads if not thread.agent}
        for call in scan.each_call():
            if call.role == PART:
                parts.append(self._usd(call, texts))
                continue
            if call.thread in mains and call.role in (TURN, BOUNDARY):
                self._follow(call, texts[call.model])
            if call.role == BOUNDARY:
                self.tally.compactions[call.key] = call.summary_bytes
            elif not call.is_copy:
                self._add(call, [*parts, self._usd(call, texts)])
            parts.clear()

    def _add(self, call: Call, prices: list[float | None]) -> None:
        tally = self.tally
        number = tally.call_of.get(call.key, tally.call_of.get(call.request_key, len(tally.usd)))
        tally.call_of[call.key] = tally.call_of[call.request_key] = number
        if number == len(tally.usd):
            tally.usd.append(None)
            tally.output_tokens.append(0)
        if call.logged_output_tokens >= tally.output_tokens[number]:
            tally.output_tokens[number] = call.logged_output_tokens
            tally.usd[number] = None if None in prices else sum(filter(None, prices))
        if call.role == SUMMARY_CALL:
            tally.summary_calls.add(number)

    def _usd(self, call: Call, texts: list[str]) -> float | None:
        kind = (
            texts[call.model],
            day_of(call.start_ms),
            call.is_fast,
            call.is_us_only,
            call.is_batch,
        )
        if kind not in self._cards:
            self._cards[kind] = self.book.card(*kind)
        card = self._cards[kind]
        return card.usd(_tokens(call), call.web_searches) if card else None

    def _follow(self, call: Call, model: str) -> None:
        turn = self.tally.turn
        if call.end_ms < turn.start_ms:
            return  # an earlier line, appended again
        turn.context_tokens = sum(_tokens(call))
        if call.role == TURN:
            turn.model, turn.start_ms = model, call.start_ms
        if call.cache_write_1h_tokens or call.cache_write_5m_tokens:
            turn.ttl_s = HOUR_S if call.cache_write_1h_tokens else FIVE_MINUTES_S


def _tokens(call: Call) -> tuple[int, ...]:
    written = call.cache_write_5m_tokens, call.cache_write_1h_tokens
    return call.input_tokens, call.cache_read_tokens, *written, call.output_tokens
