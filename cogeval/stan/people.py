"""Several people under one program: the prior that they share, and the likelihood of each.

Both are functions of Stan's unconstrained points (n x dimension). Stan gives only their product, so the prior
is taken from the reading of the program, or else from the program with its likelihood off.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from cogeval.core.errors import InputError
from cogeval.evidence.search import box_points
from cogeval.stan.audit.sentences import listing
from cogeval.stan.audit.symbols import Batch
from cogeval.stan.density import DensityServer, Operation, serve_all
from cogeval.stan.factors import Source

PROBES = 64  # points at which people's priors are compared
LOWEST = -1e9  # a log prior below it takes the likelihood's digits with it when it is subtracted


@contextmanager
def serve_people(sources: Sequence[Source]) -> Iterator["People"]:
    """Refused unless the prior can be separated from the likelihood, and is the same for all."""
    first = sources[0]
    for source in sources:
        found = source.audit
        if source.prior_data is not None:
            _ = replace(source, is_lenient=False).audit  # refuses a switch that changes the prior
        elif found.prior is None or found.log_mass.reasons:
            why = " ".join(found.log_mass.reasons)
            raise InputError(f"The prior of {first.path.name} cannot be separated from its likelihood. {why}")
    with ExitStack() as stack:
        servers = stack.enter_context(serve_all(first.path, {x.person: x.data for x in sources}, first.seed))
        switched = {x.person: x.prior_data for x in sources if x.prior_data is not None}
        alone = stack.enter_context(serve_all(first.path, switched, first.seed)) if switched else []
        yield People(sources, servers, alone)


class People:
    """With `prior_data` the prior is as it is written, and otherwise normalised unless it is improper."""

    def __init__(
        self, sources: Sequence[Source], servers: Sequence[DensityServer], alone: Sequence[DensityServer]
    ) -> None:
        self.sources, self.servers, self._alone = sources, servers, alone
        self.names, self.dimension = servers[0].parameters, servers[0].dimension
        self.prior = sources[0].audit.prior
        points = self.dispersed(PROBES, np.random.default_rng(0))
        self._offsets = [self._offset(k, points) for k in range(len(sources))]

    def constrain(self, points: np.ndarray) -> np.ndarray:
        """The parameters' own values, in the order of `names`."""
        return self.servers[0].call(Operation.PARAMETERS, points)

    def unconstrain(self, values: np.ndarray) -> np.ndarray:
        return self.servers[0].call(Operation.UNCONSTRAIN, values)

    @np.errstate(invalid="ignore")
    def log_likelihoods(self, points: np.ndarray, people: Sequence[int] | None = None) -> np.ndarray:
        """People x points, with all constants; -inf where the prior has no density."""
        people = range(len(self.servers)) if people is None else people
        joint = [self.servers[k].call(Operation.UNADJUSTED, points)[:, 0] - self._offsets[k] for k in people]
        prior = self._written(0, points)
        return _or_zero(
            np.reshape(joint, (len(people), len(points))) - np.where(prior > LOWEST, prior, np.nan)
        )

    def is_remote(self, points: np.ndarray) -> np.ndarray:
        """Whether each is near where the prior is too small to be taken from the product."""
        return self._written(0, points) < LOWEST / 2

    @np.errstate(invalid="ignore")
    def log_prior(self, points: np.ndarray) -> np.ndarray:
        """With the Jacobian. Stan shows that only beside a likelihood, so it is -inf where nobody has one."""
        jacobian = np.full(len(points), np.nan)
        for server in self._alone[:1] or self.servers:
            if not len(rows := np.flatnonzero(~np.isfinite(jacobian))):
                break
            both = [server.call(x, points[rows])[:, 0] for x in (Operation.DENSITY, Operation.UNADJUSTED)]
            jacobian[rows] = both[0] - both[1]
        return _or_zero(self._written(0, points) + jacobian)

    def prior_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if (prior := self.sources[0].marginal(range(len(self.names)))) is None:
            raise InputError("The prior is improper or was not understood, so it has no draws.")
        return self.unconstrain(prior.draws(count, rng))

    def dispersed(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """About so many points to start a search from, also for a prior without draws."""
        if self.prior is None or not self.dimension:
            return box_points(count, self.dimension, rng) if self.dimension else np.empty((count, 0))
        points = self.unconstrain(self.prior.dispersed_draws(count, rng))
        return points[np.isfinite(points).all(axis=1)]

    @np.errstate(all="ignore")
    def _written(self, person: int, points: np.ndarray) -> np.ndarray:
        """The prior's part of the density without the Jacobian, up to a constant."""
        if self._alone:
            return self._alone[person].call(Operation.UNADJUSTED, points)[:, 0]
        prior, values = self.sources[person].audit.prior, self.constrain(points)
        assert prior is not None
        return prior.log_density(values) - Batch(dict(zip(prior.entries, values.T, strict=True)))(
            prior.jacobian
        )

    @np.errstate(invalid="ignore")
    def _offset(self, person: int, points: np.ndarray) -> float:
        """That constant in this person's density, once it is clear that the prior is the first person's."""
        first, own, server = self.sources[0], self.sources[person], self.servers[person]
        mass = 0.0 if self._alone else own.audit.log_mass.value
        if not person:
            return mass

        def refuse(what: str, remedy: str) -> InputError:
            return InputError(
                f"Participants {first.person} and {own.person} cannot share parameters, as {what}. {remedy},"
                ' or use people="separate".'
            )

        def variables(names: Iterable[str]) -> str:
            return listing(sorted(name.partition(".")[0] for name in names))

        if odd := set(server.parameters) ^ set(self.names):
            raise refuse(f"the size of {variables(odd)} differs between them", "Give all one size")
        same = np.isclose(server.call(Operation.PARAMETERS, points), self.constrain(points), 1e-12, 0, True)
        if odd := {name for name, alike in zip(self.names, same.all(axis=0), strict=True) if not alike}:
            raise refuse(f"the bounds of {variables(odd)} differ between them", "Give all the same bounds")
        if made := own.audit.from_observations:
            raise refuse(f"the prior on {variables(made)} is made from the observations", "State a fixed one")
        ours, theirs = (_or_zero(self._written(k, points)) for k in (0, person))
        usable = ours > LOWEST
        gaps = (theirs - ours)[usable]
        gap = float(np.median(gaps)) if len(gaps) else math.nan
        alike = (
            np.allclose(theirs[usable], ours[usable] + gap, 1e-12, 1e-8) and (theirs[~usable] <= LOWEST).all()
        )
        if not (alike and math.isfinite(gap)) or own.audit.unshared != first.audit.unshared:
            raise refuse("their priors differ", "Give all the same data for the prior")
        return mass + gap


def _or_zero(logs: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(logs), logs, -np.inf)
