"""Where a prior's mass may not be what it seems, the value is unreliable."""

import pytest

CUT = [
    ("vector[J] s;", "y ~ normal(0, s[g]);"),
    ("vector[J] s;", "for (i in 1:N) y[i] ~ normal(0, s[g[i]]);"),
    ("array[2] real s;", "y ~ normal(0, s[2]);"),
    ("real s;", "y ~ normal(0, sqrt(s));"),
    ("real s;", "if (on) y ~ normal(0, s);"),
    ("real s;", "y ~ student_t(s, 0, 1);"),
    ("real s;", "y ~ normal_id_glm(X, 0, rep_vector(1, K), s);"),
]


@pytest.mark.parametrize(("parameters", "likelihood"), CUT)
def test_a_scale_without_its_bound(read, parameters, likelihood):
    assert "Stan rejects" in read(parameters, f"s ~ cauchy(0, 1); {likelihood}").log_mass.reasons[0]


@pytest.mark.parametrize(
    ("parameters", "model"),
    [
        ("vector[2] b;", "b[1] ~ normal(0, 1); b[2] ~ gamma(2, 1); y ~ normal(b[1], b[2]);"),
        ("real s;", "s ~ normal(0, 1); if (s > 0) y ~ normal(0, s); else y ~ normal(0, -s);"),
        ("vector<lower=0>[J] s;", "s ~ cauchy(0, 1); y ~ student_t(s[1], 0, sqrt(s[g]));"),
    ],
)
def test_a_scale_that_is_never_rejected(read, parameters, model):
    assert read(parameters, model).log_mass.status == "ok"


def test_a_beta_kernel_with_data_as_its_settings_is_not_taken_for_likelihood(read):
    model = "target += (s0 - 1) * log(p) + (ub - 1) * log1m(p); k ~ binomial(n, p);"
    assert read("real<lower=0, upper=1> p;", model).log_mass.status == "unreliable"
