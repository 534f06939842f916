"""The mass of an unnormalised prior, and draws from it, by adaptive importance sampling."""

import math
from dataclasses import dataclass

import numpy as np

from cogeval.evidence.problem import Estimate, LogDensity

FREEDOM = 7  # of the Student t proposal
BATCH = 8192
MOST_BATCHES = 64


@dataclass(frozen=True, eq=False)
class Proposal:
    """A multivariate t distribution that has been fitted to `density`."""

    density: LogDensity
    mean: np.ndarray
    root: np.ndarray

    @classmethod
    def fitted(cls, density: LogDensity, size: int) -> "Proposal":
        """Moves from a wide start by tempered steps, so that it comes to cover every mode."""
        proposal, rng, settled = cls(density, np.zeros(size), 2 * np.eye(size)), np.random.default_rng(0), 0
        for _ in range(50):
            points, log_weights = proposal.draw(rng, BATCH // 2)
            power = next(
                0.7**i for i in range(200) if effective_share(0.7**i * log_weights) > 0.1 or i == 199
            )
            weights = normalised(power * log_weights)
            mean = weights @ points
            covariance = (points - mean).T * weights @ (points - mean)
            proposal = cls(density, mean, np.linalg.cholesky(0.9 * covariance))
            if (settled := settled + (power == 1)) == 2:
                break
        return proposal

    def draw(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Points and the logs of their weights."""
        size = len(self.mean)
        standard = rng.standard_normal((count, size)) / np.sqrt(rng.chisquare(FREEDOM, (count, 1)) / FREEDOM)
        constant = math.lgamma((FREEDOM + size) / 2) - math.lgamma(FREEDOM / 2)
        constant -= size / 2 * math.log(FREEDOM * math.pi) + np.log(np.diag(self.root)).sum()
        log_proposal = constant - (FREEDOM + size) / 2 * np.log1p((standard**2).sum(axis=1) / FREEDOM)
        points = self.mean + standard @ self.root.T
        return points, self.density(points) - log_proposal

    def log_mass(self, rng: np.random.Generator, tolerance: float) -> Estimate:
        """The log integral of the density, to a standard error of `tolerance` if the budget allows."""
        log_weights = np.empty(0)
        for _ in range(MOST_BATCHES):
            log_weights = np.append(log_weights, self.draw(rng, BATCH)[1])
            share = effective_share(log_weights)
            if (error := math.sqrt((1 / share - 1) / len(log_weights))) <= tolerance:
                break
        top = log_weights.max()
        estimate = Estimate(float(top + np.log(np.exp(log_weights - top).mean())), error)
        if share * len(log_weights) > 2000:
            return estimate
        return estimate.doubted(
            "The prior on the weights is too irregular for its constant to be computed; use fewer"
            " presentations or dimensions."
        )

    def resample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draws from the density itself."""
        points, log_weights = self.draw(rng, max(BATCH, 16 * count))
        return rng.choice(points, count, p=normalised(log_weights))


def normalised(log_weights: np.ndarray) -> np.ndarray:
    """Weights that sum to 1 along the last axis."""
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def effective_share(log_weights: np.ndarray) -> float:
    """Kish's effective sample size, as a share of the draws."""
    return float(1 / np.sum(normalised(log_weights) ** 2) / len(log_weights))
