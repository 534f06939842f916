"""The ranges of arguments that the audit knows, against what Stan rejects."""

import numpy as np
import pytest

from cogeval.stan.audit import audit
from cogeval.stan.audit.requirements import ARGUMENTS, DOMAINS
from cogeval.stan.density import Operation, serve

SIMPLEX, MATRIX = "[u[1], 1 - u[1]]'", "[[1, u[1]], [u[1], 1]]"
VECTOR, UNIT, DESIGN = "[0.3, 0.7]'", "identity_matrix(2)", "[[1.0]]"
CALLS = {
    "binomial": "binomial_lpmf(1 | 3, u[1])",
    "beta_binomial": "beta_binomial_lpmf(1 | 3, u[1], u[2])",
    "categorical": f"categorical_lpmf(1 | {SIMPLEX})",
    "multinomial": f"multinomial_lpmf({{1, 2}} | {SIMPLEX})",
    "dirichlet": f"dirichlet_lpdf({VECTOR} | u[1:2])",
    "dirichlet_multinomial": "dirichlet_multinomial_lpmf({1, 2} | u[1:2])",
    "lkj_corr": f"lkj_corr_lpdf({UNIT} | u[1])",
    "lkj_corr_cholesky": f"lkj_corr_cholesky_lpdf({UNIT} | u[1])",
    "lkj_cov": f"lkj_cov_lpdf({UNIT} | u[1:2], u[2:3], u[4])",
    "normal_id_glm": f"normal_id_glm_lpdf(0.5 | {DESIGN}, u[1], u[2:2], u[3])",
    "neg_binomial_2_log_glm": f"neg_binomial_2_log_glm_lpmf(1 | {DESIGN}, u[1], u[2:2], u[3])",
    "ordered_logistic": "ordered_logistic_lpmf(1 | u[1], u[2:4])",
    "ordered_probit": "ordered_probit_lpmf(1 | u[1], u[2:4])",
    "ordered_logistic_glm": f"ordered_logistic_glm_lpmf(1 | {DESIGN}, u[1:1], u[2:4])",
    "multi_normal": f"multi_normal_lpdf({VECTOR} | u[2:3], {MATRIX})",
    "multi_normal_prec": f"multi_normal_prec_lpdf({VECTOR} | u[2:3], {MATRIX})",
    "multi_student_t": f"multi_student_t_lpdf({VECTOR} | u[4], u[2:3], {MATRIX})",
    "wishart": f"wishart_lpdf({UNIT} | 3, {MATRIX})",
    "inv_wishart": f"inv_wishart_lpdf({UNIT} | 3, {MATRIX})",
    "wiener": "wiener_lpdf(99 | u[1], u[2], u[3], u[4])",
    "skew_normal": "skew_normal_lpdf(0.5 | u[1], u[2], u[3])",
    "pareto": "pareto_lpdf(99 | u[1], u[2])",
    "pareto_type_2": "pareto_type_2_lpdf(99 | u[1], u[2], u[3])",
    "Pow": "u[1] ^ u[2]",
    "EltPow": "sum(u[1:1] .^ 0.5)",
    "pow": "pow(u[1], u[2])",
    "log_mix": "log_mix(u[1], u[2], u[3])",
    "log_diff_exp": "log_diff_exp(u[1], u[2])",
    "cholesky_decompose": f"sum(cholesky_decompose({MATRIX}))",
    "inverse_spd": f"sum(inverse_spd({MATRIX}))",
    "log_determinant_spd": f"log_determinant_spd({MATRIX})",
    "mdivide_left_spd": f"sum(mdivide_left_spd({MATRIX}, {VECTOR}))",
}
COUNTS = ("bernoulli", "poisson", "yule_simon", "neg_binomial", "beta_neg_binomial")
for name, kinds in ARGUMENTS.items():
    start = "lpmf(1" if name.startswith(COUNTS) else "lpdf(0.5"
    arguments = ", ".join(f"u[{k + 1}]" for k in range(len(kinds) + (kinds == "<")))
    CALLS.setdefault(name, f"{name}_{start} | {arguments})")
for name in DOMAINS:
    CALLS.setdefault(name, f"{name}(u[1])")


@pytest.fixture(scope="module")
def stan(tmp_path_factory):
    """One program for all the calls, which a parameter picks from."""
    path = tmp_path_factory.mktemp("ranges") / "ranges.stan"
    branches = " ".join(f"if (pick == {k}) value = {call};" for k, call in enumerate(CALLS.values()))
    path.write_text(
        f"parameters {{ real pick; vector[4] u; }} generated quantities {{ real value; {branches} }}"
    )
    with serve(path, {}, 1) as server:
        yield server


@pytest.mark.parametrize("name", CALLS)
def test_the_audit_rejects_what_stan_rejects(write, stan, name):
    program = write("vector[4] u;", f"u ~ normal(0.5, 1); 0 ~ normal({CALLS[name]}, 1);")
    prior = audit(program, {}, tolerance=1).prior
    batch = prior.sampler.draw(np.random.default_rng(1).standard_normal((400, 4)))
    rows = np.column_stack([np.full(400, list(CALLS).index(name)), prior.rows(batch, 400)])
    rejected = np.isnan(stan.call(Operation.GENERATED, rows)[:, -1])
    assert rejected.any()
    assert np.array_equal(prior.constraints.prior.depth(batch) > 0, rejected)
