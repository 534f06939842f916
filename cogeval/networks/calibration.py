"""Probabilities from a network trained by squared error, whose outputs may be too flat, too sure or 0."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from cogeval.networks.panel import normalised

POWERS = (0.1, 100.0)
MAX_RATE = 0.99  # short of 1, so that the network's ranking of the options survives


class Calibration(NamedTuple):
    """Probabilities are raised to `power`, normalised, and mixed with guessing at `rate`."""

    power: float = 1.0
    rate: float = 0.0

    def apply(self, given: np.ndarray, offered: np.ndarray) -> np.ndarray:
        """The calibrated probabilities; the most probable option stays the same."""
        sharpened = normalised((given / np.maximum(given.max(axis=-1, keepdims=True), 1e-300)) ** self.power)
        return (1 - self.rate) * sharpened + self.rate * normalised(offered.astype(float))

    @classmethod
    def fit(cls, given: np.ndarray, offered: np.ndarray, chosen: np.ndarray) -> "Calibration":
        """The most likely one for these trials. With n of them the rate is at least 1 / (n + 2)."""

        def log_loss(logs: np.ndarray) -> float:
            return -np.log(cls(*np.exp(logs)).apply(given, offered)[chosen > 0]).mean()

        bounds = np.log([POWERS, (1 / (len(given) + 2), MAX_RATE)])
        return cls(*np.exp(minimize(log_loss, [0, np.log(1 / 3)], bounds=bounds, tol=1e-5).x).tolist())
