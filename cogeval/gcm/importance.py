"""The mass of an unnormalised prior, and draws from it, by adaptive importance sampling."""

import math
from dataclasses import dataclass

import numpy as np

from cogeval.evidence.problem import Estimate, LogDensity
from cogeval.gcm.likelihood import log_sum_exp

FREEDOM = 7  # of the Student t proposal
BATCH = 8192
MOST_BATCHES = 64


@dataclass(frozen=True, eq=False)
class Proposal:
    """A mixture of multivariate t distributions that stands in for `density`."""

    density: LogDensity
    shares: np.ndarray
    means: np.ndarray
    roots: np.ndarray  # Cholesky factors of the scale matrices

    @classmethod
    def fitted(cls, density: LogDensity, means: np.ndarray, covariances: np.ndarray) -> "Proposal":
        """From a guess at each mode, by tempered steps of importance-weighted EM."""
        proposal = cls(density, np.full(len(means), 1 / len(means)), means, np.linalg.cholesky(covariances))
        rng, settled = np.random.default_rng(0), 0
        for _ in range(50):
            points, log_weights = proposal.draw(rng, BATCH // 4 * (1 + min(len(means), 7)))
            power = next((x for x in 0.7 ** np.arange(200) if effective_share(x * log_weights) > 0.1), 1e-300)
            proposal = proposal._moved(points, normalised(power * log_weights))
            if (settled := settled + (power == 1)) == min(1 + len(means), 8):
                break
        return proposal

    def _moved(self, points: np.ndarray, weights: np.ndarray) -> "Proposal":
        """A component that few points belong to keeps its shape, and a share of its own."""
        owned = normalised(self._log_terms(points).T).T * weights
        shares, means, roots = owned.sum(axis=1), self.means.copy(), self.roots.copy()
        for k, own in enumerate(owned):
            if shares[k] ** 2 > 10 * points.shape[1] * (own @ own) > 0:
                means[k] = own @ points / shares[k]
                covariance = (points - means[k]).T * own @ (points - means[k]) / shares[k]
                roots[k] = np.linalg.cholesky(0.9 * covariance)
        shares += 0.1 / len(shares)
        return Proposal(self.density, shares / shares.sum(), means, roots)

    def _log_terms(self, points: np.ndarray) -> np.ndarray:
        """Each component's weighted log density: components x points."""
        size = points.shape[1]
        standard = (points - self.means[:, None]) @ np.linalg.inv(self.roots).swapaxes(1, 2)
        constant = math.lgamma((FREEDOM + size) / 2) - math.lgamma(FREEDOM / 2)
        constant -= size / 2 * math.log(FREEDOM * math.pi)
        heights = constant + np.log(self.shares) - np.linalg.slogdet(self.roots)[1]
        return heights[:, None] - (FREEDOM + size) / 2 * np.log1p((standard**2).sum(axis=2) / FREEDOM)

    def draw(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Points and the logs of their weights."""
        standard = rng.standard_normal((count, self.means.shape[1]))
        standard /= np.sqrt(rng.chisquare(FREEDOM, (count, 1)) / FREEDOM)
        groups = np.split(standard, np.cumsum(rng.multinomial(count, self.shares))[:-1])
        points = np.vstack(
            [m + z @ root.T for z, m, root in zip(groups, self.means, self.roots, strict=True)]
        )
        return points, self.density(points) - log_sum_exp(self._log_terms(points))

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
