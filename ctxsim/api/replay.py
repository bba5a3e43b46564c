from typing import Unpack

from ctxsim.analyze.options import ReplayOptions, checked
from ctxsim.analyze.results.replay import Replay
from ctxsim.analyze.study import LATEST, RECORDED, Study
from ctxsim.api.load import Source, loaded


def replay(
    trace: Source = None, *, by: str | None = None, **options: Unpack[ReplayOptions]
) -> Replay:
    """What would these settings have changed? A setting that is not given stays as recorded."""
    given = checked(options, ReplayOptions)
    # Another model may not have existed when the transcripts were made.
    study = Study(loaded(trace), given, LATEST if "model" in given else RECORDED).replayable()
    return Replay(study, study.scenario(given), by)
