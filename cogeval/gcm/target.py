"""One part of a model with its data: the posterior density in NumPy, on the scale that Stan samples."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import xlogy

from cogeval.evidence.problem import LogDensity
from cogeval.gcm.data import Sample
from cogeval.gcm.parts import Part
from cogeval.gcm.peaks import Peak, climb, find_modes


@dataclass(frozen=True, eq=False)
class Target:
    """A point holds the part's coordinates, then each person's standardised deviations if it is hierarchical."""

    part: Part
    sample: Sample
    hierarchical: bool = False

    @property
    def people(self) -> int:
        """How many have parameters of their own."""
        return len(self.sample.participants) if self.hierarchical else 0

    @property
    def size(self) -> int:
        return self.part.size + self.people * self.part.group.size

    @cached_property
    def pooled(self) -> "Target":
        """The group's parameters meeting everybody's data."""
        return Target(self.part.group, self.sample) if self.hierarchical else self

    @cached_property
    def counts(self) -> np.ndarray:
        return self.sample.counts.sum(axis=0)

    def log_likelihood(self, points: np.ndarray) -> np.ndarray:
        """Of the pooled responses."""
        kernel = self.part.space.log_likelihood(self.part.values(points), self.counts)
        return _no_nan(np.zeros(len(points)) + kernel + self.sample.log_coefficients.sum())

    @np.errstate(invalid="ignore")
    def log_density(self, points: np.ndarray) -> np.ndarray:
        """The same as Stan's, to rounding."""
        group = points[:, : self.part.size]
        values = self.part.values(group)
        total = self.part.log_prior(group, values) + self.sample.log_coefficients.sum()
        if not self.hierarchical:
            return _no_nan(total + self.part.space.log_likelihood(values, self.counts))
        own, log_population = self.individuals(points)
        for person, counts in zip(own, self.sample.counts, strict=True):
            total += self.part.space.log_likelihood(self.part.group.values(person), counts)
        return _no_nan(total + log_population)

    def individuals(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each person's coordinates (people x points x coordinates), and the log density of the deviations.

        Given the group, a deviation is standardised by a Gaussian guess at the person's posterior. So the
        sampler meets no funnel, whether people have few trials or many.
        """
        size = self.part.group.size
        centre, spread = points[:, :size], self.part.spreads(self.part.values(points)).T
        z = points[:, self.part.size :].reshape(len(points), self.people, size).swapaxes(0, 1)
        precision, shift = (x[:, None] for x in self.guesses)
        shrinkage = (1 + precision * spread**2) ** -0.5
        deviation = shrinkage * (z + shrinkage * spread * (shift - precision * centre))
        density = np.log(shrinkage) - 0.5 * deviation**2 - 0.5 * math.log(2 * math.pi)
        return centre + spread * deviation, density.sum(axis=(0, 2))

    @cached_property
    def guesses(self) -> tuple[np.ndarray, np.ndarray]:
        """The precision, and precision times mean, of a Gaussian that stands in for each person's likelihood."""
        precision, shift = np.zeros((2, self.people, self.part.group.size))
        for i, person in enumerate(self.sample.people() if self.hierarchical else []):
            centre = self.pooled.modes[0].point
            peak = climb(
                partial(_near, Target(self.part.group, person).log_likelihood, centre), centre[None]
            )[0]
            precision[i] = np.maximum(1 / np.diag(peak.covariance) - 1, 0)
            shift[i] = (precision[i] + 1) * peak.point - centre
        return precision, shift

    @cached_property
    def modes(self) -> list[Peak]:
        """Not for hierarchical models."""
        return find_modes(self.log_density, self.part.candidates)

    def starts(self) -> np.ndarray:
        """Good points from which to sample."""
        modes = np.array([mode.point for mode in self.pooled.modes])
        if not self.hierarchical:
            return modes
        spreads = self.part.from_cube(np.full((1, self.part.size), 0.5))[0][0, modes.shape[1] :]
        return np.concatenate([modes[0], np.clip(spreads, -2, 0), np.zeros(self.size - self.part.size)])[None]

    def best_guessing(self) -> float:
        """The highest log likelihood of responses that do not depend on the stimulus."""
        chosen = (self.sample.counts if self.hierarchical else self.counts[None]).sum(axis=1)
        shares = chosen / np.maximum(chosen.sum(axis=1, keepdims=True), 1)
        return float(xlogy(chosen, shares).sum() + self.sample.log_coefficients.sum())


def _near(density: LogDensity, centre: np.ndarray, points: np.ndarray) -> np.ndarray:
    return density(points) - 0.5 * ((points - centre) ** 2).sum(axis=1)


def _no_nan(values: np.ndarray) -> np.ndarray:
    """Far out, where parameters overflow, the density is zero."""
    return np.where(values < np.inf, values, -np.inf)
