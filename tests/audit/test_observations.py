"""Which likelihoods describe the same data, and which do not."""

import itertools

import pytest

from cogeval.evidence.observations import Observations
from cogeval.stan.audit import audit

BOTH, PRIORS = "real mu; real<lower=0> s;", "mu ~ normal(0, 1); s ~ normal(0, 1);"
FUNCTIONS = """
real logged_lpdf(vector v, real m, real w) { return normal_lpdf(log(v) | m, w); }
real own_lpdf(vector v, vector m) { return -sum(abs(v - m)); }
real hurdle_lpdf(real v, real m) { if (v < 0.4) return log(0.1); return lognormal_lpdf(v | m, 1); }
real diffusion_lpdf(real t, int side, real a, real v) { return wiener_lpdf(t | a, 0.1, 0.5, side ? v : -v); }
real part_lpdf(array[] real v, int first, int last, real m) { return normal_lpdf(v | m, 1); }"""
PREPARED = """vector[N] logs = log(y); vector[N] centred = y - sum(y) / N;
vector[N] standard = centred / sd(y);
array[N] int high; for (i in 1:N) high[i] = g[i] > 5 || z[i] > 5 || i > 2; int sum_z = sum(z);"""

# The likelihoods in one group describe the same data, and those in different groups do not.
GROUPS = {
    "y": [
        "y ~ normal(mu, s);",
        "y ~ lognormal(mu, s);",
        "y - mu * x ~ normal(0, s);",
        "y ~ own(mu * to_vector(z));",
        "y ~ logged(mu, s); target += -log(y);",
        "centred ~ normal(mu, s);",
        "sort_asc(y) ~ normal(mu, s);",
        "log(y) ~ normal(mu, s); target += -sum(log(y));",
        "logs ~ normal(mu, s); target += -logs;",
        "for (i in 1:N) { log(y[i]) ~ normal(mu, s); target += -log(y[i]); }",
        "y / 1000 ~ normal(mu, s); target += -N * log(1000);",
        "standard ~ normal(mu, s); target += -N * log(sd(y));",
        "-1 ./ y ~ normal(mu, s); target += -2 * log(y);",
        "(y - mu) / s ~ std_normal(); target += -N * log(s);",
        "y[1] ~ normal(0, s); y[2:] - y[:N - 1] ~ normal(mu, s);",
        "for (i in 1:N) if (z[i]) y[i] ~ normal(mu, s); else y[i] ~ cauchy(0, s) T[lb, ];",
        "for (i in 1:N) target += log_mix(0.2, normal_lpdf(y[i] | 0, 1), normal_lpdf(y[i] | mu, s));",
        "target += reduce_sum(part_lpdf, to_array_1d(y), 1, mu);",
    ],
    "log y": [
        "log(y) ~ normal(mu, s);",
        "y ~ logged(mu, s);",
        "head(logs, N) ~ cauchy(mu, s);",
        "log(0.001 * y) ~ normal(mu, s);",
    ],
    "a hurdle": [
        "for (v in y) v ~ hurdle(mu);",
        "for (v in y) if (v < 0.4) target += log(0.1); else v ~ lognormal(mu, 1);",
    ],
    "counted twice": ["target += 2 * normal_lpdf(y | mu, s);", "y ~ normal(mu, s); y ~ cauchy(mu, s);"],
    "weighted": ["target += 0.5 * normal_lpdf(y | mu, s);"],
    "1 of 2": ["k ~ binomial_logit(2, mu);", "k ~ binomial_logit(n, mu);"],
    "1 of 3": ["k ~ binomial_logit(3, mu);"],
    "-1 / y": ["-1 ./ y ~ normal(mu, s);", "for (i in 1:N) -1 / y[i] ~ normal(mu, s);"],
    "a wrong Jacobian": ["log(y) ~ normal(mu, s); target += 3 * sum(log(y));"],
    "standardised": ["standard ~ normal(mu, s);"],
    "divided by a parameter": ["y / s ~ normal(mu, 1);"],
    "folded": ["abs(y - 1) ~ normal(mu, s);"],
    "from the second": [
        "y[2:N] ~ normal(mu * y[1:(N - 1)], s);",
        "for (i in 1:N) if (i > 1) y[i] ~ normal(mu, s);",
        "tail(y, N - 1) ~ normal(mu, s);",
    ],
    "chosen": ["y[{2, 3}] ~ normal(mu, s);", "for (i in 1:N) target += z[i] * normal_lpdf(y[i] | mu, s);"],
    "slow": ["for (i in 1:N) { if (y[i] < 1) continue; y[i] ~ normal(mu, s); }"],
    "censored": ["for (i in 1:N) if (z[i]) target += normal_lccdf(y[i] | mu, s); else y[i] ~ normal(mu, s);"],
    "with choices": [
        "for (i in 1:N) y[i] ~ wiener(s, 0.1, 0.5, z[i] ? mu : -mu);",
        "for (i in 1:N) y[i] ~ diffusion(z[i], s, mu);",
        """for (i in 1:N)
        target += lognormal_lpdf(y[i] | z[i] * mu, s) + lognormal_lccdf(y[i] | (1 - z[i]) * mu, s);""",
    ],
    "ratings": [
        "g ~ ordered_logistic(x * mu, [0, 1]');",
        "for (i in 1:N) (g[i] - 1) ~ bernoulli_logit(mu);",
        """for (i in 1:N)
        target += log_diff_exp(normal_lcdf(g[i] + 0.5 | mu, s), normal_lcdf(g[i] - 0.5 | mu, s));""",
    ],
    "ratings as real numbers": ["to_vector(g) ~ normal(mu, s);", "g ~ normal(mu, s);"],
    "counts": [
        "z ~ poisson(s);",
        "for (i in 1:N) if (z[i] == 0) 1 ~ bernoulli_logit(mu); else z[i] ~ poisson(s);",
        "for (i in 1:N) if (z[i] == 0) target += log_inv_logit(mu); else z[i] ~ poisson(s);",
    ],
    "their sum": ["sum_z ~ binomial_logit(N, mu);", "sum(z) ~ poisson(s);"],
    "first half": ["z[1:2] ~ bernoulli_logit(mu);"],
    "second half": ["z[3:4] ~ bernoulli_logit(mu);"],
}


