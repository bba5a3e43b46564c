"""Finding files, damaged input, and reading on from an earlier scan."""

import json
import os
import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxsim.analyze.readers import claude, read_transcripts
from ctxsim.analyze.readers.claude.assembly import assemble
from ctxsim.analyze.readers.claude.scan import Scan
from ctxsim.analyze.readers.claude.scanner import scan_file
from ctxsim.simulate.errors import InputError
from tests.transcripts import (
    START_MS,
    boundary,
    model_call,
    nested,
    prompt,
    response,
    result,
    usage,
    write,
)


def read(*paths):
    return read_transcripts(paths)


def contents(trace):
    tables = (trace.requests, trace.conversations, trace.tool_results, trace.problems)
    return [{name: column.tolist() for name, column in t.columns().items()} for t in tables]


def problems(trace):
    return list(zip(trace.problems.line.tolist(), trace.problems.cause.tolist(), strict=True))


def test_the_config_variable_replaces_the_usual_folders(tmp_path):
    folders = [tmp_path / name / "projects" for name in (".claude", ".config/claude", "a", "b")]
    home = {"HOME": str(tmp_path)}
    assert claude.default_folders(home) == folders[:2]
    assert claude.default_folders(home | {"CLAUDE_CONFIG_DIR": f"{tmp_path}/a, ~/b"}) == folders[2:]


def test_no_transcripts_of_ones_own_is_an_error_that_says_where_it_looked(cli, home):
    done = cli("report")
    assert done.code == 2
    assert f"{home}/.claude/projects" in done.err


@pytest.mark.parametrize("text", [None, "", '{"rows": 3}\n', "a,b\n1,2\n"])
def test_no_transcripts_is_an_error_that_says_where_it_looked(tmp_path, text):
    if text is not None:
        (tmp_path / "data.jsonl").write_text(text)
    for path in (tmp_path, tmp_path / "data.jsonl"):
        with pytest.raises(InputError, match=f"No transcripts .*{re.escape(str(path))}"):
            read(path)


def test_a_session_without_a_response_is_an_empty_trace(tmp_path):
    trace = read(write(tmp_path, [prompt(0), result(1, "t")]))
    assert len(trace.requests) == len(trace.conversations) == 0


def test_a_session_brings_its_subagents_and_no_others(tmp_path):
    session = write(tmp_path, [response(1, "a")])
    write(tmp_path, [response(2, "b")], agent="below")
    write(tmp_path, [response(3, "c")], agent="beside").rename(tmp_path / "agent-beside.jsonl")
    write(tmp_path, [response(4, "d")], "s2", "other").rename(tmp_path / "agent-other.jsonl")
    (tmp_path / "s1/up").symlink_to(tmp_path)
    assert read(session).conversations.id.tolist() == ["s1", "below", "beside"]
    for folder in ("s1", "s1/subagents/.."):
        assert read(tmp_path / folder).conversations.id.tolist() == ["s1", "below", "beside"]


def test_only_the_projects_of_a_config_folder_are_read(tmp_path):
    write(tmp_path / "projects/demo", [response(1, "a")])
    write(tmp_path / "plugins/sample", [response(2, "b")])
    (tmp_path / "history.jsonl").write_text("not a transcript\n")
    trace = read(tmp_path)
    assert (len(trace.requests), problems(trace)) == (1, [])


def test_files_that_cannot_be_read_are_named_and_passed_over(tmp_path):
    write(tmp_path, [response(1, "a")])
    os.mkfifo(tmp_path / "pipe.jsonl")
    (tmp_path / "link.jsonl").symlink_to(tmp_path / "gone")
    trace = read(tmp_path)
    missing = (0, "could not be read: No such file or directory")
    assert (len(trace.requests), problems(trace)) == (1, [missing, (0, "is not a regular file")])
    assert problems(claude.read([tmp_path / "vanished.jsonl"])) == [missing]


@pytest.mark.parametrize("count", [-1, 1.5, "secret", 10**9 + 1, 10**30, True, [], float("nan")])
def test_a_bad_count_is_a_located_problem(tmp_path, count):
    trace = read(write(tmp_path, [response(1, "a"), response(2, "b", usage(5, output=count))]))
    cause = "message.usage.output_tokens is not a whole number from 0 to 1,000,000,000"
    assert (len(trace.requests), problems(trace)) == (1, [(2, cause)])


