"""One set of parameters for several people. CmdStan takes one data set, so NUTS cannot sample this."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np

from cogeval.core.seeds import derive_seed
from cogeval.evidence.numerical import Numerical
from cogeval.evidence.problem import Draws, Estimate, Mode, Standardised
from cogeval.evidence.search import Landscape, explore
from cogeval.stan.density import Operation
from cogeval.stan.factors import Source
from cogeval.stan.people import People, serve_people
from cogeval.stan.posterior import rounding, swaps_of


class PooledPosterior(Numerical):
    """The first person's density as it is written, times the likelihoods of the others."""

    def __init__(self, people: People, seed: int) -> None:
        super().__init__(self._log_density, people.dimension, seed=seed)
        self._people, self._first, self.normal_prior = people, people.servers[0], False

    def modes(self) -> list[Mode]:
        return self._landscape.modes

    def symmetries(self) -> list[np.ndarray]:
        return self._landscape.symmetries

    def rounding(self, points: np.ndarray) -> tuple[str, ...]:
        return rounding(self._first, points)

    def sample(self, draws: int, *, chains: int, seed: int) -> Draws:
        found = super().sample(draws, chains=chains, seed=seed)
        return replace(found, reasons=found.reasons + self.rounding(found.points))

    def _log_density(self, points: np.ndarray) -> np.ndarray:
        return _with_others(self._people, points, self._first.call(Operation.DENSITY, points)[:, 0])

    @cached_property
    def _landscape(self) -> Landscape:
        rng = np.random.default_rng(derive_seed(self._seed, "modes"))
        return explore(self, self._people.dispersed, swaps_of(self._first), rng)


def _with_others(people: People, points: np.ndarray, first: np.ndarray) -> np.ndarray:
    total, rows = np.full(len(points), -np.inf), np.isfinite(first)
    total[rows] = first[rows] + people.log_likelihoods(points[rows], range(1, len(people.servers))).sum(
        axis=0
    )
    return total


@contextmanager
def pooled_posterior(sources: Sequence[Source]) -> Iterator[PooledPosterior]:
    with serve_people(sources) as people:
        yield PooledPosterior(people, sources[0].seed)


@contextmanager
def pooled_standardised(sources: Sequence[Source]) -> Iterator[Standardised]:
    with sources[0].factors() as first, serve_people(sources) as people:

        def log_weight(scores: np.ndarray) -> np.ndarray:
            batch, own = first.prior.explorer.draw(scores), first.log_weight(scores)
            total = _with_others(people, people.unconstrain(first.prior.rows(batch, len(scores))), own)
            return np.where(first.prior.penalty(batch) < 0, own, total)

        yield Standardised(first.prior.explorer.size, log_weight)


def pooled_check(sources: Sequence[Source]) -> Estimate:
    """The prior counts once, so the worst that any person's data show of it counts once too."""
    return max((source.check() for source in sources), key=lambda found: (bool(found.reasons), found.error))
