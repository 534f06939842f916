"""A program's prior as a distribution: its density and its draws, on the parameters' own scales."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from cogeval.core.errors import InputError
from cogeval.evidence.problem import Standardised
from cogeval.stan.audit.constraints import Constraints, dispersed
from cogeval.stan.audit.parameters import Bounds
from cogeval.stan.audit.sampling import Sampler, normal_scores
from cogeval.stan.audit.shares import PENALTY
from cogeval.stan.audit.symbols import Batch, Node, Value

_RARE = math.log(0.02)  # a share that is better reached by tempering than by rejection
_POOL = 8  # weighted draws for each that is kept


@dataclass(frozen=True, eq=False)
class ProgramPrior:
    """Rows of values are in the order of Stan's output."""

    entries: list[Node]
    density: Value  # normalised, but for the constraints
    jacobian: Value  # what `jacobian +=` adds, which Stan leaves out on the parameters' own scales
    bounds: Bounds
    sampler: Sampler
    explorer: Sampler  # the proposal for mode search and SMC: within any bounds that the observations set
    constraints: Constraints
    log_share: float  # that the constraints leave

    def rows(self, batch: Batch, count: int) -> np.ndarray:
        return np.broadcast_to(batch.stack(self.entries), (count, len(self.entries)))

    @np.errstate(all="ignore")
    def log_density(self, values: np.ndarray) -> np.ndarray:
        batch = Batch(dict(zip(self.entries, values.T, strict=True)))
        outside = self.constraints.prior.depth(batch) > 0
        for unit, (lower, upper) in self.bounds.items():
            if not unit.constraint:
                outside = (
                    outside | (batch(unit.entries) < batch(lower)) | (batch(unit.entries) > batch(upper))
                )
        return np.where(outside, -math.inf, batch(self.density) - self.log_share) + np.zeros(len(values))

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Independent where every distribution can be inverted; otherwise resampled by their weights."""
        if guessed := [unit.name for step in self.sampler.steps if not step.is_known for unit in step.units]:
            raise InputError(
                f"The prior on `{guessed[0]}` is improper or was not understood, so it has no draws."
            )
        if self.log_share < _RARE:
            allowed = self._allowed(self.sampler, int(rng.integers(2**31)))
            return self.rows(self.sampler.draw(rng.choice(allowed, count)), count)
        exact = all(step.density is None for step in self.sampler.steps)
        size = math.ceil((count + 50) * (1 if exact else _POOL) * math.exp(-2 * self.log_share))
        batch = self.sampler.draw(rng.standard_normal((size, self.sampler.size)))
        weights = np.where(self.constraints.prior.depth(batch) > 0, -math.inf, self.sampler.log_weight(batch))
        chances = special.softmax(np.broadcast_to(weights, size))
        repeats = not exact or int(np.count_nonzero(chances)) < count
        return self.rows(batch, size)[rng.choice(size, count, replace=repeats, p=chances)]

    def dispersed_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Points all over the prior and its tails, from which to look for modes."""
        scores = dispersed(normal_scores(count, self.explorer.size, rng))
        if self.log_share < _RARE:
            scores[: count // 2] = rng.choice(self._inside, count // 2)
        return self.rows(self.explorer.draw(scores), count)

    def penalty(self, batch: Batch) -> Value:
        """Negative within rare constraints, so that tempering finds the way out of them."""
        return -PENALTY * self.constraints.prior.depth(batch) if self.log_share < _RARE else 0.0

    @cached_property
    def _inside(self) -> np.ndarray:
        return self._allowed(self.explorer, 0)

    def _allowed(self, sampler: Sampler, seed: int) -> np.ndarray:
        from cogeval.evidence.smc import particles

        def log_weight(scores: np.ndarray) -> np.ndarray:
            batch = sampler.draw(scores)
            return self.penalty(batch) + sampler.log_weight(batch)

        found = particles(Standardised(sampler.size, log_weight), seed)
        if not len(found):
            raise InputError(
                f"No values of {self.constraints.prior.names} were found that the program allows."
            )
        return found
