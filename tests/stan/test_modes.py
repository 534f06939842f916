"""Posteriors with several modes, against closed forms, sums over allocations, and quadrature."""

import itertools
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

from cogeval.evidence.methods import estimate
from cogeval.evidence.problem import Problem, Settings
from cogeval.evidence.search import Landscape
from cogeval.stan.posterior import StanPosterior

MODES, LABELS = (Path(__file__).with_name("programs") / f"{name}.stan" for name in ("modes", "labels"))
KNOWN, UNKNOWN, PARTS, TIMES, GAP = range(1, 6)


def data(task, size, y, centre, scale, noise, weight=1.0):
    parts = size if task <= UNKNOWN else np.size(centre)
    vectors = {"centre": centre, "scale": scale, "weight": weight}
    vectors = {name: np.full(parts, value, float) for name, value in vectors.items()}
    return {"task": task, "K": size, "N": len(y), "y": np.array(y), "J": parts, "noise": noise, **vectors}


def prior_draws(given, count, rng):
    size, unknown = given["K"], given["task"] == UNKNOWN
    part = rng.integers(given["J"], size=(count, 1)) if given["task"] == PARTS else slice(None)
    mu = rng.normal(given["centre"][part], given["scale"][part], (count, size))
    sigma = given["noise"] * rng.lognormal(0, 0.5, (count, size * unknown))
    return np.hstack([mu, sigma, rng.dirichlet([2] * (size if unknown else 1), count)])


def run(given, method="bridge", program=MODES, **settings):
    draws = partial(prior_draws, given) if program == MODES else None
    posterior = partial(StanPosterior, program, given, prior_draws=draws)
    return estimate(Problem("model", {}, None, posterior), method, Settings(**settings), 1)


def assert_near(found, truth):
    assert found.status == "ok", found.reasons
    assert found.error <= 0.02
    assert abs(found.value - truth) <= 4.5 * found.error + 1e-5


def clusters(centres, offsets):
    return np.add.outer(centres, offsets).ravel()


def allocations(y, centres, scale, sigmas=(1.0,), weights=(1.0,)):
    """Every allocation of the data to components, and the data's log density given each."""
    labels = np.array(list(itertools.product(range(len(centres)), repeat=len(y))))
    total, noise = 0, np.square(sigmas)[:, None]
    for k, centre in enumerate(centres):
        n, first, second = ((labels == k) @ (y - centre) ** power for power in range(3))
        square = (second - scale**2 * first**2 / (noise + n * scale**2)) / noise
        terms = -(n * np.log(2 * np.pi * noise) + np.log1p(n * scale**2 / noise) + square) / 2
        total = total + special.logsumexp(terms, b=np.array(weights)[:, None], axis=0)
    return labels, total


def dirichlet_sequence(counts, alpha):
    """The log probability of a sequence with these counts (last axis), under a symmetric Dirichlet."""
    whole = alpha * counts.shape[-1]
    each = (special.gammaln(alpha + counts) - special.gammaln(alpha)).sum(axis=-1)
    return each + special.gammaln(whole) - special.gammaln(whole + counts.sum(axis=-1))


@pytest.mark.parametrize("method", ["bridge", "warp3", "importance"])
def test_five_exchangeable_means(method):
    y = clusters([-20, -10, 0, 10, 20], [-1, -0.5, 0, 0.5, 1])
    assert_near(run(data(KNOWN, 5, y, 0, 10, 1), method), -85.203455)


@pytest.mark.parametrize(
    ("places", "centres"),
    [
        pytest.param([-0.8, 0.8], [0, 0], id="overlapping copies"),
        pytest.param([-2, 0, 6], [0, 0, 0], id="some copies overlap"),
        pytest.param([-9, 0, 9], [-2, 0, 3], id="unequal priors"),
    ],
)
def test_mixtures(places, centres):
    y, size = clusters(places, [-1, 0.2, 1]), len(centres)
    truth = special.logsumexp(allocations(y, centres, 6)[1]) - len(y) * np.log(size)
    assert_near(run(data(KNOWN, size, y, centres, 6, 1)), truth)


def test_means_spreads_and_shares_are_exchanged_together():
    y, (nodes, weights) = clusters([-9, 0, 9], [-1, 0.2, 1]), np.polynomial.hermite_e.hermegauss(40)
    labels, densities = allocations(y, [0, 0, 0], 10, np.exp(nodes / 2), weights / weights.sum())
    truth = special.logsumexp(densities + dirichlet_sequence(np.eye(3)[labels].sum(axis=1), 2))
    assert_near(run(data(UNKNOWN, 3, y, 0, 10, 1)), truth)


