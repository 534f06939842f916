"""What is rejected whatever was observed is divided out; what the observations exclude is not."""

from math import lgamma, log

import pytest
from scipy import stats

from cogeval.core.errors import InputError
from cogeval.stan.audit import audit

HALF = -log(2)
RATES, P = "real<lower=0, upper=1> a, b;", "vector<lower=0, upper=1>[K] p;"
COUNTS = "k ~ binomial(n, a); z ~ bernoulli(b);"
S, CAUCHY = "real s;", "s ~ cauchy(0, 1);"
FUNCTIONS = """
void check(real u, real v) { if (u < v) reject("order"); }
real gap(real u, real v) { if (u <= v) reject("order"); return u - v; }
real sorted_lpmf(int c, real u, real v) {
  if (u < v) return negative_infinity(); return bernoulli_lpmf(c | u); }
real shifted_lpdf(real v, real t, real w) {
  if (v < t) return negative_infinity();
  if (w < 0) reject("w");
  return -square(v - t) / w - log(abs(w)) / 2; }"""

ORDERS = [
    'if (a < b) reject("order");',
    'if (!(a > b)) reject("order");',
    'if (a > b) { } else reject("order");',
    'if (a < b) fatal_error("order");',
    'for (i in 1:N) if (a * x[i] < b * x[i]) reject("order");',
    "check(a, b);",
    "k ~ poisson(exp(gap(a, b)));",
    "if (a < b) target += negative_infinity();",
    "if (a < b) target += log(0);",
    "target += a > b ? 0 : negative_infinity();",
    "target += a > b ? normal_lpdf(y | a, 1) : negative_infinity();",
    "real lp = negative_infinity(); if (a > b) lp = normal_lpdf(y | a, 1); target += lp;",
    "target += log(step(a - b));",
    "target += log(a > b);",
    "1 ~ bernoulli(step(a - b));",
    "0 ~ bernoulli(a < b);",
    "1 ~ binomial(1, step(a - b));",
    "for (i in 1:N) if (y[i] > 0.4 && y[i] < 9) y[i] ~ normal(0, a - b);",
    "for (i in 1:N) if (y[i] > 0.4 && y[i] < 9) y[i] ~ shifted(0, a - b);",
    "for (i in 1:N) if (z[i] != 0) z[i] ~ categorical([a, b, 1 - a - b]');",
    "for (i in 1:N) target += z[i] ? log(a + b) : log1m(a + b);",
    "for (i in 1:N) target += log([a - b, 1 - a + b][g[i]]);",
    "y[1] ~ normal(0, 1) T[10 * b - 5, 10 * a - 5];",
    "on ~ sorted(a, b);",
    'int fine = 1; for (i in 1:2) { if (a < b) { fine = 0; break; } } if (!fine) reject("order");',
    'real d = fmin(a - b, 0); if (d != 0) reject("order");',
    "k ~ poisson(a - b);",
    "y ~ normal(log(a - b), 1);",
    "y ~ normal((a - b)^0.5, 1);",
    "y ~ normal(0, fmax(0, a - b));",
    "y ~ uniform(-10 + 20 * b, -10 + 20 * a);",
    "n ~ ordered_logistic(0, [b, a]');",
    "g ~ categorical([a, b, 1 - a - b]');",
    "8 ~ binomial(10, a + b);",
    "y ~ normal(0, (a - b) * (1 + square(y[1])));",
    "for (i in 1:N) if (z[i]) y[i] ~ wiener(a - b, 0.1, 0.5, 1); else y[i] ~ wiener(a - b, 0.1, 0.5, -1);",
]

