"""Calls of each function that the audit evaluates, written from the signatures that stanc lists."""

import functools
import itertools
import re
import subprocess
from collections import defaultdict

import numpy as np

from cogeval.stan.audit import library
from cogeval.stan.audit.distributions import FAMILIES
from cogeval.stan.toolchain import find_toolchain

# A variable's name is its kind's and its place in the call. No two dimensions of one are equal in general.
KINDS = {
    "int": ("i", "int", ""),
    "real": ("x", "real", ""),
    "vector": ("v", "vector[N]", "N"),
    "row_vector": ("r", "row_vector[N]", "N"),
    "matrix": ("m", "matrix[N, M]", "NM"),
    "array[] int": ("ai", "array[N] int", "N"),
    "array[] real": ("ax", "array[N] real", "N"),
    "array[,] int": ("aai", "array[N, M] int", "NM"),
    "array[,] real": ("aax", "array[N, M] real", "NM"),
    "array[] vector": ("av", "array[M] vector[N]", "MN"),
    "array[] row_vector": ("ar", "array[M] row_vector[N]", "MN"),
    "array[] matrix": ("am", "array[2] matrix[N, M]", "2NM"),
}
VARIABLES = {f"{KINDS[kind][0]}{place}": kind for kind in KINDS for place in range(1, 6)}
SCALARS = {"int", "real"}

# How each operator is written, and the function whose signatures it has.
OPERATORS = {
    "Plus": ("{} + {}", "add"),
    "Minus": ("{} - {}", "subtract"),
    "PMinus": ("-{}", "minus"),
    "Times": ("{} * {}", "multiply"),
    "Divide": ("{} / {}", "divide"),
    "EltTimes": ("{} .* {}", "elt_multiply"),
    "EltDivide": ("{} ./ {}", "elt_divide"),
    "Pow": ("{} ^ {}", "logical_lt"),
    "EltPow": ("{} .^ {}", "pow"),
    "Modulo": ("{} % {}", "modulus"),
    "IntDivide": ("{} %/% {}", "modulus"),
    "Less": ("{} < {}", "logical_lt"),
    "Leq": ("{} <= {}", "logical_lte"),
    "Greater": ("{} > {}", "logical_gt"),
    "Geq": ("{} >= {}", "logical_gte"),
    "Equals": ("{} == {}", "logical_eq"),
    "NEquals": ("{} != {}", "logical_neq"),
    "And": ("{} && {}", "logical_and"),
    "Or": ("{} || {}", "logical_or"),
    "PNot": ("!{}", "logical_negation"),
    "Transpose": ("{}'", "transpose"),
}

# What has no signature, and what only goes wrong in combination.
WRITTEN = [
    "{i1, i2}",
    "{x1, i2}",
    "{v1, v2}",
    "{m1, m2}",
    "[x1, i2]",
    "[r1, r2]",
    *(f"(x1, v1, i1, m1, x2, x3, x4, x5, i2).{part}" for part in range(1, 10)),
    "m1 * m2'",
    "m1' * v1",
    "quad_form(m1 * m1', m2)",
    "append_row(m1', r1)",
    "cholesky_decompose(add_diag(tcrossprod(m1), 1))",
    "inverse_spd(add_diag(tcrossprod(m1), 1))",
    "to_matrix(v1, N, 1)",
    "to_matrix(m1, M, N)",
    "to_matrix(m1, M, N, 0)",
    "to_matrix(m1, M, N, 1)",
    "to_matrix(to_array_1d(aax1), M, N, 0)",
    "i1 / 2 * x1",
    "abs(i1) / 2",
    "step(x1) / 2",
    "(x1 > x2) + (x1 > x3)",
    "-(x1 > x2)",
    "x1 > x2 ? v1 : v2",
    "m1[ai1]",
    "m1[:, i1]",
    "m1[ai1, ai2]",
    "am1[:, i1, i2:]",
    "v1[i1:i2]",
    "filled(rep_vector(i1, 2), x1)",
    "filled(to_vector({i1, i2}), x1)",
    "filled([i1, i2]', x1)",
    "first(v1, i1)",
    "each(av1)",
]
FUNCTIONS = """
vector filled(vector v, real x) { vector[2] w = v; w[1] = x; return w; }
vector first(vector v, int n) { array[1] int a; a[1] = n; return head(v, a[1]) + rep_vector(1, a[1]); }
real each(array[] vector a) { real s = 0; for (v in a) s = s / 2 + sum(v); return s; }
"""


