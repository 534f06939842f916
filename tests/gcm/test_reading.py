"""Category files as people save them, and the errors that bad ones get."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogeval as ce
from cogeval.core.errors import InputError


def same(first, second):
    for a, b in zip(first.samples, second.samples, strict=True):
        assert (a.design.stimuli, a.design.categories) == (b.design.stimuli, b.design.categories)
        np.testing.assert_array_equal(a.design.coordinates, b.design.coordinates)
        np.testing.assert_array_equal(a.design.memory, b.design.memory)
        np.testing.assert_array_equal(a.counts, b.counts)
        assert a.observations == b.observations


def as_trials(frame):
    long = frame.melt(["stimulus", "dim_1", "dim_2", "category"], var_name="response")
    long["response"] = long["response"].str[2:]
    return long.loc[long.index.repeat(long.pop("value"))].sample(frac=1, random_state=1)


def test_the_published_counts_add_up():
    totals = [sample.counts.sum() for sample in ce.datasets.nosofsky1989().samples]
    assert totals == [41 * 65, 37 * 65, 43 * 65, 37 * 65]


SAVED = {
    "csv2": lambda f, path: f.to_csv(path, sep=";", decimal=",", index=False),
    "tabs and a mark": lambda f, path: f.to_csv(path, sep="\t", encoding="utf-8-sig", index=False),
    "row names and NA": lambda f, path: f.to_csv(path, na_rep="NA"),
    "upper case": lambda f, path: f.rename(columns=lambda name: f" {name.upper()} ").to_csv(
        path, index=False
    ),
    "lower case": lambda f, path: f.rename(columns=str.lower).to_csv(path, index=False),
    "reversed columns": lambda f, path: f[f.columns[::-1]].to_csv(path, index=False),
    "title": lambda f, path: path.write_text(f"Experiment 1\n\n{f.to_csv(index=False)},,,,,\n"),
}


@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving(frame, tmp_path, way):
    SAVED[way](frame, tmp_path / "mine.csv")
    data = ce.read_categories(tmp_path / "mine.csv")
    same(data, ce.read_categories(frame))
    assert data.name == "mine"


@pytest.mark.parametrize("names", [("NA", "None"), ("1", "2"), ("007", "7"), ("a b", "=1+1")])
def test_names_stay_what_they_are(frame, tmp_path, names):
    labels = dict(zip("AB", names, strict=True))
    renamed = frame.assign(category=frame["category"].map(labels), stimulus=["007", "7", "NA", "x", "None"])
    renamed.rename(columns={f"n_{k}": f"n_{v}" for k, v in labels.items()}).to_csv(
        tmp_path / "a.csv", index=False
    )
    data = ce.read_categories(tmp_path / "a.csv")
    assert set(data.samples[0].design.categories) == set(names)
    assert data.samples[0].design.stimuli == ("007", "7", "NA", "x", "None")
    same(data, ce.read_categories(data.tidy()))


def test_numbered_categories_that_pandas_wrote_as_decimals(frame, tmp_path):
    numbered = frame.assign(category=[1, 1, 2, 2, np.nan]).rename(columns={"n_A": "n_1", "n_B": "n_2"})
    numbered.to_csv(tmp_path / "a.csv", index=False)
    same(ce.read_categories(tmp_path / "a.csv"), ce.read_categories(numbered))


def test_other_column_names(frame):
    mine = frame.set_axis(["item", "size", "hue", "label", "left", "right"], axis=1)
    data = ce.read_categories(
        mine,
        stimulus="item",
        dimensions=["size", "hue"],
        category="label",
        counts={"A": "left", "B": "right"},
    )
    same(data, ce.read_categories(frame))
    assert data.samples[0].design.dimensions == ("size", "hue")


def test_trials_differ_from_counts_only_in_the_coefficient(frame):
    trials, counts = ce.read_categories(as_trials(frame)), ce.read_categories(frame)
    np.testing.assert_array_equal(trials.samples[0].counts, counts.samples[0].counts)
    values = [ce.marginal_likelihood(ce.GCM(), data, method="grid").log_ml for data in (counts, trials)]
    assert values[0] - values[1] == pytest.approx(np.log([10, 45, 120, 10, 210]).sum())
    same(trials, ce.read_categories(trials.tidy()))


def test_trials_with_stimuli_from_another_file(data_dir, igneous):
    folder = data_dir / "categories"
    data = ce.read_categories(folder / "rocks_igneous_trials.csv", stimuli=folder / "rocks.csv")
    assert len(data.samples[0].participants) == 41
    np.testing.assert_array_equal(data.samples[0].counts.sum(axis=0), igneous.samples[0].counts[0])


def test_an_exemplar_that_was_never_tested_is_still_in_memory(frame):
    trials = as_trials(frame).query("stimulus != 's2'")[["stimulus", "response"]]
    data = ce.read_categories(trials, stimuli=frame)
    assert data.samples[0].design.trained.tolist() == [True] * 4 + [False]
    same(data, ce.read_categories(data.tidy()))


def test_people_are_never_pooled_unasked(frame):
    two = pd.concat([frame.assign(Subject="a"), frame[1:].assign(Subject="b")])
    data = ce.read_categories(two)
    assert data.samples[0].participants == ("a", "b")
    assert data.select(participant="b").samples[0].design.trained.sum() == 4
    with pytest.raises(InputError, match=r"row 6, column 'stimulus'.*participant"):
        ce.read_categories(two.rename(columns={"Subject": "who"}))


@pytest.mark.parametrize(
    "header", ["id", "subject_nr", "subj_idx", "sub", "ppt", "PID", "workerid", "Participant Private ID"]
)
def test_a_column_that_may_name_people_is_not_read_past(frame, header):
    trials = as_trials(frame).assign(**{header: [1, 2] * 25}, subtype=range(50), stimulus_id=range(50))
    with pytest.raises(InputError, match=f"participant='{header}'"):
        ce.read_categories(trials)
    assert ce.read_categories(trials, participant=header).samples[0].participants == ("1", "2")
    assert ce.read_categories(trials.assign(**{header: 1})).samples[0].counts.sum() == 50


def test_conditions_may_have_categories_of_their_own(frame):
    other = frame.assign(condition="y", category=["A", "C", "B", "B", None], n_C=1)
    data = ce.read_categories(pd.concat([frame.assign(condition="x", n_C=0), other]))
    assert [sample.design.categories for sample in data.samples] == [("A", "B"), ("A", "B", "C")]
    assert ce.marginal_likelihood(ce.GCM(), data, method="grid").tidy()["condition"].tolist() == ["x", "y"]


def marked(frame, mark):
    return frame.assign(category=frame["category"].fillna(mark))


LAYOUTS = {
    "trials": lambda f, mark: (as_trials(marked(f, mark)), None),
    "counts": lambda f, mark: (marked(f, mark), None),
    "a column of zeros": lambda f, mark: (marked(f, mark).assign(**{f"n_{mark}": 0}), None),
    "stimuli": lambda f, mark: (as_trials(f)[["stimulus", "response"]], marked(f, mark).iloc[:, :4]),
    "untested": lambda f, mark: (f.iloc[:4, [0, 4, 5]], marked(f, mark).iloc[:, :4]),
    "conditions": lambda f, mark: (
        pd.concat([as_trials(f).assign(condition="x"), as_trials(marked(f, mark)).assign(condition="y")]),
        None,
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("mark", ["transfer", "-", "?", "0", "T", "new", "none", "99", "3", "ambiguous"])
def test_a_mark_of_transfer_items_is_no_category(frame, layout, mark):
    data, stimuli = LAYOUTS[layout](frame, mark)
    with pytest.raises(
        InputError, match=r"row \d+, column 'category'.*nobody gives.*leave their category empty"
    ):
        ce.read_categories(data, stimuli=stimuli)


@pytest.mark.parametrize("mark", [0, 3, 99])
def test_a_code_among_numbered_categories_is_no_category(frame, mark):
    trials = as_trials(marked(frame, str(mark))).replace({"A": "1", "B": "2"})
    with pytest.raises(InputError, match="nobody gives"):
        ce.read_categories(trials)


def test_real_categories_need_not_be_used(frame):
    def categories(data):
        read = ce.read_categories(data)
        same(read, ce.read_categories(read.tidy()))
        return read.samples[0].design.categories

    birds = frame.assign(category=["A", "A", "B", "bird", None])
    trials = as_trials(marked(frame, "bird"))
    assert categories(as_trials(marked(frame, "C"))) == ("A", "B", "C")
    assert categories(as_trials(frame).assign(response="A")) == ("A", "B")
    for data in (
        as_trials(birds),
        pd.concat([trials.assign(participant=1), trials.assign(participant=2, response="bird")]),
        marked(frame, "bird").iloc[:, :4],
        marked(frame, "bird").assign(n_A=0, n_B=0, n_bird=0),
        trials.assign(feedback_bird=np.where(trials["category"] == "bird", 1, np.nan)),
    ):
        assert categories(data) == ("A", "B", "bird")


def changed(column, row, value):
    def change(frame):
        frame = frame.astype({column: object})
        frame.loc[row, column] = value
        return frame

    return change


FAULTS = {
    r"row 3, column 'n_A'.*less than 0": changed("n_A", 1, -1),
    r"row 4, column 'n_B'.*whole": changed("n_B", 2, 2.5),
    r"row 2, column 'n_B'.*missing": changed("n_B", 0, None),
    r"row 5, column 'dim_2'.*missing": changed("dim_2", 3, None),
    r"row 6, column 'dim_1'.*'s1' is at another position on row 2": changed("stimulus", 4, "s1"),
    r"row 3, column 'n_C'.*'C' has no exemplars": lambda f: f.assign(n_C=[0, 2, 0, 0, 0]),
    r"row 2, column 'n_C'.*'C' has no exemplars": lambda f: f.assign(n_C=0),
    r"row 2, column 'n_B'.*'B' has no exemplars": lambda f: f.assign(category=["A", "A", None, None, None]),
    r"row 6, column 'category'.*no column n_C": changed("category", 4, "C"),
    r"row 7, column 'category'.*trained differently": lambda f: pd.concat(
        [f.assign(participant=1), f[:1].assign(participant=2, category="B")]
    ),
    r"row 2, column 'feedback_A'.*sum to 1": lambda f: f.assign(feedback_A=30, feedback_B=10),
    r"row 3, column 'frequency'": lambda f: f.assign(frequency=[1, None, 1, 1, None]),
    r"row 2, column 'response'.*'skip' has no exemplars": lambda f: changed("response", 0, "skip")(
        as_trials(f).reset_index(drop=True)
    ),
    r"one trial or several": lambda f: as_trials(f).assign(Freq=3),
    r"both counts and 'response'": lambda f: f.assign(response=list("AABBA")),
    r"one position": lambda f: f.assign(dim_1=1, dim_2=1),
    r"no coordinates": lambda f: f.drop(columns=["dim_1", "dim_2"]),
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named(frame, tmp_path, message):
    FAULTS[message](frame).to_csv(tmp_path / "bad.csv", index=False)
    with pytest.raises(InputError, match=rf"bad\.csv.*{message}"):
        ce.read_categories(tmp_path / "bad.csv")


def printed(frame, digits=2):
    n = frame["n_A"] + frame["n_B"]
    shares = {f"p_{name}": (frame[f"n_{name}"] / n).round(digits) for name in "AB"}
    return frame.drop(columns=["n_A", "n_B"]).assign(**shares, n=n)


def percent(frame):
    return frame.assign(p_A=frame["p_A"] * 100, p_B=frame["p_B"] * 100)


PRINTED = {
    "both": lambda f: f,
    "the first": lambda f: f.drop(columns="p_B").rename(columns={"n": "N trials"}),
    "the second": lambda f: f.drop(columns="p_A").rename(columns={"p_B": "Proportion b", "n": "trials"}),
    "as in a paper": lambda f: f.rename(columns={"p_A": "P(A)", "p_B": "P(B)"}).assign(p_correct=0.5),
    "percentages": percent,
    "signs": lambda f: f.drop(columns=["p_A", "p_B"]).assign(prop_A=f["p_A"].map("{:.0%}".format)),
    "%": lambda f: percent(f).drop(columns="p_B").rename(columns={"p_A": "%A"}),
}


@pytest.mark.parametrize("digits", [2, 3, 17])
@pytest.mark.parametrize("way", PRINTED)
def test_proportions_give_the_counts_behind_them(frame, tmp_path, way, digits):
    frame = frame.assign(n_B=frame["n_B"] + [3, 7, 11, 0, 27])
    PRINTED[way](printed(frame, digits)).to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    data = ce.read_categories(tmp_path / "a.csv")
    same(data, ce.read_categories(frame))
    assert len(data.run["notes"]) == (way == "percentages")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 90), min_size=3, max_size=3).filter(any))
def test_rounded_proportions_give_the_nearest_counts_and_a_note_if_others_fit(counts):
    n = sum(counts)
    shares = np.round(np.array(counts) / n, 2)
    every = np.array([(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a)])
    fitting = every[(np.abs(every / n - shares) < 0.005 + 1e-9).all(axis=1)]
    stimuli = pd.DataFrame({"stimulus": [1, 2, 3], "dim_1": [1, 2, 3], "category": list("ABC"), "n": n})
    data = ce.read_categories(stimuli.assign(**dict(zip(["p_A", "p_B", "p_C"], shares, strict=True))))
    found = data.samples[0].counts[0, 0]
    assert found.tolist() in fitting.tolist()
    assert ((found - shares * n) ** 2).sum() == pytest.approx(((fitting - shares * n) ** 2).sum(axis=1).min())
    assert ("fit several counts" in " ".join(data.run["notes"])) == (len(fitting) > 1)


MISPRINTS = {
    r"row 3, column 'p_A'.*no whole count out of 10 gives 0.83": changed("p_A", 1, 0.83),
    r"row 3, column 'p_A'.*add up to 10": changed("p_B", 1, 0.9),
    r"row 3, column 'p_B'.*more than 1": changed("p_B", 1, 20),
    r"row 3, column 'p_B'.*missing": changed("p_B", 1, None),
    r"row 2, column 'p_A'.*% sign": changed("p_A", 1, "80%"),
    r"need one column n.*none": lambda f: f.drop(columns="n"),
    r"need one column n.*n and trials": lambda f: f.assign(trials=1),
    r"p_correct names none": lambda f: f.drop(columns="p_B").rename(columns={"p_A": "p_correct"}),
    r"nobody gives the response 'transfer'": lambda f: marked(f, "transfer"),
    r"transfer items have an empty category": lambda f: marked(f, "transfer").drop(columns="p_B"),
    r"earlier row too": lambda f: pd.concat([f, f]),
    r"row 2, column 'n_A'.*name the columns p_A": lambda f: f.rename(columns={"p_A": "n_A", "p_B": "n_B"}),
    r"row 2, column 'n'.*percentages": lambda f: (
        percent(f).round().rename(columns={"p_A": "n_A", "p_B": "n_B"})
    ),
}


@pytest.mark.parametrize("message", MISPRINTS)
def test_faults_in_proportions_are_named(frame, tmp_path, message):
    MISPRINTS[message](printed(frame)).to_csv(tmp_path / "bad.csv", index=False)
    with pytest.raises(InputError, match=rf"bad\.csv.*{message}"):
        ce.read_categories(tmp_path / "bad.csv")


def test_counts_come_before_proportions(frame):
    same(ce.read_categories(frame.assign(p_A=0.5, n=10)), ce.read_categories(frame))


@pytest.mark.parametrize("layout", [lambda frame: frame, as_trials])
def test_blocks_are_pooled_with_a_note(frame, layout):
    blocks = pd.concat([layout(frame).assign(Block=k, participant=p) for k in (1, 2) for p in "ab"])
    data = ce.read_categories(blocks)
    assert data.samples[0].counts.sum() == 200
    for one in (data, data.select(participant="b"), ce.read_categories(data.tidy())):
        assert 'condition="block"' in one.run["notes"][0] and "blocks are pooled" in repr(one)
    apart = ce.read_categories(blocks, condition="block")
    assert [sample.counts.sum() for sample in apart.samples] == [100, 100]
    unblocked = ce.read_categories(as_trials(frame)).tidy()
    for quiet in (apart.tidy(), blocks.assign(condition=blocks["Block"]), unblocked):
        assert not ce.read_categories(quiet).run["notes"] and not apart.run["notes"]
