"""A model of response times, with the slips and the gaps that real programs and data have."""

import numpy as np
import pytest
from scipy import stats

import cogeval as ce
from tests.stan.normal_mean import PERSON

SHIFTED = PERSON.with_name("shifted.stan")
POOLED = ce.StanModel(SHIFTED, people="pooled")
TIMES = [0.6, 0.9, 1.4, 2.5]
NOBODY = {"N": 0, "offset_by": 0, "stretch": 1}


def one(rt):
    return NOBODY | {"N": len(rt), "rt": rt, "load": np.zeros(len(rt))}


def test_a_misspelt_constant_is_not_dropped():
    with pytest.raises(ce.CogevalError, match="`strech`, which is not in the data block"):
        ce.marginal_likelihood(ce.StanModel(SHIFTED, constants={"strech": 2}), one(TIMES))


@pytest.mark.parametrize(
    ("first", "second", "is_paired"),
    [
        ({}, {}, True),
        ({}, {"offset_by": 1}, False),
        ({}, {"stretch": 0.5}, False),
        ({"offset_by": 1}, {"offset_by": 1}, True),
    ],
)
def test_a_log_lik_that_is_not_the_likelihood(first, second, is_paired):
    rivals = {"A": ce.StanModel(SHIFTED, constants=first), "B": ce.StanModel(SHIFTED, constants=second)}
    result = ce.fit(rivals, one(TIMES), draws=100, chains=1, workers=1)
    assert ("difference" in result.loo()) == is_paired
    doubted = (
        result.loo().dropna(subset="reason").query("reason.str.contains('does not add up')")["model"].tolist()
    )
    assert doubted == ["A"] * bool(first) + ["B"] * bool(second)


def test_a_person_without_trials_does_not_hide_other_data():
    for rival in (SHIFTED, POOLED):
        with pytest.raises(ce.CogevalError, match="different data"):
            ce.compare({"A": POOLED, "B": (rival, [NOBODY, one(TIMES[1:])])}, [NOBODY, one(TIMES)])
    result = ce.compare({"A": POOLED, "B": SHIFTED}, [NOBODY, one(TIMES)], workers=1)
    assert result.tidy()["log_bf"][1] == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize("data", [[NOBODY, one(TIMES)], [one(TIMES), NOBODY]])
def test_a_pooled_fit_with_a_person_without_trials(data):
    result = ce.fit(POOLED, data, method="mle")
    assert result.tidy("predictions")["observed"].tolist() == TIMES
    assert result.tidy("criteria")["n_trials"][0] == len(TIMES)


def test_true_shifts_above_the_designs_times():
    result = ce.simulate(SHIFTED, one([0.1, 0.5]), participants=300, seed=1)
    shifts = result.tidy("true_parameters")["value"].to_numpy()
    times = result.tidy().query("variable == 'rt'")["value"].to_numpy().reshape(-1, 2)
    assert stats.kstest(shifts / 0.2, "uniform").pvalue > 1e-5
    assert stats.kstest(np.log(times - shifts[:, None]).ravel(), "norm").pvalue > 1e-5
    assert "its `load` copied" in result.summary()
    assert not ce.simulate(SHIFTED, NOBODY | {"N": 2, "load": [0, 0]}).run["notes"]


def test_a_bound_from_the_times_is_named():
    code = SHIFTED.read_text().replace("upper=0.2", "upper=min(rt)")
    code = code.replace("model {", "model { shift ~ normal(0.1, 1);")
    with pytest.raises(ce.CogevalError, match="bounds of `shift` depend on the observed `rt`"):
        ce.simulate(code, one(TIMES))


@pytest.mark.parametrize(
    ("likelihood", "is_said"),
    [
        ("target += -square(rt - v);", True),
        ("for (n in 1:2) rt[n] ~ wiener(1, 0.1, 0.5, upper_end[n] ? v : -v);", True),
        ("rt ~ normal(v, 1);", False),
    ],
)
def test_data_that_cannot_be_checked_are_said_to_be(likelihood, is_said):
    code = f"""data {{ vector[2] rt; array[2] int upper_end; }} parameters {{ real v; }}
        model {{ v ~ normal(0, 1); {likelihood} }}"""
    (case,) = ce.StanModel(code).apply({"rt": [1, 2], "upper_end": [0, 1]}, "m", 1, 0.01).cases
    assert any("is not recorded" in note for note in case.problems()[0].notes) == is_said
