"""Constraints from the file to the number, and a program as a prior and a likelihood."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import cogeval as ce
from cogeval.stan.factors import Source

PROGRAM = Path(__file__).with_name("programs") / "constraints.stan"
ORDERED = -4.117743  # 8 and 3 of 10, by quadrature over p1 > p2
TRUTHS = {
    1: ORDERED,
    2: stats.betabinom.logpmf(8, 10, 2, 1),
    4: np.log(0.5 * stats.poisson.pmf(8, 5)),
    5: np.log(2 * 0.25) - 0.25 - 0.6,
    6: -9 * np.log(2),
    7: stats.betabinom.logpmf(8, 10, 7, 1),
}


def data(task):
    return {"task": task, "k": 8, "rt": [0.25, 0.6], "likelihood": 1}


def assert_near(result, truth):
    assert result.status == "ok", result.reason
    assert result.error <= 0.02
    assert abs(result.log_ml - truth) <= 4.5 * result.error


@pytest.mark.parametrize("task", [1, 2, 5, 6, 7])
def test_exact_values(task):
    assert_near(ce.marginal_likelihood(PROGRAM, data(task), seed=1), TRUTHS[task])


@pytest.mark.parametrize("task", TRUTHS)
def test_exact_values_by_smc(task):
    assert_near(
        ce.marginal_likelihood(PROGRAM, data(task), method="smc", tolerance=0.02, seed=1), TRUTHS[task]
    )


def test_a_note_says_what_was_divided_out():
    (note,) = ce.marginal_likelihood(PROGRAM, data(1), method="grid", seed=1).run["notes"]
    assert "`p` are rejected whatever is observed, through the declaration of `gap`" in note


def test_a_rejection_that_cannot_be_followed_is_unreliable_without_prior_data():
    assert "could not be followed (an order" in ce.marginal_likelihood(PROGRAM, data(3), seed=1).reason
    assert_near(ce.marginal_likelihood(PROGRAM, data(3), prior_data={"likelihood": 0}, seed=1), ORDERED)


def test_prior_data_does_not_hide_the_range_of_an_argument():
    assert_near(ce.marginal_likelihood(PROGRAM, data(2), prior_data={"likelihood": 0}, seed=1), TRUTHS[2])


def test_prior_data_with_other_parameters_is_refused():
    with pytest.raises(ce.CogevalError, match="`p` has 2 elements with the data, but 0"):
        ce.marginal_likelihood(PROGRAM, data(1), prior_data={"task": 9})


@pytest.mark.parametrize(
    ("task", "log_prior", "log_likelihood"),
    [
        (1, lambda v: np.log(2), lambda v: stats.binom.logpmf([8, 3], 10, v).sum(axis=1)),
        (5, lambda v: np.log(2) - 2 * v[:, 0], lambda v: stats.expon.logpdf([0.25, 0.6] - v).sum(axis=1)),
        (6, lambda v: v[:, 0] - np.exp(v[:, 0]), lambda v: stats.poisson.logpmf(8, np.exp(v[:, 0]))),
    ],
)
def test_the_factors_of_a_program(task, log_prior, log_likelihood):
    with Source(PROGRAM, f"task {task}", (), 0.01, 1, data(task)).factors() as factors:
        draws = factors.prior_draws(200, np.random.default_rng(1))
        assert factors.log_prior(draws) == pytest.approx(log_prior(draws), abs=0.01)
        assert factors.log_likelihood(draws) == pytest.approx(log_likelihood(draws))
