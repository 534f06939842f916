"""Masses against closed forms. Each case is the parameters, the model, the log mass, and any other blocks."""

from math import atan, erf, exp, lgamma, log, pi, sqrt

import pytest

HALF = -log(2)
ROOT = log(2 * pi) / 2


def phi(x):
    return (1 + erf(x / sqrt(2))) / 2


S, MU, TAU = "real<lower=0> s;", "real mu;", "real<lower=0> tau;"
HYPER = "mu ~ normal(0, 1); tau ~ exponential(1);"
SHIFTED = "real shifted_lpdf(real v, real m, real w) { return -0.5 * square((v - m) / w) - log(w); }"

BOUNDS = [
    ("", "y ~ normal(0, 1);", 0),
    (S, "s ~ normal(0, 1);", HALF),
    (S, "s ~ cauchy(0, 5);", HALF),
    (S, "target += student_t_lupdf(s | 3, 0, s0);", HALF),
    (S, "s ~ normal(m0, s0);", log(phi(0.5))),
    ("real<upper=0> s;", "s ~ std_normal();", HALF),
    ("real<lower=lb, upper=ub> s;", "s ~ cauchy(0, 1);", log((atan(3) + atan(1)) / pi)),
    ("real<lower=1> s;", "s ~ gamma(2, 0.1);", log(1.1) - 0.1),
    ("real<lower=40> s;", "s ~ exponential(30);", -1200),
    ("real<lower=0.5, upper=1> s;", "s ~ beta(2, 1);", log(0.75)),
    ("real<lower=0, upper=1> s;", "s ~ uniform(0, 4);", -log(4)),
    ("real<lower=0, upper=1> s;", "s ~ beta(0.05, 0.05);", 0),
    ("real s;", "s ~ gamma(2, 2);", 0),
    (S, "s ~ uniform(0, 10);", 0),
    (S, "s ~ pareto(1, 1.5);", 0),
    ("real<offset=m0, multiplier=s0> s;", "s ~ normal(m0, s0);", 0),
    ("vector<lower=x>[N] b;", "b ~ exponential(1);", -10),
    ("array[J] vector<lower=0>[K] b;", "for (j in 1:J) b[j] ~ normal(0, 1);", 6 * HALF),
    ("matrix<lower=0>[J, K] b;", "to_vector(b) ~ normal(0, 1);", 6 * HALF),
    (
        "matrix<lower=0>[J, K] b;",
        "b[1] ~ cauchy(0, 1); b[2, 2:] ~ exponential(1); b[2][1] ~ gamma(1, 1);",
        3 * HALF,
    ),
    (
        "matrix<lower=0>[2, 2] b;",
        """int i = 0; for (v in b) { i += 1; if (i == 2) v ~ normal(0, 1); }
        b[:, 1] ~ gamma(2, 1); b[2, 2] ~ gamma(2, 1);""",
        HALF,
    ),
    ("vector<lower=0>[K] b;", "for (v in b) v ~ normal(0, 1);", 3 * HALF),
    ("vector<lower=0>[K] b;", "b[{1, 3}] ~ normal(0, 1); segment(b, 2, 1) ~ exponential(1);", 2 * HALF),
    ("vector<lower=0>[off] b;", "b ~ normal(0, 1);", 0),
    ("real<lower=(on ? 0 : negative_infinity())> s;", "s ~ normal(0, 1);", HALF),
    ("real<lower=(off ? 0 : negative_infinity())> s;", "s ~ normal(0, 1);", 0),
    (S, "if (on == 1 && !off) s ~ normal(0, 1); else s ~ exponential(1);", HALF),
    (S, "s ~ normal(m, w);", log(phi(1 / sqrt(5 / 3))), {"prepared": "real m = min(x); real w = sd(x);"}),
    (S, "s ~ normal(0, w);", HALF, {"prepared": "real w = determinant(X' * X);"}),
    (S, "half_lp(s);", HALF, {"functions": "void half_lp(real v) { v ~ normal(0, 1); }"}),
    ("real<lower=0> t; real inf;", "t ~ normal(0, 1); inf ~ normal(0, 1);", HALF),
    ("real<lower=-pi(), upper=pi()> a;", "a ~ von_mises(1, 3);", 0),
    ("vector<lower=0>[2] b;", "b ~ multi_normal([0, 0]', [[1, 0.5], [0.5, 1]]);", -log(3)),
]

