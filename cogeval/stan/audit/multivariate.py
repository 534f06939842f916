"""Distributions of vector and matrix parameters given earlier ones, as maps from standard normal scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from cogeval.stan.audit.joints import JOINTS, Form, Joint, cholesky, inverse_of, root_of
from cogeval.stan.audit.masses import log_volume
from cogeval.stan.audit.symbols import Batch, Node, Unit, Value, listed, node


def _beta(a: np.ndarray, b: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A beta quantile and 1 less it, computed from the nearer tail."""
    low = scores < 0
    near = special.betaincinv(np.where(low, a, b), np.where(low, b, a), special.ndtr(-np.abs(scores)))
    near = np.clip(near, 1e-150, 1 - 2.0**-53)
    return np.where(low, near, 1 - near), np.where(low, 1 - near, near)


def _chi(df: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.sqrt(2 * special.gammainccinv(df / 2, special.ndtr(-scores)))


def _dirichlet(joint: Joint, size: int, scores: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """By breaking a stick."""
    part, rest = _beta(alpha[..., :-1], np.cumsum(alpha[..., :0:-1], axis=-1)[..., ::-1], scores)
    ones = np.ones((len(scores), 1))
    return np.maximum(np.hstack([part, ones]) * np.cumprod(np.hstack([ones, rest]), axis=1), 1e-300)


def _lkj(joint: Joint, size: int, scores: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """From the partial correlations of a C-vine, which are independent betas."""
    rows, columns = np.tril_indices(size, -1)
    shape = eta + (size - 2 - columns) / 2
    part, rest = _beta(shape, shape, scores)
    partial, left = np.tile(np.eye(size), (len(scores), 1, 1)), np.ones((len(scores), size, size))
    partial[:, rows, columns], left[:, rows, columns + 1] = part - rest, 4 * part * rest
    root = partial * np.sqrt(np.cumprod(left, axis=2))
    return root if joint.form is Form.CHOLESKY else root @ root.mT


def _wishart(joint: Joint, size: int, scores: np.ndarray, df: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Bartlett's decomposition."""
    factor, order = np.zeros((len(scores), size, size)), np.arange(size)
    factor[:, *np.tril_indices(size, -1)] = scores[:, size:]
    factor[:, order, order] = _chi(df - order, scores[:, :size])
    root = root_of(joint.form, scale)
    matrix = root @ (inverse_of(factor) if joint.family == "inv_wishart" else factor @ factor.mT) @ root.mT
    return cholesky(matrix) if joint.form is Form.CHOLESKY else (matrix + matrix.mT) / 2


def _elliptical(joint: Joint, size: int, scores: np.ndarray, *args: np.ndarray) -> np.ndarray:
    if len(args) == 3:
        scores = scores[:, 1:] * np.sqrt(args[0]) / _chi(args[0], scores[:, :1])
    return args[-2] + (root_of(joint.form, args[-1]) @ scores[..., None])[..., 0]


# How each family is drawn, and how many scores that takes for a variate of n entries.
_DRAWS: dict[str, tuple[Callable[..., np.ndarray], Callable[[int], int]]] = {
    "multi_normal": (_elliptical, lambda n: n),
    "multi_student_t": (_elliptical, lambda n: n + 1),
    "dirichlet": (_dirichlet, lambda n: n - 1),
    "lkj_corr": (_lkj, lambda n: (n - math.isqrt(n)) // 2),
    **dict.fromkeys(("wishart", "inv_wishart"), (_wishart, lambda n: (n + math.isqrt(n)) // 2)),
}


@dataclass(frozen=True)
class Vector:
    """One of Stan's joint distributions, on all the entries of its variate."""

    joint: Joint
    variate: Node
    args: tuple[Node, ...]

    @property
    def size(self) -> int:
        return _DRAWS[self.joint.family][1](len(self.variate.args))

    def draw(self, scores: np.ndarray, batch: Batch) -> None:
        draw, count = _DRAWS[self.joint.family][0], len(self.variate.args)
        try:
            values = draw(self.joint, math.isqrt(count), scores, *map(batch, self.args))
            values = values.reshape(len(scores), count)
        except ValueError:  # an unknown container stands as one NaN
            values = np.full((len(scores), count), math.nan)
        batch.update(zip(self.variate.args, values.T, strict=True))

    def log_density(self, batch: Batch) -> Value:
        return self.joint(batch(self.variate), *map(batch, self.args))


@dataclass(frozen=True)
class Isotropic:
    """A uniform direction, or a normal vector that sums to zero."""

    unit: Unit
    scale: Value = 1.0

    @property
    def size(self) -> int:
        return self.unit.entries.size - (self.unit.constraint == "SumToZero")

    def draw(self, scores: np.ndarray, batch: Batch) -> None:
        if self.unit.constraint == "SumToZero":
            values = scores @ linalg.helmert(self.size + 1) * batch.stack([self.scale])
        else:
            values = scores / np.linalg.norm(scores, axis=1, keepdims=True)
        if self.unit.constraint == "SumToZeroMatrix":  # not implemented
            values = values * math.nan
        batch.update(zip(self.unit.entries.flat, values.T, strict=True))

    def log_density(self, batch: Batch) -> Value:
        if self.unit.constraint != "SumToZero":
            return -log_volume(self.unit)
        squares, scale = (batch.stack(list(self.unit.entries)) ** 2).sum(axis=-1), batch(self.scale)
        return -squares / scale**2 / 2 - self.size * np.log(math.sqrt(2 * math.pi) * scale)


def of_type(unit: Unit) -> Vector | Isotropic:
    """A broad distribution on the values that a constrained type allows."""
    size = len(unit.entries)
    identity = np.eye(size).ravel().tolist()
    flat: dict[str, tuple[str, list[list[float]]]] = {
        "Simplex": ("dirichlet", [[1.0] * size]),
        "Correlation": ("lkj_corr", [[1.0]]),
        "CholeskyCorr": ("lkj_corr_cholesky", [[1.0]]),
        "Covariance": ("inv_wishart", [[size], identity]),
        "CholeskyCov": ("inv_wishart_cholesky", [[size], identity]),
    }
    if unit.constraint not in flat:
        return Isotropic(unit)
    name, args = flat[unit.constraint]
    return Vector(JOINTS[name], node(listed, *unit.entries.flat), tuple(node(listed, *each) for each in args))