CASES = [
    *((RATES, COUNTS + model, HALF) for model in ORDERS),
    (RATES, COUNTS, HALF, {"derived": "vector<lower=0>[2] d = [a - b, a]';"}),
    (RATES, COUNTS, HALF, {"derived": "real<upper=a> d = b;"}),
    (RATES, COUNTS, HALF, {"derived": "ordered[2] d = [b, a]';"}),
    (RATES, COUNTS, HALF, {"derived": "simplex[3] d = [a, b, 1 - a - b]';"}),
    (RATES, COUNTS, 0, {"derived": "real<lower=-1, upper=1> d = a - b; real unused = sqrt(a - b);"}),
    (RATES, COUNTS + "y ~ normal(a > b ? sqrt(a - b) : 0, 1);", 0),
    (RATES, COUNTS + 'if (a < b) reject("order"); target += log(2);', 0),
    (RATES, 'if (a > b) { a ~ beta(2, 1); k ~ binomial(n, a); } else reject("order");', log(2 / 3)),
    (RATES, "if (a > b) a ~ beta(2, 1); else target += negative_infinity();", log(2 / 3)),
    (RATES, "target += n * log(a + b) + off * log1m(a + b);", HALF),
    (RATES, "for (i in 1:N) z[i] ~ bernoulli(a + b * x[i]);", -log(8)),
    (RATES, 'if (a < 0.5 || b < 0.5) reject("low");', 2 * HALF),
    (RATES, 'if (a < 0.5 && b < 0.5) reject("low");', log(0.75)),
    (P, 'for (i in 2:K) if (p[i] < p[i - 1]) reject("order");', -log(6)),
    ("vector<lower=0, upper=1>[8] p;", 'for (i in 2:8) if (p[i] < p[i - 1]) reject("order");', -lgamma(9)),
    ("matrix<lower=0, upper=1>[30, 2] p;", 'for (i in 1:30) if (p[i, 1] < p[i, 2]) reject("");', 30 * HALF),
    ("simplex[3] p;", "if (p[1] < p[2]) target += negative_infinity();", 2 * HALF),
    ("vector[2] c;", "c ~ normal(0, 2); g ~ ordered_logistic(x, c);", HALF),
    (S, CAUCHY + "y ~ normal(0, s);", HALF),
    (S, CAUCHY + "y ~ normal(0, sqrt(s));", HALF),
    (S, CAUCHY + "y ~ student_t(s, 0, 1);", HALF),
    (S, CAUCHY + "y ~ normal_id_glm(X, 0, rep_vector(1, K), s);", HALF),
    (S, CAUCHY + "y ~ normal(0, s); target += log(2);", 0),
    (S, CAUCHY + "if (off) y ~ normal(0, s);", 0),
    (S, CAUCHY + "if (s > 0) y ~ normal(0, s); else y ~ normal(0, -s);", 0),
    (S, CAUCHY + "for (i in 1:N) target += log(s * exp(-s * y[i]));", HALF),
    (S, "s ~ normal(3, 1); y ~ normal(0, s);", stats.norm.logcdf(3)),
    (S, "s ~ gamma(0.001, 0.001); y ~ normal(0, s);", 0),
    (S, "target += -abs(s - 1); y ~ normal(0, s);", log(2 - 2.718281828**-1)),
    (S, "target += log_mix(0.2, normal_lpdf(s | -9, 1), normal_lpdf(s | 9, 1)); y ~ normal(0, s);", log(0.8)),
    (S + "vector[J] b;", CAUCHY + "b ~ normal(0, s);", HALF),
    (S + "real<lower=0> t;", CAUCHY + "t ~ exponential(1); for (i in 1:N) y[i] ~ shifted(t, s);", HALF),
    ("real a, b;", "[a, b] ~ normal(0, 100); k ~ poisson(inv_logit(a) - inv_logit(b));", HALF),
    ("real<lower=0> a, b;", "[a, b] ~ gamma(0.01, 0.01); k ~ poisson(a - b);", HALF),
    ("vector[J] s;", CAUCHY + "for (i in 1:N) y[i] ~ normal(0, s[g[i]]);", 2 * HALF),
    (
        "real<lower=0> t; vector[2] b;",
        't ~ exponential(1); b ~ normal(0, t); if (b[1] < b[2]) reject("");',
        HALF,
    ),
    ("real r;", "r ~ uniform(-2, 2); y[1:2] ~ multi_normal([0, 0]', [[1, r], [r, 1]]);", HALF),
]


@pytest.mark.parametrize("case", CASES, ids=lambda c: c[1].removeprefix(COUNTS) + str(c[3:] or ""))
def test_the_mass_within_a_constraint(read, case):
    parameters, model, expected, *blocks = case
    found = read(parameters, model, functions=FUNCTIONS, **(blocks[0] if blocks else {}))
    assert found.log_mass.reasons == ()
    assert found.log_mass.error < 0.02
    assert found.log_mass.value == pytest.approx(expected, abs=4.5 * found.log_mass.error + 1e-6)
    assert bool(found.corrections) == (expected != 0)


T, PRIOR = "real<lower=0> t;", "t ~ normal(0.3, 0.2);"
FASTEST = "real<lower=0, upper=min(y)> t;"
WIENER = "y ~ wiener(1, t, 0.5, 1);"


@pytest.mark.parametrize(
    ("parameters", "model", "blocks"),
    [
        (T, WIENER, {}),
        (T, "y ~ pareto(t, 2);", {}),
        (T, "y - t ~ lognormal(0, 1);", {}),
        (T, 'if (t > min(y)) reject("slow"); y ~ normal(t, 1);', {}),
        (T, "if (t > min(y)) target += negative_infinity(); else y ~ normal(t, 1);", {}),
        (T, "d ~ lognormal(0, 1);", {"derived": "vector<lower=0>[N] d = y - t;"}),
        (T, "for (i in 1:N) target += -log(y[i] - t) - square(log(y[i] - t)) / 2;", {}),
        (T, "for (i in 1:N) y[i] ~ shifted(t, 1);", {"functions": FUNCTIONS}),
        (T, 'k ~ poisson(t); if (k > 0 && t < 0.3) reject("low");', {}),
        (FASTEST, WIENER, {}),
        ("real<lower=0, upper=least - 0.001> t;", WIENER, {"prepared": "real least = min(y);"}),
    ],
)
def test_what_the_observations_exclude_is_not_scaled_up(read, parameters, model, blocks):
    found = read(parameters, PRIOR + model, **blocks)
    assert (found.log_mass.status, found.unshared) == ("ok", {})
    assert found.log_mass.value == pytest.approx(stats.norm.logcdf(1.5))


