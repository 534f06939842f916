"""Optimal bridge sampling (Meng & Wong, 1996) and Warp-III (Meng & Schilling, 2002), cross-fitted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import optimize, special

from cogeval.core.errors import InputError
from cogeval.evidence.diagnostics import diagnose, effective_size
from cogeval.evidence.fitting import fit_proposal
from cogeval.evidence.modes import covering
from cogeval.evidence.problem import Draws, Estimate, LogDensity, Mode
from cogeval.evidence.proposal import SCRAMBLES, Proposal, log_sum

MIN_DRAWS = 100
MIN_SHARED = 25  # effective points that each sample must have where the two overlap
MAX_ERROR = 0.3  # beyond it, the first-order error formula fails
MAX_MISMATCH = 5.0  # standard errors
BATCH = 2**21  # numbers in one call of the density


@dataclass(frozen=True)
class _Fold:
    """Half of the chains, with proposal points from a fit to the other half.

    Ratios are log posterior density less log proposal density; heights are the latter.
    """

    draw_ratios: np.ndarray  # chains x draws
    draw_heights: np.ndarray
    point_ratios: np.ndarray  # scrambles x points
    point_heights: np.ndarray
    noise: float  # the share of the ratios' variance that comes from fitting on finitely many draws

    def walled_share(self) -> float:
        """The share of points that have no density although they lie among the draws, not in a far tail."""
        among = self.point_heights > np.quantile(self.draw_heights, 0.05)
        return float(np.mean(np.isneginf(self.point_ratios) & among))


def bridge(
    draws: Draws,
    log_density: LogDensity,
    *,
    warp: bool,
    points_per_draw: float,
    seed: int,
    modes: Sequence[Mode] = (),
) -> Estimate:
    """The log integral of the density that `draws` come from."""
    draws = _with_two_chains(draws)
    chains, length, dimension = draws.points.shape
    values = log_density(draws.points.reshape(-1, dimension)).reshape(chains, length)
    _check_draws(values)
    rng = np.random.default_rng(seed)
    size = 2 ** max(4, round(math.log2(points_per_draw * values.size / (SCRAMBLES * (2 if warp else 1)))))
    halves = (slice(0, None, 2), slice(1, None, 2))
    proposals = [_fit(draws, values, half, warp, modes) for half in halves]
    folds = [
        _evaluate(draws.points[half], values[half], log_density, other, own, warp, size, rng)
        for half, own, other in zip(halves, proposals, proposals[::-1], strict=True)
    ]
    walled = np.mean([fold.walled_share() for fold in folds]) > 0.001
    diagnostics, reasons = diagnose(draws, values, walled=bool(walled))
    estimate = _solve(folds)
    # Mass that the chains do not reach. The factors are what was missed in funnels with known answers.
    # More draws do not lower the part that is due to divergences.
    diagnostics["floor"] = 4 * draws.divergences / values.size * (not walled)
    unreached = diagnostics["floor"] + 10 * (draws.rough and not walled) / max(diagnostics["ess"], 1)
    error = math.hypot(estimate.error, unreached)
    return Estimate(
        estimate.value, error, reasons or estimate.reasons, {**diagnostics, **estimate.diagnostics}
    )


def _with_two_chains(draws: Draws) -> Draws:
    if draws.points[..., 0].size < MIN_DRAWS or draws.points.shape[1] < 8:
        raise InputError(f"Bridge sampling needs at least {MIN_DRAWS} draws, and 8 in each chain.")
    if len(draws.points) > 1:
        return draws

    def split(array: np.ndarray) -> np.ndarray:
        return array[0, array.shape[1] % 2 :].reshape(2, -1, array.shape[2])

    gradients = None if draws.gradients is None else split(draws.gradients)
    return replace(draws, points=split(draws.points), gradients=gradients)


def _check_draws(values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        chain, draw = np.argwhere(~np.isfinite(values))[0]
        raise InputError(
            f"The log density is not finite at {(~np.isfinite(values)).sum()} posterior draws, first at draw "
            f"{draw + 1} of chain {chain + 1}. Check that the density and the draws are of the same model."
        )


def _fit(draws: Draws, values: np.ndarray, half: slice, warp: bool, modes: Sequence[Mode]) -> Proposal:
    points = draws.points[half].reshape(-1, draws.points.shape[2])
    gradients = None if draws.gradients is None else draws.gradients[half].reshape(points.shape)
    fit = partial(fit_proposal, points, values[half].ravel(), gradients)
    if warp:  # reflecting needs a symmetric proposal
        return fit(mixture=False, margins=False)
    # The modes' own fits are on the unmapped scale.
    return covering(fit(mixture=True, margins=len(modes) < 2), modes)


def _evaluate(
    draws: np.ndarray,
    values: np.ndarray,
    log_density: LogDensity,
    proposal: Proposal,
    own_fit: Proposal,
    warp: bool,
    size: int,
    rng: np.random.Generator,
) -> _Fold:
    def warped(points: np.ndarray, known: np.ndarray) -> np.ndarray:
        if not warp:
            return known
        return np.logaddexp(known, log_density(2 * proposal.components[0].centre - points)) - math.log(2)

    flat = draws.reshape(-1, draws.shape[2])
    heights = proposal.log_density(flat)
    ratios = warped(flat, values.ravel()) - heights
    noise = np.var(heights - own_fit.log_density(flat)) / 2 / (np.var(ratios) + 1e-300)

    batches = []
    for scrambles in np.array_split(np.arange(SCRAMBLES // 2), _batch_count(size, proposal.dimension)):
        points = np.concatenate([proposal.scramble(size, rng) for _ in scrambles])
        batches.append((warped(points, log_density(points)), proposal.log_density(points)))
    point_values, point_heights = (
        np.concatenate(part).reshape(-1, size) for part in zip(*batches, strict=True)
    )
    shape = values.shape
    return _Fold(
        ratios.reshape(shape),
        heights.reshape(shape),
        point_values - point_heights,
        point_heights,
        min(1.0, noise),
    )


def _batch_count(size: int, dimension: int) -> int:
    return min(SCRAMBLES // 2, math.ceil(SCRAMBLES // 2 * size * dimension / BATCH))


def _solve(folds: list[_Fold]) -> Estimate:
    """The root of the bridge equation pooled over the folds, with its first-order standard error."""
    shift = float(np.median(folds[0].draw_ratios))
    at_draws = [fold.draw_ratios - shift for fold in folds]
    at_points = [fold.point_ratios - shift for fold in folds]
    if not all(np.isfinite(ratios).any() for ratios in at_points):
        return Estimate(math.nan, math.nan, (_too_little_overlap(),))
    effective = sum(min(effective_size(np.clip(ratios, -5, 5)), ratios.size) for ratios in at_draws)
    odds = math.log(effective / sum(ratios.size for ratios in at_points))

    def terms(log_z: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
        return (
            [special.log_expit(log_z - odds - ratios) for ratios in at_draws],
            [special.log_expit(ratios + odds - log_z) - odds for ratios in at_points],
        )

    def imbalance(log_z: float) -> float:
        from_draws, from_points = terms(log_z)
        return _log_mean(from_points) - _log_mean(from_draws)

    # The slope is near -1 where the samples overlap, and steeper where they do not.
    reach = 1 + abs(imbalance(0))
    while imbalance(-reach) < 0 or imbalance(reach) > 0:
        reach *= 4
    log_z = optimize.brentq(imbalance, -reach, reach, xtol=1e-12)

    draw_terms, point_terms = ([np.exp(part - _log_mean(side)) for part in side] for side in terms(log_z))
    value = log_z + shift
    rounding = 1e-14 * abs(value) + 1e-11
    error = math.sqrt(_variance(folds, draw_terms, point_terms) + rounding**2)
    overlap = min(1.0, 2 * np.mean([special.expit(log_z - ratios).mean() for ratios in at_draws]))
    shared = min(
        _kish_share(draw_terms) * effective, _kish_share(point_terms) * sum(map(np.size, point_terms))
    )
    reasons = []
    if shared < MIN_SHARED or error > MAX_ERROR or overlap * effective < MIN_SHARED / 5:
        reasons.append(_too_little_overlap())
    elif (mismatch := _mismatch(folds, draw_terms, point_terms)) > MAX_MISMATCH:
        reasons.append(
            f"The draws do not follow the density (by {mismatch:.0f} standard errors). Check the bounds "
            "and that both are of the same model; otherwise the sampler misses part of the posterior."
        )
    return Estimate(value, error, tuple(reasons), {"overlap": float(overlap)})


def _log_mean(parts: list[np.ndarray]) -> float:
    """Each fold counts equally, whatever its number of chains."""
    means = np.array([log_sum(part.ravel()) - math.log(part.size) for part in parts])
    return float(log_sum(means)) - math.log(len(parts))


def _kish_share(parts: list[np.ndarray]) -> float:
    return 1 / float(np.mean([np.mean(part**2) for part in parts]))


def _variance(folds: list[_Fold], draw_terms: list[np.ndarray], point_terms: list[np.ndarray]) -> float:
    """Of log Z: autocorrelated draws, independent scrambles, and the tie between the two folds.

    Each fold's draws also fit the other's proposal, so the part of their errors that is due to the noise of
    fitting is the same in both, and does not average out.
    """
    first, second = (terms.var() / effective_size(terms) for terms in draw_terms)
    tie = 2 * np.mean([fold.noise for fold in folds]) * math.sqrt(first * second)
    scrambles = sum(terms.mean(axis=1).var(ddof=1) / len(terms) for terms in point_terms)
    df = SCRAMBLES - len(folds)  # an error from so few sets gives a t, whose variance is df / (df - 2)
    return float(first + second + tie + scrambles * df / (df - 2)) / 4


def _mismatch(folds: list[_Fold], draw_terms: list[np.ndarray], point_terms: list[np.ndarray]) -> float:
    """The largest standardised difference between the two samples' views of the bridge density.

    Weighted by their terms, draws and proposal points have one distribution, provided that the draws come
    from the density. They are compared on the ratio and on the distance from the proposal's centre.
    """
    gaps, variances = np.zeros(2), np.full(2, 1e-300)
    for fold, on_draws, on_points in zip(folds, draw_terms, point_terms, strict=True):
        pairs = ((fold.draw_ratios, fold.point_ratios), (fold.draw_heights, fold.point_heights))
        for k, (at_draws, at_points) in enumerate(pairs):
            centre, scale = np.median(at_draws), 2 * at_draws.std() + 1e-3
            for sign, weights, feature in ((1, on_draws, at_draws), (-1, on_points, at_points)):
                bounded = np.tanh((feature - centre) / scale)
                mean = np.average(bounded, weights=weights + 1e-300)
                residuals = (bounded - mean) * weights / (weights.mean() + 1e-300)
                gaps[k] += sign * mean
                variances[k] += residuals.var() / (effective_size(residuals) if sign > 0 else residuals.size)
    return float(np.max(np.abs(gaps) / np.sqrt(variances + 1e-8)))


def _too_little_overlap() -> str:
    return (
        "The proposal and the posterior overlap too little for the error to be trusted. "
        "Take more draws, or reparameterise so that the posterior is closer to normal."
    )
