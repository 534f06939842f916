"""Integrate the prior one parameter at a time, from those that no other prior depends on.

Each step gives a mass, which may be an expression in other parameters. When they are integrated, it has to
prove constant in them, perhaps together with terms that the user added to cancel it.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np

from cogeval.stan.audit import sentences
from cogeval.stan.audit.distributions import overlap
from cogeval.stan.audit.joints import Joint
from cogeval.stan.audit.masses import log_volume, shifted, stated_priors, univariate
from cogeval.stan.audit.parameters import TEST_POINTS, Points, bounds_of
from cogeval.stan.audit.quadrature import log_integral
from cogeval.stan.audit.symbols import DENSITY, UNKNOWN, Node, Site, Unit, Value, entry, units
from cogeval.stan.audit.terms import Role, Term, summed

# Unconstrained values at which to try the parameter in question.
_NEAR = np.array([-1.1, 0.2, 1.2])
_FAR = np.array([-12, -6, -3, *_NEAR, 3, 6, 12])  # where only closed-form masses keep their digits
_TOLERANCE = 1e-5
_MOST_INTEGRALS = 300


class Elimination:
    def __init__(
        self,
        every: list[Unit],
        terms: list[Term],
        improper: Collection[str],
        censored: Collection[str],
        has_likelihood: bool,
        lenient: bool = False,
    ) -> None:
        """If `lenient`, what would be refused is only doubted."""
        self.lenient = lenient
        self.priors, others = stated_priors(terms)
        self.censored = {
            u.name for u, prior in self.priors.items() if u.name in censored and prior.log_mass != 0
        }
        self.improper = improper
        self.has_likelihood = has_likelihood  # as a density of data
        self.has_formula = any(term.role is Role.DATA and term.site.from_outcome for term in others)
        self.bounds = bounds_of(every)
        for unit, prior in self.priors.items():
            self.bounds[unit] = overlap(self.bounds[unit], prior.support)
        self.test_points = Points(self.bounds, TEST_POINTS)
        self.terms: dict[Unit, list[Term]] = defaultdict(list)
        self.fixed: dict[Unit, float] = {}  # constant log masses
        self.masses: list[Term] = []  # the others, whose sum is constant
        self.variance = 0.0
        self.doubts: dict[
            Unit, Site | None
        ] = {}  # units whose mass is not known, and the term that is the cause
        self.likelihood: dict[Unit, Site] = {}  # formulas taken for the likelihood, by a unit in them
        self.ambiguous: dict[Unit, Site] = {}  # those of them that may as well be priors
        self.statements: set[object] = set()  # in which they stand
        self.improper_terms: dict[Unit, list[Term]] = {}  # improper, with their densities
        self.integrals: set[object] = set()
        self.sites: dict[str, Site] = {}
        self.sequence: list[Unit] = []
        self.formulas: dict[Unit, list[Term]] = defaultdict(list)  # each unit's prior, beyond a built-in one
        self.prior_terms = dict.fromkeys(terms)  # less those that prove to be the likelihood
        for term in others:
            self.add_term(term)
        for unit in self.order(every, others):
            self.sequence.append(unit)
            try:
                self.eliminate(unit)
            except sentences.RefusalError:
                if not lenient:
                    raise
                self.doubt(unit, self.terms.get(unit, []))

    def add_term(self, term: Term) -> None:
        if term.role is Role.MASS:
            self.masses.append(term)
        for unit in units(term.node):
            self.terms[unit].append(term)

    def order(self, every: list[Unit], others: list[Term]) -> Iterator[Unit]:
        parents = {unit: set(units(unit.lower, unit.upper)) for unit in every}
        for unit, prior in self.priors.items():
            parents[unit] |= prior.parents
        for term in others:
            if term.role is Role.PRIOR:
                given = units(term.node) - term.subjects
                for unit in term.subjects:
                    parents[unit] |= given
        children = dict.fromkeys(every, 0)
        for unit in every:
            for parent in parents[unit]:
                children[parent] += 1

        def priority(unit: Unit) -> tuple[bool, bool, int, int]:
            """A formula does not say which parameter it is about: most likely one that has no other prior."""
            left = sum(term.is_pending and term.role is not Role.MASS for term in self.terms.get(unit, ()))
            return unit.name in self.improper, unit in self.priors, left, -unit.order

        ready = sorted(priority(unit) for unit in every if not children[unit])
        while ready:
            unit = every[-heapq.heappop(ready)[-1]]
            if children.get(unit) != 0:
                continue
            touched = {
                other
                for term in self.terms.get(unit, ())
                if term.is_pending and len(term.subjects) < 20
                for other in term.subjects
            }
            yield unit
            del children[unit]
            for parent in parents[unit]:
                children[parent] -= 1
            for other in parents[unit] | touched:
                if children.get(other) == 0:
                    heapq.heappush(ready, priority(other))
        if children and not self.lenient:
            raise sentences.circle(list(children))
        self.doubts.update(dict.fromkeys(children))
        yield from reversed(children)

    def varies(self, terms: list[Term], unit: Unit) -> bool | None:
        """Whether a sum changes with the unit. None if it cannot be computed."""
        if not terms:
            return False
        closed_form = all(term.site is _CLOSED_FORM for term in terms)
        points = Points(self.bounds, TEST_POINTS)
        points.unconstrained[unit] = tried = _FAR if closed_form else _NEAR
        values = np.broadcast_to(points(summed(terms)), (TEST_POINTS.shape[1], len(tried)))
        rows = [row[np.isfinite(row)] for row in values]
        if max(map(len, rows)) < 2:
            return None
        return any(np.ptp(row) > _TOLERANCE for row in rows if len(row))

    def cancel(self, unit: Unit, left: list[Term]) -> bool:
        """Finds the terms that make the masses constant in the unit, and counts them among the masses."""
        masses = [term for term in left if term.role is Role.MASS]
        others = [t for t in left if t.role is Role.PRIOR or (t.role is Role.DATA and masses and is_known(t))]
        normalisers = [term for term in others if term.site.normaliser]
        prior = [term for term in others if term.role is Role.PRIOR]
        choices = [normalisers, [term for term in prior if term.site.normaliser], []]
        if masses:
            sites = list(dict.fromkeys(term.site for term in others))[:10]
            choices += [[term for term in others if term.site is site] for site in sites]
            choices += [[term for term in others if term.site.normaliser or term.role is Role.PRIOR], others]
        answers = {}
        for choice in dict.fromkeys(map(tuple, choices)):
            answers[choice] = self.varies(masses + list(choice), unit)
            if answers[choice] is False:
                owner = masses[0].owner if masses else unit
                for term in (*masses, *choice) if choice else ():  # only their sum means anything
                    term.role, term.owner = Role.MASS, owner
                self.masses += choice
                return True
        owners = [term.owner for term in masses if term.owner and self.varies([term], unit)]
        # An integral over a formula may vary only because the formula is a joint density.
        is_conditional = unit in self.priors or any(
            term.site is _CLOSED_FORM or (term.owner and term.subjects) for term in masses
        )
        if owners and is_conditional and None not in answers.values():
            raise sentences.varying_mass(owners[0], unit, self.priors.get(owners[0]))
        return False

    def doubt(self, unit: Unit, terms: list[Term]) -> None:
        """Gives up on these terms, and so on all that they might be the prior of."""
        site = next((term.site for term in terms if term.site.text), None)
        self.doubts.setdefault(unit, site)
        for term in terms:
            if term.is_pending and term.role is not Role.DATA:
                term.is_pending = False
                if term.role is Role.PRIOR and term not in self.formulas[unit]:
                    self.formulas[unit].append(term)
                self.doubts.update({other: site for other in units(term.node) if other not in self.doubts})

    def record_mass(self, unit: Unit, log_mass: Value, site: Site) -> None:
        if type(log_mass) is Node:
            self.add_term(Term(log_mass, 1.0, site, Role.MASS, unit))
        elif math.isfinite(log_mass):
            self.fixed[unit] = log_mass
        elif log_mass == -math.inf:
            raise sentences.no_mass(unit)
        else:
            self.doubt(unit, [])

    def eliminate(self, unit: Unit) -> None:
        prior = self.priors.get(unit)
        left = [term for term in self.terms.get(unit, ()) if term.is_pending]
        if left and (unit in self.doubts or not self.cancel(unit, left)):
            self.doubt(unit, left)
        own = self.own_prior(unit, [term for term in left if term.is_pending and term.role is not Role.MASS])
        self.formulas[unit] += own
        if prior and not own:
            if unit is prior.subjects[-1] and unit.name not in self.censored:
                self.record_mass(unit, prior.log_mass, _CLOSED_FORM)
                self.variance += prior.error**2
        elif unit in self.doubts:
            self.doubt(unit, own)
        elif unit.name in self.improper and not prior:
            self.improper_terms[unit] = own
        elif own:
            self.integrate(unit, own)
        else:
            self.uniform(unit)
        for term in own:
            term.is_pending = False

    def own_prior(self, unit: Unit, left: list[Term]) -> list[Term]:
        """The terms that are the unit's prior, beyond a built-in density. The rest are the likelihood."""
        own = [term for term in left if term.role is Role.PRIOR]
        data = [term for term in left if term.role is Role.DATA]
        if unit in self.priors and (data or unit in self.likelihood):
            # Beside a likelihood written by hand, a formula such as -log(sigma) is part of it.
            data += [term for term in own if not is_density(term)]
            own = [term for term in own if is_density(term)]
        elif data and not own and (self.has_likelihood or self.has_formula):
            # With a likelihood elsewhere, a parameter that needs a prior may have one with data as settings.
            own = [term for term in data if not term.site.from_outcome]
            if unit.name in self.improper:
                own = [term for term in own if units(term.node) == {unit}]
            elif log_volume(unit) != math.inf:
                own = []
            elif self.has_likelihood:
                own = own or data
        for term in [term for term in data if term not in own]:
            term.is_pending = False
            self.prior_terms.pop(term, None)
            touched = dict.fromkeys(sorted(units(term.node), key=lambda each: each.order), term.site)
            self.likelihood.update(touched)
            self.statements.add(term.site.statement)
            if self.has_likelihood or not term.site.from_outcome:
                self.ambiguous.update(touched)
            # Beside a likelihood, a formula without observations may be a prior with data as its settings.
            if self.has_likelihood and not term.site.from_outcome:
                self.doubts.setdefault(unit, term.site)
        return own

    def uniform(self, unit: Unit) -> None:
        volume = log_volume(unit)
        if volume == math.inf:
            raise sentences.no_prior(unit, self.likelihood.get(unit))
        site = self.ambiguous.get(unit)
        if site and (volume != 0 or (self.has_likelihood and not site.from_outcome)):
            self.doubts[unit] = site
        else:
            self.record_mass(unit, volume, _CLOSED_FORM)

    def integrate(self, unit: Unit, own: list[Term]) -> None:
        prior = self.priors.get(unit)
        if all(map(is_stated, own)) and (unit.constraint or type(own[0].node.function) is Joint):
            raise sentences.wrong_space(unit, own[0].site)
        if spurious := [term for term in own if term.site.normaliser and term.weight < 0]:
            raise sentences.spurious(unit, spurious[0].site)
        if unit.constraint or unit in self.ambiguous or (prior and len(prior.subjects) > 1):
            return self.doubt(unit, own)
        if not prior and len(own) == 1 and (shift := shifted(own[0], unit)):
            log_mass: Value = -math.log(abs(shift[1]))
        else:
            log_mass = math.nan
            if len(self.integrals) < _MOST_INTEGRALS:
                body = summed([*(prior.terms if prior else ()), *own])
                log_mass = log_integral(body, unit, *self.bounds[unit])
                self.integrals.add(getattr(log_mass, "function", log_mass))
            value = self.test_points(log_mass)
            if np.all(value == math.inf):
                raise sentences.divergent(unit, own[0].site)
            if not np.isfinite(value).all():
                return self.doubt(unit, own)
        self.sites.setdefault(unit.name, own[0].site)
        self.record_mass(unit, log_mass, own[0].site)
        if type(log_mass) is Node and (prior or all(term.subjects == {unit} for term in own)):
            self.masses[-1].subjects = frozenset({unit})  # plainly this unit's prior


_CLOSED_FORM = Site("")  # of a mass that the audit computed, as opposed to a term in the program


def is_known(term: Term) -> bool:
    return not term.node.flags & UNKNOWN


def is_density(term: Term) -> bool:
    return bool(term.node.flags & DENSITY or term.owner)


def is_stated(term: Term) -> bool:
    """Whether a term is a built-in density on parameters themselves."""
    if call := univariate(term):
        return call.variate.function is entry
    parts = term.node.args[0].args if type(term.node.function) is Joint else ()
    return bool(parts) and all(type(part) is not Node or part.function is entry for part in parts)
