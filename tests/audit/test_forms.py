"""Models of differently scaled data, or of different stretches of a series, are told apart."""

import pytest

BOTH, PRIORS = "real mu; real<lower=0> s;", "mu ~ normal(0, 1); s ~ normal(0, 1);"


@pytest.mark.parametrize(
    ("prepared", "likelihood", "scale"),
    [
        ("", "y ~ lognormal(mu, s);", "own"),
        ("", "y - mu * x ~ normal(0, s);", "own"),
        ("vector[N] v = y - sum(y) / N;", "v ~ normal(mu, s);", "own"),
        ("", "log(y) ~ normal(mu, s); target += -sum(log(y));", "own"),
        ("", "for (i in 1:N) { log(y[i]) ~ normal(mu, s); target += -log(y[i]); }", "own"),
        ("", "y / 1000 ~ normal(mu, s); target += -N * log(1000);", "own"),
        ("", "log(y) ~ normal(mu, s);", "log"),
        ("", "log(0.001 * y) ~ normal(mu, s);", "log"),
        ("vector[N] v = log(y);", "head(v, N) ~ normal(mu, s);", None),
        ("vector[N] v; for (i in 1:N) v[i] = log(y[i]);", "for (i in 1:N) v[i] ~ normal(mu, s);", "log"),
        ("vector[N] v = (y - mean(y)) / sd(y);", "target += normal_lupdf(v | mu, s);", "multiple"),
    ],
)
def test_scale(read, prepared, likelihood, scale):
    assert read(BOTH, PRIORS + likelihood, prepared=prepared).forms.get("y.scale") == scale


@pytest.mark.parametrize(
    ("likelihood", "first"),
    [
        ("y ~ normal(mu, s);", "1"),
        ("y[2:N] ~ normal(mu * y[1:(N - 1)], s);", "2"),
        ("for (i in (J + 1):N) y[i] ~ normal(mu * y[i - J], s) T[lb, ];", "3"),
        ("y[1] ~ normal(0, s); for (i in 2:N) y[i] ~ normal(mu * y[i - 1], s);", "1"),
        ("y[:2] ~ normal(0, s); y[3:] ~ normal(mu, s);", "1"),
        ("y[:] ~ normal(mu, s);", "1"),
        ("tail(y, N - 1) ~ normal(mu, s);", None),
        ("y[g] ~ normal(mu, s);", None),
    ],
)
def test_first_modelled_observation(read, likelihood, first):
    assert read(BOTH, PRIORS + likelihood).forms.get("y.first") == first


def test_recoded_counts_have_no_scale(read):
    found = read("real mu;", "mu ~ normal(0, 1); for (i in 1:N) (2 * z[i]) ~ poisson_log(mu);")
    assert "z.scale" not in found.forms


def test_a_bound_from_the_observations_is_noted(read):
    found = read("real<lower=0, upper=min(y)> t;", "t ~ uniform(0, 1); y - t ~ lognormal(0, 1);")
    assert found.log_mass.status == "ok"
    assert "uses them twice" in found.unseen[0]
