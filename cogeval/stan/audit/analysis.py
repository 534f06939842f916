"""The three runs of one program with one set of data, and what they show together."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cogeval.core.errors import InputError
from cogeval.core.hashing import content_hash
from cogeval.core.seeds import derive_seed
from cogeval.evidence.problem import Estimate
from cogeval.stan.audit import sentences
from cogeval.stan.audit.constraints import Constraints, Region
from cogeval.stan.audit.densities import described
from cogeval.stan.audit.dependence import Dependence
from cogeval.stan.audit.elimination import Elimination, is_density
from cogeval.stan.audit.flow import Roles
from cogeval.stan.audit.interpreter import Interpreter
from cogeval.stan.audit.observations import observe
from cogeval.stan.audit.parameters import bounds_of
from cogeval.stan.audit.prior import ProgramPrior
from cogeval.stan.audit.requirements import RejectionRun, Requirements
from cogeval.stan.audit.sampling import Sampler, sampler
from cogeval.stan.audit.sentences import listing
from cogeval.stan.audit.shares import independent_parts, is_unconditional, log_share
from cogeval.stan.audit.slicing import prior_part
from cogeval.stan.audit.symbols import DENSITY, Batch, Unit, Value, apply, total
from cogeval.stan.audit.syntax import Tree, UnreadableError
from cogeval.stan.audit.terms import Role, Term, split, summed
from cogeval.stan.audit.variates import Variates


class Structure:
    """All that follows from a program's text alone, and so serves for any data."""

    def __init__(self, tree: Tree) -> None:
        self.roles = roles = Roles(tree)
        self.prior_part, self.hidden_prior = prior_part(roles), roles.hidden_prior()
        self.censored = {declared.name for declared in tree.parameters if roles.is_censored(declared)}
        self.variates, self.requirements = Variates(roles), Requirements(roles.plain)


structure_of = functools.lru_cache(maxsize=32)(Structure)


