"""Design analysis: power against a closed form, over sample sizes, and under a time limit."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cogeval as ce
from cogeval.core.errors import InputError
from cogeval.evidence.problem import Settings
from cogeval.run import job, pace
from cogeval.workflow import recovery, sensitivity
from cogeval.workflow.recovery_tables import recovery_tables
from cogeval.workflow.simulation import Simulator
from tests.models.learning import PRIORS, bandit, learner

pytestmark = pytest.mark.usefixtures("seeded")

TOSSES = 10  # of each person
DESIGN = pd.DataFrame({"options": ["yes|no"], "count": TOSSES})


def coin(p):
    return {"yes": p, "no": 1 - p}


def models():
    return {
        "fair": ce.Model({"p": 0.5}, coin, people="pooled"),
        "free": ce.Model({"p": ce.priors.Beta(1, 1)}, coin, people="pooled"),
    }


def analysis(design=DESIGN, **options):
    return ce.model_recovery(models(), design, **{"method": "grid", "workers": 1} | options)


@cache
def two_sizes():
    return analysis(participants=[12, 2], simulations=20, threshold=3, seed=1)


def exact(n):
    """For each number of heads, the log Bayes factor of `free`, and its probability under each model."""
    fair, free = stats.binom.pmf(np.arange(n + 1), n, 0.5), np.full(n + 1, 1 / (n + 1))
    return np.log(free / fair), {"fair": fair, "free": free}


def exact_power(n, truth, threshold):
    log_bf, chances = exact(n)
    lead = log_bf if truth == "free" else -log_bf
    return [chances[truth][x >= np.log(threshold)].sum() for x in (lead, -lead)]


def test_power_is_that_of_the_binomial():
    rows = two_sizes().tidy("power")
    assert rows[["participants", "true_model"]].to_numpy().tolist() == [
        [size, name] for size in (2, 12) for name in ("fair", "free")
    ]
    for row in rows.itertuples():
        expected = exact_power(row.participants * TOSSES, row.true_model, 3)
        for share, chance in zip((row.compelling, row.misleading), expected, strict=True):
            assert stats.binomtest(round(share * row.n), row.n, chance).pvalue > 1e-5
    # Each simulated Bayes factor is one that its sample size can give.
    for size, runs in two_sizes().tidy("simulations").groupby("participants"):
        log_bf = np.diff(runs["log_ml"])[::2]
        assert np.abs(log_bf[:, None] - exact(size * TOSSES)[0]).min(axis=1).max() < 1e-5


def simulations(log_mls, truth="A", names="ABC"):
    rows = [
        {"simulation": k, "model": name, "log_ml": x, "probability": np.exp(x) / np.exp(own).sum()}
        for k, own in enumerate(log_mls)
        for name, x in zip(names, own, strict=True)
    ]
    return pd.DataFrame(rows).assign(dataset="x", participants=1, true_model=truth, status="ok", reason=None)


@pytest.mark.parametrize("threshold", [2, 16])
def test_every_outcome_once_gives_the_exact_power(threshold):
    """All numbers of heads are equally likely under `free`. No heads in 7 has a Bayes factor of just 16."""
    runs = simulations([(0, x) for x in exact(7)[0]], "free", ["fair", "free"])
    row = recovery_tables(runs, threshold, ["free"], 1)["power"].iloc[0]
    assert (row["compelling"], row["misleading"]) == {2: (0.5, 0.25), 16: (0.25, 0)}[threshold]


def test_compelling_needs_every_rival_beaten_and_misleading_only_one_ahead():
    runs = simulations([(0, -3, -3), (0, -3, -1), (0, -3, 3), (0, 3, 3), (0, -3, np.nan)])
    runs.loc[14, ["status", "reason"]] = "unreliable", "It failed."
    row = recovery_tables(runs, 10, ["A"], 1)["power"].iloc[0]
    assert (row["compelling"], row["misleading"], row["status"]) == (0.2, 0.4, "unreliable")


def test_a_share_of_none_or_all_has_an_error_that_reaches_what_is_plausible():
    row = recovery_tables(simulations([(0, -3, -3)] * 100), 10, ["A"], 1)["power"].iloc[0]
    assert (row["compelling"], row["misleading"]) == (1, 0)
    assert 2 * row[["compelling_error", "misleading_error"]].to_numpy() == pytest.approx(3 / 100, rel=0.15)


def test_a_size_has_the_same_results_alone_and_on_any_executor():
    with ThreadPoolExecutor(2) as executor:
        alone = analysis(participants=12, simulations=2, seed=1, executor=executor)
    both = two_sizes().tidy("simulations").query("participants == 12 and simulation <= 2")
    pd.testing.assert_frame_equal(
        alone.tidy("simulations"), both.drop(columns="participants").reset_index(drop=True), check_exact=True
    )
    assert [name for name in alone.tables if "participants" in alone.tidy(name)] == ["power"]
    assert all("participants" in two_sizes().tidy(name) for name in alone.tables)


def test_the_designs_own_people_are_counted_in_each_condition():
    design = pd.DataFrame({"participant": [1, 2, 3], "condition": ["a", "b", "b"], "options": "yes|no"})
    rows = analysis(design, simulations=1).tidy("power")
    assert rows[["condition", "participants", "threshold"]].to_numpy()[::2].tolist() == [
        ["a", 1, 10],
        ["b", 2, 10],
    ]


def test_calibration_does_not_apply_to_stated_values():
    found = analysis(participants=40, simulations=2, parameters={"p": 0.9})
    calibration = found.tidy("calibration")
    assert set(calibration["status"]) == {"not applicable"} and calibration["p_value"].isna().all()
    assert "values of free were given" in calibration["reason"][0]
    assert found.tidy("power")["compelling"][1] == 1
    assert found.run["settings"]["parameters"] == {"free": {"p": [0.9]}}
    assert "not applicable" in repr(found)
    assert set(two_sizes().tidy("calibration")["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 0.1}, "threshold must be above 1"),
        ({"participants": []}, "one or more sample sizes"),
        ({"participants": [10, 2.5]}, "whole number"),
        ({"time_limit": 0}, "time_limit must be above 0"),
    ],
)
def test_faulty_arguments(options, message):
    with pytest.raises(InputError, match=message):
        analysis(**options)


def test_a_time_limit_keeps_whole_rounds_and_a_resumed_run_goes_on_from_them(monkeypatch, tmp_path):
    clock, tables = SimpleNamespace(now=0), Simulator.tables

    def in_a_second(*arguments):
        clock.now += 1
        return tables(*arguments)

    for module in (pace, job):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(Simulator, "tables", in_a_second)
    options = {"participants": [2, 12], "threshold": 3, "seed": 1}
    with ce.resumable(tmp_path, seed=1):
        found = analysis(simulations=10**6, time_limit=9.5, **options)
        assert clock.now == 10
        whole = analysis(simulations=3, **options)
    assert clock.now == 12
    assert set(found.tidy("power")["n"]) == {found.run["settings"]["simulations"]} == {2}
    assert "2 of 1000000" in found.run["notes"][0] and not whole.run.get("notes")
    pd.testing.assert_frame_equal(found.tidy("simulations"), two_sizes().tidy("simulations")[:16])


def test_a_time_limit_cuts_no_simulation_short():
    limited, free = (analysis(method=None, simulations=n, time_limit=x) for n, x in ((9, 1e-9), (1, None)))
    pd.testing.assert_frame_equal(limited.tidy("simulations"), free.tidy("simulations"))


def test_a_sensitivity_says_which_bayes_factors_were_stopped(monkeypatch):
    monkeypatch.setattr(sensitivity, "SETTINGS", Settings(tolerance=1e-6))
    rivals = {"fixed": learner({"rate": 0.3, "beta": 1}), "free": learner(PRIORS | {"beta": 1})}
    found = ce.sensitivity(rivals, bandit(), "free.rate", [0.5, PRIORS["rate"]], time_limit=1e-9, workers=1)
    rows = found.tidy()
    assert rows["timed_out"].tolist() == (rows["value"] != "0.5").tolist()
    assert "time limit" in found.run["notes"][-1]


def test_the_grid_integrates_the_same_responses_once(monkeypatch):
    calls, evidence = [], recovery._evidence
    monkeypatch.setattr(recovery, "_evidence", lambda *x, **y: calls.append(x) or evidence(*x, **y))
    runs = analysis(DESIGN.assign(count=1), simulations=6).tidy("simulations")
    assert len(calls) <= 2 and len(runs) == 24
    assert runs["log_ml"].to_numpy() == pytest.approx(np.log(0.5))


def test_rivals_do_not_silently_lose_their_own_stimuli():
    design, model = ce.datasets.nosofsky1989("size").tidy(), ce.GCM(attention=[1, 0])
    rivals = {"one": (model, design), "other": (model, design.assign(dim_1=design["dim_2"]))}
    with pytest.raises(InputError, match="one and other have different designs"):
        ce.model_recovery(rivals, None, simulations=1, workers=1)
