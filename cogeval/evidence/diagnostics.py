"""Whether draws can be trusted: R-hat, effective sample size and divergences."""

import numpy as np

from cogeval.evidence.problem import Draws

MAX_RHAT = 1.05
MIN_ESS = 100
MAX_DIVERGENT = 0.002
CLOSE_LOOK = 6  # parameters that get the slower, rank-normalised diagnostics


def effective_size(values: np.ndarray) -> float:
    """The effective sample size of the mean of chains x draws."""
    from arviz_stats.base import array_stats  # slow to import, and work without chains needs none

    centred = values - values.mean()
    spread = np.abs(centred).max()
    return float(array_stats.ess(centred / spread, method="mean")) if spread > 0 else float(values.size)


def diagnose(
    draws: Draws, values: np.ndarray | None = None, *, walled: bool = False
) -> tuple[dict[str, float], tuple[str, ...]]:
    """The diagnostics of the draws and of their log densities `values`, and every reason for doubt.

    A `walled` density drops to zero somewhere; a sampler diverges there without harm.
    """
    from arviz_stats.base import array_stats

    chains, length, _ = draws.points.shape
    watched = _suspects(draws.points)
    if values is not None and np.ptp(values) > 1e-6:
        watched = np.concatenate([watched, values[None]])
    with np.errstate(all="ignore"):  # a chain that never moves has no variance
        rhat = float(np.nan_to_num(array_stats.rhat(_at_least_two(watched)), nan=np.inf, posinf=np.inf).max())
        ess = float(np.nan_to_num(array_stats.ess(watched)).min())
    reasons = list(draws.reasons)
    if rhat > MAX_RHAT:
        reasons.append(
            f"The chains disagree (R-hat {rhat:.2f}): they are stuck or in different modes. "
            "Reparameterise, or compute each mode's part separately."
        )
    elif ess < MIN_ESS:
        reasons.append(f"The effective sample size is only {ess:.0f}. Take more draws, or reparameterise.")
    if draws.divergences > MAX_DIVERGENT * chains * length and not walled:
        reasons.append(
            f"{draws.divergences} of {chains * length} transitions diverged, so part of the posterior may be "
            "missing. Reparameterise; a hierarchical model usually needs its non-centred form."
        )
    diagnostics = {"draws": chains * length, "rhat": rhat, "ess": ess, "divergences": draws.divergences}
    return diagnostics, tuple(dict.fromkeys(reasons))


def _at_least_two(series: np.ndarray) -> np.ndarray:
    half = series.shape[2] // 2
    return series if series.shape[1] > 1 else series[:, 0, : 2 * half].reshape(len(series), 2, half)


def _suspects(points: np.ndarray) -> np.ndarray:
    """The parameters (first axis) whose half-chains differ most in mean or in spread."""
    if points.shape[2] > CLOSE_LOOK:
        halves = [half for chain in points for half in np.array_split(chain, 2)]
        means, spreads = (np.array([f(half, axis=0) for half in halves]) for f in (np.mean, np.std))
        with np.errstate(all="ignore"):
            unrest = (means.var(axis=0) + spreads.var(axis=0)) / (spreads**2).mean(axis=0)
        points = points[:, :, np.argsort(unrest)[-CLOSE_LOOK:]]  # NaN sorts last, so it is looked at
    return np.moveaxis(points, 2, 0)
