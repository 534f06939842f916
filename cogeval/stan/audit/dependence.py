"""Which data are observations, and which priors are made from them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cogeval.stan.audit.flow import Context, Roles, family, named, statements
from cogeval.stan.audit.syntax import Declaration, Expression

_EXTREMES = ("min", "max")
_SUMMARIES = (*_EXTREMES, "mean", "sd", "variance", "quantile", "sum", "dot_self", "sort_asc", "sort_desc")
_SLICES = ("head", "segment")
_SCALING = ("Times", "EltTimes", "Divide", "EltDivide")
_ARITHMETIC = (*_SCALING, "Plus", "Minus", "fma")
_BOUNDING = {"wiener": 3, "uniform": 3, "pareto": 2, "pareto_type_2": 2}


class Dependence:
    """From the program's text, and from the data for a fastest time that was computed outside it."""

    def __init__(self, roles: Roles, data: Mapping[str, Any]) -> None:
        self.roles, self.flow, tree = roles, roles.plain, roles.tree
        formulas = [roles.facts(value) | roles.controlling(*where.tests) for value, where in roles.targets]
        used = set().union(*(named(f, "data", "control") for f in formulas if named(f, "parameter")))
        # A likelihood that is written by hand does not say which of its data were observed.
        candidates = used - roles.sizes - roles.outcomes - roles.dimensions
        self.observed, self.maybe_observed = set(roles.outcomes), candidates
        if not self.observed and len(likely := candidates & self.flow.arrays or candidates) == 1:
            self.observed, self.maybe_observed = likely, set()
        elif self.observed:
            self.maybe_observed &= roles.series
        real = {each.name for each in tree.data if each.type == "real" and np.size(data.get(each.name, ()))}
        settings = self.flow.data(*(part for call in roles.priors for part in call.args[1:]))
        settings -= self.flow.data(*(each.upper for each in tree.parameters))
        times = np.concatenate(
            [[], *(np.asarray(data[name], float).ravel() for name in real & self.observed)]
        )
        self.minima = {
            name for name in real - self.observed - settings if _are_minima(name, data[name], times)
        }
        self.observed |= self.minima
        self.real = self.observed & real
        # Whatever makes one number of the observations is a summary, such as a loop that finds the least.
        prepared = statements(tree.preparation, Context())
        self.scalars = {s.name for s, where in prepared if s.kind == "declare" and not (s.args or where.loop)}

    def summarises(self, value: Expression, kinds: tuple[str, ...] = _SUMMARIES) -> set[str]:
        """The observations that reach a value through a summary of them, such as `min(rt)`."""
        found = set()
        for part in self.flow.reaching(value):
            if part.kind == "variable" and part.name in self.minima:
                found |= self.observed
            elif part.kind == "variable" and part.name in self.scalars and kinds is _SUMMARIES:
                found |= self.flow.data(part) & self.real
            elif part.name in kinds and len(part.args) == 1 + (part.name == "quantile"):
                slices = [each for each in part.walk() if each.kind == "range" or each.name in _SLICES]
                # A running summary uses only what came before.
                ends = [end for each in slices for end in each.args[1:] if end.kind != "index"]
                if not self.flow.varies(part) and not named(self.flow.facts(*ends), "loop"):
                    found |= self.flow.data(part) & (self.real if part.name in _EXTREMES else self.observed)
        return found

    def observed_bounds(self, declared: Declaration) -> tuple[bool, bool]:
        lower, upper = (self.flow.data(bound) & self.observed for bound in (declared.lower, declared.upper))
        return bool(lower - self.minima), bool(upper)

    def is_plain(self, declared: Declaration) -> bool:
        """Whether its bounds from the observations only say where the likelihood ends."""
        bounds = zip((declared.lower, declared.upper), self.observed_bounds(declared), strict=True)
        parts = self.flow.reaching(*(bound for bound, observed in bounds if observed))
        limits = [p for p in parts if p.name in ("fmin", "fmax", *_EXTREMES) and len(p.args) > 1]
        constants = [
            part
            for part in self.flow.reaching(*(value for value, _ in self.roles.targets))
            if part.kind == "cdf" or part.name in ("Phi", "erf", "erfc")
        ]
        by_hand = any(not self.flow.varies(part.args[0]) and self.summarises(part) for part in constants)
        is_truncation = limits or by_hand or self.flow.varies(*parts) or declared.name in self.stated()
        return not is_truncation and self.may_end_likelihood(declared.name)

    def is_from_observations(self, setting: Expression) -> bool:
        """An argument with parameters too may be a link in a sequence, which only a summary gives away."""
        is_fixed = not self.flow.varies(setting) and not named(self.flow.facts(setting), "loop")
        return bool((is_fixed and self.flow.data(setting) & self.observed) or self.summarises(setting))

    def may_end_likelihood(self, name: str) -> bool:
        """Whether a parameter bears on the observations' support, or on a likelihood that may hide one."""
        parts = [part for call in self.roles.likelihoods for part in call.args[: _support(call)]]
        parts += [
            bound for part in self.flow.expressions if part.kind == "truncated" for bound in part.args[1:]
        ]
        formulas = [self.roles.facts(value) for value, _ in self.roles.targets]
        formulas = [facts for facts in formulas if named(facts, "data", "control") & self.observed]
        return name in self.flow.parameters(*parts).union(*(named(facts, "parameter") for facts in formulas))

    def stated(self) -> set[str]:
        """The parameters whose priors have summaries of the observations as arguments or limits."""
        calls = [(call, call.args[1:]) for call in self.roles.priors]
        calls += [(p.args[0], p.args[1:]) for p in self.flow.expressions if p.kind == "truncated"]
        return set().union(
            *(
                self.flow.parameters(call.args[0])
                for call, settings in calls
                if call in self.roles.priors and any(map(self.is_from_observations, settings))
                if not self.flow.data(call.args[0]) & self.observed
            )
        )

    def scaled(self) -> set[str]:
        """The parameters that the likelihood takes in units of a summary of its own observations."""
        found: set[str] = set()
        uses: list[tuple[tuple[Expression, ...], set[str], tuple[str, ...]]]
        uses = [(call.args, self.roles.described(call), _SUMMARIES) for call in self.roles.likelihoods]
        uses += [((value,), self.observed, _EXTREMES) for value, _ in self.roles.targets]
        for values, described, kinds in uses:
            for part in self.flow.reaching(*values):
                if part.name in (_ARITHMETIC if kinds is _SUMMARIES else _SCALING) and self.flow.varies(part):
                    fixed = [side for side in part.args if not self.flow.varies(side)]
                    if any(self.summarises(side, kinds) & described for side in fixed):
                        found |= self.flow.parameters(part)
        return found


def _support(call: Expression) -> int | None:
    """How many of a density's arguments may bear on its support, the variate first."""
    return None if call.function else _BOUNDING.get(family(call), 1)


def _are_minima(name: str, values: Any, observed: np.ndarray) -> bool:
    """Whether the values are the least of the observations, in all or for each person.

    Under a name that says so, they may be rounded, a little less, or in seconds for times in milliseconds.
    """
    values, sizes = np.unique(np.asarray(values, float)), np.abs(observed)
    sizes = sizes[(sizes > 0) & (observed != -1)]  # ragged times are padded with 0 or -1
    if not 0 < 2 * len(values) <= len(sizes) or len(np.unique(sizes)) < min(len(sizes), 20) / 2:
        return False
    if "min" in name.lower():
        return any(0.9 < values[0] * unit / sizes.min() < 1.02 for unit in (1, 1000))
    is_round = float(f"{values[0]:.0e}") == values[0]
    return bool(not is_round and values[0] == sizes.min() and np.isin(values, sizes).all())
