"""Carry particles from prior to posterior: a pilot that chooses the schedule, and runs that follow it.

Powers of the likelihood alone fail on a regression with an unknown noise level: at some power the mass jumps
from "all is noise" to a narrow fit that no particle is near. So the likelihood is also capped near the
best values seen. No mass can hide above the cap, and raising it leads particles in, as in nested sampling.
"""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from cogeval.evidence.clusters import COUNTS, GUARDS, LEADER, fit_clusters
from cogeval.evidence.moves import STEPS, Chains, Kernel, Particles, Temperature, tune
from cogeval.evidence.problem import Standardised

STEP_ESS = 0.7  # the share of the particles that one step's weights leave effective
CAP = 0.97  # the cap's quantile among the better half of the particles
AHEAD = (1, 2, 3, 4, 6, 8, 11)  # stages
AHEAD_SHARE = 0.03  # each
MIN_STEP = 1e-250
MAX_OVERDRAW = 128  # prior draws a particle, where most have no likelihood
MIN_SURVIVORS = 50
MEMORY = 0.4  # the correlation with its start that a particle may keep after a stage's moves
MAX_MOVES = 25
PRIOR = Temperature(0.0, -math.inf)


class TemperingError(Exception):
    """The particles did not reach the posterior; the message has the cause and the remedy."""


@dataclass(frozen=True)
class Schedule:
    overdraw: int  # prior draws a particle
    temperatures: tuple[Temperature, ...]  # the last is the posterior's
    kernels: tuple[Kernel, ...]
    memory: float  # the largest correlation that a stage's moves left

    @property
    def cost(self) -> int:
        """Likelihood evaluations a particle."""
        return self.overdraw + sum(kernel.moves for kernel in self.kernels)


def pilot(
    model: Standardised, size: int, budget: float, rng: np.random.Generator
) -> tuple[Schedule, Particles]:
    """A run that adapts to its own particles, which biases its estimate; so it gives none."""
    overdraw, current = survivors(model, size, rng)
    temperatures: list[Temperature] = []
    kernels: list[Kernel] = []
    old, odds, worst, rung = PRIOR, np.full(len(STEPS), 1 / len(STEPS)), 0.0, 0
    while old.capped:
        budget -= size * (kernels[-1].moves if kernels else overdraw)
        if budget < 0:
            raise TemperingError(
                f"Tempering did not reach the posterior in {len(kernels)} steps: it is far from the prior. "
                "Raise max_draws, or use bridge sampling."
            )
        new = _next(old, current.values)
        _, current = _step(current, old, new, size, rng)
        # The shape changes slowly, so only numbers of components near the last are tried.
        mixture = fit_clusters(current, new, COUNTS[max(rung - 1, 0) : rung + 3], rng)
        rung = int(np.searchsorted(COUNTS, len(mixture.weights) - len(GUARDS)))
        chains = Chains(current, model.log_likelihood, new, mixture)
        kernel, memory = tune(chains, odds, MEMORY, MAX_MOVES, rng)
        current, odds, worst = chains.particles, kernel.odds, max(worst, memory)
        temperatures.append(new)
        kernels.append(kernel)
        old = new
    return Schedule(overdraw, tuple(temperatures), _looking_ahead(kernels), worst), current


def _looking_ahead(kernels: list[Kernel]) -> tuple[Kernel, ...]:
    """Each also proposes where the pilot went later, or the runs would lag on their way into a funnel."""
    leaders = [kernel.mixture.components[LEADER] for kernel in kernels]
    widened = []
    for stage, kernel in enumerate(kernels):
        ahead = tuple(leaders[stage + gap] for gap in AHEAD if stage + gap < len(kernels))
        weights = np.append(
            kernel.mixture.weights * (1 - AHEAD_SHARE * len(ahead)), [AHEAD_SHARE] * len(ahead)
        )
        mixture = replace(kernel.mixture, components=kernel.mixture.components + ahead, weights=weights)
        widened.append(replace(kernel, mixture=mixture))
    return tuple(widened)


