"""People who vary normally around a group: a quick estimate of it, and coordinates that sample well."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cogeval.evidence.climbing import climb
from cogeval.evidence.importance import adapted
from cogeval.evidence.numerical import Numerical
from cogeval.evidence.problem import LogDensity
from cogeval.evidence.proposal import Ellipse, Proposal, normalised
from cogeval.models.parts import Part
from cogeval.models.target import Target, finite

WIDE = 1.5  # the spread under which each person's likelihood is first explored
DRAWS = 4096
ROUNDS = 10
TAIL = 1.645  # the normal's 95% point, where skew is matched
MEAN_ROOT = 1.35  # about the mean of sqrt(1 + z^2)


def first_guess(part: Part, pooled: np.ndarray) -> np.ndarray:
    """A point of the part: the pooled estimate, with spreads somewhat below their priors' medians."""
    return np.append(pooled, part.from_scores(np.full((1, part.size), -0.4))[0][0, len(pooled) :])


def improved(
    part: Part, point: np.ndarray, people: float, draws: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The maximisation step of EM, given weighted draws from the posteriors of so many people."""
    sums, squares = weights @ draws, weights @ draws**2

    def expected(points: np.ndarray) -> np.ndarray:
        centre, spread = part.centre_and_spread(points)
        scatter, spread = squares - 2 * centre * sums + people * centre**2, spread + 1e-6
        fit = -(people * np.log(spread) + scatter / (2 * spread**2)).sum(axis=1)
        return np.nan_to_num(part.log_prior(points, part.values(points)) + fit, nan=-np.inf)

    return climb(
        Numerical(expected, part.size), point[None], np.ones(part.size), gain=0.01, first=0.3
    ).points[0]


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A change of variables under which each person's posterior, given the group, is nearly standard normal.

    So the sampler meets no funnel, whether people have few trials or many. A Gaussian with this `precision`
    and `shift` (precision times mean) stands in for the person's likelihood, and `skew` bends it. All three
    are people x coordinates. They change the efficiency of sampling, and no result.
    """

    group: np.ndarray  # a point of the part near the posterior's centre
    precision: np.ndarray
    shift: np.ndarray
    skew: np.ndarray

    @classmethod
    def fitted(cls, part: Part, pooled: np.ndarray, likelihoods: Sequence[LogDensity]) -> "Coordinates":
        """By Monte Carlo EM, reweighting one set of draws for each person."""
        rng, point = np.random.default_rng(0), first_guess(part, pooled)
        start = Proposal((Ellipse.of(pooled, WIDE * np.eye(len(pooled))),), np.ones(1), 7.0)
        found = [_weighted_draws(partial(_near, one, pooled), start, rng) for one in likelihoods]
        draws, weights = map(np.array, zip(*found, strict=True))
        evidence = weights - _log_kernel(draws, pooled, WIDE)
        for _ in range(ROUNDS):
            weights = normalised(evidence + _log_kernel(draws, *part.centre_and_spread(point[None])))
            point = improved(part, point, len(draws), draws.reshape(-1, len(pooled)), weights.ravel())
        # A narrower population would leave few draws with weight, and needs no such care.
        centre, spread = part.centre_and_spread(point[None])
        spread = np.maximum(spread, 0.3)
        weights = normalised(evidence + _log_kernel(draws, centre, spread))[..., None]
        mean = (weights * draws).sum(axis=1)
        precision = np.maximum(
            1 / (weights * (draws - mean[:, None]) ** 2 + 1e-15).sum(axis=1) - spread**-2, 0
        )
        shift = (precision + spread**-2) * mean - centre / spread**2
        weights = np.broadcast_to(weights, draws.shape)
        low, middle, high = np.quantile(
            draws, [0.05, 0.5, 0.95], axis=1, weights=weights, method="inverted_cdf"
        )
        skew = (high + low - 2 * middle) / (high - low + 1e-12) * TAIL / (math.hypot(1, TAIL) - 1)
        return cls(point, precision, shift, np.clip(skew, -0.8, 0.8))

    def place(self, z: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For z (people x points x coordinates): the people's own coordinates, and the log density of z."""
        precision, shift, skew = (x[:, None] for x in (self.precision, self.shift, self.skew))
        root, shrinkage = np.hypot(1, z), (1 + precision * spread**2) ** -0.5
        bent = z + skew * (root - MEAN_ROOT)
        deviation = shrinkage * (bent + shrinkage * spread * (shift - precision * centre))
        density = np.log(shrinkage * (1 + skew * z / root)) - 0.5 * deviation**2 - 0.5 * math.log(2 * math.pi)
        return centre + spread * deviation, density.sum(axis=(0, 2))


@dataclass(frozen=True, eq=False)
class Joint(Target):
    """A hierarchy. A point holds the part's coordinates, then each person's z (see `Coordinates`)."""

    @cached_property
    def people(self) -> list[Target]:
        return [Target(self.part.group, person) for person in self.responses.people()]

    @property
    def size(self) -> int:
        return self.part.size + len(self.people) * self.part.group.size

    @np.errstate(invalid="ignore")
    def log_density(self, points: np.ndarray) -> np.ndarray:
        group, (own, log_population) = points[:, : self.part.size], self._placed(points)
        total = self.part.log_prior(group, self.part.values(group)) + log_population
        return finite(
            total + sum(person.log_likelihood(x) for person, x in zip(self.people, own, strict=True))
        )

    def individuals(self, points: np.ndarray) -> Sequence[np.ndarray]:
        return list(self._placed(points)[0])

    @cached_property
    def coordinates(self) -> Coordinates:
        if not self.part.group.size:
            return Coordinates(np.zeros(self.part.size), *np.zeros((3, len(self.people), 0)))
        pooled = Target(self.part.group, self.responses).peak
        return Coordinates.fitted(self.part, pooled, [person.log_likelihood for person in self.people])

    @cached_property
    def chain_starts(self) -> np.ndarray:
        return np.append(self.coordinates.group, np.zeros(self.size - self.part.size))[None]

    def _placed(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z = points[:, self.part.size :].reshape(len(points), len(self.people), self.part.group.size)
        return self.coordinates.place(z.swapaxes(0, 1), *self.part.centre_and_spread(points))


def _weighted_draws(
    density: LogDensity, start: Proposal, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    proposal = adapted(density, start, rng)[0]
    points = proposal.scramble(DRAWS, rng)
    return points, density(points) - proposal.log_density(points)


def _log_kernel(points: np.ndarray, centre: np.ndarray, spread: np.ndarray | float) -> np.ndarray:
    return -0.5 * (((points - centre) / (spread + 1e-6)) ** 2).sum(axis=-1)


def _near(likelihood: LogDensity, centre: np.ndarray, points: np.ndarray) -> np.ndarray:
    return likelihood(points) + _log_kernel(points, centre, WIDE)
