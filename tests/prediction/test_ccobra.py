"""Against the ccobra package itself, which runs the same files in this process."""

import json
from pathlib import Path

import ccobra
import pandas as pd
import pytest

import cogeval as ce
from cogeval.api.prediction import benchmark_file
from tests.prediction import ccobra_models
from tests.prediction.helpers import PROTOCOLS, assert_same_scores, bandit, plain

pytestmark = pytest.mark.filterwarnings("ignore:.*load_module.*:DeprecationWarning")
WITNESS = {"filename": ccobra_models.__file__, "classname": "Witness"}


def sample(data_dir, name="Ragni2016", people=slice(0, 4), length=5):
    frame = pd.read_csv(next(data_dir.rglob(f"{name}.csv")))
    frame = frame[frame["id"].isin(frame["id"].unique()[people])].groupby("id").head(length)
    return frame.drop(columns=["age", "gender", "response_time"], errors="ignore")


def write(folder, data, **content):
    for role, frame in data.items():
        frame.to_csv(folder / f"{role}.csv", index=False)
    content = {"models": [WITNESS], **{f"data.{role}": f"{role}.csv" for role in data}, **content}
    (folder / "bench.json").write_text(json.dumps(content))
    return folder / "bench.json"


def assert_as_ccobra(path, **arguments):
    result = benchmark_file(
        path, ccobra_csv=path.parent / "ours.csv", **{"seed": 1, "workers": 1, **arguments}
    )
    specification = ccobra.benchmark.Benchmark(str(path), argmodel=(None, None))
    theirs, logs = ccobra.benchmark.Evaluator(specification, is_silent=True).evaluate()
    theirs.to_csv(path.parent / "theirs.csv", index=False)
    ours, theirs = (pd.read_csv(path.parent / f"{name}.csv") for name in ("ours", "theirs"))
    pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, check_like=True)
    if logs:
        expected = [log for model in logs.values() for log in model.values()]
        assert [json.loads(log) for log in result.tidy("model_logs")["log"]] == expected
    return result, theirs


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("training", ["corresponding", "separate", "none"])
def test_every_hook_is_called_as_ccobra_calls_it(tmp_path, data_dir, protocol, training):
    test = sample(data_dir)
    others = sample(data_dir, "dames2020_feedback", slice(0, 11), 2)  # other people under the same ids
    data = {"test": test} | {"corresponding": {"pre_train": test}, "separate": {"pre_train": others}}.get(
        training, {}
    )
    result, theirs = assert_as_ccobra(
        write(tmp_path, data, type=protocol, corresponding_data=training == "corresponding")
    )
    assert result.tidy()["accuracy"][0] == pytest.approx(theirs["score_response"].mean())
    assert result.tidy()["in_sample"][0] == (protocol == "coverage")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_instance_predicts_what_the_file_does_and_spoils_nothing(tmp_path, data_dir, protocol):
    test = sample(data_dir)
    path = write(tmp_path, {"test": test, "pre_train": test}, type=protocol, corresponding_data=True)
    from_file = benchmark_file(path, ccobra_csv=tmp_path / "file.csv")
    for model in (ccobra_models.Witness(), ccobra_models.Vandal()):
        assert_same_scores(ce.benchmark(tmp_path / "test.csv", model, protocol=protocol), from_file)
    benchmark_file(
        tmp_path / "test.csv",
        [f"{ccobra_models.__file__}:Witness"],
        protocol=protocol,
        ccobra_csv=tmp_path / "own.csv",
    )
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "own.csv"), pd.read_csv(tmp_path / "file.csv"))


@pytest.mark.parametrize(
    "name", ["brand2025_multiple_choice", "wiens2021_verify", "conditionals", "generalized_quantifiers"]
)
def test_other_domains_and_types_of_response(tmp_path, data_dir, name):
    test = sample(data_dir, name, slice(0, 2), 80)
    path = write(tmp_path, {"test": test, "pre_train": test}, corresponding_data=True)
    result, _ = assert_as_ccobra(path)
    if name != "generalized_quantifiers":  # CCOBRA's sort may reorder its equal sequence numbers
        assert_same_scores(ce.benchmark(tmp_path / "test.csv", ccobra_models.Witness()), result)


