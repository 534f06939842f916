"""Sensitivity, simulation, recovery, and simulation-based calibration."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cogeval as ce
from benchmarks.gcm_calibration import posterior_ranks, uniformity
from cogeval.core.errors import InputError
from cogeval.priors import Beta, Gamma, LogNormal, Mixture, Ordered, Uniform
from cogeval.workflow.recovery_tables import calibration_test


def log_bf(first, second, data):
    return ce.bayes_factor(*(ce.marginal_likelihood(m, data, method="grid") for m in (first, second))).log_bf


def test_sensitivity_changes_a_shared_prior_in_both_models(frame):
    def pair(upper):
        return {"equal": ce.GCM(c=Uniform(0, upper), attention=0.5), "free": ce.GCM(c=Uniform(0, upper))}

    curve = ce.sensitivity(pair(5), frame, "c.upper", [1, 20], workers=1).tidy()
    assert curve["log_bf"].tolist() == pytest.approx(
        [log_bf(*reversed(pair(x).values()), frame) for x in (1, 20)]
    )


def test_sensitivity_reaches_defaults_components_and_single_models(frame):
    models = {"a": ce.GCM(), "b": ce.GCM(attention=Mixture([Beta(1, 1), Beta(1, 1)]))}
    for setting, value in (("b.c.sigma", 1), ("attention.2.a", 1), ("b.attention", Beta(1, 1))):
        curve = ce.sensitivity(models, frame, setting, [value, 0.3], workers=1).tidy()
        assert abs(curve["log_bf"][0]) < 1e-6 < abs(curve["log_bf"][1])
    with pytest.raises(InputError, match=r"c\.sigma"):
        ce.sensitivity(models, frame, "c.width", [1])


def test_simulated_responses_follow_the_model():
    design = pd.DataFrame({"stimulus": [1, 2, 3], "dim_1": [0, 1, 0.25], "category": ["A", "B", None]})
    data = ce.simulate(ce.GCM(c=2, bias=0.25), design, trials=[10**6, 0, 10**6], seed=1)
    assert data.name.startswith("simulated")
    expected = special.expit(np.array([2, 0, 1]) - np.log(3)) * [1, 0, 1]
    assert (data.tidy()["n_A"] / 10**6).tolist() == pytest.approx(expected, abs=0.002)
    with pytest.raises(InputError, match="trials"):
        ce.simulate(ce.GCM(), design)


def truths(model, design, people=2000):
    drawn = ce.simulate(model, design, trials=1, participants=people, seed=1).tidy("true_parameters")
    return drawn.pivot(index="participant", columns="parameter", values="value")


def test_simulated_parameters_follow_the_priors(frame):
    drawn = truths(ce.GCM(c=Gamma(2, 1), attention=Ordered([2, 1]), bias=Beta(2, 5)), frame)
    for name, law in (("c", stats.gamma(2)), ("w_1", stats.uniform(0, 0.5)), ("b_A", stats.beta(2, 5))):
        assert stats.kstest(drawn[name], law.cdf).pvalue > 0.001
    own = truths(ce.GCM(people="hierarchical", spread=0.3), frame)
    assert np.log(own["c"]).std() == pytest.approx(0.3, abs=0.02)
    assert special.logit(own["w_1"]).std() == pytest.approx(0.3, abs=0.02)


def test_simulation_keeps_the_shape_of_the_design(kruschke):
    first, second = (ce.simulate(ce.GCM(people="pooled"), kruschke, seed=4) for _ in range(2))
    assert first.samples[0].counts.sum(axis=2).tolist() == [[8] * 8] * 40
    assert first.samples[0].observations == second.samples[0].observations != kruschke.samples[0].observations


def test_bayes_factors_are_calibrated(frame):
    models = {"GCM": ce.GCM(), "GCM_opt": ce.GCM(attention=ce.OptimalAttention(20))}
    found = ce.model_recovery(models, frame, trials=20, simulations=60, seed=1, workers=1)
    assert found.tidy("calibration")["p_value"].min() > 0.01
    shares = found.tidy().set_index(["true_model", "model"])["estimate"]
    assert shares.groupby("true_model").sum().tolist() == pytest.approx([1, 1])
    # The winner is the true model as often as its own probability says.
    promised = found.tidy("simulations").groupby(["true_model", "simulation"])["probability"].max().mean()
    hits = (shares["GCM", "GCM"] + shares["GCM_opt", "GCM_opt"]) / 2
    assert hits == pytest.approx(promised, abs=3 * np.sqrt(promised * (1 - promised) / 120))


def test_the_calibration_test_sees_wrong_probabilities():
    rng = np.random.default_rng(1)
    odds = rng.normal(0, 1.5, 400)
    true = rng.random(400) < special.expit(odds)
    assert calibration_test(special.expit(odds), true, rng) > 0.01
    assert calibration_test(special.expit(2 * odds), true, rng) < 0.01
    assert calibration_test(special.expit(odds + np.log(2)), true, rng) < 0.01


def test_the_posterior_is_calibrated(frame):
    model = ce.GCM(attention=ce.OptimalAttention(5), gamma=LogNormal(0, 0.4))
    ranks = pd.DataFrame([posterior_ranks(model, frame, None, seed) for seed in range(40)])
    assert uniformity(ranks).min() > 0.003
    assert uniformity(ranks**2).min() < 0.003  # which a biased posterior fails
