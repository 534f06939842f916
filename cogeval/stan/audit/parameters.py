"""The parameters as units of integration, and points at which to try expressions in them."""

import math
import zlib
from collections.abc import Mapping

import numpy as np
from scipy.special import expit, softmax

from cogeval.stan.audit.symbols import UNKNOWN, Node, Unit, Value, entry, evaluate, plain
from cogeval.stan.audit.syntax import Declaration, UnreadableError

Bounds = Mapping[Unit, tuple[Value, Value]]

# Unconstrained values at which to try expressions: each parameter takes one of these pairs.
TEST_POINTS = np.array([[0.3, -0.6], [-0.4, 0.5], [0.7, 0.1], [-0.2, -0.8], [0.55, 0.9]])[:, :, None]
_SIMPLEXES = ("Simplex", "StochasticRow", "StochasticColumn")
_VECTORS = (*_SIMPLEXES, "UnitVector", "SumToZero")
_ORDERED = ("Ordered", "PositiveOrdered")


def declare(
    declared: Declaration, shape: tuple[int, ...], lower: Value, upper: Value, units: list[Unit]
) -> Value:
    """The parameter's entries. Its units are added to `units`."""
    if declared.type != "real":
        raise UnreadableError(f"the parameter `{declared.name}` is of {declared.type} type")
    entries = np.empty(shape, dtype=object)
    constraint = declared.constraint
    if constraint in ("", *_ORDERED):
        lower = 0.0 if constraint == "PositiveOrdered" else lower
        bounds = (np.broadcast_to(bound, shape).ravel().tolist() for bound in (lower, upper))
        for position, low, high in zip(np.ndindex(shape), *bounds, strict=True):
            unit = Unit(declared.name, position, len(units), "", plain(low), plain(high))
            if constraint:
                if position[-1]:
                    unit.lower, unit.siblings = units[-1].entries, units[-1].siblings
                unit.siblings.append(unit)
            entries[position] = unit.entries = Node(entry, (unit,))
            units.append(unit)
        return entries[()]
    view = entries.swapaxes(-1, -2) if constraint == "StochasticColumn" else entries
    for position in np.ndindex(view.shape[: -1 if constraint in _VECTORS else -2] if entries.size else (0,)):
        unit = Unit(
            declared.name, position, len(units), "Simplex" if constraint in _SIMPLEXES else constraint
        )
        unit.entries = view[position]
        flags = 0 if unit.constraint == "Simplex" else UNKNOWN
        unit.entries.flat = [Node(entry, (unit, index), flags) for index in range(unit.entries.size)]
        units.append(unit)
    return entries


def bounds_of(units: list[Unit]) -> dict[Unit, tuple[Value, Value]]:
    return {unit: (unit.lower, unit.upper) for unit in units}


class Points:
    """Values of the parameters within their bounds, which may depend on other parameters.

    A unit without a value in `unconstrained` takes one of the `defaults`.
    """

    def __init__(self, bounds: Bounds, defaults: np.ndarray) -> None:
        self.bounds = bounds
        self.defaults = defaults
        self.unconstrained: dict[Unit, np.ndarray] = {}
        self.values: dict[Unit, Value] = {}

    def __call__(self, value: Value) -> Value:
        return evaluate(value, self.leaf)

    def leaf(self, leaf: Node) -> Value:
        unit = leaf.args[0]
        if unit not in self.values:
            self.values[unit] = math.nan  # ends a circle of bounds
            choice = (zlib.crc32(unit.name.encode()) + sum(unit.position) % 3) % len(self.defaults)
            unconstrained = self.unconstrained.get(unit, self.defaults[choice])
            if unit.constraint:  # a simplex, along a line on which all its entries change
                slopes = np.sin(np.arange(unit.entries.size) + 1)
                self.values[unit] = softmax(np.multiply.outer(slopes, unconstrained), axis=0)
            else:
                self.values[unit] = constrain(unconstrained, *map(self, self.bounds[unit]))
        return self.values[unit][leaf.args[1]] if unit.constraint else self.values[unit]


def constrain(unconstrained: Value, lower: Value, upper: Value) -> Value:
    has_lower, has_upper = np.all(lower != -math.inf), np.all(upper != math.inf)
    if has_lower and has_upper:
        return lower + (upper - lower) * expit(unconstrained)
    if has_lower or has_upper:
        return lower + np.exp(unconstrained) if has_lower else upper - np.exp(unconstrained)
    return np.sinh(unconstrained)