def test_arguments_names_auxiliary_targets_and_the_persons_other_data(tmp_path, data_dir):
    frame = sample(data_dir, length=8).assign(time=lambda f: f["sequence"] * 10.5, age=lambda f: f["id"] + 20)
    parts = {"test": frame[frame["sequence"] > 3], "pre_train_person": frame[frame["sequence"] < 2]}
    parts["pre_person_background"] = frame[frame["sequence"] == 2][:2]
    time = {
        "data_column": "time",
        "comparator": "absdiff",
        "prediction_fn_name": "predict_time",
        "adapt_fn_name": "adapt_time",
    }
    models = [WITNESS, WITNESS | {"args": {"salt": 3}}, WITNESS | {"override_name": "Third"}]
    path = write(tmp_path, parts, models=models, aux_evaluations=[time], comparator="nvc")
    result, theirs = assert_as_ccobra(path, reveal=["age"], workers=2)
    assert result.tidy()["model"].tolist() == ["Witness", "Witness'", "Third"]
    assert set(result.tidy()["measure"]) == {"nvc accuracy"}
    assert result.tidy("targets")["estimate"].tolist() == pytest.approx(
        theirs.groupby("model", sort=False)["score_time"].mean()
    )


def test_ratings_with_a_comparator_and_encoder_of_ones_own(tmp_path):
    (tmp_path / "gap.py").write_text(
        "import ccobra\nclass Gap(ccobra.CCobraComparator):\n"
        "    def compare(self, prediction, target, *_): return abs(prediction - target) ** 0.5\n"
        "    def get_name(self): return 'Gap'\n"
    )
    (tmp_path / "upper.py").write_text(
        "import ccobra\nclass Upper(ccobra.CCobraTaskEncoder):\n"
        "    def encode_task(self, task): return task[0][0].upper()\n"
    )
    frame = plain(options="0379").rename(
        columns={"participant": "id", "trial": "sequence", "options": "choices"}
    )
    frame = frame.assign(choices="0|9", domain="ratings", response_type="value")
    path = write(tmp_path, {"test": frame}, comparator="gap.py", task_encoders={"ratings": "upper.py"})
    result, theirs = assert_as_ccobra(path)
    assert result.tidy()["accuracy"][0] == pytest.approx(theirs["score_response"].mean()) and "gap" in repr(
        result
    )


def test_multiple_and_single_choices_in_one_file(tmp_path, data_dir):
    several = sample(data_dir, "brand2025_multiple_choice").assign(sequence=lambda f: f["sequence"] + 10)
    assert_as_ccobra(write(tmp_path, {"test": pd.concat([sample(data_dir), several])}))


def test_models_keep_their_own_helpers_and_files(tmp_path, data_dir):
    for index in (0, 1):
        folder = tmp_path / f"model{index}"
        folder.mkdir()
        (folder / "index.txt").write_text(str(index))
        (folder / "helper.py").write_text(f"SHIFT = {2 * index}")
        (folder / "model.py").write_text(
            "import ccobra, helper, pathlib\nclass Model(ccobra.CCobraModel):\n"
            "    def __init__(self): super().__init__('M', ['syllogistic'], ['single-choice'])\n"
            "    def predict(self, item, **kwargs):\n"
            "        return item.choices[helper.SHIFT + int(pathlib.Path('index.txt').read_text())]\n"
        )
    before = Path.cwd()
    result, _ = assert_as_ccobra(
        write(tmp_path, {"test": sample(data_dir)}, models=["model0", "model1/model.py"])
    )
    assert result.trials().groupby("model")["prediction"].agg(set).tolist() == [{"Aac"}, {"Ica"}]
    assert Path.cwd() == before


class Memory(ccobra.CCobraModel):
    """Right whenever it was trained on the trial, or is shown a copy of the response."""

    def __init__(self):
        super().__init__("Memory", ["syllogistic"], ["single-choice"])

    def pre_train(self, dataset):
        self.known = {
            (one["item"].identifier, one["item"].task_str): one["response"] for p in dataset for one in p
        }

    def predict(self, item, **kwargs):
        return kwargs.get("copy") or self.known.get((item.identifier, item.task_str), [["NVC"]])


def test_ccobras_leaks_are_closed(tmp_path, data_dir):
    test = sample(data_dir).assign(copy=lambda f: f["response"])
    path = write(
        tmp_path, {"test": test, "pre_train": test}, models=[{"filename": __file__, "classname": "Memory"}]
    )
    result = benchmark_file(path, ["nvc", "mfa"])
    assert result.tidy()["accuracy"][0] == result.tidy()["accuracy"][1] < 1
    assert result.tidy()["accuracy"][2] == ce.benchmark(test, "mfa").tidy()["accuracy"][0]
    assert (
        "left out of their own" in " ".join(result.run["notes"])
        and "did not see copy" in result.tidy()["note"][0]
    )
    assert benchmark_file(path, reveal=["copy"]).tidy()["accuracy"][0] == 1
    assert benchmark_file(write(tmp_path, {"test": test, "pre_train_person": test})).tidy()["in_sample"][0]


