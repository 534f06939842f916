"""A symmetric posterior reduced to one copy of its modes, with the same integral.

With w(x) = exp(a'x) / sum over g of exp(a'gx), the weights of a point's copies gx sum to 1 for any vector a.
So the integral of q is |G| times that of q w, whether the copies lie apart or overlap.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from cogeval.core.seeds import derive_seed
from cogeval.evidence.modes import NEGLIGIBLE
from cogeval.evidence.problem import Draws, Mode, Posterior
from cogeval.evidence.proposal import log_sum, triangular
from cogeval.evidence.symmetry import Group

BATCH = 2**20  # weights at a time
IGNORED = 30.0  # log units below the identity's weight
MAX_COPIES = 48  # of one mode, where they overlap


def without_copies(posterior: Posterior) -> Posterior:
    group = Group.generated(posterior.symmetries(), posterior.dimension)
    return Relabelled(posterior, group) if group and len(group) > 1 else posterior


class Relabelled:
    """Implements `Posterior` for the density |G| q w."""

    normal_prior = False

    def __init__(self, posterior: Posterior, group: Group) -> None:
        self._posterior, self._group, self.dimension = posterior, group, posterior.dimension
        self._top = top = posterior.modes()[0]
        # With this a, w is the share of one normal among its copies, all of one invariant precision.
        precision = top.whitening.T @ top.whitening
        for generator in list(group.generators) * 40:
            precision = (precision + generator.T @ precision @ generator) / 2
        pulls = group.copies(precision @ (top.point - group.copies(top.point).mean(axis=0)))
        self._pulls = pulls - pulls[0]
        # How many standard deviations from the mode a point must be before each copy has any weight.
        slopes = np.linalg.norm(self._pulls @ top.factor, axis=1)
        self._reaches = (-self._pulls @ top.point - IGNORED) / (slopes + 1e-100)
        copies = [copy for mode in posterior.modes() for copy in self._copies(mode)]
        self._modes = sorted(copies, key=lambda mode: -mode.log_mass)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return self._posterior.log_density(points) + self._log_weights(points)

    def value_and_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, gradients = self._posterior.value_and_gradient(points)
        return values + self._log_weights(points), gradients + self._weight_gradients(points)

    def modes(self) -> list[Mode]:
        return self._modes

    def rounding(self, points: np.ndarray) -> tuple[str, ...]:
        return self._posterior.rounding(points)

    def symmetries(self) -> list[np.ndarray]:
        return []

    def start_in(self, mode: Mode) -> None:
        self._posterior.start_in(mode)

    def shorten_steps(self) -> bool:
        return self._posterior.shorten_steps()

    def sample(self, draws: int, *, chains: int, seed: int) -> Draws:
        """Draws of q, each replaced by one of its copies with the probabilities w, are draws of q w."""
        found = self._posterior.sample(draws, chains=chains, seed=seed)
        points = found.points.reshape(-1, self.dimension)
        uniform = np.random.default_rng(derive_seed(seed, "labels")).random(len(points))
        elements = np.zeros(len(points), int)
        for rows, near, logits in self._logits(points):
            totals = np.cumsum(special.softmax(logits, axis=0), axis=0)
            elements[rows] = near[(totals[:-1] < uniform[rows]).sum(axis=0)]
        points, gradients = self._group.undo(elements, points), found.gradients
        if gradients is not None:
            turned = self._group.undo(elements, gradients.reshape(points.shape))
            gradients = (turned + self._weight_gradients(points)).reshape(gradients.shape)
        return replace(found, points=points.reshape(found.points.shape), gradients=gradients)

    def _logits(self, points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """In batches: rows of the points, the elements that matter there, and their log weights over w."""
        radii = np.sqrt(self._top.squared_radii(points))
        order, size = np.argsort(radii), max(64, BATCH // len(self._group))
        for first in range(0, len(points), size):
            rows = order[first : first + size]
            near = np.flatnonzero(~(self._reaches > radii[rows[-1]]))
            yield rows, near, self._pulls[near] @ points[rows].T

    def _log_weights(self, points: np.ndarray) -> np.ndarray:
        weights = np.full(len(points), math.log(len(self._group)))
        for rows, _, logits in self._logits(points):
            weights[rows] -= log_sum(logits)
        return weights

    def _weight_gradients(self, points: np.ndarray) -> np.ndarray:
        gradients = np.empty_like(points)
        for rows, near, logits in self._logits(points):
            gradients[rows] = -special.softmax(logits, axis=0).T @ self._pulls[near]
        return gradients

    def _copies(self, mode: Mode) -> Iterator[Mode]:
        """The mode's distinct copies that keep some weight."""
        shares = special.softmax(self._pulls @ mode.typical[:32].T, axis=0).mean(axis=1)
        kept: list[Mode] = []
        for element in np.argsort(-shares)[:MAX_COPIES]:
            if shares[element] < NEGLIGIBLE:
                break
            turn = self._group.undo(np.full(self.dimension, element), np.eye(self.dimension))
            point = mode.point @ turn
            if all(other.squared_radii(point[None])[0] > 1 for other in kept):
                log_mass = mode.log_mass + math.log(len(self._group) * shares[element])
                factor, typical = triangular(turn.T @ mode.factor), mode.typical @ turn
                kept.append(replace(mode, point=point, factor=factor, log_mass=log_mass, typical=typical))
        yield from kept
