"""Which conversation a call belongs to, and what is known about each."""

import json

import pytest

from ctxsim.analyze.readers import read_transcripts
from ctxsim.simulate.trace import Cause, Kind
from tests.transcripts import (
    MODEL,
    START_MS,
    boundary,
    model_call,
    nested,
    prompt,
    record,
    response,
    result,
    usage,
    write,
)

TURN, SUMMARY, PART = Kind.TURN, Kind.SUMMARY, Kind.PART
HISTORY = [prompt(0), response(1, "a"), prompt(2), response(3, "b")]


def read(*paths):
    return read_transcripts(paths)


def seconds(times_ms):
    return ((times_ms - START_MS) / 1000).tolist()


def owners(trace):
    return trace.conversations.id[trace.requests.conversation].tolist()


def lineage(trace):
    columns = (trace.conversations.agent_type.tolist(), trace.conversations.parent.tolist())
    return dict(zip(trace.conversations.id.tolist(), zip(*columns, strict=True), strict=True))


def spawn(second, call, agent_type, text="Look."):
    asked = {"subagent_type": agent_type, "prompt": text}
    return response(second, f"m-{call}", calls=[(call, "Task", asked)])


def test_a_turn_starts_when_it_was_sent_or_at_its_last_input(tmp_path):
    sent = record("api-request", 1, id="r1")
    lines = [prompt(0), sent, response(3, "a", requestRef="r1"), result(5, "t"), response(6, "b")]
    lines += [response(8, "c"), prompt(20), response(9, "d"), prompt(21, isMeta=True)]
    requests = read(write(tmp_path, [*lines, response(22, "e")])).requests
    assert seconds(requests.start_ms) == [1, 5, 8, 9, 21]
    assert requests.after_prompt.tolist() == [True, False, False, True, False]


def test_a_response_spans_its_lines_and_results_go_to_the_next_turn(tmp_path):
    image = {"type": "image", "source": {"data": "A" * 9000}}
    lines = [
        prompt(0),
        response(1, "a", usage(5, output=1), calls=[("t1", "Read", {})], stop=None),
        result(2, "t1", 'é\n"'),
        response(3, "a", usage(5, output=40), calls=[("t2", "Bash", {})]),
        result(4, "t2", [{"type": "text", "text": "hello"}, image]),
        response(5, "b", stop=None),
    ]
    trace = read(write(tmp_path, [*lines, *lines, response(6, "c")]))
    assert seconds(trace.requests.end_ms) == [3, 5, 6]
    assert trace.requests.line.tolist() == [2, 6, 13]
    assert trace.requests.output_is_stub.tolist() == [False, True, False]
    assert trace.tool_results.request.tolist() == [1, 1]
    assert trace.tool_results.tool.tolist() == ["Read", "Bash"]
    assert trace.tool_results.size_bytes.tolist() == [4, 5]


def test_what_a_line_says_of_its_request_is_kept(tmp_path):
    counts = usage(1, speed="fast", inference_geo="us", service_tier="batch")
    line = response(1, "a", counts | {"server_tool_use": {"web_search_requests": 2}}, effort="high")
    line["message"]["diagnostics"] = {"cache_miss_reason": {"type": "tools_changed"}}
    trace = read(write(tmp_path, [prompt(0, "né"), line], cwd="C:\\code\\shop\\", gitBranch="fix"))
    requests, conversations = trace.requests, trace.conversations
    assert (requests.is_fast & requests.is_us_only & requests.is_batch).all()
    assert (requests.web_searches[0], requests.miss_cause.at(0)) == (2, "tools_changed")
    assert (conversations.project.at(0), conversations.branch.at(0)) == ("shop", "fix")
    assert (conversations.effort.at(0), conversations.first_message_bytes[0]) == ("high", 3)


@pytest.mark.parametrize(
    "mark", [{"requestSessionId": "z"}, {"forkedFrom": {"sessionId": "z"}}, {"sessionId": "z"}, {}]
)
def test_a_fork_goes_on_from_the_last_turn_it_copied(tmp_path, mark):
    write(tmp_path, [*HISTORY, prompt(4), response(5, "c")], "z")
    copied = [line | mark for line in HISTORY]
    write(tmp_path, [*copied, prompt(9), response(10, "own")], "fork")
    write(tmp_path, [record("queue-operation", 30), *copied], "copy-only")
    trace = read(tmp_path)
    assert owners(trace) == ["z", "z", "z", "fork"]
    assert trace.conversations.continues_key.tolist() == [0, trace.requests.key[1]]
    assert not trace.conversations.starts_midway.any()


