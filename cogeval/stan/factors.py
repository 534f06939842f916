"""A Stan program as a prior and a likelihood, each in batches of the parameters' own values."""

import functools
import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cogeval.core.errors import InputError
from cogeval.evidence.problem import Estimate, NotApplicableError, Standardised
from cogeval.stan.audit import Audit, ProgramPrior, audit
from cogeval.stan.audit.sentences import other_parameters
from cogeval.stan.audit.symbols import Batch
from cogeval.stan.density import DensityServer, Operation, serve
from cogeval.stan.rejections import unexplained


@dataclass(frozen=True)
class Source:
    """A program with its data. It can be pickled, and is read again wherever it is needed."""

    path: Path
    digest: str  # of the program and all data
    improper: tuple[str, ...]
    tolerance: float
    seed: int
    data: Mapping[str, Any] = field(compare=False)
    prior_data: Mapping[str, Any] | None = field(default=None, compare=False)  # all, with the likelihood off

    @property
    def audit(self) -> Audit:
        return _audit(self)

    def dispersed_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        assert self.audit.prior is not None
        return self.audit.prior.dispersed_draws(count, rng)

    def check(self) -> Estimate:
        """Nothing, with an error or a doubt for what the compiled program shows and the reading did not."""
        with ExitStack() as stack:
            server, alone = stack.enter_context(serve(self.path, self.data, self.seed)), None
            if self.prior_data is not None:
                alone = stack.enter_context(serve(self.path, self.prior_data, self.seed))
                _check_same_parameters(server, alone)
            if self.audit.log_mass.reasons or not self.audit.prior or not server.dimension:
                return Estimate(0.0)
            return unexplained(server, alone, self.audit.prior, self.seed)

    @contextmanager
    def factors(self) -> Iterator["Factors"]:
        if self.audit.prior is None or self.improper:
            raise NotApplicableError(
                "This needs draws from the prior, which is improper or could not be read."
            )
        with serve(self.path, self.data, self.seed) as server:
            yield Factors(self.audit.prior, self.audit.log_mass.value, server)

    @contextmanager
    def standardised(self) -> Iterator[Standardised]:
        with self.factors() as factors:
            yield Standardised(factors.prior.explorer.size, factors.log_weight)


@functools.lru_cache(maxsize=8)
def _audit(source: Source) -> Audit:
    options = {name: getattr(source, name) for name in ("improper", "prior_data", "tolerance", "seed")}
    return audit(source.path, source.data, **options)


def _check_same_parameters(*servers: DensityServer) -> None:
    first, second = (
        [name.partition(".")[0] for name in server.names[: server.width(Operation.PARAMETERS)]]
        for server in servers
    )
    for name in dict.fromkeys(first + second):
        if first.count(name) != second.count(name):
            raise InputError(other_parameters(name, first.count(name), second.count(name)))


class Factors:
    """The prior integrates to 1, and its mean likelihood is the marginal likelihood. Columns are `names`."""

    def __init__(self, prior: ProgramPrior, log_mass: float, server: DensityServer) -> None:
        self.prior, self._log_mass, self._server = prior, log_mass, server
        self.names = server.names[: server.width(Operation.PARAMETERS)]

    def prior_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.prior.draws(count, rng)

    def log_prior(self, values: np.ndarray) -> np.ndarray:
        return self.prior.log_density(values)

    @np.errstate(invalid="ignore")
    def log_likelihood(self, values: np.ndarray) -> np.ndarray:
        """With all constants; -inf where the prior has no density, since Stan gives only the product."""
        batch = Batch(dict(zip(self.prior.entries, values.T, strict=True)))
        joint, prior = self._joint(values, batch) - self._log_mass, self.log_prior(values)
        return np.where(np.isinf(joint) | np.isinf(prior), -math.inf, joint - prior)

    @np.errstate(invalid="ignore")
    def log_weight(self, scores: np.ndarray) -> np.ndarray:
        """The program's density over that of the draws which the standard normal `scores` give."""
        batch = self.prior.explorer.draw(scores)
        penalty = self.prior.penalty(batch)
        weights = self._joint(self.prior.rows(batch, len(scores)), batch) - self.prior.explorer.log_density(
            batch
        )
        return np.where(penalty < 0, penalty, np.where(np.isfinite(weights), weights, -math.inf))

    def _joint(self, values: np.ndarray, batch: Batch) -> np.ndarray:
        joint = self._server.call(Operation.CONSTRAINED, values)[:, 0] + batch(self.prior.jacobian)
        return np.where(np.isfinite(joint), joint, -math.inf)
