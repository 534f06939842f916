"""Simulating a `Model`, and recovering its parameters and itself."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cogeval as ce
from cogeval.core.errors import InputError
from cogeval.priors import Beta, Dirichlet, LogNormal, Mixture
from tests.models.learning import PRIORS, adapt, bandit, by_hand, environment, learner

pytestmark = pytest.mark.usefixtures("seeded")

FIXED = {"rate": 0.4, "beta": 0.9}
FLIPS = pd.DataFrame({"options": ["yes|no"], "count": 50})


def coin(p):
    return {"yes": p, "no": 1 - p}


def truth(data):
    return (
        data.tidy("true_parameters")
        .fillna("")
        .pivot(index="participant", columns="parameter", values="value")
    )


def test_responses_follow_the_likelihood():
    rows = ce.simulate(
        learner(), bandit(), participants=150, parameters=FIXED, environment=environment
    ).tidy()
    # The score has mean 0 at the true values, which it would not if a restart or an option were mishandled.
    for name in FIXED:
        up, down = (by_hand(rows, **FIXED | {name: FIXED[name] + h}) for h in (1e-4, -1e-4))
        assert stats.ttest_1samp(up - down, 0).pvalue > 1e-5
    assert rows.query("response == 'a' and block == 0")["outcome"].mean() == pytest.approx(4, abs=0.6)


def test_outcomes_are_never_copied():
    rows = bandit()
    partial = rows.assign(**{f"outcome_{x}": rows["outcome"].where(rows["response"] == x) for x in "abc"})
    for design in (rows, partial):
        with pytest.raises(InputError, match="environment="):
            ce.simulate(learner(), design)
        assert not ce.simulate(ce.Model({}, lambda: [1 / 3] * 3), design).tidy().filter(like="outcome").size
    found = ce.simulate(learner(), rows.assign(outcome_a=1, outcome_b=2, outcome_c=3)).tidy()
    assert found["outcome"].tolist() == found["response"].map({"a": 1, "b": 2, "c": 3}).tolist()


def test_a_designs_responses_are_ignored():
    rows, options = bandit(), {"environment": environment, "seed": 3}
    first, second = (
        ce.simulate(learner(), x, **options) for x in (rows, rows.drop(columns=["response", "outcome"]))
    )
    pd.testing.assert_frame_equal(first.tidy(), second.tidy())


def test_an_environment_may_give_several_columns_and_read_the_design():
    def paid(trial):
        return {
            "outcomes": trial.stake * np.array([1, 0, 0]),
            "outcome_colour": np.where(trial.response == "a", "red", "blue"),
        }

    model = ce.Model(
        PRIORS,
        learner().predict,
        lambda state, trial, rate: adapt(state, trial, rate) * (trial.outcome_colour != "green"),
    )
    found = ce.simulate(model, bandit().assign(stake=lambda x: x["trial"]), environment=paid)
    rows = found.tidy()
    assert (rows["outcome"] == rows["trial"] * (rows["outcome_colour"] == "red")).all()
    assert set(ce.marginal_likelihood(model, found).status) == {"ok"}
    for faulty, message in (
        (lambda: {"reward": 1}, "returns 'reward'"),
        (lambda trial: trial.chosen, "must return one outcome"),
    ):
        with pytest.raises(InputError, match=f"trial 1, environment {message}"):
            ce.simulate(learner(), bandit(), environment=faulty)


def test_true_values_come_from_the_prior_from_numbers_or_from_a_fit():
    model = ce.Model({"p": Beta(2, 5)}, coin)
    assert (
        stats.kstest(truth(ce.simulate(model, FLIPS, participants=400))["p"], stats.beta(2, 5).cdf).pvalue
        > 1e-5
    )
    given = ce.simulate(model, FLIPS.assign(count=2000), participants=3, parameters={"p": [0, 0.5, 1]})
    assert given.tidy().groupby("participant")["response"].agg(
        lambda x: np.mean(x == "yes")
    ).tolist() == pytest.approx([0, 0.5, 1], abs=0.06)
    for method in ("bayes", "mle"):
        drawn = truth(ce.simulate(model, given, parameters=ce.fit(model, given, method=method, draws=200)))
        assert drawn["p"].tolist() == pytest.approx([0, 0.5, 1], abs=0.08)


def test_a_hierarchy_varies_around_the_given_group():
    given = {"beta": 2, "spread_beta": 0.3}
    found = truth(
        ce.simulate(
            learner(people="hierarchical"),
            bandit(),
            participants=500,
            parameters=given,
            environment=environment,
        )
    )
    assert found.loc["", list(given)].tolist() == pytest.approx([2, 0.3], abs=1e-4)
    assert stats.kstest(np.log(found["beta"].drop("")), stats.norm(np.log(2), 0.3).cdf).pvalue > 1e-5


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"gain": 1}, "no parameter 'gain'"),
        ({"w[1]": 1.5}, "within its prior's range"),
        ({"w[1]": 0.5}, "sum to 1"),
        ({"w": [0.2, 0.2]}, "sum to 1"),
        ({"beta": [1, 2]}, "one for each of the 3 people"),
        (0.3, "numbers by name"),
    ],
)
def test_faulty_true_values(parameters, message):
    model = ce.Model({"w": Dirichlet([1, 1]), "beta": LogNormal()}, lambda w: w)
    with pytest.raises(InputError, match=message):
        ce.simulate(model, FLIPS, participants=3, parameters=parameters)


def test_participants_are_for_each_condition_between_people():
    design = bandit().assign(condition=lambda x: np.where(x["participant"] == 1, "drug", "placebo"))
    rows = ce.simulate(learner(), design, participants=4, environment=environment).tidy()
    assert (
        rows.groupby("condition")["participant"].nunique().tolist() == [4, 4]
        and rows["participant"].nunique() == 8
    )


def test_simulated_trials_are_data_after_an_export(tmp_path):
    data = ce.simulate(learner(), bandit(), environment=environment)
    again = ce.read_results(ce.write_results(data, tmp_path))
    assert ce.read_trials(again).hash == ce.read_trials(data).hash
    assert ce.marginal_likelihood(learner(), again).tidy()["dataset"][0] == "simulated trials"


def test_parameter_recovery_of_a_rate():
    found = ce.parameter_recovery(
        ce.Model({"p": Beta(2, 2)}, coin), FLIPS, participants=60, simulations=2, workers=1
    )
    row, each = found.tidy().iloc[0], found.tidy("recovered")
    # The posterior mean explains n / (n + a + b) of the prior's variance, and has no bias over the prior.
    assert abs(row["correlation"] - np.sqrt(50 / 54)) < 6 * row["correlation_error"] < 0.1
    assert abs(row["bias"]) < 5 * row["bias_error"] and row["coverage"] > 0.84
    assert row["correlation"] == pytest.approx(each["estimate"].corr(each["true_value"]))
    assert row["bias_error"] == pytest.approx((each["estimate"] - each["true_value"]).sem())
    assert (row["n"], row["status"]) == (120, "ok") and stats.kstest(each["rank"], "uniform").pvalue > 1e-5


def test_parameter_recovery_of_a_gcm_by_maximum_likelihood():
    design = ce.datasets.nosofsky1989("diagonal")
    found = ce.parameter_recovery(
        ce.GCM(), design, trials=400, participants=12, simulations=1, method="mle", parameters={"c": 2}
    )
    rows = found.tidy().set_index("parameter")
    assert (
        rows["correlation"]["w_1"] > 0.95
        and np.isnan(rows["correlation"]["c"])
        and abs(rows["bias"]["c"]) < 0.15
    )


def test_model_recovery_at_stated_values():
    models = {"fair": ce.Model({"p": 0.5}, coin), "free": ce.Model({"p": Beta(1, 1)}, coin)}
    found = ce.model_recovery(
        models, FLIPS.assign(count=400), participants=2, parameters={"p": 0.8}, simulations=6, workers=1
    )
    wins = found.tidy().query("true_model == model")["estimate"]
    assert wins.iloc[0] >= 0.5 and wins.iloc[1] == 1


def test_a_column_of_real_data_that_may_be_an_outcome_is_not_copied():
    model = ce.Model(PRIORS, learner().predict, lambda state, trial: state + trial.chosen * trial.reward)
    rows = bandit().rename(columns={"outcome": "reward"})
    with pytest.raises(InputError, match=r"'reward'.*may have followed the real responses"):
        ce.simulate(model, rows)
    assert ce.simulate(model, rows.drop(columns="response")).tidy()["reward"].equals(rows["reward"])


def test_a_missing_payoff_is_named():
    with pytest.raises(InputError, match="trial before has no number as its outcome"):
        ce.simulate(learner(), bandit(), environment=lambda: np.nan)
    with pytest.raises(InputError, match="participant 1, trial 3 has no outcome_a"):
        ce.simulate(
            learner(restart=None),
            pd.DataFrame({"options": "a|b", "outcome_a": [1, 0, None, 1], "outcome_b": 0}),
        )


def test_true_values_by_participant():
    design = pd.DataFrame({"participant": ["s1", "s2", "s10"], "options": "yes|no"})
    given = pd.Series({"s1": 0.1, "s10": 1.0, "s2": 0.2})
    assert (
        truth(ce.simulate(ce.Model({"p": Beta(1, 1)}, coin), design, parameters={"p": given}))["p"].to_dict()
        == given.to_dict()
    )


def test_a_fit_of_rivals_that_look_alike_is_not_guessed_at():
    def rival(order):
        return ce.Model({"p": Beta(1, 1)}, lambda p: np.hstack([p, 1 - p])[:, order])

    models = {"A": rival([0, 1]), "B": rival([1, 0])}
    fitted = ce.fit(models, ce.simulate(models["B"], FLIPS, parameters={"p": 0.1}), draws=100)
    with pytest.raises(InputError, match="one model at a time"):
        ce.simulate(models["B"], FLIPS, parameters=fitted)


def test_a_given_value_picks_its_component_of_a_mixture():
    model = ce.Model({"p": Mixture([0.5, Beta(2, 2)], [99, 1])}, coin, people="hierarchical")
    assert truth(ce.simulate(model, FLIPS, participants=2, parameters={"p": 0.8})).loc[
        "", "p"
    ] == pytest.approx(0.8)


def test_parameter_recovery_of_a_hierarchy_has_both_levels():
    model, design = ce.GCM(attention=0.5, people="hierarchical"), ce.datasets.nosofsky1989("diagonal")
    found = ce.parameter_recovery(model, design, trials=20, participants=4, simulations=3, workers=1).tidy()
    assert found[["level", "parameter", "n"]].to_numpy().tolist() == [
        ["group", "c", 3],
        ["group", "spread_c", 3],
        ["person", "c", 12],
    ]
