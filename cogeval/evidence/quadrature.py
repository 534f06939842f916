"""The grid integrator, placed on a posterior by its modes."""

from cogeval.evidence.grid import check_dimension, integrate
from cogeval.evidence.modes import NEGLIGIBLE, notable, unfinished
from cogeval.evidence.problem import Estimate, Posterior


def grid_around_modes(posterior: Posterior, *_: object) -> Estimate:
    """It needs neither settings nor a seed."""
    check_dimension(posterior.dimension)
    modes = [(mode.point, mode.factor) for mode in notable(posterior.modes(), NEGLIGIBLE)]
    return integrate(posterior.log_density, posterior.dimension, modes).doubted(
        *unfinished(posterior.modes())
    )
