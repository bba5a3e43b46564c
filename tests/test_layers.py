import subprocess
import sys

from importlinter.cli import lint_imports

from tests.conftest import ROOT

HEAVY = {"polars", "duckdb", "matplotlib", "numba"}


def test_imports_run_one_way(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert lint_imports(no_cache=True) == 0


def test_a_replay_imports_no_heavy_library():
    code = "import sys, ctxsim; ctxsim.demo().to_json(); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert "numpy" in run.stdout.split()
    assert not HEAVY & set(run.stdout.split())
