"""The store's files: private, checksummed, and replaced whole, so that they need no lock."""
# Paths are text, because pathlib would cost more than the system calls.
# ruff: noqa: PTH103, PTH104, PTH105, PTH108, PTH112, PTH116, PTH118, PTH119, PTH120, PTH123

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from xxhash import xxh3_64_digest

from ctxsim.analyze.inputs.paths import as_path
from ctxsim.simulate.errors import InputError

T = TypeVar("T")

FORMAT = 1
_CHECKSUM_BYTES = 8
_ABANDONED_AFTER_S = 3_600


class NoHome(InputError):
    pass


class Trouble(NamedTuple):
    """Something to tell the user, which does not stop the run."""

    is_damage: bool
    text: str


def location(environ: Mapping[str, str]) -> Path:
    if moved := environ.get("CTXSIM_HOME"):
        return as_path(moved).absolute()
    from platformdirs import user_data_path

    try:
        return user_data_path("ctxsim", appauthor=False)
    except RuntimeError:
        raise NoHome("With no home folder, there is no history store. Set CTXSIM_HOME.") from None


class Disk:
    """Names are relative to `folder`, with forward slashes."""

    def __init__(self, home: str) -> None:
        self.home, self.folder = home, os.path.join(home, f"history-{FORMAT}")
        self.troubles: list[Trouble] = []

    def refuse_newer(self) -> None:
        for entry in self._listing(self.home):
            version = entry.name.removeprefix("history-")
            if version != entry.name and version.isdecimal() and int(version) > FORMAT:
                raise InputError(
                    f"The history store in {self.home} has format {version}, and this ctxsim "
                    f"reads format {FORMAT}. Upgrade ctxsim, or use --no-store."
                )

    def folders(self, name: str) -> list[str]:
        return sorted(f"{name}/{e.name}" for e in self._listing(self._path(name)) if e.is_dir())

    def seals(self, name: str) -> dict[str, int]:
        """The files in a folder, each with a number that changes when it does."""
        seals = {}
        for entry in self._listing(self._path(name)):
            if entry.name.startswith("."):  # a file manager's own
                continue
            try:
                status = os.stat(entry.path)  # on Windows, `entry.stat` has no inode
                if not entry.name.endswith(".tmp"):
                    seals[f"{name}/{entry.name}"] = _seal(status)
                elif time.time() - status.st_mtime > _ABANDONED_AFTER_S:
                    os.unlink(entry)
            except OSError:
                continue
        return seals

    def read(self, name: str, kind: type[T]) -> tuple[T | None, int]:
        """The value and its seal. A file that is not there, or was set aside, has seal 0."""
        try:
            with open(self._path(name), "rb", buffering=0) as file:
                seal, content = _seal(os.fstat(file.fileno())), memoryview(file.read())
        except (FileNotFoundError, NotADirectoryError):
            return None, 0
        except OSError as error:
            self._fail(error)
            return None, -1
        checksum, body = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum == xxh3_64_digest(body):
            with suppress(msgspec.DecodeError):
                return msgspec.msgpack.decode(body, type=kind), seal
        self._set_aside(name)
        return None, 0

    def write(self, name: str, value: object, *, over: int) -> int:
        """Only if the file still has the seal `over`, so that neither a later run's work nor a
        file that could not be read is lost. Gives the new seal, or 0 if nothing was written.
        """
        path, body = self._path(name), msgspec.msgpack.encode(value)
        draft = f"{path}.{os.urandom(6).hex()}.tmp"
        try:
            _make_folder_for(path)
            with open(draft, "xb", opener=_open_privately) as file:
                file.writelines([xxh3_64_digest(body), body])
            seal = _seal(os.stat(draft))
            if (_seal(os.stat(path)) if os.access(path, os.F_OK) else 0) == over:
                os.replace(draft, path)
                return seal
        except OSError as error:
            self._fail(error)
        with suppress(OSError):
            os.unlink(draft)
        return 0

    def remove(self, name: str) -> None:
        try:
            Path(self._path(name)).unlink(missing_ok=True)
        except OSError as error:
            self._fail(error)

    def warnings(self) -> list[str]:
        """One line for each damaged file, and one for all that failed."""
        failures = [trouble.text for trouble in self.troubles if not trouble.is_damage]
        return [*sorted({t.text for t in self.troubles if t.is_damage}), *failures[:1]]

    def _path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def _listing(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            return list(os.scandir(folder))
        except FileNotFoundError:
            return []
        except OSError as error:
            self._fail(error)
            return []

    def _set_aside(self, name: str) -> None:
        path = self._path(name)
        aside = os.path.join(self.home, "damaged", f"{time.time_ns()}-{os.path.basename(path)}")
        try:
            _make_folder_for(aside)
            os.rename(path, aside)
        except FileNotFoundError:
            return  # another run has just done it
        except OSError as error:
            outcome = f"could not be set aside: {error.strerror}"
        else:
            outcome = f"was set aside as {aside}"
        self.troubles.append(Trouble(True, f"The store's file {path} is damaged, and {outcome}."))

    def _fail(self, error: OSError) -> None:
        text = f"The history store in {self.home} could not be used in full: {error.strerror}."
        self.troubles.append(Trouble(False, text))


def status_disk(home: Path) -> Disk:
    """Where the status line keeps its place in each session. All of it can be read again."""
    return Disk(str(home / "statusline"))


def _seal(status: os.stat_result) -> int:
    return hash((status.st_size, status.st_mtime_ns, status.st_ino))


def _make_folder_for(path: str) -> None:
    """`makedirs` alone would leave the folders above open to others."""
    folder = os.path.dirname(path)
    if not os.path.isdir(folder) and folder != path:
        _make_folder_for(folder)
        os.makedirs(folder, mode=0o700, exist_ok=True)


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
