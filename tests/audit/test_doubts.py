"""Where a prior's mass may not be what it seems, the value is unreliable."""

import pytest

from cogeval.stan.audit import audit, parsing


def test_a_beta_kernel_with_data_as_its_settings_is_not_taken_for_likelihood(read):
    model = "target += (s0 - 1) * log(p) + (ub - 1) * log1m(p); k ~ binomial(n, p);"
    assert read("real<lower=0, upper=1> p;", model).log_mass.status == "unreliable"


@pytest.mark.parametrize(
    ("model", "name", "blocks"),
    [
        ("s ~ normal(0, 1); target += target();", "target()", {}),
        ("target += -lambert_w0(s) - s;", "lambert_w0", {}),
        ("s ~ normal(0, 1); s ~ normal(y, 1);", "s | y", {}),
        ("s ~ wiener(1, 0.1, 0.5, 0);", "wiener", {}),
        ("s ~ normal(0, 1); s - m0 ~ normal(0, 1); y ~ normal(0, s);", "s - m0", {}),
        (
            "s ~ normal(0, 1); y ~ mine(s);",
            "mine_lpdf",
            {
                "functions": """real mine_lpdf(vector v, real w) {
                return normal_lpdf(v | 0, w) + cauchy_lpdf(w | 0, 1); }"""
            },
        ),
        (
            "s ~ normal(0, 1); target += sum(map_rect(part, [s]', {[s]'}, {{1.0}}, {{1}}));",
            "map_rect",
            {
                "functions": """vector part(vector a, vector b, data array[] real r, data array[] int i) {
                return [normal_lpdf(b[1] | 0, 1)]'; }"""
            },
        ),
    ],
)
def test_what_is_not_understood_is_named(read, model, name, blocks):
    assert name in read("real<lower=0> s;", model, **blocks).log_mass.reasons[0]


@pytest.mark.parametrize("node", ["Tilde", "Lower", "SReal", "Promotion", "Single", "modelblock"])
def test_an_unknown_node_of_the_tree_is_not_skipped(write, monkeypatch, node):
    program = write("real<lower=0> s; array[1] real<lower=0> t;", "s ~ normal(0, 1); t[1] ~ normal(0, 1);")
    stanc = parsing.run_stanc
    monkeypatch.setattr(
        parsing,
        "run_stanc",
        lambda *args: stanc(*args).replace(f"({node}", "(Novel").replace(f" {node})", " Novel)"),
    )
    (reason,) = audit(program, {}).log_mass.reasons
    assert "Novel" in reason or node in reason


@pytest.mark.parametrize(
    "prior",
    [
        "target += -0.5 * N * square(mu) + 0.5 * log(N) - 0.5 * log(2 * pi());",
        "target += 0.5 * log(N / (2 * pi())) - 0.5 * N * square(mu);",
        "target += -0.5 * N * square(mu); target += 0.5 * log(N); target += -0.5 * log(2 * pi());",
        "target += -0.5 * N * square(mu); target += 0.5 * log(N / (2 * pi()));",
        "target += -0.5 * N * square(mu) + 0.5 * log(N);",
    ],
)
def test_a_prior_that_uses_the_number_of_observations_is_normalised_once(read, prior):
    mass = read("real mu;", prior + "y ~ normal(mu, 1);").log_mass
    if "; target" in prior:  # a constant that stands alone may be the likelihood's
        assert mass.status == "unreliable"
    else:
        assert mass.status == "ok"
        assert mass.value == pytest.approx(0 if "pi()" in prior else 0.9189385, abs=1e-6)
