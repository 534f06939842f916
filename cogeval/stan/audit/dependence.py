"""Which data are observations, and which priors are made from them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cogeval.stan.audit.flow import Roles, named
from cogeval.stan.audit.syntax import Declaration, Expression

_EXTREMES = ("min", "max")
_SUMMARIES = (*_EXTREMES, "mean", "sd", "variance", "quantile")
_SCALING = ("Times", "EltTimes", "Divide", "EltDivide")
_ARITHMETIC = (*_SCALING, "Plus", "Minus", "fma")


class Dependence:
    """From the program's text, and from the data for a fastest time that was computed outside it."""

    def __init__(self, roles: Roles, data: Mapping[str, Any]) -> None:
        self.roles, self.flow, tree = roles, roles.plain, roles.tree
        self.targets = [(s.args[0], context) for s, context in roles.statements if s.kind == "target"]
        formulas = [roles.facts(value) | roles.steering(*context.tests) for value, context in self.targets]
        used = set().union(*(named(f, "data", "steer") for f in formulas if named(f, "parameter")))
        # A likelihood that is written by hand does not say which of its data were observed.
        candidates = used - roles.sizes - roles.outcomes - self.flow.data(*roles.parameter_sizes)
        self.observed, self.perhaps = set(roles.outcomes), candidates
        if not self.observed and len(likely := candidates & self.flow.arrays or candidates) == 1:
            self.observed, self.perhaps = likely, set()
        elif self.observed:
            self.perhaps &= roles.series
        real = {each.name for each in tree.data if each.type == "real" and np.size(data.get(each.name, ()))}
        settings = self.flow.data(*(part for call in roles.priors for part in call.args[1:]))
        settings -= self.flow.data(*(each.upper for each in tree.parameters))
        times = np.concatenate([[], *(np.ravel(data[name]) for name in real & self.observed)])
        self.minima = {
            name for name in real - self.observed - settings if _are_minima(name, data[name], times)
        }
        self.observed |= self.minima

    def summarises(self, value: Expression, kinds: tuple[str, ...] = _SUMMARIES) -> set[str]:
        """The observations that reach a value through a summary of them, such as `min(rt)`."""
        found = set()
        for part in self.flow.reaching(value):
            if part.kind == "variable" and part.name in self.minima:
                found |= self.observed
            elif part.name in kinds and len(part.args) == 1 + (part.name == "quantile"):
                stretches = [each for each in part.walk() if each.kind == "range" or each.name == "head"]
                # A running summary uses only what came before.
                ends = [end for each in stretches for end in each.args[1:] if end.kind != "index"]
                if not self.flow.varies(part) and not named(self.flow.facts(*ends), "loop"):
                    found |= self.flow.data(part) & self.observed
        return found

    def observed_bounds(self, declared: Declaration) -> tuple[bool, bool]:
        lower, upper = (self.flow.data(bound) & self.observed for bound in (declared.lower, declared.upper))
        return bool(lower - self.minima), bool(upper)

    def is_plain(self, declared: Declaration) -> bool:
        """Whether its bounds from the observations hold no other limit, and its prior is not cut to them."""
        bounds = zip((declared.lower, declared.upper), self.observed_bounds(declared), strict=True)
        parts = self.flow.reaching(*(bound for bound, observed in bounds if observed))
        limits = [p for p in parts if p.name in ("fmin", "fmax", *_EXTREMES) and len(p.args) > 1]
        constants = [
            part
            for part in self.flow.reaching(*(value for value, _ in self.targets))
            if part.kind == "cdf" or part.name in ("Phi", "erf", "erfc")
        ]
        by_hand = any(not self.flow.varies(part.args[0]) and self.summarises(part) for part in constants)
        return not (limits or by_hand or self.flow.varies(*parts) or declared.name in self.stated())

    def stated(self) -> set[str]:
        """The parameters whose priors have summaries of the observations as arguments or limits."""
        calls = [(call, call.args[1:]) for call in self.roles.priors]
        calls += [(p.args[0], p.args[1:]) for p in self.flow.expressions if p.kind == "truncated"]
        return set().union(
            *(
                self.flow.parameters(call.args[0])
                for call, settings in calls
                if call in self.roles.priors and any(map(self.summarises, settings))
                if not self.flow.data(call.args[0]) & self.observed
            )
        )

    def scaled(self) -> set[str]:
        """The parameters that the likelihood takes in units of a summary of its own observations."""
        found: set[str] = set()
        uses: list[tuple[tuple[Expression, ...], set[str], tuple[str, ...]]]
        uses = [(call.args, self.roles.described(call), _SUMMARIES) for call in self.roles.likelihoods]
        uses += [((value,), self.observed, _EXTREMES) for value, _ in self.targets]
        for values, described, kinds in uses:
            for part in self.flow.reaching(*values):
                if part.name in (_ARITHMETIC if kinds is _SUMMARIES else _SCALING) and self.flow.varies(part):
                    fixed = [side for side in part.args if not self.flow.varies(side)]
                    if any(self.summarises(side, kinds) & described for side in fixed):
                        found |= self.flow.parameters(part)
        return found


def _are_minima(name: str, values: Any, observed: np.ndarray) -> bool:
    """Whether the values are the least of the observations, in all or for each person."""
    values, positive = np.ravel(values), observed[observed > 0]  # ragged times are padded with 0 or -1
    if not 0 < 2 * len(values) <= len(positive) or len(np.unique(positive)) < min(len(positive), 20) / 2:
        return False
    by_chance = float(f"{values.min():.0e}") == values.min() and "min" not in name.lower()  # a round number
    return bool(not by_chance and values.min() == positive.min() and np.isin(values, positive).all())
