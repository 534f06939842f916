"""Ancestral sampling of a program's prior: the parameters in the reverse of their order of elimination.

Where a parameter's own distribution cannot be inverted, a similar one stands in and the draws get weights.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np

from cogeval.evidence.proposal import Ellipse, Proposal
from cogeval.stan.audit.conditionals import (
    Conditional,
    Histogram,
    Mixture,
    Quantiles,
    draw_all,
    without_prior,
)
from cogeval.stan.audit.distributions import INF, overlap
from cogeval.stan.audit.elimination import Elimination
from cogeval.stan.audit.joints import Joint
from cogeval.stan.audit.masses import Prior, are_alike, shifted, univariate
from cogeval.stan.audit.multivariate import Isotropic, Vector, of_type
from cogeval.stan.audit.parameters import Bounds
from cogeval.stan.audit.symbols import Batch, Node, Unit, Value, apply, elements, units
from cogeval.stan.audit.terms import Term, summed

_DRAWN_FLAT = ("Simplex", "UnitVector", "Correlation", "CholeskyCorr", "CholeskyCov")


@dataclass(frozen=True)
class Step:
    """Units that are drawn together."""

    units: tuple[Unit, ...]
    parents: frozenset[Unit]
    conditionals: tuple[Conditional, ...]
    density: Value = None  # their log density, up to a constant, if the conditionals only approximate it
    is_known: bool = True  # or else they are vague, good only as a proposal

    def log_weight(self, batch: Batch) -> Value:
        if self.density is None:
            return 0.0
        integral = sum(each.log_integral(batch) for each in self.conditionals if type(each) is Histogram)
        return batch(self.density) - integral - sum(each.log_density(batch) for each in self.conditionals)


class Sampler:
    """A map from standard normal scores to parameter values."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self.conditionals = [each for step in steps for each in step.conditionals]
        self.size = sum(each.size for each in self.conditionals)
        self._merged, self._columns = _merged(steps)

    @np.errstate(all="ignore")
    def draw(self, scores: np.ndarray) -> Batch:
        batch = Batch()
        draw_all(self._merged, scores[:, self._columns], batch)
        return batch

    @np.errstate(all="ignore")
    def log_density(self, batch: Batch) -> Value:
        """Of the draws as they are made, without their weights."""
        return sum(each.log_density(batch) for each in self._merged)

    @np.errstate(all="ignore")
    def log_weight(self, batch: Batch, without: Set[Unit] = frozenset()) -> Value:
        """A draw whose arguments were out of range keeps its weight, for the constraints to count it."""
        weights = (step.log_weight(batch) for step in self.steps if without.isdisjoint(step.units))
        return sum(np.nan_to_num(weight, posinf=0, neginf=-INF) for weight in weights)

    def ancestry(self, wanted: Iterable[Unit]) -> "Sampler":
        """For these units and all that their priors depend on."""
        needed, kept = set(wanted), []
        for step in reversed(self.steps):
            if needed.intersection(step.units):
                needed |= step.parents
                kept.append(step)
        return Sampler(kept[::-1])

    def columns(self, of: set[Unit]) -> np.ndarray:
        """Which scores make these units."""
        sizes = [sum(each.size for each in step.conditionals) for step in self.steps]
        return np.repeat([bool(of.intersection(step.units)) for step in self.steps], sizes)


