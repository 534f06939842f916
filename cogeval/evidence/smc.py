"""Tempered sequential Monte Carlo (Del Moral et al., 2006), with an error from independent runs.

A run's estimate is noisy, as every step adds to its variance. So the posterior is split at a cap on its ratio
to a mixture fitted beforehand. Importance sampling measures the mass under the cap, where its weights are
bounded, and the run measures the rest, such as a mode that the mixture lacks. Their sum is unbiased.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from cogeval.evidence.clusters import COUNTS, defended, fit_clusters
from cogeval.evidence.moves import Chains, draw, log_prior
from cogeval.evidence.problem import Estimate, NotApplicableError, Settings, Standardised
from cogeval.evidence.proposal import Proposal
from cogeval.evidence.tempering import Particles, Schedule, TemperingError, follow, pilot, resample

MAX_DIMENSION = 60
RUNS = 16
PILOT_SIZE = 2048
RUN_SIZE = 256
EVALUATIONS_A_DRAW = 30  # the budget, in units of `max_draws`
MAX_SPREAD = (
    1.0  # standard deviation of the runs' logs; beyond it their mean rests on runs too rare to be seen
)
MAX_MISMATCH = 5.0  # standard errors
MAX_MEMORY = 0.95


class _Counted:
    """The likelihood with a count of its evaluations, and with zero for what cannot be computed."""

    def __init__(self, model: Standardised) -> None:
        self.model, self.spent = model, 0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        self.spent += len(points)
        values = self.model.log_likelihood(points)
        return np.where(np.isfinite(values), values, -np.inf)


def smc(model: Standardised, settings: Settings, seed: int) -> Estimate:
    """The log of the likelihood's mean over the prior."""
    if model.dimension > MAX_DIMENSION:
        raise NotApplicableError(
            f"Sequential Monte Carlo is too slow above {MAX_DIMENSION} parameters; this model has "
            f"{model.dimension}. Use bridge sampling."
        )
    if model.dimension == 0:
        value = float(model.log_likelihood(np.empty((1, 0)))[0])
        return Estimate(
            value, 0.0, () if math.isfinite(value) else ("The model gives the data no probability.",)
        )
    try:
        return _in_rounds(model, settings, np.random.default_rng(seed))
    except TemperingError as error:
        return Estimate(math.nan, math.nan, (str(error),))


def particles(model: Standardised, seed: int, size: int = 512) -> np.ndarray:
    """Rough draws from the posterior (size x dimension), or none if tempering does not get there."""
    if model.dimension == 0:
        return np.empty((size, 0))
    safe = replace(model, log_likelihood=_Counted(model))
    try:
        budget = EVALUATIONS_A_DRAW * Settings().max_draws
        return pilot(safe, size, budget, np.random.default_rng(seed))[1].points
    except TemperingError:
        return np.empty((0, model.dimension))


def _in_rounds(model: Standardised, settings: Settings, rng: np.random.Generator) -> Estimate:
    """Ever larger runs, each round with a mixture fitted to what the last one found."""
    counted = _Counted(model)
    model, budget = replace(model, log_likelihood=counted), EVALUATIONS_A_DRAW * settings.max_draws
    schedule, found = pilot(model, PILOT_SIZE, max(budget, 3e5), rng)
    found = _multiplied(model, schedule, found, rng)
    size = RUN_SIZE
    while True:
        before = counted.spent
        mixture = defended(fit_clusters(found.points, log_prior(found.points) + found.values, COUNTS, rng))
        estimate, found = _round(model, schedule, mixture, size, rng)
        estimate = replace(estimate, diagnostics={**estimate.diagnostics, "evaluations": counted.spent})
        wanted = 4 if estimate.reasons else max(2, 1.5 * (estimate.error / settings.tolerance) ** 2)
        affordable = (budget - counted.spent) / (counted.spent - before)
        if (estimate.error <= settings.tolerance and not estimate.reasons) or affordable < 1.2:
            return estimate
        size = int(size * min(wanted, affordable, 16))


def _multiplied(
    model: Standardised, schedule: Schedule, found: Particles, rng: np.random.Generator
) -> Particles:
    """Four times as many, by moving on; each particle's descendants stay beside it."""
    kernel = schedule.kernels[-1]
    points, values = np.repeat(found.points, 4, axis=0), np.repeat(found.values, 4)
    chains = Chains(points, values, model.log_likelihood, 1.0, kernel.mixture)
    for _ in range(2 * kernel.moves + 1):
        chains.move(kernel.odds, rng)
    return Particles(chains.points, chains.values)


def _round(
    model: Standardised, schedule: Schedule, mixture: Proposal, size: int, rng: np.random.Generator
) -> tuple[Estimate, Particles]:
    logs, found = follow(model, schedule, RUNS, size, rng)
    level = float(special.logsumexp(logs - logs.max()) - math.log(RUNS) + logs.max())
    plain = np.exp(logs - level)

    def log_ratios(points: np.ndarray, values: np.ndarray) -> np.ndarray:
        return (values - level) + log_prior(points) - mixture.log_density(points)

    draws = size * max(8, schedule.cost // 6)
    cap = math.log(draws) / 2
    under = np.empty(RUNS)
    for run in range(RUNS):
        points = draw(mixture, draws, rng)
        under[run] = np.exp(np.minimum(log_ratios(points, model.log_likelihood(points)), cap)).mean()
    excess = np.maximum(log_ratios(found.points, found.values) - cap, 0).reshape(RUNS, size)
    over = plain * -np.expm1(-excess).mean(axis=1)
    totals = under + over

    diagnostics = {
        "draws": RUNS * size,
        "stages": len(schedule.betas),
        "cost": schedule.cost,
        "spread": float(logs.std(ddof=1)),
        "over": over.mean() / totals.mean(),
        "plain": -math.log(totals.mean()),
        "memory": schedule.memory,
        "K": len(mixture.weights),
    }
    estimate = Estimate(level + math.log(totals.mean()), _error(totals), diagnostics=diagnostics)
    chosen = resample(np.repeat(logs, size), RUNS * size, rng)
    return estimate.doubted(*_doubts(schedule, logs, plain, totals)), Particles(
        found.points[chosen], found.values[chosen]
    )


def _error(estimates: np.ndarray) -> float:
    """Of the log of their mean. An error from so few gives a t, whose variance is df / (df - 2)."""
    df = len(estimates) - 1
    return float(math.sqrt(estimates.var(ddof=1) / len(estimates) * df / (df - 2)) / estimates.mean())


def _doubts(schedule: Schedule, logs: np.ndarray, plain: np.ndarray, totals: np.ndarray) -> list[str]:
    remedy = "Raise max_draws, or use bridge sampling."
    if schedule.memory > MAX_MEMORY:
        return ["The particles no longer move: the posterior is a thin, curved ridge. Use bridge sampling."]
    if (spread := logs.std(ddof=1)) > MAX_SPREAD:
        return [f"The tempered runs differ too much for their mean to be trusted (SD {spread:.1f}). {remedy}"]
    gap = abs(math.log(totals.mean()))
    if gap > MAX_MISMATCH * math.hypot(_error(plain), _error(totals)):
        return [f"Tempering and importance sampling differ by {gap:.2g}: the particles mix badly. {remedy}"]
    return []
