import random
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogeval as ce
from cogeval.prediction.model import Predictions
from tests.prediction.helpers import PROTOCOLS, Counting, Habit, assert_same_scores, plain, probabilities

TABLE = {"t0": "x", "t1": {"x", "y"}, "t2": "z", "t3": "y"}
CHANCES = {task: {"x": 0.5, "y": 0.25, "z": 0.25} for task in TABLE} | {"t0": {"x": 0.0, "y": 0.9, "z": 0.1}}


@settings(derandomize=True, max_examples=20, deadline=None)
@given(
    st.integers(2, 6), st.integers(1, 7), st.integers(1, 12), st.sampled_from([None, 2]), st.integers(0, 99)
)
def test_vectorised_counts_equal_counting_trial_by_trial(people, length, tasks, folds, seed):
    frame = plain(people, length, tasks, seed=seed)
    frame.loc[(frame["response"] != "z") & (frame.index % 3 == 0), "options"] = "y|x"
    run = {"folds": folds, "seed": seed, "probabilities": True}
    assert_same_scores(ce.benchmark(frame, "mfa", **run), ce.benchmark(frame, Counting(), **run))


@pytest.mark.parametrize("train", [None, plain(seed=5).assign(participant=lambda f: "p" + f["participant"])])
def test_every_form_of_a_table_equals_the_function(tmp_path, train):
    def same(table, model):
        assert_same_scores(
            ce.benchmark(plain(), {"m": model}, train=train),
            ce.benchmark(plain(), lambda trial: table[trial.task], train=train),
        )

    (tmp_path / "theory.csv").write_text("Task,Prediction\nt0,x\nt1,x;y\nt2,z\nt3,y\n")
    long = pd.DataFrame({"task": ["t0", "t1", "t1", "t2", "t3"], "prediction": list("xxyzy")})
    for model in (TABLE, long, tmp_path / "theory.csv", {"predict": lambda trial: TABLE[trial.task]}):
        same(TABLE, model)
    wide = pd.DataFrame(CHANCES).T.reset_index(names="task")
    for model in (CHANCES, wide, wide.melt("task", var_name="option", value_name="probability")):
        same(CHANCES, model)


def test_a_table_may_predict_each_trial():
    table = plain()[["participant", "trial", "response"]].rename(columns={"response": "prediction"})
    assert ce.benchmark(plain(), table).tidy()["accuracy"][0] == 1


def test_uncovered_and_unseen_tasks_have_a_stated_fallback():
    frame = plain()
    frame.loc[0, "task"] = "new"
    result = ce.benchmark(frame, {"mfa": "mfa", "ubcf": "ubcf", "table": TABLE}, probabilities=True)
    first = probabilities(result)[:: len(frame)]
    counts = frame["response"][8:].value_counts().sort_index().to_numpy() + 0.5
    np.testing.assert_allclose(first, [counts / counts.sum(), counts / counts.sum(), [1 / 3] * 3])
    assert result.tidy()["note"].str.contains("1 trials").all()
    with pytest.raises(ce.CogevalError, match="none of the trials"):
        ce.benchmark(frame, {"table": {"other": "x"}})


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("w", "'w', which is none of the options"),
        ({"x", "w"}, "none of the options"),
        ({"x": 0.5, "w": 0.5}, "none of the options"),
        ([0.2, 0.3, 0.5], "Give probabilities as"),
        (None, "a missing value"),
        (set(), "empty set"),
        ({"x": np.nan, "y": 1.0}, "not all numbers from 0 to 1"),
        ({"x": 1.5, "y": -0.5}, "not all numbers from 0 to 1"),
        ({"x": 0.5, "y": 0.4}, "sum to 0.9"),
    ],
)
def test_a_bad_prediction_names_model_person_and_trial(answer, cause):
    def model(trial):
        return answer if (trial.participant, trial.trial) == ("3", 5) else "x"

    with pytest.raises(ce.CogevalError, match=f"'Mine', participant 3, trial 5: .*{cause}"):
        ce.benchmark(plain(), {"Mine": model})


@pytest.mark.parametrize("row", [[np.nan, 0, 1], [0.5, 0.4, 0], [1.5, -0.5, 0]])
def test_batch_models_are_checked_too(row):
    class Batch:
        kind = "model"

        def predict_all(self, job):
            given = job.trials.guess.copy()
            given[9] = row
            return Predictions(given)

    with pytest.raises(ce.CogevalError, match="'Batch', participant 2, trial 2"):
        ce.benchmark(plain(), Batch)


def test_a_models_own_error_says_where():
    with pytest.raises(ce.CogevalError, match="participant 1, trial 3: ZeroDivisionError"):
        ce.benchmark(plain(), lambda trial: 1 / (trial.position - 3) and "x")


def test_numbers_and_truth_values_name_their_options():
    frame = plain(options="123")
    results = [
        ce.benchmark(frame, lambda _, answer=answer: answer) for answer in ("2", 2, 2.0, np.array([2]))
    ]
    for result in results[1:]:
        assert_same_scores(result, results[0])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_vandal_changes_no_other_result(protocol):
    class Vandal(Habit):
        met: ClassVar[set] = set()

        def fit(self, others):
            assert len(others) == 40 and set(others.response) == set("xyz")
            others["response"] = "spoilt"

        def predict(self, trial):
            self.met.add(trial.participant)
            assert len(self.met) == 1
            answer = super().predict(trial)
            trial.options.clear()
            trial.task = "spoilt"
            return answer

    trials, vandal = ce.read_trials(plain()), Vandal()
    spoilt = ce.benchmark(trials, {"a": vandal, "b": "mfa"}, protocol=protocol, workers=1)
    assert_same_scores(spoilt, ce.benchmark(plain(), {"a": Habit, "b": "mfa"}, protocol=protocol))
    assert not vandal.own


