"""Codex's rollouts, one file per thread. This module is both a `Reader` and a `Scanner`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ctxsim.analyze.readers import places
from ctxsim.analyze.readers.scanning import Scanned, key_of, scan_all

if TYPE_CHECKING:
    from ctxsim.analyze.readers.codex.rollout import Rollout as Scan
    from ctxsim.simulate.trace import Trace


def scan_type() -> type:
    """What decodes the logs is imported only once there is one to read."""
    from ctxsim.analyze.readers.codex.rollout import Rollout

    return Rollout


def config_folder(environ: Mapping[str, str]) -> Path:
    return places.client_folder(environ, "CODEX_HOME", ".codex")


def default_folders(environ: Mapping[str, str]) -> list[Path]:
    return [config_folder(environ) / name for name in ("sessions", "archived_sessions")]


def claims(file: Path) -> bool:
    name = file.name.lower()
    if name.endswith(".jsonl.zst") or (name.startswith("rollout-") and name.endswith(".jsonl")):
        return not name.startswith("._")
    return places.begins_with(file, b'"session_meta"', b'"payload"')


def companions(paths: Sequence[Path]) -> list[Path]:
    return []


def sidecar(source: str) -> None:
    return None


def scan_file(file: Path, earlier: "Scan | None" = None) -> Scanned["Scan"]:
    from ctxsim.analyze.readers.codex import rollout

    return rollout.scan_file(file, earlier)


def links(scan: "Scan") -> set[int]:
    return scan.links() | ({key_of(scan.forked_from)} if scan.forked_from else set())


def read(files: Sequence[Path]) -> "Trace | None":
    scans = scan_all(scan_file, files)
    return assemble(scans) if any(scan.threads or scan.problems for scan in scans) else None


def assemble(scans: Iterable["Scan"]) -> "Trace":
    from ctxsim.analyze.readers.codex.families import related
    from ctxsim.analyze.readers.joining import joined

    return joined("codex", related(list(scans)))
