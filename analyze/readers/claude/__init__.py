"""Claude Code's transcripts. This module is both a `Reader` and a `Scanner`."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ctxsim.analyze.readers.claude.layout import (
    borrowed_call_logs,
    claims,
    companions,
    default_folders,
    sidecar,
)
from ctxsim.analyze.readers.claude.scan import Scan, links
from ctxsim.analyze.readers.claude.scanner import scan_file
from ctxsim.analyze.readers.files import source_name
from ctxsim.analyze.readers.scanning import scan_all

if TYPE_CHECKING:
    from ctxsim.simulate.trace import Trace

__all__ = ["claims", "companions", "default_folders", "links", "scan_file", "sidecar"]


def scan_type() -> type:
    return Scan


def read(files: Sequence[Path]) -> "Trace | None":
    borrowed = borrowed_call_logs(files)
    scans = scan_all(scan_file, list({*files, *borrowed}))
    if not any(scan.threads or scan.problems for scan in scans):
        return None
    # Handed over one by one, so that their memory is freed as soon as it has been copied.
    return assemble(
        (scans.pop() for _ in range(len(scans))), borrowed=set(map(source_name, borrowed))
    )


def assemble(scans: Iterable[Scan], borrowed: Collection[str] = ()) -> "Trace":
    from ctxsim.analyze.readers.claude import assembly, workflows

    return workflows.with_queue_times(assembly.assemble(scans, borrowed))