@functools.cache
def _signatures():
    command = [find_toolchain().stanc, "--dump-stan-math-signatures"]
    found = defaultdict(list)
    for name, listed in re.findall(r"(?m)^(\w+)\((.*)\) =>", subprocess.check_output(command, text=True)):
        kinds = re.split(r", ", listed.replace("data ", "")) if listed else []
        if set(kinds) <= set(KINDS):
            found[name].append(kinds)
    return found


def _arguments(kinds):
    return [f"{KINDS[kind][0]}{place}" for place, kind in enumerate(kinds, 1)]


def _thinned(signatures, turn, containers):
    """Elementwise functions share one mechanism, so they take turns at the containers, to compile less."""
    rest = [kinds for kinds in signatures if not set(kinds) <= SCALARS]
    chosen = [rest[(5 * turn + 11 * k) % len(rest)] for k in range(containers)] if rest else []
    scalar = [kinds for kinds in signatures if set(kinds) <= SCALARS]
    return [kinds for kinds in scalar if len(set(kinds)) < 2 or len(scalar) == 1] + chosen


def calls():
    """Stan expressions in the VARIABLES."""
    found = list(WRITTEN)
    for turn, name in enumerate(sorted({*library.NAMES, *OPERATORS})):
        pattern, function = OPERATORS.get(name, (None, name))
        signatures = _signatures()[function]
        if name in ("log_sum_exp", "EltPow") or (name in library.SCALAR and not pattern):
            whole = [kinds for kinds in signatures if len(kinds) == 1 and name == "log_sum_exp"]
            signatures = _thinned(signatures, turn, turn % 4 == 0 or name not in library.SCALAR) + whole
        elif name == "rep_array":
            signatures = [kinds for kinds in signatures if len(kinds) == 2 or kinds[0] in ("real", "vector")]
        for given in map(_arguments, signatures):
            found.append(pattern.format(*given) if pattern else f"{name}({', '.join(given)})")
    for family, suffix in itertools.product(FAMILIES, ("lpdf", "lcdf", "lccdf", "cdf")):
        signatures = _signatures()[f"{family}_{suffix}"]
        if suffix != "cdf" or family in ("normal", "loglogistic"):
            signatures = _thinned(signatures, len(found), 2 * (family == "normal"))
            for first, *rest in map(_arguments, signatures):
                found.append(f"{family}_{suffix}({first} | {', '.join(rest)})".replace(" | )", ")"))
    return list(dict.fromkeys(found))


def data_sets():
    """Each function's domain is met by some: probabilities, large values, signs, ties, and no elements."""
    rng = np.random.default_rng(1)
    halves = np.arange(-5, 6) / 2
    for n, m, integers, reals, draw in (
        (3, 2, [2, 1, 1, 2, 1], [0.3, 0.15, 0.8, 0.6, 0.4], lambda size: rng.uniform(0.05, 0.95, size)),
        (3, 3, [1, 2, 2, 1, 1], [2.6, 1.3, 3.4, 0.7, 1.9], lambda size: rng.uniform(1, 4, size)),
        (2, 3, [-7, 2, -3, 1, 1], [-2.5, 1.5, 0.5, 0.25, 1], lambda size: rng.choice(halves, size)),
        (4, 2, [3, -2, 4, 1, 1], [0.5, -1.5, 2.5, 3, 1], lambda size: rng.choice(halves[4:8], size)),
        (2, 2, [5, 2, 9, 1, 1], [45.0, 2.0, 1.0, 0.5, 1], lambda size: rng.normal(0, 20, size)),
        (2, 2, [2, 7, 2, 1, 1], [-40.0, -0.5, 1.0, 0.5, 1], lambda size: rng.normal(0, 1, size)),
        (1, 1, [1, 1, 1, 1, 1], [1.0, 1.0, 2.0, 0.5, 1], np.ones),
        (2, 2, [0, 3, 0, 1, 1], [0.0, 0.0, 1.0, 0.5, 1], np.zeros),
        (0, 2, [0, 1, 1, 0, 0], [0.7, 1.0, 2.0, 0.5, 1], np.zeros),
    ):
        data = {"N": n, "M": m}
        for name, kind in VARIABLES.items():
            shape = [data.get(size, 2) for size in KINDS[kind][2]]
            if kind in SCALARS:
                data[name] = (integers if kind == "int" else reals)[int(name[-1]) - 1]
            else:
                data[name] = np.ceil(draw(shape)).astype(int) if "int" in kind else draw(shape)
        yield data
