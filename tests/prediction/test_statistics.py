import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import cogeval as ce
from cogeval.syllogisms.simulation import BestPossible
from tests.prediction.helpers import plain


@pytest.fixture(scope="module")
def result():
    frame = ce.datasets.simulated_reasoners(25, seed=3).tidy()
    frame = frame[(frame.index % 7 > 0) & ((frame["participant"] != "simulated-2") | (frame["trial"] < 3))]
    return ce.benchmark(frame, ["random", "mfa", "logic", BestPossible()], seed=1)


def by_person(result, metric):
    return result.participants().pivot(index="participant", columns="model", values=metric)


def test_people_count_equally_whatever_their_number_of_trials(result):
    people = result.trials().query("model == 'mfa'").groupby("participant")["score"].mean()
    row = result.tidy().set_index("model").loc["mfa"]
    low, high = stats.ttest_1samp(people, 0).confidence_interval()
    assert row[["accuracy", "error", "conf_low", "conf_high"]].tolist() == pytest.approx(
        [people.mean(), people.sem(), low, high]
    )
    assert result.participants()["n_trials"].min() == 2


@pytest.mark.parametrize("metric", ["accuracy", "brier", "log_loss"])
def test_differences_are_paired_with_holms_correction(result, metric):
    people = by_person(result, metric)
    table = result.tidy("differences").query("metric == @metric").sort_values("p_value")
    tests = [stats.ttest_rel(people[row.model], people[row.baseline]) for row in table.itertuples()]
    p = np.array([test.pvalue for test in tests])
    np.testing.assert_allclose(table["p_value"], p, rtol=1e-6)
    np.testing.assert_allclose(table["conf_low"], [test.confidence_interval().low for test in tests])
    np.testing.assert_allclose(
        table["p_holm"], np.minimum(np.maximum.accumulate(p * np.arange(6, 0, -1)), 1), rtol=1e-6
    )


@pytest.mark.parametrize("by", ["position", "task", "validity"])
def test_breakdowns_average_within_people_first(result, by):
    trials = result.trials()
    trials["position"] = trials.groupby(["model", "participant"]).cumcount() + 1
    invalid = trials.query("model == 'logic' and prediction == 'NVC'")["task"]
    trials["validity"] = np.where(trials["task"].isin(invalid), "invalid", "valid")
    people = trials.groupby(["model", by, "participant"])["score"].mean().groupby(["model", by])
    table = result.tidy(f"by_{by}").set_index(["model", by]).sort_index()
    np.testing.assert_allclose(
        table[["n_participants", "accuracy", "error"]], people.agg(["size", "mean", "sem"]), atol=1e-12
    )


def test_shares_run_from_chance_to_the_bound_with_the_jackknifes_error(result):
    table, gains = result.tidy("shares").set_index("model"), by_person(result, "accuracy") - 1 / 9
    assert table["estimate"][["random", "BestPossible"]].tolist() == pytest.approx([0, 1])
    assert table["estimate"]["mfa"] == pytest.approx(gains["mfa"].mean() / gains["BestPossible"].mean())
    without = gains.sum() - gains
    jackknife = (without["mfa"] / without["BestPossible"]).std(ddof=0) * np.sqrt(len(gains) - 1)
    assert table["error"]["mfa"] == pytest.approx(jackknife, rel=0.05)


def test_shares_of_no_gain_and_a_lone_person_are_unreliable():
    assert set(ce.benchmark(plain(), ["random", "mfa"]).tidy("shares")["status"]) == {"unreliable"}
    alone = ce.benchmark(plain(people=1), ["random", "mfa", "ubcf", lambda _: "x"])
    assert alone.tidy()["error"].isna().all() and alone.tidy()["log_loss"].notna().all()
    assert set(alone.tidy()["status"]) == set(alone.tidy("differences")["status"]) == {"unreliable"}


def test_equal_models_do_not_differ():
    table = ce.benchmark(plain(), {"a": "mfa", "b": "mfa"}).tidy("differences")
    assert (table["estimate"] == 0).all() and (table["p_holm"] == 1).all()


def test_scores_of_probabilities_have_their_closed_forms():
    frame = plain().assign(response=list("xxyz") * 12)
    row = ce.benchmark(frame, lambda _: {"x": 0.4, "y": 0.4, "z": 0.2}).tidy().iloc[0]
    expected = [0.375, 0.75 * 0.56 + 0.25 * 0.96, -0.75 * np.log(0.4) - 0.25 * np.log(0.2)]
    assert row[["accuracy", "brier", "log_loss"]].tolist() == pytest.approx(expected)
    assert np.isnan(row["guess_rate"])


def test_a_multiple_choice_is_scored_option_by_option():
    frame = plain().assign(response_type="multiple-choice", response="x|y")
    table = ce.benchmark(
        frame, {"set": lambda _: {"x"}, "p": lambda _: {"x": 0.9, "y": 0.5, "z": 0.8}}
    ).tidy()
    assert table["accuracy"].tolist() == pytest.approx([2 / 3, 1 / 2])
    assert table["log_loss"].tolist() == pytest.approx(
        [-np.log([2 / 3, 2 / 3, 1 / 3]).mean(), -np.log([0.9, 0.5, 0.2]).mean()]
    )
    assert table["brier"][1] == pytest.approx(2 * (0.01 + 0.25 + 0.64) / 3)


@pytest.mark.parametrize(("tasks", "tolerance"), [(3, 1e-5), (400, 2e-3)])
def test_the_rate_of_guessing_is_fitted_on_the_other_people(tasks, tolerance):
    frame = plain(people=4, length=150, tasks=tasks)
    frame["response"] = frame["response"].where(frame.index % 2 == 0, "x")
    share = 0.55 + 0.4 * frame["task"].str[1:].astype(int) / tasks
    table = pd.DataFrame({"task": frame["task"], "x": share, "y": 1 - share, "z": 0}).drop_duplicates()
    given = np.select([frame["response"] == "x", frame["response"] == "y"], [share, 1 - share], 0)

    def loss(rate, rows):
        return -np.log((1 - rate) * given[rows] + rate / 3).mean()

    result = ce.benchmark(frame, table)
    for row in result.participants().itertuples():
        own = frame["participant"] == row.participant
        rate = optimize.minimize_scalar(loss, bounds=(0, 1), args=(~own,), options={"xatol": 1e-9}).x
        assert row.log_loss == pytest.approx(loss(rate, own), abs=tolerance)
    assert "mixed with guessing" in " ".join(result.run["notes"])


def test_a_model_that_was_never_wrong_in_training_still_has_a_finite_log_loss():
    frame = plain().assign(response=["y"] + ["x"] * 47)
    assert np.isfinite(ce.benchmark(frame, lambda _: "x").participants()["log_loss"]).all()


def test_a_result_is_rebuilt_from_its_frames(result):
    assert repr(type(result)(result.frames(), result.run)) == repr(result)
    assert isinstance(result.frames()["trials"]["prediction"].dtype, pd.CategoricalDtype)
