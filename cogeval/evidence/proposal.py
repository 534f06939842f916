"""The proposal distribution: a mixture of multivariate t densities, sampled by scrambled Sobol points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from cogeval.evidence.margins import Margins

SCRAMBLES = 16  # independent replicates; with fewer, the error estimate is itself too noisy
SOBOL_LIMIT = 32  # in more dimensions Sobol points cost more to make than they gain


@dataclass(frozen=True)
class Ellipse:
    """A location and a square root of a scale matrix, which is a vector where it is diagonal."""

    centre: np.ndarray
    root: np.ndarray
    inverse: np.ndarray
    log_volume: float

    @classmethod
    def of(cls, centre: np.ndarray, root: np.ndarray) -> "Ellipse":
        if root.ndim == 1:
            return cls(centre, root, 1 / root, np.log(root).sum())
        return cls(centre, root, np.linalg.inv(root), np.linalg.slogdet(root)[1])

    def scaled(self, factor: float) -> "Ellipse":
        log_volume = self.log_volume + len(self.centre) * math.log(factor)
        return Ellipse(self.centre, self.root * factor, self.inverse / factor, log_volume)

    def place(self, standard: np.ndarray) -> np.ndarray:
        return self.centre + _times(standard, self.root)

    def squared_radii(self, points: np.ndarray) -> np.ndarray:
        standard = _times(points - self.centre, self.inverse)
        return np.einsum("ij,ij->i", standard, standard)


def _times(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return rows * matrix if matrix.ndim == 1 else rows @ matrix.T


def triangular(root: np.ndarray) -> np.ndarray:
    """The Cholesky factor of root root'."""
    if root.ndim == 1:
        return np.diag(root)
    lower = np.linalg.qr(root.T).R.T
    return lower * np.sign(np.diag(lower))


def log_student(squared_radii: np.ndarray, dimension: int, df: float) -> np.ndarray:
    """The standard multivariate t density; the normal one if `df` is infinite."""
    if math.isinf(df):
        return -(squared_radii + dimension * math.log(2 * math.pi)) / 2
    half = (df + dimension) / 2
    constant = math.lgamma(half) - math.lgamma(df / 2) - dimension / 2 * math.log(df * math.pi)
    return constant - half * np.log1p(squared_radii / df)


@dataclass(frozen=True)
class Proposal:
    components: tuple[Ellipse, ...]
    weights: np.ndarray
    df: float
    margins: Margins | None = None  # the mixture describes the points after this map

    @property
    def dimension(self) -> int:
        return len(self.components[0].centre)

    def with_wider(self, cores: Sequence[Ellipse], share: float) -> "Proposal":
        """With `share` of the weight on wide copies of the cores, for shoulders and tails that they miss."""
        step = 1 + 1.5 / math.sqrt(self.dimension)
        wide = tuple(core.scaled(scale) for scale in (step, step**2) for core in cores)
        return self.mixed(wide, np.repeat([0.7, 0.3], len(cores)) * share / len(cores))

    def mixed(self, components: Sequence[Ellipse], weights: np.ndarray) -> "Proposal":
        """With more components, whose weights are taken from the present ones'."""
        kept = self.weights * (1 - weights.sum())
        return replace(self, components=(*self.components, *components), weights=np.append(kept, weights))

    def squared_radii(self, points: np.ndarray) -> np.ndarray:
        """Components x points."""
        return np.stack([component.squared_radii(points) for component in self.components])

    def log_terms(self, squared_radii: np.ndarray) -> np.ndarray:
        """Each component's weighted log density."""
        offsets = np.log(self.weights) - [component.log_volume for component in self.components]
        return log_student(squared_radii, self.dimension, self.df) + offsets[:, None]

    def log_density(self, points: np.ndarray) -> np.ndarray:
        mapped, jacobian = self.margins.straighten(points) if self.margins else (points, 0.0)
        return log_sum(self.log_terms(self.squared_radii(mapped))) + jacobian

    def scramble(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """`size` points, a power of two. Each follows the proposal, but only whole calls are independent."""
        points = self._mixture_points(size, rng)
        return self.margins.restore(points) if self.margins else points

    def _mixture_points(self, size: int, rng: np.random.Generator) -> np.ndarray:
        mixed, heavy = len(self.components) > 1, math.isfinite(self.df)
        if self.dimension <= SOBOL_LIMIT:
            from scipy.stats import qmc  # slow to import, and the grid needs none

            # The half step keeps Sobol's 30-bit points off zero.
            uniform = qmc.Sobol(self.dimension + mixed + heavy, rng=rng).random(size) + 2.0**-31
            standard = special.ndtri(uniform[:, mixed + heavy :])
        else:
            uniform = rng.random((size, 2))
            standard = rng.standard_normal((size, self.dimension))
        if heavy:
            standard /= np.sqrt(special.gammaincinv(self.df / 2, uniform[:, [int(mixed)]]) / (self.df / 2))
        if not mixed:
            return self.components[0].place(standard)
        chosen = np.searchsorted(np.cumsum(self.weights)[:-1], uniform[:, 0])
        return np.concatenate([part.place(standard[chosen == k]) for k, part in enumerate(self.components)])


def log_sum(terms: np.ndarray) -> np.ndarray:
    """logsumexp down the first axis, for terms with a finite maximum; SciPy's takes five times as long."""
    top = terms.max(axis=0)
    return top + np.log(np.exp(terms - top).sum(axis=0))


def normalised(log_weights: np.ndarray) -> np.ndarray:
    """Weights that sum to 1 along the last axis."""
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def effective_count(log_weights: np.ndarray) -> float:
    """Kish's effective sample size."""
    return float(1 / np.sum(normalised(log_weights) ** 2)) if log_weights.max() > -np.inf else 0.0
