"""Maximise a likelihood less penalties, also where it has kinks or walls, at which gradients mislead."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from cogeval.evidence.climbing import climb
from cogeval.evidence.problem import LogDensity, Posterior
from cogeval.models.target import finite

STEP = 1e-5  # of the forward differences, in standard errors
KINK = 1e-4  # of the log likelihood within a 100th of a standard error, beyond what a parabola explains
MAX_EVOLVED = 12  # coordinates
GENERATIONS = 300
Penalty = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Of points, given the number of the problem that each belongs to."""


class Summits(NamedTuple):
    """The best point for each problem, and where all the starts led."""

    points: np.ndarray
    heights: np.ndarray  # with the penalty
    converged: np.ndarray
    others: np.ndarray


@dataclass(frozen=True, eq=False)
class Ascent:
    """Several problems at once, which differ in their penalties."""

    log_likelihood: LogDensity
    penalty: Penalty
    root: np.ndarray  # its columns are steps of about a standard error

    def heights(self, points: np.ndarray, problems: np.ndarray) -> np.ndarray:
        return finite(self.log_likelihood(points) - self.penalty(points, problems))

    def summits(self, starts: np.ndarray, gain: float, frames: np.ndarray | None = None) -> Summits:
        """From problems x starts x coordinates. `frames` gives each start a root that suits its penalty."""
        count, each, size = starts.shape
        problems = np.arange(count).repeat(each)
        frames = np.tile(self.root, (len(problems), 1, 1)) if frames is None else frames
        local = _Local(self, starts.reshape(-1, size), frames, problems)
        begin = np.c_[np.zeros((len(problems), size)), np.arange(len(problems))]
        ends = climb(cast(Posterior, local), begin, np.r_[np.ones(size), 0], gain=gain, first=1)
        others = local.origins + np.vecdot(frames, ends.points[:, None, :size])
        heights = self.heights(others, problems)
        best = heights.reshape(count, each).argmax(axis=1) + each * np.arange(count)
        converged = (ends.converged | ends.stalled)[best] & ~rough(
            self.log_likelihood, others[best], self.root
        )
        found = Summits(others[best], heights[best], converged, others)
        if size <= MAX_EVOLVED:
            self._evolve(found, np.flatnonzero(~converged & np.isfinite(found.heights)))
        return found

    def _evolve(self, found: Summits, rows: np.ndarray) -> None:
        """Go on without gradients, by the rank-mu update of CMA-ES (Hansen, Müller & Koumoutsakos, 2003)."""
        size, rng = len(self.root), np.random.default_rng(0)
        brood = 40 + 20 * size
        weights = np.log((brood // 4 + 0.5) / np.arange(1, brood // 4 + 1))
        weights /= weights.sum()
        means, factors = found.points[rows], np.tile(0.1 * self.root.T, (len(rows), 1, 1))
        for _ in range(GENERATIONS):
            if not len(rows):
                break
            moves = rng.standard_normal((len(rows), brood, size)) @ factors
            heights = self.heights((means[:, None] + moves).reshape(-1, size), rows.repeat(brood))
            order = np.argsort(-heights.reshape(-1, brood))[:, : len(weights)]
            heights = np.take_along_axis(heights.reshape(-1, brood), order, 1)
            moves = np.take_along_axis(moves, order[..., None], 1)
            better = heights[:, 0] > found.heights[rows]
            found.points[rows[better]] = (means + moves[:, 0])[better]
            found.heights[rows[better]] = heights[better, 0]
            # A brood that is mostly beyond a wall says nothing about the way up, so it draws in.
            walled = np.isinf(heights[:, -1])
            means = np.where(walled[:, None], found.points[rows], means + weights @ moves)
            moves *= np.isfinite(heights)[..., None] * np.sqrt(weights)[:, None]
            factors = np.linalg.qr(np.concatenate([factors, moves], axis=1), mode="r") / np.sqrt(2)
            going = ~(heights[:, 0] - heights[:, -1] < 1e-4)
            found.converged[rows] = ~going & (heights[:, 0] > found.heights[rows] - 1e-3)
            rows, means, factors = rows[going], means[going], factors[going]


@dataclass(frozen=True, eq=False)
class _Local:
    """Each start in coordinates of its own. One more, which stays as it is, tells the start."""

    ascent: Ascent
    origins: np.ndarray
    frames: np.ndarray
    problems: np.ndarray

    def value_and_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = self.origins.shape[1]
        finite_step = np.isfinite(points).all(axis=1)
        points = np.where(finite_step[:, None], points, 0)
        own = points[:, size].astype(int)
        moves = (points[:, None, :size] + STEP * np.eye(size + 1, size)) @ self.frames[own].mT
        nearby = (self.origins[own, None] + moves).reshape(-1, size)
        values = self.ascent.heights(nearby, self.problems[own].repeat(size + 1)).reshape(len(own), -1)
        return np.where(finite_step, values[:, size], -np.inf), (values - values[:, size:]) / STEP


def rough(log_likelihood: LogDensity, points: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Whether each point is at a kink or a wall, where second differences do not shrink as a parabola's."""
    steps = 0.01 * np.array([1, -1, 0.25, -0.25, 0])[:, None, None, None] * root.T
    heights = log_likelihood((points[:, None] + steps).reshape(-1, len(root))).reshape(5, len(points), -1)
    excess = np.tensordot([1, 1, -16, -16], heights[:4] - heights[4], 1)
    return ~(np.abs(excess).max(axis=1) < KINK)
