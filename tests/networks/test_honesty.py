"""No model sees what it predicts, and none beats the truth. Tests share sizes, since each compiles anew."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogeval as ce
from cogeval.api.models import NAMES
from cogeval.syllogisms.notation import RESPONSES
from cogeval.syllogisms.simulation import BestPossible

PEOPLE, LENGTH = 8, 12


def few_syllogisms():
    frame = ce.datasets.simulated_reasoners(PEOPLE, trials=64, seed=2).tidy()
    return frame[frame["task"].str.match("A[AIE]")].reset_index(drop=True)


def probabilities(frame, models, protocol):
    """Model, trial, option."""
    result = ce.benchmark(frame, models, protocol=protocol, folds=2, seed=1, workers=1, probabilities=True)
    return result.trials().filter(regex="^p_").to_numpy().reshape(len(models), len(frame), -1)


def assert_blind(frame, models, protocol, row, options):
    changed = frame.copy()
    changed.loc[row, "response"] = options[options.index(frame["response"][row]) - 1]
    before, after = (probabilities(one, models, protocol) for one in (frame, changed))
    own = frame["participant"] == frame["participant"][row]
    hidden = {"adaption": own & (frame.index <= row), "prediction": own, "loo-coverage": frame.index == row}
    moved = dict(zip(models, (before != after).any(axis=2), strict=True))
    assert [name for name in models if moved[name][hidden[protocol]].any()] == []
    return {name: rows[own].any() for name, rows in moved.items()}


@pytest.mark.parametrize(
    ("protocol", "row"), [("adaption", 0), ("adaption", 41), ("prediction", 30), ("loo-coverage", 65)]
)
def test_changing_a_response_changes_no_probability_that_may_not_know_it(protocol, row):
    noticed = assert_blind(few_syllogisms(), NAMES, protocol, row, RESPONSES)
    # The test has teeth: where the protocol shows the response, the models that adapt do react.
    adapting = ("mlp", "autoencoder", "bound", "ubcf")
    assert [noticed[name] for name in adapting] == [protocol != "prediction"] * len(adapting)
    assert not noticed["rnn"]


@settings(derandomize=True, max_examples=3, deadline=None)
@given(row=st.integers(0, PEOPLE * LENGTH - 1))
def test_the_bound_is_blind_on_any_trial(row):
    assert_blind(few_syllogisms(), ["bound"], "adaption", row, RESPONSES)


@pytest.mark.parametrize("protocol", ["adaption", "prediction"])
def test_the_gcm_is_blind_too(protocol):
    stimuli = ce.datasets.nosofsky1989("size")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"participant": np.repeat(np.arange(4), 16), "trial": np.tile(np.arange(16), 4)})
    frame = frame.assign(task=frame["trial"] + 1, response=rng.choice(["A", "B"], len(frame)))
    noticed = assert_blind(frame, {"GCM": ce.GCM().as_predictor(stimuli)}, protocol, 20, ["A", "B"])
    assert noticed["GCM"] == (protocol == "adaption")


def against_truth(individual, models):
    """Each model's paired advantage over the best possible prediction, with its error, and the result."""
    trials = ce.datasets.simulated_reasoners(90, seed=3, individual=individual)
    labelled = {"truth": BestPossible(individual)} | {name: name for name in models}
    result = ce.benchmark(trials, labelled, folds=3, seed=1, workers=1, probabilities=True)
    people = result.participants().assign(score=lambda table: -table["log_loss"])
    gains = {}
    for metric in ("accuracy", "score"):
        wide = people.pivot(index="participant", columns="model", values=metric)
        gains[metric] = wide.drop(columns="truth").sub(wide["truth"], axis=0).agg(["mean", "sem"])
    return gains, result


def test_no_model_beats_known_probabilities_of_independent_responses():
    gains, _ = against_truth(False, NAMES)
    for table in gains.values():
        assert list(table.columns[table.loc["mean"] > 3 * table.loc["sem"]]) == []
    # With nothing to learn about people, the bound loses nothing to the plain proportions.
    assert gains["score"].loc["mean", "bound"] >= gains["score"].loc["mean", "mfa"]


@pytest.fixture(scope="module")
def individuals():
    return against_truth(True, ["mfa", "ubcf", "bound"])


@pytest.mark.parametrize("metric", ["accuracy", "score"])
def test_the_bound_comes_close_to_the_best_possible_and_not_beyond(individuals, metric):
    mean, error = (individuals[0][metric].loc[row] for row in ("mean", "sem"))
    assert mean["bound"] < 2 * error["bound"]
    assert mean["bound"] > 0.25 * mean["mfa"]  # over three quarters of the way from MFA to the ceiling
    assert mean["bound"] > mean["ubcf"]


def test_the_bounds_probabilities_are_calibrated(individuals):
    rows = individuals[1].trials().query("model == 'bound'")
    stated = rows[[f"p_{option}" for option in RESPONSES]].to_numpy().ravel()
    happened = (rows["response"].to_numpy()[:, None] == np.array(RESPONSES)).ravel()
    bins = pd.DataFrame({"stated": stated, "happened": happened}).groupby(
        np.digitize(stated, [0.1, 0.3, 0.5])
    )
    np.testing.assert_allclose(bins["happened"].mean(), bins["stated"].mean(), atol=0.03)


def test_a_multiple_choice_does_not_show_in_the_list_of_combinations():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"participant": np.repeat(np.arange(4), 6), "trial": np.tile(np.arange(6), 4)})
    frame = frame.assign(task=frame["trial"] % 3, options="a|b|c", response_type="multiple-choice")
    frame["response"] = rng.choice(["a", "b", "c"], len(frame))
    changed = frame.copy()
    changed.loc[4, "response"] = "a|b"  # which nobody else gives
    before, after = (probabilities(one, ["mlp"], "adaption")[0] for one in (frame, changed))
    np.testing.assert_array_equal(before[:5], after[:5])
    assert (before[5] != after[5]).any()
