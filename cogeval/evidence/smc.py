"""Tempered sequential Monte Carlo (Del Moral et al., 2006), with an error from independent runs.

A pilot chooses the temperatures and the moves (tempering.py), and a mixture is fitted to the posterior that
it and the scouts found (scouts.py). With all that fixed, each run is unbiased (runs.py).
"""

import math
from dataclasses import replace

import numpy as np

from cogeval.evidence.problem import Doubt, Estimate, NotApplicableError, Settings, Standardised
from cogeval.evidence.runs import RUNS, measure
from cogeval.evidence.scouts import Survey, scout
from cogeval.evidence.tempering import TemperingError, pilot, survivors
from cogeval.run.pace import Rounds

MAX_DIMENSION = 60
EVALUATIONS_A_DRAW = 30  # the budget, in units of `max_draws`
PILOT_SIZE = 2048
PILOT_SHARE = 0.4  # of the budget; the first round of runs costs twice what the pilot does
MIN_BUDGET = 500_000
RUN_SIZE = 256
MAX_SIZES = (2**14, 2**20)  # what memory allows a run, of particles and of importance draws
MAX_SCORE = 37.0  # beyond it the normal's tail underflows, and so a prior's quantiles are wrong
MAX_GROWTH = 8  # from one round to the next, as the error that asks for more is itself uncertain


class _Counted:
    """The likelihood with a count of its evaluations, and zero wherever it cannot be computed."""

    def __init__(self, model: Standardised) -> None:
        self.model, self.spent = model, 0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        self.spent += len(points)
        values = self.model.log_likelihood(points)
        sound = np.isfinite(values) & (np.abs(points).max(axis=1) < MAX_SCORE)
        return np.where(sound, np.maximum(values, -1e305), -np.inf)  # so differences are finite


def smc(model: Standardised, settings: Settings, seed: int, *, timed: bool = False) -> Estimate:
    """The log of the likelihood's mean over the prior. It is NaN if tempering never reaches the posterior.

    Only if `timed` does a time limit stop it: a prior's mass must be the same whenever it is computed.
    """
    if model.dimension > MAX_DIMENSION:
        raise NotApplicableError(
            f"Sequential Monte Carlo is for up to {MAX_DIMENSION} parameters; this model has "
            f"{model.dimension}. Use bridge sampling."
        )
    if model.dimension == 0:
        exact = Estimate(float(model.log_likelihood(np.empty((1, 0)))[0]))
        if not math.isfinite(exact.value):
            return exact.doubted(Doubt.IMPOSSIBLE)
        return exact
    try:
        return _in_rounds(model, settings, np.random.default_rng(seed), timed)
    except TemperingError as error:
        return Estimate(math.nan, math.nan, (str(error),))


def particles(model: Standardised, seed: int, size: int = 512) -> np.ndarray:
    """Rough draws from the posterior (size x dimension), or none if tempering does not get there."""
    if model.dimension == 0:
        return np.empty((size, 0))
    safe = replace(model, log_likelihood=_Counted(model))
    try:
        return pilot(safe, size, MIN_BUDGET, np.random.default_rng(seed))[1].points
    except TemperingError:
        return np.empty((0, model.dimension))


def _in_rounds(model: Standardised, settings: Settings, rng: np.random.Generator, timed: bool) -> Estimate:
    """Ever larger runs, each round with a mixture fitted to all that was found before it."""
    counted = _Counted(model)
    model = replace(model, log_likelihood=counted)
    budget = max(EVALUATIONS_A_DRAW * settings.max_draws, MIN_BUDGET)
    schedule, draws = pilot(model, PILOT_SIZE, PILOT_SHARE * budget, rng)
    survey = Survey(draws, schedule.kernels[-1])
    seen = scout(model, survivors(model, PILOT_SIZE, rng)[1], survey.mixture, rng)
    # A run's particles, and its importance draws: more of those where tempering is costly anyway.
    sizes = RUN_SIZE * np.array([1, max(8, schedule.cost // 6)])
    rounds = Rounds(timed)
    while True:
        before = counted.spent
        survey = survey.including(seen, model, rng)
        refitting = counted.spent - before
        found = measure(model, schedule, survey, int(sizes[0]), int(sizes[1]), rng)
        estimate, seen = found.estimate, found.strays
        estimate = replace(estimate, diagnostics={**estimate.diagnostics, "evaluations": counted.spent})
        last = counted.spent - before
        rounds.reached(estimate.error, settings.tolerance, (budget - counted.spent) / last)
        if np.abs(survey.draws.points).max() > MAX_SCORE - 1:
            return estimate.doubted("The posterior is too far out in the prior's tail. Use bridge sampling.")
        if estimate.error <= settings.tolerance and not estimate.reasons:
            return estimate
        # Each part grows until it has a third of the variance allowed; doubts call for more particles.
        least = [4 if estimate.reasons else 1, 1]
        growth = np.clip(3 * found.variances / settings.tolerance**2, least, MAX_GROWTH)
        costs = RUNS * sizes * [schedule.cost, 1]
        growth *= min(1, (budget - counted.spent - refitting) / (growth @ costs))
        if growth @ costs < 0.9 * costs.sum():
            return estimate
        while not rounds.time_for((growth @ costs + refitting) / (costs.sum() + refitting)):
            growth *= 0.7
            if growth @ costs < 1.5 * costs.sum():  # a round replaces the last, so it must be larger
                return estimate
        sizes = np.clip(sizes * growth, RUN_SIZE, MAX_SIZES).astype(int)
