"""Tell a prior's constraints, which hold whatever was observed, from regions of zero likelihood.

The program is run again with other observations, and the rejected regions are compared.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from cogeval.stan.audit.conditions import Clause, depth
from cogeval.stan.audit.dependence import Dependence
from cogeval.stan.audit.requirements import RejectionRun, Requirements
from cogeval.stan.audit.sampling import Sampler
from cogeval.stan.audit.sentences import listing, unclear
from cogeval.stan.audit.symbols import Batch, Unit, Value, units, unknown, walk

_PILOT_DRAWS = 2048
_NUMBERS = 3 * 10**7  # in the values of one batch
_SHORT = 500  # steps; a longer likelihood will have met most outcomes
_NEGLIGIBLE = 0.002  # share of the pilot's draws


class Region:
    """A union of clauses, each with its cause."""

    def __init__(self, causes: Mapping[Clause, str], *, with_ties: bool = False) -> None:
        self.causes = dict(causes)
        self.depths: dict[Clause, Value] = {clause: depth(clause, with_ties=with_ties) for clause in causes}
        self.units = sorted(units(*self.depths.values()), key=lambda unit: unit.order)

    def part(self, kept: Iterable[Clause]) -> "Region":
        return Region({clause: self.causes[clause] for clause in kept})

    def units_of(self, clause: Clause) -> frozenset[Unit]:
        return units(self.depths[clause])

    @property
    def rows(self) -> int:
        """How many draws to evaluate at once."""
        return max(64, _NUMBERS // (100 + sum(1 for _ in walk(self.depths.values()))))

    @np.errstate(all="ignore")
    def depth(self, batch: Batch) -> Value:
        """Positive within the region, and 0 outside it."""
        own = batch.branch({})
        return sum(np.clip(np.nan_to_num(own(each)), 0, 1e50) for each in self.depths.values())

    @property
    def cause(self) -> str:
        causes = list(dict.fromkeys(self.causes.values()))
        return " and ".join(causes[:3]) + " and more" * (len(causes) > 3)

    @property
    def names(self) -> str:
        return listing(unit.name for unit in self.units)


def dispersed(scores: np.ndarray) -> np.ndarray:
    """The second half of the rows reach into the tails, where a rare region or a far mode may lie."""
    stretch = np.ones(len(scores))
    stretch[len(scores) // 2 :] = np.resize([1.5, 2.5, 2, 4], len(scores) - len(scores) // 2)
    return scores * stretch[:, None]


class Constraints:
    """`prior` is rejected whatever was observed, and `observed` only with these observations."""

    def __init__(
        self,
        requirements: Requirements,
        data: Mapping[str, Any],
        parameters: Mapping[str, Value],
        sampler: Sampler,
        dependence: Dependence,
        is_modelled: Callable[[Mapping[str, Any]], bool],
    ) -> None:
        """`is_modelled` tells whether the likelihood describes any of some other data."""
        self.requirements, self.data, self.is_modelled = requirements, data, is_modelled
        self.run = partial(RejectionRun, requirements.tree, parameters=parameters)
        self.declared = {each.name: each for each in requirements.tree.data}
        self.doubts: list[str] = []
        run = self.run(data)
        whole = Region(run.region)
        unknowns = {each for each in walk(whole.depths.values()) if each.function is unknown}
        known = [c for c in whole.causes if not unknowns or unknowns.isdisjoint(walk([whole.depths[c]]))]
        self.is_complete = not run.failure and len(known) == len(whole.causes)
        self.prior = self.observed = Region({})
        if not known:
            return
        scores = np.random.default_rng(0).standard_normal((min(_PILOT_DRAWS, whole.rows), sampler.size))
        self.count, self.pilot = len(scores), sampler.draw(dispersed(scores))
        evaluated = self.pilot.branch({})
        reached = whole.part(clause for clause in known if np.any(evaluated(whole.depths[clause]) > 0))
        invalid = self.invalid(reached, run, dependence.observed)
        self.prior = self.always_rejected(reached, dependence.observed, invalid)
        self.observed = reached.part(clause for clause in reached.causes if clause not in self.prior.causes)
        if reached.causes or run.steps < _SHORT:
            self.check_other_outcomes(dependence.observed | dependence.maybe_observed)
        doubts, maybe_observed = len(self.doubts), dependence.maybe_observed
        invalid = self.invalid(self.prior, run, maybe_observed)
        if len(self.always_rejected(self.prior, maybe_observed, invalid).causes) < len(self.prior.causes):
            names = listing(sorted(requirements.data & maybe_observed))
            self.doubts[doubts:] = [
                unclear(self.prior.cause, self.prior.names, f"which of {names} are observations")
            ]

    def within(self, region: Region) -> np.ndarray:
        return np.broadcast_to(region.depth(self.pilot) > 0, self.count)

    def data_of_type(self, names: Collection[str], type: str) -> dict[str, np.ndarray]:
        """Those of this type that can bear on a rejection."""
        used = sorted(self.requirements.data.intersection(names, self.data))
        found = {
            name: np.asarray(self.data[name], float) for name in used if self.declared[name].type == type
        }
        return {name: values for name, values in found.items() if values.size}

    def invalid(self, region: Region, run: RejectionRun, observed: Collection[str]) -> set[Clause]:
        """Where the model is undefined by no observed number, though outcomes may select the statement."""
        found = run.invalid.intersection(region.causes)
        if found and (real := self.data_of_type(observed, "real")):
            found &= self.run({**self.data, **{name: real[name] * (1 + 2.0**-20) for name in real}}).invalid
        return found

    def check_other_outcomes(self, observed: Collection[str]) -> None:
        """Where one outcome's probability is negative the others' sum to over 1, and Stan may not object."""
        counts, excluded = self.data_of_type(observed, "int"), self.within(self.prior)
        for name, values in counts.items():
            lower, upper = self.limits(name)
            near = {values.min() - 1, values.max() + 1} if np.ptp(values) == 0 else set()
            for outcome in sorted({*np.unique(values)[:4], values.max(), *near}):
                if not min(values.min(), max(lower, 0)) <= outcome <= upper:
                    continue
                other = self.run({**self.data, name: np.full(values.shape, outcome)})
                invalid = Region({c: cause for c, cause in other.region.items() if c in other.invalid})
                if not other.failure and np.mean(self.within(invalid) & ~excluded) > _NEGLIGIBLE:
                    question = f"whether that is meant for every value of `{name}`"
                    return self.doubts.append(unclear(invalid.cause, invalid.names, question))

    def always_rejected(self, region: Region, observed: Collection[str], invalid: set[Clause]) -> Region:
        """The part of a region that stays rejected with other values of the `observed` data."""
        if len(invalid) == len(region.causes) or self.requirements.data.isdisjoint(observed):
            return region
        runs = (self.run(data) for data in self.extreme_data(observed) if self.is_modelled(data))
        others = [run.region for run in runs if not run.failure]
        common = region.part(c for c in region.causes if c in invalid or all(c in other for other in others))
        rest = region.part(clause for clause in region.causes if clause not in common.causes)
        if others and not rest.causes:
            return region
        free = ~self.within(common)
        here, elsewhere = self.within(rest) & free, [self.within(Region(other)) & free for other in others]
        negligible = _NEGLIGIBLE * min(1, 20 * here.mean() + 1e-9)
        if others and np.mean(here & np.all(elsewhere, axis=0)) < negligible:
            return common
        if others and all(np.array_equal(here, other) for other in elsewhere):
            return region
        open_ = rest if others else region
        self.doubts.append(unclear(open_.cause, open_.names, "whether that is so whatever was observed"))
        return common

    def limits(self, name: str) -> tuple[float, float]:
        """A variable's declared bounds, if they are numbers or scalars of the data."""
        bounds = [bound.name for bound in (self.declared[name].lower, self.declared[name].upper)]
        lower, upper = (self.data.get(bound) if isinstance(bound, str) else bound for bound in bounds)
        return (
            float(lower) if isinstance(lower, Real) else -math.inf,
            float(upper) if isinstance(upper, Real) else math.inf,
        )

    def extreme_data(self, observed: Collection[str]) -> Iterator[dict[str, Any]]:
        """The data, with observations at their extremes. Real numbers keep their sign if they share one."""
        choices = {}
        for name, values in self.data_of_type(observed, "int").items():
            top = self.limits(name)[1] if self.limits(name)[1] < math.inf else values.max() + 1
            ends = (min(values.min(), 0), 1, values.max(), top, values.min(), 2)
            choices[name] = [np.full(values.shape, end) for end in ends]
        for name, values in self.data_of_type(observed, "real").items():
            size = np.abs(values) + 1e-3 * np.nanmax(np.abs(values)) + 1e-30
            signs = np.nanmin(np.sign(values)) or 1, np.nanmax(np.sign(values)) or 1
            choices[name] = [sign * size * factor for sign in signs for factor in (1e9, 1e-9)]
            choices[name] += [np.full(values.shape, np.nanmin(values)), values * 1.1]
        for turn in range(6):  # with several variables, also at opposite extremes
            for shift in range(min(2, len(choices))):
                changed = {
                    name: np.clip(options[(turn + 3 * shift * k) % 6], *self.limits(name))
                    for k, (name, options) in enumerate(choices.items())
                }
                yield {**self.data, **changed}
