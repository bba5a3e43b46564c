"""Report and replay over the exports of many people."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

import ctxsim
from benchmarks.cases import Bench, Row, has_totals
from ctxsim.analyze.export.writing import ROW_GROUP_ROWS
from ctxsim.simulate.trace import TOKEN_COLUMNS, Trace

REQUESTS = {"2m": 2_000_000, "50m": 50_000_000}
SIZES = tuple(REQUESTS)
REQUESTS_PER_PERSON = 240_000
_HOUR_MS = 3_600_000


def rows(bench: Bench, size: str) -> Iterator[Row]:
    folder = bench.scratch / f"exports-{size}"
    if not (folder / "totals.json").exists():
        _write_exports(bench.source, folder, REQUESTS[size])
    totals = json.loads((folder / "totals.json").read_text())
    yield Row(
        "report over exports", bench.ctxsim("report", folder, "--json"), (), has_totals(totals)
    )
    ours = bench.ctxsim("replay", folder, "--window", "200k", "--subagent-ttl", "1h", "--json")
    yield Row("replay over exports", ours, (), has_totals(totals, "recorded"))


def _write_exports(source: Path, folder: Path, requests: int) -> None:
    sample = ctxsim.load(source)
    totals = ctxsim.report(sample).totals
    copies = REQUESTS_PER_PERSON // totals["requests"]
    people = requests // (copies * totals["requests"]) + 1
    trace = Trace.concat([_copy(sample.trace, number) for number in range(copies)])
    ctxsim.export(ctxsim.Trace.of(trace), out=folder / "0", label="0")
    for person in range(1, people):
        for file in shutil.copytree(folder / "0", folder / str(person)).glob("*.parquet"):
            _as_another_persons(file, person)
    expected = {name: totals[name] * copies * people for name in ("requests", *TOKEN_COLUMNS)}
    (folder / "totals.json").write_text(json.dumps(expected))


def _as_another_persons(file: Path, person: int) -> None:
    keys, names = pl.col("^(continues_)?key$"), pl.col("^(session|id|parent|label|source)$")
    pl.read_parquet(file, memory_map=False).with_columns(
        keys.replace(0, None).xor(person << 32).fill_null(0),
        names.str.replace("^.", f"{person}-$0"),
    ).write_parquet(file, row_group_size=ROW_GROUP_ROWS)


def _copy(trace: Trace, number: int) -> Trace:
    """With fresh ids, and some hours later."""
    rows, table, totals = trace.requests, trace.conversations, trace.client_totals
    later_ms = number * _HOUR_MS
    times = {name: getattr(rows, name) + later_ms for name in ("start_ms", "response_ms", "end_ms")}

    def fresh(name: str) -> str:
        return name and f"{number:06x}{name}"

    ids = {name: getattr(table, name).rename(fresh) for name in ("session", "id", "parent")}
    continues_key = (table.continues_key ^ number) * (table.continues_key != 0)
    return replace(
        trace,
        requests=replace(rows, key=rows.key ^ number, source=rows.source.rename(fresh), **times),
        conversations=replace(table, continues_key=continues_key, **ids),
        client_totals=replace(totals, session=totals.session.rename(fresh)),
    )
