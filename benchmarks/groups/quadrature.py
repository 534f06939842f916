"""Marginal likelihoods of small hierarchies by nested trapezoid rules, which share no code with cogeval.

A coordinate is a parameter on the scale on which people vary. `fine` multiplies the nodes along every axis,
and also widens every range, so that a change in it shows the error of both.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse, special, stats

Array = np.ndarray
SPREAD = stats.gamma(2, scale=1 / 2)
STENCIL = np.arange(-4, 5)
TINY = 1e-300


@dataclass(frozen=True)
class Answer:
    log_ml: float
    moments: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The posterior mean and SD of the group's parameters, in their own units."""


def independent(answers: Iterable[Answer]) -> Answer:
    answers = list(answers)
    return Answer(sum(x.log_ml for x in answers), {k: v for x in answers for k, v in x.moments.items()})


@dataclass(frozen=True)
class Axis:
    """One of the group's parameters. `prior` is a frozen SciPy distribution, or a number that fixes it."""

    name: str
    prior: Any
    nodes: int = 25
    limits: tuple[float, float] = (-12, 12)

    @property
    def free(self) -> bool:
        return hasattr(self.prior, "logpdf")

    def value(self, x: Array) -> Array:
        low, high = self.prior.support() if self.free else (-np.inf, np.inf)
        if np.isfinite(high):
            return low + (high - low) * special.expit(x)
        return low + np.exp(x) if np.isfinite(low) else x

    def rule(self, mean: float, sd: float, nodes: float, reach: float) -> tuple[Array, Array]:
        """Coordinates and log weights, prior included. Nodes thin out as sinh does, to reach long tails."""
        if not self.free:
            return np.array([float(self.prior)]), np.zeros(1)
        ends = np.clip([mean - reach * sd, mean + reach * sd], *self.limits)
        t = np.linspace(*np.arcsinh((ends - mean) / (1.5 * sd)), round(self.nodes * nodes))
        x, (low, high) = mean + 1.5 * sd * np.sinh(t), self.prior.support()
        weight = np.log(1.5 * sd * np.cosh(t) * (t[1] - t[0])) + self.prior.logpdf(self.value(x))
        if np.isfinite(high):
            return x, weight + math.log(high - low) + special.log_expit(x) + special.log_expit(-x)
        return x, weight + x * np.isfinite(low)


@dataclass(frozen=True)
class Varying:
    """A parameter in which people differ. Their likelihoods are tabulated to `reach`, every `step`."""

    name: str
    prior: Any
    spread: Any = SPREAD
    step: float = 0.1
    reach: float = 10
    nodes: int = 25

    @property
    def axes(self) -> tuple[Axis, Axis]:
        return (
            Axis(self.name, self.prior, self.nodes, (-self.reach, self.reach)),
            Axis(f"spread_{self.name}", self.spread, self.nodes, (-20, math.log(15))),
        )

    def grid(self, fine: float) -> Array:
        half = math.ceil(self.reach * fine**1.5 / self.step)
        return np.arange(-half, half + 1) * self.step / fine

    def values(self, fine: float) -> Array:
        return self.axes[0].value(self.grid(fine))

    def spreads(self, x: Array) -> Array:
        return self.axes[1].value(x)


def integrate(
    log_likelihood: Callable[..., Array],
    axes: Sequence[Axis],
    fine: float,
    derived: Mapping[str, Callable[..., Array]] | None = None,
) -> Answer:
    """`log_likelihood` takes each axis's coordinates. Coarse passes first move the nodes onto the posterior.

    `derived` are further functions of the axes' values to summarise. An axis without a name is not.
    """

    def posterior(places: Array, nodes: float, reach: float) -> tuple[list[Array], Array, float]:
        rules = [axis.rule(*place, nodes, reach) for axis, place in zip(axes, places, strict=True)]
        x, weights = zip(*rules, strict=True)
        terms = log_likelihood(*x) + sum(np.ix_(*weights))
        mass = np.exp(terms - terms.max())
        return list(np.ix_(*x)), mass / mass.sum(), float(terms.max() + np.log(mass.sum()))

    def moments(x: Array, mass: Array) -> tuple[float, float]:
        mass = mass.sum(axis=tuple(k for k, size in enumerate(x.shape) if size == 1), keepdims=True)
        mean = float((mass * x).sum())
        return mean, math.sqrt((mass * (x - mean) ** 2).sum())

    places, free = np.tile([0.0, 1.0], (len(axes), 1)), [axis.free for axis in axes]
    for _ in range(20):
        x, mass, _ = posterior(places, 0.55, 8)
        before, places = places, np.array([moments(own, mass) for own in x])
        places[:, 1] = np.maximum(places[:, 1], before[:, 1] / 3)  # all mass may sit on one node
        if (np.abs(places - before) < 0.3 * before[:, 1:])[free].all():
            break
    else:
        raise RuntimeError("The nodes did not settle.")
    x, mass, log_ml = posterior(places, fine, 12 * fine**0.5)
    values = [axis.value(own) for axis, own in zip(axes, x, strict=True)]
    shown = {axis.name: own for axis, own in zip(axes, values, strict=True) if axis.free and axis.name}
    shown |= {name: function(*values) for name, function in (derived or {}).items()}
    return Answer(log_ml, {name: moments(own, mass) for name, own in shown.items()})


