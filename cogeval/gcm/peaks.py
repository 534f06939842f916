"""Modes of a log density that is cheap in batches: Newton's method from several starts at once."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogeval.evidence.grid import integrate
from cogeval.evidence.problem import Estimate, LogDensity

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

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the Laplace approximation, kept finite where the density is flat."""
        values, vectors = np.linalg.eigh(self.curvature)
        return vectors / np.maximum(np.abs(values), FLATTEST) @ vectors.T

    @cached_property
    def log_mass(self) -> float:
        """The Laplace approximation to the integral around the mode."""
        return self.height + 0.5 * np.linalg.slogdet(2 * math.pi * self.covariance)[1]


def climb(density: LogDensity, starts: np.ndarray, gain: float = 0.01, rounds: int = 60) -> list[Peak]:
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


def find_modes(density: LogDensity, candidates: np.ndarray, starts: int) -> list[Peak]:
    """The distinct modes that carry mass, the heaviest first, from the best candidates that lie far apart."""
    left = candidates[np.argsort(-density(candidates))]
    chosen: list[np.ndarray] = []
    while len(left) and len(chosen) < starts:
        chosen.append(left[0])
        left = left[((left - left[0]) ** 2).sum(axis=1) > 4]
    return distinct(climb(density, np.array(chosen)))


def distinct(peaks: list[Peak]) -> list[Peak]:
    """Without repeats and negligible ones, the heaviest first."""
    modes: list[Peak] = []
    for peak in sorted(peaks, key=lambda peak: -peak.log_mass):
        gaps = [(peak.point - mode.point, mode.covariance) for mode in modes]
        new = all(gap @ np.linalg.solve(covariance, gap) > 1 for gap, covariance in gaps)
        if not modes or (new and peak.log_mass > modes[0].log_mass - 25):
            modes.append(peak)
    return modes


def integrate_around(density: LogDensity, modes: list[Peak]) -> Estimate:
    """Over all of space, by a grid that resolves every one of the modes."""
    everywhere, scale = (
        np.full(len(modes[0].point), np.inf),
        np.linalg.cholesky([x.covariance for x in modes]),
    )
    return integrate(density, -everywhere, everywhere, centre=[mode.point for mode in modes], scale=scale)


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
