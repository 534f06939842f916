"""Bridge sampling that takes more draws until its error is small enough."""

import math
from collections.abc import Callable

from cogeval.core.progress import progress
from cogeval.core.seeds import derive_seed
from cogeval.evidence.bridge import bridge
from cogeval.evidence.modes import allow_for_missed
from cogeval.evidence.problem import Draws, Estimate, Posterior, Settings
from cogeval.evidence.proposal import SOBOL_LIMIT

FIRST_DRAWS = 4000
# A proposal point needs one density where a draw needs many gradients, so a hard problem gets more points.
FIRST_POINTS_PER_DRAW, LATER_POINTS_PER_DRAW = 8, 32
MAX_NUMBERS = 3 * 10**7  # in the draws, and ten times as many in the points, which bounds the memory
PATIENCE = 3  # rounds that an unreliable estimate gets to recover


def bridge_until_precise(
    posterior: Posterior, sample: Callable[..., Draws], settings: Settings, seed: int, *, warp: bool
) -> Estimate:
    """Sample with `sample`, which has the form of `Posterior.sample`, until the tolerance or the budget."""
    budget = min(settings.max_draws, MAX_NUMBERS // posterior.dimension)
    draws = sample(math.ceil(min(FIRST_DRAWS, budget) / settings.chains), chains=settings.chains, seed=seed)
    # Sobol points gain more than their number, so there are twice as many of them.
    per_draw = first = FIRST_POINTS_PER_DRAW * (2.0 if posterior.dimension <= SOBOL_LIMIT else 1.0)
    modes, doubts = posterior.modes(), 0
    with progress(label="Posterior draws") as bar:
        while True:
            chains, length, _ = draws.points.shape
            step = derive_seed(seed, length, per_draw)
            estimate = bridge(
                draws, posterior.log_density, warp=warp, points_per_draw=per_draw, seed=step, modes=modes
            )
            # The proposal points cover a minor mode, but for the draws' share in the estimate.
            estimate = allow_for_missed(estimate, modes, draws.points, felt=1 if warp else 1 / (1 + per_draw))
            bar.update(chains * length - bar.n)
            doubts += bool(estimate.reasons)
            if doubts >= PATIENCE if estimate.reasons else estimate.error <= settings.tolerance:
                return estimate
            # Aim past the tolerance, so that stopping seldom hinges on a lucky estimate of the error.
            growth = 3 if estimate.reasons else min(12, 1.25 * (estimate.error / settings.tolerance) ** 2)
            if per_draw == first and not estimate.reasons:
                growth /= math.sqrt(LATER_POINTS_PER_DRAW / first)
            more = min(math.ceil(length * max(growth - 1, 0.25)), budget // chains - length)
            if more < 1:
                return estimate
            draws = draws.extended(sample(more, chains=settings.chains, seed=step))
            if not estimate.reasons:
                per_draw = min(LATER_POINTS_PER_DRAW, 10 * MAX_NUMBERS / draws.points.size)


def nuts_bridge(posterior: Posterior, settings: Settings, seed: int) -> Estimate:
    return bridge_until_precise(posterior, posterior.sample, settings, seed, warp=False)


def nuts_warp3(posterior: Posterior, settings: Settings, seed: int) -> Estimate:
    return bridge_until_precise(posterior, posterior.sample, settings, seed, warp=True)
