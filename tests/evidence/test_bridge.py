"""Bridge sampling of external draws, against closed forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, special, stats

import cogeval as ce
from cogeval.evidence.bridge import bridge
from cogeval.evidence.margins import fit_margins
from cogeval.evidence.problem import Draws
from cogeval.evidence.proposal import Ellipse, Proposal


def normal(x):
    return stats.norm.logpdf(x).sum(axis=1)


def run(draws, density, seed=1, **options):
    return ce.bridge_sampler(draws, density, vectorized=True, seed=seed, **options)


def assert_near(result, truth, error=0.02):
    assert result.status == "ok", result.reason
    assert result.error < error
    assert abs(result.log_ml - truth) < 4 * result.error


def rms_z(results, truth=0):
    assert all(result.status == "ok" for result in results)
    return np.sqrt(np.mean([((result.log_ml - truth) / result.error) ** 2 for result in results]))


@pytest.mark.parametrize("method", ["bridge", "warp3"])
def test_one_bounded_parameter(method):
    draws = np.random.default_rng(1).beta(3, 9, (4, 1000, 1))
    result = run(draws, lambda x: stats.binom.logpmf(2, 10, x[:, 0]), lower=0, upper=1, method=method)
    assert_near(result, -np.log(11), error=0.002)


@pytest.mark.parametrize("shift", [-1e6, 1e6])
def test_a_shifted_density_gives_the_shift(shift):
    draws = np.random.default_rng(2).normal(size=(4, 500, 3))
    assert run(draws, lambda x: normal(x) + shift).log_ml - shift == pytest.approx(
        run(draws, normal).log_ml, abs=1e-7
    )
    assert_near(run(draws, lambda x: normal(x) + shift), shift)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(1, 6), st.floats(-6, 6), st.floats(-1e4, 1e4), st.integers(1, 5), st.integers(0, 99))
def test_any_normal_integrates_to_one(dimension, log_scale, centre, chains, seed):
    rng = np.random.default_rng(seed)
    root = np.tril(rng.normal(size=(dimension, dimension)), -1) + np.eye(dimension)
    root *= 10 ** (log_scale * rng.uniform(size=(dimension, 1)))
    draws = centre + rng.normal(size=(chains, 1001, dimension)) @ root.T

    def density(x):
        return normal(np.linalg.solve(root, (x - centre).T).T) - np.log(np.diag(root)).sum()

    assert_near(run(draws, density), 0)


def test_every_kind_of_support_together():
    rng = np.random.default_rng(3)
    size = (4, 1000)
    parts = [2 + rng.gamma(2, size=size), 5 - rng.gamma(3, size=size), rng.uniform(-1, 3, size)]
    draws = np.dstack([*parts, rng.dirichlet([2, 3], size), rng.dirichlet([1, 2, 4], size)])

    def density(x):
        gammas = stats.gamma.logpdf(x[:, 0] - 2, 2) + stats.gamma.logpdf(5 - x[:, 1], 3) - np.log(4)
        return (
            gammas
            + stats.dirichlet.logpdf(x[:, 3:5].T, [2, 3])
            + stats.dirichlet.logpdf(x[:, 5:].T, [1, 2, 4])
        )

    lower, upper = [2, None, -1, *[None] * 5], [None, 5, 3, *[None] * 5]
    assert_near(run(draws, density, lower=lower, upper=upper, simplexes=[[3, 4], [5, 6, 7]]), 0)


def test_a_bound_that_depends_on_another_parameter():
    rng = np.random.default_rng(4)
    a = rng.uniform(0, 100, (4, 1000))
    draws = np.dstack([a, rng.uniform(a, 100)])

    def density(x):
        return np.where(x[:, 1] > x[:, 0], -np.log(100) - np.log(100 - x[:, 0]), -np.inf)

    assert_near(run(draws, density, lower=0, upper=100), 0)


def test_draws_rounded_onto_a_bound_are_unreliable():
    draws = np.random.default_rng(5).beta(0.05, 0.05, (4, 1000, 1))
    result = run(draws, lambda x: stats.beta.logpdf(x[:, 0], 0.05, 0.05), lower=0, upper=1)
    assert result.status == "unreliable"
    assert "rounded onto a bound" in result.reason


def test_the_error_counts_autocorrelation():
    def one(seed):
        noise = np.random.default_rng(seed).normal(size=(4, 2100, 2)) * np.sqrt(1 - 0.9**2)
        chains = signal.lfilter([1], [1, -0.9], noise, axis=1)[:, 100:]
        skewed = np.log(stats.expon.ppf(stats.norm.cdf(chains)))
        return run(skewed, lambda x: (x - np.exp(x)).sum(axis=1), seed)

    assert 0.65 < rms_z([one(seed) for seed in range(24)]) < 1.4


def test_interleaved_walkers_keep_their_autocorrelation():
    noise = np.random.default_rng(1).normal(size=(600, 20, 3)) * np.sqrt(1 - 0.9**2)
    steps = signal.lfilter([1], [1, -0.9], noise, axis=0)[100:]  # steps x walkers x parameters
    flat, by_walker = (run(draws.reshape(-1, 3), normal) for draws in (steps, steps.swapaxes(0, 1)))
    assert flat.tidy()["ess"][0] < 1000
    assert (flat.log_ml, flat.error) == pytest.approx((by_walker.log_ml, by_walker.error), abs=1e-12)


def test_the_error_holds_with_ten_draws_a_parameter():
    results = [
        run(np.random.default_rng(seed).normal(size=(4, 250, 100)), normal, seed) for seed in range(24)
    ]
    assert 0.65 < rms_z(results) < 1.4


def test_gradients_make_a_normal_exact():
    rng = np.random.default_rng(6)
    root = np.tril(rng.normal(size=(20, 20)) / 3, -1) + np.eye(20)
    points = rng.normal(size=(4, 100, 20)) @ root.T
    draws = Draws(points, -points @ np.linalg.inv(root @ root.T))
    density = stats.multivariate_normal(cov=root @ root.T).logpdf
    found = bridge(draws, density, warp=False, points_per_draw=4, seed=1)
    assert abs(found.value) < 1e-7
    assert found.status == "ok"


def test_chains_in_different_modes_are_unreliable():
    draws = np.random.default_rng(7).normal(size=(4, 500, 1)) + np.array([-9, 9, 9, 9])[:, None, None]
    result = run(draws, lambda x: np.logaddexp(normal(x - 9), normal(x + 9)))
    assert result.status == "unreliable"
    assert "R-hat" in result.reason


def test_one_stuck_chain_among_many_parameters_is_unreliable():
    draws = np.random.default_rng(8).normal(size=(4, 500, 40))
    draws[2, :, 17] = 0.3
    assert run(draws, normal).status == "unreliable"


def test_many_skewed_parameters():
    draws = np.log(np.random.default_rng(9).gamma(0.3, size=(4, 1000, 50)))
    assert_near(run(draws, lambda x: (0.3 * x - np.exp(x) - special.gammaln(0.3)).sum(axis=1)), 0)


def test_too_little_overlap_is_unreliable():
    draws = np.random.default_rng(9).normal(size=(4, 100, 120))
    draws[..., 60:] = draws[..., :60] ** 2 + 0.3 * draws[..., 60:]  # sixty bananas
    result = run(
        draws, lambda x: normal(x[:, :60]) + stats.norm.logpdf(x[:, 60:], x[:, :60] ** 2, 0.3).sum(axis=1)
    )
    assert "overlap too little" in result.reason


@pytest.mark.parametrize(("centre", "scale"), [(0.3, 1), (0, 1.2), (0, 0.85)])
def test_a_wrong_sampler_is_caught(centre, scale):
    result = run(np.random.default_rng(10).normal(centre, scale, (4, 1000, 2)), normal)
    assert "do not follow the density" in result.reason


def test_a_forgotten_bound_is_caught():
    draws = np.random.default_rng(11).exponential(size=(4, 1000, 1))
    assert run(draws, lambda x: -x[:, 0]).status == "unreliable"


@pytest.mark.parametrize("df", [1.0, 4.0, np.inf])
def test_the_proposal_is_what_it_says(df):
    root = np.array([[2.0, 0], [1, 0.5]])
    proposal = Proposal((Ellipse.of(np.array([1.0, 2]), root),), np.ones(1), df)
    points = proposal.scramble(4096, np.random.default_rng(1))
    reference = stats.multivariate_t([1, 2], root @ root.T, df=df)
    np.testing.assert_allclose(proposal.log_density(points), reference.logpdf(points))
    assert stats.kstest(points[:, 0], stats.t(df, 1, 2).cdf).pvalue > 0.05


def test_mapped_margins_keep_the_density_and_its_gradient():
    points = np.log(np.random.default_rng(12).exponential(size=(4000, 2)))
    maps = fit_margins(points)

    def mapped_density(mapped):
        x = maps.restore(mapped)
        return (x - np.exp(x)).sum(axis=1) - maps.straighten(x)[1]

    mapped = maps.straighten(points)[0]
    assert abs(stats.skew(mapped)).max() < 0.15 < abs(stats.skew(points)).min()
    np.testing.assert_allclose(maps.restore(mapped), points, atol=1e-10)
    slopes = [
        (mapped_density(mapped + step) - mapped_density(mapped - step)) / 2e-6 for step in 1e-6 * np.eye(2)
    ]
    np.testing.assert_allclose(maps.gradients(points, 1 - np.exp(points)), np.transpose(slopes), atol=1e-5)
    assert fit_margins(np.random.default_rng(13).normal(size=(4000, 5))) is None
