"""Scalar expressions in the parameters. Containers of them are NumPy arrays of objects."""

import math
import weakref
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Value = Any  # a number, a Node, or an array of either

# Flags, which a node passes on to all that is made from it.
LIKELIHOOD = 1  # a density of observed data
FROM_DATA = 2  # written out by hand from data, as a likelihood is
DENSITY = 4  # a density of parameters
UNKNOWN = 8  # cannot be computed here
OBSERVED = 16  # made from observations that stand as symbols

_FEW = 64  # sets of units are kept up to this size; all of them would take quadratic memory
_NONE: frozenset["Unit"] = frozenset()


@dataclass(eq=False, slots=True)
class Unit:
    """What is integrated out in one step: a scalar parameter, a simplex, a correlation matrix."""

    name: str
    position: tuple[int, ...]
    order: int
    constraint: str = ""
    lower: Value = -math.inf
    upper: Value = math.inf
    entries: Value = None  # its node, or an array of them
    siblings: list["Unit"] = field(default_factory=list)  # the whole of an ordered vector

    def __str__(self) -> str:
        return self.name + (f"[{', '.join(str(i + 1) for i in self.position)}]" if self.position else "")


@dataclass(frozen=True, eq=False)
class Site:
    """A summand in the program's text."""

    text: str
    statement: object = None
    parameters: frozenset[str] = frozenset()  # the parameters in that statement, unless it holds a likelihood
    from_data: bool = False
    from_outcome: bool = False  # uses the observations or their number
    normaliser: bool = False  # holds the distribution function of one of the priors
    has_factorial: bool = False  # calls `lgamma`, `lchoose` or their like
    normalises: frozenset[str] = frozenset()  # whose prior it may normalise, if it is a constant


class Node:
    """`function(*args)`. Equal expressions are one object, so they compare and hash by identity."""

    __slots__ = ("__weakref__", "args", "flags", "function", "units")
    units: frozenset[Unit] | None  # that it depends on, or None if they are many
    flags: int

    def __init__(self, function: Callable[..., Value], args: tuple[Any, ...], flags: int = 0) -> None:
        self.function = function
        self.args = args
        units: frozenset[Unit] | None = frozenset(args[:1]) if function is entry else _NONE
        for argument in args:
            if type(argument) is Node:
                flags |= argument.flags
                if units is None or argument.units is None or len(units) > _FEW:
                    units = None
                elif not argument.units <= units:
                    units = units | argument.units if units else argument.units
        self.units = units
        self.flags = flags

    # These let NumPy's sums and matrix products work on arrays of nodes.
    def __add__(self, other: Value) -> Value:
        return elementwise(np.add, self, other)

    def __mul__(self, other: Value) -> Value:
        return elementwise(np.multiply, self, other)

    def __sub__(self, other: Value) -> Value:
        return elementwise(np.subtract, self, other)

    def __rsub__(self, other: Value) -> Value:
        return elementwise(np.subtract, other, self)

    def __truediv__(self, other: Value) -> Value:
        return elementwise(np.divide, self, other)

    __radd__, __rmul__ = __add__, __mul__


def entry(unit: Unit, index: int = 0) -> float:
    """One number of a parameter. Its value comes from whoever evaluates it."""
    return math.nan


def unknown(*args: Value) -> float:
    """A value that cannot be computed, though what it depends on is known."""
    return math.nan


def listed(*args: Value) -> np.ndarray:
    """A container as one argument, along the last axis."""
    return np.stack(np.broadcast_arrays(*args), axis=-1, dtype=float) if args else np.empty(0)


def at_site(value: Value, site: Site) -> Value:
    return value


def in_density(value: Value, variate: Value) -> Value:
    """What a user's own density function returns."""
    return value


def total(*values: Value) -> Value:
    return sum(values)


_nodes: weakref.WeakValueDictionary[tuple[Any, ...], Node] = weakref.WeakValueDictionary()


def node(function: Callable[..., Value], *args: Any, flags: int = 0) -> Node:
    found = _nodes.get((function, args))
    if found is None:
        found = _nodes[function, args] = Node(function, args, flags)
    return found


def apply(function: Callable[..., Value], *args: Value) -> Value:
    """The value of a function of scalars if they are numbers, otherwise a node."""
    for argument in args:
        if type(argument) is Node:
            break
    else:
        return function(*args)
    if function is np.multiply or function is np.add:
        for one, other in (args, args[::-1]):
            if type(one) is not Node and one == function.identity:
                return other
            if type(one) is not Node and one == 0:
                return 0.0
    return node(function, *args)


def is_symbolic(value: Value) -> bool:
    return type(value) is Node or (type(value) is np.ndarray and value.dtype == object)


