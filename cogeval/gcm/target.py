"""One part of a model with its data: the posterior density in NumPy, on the scale that Stan samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from cogeval.gcm.blocks import Simplex
from cogeval.gcm.data import Sample
from cogeval.gcm.parts import Part
from cogeval.gcm.peaks import Peak, climb, distinct, find_modes
from cogeval.gcm.population import Coordinates, centre_and_spread


@dataclass(frozen=True, eq=False)
class Target:
    """A point holds the part's coordinates, then, in a hierarchy, each person's z (see `Coordinates`)."""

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
        """Each person's coordinates (people x points x coordinates), and the log density of their z."""
        z = points[:, self.part.size :].reshape(len(points), self.people, self.part.group.size)
        return self.coordinates.place(z.swapaxes(0, 1), *centre_and_spread(self.part, points))

    @cached_property
    def coordinates(self) -> Coordinates:
        size = self.part.group.size
        if not (self.people and size):
            return Coordinates(np.zeros(self.part.size), *np.zeros((3, self.people, size)))
        likelihoods = [Target(self.part.group, person).log_likelihood for person in self.sample.people()]
        return Coordinates.fitted(self.part, self.pooled.modes[0].point, likelihoods)

    @cached_property
    def modes(self) -> list[Peak]:
        """Not for hierarchical models."""
        modes = find_modes(self.log_density, self.part.candidates, starts=4 if self.size <= 3 else 8)
        prior = self.part.blocks["attention"]
        if isinstance(prior, Simplex) and prior.learner and prior.size > 1 and len(prior.modes) > 1:
            starts = np.tile(modes[0].point, (len(prior.modes), 1))
            starts[:, self.part.places["attention"]] = [mode.point for mode in prior.modes]
            modes = distinct(modes + climb(self.log_density, starts))
        return modes

    def starts(self) -> np.ndarray:
        """Good points from which to sample."""
        if self.hierarchical:
            return np.append(self.coordinates.group, np.zeros(self.size - self.part.size))[None]
        return np.array([mode.point for mode in self.modes])

    def best_guessing(self) -> float:
        """The highest log likelihood of responses that do not depend on the stimulus."""
        chosen = (self.sample.counts if self.hierarchical else self.counts[None]).sum(axis=1)
        shares = chosen / np.maximum(chosen.sum(axis=1, keepdims=True), 1)
        return float(xlogy(chosen, shares).sum() + self.sample.log_coefficients.sum())


def _no_nan(values: np.ndarray) -> np.ndarray:
    """Far out, where parameters overflow, the density is zero."""
    return np.where(values < np.inf, values, -np.inf)
