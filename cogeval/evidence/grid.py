"""Deterministic integration of a log density in up to four dimensions.

The trapezoid rule runs on the unconstrained scale, stretched by sinh so that long tails cost few nodes. For
smooth densities it converges exponentially. Its error is aliasing from twice the highest frequency that the
nodes resolve, so the spectrum just below that frequency bounds it, also along a ridge and across a kink.
See Trefethen & Weideman (2014), SIAM Review 56, 385-458.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from cogeval.evidence.problem import Estimate, LogDensity, NotApplicableError

MAX_DIMENSION = 4
BATCH = 32768
BEND = 3.0  # nodes are about evenly spaced within this many standard deviations of the centre
FARTHEST = 40 * BEND  # 1e17 standard deviations
LARGEST_ERROR = 0.01  # of a reliable value
# By dimension: the first step and reach, the error aimed at, and the most nodes in one grid.
PLANS = {
    1: (0.2, 10, 1e-7, 2**17),
    2: (0.3, 7, 1e-6, 2**19),
    3: (0.5, 6, 1e-4, 2**21),
    4: (0.65, 5, 1e-3, 2**22),
}


@dataclass(frozen=True)
class _Grid:
    """Nodes t from `low` to `high` by `step`, standing for centre + factor @ (BEND sinh(t / BEND))."""

    centre: np.ndarray
    factor: np.ndarray
    low: np.ndarray
    high: np.ndarray
    step: np.ndarray

    @classmethod
    def around(cls, centre: np.ndarray, root: np.ndarray) -> "_Grid":
        """A first grid, for a density with about this centre and root of its covariance."""
        step, reach = (np.full(len(centre), float(value)) for value in PLANS[len(centre)][:2])
        return cls(centre, _factor(root), -reach, reach, step)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(int(n) + 1 for n in np.ceil((self.high - self.low) / self.step))

    def axes(self) -> list[np.ndarray]:
        return [self.low[k] + self.step[k] * np.arange(n) for k, n in enumerate(self.shape)]


def integrate(
    log_density: LogDensity, dimension: int, modes: Sequence[tuple[np.ndarray, np.ndarray]] = ()
) -> Estimate:
    """The log of the integral of exp(`log_density`) over all of space, with a bound on its error.

    Each of `modes` is a point and a rough Cholesky factor of the covariance there. A narrow mode that is
    neither given nor near a node is missed.

    Examples
    --------
    >>> round(integrate(lambda x: -np.abs(x[:, 0]), 1).value, 3)  # log 2
    0.693
    """
    check_dimension(dimension)
    if dimension == 0:
        return Estimate(float(log_density(np.zeros((1, 0)))[0]))
    tolerance = PLANS[dimension][2]
    if len(modes) > 1:
        centres, roots = map(np.array, zip(*modes, strict=True))
        estimate = _several_modes(log_density, centres, roots, tolerance)
    else:
        centre, root = modes[0] if modes else (np.zeros(dimension), np.eye(dimension))
        estimate = _one_mode(log_density, _Grid.around(centre, root), bool(modes), tolerance)
    if estimate.error <= LARGEST_ERROR:
        return estimate
    return estimate.doubted(
        "The grid did not converge: the density is too rough, improper, or has mass that doubles cannot"
        " represent. Check the priors, or use method='bridge'."
    )


def _several_modes(
    log_density: LogDensity, centres: np.ndarray, roots: np.ndarray, tolerance: float
) -> Estimate:
    """The density is shared out among the modes by smooth weights that sum to 1; each gets a grid."""
    heights, inverses = np.nan_to_num(log_density(centres)), np.linalg.inv(roots)

    def share(k: int, points: np.ndarray) -> np.ndarray:
        radii = (((points - centres[:, None]) @ inverses.swapaxes(1, 2)) ** 2).sum(axis=2)
        claims = heights[:, None] - 20 * np.log1p(radii / 40)  # normal near the mode, a power further out
        return log_density(points) + claims[k] - np.logaddexp.reduce(claims)

    expected = special.softmax(heights + np.linalg.slogdet(roots)[1])
    allowed = np.minimum(tolerance / len(centres) / (expected + 1e-300), max(tolerance, LARGEST_ERROR))
    parts = [
        _one_mode(partial(share, k), _Grid.around(centres[k], roots[k]), True, allowed[k])
        for k in range(len(centres))
    ]
    values, errors, nodes = np.array([(x.value, x.error, x.diagnostics["nodes"]) for x in parts]).T
    error = float(special.softmax(values) @ errors)
    return Estimate(float(special.logsumexp(values)), error, diagnostics={"nodes": nodes.sum()})


def _one_mode(log_density: LogDensity, grid: _Grid, located: bool, tolerance: float) -> Estimate:
    """Centre, widen and refine a grid until its error is small enough or the budget is spent."""
    spent = 0
    for _ in range(100):
        values, broken = _evaluate(log_density, grid)
        spent, peak = spent + values.size, values.max()
        if peak == -np.inf:
            raise NotApplicableError("The density is zero at every node of the grid; use method='bridge'.")
        mass = np.exp(values - peak)
        value, mass = peak + math.log(mass.sum()), mass / mass.sum()
        margins = [np.moveaxis(mass, k, 0).reshape(n, -1).sum(1) for k, n in enumerate(mass.shape)]
        tails, ripples = np.array([[_tail(m), _tail(m[::-1])] for m in margins]), _ripples(mass)
        error = tails.sum() + ripples.sum() + _beside(broken, mass, grid.step)
        inside = all(0 < m.argmax() < len(m) - 1 for m in margins)
        if inside and (not located or max(m.max() for m in margins) > 0.7):
            grid, located = _centred(grid, mass), True
        elif (better := _improved(grid, margins, tails, ripples, tolerance)) is not None:
            grid = better
        else:
            break
    return Estimate(float(value), float(max(error, 1e-14 * abs(value))), diagnostics={"nodes": spent})


def check_dimension(dimension: int) -> None:
    """Refuse a grid that would not fit in memory."""
    if dimension > MAX_DIMENSION:
        raise NotApplicableError(
            f"A grid over {dimension} parameters would not fit in memory (the limit is {MAX_DIMENSION})."
            " Leave `method` at its default, which is bridge or importance sampling."
        )


def _factor(root: np.ndarray) -> np.ndarray:
    """Axes are only sheared for a strong correlation, since tails and kinks mostly follow the parameters."""
    deviations = np.linalg.norm(root, axis=1)
    weakest = np.linalg.svd(root / deviations[:, None], compute_uv=False)[-1]
    return root if weakest < 0.6 else np.diag(deviations)


def _evaluate(log_density: LogDensity, grid: _Grid) -> tuple[np.ndarray, np.ndarray]:
    """Each node's log mass, and the nodes where floating point seems to have failed the density."""
    axes, size = grid.axes(), math.prod(grid.shape)
    stretched, slopes = [BEND * np.sinh(t / BEND) for t in axes], [np.log(np.cosh(t / BEND)) for t in axes]
    values, broken = np.full(size, -np.inf), np.zeros(size, bool)
    for start in range(0, size, BATCH):
        index = np.unravel_index(np.arange(start, min(size, start + BATCH)), grid.shape)
        z = grid.centre[:, None] + grid.factor @ [axis[i] for axis, i in zip(stretched, index, strict=True)]
        with np.errstate(all="ignore"):
            batch = log_density(z.T) + sum(slope[i] for slope, i in zip(slopes, index, strict=True))
        finite = np.isfinite(batch)
        values[start : start + BATCH] = np.where(finite, batch, -np.inf)
        broken[start : start + BATCH] = ~finite & ((batch != -np.inf) | (np.abs(z).max(0) > 30))
    cell = np.log(grid.step).sum() + np.linalg.slogdet(grid.factor)[1]
    return values.reshape(grid.shape) + cell, broken.reshape(grid.shape)


