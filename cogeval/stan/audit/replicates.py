"""Whether a program's `<observed>_rep` are a fresh data set, and data with which to generate one."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cogeval.core.errors import InputError
from cogeval.stan.audit import Audit
from cogeval.stan.audit.analysis import structure_of
from cogeval.stan.audit.dependence import Dependence
from cogeval.stan.audit.interpreter import Interpreter
from cogeval.stan.audit.parsing import NO_LOWER
from cogeval.stan.audit.sentences import listing
from cogeval.stan.audit.syntax import Block, Declaration, Expression, Tree, UnreadableError, variables

_SIZES = ("size", "rows", "cols", "num_elements", "dims")
_LONG = 1e5  # beyond any non-decision time, also in milliseconds
Reached = dict[str, frozenset[str]]  # for each variable, the observed ones on which it depends


def check_fresh(tree: Tree, data: Mapping[str, Any], found: Audit, simulated: Sequence[str]) -> None:
    """Raises UnreadableError unless the replicates of `simulated` are a whole new data set."""
    dependent = Dependence(structure_of(tree).roles, data)
    # A likelihood that is written by hand does not say which of its data were observed.
    observed = set(found.observed) or dependent.observed | dependent.maybe_observed
    if missing := sorted(observed.difference(simulated)):
        told = "describes" if found.observed else "may describe"
        raise UnreadableError(
            f"its likelihood {told} {listing(missing)}, and generated quantities has no `{missing[0]}_rep`"
            + ". Write the likelihood as an `_lpdf` or `_lpmf` to show what is observed"
            * (not found.observed)
        )
    if not simulated:
        raise UnreadableError("generated quantities has no `<observed>_rep`")
    declared = [each for each in tree.data if each.name in simulated]
    if any(each.type not in ("int", "real") for each in tree.data):
        raise UnreadableError("its data hold tuples or complex numbers")
    are_times = all(each.type == "real" and each.lower is not NO_LOWER for each in declared)
    if are_times and found.observations and found.observations.with_choice:
        raise UnreadableError(
            "its likelihood describes choices with the response times, and they have no `_rep`"
        )
    if found.from_observations:
        raise UnreadableError(f"the prior on {listing(found.from_observations)} depends on the observations")
    reached = dependence(tree, set(simulated))
    for name in simulated:
        if bounded := [each.name for each in tree.parameters if name in reached[each.name]]:
            raise UnreadableError(
                f"the bounds of {listing(bounded)} depend on the observed `{name}`. State fixed ones"
            )
        if sources := sorted(reached[f"{name}_rep"]):
            raise UnreadableError(
                f"`{name}_rep` depends on the observed {listing(sources)}, as predictions of a learner do."
                " It serves for checks; a new data set has to be drawn from the replicates alone"
            )
    if sizes := sorted(variables(size for each in tree.data for size in each.sizes).intersection(simulated)):
        raise UnreadableError(f"the sizes of its data depend on the observed {listing(sizes)}")


def dependence(tree: Tree, observed: set[str]) -> Reached:
    """At the end of generated quantities. A function's value is taken to depend on all its arguments."""
    if tree.outputs is None:
        raise UnreadableError("its generated quantities could not be followed")
    trace = _Trace({name: frozenset({name}) for name in observed}, {each.name for each in tree.data})
    trace.run(tree.preparation, frozenset())
    for each in tree.parameters:
        trace.reached[each.name] = trace.of(each.lower, each.upper, *each.sizes)
    trace.run(tree.outputs, frozenset())
    return trace.reached


class _Trace:
    """In the order of the statements, since programs reuse a variable for `log_lik` and for a replicate."""

    def __init__(self, reached: Reached, data: set[str]) -> None:
        self.reached, self.data = reached, data
        self.left: Reached = {}  # as it was at any `break` or `continue` of the loop that is running

    def of(self, *expressions: Expression) -> frozenset[str]:
        found: frozenset[str] = frozenset()
        for part in expressions:
            if part.kind == "variable":
                found |= self.reached.get(part.name, frozenset())
            elif not (part.calls(*_SIZES) and {x.name for x in part.args[0].walk() if x.name} <= self.data):
                found |= self.of(*part.args)
            else:  # the data's sizes belong to the design
                found |= self.of(*(index for x in part.walk() if x.kind == "index" for index in x.args[1:]))
        return found

    def run(self, block: Block, control: frozenset[str]) -> frozenset[str]:
        """Returns what decides whether a `break` or `continue` is taken."""
        jumps: frozenset[str] = frozenset()
        for statement in block:
            own = control | jumps
            match statement.kind:
                case "declare":
                    self.reached[statement.name] = self.of(*statement.args)
                case "assign":
                    value, place = statement.args
                    kept = () if place.kind == "variable" else (place,)
                    self.reached[statement.name] = own | self.of(value, *kept)
                case "if":
                    own, before = own | self.of(*statement.args), dict(self.reached)
                    jumps |= self.run(statement.body, own)
                    taken, self.reached = self.reached, before
                    jumps |= self.run(statement.otherwise, own)
                    self.join(taken)
                case "for" | "while":
                    earlier, outer, self.left = None, self.left, {}
                    while earlier != (own, self.reached):
                        earlier = own, dict(self.reached)
                        self.reached[statement.name] = own = own | self.of(*statement.args)
                        own |= self.run(statement.body, own)
                        self.join(earlier[1])
                        self.join(self.left)
                    self.left = outer
                case "break" | "continue":
                    jumps |= own
                    self.left = _joined(self.left, self.reached)
        return jumps

    def join(self, other: Reached) -> None:
        self.reached = _joined(self.reached, other)


def _joined(first: Reached, second: Reached) -> Reached:
    return first | {name: found | first.get(name, frozenset()) for name, found in second.items()}


def with_placeholders(
    tree: Tree, data: Mapping[str, Any], observed: set[str], *, safe: bool = False
) -> dict[str, Any]:
    """The data, with values that Stan accepts for observed variables that are absent or no longer fit.

    If `safe`, all are values that most likelihoods allow whatever the parameters: no counts, and long times.
    """
    data, run = dict(data), Interpreter(tree, data)
    for declared in tree.data:
        if declared.name in observed:
            try:
                shape, bounds = (
                    run.shape(declared.sizes),
                    (run.known(declared.lower), run.known(declared.upper)),
                )
            except UnreadableError as error:
                raise InputError(
                    f"The design does not give the size and bounds of `{declared.name}`: {error}."
                ) from error
            given = np.asarray(data.get(declared.name, math.nan), float)
            given = given.reshape(shape) if given.size == math.prod(shape) else np.array(math.nan)
            if safe or not ((bounds[0] <= given) & (given <= bounds[1])).all():
                data[declared.name] = _placeholder(declared, shape, *bounds, safe=safe)
        if declared.name in data and declared.type in ("int", "real"):
            value = np.asarray(data[declared.name])
            run.variables[declared.name] = value if value.ndim else value.item()
    return data


def _placeholder(
    declared: Declaration, shape: tuple[int, ...], lower: Any, upper: Any, *, safe: bool
) -> np.ndarray:
    if declared.type == "int":
        return np.clip(np.full(shape, int(not safe)), lower, upper).astype(np.int64)
    shares = np.linspace(*((0.98, 0.99) if safe else (0.25, 0.75)), math.prod(shape)).reshape(shape)
    if declared.constraint == "Simplex":
        return shares / shares.sum(axis=-1, keepdims=True)
    lower = np.where(np.isfinite(lower), lower, np.minimum(upper, 1) - 1)
    return lower + shares * np.where(np.isfinite(upper), upper - lower, _LONG if safe else 1)
