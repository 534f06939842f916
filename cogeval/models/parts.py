"""A prior cut into parts that are each smooth.

Samplers and grids miss modes, gaps and plateaus. So each component of a mixture, each hill of a table and
the plateau of a vague prior is a part of its own, and the marginal likelihood is the sum over the parts.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from cogeval.core.errors import InputError
from cogeval.evidence.problem import Estimate
from cogeval.models.blocks import Block, Fixed, Scalar, Simplex
from cogeval.models.priors import Beta, Dirichlet, Gamma, LogNormal, Ordered, Tabulated, alternatives

MAX_PARTS = 256
MAX_ORDERED = 18  # weights in an order other than one chain
Values = Mapping[str, np.ndarray]
"""Numbers, and the logs of weights. The last axis is the points; it has length 1 for a fixed value."""


class Option(NamedTuple):
    """One smooth piece of a parameter's prior."""

    weight: float
    block: Block
    plateau: bool = False  # a point near 0 that stands for all the values which data cannot tell from it


@dataclass(frozen=True, eq=False)
class Part:
    """A block for each of a person's `columns`, then `spread_<name>` for those that vary between people.

    Points have a row each, with the blocks' unconstrained coordinates in that order.
    """

    log_weight: float
    blocks: Mapping[str, Block]
    plateaus: frozenset[str]
    columns: Mapping[str, Sequence[str]]  # what users call the numbers of each block

    @cached_property
    def places(self) -> dict[str, slice]:
        """Each block's coordinates."""
        ends = list(itertools.accumulate((block.size for block in self.blocks.values()), initial=0))
        return dict(zip(self.blocks, map(slice, ends, ends[1:]), strict=True))

    @cached_property
    def size(self) -> int:
        return sum(block.size for block in self.blocks.values())

    @cached_property
    def group(self) -> Self:
        """The same without the spreads."""
        return replace(self, blocks={name: self.blocks[name] for name in self.columns})

    @cached_property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """Of each free parameter."""
        return {x: b.support for name, b in self.blocks.items() if b.size for x in self.names(name)}

    def names(self, block: str) -> Sequence[str]:
        return self.columns.get(block, [block])

    @cached_property
    def _free(self) -> list[tuple[str, Block, slice]]:
        return [(name, block, self.places[name]) for name, block in self.blocks.items() if block.size]

    @cached_property
    def _origin(self) -> Values:
        return {name: block.value(np.zeros((block.size, 1))) for name, block in self.blocks.items()}

    @np.errstate(all="ignore")
    def values(self, points: np.ndarray) -> Values:
        return {**self._origin, **{name: block.value(points.T[place]) for name, block, place in self._free}}

    def named(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Each parameter's values as users read them, the fixed ones too."""
        return {
            column: row if len(row) == len(points) else row.repeat(len(points))
            for name, value in self.values(points).items()
            for column, row in zip(
                self.names(name), np.exp(value) if value.ndim == 2 else [value], strict=True
            )
        }

    @np.errstate(all="ignore")
    def log_prior(self, points: np.ndarray, values: Values) -> np.ndarray:
        total = np.zeros(len(points))
        for name, block, place in self._free:
            total += block.log_prior(points.T[place], values[name])
        return total

    def constant(self, rng: np.random.Generator, tolerance: float) -> Estimate:
        """What turns the integral of `log_prior` into the part's weight."""
        masses = (block.log_mass(rng, tolerance) for block in self.blocks.values())
        return Estimate(self.log_weight) - sum(masses, Estimate(0.0))

    @np.errstate(all="ignore")
    def from_scores(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points for standard normal scores, and the log weights that make them a sample from the prior."""
        pairs = [block.from_scores(scores.T[self.places[name]]) for name, block in self.blocks.items()]
        points = np.vstack([np.empty((0, len(scores))), *(u for u, _ in pairs)]).T
        return points, np.zeros(len(scores)) + sum(weight for _, weight in pairs)

    def starts(self, count: int, rng: np.random.Generator, margin: float = 0.01) -> np.ndarray:
        """Points all over the prior, but for this share of it at either end of each coordinate."""
        return self.from_scores(special.ndtri(rng.uniform(margin, 1 - margin, (count, self.size))))[0]

    @cached_property
    def candidates(self) -> np.ndarray:
        """Always the same points, from which to look for modes."""
        return self.starts(128, np.random.default_rng(0), 1e-3)

    @np.errstate(all="ignore")
    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Points from the prior."""
        return np.vstack(
            [np.empty((0, count)), *(block.draw(rng, count) for block in self.blocks.values())]
        ).T

    def centre_and_spread(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation between people: both points x the group's coordinates."""
        values = self.values(points)
        rows = [values[f"spread_{name}"] for name in self.columns for _ in range(self.blocks[name].size)]
        spread = np.array(np.broadcast_arrays(*rows)) if rows else np.zeros((0, 1))
        return points[:, : self.group.size], spread.T


def combinations(
    options: Mapping[str, list[Option]], spreads: Mapping[str, Any], floor: float = 0.0
) -> Iterator[tuple[float, dict[str, Block], frozenset[str]]]:
    """The first three fields of each part. In a hierarchy, `spreads` has a prior for each parameter."""
    varying = [name for name in spreads if any(option.block.size for option in options[name])]
    options = {**options, **{f"spread_{name}": scalars(spreads[name], floor) for name in varying}}
    if math.prod(map(len, options.values())) > MAX_PARTS:
        raise InputError(
            f"The priors have more than {MAX_PARTS} combinations of components and separate hills. Use fewer"
            " components, or smooth the table."
        )
    for choice in itertools.product(*options.values()):
        chosen = dict(zip(options, choice, strict=True))
        blocks = {name: option.block for name, option in chosen.items()}
        plateaus = frozenset(name for name, option in chosen.items() if option.plateau)
        yield sum(math.log(option.weight) for option in choice), blocks, plateaus


def free_bounds(parts: Sequence[Part]) -> dict[str, tuple[float, float]]:
    """The range of each parameter whose value is not the same all over the prior."""
    found = {}
    for name in parts[0].blocks:
        for column in parts[0].names(name):
            ends = [
                part.bounds.get(column) or tuple(part.named(np.zeros((1, part.size)))[column])
                for part in parts
            ]
            if len(values := {float(x) for pair in ends for x in pair}) > 1:
                found[column] = min(values), max(values)
    return found


def smooth(setting: Any) -> list[tuple[float, Any]]:
    """Weighted settings without mixtures, and with tables cut into simple hills."""
    return [
        (weight * share, piece)
        for weight, item in alternatives(setting)
        for share, piece in (_hills(*item.table()[:2]) if isinstance(item, Tabulated) else [(1.0, item)])
    ]


def _hills(x: np.ndarray, y: np.ndarray) -> list[tuple[float, Tabulated]]:
    """A table cut at gaps, at deep valleys, and at spikes that a coarse look would miss."""
    if not y.any():
        return []
    start, stop = np.flatnonzero(y)[[0, -1]]
    x, y = x[max(start - 1, 0) : stop + 2], y[max(start - 1, 0) : stop + 2]
    masses = np.diff(x) * (y[1:] + y[:-1]) / 2
    if len(x) > 2:
        rims = np.minimum(np.maximum.accumulate(y), np.maximum.accumulate(y[::-1])[::-1])
        depth = y[1:-1] / rims[1:-1]
        # Seen on the logit scale, as the samplers see it, where the ends are magnified.
        u = np.arange(-16, 16, 0.25)
        seen = np.interp(x[0] + np.ptp(x) / (1 + np.exp(-u)), x, y) @ (np.ptp(x) / 8 / (1 + np.cosh(u)))
        if depth.min() < 0.05 or abs(seen / masses.sum() - 1) > 0.03:
            median = np.abs(np.cumsum(masses)[:-1] - masses.sum() / 2)
            cut = 1 + int(np.argmin(depth if depth.min() < 0.05 else median))
            return _hills(x[: cut + 1], y[: cut + 1]) + _hills(x[cut:], y[cut:])
    return [(float(masses.sum()), Tabulated(tuple(x), tuple(y)))] if masses.sum() > 0 else []


def scalars(setting: Any, floor: float = 0.0) -> list[Option]:
    """A prior with much mass below `floor` gets a plateau for that."""
    found = []
    for weight, item in smooth(setting):
        if isinstance(item, float):
            found.append(Option(weight, Fixed(np.array(item))))
        elif isinstance(item, Gamma | LogNormal | Beta) and (below := item.cdf(floor)) > 0.01:
            if below < 1:
                found.append(Option(weight, Scalar(item, floor)))
            found.append(Option(weight * below, Fixed(np.array(floor * 1e-3)), plateau=True))
        else:
            found.append(Option(weight, Scalar(item)))
    return found


def simplex(prior: Dirichlet | Ordered, labels: Sequence[str], what: str) -> Simplex:
    """`what` says which weights there are, for messages."""
    order = _order(prior, labels, what) if isinstance(prior, Ordered) else ()
    return Simplex(np.ones(len(labels)) * prior.alpha, order)


def position(key: str | int, labels: Sequence[str], what: str) -> int:
    if isinstance(key, int) and key <= len(labels):
        return key - 1
    if isinstance(key, str):
        for name in (key, key.partition("_")[2]):  # dim_size and w_size stand for size too
            if name in labels:
                return labels.index(name)
    raise InputError(f"There is no weight {key!r}: {what}.")


def _order(prior: Ordered, labels: Sequence[str], what: str) -> tuple[tuple[int, tuple[int, ...]], ...]:
    chains = prior.order or [range(1, len(labels) + 1)]
    above: dict[int, set[int]] = {}
    for chain in chains:
        for larger, smaller in itertools.pairwise(position(key, labels, what) for key in chain):
            above.setdefault(smaller, set()).add(larger)
    if len(chains) > 1 and len(set(above).union(*above.values())) > MAX_ORDERED:
        raise InputError(f"Several orders may involve at most {MAX_ORDERED} weights.")
    try:
        ranked = list(TopologicalSorter(above).static_order())
    except CycleError as error:
        raise InputError(f"{prior} contradicts itself: a weight would be larger than itself.") from error
    return tuple((k, tuple(sorted(above[k]))) for k in ranked if k in above)
