"""Of several copies of a call: which gives its conversation, and which its usage."""

import pytest

from tests.test_reader_linking import HISTORY, owners, read, seconds
from tests.transcripts import boundary, prompt, record, response, usage, write

either_order = pytest.mark.parametrize(("original", "fork"), ["ab", "ba"])
COPIED = response(2, "x", requestSessionId="gone")


@either_order
class TestWithNoMark:
    def test_the_file_that_sent_the_request_is_the_original(self, tmp_path, original, fork):
        write(tmp_path, [prompt(0), record("api-request", 0.5, id="r"), response(1, "a")], original)
        write(tmp_path, [prompt(0), response(1, "a")], fork)
        assert owners(read(tmp_path)) == [original]

    def test_then_the_one_that_goes_its_own_way_first(self, tmp_path, original, fork):
        write(tmp_path, [*HISTORY, response(5, "c"), response(90, "e")], original)
        write(tmp_path, [*HISTORY, response(10, "d")], fork)
        assert owners(read(tmp_path)) == [original] * 4 + [fork]

    def test_then_the_one_that_stops_first(self, tmp_path, original, fork):
        write(tmp_path, HISTORY, original)
        write(tmp_path, [*HISTORY, response(5, "c")], fork)
        write(tmp_path, [*HISTORY, response(5, "c"), response(7, "d")], "fork-of-fork")
        write(tmp_path, [prompt(0)], "no-answer")
        assert owners(read(tmp_path)) == [original, original, fork, "fork-of-fork"]


@pytest.mark.parametrize("helper", ["acompact-1", "aside_question-1"])
def test_a_helper_does_not_take_the_history_of_the_subagent_that_it_serves(tmp_path, helper):
    write(tmp_path, HISTORY, agent=helper)
    write(tmp_path, HISTORY, agent="z9")
    assert owners(read(tmp_path)) == ["z9", "z9"]


class TestWhoseBoundary:
    """A fork marks the responses that it copied, and may not mark a boundary."""

    @pytest.mark.parametrize(
        ("lines", "expected"),
        [
            ([response(0, "w", requestSessionId="gone"), boundary(1), COPIED], ["gone"] * 3),
            ([response(0, "own"), boundary(1), COPIED], ["fork", "fork", "gone"]),
            ([boundary(1) | {"forkedFrom": {"sessionId": "older"}}, COPIED], ["older", "gone"]),
            ([boundary(1) | {"sessionId": "older"}, response(2, "own")], ["older", "fork"]),
        ],
        ids=["between copies", "after its own turn", "marked", "named"],
    )
    def test_within_a_file(self, tmp_path, lines, expected):
        assert owners(read(write(tmp_path, lines, "fork"))) == expected

    def test_the_next_file_s_copies_say_nothing_of_it(self, tmp_path):
        write(tmp_path, [boundary(1)], "a")
        write(tmp_path, [COPIED], "b")
        assert owners(read(tmp_path)) == ["a", "gone"]

    def test_nor_do_the_last_file_s_own_turns(self, tmp_path):
        write(tmp_path, [response(0, "own")], "a")
        write(tmp_path, [boundary(1), COPIED], "b")
        assert owners(read(tmp_path)) == ["a", "gone", "gone"]


class TestUsage:
    FAST = usage(uncached=100, output=10, speed="fast")

    def test_of_copies_with_the_same_output_the_latest_counts(self, tmp_path):
        write(tmp_path, [response(1, "a")], "s1")
        write(tmp_path, [response(2, "a", self.FAST)], "s2")
        assert read(tmp_path).requests.is_fast.tolist() == [True]

    def test_and_of_those_the_last_line(self, tmp_path):
        lines = [response(1, "a"), response(2, "b"), response(1, "a", self.FAST)]
        assert read(write(tmp_path, lines)).requests.is_fast.tolist() == [True, False]

    def test_a_response_that_another_interrupts_ends_with_its_last_line(self, tmp_path):
        lines = [response(1, "a", stop=None), response(2, "b"), response(3, "a")]
        requests = read(write(tmp_path, lines)).requests
        assert seconds(requests.end_ms) == [3, 2]
        assert not requests.output_is_stub.any()

    def test_lines_of_one_request_are_one_call_though_their_counts_differ(self, tmp_path):
        counts = usage(uncached=1, output=1), usage(uncached=200, output=50)
        lines = [response(n, f"m{n}", each) for n in range(4) for each in counts]
        assert read(write(tmp_path, lines)).requests.input_tokens.tolist() == [200] * 4
