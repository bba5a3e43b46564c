from typing import Unpack

import ctxsim
from ctxsim.analyze.inputs.options import ReplayOptions
from ctxsim.cli.command import Paths, illustrated_command


@illustrated_command
def sweep(paths: Paths = None, **options: Unpack[ReplayOptions]) -> "ctxsim.Sweep":
    """How does the cost move across a grid of settings?

    A setting takes a list (5m,1h) or a range (FIRST:LAST:STEP), and "recorded" leaves it as it was.

    Example: ctxsim sweep --window 100k:400k:50k --ttl 5m,1h
    """
    return ctxsim.sweep(paths, **options)
