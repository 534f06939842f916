"""Metropolis moves for tempered particles, with proposals that leave a fitted mixture invariant.

A particle picks a component by its responsibility and takes a preconditioned Crank-Nicolson step within it
(Cotter et al., 2013). Short steps are a random walk shaped like the particle's own mode; the longest is an
independent draw from the whole mixture. All are accepted by the ratio of target to mixture.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from cogeval.evidence.problem import LogDensity
from cogeval.evidence.proposal import Proposal

BATCH = 2**14  # points at once, since a mixture's terms take memory for each component
STEPS = np.array([1.0, 0.8, 0.5, 0.3, 0.15, 0.05])
KEPT = np.sqrt(1 - STEPS**2)  # the correlation of a particle's places before and after a step


@dataclass(frozen=True)
class Particles:
    points: np.ndarray
    values: np.ndarray  # log likelihoods

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | np.ndarray) -> "Particles":
        return Particles(self.points[rows], self.values[rows])

    @staticmethod
    def joined(parts: "list[Particles]") -> "Particles":
        return Particles(np.vstack([one.points for one in parts]), np.hstack([one.values for one in parts]))

    def resized(self, size: int) -> "Particles":
        """Evenly thinned or repeated, so that relatives stay neighbours."""
        return self[np.arange(size) * len(self) // size]

    def log_ratios(self, mixture: Proposal, level: float) -> np.ndarray:
        """Of likelihood times prior to the mixture's density, less `level`."""
        batches = np.array_split(self.points, len(self) // BATCH + 1)
        return (self.values - level) + np.hstack([log_prior(x) - mixture.log_density(x) for x in batches])


@dataclass(frozen=True)
class Temperature:
    """The likelihood over exp(`top`), to the power `beta`; if `capped`, that is at most 1."""

    beta: float
    top: float
    capped: bool = True

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Its log, from log likelihoods."""
        return self.beta * (np.minimum(values - self.top, 0) if self.capped else values - self.top)


POSTERIOR = Temperature(1.0, 0.0, capped=False)


@dataclass(frozen=True)
class Kernel:
    mixture: Proposal
    odds: np.ndarray  # the probability of each of STEPS
    moves: int


def log_prior(points: np.ndarray) -> np.ndarray:
    return -(np.einsum("ij,ij->i", points, points) + points.shape[1] * np.log(2 * np.pi)) / 2


def draw(mixture: Proposal, size: int, rng: np.random.Generator) -> np.ndarray:
    """Independent points from the mixture."""
    labels = rng.choice(len(mixture.weights), size, p=mixture.weights)
    scales = np.sqrt(mixture.df / rng.chisquare(mixture.df, size))
    return _noise(mixture, labels, scales, rng) + _centres(mixture)[labels]


def _centres(mixture: Proposal) -> np.ndarray:
    return np.array([part.centre for part in mixture.components])


def _noise(mixture: Proposal, labels: np.ndarray, scales: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Normal vectors, each with the shape of its label's component."""
    noise = rng.standard_normal((len(labels), mixture.dimension))
    ends = np.cumsum(np.bincount(labels, minlength=len(mixture.weights)))
    for part, rows in zip(mixture.components, np.split(np.argsort(labels), ends[:-1]), strict=True):
        noise[rows] = noise[rows] @ part.root.T
    return noise * scales[:, None]


class Chains:
    """Particles as Markov chains whose target is the prior times the tempered likelihood."""

    def __init__(
        self, starts: Particles, log_likelihood: LogDensity, temperature: Temperature, mixture: Proposal
    ) -> None:
        self.points, self.values = starts.points.copy(), starts.values.copy()
        self.log_likelihood, self.temperature, self.mixture = log_likelihood, temperature, mixture
        self.ratios, self.radii, self.shares = self._locate(self.points)

    @property
    def particles(self) -> Particles:
        return Particles(self.points, self.values)

    def _locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Log prior over mixture; and for each component, squared radii and cumulative responsibilities."""
        radii = self.mixture.squared_radii(points)
        terms = self.mixture.log_terms(radii)
        top = terms.max(axis=0)
        shares = np.exp(terms - top, out=terms)
        for above, row in itertools.pairwise(shares):  # cumsum down a column is far slower
            row += above
        return log_prior(points) - top - np.log(shares[-1]), radii, shares

    def move(self, odds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """One Metropolis step each. Returns which of STEPS was tried, and whether it was accepted."""
        mixture, (size, dimension) = self.mixture, self.points.shape
        tried = rng.choice(np.arange(len(STEPS)), size, p=odds)
        fresh = tried == 0
        labels = (self.shares < rng.random(size) * self.shares[-1]).sum(axis=0)
        labels[fresh] = rng.choice(len(mixture.weights), fresh.sum(), p=mixture.weights)
        # A t is a normal with a random scale, drawn given the particle unless the step is independent.
        radii = np.where(fresh, 0, self.radii[labels, np.arange(size)])
        scales = np.sqrt((mixture.df + radii) / rng.chisquare(mixture.df + dimension * ~fresh))
        centres = _centres(mixture)[labels]
        points = centres + KEPT[tried, None] * (self.points - centres)
        points += _noise(mixture, labels, STEPS[tried] * scales, rng)

        values = self.log_likelihood(points)
        ratios, radii, shares = self._locate(points)
        gain = (self.temperature(values) - self.temperature(self.values)) + ratios - self.ratios
        accepted = gain > -rng.standard_exponential(size)
        np.copyto(self.points, points, where=accepted[:, None])
        for old, new in (
            (self.values, values),
            (self.ratios, ratios),
            (self.radii, radii),
            (self.shares, shares),
        ):
            np.copyto(old, new, where=accepted)
        return tried, accepted


def tune(
    chains: Chains, odds: np.ndarray, memory: float, most: int, rng: np.random.Generator
) -> tuple[Kernel, float]:
    """Move until the correlation with the starts is below `memory`, favouring the steps that lower it.

    That must hold for the best tenth too, whose descendants will be all that is left a few stages on.
    Returns the kernel that does so, in at most `most` moves, and the correlation that is left.
    """
    kept = np.ones(len(chains.points))
    trials, successes = np.ones(len(STEPS)), np.full(len(STEPS), 0.01)
    leaders = np.argsort(-chains.values)[: len(kept) // 10]
    moves = 0
    while moves < most and max(kept.mean(), kept[leaders].mean()) > memory:
        tried, accepted = chains.move(odds, rng)
        moves += 1
        kept[accepted] *= KEPT[tried[accepted]]
        trials += np.bincount(tried, minlength=len(STEPS))
        successes += np.bincount(tried[accepted], minlength=len(STEPS))
        # Short steps count for more than they move: they free particles that the mixture covers badly.
        merit = (successes / trials * STEPS**1.5) ** 2
        odds = 0.8 * merit / merit.sum() + 0.02
        odds[0] += 1 - odds.sum()
    return Kernel(chains.mixture, odds, moves), float(kept.mean())
