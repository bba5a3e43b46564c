from typing import Any

from ctxsim.analyze.inputs.grids import axes_from
from ctxsim.analyze.inputs.options import ReplayOptions, checked
from ctxsim.analyze.inputs.scenarios import FIELDS
from ctxsim.analyze.results.sweep.result import Sweep
from ctxsim.analyze.study import Study, default_price_date
from ctxsim.api.load import Source, loaded


def sweep(trace: Source = None, **options: Any) -> Sweep:
    """How does the cost move across a grid? Takes the options of `replay`.

    A setting may be a list, a `range`, or text such as "5m,1h" or "100k:1M:25k". With none, the
    grid is eight windows by both TTLs, or for another client, what moves its trigger.

    >>> grid = ctxsim.sweep(ctxsim.demo_trace(), window=["100k", "200k", "300k"])
    >>> grid.rows["compactions"].to_list()
    [4, 1, 0]
    """
    given = checked(options, ReplayOptions)
    study = Study(loaded(trace, given), given, default_price_date(given)).replayable()
    if not given.keys() & FIELDS.keys():
        given |= study.replayer.client.usual_grid
    fixed = {name: value for name, value in given.items() if name not in FIELDS}
    return Sweep(study, axes_from(study, given), study.scenario(fixed))
