"""The maximum of a likelihood, and how far each parameter can go before the likelihood drops to a level.

A parameter may be any function h of the coordinates, as a weight is. Whatever maximises the log likelihood
less a penalty on h's distance from some value lies exactly on h's profile, so no constraint is needed.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogeval.evidence.approximation import widths
from cogeval.evidence.climbing import Ends, climb
from cogeval.evidence.numerical import Numerical
from cogeval.evidence.transforms import constrain, unconstrain
from cogeval.models.interface import Likelihood
from cogeval.models.target import finite

FLAT = 1e-3  # curvature, in units of the prior's spread, below which the data say nothing
REACH = 8.0  # beyond the prior's bulk, on a log or logit scale, at which a parameter counts as on its bound
STIFFNESS = 400.0  # of the penalty, in units of the profile's own curvature
PRECISION = 0.002  # of the root of the deviance at an interval's end
MAX_ROUNDS = 40


@dataclass(frozen=True, eq=False)
class Maximum:
    """The highest point that climbs from several starts have reached."""

    likelihood: Likelihood
    candidates: np.ndarray  # points of the prior, the likeliest first
    ends: Ends

    @classmethod
    def of(cls, likelihood: Likelihood, starts: int, rng: np.random.Generator) -> "Maximum":
        candidates = likelihood.starts(20 * starts, rng)
        candidates = candidates[np.argsort(-likelihood.log_likelihood(candidates))]
        return cls.above(likelihood, candidates, candidates[:starts])

    @classmethod
    def above(cls, likelihood: Likelihood, candidates: np.ndarray, starts: np.ndarray) -> "Maximum":
        if not likelihood.size:
            ends = Ends(starts, likelihood.log_likelihood(starts), *np.ones((2, len(starts)), bool))
            return cls(likelihood, candidates, ends)
        surface = Numerical(likelihood.log_likelihood, likelihood.size)
        return cls(likelihood, candidates, climb(surface, starts, candidates.std(axis=0)))

    @property
    def point(self) -> np.ndarray:
        return self.ends.points[self.ends.heights.argmax()]

    @property
    def height(self) -> float:
        return float(self.ends.heights.max())

    @property
    def converged(self) -> bool:
        return bool((self.ends.converged | self.ends.stalled)[self.ends.heights > self.height - 1e-4].any())

    @cached_property
    def spread(self) -> np.ndarray:
        return self.candidates.std(axis=0)

    @cached_property
    def inner(self) -> np.ndarray:
        """The maximum, drawn back from far out on a plateau, where parameters round onto their bounds."""
        return self.drawn_back(self.point)

    def drawn_back(self, point: np.ndarray) -> np.ndarray:
        near = point.clip(self.candidates.min(axis=0) - REACH, self.candidates.max(axis=0) + REACH)
        heights = self.likelihood.log_likelihood(np.vstack([point, np.where(np.eye(len(near)), near, point)]))
        return np.where(heights[1:] > heights[0] - 0.3, near, point)

    @cached_property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The observed information's eigenvalues, and its axes (columns) in units of the prior's spread."""
        surface = Numerical(self.likelihood.log_likelihood, self.likelihood.size)
        with np.errstate(all="ignore"):
            steps = 0.02 * np.minimum(widths(surface, self.inner, 0.1 * self.spread), self.spread)
            up, down = np.split(
                surface.value_and_gradient(self.inner + np.vstack([np.diag(steps), -np.diag(steps)]))[1], 2
            )
            information = (down - up) / (2 * steps[:, None]) * np.outer(self.spread, self.spread)
        values, vectors = np.linalg.eigh(np.nan_to_num(information + information.T, posinf=0, neginf=0) / 2)
        return values, self.spread[:, None] * vectors

    def linked(self, points: np.ndarray) -> np.ndarray:
        """Points x free parameters, each on its log or logit scale."""
        values = self.likelihood.named(points)
        return np.array([unconstrain(values[x], *ends) for x, ends in self.likelihood.bounds.items()]).T

    def slopes(self, directions: np.ndarray, *, linked: bool) -> np.ndarray:
        """Of each free parameter (rows) along each direction (columns)."""
        points = self.inner + 1e-5 * np.vstack([directions.T, -directions.T])
        values = self.likelihood.named(points)
        at = self.linked(points).T if linked else np.array([values[x] for x in self.likelihood.bounds])
        with np.errstate(invalid="ignore"):
            return np.subtract(*np.split(at, 2, axis=1)) / 2e-5

    def errors(self) -> np.ndarray:
        """By the delta method; NaN for a parameter that moves where the likelihood is flat."""
        values, vectors = self.axes
        flat = values <= FLAT
        errors = np.linalg.norm(self.slopes(vectors, linked=False)[:, ~flat] / np.sqrt(values[~flat]), axis=1)
        slopes = self.slopes(vectors, linked=True)
        determined = np.linalg.norm(slopes[:, flat], axis=1) < 0.1 * np.linalg.norm(slopes, axis=1)
        determined &= np.isclose(
            self.linked(self.inner[None])[0], self.linked(self.point[None])[0], rtol=0, atol=0.1
        )
        return np.where(determined, errors, np.nan)


