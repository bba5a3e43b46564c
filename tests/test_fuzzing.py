"""A slice of `python -m tests.fuzzing`, with the seeds that have found a fault."""

import pytest

from tests.fuzzing import TRIALS, try_input, watched

FOUND = {
    "copilot": [177],
    "table": [514],
    "settings": [1104],
    "budget": [1337],
    "flag": [369, 1414],
    "hook": [0, 1150],
    "scenarios": [18],
    "prices": [435],
    "export": [139, 151, 215, 260],
}


@pytest.mark.parametrize("kind", TRIALS)
def test_a_changed_input_is_read_or_refused(small_samples, tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    seeds = [*range(10 + 3 * TRIALS[kind][0]), *FOUND.get(kind, [])]
    with watched():
        accepted = [try_input(small_samples, kind, seed) for seed in seeds]
    assert any(accepted)
