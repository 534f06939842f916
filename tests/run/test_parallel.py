import importlib
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info

from cogeval.core.errors import InputError
from cogeval.run import workers
from cogeval.run.cores import available_cores
from cogeval.run.parallel import run_tasks
from tests.r.environment import rscript
from tests.run.processes import is_alive, python, wait_for

run = partial(run_tasks, label="test")


def draw(seed):
    matrix = np.random.default_rng(seed).normal(size=(100, 100))
    return float((matrix @ matrix).sum())


def test_results_are_the_same_however_they_are_run():
    serial = [draw(seed) for seed in range(50)]
    assert run(draw, range(50), workers=1) == pytest.approx(serial)
    serial = run(draw, range(50), workers=1)
    assert run(draw, range(50)) == run(draw, range(50), workers=2.0) == serial
    with ThreadPoolExecutor(2) as threads, ProcessPoolExecutor(1, get_context("spawn")) as processes:
        assert run(draw, range(50), executor=threads) == run(draw, range(50), executor=processes) == serial
    assert run(draw, []) == []


def test_a_job_that_ends_in_time_starts_no_process(monkeypatch):
    monkeypatch.setattr(workers, "GRACE_SECONDS", 60)
    monkeypatch.setattr(workers, "_idle", [])
    before = set(psutil.Process().children())
    assert set(run(lambda _: os.getpid(), range(100))) == {os.getpid()}
    assert set(psutil.Process().children()) <= before


def test_workers_join_a_job_that_lasts(tmp_path, monkeypatch):
    def meet(_):
        (tmp_path / str(os.getpid())).touch()
        return wait_for(lambda: len(list(tmp_path.iterdir())) == 2)

    monkeypatch.setattr("cogeval.run.parallel.available_cores", lambda: 2)
    assert run(meet, range(2)) == [True, True]


def test_cores_are_shared_and_pools_are_not_nested():
    def inspect(_):
        inner = set(run(lambda _: os.getpid(), range(3), workers=2))
        return os.getpid(), inner, available_cores(), {pool["num_threads"] for pool in threadpool_info()}

    before = threadpool_info()
    found = run(inspect, range(2), workers=4)
    assert len({pid for pid, *_ in found}) == 2
    assert all((inner, cores, threads) == ({pid}, 2, {1}) for pid, inner, cores, threads in found)
    assert threadpool_info() == before


def test_a_lone_item_may_use_every_core():
    [pids] = run(lambda _: run(lambda _: os.getpid(), range(2), workers=2), [0])
    assert len(set(pids)) == 2


@pytest.mark.parametrize("where", ["function", "items"])
@pytest.mark.parametrize("executor", [None, ThreadPoolExecutor(1)])
def test_what_cannot_be_pickled_stays_on_this_thread(where, executor):
    lock = threading.Lock()
    function = partial(lambda *_: (os.getpid(), threading.get_ident()), lock if where == "function" else 0)
    found = run(function, [lock if where == "items" else 0] * 3, workers=2, executor=executor)
    assert set(found) == {(os.getpid(), threading.get_ident())}


def test_the_first_items_error_is_raised_whoever_fails_first():
    def fail(item):
        time.sleep(0.2 if item == 0 else 0)
        raise InputError(f"item {item}")

    with pytest.raises(InputError, match="item 0"):
        run(fail, range(10), workers=2)


def test_a_killed_worker_loses_nothing(capsys):
    here = os.getpid()
    assert run(lambda item: item if os.getpid() == here else os._exit(1), range(4), workers=2) == [0, 1, 2, 3]
    assert "killed" in capsys.readouterr().err


def test_workers_see_a_users_module_as_it_is_in_memory(tmp_path, monkeypatch):
    (tmp_path / "rated.py").write_text("RATE = 1\ndef model(item):\n    return RATE\n")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("rated")
    try:
        for module.RATE in (2, 3):
            assert run(module.model, range(2), workers=2) == [module.RATE] * 2
    finally:
        del sys.modules["rated"]


@pytest.mark.parametrize("arguments", [{"workers": 0}, {"workers": 2.5}, {"executor": 2}])
def test_bad_arguments(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        run(abs, [1, 2], **arguments)


def test_a_script_without_a_guard_in_an_embedded_python(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, sys\n"
        "sys.executable = '/no/such/R'\n"
        "from cogeval.run.parallel import run_tasks\n"
        "print(len(set(run_tasks(lambda _: os.getpid(), range(2), label='test', workers=2))))\n"
    )
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=120
    )
    assert done.stdout == "2\n"
    assert all(line.startswith("test:") for line in done.stderr.splitlines() if line)  # progress alone


def test_from_rscript_python_work_is_shared_and_r_functions_stay():
    code = """
    run_tasks <- reticulate::import("cogeval.run.parallel")$run_tasks
    for (pid in list(reticulate::py_eval("lambda _: __import__('os').getpid()"), function(x) Sys.getpid())) {
      cat(length(unique(run_tasks(pid, 1:2, label = "test", workers = 2))))
    }"""
    assert rscript("-e", code) == "21"


SAMPLING = """
import os, pathlib, subprocess, sys, time
from cogeval.run.parallel import run_tasks

def task(item):
    if item == 0:  # the worker's
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
        pathlib.Path("partial").write_text(f"{os.getpid()} {child.pid}")
        os.rename("partial", "pids")
    time.sleep(300)

run_tasks(task, range(2), label="test", workers=2)
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_an_interrupted_run(tmp_path, stop):
    handled = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with python("-c", handled + SAMPLING, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        wait_for((tmp_path / "pids").exists)
        family = {child.pid for child in psutil.Process(process.pid).children(recursive=True)}
        assert family >= set(map(int, (tmp_path / "pids").read_text().split()))
        process.send_signal(stop)
        process.wait(60)
        wait_for(lambda: not any(map(is_alive, family)), 30)
