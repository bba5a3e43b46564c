"""Seeded changes to a file's bytes, lines, cells or values."""

import csv
import io
import json
import sqlite3
import tomllib
from contextlib import closing, suppress

import polars as pl

BAD_COUNTS = [-1, -(2**63), 0.5, 10**13 + 1, 2**63 - 1, 2**63, 10**30, 1e308, "many", [1], {"a": 1}]
NUMBERS = [0, 1, 2, 3, 7, 1_000, 100_000, 200_001, 10**9, 10**12, 1e-9, float("nan"), float("inf")]
TEXTS = [
    *("", " ", "0", "12", "-5", "1e999", "nan", "inf", "9" * 5_000, "²", "٣", "100k", "0k", "1M"),
    *("auto", "off", "5m", "1h", "50%", "main", "haiku", "gpt-5.5", "inherit", "codex", "summary"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2099-12-31T00:00:00Z"),
    *("2020-01-01", "2027-02-30", "~nobody-here/x", "C:\\Users\\dev", "a\0b", "\ud83d", "\x1b[2J"),
    *("..", "=", "a=b=c", "{", "[1m]", "1:9:2", "100k:1M:0", "1,2", "'", "(", "x" * 300),
]
VALUES = [*BAD_COUNTS, *NUMBERS * 2, *TEXTS, None, True, False, [], {}, [[]], [None], [{}]]
_NESTED = "nested-here"
_SCRAPS = [b"\0", b"\xff", b"\xef\xbb\xbf", b"\n", b"\r", b'"', b",", b"-", b"9" * 20, b"[" * 3_000]


def places(value):
    """Each (container, key) in a document."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def of_bytes(content, rng):
    start = rng.randrange(len(content) + 1)
    stop = rng.choice([start, start + 1, start + rng.randrange(40), len(content)])
    return content[:start] + rng.choice([*_SCRAPS, b"", rng.randbytes(1)]) + content[stop:]


def of_lines(content, rng):
    lines = content.splitlines(keepends=True)
    start = rng.randrange(len(lines) + 1)
    run = slice(start, start + rng.choice([1, 1, 2, 5, 50]))
    taken = lines[run]
    lines[run] = rng.choice([[], taken, taken[::-1]])
    to = rng.randrange(len(lines) + 1)
    return b"".join([*lines[:to], *taken * rng.randrange(2), *lines[to:]])


def _change(document, rng):
    """A value from a like place makes ids collide, and parents their own descendants."""
    found = list(places(document))
    numbers = [(holder, key) for holder, key in found if type(holder[key]) is int]
    for _ in range(rng.choice([1, 1, 2, 4]) if found else 0):
        holder, key = rng.choice(rng.choice([found, found, numbers or found]))
        like = [h[k] for h, k in found if str(k)[-2:].lower() == str(key)[-2:].lower()]
        like = [value for value in like if not isinstance(value, dict | list)]
        holder[key] = rng.choice(rng.choice([VALUES, VALUES, NUMBERS, like or [_NESTED]]))
    if found and rng.random() < 0.2:
        holder, key = rng.choice(found)
        del holder[key]
    return document


def _as_json(value, rng):
    depth = rng.choice([30, 400, 20_000])
    return json.dumps(value).replace(f'"{_NESTED}"', "[" * depth + "]" * depth).encode()


def of_json(content, rng):
    return _as_json(_change(json.loads(content), rng), rng)


def of_json_lines(content, rng):
    records = _change([json.loads(line) for line in content.splitlines()], rng)
    return b"".join(_as_json(record, rng) + b"\n" for record in records)


def of_toml(content, rng):
    def written(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f'"{k}" = {written(v)}' for k, v in value.items()) + "}"
        if isinstance(value, list):
            return f"[{', '.join(map(written, value))}]"
        return json.dumps(value or "") if isinstance(value, str | None) else str(value).lower()

    document = _change(tomllib.loads(content.decode()), rng)
    return "".join(f'"{k}" = {written(v)}\n' for k, v in document.items()).encode()


def of_frontmatter(content, rng):
    lines = content.decode().split("\n")
    number = rng.randrange(len(lines))
    value = rng.choice([json.dumps, str])(rng.choice([*VALUES, "&a [*a]", "!!set", "2027-13-01"]))
    lines[number] = f"{lines[number].partition(':')[0]}: {value}"
    return "\n".join(lines).encode(errors="replace")


def of_csv(content, rng):
    rows, text = list(csv.reader(io.StringIO(content.decode()))), io.StringIO()
    for _ in range(rng.choice([1, 1, 3])):
        row, column = rng.choice(rows), rng.randrange(len(rows[0]))
        row[column] = rng.choice(rng.choice([VALUES, NUMBERS, [each[column] for each in rows]]))
    csv.writer(text).writerows(rows)
    return text.getvalue().encode(errors="replace")


def of_parquet(content, rng):
    frame, file = pl.read_parquet(content), io.BytesIO()
    name = rng.choice(frame.columns)
    is_hit = pl.int_range(pl.len()) == rng.randrange(len(frame) + 1)
    value = rng.choice([*NUMBERS, *BAD_COUNTS[:5], None, "x", *frame[name][:3]])
    frame = frame.with_columns(pl.when(is_hit).then(pl.lit(value)).otherwise(name).alias(name))
    frame.write_parquet(file)
    return file.getvalue()


def of_database(content, rng):
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.deserialize(content[:18] + b"\1\1" + content[20:])  # with no write-ahead log
        table = rng.choice(["sessions", *["assistant_usage_events"] * 4])
        column = rng.choice(database.execute(f"pragma table_info({table})").fetchall())[1]
        with suppress(sqlite3.Error, OverflowError, UnicodeError):
            change = f"update {table} set {column} = ? where rowid % 3 = {rng.randrange(3)}"
            database.execute(change, [rng.choice([*VALUES, b"\xff"])])
        return database.serialize()


def bad_count(content, rng):
    """Damage that a reader must either survive in full or own up to."""
    records = [json.loads(line) for line in content.splitlines()]
    counts = [
        (holder, key)
        for holder, key in places(records)
        if str(key).lower().endswith(("input_tokens", "inputtokens", "output_tokens"))
    ]
    for holder, key in rng.sample(counts, min(1, len(counts))):
        holder[key] = rng.choice(BAD_COUNTS)
    return b"".join(json.dumps(record).encode() + b"\n" for record in records)


def torn_line(content, rng):
    """The same."""
    lines = content.splitlines()
    number = rng.randrange(len(lines))
    lines[number] = lines[number][: rng.randrange(1, len(lines[number]))]
    return b"\n".join(lines) + b"\n"


PLAIN_DAMAGE = (bad_count, torn_line)
_BY_SUFFIX = {
    ".json": [of_json] * 8,
    ".jsonl": [*[of_json_lines] * 6, *PLAIN_DAMAGE, of_lines],
    ".record": [*[of_json_lines] * 6, *PLAIN_DAMAGE],
    ".toml": [of_toml] * 8,
    ".md": [of_frontmatter] * 8,
    ".csv": [of_csv] * 8,
    ".parquet": [of_parquet] * 6,
    ".db": [of_database] * 6,
}


def mutation_for(file, rng):
    return rng.choice([of_bytes, of_lines, *_BY_SUFFIX.get(file.suffix, [])])


def typed_value(rng):
    """What might follow a flag."""
    text = str(rng.choice(VALUES))
    joint = rng.choice(["=", ":9:", ",", ":", ".", "k", "e", " ", ""])
    return rng.choice(
        [text, text, text + joint + str(rng.choice(VALUES)), text[: rng.randrange(6)]]
    )
