"""A faulty `Model` gets an error that says which function, what is wrong, and on which trial."""

import numpy as np
import pandas as pd
import pytest

import cogeval as ce
from cogeval.core.errors import InputError
from cogeval.priors import Dirichlet, LogNormal, Mixture, Normal, Uniform
from tests.models.learning import PRIORS, adapt, bandit, learner, predict

pytestmark = pytest.mark.usefixtures("seeded")

ROWS = bandit().assign(rt=lambda x: x["trial"] / 10, group=lambda x: x["participant"] % 2)
SOMEWHERE = r"On participant \d, trial \d+, "
COIN = pd.DataFrame({"task": "coin", "response": ["yes", "no"], "count": [2, 8]})

PREDICT = {
    r"returns the shape \(\d+, 2\), not rows x options": lambda state: ce.softmax(state[:, :2]),
    r"returns the shape \(\d+,\)": lambda beta: beta[:, 0],
    r"gives the shape \(\d+, 3\) for 'a'": lambda state: {"a": state},
    "gives a probability for 'd', but the options are a, b, c": lambda: {"d": 1},
    "returns no probabilities, but None": lambda: None,
    "returns no probabilities, but 'a'": lambda: "a",
    "returns no probabilities, as some are not from 0 to 1": lambda: {"a": 2, "b": -1},
    "returns probabilities that sum to 0.": lambda: [0.1, 0.2, 0.3],
    "returns NaN .* with rate = ": lambda state: state / state,
    "reads the column 'outcome', which is hidden until the response": lambda trial: trial.outcome,
    "reads the column 'chosen', which is hidden until the response": lambda trial: trial.chosen,
    "reads the column 'response', which is hidden until the response": lambda trial: trial["response"],
    "reads the column 'rt', which is hidden from it.*feature_rt": lambda trial: trial.rt,
    "reads the column 'blok', but trials has none. There are: task, position, offered, block": lambda trial: (
        trial.blok
    ),
    "gives a result for one row that depends on other rows": lambda state, beta: ce.softmax(
        state * beta.mean()
    ),
    "gives a result for one row that depends": lambda state, beta: ce.softmax(state * beta[0]),
    "gives a result .* or on chance": lambda state: ce.softmax(np.random.default_rng().random(state.shape)),
    "fails with ValueError.*np.where": lambda beta: [1, 0, 0] if beta > 1 else [0, 1, 0],
    "fails with ValueError.*make a copy": lambda state: ce.softmax(np.add(state, 1, out=state)),
}
ADAPT = {
    "must return the new state": lambda: None,
    "must return the new state, which like `start` has one array": lambda state: {"q": state},
    r"returns the shape \(\d+, 1\) for the state": lambda trial: trial.outcome,
    "reads the column 'reward'": lambda trial: trial.reward,
    "gives a result for one row that depends on other rows": lambda state, trial: (
        state + trial.chosen * trial.outcome.max()
    ),
}


@pytest.mark.parametrize("message", PREDICT)
def test_faults_of_predict(message):
    with pytest.raises(InputError, match=SOMEWHERE + "predict " + message):
        ce.marginal_likelihood(ce.Model(PRIORS, PREDICT[message], adapt), ROWS)


@pytest.mark.parametrize("message", ADAPT)
def test_faults_of_adapt(message):
    with pytest.raises(InputError, match=SOMEWHERE + "adapt " + message):
        ce.marginal_likelihood(ce.Model(PRIORS, predict, ADAPT[message]), ROWS)


USES = {
    "evidence": ce.marginal_likelihood,
    "fit": ce.fit,
    "mle": lambda model, rows: ce.fit(model, rows, method="mle"),
    "benchmark": lambda model, rows: ce.benchmark(rows, model),
    "simulate": lambda model, rows: ce.simulate(model, rows, environment=lambda: 1),
}


@pytest.mark.parametrize("use", USES)
def test_the_one_faulty_trial_is_named(use):
    rows = ROWS.assign(feature_x=np.where((ROWS["participant"] == 2) & (ROWS["trial"] == 5), -1, 1))
    model = ce.Model(PRIORS, lambda state, trial: ce.softmax(state * np.sqrt(trial.feature_x)), adapt)
    with pytest.raises(InputError, match="On participant 2, trial 5, predict returns NaN"):
        USES[use](model, rows)


def test_nan_in_the_state_is_traced_to_adapt():
    rows = ROWS.assign(outcome=ROWS["outcome"].mask((ROWS["participant"] == 3) & (ROWS["trial"] == 2)))
    with pytest.raises(InputError, match=r"On participant 3, trial 2, adapt returns NaN.*outcome is empty"):
        ce.marginal_likelihood(learner(restart=None), rows)