def elementwise(function: Callable[..., Value], *args: Value) -> Value:
    if np.ndarray not in map(type, args):
        return apply(function, *args)
    if not any(map(is_symbolic, args)):
        return function(*args)
    return np.frompyfunc(lambda *scalars: apply(function, *scalars), len(args), 1)(*args)


def elements(value: Value) -> list[Any]:
    if isinstance(value, tuple):
        return [element for part in value for element in elements(part)]
    return value.ravel().tolist() if type(value) is np.ndarray else [value]


def add_up(value: Value) -> Value:
    if type(value) is not np.ndarray:
        return value
    return apply(total, *elements(value)) if is_symbolic(value) else value.sum().item()


def opaque(*args: Value) -> Node:
    """The result of a function that is not implemented here. It stands for a container of any shape."""
    parts = (
        element for value in args if is_symbolic(value) or type(value) is tuple for element in elements(value)
    )
    return Node(unknown, tuple(dict.fromkeys(part for part in parts if type(part) is Node)), UNKNOWN)


def is_call(value: Value, function: Callable[..., Value]) -> bool:
    return type(value) is Node and value.function is function


def walk(values: Iterable[Value], enter: Callable[[Node], Any] = bool) -> Iterator[Node]:
    """Each node once, after its arguments. Without recursion, since loops make very deep expressions."""
    seen = set()
    stack = [(value, False) for value in values]
    while stack:
        value, finished = stack.pop()
        if finished:
            yield value
        elif type(value) is Node and value not in seen:
            seen.add(value)
            stack.append((value, True))
            if enter(value):
                stack.extend((argument, False) for argument in reversed(value.args))


def units(*values: Value) -> frozenset[Unit]:
    """What the values depend on."""
    nodes = [value for value in values if type(value) is Node]
    if len(nodes) == 1 and nodes[0].units is not None:
        return nodes[0].units
    if any(each.units is None for each in nodes):
        nodes = list(walk(nodes, lambda each: each.units is None))
    return frozenset().union(*(each.units for each in nodes if each.units))


def evaluate(
    value: Value,
    leaf: Callable[[Node], Value] = lambda _: math.nan,
    given: Mapping[Node, Value] | None = None,
) -> Value:
    """The value when `leaf` gives those of the parameters: numbers, arrays of numbers, or other nodes."""
    if type(value) is not Node:
        return value
    if value.flags & UNKNOWN:
        return math.nan
    found: dict[Node, Value] = {}
    for each in walk([value]):
        if given and each in given:
            found[each] = given[each]
        elif each.function is entry:
            found[each] = leaf(each)
        else:
            found[each] = apply(each.function, *(found[a] if type(a) is Node else a for a in each.args))
    return found[value]


class Batch(ChainMap[Node, Value]):
    """Arrays of values for the parameters' entries. Calling it evaluates an expression in them, once."""

    def __call__(self, value: Value) -> Value:
        if type(value) is not Node:
            return value
        if value not in self:
            for each in walk([value], lambda each: each not in self):
                if each not in self:
                    self[each] = each.function(*(self[a] if type(a) is Node else a for a in each.args))
        return self[value]

    def __contains__(self, key: object) -> bool:
        return key in self.maps[0] or (len(self.maps) > 1 and super().__contains__(key))

    def stack(self, values: Iterable[Value]) -> np.ndarray:
        """Draws x values, or only values if they are all numbers."""
        return listed(*map(self, values))

    def branch(self, values: dict[Node, Value]) -> "Batch":
        """A batch with these further values, whose results stay out of this one."""
        return self.new_child(values)


def plain(value: Value) -> Value:
    """A scalar without its labels, and as a number if it depends on nothing unknown."""
    while is_call(value, at_site):
        value = value.args[0]
    constant = type(value) is Node and value.units == frozenset() and not value.flags & UNKNOWN
    return evaluate(value) if constant else value


def summands(value: Value, label: Any = None, relabel: Any = None) -> Iterator[tuple[Value, float, Any]]:
    """The terms of a sum, each with its weight and what `relabel(label, node)` made of its labels."""
    stack = [(value, 1.0, label)]
    while stack:
        value, weight, label = stack.pop()
        function, args = (value.function, value.args) if type(value) is Node else (None, ())
        if function is np.add or function is total:
            stack.extend((argument, weight, label) for argument in reversed(args))
        elif function is np.subtract:
            stack += [(args[1], -weight, label), (args[0], weight, label)]
        elif function is np.negative:
            stack.append((args[0], -weight, label))
        elif function is np.multiply and type(args[0]) is not Node:
            stack.append((args[1], weight * args[0], label))
        elif (function is np.multiply or function is np.divide) and type(args[1]) is not Node:
            stack.append((args[0], function(weight, args[1]), label))
        elif function is at_site or function is in_density:
            stack.append((args[0], weight, relabel and relabel(label, value)))
        else:
            yield value, weight, label
