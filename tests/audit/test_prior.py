"""A prior's draws against its known margins, and against its density."""

import numpy as np
import pytest
from scipy import special, stats

from cogeval.core.errors import InputError

COUNT = 4000
MIXTURE = "target += log_mix(0.01, normal_lpdf(m | 30, 0.001), normal_lpdf(m | 0, 1));"
OWN = "real mine_lpdf(real v, real m) { return -abs(v - m) - log(2); }"


def mixed(x):
    return 0.01 * stats.norm.cdf(x, 30, 0.001) + 0.99 * stats.norm.cdf(x)


# The parameters, the model, a function of the rows of values, and its distribution.
CASES = [
    ("real<lower=0> s;", "s ~ cauchy(0, 600);", lambda v: v[0], stats.halfcauchy(0, 600).cdf),
    ("real<lower=40> s;", "s ~ exponential(30);", lambda v: v[0], stats.expon(40, 1 / 30).cdf),
    ("real s;", "s ~ normal(1, 2) T[0, 3];", lambda v: v[0], stats.truncnorm(-0.5, 1, 1, 2).cdf),
    ("real<lower=lb, upper=ub> s;", "", lambda v: v[0], stats.uniform(-1, 4).cdf),
    (
        "real<lower=0> s; real b;",
        "s ~ inv_gamma(2, 2); b ~ normal(0, sqrt(s));",
        lambda v: v[1],
        stats.t(4).cdf,
    ),
    ("matrix[2, 3] b;", "for (i in 1:2) b[i] ~ normal(9 * i, 1);", lambda v: v[3], stats.norm(18).cdf),
    ("real m;", MIXTURE, lambda v: v[0], mixed),
    ("real m;", "target += -0.5 * square((m - 5000) / 0.001);", lambda v: v[0], stats.norm(5000, 0.001).cdf),
    ("real<lower=0> s;", "log(s) ~ normal(0, 1); target += -log(s);", lambda v: v[0], stats.lognorm(1).cdf),
    ("real m, b;", "m ~ normal(0, 50); b ~ mine(m);", lambda v: v[1] - v[0], stats.laplace.cdf),
    (
        "vector[3] w;",
        "w[1] ~ normal(0, 1); w[2:] - w[:2] ~ normal(0, 2);",
        lambda v: v[2],
        stats.norm(0, 3).cdf,
    ),
    ("ordered[3] c;", "c ~ normal(0, 1);", lambda v: special.ndtr(v[1]), stats.beta(2, 2).cdf),
    ("positive_ordered[2] c;", "c ~ exponential([1, 4]');", lambda v: v[0], stats.expon(0, 0.2).cdf),
    ("simplex[3] p;", "p ~ dirichlet([2, 0.5, 4]');", lambda v: v[1], stats.beta(0.5, 6).cdf),
    ("column_stochastic_matrix[3, 2] p;", "", lambda v: v[5], stats.beta(1, 2).cdf),
    ("corr_matrix[3] R;", "R ~ lkj_corr(2);", lambda v: v[5], stats.beta(2.5, 2.5, -1, 2).cdf),
    (
        "cholesky_factor_corr[2] L; vector[2] b;",
        "L ~ lkj_corr_cholesky(3); b ~ multi_normal_cholesky([0, 1]', diag_pre_multiply([1, 2]', L));",
        lambda v: (v[5] - 1 - 2 * v[1] * v[4]) / v[3],
        stats.norm(0, 2).cdf,
    ),
    ("cholesky_factor_corr[2] L;", "", lambda v: v[1], stats.uniform(-1, 2).cdf),
    ("cov_matrix[2] S;", "S ~ wishart(5, [[1, 1], [1, 3]]);", lambda v: v[3], stats.chi2(5, scale=3).cdf),
    (
        "cov_matrix[2] S;",
        "S ~ inv_wishart(5, [[1, 1], [1, 4]]);",
        lambda v: v[3],
        stats.invgamma(2, 0, 2).cdf,
    ),
    (
        "vector[2] b;",
        "b ~ multi_student_t(3, [0, 0]', [[1, 1], [1, 4]]);",
        lambda v: v[1],
        stats.t(3, 0, 2).cdf,
    ),
    ("vector[2] b;", "b ~ multi_normal_prec([0, 0]', [[2, 1], [1, 1]]);", lambda v: v[0], stats.norm.cdf),
    ("sum_to_zero_vector[4] b;", "b ~ normal(0, 2);", lambda v: v[0], stats.norm(0, 3**0.5).cdf),
    ("unit_vector[3] u;", "", lambda v: v[2], stats.uniform(-1, 2).cdf),
    ("real<lower=0, upper=1> a, b;", 'if (a < b) reject("");', lambda v: v[0], stats.beta(2, 1).cdf),
    ("real<upper=min(y)> t;", "t ~ normal(0, 1); y - t ~ lognormal(0, 1);", lambda v: v[0], stats.norm.cdf),
]


@pytest.mark.parametrize(("parameters", "model", "statistic", "cdf"), CASES, ids=[c[0] + c[1] for c in CASES])
def test_draws_follow_the_prior(read, parameters, model, statistic, cdf):
    prior = read(parameters, model, functions=OWN).prior
    draws = prior.draws(COUNT, np.random.default_rng(1))
    assert stats.kstest(statistic(draws.T), cdf).statistic < 3 / COUNT**0.5
    assert np.isfinite(prior.log_density(draws)).all()


@pytest.mark.parametrize(("parameters", "model"), [c[:2] for c in CASES], ids=[c[0] + c[1] for c in CASES])
def test_the_density_integrates_to_one(read, parameters, model):
    prior = read(parameters, model, functions=OWN).prior
    batch = prior.sampler.draw(np.random.default_rng(1).standard_normal((COUNT, prior.sampler.size)))
    ratios = np.exp(prior.log_density(prior.rows(batch, COUNT)) - prior.sampler.log_density(batch))
    assert ratios.mean() == pytest.approx(1, abs=5 * ratios.std() / COUNT**0.5 + 1e-3)


def test_dispersed_draws_visit_a_rare_component(read):
    model = MIXTURE.replace("0.01", "1e-9")
    draws = read("real m;", model).prior.dispersed_draws(256, np.random.default_rng(1))
    assert np.sum(np.abs(draws - 30) < 0.01) > 10


def test_an_improper_prior_has_only_dispersed_draws(read):
    prior = read("real m;", "y ~ normal(m, 1);", improper=["m"]).prior
    assert np.abs(prior.dispersed_draws(256, np.random.default_rng(1))).max() > 1e4
    with pytest.raises(InputError, match="`m` is improper"):
        prior.draws(10, np.random.default_rng(1))
