"""A density that has no gradient but is cheap in batches, as a posterior."""

import math
from functools import cached_property

import numpy as np

from cogeval.core.seeds import derive_seed
from cogeval.evidence.importance import adapted, first_proposal
from cogeval.evidence.moves import draw
from cogeval.evidence.problem import Chains, Draws, LogDensity, Mode
from cogeval.evidence.proposal import Proposal
from cogeval.evidence.search import explore, modes_from

STEP = 2.0**-21  # of the forward differences
MAX_THINNING = 25


class Numerical:
    """Implements `Posterior`. The search for modes begins at `starts`; without any, the prior is normal."""

    def __init__(
        self, log_density: LogDensity, dimension: int, *, starts: np.ndarray | None = None, seed: int = 0
    ) -> None:
        self.log_density, self.dimension, self.normal_prior = log_density, dimension, starts is None
        self._starts, self._seed = starts, seed
        self._last: np.ndarray | None = None  # where each chain is

    @np.errstate(invalid="ignore")
    def value_and_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        steps = STEP * np.maximum(1, np.abs(points))
        nearby = points[:, None] + steps[:, None] * np.eye(self.dimension + 1, self.dimension, k=-1)
        values = self.log_density(nearby.reshape(-1, self.dimension)).reshape(len(points), -1)
        return values[:, 0], (values[:, 1:] - values[:, :1]) / steps

    def modes(self) -> list[Mode]:
        return self._modes

    def symmetries(self) -> list[np.ndarray]:
        return []

    def rounding(self, points: np.ndarray) -> tuple[str, ...]:
        return ()

    def start_in(self, mode: Mode) -> None:
        """The chains jump between all modes, wherever they start."""

    def shorten_steps(self) -> bool:
        return False

    def sample(self, draws: int, *, chains: int, seed: int) -> Draws:
        """By independence Metropolis, whose proposals are all evaluated in one batch (Tierney, 1994)."""
        proposal, share = self.proposal
        if share < 0.5 / MAX_THINNING and len(self.modes()) < 2:
            return self._ensembles.sample(draws, chains=chains, seed=seed)
        rng, thin = np.random.default_rng(seed), min(MAX_THINNING, math.ceil(0.5 / (share + 1e-9)))
        length = thin * (draws + (50 if self._last is None else 0)) + 1
        points = draw(proposal, chains * length, rng).reshape(chains, length, -1)
        if self._last is not None:
            points[:, 0] = self._last
        kept = []
        for chain in points:
            ratios = (self.log_density(chain) - proposal.log_density(chain)).tolist()
            at, path = 0, []
            for k, allowance in enumerate(rng.exponential(size=length).tolist()):
                at = k if ratios[k] + allowance >= ratios[at] else at
                path.append(at)
            kept.append(chain[path[::thin][-draws:]])
        self._last = np.array([chain[-1] for chain in kept])
        return Draws(np.array(kept))

    @cached_property
    def proposal(self) -> tuple[Proposal, float]:
        """Adapted to the density, with the effective share of its points."""
        rng = np.random.default_rng(derive_seed(self._seed, "proposal"))
        return adapted(self.log_density, first_proposal(self), rng)

    @cached_property
    def _modes(self) -> list[Mode]:
        rng = np.random.default_rng(derive_seed(self._seed, "modes"))
        if not self.dimension:
            return []
        if self._starts is not None:
            return modes_from(self, self._starts, rng).modes
        return explore(self, lambda count, rng: rng.standard_normal((count, self.dimension)), None, rng).modes

    @cached_property
    def _ensembles(self) -> Chains:
        from cogeval.evidence.ensemble import Ensembles

        return Ensembles(self, next(iter(self.modes()), None))
