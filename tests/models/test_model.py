"""A `Model`'s likelihood and evidence, against plain loops, closed forms and quadrature."""

import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import cogeval as ce
from cogeval.models.blocks import Scalar
from cogeval.models.choice.batches import Points
from cogeval.priors import Beta, Cauchy, Dirichlet, Gamma, Mixture, Normal, Ordered, Tabulated, Uniform
from cogeval.run.lockstep import in_lockstep
from tests.models.learning import PRIORS, adapt, bandit, by_hand, learner, predict

pytestmark = pytest.mark.usefixtures("seeded")

COIN = pd.DataFrame({"task": "coin", "response": ["yes", "no"], "count": [2, 8]})


def coin(p):
    return {"yes": p, "no": 1 - p}


def assert_close(found, truth):
    assert np.all(found.status == "ok") and np.all(found.error <= 0.01)
    assert np.all(np.abs(found.log_ml - truth) < 5 * found.error + 2e-4)


def test_the_learner_on_real_data(data_dir):
    trials = ce.read_trials(data_dir / "learning" / "bandit.csv")
    each, first = ce.marginal_likelihood(learner(), trials, workers=1), [-96.3199, -58.8091, -66.4953]
    assert np.all(np.abs(each.log_ml[:3] - first) < 5 * each.error[:3] + 2e-4) and each.error.max() <= 0.01
    assert_close(ce.marginal_likelihood(learner(people="pooled"), trials), -3411.2359)
    assert each.total().status == "ok" and abs(each.total().log_ml + 3377.0616) < 5 * each.total().error
    grid = ce.marginal_likelihood(learner(), trials.take(trials.person < 3), method="grid")
    np.testing.assert_allclose(grid.log_ml, first, atol=1e-4)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([1, 3, 7, 2**14]))
def test_any_batching_gives_the_likelihood_of_plain_loops(seed, restart, rows_at_once):
    rows, rng = bandit(seed), np.random.default_rng(seed)
    model = learner(restart="block" if restart else None)
    cases = model.apply(ce.read_trials(rows), "model", 1, 0.01).cases
    runner, requests, expected = cases[0].responses.runner, [], []
    runner.rows_at_once = rows_at_once
    for case, (_, own) in zip(cases, rows.groupby("participant"), strict=True):
        rate, beta = rng.random((2, rng.integers(1, 5)))
        requests.append((case.responses.episodes, Points.of({"rate": rate, "beta": beta})))
        expected.append(np.array([by_hand(own, *pair, restart) for pair in zip(rate, beta, strict=True)]))
        chances = runner.probabilities(*requests[-1])[case.responses.episodes.member]
        chosen = chances[np.arange(len(own)), runner.trials.response[case.responses.rows]]
        np.testing.assert_allclose(np.log(chosen).T, expected[-1], atol=1e-12)
    for found, each in zip(runner.log_likelihoods(requests), expected, strict=True):
        np.testing.assert_allclose(found, each.sum(axis=1))


def fixed_value(predict, adapt=None, start=0, rows=None):
    model = ce.Model({"rate": 0.3, "beta": 0.8}, predict, adapt, start, "block", "pooled")
    return ce.marginal_likelihood(model, bandit() if rows is None else rows).log_ml


def in_place(state, trial, rate):
    state += rate * trial.chosen * (trial.outcome - state)
    return state


def over_all_options(state, beta):
    odds = np.exp(beta * state)
    return odds / odds.sum(axis=1, keepdims=True)


