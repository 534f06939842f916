"""Run a program with symbols for its observations, to see which it describes, on what scale, and how."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cogeval.core.hashing import content_hash
from cogeval.evidence.observations import Observations
from cogeval.stan.audit.constants import subsets
from cogeval.stan.audit.flow import Context, Roles, family, named, statements
from cogeval.stan.audit.interpreter import Interpreter
from cogeval.stan.audit.parameters import Points
from cogeval.stan.audit.slicing import backward_slice
from cogeval.stan.audit.symbols import (
    OBSERVED,
    SEEN,
    UNKNOWN,
    Node,
    Value,
    add_up,
    apply,
    elements,
    evaluate,
    is_symbolic,
    node,
    plain,
    summands,
    total,
    units,
    walk,
)
from cogeval.stan.audit.syntax import ADDS_TO_TARGET, Expression, Statement, UnreadableError

_REDUCTIONS = ("sum", "mean", "sd", "variance", "min", "max")
_MOST_STEPS = 500_000
_MOST_NODES = 200  # in one variate
_ZERO = Expression("number", 0.0)


def observation(value: Value, name: str, place: object) -> Value:
    """Elements of the data, or with no name a number that was computed from several."""
    return value


def _described(variate: Value, is_density: bool) -> float:
    return math.nan


def _leaves(value: Value) -> list[Node]:
    """None for a long chain, such as a running total."""
    budget = itertools.count(_MOST_NODES, -1)
    found = list(walk([value], lambda each: each.marks & SEEN and next(budget) > 0))
    return [each for each in found if each.function is observation] if next(budget) > 0 else []


def _is_seen(value: Value) -> bool:
    return type(value) is Node and bool(value.marks & SEEN)


class Observer(Interpreter):
    """Only the variates of densities are computed, and what is added to the target beside them."""

    def __init__(self, roles: Roles, data: Mapping[str, Any], parameters: Mapping[str, Value]) -> None:
        self.roles, self.counter, self.formulas_read = roles, itertools.count(), 0
        self.summands: dict[Statement, list[Value]] = defaultdict(list)
        self.calls: set[Expression] = set()
        self.asked: list[Node] = []  # tests of observations, whose branch is their likelihood
        self.symbolic = roles.outcomes | roles.residuals
        facts = roles.table.items()
        self.in_formulas = {n for n, own in facts if named(own, "parameter") and not named(own, "likelihood")}
        tree = backward_slice(roles.tree, self.is_root, self.pruned)
        blocks = [tree.preparation, tree.model, *(function.body for function in tree.functions.values())]
        parts = [
            p for block in blocks for s, _ in statements(block, Context()) for a in s.args for p in a.walk()
        ]
        variates = {part.args[0] for part in parts if part.kind == "described"}
        # An array that only ever stands whole as a variate needs no symbols for its elements.
        self.whole = roles.plain.arrays - {
            p.name for p in parts if p.kind == "variable" and p not in variates
        }
        super().__init__(tree, data, parameters, most_steps=_MOST_STEPS)
        self.attempt()

    def is_root(self, statement: Statement) -> bool:
        calls = (str(part.name) for argument in statement.args for part in argument.walk())
        return statement.kind == "target" or any(name.endswith(ADDS_TO_TARGET) for name in calls)

    def pruned(self, value: Expression) -> Expression:
        if value.kind == "truncated":
            return self.pruned(value.args[0])
        if value.kind == "density" or self.roles.is_likelihood(value):
            variate = self.roles.variate(value)
            if not self.roles.is_likelihood(value) and not self.roles.plain.data(variate) & self.symbolic:
                return _ZERO
            return Expression("described", value, (self.pruned(variate),))
        return replace(value, args=tuple(map(self.pruned, value.args)))

    def given(self, name: str, value: Value) -> Value:
        if name not in self.symbolic:
            return value
        if name in self.whole and np.size(value):
            return Node(observation, (np.ravel(value), name, np.arange(np.size(value))), SEEN)
        leaves = [Node(observation, (each, name, k), SEEN) for k, each in enumerate(elements(value))]
        return np.array(leaves).reshape(np.shape(value))[()] if leaves else value

    def derived(self, value: Value) -> Value:
        return np.frompyfunc(lambda x: Node(observation, (x, "", next(self.counter)), SEEN), 1, 1)(value)

    def _builtin(self, expression: Expression) -> Value:
        if expression.name in ("And", "Or") or expression.name.endswith(ADDS_TO_TARGET):
            return super()._builtin(expression)
        args = list(map(self.value, expression.args))
        reduces = expression.name in _REDUCTIONS and len(args) == 1
        if not reduces:
            value = self.applied(expression, args)
            if type(value) is not Node or not value.marks & UNKNOWN:
                return value
        parts = [part for argument in args for part in elements(argument)]
        if not any(map(_is_seen, parts)) or any(type(plain(part)) is Node for part in parts):
            return self.applied(expression, args)
        numbers = [np.reshape(list(map(plain, elements(a))), np.shape(a))[()] for a in args]
        value = self.applied(expression, numbers)
        return value if is_symbolic(value) else self.derived(value)

    def _variable(self, expression: Expression) -> Value:
        self.formulas_read += expression.name in self.in_formulas
        return super()._variable(expression)

    def branch(self, test: Expression, run: Any) -> Any:
        """A hurdle model gives an observation its probability by branching on it."""
        asked = [
            each for part in test.walk() if part.kind in ("index", "variable") for each in self.peek(part)
        ]
        before = self.formulas_read
        result = run()
        if self.formulas_read > before:
            self.asked += asked
        return result

    def peek(self, part: Expression) -> list[Node]:
        if part.type not in ("UInt", "UReal") or self.symbolic.isdisjoint(self.roles.plain.data(part)):
            return []
        try:
            return [leaf for leaf in _leaves(self.value(part)) if leaf.args[1]]
        except IndexError:  # behind a short circuit
            return []

    def _if(self, statement: Statement) -> str | None:
        return self.branch(statement.args[0], lambda: Interpreter._if(self, statement))

    def _choice(self, expression: Expression) -> Value:
        return self.branch(expression.args[0], lambda: Interpreter._choice(self, expression))

    def _target(self, statement: Statement) -> None:
        self.summands[statement].append(self.guarded(add_up(self.value(statement.args[0])), 0.0))

    def _described(self, expression: Expression) -> Value:
        called, before = expression.name, self.formulas_read
        variates = elements(self.value(expression.args[0]))
        self.formulas_read = before
        if self.roles.is_likelihood(called) and not any(map(_is_seen, variates)):
            if called.kind == "cdf" or not self.roles.described(called):  # such as a limit of censoring
                self.formulas_read += 1
                return node(_described, 0.0, False, marks=OBSERVED | UNKNOWN)
            if Node in map(type, variates):
                raise UnreadableError(f"the variate of `{called}` is not known")
            variates = [node(observation, x, "", (called, k), marks=SEEN) for k, x in enumerate(variates)]
        is_density = called.name.endswith("pdf")
        found = [node(_described, x, is_density, marks=OBSERVED | UNKNOWN) for x in variates if _is_seen(x)]
        if found:
            self.calls.add(called)
        return apply(total, *found)


def observe(
    roles: Roles, data: Mapping[str, Any], parameters: Mapping[str, Value], points: Points
) -> tuple[tuple[str, ...], Observations | None]:
    """The variables that the likelihood describes, and the record that rivals must agree on."""
    if not roles.outcomes | roles.residuals:
        return (), None
    run = Observer(roles, data, parameters)
    try:
        if run.failure:
            raise UnreadableError(run.failure)
        return _Record(run, data, points).result()
    except UnreadableError:
        names = sorted(name for name in roles.outcomes if _size(data.get(name)))
        if not names or roles.residuals - roles.outcomes:
            return (), None
        whole = {name: np.ravel(data[name]) for name in names}
        return tuple(names), Observations(_digest(np.concatenate(list(whole.values())), 16), _digests(whole))


def _size(value: Any) -> int:
    return np.size(value) if isinstance(value, np.ndarray | list | int | float) else 0


def _digest(values: Any, length: int = 8) -> str:
    return content_hash(np.sort(np.ravel(values)) + 0.0)[:length]  # as floats, and without -0.0


def _digests(variables: Mapping[str, Any]) -> dict[str, str]:
    return {name: _digest(values) for name, values in variables.items()}


class _Record:
    def __init__(self, run: Observer, data: Mapping[str, Any], points: Points) -> None:
        self.run, self.data, self.points = run, data, points
        self.slope = functools.cache(self._slope)
        added = [value for values in run.summands.values() for value in values]
        mentions = [
            each.args for each in walk(added, lambda n: n.marks & OBSERVED) if each.function is _described
        ]
        self.uses: dict[Node, dict[Node, bool]] = defaultdict(dict)  # each observation's variates
        for variate, is_density in mentions:
            if _is_seen(variate):
                uses = self.uses[self.source(variate, is_density)]
                uses[variate] = uses.get(variate, False) or is_density
        self.is_race = len(set(mentions)) > len({variate for variate, _ in mentions})
        self.coarsen()
        for leaf in run.asked:
            self.uses[leaf].setdefault(leaf, False)

    def source(self, variate: Node, is_density: bool) -> Node:
        """The observation behind a variate; of a series' differences, the latest."""
        if variate.function is observation:
            return variate
        leaves = _leaves(variate)
        own = [leaf for leaf in leaves if leaf.args[1]] or leaves
        if len(own) == 1 or (is_density and own and own[0].args[1] and len({x.args[1] for x in own}) == 1):
            return max(own, key=lambda leaf: leaf.args[2] if leaf.args[1] else 0)
        return self.as_given(variate)

    def as_given(self, variate: Node) -> Node:
        if type(value := plain(variate)) is Node:
            raise UnreadableError("a variate is made of parameters and several observations")
        return node(observation, value, "", (variate,), marks=SEEN)

    def _slope(self, variate: Node, leaf: Node) -> Value:
        if variate is leaf or (not leaf.args[1] and leaf.args[2] == (variate,)):
            return 1.0
        step = 1e-6 * (abs(leaf.args[0]) or 1e-3)
        ends = [self.at(variate, {leaf: leaf.args[0] + change}) for change in (step, -step)]
        return (ends[0] - ends[1]) / (2 * step)

    def at(self, value: Value, changed: Mapping[Node, float]) -> Value:
        return np.ravel(evaluate(value, self.points.leaf, changed))

    def coarsen(self) -> None:
        """A transform that loses information, such as `y > 3` or `abs(y)`, makes other data."""
        variables: dict[tuple[str, bool], list[tuple[Node, Node]]] = defaultdict(list)
        for leaf, uses in self.uses.items():
            if (
                len(uses) == 1
                and leaf.args[1]
                and np.isscalar(leaf.args[0])
                and not units(variate := next(iter(uses)))
            ):
                variables[leaf.args[1], uses[variate]].append((leaf, variate))
        for (_, is_density), pairs in variables.items():
            if is_density:
                signs = {float(np.sign(self.slope(variate, leaf)).sum()) for leaf, variate in pairs}
                lossy = signs not in ({1}, {-1})
            else:
                lossy = len({plain(variate) for _, variate in pairs}) < len({x.args[0] for x, _ in pairs})
            for leaf, variate in pairs if lossy else ():
                self.uses[self.as_given(variate)] = self.uses.pop(leaf)

    def jacobian(self) -> str | None:
        """What the variates' slopes call for, less what the program adds."""
        variates = [(leaf, [v for v in uses if uses[v]]) for leaf, uses in self.uses.items()]
        if any(len(own) > 1 for _, own in variates):
            return None
        needed = sum(np.log(np.abs(self.slope(own[0], leaf))) for leaf, own in variates if own) + np.zeros(2)
        tolerance = 1e-6 * len(variates) + 1e-4
        if np.abs(needed).max() < tolerance:
            return "0"
        parts: dict[tuple[Statement, bool, bool], Value] = defaultdict(float)
        for statement, values in self.run.summands.items():
            for part, weight, _ in summands(apply(total, *values)):
                if type(part) is not Node or not part.marks & (OBSERVED | UNKNOWN):
                    parts[statement, _is_seen(part), bool(units(part))] += weight * self.at(part, {})
        if any(np.abs(needed - sum(chosen)).max() < tolerance for chosen in subsets(list(parts.values()))):
            return "0"
        missing = needed - sum(value for (_, seen, _), value in parts.items() if seen)
        return "/".join(dict.fromkeys(f"{value:.3f}" for value in missing))

    def with_choice(self) -> bool | None:
        roles, densities = self.run.roles, [call for call in self.run.calls if call.name.endswith("pdf")]
        if any(
            family(part) == "wiener" for part in roles.plain.reaching(*densities) if part.kind == "density"
        ):
            return True
        # A race, or a density of the user's own that is handed whole numbers, may describe a choice too.
        whole = {each.name for each in roles.tree.data if each.type == "int" and each.sizes}
        own = [call for call in densities if call.function]
        given = any(roles.plain.data(*call.args) & whole or call.args[0].type == "UMatrix" for call in own)
        return None if given or self.is_race else False

    def result(self) -> tuple[tuple[str, ...], Observations | None]:
        if not self.uses:
            return (), None
        roles = self.run.roles
        variables: dict[str, list[Node]] = defaultdict(list)
        for leaf in self.uses:
            variables[leaf.args[1]].append(leaf)
        variables.pop("", None)
        names = set(variables)
        if any(not leaf.args[1] for leaf in self.uses):
            names |= set().union(*map(roles.described, self.run.calls))
        trials = {name: self.data[name] for name in sorted(roles.trials(names)) if _size(self.data.get(name))}
        return tuple(sorted(names)), Observations(
            _digest(_values(self.uses), 16),
            _digests({name: _values(leaves) for name, leaves in sorted(variables.items())} | trials),
            {
                content_hash(np.ravel(self.data[name]) + 0.0)[:8]: _digest(
                    np.hstack([leaf.args[2] for leaf in leaves])
                )
                for name, leaves in sorted(variables.items())
            },
            _digest(_values([leaf for leaf, uses in self.uses.items() if any(uses.values())])),
            self.jacobian(),
            self.with_choice(),
        )


def _values(leaves: Iterable[Node]) -> np.ndarray:
    return np.hstack([[], *(leaf.args[0] for leaf in leaves)])
