"""The record of which observations a program describes, on what scale, and how."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cogeval.core.hashing import content_hash
from cogeval.evidence.observations import Observations
from cogeval.stan.audit.constants import subsets
from cogeval.stan.audit.flow import BINOMIALS, family
from cogeval.stan.audit.interpreter import Interpreter
from cogeval.stan.audit.parameters import TEST_POINTS, Points, bounds_of
from cogeval.stan.audit.symbols import (
    LIKELIHOOD,
    OBSERVED,
    UNKNOWN,
    Node,
    Value,
    apply,
    evaluate,
    is_call,
    node,
    plain,
    summands,
    total,
    units,
    walk,
)
from cogeval.stan.audit.syntax import Statement, UnreadableError
from cogeval.stan.audit.variates import VariateRun, Variates, described, is_observed, leaves_of, observation

_MOST_REPEATS = 10_000
NOTHING = content_hash(np.empty(0))[:16]  # the `values` of a person without trials


def observe(
    variates: Variates, data: Mapping[str, Any], program: Interpreter
) -> tuple[tuple[str, ...], Observations | None]:
    """The variables that the likelihood describes, and the record that rivals must agree on."""
    roles = variates.roles
    if not variates.symbolic:
        return (), None
    if roles.outcomes and not any(_size(data.get(name)) for name in variates.symbolic):
        # Without a record, a person without trials would leave the whole group's data unchecked.
        nothing = _digests({name: [] for name in sorted(roles.outcomes)})
        return (), Observations(NOTHING, nothing, {}, _digest([]), "0")
    run = VariateRun(variates, data, program.parameters)
    try:
        if run.failure:
            raise UnreadableError(run.failure)
        return _Description(run, Points(bounds_of(program.units), TEST_POINTS[..., 0])).result()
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


class _Description:
    def __init__(self, run: VariateRun, points: Points) -> None:
        self.run, self.data, self.points = run, run.data, points
        self.slope = functools.cache(self._slope)
        added = [value for values in run.summands.values() for value in values]
        reached = walk(added, lambda each: each.flags & LIKELIHOOD)
        stated = dict.fromkeys(each.args for each in reached if each.function is described)
        self.uses: dict[Node, dict[Node, bool]] = defaultdict(dict)  # each observation's variates
        for variate, suffix in stated:
            if is_observed(variate):
                uses = self.uses[self.source(variate, suffix == "pdf")]
                uses[variate] = uses.get(variate, False) or suffix == "pdf"
        self.is_race = any((variate, "pdf") in stated for variate, suffix in stated if suffix == "cdf")
        self.weights: dict[Value, float] = defaultdict(float)  # of the variates whose densities are summands
        for part, weight, _ in summands(apply(total, *added)):
            if is_call(part, described) and part.args[1] != "cdf":
                self.weights[part.args[0]] += weight
            elif (
                is_observed(part) and units(part) and not part.flags & LIKELIHOOD
            ):  # a probability as a formula
                run.tested += [leaf for leaf in leaves_of(part) if leaf.args[1]]
        self.separate_lossy()
        for leaf in run.tested:
            self.uses[leaf].setdefault(leaf, False)

    def source(self, variate: Node, is_density: bool) -> Node:
        """The observation behind a variate; of a series' differences, the latest."""
        if variate.function is observation:
            return variate
        leaves = leaves_of(variate)
        own = [leaf for leaf in leaves if leaf.args[1]] or leaves
        if len(own) == 1 or (is_density and own and own[0].args[1] and len({x.args[1] for x in own}) == 1):
            return max(own, key=lambda leaf: leaf.args[2] if leaf.args[1] else 0)
        return self.as_given(variate)

    def as_given(self, variate: Node) -> Node:
        if type(value := plain(variate)) is Node:
            raise UnreadableError("a variate is made of parameters and several observations")
        return node(observation, value, "", (variate,), flags=OBSERVED)

    def _slope(self, variate: Node, leaf: Node) -> Value:
        if variate is leaf or (not leaf.args[1] and leaf.args[2] == (variate,)):
            return 1.0
        step = 1e-6 * (abs(leaf.args[0]) or 1e-3)
        ends = [self.at(variate, {leaf: leaf.args[0] + change}) for change in (step, -step)]
        return (ends[0] - ends[1]) / (2 * step)

    def at(self, value: Value, changed: Mapping[Node, float]) -> Value:
        return np.ravel(evaluate(value, self.points.leaf, changed))

    def separate_lossy(self) -> None:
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
                if type(part) is not Node or not part.flags & (LIKELIHOOD | UNKNOWN):
                    parts[statement, is_observed(part), bool(units(part))] += weight * self.at(part, {})
        if any(np.abs(needed - sum(chosen)).max() < tolerance for chosen in subsets(list(parts.values()))):
            return "0"
        missing = needed - sum(value for (_, seen, _), value in parts.items() if seen)
        return "/".join(dict.fromkeys(f"{value:.3f}" for value in missing))

    def with_choice(self) -> bool | None:
        roles, densities = self.run.roles, [call for call in self.run.calls if call.name.endswith("pdf")]
        inner = roles.plain.reaching(*densities)
        if self.is_race or any(family(part) == "wiener" for part in inner if part.kind == "density"):
            return True
        # A density of the user's own that is handed whole numbers may describe a choice too.
        whole = {each.name for each in roles.tree.data if each.type == "int" and each.sizes}
        given = [
            part for call in densities if call.function for part in call.args if not roles.plain.varies(part)
        ]
        return None if roles.plain.data(*given) & whole or any(p.type == "UMatrix" for p in given) else False

    def values(self, leaves: Iterable[Node]) -> np.ndarray:
        """A whole weight counts an observation so many times; any other makes it unlike itself."""
        found = []
        for leaf in leaves:
            weight = max(self.weights.get(variate, 1.0) for variate in self.uses[leaf])
            is_count = float(weight).is_integer() and 1 <= weight <= _MOST_REPEATS
            found += [leaf.args[0]] * int(weight) if is_count else [leaf.args[0], weight]
        return np.hstack([[], *found])

    def trials(self, names: set[str]) -> dict[str, Any]:
        """By name, and as the distinct numbers if each is a literal or stands in the data."""
        roles = self.run.roles
        found = {name: self.data[name] for name in sorted(roles.trials(names)) if _size(self.data.get(name))}
        sizes = [call.args[1] for call in self.run.calls if family(call) in BINOMIALS]
        bases = [size.args[0] if size.kind == "index" else size for size in sizes]
        if bases and all(base.kind == "number" or base.name in found for base in bases):
            found["trials:"] = np.unique(
                np.hstack([np.ravel(found.get(base.name, base.name)) for base in bases])
            )
        return found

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
        return tuple(sorted(names)), Observations(
            _digest(self.values(self.uses), 16),
            _digests(
                {name: self.values(leaves) for name, leaves in sorted(variables.items())} | self.trials(names)
            ),
            {
                content_hash(np.ravel(self.data[name]) + 0.0)[:8]: _digest(
                    np.hstack([leaf.args[2] for leaf in leaves])
                )
                for name, leaves in sorted(variables.items())
            },
            _digest(self.values([leaf for leaf, uses in self.uses.items() if any(uses.values())])),
            self.jacobian(),
            self.with_choice(),
        )
