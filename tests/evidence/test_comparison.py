import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogeval as ce
from cogeval.evidence.observations import Observations
from cogeval.evidence.problem import Estimate, Problem
from cogeval.evidence.results import Evidence, evidence_row


def row(model, value, error=0.01, reasons=(), data_hash="0a", improper=(), **labels):
    problem = Problem(
        model, {"dataset": "d", **labels}, data_hash and Observations(data_hash), None, improper=improper
    )
    return evidence_row(problem, "bridge", Estimate(value, error, reasons))


def evidence(*rows):
    return Evidence({"evidence": pd.DataFrame(rows)}, {"seed": 1})


def test_a_bayes_factor_is_first_over_second_with_both_errors():
    factor = ce.bayes_factor(evidence(row("a", -10, 0.03)), evidence(row("b", -12.5, 0.04)))
    assert (factor.log_bf, factor.error, factor.status) == (2.5, pytest.approx(0.05), "ok")
    assert factor.tidy()[["model", "baseline"]].to_numpy().tolist() == [["a", "b"]]


def test_doubt_reaches_every_table_built_on_it():
    results = [evidence(row("a", 0)), evidence(row("b", 1)), evidence(row("c", 2, reasons=("Stuck.",)))]
    assert ce.bayes_factor(results[0], results[2]).reason == "c: Stuck."
    comparison = ce.compare(results)
    assert comparison.tidy()["status"].tolist() == ["ok", "ok", "unreliable"]
    assert comparison.tidy()["reason"].tolist() == [None, None, "c: Stuck."]
    assert set(comparison.tidy()["probability_status"]) == {"unreliable"}
    assert "probabilities rest on all rivals" in str(comparison)
    assert set(ce.compare(results, baseline="c").tidy()["status"]) == {"unreliable"}
    assert set(ce.compare(results[:2]).tidy()["probability_status"]) == {"ok"}
    assert comparison.tidy("bayes_factors")["status"].tolist() == ["ok", "unreliable"]
    assert "Stuck." in str(comparison)


def test_a_table_marks_each_probability_but_only_the_doubted_bayes_factor():
    results = [evidence(row("a", 0)), evidence(row("b", 1)), evidence(row("c", 2, reasons=("Stuck.",)))]
    lines = ce.compare(results)._repr_markdown_().splitlines()
    marks = [line.count("†") for line in lines if line.startswith(("| a", "| b", "| c"))]
    assert marks == [1, 1, 4]
    assert "Stuck" in lines[-1]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.floats(-1e7, 1e7), min_size=2, max_size=4))
def test_probabilities_never_overflow(values):
    table = ce.compare([evidence(row(f"m{k}", value)) for k, value in enumerate(values)]).tidy()
    assert table["probability"].sum() == pytest.approx(1)
    assert np.isfinite(table[["log_bf", "probability_error"]]).all().all()
    assert table["probability"][np.argmax(values)] == table["probability"].max()


def test_probabilities_use_the_priors_and_their_errors_match_simulation():
    values, errors, priors = np.array([0, 1, 0.5]), np.array([0.01, 0.03, 0.02]), np.array([6, 1, 3])
    results = {f"m{k}": evidence(row("model", values[k], errors[k])) for k in range(3)}
    table = ce.compare(results, prior_probabilities={"m1": 1, "m0": 6, "m2": 3}, baseline="m1").tidy()
    odds = priors * np.exp(np.random.default_rng(1).normal(values, errors, (40_000, 3)))
    simulated = odds / odds.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(table["probability"], simulated.mean(axis=0), atol=1e-3)
    np.testing.assert_allclose(table["probability_error"], simulated.std(axis=0), rtol=0.03)
    assert table["log_bf"].tolist() == [-1, 0, -0.5]


def test_people_are_matched_by_name_and_summed_beside_a_pooled_model():
    first = evidence(
        row("a", -1, data_hash=f"{1:016x}", participant="x"),
        row("a", -2, data_hash=f"{9:016x}", participant="y"),
    )
    second = evidence(
        row("b", -7, data_hash=f"{9:016x}", participant="y"),
        row("b", -3, data_hash=f"{1:016x}", participant="x"),
    )
    factors = ce.bayes_factor(first, second)
    assert factors.log_bf.tolist() == [2, 5]
    assert (factors.total().log_bf, factors.total().error) == (7, pytest.approx(0.02))
    assert ce.compare([second, first]).total().tidy()["log_bf"].tolist() == [0, 7]
    assert ce.bayes_factor(first, evidence(row("pooled", -4, data_hash=f"{10:016x}"))).log_bf == 1


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (evidence(row("b", 0, data_hash="0b")), "different data"),
        (evidence(row("b", 0, improper=("sigma: flat",))), "do not share their improper priors"),
        (evidence(row("b", 0, condition="x"), row("b", 0, condition="y")), "has no result for"),
        (-3.2, "Expected a result"),
    ],
)
def test_what_is_no_bayes_factor_is_refused(other, message):
    with pytest.raises(ce.CogevalError, match=message):
        ce.bayes_factor(evidence(row("a", 0)), other)


@pytest.mark.parametrize("priors", [[1], [1, 0], [1, np.nan], {"a": 1, "z": 1}])
def test_bad_prior_probabilities_are_refused(priors):
    with pytest.raises(ce.CogevalError, match=r"prior.probabilit"):
        ce.compare([evidence(row("a", 0)), evidence(row("b", 0))], prior_probabilities=priors)
