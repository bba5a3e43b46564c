import gzip
import json
from datetime import UTC, datetime

import polars as pl
import pytest

import ctxsim
from tests.transcripts import response, write

CLEAN = """\
session,started,model,project,input_tokens,cache_read_tokens,cache_write_5m_tokens,output_tokens
s1,2026-12-13T09:00:00Z,claude-sonnet-4-5,café,3,0,20000,100
s1,2026-12-13T09:30:00Z,claude-sonnet-4-5,café,3,0,21000,1500
"""


def saved(tmp_path, content, name="usage.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def requests(source):
    return ctxsim.load(source).requests.drop("source", "line").rows()


def test_a_table_is_priced_and_replayed(tmp_path):
    result = ctxsim.replay(saved(tmp_path, CLEAN), ttl="1h")
    # Sonnet 4.5: $3 uncached, $3.75 for a 5m write and $15 for output, per million.
    assert result.recorded["cost_usd"] == pytest.approx((6 * 3 + 41_000 * 3.75 + 1_600 * 15) / 1e6)
    # Half an hour later the first prompt is still there, and only the growth is written.
    assert result.simulated["cache_read_tokens"] == 20_000
    assert result.simulated["cache_write_1h_tokens"] == 21_000


def test_every_container_gives_the_same(tmp_path):
    expected = requests(saved(tmp_path, CLEAN))
    frame = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
    frame.write_parquet(tmp_path / "t.parquet")
    frame.reverse().write_ndjson(tmp_path / "t.jsonl")
    zipped = saved(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz")
    tokyo = frame.with_columns(pl.col("started").dt.convert_time_zone("Asia/Tokyo"))
    floats = frame.cast({pl.Int64: pl.Float64})
    for source in (frame.lazy(), tokyo, floats, zipped, *tmp_path.glob("t.[pj]*")):
        assert requests(source) == expected
    assert ctxsim.report(frame).totals["requests"] == 2
    assert ctxsim.report(list(tmp_path.iterdir())).totals["requests"] == 2


SPREADSHEET = """\
Usage for December;;;;;;;;
;;;;;;;;
Session ID;Timestamp; Model;Project;Input tokens;Cache Read Tokens;Cache write tokens;Output tokens;
s1;13.12.2026 09:00;claude-sonnet-4-5;"café";3,00;;20.000;100;
;;;;;;;;
s1 ;13.12.2026 09:30;claude-sonnet-4-5;café;3,00;;21.000;1.500;
""".replace("\n", "\r\n")


@pytest.mark.parametrize(
    "content",
    [
        SPREADSHEET.encode("utf-8-sig"),
        SPREADSHEET.encode("cp1252"),
        SPREADSHEET.replace(";", "\t").encode("utf-16"),
        CLEAN.replace("20000", '"20,000"').replace("1500", "1 500").replace("\n", "\r"),
        CLEAN.replace("2026-12-13T0", "12/13/26 ").replace(":00Z", " AM"),
        CLEAN.replace("2026-12-13T09", "13 Dec 2026 10").replace("Z", "+01:00"),
        CLEAN.replace("2026-12-13T09:00:00Z", "46369.375").replace(
            "2026-12-13T09:30:00Z", "1797154200"
        ),
    ],
)
def test_a_csv_as_people_save_it(tmp_path, content):
    assert requests(saved(tmp_path, content, "saved.CSV")) == requests(saved(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1500", "1.5", "usage.csv:3: output_tokens is '1.5', but must be a whole number"),
        ("1500", "-1", "usage.csv:3: output_tokens is '-1'"),
        ("1500", "", "usage.csv:3: output_tokens is empty"),
        ("1500", "1,500", "usage.csv:3: more or fewer cells than the header"),
        (",0,21000", ",21000", "usage.csv:3: more or fewer cells than the header"),
        ("2026-12-13T", "01/02/2026 ", "usage.csv:2: started is '01/02/2026 09:00:00Z', whose day"),
        ("2026-12-13T09:30:00Z", "09:30", "usage.csv:3: started is '09:30', but must be a time"),
        ("30:00Z", "30:00 CST", "usage.csv:3: started is"),
        ("cache_read_", "cached_read_", "Did you mean 'cache_read_tokens'?"),
        ("started", "when", "has no column started"),
        ("project", "timestamp", "'started' and 'timestamp' both give started"),
        (CLEAN, "", "has no column session"),
    ],
)
def test_what_cannot_be_read_is_named(cli, tmp_path, old, new, message):
    done = cli("report", saved(tmp_path, CLEAN.replace(old, new)))
    assert done.code == 2
    assert message in done.text


def test_a_table_in_a_folder_is_left_alone(tmp_path):
    saved(tmp_path, CLEAN)
    write(tmp_path, [response(1, "m1")])
    assert ctxsim.report(tmp_path).totals["requests"] == 1


def test_subagents_and_repeated_requests():
    frame = pl.DataFrame(
        {
            "session": ["a", "a", "a", "b"],
            "agent_type": [None, "scout", "scout", "main"],
            "request_id": [1, 1, 1, 1],
            "output_tokens": [5, 1, 70, 5],
        }
    ).with_columns(started=datetime(2026, 12, 13), model=pl.lit("claude-haiku-4-5"), input_tokens=9)
    found = ctxsim.load(frame).conversations.select("agent_type", "parent", "output_tokens")
    assert found.rows() == [("main", "", 5), ("scout", "a", 70), ("main", "", 5)]


def test_a_traces_own_frame_loads_again(recordings, cases):
    original = ctxsim.load(*recordings.glob("*/*/projects"), cases / "advisor-iterations")
    expected = ctxsim.report(original).totals | {"stopped_agents": 0}
    assert ctxsim.report(original.requests).totals == pytest.approx(expected)


def tracelab_round(index, second, session="claude:s", **fields):
    def event(kind, later):
        return {"event_type": kind, "timestamp": f"2026-12-13T09:00:{second + later:02}.000Z"}

    return {
        "provider": "claude",
        "session_id": session,
        "round_index": index,
        "round_id": f"msg_{index}",
        "model": "claude-sonnet-4-5",
        "input_tokens_total": 1_000,
        "prefix_tokens": 700,
        "newly_append_tokens": 300,
        "claude_cache_creation_input_tokens": 290,
        "output_tokens": 50,
        "timing_events": [event("tool_result", 0), event("tool_result", 1), event("text", 4)],
        "tools": [{"tool_name": "Read", "result_chars": 900}],
        **fields,
    }


def test_tracelab(tmp_path):
    codex = {"provider": "codex", "model": "gpt-5.4", "claude_cache_creation_input_tokens": None}
    child = {"thread_kind": "subagent", "parent_session_id": "claude:s", "agent_role": "Explore"}
    rounds = [
        tracelab_round(1, 10, claude_cache_creation_1h_input_tokens=90),
        tracelab_round(0, 0),
        tracelab_round(0, 0, "claude:resumed"),
        tracelab_round(0, 20, "claude:child", **child),
        tracelab_round(0, 30, "codex:s", **codex),
        tracelab_round(1, 40, "codex:s", prefix_tokens="many"),
    ]
    lines = "".join(json.dumps(line) + "\n" for line in rounds)
    loaded = ctxsim.load(saved(tmp_path, gzip.compress(lines.encode()), "rounds.jsonl.gz"))
    tokens = ("input_tokens", "cache_read_tokens", "cache_write_5m_tokens", "cache_write_1h_tokens")
    assert loaded.requests.select("session", "agent_type", "client", *tokens).rows() == [
        ("claude:s", "main", "claude", 10, 700, 290, 0),
        ("claude:s", "main", "claude", 10, 700, 200, 90),
        ("claude:s", "Explore", "claude", 10, 700, 290, 0),
        ("codex:s", "main", "codex", 300, 700, 0, 0),
    ]
    assert loaded.requests["started"][0] == datetime(2026, 12, 13, 9, 0, 1, tzinfo=UTC)
    assert loaded.trace.tool_results.request.tolist() == [1]
    assert loaded.problems["line"].to_list() == [6]


def test_utf_8_is_never_taken_for_another_encoding(tmp_path):
    table = saved(tmp_path, CLEAN.replace("café", "丰救炽鼓"))
    assert ctxsim.load(table).conversations["project"].to_list() == ["丰救炽鼓"]


def test_a_session_that_starts_large_holds_history_that_a_summary_can_replace(tmp_path):
    rows = [f"s1,2026-12-13T09:0{i}:00Z,claude-sonnet-5-5,{400_000 + i},9" for i in range(8)]
    table = saved(tmp_path, "\n".join(["session,started,model,input_tokens,output_tokens", *rows]))
    simulated = ctxsim.replay(table, window="200k").simulated
    assert (simulated["compactions"], simulated["stopped_agents"]) == (1, 0)
