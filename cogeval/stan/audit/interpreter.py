"""Run a program with its data as numbers and its parameters as symbols, to get the terms of its density."""

import functools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cogeval.stan.audit import library
from cogeval.stan.audit.densities import builtin_density, distribution_function, likelihood, user_density
from cogeval.stan.audit.flow import family
from cogeval.stan.audit.parameters import declare
from cogeval.stan.audit.symbols import (
    FROM_DATA,
    Node,
    Unit,
    Value,
    add_up,
    at_site,
    elements,
    elementwise,
    is_symbolic,
    node,
    opaque,
    plain,
    units,
)
from cogeval.stan.audit.syntax import ADDS_TO_TARGET, Expression, Statement, Tree, UnreadableError

_LONGEST_WHILE = 1_000_000


def _both(one: Value, other: Value) -> Value:
    return other if one == 1 else library.call("And", one, other)


def _select(indices: list[Any], shape: tuple[int, ...]) -> tuple[Any, ...]:
    """NumPy's key for Stan's indices, where each array of indices acts on its own dimension."""
    if len(indices) == 1 or np.ndarray not in map(type, indices):
        return tuple(indices)
    axes = [np.arange(size)[index] for index, size in zip(indices, shape, strict=False)]
    grids = iter(np.ix_(*(axis for axis in axes if axis.ndim)))
    return tuple(next(grids) if axis.ndim else axis for axis in axes)


