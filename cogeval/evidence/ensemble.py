"""Draws from emcee, an MCMC sampler that shares nothing with NUTS but the density."""

import math

import emcee
import numpy as np

from cogeval.core.seeds import derive_seed
from cogeval.evidence.problem import Draws, Mode, Posterior
from cogeval.evidence.search import random_starts

WALKERS = 100
MAX_ROUNDS = 20  # of warming up, while the walkers still climb


class Ensembles:
    """Implements `Chains`. A whole ensemble stands for one chain, since its walkers are not independent."""

    def __init__(self, posterior: Posterior, mode: Mode | None, starts: np.ndarray | None = None) -> None:
        """The walkers begin in the mode, or else at the starts, or else at random."""
        self.posterior, self.mode, self.starts = posterior, mode, starts
        self.thin = 2 + 2 * posterior.dimension  # near the autocorrelation time of these moves
        self.states: list[emcee.State] = []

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
        return Draws(np.stack(points), reasons=self.posterior.rounding(np.stack(points)))

    def _sampler(self) -> emcee.EnsembleSampler:
        moves = [(emcee.moves.DEMove(), 0.7), (emcee.moves.StretchMove(), 0.3)]
        density = self.posterior.log_density
        return emcee.EnsembleSampler(WALKERS, self.posterior.dimension, density, moves=moves, vectorize=True)

    def _warm_up(self, seed: int) -> emcee.State:
        rng = np.random.default_rng(seed)
        pool = self.mode.typical if self.mode else self.starts
        pool = random_starts(self.posterior, rng, least=8)[:4] if pool is None else pool
        walkers = rng.choice(pool, WALKERS, replace=len(pool) < WALKERS)
        moved = walkers + 1e-3 * pool.std(axis=0) * rng.standard_normal(walkers.shape)
        walkers = np.where(np.isfinite(self.posterior.log_density(moved))[:, None], moved, walkers)
        state = emcee.State(walkers, random_state=np.random.RandomState(seed).get_state())
        steps, level = self.thin * (10 if self.mode else 50), -math.inf
        spread = math.sqrt(self.posterior.dimension / 2)  # of the log density, in a normal posterior
        for _ in range(MAX_ROUNDS):
            state = self._sampler().run_mcmc(state, steps, store=False, skip_initial_state_check=True)
            before, level = level, float(np.median(state.log_prob))
            # A walker that was left far behind would stay there.
            lost = state.log_prob < level - 8 * spread - 5
            others = rng.choice(np.flatnonzero(~lost), lost.sum())
            state.coords[lost], state.log_prob[lost] = state.coords[others], state.log_prob[others]
            if level < before + spread / 3 and not lost.any():
                break
        return state
