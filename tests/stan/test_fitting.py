"""Posteriors, LOO, checks and maximum likelihood of Stan programs, against closed forms."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import cogeval as ce
from cogeval.stan.sampler import Sampler
from cogeval.workflow import posterior as workflow
from tests.stan.normal_mean import ALL, PERSON, SHAPES, Y, one, people, posterior, shapes

POOLED = ce.StanModel(PERSON, people="pooled")
NULL = ce.StanModel(PERSON, constants={"prior_scale": 0})


@pytest.fixture(scope="module")
def rivals():
    return ce.fit({"Effect": PERSON, "Null": NULL}, one(ALL))


def rows(result, table=None, by="parameter"):
    return result.tidy(table).drop_duplicates(by).set_index(by)


def exact_loo(y):
    rest = [posterior(np.delete(y, k)) for k in range(len(y))]
    return np.array(
        [stats.norm.logpdf(x, r.mean(), np.hypot(1, r.std())) for x, r in zip(y, rest, strict=True)]
    )


def test_parameters_and_derived_quantities(rivals):
    found, exact = rows(rivals), posterior(ALL)
    assert list(found.index) == ["mu[1]", "centre", "positive", "gap"]
    assert (found["status"] == "ok").all()
    expected = [exact.mean(), exact.mean(), exact.sf(0), exact.mean() - ALL.mean()]
    np.testing.assert_allclose(found["estimate"], expected, atol=0.04)
    assert found.at["mu[1]", "error"] == pytest.approx(exact.std(), rel=0.1)
    prior = rivals.tidy("densities").query("distribution == 'prior'")
    np.testing.assert_allclose(prior["density"], stats.norm.pdf(prior["value"]), atol=0.1)


def test_loo(rivals):
    loo, gaps = rows(rivals, "loo", "model"), stats.norm.logpdf(ALL) - exact_loo(ALL)
    assert loo.at["Effect", "elpd"] == pytest.approx(exact_loo(ALL).sum(), abs=0.15)
    log_lik = rivals.to_arviz("Effect").log_likelihood["log_lik"].values
    theirs = array_stats.loo(np.moveaxis(log_lik, -1, 0), r_eff=0.4)[0]
    assert loo.at["Effect", "elpd"] == pytest.approx(theirs.sum(), abs=0.01)
    assert loo.at["Null", "difference"] == pytest.approx(gaps.sum(), abs=0.15)
    assert loo.at["Null", "difference_error"] == pytest.approx(gaps.std(ddof=1) * len(gaps) ** 0.5, rel=0.1)


def test_no_difference_between_other_or_reordered_observations():
    for other in (ALL + 1, ALL[::-1]):
        loo = ce.fit({"A": NULL, "B": (NULL, one(other))}, one(ALL), draws=100).loo()
        assert "difference" not in loo
        assert loo["note"].str.contains("same observations").all()


def test_checks_and_predictions(rivals):
    exact, checks = posterior(ALL), rivals.tidy("checks").set_index(["model", "statistic"])["p_value"]
    spread = np.hypot(exact.std(), len(ALL) ** -0.5)
    assert checks["Effect", "mean(y)"] == pytest.approx(
        stats.norm.sf(ALL.mean(), exact.mean(), spread), abs=0.05
    )
    assert checks["Null", "chi_square(y)"] == pytest.approx(stats.chi2.sf(ALL @ ALL, len(ALL)), abs=0.07)
    predictions = rivals.tidy("predictions").query("model == 'Effect'")
    np.testing.assert_array_equal(predictions["observed"], ALL)
    np.testing.assert_allclose(
        predictions["conf_high"], exact.mean() + 1.96 * np.hypot(1, exact.std()), atol=0.25
    )


def test_pooled_under_a_flat_prior():
    result = ce.fit(POOLED, people(prior_scale=np.inf))
    assert rows(result).at["mu[1]", "estimate"] == pytest.approx(ALL.mean(), abs=0.04)
    assert rows(result).at["mu[1]", "error"] == pytest.approx(len(ALL) ** -0.5, rel=0.1)
    assert result.tidy("predictions")["participant"].tolist() == [x for x, y in Y.items() for _ in y]
    assert len(result.tidy("pointwise")) == len(ALL)
    assert result.run["notes"] == ["person: `gap` differs between people, and is left out."]


def test_people_of_different_sizes_and_the_limit_on_storage(monkeypatch):
    tree = ce.fit(PERSON, people(prior_scale=np.inf), draws=200).to_arviz()
    assert tree.observed_data["y"].sel(participant="b").dropna("y_rep_dim_0").values.tolist() == Y["b"]
    assert tree.log_likelihood["log_lik"].shape == (4, 200, 3, 6)
    monkeypatch.setattr(workflow, "MAX_STORED", 12_000)
    result = ce.fit(NULL, people(), draws=100)
    assert "log_lik[1]" not in result.values()
    assert "lack `log_lik`" in result.run["notes"][0]
    assert result.loo()["elpd"].tolist() == pytest.approx([stats.norm.logpdf(y).sum() for y in Y.values()])


def test_shapes_and_names(tmp_path):
    result = ce.read_results(ce.write_results(ce.fit(SHAPES, shapes(), draws=500), tmp_path))
    tree = result.to_arviz()
    means = tree.posterior.mean(["chain", "draw"])
    np.testing.assert_allclose(means["theta"], np.array(shapes()["z"]) / 2, atol=0.12)
    np.testing.assert_allclose(means["p"], np.array([32, 22, 12]) / 66, atol=0.01)
    assert means["chain__"] == pytest.approx(100 / 101, abs=0.02)
    assert result.values()["chain"].unique().tolist() == [1, 2, 3, 4]
    np.testing.assert_array_equal(tree.observed_data["z"], shapes()["z"])
    np.testing.assert_allclose(
        tree.posterior_predictive["z_rep"].mean(["chain", "draw"]), means["theta"], atol=0.15
    )
    assert "mean(counts)" not in result.tidy("checks")["statistic"].tolist()
    ce.write_report(result, tmp_path / "report.html")


@pytest.mark.parametrize("options", [{}, {"chains": 1}, {"inits": {"chain": 2}, "iter_warmup": 150}])
def test_two_modes_are_unreliable(options):
    result = ce.fit(SHAPES, shapes(tilt=0.3, x=4), draws=300, **options)
    assert (result.tidy()["status"] == "unreliable").all()


def test_arguments_reach_cmdstan(monkeypatch):
    commands, command = [], Sampler._command

    def recorded(self, chain, *args):
        commands.append((" ".join(found := command(self, chain, *args)), chain.start))
        return found

    monkeypatch.setattr(Sampler, "_command", recorded)
    model = ce.StanModel(PERSON, adapt_delta=0.97, max_treedepth=7)
    options = {"iter_warmup": 123, "step_size": 0.25, "metric": "dense_e", "inits": {"mu": [0.5]}}
    ce.fit(model, one(ALL), draws=100, chains=1, **options)
    ((text, start),) = commands
    for part in ("delta=0.97", "max_depth=7", "num_warmup=123", "stepsize=0.25", "metric=dense_e"):
        assert f" {part}" in text
    assert start["mu"].tolist() == [0.5]
    ce.marginal_likelihood(model, [one(ALL)], workers=1)
    assert "delta=0.97" in commands[1][0]
    assert "max_depth=7" in commands[-1][0]
    with pytest.raises(ce.CogevalError, match="`nu`, which is not in the parameters"):
        ce.fit(PERSON, one(ALL), inits={"nu": 1})
    for model, method in ((ce.GCM(), "bayes"), (PERSON, "mle")):
        with pytest.raises(ce.CogevalError, match="`adapt_delta` is no argument"):
            ce.fit(model, None, method=method, adapt_delta=0.9)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (PERSON, one(ALL, prior_scale=0.1, least=0)),
        (PERSON, one(ALL, prior_scale=np.inf)),
        (POOLED, people()),
        (ce.StanModel(PERSON, people="pooled", prior_data={"likelihood": 0}), people(least=0)),
    ],
)
def test_the_maximum_owes_nothing_to_the_prior_or_the_jacobian(model, data):
    result, error = ce.fit(model, data, method="mle"), len(ALL) ** -0.5
    expected = [ALL.mean(), error, *stats.norm(ALL.mean(), error).interval(0.95)]
    found = result.tidy().loc[0, ["estimate", "error", "conf_low", "conf_high"]]
    assert found.tolist() == pytest.approx(expected, abs=2e-3)
    height = stats.norm.logpdf(ALL, ALL.mean()).sum()
    criteria = result.tidy("criteria").loc[0, ["log_likelihood", "aic", "bic"]]
    assert criteria.tolist() == pytest.approx(
        [height, 2 - 2 * height, np.log(len(ALL)) - 2 * height], abs=1e-4
    )


def test_the_maximum_on_a_simplex():
    result = ce.fit(SHAPES, shapes(), method="mle")
    found, shares = rows(result), np.array([30, 20, 10]) / 60
    np.testing.assert_allclose(found["estimate"][:3], shares, atol=1e-3)
    np.testing.assert_allclose(found["error"][:3], np.sqrt(shares * (1 - shares) / 60), rtol=0.02)
    assert found.at["value", "status"] == "unreliable"  # the likelihood does not use it
    height = stats.multinomial.logpmf([30, 20, 10], 60, shares) + 7 * stats.norm.logpdf(0) + np.log(10)
    assert result.tidy("criteria")["log_likelihood"][0] == pytest.approx(height, abs=1e-4)
    assert np.isnan(result.tidy("criteria")["bic"][0])
    with pytest.raises(ce.CogevalError, match=r"priors of shapes\.stan depend on `value`"):
        ce.fit(SHAPES, shapes(nested=1), method="mle")


def test_divergences_reach_every_table():
    result = ce.fit(PERSON, one(ALL), draws=100, iter_warmup=0, step_size=50)
    for table in ("parameters", "checks", "loo"):
        assert result.tidy(table)["reason"].str.contains("diverged").all()


def test_a_spike_prior_does_not_pass_for_a_bound_of_the_maximum():
    with pytest.raises(ce.CogevalError, match="Widen the prior"):
        ce.fit(PERSON, one(ALL, prior_scale=1e-6), method="mle")
    found = ce.fit(PERSON, one(ALL, prior_scale=1e-4), method="mle")
    assert found.tidy()["estimate"][0] == pytest.approx(ALL.mean(), abs=1e-3)
