"""One part of a prior with the responses that it meets, on the unconstrained scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from cogeval.evidence.numerical import Numerical
from cogeval.evidence.observations import Observations
from cogeval.evidence.search import best_apart
from cogeval.models.blocks import Simplex
from cogeval.models.interface import Bounds, Labels, Likelihood
from cogeval.models.parts import Part, Values


class Responses:
    """What one or more people did, with the likelihood that a model gives it."""

    @property
    def labels(self) -> Labels:
        raise NotImplementedError

    @property
    def observations(self) -> Observations:
        raise NotImplementedError

    @property
    def n_trials(self) -> int:
        raise NotImplementedError

    def people(self) -> Sequence[Self]:
        """The responses of each."""
        raise NotImplementedError

    def log_likelihood(self, values: Values) -> np.ndarray:
        """Of all the responses at each point, with every constant; NaN where it cannot be computed."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Target(Likelihood):
    """Everybody has the same parameters."""

    part: Part
    responses: Responses

    @property
    def size(self) -> int:
        return self.part.size

    @property
    def bounds(self) -> Bounds:
        return self.part.bounds

    def named(self, points: np.ndarray) -> dict[str, np.ndarray]:
        return self.part.named(points)

    def starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.part.starts(count, rng)

    def log_likelihood(self, points: np.ndarray) -> np.ndarray:
        return finite(np.zeros(len(points)) + self.responses.log_likelihood(self.part.values(points)))

    @np.errstate(invalid="ignore")
    def log_density(self, points: np.ndarray) -> np.ndarray:
        values = self.part.values(points)
        return finite(self.part.log_prior(points, values) + self.responses.log_likelihood(values))

    def standardised(self, scores: np.ndarray) -> np.ndarray:
        """The log likelihood where the prior is standard normal."""
        points, log_weights = self.part.from_scores(scores)
        return finite(self.log_likelihood(points) + log_weights)

    def individuals(self, points: np.ndarray) -> Sequence[np.ndarray]:
        """The points of each person who has parameters of their own."""
        return []

    @cached_property
    def chain_starts(self) -> np.ndarray:
        """The best of the prior's points, also moved to each mode of a prior on weights."""
        candidates = self.part.candidates
        if not self.size:
            return candidates[:1]
        starts = [
            candidates[best_apart(candidates, self.log_density(candidates), 4 if self.size <= 3 else 8)]
        ]
        for name, block in self.part.blocks.items():
            if isinstance(block, Simplex) and block.likelihood and len(modes := block.searched.modes()) > 1:
                starts.append(np.tile(starts[0][0], (len(modes), 1)))
                starts[-1][:, self.part.places[name]] = [mode.point for mode in modes]
        return np.vstack(starts)

    @cached_property
    def searched(self) -> Numerical:
        """The density with its modes."""
        return Numerical(self.log_density, self.size, starts=self.chain_starts)

    @property
    def peak(self) -> np.ndarray:
        """The heaviest mode, or failing that a high point."""
        return next((mode.point for mode in self.searched.modes()), self.chain_starts[0])


def finite(values: np.ndarray) -> np.ndarray:
    """Far out, where parameters overflow, the density is zero."""
    return np.where(values < np.inf, values, -np.inf)
