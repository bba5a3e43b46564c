"""Stage 1 for `session-store.db`, which has a row per request for all sessions."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from ctxsim.analyze.readers.copilot.events import Log, set_times, set_usage
from ctxsim.analyze.readers.copilot.records import Amount, Duration, Usage
from ctxsim.analyze.readers.files import source_name, why_unread
from ctxsim.analyze.readers.scanning import key_of
from ctxsim.analyze.readers.threads import AUTO, SUMMARY, Call, Count, Thread, time_ms
from ctxsim.simulate.terms import UNKNOWN_TYPE

_TABLE = "assistant_usage_events"
_TRIES = 3


class _Row(msgspec.Struct, gc=False):
    id: Count
    session_id: str
    agent_id: str | None = None
    parent_tool_call_id: str | None = None
    model: str | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    total_nano_aiu: Amount | None = None
    duration_ms: Duration | None = None
    time_to_first_token_ms: Duration | None = None
    initiator: str | None = None
    created_at: str | None = None


def scan_database(file: Path) -> Log:
    for _ in range(_TRIES):
        log = Log(source_name(file), is_database=True)
        try:
            before = _state(file)
            try:
                with _connected(file) as database:
                    _read(log, database)
            except sqlite3.Error as error:
                log.problems.append((0, f"is not a readable database ({error.sqlite_errorname})"))
            if _state(file) == before:
                break
        except OSError as error:
            log.problems.append((0, why_unread(error)))
    return log


def _state(file: Path) -> tuple[int, int]:
    """It changes when a running client moves rows from the write-ahead log into the database."""
    status = file.stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def _connected(file: Path) -> Iterator[sqlite3.Connection]:
    """SQLite writes beside a database whose write-ahead log it reads, so that is done on a copy."""
    ahead = Path(f"{file}-wal")
    if not (ahead.is_file() and ahead.stat().st_size):
        with closing(sqlite3.connect(f"{file.absolute().as_uri()}?immutable=1", uri=True)) as found:
            yield found
        return
    with TemporaryDirectory() as folder:
        for part in (file, ahead):
            shutil.copyfile(part, Path(folder, part.name))
        with closing(sqlite3.connect(Path(folder, file.name))) as found:
            yield found


def _read(log: Log, database: sqlite3.Connection) -> None:
    database.row_factory = sqlite3.Row
    database.text_factory = lambda text: text.decode(errors="replace")
    tables = {row[0] for row in database.execute("select name from sqlite_master")}
    if not tables >= {_TABLE, "sessions"}:
        return  # a client before 1.0.69
    threads = {
        (name, name): Thread(name, name, directory=str(cwd or ""), branch=str(branch or ""))
        for name, cwd, branch in database.execute("select id || '', cwd, branch from sessions")
        if name
    }
    for place, values in enumerate(database.execute(f"select * from {_TABLE} order by id"), 1):
        try:
            row = msgspec.convert(dict(values), _Row, strict=False)
        except msgspec.ValidationError:
            log.problems.append((place, f"a row of {_TABLE} has an unexpected value"))
        else:
            _add(_thread_of(row, threads), row, log)
    log.threads = list(threads.values())


def _thread_of(row: _Row, threads: dict[tuple[str, str], Thread]) -> Thread:
    session = row.session_id
    main = threads.setdefault((session, session), Thread(session, session))
    name = row.agent_id or row.parent_tool_call_id or session
    if (session, name) not in threads:
        threads[session, name] = Thread(name, session, session, UNKNOWN_TYPE, main.directory)
    return threads[session, name]


def _add(thread: Thread, row: _Row, log: Log) -> None:
    now_ms = time_ms(row.created_at)
    key = key_of(f"{row.session_id} {row.id} {row.created_at}")
    call = Call(key, row.id, log.code(row.model), now_ms)
    tokens = (row.input_tokens, row.output_tokens, row.cache_read_tokens, row.cache_write_tokens)
    usage = Usage(row.model, *tokens, row.duration_ms, row.time_to_first_token_ms)
    set_usage(call, usage)
    set_times(call, now_ms, usage)
    call.charged_nano_cents = int(row.total_nano_aiu or 0)
    if row.initiator == "compaction":
        call.kind, call.cause = SUMMARY, AUTO
    thread.opened_ms = thread.opened_ms or call.start_ms
    thread.add(call)
