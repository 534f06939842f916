"""Stan's functions, on numbers and nodes alike. One that is missing gives an unknown value."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from cogeval.stan.audit.distributions import log_diff_exp
from cogeval.stan.audit.symbols import Node, Value, add_up, elements, elementwise, is_symbolic, opaque

_LARGEST_PRODUCT = 200_000  # multiplications of nodes; beyond it only the dependence is kept


def _test(function: Callable[..., Any]) -> Callable[..., Value]:
    return lambda *args: function(*args) * 1  # Stan's truth values are integers


def choose(test: Value, yes: Value, no: Value) -> Value:
    return np.asarray(np.where(test, yes, no))[()]


def _lchoose(n: Value, k: Value) -> Value:
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)


def _whole(value: Value) -> Value:
    return value.astype(np.int64) if np.all(np.isfinite(value)) else value


_NUMPY = "exp exp2 expm1 log log1p log2 log10 sqrt cbrt square abs floor ceil trunc"
_NUMPY += " sin cos tan sinh cosh tanh asin acos atan atan2 asinh acosh atanh hypot fmin fmax fmod"

SCALAR: dict[str, Callable[..., Value]] = {
    **{name: getattr(np, name) for name in _NUMPY.split()},
    **dict.fromkeys(("Times", "EltTimes"), np.multiply),
    **dict.fromkeys(("Divide", "EltDivide"), np.divide),
    **dict.fromkeys(("Pow", "EltPow", "pow"), np.float_power),
    "lmultiply": lambda a, b: choose(b < 0, math.nan, special.xlogy(a, b)),
    **dict.fromkeys(("inv_Phi", "std_normal_qf"), special.ndtri),
    "Plus": np.add,
    "Minus": np.subtract,
    "PMinus": np.negative,
    "Modulo": np.fmod,
    "IntDivide": lambda a, b: _whole(np.trunc(np.divide(a, b))),
    "Less": _test(np.less),
    "Leq": _test(np.less_equal),
    "Greater": _test(np.greater),
    "Geq": _test(np.greater_equal),
    "Equals": _test(np.equal),
    "NEquals": _test(np.not_equal),
    "And": _test(np.logical_and),
    "Or": _test(np.logical_or),
    "PNot": _test(np.logical_not),
    "step": _test(lambda x: x >= 0),
    "int_step": _test(lambda x: x > 0),
    "is_inf": lambda x: np.isinf(x) * 1,
    "is_nan": lambda x: np.isnan(x) * 1,
    "to_int": lambda x: _whole(np.trunc(x)),
    "round": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "choose": lambda n, k: _whole(np.round(special.comb(n, k))),
    "lchoose": _lchoose,
    "fdim": lambda x, y: np.maximum(x - y, 0),
    "inv": lambda x: np.divide(1, x),
    "inv_sqrt": lambda x: np.float_power(x, -0.5),
    "inv_square": lambda x: np.float_power(x, -2),
    "fma": lambda x, y, z: x * y + z,
    "logit": special.logit,
    "inv_logit": special.expit,
    "log_inv_logit": special.log_expit,
    "log1m_inv_logit": lambda x: special.log_expit(-x),
    "log1m": lambda x: np.log1p(-x),
    "log1p_exp": lambda x: np.logaddexp(0, x),
    "log1m_exp": lambda x: log_diff_exp(0, x),
    "log_diff_exp": log_diff_exp,
    "inv_cloglog": lambda x: -np.expm1(-np.exp(x)),
    "Phi": special.ndtr,
    "Phi_approx": lambda x: special.expit(0.07056 * x**3 + 1.5976 * x),
    "erf": special.erf,
    "erfc": special.erfc,
    "lgamma": special.gammaln,
    "tgamma": special.gamma,
    "lbeta": special.betaln,
    "beta": lambda a, b: np.exp(special.gammaln(a) + special.gammaln(b) - special.gammaln(a + b)),
    "digamma": lambda x: choose(x == 0, math.nan, special.digamma(x)),
    "trigamma": lambda x: special.zeta(2, x),
}

CONSTANTS = {
    "pi": math.pi,
    "e": math.e,
    "sqrt2": math.sqrt(2),
    "log2": math.log(2),
    "log10": math.log(10),
    "positive_infinity": math.inf,
    "negative_infinity": -math.inf,
    "not_a_number": math.nan,
    "machine_precision": 2.0**-52,
}


def _fold(function: np.ufunc, empty: float) -> Callable[..., Value]:
    """A function of two arguments, or of all the elements of one."""

    def fold(*args: Value) -> Value:
        if len(args) == 1 and not np.size(args[0]):
            return empty
        if len(args) == 1 and not is_symbolic(args[0]):
            return function.reduce(args[0], axis=None)
        return functools.reduce(
            functools.partial(elementwise, function), args if args[1:] else elements(args[0])
        )

    return fold


def _log_mix(weights: Value, *parts: Value) -> Value:
    if len(parts) == 2:
        weights, parts = np.array([weights, 1 - weights]), (np.array(parts),)
    weighted = call("log", weights) + parts[0]
    return add_up(np.array([call("log_sum_exp", row) for row in np.atleast_2d(weighted)]))


def _multiply(left: np.ndarray, right: np.ndarray) -> Value:
    if (is_symbolic(left) or is_symbolic(right)) and left.size * right[:1].size > _LARGEST_PRODUCT:
        return np.full(left.shape[:-1] + right.shape[1:], opaque(left, right))
    return left @ right


def _variance(x: np.ndarray) -> Value:
    return add_up(call("square", x - add_up(x) / x.size)) / max(x.size - 1, 1)


def _row_sums(x: np.ndarray) -> np.ndarray:
    return np.array([add_up(row) for row in x])


def _add_diag(x: np.ndarray, added: Value) -> np.ndarray:
    return x + np.eye(*x.shape) * np.resize(added, x.shape[1])


def _linspaced(n: int, low: float, high: float) -> np.ndarray:
    return np.linspace(high if n == 1 else low, high, int(n))


def _linspaced_ints(n: int, low: int, high: int) -> Value:
    """Where the steps are not whole, Stan follows rules of Eigen's own."""
    values = _linspaced(n, low, high)
    return _whole(np.round(values)) if n < 2 or (high - low) % (n - 1) == 0 else opaque()


