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
USUAL = np.array([[0.3, -0.6], [-0.4, 0.5], [0.7, 0.1], [-0.2, -0.8], [0.55, 0.9]])[:, :, None]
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
        marks = 0 if unit.constraint == "Simplex" else UNKNOWN
        unit.entries.flat = [Node(entry, (unit, index), marks) for index in range(unit.entries.size)]
        units.append(unit)
    return entries


def bounds_of(units: list[Unit]) -> dict[Unit, tuple[Value, Value]]:
    return {unit: (unit.lower, unit.upper) for unit in units}


class Points:
    """Values of the parameters within their bounds, which may depend on other parameters.

    A unit's place is its value on the unconstrained scale. Those not given take one of `usual`'s arrays.
    """

    def __init__(self, bounds: Bounds, usual: np.ndarray) -> None:
        self.bounds = bounds
        self.usual = usual
        self.places: dict[Unit, np.ndarray] = {}
        self.values: dict[Unit, Value] = {}

    def __call__(self, value: Value) -> Value:
        return evaluate(value, self.leaf)

    def leaf(self, leaf: Node) -> Value:
        unit = leaf.args[0]
        if unit not in self.values:
            self.values[unit] = math.nan  # ends a circle of bounds
            choice = (zlib.crc32(unit.name.encode()) + sum(unit.position) % 3) % len(self.usual)
            place = self.places.get(unit, self.usual[choice])
            if unit.constraint:  # a simplex, along a line on which all its entries change
                slopes = np.sin(np.arange(unit.entries.size) + 1)
                self.values[unit] = softmax(np.multiply.outer(slopes, place), axis=0)
            else:
                self.values[unit] = constrain(place, *map(self, self.bounds[unit]))
        return self.values[unit][leaf.args[1]] if unit.constraint else self.values[unit]


def constrain(place: Value, lower: Value, upper: Value) -> Value:
    has_lower, has_upper = np.all(lower != -math.inf), np.all(upper != math.inf)
    if has_lower and has_upper:
        return lower + (upper - lower) * expit(place)
    if has_lower or has_upper:
        return lower + np.exp(place) if has_lower else upper - np.exp(place)
    return np.sinh(place)
