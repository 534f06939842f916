"""Run a program with symbols for its observations, to see where each of them ends up."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cogeval.stan.audit.flow import Roles, named
from cogeval.stan.audit.interpreter import Interpreter
from cogeval.stan.audit.slicing import backward_slice
from cogeval.stan.audit.symbols import (
    LIKELIHOOD,
    OBSERVED,
    UNKNOWN,
    Node,
    Value,
    add_up,
    apply,
    elements,
    is_symbolic,
    node,
    plain,
    total,
    walk,
)
from cogeval.stan.audit.syntax import ADDS_TO_TARGET, Expression, Statement, UnreadableError

_REDUCTIONS = ("sum", "mean", "sd", "variance", "min", "max")
_MOST_STEPS = 500_000
_MOST_NODES = 200  # in one variate
_ZERO = Expression("number", 0.0)
_ANY = Expression("variable", "an argument that is not computed")


def observation(value: Value, name: str, place: object) -> Value:
    """Elements of the data, or with no name a number that was computed from several."""
    return value


def described(variate: Value, suffix: str) -> float:
    """Stands for a density ("pdf"), a probability ("pmf") or a distribution function ("cdf") of it."""
    return math.nan


def leaves_of(value: Value) -> list[Node]:
    """None for a long chain, such as a running total."""
    budget = itertools.count(_MOST_NODES, -1)
    found = list(walk([value], lambda each: each.flags & OBSERVED and next(budget) > 0))
    return [each for each in found if each.function is observation] if next(budget) > 0 else []


def is_observed(value: Value) -> bool:
    return type(value) is Node and bool(value.flags & OBSERVED)


class Variates:
    """The part of a program that computes the variates of densities, and what is added beside them."""

    def __init__(self, roles: Roles) -> None:
        self.roles = roles
        self.symbolic = roles.outcomes | roles.residuals
        varying = {name for name, facts in roles.plain.table.items() if named(facts, "parameter")}
        self.in_formulas = {name for name in varying if not named(roles.table[name], "likelihood")}
        self.tree = backward_slice(roles.tree, self.is_root, self.pruned)
        parts = self.tree.expressions()
        variates = {part.args[0] for part in parts if part.kind == "described"}
        # An array that only ever stands whole as a variate needs no symbols for its elements.
        self.whole = roles.plain.arrays - {
            p.name for p in parts if p.kind == "variable" and p not in variates
        }

    def is_root(self, statement: Statement) -> bool:
        calls = (str(part.name) for argument in statement.args for part in argument.walk())
        return statement.kind == "target" or any(name.endswith(ADDS_TO_TARGET) for name in calls)

    def pruned(self, value: Expression) -> Expression:
        if value.kind == "truncated":
            return self.pruned(value.args[0])
        if value.kind == "density" and self.is_transparent(value):
            args = (_ANY if self.roles.plain.varies(part) else self.pruned(part) for part in value.args)
            return Expression("function", value.function, tuple(args))
        if value.kind == "density" or self.roles.is_likelihood(value):
            variate = self.roles.variate(value)
            if not self.roles.is_likelihood(value) and not self.roles.plain.data(variate) & self.symbolic:
                return _ZERO
            return Expression("described", value, (self.pruned(variate),))
        return replace(value, args=tuple(map(self.pruned, value.args)))

    def is_transparent(self, call: Expression) -> bool:
        """Whether a density of the user's own is made of Stan's densities of the same observations."""
        if not call.function or self.roles.plain.varies(call.args[0]):
            return False
        inner = self.roles.plain.reaching(*self.roles.plain.assigned[call.function])
        inner = [part for part in inner if part.kind == "density" and not part.function]
        own = any(self.roles.described(part) & self.roles.described(call) for part in inner)
        return own and all(part in self.roles.likelihoods for part in inner)


class VariateRun(Interpreter):
    def __init__(self, variates: Variates, data: Mapping[str, Any], parameters: Mapping[str, Value]) -> None:
        super().__init__(variates.tree, data, parameters, most_steps=_MOST_STEPS)
        self.variates, self.roles = variates, variates.roles
        self.counter, self.formulas_read = itertools.count(), 0
        self.summands: dict[Statement, list[Value]] = defaultdict(list)
        self.calls: set[Expression] = set()
        self.tested: list[Node] = []  # tests of observations, whose branch is their likelihood
        self.attempt()

    def given(self, name: str, value: Value) -> Value:
        if name not in self.variates.symbolic:
            return value
        if name in self.variates.whole and np.size(value):
            return Node(observation, (np.ravel(value), name, np.arange(np.size(value))), OBSERVED)
        leaves = [Node(observation, (each, name, k), OBSERVED) for k, each in enumerate(elements(value))]
        return np.array(leaves).reshape(np.shape(value))[()] if leaves else value

    def derived(self, value: Value) -> Value:
        return np.frompyfunc(lambda x: Node(observation, (x, "", next(self.counter)), OBSERVED), 1, 1)(value)

    def _builtin(self, expression: Expression) -> Value:
        if expression.name in ("And", "Or") or expression.name.endswith(ADDS_TO_TARGET):
            return super()._builtin(expression)
        args = list(map(self.value, expression.args))
        reduces = expression.name in _REDUCTIONS and len(args) == 1
        if not reduces:
            value = self.applied(expression, args)
            if type(value) is not Node or not value.flags & UNKNOWN:
                return value
        parts = [part for argument in args for part in elements(argument)]
        if not any(map(is_observed, parts)) or any(type(plain(part)) is Node for part in parts):
            return self.applied(expression, args)
        numbers = [np.reshape(list(map(plain, elements(a))), np.shape(a))[()] for a in args]
        value = self.applied(expression, numbers)
        return value if is_symbolic(value) else self.derived(value)

    def _variable(self, expression: Expression) -> Value:
        self.formulas_read += expression.name in self.variates.in_formulas
        return super()._variable(expression)

    def branch(self, test: Expression, run: Any) -> Any:
        """A hurdle model gives an observation its probability by branching on it."""
        tested = [
            each
            for part in test.walk()
            if part.kind in ("index", "variable")
            for each in self.observations_in(part)
        ]
        before = self.formulas_read
        result = run()
        if self.formulas_read > before:
            self.tested += tested
        return result

    def observations_in(self, part: Expression) -> list[Node]:
        if part.type not in ("UInt", "UReal") or not self.variates.symbolic & self.roles.plain.data(part):
            return []
        try:
            return [leaf for leaf in leaves_of(self.value(part)) if leaf.args[1]]
        except IndexError:  # behind a short circuit
            return []

    def _if(self, statement: Statement) -> str | None:
        return self.branch(statement.args[0], lambda: Interpreter._if(self, statement))

    def _choice(self, expression: Expression) -> Value:
        return self.branch(expression.args[0], lambda: Interpreter._choice(self, expression))

    def _target(self, statement: Statement) -> None:
        added = add_up(self.value(statement.args[0]))
        self.formulas_read += type(added) is not Node and added != 0
        self.summands[statement].append(self.guarded(added, 0.0))

    def _return(self, statement: Statement) -> str:
        jump = super()._return(statement)
        if statement.name.endswith(("_lpdf", "_lpmf")):
            self.formulas_read += type(self.result) is not Node and self.result != 0
        return jump

    def _described(self, expression: Expression) -> Value:
        called, before = expression.name, self.formulas_read
        variates = elements(self.value(expression.args[0]))
        self.formulas_read = before
        if self.roles.is_likelihood(called) and not any(map(is_observed, variates)):
            if called.kind == "cdf" or not self.roles.described(called):  # such as a limit of censoring
                self.formulas_read += 1
                return node(described, 0.0, "cdf", flags=LIKELIHOOD | UNKNOWN)
            if Node in map(type, variates):
                raise UnreadableError(f"the variate of `{called}` is not known")
            variates = [node(observation, x, "", (called, k), flags=OBSERVED) for k, x in enumerate(variates)]
        found = [
            node(described, x, called.name[-3:], flags=LIKELIHOOD | UNKNOWN)
            for x in variates
            if is_observed(x)
        ]
        if found:
            self.calls.add(called)
        return apply(total, *found)
