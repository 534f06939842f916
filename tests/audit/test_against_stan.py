"""The masses against Stan's own density: a program without data has log marginal likelihood 0."""

from pathlib import Path

import numpy as np
import pytest

import cogeval as ce
from cogeval.core.errors import InputError
from cogeval.stan.factors import Source

PROGRAM = Path(__file__).with_name("priors.stan")
CASES = [
    "half-normal, half-Cauchy and half-t",
    "bounds on every family",
    "truncated by T",
    "truncated by hand",
    "truncated through lprior",
    "one lccdf for three elements",
    "bounded, and a simplex, without priors",
    "ordered",
    "ordered, with different priors",
    "sum to zero",
    "unit vector",
    "LKJ",
    "correlation matrices without priors",
    "Dirichlet",
    "a bound from another parameter",
    "covariance matrices",
    "a transform without its Jacobian, and two priors",
    "stochastic matrices",
    "larger correlation matrices",
]


@pytest.mark.parametrize("case", range(1, len(CASES) + 1), ids=CASES)
def test_a_program_without_data_has_log_ml_zero(case):
    result = ce.marginal_likelihood(PROGRAM, {"which": case}, seed=1)
    assert result.status == "ok"
    assert result.error < 0.011
    assert result.log_ml == pytest.approx(0, abs=4 * result.error + 1e-6)


@pytest.mark.parametrize("case", range(1, len(CASES) + 1), ids=CASES)
def test_the_priors_density_is_stans(case):
    source = Source(PROGRAM, f"prior {case}", (), 0.01, 1, {"which": case})
    with source.factors() as factors:
        rng = np.random.default_rng(1)
        assert factors.log_likelihood(factors.prior_draws(50, rng)) == pytest.approx(0, abs=1e-5)
        weights = np.exp(factors.log_weight(rng.standard_normal((4000, factors.prior.explorer.size))))
    mass = np.exp(source.audit.log_mass.value)
    assert weights.mean() == pytest.approx(mass, rel=1e-4, abs=5 * weights.std() / 4000**0.5)


@pytest.mark.parametrize(
    ("case", "message"), [(20, r"`s\[1\]`.*T\[lower, upper\]"), (21, r"`mu\[1\]`.*improper=")]
)
def test_refusals_reach_the_user(case, message):
    with pytest.raises(InputError, match=message):
        ce.marginal_likelihood(PROGRAM, {"which": case}, seed=1)