def _sort_indices(x: np.ndarray) -> Value:
    """Stan leaves the order of ties open."""
    return np.argsort(x) + 1 if len(np.unique(x)) == len(x) else opaque()


def _qr(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    q, r = np.linalg.qr(x.astype(float))
    signs = np.where(np.diag(r) < 0, -1, 1)
    return q * signs, r * signs[:, None]


def _repeat(x: Value, *sizes: int) -> np.ndarray:
    return np.full(sizes + np.shape(x), x)


def _rep_matrix(x: Value, *sizes: int) -> Value:
    if len(sizes) == 2:
        return np.full(sizes, x)
    return opaque(x) if type(x) is Node else np.repeat(x, sizes[0], axis=int(x.shape[1] == 1))


def _to_matrix(x: np.ndarray, *layout: int) -> np.ndarray:
    return x.ravel("F").reshape(layout[:2], order="C" if layout[2:] == (0,) else "F") if layout else x


def _of_square(function: Callable[[np.ndarray], Value]) -> Callable[[np.ndarray], Value]:
    def guarded(x: np.ndarray) -> Value:
        try:
            return function(x)
        except np.linalg.LinAlgError:
            return opaque()

    return guarded


def _sized(first: int, function: Callable[..., Value]) -> Callable[..., Value]:
    """Its arguments from `first` on are sizes or positions, which arrays may have held as floats."""
    return lambda *args: function(*args[:first], *map(int, args[first:]))


# These take a lone node for a scalar. The rest need the shape, which an unknown container lacks.
_ANY_SHAPE: dict[str, Callable[..., Value]] = {
    "array": lambda *parts: np.array(parts),
    "tuple": lambda *parts: parts,
    **dict.fromkeys(("rep_vector", "rep_row_vector", "rep_array"), _sized(1, _repeat)),
    "rep_matrix": _sized(1, _rep_matrix),
    "log_sum_exp": _fold(np.logaddexp, -math.inf),
    "log_mix": _log_mix,
    "sum": add_up,
    "min": _fold(np.minimum, math.inf),
    "max": _fold(np.maximum, -math.inf),
}

_CONTAINER: dict[str, Callable[..., Value]] = {
    **{f"part {n + 1}": operator.itemgetter(n) for n in range(9)},
    "array of containers": lambda *parts: np.array(parts),
    "rep_array of a container": _sized(1, _repeat),
    "append_array": lambda *parts: np.concatenate(parts),
    **dict.fromkeys(("to_vector", "to_row_vector"), lambda x: x.ravel("F")),
    **dict.fromkeys(("Transpose", "transpose"), np.transpose),
    **dict.fromkeys(("zeros_vector", "zeros_row_vector", "zeros_array"), _sized(0, np.zeros)),
    **dict.fromkeys(("ones_vector", "ones_row_vector", "ones_array"), _sized(0, np.ones)),
    **dict.fromkeys(("linspaced_vector", "linspaced_row_vector", "linspaced_array"), _linspaced),
    "linspaced_int_array": _linspaced_ints,
    "size": lambda x: np.shape(x)[0] if np.ndim(x) else 1,
    "rows": len,
    "cols": lambda x: x.shape[1],
    "num_elements": np.size,
    "dims": lambda x: np.array(np.shape(x)),
    # To `dims`, an array of vectors has a further dimension, but here it looks like an array of arrays.
    "as_flat_array": lambda x: x if x.ndim == 1 else opaque(x),
    "as_column": lambda x: x[:, None],
    "as_row": lambda x: x[None, :],
    "to_array_1d": np.ravel,
    "to_array_2d": np.asarray,
    "to_matrix": _sized(1, _to_matrix),
    "append_row": lambda a, b: np.vstack([a, b]),
    "append_col": lambda a, b: np.hstack([a, b]),
    "head": _sized(1, lambda x, n: x[:n]),
    "tail": _sized(1, lambda x, n: x[len(x) - n :]),
    "segment": _sized(1, lambda x, i, n: x[i - 1 : i - 1 + n]),
    "block": _sized(1, lambda x, i, j, m, n: x[i - 1 : i - 1 + m, j - 1 : j - 1 + n]),
    "row": _sized(1, lambda x, i: x[i - 1]),
    "col": _sized(1, lambda x, j: x[:, j - 1]),
    "reverse": lambda x: x[::-1],
    "diagonal": np.diagonal,
    "diag_matrix": np.diag,
    "identity_matrix": _sized(0, np.eye),
    "add_diag": _add_diag,
    "trace": lambda x: add_up(np.diagonal(x)),
    "crossprod": lambda x: _multiply(x.T, x),
    "tcrossprod": lambda x: _multiply(x, x.T),
    "multiply_lower_tri_self_transpose": lambda x: _multiply(np.tril(x), np.tril(x).T),
    "quad_form": lambda a, b: _multiply(b.T, _multiply(a, b)),
    "rows_dot_product": lambda a, b: _row_sums(a * b),
    "rows_dot_self": lambda x: _row_sums(call("square", x)),
    "columns_dot_product": lambda a, b: _row_sums((a * b).T),
    "columns_dot_self": lambda x: _row_sums(call("square", x).T),
    "norm1": lambda x: add_up(call("abs", x)),
    "norm2": lambda x: call("sqrt", call("dot_self", x)),
    "squared_distance": lambda a, b: call("dot_self", a - b),
    "distance": lambda a, b: call("norm2", a - b),
    "diag_pre_multiply": lambda v, m: v[:, None] * m,
    "diag_post_multiply": lambda m, v: m * v,
    "quad_form_diag": lambda m, v: m * np.outer(v, v),
    "multiply": _multiply,
    "outer": np.outer,
    "dot_product": lambda a, b: add_up(a * b),
    "dot_self": lambda x: add_up(call("square", x)),
    "prod": np.prod,
    "mean": lambda x: add_up(x) / x.size,
    "variance": _variance,
    "sd": lambda x: call("sqrt", _variance(x)),
    "cumulative_sum": np.cumsum,
    "softmax": lambda x: call("exp", x - call("log_sum_exp", x)),
    "log_softmax": lambda x: x - call("log_sum_exp", x),
}

_NUMERIC: dict[str, Callable[..., Value]] = {
    "sort_asc": np.sort,
    "sort_desc": lambda x: np.sort(x)[::-1],
    "sort_indices_asc": _sort_indices,
    "sort_indices_desc": lambda x: _sort_indices(-x),
    "inverse": _of_square(np.linalg.inv),
    "inverse_spd": _of_square(np.linalg.inv),
    "cholesky_decompose": _of_square(np.linalg.cholesky),
    "log_determinant": _of_square(lambda x: np.linalg.slogdet(x)[1]),
    "qr_thin_Q": lambda x: _qr(x)[0],
    "qr_thin_R": lambda x: _qr(x)[1],
}

NAMES = frozenset({*SCALAR, *CONSTANTS, *_ANY_SHAPE, *_CONTAINER, *_NUMERIC})


def call(name: str, *args: Value) -> Value:
    if not args:
        return CONSTANTS[name] if name in CONSTANTS else opaque()
    if name in SCALAR:
        return elementwise(SCALAR[name], *args)
    if name in _ANY_SHAPE:
        return _ANY_SHAPE[name](*args)
    if name in _CONTAINER and Node not in map(type, args):
        return _CONTAINER[name](*args)
    if name in _NUMERIC and not any(map(is_symbolic, args)):
        return _NUMERIC[name](*args)
    return opaque(*args)
