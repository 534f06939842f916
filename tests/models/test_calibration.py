"""A Model's draws and evidence against the truth. In full: benchmarks/model_calibration.py."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cogeval as ce
from benchmarks.model_calibration import evidence_errors, posterior_ranks, uniformity
from benchmarks.models import tree
from cogeval.evidence.numerical import Numerical
from cogeval.evidence.problem import Draws
from cogeval.priors import Beta, Gamma, Mixture, Normal


def smallest_p(seed=1):
    ranks, ok = posterior_ranks(tree(), 40, seed)
    assert ok > 0.9
    return uniformity(ranks)[["p", "p folded"]].min(axis=None)


def test_true_values_fall_evenly_among_the_draws():
    assert smallest_p() > 1e-4


def test_a_sampler_that_is_too_narrow_fails(monkeypatch):
    def narrow(self, draws, *, chains, seed):
        mode, rng = self.modes()[0], np.random.default_rng(seed)
        return Draws(mode.point + 0.4 * rng.standard_normal((chains, draws, self.dimension)) @ mode.factor.T)

    monkeypatch.setattr(Numerical, "sample", narrow)
    assert smallest_p() < 1e-4


def test_errors_of_the_evidence_are_calibrated():
    found = evidence_errors(tree(), people=2, estimates=40, seed=1)
    assert found["ok"] == found["error <= 0.01"] == 1
    assert 0.55 < found["rms z"] < 1.6


def counts(yes, total, people=2):
    """The same for each person, whose names give them different seeds."""
    rows = [
        {"participant": person, "task": x, "feature_x": x, "response": response, "count": count}
        for person in range(people)
        for x, k in enumerate(yes)
        for response, count in (("yes", k), ("no", total - k))
    ]
    return pd.DataFrame(rows)


def binary(priors, chance):
    def predict(trial, **values):
        yes = chance(trial.feature_x, *(values[name] for name in priors))
        return {"yes": yes, "no": 1 - yes}

    return ce.Model(priors, predict)


def log_binomial(chances, yes, total):
    return sum(k * np.log(p) + (total - k) * np.log1p(-p) for p, k in zip(chances, yes, strict=True))


def assert_right(model, data, log_ml, event, probability):
    found = ce.marginal_likelihood(model, data, seed=1, workers=1)
    assert np.all(found.status == "ok")
    assert np.all(np.abs(found.log_ml - log_ml) < 5 * found.error + 1e-3)
    fit = ce.fit(model, data, seed=1, workers=1)
    assert (fit.tidy()["status"] == "ok").all()
    assert fit.tidy("draws").eval(event).mean() == pytest.approx(probability, abs=0.04)


@pytest.mark.parametrize("total", [500, 100_000])
def test_the_ends_of_a_curved_ridge_are_covered(total):
    """Only a * b is identified, whose prior density is -log(a * b). The thinner ridge needs tempering."""
    c = np.linspace(0.05, 0.4, 20001)
    terms = log_binomial([c], [total // 5], total) + np.log(-np.log(c) * (c[1] - c[0]))
    model = binary({"a": Beta(1, 1), "b": Beta(1, 1)}, lambda x, a, b: a * b)
    data = counts([total // 5], total, people=1)
    assert_right(model, data, special.logsumexp(terms), "a > 0.9", np.log(0.9) / np.log(0.2))


def test_a_narrow_step_under_a_vague_prior_is_found():
    yes, cuts = [6, 7, 14, 13], np.array([-np.inf, 0, 1, 2, 3, np.inf])
    chances = np.where(np.arange(4)[:, None] > cuts[:-1], 0.7, 0.3)
    terms = log_binomial(chances, yes, 20) + np.log(np.diff(stats.norm.cdf(cuts, 0, 1000)))
    model = binary({"a": Normal(0, 1000)}, lambda x, a: np.where(x > a, 0.7, 0.3))
    assert_right(model, counts(yes, 20), special.logsumexp(terms), "1 < a < 2", special.softmax(terms)[2])


def test_a_peak_beside_the_plateau_of_two_vague_priors_is_found():
    prior, logs = stats.gamma(0.001, scale=1000), np.linspace(-20, 12, 801)
    x = np.r_[0, np.exp(logs)]
    weights = np.r_[prior.logcdf(x[1]), prior.logpdf(x[1:]) + logs + np.log(logs[1] - logs[0])]
    chances = special.expit([x[:, None] + 0 * x, x[:, None] * (1 + x)]).clip(max=1 - 1e-16)
    terms = log_binomial(chances, [55, 77], 100) + weights[:, None] + weights
    model = binary(dict.fromkeys("ab", Gamma(0.001, 0.001)), lambda x, a, b: special.expit(a + a * b * x))
    share = special.softmax(terms)[:, x > 0.05].sum()
    assert_right(model, counts([55, 77], 100, people=1), special.logsumexp(terms), "b > 0.05", share)


def test_a_point_mass_that_the_data_rule_out_only_costs_its_weight():
    model = binary({"a": Mixture([0.5, 1.0, Beta(1, 1)])}, lambda x, a: a)
    terms = np.array([30 * np.log(0.5), special.betaln(22, 10)]) - np.log(3)
    assert_right(
        model, counts([21], 30, people=1), special.logsumexp(terms), "a == 0.5", special.softmax(terms)[0]
    )
