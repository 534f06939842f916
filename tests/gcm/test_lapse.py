"""Lapses, against closed forms and quadrature."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cogeval as ce
from cogeval.core.errors import InputError
from cogeval.priors import Beta, Gamma, LogNormal, Mixture, Normal, Uniform


def binomial(errors, n=40):
    """With one exemplar a category at a distance of 1, an error has (1 - lapse) expit(-c) + lapse / 2."""
    rows = {"stimulus": [1, 2], "dim_1": [0, 1], "category": ["A", "B"]}
    return pd.DataFrame(rows | {"n_A": [n - errors, 0], "n_B": [errors, 0]})


def exact(errors, c, a, b, n=40):
    """The log marginal likelihood under a beta prior: a sum over how many errors and hits were guesses."""
    i, j = np.ogrid[: errors + 1, : n - errors + 1]
    ways = np.log(special.comb(n, errors) * special.comb(errors, i) * special.comb(n - errors, j))
    meant = (errors - i) * special.log_expit(-c) + (n - errors - j) * special.log_expit(c)
    guessed = special.betaln(a + i + j, b + n - i - j) - special.betaln(a, b) - (i + j) * math.log(2)
    return special.logsumexp(ways + meant + guessed)


@pytest.mark.parametrize("lapse", [-0.1, 1.1, Gamma(1, 20), Normal(0, 0.1, lower=0), Mixture([0, 2]), None])
def test_a_lapse_is_a_probability(lapse):
    with pytest.raises(InputError, match="lapse"):
        ce.GCM(lapse=lapse)


@pytest.mark.parametrize(("errors", "c"), [(0, 800), (1, 800), (9, 3)])
@pytest.mark.parametrize(
    ("method", "prior"),
    [("grid", x) for x in [(1, 9), (0.001, 1), (0.01, 0.01), (1, 1e7)]] + [("bridge", (1, 1e7))],
)
def test_marginal_likelihoods_however_small_the_lapse(method, errors, c, prior):
    found = ce.marginal_likelihood(ce.GCM(c=c, lapse=Beta(*prior)), binomial(errors), method=method, seed=1)
    assert found.status == "ok"
    assert found.log_ml == pytest.approx(exact(errors, c, *prior), abs=5 * found.error + 1e-6)


def test_a_point_mass_at_no_lapse():
    model = ce.GCM(c=3, lapse=Mixture([0, Beta(1, 4)]))
    parts = [stats.binom.logpmf(4, 40, special.expit(-3)), exact(4, 3, 1, 4)]
    found = ce.fit(model, binomial(4), seed=1)
    lapse = found.tidy("draws")["lapse"]
    assert np.mean(lapse == 0) == pytest.approx(special.softmax(parts)[0], abs=0.04)
    wrong = np.mean((1 - lapse) * special.expit(-3) + lapse / 2)
    assert found.predict(binomial(4))["estimate"].tolist() == pytest.approx(
        [1 - wrong, wrong, wrong, 1 - wrong]
    )

    def sequence(errors, n):
        both = np.logaddexp(stats.binom.logpmf(errors, n, special.expit(-3)), exact(errors, 3, 1, 4, n))
        return both - math.log(math.comb(n, errors))

    elpd = 40 * sequence(4, 40) - 4 * sequence(3, 39) - 36 * sequence(4, 39)
    assert found.loo()["elpd"][0] == pytest.approx(elpd, abs=0.15)


@pytest.mark.parametrize(("errors", "parts"), [(95, 4), (20, 2)])
def test_guessing_plateaus_are_dropped_only_where_they_have_no_mass(errors, parts):
    model = ce.GCM(c=Gamma(0.001, 0.001), lapse=Mixture([0.2, 0.5]))
    data = binomial(errors, 200)
    data.loc[1, ["n_A", "n_B"]] = errors, 200 - errors
    assert len(model.apply(data, "GCM", 0, 0.01).cases[0].targets) == parts
    edges = np.append(0, np.geomspace(1e-9, 1e5, 20000))
    chance = np.array([[0.8], [0.5]]) * special.expit(-(edges[1:] + edges[:-1]) / 2) + [[0.1], [0.25]]
    masses = np.diff(stats.gamma.cdf(edges, 0.001, scale=1000))
    truth = math.log((stats.binom.pmf(errors, 200, chance) ** 2).mean(axis=0) @ masses)
    assert ce.marginal_likelihood(model, data, method="grid").log_ml == pytest.approx(truth, abs=1e-4)


def test_no_lapse_is_nested_on_the_edge():
    found = ce.fit({"lapse": ce.GCM(c=3, lapse=Uniform()), "none": ce.GCM(c=3)}, binomial(8), method="mle")
    meant = special.expit(-3)
    assert found.tidy()["estimate"][0] == pytest.approx((0.2 - meant) / (0.5 - meant), abs=1e-4)
    (test,) = found.tidy("likelihood_ratios").itertuples()
    assert test.statistic == pytest.approx(2 * np.diff(stats.binom.logpmf(8, 40, [meant, 0.2]))[0])
    assert test.df == 1 and "bound" in test.reason


def test_the_ideal_learner_has_no_lapse(frame):
    first, second = (ce.GCM(attention=ce.OptimalAttention(9), lapse=x).prior(frame) for x in (0, 0.6))
    pd.testing.assert_frame_equal(first, second)


def test_sensitivity_to_the_lapse():
    rivals = {"lapse": ce.GCM(c=3, lapse=Beta(1, 1)), "none": ce.GCM(c=3)}
    found = ce.sensitivity(rivals, binomial(6), "lapse.b", [2, 20], seed=1).tidy()
    none = stats.binom.logpmf(6, 40, special.expit(-3))
    assert found["log_bf"].abs().tolist() == pytest.approx(
        [exact(6, 3, 1, b) - none for b in (2, 20)], abs=1e-4
    )


def test_people_have_lapses_of_their_own():
    model = ce.GCM(c=50, lapse=Beta(2, 6), people="hierarchical", spread=Normal(1, 0.2, lower=0))
    data = ce.simulate(model, binomial(0), trials=1000, participants=6, seed=1)
    counts = data.samples[0].counts
    rates = (counts[:, 0, 1] + counts[:, 1, 0]) / 1000
    truth = data.tidy("true_parameters")
    fitted = ce.fit(model, data, draws=300, chains=2, seed=1, workers=1).tidy()
    own = fitted.dropna(subset="participant")
    assert own["estimate"].tolist() == pytest.approx(rates, abs=0.02)
    assert truth.dropna(subset="participant").query("parameter == 'lapse'")[
        "value"
    ].tolist() == pytest.approx(rates, abs=0.08)
    assert "spread_lapse" in set(fitted["parameter"])


def test_a_lapse_is_recovered():
    rivals = {"lapse": ce.GCM(c=9, lapse=Uniform(0.3, 0.6)), "none": ce.GCM(c=LogNormal(2, 0.1))}
    table = ce.model_recovery(rivals, binomial(0), trials=100, simulations=3, seed=1, workers=1).tidy()
    assert table.query("model == true_model")["estimate"].tolist() == [1, 1]


@pytest.mark.parametrize("folder", ["posterior", "maximum_likelihood"])
def test_fits_stored_without_a_lapse(data_dir, folder):
    found = ce.read_results(data_dir / "format-1" / folder)
    assert "lapse" not in found.values()
    assert found.predict(found.tidy("stimuli"))["estimate"].tolist() == pytest.approx(
        found.tidy("predictions")["estimate"].tolist()
    )
    if folder == "posterior":
        assert found.loo()["elpd"].tolist() == pytest.approx(found.tidy("loo")["elpd"].tolist())