BY_HAND = [
    (S, "s ~ normal(0, 1) T[0, ];", 0),
    (S, "s ~ normal(0, 1); target += log(2);", 0),
    (S, "s ~ normal(0, 1); target += log2();", 0),
    (S, "target += normal_lpdf(s | 0, 1) - log(0.5);", 0),
    (S, "target += normal_lpdf(s | 0, 1) + 0.693;", HALF + 0.693),
    (S, "target += normal_lpdf(s | m0, s0) - normal_lccdf(0 | m0, s0);", 0),
    (S, "target += normal_lpdf(s | m0, s0) - log(1 - normal_cdf(0 | m0, s0));", 0),
    (S, "target += normal_lpdf(s | m0, s0) - log(Phi(m0 / s0));", 0),
    (S, "target += normal_lpdf(s | m0, s0) - normal_lccdf(0 | 0, s0);", log(2 * phi(0.5))),
    (S, "s ~ normal(0, 1); target += c;", 0, {"prepared": "real c = log(2);"}),
    ("real<lower=lb> s;", "s ~ std_normal(); y ~ normal(s, 1); target += -normal_lccdf(lb | 0, 1);", 0),
    (S, "y ~ normal(s, 1); target += normal_lpdf(s | mean(y), sd(y)) - normal_lccdf(0 | mean(y), sd(y));", 0),
    (
        "real<upper=least> s;",
        "y - s ~ lognormal(0, 1); target += normal_lpdf(s | 0, 1) - normal_lcdf(least | 0, 1);",
        0,
        {"prepared": "real least = min(y);"},
    ),
    ("real s;", "s ~ normal(0, 1) T[0, ];", 0),
    ("real s;", "target += normal_lpdf(s | 0, 1) - normal_lccdf(0 | 0, 1);", -HALF),
    ("real<lower=0, upper=1> s;", "s ~ normal(0, 1) T[0, ];", log(2 * phi(1) - 1)),
    ("vector<lower=0>[3] b;", "target += normal_lpdf(b | 0, 1) - normal_lccdf(0 | 0, 1);", 2 * HALF),
    ("vector<lower=0>[K] b;", "target += normal_lpdf(b | 0, 1) - K * normal_lccdf(0 | 0, 1);", 0),
    ("vector<lower=0>[K] b;", "b ~ normal(0, 1); target += log(2);", 2 * HALF),
    ("vector<lower=0>[K] b;", "for (i in 1:K) target += normal_lpdf(b[i] | 0, 1) + log(2);", 0),
    ("vector<lower=0>[K] b;", "b ~ normal(0, 1) T[0, ];", 0),
    (S + TAU, "s ~ normal(0, 1); tau ~ normal(1, 1); target += log(2);", log(phi(1))),
    ("real<lower=lb, upper=ub> s;", "target += -log(ub - lb);", 0),
    (S + "real<lower=-1, upper=1> r;", "s ~ normal(0, 1); target += log(2);", log(2)),
    ("simplex[K] p;", "target += lgamma(K);", 0),
    ("ordered[K] c;", "c ~ normal(0, 1); target += lgamma(K + 1);", 0),
    (
        "real<lower=lb, upper=ub> s;",
        "target += normal_lpdf(s | 0, 1) - log_diff_exp(normal_lcdf(ub | 0, 1), normal_lcdf(lb | 0, 1));",
        0,
    ),
    (
        S + TAU,
        "if (!off) target += normal_lpdf(y | 0, s); target += lprior;",
        HALF,
        {
            "derived": """real lprior = 0;
            lprior += student_t_lpdf(s | 3, 0, 2.5) - 1 * student_t_lccdf(0 | 3, 0, 2.5);
            lprior += cauchy_lpdf(tau | 0, 1);"""
        },
    ),
    (S, "real lp = log(2); lp += normal_lpdf(y | 0, s); lp += normal_lpdf(s | 0, 1); target += lp;", 0),
]

