"""The `prevalence` and `inclusion` tables of a comparison, against closed forms."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cogeval as ce
from cogeval.evidence.prevalence import prevalence
from cogeval.evidence.results import Comparison
from tests.evidence.test_comparison import evidence, row
from tests.models.learning import bandit, learner

CLOSE = 0.012  # about five times the largest Monte Carlo error of a probability


def results(log_ml, error=0.0, **labels):
    """A finished result for each column."""
    return [
        evidence(*(row(f"m{k}", x, error, participant=f"p{n}", **labels) for n, x in enumerate(own)))
        for k, own in enumerate(np.transpose(log_ml))
    ]


def exactly(log_ml):
    table, reasons = prevalence(np.asarray(log_ml, float), np.zeros(np.shape(log_ml)))
    assert not reasons
    return table


def test_few_people_by_enumeration():
    log_ml = np.random.default_rng(1).normal([1.5, 0, 0.5], 2, (5, 3))
    choices = np.array(list(itertools.product(range(3), repeat=5)))
    alpha = 1 + np.eye(3)[choices].sum(axis=1)
    terms = log_ml[range(5), choices].sum(axis=1) + special.gammaln(alpha).sum(axis=1) + math.log(2 / 5040)
    weights = special.softmax(terms)
    mean = weights @ alpha / 8
    # A Dirichlet's largest part is that of independent gamma variables.
    x = np.linspace(1e-9, 40, 2001)[:, None, None]
    below = stats.gamma.cdf(x, alpha)
    exceedance = weights @ np.trapezoid(
        stats.gamma.pdf(x, alpha) / below * below.prod(2, keepdims=True), x, axis=0
    )
    risk = special.expit(special.logsumexp(log_ml, axis=1, b=1 / 3).sum() - special.logsumexp(terms))

    table = ce.compare(results(log_ml - 5000)).tidy("prevalence")
    assert table[["model", "status"]].to_numpy().tolist() == [[f"m{k}", "ok"] for k in range(3)]
    expected = {
        "estimate": mean,
        "error": np.sqrt(weights @ (alpha * (alpha + 1)) / 72 - mean**2),
        "exceedance": exceedance,
        "protected_exceedance": (1 - risk) * exceedance + risk / 3,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], values, atol=CLOSE, err_msg=name)
    np.testing.assert_allclose(table["omnibus_risk"], risk, atol=0.003)
    for name, level in (("conf_low", 0.025), ("conf_high", 0.975)):
        np.testing.assert_allclose(weights @ stats.beta.cdf(table[name], alpha, 8 - alpha), level, atol=0.005)


def by_quadrature(log_bf):
    """The first of two models' mean share, its SD, its exceedance, and the protected one."""
    share = (np.arange(2000) + 0.5) / 2000
    chance = special.expit(log_bf)[:, None]
    heights = np.log(2 * (share * chance + (1 - share) * (1 - chance))).sum(axis=0)
    weights, risk = special.softmax(heights), special.expit(-special.logsumexp(heights, b=1 / 2000))
    mean, exceedance = weights @ share, weights @ (share > 0.5)
    return mean, math.sqrt(weights @ (share - mean) ** 2), exceedance, (1 - risk) * exceedance + risk / 2


@pytest.mark.parametrize(
    "log_bf",
    [
        np.random.default_rng(1).normal(0.05, 2, 500),
        np.r_[np.full(19, 2.0), -1e6],
        np.r_[np.full(30, 1e300), np.full(20, -np.inf)],
        np.zeros(50),
    ],
    ids=["many", "an outlier", "extreme", "ties"],
)
def test_two_models_by_quadrature(log_bf):
    first = exactly(np.column_stack([log_bf, np.zeros(len(log_bf))])).iloc[0]
    mean, spread, *probabilities = by_quadrature(log_bf)
    assert first["estimate"] == pytest.approx(mean, abs=0.03 * spread)
    assert first["error"] == pytest.approx(spread, rel=0.03)
    assert first[["exceedance", "protected_exceedance"]].tolist() == pytest.approx(probabilities, abs=CLOSE)


def test_twins_and_models_that_describe_nobody():
    """Each set of twins shares a Dirichlet's part at random, which is a thin ridge."""
    kind, counts = np.array([0, 0, 0, 1, 1, 2, 3]), np.array([400, 200, 0, 3])
    table = exactly(1000.0 * (np.repeat(range(4), counts)[:, None] == kind))
    twins = np.bincount(kind)
    mean = ((counts + twins) / twins / 610)[kind]
    assert np.all(abs(table["estimate"] - mean) < 0.03 * table["error"])
    np.testing.assert_allclose(table["exceedance"][:3], table["exceedance"][:3].mean(), atol=CLOSE)
    assert table["conf_high"][5] == pytest.approx(stats.beta.ppf(0.975, 1, 609), rel=0.05)


