"""Search a density for its modes and symmetries, from draws of its prior."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from cogeval.evidence.approximation import PROBES, along_wall, broad_mode, matched_mode, smooth_mode, widths
from cogeval.evidence.climbing import Ends, climb
from cogeval.evidence.modes import NEGLIGIBLE, NOTABLE, mixture_of, shares_of
from cogeval.evidence.problem import Mode, Posterior
from cogeval.evidence.proposal import log_student
from cogeval.evidence.symmetry import (
    MAX_ORDER,
    Group,
    best_product,
    exchanges,
    is_symmetry,
    matching,
    separates,
)

HESSIAN_LIMIT = 1500  # parameters
BROAD_LIMIT = 64  # parameters
REACHES = (2, 2, 2, 6, 20, 100)  # each gives two opposite starting points within this distance of zero
MAX_MODES = 1000
MAX_COMPARED = 12  # modes of about its height that a point is compared with
MAX_FAILURES = 3  # a round's climbs that are looked at closely and prove to be no mode
FAR_BELOW = 30  # log units, plus 10 for each parameter, which is more than a mode's volume makes up for
SHALLOW = 1.0  # log units; chains cross such a valley at once
# Of the way from the end of a climb to a mode. A narrow peak's valley lies close to it.
FRACTIONS = np.concatenate([np.geomspace(1e-4, 0.05, 6), np.linspace(0.1, 1, 19)])

Points = Callable[[int, np.random.Generator], np.ndarray]
"""About so many unconstrained points, or none. Some may have no density."""
Swaps = Callable[[], Iterable[Sequence[np.ndarray]]]
"""For each pair of labels, the orthogonal maps that exchange them in one variable each."""


@dataclass(frozen=True)
class Landscape:
    modes: list[Mode]  # one of each set of copies, the one with the most mass first
    symmetries: list[np.ndarray]


def box_points(count: int, dimension: int, rng: np.random.Generator) -> np.ndarray:
    """Dispersed points in opposite pairs, near zero first."""
    reaches = np.resize(REACHES if dimension <= 50 else REACHES[2:4], count // 2)
    points = rng.uniform(-1, 1, (len(reaches), dimension)) * reaches[:, None]
    return np.stack([points, -points], axis=1).reshape(-1, dimension)


def random_starts(posterior: Posterior, rng: np.random.Generator, *, least: int) -> np.ndarray:
    """Box points with a finite density: `least` or more, if they can be found."""
    found = np.empty((0, posterior.dimension))
    for attempt in range(200):
        points = box_points(12, posterior.dimension, rng) / 10 ** (attempt % 2)
        found = np.concatenate([found, points[np.isfinite(posterior.log_density(points))]])
        if len(found) >= least:
            break
    return found


def modes_from(posterior: Posterior, starts: np.ndarray, rng: np.random.Generator) -> Landscape:
    """The modes that are reached from starts which are known to be good."""
    search = _Search(posterior, np.ones(posterior.dimension), rng)
    if posterior.dimension <= HESSIAN_LIMIT:
        search.visit(starts, gain=1e-3, first=0.5)
    return Landscape(search.ranked(), [])


def best_apart(
    points: np.ndarray, heights: np.ndarray, count: int, spread: np.ndarray | float = 1.0
) -> np.ndarray:
    """The indices of high points that lie far from any higher one, as the tops of separate modes do."""
    best = np.argsort(-heights)[: min(1024, 16 * count)]
    scaled = ((points[best] - points[best[0]]) / spread).clip(-1e6, 1e6)
    squares = (scaled**2).sum(axis=1)
    gaps = squares[:, None] + squares - 2 * scaled @ scaled.T
    to_higher = np.where(np.tri(len(best), k=-1, dtype=bool), gaps, np.inf).min(axis=1)
    return best[np.argsort(-to_higher, kind="stable")[:count]]


def explore(posterior: Posterior, prior: Points, swaps: Swaps | None, rng: np.random.Generator) -> Landscape:
    """Ever larger rounds of climbs, until no notable mass is new or has been reached only once.

    Without `swaps` no symmetry is looked for, so each copy of a mode is one of its own.
    """
    dimension = posterior.dimension
    if dimension > HESSIAN_LIMIT:
        return Landscape([], [])
    count, size, rounds = (32, 1024, 5) if dimension <= 50 else (8, 128, 4 if dimension <= 200 else 2)
    search = None
    for done in range(rounds):
        points, heights = _pool(posterior, prior, size * 2 ** min(done, 3), rng)
        if not len(points):
            break
        search = search or _Search(posterior, _spread(points), rng)
        before, starts = len(search.modes), _starts(points, heights, search.spread, count * 2**done, rng)
        search.visit(np.concatenate([starts, box_points(count * 3 // 8, dimension, rng)]))
        if swaps and len(search.modes) > max(before, 1):
            search.find_symmetries(swaps, points[heights >= np.median(heights)][:32])
        shares, once = shares_of(search.modes), search.seen_once()
        # Many modes, however light, show a rugged density in which a heavy one is easily missed.
        rugged = done < 2 and once.sum() > len(starts) / 8
        unsettled = shares[max(before, 1) :].sum() > NOTABLE or shares[once].sum() > NOTABLE
        if not (rugged or unsettled or (done == 0 and len(shares) > 1)) or len(shares) >= MAX_MODES:
            break
    if search is None:
        return Landscape([], [])
    search.modes = [replace(m, rare=bool(r)) for m, r in zip(search.modes, search.seen_once(), strict=True)]
    if posterior.normal_prior and len(points) and dimension <= BROAD_LIMIT:
        search.look_along_axes(points[heights.argmax()])
    if search.modes and dimension <= BROAD_LIMIT:
        search.look_underneath()
    return Landscape(search.ranked(), list(search.group.generators))


def _pool(
    posterior: Posterior, prior: Points, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points with their finite log densities: from the prior if it has any, or else from boxes."""
    for draw in (
        lambda: prior(size, rng),
        lambda: box_points(size // 4, posterior.dimension, rng),
        lambda: random_starts(posterior, rng, least=4),
    ):
        points = draw()
        points = points[np.isfinite(points).all(axis=1)]
        heights = posterior.log_density(points)
        if np.isfinite(heights).sum() > 1:
            break
    return points[np.isfinite(heights)], heights[np.isfinite(heights)]


def _spread(points: np.ndarray) -> np.ndarray:
    spread = np.subtract(*np.percentile(points, [84, 16], axis=0)) / 2
    return np.where(spread > 0, spread, 1.0)


def _starts(
    points: np.ndarray, heights: np.ndarray, spread: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Half are the highest points that have no higher neighbour; the rest owe nothing to the likelihood."""
    highest = np.append(best_apart(points, heights, count // 2, spread), np.argsort(-heights)[:2])
    return points[np.union1d(highest, rng.permutation(len(points))[: count // 2])]


def rough_mode(posterior: Posterior, point: np.ndarray, rng: np.random.Generator) -> Mode:
    """From the widths along the axes, for a peak without curvature, such as the top step of a staircase."""
    width = widths(posterior, point, np.full(len(point), 1e-4))
    standard = np.vstack([0 * point, rng.standard_normal((PROBES, len(point)))])
    heights = posterior.log_density(probes := point + width * standard)
    ratios = heights - log_student((standard**2).sum(axis=1), len(point), math.inf) + np.log(width).sum()
    log_mass = float(special.logsumexp(ratios)) - math.log(len(ratios))
    return Mode(
        point, np.diag(width), log_mass, math.inf, probes[heights > heights[0] - len(point)], smooth=False
    )


def _peaks_on_axes(posterior: Posterior, through: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Local maxima along each normal score in turn, the highest first.

    The nodes are denser at the prior's median, and wherever the density changes most.
    """
    size = len(through)
    axes, near = np.eye(size, dtype=bool)[:, None], np.geomspace(1e-5, 0.03, 24)
    new = np.tile(np.r_[np.linspace(-5, 5, 200), near, -near] * rng.uniform(1, 1.2), (size, 1))
    nodes = heights = np.empty((size, 0))
    for _ in range(3):
        found = posterior.log_density(np.where(axes, new[..., None], through).reshape(-1, size))
        nodes, heights = np.c_[nodes, new], np.c_[heights, found.reshape(size, -1)]
        nodes, heights = (np.take_along_axis(x, nodes.argsort(), 1) for x in (nodes, heights))
        changes = np.abs(np.diff(special.softmax(np.maximum(heights, -1e300), axis=1)))
        ends = (np.take_along_axis(nodes, changes.argsort()[:, -2:] + k, 1) for k in (0, 1))
        new = np.hstack(np.linspace(*ends, 18)[1:-1])  # type: ignore[call-overload]
    inner = heights[:, 1:-1]
    peaks = (inner > heights[:, :-2]) & (inner >= heights[:, 2:]) & (inner > heights.max() - FAR_BELOW / 3)
    return np.where(axes, nodes[:, 1:-1, None], through)[peaks][np.argsort(-inner[peaks])]


class _Search:
    """The modes found so far. A family is a mode with those that near-symmetries led to from it."""

    def __init__(self, posterior: Posterior, spread: np.ndarray, rng: np.random.Generator) -> None:
        self.posterior, self.spread, self.rng = posterior, spread, rng
        self.modes: list[Mode] = []
        self.heights: list[float] = []
        self.keys: list[float] = []
        self.view = np.random.default_rng(0).standard_normal(len(spread)) / spread
        self.families: list[int] = []
        self.hits: list[int] = []  # for each family, the climbs from random starts that reached it
        self.group = Group.trivial()
        self.expanded: set[int] = set()
        self.swaps: list[Sequence[np.ndarray]] | None = None

    def ranked(self) -> list[Mode]:
        return sorted(self.modes, key=lambda mode: -mode.log_mass)

    def seen_once(self) -> np.ndarray:
        once = np.array([self.hits[family] < 2 for family in self.families], dtype=bool)
        # A fit by moments may be no mode of its own, but the bulk of one that many climbs reach.
        fitted = [k for k in np.flatnonzero(once) if not self.modes[k].smooth][:MAX_FAILURES]
        for k, j in itertools.product(fitted, np.flatnonzero(~once)[:MAX_FAILURES]):
            start, end = self.modes[k].point, self.modes[j].point
            path = self.posterior.log_density(start + FRACTIONS[:, None] * (end - start))
            once[k] &= not path.min() > min(path[0], path[-1]) - SHALLOW
        return once

    def visit(self, starts: np.ndarray, family: int | None = None, **pace: float) -> None:
        ends, failures = climb(self.posterior, starts, self.spread, **pace), 0
        for k in np.argsort(-ends.heights):
            point, height = ends.points[k], ends.heights[k]
            floor = max(self.heights, default=-np.inf) - FAR_BELOW - 10 * len(point)
            if not height > floor or len(self.modes) >= MAX_MODES:
                break
            known = self._known(point, height)
            if known is None and not (ends.converged[k] and all(mode.smooth for mode in self.modes)):
                known = self._uphill(point, height)
            if known is None and failures < MAX_FAILURES * (4 if ends.converged[k] else 1):
                known = self._add(self._approximate(ends, k), family)
                failures += known is None
            if known is not None and family is None:
                self.hits[self.families[known]] += 1

    def find_symmetries(self, swaps: Swaps, elsewhere: np.ndarray) -> None:
        """Merge the copies of modes, and climb from their images under maps that are nearly symmetries."""
        self.swaps = list(swaps()) if self.swaps is None else self.swaps
        density, (top, *others) = self.posterior.log_density, self.ranked()
        heavy = [top, *(mode for mode in others[:32] if mode.log_mass > top.log_mass + math.log(NEGLIGIBLE))]
        products = [best_product(density, parts, mode) for mode in heavy[:2] for parts in self.swaps]
        swapped = [matrix for matrix in products if matrix is not None]
        heights = density(np.array([mode.point for mode in heavy]))
        twins = np.argwhere(np.triu(np.abs(heights[:, None] - heights) < 1e-3, 1))[:32]
        checks = np.concatenate([elsewhere, *(mode.typical[:4] for mode in [top, *others[:16]])])
        matched = [matching(heavy[i], heavy[j]) for i, j in twins]
        # Where two components have equal weights, only a point far from the modes shows that these move too.
        proven = exchanges(density, self.swaps, checks)
        for candidates, limit in ((proven + swapped, MAX_ORDER), (matched, MAX_MODES)):
            exact = [
                matrix
                for matrix in candidates
                if any(separates(density, matrix, m) for m in heavy) and is_symmetry(density, matrix, checks)
            ]
            if exact:
                maps = [*self.group.generators, *exact]
                self.group = Group.generated(maps, len(top.point), limit) or self.group
        self._merge_copies()
        apart = [matrix for matrix in swapped if separates(density, matrix, top)]
        near = Group.generated(apart[: len(self.swaps)], len(top.point))
        if near and len(near) > len(self.group):
            for k in np.flatnonzero(shares_of(self.modes) > NOTABLE / 10):
                if self.families[k] not in self.expanded:
                    self._expand(int(k), near)

    def look_along_axes(self, best: np.ndarray) -> None:
        """Add the peaks, on lines through the posterior, that no mode accounts for.

        A vague prior is nearly all plateau, from which no climb finds the narrow range that the data favour.
        """
        for _ in range(3):
            top = next(iter(self.ranked()), None)
            peaks = _peaks_on_axes(self.posterior, self.rng.choice(top.typical) if top else best, self.rng)
            if len(peaks := self._unexplained(peaks)[:32]):
                self.visit(peaks, first=1e-4)
            for _ in range(MAX_FAILURES):
                for point in (peaks := self._unexplained(peaks))[:1]:
                    self._append(rough_mode(self.posterior, point, self.rng), None)
            if next(iter(self.ranked()), None) is top:
                break

    def _unexplained(self, points: np.ndarray) -> np.ndarray:
        """Those at which the density is far above the modes' approximations."""
        if not (self.modes and len(points)):
            return points
        total = special.logsumexp([mode.log_mass for mode in self.modes])
        fitted = total + mixture_of(self.modes, df=4.0).log_density(points)
        return points[self.posterior.log_density(points) > fitted + 2]

    def look_underneath(self) -> None:
        """Add a broad component of the density, if there is one that the modes do not account for."""
        ranked = self.ranked()
        with np.errstate(all="ignore"):
            broad = broad_mode(self.posterior, ranked[0].point, self.spread, self.rng)
        if broad is None or np.log(np.diag(broad.factor) / np.diag(ranked[0].factor)).sum() < 1:
            return
        if broad.log_mass > ranked[0].log_mass + math.log(NEGLIGIBLE):
            points = broad.typical[:9]
            images = np.array([self.group.copies(point) for point in points])
            explained = mixture_of(ranked[:16], df=4.0 + points.shape[1]).log_density(
                images.reshape(-1, points.shape[1])
            )
            total = special.logsumexp([mode.log_mass for mode in ranked[:16]])
            excess = self.posterior.log_density(points) - explained.reshape(len(points), -1).max(1) - total
            if np.median(excess) > 3:
                self.modes.append(broad)

    def _approximate(self, ends: Ends, k: int) -> Mode | None:
        point = ends.points[k]
        with np.errstate(all="ignore"):
            width = widths(self.posterior, point, 0.1 * self.spread)
            mode = smooth_mode(self.posterior, point, width, self.rng)
            if mode is None and (ends.stalled[k] or ends.converged[k]):
                point = along_wall(self.posterior, point, width)
                width = widths(self.posterior, point, width)
                mode = smooth_mode(self.posterior, point, width, self.rng)
                mode = mode or matched_mode(self.posterior, point, width, self.rng)
        return mode

    def _add(self, mode: Mode | None, family: int | None) -> int | None:
        """The mode's index, whether it is new or not."""
        if mode is None:
            return None
        height = float(self.posterior.log_density(mode.point[None] if mode.smooth else mode.typical).max())
        if (known := self._known(mode.point, height, smooth=mode.smooth)) is not None:
            return known
        return self._append(mode, family, height)

    def _append(self, mode: Mode, family: int | None, height: float = -math.inf) -> int:
        if family is None:
            family = len(self.hits)
            self.hits.append(0)
        self.modes.append(mode)
        self.heights.append(height)
        self.keys.append(self._key(self.group.copies(mode.point)))
        self.families.append(family)
        return len(self.modes) - 1

    def _key(self, images: np.ndarray) -> float:
        """A number that copies share, and other modes hardly ever."""
        return float((images @ self.view).max())

    def _known(self, point: np.ndarray, height: float, *, smooth: bool = True) -> int | None:
        """The mode that the point, or a copy of it, is at."""
        alike = np.flatnonzero(np.abs(np.array(self.heights) - height) < (0.6 if smooth else np.inf))
        images = self.group.copies(point)
        if len(alike) > MAX_COMPARED:
            gaps = np.abs(np.array(self.keys)[alike] - self._key(images))
            alike = alike[np.argsort(gaps)[:MAX_COMPARED]]
        return next((int(k) for k in alike if self.modes[k].squared_radii(images).min() < 1), None)

    def _uphill(self, point: np.ndarray, height: float) -> int | None:
        """A near mode with no valley between it and the point (Ursem, 1999)."""
        images = self.group.copies(point)
        radii = [mode.squared_radii(images) for mode in self.modes]
        for k in np.argsort([each.min() for each in radii])[:3]:
            start = images[radii[k].argmin()]
            path = self.posterior.log_density(start + FRACTIONS[:, None] * (self.modes[k].point - start))
            # A mode at a wall is placed at its mean, which lies lower than its peak.
            if path.min() > min(height, np.inf if self.modes[k].smooth else path[-1]) - 1e-3:
                return int(k)
        return None

    def _merge_copies(self) -> None:
        found = list(zip(self.modes, self.heights, self.families, strict=True))
        self.modes, self.heights, self.keys, self.families = [], [], [], []
        for mode, height, family in found:
            known = self._known(mode.point, height, smooth=mode.smooth)
            if known is None:
                self._add(mode, family)
            elif self.families[known] != family:
                self.hits[self.families[known]] += self.hits[family]

    def _expand(self, k: int, near: Group) -> None:
        """Climb from the images of mode k, whose family takes in any known mode that they reach."""
        family, images = self.families[k], near.copies(self.modes[k].point)
        self.expanded.add(family)
        starts = images[np.argsort(-self.posterior.log_density(images))[:MAX_MODES]]
        ends = climb(self.posterior, starts, self.spread)
        for point, height in zip(ends.points, ends.heights, strict=True):
            if (known := self._known(point, height)) is not None and self.families[known] != family:
                self.hits[family] += self.hits[self.families[known]]
                self.families[known] = family
        self.visit(ends.points, family)
