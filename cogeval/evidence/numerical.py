"""A density that has no gradient but is cheap in batches, as a posterior."""

import math
from functools import cached_property

import numpy as np

from cogeval.core.seeds import derive_seed
from cogeval.evidence.importance import UNCOVERED, Cover, Differenced, adapted, covering, first_proposal
from cogeval.evidence.modes import notable
from cogeval.evidence.moves import POSTERIOR, Particles, draw, log_prior, tune
from cogeval.evidence.moves import Chains as Moving
from cogeval.evidence.problem import Chains, Draws, LogDensity, Mode, Standardised
from cogeval.evidence.proposal import Ellipse, Proposal
from cogeval.evidence.scouts import Survey
from cogeval.evidence.search import explore, modes_from
from cogeval.evidence.smc import MAX_DIMENSION, MIN_BUDGET, PILOT_SIZE
from cogeval.evidence.tempering import TemperingError, follow, pilot

MAX_THINNING = 25
POOL = 4096  # points from the prior; a mode whose basin holds none of them may be missed


class Numerical(Differenced):
    """Implements `Posterior`. The search for modes begins at `starts`; without any, the prior is normal."""

    def __init__(
        self, log_density: LogDensity, dimension: int, *, starts: np.ndarray | None = None, seed: int = 0
    ) -> None:
        self.log_density, self.dimension, self.normal_prior = log_density, dimension, starts is None
        self._starts, self._seed = starts, seed
        self._last: np.ndarray | None = None  # where each chain is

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
        proposal, share, doubts = self._cover.proposal, self._cover.share, self._cover.doubts
        rng, poor = np.random.default_rng(seed), share < 0.5 / MAX_THINNING
        if self.normal_prior and (poor or doubts) and self.dimension <= MAX_DIMENSION:
            try:
                return self._tempered(draws, chains, rng)
            except TemperingError as error:
                doubts = (str(error),)
        elif poor and len(self.modes()) < 2:
            return self._ensembles.sample(draws, chains=chains, seed=seed)
        thin = min(MAX_THINNING, math.ceil(0.5 / (share + 1e-9)))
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
        return Draws(np.array(kept), reasons=doubts)

    def _tempered(self, draws: int, chains: int, rng: np.random.Generator) -> Draws:
        """Each chain is an independent run of sequential Monte Carlo, so R-hat shows where runs differ."""

        def log_likelihood(points: np.ndarray) -> np.ndarray:
            return self.log_density(points) - log_prior(points)

        model = Standardised(self.dimension, log_likelihood)
        schedule, found = pilot(model, PILOT_SIZE, 2.5 * MIN_BUDGET, rng)
        known = np.vstack([found.points[:1], *(mode.typical[:16] for mode in notable(self.modes())[:64])])
        survey = Survey(found, schedule.kernels[-1]).including(
            Particles(known, log_likelihood(known)), model, rng
        )
        # Jumps within the survey's mixture reach the modes that tempering passes by.
        starts = follow(model, schedule, chains, draws, rng)[1]
        moving = Moving(starts, log_likelihood, POSTERIOR, survey.mixture)
        memory = tune(moving, survey.kernel.odds, 0.01, 200, rng)[1]
        return Draws(moving.points.reshape(chains, draws, -1), reasons=(UNCOVERED,) * (memory > 0.1))

    @cached_property
    def _cover(self) -> Cover:
        rng = np.random.default_rng(derive_seed(self._seed, "proposal"))
        if self.normal_prior:
            return covering(self, rng)
        return Cover(*adapted(self.log_density, first_proposal(self), rng))

    @cached_property
    def _modes(self) -> list[Mode]:
        rng = np.random.default_rng(derive_seed(self._seed, "modes"))
        if not self.dimension:
            return []
        if self._starts is not None:
            return modes_from(self, self._starts, rng).modes
        prior = Proposal((Ellipse.of(np.zeros(self.dimension), np.ones(self.dimension)),), np.ones(1), 12.0)
        return explore(self, lambda count, rng: prior.scramble(max(count, POOL), rng), None, rng).modes

    @cached_property
    def _ensembles(self) -> Chains:
        from cogeval.evidence.ensemble import Ensembles

        return Ensembles(self, next(iter(self.modes()), None))