class Interpreter:
    """A branch on a parameter runs both ways, each under a guard: the condition for having come there."""

    def __init__(self, tree: Tree, data: Mapping[str, Any]) -> None:
        self.tree = tree
        self.units: list[Unit] = []
        self.target: list[Value] = []
        self.rejections: list[Value] = []  # conditions on the parameters
        self.formulas: dict[frozenset[str], Node] = {}
        self.guard: Value = 1
        self.result: Value = None  # of the function that is running
        self.variate: Value = None  # if that is a density of parameters
        self.variables: dict[str, Value] = {}
        for declared in tree.data:
            if declared.type in ("int", "real") and declared.name in data:
                value = np.asarray(data[declared.name], dtype=declared.type.replace("real", "float"))
                value = value.reshape(self.shape(declared.sizes))
                self.variables[declared.name] = value if value.ndim else value.item()
        self.run(tree.preparation)
        for declared in tree.parameters:
            bounds = self.value(declared.lower), self.value(declared.upper)
            self.variables[declared.name] = declare(declared, self.shape(declared.sizes), *bounds, self.units)
        self.parameters = {declared.name: self.variables[declared.name] for declared in tree.parameters}
        self.run(tree.model)

    def known(self, expression: Expression) -> Value:
        value = plain(self.value(expression))
        if type(value) is Node:
            raise UnreadableError(f"the value of `{expression}` is needed")
        return value

    def shape(self, sizes: Iterable[Expression]) -> tuple[int, ...]:
        return tuple(int(self.known(size)) for size in sizes)

    # Statements. Each returns the jump that it ends in, if any.

    def run(self, block: Iterable[Statement]) -> str | None:
        for statement in block:
            if jump := _HANDLERS[statement.kind](self, statement):
                return str(jump)
        return None

    def _declare(self, statement: Statement) -> None:
        shape = self.shape(statement.args)
        self.variables[statement.name] = np.full(shape, math.nan) if shape else None

    def guarded(self, new: Value, old: Value) -> Value:
        return new if self.guard == 1 or old is None else elementwise(library.choose, self.guard, new, old)

    def _assign(self, statement: Statement) -> None:
        value, place, name = self.value(statement.args[0]), statement.args[1], statement.name
        whole = self.variables.get(name)
        if place.kind == "variable":
            value = self.guarded(value, whole)
            if type(whole) is np.ndarray and type(value) is Node:
                value = np.full(whole.shape, value)
            self.variables[name] = value.copy() if type(value) is np.ndarray else value
            return
        if type(whole) is np.ndarray and whole.dtype.kind == "i":  # as `rep_vector(0, n)` leaves it
            self.variables[name] = whole = whole.astype(float)
        if is_symbolic(value) and not is_symbolic(whole):
            self.variables[name] = whole.astype(object)  # type: ignore[union-attr]
        container, indices = self.value(place.args[0]), self.indices(place)
        if (
            place.kind != "index"
            or indices is None
            or not np.may_share_memory(container, self.variables[name])
        ):
            if np.size(value):
                raise UnreadableError(f"it assigns to `{place}`")
            return
        key = _select(indices, container.shape)
        container[key] = self.guarded(value, container[key])

    def _target(self, statement: Statement) -> None:
        self.target.append(self.guarded(add_up(self.value(statement.args[0])), 0.0))

    def _do(self, statement: Statement) -> None:
        self.value(statement.args[0])

    def _return(self, statement: Statement) -> str:
        if statement.args:
            value = self.value(statement.args[0])
            self.result = self.guarded(value, self.result)
        return "return"

    def _reject(self, statement: Statement) -> str | None:
        if units(self.guard) & units(self.variate):  # the edge of a density's support
            self.result = self.guarded(-math.inf, self.result)
            return "return"
        self.rejections.append(self.guard)
        return None

    def _break(self, statement: Statement) -> str:
        return statement.kind

    _continue = _break

    def _if(self, statement: Statement) -> str | None:
        test = plain(self.value(statement.args[0]))
        if type(test) is not Node:
            return self.run(statement.body if test else statement.otherwise)
        outer, narrowed, onward = self.guard, False, []
        for condition, block in ((test, statement.body), (library.call("PNot", test), statement.otherwise)):
            self.guard = entered = _both(outer, condition)
            jump = self.run(block)
            if jump in ("break", "continue"):
                raise UnreadableError(f"a loop's course depends on `{statement.args[0]}`")
            narrowed |= bool(jump) or self.guard is not entered
            onward += [] if jump else [self.guard]
        if not onward:
            return "return"
        self.guard = functools.reduce(functools.partial(library.call, "Or"), onward) if narrowed else outer
        return None

    def _for(self, statement: Statement) -> str | None:
        first, last = self.shape(statement.args)
        for self.variables[statement.name] in range(first, last + 1):
            if (jump := self.run(statement.body)) in ("break", "return"):
                return None if jump == "break" else jump
        return None

    def _while(self, statement: Statement) -> str | None:
        for _ in range(_LONGEST_WHILE):
            if not self.known(statement.args[0]) or (jump := self.run(statement.body)) == "break":
                return None
            if jump == "return":
                return jump
        raise UnreadableError("a loop does not end")

    # Expressions

    def value(self, expression: Expression) -> Value:
        return _HANDLERS[expression.kind](self, expression)

    def _number(self, expression: Expression) -> Value:
        return expression.name

    def _variable(self, expression: Expression) -> Value:
        value = self.variables.get(expression.name)
        return opaque() if value is None else value

    def _range(self, expression: Expression) -> slice:
        first, *last = self.shape(expression.args)
        return slice(first - 1, max(last[0], 0) if last else None)

    def indices(self, expression: Expression) -> list[Any] | None:
        found = []
        for part in expression.args[1:]:
            index = plain(self.value(part))
            if type(index) is np.ndarray and Node not in map(type, elements(index)):
                found.append(index.astype(int) - 1)
            elif is_symbolic(index):
                return None
            else:
                found.append(index if type(index) is slice else int(index) - 1)
        return found

    def _index(self, expression: Expression) -> Value:
        container, indices = self.value(expression.args[0]), self.indices(expression)
        if indices is None or type(container) is Node:
            return opaque(container, *map(self.value, expression.args[1:]))
        return container[_select(indices, container.shape)]

    def _choice(self, expression: Expression) -> Value:
        test, yes, no = expression.args
        if type(condition := plain(self.value(test))) is Node:
            return elementwise(library.choose, condition, self.value(yes), self.value(no))
        return self.value(yes if condition else no)

    def _builtin(self, expression: Expression) -> Value:
        name = expression.name
        if name.endswith(ADDS_TO_TARGET):
            raise UnreadableError(f"`{name}` adds to the density")
        if name in ("And", "Or"):
            left = plain(self.value(expression.args[0]))
            if type(left) is not Node and bool(left) == (name == "Or"):
                return int(name == "Or")
            return library.call(name, left, self.value(expression.args[1]))
        value = library.call(name, *map(self.value, expression.args))
        # Zero times an unknown container has no known shape either.
        return opaque() if type(value) is float and expression.type.endswith(("Vector", "Matrix")) else value

    def _function(self, expression: Expression) -> Value:
        return self.call(expression.name, list(map(self.value, expression.args)))

    def call(self, key: str, args: list[Value], variate: Value = None) -> Value:
        function = self.tree.functions[key]
        saved = self.variables, self.guard, self.result, self.variate
        self.variables, self.result = dict(zip(function.arguments, args, strict=True)), None
        self.variate = variate
        try:
            self.run(function.body)
            return opaque(*args) if self.result is None else self.result
        except UnreadableError:
            if key.endswith(ADDS_TO_TARGET):
                raise
            return opaque(*args)
        finally:
            self.variables, self.guard, self.result, self.variate = saved

    def _likelihood(self, expression: Expression) -> Value:
        empty = any(np.size(self.value(variate)) == 0 for variate in expression.args)
        return 0.0 if empty else likelihood(expression.name)

    def _formula(self, expression: Expression) -> Value:
        if expression.name not in self.formulas:
            self.formulas[expression.name] = opaque(*(self.parameters[name] for name in expression.name))
        return self.formulas[expression.name] if expression.name else 0.0

    def _site(self, expression: Expression) -> Value:
        site = expression.name

        def label(value: Value) -> Node:
            return node(at_site, value, site, marks=FROM_DATA * site.from_data)

        value = self.value(expression.args[0])
        return np.frompyfunc(label, 1, 1)(value) if type(value) is np.ndarray else label(value)

    def _truncated(self, expression: Expression) -> Value:
        density, *bounds = expression.args
        return self._density(density, tuple(map(self.value, bounds)))

    def _density(self, expression: Expression, bounds: tuple[Value, ...] = ()) -> Value:
        variate, *args = map(self.value, expression.args)
        parts = [plain(part) for part in elements(variate)]
        observed = likelihood(expression.data) if any(type(part) is not Node for part in parts) else 0.0
        if Node not in map(type, parts):
            return observed
        variate = (
            np.array(parts, dtype=object).reshape(variate.shape) if type(variate) is np.ndarray else parts[0]
        )
        if not expression.function:
            return observed + builtin_density(family(expression), variate, args, bounds)
        if bounds:
            return observed + user_density(opaque(variate, *args, *bounds), parts)
        return observed + user_density(
            self.call(expression.function, [variate, *args], add_up(variate)), parts
        )

    def _cdf(self, expression: Expression) -> Value:
        args = list(map(self.value, expression.args))
        if expression.function:
            return self.call(expression.function, args)
        return distribution_function(expression.name, *args)


_HANDLERS = {name[1:]: method for name, method in vars(Interpreter).items() if name.startswith("_")}
