"""Worker processes, the progress bar and Ctrl-C."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import ctxsim
from ctxsim.analyze.readers import pool
from tests.conftest import ROOT

LARGE = 200_000_000


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(pool, "_cores", lambda: 2)


def script(tmp_path, code):
    """With no __main__ guard."""
    prelude = "from ctxsim.analyze.readers import pool\npool._cores = lambda: 2\n"
    file = tmp_path / "script.py"
    file.write_text(prelude + code)
    return {"args": [sys.executable, file], "env": os.environ | {"PYTHONPATH": str(ROOT)}}


def test_large_jobs_run_elsewhere_and_small_ones_here():
    tasks = ["__import__('os').getpid()"] * 4
    assert os.getpid() not in pool.run_all(eval, tasks, [LARGE] * 4)
    assert set(pool.run_all(eval, tasks, [1] * 4)) == {os.getpid()}


def test_results_keep_the_order_of_the_tasks():
    assert pool.run_all(abs, [-1, -2, -3, -4], [1, LARGE, 5, LARGE]) == [1, 2, 3, 4]


def test_an_error_in_a_worker_is_raised_here():
    with pytest.raises(ValueError, match="two"):
        pool.run_all(int, ["1", "two"], [LARGE] * 2)


def test_the_work_is_done_here_if_no_worker_can_start(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    assert pool.run_all(abs, [-1, -2], [LARGE] * 2) == [1, 2]


def test_workers_read_what_one_process_reads(cases, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(cases / "subagent-files"))
    alone = ctxsim.report(no_store=True).to_dict()
    monkeypatch.setattr(pool, "_BYTES_PER_OPENING", LARGE)
    assert ctxsim.report(no_store=True).to_dict() == ctxsim.report().to_dict() == alone


def test_a_script_needs_no_guard_under_spawn_and_a_pipe_gets_no_bar(tmp_path):
    code = "import multiprocessing\nmultiprocessing.set_start_method('spawn')\n"
    code += f"print(pool.run_all(abs, [-1, -2], [{LARGE}] * 2))"
    done = subprocess.run(**script(tmp_path, code), capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"[1, 2]", b"")


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    pool.run_all(abs, [-1], [LARGE])
    assert "Reading transcripts" in capsys.readouterr().err


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_stops_the_workers(tmp_path):
    marks = [tmp_path / "one", tmp_path / "two"]
    tasks = [f"open({str(mark)!r}, 'w'); import time; time.sleep(600)" for mark in marks]
    code = "import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
    code += f"pool.run_all(exec, {tasks!r}, [{LARGE}] * 2)"
    parent = psutil.Popen(**script(tmp_path, code), stderr=subprocess.DEVNULL)
    while parent.poll() is None and not all(mark.exists() for mark in marks):
        time.sleep(0.01)
    workers = parent.children()
    parent.send_signal(signal.SIGINT)
    parent.wait(30)
    assert [worker.is_running() for worker in workers] == [False, False]
