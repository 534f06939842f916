"""Normal and Cauchy priors, against SciPy and as priors of the GCM."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import integrate, stats

import cogeval as ce
from cogeval.core.errors import InputError
from cogeval.models.priors import ScalarPrior
from cogeval.priors import Cauchy, Normal

SHARES = np.array([1e-6, 0.01, 0.3, 0.5, 0.9, 1 - 1e-6])
ENDS = [(-math.inf, math.inf), (0, math.inf), (-math.inf, -3), (-1, 2), (25, math.inf), (8, 9), (-26, -25)]


@pytest.mark.parametrize("ends", ENDS)
def test_the_normal(ends):
    prior, truth = Normal(1, 2, 1 + 2 * ends[0], 1 + 2 * ends[1]), stats.truncnorm(*ends, 1, 2)
    x = truth.ppf(SHARES)
    np.testing.assert_allclose(prior.quantile(SHARES), x, rtol=1e-8)
    np.testing.assert_allclose(prior.upper_quantile(SHARES), truth.isf(SHARES), rtol=1e-8)
    np.testing.assert_allclose(prior.log_density(x), truth.logpdf(x), rtol=1e-9)
    np.testing.assert_allclose([prior.cdf(one) for one in x], SHARES, rtol=1e-6)


@pytest.mark.parametrize("ends", ENDS)
def test_the_cauchy(ends):
    prior, whole = Cauchy(1, 2, 1 + 2 * ends[0], 1 + 2 * ends[1]), stats.cauchy(1, 2)
    below, upto = stats.cauchy.cdf(ends)
    x = whole.ppf(below + SHARES * (upto - below))
    np.testing.assert_allclose(prior.quantile(SHARES), x, rtol=1e-7)
    np.testing.assert_allclose(prior.upper_quantile(1 - SHARES), x, rtol=1e-7)
    np.testing.assert_allclose(prior.log_density(x), whole.logpdf(x) - math.log(upto - below), rtol=1e-9)
    np.testing.assert_allclose([prior.cdf(one) for one in x], SHARES, rtol=1e-6)


@pytest.mark.parametrize("lower", [-math.inf, 0, 5])
def test_far_tails(lower):
    q = np.array([1e-20, 1e-100, 1e-250])
    for prior, whole in ((Normal(lower=lower), stats.norm), (Cauchy(lower=lower), stats.cauchy)):
        np.testing.assert_allclose(whole.sf(prior.upper_quantile(q)) / whole.sf(lower), q, rtol=1e-9)


@pytest.mark.parametrize("method", ["grid", "bridge"])
@pytest.mark.parametrize(
    ("name", "prior", "truth"),
    [
        ("c", Normal(-1, 2, lower=0), stats.truncnorm(0.5, math.inf, -1, 2)),
        ("gamma", Cauchy(0, 2, lower=0), stats.halfcauchy(0, 2)),
        ("lapse", Normal(0, 0.5, lower=0, upper=1), stats.truncnorm(0, 2, 0, 0.5)),
    ],
)
def test_marginal_likelihoods_have_the_truncation_constant(frame, method, name, prior, truth):
    data = frame[:3].assign(dim_1=[0, 1, 2], category=["A", "B", None], n_A=[9, 2, 3], n_B=[1, 8, 7])

    def integrand(x):
        v = {"c": 1, "gamma": 1, "lapse": 0, name: x}
        right = (1 - v["lapse"]) / (1 + math.exp(-v["c"] * v["gamma"])) + v["lapse"] / 2
        return stats.binom.pmf([9, 8, 7], 10, right).prod() * truth.pdf(x)

    model = ce.GCM(**{"c": 1, "attention": 1, name: prior})
    found = ce.marginal_likelihood(model, data, method=method, seed=1)
    expected = math.log(integrate.quad(integrand, 0, min(prior.support[1], 20))[0])
    assert found.status == "ok" and found.log_ml == pytest.approx(expected, abs=5 * found.error + 1e-6)


def test_an_unbounded_prior_is_refused_with_its_remedy():
    with pytest.raises(InputError, match="lower=0"):
        ce.GCM(c=Normal(2, 1))


def test_stan_refuses_a_kind_of_prior_that_it_does_not_know(frame):
    @dataclass(frozen=True)
    class Rising(ScalarPrior):
        support = (0.0, 1.0)

    (problem,) = ce.GCM(c=Rising()).apply(frame, "GCM", 0, 0.01).cases[0].problems()
    with pytest.raises(InputError, match="Rising"):
        problem.posterior()
