"""However made-up sessions copy one another, each response counts once, where it was made."""

from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxsim
from ctxsim.analyze.readers import pool
from tests.transcripts import boundary, nested, prompt, response, usage, write


@st.composite
def logs(draw):
    """The files, as `write` takes them, and each response's conversation and output."""
    clock, files, made = count(10, 10), [], []

    def work(owner):
        lines = []
        for _ in range(draw(st.integers(1, 4))):
            second, output = next(clock), draw(st.integers(2, 900))
            written = draw(st.integers(1_000, 90_000))
            if lines and draw(st.integers(0, 4)) == 0:
                lines.append(boundary(second - 1))
            lines.append(prompt(second))
            lines.append(response(second + 1, f"m{second}", usage(3, 0, written, 1), stop=None))
            lines.append(response(second + 2, f"m{second}", usage(3, 0, written, output)))
            made.append((owner, output))
        return lines

    first = work("s0")
    files.append((first, "s0", None))
    for number in range(1, draw(st.integers(2, 5))):
        kind, name = draw(st.sampled_from(["fork", "subagent", "backup"])), f"s{number}"
        if kind == "fork":
            mark = draw(st.sampled_from([{}, {"forkedFrom": {"sessionId": "s0"}}]))
            copied = first[: draw(st.integers(0, len(first)))]
            files.append(([line | mark for line in copied] + work(name), name, None))
        elif kind == "subagent":
            own = work(name)
            files.append((own, "s0", name))
            files.append(([nested(line, name, "t1") for line in own], "s0", None))
        else:
            files.append((first[: draw(st.integers(1, len(first)))], "s0", None))
    return files, sorted(made)


def read(files, folder):
    """Each file is in a folder of its own, so that they are found in this order."""
    for number, file in enumerate(files):
        write(folder / f"{number:02}", *file)
    return ctxsim.load(folder)


def calls(trace):
    replayed = ctxsim.replay(trace, window="100k", subagent_ttl="1h").requests
    return replayed.drop("source", "line").sort("started", "agent")


@settings(max_examples=30)
@given(logs(), st.randoms(use_true_random=False))
def test_the_order_of_the_files_changes_nothing(tmp_path_factory, drawn, random):
    files, made = drawn
    one = read(files, tmp_path_factory.mktemp("logs"))
    other = read(random.sample(files, len(files)), tmp_path_factory.mktemp("logs"))
    turns = one.requests.filter(kind="turn")
    assert sorted(turns.select("agent", "output_tokens").rows()) == made
    assert calls(other).equals(calls(one))


@pytest.mark.parametrize("workers", [2, 3])
@settings(max_examples=2)
@given(drawn=logs())
def test_the_number_of_workers_changes_nothing(tmp_path_factory, workers, drawn):
    folder = tmp_path_factory.mktemp("logs")
    alone = read(drawn[0], folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pool, "_cores", lambda: workers)
        patch.setattr(pool, "_BYTES_PER_OPENING", pool._BYTES_PER_WORKER)
        assert ctxsim.load(folder).requests.equals(alone.requests)
