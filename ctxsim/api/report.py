from typing import TYPE_CHECKING, Unpack

from ctxsim.analyze.inputs.options import ReportOptions, checked
from ctxsim.analyze.results.report import Report
from ctxsim.analyze.streaming import stream_of
from ctxsim.analyze.study import Study
from ctxsim.api.load import Source, loaded

if TYPE_CHECKING:
    from concurrent.futures import Executor


def report(
    trace: Source = None,
    *,
    by: str | None = None,
    executor: "Executor | None" = None,
    **options: Unpack[ReportOptions],
) -> Report:
    """What happened, and what did it cost? `by` groups the rows; by default, per conversation.

    >>> ctxsim.report(ctxsim.demo_trace(), subagents=True).answer
    '13 requests in 1 conversation cost $0.168.'
    """
    given = checked(options, ReportOptions)
    if stream := stream_of(trace, given, executor):
        return stream.report(by)
    return Report(Study(loaded(trace, given), given), by)
