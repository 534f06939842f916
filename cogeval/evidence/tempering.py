"""Carry particles from prior to posterior: a pilot that chooses the schedule, and runs that follow it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cogeval.evidence.clusters import COUNTS, GUARDS, fit_clusters
from cogeval.evidence.moves import STEPS, Chains, Kernel, Particles, tune
from cogeval.evidence.problem import Standardised

STEP_ESS = 0.7  # the share of the particles that one step's weights leave effective
MIN_STEP = 1e-250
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


def pilot(
    model: Standardised, size: int, budget: float, rng: np.random.Generator
) -> tuple[Schedule, Particles]:
    """A run that adapts to its own particles, which biases its estimate; so it gives none."""
    overdraw, current = survivors(model, size, rng)
    betas: list[float] = []
    kernels: list[Kernel] = []
    beta, odds, worst, rung = 0.0, np.full(len(STEPS), 1 / len(STEPS)), 0.0, 0
    while beta < 1:
        budget -= size * (kernels[-1].moves if kernels else overdraw)
        if budget < 0:
            raise TemperingError(
                f"Tempering reached only the power {beta:.2g} of the likelihood in {len(betas)} steps: "
                "the posterior is far from the prior. Raise max_draws, or use bridge sampling."
            )
        step = _next_step(current.values, 1 - beta)
        beta = 1.0 if step == 1 - beta else beta + step
        _, current = _step(current, step, size, rng)
        # The shape changes slowly, so only numbers of components near the last are tried.
        mixture = fit_clusters(current, beta, COUNTS[max(rung - 1, 0) : rung + 3], rng)
        rung = int(np.searchsorted(COUNTS, len(mixture.weights) - len(GUARDS)))
        chains = Chains(current, model.log_likelihood, beta, mixture)
        kernel, memory = tune(chains, odds, MEMORY, MAX_MOVES, rng)
        current, odds, worst = chains.particles, kernel.odds, max(worst, memory)
        betas.append(beta)
        kernels.append(kernel)
    return Schedule(overdraw, tuple(betas), tuple(kernels), worst), current


def follow(
    model: Standardised, schedule: Schedule, runs: int, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, Particles]:
    """Independent runs: the logs of their unbiased estimates, and their particles one run after another."""
    logs = np.zeros(runs)
    each: Iterable[Particles] = (_from_prior(model, size * schedule.overdraw, rng) for _ in range(runs))
    steps = np.diff(schedule.betas, prepend=0)
    for beta, step, kernel in zip(schedule.betas, steps, schedule.kernels, strict=True):
        gains, resampled = zip(*(_step(run, step, size, rng) for run in each), strict=True)
        logs += gains
        # The runs move together, since a call of the likelihood has a fixed cost.
        chains = Chains(Particles.joined(list(resampled)), model.log_likelihood, beta, kernel.mixture)
        for _ in range(kernel.moves):
            chains.move(kernel.odds, rng)
        each = [chains.particles[run * size : (run + 1) * size] for run in range(runs)]
    return logs, chains.particles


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


def _step(run: Particles, step: float, size: int, rng: np.random.Generator) -> tuple[float, Particles]:
    """The log mean weight for a rise in the power, and `size` particles by systematic resampling."""
    top = run.values.max()
    if top == -math.inf:
        raise _too_few(0, len(run))
    totals = np.cumsum(np.exp(step * (run.values - top)))
    chosen = np.searchsorted(totals, (np.arange(size) + 1 - rng.random()) / size * totals[-1])
    return step * top + math.log(totals[-1] / len(run)), run[chosen]


def _too_few(alive: int, draws: int) -> TemperingError:
    return TemperingError(
        f"Only {alive} of {draws:,} draws from the prior give the data any probability, too few for "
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
