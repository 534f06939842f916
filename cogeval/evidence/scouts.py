"""Find the parts of the posterior that tempering leaves behind, and fit a mixture to all of it.

Resampling drops a narrow mode that holds little mass until the last steps. A scout is a random walk on the
posterior that starts from the prior and is never resampled, so one that starts in such a mode's basin stays.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from cogeval.evidence.clusters import COUNTS, GUARDS, fit_clusters
from cogeval.evidence.moves import POSTERIOR, Chains, Kernel, Particles, log_prior, tune
from cogeval.evidence.problem import Standardised
from cogeval.evidence.proposal import Proposal

EVALUATIONS = 150_000  # of all scouts together
ACCEPTANCE = 0.25
STRAY = 3.0  # the log ratio of posterior to mixture above which a point is poorly covered
SURVEY_SIZE = 8192
STRAY_SIZE = 2048
MAX_REFITS = 12
SETTLED = 0.05  # the draws' rise in log density, over the root of the dimension, at which refitting ends


@dataclass(frozen=True)
class Survey:
    """Draws from the posterior as far as it is known, and moves built on a mixture fitted to them."""

    draws: Particles
    kernel: Kernel

    @property
    def mixture(self) -> Proposal:
        return self.kernel.mixture

    def level(self) -> float:
        """The log integral, roughly, from the draws' mean of mixture over posterior (Gelfand & Dey, 1994)."""
        top = self.draws.values.max()
        total = special.logsumexp(-self.draws.log_ratios(self.mixture, top))
        return float(top - total + math.log(len(self.draws)))

    def including(self, seen: Particles, model: Standardised, rng: np.random.Generator) -> "Survey":
        """Refitted, taking in the surroundings of those points that the mixture covers poorly."""
        draws, kernel = self.draws, self.kernel
        strays = seen[seen.log_ratios(self.mixture, self.level()) > STRAY]
        if len(strays):
            around = _walk(
                model, strays.resized(STRAY_SIZE), self.mixture, 30 + 2 * model.dimension, 0.03, rng
            )
            draws = Particles.joined([draws.resized(min(len(draws), SURVEY_SIZE - STRAY_SIZE)), around])
            kernel = replace(kernel, mixture=fit_clusters(draws, POSTERIOR, COUNTS, rng))
        # Moves between the components give each mode its due share of the draws, and refitting lets the draws
        # follow a curved ridge for as long as they gain by it.
        for turn in range(MAX_REFITS):
            starts = draws.resized(SURVEY_SIZE)
            chains = Chains(starts, model.log_likelihood, POSTERIOR, kernel.mixture)
            kernel, _ = tune(chains, kernel.odds, 0.2, 6, rng)
            draws = chains.particles
            kernel = replace(kernel, mixture=fit_clusters(draws, POSTERIOR, COUNTS, rng))
            gains = (draws.values - starts.values) + log_prior(draws.points) - log_prior(starts.points)
            if turn >= bool(len(strays)) and gains.mean() < SETTLED * math.sqrt(model.dimension):
                break
        return Survey(draws, kernel)


def scout(model: Standardised, starts: Particles, known: Proposal, rng: np.random.Generator) -> Particles:
    """Where walks from as many of `starts` as EVALUATIONS allows end up."""
    length = 40 + 25 * model.dimension
    return _walk(model, starts[: EVALUATIONS // length], known, length, 0.3, rng)


def _walk(
    model: Standardised,
    starts: Particles,
    known: Proposal,
    length: int,
    step: float,
    rng: np.random.Generator,
) -> Particles:
    """Steps are round and shaped like the known mode in turn, and each walk adapts its own two lengths."""
    points, values = starts.points.copy(), starts.values.copy()
    root = known.components[np.argmax(known.weights[: -len(GUARDS)])].root
    shapes = (np.eye(model.dimension), root.T / np.linalg.norm(root, 2))
    steps = np.full((2, len(points)), step)
    for turn in np.arange(length) % 2:
        moved = points + steps[turn, :, None] * (rng.standard_normal(points.shape) @ shapes[turn])
        new = model.log_likelihood(moved)
        accepted = (new - values) + log_prior(moved) - log_prior(points) > -rng.standard_exponential(len(new))
        points[accepted], values[accepted] = moved[accepted], new[accepted]
        steps[turn] = np.minimum(steps[turn] * np.exp(0.8 * (accepted - ACCEPTANCE)), 2)
    return Particles(points, values)
