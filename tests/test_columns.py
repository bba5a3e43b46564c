"""The column helpers that take short cuts give what the long way gives."""

import numpy as np
import pytest

from ctxsim.simulate.groups import distinct, earliest_marked, latest_marked, starts_of_runs
from ctxsim.simulate.trace import Requests


def test_a_view_has_the_chosen_rows_and_the_changed_columns():
    table = Requests.build(3, key=[5, 6, 7], model=["a", "b", "c"], line=[1, 2, 3])
    view = table.view(np.array([2, 2, 0, 1])).view(line=np.array([9, 8, 7, 6]))
    assert (view.key.tolist(), view.model.tolist()) == ([7, 7, 5, 6], ["c", "c", "a", "b"])
    assert (view.line.tolist(), view.web_searches.tolist()) == ([9, 8, 7, 6], [0, 0, 0, 0])
    assert view.take(slice(3, None)).key.tolist() == [6]
    with pytest.raises(AttributeError, match="no column keys"):
        _ = view.keys


def test_runs_and_marks():
    assert starts_of_runs([4, 4, 2, 2, 4], [0, 0, 0, 1, 1]).tolist() == [0, 2, 3, 4]
    assert distinct(np.array([4, 4, 2, 2, 4])).tolist() == [2, 4]
    is_marked = np.array([0, 1, 1, 0, 0, 1, 0], np.bool_)
    assert latest_marked(is_marked).tolist() == [-1, 1, 2, 2, 2, 5, 5]
    assert earliest_marked(is_marked).tolist() == [1, 1, 2, 5, 5, 5, 7]
    assert latest_marked(is_marked[:0]).tolist() == []
