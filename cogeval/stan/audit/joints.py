"""Stan's distributions of vectors and matrices, with a leading axis of draws on every argument."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from cogeval.stan.audit.symbols import Value


@dataclass(frozen=True, eq=False)
class Joint:
    """Calling it on flat rows gives the log density, or NaN where that is not implemented."""

    name: str
    constraint: str  # the type on which it is normalised
    density: Callable[..., np.ndarray] | None = None
    by_row: int = 0  # which argument may be an array of vectors, as the variate may

    def __call__(self, *args: Value) -> Value:
        try:
            return self.density(*args) if self.density else math.nan
        except (ValueError, IndexError):  # an unknown container stands as one NaN
            return math.nan


def square(flat: np.ndarray) -> np.ndarray:
    size = math.isqrt(flat.shape[-1])
    return flat.reshape(*flat.shape[:-1], size, size)


def cholesky(matrices: np.ndarray) -> np.ndarray:
    """NaN for each matrix that is not positive definite, where NumPy would abandon the batch."""
    root = np.zeros(matrices.shape)
    for j in range(matrices.shape[-1]):
        column = matrices[..., j:, j] - np.einsum("...ik,...k->...i", root[..., j:, :j], root[..., j, :j])
        root[..., j:, j] = column / np.sqrt(column[..., :1])
    return root


def solve_lower(root: np.ndarray, right: np.ndarray) -> np.ndarray:
    found = np.zeros(np.broadcast_shapes(root.shape[:-2], right.shape[:-2]) + right.shape[-2:])
    for i in range(root.shape[-1]):
        known = np.einsum("...k,...kj->...j", root[..., i, :i], found[..., :i, :])
        found[..., i, :] = (right[..., i, :] - known) / root[..., i, i, None]
    return found


def inverse_of(root: np.ndarray) -> np.ndarray:
    """The inverse of the matrix with this Cholesky factor."""
    inverse = solve_lower(root, np.eye(root.shape[-1]))
    return inverse.mT @ inverse


def root_of(name: str, flat: np.ndarray) -> np.ndarray:
    """The Cholesky factor of a matrix argument of the distribution `name`."""
    if name.endswith("cholesky"):
        return square(flat)
    root = cholesky(square(flat))
    return cholesky(inverse_of(root)) if name.endswith("prec") else root


def _log_diagonal(root: np.ndarray) -> np.ndarray:
    return np.log(np.diagonal(root, axis1=-2, axis2=-1))


def _elliptical(form: str, x: np.ndarray, *args: np.ndarray) -> np.ndarray:
    """The multivariate normal or, with degrees of freedom first, the t."""
    root, size = root_of(form, args[-1]), x.shape[-1]
    radii = (solve_lower(root, (x - args[-2])[..., None]) ** 2).sum(axis=(-2, -1))
    volume = _log_diagonal(root).sum(axis=-1)
    if len(args) == 2:
        return -(radii + size * math.log(2 * math.pi)) / 2 - volume
    df = args[0][..., 0]
    constant = special.gammaln((df + size) / 2) - special.gammaln(df / 2) - size / 2 * np.log(df * math.pi)
    return constant - (df + size) / 2 * np.log1p(radii / df) - volume


def _dirichlet(x: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    kernel = special.xlogy(alpha - 1, x) - special.gammaln(alpha)
    return kernel.sum(axis=-1) + special.gammaln(alpha.sum(axis=-1))


def _lkj(form: str, x: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """Lewandowski, Kurowicka & Joe (2009), Journal of Multivariate Analysis, 100, 1989-2001."""
    diagonal = _log_diagonal(root_of(form, x))[..., 1:]
    left = np.arange(diagonal.shape[-1], 0, -1)
    shape = eta + (left - 1) / 2
    constant = left * ((2 * shape - 1) * math.log(2) + special.betaln(shape, shape))
    return ((2 * eta - 2 + (left - 1 if form else 0)) * diagonal - constant).sum(axis=-1)


def _wishart(inverse: bool, form: str, x: np.ndarray, df: np.ndarray, scale: np.ndarray) -> np.ndarray:
    own, given = root_of(form, x), root_of(form, scale)
    size, (top, bottom) = own.shape[-1], (given, own) if inverse else (own, given)
    order = np.arange(size)
    terms = df * (_log_diagonal(top) - _log_diagonal(bottom) - math.log(2) / 2)
    terms = terms - (size + 1) * _log_diagonal(own) - special.gammaln((df - order) / 2)
    if form:
        terms = terms + math.log(2) + (size - order) * _log_diagonal(own)
    trace = (solve_lower(bottom, top) ** 2).sum(axis=(-2, -1))
    return terms.sum(axis=-1) - trace / 2 - size * (size - 1) / 4 * math.log(math.pi)


_FORMS = ("", "_cholesky")
JOINTS = {
    joint.name: joint
    for joint in (
        *(Joint(f"multi_normal{form}", "", partial(_elliptical, form), 1) for form in (*_FORMS, "_prec")),
        *(Joint(f"multi_student_t{form}", "", partial(_elliptical, form), 2) for form in _FORMS),
        *(Joint(name, "") for name in ("multi_gp", "multi_gp_cholesky", "normal_id_glm")),
        Joint("matrix_normal_prec", ""),
        Joint("dirichlet", "Simplex", _dirichlet, 1),
        Joint("lkj_corr", "Correlation", partial(_lkj, "")),
        Joint("lkj_corr_cholesky", "CholeskyCorr", partial(_lkj, "_cholesky")),
        # Stan's lkj_cov is a density of the scales and correlations, without the Jacobian to the matrix.
        Joint("lkj_cov", "scales and correlations"),
        *(
            Joint(f"{'inv_' * inverse}wishart{form}", space, partial(_wishart, inverse, form))
            for form, space in zip(_FORMS, ("Covariance", "CholeskyCov"), strict=True)
            for inverse in (False, True)
        ),
    )
}
