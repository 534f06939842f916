"""A Stan program as a prior and a likelihood, each in batches of the parameters' own values."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from cogeval.core.errors import InputError
from cogeval.evidence.problem import Estimate, NotApplicableError, Standardised
from cogeval.reading.stan_data import naming
from cogeval.stan.audit import Audit, ProgramPrior, audit
from cogeval.stan.audit.sentences import other_parameters
from cogeval.stan.audit.symbols import Batch
from cogeval.stan.density import DensityServer, Operation, serve
from cogeval.stan.posterior import StanPosterior
from cogeval.stan.rejections import unexplained

ROUGH = 0.1  # the error of a prior's log mass that will do for its draws
# An audit lasts as long as its source, however many people there are. It cannot be pickled with it.
_AUDITS = WeakKeyDictionary["Source", Audit]()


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
    person: str = ""  # whose data they are, if there are several people's
    is_lenient: bool = False

    @property
    def audit(self) -> Audit:
        if self not in _AUDITS:
            with naming(self.person):
                _AUDITS[self] = audit(
                    self.path,
                    self.data,
                    improper=self.improper,
                    prior_data=None if self.is_lenient else self.prior_data,
                    tolerance=self.tolerance,
                    seed=self.seed,
                    lenient=self.is_lenient,
                )
        return _AUDITS[self]

    def marginal(self, columns: Iterable[int]) -> ProgramPrior | None:
        """The prior of these columns of the parameters, if it can be drawn from."""
        found = self.audit
        return found.prior.marginal(list(columns)) if found.prior and not found.log_mass.reasons else None

    def lenient(self) -> "Source":
        """For work that needs no marginal likelihood, and so no proper prior."""
        return replace(self, tolerance=ROUGH, is_lenient=True)

    def alone(self) -> "Source":
        """With the likelihood off."""
        assert self.prior_data is not None
        return replace(self, digest=f"{self.digest} alone", data=self.prior_data)

    @contextmanager
    def served(self) -> Iterator[DensityServer]:
        with naming(self.person), serve(self.path, self.data, self.seed) as server:
            yield server

    @contextmanager
    def posterior(self, kind: type[StanPosterior] = StanPosterior, **options: Any) -> Iterator[StanPosterior]:
        if prior := self.audit.prior:
            rejects = bool(prior.constraints.prior.causes or prior.constraints.observed.causes)
            options |= {"prior_draws": prior.dispersed_draws, "is_constrained": rejects}
        with naming(self.person), kind(self.path, self.data, seed=self.seed, **options) as posterior:
            yield posterior

    def check(self) -> Estimate:
        """Nothing, with an error or a doubt for what the compiled program shows and the reading did not."""
        if self.prior_data is None and not (self.audit.prior and self.audit.prior.entries):
            return Estimate(0.0)
        with ExitStack() as stack:
            server, alone = stack.enter_context(self.served()), None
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
        with self.served() as server:
            yield Factors(self.audit.prior, self.audit.log_mass.value, server)

    @contextmanager
    def standardised(self) -> Iterator[Standardised]:
        with self.factors() as factors:
            yield Standardised(factors.prior.explorer.size, factors.log_weight)


def _check_same_parameters(*servers: DensityServer) -> None:
    first, second = ([name.partition(".")[0] for name in server.parameters] for server in servers)
    for name in dict.fromkeys(first + second):
        if first.count(name) != second.count(name):
            raise InputError(other_parameters(name, first.count(name), second.count(name)))


class Factors:
    """The prior integrates to 1, and its mean likelihood is the marginal likelihood. Columns are `names`."""

    def __init__(self, prior: ProgramPrior, log_mass: float, server: DensityServer) -> None:
        self.prior, self._log_mass, self._server = prior, log_mass, server
        self.names = server.parameters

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