HIERARCHIES = [
    (MU + TAU + "vector[J] b;", HYPER + "b ~ normal(mu, tau);", 0),
    (TAU + "vector<lower=0>[J] b;", "tau ~ cauchy(0, 1); b ~ normal(0, tau);", 3 * HALF),
    (TAU + S, "tau ~ exponential(1); target += normal_lpdf(s | 0, tau) - normal_lccdf(0 | 0, tau);", 0),
    (TAU + S, "tau ~ exponential(1); s ~ cauchy(0, tau); target += log(2);", 0),
    (MU + TAU + S, HYPER + "s ~ normal(mu, tau) T[0, ];", 0),
    (MU + TAU + S, HYPER + "target += normal_lpdf(s | mu, tau) - normal_lccdf(0 | mu, tau);", 0),
    (MU + TAU + S, HYPER + "s ~ normal(mu, tau); target += -log(Phi(mu / tau));", 0),
    (
        MU + TAU + "vector<lower=0>[N] b;",
        HYPER + "b ~ normal(mu, tau); target += -N * normal_lccdf(0 | mu, tau);",
        0,
    ),
    (
        "vector[J] mu;" + TAU + "vector<lower=0>[N] b;",
        HYPER
        + "for (i in 1:N) target += normal_lpdf(b[i] | mu[g[i]], tau) - normal_lccdf(0 | mu[g[i]], tau);",
        0,
    ),
    (MU + TAU + "real<lower=mu> s;", HYPER + "s ~ normal(mu, tau);", HALF),
    (
        "real<lower=0, upper=100> a; real<lower=a, upper=100> b;",
        "a ~ uniform(0, 100); b ~ uniform(a, 100);",
        0,
    ),
    ("real<lower=0, upper=100> a, b;", "b ~ uniform(a, 100);", log(100)),
    ("real<lower=0, upper=1> a; real<lower=a, upper=1> b;", "target += -log1m(a);", 0),
    (MU + "real<lower=mu, upper=mu + 2> b;", "mu ~ normal(0, 1);", log(2)),
    (TAU + "vector[N] w;", "tau ~ normal(0, 1); w[1] ~ normal(0, 1); w[2:] ~ normal(w[:N - 1], tau);", HALF),
    (
        TAU + "vector[N] w;",
        "tau ~ normal(0, 1); w[1] ~ normal(0, 1); w[2:] - w[:N - 1] ~ normal(0, tau);",
        HALF,
    ),
]

TYPES = [
    ("real<lower=0, upper=5> s;", "", log(5)),
    ("vector<lower=0, upper=5>[K] b;", "b[1] ~ uniform(0, 5);", 2 * log(5)),
    ("simplex[3] p;", "", HALF),
    ("array[J] simplex[4] p;", "p[1] ~ dirichlet(rep_vector(2, 4));", -log(6)),
    ("array[J] simplex[2] p;", "p ~ dirichlet([1, 2]');", 0),
    ("row_stochastic_matrix[2, 4] p;", "", -2 * log(6)),
    ("column_stochastic_matrix[4, 2] p;", "p[:, 1] ~ dirichlet(rep_vector(2, 4));", -log(6)),
    ("corr_matrix[2] R;", "", log(2)),
    ("corr_matrix[3] R;", "", log(pi**2 / 2)),
    ("cholesky_factor_corr[3] L;", "", log(2 * pi)),
    ("corr_matrix[3] R; cholesky_factor_corr[2] L;", "R ~ lkj_corr(2); L ~ lkj_corr_cholesky(1);", 0),
    (
        "cov_matrix[2] S; array[J] vector[2] u;",
        "S ~ wishart(4, identity_matrix(2)); u ~ multi_normal([0, 0]', S);",
        0,
    ),
    ("unit_vector[3] u;", "", 3 * ROOT),
    ("sum_to_zero_vector[4] b;", "b ~ std_normal();", -ROOT),
    ("sum_to_zero_vector[K] b;", "b ~ normal(0, s0);", -ROOT - log(2)),
    (
        TAU + "sum_to_zero_vector[K] b;",
        "tau ~ exponential(1); b ~ normal(0, tau); target += log(tau);",
        -ROOT,
    ),
    ("ordered[3] c;", "c ~ std_normal();", -log(6)),
    ("array[J] ordered[3] c;" + MU + TAU, HYPER + "for (j in 1:J) c[j] ~ normal(mu, tau);", -2 * log(6)),
    ("positive_ordered[3] c;", "c ~ normal(0, 1);", 3 * HALF - log(6)),
    ("ordered[2] c;", "c[1] ~ normal(-1, 1); c[2] ~ normal(1, 2);", log(phi(2 / sqrt(5)))),
    ("positive_ordered[3] c;", "c ~ exponential([1, 2, 3]');", log(1 / 6 * 2 / 5)),
    ("ordered[2] c;", "c[1] ~ normal(0, 1); c[2] ~ normal(0, 1) T[c[1], ];", 0),
    ("ordered[2] c;", "c[1] ~ normal(0, 1); c[2] - c[1] ~ normal(0, 1);", HALF),
]

