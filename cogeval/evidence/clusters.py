"""Fit a mixture to particles in normal scores, with as many components as their modes and bends repay."""

import math

import numpy as np

from cogeval.evidence.moves import Particles, Temperature, log_prior
from cogeval.evidence.proposal import Ellipse, Proposal, log_sum

COUNTS = (1, 3, 8, 24, 64, 192)  # of components
ITERATIONS = 4
BLOCKS = 32  # neighbours are relatives after resampling, so they are held out in blocks
MIN_GAIN = 0.08  # in held-out log density a point
CLOSE_ENOUGH = 0.3  # variance of the log ratio to the target below which no more components are tried
# After the fitted components come three broad ones, and one around each of these shares of the best points.
LEADERS = (0.25, 0.06, 0.015)
GUARDS = np.array([0.1, 0.02, 0.02, 0.06, 0.06, 0.06])  # their weights
LEADER = -2  # the place of the middle one of the leaders


class _Clusters(Proposal):
    def squared_radii(self, points: np.ndarray) -> np.ndarray:
        """With a row for each coordinate, which is three times as fast for many small components."""
        columns = np.ascontiguousarray(points.T)
        radii = np.empty((len(self.components), len(points)))
        for part, row in zip(self.components, radii, strict=True):
            standard = part.inverse @ (columns - part.centre[:, None])
            np.einsum("ij,ij->j", standard, standard, out=row)
        return radii


def fit_clusters(
    draws: Particles, temperature: Temperature, counts: tuple[int, ...], rng: np.random.Generator
) -> Proposal:
    """The best of mixtures with `counts` components, for draws at the given temperature."""
    points = draws.points
    values = log_prior(points) + temperature(draws.values)
    size, dimension = points.shape
    held = np.arange(size) * BLOCKS // size % 4 == 0
    best, best_score, misses = None, -math.inf, 0
    for count in counts:
        if best is not None and count * (4 * dimension + 8) > size:
            break
        mixture = _refined(points[~held], _seeded(points[~held], count, rng), ITERATIONS)
        heights = mixture.log_density(points[held])
        if best is None or heights.mean() > best_score + MIN_GAIN:
            best, best_score, misses = mixture, heights.mean(), 0
        else:
            misses += 1
        if misses == 2 or np.var(np.clip(values[held] - values.max(), -1e9, 0) - heights) < CLOSE_ENOUGH:
            break
    assert best is not None
    return _defended(_refined(points, _nearest(best, points), 2), draws)


def _defended(mixture: Proposal, draws: Particles) -> Proposal:
    """With components for the gaps between the fitted ones, modes without particles, and a funnel's neck."""
    dimension = mixture.dimension
    centres = np.array([part.centre for part in mixture.components])
    centre = mixture.weights @ centres
    spokes = [
        np.vstack([part.root.T, part.centre - centre]) * math.sqrt(weight)
        for part, weight in zip(mixture.components, mixture.weights, strict=True)
    ]
    whole = Ellipse.of(centre, np.linalg.qr(np.vstack(spokes)).R.T)
    prior = Ellipse.of(np.zeros(dimension), np.eye(dimension))
    guards, outer = [whole, whole.scaled(1 + 3 / math.sqrt(dimension)), prior], whole
    ranked = draws.points[np.argsort(-draws.values, kind="stable")]
    for share in LEADERS:
        outer = _leading(ranked[: max(int(share * len(ranked)), 2)], outer)
        guards.append(outer)
    weights = np.append(mixture.weights * (1 - GUARDS.sum()), GUARDS)
    return _Clusters((*mixture.components, *guards), weights, mixture.df)


def _leading(points: np.ndarray, outer: Ellipse) -> Ellipse:
    """The points' moments, with the shape shrunk towards that of the ellipse around them."""
    size, dimension = points.shape
    centre = points.mean(axis=0)
    standard = (points - centre) @ outer.inverse.T
    scatter = standard.T @ standard
    borrowed = dimension + 2 + dimension**2 / 4
    scale = np.exp(np.log(np.diag(scatter) / size + 1e-4).mean())
    covariance = (scatter + borrowed * scale * np.eye(dimension)) / (size + borrowed)
    return Ellipse.of(centre, outer.root @ np.linalg.cholesky(covariance))


def _seeded(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Labels by the nearest of seeds that are spread out (k-means++), so that small far modes get one."""
    standard = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-150)
    labels, gaps = np.zeros(len(points), dtype=int), np.full(len(points), 1e100)
    for k in range(count):
        totals = np.cumsum(gaps)
        offsets = standard - standard[np.searchsorted(totals, rng.random() * totals[-1])]
        distances = np.einsum("ij,ij->i", offsets, offsets)
        labels[distances < gaps] = k
        gaps = np.minimum(gaps, distances)
    return labels


def _nearest(mixture: Proposal, points: np.ndarray) -> np.ndarray:
    return mixture.log_terms(mixture.squared_radii(points)).argmax(axis=0)


def _refined(points: np.ndarray, labels: np.ndarray, iterations: int) -> Proposal:
    """EM from the given partition."""
    shares = (labels == np.unique(labels)[:, None]).astype(float)
    mixture = _moments(points, shares)
    for _ in range(iterations - 1 if len(shares) > 1 else 0):
        terms = mixture.log_terms(mixture.squared_radii(points))
        shares = np.exp(terms - log_sum(terms))
        mixture = _moments(points, shares[shares.sum(axis=1) > 0.5])
    return mixture


def _moments(points: np.ndarray, shares: np.ndarray) -> Proposal:
    """Each component's covariance is shrunk towards the pooled one, at its own size."""
    dimension = points.shape[1]
    members = shares.sum(axis=1)
    centres = shares @ points / members[:, None]
    scatters = np.empty((len(shares), dimension, dimension))
    for k, share in enumerate(shares):
        own = np.flatnonzero(share > 1e-3)
        centred = points[own] - centres[k]
        scatters[k] = (centred * share[own, None]).T @ centred
    pooled = scatters.sum(axis=0) / len(points)
    pooled += np.diag(1e-12 * np.diag(pooled) + 1e-28)
    spread = np.einsum("ij,kji->k", np.linalg.inv(pooled), scatters) / dimension
    sizes = (spread + 2 / members) / members
    borrowed = 2 * dimension + 2  # points' worth of the pooled covariance
    covariances = (scatters + borrowed * sizes[:, None, None] * pooled) / (members + borrowed)[:, None, None]
    roots = np.linalg.cholesky(covariances)
    volumes = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
    parts = map(Ellipse, centres, roots, np.linalg.inv(roots), volumes)
    return _Clusters(tuple(parts), members / members.sum(), 6.0 + dimension)
