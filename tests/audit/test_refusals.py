"""What is refused, what is doubted, and what may be declared improper."""

import pytest

from cogeval.core.errors import InputError
from cogeval.stan.audit import audit

S, MU = "real<lower=0> s;", "real mu;"
NO_PRIOR, VARIES, INFINITE = "has no prior", "changes with", "integral is infinite"

REFUSED = [
    (MU, "y ~ normal(mu, 1);", "mu", NO_PRIOR),
    (S, "y ~ normal(0, s);", "s", NO_PRIOR),
    (MU, "if (off) mu ~ normal(0, 1);", "mu", NO_PRIOR),
    ("vector[K] b;", "for (i in 1:K - 1) b[i] ~ normal(0, 1);", "b[3]", NO_PRIOR),
    ("vector[N] w;", "w[2:] ~ normal(w[:N - 1], 1);", "w[1]", NO_PRIOR),
    ("ordered[2] c;", "", "c[2]", NO_PRIOR),
    ("cov_matrix[2] C;", "", "C", NO_PRIOR),
    ("real p;", "k ~ binomial(n, p);", "p", NO_PRIOR),
    (MU, "target += -0.5 * dot_self(y - mu);", "mu", "counts as the likelihood"),
    (S, "target += -log(s); y ~ normal(0, s);", "s", INFINITE),
    (MU, "exp(mu) ~ normal(0, 1);", "mu", INFINITE),
    (MU, "mu ~ von_mises(0, 1);", "mu", INFINITE),
    ("real<upper=0> s;", "s ~ exponential(1);", "s", "no mass"),
    (MU + S, "mu ~ normal(0, 1); s ~ normal(mu, 1);", "s", VARIES),
    (MU + S, "mu ~ normal(0, 1); s ~ normal(mu, 1); target += log(2);", "s", VARIES),
    (MU + S, "mu ~ normal(0, 1); s ~ normal(mu, 1); y ~ normal(s, 1);", "s", VARIES),
    (MU + S, "mu ~ normal(0, 1); s ~ normal(mu, 1); target += -dot_self(y - mu);", "s", VARIES),
    ("real<lower=0, upper=1> mu, s;", "s ~ normal(mu, 1) T[0, ];", "s", VARIES),
    (MU + "real<lower=-100, upper=100> s;", "mu ~ normal(0, 1000); s ~ normal(mu, 1);", "s", VARIES),
    (
        MU + "vector<lower=0>[K] b;",
        "mu ~ normal(0, 1); target += normal_lpdf(b | mu, 1) - normal_lccdf(0 | mu, 1);",
        "b[",
        VARIES,
    ),
    ("real<lower=0, upper=1> a; real<lower=a, upper=1> b;", "", "b", VARIES),
    (S + "sum_to_zero_vector[K] b;", "s ~ exponential(1); b ~ normal(0, s);", "b", VARIES),
    (MU + "ordered[2] c;", "mu ~ normal(0, 1); c ~ normal([0, mu]', 1);", "c[", VARIES),
    ("vector[K] b;", "b ~ normal(0, 1); sum(b) ~ normal(0, 0.01);", "b[", VARIES),
    (
        MU + "real b;",
        "mu ~ normal(0, 1); target += normal_lpdf(b | mu, 1) - normal_lccdf(0 | mu, 1);",
        "mu",
        "no bounds",
    ),
    (MU + "real b;", "mu ~ normal(b, 1); b ~ normal(mu, 1);", "b", "circle"),
    ("simplex[3] p;", "p ~ beta(2, 2);", "p", "its type"),
    ("vector<lower=0, upper=1>[3] p;", "p ~ dirichlet([1, 1, 1]');", "p[", "its type"),
    ("cov_matrix[2] C;", "C ~ lkj_corr(2);", "C", "its type"),
    ("cov_matrix[2] C;", "C ~ lkj_cov([0, 0]', [1, 1]', 2);", "C", "its type"),
    (MU + "real b;", 'mu ~ normal(0, 1); b ~ normal(mu, 1); if (b < 0) reject("b");', "b", VARIES),
    (MU + "vector[J] b;", "mu ~ normal(2, 1); b ~ normal(mu, 1); y ~ normal(0, b[g]);", "b[", VARIES),
    (S + "real b;", "s ~ exponential(1); b ~ normal(0.5, s); k ~ binomial(n, b);", "b", VARIES),
]


