"""Blocks, features, outcomes, counts and designs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogeval as ce
from tests.prediction.helpers import Habit, bandit, plain


def tree():
    cells = {"task": ["old", "old", "new", "new"], "response": ["yes", "no", "yes", "unsure"]}
    return pd.DataFrame(cells | {"count": [30, 10, 5, 0]})


def assert_equal(first, second):
    pd.testing.assert_frame_equal(first.tidy(), second.tidy())
    for name in ("hash", "options", "responded", "ordered", "counted"):
        assert getattr(first, name) == getattr(second, name), name


def test_columns_are_known_or_hidden():
    frame = bandit()
    trials = ce.read_trials(frame.sample(frac=1, random_state=0))
    assert list(trials.known) == ["block", "feature_size", "feature_stake"]
    assert trials.design.feature_names == ("feature_size",) and "feature_stake" in repr(trials)
    np.testing.assert_array_equal(trials.known, frame[list(trials.known)])
    assert list(trials.extra) == ["condition", "outcome_x", "outcome_y", "outcome"]
    np.testing.assert_array_equal(trials.outcomes, frame.assign(z=np.nan)[["outcome_x", "outcome_y", "z"]])
    paid = [row.get(f"outcome_{row['response']}", np.nan) for row in frame.to_dict("records")]
    np.testing.assert_array_equal(trials.extra["outcome"], paid)
    assert set(ce.read_trials(frame.assign(outcome="win")).extra["outcome"]) == {"win"}
    assert ce.read_trials(plain()).outcomes is None
    unlisted = frame[frame["response"] != "y"].drop(columns="options")
    assert "Nobody chose what outcome_y names" in repr(ce.read_trials(unlisted))


@pytest.mark.parametrize("spell", [str.upper, lambda name: name.title().replace("_", " ")])
def test_names_do_not_depend_on_the_files_spelling(spell):
    frame = bandit().assign(outcome_delay="long", dim_1=1)
    assert_equal(ce.read_trials(frame.rename(columns=spell)), ce.read_trials(frame))


def test_the_hash_covers_what_models_read_and_nothing_else():
    frame = bandit()
    changed = [frame.assign(**{name: frame[name] + 1}) for name in ("block", "feature_stake", "outcome_y")]
    assert len({ce.read_trials(one).hash for one in [frame, frame.assign(outcome=0), *changed]}) == 5
    assert ce.read_trials(frame.assign(rt=1)).hash == ce.read_trials(frame).hash


@pytest.mark.parametrize(
    ("frame", "column", "value", "cause"),
    [
        (bandit(), "block", "", "missing"),
        (bandit(), "feature_stake", "", "missing"),
        (bandit(), "outcome_x", "win", "not a number"),
        (tree(), "count", 2.5, "not a whole number"),
        (tree(), "count", -1, "less than 0"),
        (tree(), "count", 10**12, "limit of 10,000,000"),
    ],
)
def test_a_faulty_cell_is_named(tmp_path, frame, column, value, cause):
    frame.assign(**{column: frame[column].astype(object).mask(frame.index == 2, value)}).to_csv(
        tmp_path / "mine.csv", index=False
    )
    with pytest.raises(ce.CogevalError, match=f"mine.csv, row 4, column '{column}'.*{cause}"):
        ce.read_trials(tmp_path / "mine.csv")


def test_a_count_stands_for_like_trials():
    trials = ce.read_trials(tree())
    assert (trials.participants, trials.options) == (("1",), ("no", "unsure", "yes"))
    assert trials.counted and not trials.ordered
    expected = {("old", "yes"): 30, ("old", "no"): 10, ("new", "yes"): 5}
    assert trials.tidy().value_counts(["task", "response"]).to_dict() == expected
    with pytest.raises(ce.CogevalError, match="no column 'participant', but row 5 repeats"):
        ce.read_trials(pd.concat([tree().assign(vp=1), tree().assign(vp=2)]))


@pytest.mark.parametrize("numbered", [False, True])
def test_runs_of_counted_responses_give_nothing_away(numbered):
    class Repeat:
        last = "yes"

        def predict(self, trial):
            return self.last

        def adapt(self, trial, response):
            self.last = response

    frame = pd.DataFrame({"task": "a", "response": ["yes", "no"], "count": 500})
    trials = ce.read_trials(ce.read_trials(frame.assign(trial=[1, 2]) if numbered else frame).tidy())
    models = {
        "repeat": Repeat,
        "number": lambda trial: "yes" if trial.trial <= (1 if numbered else 500) else "no",
    }
    result, again = (ce.benchmark(trials, models, seed=1, workers=1) for _ in range(2))
    assert result.tidy()["accuracy"].between(0.42, 0.58).all() and "shuffled" in repr(result)
    pd.testing.assert_frame_equal(result.trials(), again.trials())


def test_a_table_without_responses_is_a_design():
    frame = bandit().rename(columns={"response": "key"})
    for design in map(ce.read_trials, (frame, frame.assign(response=np.nan), frame.assign(response="NA"))):
        assert not design.responded and (design.response == -1).all() and not design.chosen.any()
        assert design.options == ("x", "y", "z") and "outcome" not in design.extra
    for use in (ce.benchmark, ce.training_curves, lambda design: ce.benchmark(plain(), train=design)):
        with pytest.raises(ce.CogevalError, match=r"options, key, .*response=\)"):
            use(frame)
    assert len(ce.read_trials(pd.DataFrame({"task": ["AA1", "IE2"]})).options) == 9


def test_a_designs_options_come_from_outcomes_only_if_that_is_clear():
    frame = pd.DataFrame({"outcome_left": [3, 1, 2], "outcome_right": [0, 5, 0]})
    design = ce.read_trials(frame)
    assert (design.participants, design.tasks, design.options) == (("1",), ("1",), ("left", "right"))
    assert design.ordered and design.outcomes.tolist() == frame.to_numpy().tolist()
    doubts = [
        {"outcome_left": [1, None, 2]},
        {"outcome_left_delay": 1},
        {"outcome_kind": "a"},
        {"outcome": 9},
    ]
    for unclear in [frame[["outcome_left"]], *(frame.assign(**doubt) for doubt in doubts)]:
        with pytest.raises(ce.CogevalError, match=r"response=.*add a column 'options'"):
            ce.read_trials(unclear)


def test_people_take_the_present_peoples_trials_in_turn():
    frame = bandit(people=2).iloc[3:]
    design = ce.read_trials(frame).for_people(11)
    parts = [frame[frame["participant"] == str(k % 2 + 1)].assign(participant=k + 1) for k in range(11)]
    assert_equal(design, ce.read_trials(pd.concat(parts).drop(columns="response")))
    with pytest.raises(ce.CogevalError, match="10,000,000"):
        design.for_people(10**12)


def test_trials_that_were_read_are_taken_as_they_are():
    trials = ce.read_trials(bandit())
    assert ce.read_trials(trials) is trials
    assert ce.read_trials(trials, name="mine").name == "mine"
    assert_equal(trials.take(trials.person > 1), ce.read_trials(bandit().iloc[16:]))


def test_training_data_keep_their_columns():
    class Reader(Habit):
        def fit(self, others):
            columns = list(train)[4:]
            pd.testing.assert_frame_equal(others[columns], ce.read_trials(train).tidy()[columns])

        def predict(self, trial):
            assert set(trial.extra) == {"block", "feature_size", "feature_stake"}
            return super().predict(trial)

    train = bandit(seed=1)
    ce.benchmark(bandit(), Reader, train=train, same_people=False, workers=1)
    for other in (train.drop(columns="feature_stake"), train.assign(feature_size=9)):
        with pytest.raises(ce.CogevalError, match="same features"):
            ce.benchmark(bandit(), "mfa", train=other, same_people=False)
    by_block = {"m": lambda trial: "xy"[trial.extra["block"] == 1]}
    ce.benchmark(bandit(), by_block, train=train.drop(columns="block"), same_people=False, reveal="block")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.integers(0, 999),
    st.sets(st.sampled_from(["block", "feature_stake", "outcome_x", "response", "trial", "condition"])),
    st.sampled_from([None, 1, 3]),
)
def test_tidy_reads_back(seed, dropped, most):
    frame = bandit(people=2, seed=seed).drop(columns=list(dropped))
    if most or "trial" in dropped:
        frame["count"] = np.random.default_rng(seed).integers((most or 1) + 1, size=len(frame))
        frame.loc[0, "count"] = 1
    trials = ce.read_trials(frame)
    assert len(trials) == (frame["count"].sum() if "count" in frame else len(frame))
    assert_equal(ce.read_trials(trials.tidy()), trials)


@pytest.mark.parametrize(("file", "people"), [("bandit", 44), ("pairs", 27), ("risk", 30)])
def test_real_learning_data(data_dir, file, people):
    trials = ce.read_trials(data_dir / "learning" / f"{file}.csv")
    assert len(trials.participants) == people and trials.extra["outcome"].notna().all()
    assert_equal(ce.read_trials(trials.tidy()), trials)