def test_the_peoples_errors_are_carried():
    rng = np.random.default_rng(1)
    log_bf, errors = rng.normal(0.1, 1, 30), np.tile([0.06, 0.08], (30, 1))
    table, reasons = prevalence(np.column_stack([log_bf, np.zeros(30)]), errors)
    simulated = np.std([by_quadrature(rng.normal(log_bf, 0.1)) for _ in range(300)], axis=0)
    assert not reasons
    assert table["exceedance_error"][0] == pytest.approx(simulated[2], rel=0.2)
    assert table["protected_exceedance_error"][0] == pytest.approx(simulated[3], rel=0.2)
    noisy = ce.compare(results(np.zeros((30, 2)), error=0.5))
    assert set(noisy.tidy("prevalence")["status"]) == {"unreliable"}
    assert "Lower the tolerance" in str(noisy)


@pytest.mark.parametrize("value", [-3.0, math.nan])
def test_one_persons_doubt_reaches_both_tables(value):
    first, _ = results([[0, 0], [0, 0]])
    second = evidence(
        row("m1", 0, participant="p0"), row("m1", value, value**2, ("Stuck.",), participant="p1")
    )
    result = ce.compare([first, second], families={"first": "m0"})
    assert result.tidy("prevalence")["reason"].tolist() == ["m1, p1: Stuck."] * 2
    assert result.tidy("inclusion")[["status", "reason"]].iloc[0].tolist() == ["unreliable", "m1: p1: Stuck."]
    assert "Stuck." in str(result)


def test_conditions_are_apart_and_people_are_matched_by_name():
    parts = results([[50, 0], [50, 0]], condition="x"), results([[0, 50], [0, 50], [0, 50]], condition="y")
    first, second = (pd.concat([part[k].tidy() for part in parts]).to_dict("records") for k in range(2))
    result = ce.compare([evidence(*first), evidence(*second[::-1])], families={"first": ["m0"]})
    table = result.tidy("prevalence")
    assert table["condition"].tolist() == list("xxyy")
    np.testing.assert_allclose(table["estimate"], [3 / 4, 1 / 4, 1 / 5, 4 / 5], atol=0.005)
    assert result.tidy("inclusion")[["condition", "log_bf"]].to_numpy().tolist() == [["x", 100], ["y", -150]]


def test_prevalence_needs_several_people_in_every_rival():
    assert "prevalence" not in ce.compare(results([[0, 1]])).tables
    pooled = evidence(row("pooled", 0, data_hash=None))
    assert "prevalence" not in ce.compare([*results([[0, 1], [1, 0]]), pooled]).tables


def test_printing_and_storing(tmp_path):
    result = ce.compare(results([[2, 0]] * 9 + [[0, 100]]), families={"first": "m0"})
    text = str(result)
    assert (
        text.index("All people together")
        < text.index("82.0")
        < text.index("Prevalence")
        < text.index("first")
    )
    stored = ce.read_results(ce.write_results(result, tmp_path))
    assert str(stored) == text
    assert stored.total().tables == ("comparison", "bayes_factors", "evidence", "inclusion")
    pd.testing.assert_frame_equal(stored.total().tidy("inclusion"), result.tidy("inclusion"))
    run = result.run
    del run["settings"]["families"]
    earlier = Comparison({name: result.tidy(name) for name in result.tables[:3]}, run)
    assert "All people together" in str(earlier)
    assert earlier.total().tidy()["log_bf"].tolist() == [0, 82]


def test_inclusion_is_posterior_odds_over_prior_odds():
    log_ml, priors = np.array([[0, 1, 0.5, -1], [0.3, -2, 0, 1]]), np.array([6, 1, 3, 2])
    families = {"some": ["m2", "m0", "m0"], "rest": {"m1", "m3"}}
    table = ce.compare(results(log_ml - 1e5, 0.02), prior_probabilities=priors, families=families).tidy(
        "inclusion"
    )

    def log_bf(totals):
        odds = priors * np.exp(totals)
        return np.log(odds[..., [0, 2]].sum(axis=-1) / odds[..., [1, 3]].sum(axis=-1) / (9 / 3))

    assert table["family"].tolist() == ["some", "rest"]
    np.testing.assert_allclose(table["log_bf"], log_bf(log_ml.sum(axis=0)) * np.array([1, -1]), atol=1e-9)
    simulated = log_bf(np.random.default_rng(1).normal(log_ml, 0.02, (40_000, 2, 4)).sum(axis=1))
    np.testing.assert_allclose(table["error"], simulated.std(), rtol=0.03)


@pytest.mark.parametrize(
    ("families", "message"),
    [
        ({"f": ["A", "C"]}, "family f must be one of A, B; not 'C'"),
        ({"f": []}, "is empty"),
        ({"f": ["A", "B"]}, "every model"),
        (["A"], "must be a dictionary"),
        ({}, "must be a dictionary"),
    ],
)
def test_bad_families_are_refused_before_any_work(families, message, monkeypatch):
    monkeypatch.setattr("cogeval.api.evidence.Rivals", None)
    with pytest.raises(ce.CogevalError, match=message):
        ce.compare({"A": learner(), "B": learner()}, bandit(), families=families)
