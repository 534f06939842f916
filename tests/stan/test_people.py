"""The evidence of a program for one person, on the data of several."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import cogeval as ce
from cogeval.cli import commands
from cogeval.stan.people import serve_people
from tests.stan.normal_mean import ALL, PERSON, SHAPES, Y, log_ml, one, people, posterior, shapes

POOLED = ce.StanModel(PERSON, people="pooled")
LEARNER = Path(__file__).parents[2] / "benchmarks" / "learner.stan"


def assert_near(result, truth, slack=1e-9):
    assert np.all(result.status == "ok"), result.reason
    assert np.all(np.abs(result.log_ml - np.array(truth)) <= 6 * result.error + slack)


def test_the_learner_on_real_data(data_dir):
    trials = pd.read_csv(data_dir / "learning" / "bandit.csv")
    data = [
        {"N": len(x), "block": x["block"], "choice": x["response"], "outcome": x["outcome"]}
        for _, x in trials.groupby("participant")
    ]
    assert_near(ce.marginal_likelihood(LEARNER, data[:3]), [-96.3199, -58.8091, -66.4953], 1e-3)
    pooled = ce.marginal_likelihood(ce.StanModel(LEARNER, people="pooled"), data, tolerance=0.05)
    assert_near(pooled, -3411.2370, 1e-3)  # by a grid in NumPy


def test_each_person_and_their_total():
    result = ce.marginal_likelihood(PERSON, people())
    assert result.tidy()["participant"].tolist() == list(Y)
    assert_near(result, [log_ml(y) for y in Y.values()])
    assert_near(result.total(), sum(map(log_ml, Y.values())))


def test_pooling_counts_a_truncated_prior_once_by_every_method():
    truth = log_ml(ALL) + posterior(ALL).logsf(0) + np.log(2)
    found = ce.validate(POOLED, people(least=0), methods=["bridge", "importance", "grid", "smc"]).tidy()
    assert (found["status"] == "ok").all()
    assert (np.abs(found["estimate"] - truth) < 6 * found["error"] + 1e-3).all()


def test_pooling_with_prior_data():
    model = ce.StanModel(PERSON, people="pooled", prior_data={"likelihood": 0})
    assert_near(
        ce.marginal_likelihood(model, people(least=0)), log_ml(ALL) + posterior(ALL).logsf(0) + np.log(2)
    )


def test_pooled_against_separate():
    result = ce.compare({"Separate": PERSON, "Pooled": POOLED}, people())
    assert result.tidy()["log_bf"][1] == pytest.approx(log_ml(ALL) - sum(map(log_ml, Y.values())), abs=0.02)
    for rival in (PERSON, POOLED):
        with pytest.raises(ce.CogevalError, match="different data"):
            ce.compare({"A": PERSON, "B": (rival, people() | {"b": one([1.4, 0.1, 0.9])})}, people())


def test_one_arbitrary_constant_does_not_cancel_three():
    rivals = {kind: ce.StanModel(PERSON, people=kind, improper="mu") for kind in ("separate", "pooled")}
    with pytest.raises(ce.CogevalError, match="once for all people"):
        ce.compare(rivals, people(prior_scale=np.inf))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"prior_scale": 0}, "size of `mu`"),
        ({"least": 0}, "bounds of `mu`"),
        ({"prior_scale": 2}, "priors differ"),
    ],
)
def test_what_cannot_be_pooled(change, message):
    with pytest.raises(ce.CogevalError, match=f"a and b cannot share parameters, as .*{message}"):
        ce.marginal_likelihood(POOLED, people() | {"b": one(Y["b"], **change)})


def test_400_people_have_one_process_and_a_prior_on_the_unconstrained_scale():
    y, rng = np.random.default_rng(1).normal(size=(400, 2)), np.random.default_rng(2)
    (case,) = POOLED.apply([one(own, least=0) for own in y], "model", 1, 0.01).cases
    u = np.array([[-1.0], [0.5]])
    with serve_people(case.sources) as served:
        expected = stats.norm.logpdf(y[:, :, None], np.exp(u[:, 0])).sum(axis=1)
        np.testing.assert_allclose(served.log_likelihoods(u), expected)
        np.testing.assert_allclose(served.log_prior(u), stats.halfnorm.logpdf(np.exp(u[:, 0])) + u[:, 0])
        assert stats.kstest(np.exp(served.prior_draws(2000, rng)[:, 0]), "halfnorm").pvalue > 1e-4
        assert len(served.servers[-1]._processes._running) == 1


def test_notes_are_said_once():
    for data in (people(least=0), people(least=0) | {"b": one(Y["b"], least=-1)}):
        (note,) = ce.marginal_likelihood(PERSON, data).run["notes"]
        assert "log mass -0.693147" in note
    assert "for participant a" in note


def test_forms_of_data(tmp_path):
    for person, y in Y.items():
        (tmp_path / f"{person}.json").write_text(json.dumps(one(y)))
    # A person may have the name of a variable.
    (tmp_path / "all.json").write_text(json.dumps({"N": "a.json", "y": one(Y["b"])}))
    result = ce.marginal_likelihood(PERSON, tmp_path / "all.json")
    assert result.tidy()["participant"].tolist() == ["N", "y"]
    assert_near(result, [log_ml(Y["a"]), log_ml(Y["b"])])
    files = [part for person in Y for part in ("--data", str(tmp_path / f"{person}.json"))]
    answer = CliRunner().invoke(commands, ["evidence", str(PERSON), *files, "--people", "pooled"])
    assert float(answer.output.split("importance")[1].split()[0]) == pytest.approx(log_ml(ALL), abs=0.02)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (one([1.0], N=2), "Participant b: The data do not fit"),
        (one([1.0, None]), r"Participant b: .*y\[2\] is missing"),
        (one([1.0], prior_scale=np.inf), "Participant b: `mu.* no prior"),
        (3, "`b` is no data variable"),
    ],
)
def test_errors_name_the_person(own, message):
    with pytest.raises(ce.CogevalError, match=message):
        ce.marginal_likelihood(PERSON, people() | {"b": own})


def test_sensitivity_to_a_setting_that_the_data_lack():
    data = {person: {k: x for k, x in own.items() if k != "prior_scale"} for person, own in people().items()}
    rivals = {"Null": ce.StanModel(PERSON, constants={"prior_scale": 0}), "Effect": PERSON}
    found = ce.sensitivity(rivals, data, "Effect.prior_scale", [0.5, 2]).tidy()
    expected = [log_ml(y, scale) - log_ml(y, 0) for y in Y.values() for scale in (0.5, 2)]
    np.testing.assert_allclose(found["log_bf"], expected, atol=0.02)


def test_the_seed_decides_whatever_the_workers():
    first, second = (
        ce.marginal_likelihood(SHAPES, [shapes()] * 2, method="importance", seed=3, workers=n) for n in (1, 2)
    )
    pd.testing.assert_frame_equal(first.tidy(), second.tidy())
    assert first.log_ml[0] != first.log_ml[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"people": "hierarchical"}, "cannot be hierarchical yet"),
        ({"people": "pooled", "adapt_delta": 0.9}, "is for NUTS"),
        ({"adapt_detla": 0.9}, "no argument `adapt_detla`"),
        ({"adapt_delta": 1}, "below 1"),
        ({"adapt_delta": 0.9, "iter_warmup": 0}, "leaves none"),
        ({"inits": dict}, "cannot be a function"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ce.CogevalError, match=message):
        ce.StanModel(PERSON, **options)
