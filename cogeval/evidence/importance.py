"""Importance sampling from a Laplace fit with heavy tails: an estimate that uses no Markov chain."""

import math

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

from cogeval.evidence.problem import Estimate, NotApplicableError, Posterior, Settings
from cogeval.evidence.proposal import SCRAMBLES, Ellipse, Proposal

MAX_PARETO_K = 0.7
MIN_EFFECTIVE = 400


def laplace_importance(posterior: Posterior, settings: Settings, seed: int) -> Estimate:
    modes = posterior.modes()
    if not modes:
        raise NotApplicableError("No smooth mode was found for a Laplace fit.")
    # Every mode keeps a share, in case its mass was underestimated.
    shares = 0.9 * special.softmax([mode.log_mass for mode in modes]) + 0.1 / len(modes)
    ellipses = tuple(Ellipse.of(mode.point, mode.factor) for mode in modes)
    near = Proposal(ellipses, shares, df=3.0 + posterior.dimension / 2)
    proposal = near.with_wider(near.components, 0.25)
    rng = np.random.default_rng(seed)
    size = 2048
    while True:
        batches = (proposal.scramble(size, rng) for _ in range(SCRAMBLES))
        estimate = _summarise(np.stack([posterior.log_density(x) - proposal.log_density(x) for x in batches]))
        size *= 4
        if (estimate.error <= settings.tolerance and not estimate.reasons) or size > settings.max_draws / 2:
            return estimate


def _summarise(log_weights: np.ndarray) -> Estimate:
    value = float(special.logsumexp(log_weights)) - math.log(log_weights.size)
    weights = np.exp(log_weights - value)
    error = float(weights.mean(axis=1).std(ddof=1)) / math.sqrt(len(weights))
    effective = weights.size / float(np.mean(weights**2))
    estimate = Estimate(value, error, diagnostics={"draws": weights.size, "ess": effective})
    shape = 0.0
    if weights.max() > weights.size / 1000:  # the tail's shape matters only if single weights move the sum
        shape = float(array_stats.pareto_khat(weights.reshape(1, -1), r_eff=1, tail="right"))
    if not (shape < MAX_PARETO_K and effective >= MIN_EFFECTIVE):
        return estimate.doubted(
            f"A few importance weights dominate (Pareto k {shape:.2f}, effective size {effective:.0f}): "
            "the posterior is far from its Laplace fit. Use bridge sampling."
        )
    return estimate