@pytest.mark.parametrize(("task", "size"), [(1, 3), (2, 2), (3, 3)], ids=["named", "theta", "hmm"])
def test_other_ways_to_write_labels(task, size):
    y = clusters([-9, 1, 9][:size], [-1, 0.2, 1])
    labels, densities = allocations(y, [0] * size, 10)
    chosen = np.eye(size)[labels]
    steps = np.einsum("ani,anj->aij", chosen[:, :-1], chosen[:, 1:])
    priors = {
        1: -len(y) * np.log(size),
        2: dirichlet_sequence(chosen.sum(axis=1), 1),
        3: dirichlet_sequence(steps, 1).sum(axis=1) - np.log(size),
    }
    given = {"task": task, "K": size, "N": len(y), "y": y}
    with StanPosterior(LABELS, given) as posterior:
        assert len(posterior.symmetries()) >= size - 1
    assert_near(run(given, program=LABELS), special.logsumexp(densities + priors[task]))


def test_copies_are_counted_where_no_climb_finds_a_maximum(monkeypatch):
    monkeypatch.setattr("cogeval.stan.posterior.explore", lambda *_: Landscape([], []))
    y = clusters([-9, 1, 9], [-1, 0.2, 1])
    truth = special.logsumexp(allocations(y, [0] * 3, 10)[1]) - len(y) * np.log(3)
    assert_near(run(data(KNOWN, 3, y, 0, 10, 1)), truth)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e5])
def test_units_do_not_matter(unit):
    times = np.append(np.linspace(120, 180, 4), np.linspace(825, 975, 16)) * unit
    found = run(data(TIMES, 1, times, 600 * unit, 500 * unit, 50 * unit))
    assert_near(found, -130.755066 - 20 * np.log(unit))


@pytest.mark.parametrize(
    ("y", "centres", "scales", "weights", "noise", "method"),
    [
        *(([15], [0, 30], [1, 0.1], [0.5, 0.5], 20, method) for method in ("bridge", "emcee", "grid")),
        pytest.param([15, 10], [0, 30, -400], [1, 0.1, 5], [0.2, 0.3, 0.5], 300, "bridge", id="three parts"),
        pytest.param([900], [0, 1000], [1, 0.01], [0.99, 0.01], 250, "bridge", id="a rare part"),
        pytest.param([2, 2, 2], [0, 3.5], [1, 0.6], [0.5, 0.5], 5, "bridge", id="slow mixing"),
        pytest.param([2] * 20, [0, 4], [1, 0.3], [0.5, 0.5], 6, "bridge", id="20 parameters"),
        pytest.param([3, -3] * 10, [0, 0], [1, 0.05], [0.5, 0.5], 3, "bridge", id="a slab under a spike"),
    ],
)
def test_priors_in_parts(y, centres, scales, weights, noise, method):
    parts = stats.norm.logpdf(np.array(y)[:, None], centres, np.hypot(scales, noise)).sum(axis=0)
    found = run(data(PARTS, len(y), y, centres, scales, noise, weights), method)
    assert_near(found, special.logsumexp(parts, b=weights))


@pytest.mark.parametrize("size", [1, 10])
def test_maxima_at_walls(size):
    y, variance = np.full(size, 0.02), 1 / (1 / 3**2 + 1 / 0.3**2)
    first = stats.norm(variance * y[0] / 0.3**2, np.sqrt(variance))
    truth = stats.norm.logpdf(y, 0, np.hypot(3, 0.3)).sum() + np.log(first.cdf(-1) + first.sf(1))
    assert_near(run(data(GAP, size, y, 0, 3, 0.3)), truth)


def test_chains_that_diverge_are_replaced(monkeypatch):
    sample = StanPosterior.sample

    def diverging_at_first(self, *arguments, **options):
        first, draws = not self._chains and self._level == 0, sample(self, *arguments, **options)
        return replace(draws, divergences=7) if first else draws

    monkeypatch.setattr(StanPosterior, "sample", diverging_at_first)
    found = run(data(PARTS, 1, [1], [0], [1], 1), tolerance=0.001)
    assert (found.diagnostics["divergences"], found.diagnostics["draws"]) == (0, 4000)
    assert_near(found, stats.norm.logpdf(1, 0, np.sqrt(2)))
