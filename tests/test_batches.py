"""Lines and fingerprints do not depend on where a file's chunks end."""

import io
import random
from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xxhash import xxh3_64_intdigest

import ctxsim
from ctxsim.analyze.readers import batches, packed
from ctxsim.analyze.readers.batches import Chunks, batches_of
from tests.transcripts import response, write

CONTENT = st.lists(st.sampled_from([b"\n", b"\r\n", b"{}", b"x" * 3_000])).map(b"".join)


@given(CONTENT, st.integers(1, 9_000))
def test_any_chunks_give_the_same_lines_and_fingerprint(content, chunk_bytes):
    chunks = Chunks(io.BytesIO(content))
    found = list(batches_of(iter(lambda: chunks.read(chunk_bytes), b"")))
    assert list(chain(*found)) == io.BytesIO(content).readlines()
    assert all(batch[-1].endswith(b"\n") or len(batch) == 1 for batch in found)
    head = xxh3_64_intdigest(io.BytesIO(content).readline(4_096)) >> 1
    assert chunks.fingerprint() == (len(content), xxh3_64_intdigest(content), head)


@pytest.mark.parametrize(("spare_bytes", "requests"), [(0, 2), (-1, 1)])
def test_a_last_line_with_no_end_is_held_to_the_limit(tmp_path, monkeypatch, spare_bytes, requests):
    file = write(tmp_path, [response(1, "a"), response(2, "the-longer-one")])
    file.write_bytes(file.read_bytes().rstrip())
    monkeypatch.setattr(batches, "BATCH_BYTES", 16)
    longest_bytes = len(file.read_bytes().splitlines()[-1])
    monkeypatch.setattr(batches, "MAX_LINE_BYTES", longest_bytes + spare_bytes)
    trace = ctxsim.load(file)
    assert len(trace.problems) == -spare_bytes
    assert len(trace.requests) == requests


def test_a_packed_file_that_is_cut_short_gives_all_that_can_be_unpacked(tmp_path):
    content = random.Random(0).randbytes(300_000).hex().encode()
    cut = packed.zstd.compress(content)[:-9]
    (file := tmp_path / "log.zst").write_bytes(cut)
    chunks = []
    with pytest.raises(OSError, match="cut short"), packed.unpacked(file) as stream:
        chunks.extend(Chunks(stream))
    assert b"".join(chunks) == packed.zstd.ZstdDecompressor().decompress(cut)