SPELLINGS = {
    "as designed": (predict, adapt, 0),
    "over all options": (over_all_options, adapt, 0),
    "by name": (
        lambda state, beta: dict(zip("cba", ce.softmax(beta * state).T[::-1], strict=True)),
        adapt,
        0,
    ),
    "in place": (predict, in_place, [0, 0, 0]),
    "start from parameters": (predict, adapt, lambda rate: 0 * rate),
    "keywords": (
        lambda **given: predict(given["state"], given["trial"], given["beta"]),
        adapt,
        lambda: np.zeros(3),
    ),
    "a dict": (
        lambda state, trial, beta: predict(state["table"][:, 1], trial, beta),
        lambda state, trial, rate: {
            "table": np.stack([state["last"], adapt(state["table"][:, 1], trial, rate)], axis=1),
            "last": trial["outcome"],
        },
        {"table": np.zeros((2, 3)), "last": 0},
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ways_of_writing_one_model(spelling):
    assert fixed_value(*SPELLINGS[spelling]) == pytest.approx(by_hand(bandit(), 0.3, 0.8).sum())


def test_each_options_outcome_reaches_adapt():
    rows = bandit()
    wide = rows.drop(columns="outcome").assign(
        **{f"outcome_{x}": rows["outcome"].where(rows["response"] == x) for x in "abc"}
    )
    found = fixed_value(
        predict, lambda state, trial, rate: state + rate * (trial.outcomes - trial.chosen * state), rows=wide
    )
    assert found == fixed_value(predict, adapt, rows=wide) == pytest.approx(by_hand(rows, 0.3, 0.8).sum())


def test_trials_are_merged_only_where_the_model_cannot_tell_them_apart():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"participant": 1, "trial": range(60), "task": rng.choice(["x", "y"], 60)})
    rows = rows.assign(feature_size=rng.integers(0, 3, 60), response=rng.choice(["yes", "no"], 60))

    def chance(task, size, position):
        return special.expit(size - (task == "x") + position / 30)

    model = ce.Model({}, lambda trial: coin(chance(trial.task, trial.feature_size, trial.position)))
    p = chance(rows["task"], rows["feature_size"], rows["trial"] + 1)
    assert ce.marginal_likelihood(model, rows).log_ml == pytest.approx(
        np.log(p.where(rows["response"] == "yes", 1 - p)).sum()
    )


def mean_likelihood(reference, link=lambda x: x):
    """Of the coin's data, over a SciPy distribution."""
    return math.log(
        integrate.quad(
            lambda q: link(reference.ppf(q)) ** 2 * (1 - link(reference.ppf(q))) ** 8, 0, 1, limit=200
        )[0]
    )


@pytest.mark.parametrize("method", [None, "grid", "smc", "bridge"])
@pytest.mark.parametrize(
    ("prior", "link", "truth"),
    [
        (Uniform(), None, special.betaln(3, 9)),
        (Beta(0.05, 0.05), None, special.betaln(2.05, 8.05) - special.betaln(0.05, 0.05)),
        (Normal(0.5, 0.3, 0, 1), None, mean_likelihood(stats.truncnorm(-5 / 3, 5 / 3, 0.5, 0.3))),
        (Cauchy(0, 2), special.expit, mean_likelihood(stats.cauchy(0, 2), special.expit)),
        (
            Normal(1, 3, upper=0),
            special.expit,
            mean_likelihood(stats.truncnorm(-np.inf, -1 / 3, 1, 3), special.expit),
        ),
        (
            Tabulated([-3, 0, 3], [0, 1, 0]),
            special.expit,
            mean_likelihood(stats.triang(0.5, -3, 6), special.expit),
        ),
        (
            Mixture([-1, Normal()]),
            special.expit,
            np.logaddexp(
                -2 * math.log1p(math.e) - 8 * math.log1p(1 / math.e),
                mean_likelihood(stats.norm(), special.expit),
            )
            - math.log(2),
        ),
    ],
)
def test_priors_on_one_number(prior, link, truth, method):
    model = ce.Model({"x": prior}, lambda x: coin(link(x) if link else x))
    assert_close(ce.marginal_likelihood(model, COIN, method=method, workers=1), truth)


