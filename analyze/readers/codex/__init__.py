"""Codex's rollouts, one file per thread. This module is both a `Reader` and a `Scanner`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ctxsim.analyze.readers import threads
from ctxsim.analyze.readers.codex.rollout import Rollout as Scan
from ctxsim.analyze.readers.codex.rollout import scan_file
from ctxsim.analyze.readers.scanning import key_of, scan_all

if TYPE_CHECKING:
    from ctxsim.simulate.trace import Trace

__all__ = ["Scan", "scan_file"]


def config_folder(environ: Mapping[str, str]) -> Path:
    return threads.client_folder(environ, "CODEX_HOME", ".codex")


def default_folders(environ: Mapping[str, str]) -> list[Path]:
    return [config_folder(environ) / name for name in ("sessions", "archived_sessions")]


def claims(file: Path) -> bool:
    name = file.name.lower()
    if name.endswith(".jsonl.zst") or (name.startswith("rollout-") and name.endswith(".jsonl")):
        return not name.startswith("._")
    return threads.begins_with(file, b'"session_meta"', b'"payload"')


def companions(paths: Sequence[Path]) -> list[Path]:
    return []


def sidecar(source: str) -> None:
    return None


def links(scan: Scan) -> set[int]:
    return threads.links(scan) | ({key_of(scan.forked_from)} if scan.forked_from else set())


def read(files: Sequence[Path]) -> "Trace | None":
    scans = scan_all(scan_file, files)
    return assemble(scans) if any(scan.threads or scan.problems for scan in scans) else None


def assemble(scans: Iterable[Scan]) -> "Trace":
    from ctxsim.analyze.readers.codex.families import related
    from ctxsim.analyze.readers.joining import joined

    return joined("codex", related(list(scans)))