@pytest.mark.parametrize(("parameters", "model", "name", "cause"), REFUSED)
def test_refusal_names_parameter_line_and_remedy(read, parameters, model, name, cause):
    with pytest.raises(InputError) as caught:
        read(parameters, model)
    message = str(caught.value)
    assert message.startswith(f"`{name}")
    assert "(line 5 of model" in message
    assert cause in message
    assert any(remedy in message for remedy in ("improper=", "prior_data=", "Change the prior"))


def test_a_density_of_ones_own_without_its_scale_term_is_refused(read):
    with pytest.raises(InputError, match=r"`b`.*changes with `s`"):
        read(
            "real<lower=0, upper=2> s; real b;",
            "b ~ mine(s);",
            functions="real mine_lpdf(real v, real w) { return -0.5 * square(v / w); }",
        )


def test_the_line_is_that_of_an_included_file(tmp_path):
    (tmp_path / "part.stan").write_text("real<lower=0, upper=1> a;\n\nreal b;\n")
    (tmp_path / "main.stan").write_text("parameters {\n#include part.stan\n}\n")
    with pytest.raises(InputError, match=r"`b` \(line 3 of part.stan\)"):
        audit(tmp_path / "main.stan", {})


DOUBTED = [
    ("real a; real b;", "a + b ~ normal(0, 1); a - b ~ normal(0, 1);", {}),
    ("vector[2] t;", "b ~ normal(0, 1);", {"derived": "vector[2] b = matrix_exp([[2, 1], [1, 3]]) * t;"}),
    (S, "s ~ normal(m, 1);", {"prepared": "real m = normal_rng(0, 1);"}),
    (S, "if (c > 0) s ~ normal(0, 1); else s ~ exponential(1);", {"prepared": "real c = normal_rng(0, 1);"}),
    (S, "target += -bessel_second_kind(1, s);", {}),
    (S, "s ~ normal(0, 1); target += 0.7;", {}),
    (S, "target += -0.999 * log(s) - 0.001 * s;", {}),
    ("unit_vector[3] u;", "target += 2 * u[1];", {}),
    ("real<lower=0, upper=5> s;", "target += -s / s0; y ~ normal(0, s);", {}),
    ("real<lower=0, upper=max(y)> s;", "target += -log(max(y)); y ~ normal(0, s);", {}),
    (MU, "mu ~ normal(0, 1);", {"derived": "real v = lower_bound_jacobian(mu, 0);"}),
    ("tuple(real, real) t;", "t.1 ~ normal(0, 1);", {}),
    (S, "real v = s; while (v > 1) v /= 2; v ~ normal(0, 1);", {}),
]


@pytest.mark.parametrize(("parameters", "model", "blocks"), DOUBTED)
def test_what_cannot_be_worked_out_is_unreliable(read, parameters, model, blocks):
    found = read(parameters, model, **blocks)
    assert found.log_mass.status == "unreliable"
    assert set(found.log_mass.reasons) <= set(found.unseen)
    assert found.log_mass.value == 0 or "0.7" in model


def test_improper_priors_are_described_by_density_and_not_by_text(read):
    def describe(model, parameters=S, **blocks):
        found = read(parameters, model, improper=["s"], **blocks)
        assert found.log_mass.value == 0
        assert found.unseen == ()
        return found.unshared.get("s")

    jeffreys = describe("target += -log(s); y ~ normal(0, s);")
    assert jeffreys == "x^-1 on (0, inf)"
    assert describe("target += log(1 / s);") == jeffreys
    assert describe("mu ~ cauchy(0, s); target += -0.5 * log(s^2);", MU + S) == jeffreys
    assert describe("s ~ mine();", functions="real mine_lpdf(real v) { return -log(v); }") == jeffreys
    assert describe("target += normal_lpdf(y | 0, s) - log(s);") == jeffreys
    others = [
        describe("target += -2 * log(s);"),
        describe("target += log(2 / s);"),
        describe("target += -log1p(s);"),
        describe(""),
        describe("", "real s;"),
        describe("", "vector[K] s;"),
        describe("s ~ exponential(1);"),
    ]
    assert len({jeffreys, *others}) == 8
    assert others[-1] is None


def test_other_priors_are_corrected_beside_an_improper_one(read):
    found = read(S + "real<lower=0> d;", "d ~ cauchy(0, s); target += -log(s);", improper=["s"])
    assert found.log_mass.value == pytest.approx(-0.693147181)


def test_improper_must_name_a_parameter(read):
    with pytest.raises(InputError, match=r"`sigma`.*Its parameters are: s"):
        read(S, "", improper=["sigma"])
