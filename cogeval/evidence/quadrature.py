"""The grid integrator, placed on a posterior by its modes."""

import numpy as np

from cogeval.evidence.grid import MAX_DIMENSION, integrate
from cogeval.evidence.modes import NEGLIGIBLE, notable, unfinished
from cogeval.evidence.problem import Estimate, NotApplicableError, Posterior, Settings


def grid_around_modes(posterior: Posterior, settings: Settings, seed: int) -> Estimate:
    if posterior.dimension > MAX_DIMENSION:
        raise NotApplicableError(
            f"The grid takes at most {MAX_DIMENSION} parameters, and this model has {posterior.dimension}. "
            'Use method="bridge".'
        )
    edge = np.full(posterior.dimension, np.inf)
    modes = notable(posterior.modes(), NEGLIGIBLE)
    if not modes:
        return integrate(posterior.log_density, -edge, edge)
    centres, scales = np.array([mode.point for mode in modes]), np.array([mode.factor for mode in modes])
    estimate = integrate(posterior.log_density, -edge, edge, centre=centres, scale=scales)
    return estimate.doubted(*unfinished(posterior.modes()))
