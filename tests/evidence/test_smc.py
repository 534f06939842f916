"""Sequential Monte Carlo against closed forms. The prior is standard normal throughout."""

import math

import numpy as np
import pytest
from scipy import special, stats

import cogeval as ce
from benchmarks.suite import GCM_EXACT
from cogeval.evidence.clusters import fit_clusters
from cogeval.evidence.methods import estimate
from cogeval.evidence.moves import POSTERIOR, STEPS, Chains, Particles, Temperature
from cogeval.evidence.problem import NotApplicableError, Problem, Settings, Standardised
from cogeval.evidence.smc import MAX_DIMENSION, particles, smc
from cogeval.evidence.tempering import follow, pilot

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def log_normal(x, mean, sd):
    return -(((x - mean) / sd) ** 2) / 2 - np.log(sd * math.sqrt(2 * math.pi))


def normal(dimension, mean, sd, shift=0.0):
    sd = np.broadcast_to(sd, dimension)
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(dimension, dimension)))[0]
    truth = log_normal(mean, 0, np.hypot(1, sd)).sum() + shift
    return Standardised(dimension, lambda z: log_normal(z @ axes, mean, sd).sum(axis=1) + shift), truth


def modes(dimension, *places):
    """Each (mean, sd) holds a mass of 1."""

    def log_likelihood(z):
        parts = [log_normal(z, mean, sd) - log_normal(mean, 0, math.hypot(1, sd)) for mean, sd in places]
        return np.logaddexp.reduce(np.sum(parts, axis=2))

    return Standardised(dimension, log_likelihood), math.log(len(places))


def label_switching():
    """Four means, each the only one near one observation: 24 modes."""
    y = np.array([-1.5, -0.5, 0.5, 1.5])

    def log_likelihood(z):
        return np.logaddexp.reduce(log_normal(y[:, None], z.T[:, None], 0.05)).sum(axis=0)

    return Standardised(4, log_likelihood), math.log(24) + log_normal(y, 0, math.hypot(1, 0.05)).sum()


def ordered(dimension, outside):
    def log_likelihood(z):
        violation = np.maximum(-np.diff(z), 0).sum(axis=1)
        return np.where(violation > 0, outside(violation), log_normal(z, 1, 0.5).sum(axis=1))

    truth = dimension * log_normal(1, 0, math.hypot(1, 0.5)) - math.lgamma(dimension + 1)
    return Standardised(dimension, log_likelihood), truth


def mixture_prior():
    def log_likelihood(z):
        return log_normal(15, np.where(z[:, 0] < 0, z[:, 1], 30 + 0.1 * z[:, 1]), 20)

    truth = special.logsumexp(log_normal(15, np.array([0, 30]), np.hypot(20, [1, 0.1])), b=0.5)
    return Standardised(2, log_likelihood), truth


def beyond(edge, outside):
    return Standardised(2, lambda z: np.where(z[:, 0] > edge, 0.0, outside)), special.log_ndtr(-edge)


def heavy_tailed():
    y = np.array([0.0, 1.5, -2])

    def log_likelihood(z):
        return -np.log(np.pi * (1 + (y - np.tan(np.pi * (special.ndtr(z) - 0.5))) ** 2)).sum(axis=1)

    return Standardised(3, log_likelihood), stats.cauchy.logpdf(y, 0, 2).sum()