def narrow(grid: Array, centres: Array, spread: float = 0) -> Any:
    """As `normal`, for a spread below the grid's step: the mean of a polynomial through the nearest nodes."""
    step, edge = grid[1] - grid[0], STENCIL[-1]
    place = np.clip((centres.ravel() - grid[0]) / step, edge, len(grid) - 1 - edge)
    nearest = np.rint(place).astype(int)
    powers = [np.ones(len(place)), place - nearest]
    for k in range(1, len(STENCIL) - 1):  # the moments of a normal distribution
        powers.append(powers[1] * powers[k] + k * (spread / step) ** 2 * powers[k - 1])
    weights = np.transpose(powers) @ np.linalg.inv(np.vander(STENCIL, increasing=True))
    columns, rows = nearest[:, None] + STENCIL, np.arange(len(place) + 1) * len(STENCIL)
    return sparse.csr_array((weights.ravel(), columns.ravel(), rows), (len(place), len(grid)))


def normal(grid: Array, centres: Array, spread: float) -> Array:
    """Centres x grid: weights that average a function over people. It counts as constant beyond the grid."""
    step = grid[1] - grid[0]
    if spread < 1.2 * step:
        return narrow(grid, centres, spread).toarray()
    z = (grid - centres[:, None]) / spread
    # Subnormal numbers would slow the matrix products down.
    weights = np.where(np.abs(z) < 17, np.exp(-np.minimum(z**2, 300) / 2), 0)
    weights *= step / spread / math.sqrt(2 * math.pi)
    weights[:, 0] += special.ndtr(np.maximum(z[:, 0] - step / spread / 2, -17))
    weights[:, -1] += special.ndtr(np.maximum(-z[:, -1] - step / spread / 2, -17))
    return weights


def scaled(table: Array) -> tuple[Array, float]:
    """Likelihoods over each person's largest, from log likelihoods with people first; and the log factor."""
    tops = table.max(axis=tuple(range(1, table.ndim)), keepdims=True)
    return np.exp(np.maximum(table - tops, -300)), float(tops.sum())


def log(x: Array) -> Array:
    """A polynomial can dip below 0 where the likelihood is negligible."""
    return np.log(np.maximum(x, TINY))


def one(
    table: Array,
    parameter: Varying,
    fine: float,
    effects: Sequence[Axis] = (),
    codes: Array | None = None,
    derived: Mapping[str, Callable[..., Array]] | None = None,
) -> Answer:
    """One parameter a person. `table` is people x grid, and `codes` people x effects between them."""
    grid, (likelihood, factor) = parameter.grid(fine), scaled(table)
    kinds, kind = np.unique(
        np.zeros((len(table), 1)) if codes is None else codes, axis=0, return_inverse=True
    )

    def log_likelihood(centres: Array, spreads: Array, *shifts: Array) -> Array:
        averaged = np.stack([normal(grid, grid, s) @ likelihood.T for s in parameter.spreads(spreads)], 1)
        centre, *shift = np.ix_(centres, *shifts)
        total = 0.0
        for k, code in enumerate(kinds):
            own = centre + sum(x * c for x, c in zip(shift, code, strict=False))
            found = narrow(grid, own) @ averaged[..., kind.ravel() == k].reshape(len(grid), -1)
            total += log(found).reshape(*own.shape, len(spreads), -1).sum(axis=-1)
        return np.moveaxis(total, -1, 1) + factor

    return integrate(log_likelihood, [*parameter.axes, *effects], fine, derived)


def two(table: Array, first: Varying, second: Varying, fine: float) -> Answer:
    """Two parameters a person, which are independent in the group. `table` is people x grid x grid."""
    likelihood, factor = scaled(table)

    def log_likelihood(*x: Array) -> Array:
        left, right = (
            np.stack([normal(own.grid(fine), centres, s) for s in own.spreads(spreads)], 1)
            for own, centres, spreads in ((first, *x[:2]), (second, *x[2:]))
        )
        left, right = left.reshape(-1, left.shape[-1]), right.reshape(-1, right.shape[-1])
        total = sum(log(left @ person @ right.T) for person in likelihood)
        return np.reshape(total, [len(own) for own in x]) + factor

    return integrate(log_likelihood, [*first.axes, *second.axes], fine)


def correlated(tables: Sequence[Array], first: Varying, second: Varying, fine: float) -> Answer:
    """Two parameters with an LKJ(2) correlation, and a likelihood (people x grid) for each.

    Given the first's normal score z, the second is normal around its regression on z.
    """
    (left, a), (right, b), grids = *map(scaled, tables), (first.grid(fine), second.grid(fine))
    z = np.linspace(-6, 6, round(49 * fine)) * fine**0.25
    weights = stats.norm.pdf(z) * (z[1] - z[0])
    lkj = Axis(f"correlation_{first.name}_{second.name}", stats.beta(2, 2, loc=-1, scale=2), first.nodes)

    def log_likelihood(centres: Array, spreads: Array, others: Array, widths: Array, r: Array) -> Array:
        points = centres[:, None, None] + first.spreads(spreads)[:, None] * z
        firsts = (narrow(grids[0], points) @ left.T).T.reshape(len(left), -1, len(z)) * weights
        total = np.empty((firsts.shape[1], len(others), len(widths), len(r)))
        for j, s in enumerate(second.spreads(widths)):
            for k, rho in enumerate(lkj.value(r)):
                averaged = normal(grids[1], grids[1], s * math.sqrt(1 - rho**2)) @ right.T
                seconds = narrow(grids[1], others + rho * s * z[:, None]) @ averaged
                seconds = np.ascontiguousarray(seconds.T).reshape(len(right), len(z), -1)
                total[..., j, k] = log(firsts @ seconds).sum(axis=0)
        return total.reshape(len(centres), len(spreads), *total.shape[1:]) + a + b

    return integrate(log_likelihood, [*first.axes, *second.axes, lkj], fine)