class Profile:
    """The search for the ends of all intervals at once. A row is one parameter's lower or upper end.

    Values are on the log or logit scale, and signed so that outward is up. `inside` and `outside` hold the
    nearest value on either side of the end, and the root of the deviance there, which is nearly linear.
    """

    def __init__(self, maximum: Maximum, top: float, level: float) -> None:
        self.maximum, self.top, self.goal = maximum, top, math.sqrt(2 * (top - level))
        self.higher: np.ndarray | None = None  # a point above the supposed maximum
        values, vectors = maximum.axes
        self.root = vectors / np.sqrt(np.maximum(values, 0.5))
        bounds = np.array(list(maximum.likelihood.bounds.values()))
        self.column, self.sign = np.repeat(np.arange(len(bounds)), 2), np.tile([-1.0, 1.0], len(bounds))
        self.bounds = bounds[self.column]
        scale = np.linalg.norm(maximum.slopes(self.root, linked=True), axis=1)[self.column]
        self.scale = np.where((scale > 0) & (scale < np.inf), scale, 1.0)
        # Other maxima above the level belong to the interval too.
        ends = maximum.ends.points[maximum.ends.heights > level]
        ends = ends[np.unique(ends.round(2), axis=0, return_index=True)[1]]
        starts = np.array([maximum.drawn_back(point) for point in ends])
        self.points = starts[np.nan_to_num(self._outward(starts), nan=-np.inf).argmax(axis=0)]
        self.latest = self.points.copy()
        self.inside = np.c_[self._outward(self.points).diagonal(), self._deviance_root(self.points)]
        self.outside = np.full(self.inside.shape, np.nan)
        usual = self._outward(maximum.candidates)
        reach = np.where(np.isinf(self.bounds).all(axis=1), 1000 * usual.std(axis=0), REACH - 0.5)
        beyond = np.where(np.isfinite(maximum.errors())[self.column], 10 * self.scale, np.nan)
        self.limit = np.fmax(usual.max(axis=0) + reach, self._outward(maximum.inner[None])[0] + beyond)
        self.stride, self.open = self.goal * self.scale, self.inside[:, 0] >= self.limit

    @np.errstate(invalid="ignore", over="ignore")
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Parameters x 2: the ends, an open one being the parameter's bound; and whether each was found."""
        bulk = np.quantile(self.maximum.candidates, [0.1, 0.9], axis=0)
        for done in range(MAX_ROUNDS):
            if not len(rows := np.flatnonzero(~self._settled())) or self.higher is not None:
                break
            # The other parameters may be stuck on a plateau, or have a better maximum elsewhere.
            starts = [self.points[rows], self.latest[rows].clip(*bulk)]
            starts += [np.tile(self.maximum.candidates[done], (len(rows), 1))] if done < 2 else []
            self._visit(rows, self._next()[rows], np.array(starts))
        reached = np.where(self.inside[:, 0] < self.limit - self.scale, self.inside[:, 0], np.inf)
        at = np.where(self.open, reached, self._crossing()) * self.sign
        ends = [constrain(x, *bounds) for x, bounds in zip(at, self.bounds, strict=True)]
        return np.reshape(ends, (-1, 2)), self._settled().reshape(-1, 2)

    def _outward(self, points: np.ndarray) -> np.ndarray:
        return self.maximum.linked(points)[:, self.column] * self.sign

    def _deviance_root(self, points: np.ndarray) -> np.ndarray:
        drops = self.top - self.maximum.likelihood.log_likelihood(points)
        if drops.min() < -1e-3:
            self.higher = points[drops.argmin()]
        return np.sqrt(2 * drops.clip(0, 1e6))

    def _crossing(self) -> np.ndarray:
        (near, low), (far, high) = self.inside.T, self.outside.T
        return np.where(np.isnan(far), near, near + (far - near) * (self.goal - low) / (high - low))

    def _settled(self) -> np.ndarray:
        (near, low), (far, high) = self.inside.T, self.outside.T
        close = np.fmin(self.goal - low, high - self.goal) < PRECISION
        return self.open | close | (high - low < 20 * PRECISION) | (far - near < 1e-3 * self.scale)

    def _next(self) -> np.ndarray:
        (near, low), (far, high) = self.inside.T, self.outside.T
        margin = np.where(high > 2 * self.goal, 0.3, 0.03) * (far - near)  # far from linear, bisect
        onward = np.minimum(near + self.stride * np.maximum(1.05 - low / self.goal, 0.1), self.limit)
        return np.where(np.isnan(far), onward, self._crossing().clip(near + margin, far - margin))

    def _visit(self, rows: np.ndarray, aims: np.ndarray, starts: np.ndarray) -> None:
        """Climb to the profile near each row's aim, from several starts (starts x rows x coordinates)."""
        size, origin, likelihood = len(self.root), self.maximum.inner, self.maximum.likelihood
        scale = np.fmin(self.scale, 4 * (self.outside[:, 0] - self.inside[:, 0]))[rows]

        def penalised(extended: np.ndarray) -> np.ndarray:
            points, own = origin + extended[:, :size] @ self.root.T, extended[:, size].astype(int)
            gaps = (self._outward(points)[np.arange(len(own)), rows[own]] - aims[own]) / scale[own]
            return finite(likelihood.log_likelihood(points) - STIFFNESS / 2 * gaps**2)

        # The last coordinate tells the row, and stays as it is.
        whitened = np.linalg.solve(self.root, (starts.reshape(-1, size) - origin).T).T
        begin = np.c_[whitened, np.tile(np.arange(len(rows)) + 0.25, len(starts))]
        ends = climb(Numerical(penalised, size + 1), begin, np.r_[np.ones(size), 0], gain=1e-6, first=0.3)
        best = ends.heights.reshape(len(starts), -1).argmax(axis=0) * len(rows) + np.arange(len(rows))
        self.latest[rows] = points = origin + ends.points[best, :size] @ self.root.T
        found = np.c_[self._outward(points)[np.arange(len(rows)), rows], self._deviance_root(points)]
        for row, aim, point, (at, root) in zip(rows, aims, points, found, strict=True):
            near, far = self.inside[row, 0], self.outside[row, 0]
            if root > self.goal:
                self.outside[row] = max(at, near), root
                continue
            if np.isnan(far):  # an order or a constraint may keep the parameter from getting any further
                self.stride[row] *= 2
                self.open[row] = aim >= self.limit[row] or not at - near > 0.1 * (aim - near)
            self.inside[row], self.points[row] = (at, root), point
