from dataclasses import replace
from importlib.resources import as_file, files
from shutil import unpack_archive
from tempfile import TemporaryDirectory

from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.results.demo import Demo
from ctxsim.analyze.study import Study
from ctxsim.api.load import load

_RECORDING = files("ctxsim.analyze") / "data" / "demo.tar.xz"


def demo_trace() -> Dataset:
    """A Haiku 5.5 subagent that reads 13 long documents, as Claude Code recorded it.

    >>> ctxsim.demo_trace().conversations["agent_type"].to_list()
    ['main', 'doc-reader']
    """
    with as_file(_RECORDING) as packed, TemporaryDirectory() as folder:
        unpack_archive(packed, folder, filter="data")
        return replace(load(folder), paths=())


def demo() -> Demo:
    """Replay `demo_trace` with a window of 100K for its subagent.

    >>> ctxsim.demo().delta["requests_over_100k"]
    -8
    """
    study = Study(demo_trace(), {"agent_type": "doc-reader"})
    return Demo(study, study.scenario({"agent_window": "doc-reader=100k"}))
