from typing import Unpack

from ctxsim.analyze.options import ReplayOptions, checked
from ctxsim.analyze.results.replay import Replay
from ctxsim.analyze.study import Study, default_price_date
from ctxsim.api.load import Source, loaded


def replay(
    trace: Source = None, *, by: str | None = None, **options: Unpack[ReplayOptions]
) -> Replay:
    """What would these settings have changed? A setting that is not given stays as recorded."""
    given = checked(options, ReplayOptions)
    study = Study(loaded(trace, given), given, default_price_date(given)).replayable()
    return Replay(study, study.scenario(given), by)
