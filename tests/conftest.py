import json
import os
from pathlib import Path
from shutil import unpack_archive
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from ctxsim.cli.entry import main

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,  # neither this nor the next may fail a test on a busy machine
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A scratch home, so that no test sees the transcripts or settings of whoever runs it."""
    folder = tmp_path_factory.mktemp("home")
    prefixes = ("CLAUDE", "ANTHROPIC", "CODEX", "COPILOT", "CTXSIM", "XDG_", "GITHUB_")
    for name in list(os.environ):
        if name.startswith((*prefixes, "DISABLE_", "ENABLE_", "FORCE_", "DO_NOT_TRACK")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(folder / ".claude"))
    monkeypatch.setenv("CTXSIM_MANAGED_DIR", str(folder / "managed"))
    monkeypatch.setenv("COLUMNS", "80")
    return folder


class Finished(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def text(self):
        """Everything printed, unwrapped."""
        return " ".join((self.out + self.err).split())


@pytest.fixture
def cli(capsys):
    """Runs `ctxsim` in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code, *capsys.readouterr())

    return run


def unpack(name, tmp_path_factory):
    folder = tmp_path_factory.mktemp(name)
    unpack_archive(ROOT / "fixtures" / f"{name}.tar.xz", folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    """Small transcripts with known totals: <case>/projects and <case>/expected.json."""
    return unpack("cases", tmp_path_factory)


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    """The real client against a scripted API: <workload>/<setting>/."""
    return unpack("recordings", tmp_path_factory)


@pytest.fixture(scope="session")
def printed(tmp_path_factory):
    """More recordings, with what `claude -p` printed: <run>/output beside <run>/projects."""
    return unpack("printed", tmp_path_factory)


@pytest.fixture(scope="session")
def client_recordings(tmp_path_factory):
    """The same for Codex and Copilot CLI: <client>/<workload>/<setting>/."""
    return unpack("clients", tmp_path_factory)


@pytest.fixture(scope="session")
def public_logs():
    """Other people's published logs, which are not part of this repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public logs are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def small_samples(tmp_path_factory):
    """Each kind of file that is read: <kind>/<sample>/."""
    from tests.fuzzing.samples import write_samples

    folder = tmp_path_factory.mktemp("samples")
    write_samples(folder)
    return folder
