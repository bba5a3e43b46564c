"""Lines and fingerprints do not depend on where a file's chunks end."""

import io
from itertools import chain

from hypothesis import given
from hypothesis import strategies as st
from xxhash import xxh3_64_intdigest

from ctxsim.analyze.readers.batches import Chunks, batches_of

CONTENT = st.lists(st.sampled_from([b"\n", b"\r\n", b"{}", b"x" * 3_000])).map(b"".join)


@given(CONTENT, st.integers(1, 9_000))
def test_any_chunks_give_the_same_lines_and_fingerprint(content, chunk_bytes):
    chunks = Chunks(io.BytesIO(content))
    batches = list(batches_of(iter(lambda: chunks.read(chunk_bytes), b"")))
    assert list(chain(*batches)) == io.BytesIO(content).readlines()
    assert all(batch[-1].endswith(b"\n") or len(batch) == 1 for batch in batches)
    head = xxh3_64_intdigest(io.BytesIO(content).readline(4_096)) >> 1
    assert chunks.fingerprint() == (len(content), xxh3_64_intdigest(content), head)
