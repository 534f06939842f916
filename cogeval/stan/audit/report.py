"""Put the findings together: the mass, what was corrected, and what could not be confirmed."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from cogeval.evidence.problem import Estimate
from cogeval.stan.audit.constants import EXACT, Ledger
from cogeval.stan.audit.distributions import argument_ranges, overlap
from cogeval.stan.audit.elimination import Elimination
from cogeval.stan.audit.flow import Context, Roles, family, statements
from cogeval.stan.audit.masses import univariate
from cogeval.stan.audit.parameters import Points
from cogeval.stan.audit.sentences import PRIOR_DATA
from cogeval.stan.audit.symbols import Site, Unit, Value, elements, units
from cogeval.stan.audit.syntax import Expression
from cogeval.stan.audit.terms import Term, summed

REMEDY = f"To settle it, {PRIOR_DATA}."


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))


def _elements_of(argument: Expression, variables: Mapping[str, Value]) -> list[Value]:
    """Those of the parameter that an argument is, perhaps indexed or under a root."""
    if argument.kind == "builtin" and argument.name in ("sqrt", "inv_sqrt"):
        argument = argument.args[0]
    if argument.kind != "index":
        return elements(variables.get(str(argument)))
    base, *indices = argument.args
    found = elements(variables.get(str(base)))
    numbers = [index.name for index in indices if index.kind == "number"]
    if not numbers:
        return found
    return found[numbers[0] - 1 : numbers[0]] if np.ndim(variables.get(str(base), 0)) == 1 else []


class Report:
    def __init__(self, found: Elimination, constants: Mapping[Site, float]) -> None:
        self.found = found
        self.notes: list[str] = []  # the value is right on a reading that is stated, but not confirmed
        self.doubts: list[str] = []  # the value may be wrong
        self.ledger = Ledger(self.masses())
        self.settle({site: value for site, value in constants.items() if value})
        if found.doubts:
            site = next(filter(None, found.doubts.values()), None)
            unconfirmed = [unit for unit in found.doubts if unit not in found.priors] or found.doubts
            self.doubts.append(
                f"The mass of the prior on {_names(unit.name for unit in unconfirmed)} was not found"
                f"{f' (see `{site.text}`)' if site else ''}, so it was not corrected. {REMEDY}"
            )
        if found.censored:
            self.notes.append(
                f"{_names(sorted(found.censored))} was taken for censored observations, so the mass within "
                "its bounds counts as likelihood. If it is a parameter, truncate its prior with `T[, ]`."
            )
        if found.likelihood:
            formulas = list(dict.fromkeys(site.text for site in found.likelihood.values()))
            self.notes.append(
                f"{_names(formulas[:3])} was taken for part of the likelihood, as it is written."
            )

    def masses(self) -> dict[Unit, float]:
        found, masses = self.found, dict(self.found.fixed)
        owned: dict[Unit, list[Term]] = defaultdict(list)
        for term in found.masses:
            if term.is_live and term.owner and (term.owner not in found.doubts or term.owner in found.priors):
                owned[term.owner].append(term)
        at_usual = functools.cache(lambda value: float(np.ravel(found.usual(value))[0]))
        for unit, terms in owned.items():
            if math.isfinite(value := at_usual(summed(terms))):
                masses[unit] = masses.get(unit, 0) + value
            else:
                found.doubt(unit, terms)
        return masses

    def settle(self, constants: dict[Site, float]) -> None:
        """A constant is the prior's if it is its distribution function, or cancels some of its mass."""
        ledger = self.ledger
        theirs = [site for site in constants if site.from_outcome or site.statement in self.found.statements]
        loose = []
        for site, value in constants.items():
            if site in theirs:
                continue
            if not math.isfinite(value):
                kind = self.doubts if ledger.balance or site.normaliser else self.notes
                kind.append(f"The constant `{site.text}` is not known, and may be the prior's. {REMEDY}")
            elif not site.normaliser:
                loose.append(site)
            elif not ledger.cancel(value, site.beside):
                ledger.add(site.text, value)
        for site in ledger.cancel_any({site: constants[site] for site in loose}):
            sentence = f"The constant `{site.text}` cancels no prior's mass, so it was kept."
            if 0 < -constants[site] / (ledger.balance or math.inf) <= 2:
                self.doubts.append(f"{sentence} If it is meant to normalise a prior, remove it. {REMEDY}")
            elif not (self.found.doubts or (site.from_data and self.found.likelihood)):
                self.notes.append(sentence)
        for site in theirs:
            if math.isfinite(constants[site]) and ledger.cancel(constants[site], tolerance=EXACT):
                self.doubts.append(
                    f"The constant `{site.text}` was taken to normalise a prior, which it does exactly, but "
                    f"it may belong to the likelihood. {REMEDY}"
                )

    def check_rejections(self, conditions: list[Value]) -> None:
        points = Points(self.found.bounds, np.random.default_rng(0).normal(0, 2, (11, 200)))
        for condition in list(dict.fromkeys(conditions))[:100]:
            if units(condition) and np.any(points(condition) != 0):
                names = sorted({unit.name for unit in units(condition)})
                self.notes.append(
                    f"The program may reject some values of {_names(names)}. They count as having zero "
                    f"likelihood, so the prior was not scaled up for them. If it should be, {PRIOR_DATA}."
                )

    def check_ranges(self, roles: Roles, variables: Mapping[str, Value]) -> None:
        """A scale declared without its bound loses half of a symmetric prior to Stan's rejections."""
        for statement, context in statements(roles.tree.model, Context()):
            calls = (part for arg in statement.args for part in arg.walk() if part.kind == "density")
            for call in () if roles.varies(*context.tests) else calls:
                for position, allowed in argument_ranges(family(call)).items():
                    self.check_range(call, _elements_of(call.args[position], variables), allowed)

    def check_range(self, call: Expression, given: list[Value], allowed: tuple[float, float]) -> None:
        prior = self.found.priors.get(given[0].args[0]) if given and given[0] else None
        if prior and (stated := univariate(prior.terms[0])):
            unit = prior.subjects[0]
            kept = stated.log_mass(*overlap((unit.lower, unit.upper), allowed))
            if np.any(self.found.usual(prior.log_mass - kept) > 1e-4):
                self.doubts.append(
                    f"Stan rejects `{unit}` outside {allowed} in `{call}`, which cuts off part of "
                    "its prior. Declare it with those bounds."
                )

    def check_bounds(self, names: Iterable[str]) -> None:
        """A bound such as `upper=min(rt)` may be the prior's, or only where the likelihood ends."""
        masses = self.ledger.by_name()
        if scaled := [name for name in names if name in masses]:
            self.notes.append(
                f"The prior on {_names(scaled)} was normalised within bounds that come from the "
                "observations, so it uses them twice. That cancels only against a rival with the same prior."
            )

    def corrections(self) -> Iterator[str]:
        if abs(self.ledger.balance) < EXACT:
            return
        for name, value in self.ledger.by_name().items():
            site = self.found.sites.get(name)
            aside = f" (with `{site.text}`, and no Jacobian beyond what is written)" if site else ""
            yield f"The prior on `{name}`{aside} has log mass {value:.6g}, which was subtracted."

    def log_mass(self) -> Estimate:
        return Estimate(
            float(self.ledger.balance), math.sqrt(self.found.variance), tuple(dict.fromkeys(self.doubts))
        )

    def improper(self, name: str) -> str:
        """The same text for the same density, however it is written."""
        kinds = Counter(
            self.describe(unit, own) for unit, own in self.found.unbounded.items() if unit.name == name
        )
        return (
            "; ".join(text if n == 1 else f"{n} times {text}" for text, n in sorted(kinds.items()))
            or "proper"
        )

    def describe(self, unit: Unit, own: list[Term]) -> str:
        points = Points(self.found.bounds, self.found.usual.usual[:, 0])
        points.places[unit] = np.array([-1.3, 0.4, 1.1, 2.9])
        lower, upper = (float(np.ravel(points(bound))[0]) for bound in (unit.lower, unit.upper))
        space = (
            f"a {unit.constraint} of shape {unit.entries.shape}"
            if unit.constraint
            else f"({lower:g}, {upper:g})"
        )
        if not own:
            return f"flat on {space}"
        heights = points(summed(own))
        if np.isnan(heights).any():
            return f"exp({' + '.join(f'{term.weight:g} * {term.site.text}' for term in own)}) on {space}"
        logs = np.log(np.abs(points(unit.entries)))
        power = (heights[1] - heights[0]) / (logs[1] - logs[0])
        if np.ptp(heights - power * logs) > 1e-9:
            return f"log density {np.round(heights, 6).tolist()} at fixed points of {space}"
        factor = f"{np.exp(heights[0] - power * logs[0]):.6g} "
        return f"{'' if factor == '1 ' else factor}x^{round(power, 6) + 0:g} on {space}"
