from typing import Unpack

import ctxsim
from ctxsim.analyze.inputs.options import OptimizeOptions
from ctxsim.cli.command import Paths, illustrated_command


@illustrated_command
def optimize(paths: Paths = None, **options: Unpack[OptimizeOptions]) -> "ctxsim.Advice":
    """Which settings should I use?

    It prints the text to paste, and edits no file. A setting that is given stays as given.

    Example: ctxsim optimize --since 30d --min-window 150k
    """
    return ctxsim.optimize(paths, **options)