@pytest.fixture(scope="module")
def records(read):
    def record(likelihood):
        found = read(BOTH, PRIORS + likelihood, prepared=PREPARED, functions=FUNCTIONS).observations
        assert found is not None, likelihood
        assert Observations.parse(str(found)) == found
        return found

    return {name: {text: record(text) for text in group} for name, group in GROUPS.items()}


@pytest.mark.parametrize("name", GROUPS)
def test_only_likelihoods_of_one_group_are_rivals(records, name):
    for (text, own), (other, group) in itertools.product(records[name].items(), records.items()):
        for rival, record in group.items():
            assert (own.difference(record) is None) == (other == name), (text, rival)


def test_a_subset_is_the_same_however_it_is_passed(write):
    def record(data, likelihood, **values):
        return audit(write("real<lower=0, upper=1> p;", likelihood, data=data), values).observations

    indexed = record("vector[3] y; array[2] int i;", "y[i] ~ normal(p, 1);", y=[1, 2, 3], i=[3, 1])
    assert indexed.difference(record("real a; real b;", "[a, b] ~ normal(p, 1);", a=1, b=3)) is None
    assert indexed.difference(record("vector[2] y;", "y ~ normal(p, 1);", y=[1, 2]))


def test_records_of_format_1_still_tell_scales_and_stretches(records):
    new = records["y"]["y ~ normal(mu, s);"]
    stored = f"{new.values} y={new.named['y']} y.first=1 y.scale=own"
    assert Observations.parse(stored).difference(new) is None
    assert "scales" in Observations.parse(stored.replace("own", "log")).difference(new)
    assert Observations.parse(stored.replace("first=1", "first=2")).difference(new)