def test_a_fork_alone_still_gives_its_copies_to_the_session_that_paid(tmp_path):
    copied = [boundary(1), response(2, "a", requestSessionId="gone")]
    trace = read(write(tmp_path, [*copied, prompt(9), response(10, "own")], "fork"))
    assert owners(trace) == ["gone", "gone", "fork"]
    assert trace.conversations.starts_midway.tolist() == [True, False]


def test_a_forks_own_boundary_stays_its_own_when_copies_are_appended_again(tmp_path):
    copied = response(2, "a", requestSessionId="gone")
    trace = read(write(tmp_path, [copied, response(10, "own"), boundary(11), copied], "fork"))
    assert owners(trace) == ["gone", "fork", "fork"]


def test_a_fork_made_at_a_boundary_goes_on_from_the_turn_before_it(tmp_path):
    write(tmp_path, [*HISTORY, boundary(5)], "z")
    write(tmp_path, [boundary(5), prompt(9), response(10, "own")], "fork")
    trace = read(tmp_path)
    assert owners(trace) == ["z", "z", "z", "fork"]
    assert trace.conversations.continues_key.tolist() == [0, trace.requests.key[1]]


def test_a_file_that_starts_at_a_missing_parent_starts_midway(tmp_path):
    trace = read(write(tmp_path, [prompt(0, parentUuid="lost"), response(1, "a")]))
    assert trace.conversations.starts_midway.tolist() == [True]


def test_a_side_question_goes_on_from_its_parent(cases):
    trace = read(cases / "sidechain-replay")
    assert trace.requests.conversation.tolist() == [0, 0, 1]
    assert trace.conversations.continues_key.tolist() == [0, trace.requests.key[1]]


def test_a_subagents_own_file_beats_its_nested_copy_but_not_its_output(tmp_path):
    copy = nested(response(2, "x", usage(7, output=90)), "a1", "t1")
    write(tmp_path, [spawn(1, "t1", "Explore"), copy])
    own = write(tmp_path, [response(2, "x", usage(7, output=3))], agent="a1")
    trace = read(tmp_path)
    assert (trace.requests.source.at(1), trace.requests.output_tokens[1]) == (str(own), 90)
    assert lineage(trace)["a1"] == ("Explore", "s1")


def test_a_subagents_type_and_parent_come_from_wherever_they_are_logged(tmp_path):
    done = result(3, "t1", toolUseResult={"agentId": "by-result"})
    inline = [
        prompt(7, "Count.", isSidechain=True, uuid="root"),
        response(8, "i", isSidechain=True, parentUuid="root"),
    ]
    wrapped = nested(response(5, "n"), "wrapped", "t2")
    main = [spawn(1, "t1", "Plan"), done, spawn(4, "t2", "Explore"), wrapped]
    write(tmp_path, [*main, spawn(6, "t3", "counter", "Count."), *inline])
    write(tmp_path, [spawn(2, "t4", "ignored")], agent="by-result")
    write(tmp_path, [response(9, "c", attributionAgent="scout")], agent="by-line")
    write(tmp_path, [response(10, "d")], agent="nameless")
    meta = write(tmp_path, [response(11, "e")], agent="by-meta").with_suffix(".meta.json")
    meta.write_text(json.dumps({"agentType": "reviewer", "toolUseId": "t4"}))
    assert lineage(read(tmp_path)) == {
        "s1": ("main", ""),
        "by-result": ("Plan", "s1"),
        "wrapped": ("Explore", "s1"),
        "inline-root": ("counter", "s1"),
        "by-line": ("scout", "s1"),
        "nameless": ("unknown", "s1"),
        "by-meta": ("reviewer", "by-result"),
    }


def test_workflow_agents_name_their_run(cases):
    workflows = read(cases / "workflow-nesting").conversations.workflow.tolist()
    assert workflows == ["", "wf_2357b94d", "wf_2357b94d"]