def test_a_fastest_time_that_comes_as_data_is_an_observation(write):
    program = write("real<lower=0, upper=first> t;", PRIOR + WIENER, data="vector[3] y; real first;")
    same, other = (audit(program, {"y": [0.4, 0.25, 0.7], "first": first}) for first in (0.25, 0.2))
    assert same.log_mass.value == pytest.approx(stats.norm.logcdf(1.5))
    assert other.log_mass.value == pytest.approx(log(stats.norm.cdf(-0.5) - stats.norm.cdf(-1.5)))


def test_priors_from_the_observations_are_described_for_rivals(read):
    def describe(parameters, model):
        found = read(parameters, model)
        assert found.log_mass.reasons == ()
        assert "only rivals that share it" in found.remarks[-1]
        return found.log_mass.value, found.unshared["t"]

    mass, flat = describe(FASTEST, WIENER)
    assert mass == pytest.approx(log(0.3))
    assert describe(FASTEST, "t ~ uniform(0, min(y));" + WIENER) == (0, flat)
    mass, cut = describe(FASTEST, "t ~ normal(0.3, 0.2) T[0, min(y)];" + WIENER)
    assert mass == 0
    scaled = "real<lower=0, upper=1> t;", "y ~ wiener(1, t * min(y), 0.5, 1);"
    others = [
        describe(*scaled),
        describe(scaled[0], "t ~ beta(2, 2);" + scaled[1]),
        describe("real t;", "t ~ normal(mean(y), sd(y)); y ~ normal(t, 1);"),
        describe("real t;", "t ~ normal(y[1], 1); y ~ normal(t, 1);"),
        describe("real t;", "t ~ normal(0, 1); y ~ normal(t + sum(y) / N, 1);"),
        describe("real<lower=min(y), upper=max(y)> t;", "t ~ normal(0, 5); y ~ normal(t, 1);"),
    ]
    assert len({flat, cut, *(text for _, text in others)}) == 8
    running = "t ~ normal(0, 1); for (i in 2:N) y[i] ~ normal(t * mean(y[1:(i - 1)]) + t * mean(x), 1);"
    assert read("real t;", running).unshared == {}


@pytest.mark.parametrize(
    ("parameters", "model", "options"),
    [
        (RATES, "for (i in 1:N) target += z[i] * log(a + b * x[i]) + (1 - z[i]) * log1m(a + b * x[i]);", {}),
        (RATES, "target += z[2] ? log(a + b) : log1m(a + b);", {}),
        (RATES, COUNTS + "on ~ bernoulli(step(a - b));", {}),
        ("real<lower=0> a, b;", '[a, b] ~ gamma(0.001, 0.001); if (a < b) reject("");', {}),
        (S, "y ~ normal(0, s);", {"improper": ["s"]}),
    ],
)
def test_where_it_cannot_be_told_the_value_is_unreliable(read, parameters, model, options):
    assert "rejected through" in read(parameters, model, **options).log_mass.reasons[0]


SWITCHED = {"data": "int J; int N; int on; vector[N] y;"}
DATA = {"J": 2, "N": 2, "on": 1, "y": [1, 2]}


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        ("b ~ normal(0, 1); y[1:J] ~ normal(b, 1);", {"J": 0}, "`b` has 2 elements with the data, but 0"),
        ("if (on) { b ~ normal(0, 1); y ~ normal(b, 1); } b ~ cauchy(0, 1);", {"on": 0}, "changes the prior"),
        ("b ~ normal(0, N + 1); y ~ normal(b[1], 1);", {"N": 0, "y": []}, "changes the prior"),
        ("b ~ normal(0, 1); y ~ normal(b, 1);", {"on": 0}, "still has a likelihood for y"),
    ],
)
def test_prior_data_must_leave_the_prior_as_it_is(write, model, changes, message):
    with pytest.raises(InputError, match=message):
        audit(write("vector<lower=0>[J] b;", model, **SWITCHED), DATA, prior_data=DATA | changes)


def test_prior_data_counts_a_constraint_that_goes_with_the_likelihood(write):
    model = 'mu ~ normal(0, 1); s ~ normal(mu, 1); if (mu < 0) reject(""); if (on) y ~ normal(0, s);'
    mass = audit(write("real mu, s;", model, **SWITCHED), DATA, prior_data=DATA | {"on": 0}).log_mass
    assert mass.value == pytest.approx(log(0.75), abs=4.5 * mass.error)