class Analysis:
    def __init__(
        self,
        tree: Tree,
        data: Mapping[str, Any],
        improper: Sequence[str],
        prior_data: Mapping[str, Any] | None,
    ) -> None:
        self.data, self.prior_data = data, prior_data
        self.structure = structure = structure_of(tree)
        self.roles, self.censored = structure.roles, structure.censored
        self.dependence = dependence = Dependence(self.roles, data)
        self.run = run = Interpreter(structure.prior_part, data)
        if failure := run.attempt() or structure.hidden_prior:
            raise UnreadableError(failure)
        terms, self.constants = split(run.target)
        self.declared = bounds_of(run.units)
        if prior_data is None:
            self.drop_observed_bounds(terms)
        elif prior_data is not data:
            self.check_prior_data(terms, prior_data)
        has_likelihood = bool(described(run.target))
        self.elimination = Elimination(
            run.units, terms, improper, self.censored, has_likelihood, lenient=prior_data is not None
        )
        self.bounds = bounds_of(run.units)
        self.sampler = sampler(self.elimination, self.bounds)
        self.observations = observe(structure.variates, data, run)
        self.constraints = Constraints(
            structure.requirements, data, run.parameters, self.sampler, dependence, self.is_modelled
        )

    def is_modelled(self, data: Mapping[str, Any]) -> bool:
        """Values that a program skips as missing or as outliers are no other observations."""
        return set(self.observations[0]) <= set(observe(self.structure.variates, data, self.run)[0])

    def bounded_by_observations(self) -> Iterator[tuple[Unit, tuple[bool, bool], bool]]:
        """Each such unit, which bounds they are, and whether they only say where the likelihood ends."""
        for declared in self.roles.tree.parameters:
            if any(sides := self.dependence.observed_bounds(declared)) and declared.name not in self.censored:
                is_plain = self.dependence.is_plain(declared)
                yield from ((unit, sides, is_plain) for unit in self.run.units if unit.name == declared.name)

    def drop_observed_bounds(self, terms: list[Term]) -> None:
        """A stated prior is the same with a bound such as `upper=min(rt)` as without."""
        stated = {unit for term in terms if term.role is Role.PRIOR for unit in term.subjects}
        for unit, (lower, upper), is_plain in self.bounded_by_observations():
            if is_plain and unit in stated:
                unit.lower, unit.upper = -math.inf if lower else unit.lower, math.inf if upper else unit.upper

    def from_observations(self) -> dict[str, str]:
        """The parameters whose priors are made from the observations, and how."""
        bounded = [
            unit for unit, *_ in self.bounded_by_observations() if self.bounds[unit] == self.declared[unit]
        ]
        found = dict.fromkeys([*(unit.name for unit in bounded), *sorted(self.dependence.stated())], "set")
        if self.prior_data and any(
            content_hash(self.data[name]) != content_hash(self.prior_data[name])
            for name in self.dependence.observed.intersection(self.data)
        ):
            found = {}  # the prior's mass is then estimated without them
        found |= dict.fromkeys(sorted(self.dependence.scaled()), "scaled")
        present = {unit.name for unit in self.run.units} - self.censored
        return {name: f"{how} by the observations" for name, how in found.items() if name in present}

    def check_prior_data(self, terms: list[Term], prior_data: Mapping[str, Any]) -> None:
        """The run with the likelihood off must have the same parameters and the same prior."""
        alone = Interpreter(self.run.tree, prior_data)
        if alone.attempt():
            return
        for name, value in self.run.parameters.items():
            if (sizes := (np.size(value), np.size(alone.parameters[name])))[0] != sizes[1]:
                raise InputError(sentences.other_parameters(name, *sizes))
        if remaining := observe(self.structure.variates, prior_data, alone)[0]:
            raise InputError(
                f"With prior_data the program still has a likelihood for {', '.join(remaining)}."
            )
        shared = Interpreter(self.run.tree, prior_data, self.run.parameters)
        kept = set() if shared.attempt() else {term.node for term in split(shared.target)[0]}
        for term in terms if kept else ():
            if term.role is Role.PRIOR and term.node.flags == DENSITY and term.node not in kept:
                raise InputError(
                    f"prior_data changes the prior `{term.site.text}`. Switch only the likelihood off."
                )

    def shares(self, tolerance: float, seed: int) -> dict[Region, Estimate]:
        """The log share of the prior that each independent part of its constraints leaves."""
        region = self.constraints.prior
        if self.prior_data is self.data:  # the run with the likelihood off, whose mass the caller estimates
            return {}
        if self.prior_data is not None:
            return self.likelihood_shares(region, self.prior_data, tolerance, seed)
        parts, found = list(independent_parts(region, self.sampler)), {}
        for number, part in enumerate(parts):
            own = self.sampler.ancestry(part.units)
            guessed = any(
                not step.is_known and set(part.units).intersection(step.units) for step in own.steps
            )
            if guessed or not is_unconditional(part, own):
                found[part] = Estimate(0.0, reasons=(sentences.unmeasured(part.cause, part.names),))
                continue
            precision = tolerance / math.sqrt(len(parts))
            found[part] = log_share(part, own, own.log_weight, precision, derive_seed(seed, "share", number))
        return found

    def likelihood_shares(
        self, region: Region, prior_data: Mapping[str, Any], tolerance: float, seed: int
    ) -> dict[Region, Estimate]:
        """An argument's range is a constraint that goes when the likelihood is switched off."""
        kept = RejectionRun(self.structure.requirements.tree, prior_data, self.run.parameters).region
        rest = region.part(clause for clause in region.causes if clause not in kept)
        if not rest.causes:
            return {}
        counted, density = Region(kept), summed(self.elimination.prior_terms)

        def log_weight(batch: Batch) -> Value:
            weights = np.nan_to_num(batch(density) - self.sampler.log_density(batch), nan=-math.inf)
            return np.where(counted.depth(batch) > 0, -math.inf, weights)

        return {rest: log_share(rest, self.sampler, log_weight, tolerance, derive_seed(seed, "share"))}

    def doubts(self) -> Iterator[str]:
        yield from self.constraints.doubts
        found, flow = self.elimination, self.roles.plain
        twice = {unit.name for unit in found.priors if any(map(is_density, found.formulas[unit]))}
        for call in () if found.has_likelihood or found.has_formula or self.prior_data else self.roles.priors:
            if flow.parameters(call.args[0]) & twice and flow.data(*call.args[1:]):
                yield f"`{call}` may be a second prior. If it is the likelihood, put the data before the `~`."

    def remarks(self) -> Iterator[str]:
        excluded = [unit for unit, bounds in self.declared.items() if bounds != self.bounds[unit]]
        if names := listing(unit.name for unit in excluded + self.constraints.observed.units):
            yield f"The observations exclude some values of {names}. That is likelihood, and not scaled up."
        if names := listing(self.from_observations()):
            yield f"The prior on {names} depends on the observations, so only rivals that share it compare."

    def prior(self, log_mass: float, log_share: float) -> ProgramPrior:
        """Given the log mass of its terms, and the share of that which the constraints leave."""
        found = self.elimination
        censored = (prior.log_mass for unit, prior in found.priors.items() if unit.name in found.censored)
        explorer: Sampler = self.sampler if self.bounds == self.declared else sampler(found, self.declared)
        return ProgramPrior(
            [leaf for value in self.run.parameters.values() for leaf in np.ravel(value, "F")],
            summed(found.prior_terms) - apply(total, log_mass, *censored),
            apply(total, *self.run.jacobian),
            self.bounds,
            self.declared,
            self.sampler,
            explorer,
            self.constraints,
            log_share,
            frozenset(found.improper_terms),
        )
