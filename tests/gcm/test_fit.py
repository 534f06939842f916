"""Posteriors and maximum likelihood against published values and direct computation."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cogeval as ce
from cogeval.core.errors import InputError
from cogeval.priors import Beta, Dirichlet, Gamma, LogNormal, Mixture, Uniform

# w, c, b_A and -log L; then w, c and b_A as in Nosofsky (1989), Table 5.
NOSOFSKY = {
    "size": (0.103, 1.602, 0.500, 40.77, 0.10, 1.60, 0.50),
    "angle": (0.982, 3.201, 0.428, 44.26, 0.98, 3.20, 0.43),
    "diagonal": (0.807, 2.422, 0.485, 48.28, 0.81, 2.42, 0.49),
    "criss-cross": (0.813, 1.663, 0.448, 47.67, 0.80, 1.62, 0.45),
}


@pytest.fixture(scope="module")
def maxima():
    models = {"biased": ce.GCM(r=2, p=2, bias=Dirichlet()), "plain": ce.GCM(r=2, p=2)}
    return ce.fit(models, ce.datasets.nosofsky1989(), method="mle", seed=1, workers=1)


@pytest.mark.parametrize("condition", NOSOFSKY)
def test_nosofskys_estimates(maxima, condition):
    found = maxima.tidy().set_index(["model", "condition", "parameter"])["estimate"].sort_index()
    estimates = found["biased", condition][["w_1", "c", "b_A"]].tolist()
    row = maxima.tidy("criteria").set_index(["model", "condition"]).loc["biased", condition]
    assert estimates == pytest.approx(NOSOFSKY[condition][:3], abs=6e-4)
    assert estimates == pytest.approx(
        NOSOFSKY[condition][4:], abs=0.05 if condition == "criss-cross" else 0.006
    )
    assert -row["log_likelihood"] == pytest.approx(NOSOFSKY[condition][3], abs=0.006)
    assert row["aic"] == pytest.approx(6 - 2 * row["log_likelihood"])
    assert row["bic"] == pytest.approx(3 * np.log(row["n_trials"]) - 2 * row["log_likelihood"])


def test_an_estimate_on_a_bound_has_no_standard_error(maxima):
    rows = maxima.tidy().query("model == 'plain' and condition == 'angle'").set_index("parameter")
    assert rows["status"].to_dict() == {"c": "ok", "w_1": "unreliable", "w_2": "unreliable"}
    assert rows["error"].isna().tolist() == [False, True, True]


def test_rocks_estimates_and_their_likelihood_ratio(igneous):
    models = {"fixed": ce.GCM(attention=1 / 8), "free": ce.GCM(attention="equal", gamma=LogNormal())}
    found = ce.fit(
        models | {"other": ce.GCM(c=1, attention="equal", prototype=True)}, igneous, method="mle", seed=1
    )
    assert found.tidy()["estimate"].tolist() == pytest.approx([3.4272, 0.9586, 4.015], abs=4e-4)
    assert found.tidy("criteria")["log_likelihood"][:2].tolist() == pytest.approx(
        [-1582.361, -1508.339], abs=1e-3
    )
    (test,) = found.tidy("likelihood_ratios").itertuples()
    assert (test.model, test.baseline, test.df) == ("free", "fixed", 1)
    assert test.p_value == pytest.approx(stats.chi2.sf(2 * (1582.361 - 1508.339), 1), rel=0.01)


# With one exemplar a category, a distance of 1 and no bias, the GCM is a binomial with logit c.
LOGIT = pd.DataFrame(
    {"stimulus": [1, 2], "dim_1": [0, 1], "category": ["A", "B"], "n_A": [31, 7], "n_B": [9, 33]}
)


def test_the_standard_error_of_a_logit():
    (row,) = ce.fit(ce.GCM(), LOGIT, method="mle", seed=1).tidy().itertuples()
    assert (row.estimate, row.error) == pytest.approx((np.log(4), np.sqrt(1 / 64 + 1 / 16)), rel=1e-4)


def test_parameters_that_cannot_be_told_apart_count_once(frame):
    models = {"gamma": ce.GCM(prototype=True, gamma=LogNormal()), "plain": ce.GCM(prototype=True)}
    found = ce.fit(models, frame, method="mle", seed=1)
    assert found.tidy("criteria")["n_parameters"].tolist() == [2, 2]
    assert np.ptp(found.tidy("criteria")["aic"]) < 1e-5
    assert "likelihood_ratios" not in found.tables
    assert ce.fit(ce.GCM(r=Uniform(1, 2)), LOGIT, method="mle").tidy("criteria")["n_parameters"][0] == 1


def test_a_test_on_the_edge_is_marked(frame):
    found = ce.fit({"free": ce.GCM(), "one": ce.GCM(attention=1)}, frame, method="mle", seed=1)
    assert found.tidy("likelihood_ratios")["status"].tolist() == ["unreliable"]


@pytest.mark.parametrize("model", [ce.GCM(attention=ce.OptimalAttention(3)), ce.GCM(people="hierarchical")])
def test_maximum_likelihood_refuses_what_it_would_ignore(frame, model):
    with pytest.raises(InputError, match="bayes"):
        ce.fit(model, frame, method="mle")


@pytest.fixture(scope="module")
def logit_fit():
    return ce.fit(ce.GCM(c=Uniform(0, 5)), LOGIT, seed=1)


def test_posterior_predictions_and_loo_against_quadrature(logit_fit):
    c = np.linspace(0, 5, 5001)
    right = special.expit(c)

    def mass(hits, misses):
        return right**hits * (1 - right) ** misses

    posterior = mass(64, 16) / mass(64, 16).sum()
    (row,) = logit_fit.tidy().itertuples()
    assert row.estimate == pytest.approx(posterior @ c, abs=4 * row.error / row.ess**0.5)
    assert row.error == pytest.approx(np.sqrt(posterior @ c**2 - (posterior @ c) ** 2), rel=0.07)
    exact = sum(
        n * np.log(mass(64, 16).sum() / mass(*rest).sum()) for n, rest in ((64, (63, 16)), (16, (64, 15)))
    )
    assert logit_fit.loo()["elpd"][0] == pytest.approx(exact, abs=0.15)
    new = logit_fit.predict(pd.DataFrame({"stimulus": ["middle", "near"], "dim_1": [0.5, 0.25]}))
    expected = [0.5, posterior @ special.expit(c / 2)]
    assert new.query("category == 'A'")["estimate"].tolist() == pytest.approx(expected, abs=0.004)


def test_draws_are_arviz_data(logit_fit):
    tree = logit_fit.to_arviz()
    c = tree["posterior"]["c"]
    assert dict(c.sizes) == {"chain": 4, "draw": 1000}
    assert float(c.mean()) == pytest.approx(logit_fit.tidy()["estimate"][0])
    first = tree["log_likelihood"]["counts"].sel(stimulus="1")
    np.testing.assert_allclose(first, stats.binom.logpmf(31, 40, special.expit(c)))


def test_loo_differences_are_paired():
    table = ce.fit({"steep": ce.GCM(c=1.4), "flat": ce.GCM(c=0.5)}, LOGIT, seed=1).tidy("loo")
    gains = np.repeat([special.log_expit(s * 0.5) - special.log_expit(s * 1.4) for s in (1, -1)], [64, 16])
    assert table["difference"].tolist() == pytest.approx([0, gains.sum()])
    assert table["difference_error"].tolist() == pytest.approx([0, gains.std(ddof=1) * 80**0.5])


def test_checks_tell_a_fitting_model_from_a_failing_one(logit_fit):
    assert logit_fit.tidy("checks")["p_value"][0] > 0.2
    assert ce.fit(ce.GCM(c=0.1), LOGIT, seed=1).tidy("checks")["p_value"][0] < 0.001


def test_a_fit_read_back_still_predicts(logit_fit, tmp_path):
    ce.write_results(logit_fit, tmp_path)
    pd.testing.assert_frame_equal(ce.read_results(tmp_path).predict(LOGIT), logit_fit.predict(LOGIT))


def test_parts_of_a_posterior_have_their_shares(frame):
    evidence = [
        ce.marginal_likelihood(ce.GCM(attention=w), frame, method="grid").log_ml for w in (0.5, Beta(30, 2))
    ]
    draws = ce.fit(ce.GCM(attention=Mixture([0.5, Beta(30, 2)])), frame, seed=1).tidy("draws")
    assert np.mean(draws["w_1"] == 0.5) == pytest.approx(special.softmax(evidence)[0], abs=0.03)
    guessing = ce.fit(ce.GCM(c=Gamma(0.001, 0.001)), frame.assign(n_A=5, n_B=5), seed=1)
    assert np.mean(guessing.tidy("draws")["c"] < 1e-4) > 0.98


def test_c_is_reported_in_the_units_of_the_data(frame):
    larger = frame.assign(dim_1=10 * frame["dim_1"], dim_2=10 * frame["dim_2"])
    small, large = (
        ce.fit(ce.GCM(p=2), x, method="mle", seed=1).tidy()["estimate"][0] for x in (frame, larger)
    )
    assert small == pytest.approx(100 * large, rel=1e-3)


def test_a_hierarchy_shrinks_people_towards_their_group(kruschke):
    few = kruschke.select(participant=list(range(1, 7)))
    models = {
        people: ce.GCM(c=LogNormal(0, 2), attention=0.5, people=people)
        for people in ("separate", "hierarchical")
    }
    found = ce.fit(models, few, draws=300, chains=2, seed=1, workers=1)
    own = found.tidy().dropna(subset="participant").groupby("model")["estimate"]
    assert own.size().tolist() == [6, 6]
    assert own.std()["hierarchical"] < own.std()["separate"]
    posterior = found.to_arviz("hierarchical")["posterior"]
    assert (posterior["c"].shape, posterior["group_c"].shape) == ((2, 300, 6), (2, 300))
    assert len(found.loo("stimulus")) == 12


def test_the_usual_analysis(frame):
    from cogeval.api.gcm import analyse

    found = analyse(frame, presentations=10, seed=1, workers=1)
    assert found.tidy()["model"].tolist() == ["GCM", "prototype", "GCM_equal", "GCM_opt"]
    regions = found.tidy("regions")
    assert set(regions.query("x < 0.3")["category"]) == {"A"}
    assert set(regions.query("x > 1.7")["category"]) == {"B"}