def test_a_vague_prior_has_its_plateau_and_its_peak():
    model = ce.Model({"x": Gamma(0.001, 0.001)}, lambda x: coin(np.exp(-x) / 2))
    density = lambda u: stats.gamma.pdf(math.exp(u), 0.001, scale=1000) * math.exp(u)  # noqa: E731
    chance = lambda u: math.exp(-math.exp(u)) / 2  # noqa: E731
    peak = integrate.quad(lambda u: density(u) * chance(u) ** 2 * (1 - chance(u)) ** 8, -20, 6, limit=200)[0]
    plateau = stats.gamma.cdf(math.exp(-20), 0.001, scale=1000) / 2**10
    assert_close(ce.marginal_likelihood(model, COIN), math.log(peak + plateau))


def test_weights():
    counts, alpha = np.array([7, 3, 5]), np.array([1, 2, 0.5])
    rows = pd.DataFrame({"task": "die", "response": list("abc"), "count": counts})

    def log_beta(x):
        return special.gammaln(x).sum() - special.gammaln(x.sum())

    assert_close(
        ce.marginal_likelihood(ce.Model({"w": Dirichlet(alpha)}, lambda w: w), rows),
        log_beta(alpha + counts) - log_beta(alpha),
    )
    # An order multiplies that by its posterior over its prior probability.
    ordered = ce.Model({"w": Ordered([1, 2], alpha)}, lambda w: w)
    gain = math.log(stats.beta.sf(0.5, 8, 5) / stats.beta.sf(0.5, 1, 2))
    assert_close(ce.marginal_likelihood(ordered, rows), log_beta(alpha + counts) - log_beta(alpha) + gain)
    assert ce.fit(ordered, rows).tidy("draws").eval("`w[1]` > `w[2]`").all()


def test_counts_stand_for_their_trials():
    model, rows = ce.Model({"p": Beta(2, 3)}, coin), COIN.loc[COIN.index.repeat(COIN["count"])]
    rows = rows.drop(columns="count").assign(participant=1, trial=range(10))
    assert ce.bayes_factor(
        *(ce.marginal_likelihood(model, x, method="grid") for x in (COIN, rows))
    ).log_bf == pytest.approx(0, abs=1e-9)
    assert_close(
        ce.marginal_likelihood(model, COIN.assign(count=[200_000, 800_000])),
        special.betaln(200_002, 800_003) - special.betaln(2, 3),
    )


def test_conditions_get_results_of_their_own():
    rows = bandit().assign(condition=lambda x: np.where(x["block"] < 2, "early", "late"))
    found = ce.marginal_likelihood(learner({"rate": 0.3, "beta": 0.8}), rows).tidy()
    expected = pd.Series(by_hand(rows, 0.3, 0.8)).groupby([rows["condition"], rows["participant"]]).sum()
    assert found["condition"].tolist() == ["early"] * 3 + ["late"] * 3
    np.testing.assert_allclose(found["log_ml"], expected)
    with pytest.raises(ce.CogevalError, match='restart="condition"'):
        ce.marginal_likelihood(learner(restart=None), rows)


def test_rivals_must_describe_the_same_responses():
    rows, models = bandit(), {"each": learner(), "all": learner(people="pooled")}
    assert len(ce.compare(models, rows).tidy()) == 2
    with pytest.raises(ce.CogevalError, match="different data"):
        ce.compare({"a": (learner(), rows), "b": (learner(), rows.drop(index=3))})


def test_validation_uses_the_methods_that_need_no_gradient():
    found = ce.validate({"L": learner(), "F": learner(PRIORS | {"rate": 0.5})}, bandit(people=1))
    assert set(found.tidy()["method"]) == {"importance", "grid", "smc"} and set(found.tidy()["status"]) == {
        "ok"
    }
    assert found.tidy()["z"].abs().max() < 5
    assert set(found.tidy("verdict")["normalisation"]) == {"by construction"}


