"""Find an undeclared bound, order or sum constraint: the draws stop at an edge, and the density goes on.

The draws nearest an edge are reflected across it. That keeps volumes, so their density ratios add up to the
number of draws that should lie beyond. Beyond the last of honest draws, that number is about Exp(1).
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from cogeval.evidence.diagnostics import effective_size
from cogeval.evidence.problem import LogDensity

FALSE_ALARMS = 1e-4  # for each of the two kinds of edge, by the union bound
SUSPICION = 0.03  # the same rate, for counting what is missing as error
BOUNDS, SUMS = 40, 12  # of each kind, the sharpest edges at which the density is evaluated
REFLECTED = 48  # draws for each edge
REACH = 1.5  # in standard deviations; further out a user's density may never have been meant to work
NEAREST = 30  # the draws whose spacing tells how sharp an edge is

Weights = dict[int, int]  # of a sum of parameters, by column


@dataclass(frozen=True)
class Edge:
    """The draws keep the weighted sum of parameters above `limit`."""

    weights: Weights
    limit: float
    missing: float  # the number of draws that should lie beyond; a lower bound
    cluster: float  # autocorrelated draws come to a tail so many at a time

    def reason(self, names: tuple[str, ...]) -> str:
        sign = max(self.weights.values())
        limit, side = f"{sign * self.limit + 0.0:.12g}", "above" if sign > 0 else "below"
        terms = sorted(self.weights, key=lambda k: -sign * self.weights[k])
        total = " ".join(f"{'+' if sign * self.weights[k] > 0 else '-'} {names[k]}" for k in terms)[2:]
        found = f"The draws keep {total} {side} about {limit}, but the density goes on beyond that."
        if len(terms) > 1:
            return f"{found} Make the log density -inf wherever the constraint does not hold."
        bound = "lower" if sign > 0 else "upper"
        return f"{found} If that is its bound, declare it in `{bound}`; if not, the sampler misses that part."


def find_edges(chains: np.ndarray, log_density: LogDensity) -> tuple[list[Edge], float]:
    """The edges that are certain, and the share of the mass that may lie beyond those that are likely.

    `chains` is chains x draws x parameters on their own scales; past declared bounds the density is -inf.
    """
    values, missing = chains.reshape(-1, chains.shape[2]), 0.0
    bounds = [{k: 1} for k in range(values.shape[1])]
    for sums, most in ((bounds, BOUNDS), (list(_sums(values.shape[1])), SUMS)):
        sides = [{k: sign * w for k, w in weights.items()} for weights in sums for sign in (1, -1)]
        sharpest = sorted(sides, key=lambda weights: _bluntness(_total(values, weights)))[:most]
        edges = [edge for weights in sharpest if (edge := _examine(chains, weights, log_density))]
        certain = [e for e in edges if e.missing / e.cluster > math.log(len(sides) / FALSE_ALARMS)]
        # Clusters are smaller at the very end of a tail than where they are measured, so doubt comes sooner.
        likely = [e for e in edges if e.missing / e.cluster**0.75 > math.log(len(sides) / SUSPICION)][:1]
        if sums is not bounds:
            certain = certain[:1]  # sums that resemble the sharpest only echo it
        elif sum(e.missing / e.cluster for e in edges) > special.gammainccinv(len(sides), SUSPICION):
            likely = edges  # many bounds may each cut a little
        missing += sum(edge.missing for edge in likely)
        if certain:
            break
    return certain, missing / len(values)


def _sums(dimension: int) -> Iterator[Weights]:
    """Differences of two parameters; sums of neighbours, and of any few, as far as their number allows."""
    columns = range(dimension)
    pairs = list(itertools.combinations(columns, 2) if dimension <= 30 else itertools.pairwise(columns))
    yield from ({i: 1, j: -1} for i, j in pairs)
    groups = {tuple(columns), *(tuple(range(i, j + 1)) for i, j in pairs), *pairs}
    for size in range(3, dimension if dimension <= 10 else 4 if dimension <= 20 else 0):
        groups.update(itertools.combinations(columns, size))
    yield from (dict.fromkeys(group, 1) for group in sorted(groups) if len(group) > 1)


def _total(values: np.ndarray, weights: Weights) -> np.ndarray:
    return values[:, list(weights)] @ np.array(list(weights.values()), dtype=float)


def _bluntness(total: np.ndarray) -> float:
    """The room that the lowest draws take, against that of the lower half."""
    ranks = [0, min(NEAREST, len(total) // 10), len(total) // 2]
    lowest, near, median = np.partition(total, ranks)[ranks]
    # The parts of a simplex have a constant sum, up to rounding.
    return (near - lowest) / (median - lowest) if median - lowest > 1e-5 * abs(median) else math.inf


def _examine(chains: np.ndarray, weights: Weights, log_density: LogDensity) -> Edge | None:
    values = chains.reshape(-1, chains.shape[2])
    total = _total(values, weights)
    order = np.argsort(total)
    depths = total[order] - total[order[0]]
    spread = (depths[3 * len(depths) // 4] - depths[len(depths) // 4]) / 1.349
    count = min(int(np.searchsorted(depths, REACH * spread)), len(depths) // 2)
    if count < 5 or math.isinf(_bluntness(total)):
        return None
    # Ranks in strata that widen geometrically, each stood for by its middle.
    ends = np.unique(np.geomspace(1, count, REFLECTED).round().astype(int))
    ranks = (ends[:-1] + ends[1:]) // 2
    near = values[order[ranks]]
    reflected = near - 2 * np.outer(depths[ranks], _direction(values, total))
    try:
        ratios = np.exp(np.minimum(log_density(reflected) - log_density(near), 0))
    except (ValueError, ArithmeticError):  # as `math.log` says that there is no density
        return None
    missing = float(np.nan_to_num(ratios) @ np.diff(ends))
    in_tail = (total <= total[order[len(order) // 20]]).reshape(chains.shape[:2])
    cluster = max(1, len(total) / effective_size(in_tail.astype(float)))
    return Edge(weights, _roundest(total[order[0]], depths[min(round(8 * cluster), count)]), missing, cluster)


def _direction(values: np.ndarray, total: np.ndarray) -> np.ndarray:
    """The regression of the parameters on the sum, without outliers. It follows ridges and simplexes."""
    distances = np.abs(values - np.median(values, axis=0))
    reach = (distances / (np.median(distances, axis=0) + 1e-300)).max(axis=1)
    weights = 1 / np.maximum(reach / 6, 1) ** 2
    centred = total - np.average(total, weights=weights)
    slopes = (weights * centred) @ (values - np.average(values, axis=0, weights=weights))
    return np.asarray(slopes / (weights @ centred**2))


def _roundest(last: float, room: float) -> float:
    """The number with the fewest digits that lies no more than `room` below `last`."""
    if last - room <= 0 <= last:
        return 0.0
    candidates = (math.floor(last * 10.0**digits) / 10.0**digits for digits in range(-15, 16))
    return next((number for number in candidates if number >= last - room), last)
