"""A `Model` on trials. Its posterior is taken where the prior is standard normal.

There a vague prior has no long plateau, no mass rounds onto a bound, and the likelihood bounds the weights of
importance sampling.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed
from cogeval.evidence.moves import log_prior
from cogeval.evidence.numerical import Numerical
from cogeval.evidence.problem import Estimate, LogDensity, Normalisation, Problem, Standardised
from cogeval.evidence.smc import MAX_SCORE
from cogeval.models.cases import PartCase, Prior
from cogeval.models.choice.arguments import Arguments
from cogeval.models.choice.batches import Points
from cogeval.models.choice.columns import Columns
from cogeval.models.choice.predictive import FittedChoices
from cogeval.models.choice.responses import Choices, conditions
from cogeval.models.choice.runner import Runner
from cogeval.models.interface import Applied, Case, Fitted, Nesting
from cogeval.models.target import Target, finite
from cogeval.prediction.trials import Trials

NEGLIGIBLE = 9.0  # log units below the posterior's peak, and half a unit more for each parameter


@dataclass(frozen=True, eq=False)
class ChoiceCase(PartCase):
    responses: Choices
    model: Arguments

    @property
    def units(self) -> tuple[str, ...]:
        """A learner carries a response into later trials, so only whole episodes can be left out."""
        people = ("participant",) * (self.model.people == "pooled")
        if self.model.adapt is None:
            return "trial", *self.responses.runner.trials.known, "task", "condition", *people
        return self.model.restart or "participant", *people

    @property
    def n_parameters(self) -> int:
        unused = self.model.unused()
        return max(part.size - sum(part.blocks[name].size for name in unused) for part in self.prior.parts)

    def problem(self, target: Target, constant: Estimate) -> Problem:
        seed = derive_seed(self.seed, self.name, *map(self.labels.get, ("condition", "participant")))
        return Problem(
            model=self.name,
            labels=self.labels,
            observations=self.responses.observations,
            posterior=partial(_posterior, target, seed),
            constant=constant,
            normalisation=Normalisation.CONSTRUCTED,
            standardised=partial(_standardised, target),
            method="importance",
        )

    def unconstrained(self, target: Target, points: np.ndarray) -> np.ndarray:
        return target.part.from_scores(points)[0]

    def fitted(self, owner: int, values: pd.DataFrame) -> Fitted:
        columns = self.prior.parts[0].columns
        arrays = {name: values[list(own)].to_numpy(float).T for name, own in columns.items()}
        return FittedChoices(cast(Choices, self.members[owner]), Points(len(values), arrays))

    def nesting(self, simpler: Case) -> Nesting | None:
        if (
            not isinstance(simpler, ChoiceCase)
            or simpler.responses.observations != self.responses.observations
        ):
            return None
        ours, theirs = (
            (x.predict, x.adapt, x.restart, x.spec()["arguments"]["start"])
            for x in (self.model, simpler.model)
        )
        same_start = self.model.start == simpler.model.start if callable(self.model.start) else True
        return self.nested_priors(simpler) if ours == theirs and same_start else None


def applied(model: Arguments, trials: Trials, name: str, seed: int) -> Applied:
    trials.require_responses()
    if trials.multiple:
        raise InputError(f"A Model describes one response a trial, but {trials.name} has several.")
    if model.people == "hierarchical":
        raise InputError(
            'A hierarchical Model can only be simulated and benchmarked. Use people="separate" or "pooled".'
        )
    model.check_trials(columns := Columns(trials))
    prior = Prior(model.parts(), hierarchical=False)
    groups = conditions(columns, None if model.adapt is None else columns.changes(model.restart))
    runner = Runner(model.functions(), columns, model.restart, prior.parts)
    runner.require_possible()
    everyone = [Choices(runner, rows, {"dataset": trials.name, **labels}) for labels, rows in groups]
    own = [x for group in everyone for x in (group.people() if model.people == "separate" else [group])]
    notes = [*trials.notes, *(f"{name}: no function uses the parameter {x}." for x in model.unused())]
    if len(trials.options) < 2:
        raise InputError(
            f"{trials.name} has only the response {trials.options[0]!r}. List the others in a column options."
        )
    if not (trials.listed or np.logical_or.reduceat(trials.chosen, trials.starts[:-1]).all()):
        options = ", ".join(trials.options)
        notes.append(f"Without a column options, all that anybody chose were on offer to all: {options}.")
    return Applied(
        model, name, [ChoiceCase(name, prior, x, seed, model) for x in own], {trials.name: trials.hash}, notes
    )


@contextmanager
def _posterior(target: Target, seed: int) -> Iterator[Numerical]:
    with _watched(target) as log_likelihood:
        yield Numerical(lambda scores: log_likelihood(scores) + log_prior(scores), target.size, seed=seed)


@contextmanager
def _standardised(target: Target) -> Iterator[Standardised]:
    with _watched(target) as log_likelihood:
        yield Standardised(target.size, log_likelihood)


@contextmanager
def _watched(target: Target) -> Iterator[LogDensity]:
    """The log likelihood of scores, with an error afterwards if it failed where the posterior has mass."""
    top, peak, failures = -math.inf, np.zeros(target.size), [np.empty((0, target.size))]
    part, responses = target.part, cast(Choices, target.responses)

    def raw(scores: np.ndarray) -> np.ndarray:
        points, log_weights = part.from_scores(scores)
        return responses.log_likelihood(part.values(points)) + log_weights if len(scores) else log_weights

    @np.errstate(all="ignore")
    def log_likelihood(scores: np.ndarray) -> np.ndarray:
        nonlocal top, peak
        held = np.abs(scores).max(axis=1, initial=0) < MAX_SCORE
        values = np.full(len(scores), -np.inf)
        values[held] = raw(scores[held])
        if (failed := np.isnan(values)).any():
            failures.append(_nearest(scores[failed], peak))
        heights = finite(values + log_prior(scores))
        if heights.max(initial=-np.inf) > top:
            top, peak = heights.max(), scores[heights.argmax()].copy()
        return finite(values)

    yield log_likelihood
    for name, place in part.places.items():
        if np.abs(peak[place]).max(initial=0) > MAX_SCORE - 2:
            where = ", ".join(responses.labels.values())
            raise InputError(
                f"The data of {where} put {name} too far out in its prior's tail. Widen that prior."
            )
    for failure in _nearest(np.vstack(failures), peak):
        path = peak + np.linspace(0, 1, 65)[:, None] * (failure - peak)
        heights = raw(path) + log_prior(path)
        first = int(np.isnan(heights).argmax())
        if first and heights[first - 1] > top - NEGLIGIBLE - target.size / 2:
            responses.runner.refuse(
                responses.episodes, Points.of(part.values(part.from_scores(path[[first]])[0]))
            )


def _nearest(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return points[np.argsort(((points - centre) ** 2).sum(axis=1))[:4]]
