"""The grid integrator, placed on a posterior by its modes."""

from functools import partial

import numpy as np

from cogeval.evidence.grid import MAX_DIMENSION, integrate
from cogeval.evidence.modes import around_modes
from cogeval.evidence.problem import Estimate, NotApplicableError, Posterior, Settings
from cogeval.evidence.proposal import log_sum


def grid_around_modes(posterior: Posterior, settings: Settings, seed: int) -> Estimate:
    if posterior.dimension > MAX_DIMENSION:
        raise NotApplicableError(
            f"The grid takes at most {MAX_DIMENSION} parameters, and this model has {posterior.dimension}. "
            'Use method="bridge".'
        )
    edge = np.full(posterior.dimension, np.inf)
    modes = posterior.modes()
    if not modes:
        return integrate(posterior.log_density, -edge, edge)
    # A grid for each mode, on the part of the density that the mode's own bump accounts for.
    bumps = around_modes(modes, df=4.0)

    def part(k: int, points: np.ndarray) -> np.ndarray:
        terms = bumps.log_terms(bumps.squared_radii(points))
        return posterior.log_density(points) + terms[k] - log_sum(terms)

    return Estimate.summed(
        [
            integrate(partial(part, k), -edge, edge, centre=mode.point, scale=mode.factor)
            for k, mode in enumerate(modes)
        ]
    )
