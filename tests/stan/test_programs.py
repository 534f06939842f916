"""Users' Stan programs, from the file to the number."""

import json
from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import cogeval as ce
from benchmarks.suite import eight_schools
from cogeval.cli import commands
from cogeval.stan.build import build
from cogeval.stan.program import read_program

CASES = Path(__file__).with_name("programs") / "cases.stan"
SLEEP = CASES.with_name("sleep.stan")
# Student (1908), Biometrika, 6, 1-25: the differences between the two drugs.
EXTRA_SLEEP = [1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4]


def data(task, **changes):
    return {"task": task, "k": 2, "shift": [0], "likelihood": 1, **changes}


def run(task, *, changes=None, seed=1, **options):
    return ce.marginal_likelihood(CASES, data(task, **changes or {}), seed=seed, **options)


def assert_near(result, truth):
    assert result.status == "ok", result.reason
    assert result.error <= 0.01
    assert abs(result.log_ml - truth) <= 4 * result.error + 1e-9


@pytest.mark.parametrize(
    ("task", "truth"),
    [
        pytest.param(1, -np.log(11), id="tilde"),
        pytest.param(2, -np.log(11), id="lupmf in an include"),
        pytest.param(3, stats.beta.logcdf(0.3, 3, 9) - np.log(11 * 0.3), id="reject"),
        pytest.param(5, 0, id="rng in transformed data"),
        pytest.param(8, stats.binom.logpmf(2, 10, 0.5), id="no parameters"),
    ],
)
def test_exact_values(task, truth):
    assert_near(run(task), truth)


@pytest.mark.parametrize("shift", [-1e6, 1e6])
def test_a_shifted_density(shift):
    assert_near(run(1, changes={"shift": [shift]}), shift - np.log(11))


@pytest.mark.parametrize("task", [4, 7])
def test_mass_that_rounds_onto_a_bound_is_kept_or_unreliable(task):
    rows = ce.validate(CASES, data(task), max_draws=4000, seed=1).tidy().set_index("method")
    assert "round onto" in rows["reason"]["bridge"]
    assert rows.query("status == 'ok'").index.tolist() == ["smc"]
    default = run(task, max_draws=4000)
    assert default.tidy()["method"][0] == "smc"
    assert_near(default, 0)


def test_prior_data_divides_by_a_mass_that_cannot_be_read():
    result = run(6, prior_data={"likelihood": 0})
    assert_near(result, stats.poisson.logpmf(2, 3))
    assert "prior_data" in result.tidy()["normalisation"][0]
    assert run(6).tidy()["normalisation"][0] == "not checked"
    for useless in ({"unread": 0}, {"k": 3}):
        with pytest.raises(ce.CogevalError, match="prior_data"):
            run(6, prior_data=useless)


def test_eight_schools_samples_on_until_the_tolerance():
    case = eight_schools()
    assert case.truth == pytest.approx(-31.311347, abs=1e-6)
    result = case.estimate(1, tolerance=0.001)
    assert_near(result, case.truth)
    assert result.error <= 0.001
    assert result.tidy()["draws"][0] > 4000
    assert case.estimate(1, tolerance=1e-5, max_draws=5000).tidy()["draws"][0] == 5000


def test_the_sleep_data_with_a_shared_improper_prior():
    models = {
        name: (SLEEP, {"N": 10, "y": EXTRA_SLEEP, "effect": k}) for k, name in enumerate(["null", "effect"])
    }
    factor = ce.compare(models, improper="sigma2", seed=1).tidy("bayes_factors").iloc[0]
    assert abs(factor["log_bf"] - np.log(17.25888)) < 4 * factor["error"] < 0.01
    with pytest.raises(ce.CogevalError, match="sigma2"):
        ce.compare(models, seed=1)


@pytest.mark.parametrize("seed", range(3))
def test_a_funnel_gives_the_right_value_or_is_unreliable(seed):
    # With one observation y the data say nothing of the effect, and the marginal likelihood is 1 / |y|.
    one = {"N": 1, "y": [1.0], "effect": 1}
    result = ce.marginal_likelihood(SLEEP, one, improper="sigma2", max_draws=8000, seed=seed)
    assert result.status == "unreliable" or abs(result.log_ml) < 4 * result.error


def test_the_seed_alone_settles_the_result(tmp_path):
    expected = run(1, workers=1).tidy()
    pd.testing.assert_frame_equal(run(1, workers=2).tidy(), expected, check_exact=True)
    as_from_r = {"task": 1.0, "k": 2.0, "shift": 0.0, "likelihood": True}
    assert ce.marginal_likelihood(str(CASES), as_from_r, seed=1.0, chains=4.0).log_ml == expected["log_ml"][0]
    assert run(1, seed=2).log_ml != expected["log_ml"][0]

    (tmp_path / "d.json").write_text(json.dumps(data(1)))
    arguments = [
        "evidence",
        str(CASES),
        "--data",
        str(tmp_path / "d.json"),
        "--seed",
        "1",
        "--out",
        str(tmp_path / "o"),
    ]
    assert CliRunner().invoke(commands, arguments).exit_code == 0
    assert ce.read_results(tmp_path / "o").log_ml == expected["log_ml"][0]
    assert (tmp_path / "o" / "report.html").exists()


def test_results_from_different_data_are_refused():
    with pytest.raises(ce.CogevalError, match="different data"):
        ce.bayes_factor(run(8), run(8, changes={"k": 3}))
    recoded = {"two": (CASES, data(8)), "eight": (CASES, data(8, k=8))}
    assert ce.compare(recoded, same_data=True).tidy()["log_bf"][1] == pytest.approx(0, abs=1e-12)
    assert ce.bayes_factor(run(8), run(8, changes={"k": 8}), same_data=True).log_bf == pytest.approx(
        0, abs=1e-12
    )


def test_a_cmdstanpy_fit_is_used_and_checked():
    model = cmdstanpy.CmdStanModel(exe_file=build(read_program(CASES)).sampler)
    for task, truth in ((1, -np.log(11)), (5, 0)):
        fit = model.sample(data(task), chains=2, iter_sampling=700, seed=7, show_progress=False)
        result = ce.marginal_likelihood(fit, data(task), program=CASES, seed=1)
        assert_near(result, truth)
        assert result.tidy()["draws"][0] == 1400
    fit = model.sample(data(1), chains=2, seed=7, show_progress=False)
    with pytest.raises(ce.CogevalError, match="does not match"):
        ce.marginal_likelihood(fit, data(1, k=3), program=CASES)
    with pytest.raises(ce.CogevalError, match="program="):
        ce.marginal_likelihood(fit, data(1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((CASES, data(1, k=2.5)), "`k` is declared int, but holds 2.5"),
        ((CASES, data(1, k=-1)), r"\bk\b"),
        ((CASES, data(1, k=11)), "zero at every starting point"),
        ((CASES, {"task": 1}), r"\bk\b"),
        (("model { x ~ normal(0, 1); }", {}), "not a valid Stan program"),
        (("absent.stan", {}), "no Stan program at"),
        ((3, {}), "A model is"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ce.CogevalError, match=message):
        ce.marginal_likelihood(*arguments)
