"""Bridge sampling that takes more draws until its error is small enough."""

import math
from collections.abc import Callable

from cogeval.core.progress import progress
from cogeval.core.seeds import derive_seed
from cogeval.evidence.bridge import bridge
from cogeval.evidence.modes import allow_for_missed
from cogeval.evidence.problem import Draws, Estimate, Posterior, Settings

FIRST_DRAWS = 4000
POINTS_PER_DRAW = 8  # a proposal point needs one density, where a draw needs many gradients
MAX_NUMBERS = 10**8  # in the draws, which bounds the memory
PATIENCE = 3  # rounds that an unreliable estimate gets to recover


def bridge_until_precise(
    posterior: Posterior, sample: Callable[..., Draws], settings: Settings, seed: int, *, warp: bool
) -> Estimate:
    """Sample with `sample`, which has the form of `Posterior.sample`, until the tolerance or the budget."""
    budget = min(settings.max_draws, MAX_NUMBERS // posterior.dimension)
    more = math.ceil(min(FIRST_DRAWS, budget) / settings.chains)
    draws, doubts = None, 0
    felt = 1 if warp else 1 / (1 + POINTS_PER_DRAW)  # the proposal points cover the rest of a minor mode
    with progress(label="Posterior draws") as bar:
        while True:
            step = derive_seed(seed, 0 if draws is None else draws.points.shape[1])
            new = sample(more, chains=settings.chains, seed=step)
            modes = posterior.modes()
            draws = new if draws is None else draws.extended(new)
            estimate = bridge(
                draws,
                posterior.log_density,
                warp=warp,
                points_per_draw=POINTS_PER_DRAW,
                seed=step,
                modes=modes,
            )
            estimate = allow_for_missed(estimate, modes, draws.points, felt=felt)
            bar.update(new.points[..., 0].size)
            doubts += bool(estimate.reasons)
            chains, length, _ = draws.points.shape
            # Aim past the tolerance, so that stopping seldom hinges on a lucky estimate of the error.
            growth = 3 if estimate.reasons else min(6, 1.3 * (estimate.error / settings.tolerance) ** 2)
            more = min(math.ceil(length * max(growth - 1, 0.5)), budget // chains - length)
            precise = not estimate.reasons and estimate.error <= settings.tolerance
            if precise or more < 1 or (estimate.reasons and doubts >= PATIENCE):
                return estimate


def nuts_bridge(posterior: Posterior, settings: Settings, seed: int) -> Estimate:
    return bridge_until_precise(posterior, posterior.sample, settings, seed, warp=False)


def nuts_warp3(posterior: Posterior, settings: Settings, seed: int) -> Estimate:
    return bridge_until_precise(posterior, posterior.sample, settings, seed, warp=True)
