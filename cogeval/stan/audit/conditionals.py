"""Distributions of scalar parameters given earlier ones, as maps from standard normal scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from cogeval.stan.audit.distributions import FAMILIES, INF, Family
from cogeval.stan.audit.symbols import Batch, Node, Unit, Value, entry, walk

_SMALLEST, _GAP = 1e-300, 1e-12
_RAREST = 0.05  # a mixture's component is drawn at least about this often, and weighted down
_CELLS = 2**21  # in the tables of one batch
# sinh(3 z) spans 1e-3 to 1e5, for a parameter of unknown scale.
VAGUE = Family("johnsonsu", lambda centre: (0, 1 / 3, centre, 1))


class Conditional(Protocol):
    @property
    def size(self) -> int:
        """The number of scores that it takes."""

    def draw(self, scores: np.ndarray, batch: Batch) -> None:
        """Gives the batch its units' values, from draws x `size` scores."""

    def log_density(self, batch: Batch) -> Value:
        """Of what `draw` gives, at the batch's values."""


def inside(x: np.ndarray, lower: Value, upper: Value) -> np.ndarray:
    """A draw that rounds onto a bound stands just off it, where Stan's transforms keep its density."""
    low, high = (np.where(np.isfinite(bound), np.abs(bound), 0) for bound in (lower, upper))
    first, last = lower + _GAP * low + _SMALLEST, upper - _GAP * np.maximum(low, high) - _SMALLEST
    return np.clip(x, np.maximum(first, -1e150), np.minimum(last, 1e150))


@dataclass(frozen=True)
class Quantiles:
    """A built-in family between limits, by its quantile function. Each row is one unit's."""

    family: Family
    units: tuple[Unit, ...]
    rows: tuple[tuple[Value, ...], ...]  # lower, upper, and the family's arguments
    least_of: int = 1  # an ordered vector's element is the least of the draws that remain
    slope: float = 1.0  # the variate is slope * unit + offset
    offset: Value = 0.0

    @property
    def size(self) -> int:
        return len(self.units)

    def draw(self, scores: np.ndarray, batch: Batch) -> None:
        lower, upper, *args = (batch.stack(column) for column in zip(*self.rows, strict=True))
        if self.family is FAMILIES["normal"] and self.is_whole(lower, upper):
            x = np.where(args[1] > 0, args[0] + args[1] * scores, math.nan)
        else:
            above = special.log_ndtr(-scores) / self.least_of
            mass = np.exp(self.family.between(lower, upper, *args))
            left = self.family.scipy("cdf", lower, args) - np.expm1(above) * mass
            right = self.family.scipy("sf", upper, args) + np.exp(above) * mass
            x = np.empty(scores.shape)
            for method, tail, rows in (("ppf", left, left < right), ("isf", right, ~(left < right))):
                given = [np.broadcast_to(argument, x.shape)[rows] for argument in args]
                x[rows] = self.family.scipy(method, tail[rows], given)
        x = (inside(x, lower, upper) - batch.stack([self.offset])) / self.slope
        batch.update(zip((unit.entries for unit in self.units), x.T, strict=True))

    def is_whole(self, lower: np.ndarray, upper: np.ndarray) -> bool:
        return self.least_of == 1 and bool(np.all(lower == -INF) and np.all(upper == INF))

    def log_density(self, batch: Batch) -> Value:
        lower, upper, *args = (batch.stack(column) for column in zip(*self.rows, strict=True))
        x = self.slope * batch.stack([unit.entries for unit in self.units]) + batch.stack([self.offset])
        found = self.family(x, *args) + math.log(self.least_of * abs(self.slope))
        if not self.is_whole(lower, upper):
            found = found - self.least_of * self.family.between(lower, upper, *args)
        if self.least_of > 1:
            found = found + (self.least_of - 1) * self.family.between(x, upper, *args)
        return np.where((x < lower) | (x > upper), -INF, found).sum(axis=-1)


def without_prior(unit: Unit, lower: Value, upper: Value) -> Quantiles:
    if lower != -INF and upper != INF:
        return Quantiles(FAMILIES["uniform"], (unit,), ((lower, upper, lower, upper),))
    return Quantiles(
        VAGUE, (unit,), ((lower, upper, lower if lower != -INF else upper if upper != INF else 0),)
    )


