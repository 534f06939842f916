"""The likelihood is never corrected, however it is written."""

from math import log

import pytest

from cogeval.stan.audit import audit

BOTH, PRIORS = "real mu; real<lower=0> s;", "mu ~ normal(0, 1); s ~ normal(0, 1);"

PLAIN = [
    ("y ~ normal(mu + x, s);", "y"),
    ("for (i in 1:N) y[i] ~ normal(mu, s) T[lb, ub];", "y"),
    ("y ~ normal(mu, s); target += -N * normal_lccdf(0 | mu, s);", "y"),
    ("y ~ normal(mu, s); target += k * normal_lccdf(ub | mu, s);", "y"),
    ("for (i in 1:N) if (z[i]) target += normal_lccdf(y[i] | mu, s); else y[i] ~ normal(mu, s);", "y"),
    ("log(y) ~ normal(mu, s); target += -log(y);", "y"),
    ("y ~ normal(0, s); target += N * log(2);", "y"),
    ("for (i in 1:N) target += normal_lpdf(y[i] | 0, s) + log(2);", "y"),
    ("k ~ poisson(s); target += lchoose(n + 3, k);", "k"),
    ("y ~ normal(mu, s); target += -normal_lccdf(x | mu, s);", "y"),
    ("for (i in 1:N) target += normal_lpdf(y[i] | 0, s) - normal_lccdf(0 | 0, s);", "y"),
    ("y - mu * x ~ normal(0, s);", "y"),
    ("for (i in 1:N) target += log_mix(0.2, normal_lpdf(y[i] | 0, 1), normal_lpdf(y[i] | mu, s));", "y"),
    (
        """for (i in 1:N) { vector[2] lp = log([0.5, 0.5]');
        for (j in 1:2) lp[j] += normal_lpdf(y[i] | j * mu, s); target += log_sum_exp(lp); }""",
        "y",
    ),
    ("vector[N] ll; for (i in 1:N) ll[i] = normal_lpdf(y[i] | mu, s); target += sum(ll);", "y"),
    ("target += x[1] * normal_lpdf(y | mu, s); z ~ bernoulli_logit(mu);", "y z"),
    ("if (off) y ~ normal(mu, s); else z ~ bernoulli_logit(mu);", "z"),
    ("for (i in 1:N) { if (!z[i]) continue; y[i] ~ mine(mu, s); }", "y"),
    ("target += reduce_sum(part_lupmf, z, 1, mu);", "z"),
    ("observe_lp(y, mu, s);", "y"),
    ("target += fit(y, mu, s);", "y"),
]
FUNCTIONS = """
real mine_lpdf(real v, real m, real w) { return -0.5 * square((v - m) / w) - log(w); }
real part_lpmf(array[] int v, int first, int last, real m) { return bernoulli_logit_lupmf(v | m); }
void observe_lp(vector v, real m, real w) { v ~ normal(m, w); }
real fit(vector v, real m, real w) { real lp = 0; for (e in v) lp += normal_lpdf(e | m, w); return lp; }"""


@pytest.mark.parametrize(("likelihood", "observed"), PLAIN)
def test_densities_of_data(read, likelihood, observed):
    found = read(BOTH, PRIORS + likelihood, functions=FUNCTIONS)
    assert found.log_mass.value == pytest.approx(-log(2))
    assert found.unseen == ()
    assert found.observed == tuple(observed.split())


@pytest.mark.parametrize(
    "likelihood",
    [
        "target += -N * log(s) - dot_self(y - mu) / (2 * s^2) - N * 0.5 * log(2 * pi());",
        "for (i in 1:N) { target += -log(s); target += -0.5 * square((y[i] - mu) / s); }",
        "(y - mu) / s ~ std_normal(); target += -N * log(s);",
        "(y[1] - mu) / s ~ std_normal(); target += -log(s);",
        "y ~ normal(mu, s); target += -N * log(Phi(mu / s));",
        "for (i in 1:N) { y[i] ~ normal(mu, s); target += -log(Phi(mu / s)); }",
        "real a = -log1p(s); real b = log(s) + a; for (i in 1:N) if (z[i]) target += a; else target += b;",
        "vector[2] p = softmax([mu, s]'); for (i in 1:N) target += log(p[g[i]]);",
        "vector[N] e; e[1] = y[1] - mu; for (t in 2:N) e[t] = y[t] - mu - 0.5 * e[t - 1]; e ~ normal(0, s);",
        "real lp = 0; for (i in 1:N) { if (mu > y[i]) lp += y[i] - mu; else lp += mu - y[i]; } target += lp;",
        "target += 1e6;",
        "target += lchoose(n, k) + k * mu - n * log1p_exp(mu);",
    ],
)
def test_formulas_are_kept_and_mentioned(read, likelihood):
    found = read(BOTH, PRIORS + likelihood)
    assert found.log_mass.value == pytest.approx(-log(2))
    assert found.log_mass.status == "ok"
    assert found.unseen


