"""The normal approximation of a density around a point, by curvature or by matching moments."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from cogeval.evidence.climbing import climb
from cogeval.evidence.fitting import normal_fit
from cogeval.evidence.modes import NEARLY_NORMAL
from cogeval.evidence.problem import Mode, Posterior
from cogeval.evidence.proposal import Ellipse, effective_count, log_student, triangular

PROBES = 256
MATCHING_LIMIT = 60  # parameters; in more, weighted moments are too noisy
MATCHING_ROUNDS = 12
ROUNDING = 1e-9  # relative width below which a jump is rounding error
MIN_EFFECTIVE = 0.1  # share of the probes, for a fit that no curvature vouches for


def widths(posterior: Posterior, point: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """For each coordinate, a step over which the log density falls by about 1/2 on its higher side."""
    height, steps = posterior.log_density(point[None])[0], np.log(guess)
    low, high = np.full(len(point), -np.inf), np.full(len(point), np.inf)
    open_ = np.arange(len(point))
    for _ in range(16):
        moves = np.diag(np.exp(steps))[open_]
        drops = height - posterior.log_density(np.vstack([point + moves, point - moves])).reshape(2, -1).max(
            0
        )
        short = drops < 0.5
        low[open_[short]], high[open_[~short]] = steps[open_[short]], steps[open_[~short]]
        parabola = steps[open_] - np.log(2 * drops.clip(1e-4, 1e6)) / 2
        inside = (low[open_] <= parabola) & (parabola <= high[open_]) & np.isfinite(drops)
        halved = np.maximum((low[open_] + high[open_]) / 2, high[open_] - 5)
        steps[open_] = np.where(inside | np.isinf(high[open_]), parabola, halved)
        open_ = open_[((drops < 0.05) | (drops > 5)) & (high[open_] - low[open_] > 1)]
        if not len(open_):
            break
    return np.exp(steps)


def smooth_mode(
    posterior: Posterior, point: np.ndarray, width: np.ndarray, rng: np.random.Generator
) -> Mode | None:
    """Laplace's approximation, or None where the point is no smooth maximum (a wall, a funnel's neck)."""
    ellipse = _laplace(posterior, point, 1e-3 * width)
    if ellipse is None or not np.isfinite(posterior.log_density(ellipse.centre[None])[0]):
        return None
    for _ in range(8):
        # At a kink, a short step sees a sharp bend. Over one standard deviation the density must fall.
        spread = np.linalg.norm(ellipse.root, axis=1)
        sides = posterior.log_density(np.vstack([point + ellipse.root.T, point - ellipse.root.T]))
        if (posterior.log_density(point[None]) - sides.reshape(2, -1).mean(axis=0)).min() > 0.15:
            break
        ellipse = _laplace(posterior, point, 3 * spread) or ellipse
    return _weighed(posterior, ellipse, rng, smooth=True)


def along_wall(posterior: Posterior, point: np.ndarray, width: np.ndarray) -> np.ndarray:
    """A climb stops where it meets a wall. This goes on in the coordinates that the wall leaves free."""
    for _ in range(3):
        ends = climb(posterior, point[None], width * ~_blocked(posterior, point, width))
        point = ends.points[0]
        if not ends.stalled[0]:
            break
    return point


def matched_mode(
    posterior: Posterior, point: np.ndarray, width: np.ndarray, rng: np.random.Generator
) -> Mode | None:
    """For a maximum at a wall or a jump: the mean and covariance by adaptive importance sampling."""
    dimension = len(point)
    if dimension > MATCHING_LIMIT or (width < ROUNDING * np.abs(point)).any():
        return None
    ellipse, size, settled = Ellipse.of(point, np.diag(width)), PROBES + 40 * dimension, 0
    for _ in range(MATCHING_ROUNDS):
        probes, log_weights = _probe(posterior, ellipse.scaled(1 + 0.5 / math.sqrt(dimension)), size, rng)
        inside = np.isfinite(log_weights)
        if inside.sum() < 2 * dimension + 8:
            return None
        probes, log_weights, power = probes[inside], log_weights[inside], 1.0
        while effective_count(power * log_weights) < len(probes) / 4:
            power *= 0.7
        weights = special.softmax(power * log_weights)
        covariance = np.atleast_2d(np.cov(probes, rowvar=False, aweights=weights))
        try:
            ellipse = Ellipse.of(weights @ probes, np.linalg.cholesky(covariance))
        except np.linalg.LinAlgError:
            return None
        settled = settled + 1 if power == 1 else 0
        if settled == 3:
            break
    mode = _weighed(posterior, ellipse, rng, smooth=False)
    if mode and (mode.walled or _blocked(posterior, point, width).any()):
        return replace(mode, walled=True)
    # Climbs stall in a funnel's neck too, which a normal fits badly.
    return mode if mode and mode.misfit < NEARLY_NORMAL and settled == 3 else None


def broad_mode(
    posterior: Posterior, centre: np.ndarray, spread: np.ndarray, rng: np.random.Generator
) -> Mode | None:
    """The normal that a variational fit settles on from a wide start.

    It finds a slab under a spike, which may hold most of the mass without having a maximum of its own.
    """
    ellipse = Ellipse.of(centre, spread)
    for _ in range(8):
        standard = rng.standard_normal((32 + 4 * len(centre), len(centre)))
        probes = ellipse.place(standard)
        heights, slopes = posterior.value_and_gradient(probes)
        usable = np.isfinite(heights) & (np.abs(slopes) < 1e100).all(axis=1)
        if usable.mean() < 0.75 or not slopes[usable].std(axis=0).all():
            return None
        before, ellipse = ellipse, normal_fit(probes[usable], slopes[usable])
        if np.std((heights + (standard**2).sum(axis=1) / 2)[usable]) < 0.1:
            ellipse = before
            break
    return _weighed(posterior, Ellipse.of(ellipse.centre, triangular(ellipse.root)), rng, smooth=False)


def mode_of_draws(posterior: Posterior, points: np.ndarray) -> Mode:
    """Where chains have settled, for a density that its maxima describe badly. The mass is rough."""
    ellipse = normal_fit(points, None)
    heights = log_student(ellipse.squared_radii(points), points.shape[1], math.inf) - ellipse.log_volume
    ratios = posterior.log_density(points) - heights
    typical = points[:: 1 + len(points) // PROBES]
    return Mode(
        ellipse.centre, triangular(ellipse.root), float(np.median(ratios)), ratios.std(), typical, False
    )


def _blocked(posterior: Posterior, point: np.ndarray, width: np.ndarray) -> np.ndarray:
    """The coordinates in which the density drops at the least step up its slope."""
    heights, slopes = posterior.value_and_gradient(point[None])
    return posterior.log_density(point + np.diag(1e-3 * width * np.sign(slopes[0]))) < heights[0] - 0.1


def _laplace(posterior: Posterior, point: np.ndarray, steps: np.ndarray) -> Ellipse | None:
    """From the gradient's central differences; None unless the point is within reach of a maximum."""
    _, gradients = posterior.value_and_gradient(np.vstack([point + np.diag(steps), point - np.diag(steps)]))
    if not np.isfinite(gradients).all():
        return None
    above, below = np.split(gradients, 2)
    curvature = (below - above) * steps / 2  # in units of the steps
    try:
        factor = steps[:, None] * np.linalg.cholesky(np.linalg.inv((curvature + curvature.T) / 2))
    except np.linalg.LinAlgError:
        return None
    remaining = np.diag(above + below) / 2 @ factor  # Newton's step, in standard deviations
    return Ellipse.of(point + factor @ remaining, factor) if remaining @ remaining < 1 else None


def _probe(
    posterior: Posterior, ellipse: Ellipse, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points from the normal, and their log importance weights."""
    standard = rng.standard_normal((size, len(ellipse.centre)))
    probes = ellipse.place(standard)
    heights = log_student((standard**2).sum(axis=1), standard.shape[1], math.inf) - ellipse.log_volume
    return probes, posterior.log_density(probes) - heights


def _weighed(
    posterior: Posterior, ellipse: Ellipse, rng: np.random.Generator, *, smooth: bool
) -> Mode | None:
    probes, weights = _probe(posterior, ellipse, PROBES, rng)
    inside = np.isfinite(weights)
    if inside.sum() < 8 or not (smooth or effective_count(weights) > MIN_EFFECTIVE * PROBES):
        return None
    low, middle, high = np.percentile(weights[inside], [7, 50, 93])
    log_mass = float(np.logaddexp.reduce(weights)) - math.log(PROBES)
    typical, walled = probes[weights >= middle], bool(inside.mean() < 0.98)
    return Mode(ellipse.centre, ellipse.root, log_mass, (high - low) / 3, typical, smooth, walled)
