import pandas as pd
import pytest

import cogeval as ce
from tests.prediction.helpers import assert_same_scores, plain

EIGHT = "|".join(
    f"{q};{x};{y}" for q in ("All", "Some", "No", "Some not") for x, y in (("cats", "pets"), ("pets", "cats"))
)


def written(**changes):
    """Four syllogisms in CCOBRA's format, with changes to the third."""
    frame = pd.DataFrame(
        {
            "id": [1, 1, 2, 2],
            "sequence": [0, 1, 0, 1],
            "task": ["Some;hunters;cats/All;hunters;pets", "No;cats;birds/All;pets;birds"] * 2,
            "choices": EIGHT + "|NVC",
            "response": ["Some;cats;pets", "No;pets;cats", "NVC", "No;cats;pets"],
            "response_type": "single-choice",
            "domain": "syllogistic",
        }
    )
    for column, value in changes.items():
        frame.loc[2, column] = value
    return frame


def test_syllogisms_get_their_short_names_and_twelve_features():
    trials = ce.read_trials(written())
    assert trials.tidy()["task"].tolist() == ["IA4", "EA3", "IA4", "EA3"]
    assert trials.tidy()["response"].tolist() == ["Iac", "Eca", "NVC", "Eac"]
    assert trials.features[trials.tasks.index("IA4")].tolist() == [0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1]


def test_unlisted_nvc_is_the_ninth_option_on_every_trial():
    trials = ce.read_trials(written().assign(choices=EIGHT))
    assert trials.options[8:] == ("NVC",) and trials.offered.all()
    assert ce.benchmark(trials, "random").tidy()["accuracy"][0] == pytest.approx(1 / 9)
    assert len(ce.read_trials(written(response="No;cats;pets").assign(choices=EIGHT)).options) == 8


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("task", "Some;hunters;cats", "two premises"),
        ("task", "Sum;hunters;cats/All;hunters;pets", "none of the quantifiers"),
        ("task", "Some;hunters;cats/All;dogs;pets", "share exactly one"),
        ("task", "Some;cats;pets/All;cats;pets", "share exactly one"),
        ("task", "Some;hunters/All;hunters;pets", "quantifier;term;term"),
        ("response", "Some;cats;hunters", "end terms"),
        ("response", "Most;cats;pets", "not among the options"),
        ("response", "NVC|No;cats;pets", "several responses"),
        ("response", "", "missing"),
        ("choices", "All;cats;dogs|NVC", "end terms"),
        ("choices", "NVC|", "nothing beside"),
        ("response_type", "multiple-choice", "file of their own"),
    ],
)
def test_a_fault_is_named_with_file_row_and_column(tmp_path, column, value, cause):
    written(**{column: value}).to_csv(tmp_path / "mine.csv", index=False)
    with pytest.raises(ce.CogevalError, match=f"mine.csv, row 4, column '{column}'.*{cause}"):
        ce.read_trials(tmp_path / "mine.csv")


def test_a_slip_among_short_names_is_not_taken_for_another_domain():
    frame = ce.datasets.simulated_reasoners(2).tidy()[["participant", "trial", "task", "response"]]
    assert len(ce.read_trials(frame).options) == 9
    frame.loc[5, "task"] = "AX1"
    with pytest.raises(ce.CogevalError, match="row 6, column 'task'"):
        ce.read_trials(frame)


def test_order_of_rows_and_choices_and_gaps_in_numbers_change_nothing():
    frame = plain()
    messy = frame.assign(options=["z|x|y", "y|z|x"] * 24, trial=frame["trial"] * 7 + 1).sample(
        frac=1, random_state=1
    )
    assert ce.read_trials(messy).hash == ce.read_trials(frame).hash
    first, second = (ce.benchmark(one, ["mfa", "ubcf"], folds=3, seed=1).tidy() for one in (frame, messy))
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize("settings", [{"sep": ";", "encoding": "utf-8-sig"}, {"sep": "\t", "index": True}])
def test_files_as_people_save_them_give_the_clean_result(tmp_path, settings):
    written().rename(columns=lambda name: f" {name.title()}").to_csv(
        tmp_path / "trials.csv", **{"index": False, **settings}
    )
    assert_same_scores(ce.benchmark(tmp_path / "trials.csv", "mfa"), ce.benchmark(written(), "mfa"))


