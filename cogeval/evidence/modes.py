"""Search a density for its modes: chains start there, and an estimate that misses one is caught."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import optimize, special

from cogeval.evidence.problem import Estimate, Mode, Posterior
from cogeval.evidence.proposal import Ellipse, Proposal, log_student

REACHES = (2, 2, 2, 6, 20, 100)  # each gives two opposite starting points within this distance of zero
HESSIAN_LIMIT = 1500  # parameters
PROBES = 256
MAX_COVERED = 8
NOTABLE = 0.01  # share of the mass


def random_starts(posterior: Posterior, rng: np.random.Generator, *, least: int) -> np.ndarray:
    """Dispersed points with a finite density, near zero first: `least` or more, if they can be found."""
    found = np.empty((0, posterior.dimension))
    reaches = np.array(REACHES if posterior.dimension <= 50 else REACHES[2:4], dtype=float)
    for attempt in range(200):
        points = rng.uniform(-1, 1, (len(reaches), posterior.dimension)) * reaches[:, None]
        points = np.stack([points, -points], axis=1).reshape(-1, posterior.dimension) / 10 ** (attempt % 2)
        found = np.concatenate([found, points[np.isfinite(posterior.log_density(points))]])
        if len(found) >= least:
            break
    return found


def find_modes(posterior: Posterior, starts: np.ndarray, rng: np.random.Generator) -> list[Mode]:
    """The distinct smooth maxima that are reached from `starts`, the one with the most mass first."""
    if posterior.dimension > HESSIAN_LIMIT:
        return []
    modes: list[Mode] = []
    for _, point in sorted((_climb(posterior, start) for start in starts), key=lambda end: -end[0]):
        known = any(_ellipse(mode).squared_radii(point[None])[0] < 1 for mode in modes)
        if not known and (mode := _approximate(posterior, point, rng)):
            modes.append(mode)
    return sorted(modes, key=lambda mode: -mode.log_mass)


def notable(modes: list[Mode]) -> list[Mode]:
    """The modes that hold enough mass to deserve a chain."""
    return [mode for mode in modes if mode.log_mass > modes[0].log_mass + math.log(NOTABLE)]


def covering(proposal: Proposal, modes: Sequence[Mode]) -> Proposal:
    """The proposal, with a component for each minor mode where it is thin because draws seldom go there."""
    for mode in modes[1 : 1 + MAX_COVERED]:
        share = math.exp(mode.log_mass - modes[0].log_mass)
        bump = Proposal((_ellipse(mode),), np.ones(1), proposal.df)
        needed = math.log(share / 2 + 1e-300) + bump.log_density(mode.point[None])[0]
        if share > 1e-5 and proposal.log_density(mode.point[None])[0] < needed:
            weight = min(0.3, 0.005 + 2 * share)
            weights = np.append(proposal.weights * (1 - weight), weight)
            proposal = Proposal(proposal.components + bump.components, weights, proposal.df)
    return proposal


def allow_for_missed(estimate: Estimate, modes: list[Mode], points: np.ndarray, *, felt: float) -> Estimate:
    """Doubt the estimate if no draw came near a notable mode, and widen its error for any lesser one.

    `felt` is the part of a missed mode's mass that the estimate then lacks.
    """
    flat = points.reshape(-1, points.shape[-1])
    flat = flat[:: max(1, flat.size // 2_000_000)]
    edge = special.chdtri(flat.shape[1], 1e-3)
    missed = [mode.log_mass for mode in modes if _ellipse(mode).squared_radii(flat).min() > edge]
    if not missed:
        return estimate
    bias = float(np.logaddexp(0, special.logsumexp(missed) - estimate.value))
    if bias > NOTABLE:
        return replace(estimate, error=math.hypot(estimate.error, bias)).doubted(
            f"The chains missed a mode with about {-math.expm1(-bias):.0%} of the posterior mass. "
            "Reparameterise, or compute each mode's part separately."
        )
    return replace(estimate, error=math.hypot(estimate.error, felt * bias))


def _ellipse(mode: Mode) -> Ellipse:
    return Ellipse.of(mode.point, mode.factor)


def _climb(posterior: Posterior, start: np.ndarray) -> tuple[float, np.ndarray]:
    first = posterior.log_density(start[None])[0]
    if not np.isfinite(first):
        return -math.inf, start

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients = posterior.value_and_gradient(point[None])
        if np.isfinite(values[0]) and np.isfinite(gradients).all():
            return -values[0], -gradients[0]
        return 10 + abs(first) - first, np.zeros_like(point)  # finite, so that the line search steps back

    with np.errstate(all="ignore"):
        end = optimize.minimize(
            objective,
            start,
            jac=True,
            method="L-BFGS-B",
            options={"maxfun": 400, "ftol": 1e-12, "gtol": 1e-4},
        )
    return -end.fun, end.x


def _laplace(posterior: Posterior, point: np.ndarray, steps: np.ndarray) -> Ellipse | None:
    """From the gradient's central differences; None unless the point is within reach of a maximum."""
    _, gradients = posterior.value_and_gradient(np.vstack([point + np.diag(steps), point - np.diag(steps)]))
    if not np.isfinite(gradients).all():
        return None
    above, below = np.split(gradients, 2)
    curvature = (below - above) / (2 * steps[:, None])
    try:
        factor = np.linalg.cholesky(np.linalg.inv((curvature + curvature.T) / 2))
    except np.linalg.LinAlgError:
        return None
    remaining = np.diag(above + below) / 2 @ factor  # Newton's step, in standard deviations
    return Ellipse.of(point + factor @ remaining, factor) if remaining @ remaining < 1 else None


def _approximate(posterior: Posterior, point: np.ndarray, rng: np.random.Generator) -> Mode | None:
    """The normal approximation, or None where the point is no smooth maximum (a wall, a funnel's neck)."""
    dimension = len(point)
    ellipse = _laplace(posterior, point, 1e-5 * (1 + np.abs(point)))
    if ellipse is None:
        return None
    for _ in range(8):
        # At a kink, a short step sees a sharp bend. Over one standard deviation the density must fall.
        spread = np.linalg.norm(ellipse.root, axis=1)
        sides = posterior.log_density(np.vstack([point + ellipse.root.T, point - ellipse.root.T]))
        if (posterior.log_density(point[None]) - sides.reshape(2, -1).mean(axis=0)).min() > 0.15:
            break
        ellipse = _laplace(posterior, point, 3 * spread) or ellipse
    standard = rng.standard_normal((PROBES, dimension))
    probes = ellipse.place(standard)
    heights = log_student((standard**2).sum(axis=1), dimension, math.inf) - ellipse.log_volume
    weights = posterior.log_density(probes) - heights
    inside = np.isfinite(weights)
    if inside.sum() < 8:
        return None
    low, middle, high = np.percentile(weights[inside], [7, 50, 93])
    log_mass = special.logsumexp(weights) - math.log(PROBES)
    return Mode(ellipse.centre, ellipse.root, float(log_mass), (high - low) / 3, probes[weights >= middle])