FORMULAS = [
    (MU, "mu ~ normal(0, 1); mu ~ normal(1, 2);", -ROOT - log(5) / 2 - 0.1),
    (MU, "mu ~ normal(0, 1); mu ~ normal(0, 1);", -ROOT - log(2) / 2),
    (MU, "target += -0.5 * mu^2;", ROOT),
    (MU, "target += -0.5 * mu^2 - 0.5 * log(2 * pi());", 0),
    (MU, "target += -0.5 * square((mu - 5000) / 0.001);", ROOT + log(0.001)),
    (MU, "target += -abs(mu - 3);", log(2)),
    (MU, "target += -log1p(mu^2);", log(pi)),
    (MU, "mu ~ normal(0, 1); target += log(2) + normal_lcdf(4 * mu | 0, 1);", 0),
    (MU, "if (mu > 0) mu ~ normal(0, 1); else mu ~ normal(0, 3);", 0),
    (MU, "mu ~ normal(0, 1); if (exp(mu) < 2) target += negative_infinity();", log(phi(-log(2)))),
    ("vector[K] b;", "target += -0.5 * dot_self(b);", 3 * ROOT),
    (S, "target += -0.5 * log(s) - s;", lgamma(0.5)),
    (S, "log(s) ~ normal(m0, s0); target += -log(s);", 0),
    (S, "log(s) ~ normal(0, 1);", 0.5),
    (S, "v ~ inv_gamma(2, 1); target += log(2 * s);", 0, {"derived": "real v = square(s);"}),
    (MU, "w ~ exponential(1);", 0, {"derived": "real w = exp(mu); jacobian += mu;"}),
    ("real<lower=lb, upper=ub> v;", "(v - lb) / (ub - lb) ~ beta(2, 2); k ~ poisson(v - lb);", log(4)),
    ("real<lower=lb, upper=ub> v;", "logit((v - lb) / (ub - lb)) ~ logistic(0, 1);", log(4 / 6)),
    (MU, "(mu - m0) / s0 ~ std_normal(); y ~ normal(mu, 1);", log(2)),
    (MU, "target += log_mix(0.3, normal_lpdf(mu | m0, 0.0001), cauchy_lpdf(mu | -40, s0));", 0),
    (MU, "target += log_sum_exp(normal_lpdf(mu | -5, 1), normal_lpdf(mu | 5, 1));", log(2)),
    ("vector[K] b;", "target += log_mix(0.3, normal_lpdf(b | -3, 1), normal_lpdf(b | 3, s0));", 0),
    (
        "vector<lower=0>[2] b; simplex[K] w;",
        "vector[K] lp = log(w); for (i in 1:K) lp[i] += normal_lpdf(b | 0, i); target += log_sum_exp(lp);",
        3 * HALF,
    ),
    (MU, "target += log_mix(0.3, normal_lpdf(mu | 7, 0.001), -0.5 * mu^2);", log(0.3 + 0.7 * exp(ROOT))),
    (S, "target += log_sum_exp(normal_lpdf(s | 0, 1), exponential_lpdf(s | 2)) - log(2);", log(0.75)),
    (S, "s ~ normal(0, 1); target += log(2); if (s < 1) target += negative_infinity();", log(2 * phi(-1))),
    (
        S + TAU,
        "target += log_sum_exp(normal_lpdf(s | 0, 1), -s) - log(2); target += log(0.5) - 0.5 * tau;",
        log(0.75),
    ),
    (MU, "if (mu < 1) target += negative_infinity(); target += -mu;", -1),
    (S, "target += log_mix(0.5, normal_lpdf(s | 0, 1), normal_lpdf(s | 0, 9));", HALF),
    (
        "vector[K] b; real<lower=0, upper=1> w;" + TAU,
        """tau ~ exponential(1);
        for (i in 1:K) target += log_mix(w, normal_lpdf(b[i] | 0, 0.01), normal_lpdf(b[i] | 0, tau));""",
        0,
    ),
    (
        MU + TAU + "vector[J] b;",
        HYPER + "for (j in 1:J) b[j] ~ shifted(mu, tau);",
        2 * ROOT,
        {"functions": SHIFTED},
    ),
    (MU, "mu ~ shifted(m0, s0);", ROOT, {"functions": SHIFTED}),
    (
        MU + TAU + "vector[J] b;",
        HYPER + "b ~ mine(mu, tau);",
        0,
        {
            "functions": """real mine_lpdf(vector v, real m, real w) { if (w <= 0) reject("w");
            return -0.5 * dot_self((v - m) / w) - rows(v) * log(w * sqrt(2 * pi())); }"""
        },
    ),
    (
        MU,
        "mu ~ mine(2);",
        0,
        {"functions": 'real mine_lpdf(real v, real r) { if (v < 0) reject("v"); return log(r) - r * v; }'},
    ),
    (
        MU,
        "mu ~ mine();",
        log(2 - exp(-1)),
        {
            "functions": """real mine_lpdf(real v) {
            if (v < -1) return negative_infinity(); if (v < 0) return v; return -v; }"""
        },
    ),
    ("vector[2] t;", "b ~ normal(0, 1);", -log(6), {"derived": "vector[2] b = [[2, 1], [0, 3]] * t;"}),
    (
        MU + TAU + "real b;",
        "target += -0.5 * mu^2 - tau - 0.5 * square((b - mu) / tau) - log(tau);",
        2 * ROOT,
    ),
]


