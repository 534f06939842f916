"""Data from a program's `<observed>_rep`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cogeval as ce
from cogeval.stan.audit.parsing import read_tree
from cogeval.stan.audit.replicates import dependence
from tests.stan.normal_mean import PERSON, SETTINGS, SHAPES, log_ml, one, shapes
from tests.stan.test_people import LEARNER

DESIGN = {"N": 4, **SETTINGS}


def drawn(result, variable="y"):
    table = result.tidy()
    return table.loc[table["variable"] == variable, "value"].to_numpy()


def test_values_follow_the_normalised_prior_and_people_are_independent():
    result = ce.simulate(PERSON, DESIGN | {"least": 0}, participants=500)
    truth = result.tidy("true_parameters")["value"].to_numpy()
    assert stats.kstest(truth, "halfnorm").pvalue > 1e-5
    assert stats.kstest((drawn(result).reshape(500, 4) - truth[:, None]).ravel(), "norm").pvalue > 1e-5


def test_seeds_and_ignored_observations():
    designs = [DESIGN, DESIGN | {"y": [9, 9, 9, 9]}, DESIGN | {"y": [None]}]
    first, *others = (drawn(ce.simulate(PERSON, design, seed=1)) for design in designs)
    assert all(np.array_equal(first, other) for other in others)
    fixed = [drawn(ce.simulate(PERSON, [DESIGN] * 2, parameters={"mu": 1}, seed=seed)) for seed in (1, 2)]
    assert len(np.unique(fixed)) == 16


def test_simulated_data_serve_as_data_after_export(tmp_path):
    made = ce.simulate(PERSON, {"few": DESIGN | {"N": 1}, "more": DESIGN})
    result = ce.read_results(ce.write_results(made, tmp_path))
    pd.testing.assert_frame_equal(result.tidy(), made.tidy())
    found = ce.marginal_likelihood(PERSON, result)
    assert found.tidy()["participant"].tolist() == ["few", "more"]
    np.testing.assert_allclose(found.log_ml, list(map(log_ml, np.split(drawn(made), [1]))), atol=0.02)


def test_matrices_and_counts_come_back_in_their_places():
    theta = [10, 20, 30, 40, 50, 60]
    result = ce.simulate(
        SHAPES, {"total": 900, "tilt": 0, "nested": 0}, parameters={"theta": theta, "value": 2}
    )
    assert drawn(result, "counts").sum() == 900
    np.testing.assert_allclose(drawn(result, "z"), theta, atol=5)
    estimates = ce.fit(SHAPES, result, draws=100).tidy().set_index("parameter")["estimate"]
    assert set(result.tidy("true_parameters")["parameter"]) == set(estimates.index)
    assert estimates["theta[1,3]"] == pytest.approx(drawn(result, "z")[2] / 2, abs=0.3)


@pytest.mark.parametrize(
    ("program", "design", "parameters", "message"),
    [
        (PERSON, DESIGN | {"prior_scale": np.inf}, None, "improper"),
        (PERSON, DESIGN | {"least": 0}, {"mu": -1}, "within its prior's range"),
        (PERSON, SETTINGS, None, "size and bounds of `y`"),
        (SHAPES, shapes(nested=1), {"value": 1}, "ties them together"),
        (SHAPES, shapes(), {"p": [0.5, 0.5, 0.5]}, "not a valid simplex"),
        (LEARNER, {"N": 1, "block": 1, "outcome": 1}, None, "`choice_rep` depends on the observed `choice`"),
    ],
)
def test_refusals(program, design, parameters, message):
    with pytest.raises(ce.CogevalError, match=message):
        ce.simulate(program, design, parameters=parameters)


def test_a_flat_prior_with_true_values():
    result = ce.simulate(PERSON, one([0] * 4, prior_scale=np.inf), parameters={"mu": 100})
    np.testing.assert_allclose(drawn(result), 100, atol=6)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("m ~ normal(0, 1); y ~ normal(m, 1); z ~ normal(m, 1);", "has no `z_rep`"),
        ("m ~ normal(mean(y), 1); y ~ normal(m, 1);", "prior on `m` depends on the observations"),
    ],
)
def test_programs_that_give_no_whole_new_data_set(model, message):
    code = f"""data {{ vector[2] y; real z; }} parameters {{ real m; }} model {{ {model} }}
        generated quantities {{ array[2] real y_rep = normal_rng([m, m], 1); }}"""
    with pytest.raises(ce.CogevalError, match=message):
        ce.simulate(code, {"z": 1})


def test_dependence_on_the_observations(tmp_path):
    (path := tmp_path / "flows.stan").write_text("""
        functions { real twice(real x) { return 2 * x; } }
        data { array[3] int y; }
        transformed data { int total = sum(y); }
        parameters { real m; real<upper=min(y)> t; }
        transformed parameters { real shifted = m + twice(y[1]); }
        generated quantities {
          real by_data = total; real by_parameter = shifted; real by_bound = t; real by_index = [m, m][y[1]];
          real by_test = 0; real by_break = 0; real by_loop = 0; real by_early_exit = 0; real q = y[1];
          array[size(y)] real by_place;
          by_place[y[1]] = m;
          if (y[1]) by_test = 1;
          for (n in 1:3) { by_break += 1; if (y[n]) break; }
          for (n in 1:3) { by_early_exit = y[n]; if (m > 0) break; by_early_exit = 0; }
          { real lagged = 0; for (n in 1:3) { by_loop = lagged; lagged = y[n]; } }
          q = twice(m);
          array[size(y)] real fresh;
          for (n in 1:num_elements(y)) fresh[n] = normal_rng(q, 1);
        }""")
    reached = dependence(read_tree(path), {"y"})
    assert not reached["fresh"]
    assert all(reached[name] == {"y"} for name in reached if name.startswith("by_"))


def test_model_recovery_keeps_each_rivals_own_prior():
    rivals = {
        "Null": (PERSON, DESIGN | {"prior_scale": 0}),
        "Effect": (PERSON, DESIGN | {"prior_scale": 100}),
    }
    found = ce.model_recovery(rivals, None, simulations=6).tidy().set_index(["true_model", "model"])
    assert found.at[("Null", "Null"), "estimate"] > 0.5
    assert found.at[("Effect", "Effect"), "estimate"] > 0.5


def test_parameter_recovery():
    found = ce.parameter_recovery(PERSON, DESIGN | {"N": 400}, participants=8, simulations=1, method="mle")
    assert found.tidy()["parameter"].tolist() == ["mu[1]"]
    assert found.tidy()["rmse"][0] < 0.12


@pytest.mark.parametrize(
    ("parameters", "model", "drawn"),
    [
        ("real<lower=0> a; real b;", "target += -log(a); b ~ normal(0, 1);", [False, True]),
        # Flat on a triangle, where `a` is not uniform.
        ("real<lower=0, upper=1> a; real<lower=0, upper=1 - a> b;", "", [False, False]),
        ("real a; real b;", "a ~ normal(0, 1); b ~ normal(a, 1);", [True, True]),
    ],
)
def test_only_a_normalised_prior_has_draws(parameters, model, drawn):
    (case,) = ce.StanModel(f"parameters {{ {parameters} }} model {{ {model} }}").apply({}, "m", 1, 0.01).cases
    assert [bool(case.lenient[0].marginal([k])) for k in (0, 1)] == drawn