def test_workers_do_not_change_the_result():
    rows = bandit(people=18, longest=3)
    one, two = (ce.marginal_likelihood(learner(), rows, seed=5, workers=n).tidy() for n in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_it_fetches_no_stan(tmp_path, monkeypatch):
    monkeypatch.setenv("COGEVAL_CACHE", str(tmp_path))
    code = """
import sys, pandas as pd, cogeval as ce
model = ce.Model({"p": ce.priors.Uniform()}, lambda p: {"yes": p, "no": 1 - p})
rows = pd.DataFrame({"task": "coin", "response": ["yes", "no"], "count": [2, 8]})
ce.validate(model, rows), ce.fit(model, rows), ce.fit(model, rows, method="mle"), ce.simulate(model, rows)
assert not [name for name in sys.modules if name.startswith(("cogeval.stan", "cmdstanpy", "keras"))]
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert not list(tmp_path.iterdir())


def test_an_interrupted_run_resumes_with_the_same_result(tmp_path, monkeypatch):
    rows, done = bandit(people=18, longest=3), []
    expected = ce.marginal_likelihood(learner(), rows, workers=1).tidy()

    def counted(function, items):
        if len(done) == 1:
            done.append("interrupted")
            raise KeyboardInterrupt
        done.append(len(items))
        return in_lockstep(function, items)

    monkeypatch.setattr("cogeval.workflow.running.in_lockstep", counted)
    with pytest.raises(KeyboardInterrupt), ce.resumable(tmp_path):
        ce.marginal_likelihood(learner(), rows, workers=1)
    with ce.resumable(tmp_path):
        pd.testing.assert_frame_equal(ce.marginal_likelihood(learner(), rows, workers=1).tidy(), expected)
    assert done == [9, "interrupted", 9]


def test_logical_values_and_numbered_options_are_numbers():
    rows = pd.DataFrame({"participant": 1, "trial": range(4), "task": "t", "response": [-1, 0.5, -2, 10]})
    rows = rows.assign(outcome=[True, False, "TRUE", None], feature_cue=[False, True, True, False])

    def chances(state, trial):
        return ce.softmax(np.array([-2, -1, 0.5, 10]) * (state + trial.feature_cue))

    model = ce.Model({}, chances, lambda state, trial: state + trial.response * trial.outcome)
    slopes = np.outer([0, -1 + 1, -1 + 1, -3], [-2, -1, 0.5, 10])
    expected = special.log_softmax(slopes, axis=1)[range(4), [1, 2, 0, 3]].sum()
    assert ce.marginal_likelihood(model, rows).log_ml == pytest.approx(expected)


def test_a_table_can_be_updated_through_a_flat_view():
    def learn(state, trial, rate):
        flat = state.reshape(len(state), -1)
        flat[:, 3:] = adapt(flat[:, 3:], trial, rate)
        return state

    found = fixed_value(lambda state, trial, beta: predict(state[:, 1], trial, beta), learn, np.zeros((2, 3)))
    assert found == pytest.approx(by_hand(bandit(), 0.3, 0.8).sum())


@given(st.lists(st.floats(-1e4, 1e4), min_size=2, max_size=4), st.integers(0, 3))
@settings(deadline=None, derandomize=True, database=None)
def test_softmax_against_scipy(values, withheld):
    offered = np.arange(len(values)) != withheld
    expected = special.softmax(np.where(offered, values, -np.inf))
    np.testing.assert_allclose(ce.softmax([values], [offered])[0], expected, rtol=1e-9, atol=1e-300)


@pytest.mark.parametrize(
    "prior", [Beta(2, 2), Beta(0.05, 3), Gamma(0.001, 0.001), Cauchy(1, 2), Tabulated([0, 1, 3], [1, 4, 0])]
)
def test_a_large_batch_has_the_quantiles_of_small_ones(prior):
    block, scores = Scalar(prior), np.r_[np.linspace(-6, 6, 999), -4, 4][None]
    small = np.hstack([block.from_scores(some)[0] for some in np.array_split(scores, 4, axis=1)])
    np.testing.assert_allclose(block.from_scores(scores)[0], small, rtol=1e-8, atol=1e-8)
