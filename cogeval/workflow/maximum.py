"""The maximum of a likelihood, and its curvature there."""

import itertools
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cogeval.evidence.approximation import widths
from cogeval.evidence.numerical import Numerical
from cogeval.evidence.search import best_apart
from cogeval.evidence.transforms import unconstrain
from cogeval.models.blocks import FARTHEST
from cogeval.models.interface import Likelihood
from cogeval.workflow.ascent import Ascent, rough

PULL = 1e-3  # log likelihood for each unit of a log or logit
FENCE = 22.0  # such units; half a double's digits are lost at about 18
FLAT = 0.02  # curvature on those scales, below which the data say nothing
VAGUE = 4.0  # a prior's standard deviation on those scales, beyond which it tells nothing of where to look
MAX_RESCALINGS = 8


@dataclass(frozen=True, eq=False)
class Terrain:
    """A likelihood, with points from which to search it.

    Far out on a log or logit, the likelihood is flat or lost in rounding, and a climb never comes back. So
    climbs are pulled towards the `centre`, just enough to stop where a plateau or a ridge stops rising.
    """

    likelihood: Likelihood
    candidates: np.ndarray
    centre: np.ndarray
    logs: np.ndarray  # which coordinates are logs or logits; the others have units of their own

    @classmethod
    def of(cls, likelihood: Likelihood, count: int, rng: np.random.Generator) -> "Terrain":
        """On a log or logit, most candidates are spread alike however narrow or vague the prior is."""
        drawn = likelihood.starts(count, rng)
        centre, spread = np.median(drawn, axis=0), drawn.std(axis=0)
        origin = np.where(spread > VAGUE, 0, centre)
        values = likelihood.named(origin + np.eye(len(origin) + 1, len(origin), k=-1))
        bounded = [values[x] for x, ends in likelihood.bounds.items() if np.isfinite(ends).any()]
        logs = np.any([np.zeros(len(origin), bool), *(x[1:] != x[0] for x in bounded)], axis=0)
        drawn = np.where(logs, drawn.clip(origin - 0.7 * FENCE, origin + 0.7 * FENCE), drawn)
        anew = logs & (np.arange(count) % 4 > 0)[:, None]
        return cls(likelihood, np.where(anew, rng.normal(origin, 2, drawn.shape), drawn), origin, logs)

    @cached_property
    def spread(self) -> np.ndarray:
        return np.where(self.logs, 1, self.candidates.std(axis=0))

    def pull(self, anchor: np.ndarray, points: np.ndarray, *_: np.ndarray) -> np.ndarray:
        return PULL * np.hypot(1, points - self.centre) @ self.logs + self.trespass(anchor, points)

    def trespass(self, anchor: np.ndarray, points: np.ndarray, *_: np.ndarray) -> np.ndarray:
        """A fence around the centre and `anchor` keeps rounding errors from passing for a good fit."""
        beyond = np.abs(points - (self.centre + anchor) / 2) - (np.abs(anchor - self.centre) / 2 + FENCE)
        return np.maximum(beyond, 0) ** 2 @ self.logs

    def linked(self, points: np.ndarray) -> np.ndarray:
        """Points x free parameters, each on its log or logit scale if it has bounds."""
        values = self.likelihood.named(points)
        found = np.array([unconstrain(values[x], *ends) for x, ends in self.likelihood.bounds.items()]).T
        return np.where(np.isinf(found), np.copysign(FARTHEST, found), found)

    def curvature(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The observed information's eigenvalues, and its axes (columns), each a long step."""
        size, height = len(point), self.likelihood.log_likelihood
        width = widths(Numerical(height, size), point, 0.1 * self.spread)
        width = np.where(width < 1e20 * self.spread, width, self.spread)  # level for ever on one side
        unit = np.where(self.logs, 1, np.maximum(self.spread, 30 * width))
        steps = 0.01 * np.minimum(width, unit)
        (i, j), signs = np.triu_indices(size), np.array([[1, 1, -1, -1], [1, -1, 1, -1]])[..., None, None]
        corners = point + signs[0] * np.diag(steps)[i] + signs[1] * np.diag(steps)[j]
        bends = [-1, 1, 1, -1] @ height(corners.reshape(-1, size)).reshape(4, -1) / 4
        information = np.zeros((size, size))
        information[i, j] = information[j, i] = np.where(np.isfinite(bends), bends, 1e-4 * (i == j))
        values, vectors = np.linalg.eigh(information * np.outer(unit / steps, unit / steps))
        return values, unit[:, None] * vectors

    def maximum(self, starts: int) -> "Maximum":
        heights = self.likelihood.log_likelihood(self.candidates)
        if not self.likelihood.size or not heights.max() > -np.inf:
            point = self.candidates[0]
            return Maximum(self, point, heights[0], True, point, point[None], np.empty(0), np.empty((0, 0)))
        chosen = self.candidates[best_apart(self.candidates, heights, starts, self.spread)]
        return self.above(chosen, chosen[0])

    def above(self, starts: np.ndarray, inner: np.ndarray) -> "Maximum":
        """Climbs with the pull, then one without. While that gains much, the scales were wrong.

        `inner` is the best point so far.
        """
        height, root = self.likelihood.log_likelihood, np.diag(self.spread) / 4
        for _ in range(MAX_RESCALINGS):
            pull, fence = partial(self.pull, inner), partial(self.trespass, inner)
            near = Ascent(height, pull, root).summits(starts[None], 1e-5)
            values, axes = self.curvature(inner := near.points[0])
            root = _standard_steps(values, axes)
            top = Ascent(height, partial(self.trespass, inner), root).summits(inner[None, None], 1e-7)
            gain = top.heights[0] - near.heights[0]
            if settled := not fence(inner) and gain < min(
                pull(top.points[0]) + 1e-4, pull(inner) + 50 * PULL
            ):
                break
            starts = np.vstack([top.points, near.others])
        others, converged = np.vstack([inner, near.others]), bool(settled and top.converged[0])
        return Maximum(self, top.points[0], float(top.heights[0]), converged, inner, others, values, axes)


@dataclass(frozen=True, eq=False)
class Maximum:
    """The highest point that climbs from several starts have reached."""

    terrain: Terrain
    point: np.ndarray
    height: float
    converged: bool
    inner: np.ndarray  # the same, but for the pull
    others: np.ndarray  # where each climb ended
    curvatures: np.ndarray  # at `inner`
    axes: np.ndarray

    @cached_property
    def root(self) -> np.ndarray:
        return _standard_steps(self.curvatures, self.axes)

    def named(self) -> dict[str, np.ndarray]:
        return self.terrain.likelihood.named(self.point[None])

    def slopes(self, *, linked: bool) -> np.ndarray:
        """Of each free parameter (rows) along each column of `root`."""
        points, likelihood = (
            self.inner + 1e-3 * np.vstack([self.root.T, -self.root.T]),
            self.terrain.likelihood,
        )
        values = likelihood.named(points)
        at = self.terrain.linked(points).T if linked else np.array([values[x] for x in likelihood.bounds])
        return np.subtract(*np.split(at, 2, axis=1)) / 2e-3

    def determined(self) -> np.ndarray:
        """Whether each free parameter stays put in the directions where the likelihood is flat."""
        slopes, flat = (
            self.slopes(linked=True) * np.sqrt(np.maximum(self.curvatures, 0.5)),
            self.curvatures <= FLAT,
        )
        return np.linalg.norm(slopes[:, flat], axis=1) < 0.1 * np.linalg.norm(slopes, axis=1)

    def errors(self) -> dict[str, float]:
        """By the delta method, for the parameters that are determined; none at a kink or a wall."""
        likelihood, curved = self.terrain.likelihood, self.curvatures > FLAT
        if not likelihood.bounds or rough(likelihood.log_likelihood, self.point[None], self.root)[0]:
            return {}
        stretch = np.sqrt(np.maximum(1, 0.5 / self.curvatures[curved]))  # undoes the limit on a step
        errors = np.linalg.norm(self.slopes(linked=False)[:, curved] * stretch, axis=1)
        return dict(itertools.compress(zip(likelihood.bounds, errors, strict=True), self.determined()))


def _standard_steps(curvatures: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """A standard error along each axis, or where that is longer, about the axis itself."""
    return axes / np.sqrt(np.maximum(curvatures, 0.5))
