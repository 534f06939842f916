"""The estimate from independent tempered runs, its error, and the reasons to doubt it.

Every step of tempering adds to a run's variance. So the posterior is split at a cap on its ratio to a mixture
fitted beforehand. Importance sampling measures the mass under the cap, where its weights are bounded, and the
tempered run measures the rest. Their sum is unbiased however poor the mixture is.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from cogeval.evidence.moves import BATCH, Particles, draw
from cogeval.evidence.problem import Estimate, Standardised
from cogeval.evidence.scouts import STRAY, Survey
from cogeval.evidence.tempering import Schedule, follow

RUNS = 16
MAX_SPREAD = 1.0  # SD of the runs' logs; beyond it their mean rests on runs too rare to be seen
MAX_MISMATCH = 5.0  # standard errors
ROUGH = 2.5  # the SD, and the mismatch in logs, up to which the runs still serve to find mass
MAX_ERROR = 0.1
MAX_MEMORY = 0.95
REMEDY = "Raise max_draws, or use bridge sampling."


@dataclass(frozen=True)
class Measurement:
    estimate: Estimate
    variances: np.ndarray  # the parts of its squared error from tempering and from importance sampling
    strays: Particles  # points at which the mixture was far too thin


def measure(
    model: Standardised, schedule: Schedule, survey: Survey, size: int, draws: int, rng: np.random.Generator
) -> Measurement:
    """From RUNS runs, each of `size` particles and `draws` points from the survey's mixture."""
    groups = np.array_split(np.arange(RUNS), min(RUNS, math.ceil(RUNS * size / BATCH)))
    batches = [follow(model, schedule, len(group), size, rng) for group in groups]
    logs = np.concatenate([logs for logs, _ in batches])
    found = Particles.joined([final for _, final in batches])
    centre = float(np.median(logs))
    level = max(survey.level(), centre)
    cap = math.log(draws) / 2  # a weight so capped cannot dominate its run (Ionides, 2008)

    def at_home(some: Particles) -> np.ndarray:
        """A log weight that leaves out what only scouts found, so that the two measures can be compared."""
        return -np.maximum(some.log_ratios(schedule.kernels[-1].mixture, centre) - STRAY, 0)

    ratios = found.log_ratios(survey.mixture, level)
    over = np.exp(logs - level) * -np.expm1(-np.maximum(ratios - cap, 0)).reshape(RUNS, size).mean(axis=1)
    by_tempering = logs - level + _log_means(at_home(found).reshape(RUNS, size))
    strays = [found[ratios > STRAY]]

    everywhere, home = np.empty((2, RUNS * draws))
    for start in range(0, RUNS * draws, BATCH):
        rows = slice(start, start + BATCH)
        points = draw(survey.mixture, len(home[rows]), rng)
        drawn = Particles(points, model.log_likelihood(points))
        everywhere[rows] = drawn.log_ratios(survey.mixture, level)
        home[rows] = everywhere[rows] + at_home(drawn)
        strays.append(drawn[everywhere[rows] > cap])
    by_importance = _log_means(home.reshape(RUNS, draws))
    weights = np.exp(np.minimum(everywhere, 100)).reshape(RUNS, draws)
    under = np.minimum(weights, math.exp(cap)).mean(axis=1)

    total = max(float(np.mean(under + over)), 1e-300)
    # Mass over the cap that importance sampling met and tempering did not.
    unseen = max(float(weights.mean()) - total, 0) / total
    variances = np.array([_variance(over / total), _variance(under / total) + unseen**2])
    diagnostics = {"draws": RUNS * size, "stages": len(schedule.kernels)}
    estimate = Estimate(level + math.log(total), math.sqrt(variances.sum()), diagnostics=diagnostics)
    doubts = _doubts(schedule, estimate.error, by_tempering, by_importance, over.mean() / total)
    return Measurement(estimate.doubted(*doubts), variances, Particles.joined(strays))


def _log_means(logs: np.ndarray) -> np.ndarray:
    return special.logsumexp(logs, axis=-1) - math.log(logs.shape[-1])


def _variance(runs: np.ndarray) -> float:
    """Of their mean. An error from so few gives a t, whose variance is df / (df - 2)."""
    return float(runs.var(ddof=1)) / RUNS * (RUNS - 1) / (RUNS - 3)


def _doubts(
    schedule: Schedule, error: float, by_tempering: np.ndarray, by_importance: np.ndarray, share: float
) -> list[str]:
    """From each run's two measures of the log mass that the pilot found, and tempering's `share`."""
    if schedule.memory > MAX_MEMORY:
        return ["The particles no longer move: the posterior is a thin, curved ridge. Use bridge sampling."]
    if not error <= MAX_ERROR:
        return [f"Much of the posterior lies where few particles went. {REMEDY}"]
    spread = float(by_tempering.std(ddof=1))
    gap = float(abs(_log_means(by_tempering) - _log_means(by_importance)))
    if spread <= ROUGH and gap <= ROUGH and share * math.exp(gap + spread) <= error:
        return []  # tempering's part would not matter even if it were that far off
    if not spread <= MAX_SPREAD:
        return [f"The tempered runs differ too much for their mean to be trusted (SD {spread:.1f}). {REMEDY}"]
    noise = sum(_variance(np.exp(logs - _log_means(logs))) for logs in (by_tempering, by_importance))
    if not gap <= MAX_MISMATCH * math.sqrt(noise):
        return [f"Tempering and importance sampling differ by {gap:.2g}: the particles mix badly. {REMEDY}"]
    return []
