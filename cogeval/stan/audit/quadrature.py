"""The mass of a density of one parameter without a closed form: a mixture, a transform, a formula."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from cogeval.stan.audit.parameters import constrain
from cogeval.stan.audit.symbols import Node, Unit, Value, apply, entry, evaluate, node, walk

_TOLERANCE = 1e-7
_MOST_INPUTS = 12


@dataclass(frozen=True)
class Integral:
    """The log integral of exp(body) over slot 0, as a function of its limits and the other slots.

    It is infinite if the integral diverges, and NaN if it could not be found.
    """

    body: Node

    def __call__(self, *args: Value) -> Value:
        return np.vectorize(functools.partial(_integrate, self.body), otypes=[float])(*args)[()]


def log_integral(body: Node, unit: Unit, lower: Value, upper: Value) -> Value:
    """With slots for parameters, the same prior on a thousand elements is integrated once."""
    inputs = [each for each in walk([body]) if each.function is entry and each is not unit.entries]
    if len(inputs) > _MOST_INPUTS:
        return math.nan
    slots = {leaf: node(entry, number) for number, leaf in enumerate([unit.entries, *inputs])}
    general = evaluate(body, slots.__getitem__)
    return apply(Integral(general), lower, upper, *inputs) if type(general) is Node else math.nan


@functools.lru_cache(maxsize=4096)
def _integrate(body: Node, lower: float, upper: float, *inputs: float) -> float:
    from scipy.integrate import tanhsinh

    def log_density(x: np.ndarray) -> np.ndarray:
        value = evaluate(body, lambda leaf: (x, *inputs)[leaf.args[0]])
        return np.where(np.isnan(value), -math.inf, value)  # Stan rejects such a point

    if not lower < upper:
        return math.nan
    if _diverges(log_density, lower, upper):
        return math.inf
    # The rule crowds its points at the ends of pieces, so these end wherever there may be a peak or a kink.
    grid = np.sinh(np.linspace(-5.4, 5.4, 865))
    for _ in range(4):
        x = constrain(grid, lower, upper)
        heights = log_density(x) + np.log(np.abs(np.gradient(x, grid)))
        if not np.isfinite(heights).any():
            return math.nan
        best = int(np.argmax(np.where(np.isfinite(heights), heights, -math.inf)))
        mode, grid = x[best], np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(x) - 1)], 65)
    numbers = [a for each in walk([body]) if each.function is not entry for a in each.args if np.isscalar(a)]
    knots = np.array([0.0, mode, *numbers, *inputs], dtype=float)
    knots = np.concatenate([knots, -knots, _edges(log_density, lower, upper)])
    ends = np.unique([lower, *knots[(knots > lower) & (knots < upper)], upper])
    ends = ends[np.append(True, np.diff(ends) > 1e-13 * np.minimum(np.abs(ends[1:]), np.abs(ends[:-1])))]
    shift = float(log_density(np.array([mode]))[0])
    found = tanhsinh(
        lambda x: np.exp(log_density(x) - shift), ends[:-1], ends[1:], rtol=1e-10, minlevel=5, maxlevel=9
    )
    mass = found.integral.sum()
    return (
        math.log(mass) + shift if 0 < mass < math.inf and found.error.sum() < _TOLERANCE * mass else math.nan
    )


def _edges(log_density: Value, lower: float, upper: float) -> np.ndarray:
    """Where the density drops to zero, found by bisection."""
    x = constrain(np.linspace(-20, 20, 801), lower, upper)
    inside = log_density(x) > -math.inf
    changes = np.flatnonzero(inside[1:] != inside[:-1])[:8]
    left, right = x[changes], x[changes + 1]
    for _ in range(55 * bool(changes.size)):
        middle = (left + right) / 2
        same = (log_density(middle) > -math.inf) == inside[changes]
        left, right = np.where(same, middle, left), np.where(same, right, middle)
    return left


def _diverges(log_density: Value, lower: float, upper: float) -> bool:
    """Whether the mass in each decade fails to shrink towards an infinite end, or towards a bound at 0."""
    for end, inward in ((lower, 1), (upper, -1)):
        if end == 0 or math.isinf(end):
            x = inward * np.array([1e-30, 1e-60]) if end == 0 else -inward * np.array([1e30, 1e60])
            near, far = log_density(x) + np.log(np.abs(x))
            if far > -math.inf and far > near - 1e-6:
                return True
    return False
