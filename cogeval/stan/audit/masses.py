"""Priors whose mass has a closed form: a built-in density on a parameter itself, or no density at all."""

import functools
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, gammaln, multigammaln

from cogeval.stan.audit.distributions import INF, Family, overlap, truncated
from cogeval.stan.audit.joints import Form, Joint
from cogeval.stan.audit.symbols import (
    Node,
    Unit,
    Value,
    add_up,
    apply,
    entry,
    is_call,
    plain,
    summands,
    total,
    units,
)
from cogeval.stan.audit.terms import Role, Term, split, summed


@dataclass(frozen=True, eq=False)
class Prior:
    """The stated distribution of one unit, or of several together."""

    terms: tuple[Term, ...]
    subjects: tuple[Unit, ...]
    parents: frozenset[Unit]
    log_mass: Value
    support: tuple[Value, Value] = (-INF, INF)
    error: float = 0.0
    components: tuple[tuple[Value, tuple["Prior", ...]], ...] = ()  # of a mixture, with their log masses


@dataclass(frozen=True)
class Call:
    """`variate ~ family(args) T[limits]`."""

    family: Family
    variate: Node
    args: tuple[Value, ...]
    limits: tuple[Value, Value] = (-INF, INF)
    divisor: Value = 0.0

    @property
    def support(self) -> tuple[Value, Value]:
        return overlap(self.family.support(*self.args), self.limits)

    def log_mass(self, lower: Value, upper: Value) -> Value:
        mass = self.family.log_mass(*overlap((lower, upper), self.limits), *self.args)
        return (
            0.0 if mass is self.divisor else apply(np.subtract, mass, self.divisor) if self.divisor else mass
        )


def are_alike(calls: list[Call]) -> bool:
    return len({(call.family, call.args, call.limits) for call in calls}) == 1


def univariate(term: Term) -> Call | None:
    inner, rest = term.node, []
    if inner.function is truncated:
        inner, _, lower, upper, divisor = inner.args
        rest = [(lower, upper), divisor]
    if term.weight != 1 or type(inner.function) is not Family or inner.function.periodic:
        return None
    return Call(inner.function, inner.args[0], inner.args[1:], *rest)


def stated_priors(terms: list[Term]) -> tuple[dict[Unit, Prior], list[Term]]:
    """The first built-in density of each unit that has one, and the other terms."""
    priors: dict[Unit, Prior] = {}
    on_entries: dict[Unit, dict[Node, tuple[Term, Call]]] = defaultdict(dict)
    for term in terms:
        call = univariate(term)
        if call and is_call(call.variate, entry):
            on_entries[call.variate.args[0]].setdefault(call.variate, (term, call))
        elif (joint := _joint(term) or _mixture(term)) and not any(unit in priors for unit in joint.subjects):
            priors.update(dict.fromkeys(joint.subjects, joint))
    for unit, found in on_entries.items():
        if unit in priors:
            continue
        if unit.constraint:
            prior = _sum_to_zero(unit, list(found.values()))
        elif len(unit.siblings) > 1 and all(
            each in on_entries and each not in priors for each in unit.siblings
        ):
            pairs = [on_entries[each][each.entries] for each in unit.siblings]
            prior = _ordered(unit.siblings, pairs) or _scalar(unit, *found[unit.entries])
        else:
            prior = _scalar(unit, *found[unit.entries])
        if prior:
            priors.update(dict.fromkeys(prior.subjects, prior))
    used = {term for prior in set(priors.values()) for term in prior.terms}
    return priors, [term for term in terms if term not in used]


def _scalar(unit: Unit, term: Term, call: Call) -> Prior | None:
    parents = units(*call.args, *call.limits)
    if unit in parents:
        return None
    return Prior((term,), (unit,), parents, call.log_mass(unit.lower, unit.upper), call.support)


