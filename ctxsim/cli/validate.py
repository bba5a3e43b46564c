from typing import Unpack

import ctxsim
from ctxsim.analyze.inputs.options import ReportOptions
from ctxsim.cli.command import Paths, illustrated_command


@illustrated_command
def validate(paths: Paths = None, **options: Unpack[ReportOptions]) -> "ctxsim.Validation":
    """How far can replay be trusted on my transcripts?

    Example: ctxsim validate --since 30d
    """
    return ctxsim.validate(paths, **options)
