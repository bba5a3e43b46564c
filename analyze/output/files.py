"""The files that flags such as `--plot` and `--html` write."""

import os
from collections.abc import Sequence
from pathlib import Path

from ctxsim.analyze.inputs.options import FilePath
from ctxsim.analyze.inputs.paths import as_path
from ctxsim.simulate.errors import InputError

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
HTML_SUFFIXES = (".html", ".htm")


def target(file: FilePath, suffixes: Sequence[str]) -> Path:
    """The suffix is required, so that a transcript named in its place is never overwritten."""
    path = as_path(file)
    if path.suffix.lower() not in suffixes:
        endings = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}".removeprefix(" or ")
        raise InputError(f"{path}: give a file name that ends in {endings}.")
    return path


def write(path: Path, content: bytes, mode: str = "wb") -> None:
    """A write that fails, as on a full disk, leaves an earlier file as it was."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if mode == "wb" and (path.is_file() or not path.exists()):
            _replace(Path(os.path.realpath(path)), content)
        else:
            with path.open(mode) as file:
                file.write(content)
    except OSError as error:
        raise InputError(f"{path}: cannot write this file: {error.strerror}.") from None


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".ctxsim-{os.urandom(6).hex()}")
    try:
        draft.write_bytes(content)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
