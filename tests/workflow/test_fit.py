"""`fit` and `sensitivity` on a `Model`, against closed forms."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import cogeval as ce
from cogeval.priors import Beta, Mixture, Uniform
from tests.models.learning import PRIORS, bandit, learner

pytestmark = pytest.mark.usefixtures("seeded")

COIN = pd.DataFrame({"task": "coin", "response": ["yes", "no"], "count": [12, 28]})


def coin(p):
    return {"yes": p, "no": 1 - p}


def test_a_conjugate_posterior_with_its_loo_and_predictions():
    found = ce.fit({"free": ce.Model({"p": Beta(2, 2)}, coin), "fair": ce.Model({"p": 0.5}, coin)}, COIN)
    row, exact = found.tidy().iloc[0], stats.beta(14, 30)
    assert row["status"] == "ok" and row["ess"] > 1000
    assert [row["estimate"], row["error"]] == pytest.approx([exact.mean(), exact.std()], abs=0.01)
    assert [row["conf_low"], row["conf_high"]] == pytest.approx(exact.interval(0.95), abs=0.025)
    loo, elpd = found.loo().set_index("model"), 12 * math.log(13 / 43) + 28 * math.log(29 / 43)
    assert loo["elpd"].tolist() == pytest.approx([elpd, 40 * math.log(0.5)], abs=0.2)
    assert loo["difference"]["fair"] == pytest.approx(40 * math.log(0.5) - elpd, abs=0.2)
    yes = found.tidy("predictions").query("model == 'free' and response == 'yes'").iloc[0]
    assert [40 * yes["conf_low"], 40 * yes["conf_high"]] == pytest.approx(
        stats.betabinom(40, 14, 30).interval(0.95), abs=2
    )
    checks = found.tidy("checks").set_index("model")["p_value"]
    assert checks["fair"] < 0.05 < checks["free"]
    assert found.to_arviz("free")["posterior"]["p"].shape == (4, 1000)


def test_a_point_mass_gets_its_posterior_probability():
    draws = ce.fit(ce.Model({"p": Mixture([0.5, Uniform()])}, coin), COIN).tidy("draws")
    assert (draws["p"] == 0.5).mean() == pytest.approx(
        special.expit(40 * math.log(0.5) - special.betaln(13, 29)), abs=0.03
    )


def test_loo_leaves_out_a_learners_whole_blocks():
    rows = bandit(people=8, longest=4)
    models = {
        "learner": learner(people="pooled"),
        "guess": ce.Model({}, lambda: [1 / 3] * 3, people="pooled"),
    }
    found = ce.fit(models, rows)
    assert found.loo()["unit"].tolist() == ["block", "block"] and found.loo()["difference"].notna().all()

    def evidence(part):
        return ce.marginal_likelihood(models["learner"], part, method="grid").log_ml

    # A block's predictive density is the ratio of two marginal likelihoods.
    exact = evidence(rows) - evidence(rows.query("participant != 2 or block != 1"))
    assert found.tidy("pointwise").query("model == 'learner'")["elpd"].iloc[5] == pytest.approx(
        exact, abs=0.05
    )


def test_a_learner_without_blocks_has_loo_only_over_people():
    found = ce.fit(
        {"each": learner(restart=None), "all": learner(restart=None, people="pooled")}, bandit(), draws=200
    ).loo()
    assert found["unit"].tolist() == ["participant"] * 4
    assert (found["status"] == "not applicable").tolist() == [True] * 3 + [False]


def test_a_check_shows_repetitions_that_the_model_lacks():
    rows = bandit(people=1, longest=40).assign(options="a|b", outcome=0)
    rows["response"] = np.where(rows["trial"] // 8 % 2, "a", "b")
    checks = ce.fit(learner(restart=None), rows, draws=200).tidy("checks").set_index("statistic")
    assert checks.loc["repetitions", "replicated"] == pytest.approx(0.5, abs=0.02)
    assert checks.loc["repetitions", "p_value"] < 0.01


def test_maximum_likelihood_with_its_profile_and_test():
    models = {
        "free": ce.Model({"p": Beta(9, 1), "idle": Uniform()}, coin),
        "fair": ce.Model({"p": 0.5, "idle": 0.5}, coin),
    }
    found = ce.fit(models, COIN, method="mle")

    def drop(p):
        return 12 * math.log(0.3 / p) + 28 * math.log(0.7 / (1 - p))

    ends = [optimize.brentq(lambda p: drop(p) - 1.92073, 0.3, far) for far in (0.01, 0.99)]
    row, idle = found.tidy().iloc[0], found.tidy().iloc[1]
    assert row[["estimate", "error", "conf_low", "conf_high"]].tolist() == pytest.approx(
        [0.3, math.sqrt(0.21 / 40), *ends], abs=5e-4
    )
    assert idle[["conf_low", "conf_high", "status"]].tolist() == [0, 1, "unreliable"]
    test = found.tidy("likelihood_ratios").iloc[0]
    assert [test["statistic"], test["df"]] == pytest.approx([2 * drop(0.5), 1], abs=1e-4)


def test_models_with_other_functions_are_not_taken_for_nested():
    models = {"learner": learner(), "other": learner(PRIORS | {"rate": 0.5}, start=1)}
    assert "likelihood_ratios" not in ce.fit(models, bandit(people=1), method="mle").tables


def test_sensitivity_to_a_prior():
    models = {"fair": ce.Model({"p": 0.5}, coin), "free": ce.Model({"p": Beta(2, 2)}, coin)}
    found = ce.sensitivity(models, COIN, "p.a", [1, 5]).tidy()
    exact = [special.betaln(a + 12, 30) - special.betaln(a, 2) + 40 * math.log(2) for a in (1, 5)]
    assert np.all(np.abs(found["log_bf"] - exact) < 5 * found["error"] + 1e-4)
    with pytest.raises(ce.CogevalError, match=r"There are: .*p\.a, p\.b"):
        ce.sensitivity(models, COIN, "q", [1])


def test_loo_pairs_only_the_same_responses():
    rows, guess = bandit(people=1), ce.Model({}, lambda: [1 / 3] * 3)
    other = rows.assign(response=rows["options"].str[0])
    assert "difference" not in ce.fit({"a": (guess, rows), "b": (guess, other)}, None, draws=100).loo()
    found = ce.fit({"a": guess, "b": learner(), "c": learner(restart=None)}, rows, draws=100).loo()
    assert (
        found["unit"].tolist() == ["block", "block", "participant"] and found["difference"][:2].notna().all()
    )


def test_a_point_mass_that_the_data_rule_out_gets_no_draw():
    assert ce.fit(ce.Model({"p": Mixture([0, Uniform()])}, coin), COIN).tidy("draws")["p"].min() > 0