class Histogram:
    """A formula, as a histogram whose cells are narrowest around every number in it, and around its mode."""

    size = 1

    def __init__(self, unit: Unit, body: Node, lower: Value, upper: Value) -> None:
        self.unit, self.body, self.bounds = unit, body, (lower, upper)
        nodes = list(walk([body, lower, upper]))
        self.inputs = [each for each in nodes if each.function is entry and each is not unit.entries]
        numbers = {
            abs(a)
            for each in nodes
            if each.function is not entry
            for a in each.args
            if isinstance(a, int | float)
        }
        numbers = set(sorted(number for number in numbers if number < INF)[-12:])
        self.knots = [*{0.0, *numbers, *(-number for number in numbers)}, *self.inputs[:12], lower, upper]
        # With parameters in the formula each draw has a table of its own, which must be coarser.
        steps = np.geomspace(1e-5, 1e5, 24) if self.inputs else np.geomspace(1e-12, 1e12, 1200)
        self.offsets = np.concatenate([-steps, [0], steps])
        self.fixed = None if self.inputs else self.tabulate(Batch(), slice(None))

    def tabulate(self, batch: Batch, rows: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cells' edges, the log densities in them, and the log integral of the formula."""
        given = Batch({leaf: batch(leaf)[rows, None] for leaf in self.inputs})
        lower, upper = (np.atleast_2d(given(bound)) for bound in self.bounds)
        knots = np.hstack(np.broadcast_arrays(*(np.atleast_2d(given(mark)) for mark in self.knots)))
        edges = (np.where(np.isfinite(knots), knots, 0)[..., None] + self.offsets).reshape(len(knots), -1)
        for last in (False, False, False, True):
            edges = np.sort(inside(edges, lower, upper), axis=1)
            widths = np.diff(edges)
            heights = given.branch({self.unit.entries: edges[:, :-1] + widths / 2})(self.body)
            masses = np.nan_to_num(heights + np.log(widths), nan=-INF, posinf=-INF, neginf=-INF)
            if not last:
                best = masses.argmax(axis=1)[:, None]
                start, width = (np.take_along_axis(part, best, 1) for part in (edges, widths))
                edges = np.hstack([edges, start + width * np.sinh(np.linspace(-3, 3, len(self.offsets))) / 2])
        total = special.logsumexp(masses, axis=1, keepdims=True)
        return edges, masses - total - np.log(widths + _SMALLEST), total[:, 0]

    def tables(self, batch: Batch, count: int) -> list[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
        if self.fixed:
            return [(slice(None), *self.fixed)]
        step = max(1, _CELLS // (len(self.offsets) * (len(self.knots) + 3)))
        return [(rows := slice(k, k + step), *self.tabulate(batch, rows)) for k in range(0, count, step)]

    def draw(self, scores: np.ndarray, batch: Batch) -> None:
        x, shares = np.empty(len(scores)), special.ndtr(scores[:, 0])
        for rows, edges, heights, _ in self.tables(batch, len(x)):
            below = np.cumsum(np.insert(np.exp(heights) * np.diff(edges), 0, 0, axis=1), axis=1)
            share = shares[rows] * below[:, -1]
            cell = _cell(below, share)
            start, end = _at(below, cell), _at(below, cell + 1)
            part = np.clip(np.nan_to_num((share - start) / (end - start)), 1e-9, 1 - 1e-9)
            x[rows] = np.where(end > start, _at(edges, cell) + part * _at(np.diff(edges), cell), math.nan)
        batch[self.unit.entries] = x

    def log_density(self, batch: Batch) -> Value:
        x = batch(self.unit.entries)
        tables = self.tables(batch, len(x))
        return np.concatenate([_at(heights, _cell(edges, x[rows])) for rows, edges, heights, _ in tables])

    def log_integral(self, batch: Batch) -> Value:
        return np.concatenate([table[-1] for table in self.tables(batch, len(batch(self.unit.entries)))])


def _cell(edges: np.ndarray, x: np.ndarray) -> np.ndarray:
    found = np.searchsorted(edges[0], x, "right") if len(edges) == 1 else (edges <= x[:, None]).sum(axis=1)
    return np.clip(found - 1, 0, edges.shape[1] - 2)


def _at(table: np.ndarray, cell: np.ndarray) -> np.ndarray:
    return table[np.arange(len(cell)) % len(table), cell]


@dataclass(frozen=True)
class Mixture:
    """The first score picks the component, and the components share the rest."""

    entries: tuple[Node, ...]
    log_weights: tuple[Value, ...]
    components: tuple[Sequence[Conditional], ...]

    @property
    def size(self) -> int:
        return 1 + max(sum(part.size for part in parts) for parts in self.components)

    def shares(self, batch: Batch) -> np.ndarray:
        return special.softmax(batch.stack(self.log_weights), axis=-1) * (1 - 2 * _RAREST) + _RAREST

    def draw(self, scores: np.ndarray, batch: Batch) -> None:
        second = special.ndtr(scores[:, 0]) > self.shares(batch)[..., 0]
        drawn = [batch.branch({}) for _ in self.components]
        for parts, own in zip(self.components, drawn, strict=True):
            draw_all(parts, scores[:, 1:], own)
        batch.update({leaf: np.where(second, drawn[1](leaf), drawn[0](leaf)) for leaf in self.entries})

    def log_density(self, batch: Batch) -> Value:
        densities = [sum(part.log_density(batch) for part in parts) for parts in self.components]
        return special.logsumexp(np.stack(densities, axis=-1) + np.log(self.shares(batch)), axis=-1)


def draw_all(conditionals: Sequence[Conditional], scores: np.ndarray, batch: Batch) -> None:
    start = 0
    for each in conditionals:
        each.draw(scores[:, start : start + each.size], batch)
        start += each.size
