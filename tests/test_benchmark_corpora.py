import json

import pytest

import ctxsim
from benchmarks import corpora
from tests.transcripts import response, usage, write


@pytest.mark.parametrize("size", ["1gb", "one-file"])
def test_each_copy_counts_as_new_requests(tmp_path, monkeypatch, size):
    lines = [response(1, "msg_0123456789", usage(5, output=output)) for output in (1, 7)]
    file = write(tmp_path / "source/projects/demo", lines, "01234567-0123-0123-0123-0123456789ab")
    compact = (
        json.dumps(json.loads(line), separators=(",", ":"))
        for line in file.read_text().splitlines()
    )
    file.write_text("".join(f"{line}\n" for line in compact))
    monkeypatch.setitem(corpora.BYTES, size, 3 * file.stat().st_size)
    corpus = corpora.corpus(size, tmp_path / "source", tmp_path)
    expected = {"requests": 3, "input_tokens": 15, "cache_read_tokens": 0, "output_tokens": 21}
    assert corpus.totals == expected
    assert expected.items() <= ctxsim.report(corpus.projects).totals.items()
    assert len(list(corpus.projects.rglob("*.jsonl"))) == (1 if size == "one-file" else 3)


def test_copies_of_the_recordings_are_new_sessions_in_other_projects(tmp_path, monkeypatch):
    monkeypatch.setitem(corpora.BYTES, "recorded-5mb", 62 * corpora.MB)  # each once, some twice
    corpus = corpora.corpus("recorded-5mb", tmp_path / "unused", tmp_path)
    trace = ctxsim.load(corpus.projects)
    assert corpus.totals.items() <= ctxsim.report(trace).totals.items()
    assert trace.conversations["project"].n_unique() > 29
