"""A model applied to a design, cut into parts that each have one smooth prior.

Samplers and grids miss modes, gaps and plateaus. So each component of a mixture, each hill of a table and
the plateau of a vague prior is a part of its own, and the marginal likelihood is the sum over the parts.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from cogeval.core.errors import InputError
from cogeval.gcm.blocks import Block, Fixed, Learner, Scalar, Share, Simplex
from cogeval.gcm.data import Design
from cogeval.gcm.likelihood import Space, Values
from cogeval.gcm.model import GCM, TYPICAL_C, OptimalAttention, Relative, alternatives
from cogeval.priors import Beta, Dirichlet, Gamma, LogNormal, Ordered, ScalarPrior, Tabulated

SCALARS = ("c", "gamma", "p", "r")
PARAMETERS = (*SCALARS, "attention", "bias")
MAX_PARTS = 256
GRID_WORK = 10**7
MAX_ORDERED = 18  # weights in an order other than one chain


@dataclass(frozen=True, eq=False)
class Part:
    """Blocks for `PARAMETERS`, then `spread_<name>` for those that vary between people.

    Points have a row each, with the blocks' unconstrained coordinates in that order.
    """

    log_weight: float
    blocks: Mapping[str, Block]
    design: Design
    space: Space
    unit: float  # of distance, in the units of the data
    guessing: bool = False  # on a plateau where responses do not depend on the stimulus

    @cached_property
    def places(self) -> dict[str, slice]:
        """Each block's coordinates."""
        ends = list(itertools.accumulate((block.size for block in self.blocks.values()), initial=0))
        return dict(zip(self.blocks, map(slice, ends, ends[1:]), strict=True))

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks.values())

    @property
    def suits_grid(self) -> bool:
        """Whether the grid is quicker than sampling: its nodes grow about twentyfold with each parameter."""
        return self.size <= 3 and self.space.gaps[..., 0].size * 20**self.size <= GRID_WORK

    @cached_property
    def group(self) -> "Part":
        """The same without the spreads."""
        return replace(self, blocks={name: self.blocks[name] for name in PARAMETERS})

    @np.errstate(all="ignore")
    def values(self, points: np.ndarray) -> Values:
        return {name: block.value(points.T[self.places[name]]) for name, block in self.blocks.items()}

    @np.errstate(all="ignore")
    def log_prior(self, points: np.ndarray, values: Values) -> np.ndarray:
        terms = (b.log_prior(points.T[self.places[name]], values[name]) for name, b in self.blocks.items())
        return np.zeros(len(points)) + sum(terms)

    @np.errstate(all="ignore")
    def from_cube(self, cube: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points, and the log weights that make them a sample from the prior."""
        pairs = [block.from_cube(cube.T[self.places[name]]) for name, block in self.blocks.items()]
        return np.vstack([u for u, _ in pairs]).T, np.zeros(len(cube)) + sum(weight for _, weight in pairs)

    @cached_property
    def candidates(self) -> np.ndarray:
        """Points all over the prior, always the same, from which to look for modes."""
        return self.from_cube(np.random.default_rng(0).uniform(1e-3, 1 - 1e-3, (128, self.size)))[0]

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Points from the prior."""
        return np.vstack([block.draw(rng, count) for block in self.blocks.values()]).T

    def spreads(self, values: Values) -> np.ndarray:
        """The standard deviation between people of each of the group's coordinates: coordinates x points."""
        rows = [values[f"spread_{name}"] for name in PARAMETERS for _ in range(self.blocks[name].size)]
        return np.array(np.broadcast_arrays(*rows)) if rows else np.zeros((0, 1))


def split(model: GCM, design: Design, trials: int = 0) -> list[Part]:
    """The model's parts. Plateaus are cut off where so many `trials` could not tell them from flat."""
    c = model.setting("c")
    unit = design.spread if isinstance(c, Relative) else 1.0
    space = Space.of(design, model.prototype, unit)
    settings = {name: model.setting(name) for name in PARAMETERS} | {"c": getattr(c, "prior", c)}
    floors = dict.fromkeys(PARAMETERS, 1e-3 / trials if trials else 0.0)
    steepest = max(
        x.quantile(np.array(0.99)) if isinstance(x, ScalarPrior) else x for _, x in _smooth(model.p)
    )
    floors["c"] /= max(1.0, space.gaps.max()) ** min(steepest, 20)
    options = {name: _scalars(settings[name], floors[name]) for name in SCALARS}
    for name, labels in (("attention", design.dimensions), ("bias", design.categories)):
        options[name] = [
            (w, _weights(x, name, labels, model, design), False) for w, x in _smooth(settings[name])
        ]
    if model.people == "hierarchical":
        varying = [name for name in PARAMETERS if any(block.size for _, block, _ in options[name])]
        options |= {f"spread_{name}": _scalars(model.setting("spread"), floors["p"]) for name in varying}
    if math.prod(map(len, options.values())) > MAX_PARTS:
        raise InputError(
            f"The priors have more than {MAX_PARTS} combinations of components and separate hills. Use fewer"
            " components, or smooth the table."
        )
    parts = []
    for choice in itertools.product(*options.values()):
        weights, blocks, flat = (
            dict(zip(options, column, strict=True)) for column in zip(*choice, strict=True)
        )
        log_weight = sum(map(math.log, weights.values()))
        parts.append(Part(log_weight, blocks, design, space, unit, flat["c"] or flat["gamma"]))
    return parts


def _smooth(setting: Any) -> list[tuple[float, Any]]:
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


def _scalars(setting: Any, floor: float) -> list[tuple[float, Block, bool]]:
    """Weighted blocks, and whether each is a plateau."""
    found: list[tuple[float, Block, bool]] = []
    for weight, item in _smooth(setting):
        if isinstance(item, float):
            found.append((weight, Fixed(np.array(item)), False))
        elif isinstance(item, Gamma | LogNormal | Beta) and (below := item.cdf(floor)) > 0.01:
            if below < 1:
                found.append((weight, Scalar(item, floor), False))
            found.append((weight * below, Fixed(np.array(floor * 1e-3)), True))
        else:
            found.append((weight, Scalar(item), False))
    return found


def _weights(item: Any, name: str, labels: Sequence[str], model: GCM, design: Design) -> Block:
    size = len(labels)
    what = (
        f"the data have {size} {'dimensions' if name == 'attention' else 'categories'} ({', '.join(labels)})"
    )
    if size == 1 and isinstance(item, Dirichlet | Ordered | OptimalAttention):
        return Fixed(np.zeros(1))
    if isinstance(item, OptimalAttention):
        return Simplex(np.ones(size), learner=_learner(item, model, design))
    if isinstance(item, Dirichlet | Ordered):
        if isinstance(item.alpha, tuple) and len(item.alpha) != size:
            raise InputError(f"The prior on {name} has {len(item.alpha)} values of alpha, but {what}.")
        return Simplex(
            np.ones(size) * item.alpha, _order(item, labels, what) if isinstance(item, Ordered) else ()
        )
    if isinstance(item, ScalarPrior):
        if size != 2:
            raise InputError(f"{item} is a prior on the first of two weights, but {what}. Use Dirichlet.")
        return Simplex(np.array([item.a, item.b])) if isinstance(item, Beta) else Share(item)
    if item == "equal" or (isinstance(item, float) and math.isclose(item * size, 1)):
        item = [1.0] * size
    elif isinstance(item, dict):
        item = {labels[_position(key, labels, what)]: weight for key, weight in item.items()}
        item = [item.get(label, 0.0) for label in labels]
    elif isinstance(item, float):
        item = [item, 1 - item]
    if len(item) != size:
        raise InputError(f"{name} needs a weight for each, since {what}.")
    if name == "bias" and min(item) == 0:
        raise InputError("Every category needs a bias above 0.")
    with np.errstate(divide="ignore"):
        return Fixed(np.log(np.array(item) / sum(item)))


def _position(key: str | int, labels: Sequence[str], what: str) -> int:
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
        for larger, smaller in itertools.pairwise(_position(key, labels, what) for key in chain):
            above.setdefault(smaller, set()).add(larger)
    if len(chains) > 1 and len(set(above).union(*above.values())) > MAX_ORDERED:
        raise InputError(f"Several orders may involve at most {MAX_ORDERED} weights.")
    try:
        ranked = list(TopologicalSorter(above).static_order())
    except CycleError as error:
        raise InputError(f"{prior} contradicts itself: a weight would be larger than itself.") from error
    return tuple((k, tuple(sorted(above[k]))) for k in ranked if k in above)


def _learner(prior: OptimalAttention, model: GCM, design: Design) -> Learner:
    times = per_stimulus(prior.presentations, design, "presentations", exemplars_only=True)
    seen = design.memory[design.trained]
    counts = times[design.trained, None] * seen / seen.sum(axis=1, keepdims=True)
    unit = design.spread if prior.c is None else 1.0
    space = Space.of(design, model.prototype, unit, design.coordinates[design.trained])
    return Learner(space, counts, prior.c or TYPICAL_C, prior.p or model.p, prior.r or model.r)


def per_stimulus(given: Any, design: Design, name: str, exemplars_only: bool = False) -> np.ndarray:
    """A number for each stimulus, from one for all, a tuple in their order, or a dict by name."""
    needed = design.trained if exemplars_only else np.ones(len(design.stimuli), bool)
    if isinstance(given, dict):
        if missing := [s for s, need in zip(design.stimuli, needed, strict=True) if need and s not in given]:
            raise InputError(f"{name} has no number for stimulus {missing[0]!r}.")
        return np.array([given.get(stimulus, 0.0) for stimulus in design.stimuli])
    numbers = np.zeros(len(needed))
    if np.size(given) not in (1, len(needed), needed.sum()):
        raise InputError(
            f"{name} has {np.size(given)} numbers, but there are {len(needed)} stimuli,"
            f" {design.trained.sum()} of them exemplars."
        )
    numbers[needed if np.size(given) < len(needed) else slice(None)] = given
    return numbers