def test_random_models_repeat_with_any_workers_and_leave_the_generators_alone():
    def model(trial):
        return random.choice([trial.options[0], np.random.choice(trial.options)])  # noqa: NPY002

    state = random.getstate()
    serial, parallel, other = (
        ce.benchmark(plain(), model, seed=s, workers=w) for s, w in ((1, 1), (1, 2), (2, 1))
    )
    assert_same_scores(serial, parallel)
    assert not serial.trials().equals(other.trials()) and random.getstate() == state


def test_the_portfolio_finds_each_persons_model():
    frame = plain(length=20).assign(response=lambda f: np.where(f["participant"] < "4", "x", "y"))
    trials = ce.benchmark(frame, {"mix": [dict.fromkeys(TABLE, option) for option in "xy"]}).trials()
    assert trials.groupby("trial")["score"].mean().tolist() == [0.5] + [1] * 19


def test_the_portfolio_is_bayes_rule():
    frame, lapses = plain(people=1), np.array([0.02, 0.25, 0.5, 0.75])
    members = [{task: {"x": 1.0, "y": 0.0, "z": 0.0} for task in TABLE}, CHANCES]
    weights, expected = np.ones(8), []
    for task, response in zip(frame["task"], frame["response"], strict=True):
        rows = np.array([(1 - e) * np.array(list(m[task].values())) + e / 3 for m in members for e in lapses])
        expected.append(weights @ rows / weights.sum())
        weights = weights * rows[:, "xyz".index(response)]
    np.testing.assert_allclose(probabilities(ce.benchmark(frame, [members], probabilities=True)), expected)


def test_neighbours_follow_those_who_answered_alike():
    frame = plain(people=10, length=12, options="xy").assign(task=lambda f: f["trial"])
    frame["response"] = np.where(
        (frame["participant"].astype(int) <= 3) == (frame["trial"] % 2 == 0), "x", "y"
    )
    late = ce.benchmark(frame, ["mfa", "ubcf"]).trials().query("trial > 4").groupby("model")["score"].mean()
    assert late.to_dict() == {"mfa": 0.7, "ubcf": 1}


def test_a_single_choice_model_predicts_combinations_of_multiple_choices():
    class Combinations:
        kind = "model"

        def predict_all(self, job):
            assert job.trials.options == ("z", "y", "x", "x|y")
            return Predictions(np.tile([0.25, 0, 0, 0.75], (len(job.trials), 1)))

    frame = plain().assign(response_type="multiple-choice", response=["y|x", "z"] * 24)
    result = ce.benchmark(frame, Combinations, probabilities=True)
    assert probabilities(result)[0].tolist() == [0.75, 0.75, 0.25]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"models": "mfaa"}, "nor one of the models random, mfa"),
        ({"models": ["mfa", "mfa"]}, "label of its own"),
        ({"models": []}, "at least one model"),
        ({"models": 3}, "Give a built-in"),
        ({"models": "phm"}, "is for syllogisms"),
        ({"protocol": "adaptation"}, "must be one of adaption"),
        ({"folds": 7}, "at least 7 people"),
        ({"folds": 2.5}, "whole number"),
        ({"folds": 2, "train": plain()}, "not both"),
        ({"reveal": "response"}, "extra columns"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(ce.CogevalError, match=cause):
        ce.benchmark(plain(), **arguments)


@pytest.mark.parametrize("answer", [np.array([0.0, 1.0]), [0, 1], [0.3, 0.7]])
def test_probabilities_without_their_options_do_not_pass_for_a_tie(answer):
    with pytest.raises(ce.CogevalError, match=r"Give probabilities as \{option: probability\}"):
        ce.benchmark(plain(options="01"), lambda _: answer)
    assert ce.benchmark(plain(options="01"), lambda _: {0, 1}).tidy()["accuracy"][0] == 0.5


@pytest.mark.parametrize("names", [("subject", "trial"), ("id", "sequence")])
def test_a_table_of_single_trials_may_name_its_people_as_the_data_do(names):
    frame = plain().rename(columns=dict(zip(("participant", "trial"), names, strict=True)))
    table = frame.assign(prediction="x")
    table.loc[frame.index % 2 == 0, "prediction"] = "y"
    expected = (table["prediction"] == frame["response"]).astype(float).tolist()
    assert ce.benchmark(frame, table).trials()["score"].tolist() == expected


def test_peoples_responses_are_not_taken_for_predictions():
    with pytest.raises(ce.CogevalError, match="no column 'prediction'"):
        ce.benchmark(plain(), plain().assign(predicted="x"))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def predict(trial):\n    return 1 / 0\n", r"trial 1: ZeroDivisionError.*\(mine.py, line 2\)"),
        ("raise SystemExit\n", "exits when it is loaded"),
    ],
)
def test_a_fault_in_a_models_file_is_located(tmp_path, code, message):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(ce.CogevalError, match=message):
        ce.benchmark(plain(), tmp_path / "mine.py")
