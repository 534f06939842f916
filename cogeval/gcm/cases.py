"""A GCM on category data: Stan's density for the samplers, and NumPy's to check it."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy.special import xlogy

from cogeval.core.errors import InputError
from cogeval.core.paths import shipped
from cogeval.evidence.grid import check_dimension
from cogeval.evidence.observations import Observations
from cogeval.evidence.problem import Estimate, Normalisation, NotApplicableError, Problem, Standardised
from cogeval.evidence.quadrature import grid_around_modes
from cogeval.gcm.arguments import Arguments, OptimalAttention
from cogeval.gcm.data import CategoryData, Sample
from cogeval.gcm.likelihood import Space
from cogeval.gcm.parts import GCMPart, split
from cogeval.gcm.predictive import FittedCounts
from cogeval.gcm.stan_data import stan_data
from cogeval.models.cases import PartCase, Prior
from cogeval.models.interface import Applied, Case, Fitted, Labels, Likelihood, Nesting
from cogeval.models.parts import Values
from cogeval.models.population import Joint
from cogeval.models.priors import alternatives
from cogeval.models.target import Responses, Target

NEGLIGIBLE = 25  # log units below the rest of the marginal likelihood


@dataclass(frozen=True, eq=False)
class Counts(Responses):
    sample: Sample
    space: Space

    @property
    def labels(self) -> Labels:
        return self.sample.labels

    @property
    def observations(self) -> Observations:
        return self.sample.observations

    @property
    def n_trials(self) -> int:
        return int(self.sample.counts.sum())

    @cached_property
    def pooled(self) -> np.ndarray:
        return self.sample.counts.sum(axis=0)

    def people(self) -> list[Self]:
        return [replace(self, sample=person) for person in self.sample.people()]

    def log_likelihood(self, values: Values) -> np.ndarray:
        return self.space.log_likelihood(values, self.pooled) + self.sample.log_coefficients.sum()


@dataclass(frozen=True, eq=False)
class CountCase(PartCase):
    responses: Counts
    model: Arguments

    @property
    def units(self) -> tuple[str, ...]:
        return "trial", "stimulus"

    @property
    def n_parameters(self) -> int:
        """A prototype model depends only on c times gamma, and one dimension leaves r no role."""
        lone, found = len(self.responses.sample.design.dimensions) == 1, []
        for part in self.prior.parts:
            c, gamma, r = (part.blocks[name].size for name in ("c", "gamma", "r"))
            found.append(part.size - c * gamma * self.model.prototype - r * lone)
        return max(found)

    def problem(self, target: Target, constant: Estimate) -> Problem:
        return Problem(
            model=self.name,
            labels=self.labels,
            observations=self.responses.observations,
            posterior=partial(_posterior, target, self.responses.sample),
            constant=constant,
            normalisation=Normalisation.CONSTRUCTED,
            grid=partial(_grid, target, constant),
            standardised=partial(_standardised, target),
        )

    def worthwhile(self, targets: list[tuple[Target, Estimate]]) -> list[tuple[Target, Estimate]]:
        """Where the data rule guessing out, its plateau is not worth a sampler's time."""
        (first, constant), guessing = targets[0], [cast(GCMPart, x.part).guessing for x, _ in targets]
        if self.prior.hierarchical or not any(guessing) or not (modes := first.searched.modes()):
            return targets
        chosen, coefficients = self.responses.pooled.sum(axis=0), self.responses.sample.log_coefficients.sum()
        best_guessing = xlogy(chosen, chosen / max(chosen.sum(), 1)).sum() + coefficients
        if best_guessing > modes[0].log_mass + constant.value - NEGLIGIBLE:
            return targets
        return targets[:1] + [
            pair for pair, guesses in zip(targets[1:], guessing[1:], strict=True) if not guesses
        ]

    def quickest(self, part: int) -> str | None:
        return (
            "grid"
            if not self.prior.hierarchical and cast(GCMPart, self.targets[part][0].part).suits_grid
            else None
        )

    def fitted(self, owner: int, values: pd.DataFrame) -> Fitted:
        own = cast(Counts, self.members[owner])
        return FittedCounts(own.sample.design, self.model.prototype, own.pooled, values)

    def likelihoods(self) -> AbstractContextManager[Sequence[Likelihood]]:
        if any(isinstance(prior, OptimalAttention) for _, prior in alternatives(self.model.attention)):
            raise InputError(
                'Optimal attention is a prior, which maximum likelihood would ignore; use method="bayes".'
            )
        whole = split(self.model, self.responses.sample.design)  # a plateau would close an open interval
        return nullcontext([Target(part, self.responses) for part in whole])

    def nesting(self, simpler: Case) -> Nesting | None:
        alike = isinstance(simpler, CountCase) and simpler.model.prototype == self.model.prototype
        return self.nested_priors(cast(CountCase, simpler)) if alike else None


def applied(model: Arguments, data: CategoryData, name: str, seed: int) -> Applied:
    cases = []
    for condition in data.samples:
        where, hierarchical = ", ".join(condition.labels.values()), model.people == "hierarchical"
        if not condition.counts.any():
            raise InputError(
                f"There are no responses in {where}. Give counts n_A, n_B, ... or a column response."
            )
        if hierarchical and len(condition.participants) < 2:
            raise InputError(
                f"A hierarchical model needs two or more people in a column participant of {where}."
            )
        own = condition.people() if model.people == "separate" else [condition]
        parts = split(model, condition.design, max(int(sample.counts.sum()) for sample in own))
        prior = Prior(parts, hierarchical, tolerance=0.003 if len(own) == 1 else 0.006)
        cases += [CountCase(name, prior, Counts(sample, parts[0].space), seed, model) for sample in own]
    tables = {name: data.frames()[name] for name in ("stimuli", "responses")}
    return Applied(model, name, cases, data.run["inputs"], data.run.get("notes", ()), tables)


def _posterior(target: Target, sample: Sample) -> Any:
    from cogeval.stan.posterior import StanPosterior

    return StanPosterior(shipped("stan") / "gcm.stan", stan_data(target, sample), starts=target.chain_starts)


def _grid(target: Target, constant: Estimate) -> Estimate:
    check_dimension(target.size)
    return grid_around_modes(target.searched) + constant


@contextmanager
def _standardised(target: Target) -> Iterator[Standardised]:
    if isinstance(target, Joint):
        raise NotApplicableError("A hierarchical GCM has too many parameters to be sampled from its prior.")
    yield Standardised(target.size, target.standardised)