def test_labels_stay_what_they_are(tmp_path):
    (tmp_path / "t.csv").write_text("participant,trial,task,response\n007,1,a,NA\n7,1,a,None\n")
    trials = ce.read_trials(tmp_path / "t.csv")
    assert (trials.participants, trials.options) == (("007", "7"), ("NA", "None"))


def test_rs_missing_response_is_not_an_option(tmp_path):
    (tmp_path / "t.csv").write_text("participant,trial,task,options,response\n1,1,a,x|y,x\n1,2,a,x|y,NA\n")
    with pytest.raises(ce.CogevalError, match="row 3, column 'response': the value is missing"):
        ce.read_trials(tmp_path / "t.csv")


def test_two_people_under_one_id_and_duplicated_rows_are_refused():
    for frame in (pd.concat([plain(), plain(seed=1)]), pd.concat([plain(), plain().head(1)])):
        with pytest.raises(ce.CogevalError, match="participant 1 has trial 1 more than once"):
            ce.read_trials(frame)


def test_columns_may_have_other_names():
    frame = plain().rename(columns={"participant": "vp", "response": "key"})
    assert ce.read_trials(frame, participant="vp", response="key").hash == ce.read_trials(plain()).hash
    with pytest.raises(ce.CogevalError, match="no column 'participant'"):
        ce.read_trials(frame)


def test_an_extra_column_may_have_a_roles_name():
    trials = ce.read_trials(plain().assign(item=lambda f: f["task"], task="sorting", id=0), task="item")
    assert list(trials.extra) == ["other_task", "id"]
    assert ce.read_trials(trials.tidy()).hash == ce.read_trials(plain()).hash


def test_features_come_from_columns_or_a_table():
    frame = plain().assign(size=lambda f: f["task"].str[1].astype(int) / 2)
    table = frame[["task", "size"]].drop_duplicates()
    variants = [
        ce.read_trials(frame, features="size"),
        ce.read_trials(frame.rename(columns={"size": "feature_size"})),
        ce.read_trials(plain(), features=table),
    ]
    for trials in variants:
        assert trials.features.tolist() == [[0], [0.5], [1], [1.5]] and trials.extra.empty
        assert ce.read_trials(trials.tidy()).hash == trials.hash
    with pytest.raises(ce.CogevalError, match="has no features"):
        ce.read_trials(plain(), features=table[1:])
    with pytest.raises(ce.CogevalError, match=r"column 'trial'.*one set of features"):
        ce.read_trials(frame, features=frame[["task", "trial"]])


def test_a_verification_is_a_choice_between_true_and_false():
    frame = written().assign(
        response_type="verify", choices="Some;pets;cats", response=["TRUE", "false", "1", "0"]
    )
    trials = ce.read_trials(frame)
    assert (trials.tasks, trials.options) == (("IA4:Ica", "EA3:Ica"), ("False", "True"))
    assert ce.benchmark(trials, "logic").tidy()["accuracy"][0] == 1
    other = ce.read_trials(frame.assign(domain="riddles", choices=["p", "p", "q", "p"]))
    assert len(other.tasks) == 3 and ce.read_trials(other.tidy()).hash == other.hash


@pytest.mark.parametrize(
    ("file", "people", "rows", "options"),
    [
        ("trials/veser2018", 34, 2058, 9),
        ("trials/dames2020_feedback", 146, 9321, 9),
        ("trials/generalized_quantifiers", 65, 5200, 13),
        ("trials/brand2025_multiple_choice", 95, 6080, 9),
        ("trials/wiens2021_verify", 107, 1605, 2),
        ("trials/conditionals", 96, 768, 8),
        ("categories/rocks_igneous_trials", 41, 6560, 10),
    ],
)
def test_every_real_file_runs_whole(data_dir, file, people, rows, options):
    trials = ce.read_trials(data_dir / f"{file}.csv")
    assert (len(trials.participants), len(trials), len(trials.options)) == (people, rows, options)
    assert ce.read_trials(trials.tidy()).hash == trials.hash
    table = ce.benchmark(trials, seed=1).tidy().set_index("model")
    assert table[["accuracy", "error", "brier", "log_loss"]].notna().all(axis=None)
    assert (table.loc[["mfa", "ubcf", "portfolio"], "conf_low"] > table.loc["random", "accuracy"]).all()
