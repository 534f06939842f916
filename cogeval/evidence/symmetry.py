"""Finite groups of orthogonal maps that leave a density unchanged, such as the relabellings of a mixture."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from cogeval.evidence.problem import LogDensity, Mode

MAX_ORDER = math.factorial(8)
MIN_VALLEY = 1.0  # log units


@dataclass(frozen=True)
class Group:
    """Element 0 is the identity, and element k is `generators[last[k]]` after element `parents[k]`."""

    generators: Sequence[np.ndarray]
    parents: np.ndarray
    last: np.ndarray
    batches: Sequence[slice]  # runs of elements with one last generator, whose parents come before them

    @classmethod
    def trivial(cls) -> "Group":
        return cls([], np.zeros(1, int), np.zeros(1, int), [])

    @classmethod
    def generated(cls, maps: Iterable[np.ndarray], dimension: int, limit: int = MAX_ORDER) -> "Group | None":
        """None if it has more than `limit` elements."""
        # Elements are told apart by where they take a point that none of them fixes.
        point, *views = np.random.default_rng(0).standard_normal((4, dimension))

        def keys(points: np.ndarray) -> list[tuple[float, ...]]:
            return list(map(tuple, np.round(1e4 * points @ np.transpose(views)).tolist()))

        generators: list[np.ndarray] = []
        images, seen, parents, last, batches = point[None], set(keys(point[None])), [0], [0], []
        for candidate in maps:
            if keys(point[None] @ candidate.T)[0] in seen:
                continue
            generators.append(candidate)
            done = 0
            while done < len(images):
                first, done = done, len(images)
                for k, generator in enumerate(generators):
                    moved = images[first:done] @ generator.T
                    new = {key: row for row, key in enumerate(keys(moved)) if key not in seen}
                    seen.update(new)
                    batches += [slice(len(images), len(images) + len(new))] if new else []
                    images = np.concatenate([images, moved[list(new.values())]])
                    parents += [first + row for row in new.values()]
                    last += [k] * len(new)
                    if len(images) > limit:
                        return None
        return cls(generators, np.array(parents), np.array(last), batches)

    def __len__(self) -> int:
        return len(self.parents)

    def copies(self, point: np.ndarray) -> np.ndarray:
        """The point's image under each element."""
        images = np.tile(point, (len(self), 1))
        for batch in self.batches:
            images[batch] = images[self.parents[batch]] @ self.generators[self.last[batch.start]].T
        return images

    def undo(self, elements: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Each point's image under the inverse of its element."""
        points = points.copy()
        while elements.any():
            for k, generator in enumerate(self.generators):
                rows = (elements > 0) & (self.last[elements] == k)
                points[rows] = points[rows] @ generator
            elements = self.parents[elements]
        return points


def matching(first: Mode, second: Mode) -> np.ndarray:
    """The signed permutation of the coordinates that takes one mode closest to the other."""
    spreads = [np.linalg.norm(mode.factor, axis=1) for mode in (first, second)]
    same, opposite = (
        np.abs(second.point[:, None] - sign * first.point) / np.add.outer(*spreads[::-1]) for sign in (1, -1)
    )
    # Where several fit, as for coordinates at zero, the least change wins.
    flipped = opposite + 1e-3 < same
    cost = np.where(flipped, opposite + 1e-3, same) + np.abs(np.log(np.divide.outer(*spreads[::-1])))
    rows, columns = optimize.linear_sum_assignment(cost - 2e-3 * np.eye(len(cost)))
    matrix = np.zeros_like(cost)
    matrix[rows, columns] = np.where(flipped[rows, columns], -1, 1)
    return matrix


def best_product(log_density: LogDensity, parts: Sequence[np.ndarray], mode: Mode) -> np.ndarray | None:
    """The product of some of the commuting `parts` that is nearest to being a symmetry that moves the mode.

    That is the one which loses least density for the distance that it moves a typical point.
    """
    images = mode.typical[:1]
    for part in parts:
        images = np.concatenate([images, images @ part.T])
    heights, radii = log_density(images), mode.squared_radii(images)
    # The offset makes a far copy beat a near one where neither loses anything.
    losses = (np.abs(heights[0] - heights) + 1e-6) / (radii + 1e-100)
    losses[mode.squared_radii(images - images[0] + mode.point) < 1] = np.inf
    best = int(np.argmin(losses))
    if not losses[best] < 0.2:  # 1/2 within the mode's own normal approximation
        return None
    chosen = [part for k, part in enumerate(parts) if best >> k & 1]
    return np.linalg.multi_dot([np.eye(len(mode.point)), *chosen])


def exchanges(
    log_density: LogDensity, swaps: Iterable[Sequence[np.ndarray]], points: np.ndarray
) -> list[np.ndarray]:
    """The products of the `swaps` that leave the density unchanged at the points. No mode is needed."""
    probe = Mode(points[0], 1e-3 * np.eye(points.shape[1]), 0.0, 0.0, points)
    products = (best_product(log_density, parts, probe) for parts in swaps)
    return [m for m in products if m is not None and is_symmetry(log_density, m, points)]


def is_symmetry(log_density: LogDensity, matrix: np.ndarray, points: np.ndarray) -> bool:
    before, after = log_density(np.concatenate([points, points @ matrix.T])).reshape(2, -1)
    return bool(np.isclose(before, after, rtol=1e-10, atol=1e-5).all())


def separates(log_density: LogDensity, matrix: np.ndarray, mode: Mode) -> bool:
    """Whether a valley lies between the mode and its image. If not, chains need no help to cover both."""
    path = log_density(np.linspace(mode.point, matrix @ mode.point, 9))
    return bool(path.min() < path[0] - MIN_VALLEY)
