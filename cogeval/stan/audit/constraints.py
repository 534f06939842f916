"""Tell what a program rejects whatever was observed, which is the prior's, from what the observations do.

The program is run again with other observations, and the rejected regions are compared.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from cogeval.stan.audit.conditions import Clause, depth
from cogeval.stan.audit.requirements import Rejections, Requirements
from cogeval.stan.audit.sampling import Sampler
from cogeval.stan.audit.sentences import listing, unclear
from cogeval.stan.audit.symbols import Batch, Node, Unit, Value, units, unknown, walk

_PILOT = 2048
_NUMBERS = 3 * 10**7  # in the values of one batch
_NEGLIGIBLE = 0.002  # share of the pilot's draws


class Region:
    """A union of clauses, each with its cause."""

    def __init__(self, causes: Mapping[Clause, str]) -> None:
        self.causes = dict(causes)
        self.depths: dict[Clause, Value] = {clause: depth(clause) for clause in causes}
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
        observed: Collection[str],
        perhaps_observed: Collection[str],
    ) -> None:
        self.requirements, self.data, self.parameters = requirements, data, parameters
        self.doubts: list[str] = []
        run = Rejections(requirements.tree, data, parameters)
        whole = Region(run.region)
        unknowns = {each for each in walk(whole.depths.values()) if each.function is unknown}
        known = whole.causes
        if unknowns:
            known = {c: known[c] for c in known if unknowns.isdisjoint(walk([whole.depths[c]]))}
        self.is_complete = not run.failure and len(known) == len(whole.causes)
        self.prior = self.observed = Region({})
        if not known:
            return
        scores = np.random.default_rng(0).standard_normal((min(_PILOT, whole.rows), sampler.size))
        self.count, self.pilot = len(scores), sampler.draw(dispersed(scores))
        evaluated = self.pilot.branch({})
        met = whole.part(clause for clause in known if np.any(evaluated(whole.depths[clause]) > 0))
        self.prior = self.whatever(met, observed)
        self.observed = met.part(clause for clause in met.causes if clause not in self.prior.causes)
        doubts = len(self.doubts)
        if len(self.whatever(self.prior, perhaps_observed).causes) < len(self.prior.causes):
            names = listing(sorted(requirements.data.intersection(perhaps_observed)))
            self.doubts[doubts:] = [
                unclear(self.prior.cause, self.prior.names, f"which of {names} are observations")
            ]

    def within(self, region: Region) -> np.ndarray:
        return np.broadcast_to(region.depth(self.pilot) > 0, self.count)

    def whatever(self, region: Region, observed: Collection[str]) -> Region:
        """The part of a region that stays rejected with other values of the `observed` data."""
        if not region.causes or self.requirements.data.isdisjoint(observed):
            return region
        runs = (Rejections(self.requirements.tree, data, self.parameters) for data in self.others(observed))
        others = [run.region for run in runs if not run.failure]
        common = region.part(clause for clause in region.causes if all(clause in other for other in others))
        rest = region.part(clause for clause in region.causes if clause not in common.causes)
        if others and not rest.causes:
            return region
        free = ~self.within(common)
        ours, theirs = self.within(rest) & free, [self.within(Region(other)) & free for other in others]
        if others and np.mean(ours & np.all(theirs, axis=0)) < _NEGLIGIBLE * min(1, 20 * ours.mean() + 1e-9):
            return common
        if others and all(np.array_equal(ours, other) for other in theirs):
            return region
        open_ = rest if others else region
        self.doubts.append(unclear(open_.cause, open_.names, "whether that is so whatever was observed"))
        return common

    def others(self, observed: Collection[str]) -> Iterator[dict[str, Any]]:
        """The data, with observations at their extremes. Real numbers keep their sign if they share one."""
        declared = {each.name: each for each in self.requirements.tree.data}
        choices = {}
        for name in sorted(self.requirements.data.intersection(observed, self.data)):
            values, bounds = np.asarray(self.data[name], float), (declared[name].lower, declared[name].upper)
            if not values.size:
                continue
            lower, upper = (_number(b.name, self.data, end) for b, end in zip(bounds, (-1, 1), strict=True))
            if declared[name].type == "int":
                ends = [
                    min(values.min(), 0),
                    1,
                    values.max(),
                    upper if upper < math.inf else values.max() + 1,
                ]
                options = [np.full(values.shape, end) for end in (*ends, values.min(), 2)]
            else:
                size = np.abs(values) + 1e-3 * np.abs(values).max() + 1e-30
                signs = np.sign(values).min() or 1, np.sign(values).max() or 1
                options = [sign * size * factor for sign in signs for factor in (1e9, 1e-9)]
                options += [np.full(values.shape, np.median(values)), values * 1.1]
            choices[name] = [np.clip(option, lower, upper) for option in options]
        for turn in range(6):  # with several variables, also at opposite extremes
            for shift in range(min(2, len(choices))):
                changed = {
                    name: options[(turn + 3 * shift * k) % 6]
                    for k, (name, options) in enumerate(choices.items())
                }
                yield {**self.data, **changed}


def _number(bound: Any, data: Mapping[str, Any], side: int) -> Any:
    """A declared bound, if it is a number or a variable of the data."""
    value = data.get(bound, side * math.inf) if isinstance(bound, str) else bound
    return value if np.ndim(value) == 0 and type(value) is not Node else side * math.inf
