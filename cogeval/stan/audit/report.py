"""Put the findings together: the mass, what was corrected, and what could not be confirmed."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from cogeval.core.hashing import content_hash
from cogeval.evidence.problem import Estimate
from cogeval.stan.audit.constants import EXACT, Constraint, Uncancelled
from cogeval.stan.audit.constraints import Region
from cogeval.stan.audit.distributions import FAMILIES
from cogeval.stan.audit.elimination import Elimination
from cogeval.stan.audit.masses import univariate
from cogeval.stan.audit.parameters import TEST_POINTS, Points
from cogeval.stan.audit.sentences import PRIOR_DATA, listing
from cogeval.stan.audit.symbols import Site, Unit
from cogeval.stan.audit.terms import Term, summed

REMEDY = f"To settle it, {PRIOR_DATA}."
_SHIFT = 50  # a constant beyond it normalises nothing that people write


class Report:
    def __init__(
        self,
        found: Elimination,
        constants: Mapping[Site, float],
        shares: Mapping[Region, Estimate],
        *,
        is_estimated: bool,
    ) -> None:
        """If the mass `is_estimated` by the caller, only the constraints' `shares` count."""
        self.found = found
        self.notes: list[str] = []  # the value is right on a reading that is stated, but not confirmed
        self.doubts = [reason for share in shares.values() for reason in share.reasons]  # it may be wrong
        masses = self.masses()
        self.total = math.fsum(masses.values())
        self.uncancelled = Uncancelled({} if is_estimated else masses)
        self.error = math.hypot(*(share.error for share in shares.values()))
        for region, share in shares.items():
            self.uncancelled.add(Constraint(region.cause, region.names), share.value)
        if is_estimated:
            return
        self.error = math.hypot(self.error, math.sqrt(found.variance))
        self.match_constants({site: value for site, value in constants.items() if value})
        if found.doubts:
            site = next(filter(None, found.doubts.values()), None)
            unconfirmed = [unit for unit in found.doubts if unit not in found.priors] or found.doubts
            self.doubts.append(
                f"The mass of the prior on {listing(unit.name for unit in unconfirmed)} was not found"
                f"{f' (see `{site.text}`)' if site else ''}, so it was not corrected. {REMEDY}"
            )
        if found.censored:
            self.notes.append(
                f"{listing(sorted(found.censored))} was taken for censored observations, so the mass within "
                "its bounds counts as likelihood. If it is a parameter, truncate its prior with `T[, ]`."
            )
        if found.likelihood:
            formulas = list(dict.fromkeys(site.text for site in found.likelihood.values()))
            self.notes.append(
                f"{listing(formulas[:3])} was taken for part of the likelihood, as it is written."
            )

    def masses(self) -> dict[Unit, float]:
        found, masses = self.found, dict(self.found.fixed)
        owned: dict[Unit, list[Term]] = defaultdict(list)
        for term in found.masses:
            is_known = term.owner not in found.doubts or term.owner in found.priors
            if term.is_pending and term.owner and is_known:
                owned[term.owner].append(term)
        at_test_point = functools.cache(lambda value: float(np.ravel(found.test_points(value))[0]))
        for unit, terms in owned.items():
            if math.isfinite(value := at_test_point(summed(terms))):
                masses[unit] = masses.get(unit, 0) + value
            else:
                found.doubt(unit, terms)
        return masses

    def match_constants(self, constants: dict[Site, float]) -> None:
        """A constant is the prior's if it is its distribution function, or cancels some of its mass."""
        uncancelled, found = self.uncancelled, self.found
        own = {term.site.statement: term.site for terms in found.formulas.values() for term in terms}
        of_likelihood = [
            site
            for site in constants
            if site.statement in found.statements or (site.from_outcome and site.statement not in own)
        ]
        unmatched, incomplete = [], uncancelled.by_name().keys()
        for site, value in constants.items():
            if site in of_likelihood:
                continue
            if not math.isfinite(value):
                kind = self.doubts if uncancelled.total or site.normaliser else self.notes
                kind.append(f"The constant `{site.text}` is not known, and may be the prior's. {REMEDY}")
            elif (unnormalised := site.parameters.intersection(incomplete)) and abs(value) < _SHIFT:
                uncancelled.add(min(unnormalised), value)  # its statement's prior lacks a constant
            elif not site.normaliser:
                unmatched.append(site)
            elif not uncancelled.cancel(value, site.parameters or site.normalises):
                uncancelled.add(min(site.parameters or site.normalises, default=site.text), value)
        for site in uncancelled.cancel_any({site: constants[site] for site in unmatched}, self.error):
            sentence = f"The constant `{site.text}` cancels no prior's mass, so it was kept."
            masses = [value for value in (uncancelled.total, *uncancelled.by_name().values()) if value]
            if any(0 < -constants[site] / value <= 2 for value in masses):
                self.doubts.append(f"{sentence} If it is meant to normalise a prior, remove it. {REMEDY}")
            elif not (found.doubts or (site.from_data and found.likelihood)):
                self.notes.append(sentence)
        # A prior that is written with the number of observations may have a constant that uses it too.
        is_open = any(site.from_outcome for site in own.values()) and abs(uncancelled.total) > EXACT
        for site in of_likelihood:
            if site.from_outcome and site.has_factorial:
                continue  # the factorials of observed counts, which match a prior's mass only by chance
            if math.isfinite(constants[site]) and uncancelled.cancel(constants[site], tolerance=EXACT):
                self.doubts.append(
                    f"The constant `{site.text}` was taken to normalise a prior, which it does exactly, but "
                    f"it may belong to the likelihood. {REMEDY}"
                )
            elif is_open:
                self.doubts.append(
                    f"The constant `{site.text}` may be the likelihood's or a prior's. {REMEDY}"
                )

    def corrections(self) -> Iterator[str]:
        if abs(self.uncancelled.total) < EXACT:
            return
        for name, value in self.uncancelled.by_name().items():
            if isinstance(name, Constraint):
                if abs(value) > 4 * self.error or abs(value) > 0.05:
                    yield (
                        f"Some values of {name.names} are rejected whatever is observed, through "
                        f"{name.cause}. The rest of the prior has log mass {value:.4g}, which was "
                        "subtracted."
                    )
                continue
            site = self.found.sites.get(name)
            aside = f" (with `{site.text}`, and no Jacobian beyond what is written)" if site else ""
            yield f"The prior on `{name}`{aside} has log mass {value:.6g}, which was subtracted."

    def log_mass(self) -> Estimate:
        return Estimate(float(self.uncancelled.total), self.error, tuple(dict.fromkeys(self.doubts)))

    def improper(self, name: str) -> str:
        """The same text for the same density, however it is written; empty if it is proper."""
        kinds = Counter(
            self.describe(unit, own) for unit, own in self.found.improper_terms.items() if unit.name == name
        )
        return "; ".join(text if n == 1 else f"{n} times {text}" for text, n in sorted(kinds.items()))

    def shape(self, name: str) -> str:
        """The same for a proper prior, whose constant is divided out."""
        found, kinds = self.found, set()
        for unit in (unit for unit in found.sequence if unit.name == name):
            stated = found.priors[unit].terms if unit in found.priors else ()
            kinds.add(self.describe(unit, [*stated, *found.formulas[unit]], is_proper=True))
        return min(kinds) + (f" and others ({content_hash(kinds)[:8]})" if len(kinds) > 1 else "")

    def describe(self, unit: Unit, own: list[Term], is_proper: bool = False) -> str:
        points = Points(self.found.bounds, TEST_POINTS[:, 0])
        points.unconstrained[unit] = np.array([-1.3, 0.4, 1.1, 2.9])
        lower, upper = (float(np.ravel(points(bound))[0]) for bound in (unit.lower, unit.upper))
        space = (
            f"a {unit.constraint} of shape {unit.entries.shape}"
            if unit.constraint
            else f"({lower:g}, {upper:g})"
        )
        heights = np.ravel(points(summed(own)))
        heights = heights - heights[0] * is_proper
        if not own or (is_proper and np.abs(heights).max() < 1e-9):
            return f"flat on {space}"
        if is_proper and len(own) == 1 and (call := univariate(own[0])) and call.variate is unit.entries:
            family = next(name for name in FAMILIES if FAMILIES[name] is call.family)
            return f"{family}({', '.join(f'{np.mean(points(arg)):.6g}' for arg in call.args)}) on {space}"
        if unit.constraint or np.isnan(heights).any():
            return f"exp({' + '.join(f'{term.weight:g} * {term.site.text}' for term in own)}) on {space}"
        logs = np.log(np.abs(points(unit.entries)))
        power = (heights[1] - heights[0]) / (logs[1] - logs[0])
        if np.ptp(heights - power * logs) > 1e-9:
            return f"log density {np.round(heights, 6).tolist()} at fixed points of {space}"
        factor = f"{np.exp(heights[0] - power * logs[0]):.6g} "
        return f"{'' if factor == '1 ' else factor}x^{round(power, 6) + 0:g} on {space}"
