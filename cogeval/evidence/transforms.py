"""The map from all of R^d onto bounded parameters and simplexes, with its Jacobian."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from cogeval.core.errors import InputError

SIMPLEX_TOLERANCE = 1e-4  # samplers' files round to about six digits


@dataclass(frozen=True)
class Support:
    """Logs for one bound, logits for two, and log ratios to the last part for a simplex.

    A density on a simplex is taken with respect to all parts but one, as Dirichlet densities are.
    """

    names: tuple[str, ...]
    lower: np.ndarray
    upper: np.ndarray
    simplexes: tuple[np.ndarray, ...] = ()

    @property
    def free(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.names)), [group[-1] for group in self.simplexes])

    def _kinds(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Outside simplexes: the columns with a lower bound only, an upper bound only, and both."""
        below, above = np.isfinite(self.lower), np.isfinite(self.upper)
        for group in self.simplexes:
            below[group] = above[group] = False
        return below & ~above, above & ~below, below & above

    def inside(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The draws (n x parameters) with any that lie on a bound moved just inside, and which those were."""
        lower, upper = self.lower.copy(), self.upper.copy()
        for group in self.simplexes:
            lower[group], upper[group] = 0, 1
            off = np.abs(values[:, group].sum(axis=1) - 1) > SIMPLEX_TOLERANCE
            if off.any():
                parts = ", ".join(self.names[k] for k in group)
                raise InputError(
                    f"{parts} do not sum to 1 in draw {off.argmax() + 1}. Name all of a simplex's parts."
                )
        outside = (values < lower) | (values > upper)
        if outside.any():
            row, k = np.argwhere(outside)[0]
            raise InputError(
                f"Draw {row + 1} of {self.names[k]} is {values[row, k]:g}, outside its bounds "
                f"[{lower[k]:g}, {upper[k]:g}]."
            )
        tiny = np.finfo(float).tiny
        moved = np.clip(values, np.nextafter(lower, np.inf) + tiny, np.nextafter(upper, -np.inf) - tiny)
        return moved, moved != values

    def unconstrain(self, values: np.ndarray) -> np.ndarray:
        points = values.copy()
        low, high, both = self._kinds()
        points[:, low] = np.log(values[:, low] - self.lower[low])
        points[:, high] = np.log(self.upper[high] - values[:, high])
        points[:, both] = np.log(values[:, both] - self.lower[both]) - np.log(
            self.upper[both] - values[:, both]
        )
        for group in self.simplexes:
            points[:, group] = np.log(values[:, group]) - np.log(values[:, group[-1:]])
        return points[:, self.free]

    def constrain(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values at the points, and the log Jacobian of each."""
        values = np.zeros((len(points), len(self.names)))
        values[:, self.free] = points
        low, high, both = self._kinds()
        logits, width = values[:, both], self.upper[both] - self.lower[both]
        jacobian = values[:, low | high].sum(axis=1)
        jacobian += (np.log(width) + special.log_expit(logits) + special.log_expit(-logits)).sum(axis=1)
        with np.errstate(over="ignore"):
            values[:, low] = self.lower[low] + np.exp(values[:, low])
            values[:, high] = self.upper[high] - np.exp(values[:, high])
        gap = width * special.expit(-np.abs(logits))  # from the nearer bound, where precision matters
        values[:, both] = np.where(logits < 0, self.lower[both] + gap, self.upper[both] - gap)
        for group in self.simplexes:
            logs = special.log_softmax(values[:, group], axis=1)
            values[:, group] = np.exp(logs)
            jacobian += logs.sum(axis=1)
        return values, jacobian

    def interior(self, values: np.ndarray) -> np.ndarray:
        """Which rows have not rounded onto a bound, where a user's density may well fail."""
        good = (values > self.lower) & (values < self.upper)
        for group in self.simplexes:
            good[:, group] &= values[:, group] > 0
        return np.asarray(good.all(axis=1))
