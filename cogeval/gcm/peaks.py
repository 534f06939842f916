"""Modes of a log density that is cheap in batches: Newton's method from several starts at once."""

import math
from dataclasses import dataclass

import numpy as np

from cogeval.evidence.problem import LogDensity

STEP = 1e-3  # of the finite differences
LONGEST = 3.0  # move, on the unconstrained scale
FRACTIONS = np.array([2, 1, 0.5, 0.25, 0.1, 0.03, 0.01, 1e-3, 1e-4])  # of Newton's move, all tried at once
FLATTEST = 0.04  # curvature that a mode is credited with


@dataclass(frozen=True, eq=False)
class Peak:
    """A local maximum, with minus the Hessian there."""

    point: np.ndarray
    height: float
    curvature: np.ndarray
    converged: bool

    @property
    def covariance(self) -> np.ndarray:
        """Of the Laplace approximation, kept finite where the density is flat."""
        values, vectors = np.linalg.eigh(self.curvature)
        return vectors / np.maximum(np.abs(values), FLATTEST) @ vectors.T

    @property
    def log_mass(self) -> float:
        """The Laplace approximation to the integral around the mode."""
        return self.height + 0.5 * np.linalg.slogdet(2 * math.pi * self.covariance)[1]


def climb(density: LogDensity, starts: np.ndarray, gain: float = 1e-4, rounds: int = 60) -> list[Peak]:
    """The peak above each start, highest first. A climb ends when a move promises less than `gain`."""
    points, (count, size) = np.array(starts, float), starts.shape
    heights, curvatures = density(points), np.zeros((count, size, size))
    going = np.isfinite(heights) & (size > 0)
    for _ in range(rounds):
        if not len(active := np.flatnonzero(going)):
            break
        gradients, curvatures[active] = _derivatives(density, points[active], heights[active])
        values, vectors = np.linalg.eigh(curvatures[active])
        along = np.einsum("mi,mij->mj", gradients, vectors)
        moves = along / np.maximum(np.abs(values), np.abs(along) / LONGEST + 1e-7)
        going[active] = (moves * along).sum(axis=1) / 2 > gain
        tried = points[active, None] + FRACTIONS[:, None] * np.einsum("mij,mj->mi", vectors, moves)[:, None]
        reached = density(tried.reshape(-1, size)).reshape(len(active), -1)
        best = np.arange(len(active)), reached.argmax(axis=1)
        higher = reached[best] > heights[active]
        points[active[higher]], heights[active[higher]] = tried[best][higher], reached[best][higher]
        going[active] &= higher
    return [Peak(points[i], float(heights[i]), curvatures[i], not going[i]) for i in np.argsort(-heights)]


def find_modes(density: LogDensity, candidates: np.ndarray, starts: int = 4) -> list[Peak]:
    """The distinct modes that carry mass, the heaviest first, from the best candidates that lie far apart."""
    heights = density(candidates)
    left = candidates[np.argsort(-heights)]
    chosen: list[np.ndarray] = []
    while len(left) and len(chosen) < starts:
        chosen.append(left[0])
        left = left[np.linalg.norm(left - left[0], axis=1) > 2]
    peaks = sorted(climb(density, np.array(chosen), gain=0.003), key=lambda peak: -peak.log_mass)
    modes = peaks[:1]
    for peak in peaks[1:]:
        gaps = [(peak.point - mode.point, mode.covariance) for mode in modes]
        if peak.log_mass > modes[0].log_mass - 25 and all(x @ np.linalg.solve(c, x) > 1 for x, c in gaps):
            modes.append(peak)
    return modes


@np.errstate(invalid="ignore")
def _derivatives(
    density: LogDensity, points: np.ndarray, heights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Gradients and minus the Hessians by central differences, in one batch."""
    count, size = points.shape
    axes, (i, j) = np.eye(size), np.triu_indices(size, 1)
    offsets = STEP * np.concatenate([axes, axes[i] + axes[j]])
    around = points[:, None] + np.concatenate([offsets, -offsets])
    up, down = np.split(density(around.reshape(-1, size)).reshape(count, -1), 2, axis=1)
    bends = (2 * heights[:, None] - up - down) / STEP**2
    curvatures = bends[:, :size, None] * axes
    curvatures[:, i, j] = curvatures[:, j, i] = (bends[:, size:] - bends[:, i] - bends[:, j]) / 2
    gradients = (up - down)[:, :size] / (2 * STEP)
    return np.where(np.isfinite(gradients), gradients, 0), np.where(np.isfinite(curvatures), curvatures, 0)
