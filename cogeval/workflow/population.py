"""The distribution of a new person's parameters, from the people whom a fold trains on, by Monte Carlo EM.

People vary normally around a group. Where the prior has several parts, each person belongs to one of them.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from cogeval.core.seeds import derive_seed
from cogeval.evidence.numerical import Numerical
from cogeval.evidence.proposal import Ellipse, Proposal, normalised
from cogeval.models.panel import Panel
from cogeval.models.parts import Part
from cogeval.models.population import first_guess, improved
from cogeval.models.target import Target
from cogeval.prediction.model import Job

PARTICLES = 2048  # at most, in a round
ROUNDS = 6
WIDER = 1.25  # than the population, for the particles that folds share
MAX_COMPONENTS = 8


class Component(NamedTuple):
    part: Part  # of one person
    prior: Proposal | None  # None where the part has no free parameter
    log_share: float


def particles(
    prior: Proposal | None, proposal: Proposal | None, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points from the proposal, and the log weights that make sums over them integrals over the prior."""
    if prior is None or proposal is None:
        return np.empty((1, 0)), np.zeros(1)
    points = proposal.scramble(count, rng)
    return points, prior.log_density(points) - proposal.log_density(points) - math.log(count)


@dataclass(frozen=True, eq=False)
class _Group:
    """The estimate for one part of the prior."""

    part: Part
    point: np.ndarray
    log_share: float
    points: np.ndarray | None = None  # particles
    log_weights: np.ndarray | None = None  # people x particles: likelihood over the density of the particles

    def normal(self, factor: float = 1.0) -> Proposal | None:
        if not self.part.group.size:
            return None
        centre, spread = self.part.centre_and_spread(self.point[None])
        return _normal(centre[0], np.diag(factor * spread[0] + 1e-6))

    def evaluated(
        self, panel: Panel, people: np.ndarray, factor: float, times: int, rng: np.random.Generator
    ) -> Self:
        proposal, count = self.normal(factor), times * min(PARTICLES, 64 << self.part.group.size)
        points, log_weights = particles(proposal, proposal, count, rng)
        log_weights = log_weights - (proposal.log_density(points) if proposal else 0)
        found = panel.log_likelihoods(self.part.group.values(points), people)
        return replace(
            self, points=points, log_weights=np.nan_to_num(found, nan=-1e300, neginf=-1e300) + log_weights
        )


@dataclass(frozen=True, eq=False)
class Population:
    """What the even or the odd folds share: particles placed by the people whom none of them predicts."""

    groups: list[_Group]

    @classmethod
    def without_half(cls, panel: Panel, job: Job, half: int) -> Self:
        rng, folds = np.random.default_rng(derive_seed(job.seed, "population", half)), job.folds
        others = folds.trains & ((folds.fold < 0) | (folds.fold % 2 != half))
        peaks = [Target(part.group, panel.pooled_responses(others)).peak for part in panel.parts]
        if panel.pooled:
            return cls(
                [
                    _Group(x, peak, x.constant(rng, 0.05).value)
                    for x, peak in zip(panel.parts, peaks, strict=True)
                ]
            )
        groups = [
            _Group(x, first_guess(x, peak), x.log_weight) for x, peak in zip(panel.parts, peaks, strict=True)
        ]
        for _ in range(ROUNDS if others.any() else 0):
            groups = _improved([group.evaluated(panel, others, 1, 1, rng) for group in groups], slice(None))
            groups = sorted(groups, key=lambda group: -group.log_share)[:MAX_COMPONENTS]
        return cls([group.evaluated(panel, folds.trains, WIDER, 4, rng) for group in groups])

    def for_fold(self, panel: Panel, job: Job, fold: int) -> list[Component]:
        trains, groups = job.folds.train(fold), self.groups
        if panel.pooled:
            found = [
                _posterior(group, Target(group.part, panel.pooled_responses(trains))) for group in groups
            ]
            return sorted(found, key=lambda component: -component.log_share)[:MAX_COMPONENTS]
        for _ in range(2 if trains.any() else 0):
            groups = _improved(groups, trains[job.folds.trains])
        return [Component(group.part.group, group.normal(), group.log_share) for group in groups]


def _improved(groups: list[_Group], people: np.ndarray | slice) -> list[_Group]:
    """One step of EM on the groups' particles. The parts' prior weights count as one person for each part."""
    terms = []
    for group in groups:
        assert group.points is not None and group.log_weights is not None
        density = normal.log_density(group.points) if (normal := group.normal()) else 0
        terms.append(group.log_weights[people] + density + group.log_share)
    ends = np.cumsum([own.shape[1] for own in terms])[:-1]
    found = []
    for group, weights in zip(groups, np.split(normalised(np.hstack(terms)).sum(axis=0), ends), strict=True):
        point, count = group.point, float(weights.sum())
        if group.points is not None and group.points.size:
            point = improved(group.part, point, count, group.points, weights)
        found.append(
            replace(
                group, point=point, log_share=math.log(count + len(groups) * math.exp(group.part.log_weight))
            )
        )
    return found


def _posterior(group: _Group, target: Target) -> Component:
    """Of a pooled model, by Laplace's approximation."""
    for mode in Numerical(target.log_density, target.size, starts=group.point[None]).modes()[:1]:
        return Component(group.part, _normal(mode.point, mode.factor), mode.log_mass + group.log_share)
    narrow = _normal(group.point, 1e-6 * np.eye(target.size)) if target.size else None
    return Component(
        group.part, narrow, max(target.log_density(group.point[None])[0], -1e300) + group.log_share
    )


def _normal(centre: np.ndarray, root: np.ndarray) -> Proposal:
    return Proposal((Ellipse.of(centre, root),), np.ones(1), np.inf)
