"""A program's likelihood without its prior, to be maximised."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from cogeval.core.errors import InputError
from cogeval.models.interface import Bounds, Likelihood
from cogeval.models.stan.columns import columns_of, free_columns
from cogeval.stan.audit.sentences import listing
from cogeval.stan.factors import Source
from cogeval.stan.people import People, serve_people

MAX_PARAMETERS = 30  # each has a profile of its own, in which all the others are maximised


class StanLikelihood(Likelihood):
    def __init__(self, people: People) -> None:
        assert people.prior is not None
        self._people, self._columns, ranges = people, columns_of(people.names), people.prior.ranges()
        self._bounds = {self._columns[k]: ranges[k] for k in free_columns(people.servers[0])}
        self._tops = {False: -np.inf, True: -np.inf}  # the highest so far, by whether the point is remote

    @property
    def size(self) -> int:
        return self._people.dimension

    @property
    def bounds(self) -> Bounds:
        return self._bounds

    def log_likelihood(self, points: np.ndarray) -> np.ndarray:
        heights = self._people.log_likelihoods(points).sum(axis=0)
        if len(rows := np.flatnonzero(heights > self._tops[False])):
            remote = self._people.is_remote(points[rows])
            self._tops = {k: heights[rows][remote == k].max(initial=top) for k, top in self._tops.items()}
        return heights

    def rises_out_of_reach(self) -> bool:
        """Whether the search was stopped by the prior, which must have no say in the maximum."""
        return self._tops[True] > self._tops[False] + 0.01

    def named(self, points: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self._columns, self._people.constrain(points).T, strict=True))

    def starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._people.dispersed(2 * count + 64, rng)[:count]  # the later ones lie in the tails


def log_likelihood_at(sources: Sequence[Source], points: np.ndarray) -> np.ndarray | None:
    """Of all the people; None if it cannot be told from the prior."""
    try:
        with serve_people(sources) as people:
            return people.log_likelihoods(points).sum(axis=0)
    except InputError:
        return None


@contextmanager
def likelihoods(sources: Sequence[Source]) -> Iterator[list[Likelihood]]:
    remedy, name = 'Use method="bayes".', sources[0].path.name
    with serve_people(sources) as people:
        if people.dimension > MAX_PARAMETERS:
            raise InputError(
                f"Maximum likelihood is for up to {MAX_PARAMETERS} parameters, and {name} has"
                f" {people.dimension}. {remedy}"
            )
        if people.prior is None or sources[0].audit.log_mass.reasons:
            raise InputError(f"It cannot be told whether the priors of {name} have free parameters. {remedy}")
        if hyperparameters := people.prior.hyperparameters():
            raise InputError(
                f"The priors of {name} depend on {listing(hyperparameters)}, so its likelihood is an integral"
                f" over the other parameters, which maximising them would not give. {remedy}"
            )
        yield [likelihood := StanLikelihood(people)]
        if likelihood.rises_out_of_reach():
            raise InputError(
                f"The likelihood of {name} is highest so far out in a prior's tail that the two cannot be"
                " separated. Widen the prior; to fix a parameter, make it data."
            )
