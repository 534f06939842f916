"""A `Model` in the benchmark."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import cogeval as ce
from cogeval.priors import Mixture, Normal
from tests.models.learning import bandit, by_hand, learner

pytestmark = pytest.mark.usefixtures("seeded")


def chances(model, rows, **options):
    found = ce.benchmark(rows, {"model": model}, probabilities=True, seed=1, workers=1, **options).trials()
    return found.set_index(["participant", "trial"]).filter(like="p_")


def test_fixed_parameters_give_the_models_own_probabilities():
    rows = bandit()
    found = chances(learner({"rate": 0.3, "beta": 0.8}), rows).to_numpy()
    chosen = found[np.arange(len(rows)), rows["response"].map("abc".index)]
    np.testing.assert_allclose(np.log(chosen), by_hand(rows, 0.3, 0.8))


@pytest.mark.parametrize("people", ["separate", "pooled"])
@pytest.mark.parametrize("protocol", ["adaption", "prediction"])
def test_no_prediction_sees_its_response_or_later_ones(people, protocol):
    rows = bandit(people=5)
    late = (rows["participant"] == 2) & (rows["trial"] >= 4)
    other = rows["options"].str[0].mask(lambda x: x == rows["response"], rows["options"].str[-1])
    changed = rows.assign(response=rows["response"].mask(late, other), outcome=rows["outcome"].mask(late, 9))
    before, after = (chances(learner(people=people), x, protocol=protocol).loc["2"] for x in (rows, changed))
    same = slice(None) if protocol == "prediction" else slice(4)
    np.testing.assert_allclose(after.loc[same], before.loc[same], rtol=1e-9)
    assert protocol == "prediction" or not np.allclose(after, before)


def test_a_learner_does_not_apply_where_later_trials_are_shown():
    found = ce.benchmark(bandit(), {"learner": learner(), "mfa": "mfa"}, protocol="loo-coverage").tidy()
    assert found["status"].tolist() == ["not applicable", "ok"]


def test_predictions_approach_those_of_the_true_population():
    def bias(lean):
        return {"yes": special.expit(lean), "no": special.expit(-lean)}

    group = ce.Model({"lean": Normal(0, 2)}, bias, people="hierarchical")
    design = pd.DataFrame({"trial": range(30), "options": "yes|no"})
    data = ce.simulate(group, design, participants=300, parameters={"lean": 1, "spread_lean": 1.5})
    found = (
        chances(ce.Model({"lean": Normal(0, 2)}, bias), data, folds=3)["p_yes"].to_numpy().reshape(300, 30)
    )
    said, lean = (data.tidy()["response"] == "yes").to_numpy().reshape(300, 30), np.linspace(-8, 10, 400)
    yes = (said.cumsum(axis=1) - said)[..., None]
    log_weights = yes * lean + np.arange(30)[:, None] * special.log_expit(-lean) - (lean - 1) ** 2 / 4.5
    assert np.abs(found - special.softmax(log_weights, axis=2) @ special.expit(lean)).mean() < 0.015


def test_a_revealed_column_reaches_predict():
    rows = bandit().assign(options="a|b|c", hint=lambda x: x["response"])
    model = ce.Model({}, lambda trial: 0.1 + 0.7 * (trial.hint == np.array(["a", "b", "c"])))
    assert ce.benchmark(rows, model, reveal="hint").tidy()["accuracy"][0] == 1


def test_the_learner_beats_the_baselines_on_real_data(data_dir):
    found = ce.benchmark(
        data_dir / "learning" / "bandit.csv", {"learner": learner(), "mfa": "mfa"}, workers=1
    )
    assert found.tidy()["log_loss"].tolist() == pytest.approx([0.381, 0.694], abs=0.005)


def test_each_person_has_a_component_of_a_mixture():
    model = ce.Model({"p": Mixture([0.1, 0.9])}, lambda p: {"yes": p, "no": 1 - p})
    data = ce.simulate(
        model, pd.DataFrame({"options": ["yes|no"] * 30}), participants=8, parameters={"p": [0.1, 0.9] * 4}
    )
    found = chances(model, data)["p_yes"].to_numpy().reshape(8, 30)
    np.testing.assert_allclose(found[:, -1], [0.1, 0.9] * 4, atol=0.01)
    np.testing.assert_allclose(found[:, 0], [0.1 + 0.8 * 5 / 9, 0.1 + 0.8 * 4 / 9] * 4, atol=0.01)


@pytest.mark.parametrize("protocol", ["adaption", "loo-coverage"])
def test_many_parameters_do_not_run_out_of_particles(protocol):
    """Each of ten tasks has a parameter of its own, so the exact predictions are ten sums over a line."""
    names, lean = [f"x{k}" for k in range(10)], np.linspace(-10, 10, 200)

    def predict(trial, **own):
        p = special.expit(sum((trial.task == name) * own[name] for name in names))
        return {"yes": p, "no": 1 - p}

    model = ce.Model(dict.fromkeys(names, Normal(0, 1e-3)), predict, people="hierarchical", spread=2)
    data = ce.simulate(model, pd.DataFrame({"task": names * 30, "options": "yes|no"}), participants=2).tidy()
    found = chances(model, data, protocol=protocol)["p_yes"]
    said = (data["response"] == "yes").to_numpy().reshape(2, 30, 10)
    yes, n = said.cumsum(axis=1) - said, np.arange(30)[:, None, None]
    yes, n = (yes, n) if protocol == "adaption" else (said.sum(axis=1, keepdims=True) - said, 29)
    weights = special.softmax(yes[..., None] * lean + n * special.log_expit(-lean) - lean**2 / 8, axis=-1)
    assert np.abs(found - (weights @ special.expit(lean)).ravel()).mean() < 0.012
    data.loc[150, "response"] = {"yes": "no", "no": "yes"}[data.loc[150, "response"]]
    assert chances(model, data, protocol=protocol)["p_yes"].iloc[150] == pytest.approx(
        found.iloc[150], rel=1e-9
    )
