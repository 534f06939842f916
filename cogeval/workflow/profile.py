"""How far each parameter can go from the maximum before the likelihood drops to a level.

A parameter may be any function h of the coordinates, as a weight is. Whatever maximises the log likelihood
less a penalty on h's distance from some aim lies exactly on h's profile, so no constraint is needed.

A point above the level proves that the interval reaches it. One below may only show a poor climb, so every
end is challenged from other starts before it is believed.
"""

import math
from functools import partial

import numpy as np

from cogeval.evidence.transforms import constrain
from cogeval.workflow.ascent import Ascent, Summits
from cogeval.workflow.maximum import Maximum

REACH = 10.0  # beyond the maximum and the centre, on a log or logit scale, at which an interval is open
STIFFNESS = 400.0  # of the penalty, in units of the profile's own curvature
PRECISION = 0.002  # of the root of the deviance at an interval's end
MAX_ROUNDS = 60


class Profile:
    """The search for the ends of all intervals at once. A row is one parameter's lower or upper end.

    Values are on the log or logit scale, and signed so that outward is up. `inside` and `outside` hold the
    nearest value on either side of the end, and the root of the deviance there, which is nearly linear.
    """

    def __init__(self, maximum: Maximum, top: float, level: float, rng: np.random.Generator) -> None:
        self.terrain, self.root, self.rng = maximum.terrain, maximum.root, rng
        self.anchor, self.pull = maximum.inner, partial(self.terrain.pull, maximum.inner)
        self.top, self.level, self.goal = top, level, math.sqrt(2 * (top - level))
        self.higher: np.ndarray | None = None  # a point above the supposed maximum
        bounds = np.array(list(self.terrain.likelihood.bounds.values()))
        self.column, self.sign = np.repeat(np.arange(len(bounds)), 2), np.tile([-1.0, 1.0], len(bounds))
        self.bounds, count = bounds[self.column], len(self.column)
        unbounded = np.isinf(self.bounds).all(axis=1)
        scale = np.linalg.norm(maximum.slopes(linked=True), axis=1)[self.column]
        spread = self._outward(self.terrain.candidates).std(axis=0).clip(max=np.where(unbounded, np.inf, 1))
        self.scale = np.where(maximum.determined()[self.column], scale, np.fmax(scale, spread / 4))
        usual = self._outward(np.vstack([maximum.inner, self.terrain.centre])).max(axis=0)
        self.limit = usual + np.where(unbounded, 1000 * np.maximum(self.scale, spread), REACH)
        self.stride, self.points = self.goal * self.scale, np.tile(maximum.inner, (count, 1))
        self.inside, self.outside = np.full((count, 2), -np.inf), np.full((count, 2), np.inf)
        self.held = np.full(count, -np.inf)  # the value at which a challenge found nothing inside
        self.converged = np.ones(count, bool)  # the climb that gave `outside`
        self._include(maximum.others)
        if np.isinf(self.inside).any():  # a lesser part that is above the level only without the pull
            self._include(maximum.point[None])
        self.latest = self.points.copy()

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Parameters x 2: the ends, an open one being the parameter's bound; and whether each was found."""
        for _ in range(MAX_ROUNDS):
            if self.higher is not None or self._done().all():
                break
            if len(rows := np.flatnonzero(~self._bracketed())):
                self._narrow(rows)
            else:
                self._challenge(np.flatnonzero(~self._done()))
        at = np.where(self._open(), np.inf, self._crossing()) * self.sign
        ends = [constrain(x, *bounds) for x, bounds in zip(at, self.bounds, strict=True)]
        return np.reshape(ends, (-1, 2)), (self._open() | (self._done() & self.converged)).reshape(-1, 2)

    def _outward(self, points: np.ndarray) -> np.ndarray:
        return self.terrain.linked(points)[:, self.column] * self.sign

    def _open(self) -> np.ndarray:
        return self.inside[:, 0] >= self.limit

    def _bracketed(self) -> np.ndarray:
        (near, low), (far, high) = self.inside.T, self.outside.T
        close = (np.minimum(self.goal - low, high - self.goal) < PRECISION) | (high - low < 30 * PRECISION)
        return self._open() | (close & (far < np.inf)) | (far - near < 1e-3 * self.scale)

    def _done(self) -> np.ndarray:
        return self._open() | (self._bracketed() & (self.inside[:, 0] < self.held))

    def _crossing(self) -> np.ndarray:
        (near, low), (far, high) = self.inside.T, self.outside.T
        return np.where(np.isinf(high), near, near + (far - near) * (self.goal - low) / (high - low))

    def _narrow(self, rows: np.ndarray) -> None:
        """Stride outward until the end is passed, then interpolate."""
        (near, low), (far, high) = self.inside.T, self.outside.T
        margin = np.where((high > 2 * self.goal) & (high < np.inf), 0.3, 0.03) * (far - near)
        onward = np.minimum(near + self.stride * np.maximum(1.05 - low / self.goal, 0.1), self.limit + 0.1)
        aims = np.where(np.isinf(far), onward, self._crossing().clip(near + margin, far - margin))
        self.stride[rows] *= np.where(np.isinf(far[rows]), 2.5, 1)
        self._visit(rows, aims[rows], np.stack([self.points[rows], self.latest[rows]], axis=1), 1e-5)

    def _challenge(self, rows: np.ndarray) -> None:
        """Look just past each end and far past it, where the other parameters may have another maximum."""
        end, count = self._crossing()[rows], int(np.clip(18 // len(self.root), 1, 6))
        self.held[rows] = end + 0.01 * self.scale[rows]
        aims = [end + 0.02 * self.scale[rows], (3 * end + self.limit[rows]) / 4]
        rows = np.tile(rows, len(aims))
        ends = self.rng.random((len(rows), len(self.points))).argsort()[:, :count]
        anywhere = self.rng.choice(self.terrain.candidates, (len(rows), count))
        self._visit(rows, np.concatenate(aims), np.hstack([self.points[np.c_[rows, ends]], anywhere]), 1e-4)

    def _visit(self, rows: np.ndarray, aims: np.ndarray, starts: np.ndarray, gain: float) -> None:
        """Climb to the profile near each aim. The penalty for staying put always exceeds the drop allowed."""
        scale = np.minimum(self.scale[rows], 8 * np.abs(aims - self.inside[rows, 0]))
        column, sign = self.column[rows], self.sign[rows]

        def gaps(points: np.ndarray, own: np.ndarray) -> np.ndarray:
            at = self.terrain.linked(points)[np.arange(len(own)), column[own]] * sign[own]
            return (at - aims[own]) * (math.sqrt(STIFFNESS) / scale[own])

        def penalty(points: np.ndarray, own: np.ndarray) -> np.ndarray:
            return gaps(points, own) ** 2 / 2 + self.pull(points)

        # Steps across the penalty are shortened, or a climb would take its stiffness for the likelihood's.
        size = len(self.root)
        nearby = (starts[:, :, None] + 1e-3 * np.eye(size + 1, size) @ self.root.T).reshape(-1, size)
        at = gaps(nearby, np.arange(len(rows)).repeat(len(nearby) // len(rows))).reshape(-1, size + 1)
        across = np.nan_to_num((at[:, :size] - at[:, size:]) / 1e-3, posinf=0, neginf=0)
        stiff = np.sqrt(1 + (across**2).sum(axis=1))[:, None, None]
        frames = self.root @ (np.eye(size) - across[:, None] * across[..., None] / (stiff * (1 + stiff)))
        found = Ascent(self.terrain.likelihood.log_likelihood, penalty, self.root).summits(
            starts, gain, frames
        )
        self._include(np.vstack([found.points, found.others]))
        self._exclude(rows, aims, found)

    def _deviance_roots(self, points: np.ndarray) -> np.ndarray:
        drops = self.top - self.terrain.likelihood.log_likelihood(points)
        if drops.min() < -0.01:
            self.higher = points[drops.argmin()]
        return np.sqrt(2 * drops.clip(0))

    def _include(self, points: np.ndarray) -> None:
        """Any point above the level counts for every row, whichever it was sought for."""
        roots, values = self._deviance_roots(points), self._outward(points)
        values = np.where((roots <= self.goal)[:, None] & ~np.isnan(values), values, -np.inf)
        best, further = values.argmax(axis=0), values.max(axis=0) > self.inside[:, 0]
        self.inside[further] = np.c_[values.max(axis=0), roots[best]][further]
        self.points[further] = points[best[further]]
        self.outside[self.outside[:, 0] <= self.inside[:, 0]] = np.inf

    def _exclude(self, rows: np.ndarray, aims: np.ndarray, found: Summits) -> None:
        roots, values = self._deviance_roots(found.points), self._outward(found.points)
        converged = found.converged & (self.terrain.trespass(self.anchor, found.points) == 0)
        for k in np.flatnonzero(found.heights + self.pull(found.points) < self.level):
            row, at, root = rows[k], values[k, rows[k]], roots[k]
            if not (root > self.goal and at > self.inside[row, 0]):  # a wall or an order is in the way
                at, root = aims[k], np.inf
            if self.inside[row, 0] < at < self.outside[row, 0]:
                self.outside[row], self.converged[row] = (at, root), converged[k]
                self.latest[row] = found.points[k]