def regression(rows, slopes, scale):
    """Slopes are normal(0, scale), and the log of the noise's SD is normal(0, 3)."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, slopes))
    y = x @ rng.normal(size=slopes) + 0.2 * rng.normal(size=rows)
    axes, lengths, _ = np.linalg.svd(x)
    lengths = np.append(scale * lengths, np.zeros(rows - slopes))
    grid, step = np.linspace(-5, 5, 5001, retstep=True)
    given_sd = log_normal(y @ axes, 0, np.hypot(lengths, np.exp(3 * grid)[:, None])).sum(axis=1)

    def log_likelihood(z):
        return log_normal(y, scale * z[:, 1:] @ x.T, np.exp(3 * np.clip(z[:, :1], -9, 9))).sum(axis=1)

    return Standardised(slopes + 1, log_likelihood), special.logsumexp(
        given_sd + log_normal(grid, 0, 1), b=step
    )


CASES = {
    "regression with unknown noise": regression(40, 5, 100),
    "vague prior": normal(3, 0.5, 1e-4),
    "far in the prior's tail": normal(2, 10, 0.1),
    "correlated": normal(20, 0.5, np.geomspace(0.01, 1, 20)),
    "shifted up": normal(2, 1, 0.3, shift=1e6),
    "shifted down": normal(2, 1, 0.3, shift=-1e6),
    "modes of unequal scale": modes(3, (-1, 0.2), (1.2, 0.02), (0.2, 0.05)),
    "a mode that tempering drops": modes(5, (-1, 0.1), (1, 0.03)),
    "label switching": label_switching(),
    "constraint as a penalty": ordered(5, lambda violation: -1e200 * violation),
    "constraint as zero": ordered(3, lambda violation: -np.inf),
    "mixture prior": mixture_prior(),
    "plateau at -1e300": beyond(2, -1e300),
    "mostly not a number": beyond(2, np.nan),
}


@pytest.mark.parametrize("name", CASES)
def test_closed_forms(name):
    model, truth = CASES[name]
    found = smc(model, Settings(), 1)
    assert found.status == "ok"
    assert found.error <= 0.01
    assert abs(found.value - truth) < 5 * found.error


def test_the_error_is_calibrated():
    model, truth = heavy_tailed()
    found = [smc(model, Settings(), seed) for seed in range(24)]
    assert {one.status for one in found} == {"ok"}
    z = np.array([(one.value - truth) / one.error for one in found])
    assert 0.5 < np.sqrt(np.mean(z**2)) < 1.6


def test_tempering_alone_is_unbiased():
    """Importance sampling carries most of an estimate, and would hide a fault here."""
    model, truth = modes(2, (-1, 0.2), (1, 0.1))
    rng = np.random.default_rng(1)
    logs, _ = follow(model, pilot(model, 1024, math.inf, rng)[0], 400, 64, rng)
    ratios = np.exp(logs - truth)
    assert abs(ratios.mean() - 1) < 4 * stats.sem(ratios) < 0.1


@pytest.mark.parametrize("odds", np.eye(len(STEPS))[[0, 1, 3]])
def test_moves_keep_their_target_whatever_the_mixture(odds):
    rng = np.random.default_rng(1)
    elsewhere = rng.normal(size=(1000, 2)) * [0.3, 1] + rng.choice([-1, 1.5], (1000, 1))
    mixture = fit_clusters(Particles(elsewhere, np.zeros(1000)), POSTERIOR, (3,), rng)
    model = Standardised(2, lambda z: log_normal(z, 1, 0.5).sum(axis=1))
    target = stats.norm(0.5, math.sqrt(0.5))  # under the power 1/4
    points = target.rvs((20_000, 2), random_state=rng)
    chains = Chains(
        Particles(points, model.log_likelihood(points)), model.log_likelihood, Temperature(0.25, 0), mixture
    )
    for _ in range(20):
        chains.move(odds, rng)
    assert np.mean(chains.points != points) > 0.5
    assert stats.kstest(chains.points.ravel(), target.cdf).pvalue > 1e-4


def test_a_smaller_tolerance_is_reached_or_the_budget_is_kept():
    model, truth = heavy_tailed()
    assert smc(model, Settings(tolerance=0.002), 1).error <= 0.002
    found = smc(model, Settings(tolerance=1e-6, max_draws=30_000), 1)
    assert found.status == "ok"
    assert found.diagnostics["evaluations"] < 1.2 * 30 * 30_000
    assert abs(found.value - truth) < 5 * found.error


def on_a_sphere(z):
    return log_normal(np.linalg.norm(z, axis=1), 2, 1e-7)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (beyond(4.5, -np.inf)[0], "draws from the prior"),
        (normal(5, 300, 0.01)[0], "far from the prior"),
        (Standardised(8, on_a_sphere), "bridge sampling"),
        (Standardised(0, lambda z: np.full(len(z), -np.inf)), "no probability"),
    ],
)
def test_failure_is_unreliable(model, cause):
    found = smc(model, Settings(max_draws=30_000), 1)
    assert found.status == "unreliable"
    assert cause in found.reasons[0]


def test_a_posterior_beyond_the_prior_s_quantiles_is_unreliable():
    found = smc(Standardised(1, lambda z: 38 * z[:, 0]), Settings(max_draws=300_000), 1)
    assert "tail" in found.reasons[0]


def test_no_parameters_and_too_many():
    assert smc(Standardised(0, lambda z: np.full(len(z), -2.5)), Settings(), 1).value == -2.5
    with pytest.raises(NotApplicableError, match="parameters"):
        smc(normal(MAX_DIMENSION + 1, 0, 1)[0], Settings(), 1)
    with pytest.raises(NotApplicableError, match="prior"):
        estimate(Problem("no prior draws", {}, None, posterior=None), "smc", Settings(), 1)


def test_particles_reach_a_small_region():
    model = Standardised(10, lambda z: -1e200 * np.maximum(-np.diff(z), 0).sum(axis=1))
    points = particles(model, 1)
    assert (np.diff(points) > 0).all()
    assert len(np.unique(points, axis=0)) > 200
    assert particles(beyond(6, -np.inf)[0], 1).shape == (0, 2)


def test_the_gcm_on_any_number_of_cores():
    model, data = ce.GCM(r=2, p=2, c=ce.priors.Gamma(0.001, 0.001)), ce.datasets.nosofsky1989("size")
    one, two = (ce.marginal_likelihood(model, data, method="smc", seed=1, workers=n) for n in (1, 2))
    assert one.log_ml == two.log_ml
    assert one.status == "ok"
    assert abs(one.log_ml - GCM_EXACT["size"]) < 5 * one.error
