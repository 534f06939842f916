"""Carry particles from prior to posterior: a pilot that chooses the schedule, and runs that follow it."""

import math
from dataclasses import dataclass

import numpy as np

from cogeval.evidence.clusters import COUNTS, defended, fit_clusters
from cogeval.evidence.moves import STEPS, Chains, Kernel, log_prior, tune
from cogeval.evidence.problem import Standardised

STEP_ESS = 0.7  # the share of the particles that one step's weights leave effective
MIN_STEP = 1e-250
MAX_STAGES = 400
MAX_OVERDRAW = 128  # prior draws a particle, where most have no likelihood
MIN_SURVIVORS = 50
MEMORY = 0.4  # the correlation with its start that a particle may keep after a stage's moves
MAX_MOVES = 25


class TemperingError(Exception):
    """The particles did not reach the posterior; the message has the cause and the remedy."""


@dataclass(frozen=True)
class Schedule:
    overdraw: int  # prior draws a particle
    betas: tuple[float, ...]  # the powers of the likelihood, rising to 1
    kernels: tuple[Kernel, ...]
    memory: float  # the largest correlation that a stage's moves left

    @property
    def cost(self) -> int:
        """Likelihood evaluations a particle."""
        return self.overdraw + sum(kernel.moves for kernel in self.kernels)


@dataclass(frozen=True)
class Particles:
    points: np.ndarray
    values: np.ndarray  # log likelihoods


def pilot(
    model: Standardised, size: int, budget: float, rng: np.random.Generator
) -> tuple[Schedule, Particles]:
    """A run that adapts to its own particles, which biases its estimate; so it gives none."""
    overdraw, points, values = _survivors(model, size, rng)
    betas: list[float] = []
    kernels: list[Kernel] = []
    beta, odds, worst, rung = 0.0, np.full(len(STEPS), 1 / len(STEPS)), 0.0, 0
    while beta < 1:
        budget -= size * (kernels[-1].moves if kernels else overdraw)
        if budget < 0 or len(betas) == MAX_STAGES:
            raise TemperingError(
                f"Tempering reached only the power {beta:.2g} of the likelihood after {len(betas)} steps: "
                "the posterior is far from the prior. Raise max_draws, or use bridge sampling."
            )
        step = _next_step(values, 1 - beta)
        beta = 1.0 if step == 1 - beta else beta + step
        chosen = resample(step * (values - values.max()), size, rng)
        points, values = points[chosen], values[chosen]
        # The shape changes slowly, so only numbers of components near the last are tried.
        counts = COUNTS[max(rung - 1, 0) : rung + 3]
        mixture = fit_clusters(points, log_prior(points) + beta * (values - values.max()), counts, rng)
        rung = int(np.searchsorted(COUNTS, len(mixture.weights)))
        chains = Chains(points, values, model.log_likelihood, beta, defended(mixture))
        kernel, memory = tune(chains, odds, MEMORY, MAX_MOVES, rng)
        points, values, odds, worst = chains.points, chains.values, kernel.odds, max(worst, memory)
        betas.append(beta)
        kernels.append(kernel)
    return Schedule(overdraw, tuple(betas), tuple(kernels), worst), Particles(points, values)


def follow(
    model: Standardised, schedule: Schedule, runs: int, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, Particles]:
    """Independent runs: the logs of their unbiased estimates, and their particles one run after another."""
    logs, points, values = np.zeros(runs), np.empty((runs, size, model.dimension)), np.empty((runs, size))
    for run in range(runs):
        drawn = rng.standard_normal((size * schedule.overdraw, model.dimension))
        logs[run], points[run], values[run] = _step(
            drawn, model.log_likelihood(drawn), schedule.betas[0], size, rng
        )
    for stage, (beta, kernel) in enumerate(zip(schedule.betas, schedule.kernels, strict=True)):
        for run in range(runs if stage else 0):
            step = beta - schedule.betas[stage - 1]
            gain, points[run], values[run] = _step(points[run], values[run], step, size, rng)
            logs[run] += gain
        chains = Chains(
            points.reshape(runs * size, -1), values.ravel(), model.log_likelihood, beta, kernel.mixture
        )
        for _ in range(kernel.moves):
            chains.move(kernel.odds, rng)
        points, values = chains.points.reshape(points.shape), chains.values.reshape(values.shape)
    return logs, Particles(chains.points, chains.values)


def resample(log_weights: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic resampling: indices in rising order."""
    totals = np.cumsum(np.exp(log_weights - log_weights.max()))
    return np.searchsorted(totals, (np.arange(size) + 1 - rng.random()) / size * totals[-1])


def _step(
    points: np.ndarray, values: np.ndarray, step: float, size: int, rng: np.random.Generator
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log mean weight for a rise in the power, and the resampled particles."""
    top = values.max()
    if top == -math.inf:
        raise _too_few(0, len(values))
    log_weights = step * (values - top)
    chosen = resample(log_weights, size, rng)
    return step * top + math.log(np.exp(log_weights).mean()), points[chosen], values[chosen]


def _survivors(
    model: Standardised, size: int, rng: np.random.Generator
) -> tuple[int, np.ndarray, np.ndarray]:
    """Prior draws, until half of `size` have a likelihood that even the shortest step leaves some weight."""
    points, values, batches = np.empty((0, model.dimension)), np.empty(0), 0
    while len(values) < size / 2 and batches < MAX_OVERDRAW:
        drawn = rng.standard_normal((size, model.dimension))
        points, values = np.vstack([points, drawn]), np.append(values, model.log_likelihood(drawn))
        alive = values > values.max() - 1 / MIN_STEP
        alive |= np.isfinite(values) & (values == values.max())
        points, values, batches = points[alive], values[alive], batches + 1
    if len(values) < MIN_SURVIVORS:
        raise _too_few(len(values), batches * size)
    return batches, points, values


def _too_few(survivors: int, draws: int) -> TemperingError:
    return TemperingError(
        f"Only {survivors} of {draws:,} draws from the prior give the data any probability, too few for "
        "tempering to start from. Declare the parameters' bounds, narrow the prior, or use bridge sampling."
    )


def _next_step(values: np.ndarray, most: float) -> float:
    """The rise in the power that leaves STEP_ESS, by bisection on the log scale."""
    centred = values - values.max()

    def gentle(step: float) -> bool:
        weights = np.exp(step * centred)
        return weights.mean() ** 2 >= STEP_ESS * np.mean(weights**2)

    if gentle(most):
        return most
    low, high = math.log(MIN_STEP), math.log(most)
    while high - low > 0.01:
        middle = (low + high) / 2
        low, high = (middle, high) if gentle(math.exp(middle)) else (low, middle)
    return math.exp(low)