def follow(
    model: Standardised, schedule: Schedule, runs: int, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, Particles]:
    """Independent runs: the logs of their unbiased estimates, and their particles one run after another."""
    logs = np.zeros(runs)
    each: Iterable[Particles] = (_from_prior(model, size * schedule.overdraw, rng) for _ in range(runs))
    steps = itertools.pairwise((PRIOR, *schedule.temperatures))
    for (old, new), kernel in zip(steps, schedule.kernels, strict=True):
        gains, resampled = zip(*(_step(run, old, new, size, rng) for run in each), strict=True)
        logs += gains
        # The runs move together, since a call of the likelihood has a fixed cost.
        chains = Chains(Particles.joined(list(resampled)), model.log_likelihood, new, kernel.mixture)
        for _ in range(kernel.moves):
            chains.move(kernel.odds, rng)
        each = [chains.particles[run * size : (run + 1) * size] for run in range(runs)]
    return logs + new.top, chains.particles


def survivors(model: Standardised, size: int, rng: np.random.Generator) -> tuple[int, Particles]:
    """Batches of prior draws, until half of `size` have a likelihood that the shortest step leaves alive."""
    alive = Particles(np.empty((0, model.dimension)), np.empty(0))
    batches = 0
    while len(alive) < size / 2 and batches < MAX_OVERDRAW:
        drawn = Particles.joined([alive, _from_prior(model, size, rng)])
        alive = drawn[np.isfinite(drawn.values) & (drawn.values >= drawn.values.max() - 1 / MIN_STEP)]
        batches += 1
    if len(alive) < MIN_SURVIVORS:
        raise _too_few(len(alive), batches * size)
    return batches, alive


def _from_prior(model: Standardised, size: int, rng: np.random.Generator) -> Particles:
    points = rng.standard_normal((size, model.dimension))
    return Particles(points, model.log_likelihood(points))


def _log_weights(values: np.ndarray, old: Temperature, new: Temperature) -> np.ndarray:
    return new(values) if old is PRIOR else new(values) - old(values)


def _step(
    run: Particles, old: Temperature, new: Temperature, size: int, rng: np.random.Generator
) -> tuple[float, Particles]:
    """The log of the particles' mean weight, and `size` of them by systematic resampling."""
    logs = _log_weights(run.values, old, new)
    top = logs.max()
    if top == -math.inf:
        raise _too_few(0, len(run))
    totals = np.cumsum(np.exp(logs - top))
    chosen = np.searchsorted(totals, (np.arange(size) + 1 - rng.random()) / size * totals[-1])
    return top + math.log(totals[-1] / len(run)), run[chosen]


def _too_few(alive: int, draws: int) -> TemperingError:
    return TemperingError(
        f"Only {alive} of {draws:,} draws from the prior give the data any probability, too few for "
        "tempering to start from. Declare the parameters' bounds, narrow the prior, or use bridge sampling."
    )


def _next(old: Temperature, values: np.ndarray) -> Temperature:
    """The longest step that leaves STEP_ESS: first of the cap, up to the leaders, then of the power."""

    def gentle(new: Temperature) -> bool:
        logs = _log_weights(values, old, new)
        weights = np.exp(logs - logs.max())
        return weights.mean() ** 2 >= STEP_ESS * np.mean(weights**2)

    def furthest(path: Callable[[float], Temperature], most: float) -> Temperature:
        """By bisection on the log scale."""
        low, high = math.log(MIN_STEP), math.log(most)
        while high - low > 0.01:
            middle = (low + high) / 2
            low, high = (middle, high) if gentle(path(math.exp(middle))) else (low, middle)
        return path(math.exp(low))

    # Among those above the median, so that a plateau with most of the particles does not hold the cap down.
    upper = values[values > np.quantile(values, 0.5, method="lower")]
    high = np.quantile(upper, CAP, method="higher") if len(upper) and old.beta < 1 else values.max()
    top = max(old.top, float(high))
    if old is not PRIOR and not gentle(Temperature(old.beta, top)):
        return furthest(lambda rise: Temperature(old.beta, old.top + rise), top - old.top)
    if gentle(last := Temperature(1.0, top, capped=old.beta < 1)) or old.beta == 1:
        return last
    return furthest(lambda rise: Temperature(old.beta + rise, top), 1 - old.beta)
