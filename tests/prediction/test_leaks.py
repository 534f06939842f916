import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogeval as ce
from cogeval.prediction.model import Predictions
from tests.prediction.helpers import (
    PROTOCOLS,
    Counting,
    Habit,
    assert_same_scores,
    bandit,
    plain,
    probabilities,
)

MODELS = {"mfa": "mfa", "ubcf": "ubcf", "counting": Counting, "habit": Habit, "mix": ["mfa", "ubcf", Habit]}
ANSWER = {f"t{k}": "xyz"[k % 3] for k in range(12)}


@pytest.mark.parametrize("protocol", ["adaption", "prediction", "loo-coverage"])
@settings(derandomize=True, max_examples=5, deadline=None)
@given(row=st.integers(0, 31), folds=st.sampled_from([None, 2]))
def test_no_prediction_depends_on_a_response_that_the_protocol_hides(protocol, row, folds):
    frame = plain(people=4)
    changed = frame.copy()
    changed.loc[row, "response"] = "y" if frame["response"][row] == "x" else "x"
    before, after = (
        probabilities(ce.benchmark(one, MODELS, protocol=protocol, folds=folds, seed=1, probabilities=True))
        for one in (frame, changed)
    )
    first = row - row % 8
    rows = {"adaption": range(first, row + 1), "prediction": range(first, first + 8), "loo-coverage": [row]}
    hidden = np.tile(np.isin(frame.index, rows[protocol]), len(MODELS))
    np.testing.assert_array_equal(before[hidden], after[hidden])
    assert (before != after).any()


@pytest.mark.parametrize(
    ("protocol", "seen"),
    list(zip(PROTOCOLS, [["", "1", "12"], [""] * 3, ["123"] * 3, ["23", "13", "12"]], strict=True)),
)
def test_each_protocol_shows_its_trials_and_only_coverage_is_in_sample(protocol, seen):
    class Witness:
        shown = ""

        def predict(self, trial):
            assert self.shown == seen[trial.position - 1]
            return "x"

        def adapt(self, trial, response):
            self.shown += str(trial.trial)

    result = ce.benchmark(plain(length=3), [Witness, "mfa"], protocol=protocol)
    for name in result.tables:
        assert (result.tidy(name)["in_sample"] == (protocol == "coverage")).all()
    assert ("in-sample" in repr(result)) == (protocol == "coverage")


def test_the_combinations_of_a_multiple_choice_do_not_betray_the_person():
    class Uniform:
        kind = "model"

        def predict_all(self, job):
            assert job.folds.train(0).sum() == 5
            return Predictions(job.trials.guess)

    frame = plain().assign(response_type="multiple-choice")
    changed = frame.assign(response=frame["response"].mask(frame.index == 7, "x|y"))
    before, after = (
        probabilities(ce.benchmark(one, Uniform, probabilities=True)) for one in (frame, changed)
    )
    np.testing.assert_array_equal(before[:8], after[:8])
    assert after[8].tolist() == [0.5, 0.5, 0.25]


def test_extra_columns_are_hidden_until_the_response_unless_revealed():
    class Peeker:
        def predict(self, trial):
            return trial.extra.get("copy", "x")

        def adapt(self, trial, response):
            assert trial.extra == {"copy": response, "time": 1.5}

    frame = plain().assign(copy=lambda f: f["response"], time=1.5)
    assert_same_scores(ce.benchmark(frame, Peeker), ce.benchmark(frame, lambda _: "x"))
    revealed = ce.benchmark(frame, Peeker, reveal="copy")
    assert revealed.tidy()["accuracy"][0] == 1 and "saw these columns" in repr(revealed)


def test_folds_hold_out_whole_people():
    class Stranger:
        def fit(self, others):
            self.known = set(others.participant)

        def predict(self, trial):
            assert trial.participant not in self.known and len(self.known) == 4
            return "x"

    assert ce.benchmark(plain(), Stranger, folds=3, seed=1).tidy()["split"][0] == "3 folds of people"


class Memoriser:
    """The last training person's answer to the task."""

    def fit(self, others):
        self.last = dict(zip(others.task, others.response, strict=True))

    def predict(self, trial):
        return self.last.get(trial.task, "x")


@pytest.mark.parametrize("split", [{}, {"folds": 2}, {"folds": 5}, {"same_people": True}])
def test_a_fitted_models_rate_of_guessing_knows_nothing_of_the_person(split):
    frame = plain(people=10, length=12, tasks=12)
    frame["response"] = frame["response"].where(frame.index % 3 == 0, frame["task"].map(ANSWER))

    def rate(responses):
        """The last person's, from their log loss."""
        changed = frame.assign(response=[*frame["response"][:-12], *responses])
        train = {"train": changed} if "same_people" in split else {}
        result = ce.benchmark(changed, Memoriser, seed=1, **split, **train)
        given = result.trials()["probability"].to_numpy()[-12:]
        loss = result.participants()["log_loss"].iloc[-1]
        assert not given.any()
        return 3 * np.exp(-loss)

    predicted = ce.benchmark(frame, Memoriser, seed=1, folds=split.get("folds")).trials()["prediction"][-12:]
    first, second = (rate(["xyz".replace(one, "")[k] for one in predicted]) for k in (0, 1))
    assert first == pytest.approx(second, abs=1e-12) and 0.3 < first < 0.9


