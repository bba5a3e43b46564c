"""Claude Code's transcripts, read in two stages.

`scanner.scan_file` turns one file into a `Scan`. It needs no numpy and no other file, and can go on
from where an earlier scan stopped. `assembly.assemble` joins any number of scans into one `Trace`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ctxsim.analyze.readers.claude.layout import (
    borrowed_call_logs,
    claims,
    companions,
    default_folders,
)
from ctxsim.analyze.readers.files import source_name

if TYPE_CHECKING:
    from ctxsim.simulate.trace import Trace

__all__ = ["claims", "companions", "default_folders", "read"]


def read(files: Sequence[Path]) -> "Trace | None":
    from ctxsim.analyze.readers.claude.assembly import assemble
    from ctxsim.analyze.readers.claude.scanner import scan_file

    borrowed = borrowed_call_logs(files)
    scans = [scan_file(file).whole for file in {*files, *borrowed}]
    if not any(scan.threads or scan.problems for scan in scans):
        return None
    return assemble(scans, borrowed=set(map(source_name, borrowed)))
