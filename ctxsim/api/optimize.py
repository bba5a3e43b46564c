from typing import Unpack

from ctxsim.analyze.inputs import values
from ctxsim.analyze.inputs.options import OptimizeOptions, Size, checked
from ctxsim.analyze.results.optimize.result import Advice
from ctxsim.analyze.study import LATEST, Study
from ctxsim.api.load import Source, loaded
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.sizes import parse_window


def optimize(trace: Source = None, **options: Unpack[OptimizeOptions]) -> Advice:
    """Which settings should I use? A setting that is given stays as given.

    >>> list(ctxsim.optimize(ctxsim.demo_trace()).agents)
    ['doc-reader']
    """
    given = checked(options, OptimizeOptions)
    most_compactions = values.option(given, "max_compactions", _count_or_zero)
    min_window = values.option(given, "min_window", _size)
    study = Study(loaded(trace, given), given, LATEST).replayable()
    return Advice(study, study.scenario(given), most_compactions, min_window)


def _count_or_zero(given: Size) -> int:
    if not str(given).strip().isdecimal():
        raise InputError(f"{given!r} is not a whole number of 0 or more.")
    return int(given)


def _size(given: Size) -> int:
    window = parse_window(given)
    if not isinstance(window, int):
        raise InputError("Give a size, such as 200k.")
    return window