def test_a_model_that_needs_all_its_training_people_still_runs_and_says_so():
    class Demanding(Memoriser):
        def fit(self, others):
            assert others.participant.nunique() == 5
            super().fit(others)

    assert "may include the scored person" in ce.benchmark(plain(), Demanding).tidy()["note"][0]
    assert ce.benchmark(plain(), Memoriser).tidy()["note"][0] is None


def renamed(frame):
    return frame.assign(participant="other " + frame["participant"])


@pytest.mark.parametrize("same_people", [None, True, False])
@pytest.mark.parametrize("rename", [renamed, lambda frame: frame])
def test_people_in_both_files_are_left_out_of_their_own_training(rename, same_people):
    frame = plain(length=20)
    result = ce.benchmark(frame, MODELS, train=rename(frame), same_people=same_people)
    assert_same_scores(result, ce.benchmark(frame, MODELS))
    assert "6 tested people are also in the training data" in repr(result)


def test_a_persons_other_trials_are_left_out_too():
    frame = plain()
    early, late = frame[frame["trial"] <= 4], frame[frame["trial"] > 4]
    result = ce.benchmark(late, "mfa", train=early).trials()
    alone = ce.benchmark(late[:4], "mfa", train=early[4:]).trials()
    pd.testing.assert_frame_equal(result[:4], alone)


def test_colliding_ids_are_refused_until_they_are_explained():
    test, train = plain(), plain(seed=1)
    with pytest.raises(ce.CogevalError, match="ambiguous"):
        ce.benchmark(test, "mfa", train=train)
    apart = ce.benchmark(test, MODELS, train=train, same_people=False)
    assert_same_scores(apart, ce.benchmark(test, MODELS, train=renamed(train)))
    same = ce.benchmark(test, "mfa", train=train, same_people=True).trials()
    pd.testing.assert_frame_equal(same[:8], ce.benchmark(test[:8], "mfa", train=train[8:]).trials())


def test_separate_files_share_their_unlisted_options():
    test, train = (one.drop(columns="options") for one in (plain(options="xy"), renamed(plain(options="z"))))
    result = ce.benchmark(test, ["mfa", "random"], train=train)
    assert set(result.trials().query("model == 'mfa'")["prediction"]) == {"z"}
    assert result.tidy("shares")["chance"].tolist() == pytest.approx([1 / 3, 1 / 3])


def test_a_table_that_is_silent_on_the_training_people_gets_its_rate_from_the_other_tested_people():
    frame = plain()
    table = frame[["participant", "trial"]].assign(
        prediction=frame["response"].mask(frame.index % 2 == 0, "x")
    )
    result = ce.benchmark(frame, table, train=renamed(plain(seed=1)))
    assert_same_scores(result, ce.benchmark(frame, table))
    assert "other tested people" in repr(result)


class Sponge:
    """Its prediction changes with every value that it is ever shown."""

    total = 0.0

    def absorb(self, values):
        return np.nansum([value for value in values if not isinstance(value, str)])

    def fit(self, others):
        self.total = np.nansum(others.select_dtypes("number"))

    def predict(self, trial):
        p = 0.5 + 0.4 * np.sin(self.total + self.absorb([*trial.extra.values(), *trial.features]))
        return dict(
            zip(trial.options, [p / 2, p / 2, 1 - p] if "z" in trial.options else [p, 1 - p], strict=True)
        )

    def adapt(self, trial, response):
        self.total += self.absorb(trial.extra.values()) + trial.options.index(response)


def unmoved(frame, changed, protocol):
    before, after = (
        probabilities(ce.benchmark(one, Sponge, protocol=protocol, probabilities=True, workers=1))
        for one in (frame, changed)
    )
    return (before == after).all(axis=1)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_outcome_that_gives_the_response_away_is_hidden_with_it(data_dir, protocol):
    frame = pd.read_csv(data_dir / "learning" / "risk.csv").groupby("participant").head(8).head(24)
    changed = frame.copy()
    changed.loc[3, ["response", "outcome"]] = {"gamble": "sure", "sure": "gamble"}[frame["response"][3]], 77
    same = unmoved(frame, changed, protocol)
    assert same[3] == (protocol != "coverage") and same[4] == (protocol == "prediction")


def test_the_prediction_protocol_hides_all_of_a_persons_outcomes():
    frame = bandit().assign(outcome_delay=1.0)
    changed = frame.copy()
    changed.loc[:7, ["outcome_x", "outcome_y", "outcome_delay"]] += 1
    assert unmoved(frame, changed, "prediction").tolist() == [True] * 8 + [False] * 40
    assert unmoved(frame, changed, "adaption")[:3].tolist() == [True, False, False]


def test_block_and_features_come_before_the_response_and_outcomes_never_do():
    frame = bandit().rename(columns={"block": "Block"})

    def witness(trial):
        row = frame.iloc[8 * (int(trial.participant) - 1) + trial.position - 1]
        assert trial.features.tolist() == [row["feature_size"], row["feature_stake"]]
        assert trial.extra == {"block": trial.block, **row.filter(like="feature")}
        assert trial.block == row["Block"]
        return "x"

    for reveal in (None, "block", "Block"):
        ce.benchmark(frame, witness, reveal=reveal, workers=1)
    for name in ("outcome", "Outcome X"):
        with pytest.raises(ce.CogevalError, match="may give it away"):
            ce.benchmark(frame, witness, reveal=name)
    with pytest.raises(ce.CogevalError, match="cannot be a feature"):
        ce.read_trials(frame, features="outcome_x")