def normal_scores(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """One scramble of quasi-random standard normal points."""
    if not size:
        return np.empty((count, 0))
    standard = Proposal((Ellipse.of(np.zeros(size), np.ones(size)),), np.ones(1), INF)
    return standard.scramble(2 ** math.ceil(math.log2(count)), rng)[:count]


def _merged(steps: Sequence[Step]) -> tuple[list[Conditional], list[int]]:
    """One call of SciPy for all units of one family and generation, and the scores' order for that."""
    generation: dict[Unit, int] = {}
    groups: dict[tuple[int, object], list[tuple[Conditional, range]]] = defaultdict(list)
    start = 0
    for step in steps:
        depth = max((generation.get(parent, 0) for parent in step.parents), default=0)
        for each in step.conditionals:
            depth += 1
            plain = type(each) is Quantiles and (each.least_of, each.slope, each.offset) == (1, 1, 0)
            key = each.family if plain and type(each) is Quantiles else start + 0.5
            groups[depth, key].append((each, range(start, start := start + each.size)))
        generation.update(dict.fromkeys(step.units, depth))
    merged: list[Conditional] = []
    columns = []
    for _, group in sorted(groups.items(), key=lambda item: item[0][0]):
        columns += [column for _, own in group for column in own]
        alike = [each for each, _ in group if type(each) is Quantiles]
        if len(alike) > 1:
            rows = tuple(row for each in alike for row in each.rows)
            merged.append(Quantiles(alike[0].family, tuple(each.units[0] for each in alike), rows))
        else:
            merged += [each for each, _ in group]
    return merged, columns


@np.errstate(all="ignore")
def sampler(found: Elimination, bounds: Bounds) -> Sampler:
    """With a vague distribution for each unit whose prior is improper or cannot be computed."""
    steps: list[Step] = []
    done: set[Unit] = set()
    for unit in reversed(found.sequence):
        if unit not in done:
            step = _step(unit, found.priors.get(unit), found.formulas.get(unit, []), bounds)
            if not step.parents <= done or done.intersection(step.units):
                step = _vague(unit, bounds)
            steps.append(replace(step, is_known=False) if unit in found.doubts else step)
            done.update(step.units)
    # An argument that cannot be computed shows only in the draws.
    for _ in range(8):
        drawn = Sampler(steps)
        batch = drawn.draw(np.random.default_rng(0).standard_normal((64, drawn.size)))
        lost = {u for u in done if np.isnan(batch(elements(u.entries)[0])).all()}
        first = [s for s in steps if s.is_known and lost.intersection(s.units) and not lost & s.parents]
        if not first:
            break
        guesses = {id(step): [_vague(unit, bounds) for unit in step.units] for step in first}
        steps = [new for step in steps for new in guesses.get(id(step), [step])]
    return drawn


def _vague(unit: Unit, bounds: Bounds) -> Step:
    conditional = of_type(unit) if unit.constraint else without_prior(unit, *bounds[unit])
    return Step((unit,), units(*bounds[unit]), (conditional,), is_known=False)


def _step(unit: Unit, prior: Prior | None, formulas: list[Term], bounds: Bounds) -> Step:
    if not prior and not formulas:
        guess = _vague(unit, bounds)
        if unit.constraint:  # flat in a Cholesky factor is no LKJ distribution
            return replace(guess, density=0.0, is_known=unit.constraint in _DRAWN_FLAT)
        return replace(guess, is_known=bounds[unit][0] != -INF and bounds[unit][1] != INF)
    subjects = prior.subjects if prior else (unit,)
    body = summed([*(prior.terms if prior else ()), *formulas])
    parents = units(body, *(bound for each in subjects for bound in bounds[each])).difference(subjects)
    if not prior and len(formulas) == 1 and (shift := shifted(formulas[0], unit)):
        call, slope, offset = shift
        row = (*call.support, *call.args)
        return Step(subjects, parents, (Quantiles(call.family, subjects, (row,), 1, slope, offset),))
    stated = _stated(prior, bounds) if prior else None
    if len(subjects) == 1 and not unit.constraint and (formulas or not stated):
        return Step(subjects, parents, (Histogram(unit, body, *bounds[unit]),), body)
    if not prior or not stated:
        return _vague(unit, bounds)
    exact = not formulas and len(stated) == 1 and type(stated[0]) in (Quantiles, Vector)
    return Step(subjects, parents, tuple(stated), None if exact else body - prior.log_mass)


def _stated(prior: Prior, bounds: Bounds) -> list[Conditional] | None:
    subjects, first = prior.subjects, prior.terms[0].node
    if prior.components:
        parts = [[_stated(each, bounds) for each in priors] for _, priors in prior.components]
        if any(found is None for part in parts for found in part):
            return None
        entries = tuple(leaf for unit in subjects for leaf in elements(unit.entries))
        weights = tuple(weight for weight, _ in prior.components)
        return [
            Mixture(entries, weights, tuple([c for found in part for c in found or ()] for part in parts))
        ]
    if type(joint := first.function) is Joint:
        whole = all(type(part) is Node for part in first.args[0].args)
        free = all(bounds[unit] == (-INF, INF) for unit in subjects)
        if joint.density and whole and free:
            return [Vector(joint, first.args[0], first.args[1:])]
        return None if subjects[0].constraint else [without_prior(unit, *bounds[unit]) for unit in subjects]
    calls = [call for term in prior.terms if (call := univariate(term))]
    if subjects[0].constraint:
        return [Isotropic(subjects[0], apply(np.positive, calls[0].args[1] if calls[0].args else 1.0))]
    if type(prior.log_mass) is not Node and not prior.log_mass > math.log(1e-250):
        return None  # beyond the reach of a quantile function
    alike, found = are_alike(calls), list[Conditional]()
    for place, (unit, call) in enumerate(zip(subjects, calls, strict=True)):
        row = (*overlap(bounds[unit], call.support), *call.args)
        found.append(Quantiles(call.family, (unit,), (row,), len(calls) - place if alike else 1))
    return found