def _joint(term: Term) -> Prior | None:
    joint = term.node.function
    if type(joint) is not Joint or term.weight != 1:
        return None
    variate, *args = term.node.args
    entries = [part for part in variate.args if type(part) is Node]  # the rest are observed
    if not all(part.function is entry for part in entries) or len(set(entries)) < len(entries):
        return None
    subjects, parents = tuple(dict.fromkeys(part.args[0] for part in entries)), units(*args)
    if parents.intersection(subjects) or any(unit.constraint != joint.constraint for unit in subjects):
        return None
    if joint.constraint:
        whole = len(subjects) == 1 and len(entries) == len(variate.args) == subjects[0].entries.size
        in_order = joint.constraint == "Simplex" or entries == subjects[0].entries.ravel().tolist()
        return Prior((term,), subjects, parents, 0.0) if whole and in_order else None
    limits = [(unit.lower, unit.upper) for unit in subjects]
    if set(limits) == {(-INF, INF)}:
        return Prior((term,), subjects, parents, 0.0)
    numbers = [
        [plain(part) for part in group] for group in (*zip(*limits, strict=True), *(a.args for a in args))
    ]
    fixed = not any(type(part) is Node for group in numbers for part in group)
    if fixed and joint.family == "multi_normal" and len(entries) == len(variate.args) <= 20:
        log_mass, error = _normal_box(joint.form, *map(np.array, numbers))
        return Prior((term,), subjects, parents, log_mass, error=error)
    return None


def _mixture(term: Term) -> Prior | None:
    """Components that each give the same units a prior: the mass is the mixture of their masses."""
    if term.node.function is not np.logaddexp or term.weight != 1 or term.role is not Role.PRIOR:
        return None
    components = []
    for component in term.node.args:
        terms, constants = split([component])
        priors, weights = stated_priors(terms)
        parts = dict.fromkeys(priors.values())
        given = units(summed(weights)).union(*(part.parents for part in parts))
        if not priors or priors.keys() != term.subjects or given & term.subjects:
            return None
        mass = sum(part.log_mass for part in parts) + summed(weights) + sum(constants.values())
        components.append((mass, tuple(parts)))
    log_mass = apply(np.logaddexp, *(mass for mass, _ in components))
    parents = units(term.node) - term.subjects
    return Prior((term,), tuple(priors), parents, log_mass, components=tuple(components))


def _normal_box(
    form: Form, lower: np.ndarray, upper: np.ndarray, mean: np.ndarray, matrix: np.ndarray
) -> tuple[float, float]:
    from scipy.stats import multivariate_normal

    matrix = matrix.reshape(len(mean), -1)
    if form is not Form.PLAIN:
        matrix = matrix @ matrix.T if form is Form.CHOLESKY else np.linalg.inv(matrix)
    found = [
        multivariate_normal(mean, matrix, seed=seed, maxpts=50_000, abseps=0).cdf(upper, lower_limit=lower)
        for seed in range(8)
    ]
    mass = np.mean(found)
    return float(np.log(mass)), float(np.std(found, ddof=1) / mass / math.sqrt(len(found)))


def _sum_to_zero(unit: Unit, found: list[tuple[Term, Call]]) -> Prior | None:
    """Stan's transform keeps lengths, so the mass is sqrt(K) times the density of the normals' sum at 0."""
    calls = [call for _, call in found]
    normal = all(call.family.scipy_name == "norm" and call.limits == (-INF, INF) for call in calls)
    parents = units(*(argument for call in calls for argument in call.args))
    if unit.constraint != "SumToZero" or not normal or len(calls) < unit.entries.size or unit in parents:
        return None
    means, scales = np.array([call.args or (0.0, 1.0) for call in calls], dtype=object).T
    log_mass = apply(_normal_at_zero, add_up(means), add_up(scales * scales), len(calls))
    return Prior(tuple(term for term, _ in found), (unit,), parents, log_mass)