@pytest.mark.parametrize("upper", [2, 5])  # the first is n!
def test_uniform_is_meant_beside_a_likelihood_by_hand(read, upper):
    found = read(f"real<lower=0, upper={upper}> r;", "target += n * log(r) - r - lgamma(n + 1);")
    assert (found.log_mass.value, found.log_mass.status) == (pytest.approx(log(upper)), "ok")


def test_a_learning_model_with_its_likelihood_by_hand(write):
    program = write(
        "vector<lower=0, upper=1>[P] rate; real<lower=0, upper=10> gain;",
        """for (p in 1:P) { vector[2] worth = rep_vector(0, 2); for (t in 1:T) {
        target += log_softmax(gain * worth)[chose[p, t]];
        worth[chose[p, t]] += rate[p] * (won[p, t] - worth[chose[p, t]]); } }""",
        data="int P; int T; array[P, T] int chose; array[P, T] real won;",
    )
    found = audit(program, {"P": 2, "T": 2, "chose": [[1, 2], [2, 2]], "won": [[1, 0], [0, 1]]})
    assert (found.log_mass.value, found.log_mass.status) == (pytest.approx(log(10)), "ok")


@pytest.mark.parametrize(
    "likelihood",
    [
        "y ~ normal(mu, s); gaps ~ normal(mu, s);",
        "vector[N] all = y; all[{1, 3}] = gaps; target += normal_lpdf(all | mu * x, s);",
        "vector[N] all = y; all[1:2] = gaps; all ~ multi_normal(mu * x, s * identity_matrix(N));",
        "vector[N] all = y; all[1:2] = gaps; all ~ normal_id_glm(X, mu, [1, 1, 1]', s);",
        "vector[N] all = y; all[1:2] = gaps; for (i in 1:N) all[i] ~ normal(mu, s);",
    ],
)
def test_missing_values_are_parameters_with_a_prior(read, likelihood):
    found = read(BOTH + "vector[2] gaps;", PRIORS + likelihood)
    assert (found.log_mass.value, found.unseen, found.observed) == (pytest.approx(-log(2)), (), ("y",))


def test_censored_values_as_parameters_are_the_likelihood(read):
    found = read(BOTH + "vector<lower=ub>[2] high;", PRIORS + "y ~ normal(mu, s); high ~ normal(mu, s);")
    assert (found.log_mass.value, found.log_mass.status) == (pytest.approx(-log(2)), "ok")
    assert "censored" in found.unseen[0]


def test_the_number_of_trials_is_named(read):
    found = read("real<lower=0, upper=1> p;", "k ~ binomial(n, p);")
    assert (found.observed, list(found.observations.named)) == (("k",), ["k", "n", "trials:"])


@pytest.mark.parametrize(
    "likelihood",
    [
        "if (use) y ~ normal(mu, 1);",
        "for (i in 1:N) if (use) y[i] ~ normal(mu, 1);",
        "for (i in 1:N) if (w[i] > 0) y[i] ~ normal(mu, 1);",
        "for (i in 1:N * use) y[i] ~ normal(mu, 1);",
        "y[1:N * use] ~ normal(mu, 1);",
        "target += use * normal_lpdf(y | mu, 1);",
        "for (i in 1:N) target += w[i] * normal_lpdf(y[i] | mu, 1);",
        "real lp = 0; if (use) lp = normal_lpdf(y | mu, 1); target += lp;",
    ],
)
def test_nothing_is_observed_with_the_likelihood_off(write, likelihood):
    program = write(
        "real<lower=0, upper=1> mu;", likelihood, data="int N; int use; vector[N] y; vector[N] w;"
    )
    assert audit(program, {"N": 2, "use": 1, "y": [1, 2], "w": [0, 1]}).observed == ("y",)
    assert audit(program, {"N": 2, "use": 0, "y": [1, 2], "w": [0, 0]}).observed == ()
    assert audit(program, {"N": 0, "use": 1, "y": [], "w": []}).observed == ()
