"""Write an export, without harm to anything else in its folder."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from ctxsim.analyze.export.manifest import MANIFEST, VERSION, Format, Manifest, read_manifest
from ctxsim.analyze.export.reading import Export
from ctxsim.analyze.export.tables import TABLES, as_frame
from ctxsim.analyze.frames import Frames
from ctxsim.analyze.output.records import inert, json_bytes
from ctxsim.analyze.study import Run
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.trace import Trace

_FOR_OTHER_TOOLS = ("session", "agent", "agent_type", "project", "branch", "label", "started")
ROW_GROUP_ROWS = 65_536


def write_export(
    run: Run, folder: Path, format: Format, *, is_anonymized: bool, replaces: bool
) -> Manifest:
    """Of the trace as it was read, in which an unlogged summary call has no tokens yet."""
    trace = run.study.dataset.trace
    rows = {name: len(getattr(trace, name)) for name in TABLES}
    manifest = Manifest(VERSION, format, is_anonymized, rows)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        earlier = _earlier_files(folder)
        _require_room(_files(manifest, folder) - earlier)
        if earlier and not replaces:
            _require_no_loss(Export.open(folder), trace, is_anonymized)
        with TemporaryDirectory(prefix=".ctxsim-", dir=folder) as name:
            _write_files(run, manifest, Path(name))
            for table in TABLES:
                manifest.file(Path(name), table).replace(manifest.file(folder, table))
            Path(name, MANIFEST).replace(folder / MANIFEST)
        for file in earlier - _files(manifest, folder):
            file.unlink(missing_ok=True)
    except (OSError, pl.exceptions.ComputeError) as error:  # how Parquet's writer meets a full disk
        cause = getattr(error, "strerror", None) or f"the disk may be full ({error})"
        raise InputError(f"--out: cannot write to {folder}: {cause}.") from None
    return manifest


def _files(manifest: Manifest, folder: Path) -> set[Path]:
    return {manifest.file(folder, table) for table in TABLES if table in manifest.rows}


def _earlier_files(folder: Path) -> set[Path]:
    return _files(read_manifest(folder), folder) if (folder / MANIFEST).exists() else set()


def _require_room(files: set[Path]) -> None:
    for file in sorted(filter(os.path.lexists, files)):
        raise InputError(f"--out: {file} exists and is not part of an export. Give another folder.")


def _require_no_loss(earlier: Export, trace: Trace, is_anonymized: bool) -> None:
    """The earlier export may be the last copy of its requests, or committed as safe to share."""
    advice = "Give another folder, or add --replace."
    if earlier.manifest.is_anonymized and not is_anonymized:
        raise InputError(f"--out: {earlier.folder} holds an anonymized export. {advice}")
    is_kept = earlier.frame("requests")["key"].is_in(pl.Series(trace.requests.key).implode())
    if lost := (~is_kept).sum():
        raise InputError(
            f"--out: {earlier.folder} holds an export with calls that this one lacks ({lost:,}). "
            + advice
        )


def _write_files(run: Run, manifest: Manifest, folder: Path) -> None:
    for name in TABLES:
        data, file = as_frame(run.study.dataset.trace, name), manifest.file(folder, name)
        if name == "requests":
            data = _for_other_tools(run).hstack(data)
        if manifest.format == "parquet":
            data.write_parquet(file, row_group_size=ROW_GROUP_ROWS)
        else:
            data.with_columns(map(_as_text, data.select(pl.col(pl.String)))).write_csv(file)
    (folder / MANIFEST).write_bytes(json_bytes(manifest))


def _for_other_tools(run: Run) -> pl.DataFrame:
    """Never read back: ctxsim works these out, at the prices that it then knows."""
    cost_usd = pl.when(~pl.col("is_estimated")).then("cost_usd")
    return Frames(run).requests.select(*_FOR_OTHER_TOOLS, cost_usd)


def _as_text(column: pl.Series) -> pl.Series:
    """Reading takes one leading apostrophe off, so a text that has its own gets a second."""
    safe = {t: f"'{inert(t)}" if t.startswith("'") else inert(t) for t in column.unique()}
    return column.replace({text: new for text, new in safe.items() if new != text})
