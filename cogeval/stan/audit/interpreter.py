"""Run a program with its data as numbers and its parameters as symbols, to get the terms of its density."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cogeval.stan.audit import library
from cogeval.stan.audit.conditions import both, either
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


def _select(indices: list[Any], shape: tuple[int, ...]) -> tuple[Any, ...]:
    """NumPy's key for Stan's indices, where each array of indices acts on its own dimension."""
    if len(indices) == 1 or np.ndarray not in map(type, indices):
        return tuple(indices)
    axes = [np.arange(size)[index] for index, size in zip(indices, shape, strict=False)]
    grids = iter(np.ix_(*(axis for axis in axes if axis.ndim)))
    return tuple(next(grids) if axis.ndim else axis for axis in axes)


class Interpreter:
    """A branch on a parameter runs both ways, each under a guard: the condition for having come there."""

    def __init__(
        self,
        tree: Tree,
        data: Mapping[str, Any],
        parameters: Mapping[str, Value] | None = None,
        most_steps: float = math.inf,
    ) -> None:
        """Runs that are given another's `parameters` make the same nodes for the same expressions."""
        self.tree, self.data, self.parameters = tree, data, dict(parameters or {})
        self.steps_left = most_steps
        self.handlers = {name[1:]: getattr(type(self), name) for name in dir(type(self)) if name[0] == "_"}
        self.failure = ""  # why a part could not be followed
        self.units: list[Unit] = []
        self.target: list[Value] = []
        self.jacobian: list[Value] = []  # a part of the target
        self.formulas: dict[frozenset[str], Node] = {}
        self.guard: Value = 1
        self.jumps: list[tuple[str, Value]] = []  # those that were taken under a guard
        self.result: Value = None  # of the function that is running
        self.variate: Value = None  # if that is a density of parameters
        self.variables: dict[str, Value] = {}

    def attempt(self) -> str:
        """Runs the program, and says why if it had to stop."""
        try:
            self.start()
            return ""
        except UnreadableError as error:
            self.failure = str(error)
        except (ValueError, IndexError, TypeError, AttributeError, RecursionError) as error:
            # Data that do not fit their declarations, on which Stan will report, or types that NumPy lacks.
            self.failure = f"running it gave: {error}"
        return self.failure

    def start(self) -> None:
        for declared in self.tree.data:
            if declared.type in ("int", "real") and declared.name in self.data:
                value = np.asarray(self.data[declared.name], dtype=declared.type.replace("real", "float"))
                value = value.reshape(self.shape(declared.sizes))
                self.variables[declared.name] = self.given(
                    declared.name, value if value.ndim else value.item()
                )
        self.run(self.tree.preparation)
        for declared in self.tree.parameters:
            if declared.name not in self.parameters:
                bounds = self.value(declared.lower), self.value(declared.upper)
                self.parameters[declared.name] = declare(
                    declared, self.shape(declared.sizes), *bounds, self.units
                )
            self.variables[declared.name] = self.parameters[declared.name]
        self.run(self.tree.model)

    def given(self, name: str, value: Value) -> Value:
        return value

    def step(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise UnreadableError("it is too long")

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
            self.step(1)
            if jump := self.handlers[statement.kind](self, statement):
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
        self.jacobian += self.target[-1:] if statement.name == "jacobian" else []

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
        return None

    def _break(self, statement: Statement) -> str:
        return statement.kind

    _continue = _break

    def _if(self, statement: Statement) -> str | None:
        test = plain(self.value(statement.args[0]))
        if type(test) is not Node:
            return self.run(statement.body if test else statement.otherwise)
        outer, narrowed, onward, jumps = self.guard, False, [], set()
        for condition, block in ((test, statement.body), (library.call("PNot", test), statement.otherwise)):
            self.guard = entered = both(outer, condition)
            if jump := self.run(block):
                self.jumps.append((jump, self.guard))
                jumps.add(jump)
            narrowed |= bool(jump) or self.guard is not entered
            onward += [] if jump else [self.guard]
        if not onward and len(jumps) > 1:
            raise UnreadableError(f"a loop's course depends on `{statement.args[0]}`")
        if not onward:
            return jumps.pop()
        self.guard = either(*onward) if narrowed else outer
        return None

    def _for(self, statement: Statement) -> str | None:
        first, last = self.shape(statement.args)
        outer, start, jump = self.guard, len(self.jumps), None
        for self.variables[statement.name] in range(first, last + 1):
            entered, taken = self.guard, len(self.jumps)
            jump = self.run(statement.body)
            self.rejoin("continue", taken, entered)
            if jump in ("break", "return"):
                break
        self.rejoin("break", start, outer)
        return jump if jump == "return" else None

    def rejoin(self, kind: str, start: int, before: Value) -> None:
        """Where the paths that left by this kind of jump meet the others again."""
        if guards := [guard for jump, guard in self.jumps[start:] if jump == kind]:
            self.jumps[start:] = [pair for pair in self.jumps[start:] if pair[0] != kind]
            self.guard = either(self.guard, *guards) if self.jumps[start:] else before

    def _while(self, statement: Statement) -> str | None:
        taken = len(self.jumps)
        for _ in range(_LONGEST_WHILE):
            if not self.known(statement.args[0]) or (jump := self.run(statement.body)) == "break":
                return None
            if any(kind != "return" for kind, _ in self.jumps[taken:]):
                raise UnreadableError("a loop's course depends on a parameter")
            if jump == "return":
                return jump
        raise UnreadableError("a loop does not end")

    # Expressions

    def value(self, expression: Expression) -> Value:
        return self.handlers[expression.kind](self, expression)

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
            values = self.under(condition, yes), self.under(library.call("PNot", condition), no)
            return elementwise(library.choose, condition, *values)
        return self.value(yes if condition else no)

    def under(self, condition: Value, expression: Expression) -> Value:
        outer, self.guard = self.guard, both(self.guard, condition)
        value, self.guard = self.value(expression), outer
        return value

    def _builtin(self, expression: Expression) -> Value:
        name = expression.name
        if name.endswith(ADDS_TO_TARGET) or name == "GetTarget":
            raise UnreadableError(f"`{name.replace('GetTarget', 'target()')}` takes part in the density")
        if name in ("And", "Or"):
            left = plain(self.value(expression.args[0]))
            if type(left) is not Node and bool(left) == (name == "Or"):
                return int(name == "Or")
            onward = left if name == "And" else library.call("PNot", left)
            return library.call(name, left, self.under(onward, expression.args[1]))
        return self.applied(expression, list(map(self.value, expression.args)))

    def _function(self, expression: Expression) -> Value:
        return self.call(expression.name, list(map(self.value, expression.args)))

    def call(self, key: str, args: list[Value], variate: Value = None) -> Value:
        function = self.tree.functions[key]
        saved = self.variables, self.guard, self.jumps, self.result, self.variate
        self.variables, self.result = dict(zip(function.arguments, args, strict=True)), None
        self.jumps, self.variate = [], variate
        try:
            self.run(function.body)
            return opaque(*args) if self.result is None else self.result
        except UnreadableError as error:
            self.failure = str(error)
            if key.endswith(ADDS_TO_TARGET):
                raise
            return opaque(*args)
        finally:
            self.variables, self.guard, self.jumps, self.result, self.variate = saved

    def _likelihood(self, expression: Expression) -> Value:
        return likelihood(expression.name)

    def _formula(self, expression: Expression) -> Value:
        if expression.name not in self.formulas:
            self.formulas[expression.name] = opaque(*(self.parameters[name] for name in expression.name))
        return self.formulas[expression.name] if expression.name else 0.0

    def _site(self, expression: Expression) -> Value:
        site = expression.name

        def label(value: Value) -> Node:
            return node(at_site, value, site, flags=FROM_DATA * site.from_data)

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
        return self.applied(expression, list(map(self.value, expression.args)))

    def applied(self, called: Expression, args: list[Value]) -> Value:
        """A built-in function, or a distribution function."""
        if called.kind == "builtin":
            self.step(max((a.size for a in args if type(a) is np.ndarray and a.dtype == object), default=0))
            value = library.call(called.name, *args)
            # Zero times an unknown container has no known shape either.
            return opaque() if type(value) is float and called.type.endswith(("Vector", "Matrix")) else value
        return (
            self.call(called.function, args) if called.function else distribution_function(called.name, *args)
        )
