import ctxsim
from ctxsim.cli.command import command
from ctxsim.cli.entry import piped_input


@command
def statusline() -> "ctxsim.StatusLine":
    """One line for Claude Code's status bar, from its JSON on stdin. Always exits 0.

    Example: ctxsim statusline < status.json
    """
    return ctxsim.statusline(piped_input())
