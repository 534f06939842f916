"""The bridge on the draws of each sampler."""

from dataclasses import replace

import numpy as np

from cogeval.evidence.approximation import mode_of_draws
from cogeval.evidence.basins import bridge_basins
from cogeval.evidence.modes import mixture_of, notable
from cogeval.evidence.problem import Chains, Estimate, Mode, NotApplicableError, Posterior, Settings

ENSEMBLE_LIMIT = 25  # parameters
WALLED = 0.01  # share without density, of points from heavy-tailed fits at the modes


def nuts_bridge(posterior: Posterior, settings: Settings, seed: int) -> Estimate:
    return bridge_basins(posterior, nuts_unless_walled(posterior, seed), settings, seed, warp=False)


def nuts_warp3(posterior: Posterior, settings: Settings, seed: int) -> Estimate:
    return bridge_basins(posterior, nuts_unless_walled(posterior, seed), settings, seed, warp=True)


def emcee_bridge(posterior: Posterior, settings: Settings, seed: int) -> Estimate:
    if posterior.dimension > ENSEMBLE_LIMIT:
        raise NotApplicableError(
            f"emcee mixes too slowly above {ENSEMBLE_LIMIT} parameters; this model has {posterior.dimension}."
        )
    return bridge_basins(posterior, _ensembles(posterior), settings, seed, warp=False)


def mode_within_walls(posterior: Posterior, starts: np.ndarray, rng: np.random.Generator) -> Mode | None:
    """Where an ensemble settles, for a maximum in a corner of constraints, which no normal fit serves."""
    if posterior.dimension > ENSEMBLE_LIMIT or len(starts) <= posterior.dimension:
        return None
    from cogeval.evidence.ensemble import Ensembles

    draws = Ensembles(posterior, None, starts).sample(1000, chains=1, seed=int(rng.integers(2**31)))
    return replace(mode_of_draws(posterior, draws.points[0]), walled=True)


def _ensembles(posterior: Posterior) -> Chains:
    from cogeval.evidence.ensemble import Ensembles

    return Ensembles(posterior, next(iter(posterior.modes()), None))


def nuts_unless_walled(posterior: Posterior, seed: int) -> Chains:
    """Where the density drops to zero, as at a `reject`, NUTS diverges at any step size and hardly moves."""
    modes = notable(posterior.modes())
    if posterior.dimension > ENSEMBLE_LIMIT or not any(mode.smooth or mode.walled for mode in modes):
        return posterior
    probes = mixture_of(modes, df=4).scramble(1024, np.random.default_rng(seed))
    return _ensembles(posterior) if np.isneginf(posterior.log_density(probes)).mean() > WALLED else posterior
