"""A GCM on category data, as the problems that estimators of a marginal likelihood take."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from cogeval.core.errors import InputError
from cogeval.core.paths import shipped
from cogeval.core.seeds import derive_seed
from cogeval.evidence.grid import check_dimension, integrate
from cogeval.evidence.problem import Estimate, NotApplicableError, Problem, Standardised
from cogeval.gcm.data import CategoryData, Sample
from cogeval.gcm.model import GCM
from cogeval.gcm.parts import split
from cogeval.gcm.peaks import integrate_around
from cogeval.gcm.reading import as_categories
from cogeval.gcm.stan_data import stan_data
from cogeval.gcm.target import Target

NEGLIGIBLE = 25  # log units below the rest of the marginal likelihood


@dataclass(frozen=True, eq=False)
class Case:
    """A model on what it is fitted to at once: a person, or a condition."""

    name: str
    sample: Sample
    targets: tuple[Target, ...]
    constants: tuple[Estimate, ...]  # each part's log weight, less the log mass of its priors

    def problems(self) -> list[Problem]:
        """One for each part."""
        labels, digest, program = self.sample.labels, self.sample.hash, shipped("stan") / "gcm.stan"
        return [
            Problem(
                model=self.name,
                labels=labels,
                data_hash=digest,
                posterior=partial(_posterior, program, target),
                constant=constant,
                checked_by="by construction",
                grid=partial(_grid, target, constant),
                standardised=partial(_standardised, target),
            )
            for target, constant in zip(self.targets, self.constants, strict=True)
        ]


def problems(model: GCM, data: Any, name: str, seed: int) -> list[Problem]:
    """One for each case, holding its other parts."""
    parts = (case.problems() for case in cases(model, as_categories(data), name, seed))
    return [replace(first, others=tuple(others)) for first, *others in parts]


def samples(model: GCM, data: CategoryData) -> Iterator[tuple[Sample, list[Sample]]]:
    """Each condition, with what the model is fitted to in it."""
    for condition in data.samples:
        where = ", ".join(condition.labels.values())
        if not condition.counts.any():
            raise InputError(
                f"There are no responses in {where}. Give counts n_A, n_B, ... or a column response."
            )
        if model.people == "hierarchical" and len(condition.participants) < 2:
            raise InputError(
                f"A hierarchical model needs two or more people in a column participant of {where}."
            )
        yield condition, condition.people() if model.people == "separate" else [condition]


def most_trials(samples: list[Sample]) -> int:
    return max(int(sample.counts.sum()) for sample in samples)


def cases(model: GCM, data: CategoryData, name: str, seed: int) -> Iterator[Case]:
    for condition, own in samples(model, data):
        parts = split(model, condition.design, most_trials(own))
        for sample in own:
            # A constant of each person's own, so that errors are independent and add up as they are said to.
            rng = np.random.default_rng(derive_seed(seed, "constant", name, *sample.place))
            tolerance = 0.003 if len(own) == 1 else 0.006
            found = []
            for part in parts:
                masses = (block.log_mass(rng, tolerance) for block in part.blocks.values())
                constant = Estimate(part.log_weight) - sum(masses, Estimate(0.0))
                found.append((Target(part, sample, model.people == "hierarchical"), constant))
            yield Case(name, sample, *map(tuple, zip(*_without_idle_plateaus(found), strict=True)))


def _without_idle_plateaus(found: list[tuple[Target, Estimate]]) -> list[tuple[Target, Estimate]]:
    """Where the data rule guessing out, its plateau is not worth a sampler's time."""
    first, constant = found[0]
    if first.hierarchical or not any(target.part.guessing for target, _ in found):
        return found
    least = first.modes[0].log_mass + constant.value - NEGLIGIBLE
    return found[:1] + [
        pair for pair in found[1:] if not pair[0].part.guessing or first.best_guessing() > least
    ]


def _posterior(program: Path, target: Target) -> Any:
    from cogeval.stan.posterior import StanPosterior

    return StanPosterior(program, stan_data(target), starts=target.starts())


def _grid(target: Target, constant: Estimate) -> Estimate:
    check_dimension(target.size)
    if target.hierarchical:
        return integrate(target.log_density, [-np.inf] * target.size, [np.inf] * target.size) + constant
    return integrate_around(target.log_density, target.modes) + constant


@contextmanager
def _standardised(target: Target) -> Iterator[Standardised]:
    if target.hierarchical:
        raise NotApplicableError("A hierarchical GCM has too many parameters to be sampled from its prior.")

    def log_likelihood(scores: np.ndarray) -> np.ndarray:
        points, log_weights = target.part.from_cube(np.clip(special.ndtr(scores), 1e-300, 1 - 2.0**-53))
        return target.log_likelihood(points) + log_weights

    yield Standardised(target.size, log_likelihood)