@pytest.mark.parametrize("method", [None, "grid", "smc"])
def test_a_failure_far_out_in_the_prior_matters_only_where_the_posterior_is(method):
    def chance(x):
        p = np.where(x < 4, 1 / (1 + np.exp(4 - x)), np.nan)
        return {"yes": p, "no": 1 - p}

    model = ce.Model({"x": Normal()}, chance)
    assert ce.marginal_likelihood(model, COIN.assign(count=[0, 9]), method=method).status == "ok"
    with pytest.raises(InputError, match="predict returns NaN"):
        ce.marginal_likelihood(model, COIN.assign(count=[50, 50]), method=method)


def test_a_posterior_beyond_the_priors_quantiles_is_refused():
    model = ce.Model({"p": Normal(0.1, 0.005, 0, 1)}, lambda p: {"yes": p, "no": 1 - p})
    with pytest.raises(InputError, match="too far out"):
        ce.marginal_likelihood(model, COIN.assign(count=[900_000, 100_000]))


def test_an_impossible_response_is_named():
    model = ce.Model({"p": Uniform()}, lambda p: {"a": p, "b": 1 - p})
    with pytest.raises(InputError, match=SOMEWHERE + "predict gives the response 'c' no probability"):
        ce.fit(model, ROWS)


@pytest.mark.parametrize("column", ["response", "outcome", "rt", "Block", "chosen"])
def test_a_restart_cannot_show_the_response(column):
    with pytest.raises(InputError, match=r"restart must name.*task, position, block, group\."):
        ce.marginal_likelihood(learner(restart=column), ROWS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"priors": {"rate": 0.1}}, "predict names the unknown parameter 'beta'"),
        ({"start": lambda state: 0}, "start names the unknown parameter 'state'"),
        ({"start": "zero"}, "start must be"),
        ({"priors": PRIORS | {"trial": 1}}, "cannot be called 'trial'"),
        ({"priors": PRIORS | {"rate": "fast"}}, "rate must be a prior or a number"),
        ({"priors": PRIORS | {"w": Dirichlet()}}, "an alpha for each"),
        ({"priors": [LogNormal()]}, "by name"),
        ({"people": "all"}, "people must be"),
        ({"spread": 1}, "hierarchical"),
        ({"people": "hierarchical", "spread": {"gain": 1}}, "spread names 'gain'"),
        ({"people": "hierarchical", "spread": Normal()}, "negative"),
        (
            {"people": "hierarchical", "priors": PRIORS | {"b": Mixture([Normal(), Normal(0, 5)])}},
            "no single scale",
        ),
    ],
)
def test_faulty_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        learner(**arguments)


def test_data_that_do_not_suit():
    with pytest.raises(InputError, match="only the response 'yes'"):
        ce.marginal_likelihood(ce.Model({}, lambda: [1]), COIN[:1])
    with pytest.raises(InputError, match="response="):
        ce.marginal_likelihood(learner(), ROWS.rename(columns={"response": "choice"}))


@pytest.mark.parametrize("numbered", [False, True])
def test_runs_of_like_responses_in_counts_are_no_order(numbered):
    rows = COIN.assign(trial=[1, 2]) if numbered else COIN
    for model in (
        ce.Model({}, lambda: [0.5, 0.5], lambda state: state),
        ce.Model({}, lambda trial: trial.position),
    ):
        with pytest.raises(InputError, match="order of the trials"):
            ce.marginal_likelihood(model, rows)


def test_text_is_not_silently_unequal_to_a_number():
    rows = ROWS.assign(outcome=["miss", *np.arange(len(ROWS) - 1) % 2])
    with pytest.raises(InputError, match=r"adapt fails.*text.*compared with a number"):
        ce.marginal_likelihood(
            ce.Model(PRIORS, predict, lambda state, trial: state + (trial.outcome == 1)), rows
        )


@pytest.mark.parametrize(
    "summary",
    [
        lambda trial: trial.feature_x / trial.feature_x.max(),
        lambda trial: np.unique(trial.task, return_inverse=True)[1],
    ],
)
def test_a_summary_of_the_data_is_a_dependence_on_other_rows(summary):
    rows = ROWS.assign(feature_x=ROWS["trial"] % 3 + 1, task=ROWS["trial"] % 3)
    with pytest.raises(InputError, match="depends on other rows"):
        ce.marginal_likelihood(ce.Model({}, lambda trial: ce.softmax(summary(trial) * [0, 1, 2])), rows)


def test_a_column_that_has_one_of_our_names_is_not_passed_over():
    with pytest.raises(InputError, match="both cogeval's and a column"):
        ce.marginal_likelihood(ce.Model({}, lambda trial: trial.position), ROWS.assign(position="left"))
