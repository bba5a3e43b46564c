from typing import Unpack

from ctxsim.analyze.options import ReportOptions, checked
from ctxsim.analyze.results.report import Report
from ctxsim.analyze.study import Study
from ctxsim.api.load import Source, loaded


def report(
    trace: Source = None, *, by: str | None = None, **options: Unpack[ReportOptions]
) -> Report:
    """What happened, and what did it cost? `by` groups the rows; by default, per conversation."""
    given = checked(options, ReportOptions)
    return Report(Study(loaded(trace, given), given), by)
