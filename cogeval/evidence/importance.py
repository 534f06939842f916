"""Importance sampling from heavy-tailed fits at the modes: an estimate that uses no Markov chain.

Where those fit badly, the proposal is adapted by tempered steps of weighted EM (Cappé et al., 2008).
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from cogeval.evidence.fitting import refitted
from cogeval.evidence.modes import NEGLIGIBLE, mixture_of, notable, unfinished
from cogeval.evidence.problem import Estimate, LogDensity, Mode, NotApplicableError, Posterior, Settings
from cogeval.evidence.proposal import SCRAMBLES, Ellipse, Proposal, effective_count, normalised

MAX_PARETO_K = 0.7
MIN_EFFECTIVE = 400
EFFICIENT = 0.4  # effective share of the points at which adapting gains no more than it costs
DEFENSIVE = 0.15  # share of an adapted proposal that stays as it was
MAX_COMPONENTS = 64
MAX_ADAPTED = 40  # parameters; in more, weighted moments are too noisy
MAX_STEPS = 30
ROUGH = 0.05  # a tolerance for which a smaller first sample will do


def adaptive_importance(posterior: Posterior, settings: Settings, seed: int) -> Estimate:
    modes, rng = posterior.modes(), np.random.default_rng(seed)
    # The prior's share bounds the weights, so there a small sample shows its own error.
    usual = 512 if settings.tolerance >= ROUGH else 2048
    first = 64 << posterior.dimension.bit_length() if posterior.normal_prior else usual
    proposal = first_proposal(posterior)
    estimate = importance_sampling(posterior.log_density, proposal, settings, rng, first=first, adapt=True)
    if posterior.normal_prior:
        return estimate.doubted(*unfinished(modes))
    # Resampled points stand for draws, to see whether the posterior reaches past what doubles can hold.
    wide = mixture_of(notable(modes), df=1.0)
    draws = resampled(posterior.log_density, wide.with_wider(wide.components, 0.5), 2 * first, 4096, rng)
    return estimate.doubted(*unfinished(modes), *posterior.rounding(draws))


def first_proposal(posterior: Posterior) -> Proposal:
    modes, size = notable(posterior.modes(), NEGLIGIBLE), posterior.dimension
    if not posterior.normal_prior:
        if not modes:
            raise NotApplicableError("No mode was found for a Laplace fit.")
        return around(modes)
    prior, df = Ellipse.of(np.zeros(size), np.eye(size)), 6.0 + size
    if not modes:
        return Proposal((prior,), np.ones(1), df)
    # Shares in eighths give each component a balanced set of Sobol points.
    near, wider = mixture_of(modes, df), 1.1 + 1.3 / math.sqrt(size)
    parts = [*(part.scaled(x) for x in (1.1, wider) for part in near.components), prior]
    shares = 0.9 * near.weights + 0.1 / len(modes)
    return Proposal(tuple(parts), np.r_[5 * shares, 2 * shares, 1] / 8, df)


def around(modes: Sequence[Mode]) -> Proposal:
    """Every mode keeps a share, in case its mass was underestimated."""
    near = mixture_of(modes, df=3.0 + len(modes[0].point) / 2)
    near = replace(near, weights=0.9 * near.weights + 0.1 / len(modes))
    return near.with_wider(near.components, 0.25)


def importance_sampling(
    log_density: LogDensity,
    proposal: Proposal,
    settings: Settings,
    rng: np.random.Generator,
    *,
    first: int,
    adapt: bool = False,
) -> Estimate:
    """With `first` points in each scramble, and more until the tolerance or the budget."""
    size = first
    while True:
        calls = np.array_split(np.arange(SCRAMBLES), min(SCRAMBLES, 1 + size // 512))
        batches = (np.concatenate([proposal.scramble(size, rng) for _ in call]) for call in calls)
        log_weights = np.concatenate([log_density(x) - proposal.log_density(x) for x in batches])
        estimate = _summarise(log_weights.reshape(SCRAMBLES, size))
        precise = estimate.error <= settings.tolerance and not estimate.reasons
        if precise or 8 * size > settings.max_draws:
            return estimate
        if adapt and estimate.diagnostics["ess"] < EFFICIENT / 2 * log_weights.size:
            proposal, adapt = adapted(log_density, proposal, rng)[0], False
        else:
            size *= 2 if estimate.error < 1.3 * settings.tolerance and not estimate.reasons else 4


def adapted(log_density: LogDensity, start: Proposal, rng: np.random.Generator) -> tuple[Proposal, float]:
    """The most efficient proposal that EM reaches from `start`, and the effective share of its points."""
    dimension, core = start.dimension, _split(start, rng)
    size = 2 ** min(14, math.ceil(math.log2(24 * (dimension + 2) * (len(core.components) + dimension))))
    proposal, best, stale = start, (start, 0.0), 0.0
    for _ in range(MAX_STEPS):
        points = proposal.scramble(size, rng)
        log_weights = log_density(points) - proposal.log_density(points)
        share, power = effective_count(log_weights) / size, 1.0
        while effective_count(power * log_weights) < np.isfinite(log_weights).sum() / 10:
            power *= 0.7
        stale = 0 if share > 1.05 * best[1] else stale + (1 if power == 1 else 0.25)
        best = max(best, (proposal, share), key=lambda pair: pair[1])
        too_large = dimension > MAX_ADAPTED or len(core.components) > MAX_COMPONENTS
        if not 0 < share < EFFICIENT + 0.2 * (proposal is not start) or stale >= 3 or too_large:
            break
        weights = normalised(power * log_weights) * effective_count(power * log_weights)
        # A component that few points belong to keeps its shape.
        anchors = [dimension * part.root @ part.root.T / 2 for part in core.components]
        for _ in range(3):
            core = refitted(core, points, weights, anchors)
        proposal = core.mixed(start.components, DEFENSIVE * start.weights)
    return best


def resampled(
    log_density: LogDensity, proposal: Proposal, size: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` rough draws from the density, out of at least `size` points."""
    points = proposal.scramble(2 ** math.ceil(math.log2(size)), rng)
    log_weights = np.maximum(log_density(points) - proposal.log_density(points), -1e300)
    return rng.choice(points, count, p=normalised(log_weights))


