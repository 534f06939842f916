"""Importance sampling from a Laplace fit with heavy tails: an estimate that uses no Markov chain."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

from cogeval.evidence.modes import NEGLIGIBLE, mixture_of, notable, unfinished
from cogeval.evidence.problem import Estimate, LogDensity, Mode, NotApplicableError, Posterior, Settings
from cogeval.evidence.proposal import SCRAMBLES

MAX_PARETO_K = 0.7
MIN_EFFECTIVE = 400


def laplace_importance(posterior: Posterior, settings: Settings, seed: int) -> Estimate:
    modes = posterior.modes()
    if not modes:
        raise NotApplicableError("No mode was found for a Laplace fit.")
    estimate = importance_around(
        posterior.log_density, notable(modes, NEGLIGIBLE), settings, seed, first=2048
    )
    # Resampled points stand for draws, to see whether the posterior reaches past what doubles can hold.
    rng, wide = np.random.default_rng(seed), mixture_of(notable(modes), df=1.0)
    wide = wide.with_wider(wide.components, 0.5)
    points = wide.scramble(4096, rng)
    chances = special.softmax(posterior.log_density(points) - wide.log_density(points))
    draws = rng.choice(points, len(points), p=chances) if np.isfinite(chances).all() else modes[0].typical
    return estimate.doubted(*unfinished(modes), *posterior.rounding(draws))


def importance_around(
    log_density: LogDensity, modes: Sequence[Mode], settings: Settings, seed: int, *, first: int
) -> Estimate:
    """With `first` points in each scramble, and more until the tolerance or the budget."""
    near = mixture_of(modes, df=3.0 + len(modes[0].point) / 2)
    # Every mode keeps a share, in case its mass was underestimated.
    near = replace(near, weights=0.9 * near.weights + 0.1 / len(modes))
    proposal = near.with_wider(near.components, 0.25)
    rng, size = np.random.default_rng(seed), first
    while True:
        batches = (proposal.scramble(size, rng) for _ in range(SCRAMBLES))
        estimate = _summarise(np.stack([log_density(x) - proposal.log_density(x) for x in batches]))
        size *= 4
        if (estimate.error <= settings.tolerance and not estimate.reasons) or size > settings.max_draws / 2:
            return estimate


def _summarise(log_weights: np.ndarray) -> Estimate:
    value = float(special.logsumexp(log_weights)) - math.log(log_weights.size)
    weights = np.exp(log_weights - value)
    error = float(weights.mean(axis=1).std(ddof=1)) / math.sqrt(len(weights))
    effective = weights.size / float(np.mean(weights**2))
    shape = 0.0
    if weights.max() > weights.size / 1000:  # the tail's shape matters only if single weights move the sum
        shape = float(array_stats.pareto_khat(weights.reshape(1, -1), r_eff=1, tail="right"))
        # Such a tail hides about as much mass again as its largest weights hold.
        error = math.hypot(error, np.sort(weights, axis=None)[-10:].sum() / weights.size)
    estimate = Estimate(value, error, diagnostics={"draws": weights.size, "ess": effective})
    if not (shape < MAX_PARETO_K and effective >= MIN_EFFECTIVE):
        return estimate.doubted(
            f"A few importance weights dominate (Pareto k {shape:.2f}, effective size {effective:.0f}): "
            "the posterior is far from its Laplace fit. Use bridge sampling."
        )
    return estimate
