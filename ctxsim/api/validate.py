from typing import Unpack

from ctxsim.analyze.inputs.options import ReportOptions, checked
from ctxsim.analyze.results.validate import Validation
from ctxsim.analyze.study import Study
from ctxsim.api.load import Source, loaded


def validate(trace: Source = None, **options: Unpack[ReportOptions]) -> Validation:
    """How far can replay be trusted on these transcripts?

    It predicts what they recorded without looking at the answer, and gives the errors.

    >>> abs(ctxsim.validate(ctxsim.demo_trace()).cache.cost_error) < 0.03
    True
    """
    given = checked(options, ReportOptions)
    return Validation(Study(loaded(trace, given), given).replayable())
