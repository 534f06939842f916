"""Run a program to collect all that makes Stan reject a point: `reject`, bounds, arguments out of range."""

import functools
import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cogeval.stan.audit.conditions import Clause, Zeros, both, clauses, either, reduced
from cogeval.stan.audit.distributions import FAMILIES, INF
from cogeval.stan.audit.flow import Flow, family
from cogeval.stan.audit.interpreter import Interpreter
from cogeval.stan.audit.joints import square
from cogeval.stan.audit.library import call, choose
from cogeval.stan.audit.slicing import backward_slice
from cogeval.stan.audit.symbols import (
    Node,
    Value,
    add_up,
    apply,
    elements,
    elementwise,
    listed,
    node,
    opaque,
    plain,
)
from cogeval.stan.audit.syntax import ONE, Expression, Statement, Tree, nested, variables

# The arguments after the variate: + positive, n not negative, p a probability, o ordered, s a simplex,
# d positive definite, < below the next, . free.
ARGUMENTS = {
    name: kinds
    for kinds, names in {
        "+": "chi_square exponential inv_chi_square rayleigh lkj_corr lkj_corr_cholesky yule_simon"
        " dirichlet dirichlet_multinomial",
        "++": "beta frechet gamma inv_gamma loglogistic neg_binomial neg_binomial_2 pareto"
        " scaled_inv_chi_square weibull",
        "+++": "beta_neg_binomial",
        ".+": "cauchy double_exponential gumbel logistic lognormal normal skew_normal von_mises"
        " neg_binomial_2_log",
        ".++": "beta_binomial exp_mod_normal pareto_type_2 lkj_cov",
        ".+p": "skew_double_exponential",
        "...+": "normal_id_glm neg_binomial_2_log_glm",
        "+.+": "student_t",
        "+np.npn": "wiener",
        "n": "poisson",
        "p": "bernoulli",
        ".p": "binomial",
        "p+": "beta_proportion",
        "s": "categorical multinomial",
        ".o": "ordered_logistic ordered_probit",
        "..o": "ordered_logistic_glm",
        ".d": "multi_normal multi_normal_prec",
        "+.d": "multi_student_t",
        "+d": "wishart inv_wishart",
        "<": "uniform",
    }.items()
    for name in names.split()
}
_DEFINITE = ("cholesky_decompose", "inverse_spd", "log_determinant_spd", "mdivide_left_spd")
# Functions that throw, or give NaN, outside a range of their first argument.
DOMAINS: dict[str, Any] = {
    **dict.fromkeys(("log", "log2", "log10", "sqrt", "inv_sqrt", "Pow", "EltPow", "pow"), "n"),
    **dict.fromkeys(("logit", "inv_Phi", "std_normal_qf", "log_mix"), "p"),
    **dict.fromkeys(("asin", "acos", "atanh"), (-1, 1)),
    **dict.fromkeys(_DEFINITE, "d"),
    "log1m": (-INF, 1),
    "log1p": (-1, INF),
    "log1m_exp": (-INF, 0),
    "acosh": (1, INF),
    "log_diff_exp": ">",
}
_THROWING = {"log1m", "log1p", "inv_Phi", "std_normal_qf", "log_mix", *_DEFINITE}
_STEPPED = ("step", "int_step", "fmax", "fdim", "Less", "Leq", "Greater", "Geq")
_COUNTS = ("bernoulli", "binomial")
_RANGES = {"+": (0, INF), "n": (0, INF), "p": (0, 1)}
_TYPES = {"Ordered": "o", "PositiveOrdered": "on", "Simplex": "s", "Covariance": "d", "Correlation": "d"}
# What always gives values of these kinds, so that it need not be run.
_RANGE_OF = {"exp": "+n", "square": "+n", "softmax": "+nps", "Simplex": "+nps", "Ordered": "o"}
_RANGE_OF |= {"PositiveOrdered": "+no", "Covariance": "d", "Correlation": "d"}
_RANGE_OF |= dict.fromkeys(("inv_logit", "Phi", "Phi_approx", "inv_cloglog"), "+np")
_MOST_STEPS = 200_000  # statements, and elements in vectorised operations