def _tail(margin: np.ndarray) -> float:
    """The share of mass before the first node, had it gone on falling as it does there."""
    edge, inner = margin[:2]
    return float(edge / (1 - edge / inner) if edge < inner * (1 - 1e-6) else edge * 1e6)


def _ripples(mass: np.ndarray) -> np.ndarray:
    """For each axis, the largest amplitude near its Nyquist frequency."""
    spectrum = np.abs(np.fft.rfftn(mass))
    bands = [np.abs(np.fft.fftfreq(n))[: spectrum.shape[k]] > 0.43 for k, n in enumerate(mass.shape)]
    return np.array([spectrum.compress(band, axis=k).max() for k, band in enumerate(bands)])


def _beside(broken: np.ndarray, mass: np.ndarray, step: np.ndarray) -> float:
    """The share of mass that may lie on the broken nodes, judged by their neighbours."""
    if not broken.any():
        return 0.0
    touching = (np.roll(broken, 1, k) | np.roll(broken, -1, k) for k in range(mass.ndim))
    return sum(10 * mass[nodes].sum() / h for nodes, h in zip(touching, step, strict=True))


def _centred(grid: _Grid, mass: np.ndarray) -> _Grid:
    """A first grid around the mass that this one has seen."""
    nodes = np.stack(np.meshgrid(*grid.axes(), indexing="ij")).reshape(mass.ndim, -1)
    mean = nodes @ mass.ravel()
    covariance = (nodes - mean[:, None]) * mass.ravel() @ (nodes - mean[:, None]).T
    root = np.cosh(mean / BEND)[:, None] * np.linalg.cholesky(covariance + np.diag((0.2 * grid.step) ** 2))
    return _Grid.around(grid.centre + grid.factor @ (BEND * np.sinh(mean / BEND)), grid.factor @ root)


def _improved(
    grid: _Grid,
    margins: list[np.ndarray],
    tails: np.ndarray,
    ripples: np.ndarray,
    tolerance: float,
) -> _Grid | None:
    """A wider or finer grid; None if this one is good enough, or no better one is within the budget."""
    dimension = len(margins)
    allowed, budget = tolerance / dimension, PLANS[dimension][3]
    ends = np.stack([grid.low, grid.high], 1)
    short = (tails > allowed / 8) & (np.abs(ends) < FARTHEST)
    rough = ripples > allowed * 3 / 4
    if dimension > 1:
        for k, (axis, margin) in enumerate(zip(grid.axes(), margins, strict=True)):
            kept = axis[margin > allowed * 1e-3]
            ends[k] = np.clip([kept[0] - 2 * grid.step[k], kept[-1] + 2 * grid.step[k]], *ends[k])
    better = replace(grid, low=ends[:, 0] * np.where(short[:, 0], 1.4, 1), high=ends[:, 1].copy())
    better.high[short[:, 1]] *= 1.4
    rough &= tails.max(1) < ripples / 2  # a cut tail ripples too, and is mended first
    # Where convergence is exponential, log(ripple) is proportional to 1 / step.
    needed = math.log(allowed / 4) / np.log(np.clip(ripples, 1e-300, 0.5))
    better = replace(better, step=grid.step / np.where(rough, np.clip(needed, 1 + 1 / dimension, 2), 1))
    return better if (short.any() or rough.any()) and math.prod(better.shape) <= budget else None
