from typing import Unpack

import ctxsim
from ctxsim.analyze.inputs.options import ConfigOptions
from ctxsim.cli.command import Paths, command


@command
def config(paths: Paths = None, **options: Unpack[ConfigOptions]) -> "ctxsim.Configuration":
    """Which settings are in force, and did they take effect?

    Example: ctxsim config --strict
    """
    return ctxsim.config(paths, **options)
