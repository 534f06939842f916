"""Time limits: shared between items, honest in the result, and no part of saved work."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import cogeval as ce
from cogeval.core.errors import InputError
from cogeval.evidence.problem import Settings, Standardised
from cogeval.evidence.smc import smc
from cogeval.run import job, pace, progress
from cogeval.run.pace import Rounds, limited, portion, seconds_left
from cogeval.run.parallel import run_tasks
from tests.models.learning import PRIORS, bandit, learner

NO_TIME = 1e-9


@pytest.fixture
def clock(monkeypatch):
    """One that only `refine` moves."""
    clock = SimpleNamespace(now=0.0)
    for module in (pace, job, progress):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def refine(clock, needed):
    """Rounds of a second each; how many were done."""
    rounds = Rounds()
    for done in range(1, needed + 1):
        clock.now += 1
        rounds.reached(needed / done, 1.0)
        if done == needed or not rounds.time_for(1):
            return done


@pytest.mark.parametrize(
    ("needs", "limit", "expected"),
    [
        ([99, 99, 99, 99], 40, [10, 10, 10, 10]),
        ([99, 99, 99, 99], 2, [1, 1, 1, 1]),
        ([1, 1, 99, 99], 40, [1, 1, 19, 19]),
        ([20, 1, 1, 1], 40, [20, 1, 1, 1]),
        ([99, 1, 1, 1], 40, [27, 1, 1, 1]),
    ],
    ids=["equal shares", "first rounds", "passed on", "finished later", "taken further"],
)
def test_time_is_shared(clock, needs, limit, expected):
    with limited(limit) as whole:
        assert run_tasks(partial(refine, clock), needs, label="", workers=1) == expected
    assert whole.cut_short == (expected != needs)
    assert clock.now <= max(limit, len(needs))


def test_tasks_within_a_task_share_its_time(clock):
    with limited(40) as whole:
        inner = partial(run_tasks, partial(refine, clock), label="")
        assert run_tasks(inner, [[99, 99], [99, 99]], label="", workers=1) == [[10, 10], [10, 10]]
    assert whole.cut_short


def stopped(_):
    return seconds_left(), pace.time_for(1e6)


@pytest.mark.parametrize("where", ["workers", "executor"])
def test_the_limit_reaches_other_processes_and_threads(where):
    with ThreadPoolExecutor(2) as pool, limited(400) as whole:
        found = run_tasks(stopped, range(4), label="", **{where: 2 if where == "workers" else pool})
    assert whole.cut_short
    assert all(50 < seconds <= 400 and not fits for seconds, fits in found)


def test_resuming_keeps_only_what_was_finished(tmp_path, capsys):
    def task(needed):
        return "whole" if pace.time_for(needed) else "cut"

    with pytest.raises(KeyboardInterrupt), ce.resumable(tmp_path), limited(100):
        assert run_tasks(task, [0, 1e6, 0], label="Work", workers=1) == ["whole", "cut", "whole"]
        raise KeyboardInterrupt
    with ce.resumable(tmp_path):
        assert run_tasks(task, [0, 1e6, 0], label="Work", workers=1) == ["whole"] * 3
    assert "2 of 3 done" in capsys.readouterr().err


def test_progress_shows_error_target_and_time(clock, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(progress, "INTERVAL", 0)
    with progress.showing("Alone"):
        refine(clock, 4)
    assert "error 4, target 1, about 00:16 left" in capsys.readouterr().err
    with limited(10):
        run_tasks(partial(refine, clock), [20, 2], label="Many", workers=1)
    assert "largest error 4, target 1, limit in 00:03" in capsys.readouterr().err


def test_a_limit_that_is_not_reached_changes_nothing():
    free, bound = (
        ce.marginal_likelihood(learner(), bandit(people=2), time_limit=limit, seed=1, workers=1)
        for limit in (math.inf, 3600)
    )
    pd.testing.assert_frame_equal(free.tidy(), bound.tidy(), check_exact=True)
    assert bound.run == free.run | {"settings": free.run["settings"] | {"time_limit": 3600}}


def test_stopped_estimates_are_marked_and_honest(tmp_path):
    models = {"Free": learner(), "Fixed": learner({"rate": 0.5, "beta": 0.3})}
    trials = bandit(people=2)
    result = ce.compare(models, trials, tolerance=1e-7, time_limit=NO_TIME, seed=1, workers=1)
    rows = result.tidy("evidence")
    assert rows["timed_out"].tolist() == [True, True, False, False]
    assert result.total().tidy("evidence")["timed_out"].tolist() == [True, False]
    assert "stopped 2 of 4 estimates" in str(result).replace("\n", " ")
    exact = ce.marginal_likelihood(models["Free"], trials, method="grid", workers=1)
    assert set(rows["status"]) == {"ok"}
    assert np.all(abs(rows["log_ml"][:2] - exact.log_ml) < 6 * np.hypot(rows["error"][:2], exact.error))
    stored = ce.read_results(ce.write_results(result, tmp_path))
    assert stored.tidy("evidence")["timed_out"].tolist() == rows["timed_out"].tolist()


def test_every_refining_method_stops():
    methods = ["bridge", "importance", "smc", "grid"]
    model, trials = learner(PRIORS | {"rate": 0.5}), bandit(people=1, longest=4)
    result = ce.validate(
        model, trials, methods=methods, tolerance=1e-8, time_limit=NO_TIME, seed=1, workers=1
    )
    assert result.tidy("evidence")["timed_out"].tolist() == [True, True, True, False]
    assert result.tidy()["z"].abs().max() < 6


def test_a_priors_mass_ignores_the_limit():
    """It is computed again in each worker, and must cancel."""
    model = Standardised(1, lambda z: -(z[:, 0] ** 2))
    with limited(0), portion() as allowance:
        smc(model, Settings(tolerance=1e-7, max_draws=100), 1)
    assert not allowance.cut_short


@pytest.mark.parametrize("limit", [0, -1, math.nan, "soon"])
def test_bad_limits_are_refused(limit):
    with pytest.raises(InputError, match="time_limit"):
        ce.marginal_likelihood(learner(), bandit(), time_limit=limit)