def _normal_at_zero(mean: Value, variance: Value, size: int) -> Value:
    return -0.5 * (np.log(2 * math.pi * variance / size) + mean**2 / variance)


def _ordered(siblings: list[Unit], found: list[tuple[Term, Call]]) -> Prior | None:
    calls = [call for _, call in found]
    parents = units(*(part for call in calls for part in (*call.args, *call.limits)))
    if parents.intersection(siblings):
        return None
    start = siblings[0].lower
    if are_alike(calls):
        log_mass = len(calls) * calls[0].log_mass(start, INF) - math.lgamma(len(calls) + 1)
    elif all(call.limits == (-INF, INF) for call in calls):
        families = _InOrder(tuple((call.family, len(call.args)) for call in calls))
        log_mass = apply(families, start, *(argument for call in calls for argument in call.args))
    else:
        return None
    return Prior(tuple(term for term, _ in found), tuple(siblings), parents, log_mass)


@dataclass(frozen=True)
class _InOrder:
    """The log probability that independent draws from these families come out in increasing order."""

    families: tuple[tuple[Family, int], ...]  # each with its number of arguments

    def __call__(self, *args: Value) -> Value:
        return np.vectorize(self.one, otypes=[float])(*args)[()]

    def one(self, start: float, *flat: float) -> float:
        given = iter(flat)
        draws = [
            functools.partial(f.scipy, args=tuple(next(given) for _ in range(n))) for f, n in self.families
        ]
        tail = expit(np.linspace(-40, 0, 20_000 // len(draws)))
        x = np.unique([draw(method, tail) for draw in draws for method in ("ppf", "isf")])
        x = np.concatenate([[start], x[x > start]])
        fine, coarse = self.on_grid(draws, x), self.on_grid(draws, np.append(x[:-1:2], x[-1]))
        return fine + (fine - coarse) / 3 if abs(fine - coarse) < 1e-3 else math.nan

    @staticmethod
    def on_grid(draws: list[functools.partial[Value]], x: np.ndarray) -> float:
        below = np.ones(len(x))  # the probability that the draws so far are in order, and under x
        for draw in draws:
            cdf = draw("cdf", x)
            steps = np.where(cdf[1:] < 0.5, np.diff(cdf), -np.diff(draw("sf", x)))
            below = np.append(0, np.cumsum((below[1:] + below[:-1]) / 2 * steps))
        return float(np.log(below[-1]))


def shifted(term: Term, unit: Unit) -> tuple[Call, float, Value] | None:
    """A density on `slope * unit + offset`, such as a step of a random walk, with slope and offset."""
    call = univariate(term)
    if call is None or (unit.lower, unit.upper) != (-INF, INF) or unit in units(*call.args, *call.limits):
        return None
    parts = [(part, weight) for part, weight, _ in summands(call.variate)]
    slope = sum(weight for part, weight in parts if part is unit.entries)
    offset = apply(total, *(part * weight for part, weight in parts if part is not unit.entries))
    return (call, slope, offset) if slope and unit not in units(offset) else None


def log_volume(unit: Unit) -> Value:
    """The mass of a unit without any prior, under the Jacobian that Stan gives its type."""
    size = len(unit.entries) if unit.constraint else 1
    balls = np.arange(1, size)  # the dimensions of the rows of a Cholesky factor
    match unit.constraint:
        case "" if unit.lower != -INF and unit.upper != INF:
            return apply(np.log, unit.upper - unit.lower)
        case "Simplex":
            return -math.lgamma(size)
        case "UnitVector":
            return size / 2 * math.log(2 * math.pi)
        case "CholeskyCorr":
            return float(np.sum(balls / 2 * math.log(math.pi) - gammaln(balls / 2 + 1)))
        case "Correlation":
            return float(multigammaln((size + 1) / 2, size) - size * gammaln((size + 1) / 2))
        case "SumToZero" if size == 1:
            return 0.0
    return INF
