"""A real Dask scheduler and two worker processes on loopback, each worker with a cache of its own."""

import json
import os
import signal
import socket
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import cogeval as ce
from cogeval.core.errors import InputError, SetupError
from cogeval.core.paths import cache_dir
from cogeval.run.cores import available_cores
from cogeval.run.parallel import run_tasks
from tests.run.caches import borrow
from tests.run.processes import python, wait_for

LOOPBACK = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    file = folder / "scheduler.json"
    caches = [folder / "first", folder / "second"]
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        dask = partial(python, "-m", "dask", cwd=folder, stderr=log)
        stack.enter_context(dask("scheduler", "--port=0", f"--scheduler-file={file}", *LOOPBACK))
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for cache in caches:
            environment = {**os.environ, "COGEVAL_CACHE": str(cache)}
            stack.enter_context(dask("worker", address, "--nthreads=1", *LOOPBACK, env=environment))
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(address=address, client=client, caches=caches)


def assert_same(first, second):
    assert first.run == second.run
    for table in first.tables:
        pd.testing.assert_frame_equal(first.tidy(table), second.tidy(table), check_exact=True)


def test_each_worker_has_its_own_cache_and_one_core(cluster):
    found = run_tasks(
        lambda _: (cache_dir(), available_cores()), range(40), label="test", executor=cluster.address
    )
    assert set(found) == {(cache.resolve(), 1) for cache in cluster.caches}


def test_a_models_error_arrives_as_it_was_raised(cluster):
    def fail(item):
        raise InputError(f"item {item}")

    with pytest.raises(InputError, match="item 0"):
        run_tasks(fail, range(5), label="test", executor=cluster.client)


def test_another_version_on_a_worker_is_refused(cluster, monkeypatch):
    monkeypatch.setattr("cogeval.run.cluster.own_code_hash", lambda: "another")
    with pytest.raises(SetupError, match="another version"):
        run_tasks(abs, [1], label="test", executor=cluster.client)


def test_an_address_where_nothing_listens(monkeypatch):
    monkeypatch.setattr("cogeval.run.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as silent, pytest.raises(SetupError, match="No Dask scheduler answers"):
        silent.bind(("127.0.0.1", 0))
        run_tasks(abs, [1], label="test", executor=f"127.0.0.1:{silent.getsockname()[1]}")


def test_each_worker_compiles_for_itself_and_gives_the_serial_numbers(cluster, tmp_path):
    program = tmp_path / "coin.stan"
    program.write_text(
        "data { int k; } parameters { real<lower=0, upper=1> theta; } model { k ~ binomial(10, theta); }"
    )
    models = {f"copy {number}": program for number in range(4)}
    serial = ce.compare(models, {"k": 2}, seed=1, workers=1)
    for cache in cluster.caches:
        borrow(cache, "stan/*/header", "stan/*/bridge-*")
    assert_same(serial, ce.compare(models, {"k": 2}, seed=1, executor=cluster.address))
    assert serial.tidy()["log_ml"].tolist() == pytest.approx([-np.log(11)] * 4, abs=0.03)
    assert all(any(cache.glob("stan/*/*/sampler*")) for cache in cluster.caches)


class Guesser:
    """Draws random numbers and learns. Given a marker, it kills the first process to reach one person."""

    def __init__(self, victim, marker=None):
        self.victim, self.marker, self.last = victim, marker, None

    def predict(self, trial):
        if self.marker and trial.participant == self.victim and not self.marker.exists():
            self.marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return self.last if self.last and np.random.random() < 0.5 else trial.options[0]  # noqa: NPY002

    def adapt(self, trial, response):
        self.last = response


def test_a_benchmark_is_the_serial_one_though_a_worker_is_killed(cluster, tmp_path):
    trials = ce.datasets.simulated_reasoners(20, trials=16)
    victim, marker = trials.participants[10], tmp_path / "killed"
    serial = ce.benchmark(trials, {"Mine": Guesser(victim), "MFA": "mfa"}, seed=1, workers=1)
    models = {"Mine": Guesser(victim, marker), "MFA": "mfa"}
    assert_same(serial, ce.benchmark(trials, models, seed=1, executor=cluster.client))
    assert marker.exists()


def test_a_time_limit_reaches_the_workers(cluster):
    options = {"tolerance": 1e-7, "time_limit": 1e-9, "seed": 1, "method": "importance"}
    run = partial(ce.marginal_likelihood, ce.GCM(), ce.datasets.nosofsky1989(), **options)
    there = run(executor=cluster.client)
    assert there.tidy()["timed_out"].all()
    assert_same(there, run(workers=1))
