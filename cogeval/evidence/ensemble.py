"""The bridge on draws from emcee, an MCMC sampler that shares nothing with NUTS but the density."""

import math

import emcee
import numpy as np

from cogeval.core.seeds import derive_seed
from cogeval.evidence.basins import bridge_basins
from cogeval.evidence.problem import Draws, Estimate, Mode, NotApplicableError, Posterior, Settings
from cogeval.evidence.search import random_starts

MAX_DIMENSION = 25
WALKERS = 100


class _Ensembles:
    """Independent ensembles, each standing for one chain, since the walkers of one are not independent."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior
        self.thin = 2 + 2 * posterior.dimension  # near the autocorrelation time of these moves
        self.states: list[emcee.State] = []
        self.mode = next(iter(posterior.modes()), None)

    def start_in(self, mode: Mode) -> None:
        self.mode, self.states = mode, []

    def shorten_steps(self) -> bool:
        return False

    def sample(self, draws: int, *, chains: int, seed: int) -> Draws:
        if not self.states:
            self.states = [self._warm_up(derive_seed(seed, chain)) for chain in range(chains)]
        points = []
        for chain, state in enumerate(self.states):
            sampler = self._sampler()
            self.states[chain] = sampler.run_mcmc(
                state, math.ceil(draws / WALKERS), thin_by=self.thin, skip_initial_state_check=True
            )
            # Walker by walker, so that each one's autocorrelation shows.
            points.append(sampler.get_chain().swapaxes(0, 1).reshape(-1, self.posterior.dimension)[:draws])
        return Draws(np.stack(points))

    def _sampler(self) -> emcee.EnsembleSampler:
        moves = [(emcee.moves.DEMove(), 0.7), (emcee.moves.StretchMove(), 0.3)]
        density = self.posterior.log_density
        return emcee.EnsembleSampler(WALKERS, self.posterior.dimension, density, moves=moves, vectorize=True)

    def _warm_up(self, seed: int) -> emcee.State:
        rng = np.random.default_rng(seed)
        pool = self.mode.typical if self.mode else random_starts(self.posterior, rng, least=8)[:4]
        walkers = rng.choice(pool, WALKERS, replace=len(pool) < WALKERS)
        walkers = walkers + 1e-3 * pool.std(axis=0) * rng.standard_normal(walkers.shape)
        start = emcee.State(walkers, random_state=np.random.RandomState(seed).get_state())
        steps = self.thin * (20 if self.mode else 100)
        return self._sampler().run_mcmc(start, steps, store=False, skip_initial_state_check=True)


def emcee_bridge(posterior: Posterior, settings: Settings, seed: int) -> Estimate:
    if posterior.dimension > MAX_DIMENSION:
        raise NotApplicableError(
            f"emcee mixes too slowly above {MAX_DIMENSION} parameters; this model has {posterior.dimension}."
        )
    return bridge_basins(posterior, _Ensembles(posterior), settings, seed, warp=False)
