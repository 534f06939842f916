"""The grid integrator, placed on a posterior by its modes."""

import numpy as np

from cogeval.evidence.grid import MAX_DIMENSION, integrate
from cogeval.evidence.problem import Estimate, NotApplicableError, Posterior, Settings


def grid_around_modes(posterior: Posterior, settings: Settings, seed: int) -> Estimate:
    if posterior.dimension > MAX_DIMENSION:
        raise NotApplicableError(
            f"The grid takes at most {MAX_DIMENSION} parameters, and this model has {posterior.dimension}. "
            'Use method="bridge".'
        )
    edge = np.full(posterior.dimension, np.inf)
    if modes := posterior.modes():
        centres = np.array([mode.point for mode in modes])
        return integrate(posterior.log_density, -edge, edge, centre=centres, scale=modes[0].factor)
    return integrate(posterior.log_density, -edge, edge)
