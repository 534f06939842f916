"""Calls of densities and distribution functions as nodes, one for each thing that is given a distribution."""

import math
from typing import Any

import numpy as np

from cogeval.stan.audit.distributions import FAMILIES, Family, truncated
from cogeval.stan.audit.joints import JOINTS, Joint
from cogeval.stan.audit.symbols import (
    DENSITY,
    LIKELIHOOD,
    UNKNOWN,
    Node,
    Value,
    add_up,
    apply,
    elements,
    elementwise,
    in_density,
    is_symbolic,
    listed,
    node,
    opaque,
    plain,
    summands,
    total,
    walk,
)


def likelihood(names: frozenset[str]) -> Node:
    """Stands for any density of these data."""
    return node(likelihood, names, flags=LIKELIHOOD | UNKNOWN)


def described(target: list[Value]) -> list[frozenset[str]]:
    """The data in each density of data that reaches the target."""
    found = walk(target, lambda each: each.flags & LIKELIHOOD)
    return [each.args[0] for each in found if each.function is likelihood]


def _density(function: Any, variate: Node, *args: Value) -> Node:
    """Data among a prior's arguments do not make it a likelihood, so only the variate's flags pass."""
    made = node(function, variate, *args)
    made.flags = DENSITY | variate.flags | made.flags & UNKNOWN
    return made


def _list(value: Value) -> Node:
    return node(listed, *elements(value), flags=UNKNOWN)


def _univariate(family: Family, variate: Value, args: list[Value], bounds: tuple[Value, ...]) -> Value:
    columns = [variate, *args, *bounds]
    rows: list[Any] = [columns]
    if np.ndarray in map(type, columns):
        rows = list(zip(*(column.tolist() for column in np.broadcast_arrays(*columns)), strict=True))
    terms = []
    for x, *rest in rows:
        if type(x) is not Node:
            continue
        given, limits = list(map(plain, rest[: len(args)])), list(map(plain, rest[len(args) :]))
        term = _density(family, x, *given)
        if limits:
            term = node(truncated, term, x, *limits, family.log_mass(limits[0], limits[1], *given))
            term.flags = term.args[0].flags | term.flags & UNKNOWN
        terms.append(term)
    return terms[0] if len(terms) == 1 else apply(total, *terms)


def _joint(joint: Joint, variate: Value, args: list[Value]) -> Value:
    if not joint.by_row or np.ndim(variate) < 2:
        return _density(joint, _list(variate), *map(_list, args))
    given, own = list(map(_list, args)), args[joint.by_row - 1]
    terms = []
    for number, row in enumerate(variate):
        if np.ndim(own) == 2:
            given[joint.by_row - 1] = _list(own[number])
        if Node in map(type, row):
            terms.append(_density(joint, _list(row), *given))
    return apply(total, *terms)


def builtin_density(name: str, variate: Value, args: list[Value], bounds: tuple[Value, ...]) -> Value:
    """The part of a density that concerns parameters, where its variate also holds data."""
    if name in FAMILIES:
        return _univariate(FAMILIES[name], variate, args, bounds)
    if name in JOINTS:
        return _joint(JOINTS[name], variate, args)
    return user_density(opaque(variate, *args, *bounds), elements(variate))


def user_density(value: Value, variate: list[Value]) -> Value:
    """Where data are among the variate, the terms of the likelihood cannot be told from those of a prior."""
    if any(type(part) is not Node for part in variate) and not _only_densities(value):
        value = opaque(value, *variate)
    made = node(in_density, value, node(total, *variate))
    made.flags = DENSITY | made.args[1].flags | made.flags & UNKNOWN
    return made


def _only_densities(value: Value) -> bool:
    parts = (part for part, *_ in summands(value))
    return all(part.flags & (DENSITY | LIKELIHOOD) if type(part) is Node else part == 0 for part in parts)


def distribution_function(name: str, variate: Value, *args: Value) -> Value:
    family_name, _, suffix = name.rpartition("_")
    if family_name not in FAMILIES:
        return opaque(variate, *args)
    family = FAMILIES[family_name]
    limits = (variate, math.inf) if suffix == "lccdf" else (-math.inf, variate)
    if np.ndarray not in map(type, (variate, *args)):
        value = family.log_mass(*map(plain, (*limits, *args)))
    elif any(map(is_symbolic, (variate, *args))):
        value = add_up(np.frompyfunc(family.log_mass, len(args) + 2, 1)(*limits, *args))
    else:
        value = np.sum(family.between(*limits, *args))
    return elementwise(np.exp, value) if suffix == "cdf" else value