@pytest.mark.parametrize("case", BOUNDS + BY_HAND + HIERARCHIES + TYPES + FORMULAS, ids=lambda c: c[0] + c[1])
def test_mass_is_the_closed_form(read, case):
    parameters, model, expected, *blocks = case
    found = read(parameters, model, **(blocks[0] if blocks else {}))
    assert found.unseen == ()
    assert found.log_mass.status == "ok"
    assert found.log_mass.value == pytest.approx(expected, abs=1e-6 + 4 * found.log_mass.error)
    assert bool(found.corrections) == (expected != 0)


def test_a_correction_names_the_parameter_that_lacks_it(read):
    found = read(S + TAU, "s ~ normal(0, 1); target += cauchy_lpdf(tau | 0, 1) + log(2);")
    assert found.corrections == ("The prior on `s` has log mass -0.693147, which was subtracted.",)


@pytest.mark.parametrize(
    ("model", "names"),
    [
        ("s ~ normal(0, 1); tau ~ cauchy(0, 1); target += -cauchy_lccdf(0 | 0, 1);", ["s"]),
        ("s ~ normal(0, 1); tau ~ cauchy(0, 1); target += -normal_lccdf(0 | 0, 1);", ["tau"]),
        ("s ~ normal(0, 1); target += log(2); tau ~ cauchy(0, 1);", ["tau"]),
        ("s ~ normal(0, 1); tau ~ cauchy(0, 1); target += log(2);", ["s"]),
        ("s ~ normal(0, 1); tau ~ exponential(1); y ~ normal(0, s + tau);", ["s"]),
        ("tau ~ exponential(1); s ~ normal(0, tau);", ["s"]),
        ("tau ~ normal(0, 1); s ~ normal(tau, 1); target += -normal_lccdf(0 | tau, 1);", ["tau"]),
        ("tau ~ normal(1, 1); target += normal_lpdf(s | 0, tau) - normal_lccdf(0 | 0, tau);", ["tau"]),
    ],
)
def test_no_other_parameter_is_named(read, model, names):
    assert [sentence.split("`")[1] for sentence in read(S + TAU, model).corrections] == names


@pytest.mark.parametrize("half", ["0.5 * log(a)", "log(a) * 0.5"])
def test_a_repeated_term_that_starts_with_the_digit_0_is_not_zero(read, half):
    found = read("real<lower=0, upper=1> a;", f"target += rep_vector({half}, 2); k ~ binomial(n, a);")
    assert found.log_mass.value == pytest.approx(-0.6931472)
