"""The search for modes, symmetries and basins, on densities written in NumPy."""

import itertools
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
from scipy import special

from cogeval.evidence.climbing import climb
from cogeval.evidence.methods import estimate
from cogeval.evidence.problem import Draws, Problem, Settings
from cogeval.evidence.search import explore
from cogeval.evidence.symmetry import Group


class Normals:
    """An equal mixture with integral 1, whose chains never leave the component that they start in."""

    normal_prior = False

    def __init__(self, centres, scale=1.0, *, diverging=0.0):
        self.centres, self.scale, self.diverging = np.array(centres, float), scale, diverging
        self.dimension, self.component, self.drawn = self.centres.shape[1], 0, 0
        self.found = explore(self, self.prior, list, np.random.default_rng(1))

    def prior(self, count, rng):
        return rng.normal(0, np.abs(self.centres).max() + self.scale, (count, self.dimension))

    def value_and_gradient(self, points):
        standard = (points[:, None] - self.centres) / self.scale
        terms = -(standard**2 / 2 + np.log(self.scale * np.sqrt(2 * np.pi))).sum(axis=2)
        gradients = -np.einsum("nk,nkd->nd", special.softmax(terms, axis=1), standard / self.scale)
        return special.logsumexp(terms, axis=1) - np.log(len(self.centres)), gradients

    def log_density(self, points):
        return self.value_and_gradient(points)[0]

    def modes(self):
        return self.found.modes

    def symmetries(self):
        return self.found.symmetries

    def start_in(self, mode):
        self.component = np.abs(self.centres - mode.point).sum(axis=1).argmin()

    def rounding(self, points):
        return ()

    def shorten_steps(self):
        return False

    def sample(self, draws, *, chains, seed):
        self.drawn += draws * chains
        noise = np.random.default_rng(seed).standard_normal((chains, draws, self.dimension))
        divergences = round(self.diverging * draws * chains)
        return Draws(self.centres[self.component] + self.scale * noise, divergences=divergences)


def run(posterior, method="bridge", **settings):
    problem = Problem("model", {}, None, partial(nullcontext, posterior))
    return estimate(problem, method, Settings(**settings), 1)


def assert_integrates_to_one(found):
    assert found.status == "ok", found.reasons
    assert abs(found.value) <= 4.5 * found.error + 1e-6 <= 0.05


def swaps(size):
    return [np.eye(size)[[*range(k), k + 1, k, *range(k + 2, size)]] for k in range(size - 1)]


def test_climbs_learn_each_coordinates_units():
    scale = np.logspace(-3, 3, 12)
    starts = np.random.default_rng(1).normal(0, 100, (5, 12))
    ends = climb(Normals([np.zeros(12)], scale), starts, np.ones(12))
    assert ends.converged.all()
    assert np.abs(ends.points / scale).max() < 2  # from up to 1e5 standard deviations away


def test_a_group_has_each_permutation_once_and_undoes_it():
    group, point = Group.generated(swaps(4), 4), np.arange(4.0)
    copies = group.copies(point)
    assert sorted(map(tuple, copies)) == list(itertools.permutations(point))
    assert (group.undo(np.arange(24), copies) == point).all()
    assert Group.generated(swaps(9), 9) is None


@pytest.mark.parametrize("method", ["bridge", "importance", "grid"])
def test_symmetries_are_read_from_modes_of_equal_height(method):
    centres = [(sign * a, sign * b, 5) for a, b in ((7, 20), (20, 7)) for sign in (1, -1)]
    posterior = Normals(centres)
    assert len(posterior.modes()) == 1
    assert len(Group.generated(posterior.symmetries(), 3)) == 4
    assert_integrates_to_one(run(posterior, method))


def test_many_unrelated_modes_are_added():
    posterior = Normals(np.random.default_rng(1).normal(0, 100, (15, 3)))
    assert len(posterior.modes()) == 15
    assert_integrates_to_one(run(posterior))


class Waves(Normals):
    """Some 20 modes in each of 6 coordinates."""

    def value_and_gradient(self, points):
        phases = 5 * points + np.arange(1, 7)
        return (20 * np.cos(phases) - points**2 / 200).sum(axis=1), -100 * np.sin(phases) - points / 100


def test_a_search_that_keeps_finding_modes_is_unreliable():
    assert "still finding more" in run(Waves([np.full(6, 10)]), "importance", max_draws=100).reasons[-1]


def test_sampling_stops_when_divergences_are_all_of_the_error():
    posterior = Normals([[0.0]], diverging=0.0015)
    found = run(posterior, tolerance=0.001)
    assert found.error == pytest.approx(0.006, rel=0.1)
    assert posterior.drawn == 4000
