"""Sinh-arcsinh maps (Jones & Pewsey, 2009) that bring skewed or heavy-tailed parameters closer to normal."""

from dataclasses import dataclass

import numpy as np
from scipy import special

NORMAL_SCORES = np.linspace(-2.6, 2.6, 21)
SKEWS, POWERS = (
    grid.ravel() for grid in np.meshgrid(np.linspace(-1, 1, 21), 2 ** np.linspace(-1.75, 0.75, 11))
)
MIN_GAIN = 15  # in squared normal scores over all draws; noise alone seldom gives it


@dataclass(frozen=True)
class Margins:
    """y = sinh(power * asinh((x - centre) / scale) - skew) in each of `columns`; the others stay."""

    columns: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    skew: np.ndarray
    power: np.ndarray

    def straighten(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mapped points, and the log Jacobian of each."""
        x, y = self._both(points)
        mapped = points.copy()
        mapped[:, self.columns] = y
        stretch = np.log((1 + y * y) / (1 + x * x)).sum(axis=1) / 2
        return mapped, stretch + np.log(self.power / self.scale).sum()

    def restore(self, mapped: np.ndarray) -> np.ndarray:
        x = np.sinh((np.arcsinh(mapped[:, self.columns]) + self.skew) / self.power)
        points = mapped.copy()
        points[:, self.columns] = self.centre + self.scale * x
        return points

    def gradients(self, points: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        """The gradients of the mapped points' log density, from those of the points'."""
        x, y = self._both(points)
        slope = self.power * np.sqrt((1 + y * y) / (1 + x * x))
        mapped = gradients.copy()
        pull = gradients[:, self.columns] * self.scale + x / (1 + x * x)
        mapped[:, self.columns] = pull / slope - y / (1 + y * y)
        return mapped

    def _both(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x = (points[:, self.columns] - self.centre) / self.scale
        return x, np.sinh(self.power * np.arcsinh(x) - self.skew)


def fit_margins(points: np.ndarray) -> Margins | None:
    """For each parameter the map with the straightest normal quantile plot, if it gains more than noise."""
    ranks = (special.ndtr(NORMAL_SCORES) * len(points)).astype(int)
    quantiles = np.sort(points, axis=0)[ranks].T
    centre = quantiles[:, len(ranks) // 2]
    scale = (quantiles[:, 14] - quantiles[:, 6]) / 2 + 1e-150
    standard = (quantiles - centre[:, None]) / scale[:, None]
    misfits = _crookedness(np.sinh(POWERS[:, None, None] * np.arcsinh(standard) - SKEWS[:, None, None]))
    columns = np.flatnonzero(len(points) * (_crookedness(standard) - misfits.min(axis=0)) > MIN_GAIN)
    if not len(columns):
        return None
    best = misfits.argmin(axis=0)[columns]
    return Margins(columns, centre[columns], scale[columns], SKEWS[best], POWERS[best])


def _crookedness(quantiles: np.ndarray) -> np.ndarray:
    """One less the squared correlation with the normal scores, weighted by the normal density."""
    weights = special.softmax(-(NORMAL_SCORES**2) / 2)
    variance = quantiles**2 @ weights - (quantiles @ weights) ** 2 + 1e-300
    return 1 - (quantiles @ (weights * NORMAL_SCORES)) ** 2 / (variance * (weights @ NORMAL_SCORES**2))