class Requirements:
    """The part of a program that can reject a point, from its text."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.declared = {each.name: each for each in flow.tree.parameters}
        targets = [s.args[0] for s, _ in flow.statements if s.kind in ("target", "check")]
        self.used = set(flow.reaching(*targets))  # NaN elsewhere does no harm
        self.used.update(part for part in flow.expressions if part.name in _THROWING)
        self.fallible = {part for part in flow.expressions if self.may_fail(part)}
        checked = [s.args[0] for s, _ in flow.statements if s.kind == "check"]
        checked += [part.args[place] for part in self.fallible for place, _ in self.unproven(part)]
        self.inputs = set(flow.reaching(*checked))
        self.functions: set[str] = set()
        for _ in flow.tree.functions:
            self.functions = {
                key for key, f in flow.tree.functions.items() if any(map(self.is_root, nested(f.body)))
            }
        self.tree = backward_slice(flow.tree, self.is_root, self.pruned)
        self.data = variables(self.tree.expressions()) & {each.name for each in flow.tree.data}
        called = {part.name for part in flow.expressions if part.kind == "builtin" and flow.varies(part)}
        self.has_kernel = any(name.startswith("gp_") for name in called)
        # Whether a density may be zero other than by underflow or outside a distribution's support.
        self.has_zeros = any(not part.args for part in self.fallible) or any(
            (part.kind == "choice" or part.name in _STEPPED) and flow.varies(part) for part in self.inputs
        )

    def range_of(self, value: Expression) -> str:
        if value.kind == "index" or value.name == "sqrt":
            return "".join(kind for kind in self.range_of(value.args[0]) if kind in "+np")
        if value.kind == "variable" and (declared := self.declared.get(value.name)):
            lower, upper = (
                b.name if b.kind == "number" else math.nan for b in (declared.lower, declared.upper)
            )
            return _RANGE_OF.get(declared.constraint, "+n" * (lower >= 0) + "p" * (lower >= 0 and upper <= 1))
        return _RANGE_OF.get(value.name, "") if value.kind == "builtin" else ""

    def unproven(self, called: Expression) -> list[tuple[int, Any]]:
        """The positions and kinds of the arguments that may be out of range."""
        kinds: list[tuple[int, Any]] = []
        if called.kind in ("density", "cdf") and not called.function:
            kinds = list(enumerate(ARGUMENTS.get(family(called), "")[: len(called.args) - 1], 1))
        elif called.kind == "truncated" and all(map(self.flow.varies, called.args[1:])):
            kinds = [(1, "<")]
        elif called.kind == "builtin" and called.args and called.name in DOMAINS and called in self.used:
            whole_power = called.name in ("Pow", "EltPow", "pow") and _is_whole(called.args[1])
            kinds = [] if whole_power else [(0, DOMAINS[called.name])]
        return [
            (place, kind)
            for place, kind in kinds
            if kind != "."
            and self.flow.varies(*called.args[place : place + 1 + (kind in ("<", ">"))])
            and str(kind) not in self.range_of(called.args[place])
        ]

    def may_fail(self, part: Expression) -> bool:
        infinite = part.calls("negative_infinity", "positive_infinity") or (
            part.calls("log") and part.args[0].is_zero
        )
        return (infinite and part in self.used) or bool(self.unproven(part))

    def has_failure(self, value: Expression) -> bool:
        return any(p in self.fallible or (p.function or p.name) in self.functions for p in value.walk())

    def is_root(self, statement: Statement) -> bool:
        if statement.kind == "check":
            return self.flow.varies(*statement.args)
        reached = self.flow.reaching(*statement.args) if statement.kind == "target" else ()
        return (
            statement.kind == "reject"
            or any(map(self.has_failure, statement.args))
            or any(part in self.fallible and part.kind == "builtin" for part in reached)
        )

    def pruned(self, value: Expression) -> Expression:
        """With the requirements written in, and without the arguments of densities that have none."""
        unproven, args = self.unproven(value), [self.pruned(part) for part in value.args]
        if value.kind == "truncated":
            return (
                Expression("required", (value, tuple(unproven), False), tuple(args)) if unproven else args[0]
            )
        is_input = value in self.inputs and (value.function or family(value) in FAMILIES)
        if value.kind == "density" and not (is_input or (value.function and self.has_failure(value))):
            needed = {place + k for place, kind in unproven for k in range(1 + (kind == "<"))}
            needed |= set(range(len(args))) if unproven and family(value) in _COUNTS else set()
            args = [a if k in needed or self.has_failure(value.args[k]) else ONE for k, a in enumerate(args)]
            return Expression("required", (value, tuple(unproven), False), tuple(args))
        if unproven:
            return Expression("required", (value, tuple(unproven), True), tuple(args))
        return replace(value, args=tuple(args))


def _is_whole(power: Expression) -> bool:
    inner = power.args[0] if power.name == "PMinus" else power
    return power.type == "UInt" or (inner.kind == "number" and float(inner.name).is_integer())


def _least_eigenvalue(flat: np.ndarray) -> np.ndarray:
    """With a unit diagonal, so that it can be told from rounding."""
    matrices = square(flat)
    scale = np.sqrt(np.abs(np.diagonal(matrices, axis1=-2, axis2=-1)))
    scaled = matrices / scale[..., None] / scale[..., None, :]
    finite = np.isfinite(scaled).all(axis=(-2, -1))
    least = np.linalg.eigvalsh(np.where(finite[..., None, None], scaled, 0))[..., 0]
    return np.where(finite, least + 1e-9, math.nan)


class _Cause(NamedTuple):
    text: str
    is_invalid: bool = False


@functools.lru_cache(maxsize=1024)
def _cause(called: Expression, place: int) -> _Cause:
    return _Cause(f"the range of `{called.args[place]}` in `{called}`", is_invalid=True)


class RejectionRun(Interpreter):
    """`region` is where the program rejects a point with these data, each part with its cause.

    In its `invalid` part the model is not defined, as opposed to giving the data no probability.
    """

    def __init__(self, tree: Tree, data: Mapping[str, Any], parameters: Mapping[str, Value]) -> None:
        super().__init__(tree, data, parameters, most_steps=_MOST_STEPS)
        self.zeros = Zeros()
        self.tests: dict[Value, _Cause] = {}
        self.is_deterministic = False  # whether the latest statement gave an outcome the probability 0 or 1
        self.attempt()
        self.steps = _MOST_STEPS - self.steps_left
        region = {clause: cause for test, cause in self.tests.items() for clause in clauses(test)}
        self.region: dict[Clause, str] = {}
        for clause, cause in region.items():
            self.region.setdefault(reduced(clause, region), cause.text)
        self.invalid = {reduced(clause, region) for clause, cause in region.items() if cause.is_invalid}

    def exclude(self, tests: Value, cause: _Cause) -> None:
        for test in elements(tests):
            self.tests.setdefault(both(self.guard, plain(test)), cause)

    def require(self, value: Value, kind: Any, cause: _Cause, other: Value = None) -> None:
        if kind in ("<", ">"):
            self.exclude(call("Greater" if kind == "<" else "Less", value, other), cause)
        elif kind in _RANGES or isinstance(kind, tuple):
            for name, bound in zip(("Less", "Greater"), _RANGES.get(kind, kind), strict=True):
                if type(bound) in (Node, np.ndarray) or math.isfinite(bound):
                    self.exclude(call(name, value, bound), cause)
            for part in elements(value) if kind == "+" else ():
                self.exclude(self.zeros.zero(part), cause)
        elif type(value) is not np.ndarray:
            self.exclude(opaque(value), cause)
        elif kind == "d":
            for matrix in value.reshape(-1, value.shape[-1] ** 2 or 1):
                self.exclude(call("Less", node(_least_eigenvalue, node(listed, *elements(matrix))), 0), cause)
        elif kind == "s":
            self.require(value, "n", cause)
        else:
            for row in value.reshape(-1, value.shape[-1] or 1):
                for first, second in pairwise(elements(row)):
                    self.exclude(call("Greater", first, second), cause)

    def _check(self, statement: Statement) -> None:
        value, lower, upper = map(self.value, statement.args)
        cause = _Cause(f"the declaration of `{statement.args[0]}`")
        for kind in ((lower, upper), *_TYPES.get(statement.name, "")):
            self.require(value, kind, cause)

    def _reject(self, statement: Statement) -> None:
        self.exclude(1, _Cause("a `reject`"))

    def _target(self, statement: Statement) -> None:
        self.is_deterministic = False
        if impossible := self.zeros.impossible(add_up(self.value(statement.args[0]))):
            self.exclude(impossible, _Cause(f"`target += {statement.args[0]}`", self.is_deterministic))

    def _required(self, expression: Expression) -> Value:
        called, unproven, is_needed = expression.name
        args = list(map(self.value, expression.args))
        for place, kind in unproven:
            other = args[place + 1] if kind in ("<", ">") else None
            self.require(args[place], kind, _cause(called, place), other)
        if is_needed:
            return self.applied(called, args)
        if unproven and family(called) in _COUNTS:  # the "ones trick" makes a constraint of a probability
            trials = args[1] if len(args) == 3 else 1
            chances = (
                elementwise(choose, args[0], args[-1], 1),
                elementwise(choose, trials - args[0], 1 - args[-1], 1),
            )
            if impossible := either(*(self.zeros.zero(each) for part in chances for each in elements(part))):
                self.is_deterministic = True
                return apply(choose, impossible, -INF, opaque())
        return args[0] if called.kind == "truncated" else opaque()

    def _density(self, expression: Expression, bounds: tuple[Value, ...] = ()) -> Value:
        return self.applied(expression, list(map(self.value, expression.args)))

    def applied(self, called: Expression, args: list[Value]) -> Value:
        if called.kind == "density" and not called.function:
            return add_up(elementwise(FAMILIES[family(called)], *args))
        return super().applied(called, args)
