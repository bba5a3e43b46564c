"""The files that flags such as `--plot` and `--html` write."""

from collections.abc import Sequence
from pathlib import Path

from ctxsim.analyze.options import FilePath
from ctxsim.simulate.errors import InputError

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
HTML_SUFFIXES = (".html", ".htm")


def target(file: FilePath, suffixes: Sequence[str]) -> Path:
    """The suffix is required, so that a transcript named in its place is never overwritten."""
    path = Path(file).expanduser()
    if path.suffix.lower() not in suffixes:
        endings = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}".removeprefix(" or ")
        raise InputError(f"{path}: give a file name that ends in {endings}.")
    return path


def write(path: Path, content: bytes, mode: str = "wb") -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"{path}: cannot write this file: {error.strerror}.") from None
