"""Bridge sampling that takes more draws until its error is small enough."""

import math
from collections.abc import Sequence

from cogeval.core.seeds import derive_seed
from cogeval.evidence.bridge import bridge
from cogeval.evidence.diagnostics import MAX_DIVERGENT
from cogeval.evidence.modes import missed
from cogeval.evidence.problem import Chains, Draws, Estimate, LogDensity, Mode, Settings
from cogeval.evidence.proposal import SOBOL_LIMIT
from cogeval.run.pace import Rounds

FIRST_DRAWS = 4000
# A proposal point needs one density where a draw needs many gradients, so a hard problem gets more points.
FIRST_POINTS_PER_DRAW, LATER_POINTS_PER_DRAW = 8, 32
MAX_NUMBERS = 3 * 10**7  # in the draws, and ten times as many in the points, which bounds the memory
PATIENCE = 3  # rounds that an unreliable estimate gets to recover
SHORTER_STEPS = 2  # the time of a round with them, over that of the one before


def first_draws(sampler: Chains, dimension: int, settings: Settings, seed: int) -> Draws:
    count = min(FIRST_DRAWS, _budget(settings, dimension))
    return sampler.sample(math.ceil(count / settings.chains), chains=settings.chains, seed=seed)


def bridge_until_precise(
    log_density: LogDensity,
    sampler: Chains,
    draws: Draws,
    modes: Sequence[Mode],
    settings: Settings,
    seed: int,
    *,
    warp: bool,
    rounds: Rounds,
) -> Estimate:
    """Add to the sampler's first draws until the tolerance, the budget or the time limit, or until more
    cannot help. `rounds` began before those draws.
    """
    dimension = draws.points.shape[2]
    # Sobol points gain more than their number, so there are twice as many of them.
    per_draw = first = FIRST_POINTS_PER_DRAW * (2.0 if dimension <= SOBOL_LIMIT else 1.0)
    doubts, asked = 0, draws.points.shape[1]  # within a basin, fewer draws may come than are asked for
    restarted, added = False, asked
    while True:
        chains = len(draws.points)
        step = derive_seed(seed, asked, per_draw)
        estimate = bridge(draws, log_density, warp=warp, points_per_draw=per_draw, seed=step, modes=modes)
        budget = _budget(settings, dimension) // chains
        rounds.reached(estimate.error, settings.tolerance, (budget - asked) / added)
        if modes and (elsewhere := missed(modes[0], draws.points, estimate.value)):
            if restarted:
                return estimate.doubted(*elsewhere)
            sampler.start_in(modes[0])  # the draws were a user's, or began far from it
            draws, restarted = first_draws(sampler, dimension, settings, step), True
            per_draw, asked, added = first, draws.points.shape[1], draws.points.shape[1]
            continue
        if not estimate.reasons and estimate.error <= settings.tolerance:
            return estimate
        floor = estimate.diagnostics["floor"]
        if floor > min(settings.tolerance / 2, 4 * MAX_DIVERGENT) and sampler.shorten_steps():
            if not rounds.time_for(SHORTER_STEPS):
                return estimate
            seed = derive_seed(seed, "shorter steps")
            draws = first_draws(sampler, dimension, settings, seed)
            per_draw, asked, added = first, draws.points.shape[1], draws.points.shape[1]
            continue
        doubts += bool(estimate.reasons)
        target = max(settings.tolerance, 1.5 * floor)
        hopeless = doubts >= PATIENCE or floor > 8 * MAX_DIVERGENT
        if hopeless if estimate.reasons else estimate.error <= target:
            return estimate
        # Aim past the target, so that stopping seldom hinges on a lucky estimate of the error.
        growth = 3 if estimate.reasons else min(12, 1.25 * (estimate.error / target) ** 2)
        # The allowance for a neck falls with draws alone, so points cannot stand in for them there.
        if per_draw == first and not (estimate.reasons or draws.rough):
            growth /= math.sqrt(LATER_POINTS_PER_DRAW / first)
        more = min(math.ceil(asked * max(growth - 1, 0.25)), budget - asked)
        denser = 1.0 if estimate.reasons else _later_points(draws) / per_draw
        # A round's time goes to its new draws, and to the points for all of them.
        while more > 0 and not rounds.time_for(max(more / added, denser * (1 + more / asked))):
            more = more * 2 // 3 if more > asked / 2 else 0
        if more < 1:
            return estimate
        draws = draws.extended(sampler.sample(more, chains=settings.chains, seed=step))
        asked, added = asked + more, more
        if not estimate.reasons:
            per_draw = _later_points(draws)


def _later_points(draws: Draws) -> float:
    return min(LATER_POINTS_PER_DRAW / (1 + draws.rough), 10 * MAX_NUMBERS / draws.points.size)


def _budget(settings: Settings, dimension: int) -> int:
    return min(settings.max_draws, MAX_NUMBERS // dimension)
