"""Stan's distributions of vectors and matrices, with a leading axis of draws on every argument."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy import special

from cogeval.stan.audit.symbols import Value


class Form(StrEnum):
    """How a distribution's matrices are given, as the ending of its name."""

    PLAIN = ""
    CHOLESKY = "_cholesky"
    PRECISION = "_prec"


@dataclass(frozen=True, eq=False)
class Joint:
    """Calling it on flat rows gives the log density, or NaN where that is not implemented."""

    family: str
    form: Form = Form.PLAIN
    constraint: str = ""  # the type on which it is normalised
    density: Callable[..., np.ndarray] | None = None
    by_row: int = 0  # which argument may be an array of vectors, as the variate may

    def __call__(self, *args: Value) -> Value:
        try:
            return self.density(self, *args) if self.density else math.nan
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


def root_of(form: Form, flat: np.ndarray) -> np.ndarray:
    """The Cholesky factor of the covariance or correlation matrix that an argument gives."""
    if form is Form.CHOLESKY:
        return square(flat)
    root = cholesky(square(flat))
    return cholesky(inverse_of(root)) if form is Form.PRECISION else root


def _log_diagonal(root: np.ndarray) -> np.ndarray:
    return np.log(np.diagonal(root, axis1=-2, axis2=-1))


def _elliptical(joint: Joint, x: np.ndarray, *args: np.ndarray) -> np.ndarray:
    """The multivariate normal or, with degrees of freedom first, the t."""
    root, size = root_of(joint.form, args[-1]), x.shape[-1]
    radii = (solve_lower(root, (x - args[-2])[..., None]) ** 2).sum(axis=(-2, -1))
    volume = _log_diagonal(root).sum(axis=-1)
    if len(args) == 2:
        return -(radii + size * math.log(2 * math.pi)) / 2 - volume
    df = args[0][..., 0]
    constant = special.gammaln((df + size) / 2) - special.gammaln(df / 2) - size / 2 * np.log(df * math.pi)
    return constant - (df + size) / 2 * np.log1p(radii / df) - volume


def _dirichlet(joint: Joint, x: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    kernel = special.xlogy(alpha - 1, x) - special.gammaln(alpha)
    return kernel.sum(axis=-1) + special.gammaln(alpha.sum(axis=-1))


def _lkj(joint: Joint, x: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """Lewandowski, Kurowicka & Joe (2009), Journal of Multivariate Analysis, 100, 1989-2001."""
    diagonal = _log_diagonal(root_of(joint.form, x))[..., 1:]
    left = np.arange(diagonal.shape[-1], 0, -1)
    shape = eta + (left - 1) / 2
    constant = left * ((2 * shape - 1) * math.log(2) + special.betaln(shape, shape))
    return ((2 * eta - 2 + (left - 1 if joint.form is Form.CHOLESKY else 0)) * diagonal - constant).sum(
        axis=-1
    )


def _wishart(joint: Joint, x: np.ndarray, df: np.ndarray, scale: np.ndarray) -> np.ndarray:
    own, given = root_of(joint.form, x), root_of(joint.form, scale)
    size, (top, bottom) = own.shape[-1], (given, own) if joint.family == "inv_wishart" else (own, given)
    order = np.arange(size)
    terms = df * (_log_diagonal(top) - _log_diagonal(bottom) - math.log(2) / 2)
    terms = terms - (size + 1) * _log_diagonal(own) - special.gammaln((df - order) / 2)
    if joint.form is Form.CHOLESKY:
        terms = terms + math.log(2) + (size - order) * _log_diagonal(own)
    trace = (solve_lower(bottom, top) ** 2).sum(axis=(-2, -1))
    return terms.sum(axis=-1) - trace / 2 - size * (size - 1) / 4 * math.log(math.pi)


_FORMS = (Form.PLAIN, Form.CHOLESKY)
JOINTS = {
    joint.family + joint.form: joint
    for joint in (
        *(Joint("multi_normal", form, "", _elliptical, 1) for form in Form),
        *(Joint("multi_student_t", form, "", _elliptical, 2) for form in _FORMS),
        *(Joint("multi_gp", form) for form in _FORMS),
        Joint("normal_id_glm"),
        Joint("matrix_normal", Form.PRECISION),
        Joint("dirichlet", Form.PLAIN, "Simplex", _dirichlet, 1),
        Joint("lkj_corr", Form.PLAIN, "Correlation", _lkj),
        Joint("lkj_corr", Form.CHOLESKY, "CholeskyCorr", _lkj),
        # Stan's lkj_cov is a density of the scales and correlations, without the Jacobian to the matrix.
        Joint("lkj_cov", Form.PLAIN, "scales and correlations"),
        *(Joint(family, Form.PLAIN, "Covariance", _wishart) for family in ("wishart", "inv_wishart")),
        *(Joint(family, Form.CHOLESKY, "CholeskyCov", _wishart) for family in ("wishart", "inv_wishart")),
    )
}
