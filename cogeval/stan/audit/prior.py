"""A program's prior as a distribution: its density and its draws, on the parameters' own scales."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from cogeval.core.errors import InputError
from cogeval.evidence.problem import Standardised
from cogeval.stan.audit.constraints import Constraints, dispersed
from cogeval.stan.audit.parameters import Bounds
from cogeval.stan.audit.sampling import Sampler, normal_scores
from cogeval.stan.audit.shares import PENALTY
from cogeval.stan.audit.symbols import Batch, Node, Unit, Value, entry, units

_RARE = math.log(0.02)  # a share that is better reached by tempering than by rejection
_POOL = 8  # weighted draws for each that is kept
_SIGNED = ("UnitVector", "Correlation", "CholeskyCorr")


@dataclass(frozen=True, eq=False)
class ProgramPrior:
    """Rows of values are in the order of Stan's output."""

    entries: list[Node]
    density: Value  # normalised, but for the constraints
    jacobian: Value  # what `jacobian +=` adds, which Stan leaves out on the parameters' own scales
    bounds: Bounds
    declared: Bounds  # with those that only say where the likelihood ends
    sampler: Sampler
    explorer: Sampler  # the proposal for mode search and SMC: within any bounds that the observations set
    constraints: Constraints
    log_share: float  # that the constraints leave
    improper: frozenset[Unit]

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

    def marginal(self, columns: list[int]) -> "ProgramPrior | None":
        """For draws of these columns alone; None if they rest on a prior that is improper or not known."""
        entries = [self.entries[k] for k in columns]
        own = self.sampler.ancestry([*units(*entries), *self.constraints.prior.units])
        # A prior that is not normalised may change the marginals of those that it depends on.
        unknown = {unit for step in self.sampler.ancestry(self.improper).steps for unit in step.units}
        is_known = all(step.is_known and unknown.isdisjoint(step.units) for step in own.steps)
        return replace(self, entries=entries, sampler=own) if is_known else None

    def ranges(self) -> list[tuple[float, float]]:
        """What each column cannot leave, whatever the others are."""

        def limit(leaf: Node, side: int) -> float:
            unit, open_end = leaf.args[0], (-math.inf, math.inf)[side]
            if unit.constraint == "Simplex":
                return float(side)
            if unit.constraint:
                return 2.0 * side - 1 if unit.constraint in _SIGNED else open_end
            if type(bound := self.declared[unit][side]) is not Node:
                return float(bound)
            return limit(bound, side) if bound.function is entry else open_end

        return [(limit(leaf, 0), limit(leaf, 1)) for leaf in self.entries]

    def hyperparameters(self) -> list[str]:
        """The parameters on which other parameters' priors depend, other than through a bound."""
        parents = (
            x.parents - units(*(b for u in x.units for b in self.bounds[u])) for x in self.sampler.steps
        )
        return sorted({unit.name for own in parents for unit in own})

    def ties(self) -> list[list[int]]:
        """Sets of columns that are not independent of one another."""
        columns = defaultdict(list)
        for k, leaf in enumerate(self.entries):
            columns[leaf.args[0]].append(k)
        groups = [self.constraints.prior.units, *([*x.units, *x.parents] for x in self.sampler.steps)]
        return [[k for unit in group for k in columns[unit]] for group in groups]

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
