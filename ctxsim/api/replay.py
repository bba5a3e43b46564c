from typing import TYPE_CHECKING, Unpack

from ctxsim.analyze.inputs.options import ReplayOptions, checked
from ctxsim.analyze.results.replay.result import Replay
from ctxsim.analyze.streaming import stream_of
from ctxsim.analyze.study import Study, default_price_date
from ctxsim.api.load import Source, loaded

if TYPE_CHECKING:
    from concurrent.futures import Executor


def replay(
    trace: Source = None,
    *,
    by: str | None = None,
    executor: "Executor | None" = None,
    **options: Unpack[ReplayOptions],
) -> Replay:
    """What would these settings have changed? A setting that is not given stays as recorded.

    >>> result = ctxsim.replay(ctxsim.demo_trace(), agent_window={"doc-reader": "100k"})
    >>> result.verdict, result.simulated["compactions"]
    ('cheaper', 4)
    """
    given = checked(options, ReplayOptions)
    if stream := stream_of(trace, given, executor):
        return stream.replay(by)
    study = Study(loaded(trace, given), given, default_price_date(given)).replayable()
    return Replay(study, study.scenario(given), by)
