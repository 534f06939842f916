"""Split the density into its terms, and say what each is for."""

import enum
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from cogeval.stan.audit.conditions import Zeros
from cogeval.stan.audit.distributions import Family
from cogeval.stan.audit.joints import Joint
from cogeval.stan.audit.symbols import (
    DENSITY,
    FROM_DATA,
    LIKELIHOOD,
    Node,
    Site,
    Unit,
    Value,
    apply,
    at_site,
    evaluate,
    in_density,
    summands,
    total,
    units,
    walk,
)


class Role(enum.Enum):
    PRIOR = enum.auto()  # a density of parameters, or a formula in them alone
    DATA = enum.auto()  # a formula in parameters and data: a likelihood, unless the prior proves to need it
    MASS = enum.auto()  # what is left of a prior once its parameter is integrated out


@dataclass(eq=False, slots=True)
class Term:
    node: Node
    weight: float
    site: Site
    role: Role
    owner: Unit | None = None  # whose prior it is part of, where that is plain
    subjects: frozenset[Unit] = frozenset()  # what it may be a density of
    is_pending: bool = True


def summed(terms: Iterable[Term]) -> Value:
    return apply(total, *(term.node * term.weight for term in terms))


@dataclass(frozen=True, slots=True)
class _Label:
    site: Site
    from_data: bool = False
    variate: Node | None = None  # of the user's density function that it is in


def _relabel(label: _Label, wrapper: Node) -> _Label:
    if wrapper.function is in_density:
        return replace(label, variate=wrapper.args[1])
    if label.variate is not None:
        return label
    return _Label(wrapper.args[1], label.from_data or wrapper.args[1].from_data)


def _subjects(value: Node) -> frozenset[Unit]:
    """The variates of the densities in a term, or all its parameters if it has no density."""
    if not value.flags & DENSITY:
        return units(value)
    if type(value.function) is Family:
        return units(value.args[0])
    inner = walk([value], lambda each: each.flags & DENSITY)
    variates = [
        each.args[each.function is in_density]
        for each in inner
        if type(each.function) in (Family, Joint) or each.function is in_density
    ]
    return units(*variates)


def _summands(target: list[Value]) -> Iterator[tuple[Value, float, _Label]]:
    """Without the constraints, which are measured apart, unless one ends a density's support."""
    zeros, parts = Zeros(), (part for value in target for part, *_ in summands(value))
    stated = {part.args[0] for part in parts if type(part) is Node and type(part.function) is Family}

    def ends_support(part: Node, label: _Label) -> bool:
        unit, *others = units(part)
        if others or unit.constraint or unit.siblings or label.from_data or part.flags & FROM_DATA:
            return False
        return unit.entries not in stated and (unit.lower == -math.inf or unit.upper == math.inf)

    stack = [(value, 1.0, _Label(Site("a branch on a parameter"))) for value in reversed(target)]
    while stack:
        value, factor, outer = stack.pop()
        for part, weight, label in summands(value, outer, _relabel):
            allowed = part if label.variate is not None or not units(part) else zeros.where_allowed(part)
            if allowed is part or ends_support(part, label):
                yield part, factor * weight, label
            else:
                stack.append((allowed, factor * weight, label))


def split(target: Iterable[Value]) -> tuple[list[Term], dict[Site, float]]:
    """The terms that are not plainly the likelihood, and the constants outside any density."""
    weights: dict[tuple[Value, bool, Node | None], Term] = {}
    constants: dict[Site, float] = defaultdict(float)
    for part, weight, label in _summands(list(target)):
        flags = part.flags if type(part) is Node else 0
        if flags & LIKELIHOOD and not flags & DENSITY:
            continue
        from_data = label.from_data or bool(flags & (FROM_DATA | LIKELIHOOD))
        if label.variate is None and not units(part):
            constants[label.site] += weight * evaluate(part)
        elif found := weights.get(key := (part, from_data, label.variate)):
            found.weight += weight
        else:
            weights[key] = _term(part, weight, label, Role.DATA if from_data else Role.PRIOR)
    return [term for term in weights.values() if term.weight], constants


def _term(value: Value, weight: float, label: _Label, role: Role) -> Term:
    if type(value) is not Node:
        value = Node(at_site, (value, label.site))
    subjects = _subjects(value)
    if label.variate is None:
        return Term(value, weight, label.site, role, None, subjects)
    variate = units(label.variate)
    owner = min(subjects & variate or variate, key=lambda unit: unit.order, default=None)
    if subjects & variate or role is Role.DATA:
        return Term(value, weight, label.site, role, owner, subjects & variate)
    return Term(value, weight, label.site, Role.MASS, owner)  # the density's own normalising constant