def test_an_unlogged_compaction_is_one_empty_row_in_its_place(tmp_path):
    compaction = boundary(60, "manual", durationMs=20_000, preservedSegment={"headUuid": "x"})
    summary = prompt(60, "x" * 500, isCompactSummary=True)
    lines = [*HISTORY, compaction, summary, response(61, "c", model="other"), boundary(70)]
    requests = read(write(tmp_path, [*lines, compaction, summary])).requests
    assert requests.kind.tolist() == [TURN, TURN, SUMMARY, TURN, SUMMARY]
    assert not requests.after_prompt[3]
    rows = requests.take(requests.is_estimated)
    assert rows.cause.tolist() == [Cause.MANUAL, Cause.AUTO]
    assert (seconds(rows.start_ms), seconds(rows.end_ms)) == ([40, 61], [60, 70])
    assert rows.model.tolist() == [MODEL, "other"]
    assert (rows.summary_bytes.tolist(), rows.kept_last_step.tolist()) == ([500, 0], [True, False])
    assert (rows.tokens_before[0], rows.prompt_tokens.sum()) == (167_000, 0)
    assert not rows.in_transcript.any()


def test_logged_calls_join_their_own_boundaries_even_when_they_overlap(tmp_path):
    write(tmp_path, [*HISTORY, boundary(21), response(40, "c")])
    agent = write(tmp_path, [response(4, "x"), boundary(20)], agent="a1")
    ours, its = model_call(10, 21, usage(111)), model_call(11, 20, usage(222), agent="a1")
    failed, title = model_call(5, 6, usage(33)), model_call(30, 31, usage(44), source="title")
    write(tmp_path, [*failed, *ours[:2], *its, ours[2], *title], agent="model-calls")
    requests = read(tmp_path).requests
    assert requests.input_tokens.tolist() == [100, 100, 33, 111, 44, 100, 100, 222]
    calls = requests.take(~requests.in_transcript)
    assert calls.cause.tolist() == [Cause.NONE, Cause.AUTO, Cause.NONE, Cause.AUTO]
    assert seconds(calls.start_ms) == [5, 10, 30, 11]
    assert (calls.kind == SUMMARY).all()
    assert not calls.is_estimated.any()
    assert read(agent).requests.input_tokens.tolist() == [100, 222]
    assert read(agent.parent).requests.input_tokens.tolist() == [100, 222]


def test_a_summarisers_request_is_the_compaction(tmp_path):
    write(tmp_path, [*HISTORY, boundary(30), response(31, "c")])
    write(tmp_path, [*HISTORY, prompt(10), response(29, "sum", usage(777))], agent="acompact-1")
    trace = read(tmp_path)
    assert owners(trace) == ["s1"] * 4
    row = trace.requests.take([2])
    assert (row.kind[0], row.cause[0], row.input_tokens[0]) == (SUMMARY, Cause.AUTO, 777)
    assert (row.in_transcript[0], row.is_estimated[0], seconds(row.start_ms)) == (True, False, [10])


@pytest.mark.parametrize(
    ("last_type", "total", "expected"),
    [
        ("message", 30, [(PART, 10, MODEL), (PART, 500, "advisor"), (TURN, 20, MODEL)]),
        ("message", 31, [(PART, 500, "advisor"), (TURN, 31, MODEL)]),
        ("fallback_message", 20, [(TURN, 20, MODEL)]),
    ],
)
def test_iterations_become_parts_of_their_turn(tmp_path, last_type, total, expected):
    advisor = usage(500, type="advisor_message", model="advisor")
    iterations = [usage(10, type="message"), advisor, usage(20, type=last_type)]
    line = response(1, "a", usage(total, iterations=iterations))
    requests = read(write(tmp_path, [line, line])).requests
    columns = (requests.kind, requests.input_tokens, requests.model.tolist())
    assert list(zip(*columns, strict=True)) == expected
    assert len(set(requests.key)) == len(expected)


def test_a_first_message_without_a_blob_counts_in_the_first_request(tmp_path):
    shape = {"type": "api-request-shape", "shape": "x" * 598}
    blob = {"type": "api-request-blob", "message": {"role": "system", "content": "x" * 100}}
    sent = record("api-request", 1, id="r1", shapeHash="abc")
    trace = read(write(tmp_path, [prompt(0, "x" * 300), shape, blob, sent, response(2, "a")]))
    assert trace.conversations.prefix_share.tolist() == [0.6]  # 600 / (600 + 100 + 300)
    assert trace.conversations.shape.tolist() == ["abc"]


def test_the_recorded_fork_goes_on_from_its_original(recordings):
    trace = read(recordings / "resume-fork/window-100k")
    [fork] = trace.conversations.continues_key.nonzero()[0]
    copied = trace.requests.key == trace.conversations.continues_key[fork]
    assert trace.requests.conversation[copied].tolist() == [0]
    assert not trace.conversations.starts_midway.any()