@pytest.mark.parametrize("count", [12.0, "12"])
def test_a_whole_number_in_another_spelling_is_read(tmp_path, count):
    assert read(write(tmp_path, [response(1, "a", usage(count))])).requests.input_tokens == [12]


@pytest.mark.parametrize("time", ["yesterday", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", 7])
def test_a_request_with_an_absurd_time_takes_the_time_before_it(tmp_path, time):
    trace = read(write(tmp_path, [prompt(5), response(6, "a", timestamp=time, gitBranch=3)]))
    assert (trace.requests.response_ms.tolist(), problems(trace)) == ([START_MS + 5000], [])


def test_glued_records_are_read_and_other_json_is_not(tmp_path):
    file = write(tmp_path, [response(1, "a"), response(2, "b"), response(3, "c")])
    glued = file.read_text().replace("\n", "")
    file.write_text(f"{glued[:-9]}\n[1]\n \n{'[' * 100_000}\n")
    trace, broken = read(file), "not valid JSON, or cut short"
    assert len(trace.requests) == 2
    assert problems(trace) == [(1, broken), (2, "not a JSON object"), (4, "nested too deep")]


def places_in(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from places_in(value[key])


@pytest.mark.parametrize("odd", [None, "", "\ud83d", -1, 10**400, [[]], {"type": [1]}])
def test_any_field_may_hold_anything(tmp_path, odd):
    iterations = [usage(1, type="message"), usage(1, type="advisor_message", model="m")]
    spawn = response(1, "a", usage(1, iterations=iterations), calls=[("t", "Task", {"prompt": ""})])
    lines = [prompt(0), spawn, nested(response(2, "b"), "a1", "t"), boundary(6, durationMs=1)]
    lines += [result(3, "t", toolUseResult={"agentId": "a1"}), *model_call(4, 5, usage(9))]
    lines = json.loads(json.dumps(lines))
    for holder, key in list(places_in(lines))[1:]:
        if holder is not lines:
            kept, holder[key] = holder[key], odd
            trace = assemble(
                [scan_file(write(tmp_path, [*lines, response(9, "z", usage(77))])).whole]
            )
            assert 77 in trace.requests.input_tokens
            holder[key] = kept


def test_the_order_of_the_files_does_not_matter(cases):
    files = sorted(cases.glob("*/projects/**/*.jsonl"))
    scans = [scan_file(file).whole for file in files]
    assert contents(assemble(scans)) == contents(assemble(scans[::-1]))


@pytest.fixture(scope="module")
def samples(cases, recordings):
    files = [*cases.glob("*/projects/**/*.jsonl"), *recordings.glob("res*/win*/*/**/*.jsonl*")]
    return sorted(file for file in files if file.stat().st_size < 2**20)


@settings(max_examples=150)
@given(data=st.data())
def test_reading_on_gives_what_a_fresh_read_gives(samples, tmp_path_factory, data):
    sample = data.draw(st.sampled_from(samples))
    content, file = sample.read_bytes(), tmp_path_factory.getbasetemp() / sample.name
    cuts = data.draw(st.lists(st.integers(0, 100), max_size=4))
    earlier = None
    for percent in [*sorted(cuts), 100]:
        file.write_bytes(content[: len(content) * percent // 100])
        whole, settled, *_ = scan_file(file, earlier)
        assert contents(assemble([whole])) == contents(assemble([scan_file(file).whole]))
        earlier = msgspec.msgpack.decode(msgspec.msgpack.encode(settled), type=Scan)


def test_a_scan_keeps_no_text(tmp_path):
    lines = [prompt(0, "SECRET"), response(1, "a", calls=[("t", "Task", {"prompt": "SECRET"})])]
    file = write(tmp_path, [*lines, result(2, "t", "SECRET"), response(3, "b", usage("SECRET"))])
    assert b"SECRET" not in msgspec.msgpack.encode(scan_file(file).whole)


def test_a_config_folder_is_not_searched_again_under_the_name_that_it_links_to(tmp_path):
    write(tmp_path / "dotfiles/claude/projects/p", [response(1, "a")])
    write(tmp_path / "dotfiles/claude/plugins/x", [response(2, "b")], "fixture")
    (tmp_path / ".claude").symlink_to(tmp_path / "dotfiles/claude")
    assert len(read_transcripts([tmp_path]).requests) == 1
