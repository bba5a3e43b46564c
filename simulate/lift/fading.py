"""OpenAI's automatic cache, which has no TTL: the longer the pause, the less is left."""

import numpy as np

from ctxsim.simulate.columns import Floats, Ints

GONE_AFTER_S = 86_400
BLOCK_TOKENS = 128

# The mean share of the previous prompt that 6,138 public Codex requests read, at the middle of
# each span of pauses. A request that follows at once is taken to read all of it.
_SHARE_AFTER_S = {
    30: 1.0,
    150: 0.89,
    430: 0.73,
    1_040: 0.37,
    2_550: 0.37,
    7_200: 0.09,
    35_000: 0.06,
    GONE_AFTER_S: 0.0,
}


def share_left(gap_ms: Ints) -> Floats:
    seconds = np.maximum(gap_ms / 1000, 1)
    return np.interp(np.log(seconds), np.log(list(_SHARE_AFTER_S)), list(_SHARE_AFTER_S.values()))