def _split(proposal: Proposal, rng: np.random.Generator) -> Proposal:
    """Heavy components as several that lie apart, so that EM can follow skew and bends."""
    counts = np.maximum(1, np.round(5 * proposal.weights)).astype(int)
    parts = [
        Ellipse.of(part.place(0.5 * rng.standard_normal((1, proposal.dimension)))[0], part.root)
        if count > 1
        else part
        for part, count in zip(proposal.components, counts, strict=True)
        for _ in range(count)
    ]
    return Proposal(tuple(parts), np.repeat(proposal.weights / counts, counts), proposal.df)


def _summarise(log_weights: np.ndarray) -> Estimate:
    value = float(special.logsumexp(log_weights)) - math.log(log_weights.size)
    if not math.isfinite(value):
        return Estimate(value, math.nan, ("No importance draw has any density.",), {"ess": 0.0})
    weights = np.exp(log_weights - value)
    error = float(weights.mean(axis=1).std(ddof=1)) / math.sqrt(len(weights))
    effective = weights.size / float(np.mean(weights**2))
    shape = 0.0
    if weights.max() > max(20, weights.size / 1000):  # the tail matters only if single weights move the sum
        from arviz_stats.base import array_stats

        shape = float(array_stats.pareto_khat(weights.reshape(1, -1), r_eff=1, tail="right"))
    if shape > 0.5:  # a tail without a variance hides about as much mass again as its largest weights hold
        error = math.hypot(error, np.sort(weights, axis=None)[-10:].sum() / weights.size)
    estimate = Estimate(value, error, diagnostics={"draws": weights.size, "ess": effective})
    if not (shape < MAX_PARETO_K and effective >= MIN_EFFECTIVE):
        return estimate.doubted(
            f"A few importance weights dominate (Pareto k {shape:.2f}, effective size {effective:.0f}): "
            "the posterior is far from any proposal that was fitted. Reparameterise, or use another method."
        )
    return estimate
