"""Where the program starts. The status line runs after every reply, so it goes round typer."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from ctxsim.simulate.errors import InputError


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments or arguments[0] != "statusline":
        return _run(arguments)
    try:
        with suppress(SystemExit):
            _run(arguments) if arguments[1:] else _print_status()
    except InputError as error:
        print(f"ctxsim: {error}")
    except Exception as error:  # the client would blank the line, and a message may quote a log
        print(f"ctxsim: no status ({type(error).__name__})")
    sys.exit(0)


def piped_input() -> bytes:
    return b"" if sys.stdin.isatty() else sys.stdin.buffer.read()


def _run(arguments: Sequence[str]) -> None:
    from ctxsim.cli import app

    app.main(arguments)


def _print_status() -> None:
    from ctxsim.analyze.status.line import status_of

    print(status_of(piped_input(), os.environ).line())
