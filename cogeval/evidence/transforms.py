"""The map from all of R^d onto bounded parameters and simplexes, with its Jacobian."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from cogeval.core.errors import InputError

SIMPLEX_TOLERANCE = 1e-4  # samplers' files round to about six digits


@np.errstate(over="ignore")
def constrain(u: np.ndarray, lower: float, upper: float) -> np.ndarray:
    """The values between the bounds for these logs (one bound) or logits (two). They rise with u."""
    if math.isinf(upper):
        return u if math.isinf(lower) else lower + np.exp(u)
    if math.isinf(lower):
        return upper - np.exp(-u)
    gap = (upper - lower) * special.expit(-np.abs(u))  # from the nearer bound, where precision matters
    return np.where(u < 0, lower + gap, upper - gap)


@np.errstate(divide="ignore", invalid="ignore")
def unconstrain(x: np.ndarray, lower: float, upper: float) -> np.ndarray:
    if math.isinf(upper):
        return x if math.isinf(lower) else np.log(x - lower)
    return (0 if math.isinf(lower) else np.log(x - lower)) - np.log(upper - x)


def log_jacobian(u: np.ndarray, lower: float, upper: float) -> np.ndarray:
    """Of `constrain`."""
    if math.isinf(upper):
        return np.zeros_like(u) if math.isinf(lower) else u
    return -u if math.isinf(lower) else math.log(upper - lower) - np.abs(u) - 2 * np.log1p(np.exp(-np.abs(u)))


@dataclass(frozen=True)
class Support:
    """Bounded parameters, and simplexes, which are taken as log ratios to their last part.

    A density on a simplex is taken with respect to all parts but one, as Dirichlet densities are.
    """

    names: tuple[str, ...]
    lower: np.ndarray
    upper: np.ndarray
    simplexes: tuple[np.ndarray, ...] = ()

    @property
    def free(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.names)), [group[-1] for group in self.simplexes])

    @property
    def _bounded(self) -> np.ndarray:
        """The columns outside simplexes that have a bound."""
        bounded = np.flatnonzero(np.isfinite(self.lower) | np.isfinite(self.upper))
        return np.setdiff1d(bounded, [k for group in self.simplexes for k in group])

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
        for k in self._bounded:
            points[:, k] = unconstrain(values[:, k], self.lower[k], self.upper[k])
        for group in self.simplexes:
            points[:, group] = np.log(values[:, group]) - np.log(values[:, group[-1:]])
        return points[:, self.free]

    def constrain(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values at the points, and the log Jacobian of each."""
        values = np.zeros((len(points), len(self.names)))
        values[:, self.free] = points
        jacobian = np.zeros(len(points))
        for k in self._bounded:
            jacobian += log_jacobian(values[:, k], self.lower[k], self.upper[k])
            values[:, k] = constrain(values[:, k], self.lower[k], self.upper[k])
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
