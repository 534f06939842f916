"""Bridge sampling of draws that another sampler made, on the parameters' own scales."""

import math
from dataclasses import replace

import numpy as np

from cogeval.core.errors import InputError
from cogeval.evidence.bridge import bridge
from cogeval.evidence.edges import find_edges
from cogeval.evidence.problem import Draws, Estimate, LogDensity
from cogeval.evidence.transforms import Support

POINTS_PER_DRAW = 4  # a user's function is slower than compiled Stan


def bridge_external(
    values: np.ndarray, log_density: LogDensity, support: Support, *, divergences: int, warp: bool, seed: int
) -> Estimate:
    """The log integral of `log_density` over `support`, from draws (chains x draws x parameters)."""
    flat, rounded = support.inside(values.reshape(-1, values.shape[2]))
    points = support.unconstrain(flat)
    _refuse_derived(flat, support)
    reasons: tuple[str, ...] = ()
    if rounded.mean(axis=0).max() > 5e-4:
        worst = rounded.sum(axis=0).argmax()
        reasons = (
            f"{rounded[:, worst].sum()} draws of {support.names[worst]} were rounded onto a bound. Save "
            "draws with more digits, or sample that parameter on the log or logit scale.",
        )

    def own_density(rows: np.ndarray) -> np.ndarray:
        interior = support.interior(rows)
        found = np.full(len(rows), -np.inf)
        if interior.any():
            found[interior] = log_density(rows[interior])
        return np.where(np.isfinite(found), found, -np.inf)

    def unconstrained_density(at: np.ndarray) -> np.ndarray:
        rows, jacobian = support.constrain(at)
        return own_density(rows) + jacobian

    points = points.reshape(*values.shape[:2], -1)
    order = _untangled(points)
    draws = Draws(points[:, order], divergences=divergences, reasons=reasons)
    found = bridge(draws, unconstrained_density, warp=warp, points_per_draw=POINTS_PER_DRAW, seed=seed)
    edges, beyond = find_edges(flat.reshape(values.shape)[:, order], own_density)
    undeclared = [edge.reason(support.names) for edge in edges[:3]]
    return replace(found, error=math.hypot(found.error, beyond), reasons=(*undeclared, *found.reasons))


def _untangled(chains: np.ndarray) -> np.ndarray:
    """The order that lays end to end chains that take turns within one, as emcee's `flat=True` has them.

    Their autocorrelation sits at a lag of the number of walkers, where an effective sample size never looks.
    """
    length = chains.shape[1]
    if length < 64:
        return np.arange(length)
    series = chains[:, :, :16] - chains[:, :, :16].mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(series, 2 * length, axis=1)) ** 2
    covariance = np.fft.irfft(power, axis=1)[:, : length // 8].sum(axis=0)
    correlation = (covariance / (covariance[0] + 1e-300)).mean(axis=1)
    walkers = 2 + int(np.argmax(correlation[2:]))
    # NUTS is often antithetic, which also peaks at lag 2; its correlation at lag 1 is then negative.
    if correlation[walkers] - abs(correlation[1]) < 0.1 + 5 / np.sqrt(length):
        return np.arange(length)
    return np.argsort(np.arange(length) % walkers, kind="stable")


def _refuse_derived(values: np.ndarray, support: Support) -> None:
    """Draws in a subspace have no density: the columns hold a constant, a sum or an undeclared simplex."""
    names, values = [support.names[k] for k in support.free], values[:, support.free]
    remedy = "Leave out constants and derived quantities (see `names`), and declare `simplexes`."
    if (constant := np.ptp(values, axis=0) == 0).any():
        raise InputError(f"{names[constant.argmax()]} is the same in every draw. {remedy}")
    if 1 < len(names) < min(len(values) / 4, 2000):
        ranks = np.linalg.eigh(np.corrcoef(values / np.abs(values).max(axis=0), rowvar=False))
        if ranks.eigenvalues[0] < 1e-10:
            tied = [
                name for name, part in zip(names, ranks.eigenvectors[:, 0], strict=True) if abs(part) > 0.05
            ]
            raise InputError(f"{', '.join(tied[:8])} determine each other. {remedy}")
