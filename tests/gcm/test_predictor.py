"""The GCM in the prediction benchmark."""

import numpy as np
import pandas as pd
import pytest

import cogeval as ce
from cogeval.core.errors import InputError

DESIGN = ce.datasets.nosofsky1989("diagonal").tidy()
MODEL = ce.GCM(p=2, people="hierarchical", spread=1.5)


@pytest.fixture(scope="module")
def trials():
    rows = ce.simulate(MODEL, DESIGN, trials=4, participants=12, seed=3).tidy()
    rows = rows.melt(["participant", "stimulus"], ["n_A", "n_B"], "response")
    rows = rows.loc[rows.index.repeat(rows.pop("value"))].sample(frac=1, random_state=1, ignore_index=True)
    return rows.assign(response=rows["response"].str[2:], trial=rows.groupby("participant").cumcount() + 1)


def scored(trials, stimuli=DESIGN, **options):
    models = {"GCM": ce.GCM(p=2).as_predictor(stimuli), "MFA": "mfa"}
    return ce.benchmark(trials, models, seed=1, workers=1, folds=3, probabilities=True, **options)


def chances(result):
    return result.trials().query("model == 'GCM'").set_index(["participant", "trial"])["p_A"]


def test_a_lapse_keeps_every_response_possible(trials):
    steep = {"c": 50, "attention": 0.5}
    models = {"GCM": ce.GCM(**steep, lapse=ce.priors.Uniform(0.2, 0.6)), "none": ce.GCM(**steep)}
    models = {name: model.as_predictor(DESIGN) for name, model in models.items()}
    found = ce.benchmark(trials, models, seed=1, workers=1, folds=3, probabilities=True)
    assert chances(found).between(0.1, 0.9).all()
    loss = found.tidy().set_index("model")["log_loss"]
    assert loss["GCM"] < np.log(2) < loss["none"]


def test_adapting_pays_when_people_differ(trials):
    adapted, fixed = (
        scored(trials, protocol=x).tidy().set_index("model")["log_loss"] for x in ("adaption", "prediction")
    )
    assert adapted["GCM"] < min(fixed["GCM"], adapted["MFA"]) - 0.01


def test_neither_the_counts_in_the_stimuli_nor_a_response_reach_its_prediction(trials):
    before = chances(scored(trials))
    pd.testing.assert_series_equal(chances(scored(trials, DESIGN.assign(n_A=0, n_B=999))), before)
    late = (trials["participant"] == "5") & (trials["trial"] >= 30)
    flipped = trials.assign(
        response=trials["response"].mask(late, trials["response"].map({"A": "B", "B": "A"}))
    )
    after = chances(scored(flipped))
    np.testing.assert_allclose(after["5"].loc[:30], before["5"].loc[:30], rtol=1e-9)
    assert not np.allclose(after["5"].loc[31:], before["5"].loc[31:])


def test_a_model_without_free_parameters_predicts_its_own_probabilities(trials):
    model = ce.GCM(c=2, attention=0.3)
    expected = (
        ce.fit(model, DESIGN, method="mle").predict(DESIGN).query("category == 'A'").set_index("stimulus")
    )
    rows = ce.benchmark(trials, {"GCM": model.as_predictor(DESIGN)}, probabilities=True, workers=1).trials()
    np.testing.assert_allclose(rows["p_A"], expected["estimate"][rows["task"]])


def test_rocks(data_dir):
    model = ce.GCM(gamma=ce.priors.LogNormal()).as_predictor(data_dir / "categories" / "rocks.csv")
    trials = data_dir / "categories" / "rocks_igneous_trials.csv"
    found = (
        ce.benchmark(trials, {"GCM": model, "MFA": "mfa"}, folds=4, seed=1, workers=1)
        .tidy()
        .set_index("model")
    )
    assert found["accuracy"]["GCM"] > 0.75
    assert found["log_loss"]["GCM"] < found["log_loss"]["MFA"] + 0.15


def test_what_the_stimuli_lack_is_named(trials):
    with pytest.raises(InputError, match="as_predictor"):
        ce.benchmark(trials, {"GCM": ce.GCM()})
    with pytest.raises(InputError, match="task '16'"):
        scored(trials, DESIGN[:-1])