def test_simulated_reasoners_are_spelled_out_for_ccobra_models():
    class Logic(Memory):
        def predict(self, item, **kwargs):
            syllogism = ccobra.syllogistic.Syllogism(item)
            return syllogism.decode_response(syllogism.logically_valid_conclusions()[0])

    trials = ce.benchmark(ce.datasets.simulated_reasoners(2), [Logic(), "logic"]).trials()
    theirs, ours = trials["prediction"].to_numpy().reshape(2, -1)
    assert all(one in allowed.split("|") for one, allowed in zip(theirs, ours, strict=True))


@pytest.mark.parametrize(
    ("predict", "cause"),
    [
        (lambda self, item, **_: [["All", "a", "b"]], "'All;a;b', which is none of the options"),
        (lambda self, item, **_: "Aac", "none of the options"),
        (lambda self, item, **kwargs: kwargs["age"], "'age' is hidden from predictions unless `reveal`"),
    ],
)
def test_faults_name_model_person_and_trial(data_dir, predict, cause):
    with pytest.raises(ce.CogevalError, match=f"'Memory', participant 1, trial 0: .*{cause}"):
        ce.benchmark(sample(data_dir).assign(age=30), type("Faulty", (Memory,), {"predict": predict})())


def test_faulty_files_are_named(tmp_path, data_dir):
    test = sample(data_dir)
    with pytest.raises(ce.CogevalError, match="does not support the domain 'nonmonotonic'"):
        ce.benchmark(sample(data_dir, "conditionals"), Memory())
    with pytest.raises(ce.CogevalError, match=r"bench.json is not a benchmark file.*absent.py"):
        benchmark_file(write(tmp_path, {"test": test}, models=["absent.py"]))
    test.loc[2, "task"] = "All;a;b"
    with pytest.raises(ce.CogevalError, match=r"test.csv, row 4, column 'task'"):
        benchmark_file(write(tmp_path, {"test": test}))


def test_own_models_by_path(tmp_path):
    plain().to_csv(tmp_path / "trials.csv", index=False)
    (tmp_path / "choice.py").write_text("BEST = 'x'")
    (tmp_path / "mine.py").write_text(
        "import choice\nclass Mine:\n    def predict(self, trial): return choice.BEST\n"
    )
    (tmp_path / "table.csv").write_text("task,prediction\nt0,x\nt1,x\nt2,x\nt3,x\n")
    models = [f"{tmp_path}/mine.py", f"{tmp_path}/mine.py:Mine", f"B={tmp_path}/table.csv", "Guess=random"]
    table = benchmark_file(tmp_path / "trials.csv", models, workers=2).tidy()
    assert table["model"].tolist() == ["mine", "Mine", "B", "Guess"]
    assert table["accuracy"][:3].tolist() == pytest.approx([(plain()["response"] == "x").mean()] * 3)
    with pytest.raises(ce.CogevalError, match="defines no 'Other'"):
        benchmark_file(tmp_path / "trials.csv", [f"{tmp_path}/mine.py:Other"])


def test_block_and_features_come_before_the_response_and_outcomes_after_it():
    known = {"block", "feature_size", "feature_stake"}
    every = known | {"condition", "outcome", "outcome_x", "outcome_y"}

    class Strict(ccobra.CCobraModel):
        def __init__(self):
            super().__init__("Strict", ["generic"], ["single-choice"])

        def pre_train(self, dataset):
            assert set(dataset[0][0]["aux"]) == every

        def predict(self, item, **kwargs):
            assert set(kwargs) == known
            return item.choices[0]

        def adapt(self, item, target, **kwargs):
            assert set(kwargs) == every

    assert_same_scores(ce.benchmark(bandit(), Strict(), workers=1), ce.benchmark(bandit(), lambda _: "x"))


def test_a_benchmark_files_further_columns_mean_what_they_do_in_ccobra(tmp_path, data_dir):
    test = sample(data_dir).assign(count=3, block=None)
    assert benchmark_file(write(tmp_path, {"test": test}), ["nvc"]).tidy()["n_trials"][0] == len(test)
